"""Feed damaged files to `treemorph.load`: python tests/fuzz/load.py SECONDS [SEED]

Each must give a ValueError or an object that works, soon and in little memory. Most are damaged
inside the archive and get fresh checksums, or the checksums would stop them all.
"""

import argparse
import contextlib
import faulthandler
import io
import json
import pickle
import random
import resource
import tempfile
import time
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np

import treemorph as tm

HEADER = "treemorph.json"
MAX_SECONDS, MAX_GROWTH_KB = 20, 300_000
ODD_VALUES = [
    *(
        None,
        True,
        0,
        -1,
        1,
        2,
        3,
        65,
        2**31,
        2**64,
        10**30,
        0.5,
        -1e300,
        1e-320,
        "",
        "max",
        "alpha",
    ),
    *("student", "copula", "paper", "learned", [], [[]], [0], ["a"], {}, {"tuple": []}),
    *(
        {"float": "nan"},
        {"float": "inf"},
        {"array": "level"},
        {"array": "means_"},
        {"strings": ["a"]},
    ),
]
ODD_NUMBERS = [
    0,
    1,
    -1,
    2,
    255,
    2**31,
    2**32 - 1,
    2**32 - 2,
    np.nan,
    np.inf,
    -np.inf,
    1e300,
    1e-300,
]
IMAGE = np.random.default_rng(0).integers(0, 9, (12, 12)) + 30 * (np.arange(12) > 5)


def objects():
    """One of everything that a file can hold."""
    holed = np.where(np.arange(12) == 4, np.nan, IMAGE).astype(np.float32)
    pruned = tm.max_tree(holed)
    yield from (tm.min_tree(IMAGE), pruned.prune(pruned["area"] > 2), tm.tree_of_shapes(IMAGE > 4))
    yield from (tm.alpha_tree(np.dstack([IMAGE] * 3)), tm.quadtree(IMAGE.reshape(4, 6, 6)))
    for density in ("gaussian", "student", "copula"):
        yield tm.classify(IMAGE, ["level", "log_area"], 2, density=density).model
    yield tm.RegionMerger.pretrained()
    yield tm.RegionMerger("paper", window=1).fit(
        np.tile(IMAGE, (4, 4)), np.tile(IMAGE, (4, 4)) > 20
    )


def damage_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        start = rng.randrange(len(data) + 1)
        size = rng.choice([1, 1, 2, 4, 8, 64])
        patch = rng.choice([rng.randbytes(size), b"\xff" * size, b"9" * size, bytes(size), b""])
        data[start : start + rng.choice([size, size, size, 0, len(data)])] = patch
    return bytes(data)


def damage_header(text, rng):
    header = place = json.loads(text)
    while True:
        key = rng.choice(list(place) if isinstance(place, dict) else range(len(place)))
        if not (isinstance(place[key], dict | list) and place[key] and rng.random() < 0.85):
            break
        place = place[key]
    if rng.random() < 0.2:
        del place[key]
    else:
        place[key] = rng.choice(ODD_VALUES)
    return json.dumps(header).encode()


def damage_array(data, rng):
    array, stream = np.load(io.BytesIO(data)), io.BytesIO()
    match rng.randrange(6):
        case 0:
            shape = tuple(rng.choice([0, 1, 2**20, 2**40, -1]) for _ in range(rng.randrange(4)))
            claim = {"descr": array.dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(stream, claim)
            return stream.getvalue() + rng.choice([b"", array.tobytes()])
        case 1:
            array = array.astype(rng.choice(["?", "u1", "i8", "f2", ">u4", ">f8", "c8", "U3", "O"]))
        case 2:
            array = rng.choice(
                [array[:0], array[:-1], array[::-1], array.T, array[None], array.ravel()]
            )
        case _ if array.size:
            value = rng.choice([*ODD_NUMBERS, array.flat[rng.randrange(array.size)]])
            where = rng.choice([slice(None), *[rng.randrange(array.size)] * 5])
            array.flat[where] = np.array(value).astype(array.dtype)
    np.save(stream, array)
    return stream.getvalue()


def damage(data, rng):
    if rng.random() < 0.2:
        return damage_bytes(data, rng)
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    for name in dict.fromkeys(
        rng.choice([HEADER, HEADER, *members]) for _ in range(rng.choice([1, 1, 2]))
    ):
        wisely = damage_header if name == HEADER else damage_array
        with np.errstate(all="ignore"):
            members[name] = (wisely if rng.random() < 0.85 else damage_bytes)(members[name], rng)
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return stream.getvalue()


def use(obj):
    """What loads may still be refused for a given use, but only with a message."""
    repr(pickle.loads(pickle.dumps(obj)))
    if isinstance(obj, tm.Tree):
        uses = [
            obj.table,
            lambda: obj.filter(obj["area"] > 2, "subtractive"),
            lambda: tm.classify(obj),
        ]
    elif isinstance(obj, tm.HiddenMarkovTree):
        uses = [
            lambda: tm.classify(IMAGE, model=obj).probabilities(),
            lambda: obj.sample(tm.max_tree(IMAGE)),
        ]
    else:
        uses = [lambda: obj.predict(IMAGE)]
    for call in uses:
        with contextlib.suppress(TypeError, ValueError):
            call()


def fuzz(seconds, seed, folder):
    """Count the files that are refused and loaded. A fault leaves its file in ``folder``."""
    path, originals = folder / "damaged.npz", []
    for obj in objects():
        tm.save(obj, path)
        originals.append(path.read_bytes())
        use(tm.load(path))
    rng, counts = random.Random(seed), Counter()
    end, memory = time.monotonic() + seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    while time.monotonic() < end:
        path.write_bytes(damage(rng.choice(originals), rng))
        faulthandler.dump_traceback_later(MAX_SECONDS, exit=True)
        try:
            obj = tm.load(path)
        except ValueError:
            counts["refused"] += 1
        else:
            use(obj)
            counts["loaded"] += 1
        faulthandler.cancel_dump_traceback_later()
        assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - memory < MAX_GROWTH_KB
    path.unlink()
    return counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=float)
    parser.add_argument("seed", type=int, nargs="?", default=0)
    options, folder = parser.parse_args(), Path(tempfile.mkdtemp(prefix="fuzz-load-"))
    print(f"A file that causes a fault stays in {folder}", flush=True)
    counts = fuzz(options.seconds, options.seed, folder)
    folder.rmdir()
    print(f"No fault in {counts.total():,} files: {dict(counts)}")
