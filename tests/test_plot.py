"""The pictures show the right numbers in the right places."""

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import treemorph as tm
from treemorph import plot


@pytest.fixture
def ax():
    yield Figure(figsize=(3, 2), dpi=50).add_subplot()
    pyplot.close("all")


@pytest.fixture(scope="module")
def fitted():
    tree = tm.max_tree(np.random.default_rng(0).random((40, 40)))
    truth = tm.HiddenMarkovTree.from_parameters(
        [[0, 0], [6, 20]], [np.eye(2), np.diag([1, 9])], [[0.9, 0.1], [0.2, 0.8]], [0.5, 0.5]
    )
    X, _ = truth.sample(tree)
    model = tm.HiddenMarkovTree(2, init="fast").fit(tree, X)
    return model, X, model.predict(tree, X)


def test_the_dendrogram_has_nodes_at_their_levels_and_no_branches_cross(rng, ax):
    tree = tm.max_tree(rng.integers(0, 6, (9, 9)), connectivity=1)
    elbows = np.array(plot.tree(tree, "area", ax=ax).collections[0].get_segments())
    x, y = elbows[:, 2].T
    assert_array_equal(y, tree.level)
    assert_array_equal(elbows[:, 0], elbows[tree.parent, 2])
    leaves = tree["children"] == 0
    assert sorted(x[leaves]) == list(np.arange(leaves.sum()) + 0.5)
    left = tree.accumulate(np.where(leaves, x, np.inf), "min", per="node")
    right = tree.accumulate(np.where(leaves, x, -np.inf), "max", per="node")
    assert_array_equal(right - left + 1, tree.accumulate(leaves, "sum", per="node"))
    assert_array_equal(ax.collections[0].get_array(), tree["area"])


def test_a_large_tree_is_cut_to_its_largest_branches(rng, ax):
    tree = tm.max_tree(rng.random((200, 200)))
    elbows = np.array(plot.tree(tree, max_leaves=30, ax=ax).collections[0].get_segments())
    assert 25 <= 2 * elbows[0, 2, 0] <= 30
    assert len(elbows) < 3200
    assert ax.get_xlabel() == f"{len(elbows):,} of 40,000 nodes"


def test_small_pieces_of_a_broken_domain_are_left_out(ax):
    tree = tm.max_tree([1, 2, 3, 3, np.nan, 7, np.nan, 9])
    lines = plot.tree(tree, "level", max_leaves=1, ax=ax).collections[0]
    assert [elbow[2].tolist() for elbow in lines.get_segments()[1:]] == [
        [0.5, y] for y in (1, 2, 3)
    ]


def test_a_class_has_one_colour_in_all_plots(ax):
    tree, classes = tm.max_tree([[0, 1, 2]]), np.array([0, 9, 2])
    expected = plot.class_colours(10)[classes, :3]
    assert_allclose(
        plot.tree(tree, labels=classes, ax=ax).collections[0].get_color()[:, :3], expected
    )
    overlay = plot.labels([[0, 1, 2]], [classes], ax=ax).images[1].get_array()
    assert_allclose(overlay[0, :, :3] / 255, expected, atol=0.01)


def test_unlabelled_pixels_stay_uncovered(rng, ax):
    for labels in ([[-1, 0, 3]], [[False, True, True]]):
        overlay = plot.labels(rng.random((1, 3, 3)), labels, ax=ax).images[-1].get_array()
        assert (overlay[0, :, 3] > 0).tolist() == [False, True, True]


def test_a_volume_shows_one_plane(rng, ax):
    volume = rng.integers(0, 9, (5, 6, 7))
    tree = tm.max_tree(volume)
    assert_array_equal(plot.attribute_map(tree, "level", ax=ax).images[-1].get_array(), volume[2])
    shown = plot.attribute_map(tree, "level", plane=4, ax=ax).images[-1].get_array()
    assert_array_equal(shown, volume[4])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "image",
    [
        [[7]],
        [1, 3, 2],
        [[True, False]],
        [[np.nan, 1, np.nan, 2]],
        [[-np.inf, 0, np.inf]],
        np.ones((3, 5000)),
    ],
)
def test_odd_images_can_be_drawn(image, ax):
    tree = tm.max_tree(image)
    plot.tree(tree, "area", ax=ax)
    plot.attribute_map(tree, "level", ax=ax)
    plot.labels(image, tree.reconstruct(np.zeros(len(tree), int)), names=[r"$\oops$"], ax=ax)
    ax.figure.draw_without_rendering()
    assert ax.images[-1].get_extent()[1] == np.shape(image)[-1] - 0.5


