import brute_force
import higra
import numpy as np
import pandas as pd
import pytest
from skimage import data as samples
from skimage import measure

import treemorph as tm

BUILDERS = ["max_tree", "min_tree", "tree_of_shapes", "alpha_tree"]


def build(builder, image, *arguments, **options):
    return getattr(tm, builder)(image, *arguments, volume=True, **options)


def shape_of(mask, **options):
    """The attributes of the one component of a mask."""
    tree = tm.max_tree(np.pad(mask, 1), volume=True, **options)
    return {name: tree[name][1] for name in tree.attributes}


@pytest.mark.parametrize("builder", BUILDERS)
@pytest.mark.parametrize("ndim", [1, 2, 3])
@pytest.mark.parametrize("seed", range(6))
def test_attributes_equal_their_definitions(builder, ndim, seed):
    image, valid = brute_force.random_image(seed, ndim, holes=0.2 * (seed % 2))
    spacing = (2.0, 0.5, 1.5)[:ndim] if seed % 3 == 0 else None
    tree = build(builder, image, 1 + seed // 2 % ndim, valid, spacing=spacing)
    for node, mask in enumerate(brute_force.masks(tree)):
        for name, expected in brute_force.attributes(tree, node, mask, image).items():
            if name in tree.attributes:
                np.testing.assert_allclose(tree[name][node], expected, 1e-9, 1e-9, err_msg=name)


@pytest.mark.parametrize("builder", BUILDERS)
def test_pruning_keeps_every_value_but_the_counts_of_nodes(builder, rng):
    full = build(builder, rng.integers(0, 9, (20, 20)))
    once = full.prune(rng.random(len(full)) < 0.7)
    twice = once.prune(rng.random(len(once)) < 0.7)
    for name in set(full.attributes) - {"depth", "children"}:
        np.testing.assert_allclose(
            twice[name], full[name][twice.original], 1e-9, 1e-12, err_msg=name
        )
    assert np.array_equal(twice["children"], np.bincount(twice.parent[1:], minlength=len(twice)))


@pytest.mark.parametrize("spacing", [(1, 1), (2.0, 0.7)])
def test_moments_equal_scikit_image(spacing):
    tree = tm.max_tree(samples.coins()[:120, :130], spacing=spacing)
    for node in np.flatnonzero(tree["area"] > 20)[::40]:
        region = measure.regionprops(tree.mask(node).astype(int), spacing=spacing)[0]
        expected = {
            "eccentricity": region.eccentricity,
            "orientation": region.orientation,
            "major_axis": region.axis_major_length,
            "minor_axis": region.axis_minor_length,
        }
        if spacing == (1, 1):
            expected |= {f"hu{i + 1}": value for i, value in enumerate(region.moments_hu)}
        for name, value in expected.items():
            assert tree[name][node] == pytest.approx(value, rel=1e-6, abs=1e-20), name


def test_hu_moments_follow_the_spacing():
    mask = np.tri(40, 25, dtype=bool)
    stretched, resampled = shape_of(mask, spacing=(0.3, 0.1)), shape_of(mask.repeat(3, axis=0))
    for number in range(1, 8):
        assert stretched[f"hu{number}"] == pytest.approx(resampled[f"hu{number}"], rel=0.01)


def test_photograph_equals_higra():
    image = samples.camera()
    graph = higra.get_4_adjacency_graph(image.shape)
    theirs, levels = higra.component_tree_max_tree(graph, image.astype(float))
    tree = tm.max_tree(image, connectivity=1)
    twin = np.zeros(len(tree), int)
    twin[tree.node_map.ravel()] = theirs.parents()[: image.size]
    for name, expected in {
        "volume": higra.attribute_volume(theirs, levels),
        "contour_length": higra.attribute_contour_length(theirs),
        "hu1": higra.attribute_moment_of_inertia(theirs),
        "depth": higra.attribute_depth(theirs),
        "mean": higra.attribute_mean_vertex_weights(theirs, image.astype(float)),
    }.items():
        np.testing.assert_allclose(tree[name], expected[twin], 1e-7, 1e-9, err_msg=name)
    assert tree["volume"][0] == 33_832_495


@pytest.mark.parametrize("spacing", [(1, 1), (1, 2), (1, 1, 1), (2, 1, 1)], ids=str)
def test_a_ball_is_compact_and_not_sparse(spacing):
    axes = np.ix_(*(np.arange(-30, 30.1, size) for size in spacing))
    ball = shape_of(sum(axis**2 for axis in axes) < 29**2, spacing=spacing)
    for name in ("compactness", "sparseness", "elongation"):
        assert ball[name] == pytest.approx(1, abs=0.03), name
    assert ball["axes"] == pytest.approx(58, rel=0.01)


def test_a_ring_is_sparse():
    radii = np.hypot(*np.ogrid[-60:61, -60:61])
    expected = (60**2 + 50**2) / (60**2 - 50**2)
    assert shape_of((radii > 50) & (radii < 60))["sparseness"] == pytest.approx(expected, rel=0.02)


def test_a_small_node_far_from_the_origin_is_exact():
    line = np.zeros((3, 3_000_000), np.uint8)
    line[[0, 1, 2], [-3, -2, -1]] = 1
    tree = tm.max_tree(line)
    assert (tree["elongation"][1], tree["hu3"][1]) == (0, 0)
    assert tree["hu1"][1] == pytest.approx(4 / 9, rel=1e-15)


def test_nothing_wraps_or_rounds():
    assert tm.max_tree(np.array([[0, 200, 0]], np.uint8))["volume"][1] == 200
    assert tm.max_tree(np.array([-128, 127], np.int8))["height"][0] == 255
    assert tm.max_tree(np.zeros((4097, 4097), np.uint8))["area"][0] == 16_785_409
    close = tm.max_tree(np.array([2**63, 2**63 + 1], np.uint64))
    assert close.features("height", "volume").tolist() == [[1, 1], [1, 1]]
    assert close.accumulate(np.array([1, 2**64 - 1], np.uint64), "max")[0] == 2**64 - 1


@pytest.mark.parametrize("builder", BUILDERS)
def test_square_on_every_kind_of_tree(builder):
    tree = build(
        builder, np.pad(np.full((2, 2), -9 if builder == "min_tree" else 9), ((1, 3), (2, 2)))
    )
    node = tree.node_map[1, 2]
    assert tree["contour_length"][node] == 8
    assert tree["bounding_box"][node].tolist() == [1, 2, 3, 4]


def test_pixels_of_a_node():
    assert tm.max_tree([0, 2, 2, 0]).pixels(1)[0].tolist() == [1, 2]


@pytest.mark.parametrize("statistic", ["sum", "mean", "min", "max", "var", "std"])
def test_statistics_of_other_bands(statistic, rng):
    tree = tm.max_tree(rng.integers(0, 4, (8, 9)))
    bands = 1e9 + rng.random((8, 9, 2))
    bands[np.unravel_index(np.argmin(tree.node_map), tree.shape)] = np.nan
    expected = [
        getattr(np, f"nan{statistic}")(bands[mask], axis=0) for mask in brute_force.masks(tree)
    ]
    np.testing.assert_allclose(tree.accumulate(bands, statistic), expected, 1e-9)


@pytest.mark.parametrize("statistic", ["sum", "mean", "min", "max"])
def test_values_go_up_and_down_the_tree(statistic, rng):
    tree = tm.max_tree(rng.integers(0, 6, (8, 9)))
    values, reduce = rng.integers(-9, 9, (len(tree), 2)), getattr(np, statistic)
    for method, nodes in [
        (tree.accumulate, brute_force.branch),
        (tree.propagate, brute_force.ancestors),
    ]:
        expected = [reduce(values[nodes(tree, node)], axis=0) for node in range(len(tree))]
        np.testing.assert_allclose(method(values, statistic), expected)


def test_table_feeds_pandas():
    frame = pd.DataFrame(tm.max_tree([[0, 0, 0], [0, 7, 7]]).table())
    assert frame.loc[1, ["parent", "area", "centroid-0", "centroid-1"]].tolist() == [0, 2, 1, 1.5]


def test_names_without_a_meaning_are_refused():
    with pytest.raises(ValueError, match="did you mean circularity"):
        tm.max_tree(np.eye(3))["circulrity"]
    with pytest.raises(ValueError, match="'orientation' has no meaning in 3-D"):
        tm.max_tree(np.zeros((5, 5, 5)))["orientation"]
    with pytest.raises(ValueError, match="'volume' has no meaning on a partition tree"):
        tm.alpha_tree(np.eye(3))["volume"]
    with pytest.raises(TypeError, match="name"):
        tm.max_tree(np.eye(3))[0]
