"""Time treemorph beside its peers, and print time, peak memory and the ratio."""

import argparse
import importlib
import json
import math
from functools import partial
from pathlib import Path

from harness import Case, best_time, peak_memory

SUITES = sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)
HEADER = (
    "| work | input | 1 thread, ms | 2 threads, ms | peak memory | fastest peer, ms "
    "| ratio, 1 thread | ratio, 2 threads |\n"
    "|---|---|--:|--:|--:|--:|--:|--:|"
)


def measure(case: Case) -> dict:
    one, two = (best_time(partial(case.ours, n_jobs)) for n_jobs in (1, 2))
    return {
        "work": case.work,
        "input": case.input,
        "pixels": case.pixels,
        "target": case.target,
        "one": one,
        "two": two,
        "memory": peak_memory(partial(case.ours, 2)),
        "peers": {name: best_time(call) for name, call in case.peers.items()},
    }


def figure(value: float) -> str:
    """Three significant digits, without an exponent."""
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value)))}f}"


def line(result: dict) -> str:
    """One row of the table. A ratio under its target is in bold."""
    cells = [
        result["work"],
        result["input"],
        figure(1e3 * result["one"]),
        figure(1e3 * result["two"]),
    ]
    if result["memory"] is None:
        cells.append("")
    elif result["pixels"]:
        cells.append(f"{result['memory'] / result['pixels']:.1f} B/px")
    else:
        cells.append(f"{result['memory'] / 1e6:.0f} MB")
    if result["peers"]:
        peer, seconds = min(result["peers"].items(), key=lambda item: item[1])
        cells.append(f"{peer} {figure(1e3 * seconds)}")
        for ratio in (seconds / result["one"], seconds / result["two"]):
            text = f"{ratio:.2f}" if ratio < 2 else f"{ratio:.1f}"
            cells.append(f"**{text}**" if ratio < (result["target"] or 0) else text)
    else:
        cells += [""] * 3
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=SUITES, help=f"any of {', '.join(SUITES)}")
    parser.add_argument("-k", default="", help="only cases with this in their work or input")
    parser.add_argument("--save", type=Path, help="a folder for the results, which report.py reads")
    options = parser.parse_args()
    for suite in options.suites:
        print(f"\n{HEADER}")
        results = []
        for case in importlib.import_module(f"bench_{suite}").cases():
            if options.k in f"{case.work} {case.input}":
                results.append(measure(case))
                print(line(results[-1]), flush=True)
        if options.save:
            options.save.mkdir(parents=True, exist_ok=True)
            (options.save / f"{suite}.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main()
