import itertools

import brute_force
import numpy as np
import pytest
from scipy import ndimage
from skimage import data as samples
from skimage import morphology

import treemorph as tm

COINS = samples.coins()[:100, :120]


def random_choices(builder="max_tree", holes=0.0):
    for seed in range(20):
        image, valid = brute_force.random_image(seed, 2, holes=holes)
        tree = getattr(tm, builder)(image, valid=valid)
        keep = np.random.default_rng(seed).random(len(tree)) < 0.5
        yield image, tree, keep


def paint(tree, values, keep, image):
    """Equation 1, from the largest node to the smallest."""
    painted = image.astype(np.result_type(values))
    for node, mask in enumerate(brute_force.masks(tree)):
        if keep[node] or node == 0 or (tree.in_pieces and tree.parent[node] == 0):
            painted[mask] = values[node]
    return painted


@pytest.mark.parametrize("holes", [0, 0.4])
def test_direct_rule_and_pruning(holes):
    for image, tree, keep in random_choices(holes=holes):
        expected = paint(tree, tree.level, keep, image)
        assert np.array_equal(tree.filter(keep), expected)
        pruned = tree.prune(keep)
        assert np.array_equal(pruned.filter(np.ones(len(pruned), bool)), expected)
        assert np.array_equal(
            brute_force.masks(pruned), np.array(brute_force.masks(tree))[pruned.original]
        )


def test_min_and_max_rules():
    for image, tree, keep in random_choices():
        nodes = range(len(tree))
        least = [keep[brute_force.ancestors(tree, node)[:-1]].all() for node in nodes]
        most = [keep[brute_force.branch(tree, node)].any() for node in nodes]
        assert np.array_equal(tree.filter(keep, "min"), paint(tree, tree.level, least, image))
        assert np.array_equal(tree.filter(keep, "max"), paint(tree, tree.level, most, image))


@pytest.mark.parametrize("builder", ["max_tree", "min_tree", "tree_of_shapes"])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_subtractive_rule_sums_the_kept_contrasts(builder, dtype):
    for image, tree, keep in random_choices(builder):
        rises = (tree.level - tree.level[tree.parent]) * keep
        expected = tree.level[0] + np.tensordot(rises, brute_force.masks(tree), 1)
        typed = getattr(tm, builder)(image.astype(dtype))
        assert np.array_equal(typed.filter(keep, "subtractive"), expected)


def test_viterbi_rule_is_the_best_pruning():
    for _, tree, keep in random_choices():
        if len(tree) <= 12:
            choices = np.array(list(itertools.product([False, True], repeat=len(tree))))
            prunings = choices[choices[:, 0] & (choices <= choices[:, tree.parent]).all(axis=1)]
            filtered = tree.filter(keep, "viterbi")
            kept = [
                filtered[mask].min() >= level
                for mask, level in zip(brute_force.masks(tree), tree.level, strict=True)
            ]
            assert (kept != keep).sum() == (prunings != keep).sum(axis=1).min()


def test_partition_tree_paints_means(rng):
    image = rng.integers(0, 4, (6, 7, 3))
    tree = tm.alpha_tree(image)
    keep = tree["area"] >= 3
    means = np.array([image[mask].mean(axis=0) for mask in brute_force.masks(tree)])
    np.testing.assert_allclose(tree.filter(keep), paint(tree, means, keep, image))


def test_reconstruct_vectors_and_fill():
    tree = tm.max_tree([1.0, 2.0, np.nan])
    assert tree.reconstruct([[1, 2], [3, 4]]).tolist() == [[1, 2], [3, 4], [-1, -1]]
    assert tree.reconstruct([[1, 2], [3, 4]], [False, False], fill=9).tolist() == [
        [1, 2],
        [1, 2],
        [9, 9],
    ]
    np.testing.assert_array_equal(tree.reconstruct(), [1, 2, np.nan])
    with pytest.raises(ValueError, match="`fill`"):
        tree.reconstruct(np.array([1, 2], np.uint8), fill=-1)
    with pytest.raises(ValueError, match="`values`"):
        tree.reconstruct([1, 2, 3])
    with pytest.raises(ValueError, match="`keep`"):
        tree.filter([True])
    with pytest.raises(ValueError, match="`rule`"):
        tree.filter([True, True], "best")


