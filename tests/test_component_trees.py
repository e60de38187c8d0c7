import brute_force
import higra
import numpy as np
import pytest
from scipy import ndimage
from skimage import data as samples

import treemorph as tm

GRIDS = [(ndim, reach) for ndim in (1, 2, 3) for reach in range(1, ndim + 1)]
DTYPES = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]


def assert_same(one, other):
    for name in ("parent", "node_map", "level"):
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name))


def assert_equals_higra(tree, image):
    steps = np.argwhere(ndimage.generate_binary_structure(image.ndim, tree.connectivity)) - 1
    graph = higra.get_nd_regular_implicit_graph(image.shape, steps[steps.any(axis=1)])
    build = higra.component_tree_max_tree if tree.kind == "max" else higra.component_tree_min_tree
    theirs, _ = build(graph, image)
    parents, owners = theirs.parents(), tree.node_map.ravel()
    assert len(tree) == theirs.num_vertices() - image.size
    twin = np.zeros(len(tree), int)
    twin[owners] = parents[: image.size]
    assert np.array_equal(twin[owners], parents[: image.size])
    assert np.array_equal(twin[tree.parent], parents[twin])
    assert np.array_equal(tree.level[tree.node_map], image)
    assert np.array_equal(tree["area"], higra.attribute_area(theirs)[twin])
    assert (tree.parent[1:] < np.arange(1, len(tree))).all()


@pytest.mark.parametrize(("ndim", "connectivity"), GRIDS)
@pytest.mark.parametrize("holes", [0, 0.3])
@pytest.mark.parametrize(("build", "sign"), [(tm.max_tree, 1), (tm.min_tree, -1)])
def test_nodes_are_the_components_of_the_level_sets(ndim, connectivity, holes, build, sign):
    for seed in range(15):
        image, valid = brute_force.random_image(seed, ndim, holes=holes)
        tree = build(sign * image, connectivity, valid, volume=True)
        expected = brute_force.components(image, connectivity, valid)
        assert tree.in_pieces == (frozenset(np.flatnonzero(valid)) not in expected)
        nodes = [frozenset(np.flatnonzero(mask)) for mask in brute_force.masks(tree)]
        assert dict(list(zip(nodes, sign * tree.level, strict=True))[tree.in_pieces :]) == expected
        assert len(tree) == len(expected) + tree.in_pieces
        assert np.array_equal(tree.node_map == tm.NO_NODE, ~valid)


@pytest.mark.parametrize(
    "shape", [(70_000,), (300, 400), (2, 40_000), (40_000, 2), (50, 45, 47), (1, 300, 300)], ids=str
)
def test_images_of_many_blocks_equal_higra(shape, rng):
    noise = rng.random(shape)
    for connectivity in range(1, len(shape) + 1):
        for image in ((noise * 6).astype(np.uint8), ndimage.gaussian_filter(noise, 1)):
            assert_equals_higra(tm.max_tree(image, connectivity), image)


