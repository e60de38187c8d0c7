"""What a speed benchmark is, and how it is timed.

Each ``bench_*.py`` has a generator ``cases()``. ``python benches/run.py [NAME...] [-k WORD]`` runs them.
"""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Case:
    """One computation on one input, by treemorph and by its peers."""

    work: str
    input: str
    ours: Callable[[int], object]
    """Called with ``n_jobs``."""
    peers: dict[str, Callable[[], object]] = field(default_factory=dict)
    """Each at its fastest setting. The ratio is to the fastest."""
    target: float | None = 2.0
    """The wanted ratio on one thread, or None if it is only reported."""
    pixels: int | None = None


def data_folder() -> Path | None:
    """The folder of real images, if ``TREEMORPH_DATA`` names one."""
    folder = os.environ.get("TREEMORPH_DATA")
    return Path(folder) if folder else None


def best_time(call: Callable[[], object], budget: float = 0.6) -> float:
    """The shortest of several runs, in seconds. Only a call slower than 2 s runs just once."""
    times: list[float] = []
    while not times or sum(times) < budget or (len(times) < 3 and min(times) < 2):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)