@pytest.mark.parametrize(
    "name", ["area_opening", "area_closing", "diameter_opening", "diameter_closing"]
)
@pytest.mark.parametrize(
    ("image", "connectivity"), [(COINS, 1), (COINS, 2), (COINS.reshape(20, 20, 30), 2)]
)
def test_openings_equal_scikit_image(name, image, connectivity):
    filtered = getattr(tm, name)(image, 9, connectivity)
    assert filtered.dtype == image.dtype
    assert np.array_equal(filtered, getattr(morphology, name)(image, 9, connectivity))


@pytest.mark.parametrize("name", ["h_maxima", "h_minima"])
@pytest.mark.parametrize("h", [1, 5, 30, 255])
def test_deep_extrema_equal_scikit_image(name, h):
    assert np.array_equal(
        getattr(tm, name)(COINS, h), getattr(morphology, name)(COINS.astype(int), h)
    )


def test_deep_extrema_of_one_piece_ignore_the_others():
    assert tm.h_maxima([0, 9, np.nan, 50, 51, np.nan, 50, 60], 5).nonzero()[0].tolist() == [1, 7]


def test_fill_holes_equals_reconstruction_from_the_border():
    seed = COINS.copy()
    seed[1:-1, 1:-1] = COINS.max()
    assert np.array_equal(tm.fill_holes(COINS), morphology.reconstruction(seed, COINS, "erosion"))
    assert np.array_equal(tm.fill_holes(COINS > 120, 1), ndimage.binary_fill_holes(COINS > 120))
    np.testing.assert_array_equal(tm.fill_holes([np.nan, 0, 5, 1, 7, 2]), [np.nan, 0, 5, 5, 7, 2])


def test_grain_filter_removes_bright_and_dark_grains():
    image = np.full((12, 12), 5)
    image[2, 2], image[2, 8], image[6:10, 2:6] = 9, 0, 1
    expected = np.full((12, 12), 5)
    expected[6:10, 2:6] = 1
    assert np.array_equal(tm.grain_filter(image, 4), expected)


def test_area_opening_at_the_edges_of_its_domain():
    assert (tm.area_opening([-np.inf, 5, -np.inf], 2) == -np.inf).all()
    np.testing.assert_array_equal(tm.area_opening([1, 3, np.nan, 5, 4], 9), [1, 1, np.nan, 4, 4])
    assert tm.area_opening(np.ma.array([1, 3, 99, 3, 2], mask=[0, 0, 1, 0, 0]), 2).tolist() == [
        1,
        1,
        99,
        2,
        2,
    ]
    assert (tm.area_opening(COINS, np.inf) == COINS.min()).all()
    for area in (-1, np.nan):
        with pytest.raises(ValueError, match="`area`"):
            tm.area_opening(COINS, area)


def test_example_draws_its_picture(tmp_path):
    import filters

    filters.main(tmp_path)
    assert tm.read_image(tmp_path / "filters.jpg").std() > 20


@pytest.mark.parametrize(
    ("image", "valid"),
    [
        (np.full((3, 5), np.nan), None),
        (np.ma.masked_all_like(COINS), None),
        (COINS, np.zeros(COINS.shape, bool)),
        (np.array([1, np.nan]), [False, True]),
    ],
)
def test_an_image_without_a_valid_pixel_stays_as_it_is(image, valid):
    sized = (tm.area_opening, tm.area_closing, tm.diameter_opening, tm.grain_filter)
    for found in [tm.fill_holes(image, valid=valid), *(f(image, 3, valid=valid) for f in sized)]:
        np.testing.assert_array_equal(found, np.asarray(image), strict=True)
        assert not np.shares_memory(found, image)
    assert not tm.h_maxima(image, 1, valid=valid).any()
