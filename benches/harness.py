"""What a speed benchmark is, and how it is measured.

Each ``bench_*.py`` has a generator ``cases()``, and ``run.py`` runs them.
"""

import ctypes
import os
import re
import sys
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


class Seconds(float):
    """What a call returns if it timed itself, in another process."""


def data_folder() -> Path | None:
    """The folder of real images, if ``TREEMORPH_DATA`` names one."""
    folder = os.environ.get("TREEMORPH_DATA")
    return Path(folder) if folder else None


def best_time(call: Callable[[], object], budget: float = 0.3) -> float:
    """The shortest of several runs, in seconds. Only a call slower than 2 s runs just once."""
    times: list[float] = []
    while not times or sum(times) < budget or (len(times) < 3 and min(times) < 2):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
        if isinstance(result, Seconds):
            return float(result)
        del result
    return min(times)


def peak_memory(call: Callable[[], object]) -> int | None:
    """How far one call raises the resident memory, in bytes. Only Linux can tell."""
    if sys.platform != "linux":
        return None

    def peak() -> int:
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    # Memory that was freed but is still resident would hide the call's own.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = peak()
    return None if isinstance(call(), Seconds) else peak() - before
