import brute_force
import higra
import numpy as np
import pytest
import sap
from skimage import data as samples

import treemorph as tm

COINS = samples.coins()[:100, :120]


def test_dynamics_equal_higra(rng):
    image = rng.random((30, 30))
    theirs, levels = higra.component_tree_max_tree(higra.get_8_adjacency_graph(image.shape), image)
    tree = tm.max_tree(image)
    peaks = tree.reconstruct(tree["children"] == 0)
    expected = higra.attribute_dynamics(theirs, levels, "decreasing")[
        theirs.parents()[: image.size]
    ]
    np.testing.assert_allclose(
        tree.reconstruct(tm.extinction_values(tree))[peaks], expected[peaks.ravel()]
    )


def test_area_extinction_counts_the_maxima_that_an_opening_leaves():
    tree = tm.max_tree(COINS)
    extinctions = tm.extinction_values(tree, "area")[tree["children"] == 0]
    for area in (1, 2, 10, 200):
        left = tm.max_tree(tm.area_opening(COINS, area))["children"] == 0
        assert (extinctions >= area).sum() == left.sum()


@pytest.mark.parametrize("attribute", ["height", "area", "volume"])
@pytest.mark.parametrize("n", [1, 4, 50])
def test_exactly_the_strongest_extrema_stay(attribute, n):
    tree = tm.max_tree(COINS)
    keep, leaves = tm.strongest_extrema(tree, n, attribute), tree["children"] == 0
    assert (tm.max_tree(tree.filter(keep))["children"] == 0).sum() == n
    extinctions = tm.extinction_values(tree, attribute)
    assert extinctions[leaves & keep].min() >= extinctions[leaves & ~keep].max()


def test_vector_criterion_finds_one_shape_at_every_size():
    image = np.zeros((40, 80), np.uint8)
    image[2:12, 2:12] = image[15:38, 2:25] = 1
    squares = image.copy()
    image[2:6, 30:70] = image[10:38, 40:50] = 1
    tree = tm.max_tree(image)
    keep = tm.resembles(tree, {"hu1": 1 / 6, "elongation": 1}, {"hu1": 0.01, "elongation": 0.1})
    assert np.array_equal(tree.filter(keep), squares)


def test_salient_nodes_equal_a_search_along_the_tree(rng):
    tree = tm.max_tree(rng.integers(0, 20, (9, 9)))
    values = rng.random(len(tree))

    def stands_out(node):
        for higher in np.flatnonzero(values > values[node]):
            up, down = brute_force.ancestors(tree, node), brute_force.ancestors(tree, higher)
            way = [*set(up) ^ set(down), max(set(up) & set(down))]
            if values[way].min() > values[node] - 0.3:
                return False
        return True

    assert tm.salient_nodes(tree, values, 0.3).tolist() == list(map(stands_out, range(len(tree))))


def test_size_spectrum_is_what_successive_openings_remove():
    edges = [1, 4, 20, 300, 5000]
    sums = [tm.area_opening(COINS, area).sum(dtype=float) for area in [*edges[:-1], edges[-1] + 1]]
    assert np.array_equal(
        tm.pattern_spectrum(tm.max_tree(COINS), {"area": edges}).volume, -np.diff(sums)
    )


def test_two_attribute_spectrum_is_what_the_subtractive_rule_removes():
    tree = tm.max_tree(COINS)
    spectrum = tm.pattern_spectrum(tree, {"area": 6, "hu1": 5})
    assert spectrum.volume.sum() == (COINS - COINS.min()).sum()
    in_bin = np.ones(len(tree), bool)
    for name, edges in spectrum.edges.items():
        in_bin &= (tree[name] >= edges[1]) & (tree[name] < edges[2])
    assert spectrum.volume[1, 1] == (COINS - tree.filter(~in_bin, "subtractive")).sum() > 0


def test_profile_equals_sap():
    thresholds = {"area": [10, 100, 1000]}
    expected = sap.attribute_profiles(COINS, thresholds, adjacency=8).vectorize()
    assert np.array_equal(
        tm.attribute_profile(COINS, thresholds).images, np.moveaxis(expected, 0, -1)
    )


def test_profile_of_bands_names_its_images():
    rgb = samples.astronaut()[:60, :60]
    profile = tm.attribute_profile(rgb, {"area": [50, 5], "diameter": [7]}, bands=True)
    images = dict(zip(profile.names, np.moveaxis(profile.images, -1, 0), strict=True))
    assert profile.images.shape == (60, 60, 24)
    assert np.array_equal(images["band 2: closing, area >= 50"], tm.area_closing(rgb[..., 2], 50))
    assert np.array_equal(
        images["band 1: opening, diameter >= 7"], tm.diameter_opening(rgb[..., 1], 7)
    )
    with pytest.raises(ValueError, match="bands=True"):
        tm.attribute_profile(rgb, {"area": [5]})


def test_self_dual_profile_is_made_of_grain_filters():
    profile = tm.attribute_profile(COINS, {"area": [30]}, self_dual=True)
    assert np.array_equal(profile.images, np.dstack([COINS, tm.grain_filter(COINS, 30)]))


@pytest.mark.parametrize("build", [tm.max_tree, tm.min_tree, tm.tree_of_shapes])
@pytest.mark.parametrize(
    "offset", [np.int64(-(2**63)), np.int64(2**63 - 256), np.uint64(2**64 - 256)]
)
def test_a_spectrum_does_not_depend_on_a_large_offset(build, offset):
    tree, bins = build(COINS.astype(offset.dtype) + offset), {"area": 6}
    expected = tm.pattern_spectrum(build(COINS), bins).volume
    assert np.array_equal(tm.pattern_spectrum(tree, bins).volume, expected)
    by_level = tm.pattern_spectrum(tree, {"level": 50})
    assert by_level.volume.sum() == expected.sum()
    assert (np.diff(by_level.edges["level"]) > 0).all()


def test_a_blank_band_passes_through_a_profile():
    thresholds = {"area": [10, 100]}
    cube = np.dstack([np.full(COINS.shape, np.nan), COINS])
    images = tm.attribute_profile(cube, thresholds, bands=True).images
    assert np.isnan(images[..., :5]).all()
    assert np.array_equal(images[..., 5:], tm.attribute_profile(COINS, thresholds).images)
