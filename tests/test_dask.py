import os
import signal

import dask
import dask.array as da
import numpy as np
import pytest
import zarr
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import treemorph as tm


@pytest.fixture(autouse=True)
def _one_thread(request):
    with dask.config.set({} if "cluster" in request.node.name else {"scheduler": "sync"}):
        yield


@pytest.fixture(scope="module")
def stack():
    smooth = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(6, 48, 48)), (0, 2, 2))
    return (smooth + (smooth > 0.1)).astype(np.float32)


@pytest.mark.parametrize("seed", range(24))
def test_area_filters_equal_those_in_memory_bit_for_bit(seed):
    rng = np.random.default_rng(seed)
    shape = [(90,), (31, 26), (9, 11, 10)][seed % 3]
    image = rng.integers(-2, 3, shape).astype(rng.choice(["u1", ">i2", "f4", "f8", "?"]))
    if image.dtype.kind == "f":
        image *= rng.choice([1, -1, np.nan], shape, p=[0.4, 0.4, 0.2])
        image[: shape[0] // 2 * (seed % 2)] = np.nan
    valid = rng.random(shape) < 0.6 if seed % 4 == 1 else None
    area, connectivity = rng.choice([0, 1, 2, 3.5, 6, 10, 1e9]), rng.integers(1, len(shape) + 1)
    chunked = da.from_array(image, chunks=tuple(rng.integers(3, 13, len(shape))))
    name = ["area_opening", "area_closing"][seed % 2]
    lazy = getattr(tm.dask, name)(chunked, area, connectivity, valid)
    expected = getattr(tm, name)(image, area, connectivity, valid)
    assert (lazy.chunks, lazy.dtype) == (chunked.chunks, expected.dtype)
    assert lazy.compute().tobytes() == expected.tobytes()


@pytest.mark.parametrize("length", [7, 8])
def test_the_halo_reaches_just_far_enough(length):
    line = np.zeros(40, np.uint8)
    line[9 : 9 + length] = 5
    assert_array_equal(tm.dask.area_opening(da.from_array(line, 10), 8), line * (length == 8))


def test_masked_pixels_join_nothing(rng):
    image = np.ma.array(rng.integers(0, 5, (20, 20)), mask=rng.random((20, 20)) < 0.3)
    assert_array_equal(tm.dask.area_opening(da.from_array(image, 7), 4), tm.area_opening(image, 4))


def test_large_chunks_are_split_and_a_large_halo_is_refused(rng, monkeypatch):
    image, sizes = rng.integers(0, 9, (100, 100), np.uint8), []
    expected, opening = tm.area_opening(image, 6), tm.area_opening

    def watched(block, *args, **options):
        sizes.append(block.size)
        return opening(block, *args, **options)

    monkeypatch.setattr("treemorph.filters.area_opening", watched)
    assert_array_equal(tm.dask.area_opening(image, 6, memory=50_000), expected)
    assert 100 < max(sizes) < 50_000 / 20
    with pytest.raises(ValueError, match="halo of 9,999 pixels"):
        tm.dask.area_opening(da.zeros((40_000, 40_000), chunks=4000, dtype="u1"), 10_000)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tm.dask.area_opening(da.zeros((9, 9, 3)), 2), "colour"),
        (lambda: tm.dask.area_opening(da.zeros((9, 9)), -1), "area"),
        (lambda: tm.dask.area_opening(da.zeros((9, 9)), 2, 3), "connectivity"),
        (lambda: tm.dask.area_opening(da.zeros((9, 9)), 2, valid=np.ones(9)), "valid"),
        (lambda: tm.dask.area_opening(da.zeros((0, 9)), 2), "empty"),
        (lambda: tm.dask.classify(da.zeros((9, 9))), "stack"),
        (lambda: tm.dask.classify(da.zeros((9, 9, 9)), n_classes=0), "n_classes"),
        (lambda: tm.dask.map_stack(np.isnan, da.zeros((2, 9, 9))).compute(), "dtype"),
        (lambda: tm.dask.fit([]), "no image"),
        (lambda: tm.dask.fit([np.eye(5), np.full((5, 5), np.nan)]), r"images\[1\].*no valid"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_stack_is_classified_image_by_image(stack):
    expected = [result.labels for result in tm.classify_many(stack, "level", 2)]
    assert_array_equal(tm.dask.classify(da.from_array(stack, 20), "level", 2), expected)
    colour = np.stack([0 * stack, stack], axis=-1)
    assert_array_equal(tm.dask.classify(colour, "level", 2, channel=1), expected)


def test_summed_statistics_reach_the_fit_in_memory(stack, monkeypatch):
    monkeypatch.setattr("treemorph.dask._classes.START_NODES", 500)
    monkeypatch.setattr("treemorph.dask._classes.SUM_GROUP", 4)
    template = tm.HiddenMarkovTree(2, tol=1e-9)
    model = tm.dask.fit(da.from_array(stack, 20), ["level", "log_area"], model=template)
    expected = tm.fit_collection(stack, ["level", "log_area"], model=template)
    assert model.converged_
    assert model.recipe_ == expected.recipe_
    assert model.history_[-1] == pytest.approx(expected.history_[-1], rel=1e-6)
    assert_allclose(model.means_, expected.means_, atol=1e-3)
    assert_allclose(model.transition_, expected.transition_, atol=1e-3)


def test_a_cluster_outlives_a_worker(stack, tmp_path, monkeypatch):
    image = np.random.default_rng(0).integers(0, 255, (240, 240), np.uint8)
    zarr.create_array(tmp_path / "in.zarr", data=image, chunks=(60, 60))
    expected = tm.dask.fit(list(stack), "level", 2)
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        # Otherwise the survivor calls the dead worker for half a minute.
        dask.config.set({"distributed.comm.timeouts.connect": "4s"}),
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):

        def die_once(block, block_id=None):
            if block_id == (2, 2) and not (tmp_path / "died").exists():
                (tmp_path / "died").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return block

        chunked = da.from_zarr(tmp_path / "in.zarr").map_blocks(die_once, dtype=np.uint8)
        tm.dask.area_opening(chunked, 16).to_zarr(tmp_path / "out.zarr")
        assert (tmp_path / "died").exists()
        assert_array_equal(zarr.open_array(tmp_path / "out.zarr")[:], tm.area_opening(image, 16))

        # Between two iterations, when the workers hold the only copies of the trees.
        client.wait_for_workers(2)
        m_step, lost = tm.HiddenMarkovTree.m_step, []

        def kill_then_step(model, *args, **options):
            if not lost:
                holder, lost[:] = max(client.has_what().items(), key=lambda item: len(item[1]))
                os.kill(client.run(os.getpid)[holder], signal.SIGKILL)
            return m_step(model, *args, **options)

        monkeypatch.setattr(tm.HiddenMarkovTree, "m_step", kill_then_step)
        model = tm.dask.fit(list(stack), "level", 2)
        assert any("measure" in str(key) for key in lost)
        assert_array_equal(model.means_, expected.means_)
        assert_array_equal(model.history_, expected.history_)