def test_histograms_have_unit_area_under_each_class_density(fitted, ax):
    model, X, labels = fitted
    panels = plot.histograms(model, X, labels, names=["a", "b"])
    assert [panel.get_xlabel() for panel in panels] == ["a", "b"]
    for column, k in np.ndindex(2, 2):
        x, density = panels[column].lines[k].get_data()
        spread = np.sqrt(model.covariances_[k, column, column])
        assert_allclose(density, stats.norm.pdf(x, model.means_[k, column], spread), atol=1e-9)
        heights, edges, _ = panels[column].patches[k].get_data()
        mass = heights * np.diff(edges)
        assert mass.sum() == pytest.approx(1, abs=0.02)
        assert mass @ edges[1:] == pytest.approx(X[labels == k, column].mean(), abs=0.6)


def test_transitions_and_history(fitted, ax):
    model = fitted[0]
    assert_array_equal(plot.transitions(model, ax=ax).images[0].get_array(), model.transition_)
    assert ax.texts[1].get_position() == (1, 0)
    assert ax.texts[1].get_text() == f"{model.transition_[0, 1]:.2f}"
    assert_array_equal(plot.history(model, ax=ax).lines[0].get_ydata(), model.history_)


def test_a_spectrum_has_its_first_attribute_along_x(rng, ax):
    bins = {"area": [1, 10, 100, 1000], "elongation": [0, 0.5, 1]}
    spectrum = tm.pattern_spectrum(tm.max_tree(rng.random((20, 20))), bins)
    plot.spectrum(spectrum, ax=ax)
    assert_array_equal(ax.collections[0].get_array().filled(0), spectrum.volume.T)
    assert (ax.get_xlabel(), ax.get_xscale(), ax.get_yscale()) == ("area", "log", "linear")


@pytest.mark.parametrize(
    ("draw", "named"),
    [
        (lambda tree: plot.tree(np.eye(3)), "tree"),
        (lambda tree: plot.tree(tree, "centroid"), "attribute"),
        (lambda tree: plot.tree(tree, labels=[0.5, 1]), "labels"),
        (lambda tree: plot.tree(tree, ax="left"), "ax"),
        (lambda tree: plot.attribute_map(tree, "area", plane=0), "plane"),
        (lambda tree: plot.labels(np.eye(3), np.eye(4, dtype=int)), "labels"),
        (lambda tree: plot.labels(np.eye(3), np.eye(3, dtype=int), names=["one"]), "names"),
        (lambda tree: plot.history(tm.HiddenMarkovTree()), "model"),
        (lambda tree: plot.spectrum([1, 2]), "spectrum"),
    ],
)
def test_wrong_arguments_are_named_before_a_figure_opens(draw, named):
    pyplot.close("all")
    with pytest.raises((TypeError, ValueError), match=f"`{named}`"):
        draw(tm.max_tree(np.eye(3)))
    assert not pyplot.get_fignums()


def test_the_example_draws_its_figure(tmp_path):
    import plots

    plots.main(tmp_path)
    assert tm.read_image(tmp_path / "plots.png").std() > 30


def test_histograms_of_levels_that_floats_barely_tell_apart(rng, ax):
    tree = tm.max_tree(rng.integers(0, 4000, (20, 20)) + 2**62)
    X = tree.features("level")
    model = tm.HiddenMarkovTree(1).fit(tree, X)
    plot.histograms(model, X, model.predict(tree, X), axes=[ax])
    heights, edges, _ = ax.patches[0].get_data()
    assert heights @ np.diff(edges) == pytest.approx(1)
