"""Write the results that ``run.py --save FOLDER`` kept into docs/speed.md, with a chart."""

import json
import re
import sys
from pathlib import Path

from matplotlib.figure import Figure
from run import HEADER, figure, line

DOCS = Path(__file__).parents[1] / "docs"


def table(results: list[dict]) -> str:
    return "\n".join([HEADER, *map(line, results)])


def scaling_table(results: list[dict]) -> str:
    rows = [
        "| work | ns per pixel | at ten times | growth | bytes per pixel | at ten times |",
        "|---|--:|--:|--:|--:|--:|",
    ]
    for pair in zip(results[::2], results[1::2], strict=True):
        small, large = (1e9 * result["one"] / result["pixels"] for result in pair)
        memory = " | ".join(f"{result['memory'] / result['pixels']:.1f}" for result in pair)
        rows.append(
            f"| {pair[0]['work']} | {figure(small)} | {figure(large)} | {large / small:.2f} "
            f"| {memory} |"
        )
    return "\n".join(rows)


def chart(suites: dict[str, list[dict]]) -> Figure:
    """One row per kind of work, and one mark per input."""
    ratios: dict[str, list[tuple[float, float]]] = {}
    for result in (
        result for name, suite in suites.items() if name != "interfaces" for result in suite
    ):
        if result["peers"] and result["target"]:
            peer = min(result["peers"].values())
            work = "attributes" if result["work"].startswith("attribute ") else result["work"]
            ratios.setdefault(work, []).append((peer / result["one"], peer / result["two"]))
    drawing = Figure(figsize=(9, 1 + 0.26 * len(ratios)), layout="constrained")
    axes = drawing.subplots()
    for threads, label in enumerate(["1 thread", "2 threads"]):
        marks = [
            (pair[threads], row + 0.3 * threads - 0.15)
            for row, pairs in enumerate(ratios.values())
            for pair in pairs
        ]
        axes.scatter(*zip(*marks, strict=True), s=14, label=label)
    axes.set(
        xscale="log",
        xlabel="times as fast as the fastest peer, one mark per input",
        ylim=(len(ratios) - 0.5, -0.5),
    )
    axes.set_xticks(ticks := [1, 2, 5, 10, 20, 50, 100], map(str, ticks))
    axes.set_yticks(range(len(ratios)), ratios)
    axes.axvline(2, color="black", linewidth=0.8)
    axes.grid(alpha=0.25)
    drawing.legend(loc="outside upper right", ncols=2)
    return drawing


def main(folder: Path) -> None:
    suites = {path.stem: json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))}
    page = (DOCS / "speed.md").read_text()
    for name, results in suites.items():
        text = (scaling_table if name == "scaling" else table)(results)
        start, end = f"<!-- {name} -->", "<!-- end -->"
        page, found = re.subn(
            f"{start}.*?{end}", f"{start}\n\n{text}\n\n{end}", page, flags=re.DOTALL
        )
        if not found:
            sys.exit(f"docs/speed.md has no place for {name}: add {start} and {end}")
    (DOCS / "speed.md").write_text(page)
    chart(suites).savefig(DOCS / "images/speed.png", dpi=90)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
