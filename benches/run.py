"""Time treemorph beside its peers, and print time, peak memory and the ratio."""

import argparse
import importlib
import json
import math
import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

from harness import PROMPT_MALLOC, Case, best_times, peak_memory

SUITES = sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)
HEADER = (
    "| work | input | 1 thread, ms | 2 threads, ms | peak memory | fastest peer, ms "
    "| ratio, 1 thread | ratio, 2 threads |\n"
    "|---|---|--:|--:|--:|--:|--:|--:|"
)


def chosen_cases(suite: str, word: str) -> Iterator[Case]:
    cases = importlib.import_module(f"bench_{suite}").cases()
    return (case for case in cases if word in f"{case.work} {case.input}")


def peak_memories(suite: str, word: str) -> list[int | None]:
    return [
        peak_memory(partial(case.ours, 2)) if case.in_process else None
        for case in chosen_cases(suite, word)
    ]


def measure(suite: str, word: str) -> Iterator[dict]:
    # Memory is measured in another process, since the setting that it needs would slow everyone.
    with (
        patch.dict(os.environ, PROMPT_MALLOC),
        ProcessPoolExecutor(1, get_context("spawn")) as other,
    ):
        memories = other.submit(peak_memories, suite, word).result()
    for case, memory in zip(chosen_cases(suite, word), memories, strict=True):
        ours = [partial(case.ours, n_jobs) for n_jobs in (1, 2)]
        one, two, *peers = best_times([*ours, *case.peers.values()])
        yield {
            "work": case.work,
            "input": case.input,
            "pixels": case.pixels,
            "target": case.target,
            "one": one,
            "two": two,
            "memory": memory,
            "peers": dict(zip(case.peers, peers, strict=True)),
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
        for result in measure(suite, options.k):
            results.append(result)
            print(line(result), flush=True)
        if options.save:
            options.save.mkdir(parents=True, exist_ok=True)
            (options.save / f"{suite}.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main()