@pytest.mark.parametrize("shape", [(70_000,), (300, 400), (50, 45, 47)], ids=str)
@pytest.mark.parametrize("holes", [0.05, 0.6])
def test_invalid_pixels_separate_like_a_low_ground(shape, holes, rng):
    image, valid = rng.integers(1, 50, shape), rng.random(shape) > holes
    valid[: shape[0] * 2 // 3] &= holes < 0.5
    tree, grounded = tm.max_tree(image, 1, valid), tm.max_tree(image * valid, 1)
    assert len(tree) == len(grounded) - (not tree.in_pieces)
    for ours, theirs in [
        (tree["area"], grounded["area"]),
        (tree["children"], grounded["children"]),
    ]:
        assert np.array_equal(tree.reconstruct(ours)[valid], grounded.reconstruct(theirs)[valid])


@pytest.mark.parametrize("build", [tm.max_tree, tm.min_tree])
def test_photograph_equals_higra(build):
    assert_equals_higra(build(samples.camera()), samples.camera())


def test_sky_frame_equals_higra(data):
    frame = tm.read_image(data / "sky/frame-r-008162-6-0080.fits.bz2")[:800, :900]
    assert_equals_higra(tm.max_tree(frame), frame.astype(np.float32))


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_is_exact_at_its_limits(dtype, rng):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        info = np.finfo(dtype)
        tiny = info.smallest_subnormal
        values = [-np.inf, info.min, -1, -tiny, 0, tiny, 1, 1 + info.eps, info.max, np.inf]
    elif dtype.kind == "b":
        values = [False, True]
    else:
        info = np.iinfo(dtype)
        values = [info.min, info.min + 1, info.max // 2, info.max // 2 + 1, info.max - 1, info.max]
    values = np.array(values, dtype)
    ranks = rng.integers(0, len(values), (200, 200))
    for build in (tm.max_tree, tm.min_tree):
        tree, expected = build(values[ranks]), build(ranks)
        assert tree.level.dtype == dtype
        assert np.array_equal(tree.node_map, expected.node_map)
        assert np.array_equal(tree.parent, expected.parent)
        assert np.array_equal(tree.level, values[expected.level])


def unaligned(image):
    return np.frombuffer(b"\0" + image.tobytes(), image.dtype, offset=1).reshape(image.shape)


@pytest.mark.parametrize(
    "disguise",
    [
        lambda image: image.astype(">f4"),
        np.asfortranarray,
        lambda image: image[::-1, ::-1].copy()[::-1, ::-1],
        lambda image: image.repeat(2, axis=1)[:, ::2],
        lambda image: np.frombuffer(image.tobytes(), image.dtype).reshape(image.shape),
        unaligned,
    ],
)
def test_memory_layout_changes_nothing(disguise, rng):
    image = rng.random((7, 9), np.float32)
    assert_same(tm.max_tree(disguise(image)), tm.max_tree(image))
    assert np.array_equal(tm.area_opening(disguise(image), 3), tm.area_opening(image, 3))


def test_zeros_of_both_signs_are_one_flat_zone():
    assert len(tm.max_tree([-0.0, 0.0, -0.0])) == len(tm.min_tree([0.0, -0.0, 0.0])) == 1


def test_float16_keeps_its_levels():
    assert len(tm.max_tree(np.array([0.25, 0.5, 0.75], np.float16))) == 3


def test_nan_masked_and_invalid_pixels_are_alike():
    image, gap = np.array([1.0, 4, 9, 4, 2]), np.array([0, 0, 1, 0, 0], bool)
    expected = tm.max_tree(image, valid=~gap)
    assert expected["area"].max() == 4
    assert expected.in_pieces
    assert_same(tm.max_tree(np.ma.array(image, mask=gap)), expected)
    assert_same(tm.max_tree(np.where(gap, np.nan, image)), expected)
    assert_same(tm.max_tree(image, valid=np.uint8(255) * ~gap), expected)


@pytest.mark.parametrize("image", [[[3]], [[3, 3, 3]], np.full((300, 300), 3)])
def test_constant_image_is_one_node(image):
    tree = tm.max_tree(image)
    assert (len(tree), tree.level[0], tree["area"][0]) == (1, 3, np.size(image))


def test_a_million_levels_make_a_chain():
    tree = tm.max_tree(np.arange(1e6).reshape(1000, 1000))
    assert np.array_equal(tree["area"], np.arange(10**6, 0, -1))


def test_checkerboard():
    board = np.indices((400, 400)).sum(axis=0) % 2
    assert (len(tm.max_tree(board, 1)), len(tm.max_tree(board, 2))) == (80_001, 2)


def test_no_edit_by_the_caller_changes_a_tree():
    image = np.array([0.0, 2, np.nan, 1])
    tree = tm.max_tree(image)
    image[:] = 7
    for array in (tree.parent, tree.node_map, tree.level, tree.original, tree["area"]):
        with pytest.raises(ValueError, match="WRITEABLE"):
            array.setflags(write=True)
    keep = np.ones(len(tree), bool)
    tree.filter(keep)[:] = 7
    tree.features("area")[:] = 7
    tree.table("area")["area"][:] = 7
    np.testing.assert_array_equal(tree.filter(keep), [0, 2, np.nan, 1])
    assert tree["area"][0] == 3


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"image": np.zeros((0, 3))}, ValueError, "`image` is empty"),
        ({"image": 5}, ValueError, "`image` must have 1, 2 or 3"),
        ({"image": np.zeros((2,) * 4)}, ValueError, "`image` must have 1, 2 or 3"),
        ({"image": np.zeros((8, 8, 3))}, ValueError, "volume=True"),
        ({"image": np.broadcast_to(0, (70_000, 70_000))}, ValueError, "`image` .* limit"),
        ({"image": [np.nan]}, ValueError, "`image` has no valid pixel"),
        ({"image": [1j]}, TypeError, "`image`"),
        ({"image": None}, TypeError, "`image`"),
        ({"image": "cells.tif"}, TypeError, "read_image"),
        ({"image": [[1], [1, 2]]}, ValueError, "`image`"),
        ({"connectivity": 8}, ValueError, "`connectivity`"),
        ({"connectivity": 1.0}, TypeError, "`connectivity`"),
        ({"valid": [True]}, ValueError, "`valid`"),
        ({"valid": [[0.5, 1], [1, 0]]}, TypeError, "`valid`"),
        ({"n_jobs": 0}, ValueError, "`n_jobs`"),
        ({"spacing": (1, 0)}, ValueError, "`spacing`"),
        ({"spacing": (1, 1, 1)}, ValueError, "`spacing`"),
    ],
)
def test_bad_input_is_named(arguments, error, words):
    with pytest.raises(error, match=words):
        tm.max_tree(**{"image": np.eye(2)} | arguments)


