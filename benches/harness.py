"""What a speed benchmark is, and how it is measured.

Each ``bench_*.py`` has a generator ``cases()``, and ``run.py`` runs them.
"""

import ctypes
import math
import os
import re
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

TURNS = 3
TURN = 0.1
"""A call is repeated for this many seconds in each turn."""
PATIENCE = 4.0
"""A call that has taken this many seconds in all isn't run again."""
PROMPT_MALLOC = {"MALLOC_MMAP_THRESHOLD_": "65536", "MALLOC_TRIM_THRESHOLD_": "0"}
"""Makes glibc give memory back at once. Otherwise what earlier calls freed hides a call's own."""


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
    in_process: bool = True
    """False if the work is done by another program, whose memory isn't measured."""


class Seconds(float):
    """What a call returns if it timed itself, in another process."""


def data_folder() -> Path | None:
    """The folder of real images, if ``TREEMORPH_DATA`` names one."""
    folder = os.environ.get("TREEMORPH_DATA")
    return Path(folder) if folder else None


def best_times(calls: list[Callable[[], object]]) -> list[float]:
    """Each call's shortest run, in seconds. They take turns, so a slow spell hits all alike."""
    runs: list[list[float]] = [[] for _ in calls]
    for turn in range(1, TURNS + 1):
        for call, times in zip(calls, runs, strict=True):
            while sum(times) < PATIENCE and (len(times) < turn or sum(times) < turn * TURN):
                start = time.perf_counter()
                result = call()
                elapsed = time.perf_counter() - start
                # A call that timed itself has done its own repeats.
                times += [result, math.inf] if isinstance(result, Seconds) else [elapsed]
                del result
    return [min(times) for times in runs]


def peak_memory(call: Callable[[], object]) -> int | None:
    """How far one call raises the resident memory, in bytes. Needs Linux and PROMPT_MALLOC."""
    if sys.platform != "linux":
        return None

    def peak() -> int:
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    call()  # Imports and thread pools don't count.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = peak()
    call()
    return peak() - before
