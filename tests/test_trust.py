"""Results don't depend on threads, processes or the processor, and memory doesn't leak."""

import hashlib
import multiprocessing
import pickle
import platform
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import psutil
import pytest
from skimage import data as samples

import treemorph as tm


def everything(n_jobs):
    """A digest of each kind of computation, on images large enough to be shared among threads."""
    rgb = samples.astronaut()[:300, :360]
    grey = rgb.mean(axis=-1, dtype=np.float32)
    tree = tm.max_tree(grey, n_jobs=n_jobs)
    small = tree.prune(tree["area"] >= 50)
    classified = tm.classify(grey, ["level", "hu1"], n_classes=3, min_area=5, n_jobs=n_jobs)
    merger = tm.RegionMerger.pretrained().set_params(n_jobs=n_jobs)
    results = {
        "max_tree": tree.node_map,
        "attributes": small.features(*small.attributes),
        "area_opening": tm.area_opening(grey, 30, n_jobs=n_jobs),
        "tree_of_shapes": tm.tree_of_shapes(rgb[..., 0], n_jobs=n_jobs).node_map,
        "alpha_tree": tm.alpha_tree(rgb, n_jobs=n_jobs).parent,
        "labels": classified.labels,
        "means": classified.model.means_,
        "regions": merger.predict(rgb),
        "vessels": tm.segment_vessels(samples.retina()[::3, ::3], n_jobs=n_jobs).probability,
    }
    return {name: hashlib.sha256(array.tobytes()).hexdigest() for name, array in results.items()}


@cache
def on_one_thread():
    return everything(1)


@pytest.mark.parametrize("n_jobs", [2, 5])
def test_any_number_of_threads(n_jobs):
    assert everything(n_jobs) == on_one_thread()


def test_eight_python_threads_at_once():
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(everything, [1, 2] * 4)) == [on_one_thread()] * 8


@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()})
)
@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_child_processes(method):
    expected = everything(2)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(everything, [2]).get(timeout=120) == expected


def test_reading_a_tree_while_another_thread_works_on_its_array():
    tree = tm.max_tree(samples.camera())
    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(lambda: [len(tm.max_tree(tree.node_map)) for _ in range(20)])
        while not work.done():
            assert tree.node_map.shape == (512, 512)
        assert len(set(work.result())) == 1


def test_objects_work_from_unaligned_network_buffers():
    def sent(original):
        buffers = []
        message = pickle.dumps(original, protocol=5, buffer_callback=buffers.append)
        shifted = [memoryview(bytearray(1) + buffer.raw())[1:] for buffer in buffers]
        return pickle.loads(message, buffers=shifted)

    image, merger = samples.coins()[:100, :150], tm.RegionMerger.pretrained()
    result = tm.classify(image, ["level", "hu1"], n_classes=2)
    assert np.array_equal(sent(result).probabilities(), result.probabilities())
    assert np.array_equal(sent(result.tree)["hu1"], result.tree["hu1"])
    assert np.array_equal(sent(merger).predict(image), merger.predict(image))


def test_memory_stays_flat_over_ten_thousand_calls(rng):
    small, large = rng.random((24, 24)), rng.integers(0, 9, (190, 190), np.uint8)
    model = tm.classify(small, ["level"], n_classes=2).model

    def work(rounds):
        for index in range(rounds):
            tree = tm.max_tree(large if index % 50 == 0 else small)
            pruned = tree.prune(tree["area"] > 2)
            pruned.reconstruct(model.predict(pruned, pruned.features("level")))
        return psutil.Process().memory_info().rss

    settled = work(500)
    assert work(10_000) - settled < 4e6


def test_importing_the_package_loads_nothing_heavy():
    script = "import sys, treemorph; treemorph.max_tree([1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"astropy", "dask", "matplotlib", "PIL", "scipy", "skimage", "sklearn"} & {*loaded}


def test_stubs_match_the_extension_module():
    root = Path(__file__).parents[1]
    subprocess.run(
        [
            sys.executable,
            "-m",
            "mypy.stubtest",
            "--mypy-config-file",
            "pyproject.toml",
            "treemorph._core",
        ],
        cwd=root,
        check=True,
    )


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"),
    reason="needs qemu-x86_64, to emulate an older processor",
)
@pytest.mark.parametrize("processor", ["Haswell,-avx2", "Haswell"])
def test_processors_without_avx2_or_avx512(processor, tmp_path):
    script = Path(__file__).with_name("every_kernel.py")
    emulator = ["qemu-x86_64", "-cpu", processor]
    for name, prefix in {"native": [], "emulated": emulator}.items():
        subprocess.run([*prefix, sys.executable, script, tmp_path / name], check=True)
    native, emulated = (np.load(tmp_path / f"{name}.npz") for name in ("native", "emulated"))
    for name in native:
        np.testing.assert_allclose(emulated[name], native[name], 1e-4, 1e-4, err_msg=name)