def blotches(shape, levels, rng):
    """Flat zones of many sizes, with specks."""
    smooth = ndimage.gaussian_filter(rng.random(shape), 2)
    steps = (smooth - smooth.min()) / np.ptp(smooth) * (levels - 1)
    return np.where(rng.random(shape) < 0.05, rng.integers(0, levels, shape), steps).astype("u1")


@pytest.mark.parametrize("shape", [(70_000,), (300, 400), (3, 30_000), (50, 45, 47)], ids=str)
def test_flat_zones_and_dithering_equal_higra(shape, rng):
    dithered = (np.indices(shape).sum(axis=0) % 2 * 9 + blotches(shape, 3, rng)).astype("u1")
    ramp = np.arange(np.prod(shape), dtype="f4").reshape(shape)
    for connectivity in range(1, len(shape) + 1):
        for image in (blotches(shape, 5, rng), dithered, ramp, ramp // 7):
            assert_equals_higra(tm.max_tree(image, connectivity), image)
            assert_equals_higra(tm.min_tree(image, connectivity), image)


@pytest.mark.parametrize(
    "shape", [(9, 7), (70_000,), (300, 400), (3, 30_000), (50, 45, 47)], ids=str
)
@pytest.mark.parametrize("holes", [0, 0.03, 0.55])
def test_area_filters_equal_the_filtered_tree(shape, holes, rng):
    valid, noise = rng.random(shape) >= holes, rng.random(shape, np.float32)
    extremes = np.where(noise > 0.6, 255, 0).astype("u1")
    for connectivity in range(1, len(shape) + 1):
        for image in (blotches(shape, 9, rng), extremes, noise, ndimage.gaussian_filter(noise, 2)):
            for build, apply in [(tm.max_tree, tm.area_opening), (tm.min_tree, tm.area_closing)]:
                tree = build(image, connectivity, valid)
                for area in (0, 2, int(rng.integers(3, 129)), 1024, 1025):
                    filtered = apply(image, area, connectivity, valid)
                    assert np.array_equal(filtered, tree.filter(tree["area"] >= area))
