"""The same jobs through Python, the crate and the command. The command's time includes its start,
and reading and writing the files."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import pylena
from bench_component_trees import pylena_opening, pylena_tree
from harness import Case, Seconds
from skimage import data

import treemorph as tm

ROOT = Path(__file__).parents[1]
FILES = 10
# Some installers leave no bytecode. Compiling the libraries at each start would double the times.
WITH_BYTECODE = os.environ | {
    "PYTHONDONTWRITEBYTECODE": "",
    "PYTHONPYCACHEPREFIX": str(ROOT / "target" / "pycache"),
}


def through_crate(job, image, n_jobs):
    command = [
        "cargo",
        "run",
        "--quiet",
        "--release",
        "-p",
        "treemorph",
        "--example",
        "timing",
        job,
        str(n_jobs),
        str(image.shape[1]),
    ]
    return Seconds(subprocess.check_output(command, input=image.tobytes(), cwd=ROOT))


def through_command(arguments, image, suffix, count, n_jobs):
    with tempfile.TemporaryDirectory() as folder:
        for index in range(count):
            tm.write_image(f"{folder}/{index}{suffix}", image)
        options = ["-o", f"{folder}/out", "--overwrite", "-q", "--jobs", str(n_jobs)]
        return min(timed_run("-m", "treemorph", *arguments, folder, *options) for _ in range(2))


def timed_run(*arguments):
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL, env=WITH_BYTECODE
    )
    return Seconds(time.perf_counter() - start)


def start_up(*arguments):
    return lambda *_: min(timed_run(*arguments) for _ in range(5))


def cases():
    program = partial(Case, target=None, in_process=False)
    rgb = data.retina()
    jobs = {
        "max_tree": (tm.max_tree, pylena_tree),
        "tree_of_shapes": (tm.tree_of_shapes, pylena.morpho.tos),
        "area_opening": (partial(tm.area_opening, area=64), pylena_opening),
        "classify": (partial(tm.classify, attributes=["level", "elongation"], n_classes=2), None),
    }
    for name, image in {"coins": data.coins(), "retina": rgb[..., 1].copy()}.items():
        for job, (ours, peer) in jobs.items():
            case = partial(
                Case,
                input=name,
                peers={"pylena": partial(peer, image)} if peer else {},
                pixels=image.size,
            )
            yield case(
                f"{job}, Python", ours=lambda n, ours=ours, image=image: ours(image, n_jobs=n)
            )
            yield case(f"{job}, crate", ours=partial(through_crate, job, image), in_process=False)
    for arguments, name, image, suffix in [
        ("filter --min-area 64", "retina", rgb[..., 1], ".tif"),
        ("classify --attributes level,elongation --classes 2", "retina", rgb[..., 1], ".tif"),
        ("vessels", "retina", rgb, ".tif"),
        ("sources", "deep field", data.hubble_deep_field().sum(axis=-1, dtype="f4"), ".fits"),
        ("simplify", "photograph", data.coffee(), ".png"),
    ]:
        # One file shows the cost of starting, and the difference that of each further file.
        for count, files in [(1, f"1 {name}"), (FILES, f"{FILES} {name}s")]:
            run = partial(through_command, arguments.split(), image, suffix, count)
            yield program(f"treemorph {arguments.split()[0]}", files, run)
    yield program("treemorph --help", "", start_up("-m", "treemorph", "--help"))
    numpy = {"import numpy": start_up("-c", "import numpy")}
    yield program("import treemorph", "", start_up("-c", "import treemorph"), numpy)
    yield program(
        "import treemorph, and a first tree",
        "",
        start_up("-c", "import treemorph; treemorph.max_tree([1])"),
        numpy,
    )
