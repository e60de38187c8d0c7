"""Fitting: EM, its start, and the automatic choices."""

import copy
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import quality_markov as quality
import simulation
from markov_trees import chain, random_model, random_tree
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.mixture import GaussianMixture

import treemorph as tm
from treemorph import HiddenMarkovTree

DENSITIES = ["gaussian", "student", "copula"]
TREE = random_tree(np.random.default_rng(0), 1500)


def clear_data(k=2, d=2, seed=0, tree=TREE):
    """Classes 8 sigma apart along the first attribute, in their stated order."""
    means = np.zeros((k, d))
    means[:, 0] = 8 * np.arange(k)
    transition = 0.7 * np.eye(k) + 0.3 / k
    model = HiddenMarkovTree.from_parameters(means, [np.eye(d)] * k, transition, np.ones(k) / k)
    X, truth = model.sample(tree, seed)
    return np.clip(X, means[truth] - 3, means[truth] + 3), truth


def test_the_simulation_reaches_the_true_parameters_error(tmp_path, capsys):
    simulation.main(tmp_path)
    words = capsys.readouterr().out.splitlines()[-1].split()
    assert float(words[words.index("mean") + 1]) <= 0.05
    assert float(words[-1]) <= 0.5
    assert (tmp_path / "simulation.jpg").exists()


@pytest.mark.parametrize("density", DENSITIES)
@pytest.mark.parametrize("coupled", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_no_em_step_lowers_the_likelihood(density, coupled, seed):
    rng = np.random.default_rng(seed)
    X, _ = random_model(rng, 3, 2, density).sample(TREE, seed)
    if seed == 0 and density != "copula":
        X = X.round()  # Ties drive classes onto the variance floor.
    observed = rng.random(len(TREE)) < 0.9
    options = {"density": density, "coupled": coupled, "init": "fast", "max_iter": 0}
    model = HiddenMarkovTree(4, **options).fit(TREE, X, observed=observed)
    # Bare steps, without the loop that would refuse a worse one.
    scores = []
    for _ in range(15):
        statistics = model.e_step(TREE, X, observed=observed)
        scores.append(statistics[0])
        model.m_step(statistics)
    # A copula's margins are fitted apart from its correlations, so its steps are not exact.
    assert np.diff(scores).min() > (-1e-3 * len(TREE) if density == "copula" else -1e-6)
    assert scores[-1] > scores[0]

    model.set_params(max_iter=15, tol=0).fit(TREE, X, observed=observed)
    assert (np.diff(model.history_) >= 0).all()
    assert model.history_[-1] == pytest.approx(model.score(TREE, X, observed=observed))


def test_stopping_rules():
    X, _ = simulation.true_model().sample(TREE)
    limited = HiddenMarkovTree(3, tol=0, max_iter=7).fit(TREE, X)
    assert (limited.n_iter_, limited.converged_, len(limited.history_)) == (7, False, 7)
    default = HiddenMarkovTree(3).fit(TREE, X)
    gains = np.diff(default.history_) / len(TREE)
    assert default.converged_
    assert gains[-1] < 1e-3 <= gains[:-1].min()

    by_labels = HiddenMarkovTree(3, tol=0, label_tol=0.005).fit(TREE, X)
    assert by_labels.converged_
    steps = [HiddenMarkovTree(3, tol=0, max_iter=by_labels.n_iter_ - i) for i in (2, 1, 0)]
    labels = np.array([model.fit_predict(TREE, X) for model in steps])
    before, last = (np.diff(labels, axis=0) != 0).mean(axis=1)
    assert last < 0.005 <= before


@pytest.mark.parametrize("density", DENSITIES)
@pytest.mark.parametrize(
    ("scale", "offset", "dtype"),
    [(1e-5, 0, "f8"), (1, 1e6, "f8"), (1e-5, 0, "f4"), (1, 1e6, ">f4"), ([1e-90, 1e90], 0, "f8")],
)
def test_units_and_offsets_change_nothing(density, scale, offset, dtype):
    X, truth = clear_data()
    moved = (X * scale + offset).astype(dtype)
    model = HiddenMarkovTree(2, density=density).fit(TREE, moved)
    np.testing.assert_array_equal(model.predict(TREE, moved), truth)
    np.testing.assert_allclose((model.means_ - offset) / scale, [[0, 0], [8, 0]], atol=0.15)


def test_overlapping_classes_get_the_same_posteriors_in_any_unit():
    X, _ = simulation.true_model().sample(TREE)
    moved = X * [1e-6, 3, 1e4] + [0, -1e5, 7]
    first, second = (HiddenMarkovTree(3).fit(TREE, v).predict_proba(TREE, v) for v in (X, moved))
    np.testing.assert_allclose(first, second, atol=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_every_seed_gives_the_same_class_order(seed):
    X, truth = clear_data(4)
    assert (HiddenMarkovTree(4, random_state=seed).fit_predict(TREE, X) == truth).all()


@pytest.mark.parametrize("density", DENSITIES)
@pytest.mark.parametrize("extra", ["constant", "copy", "outlier"])
def test_degenerate_attributes_give_a_sound_fit(density, extra):
    X, truth = clear_data(d=1)
    other = {"constant": np.full_like(X, 0.1), "copy": X, "outlier": np.sin(99 * X)}[extra]
    X = np.hstack([X, other])
    if extra == "outlier":
        X[7] = [100, 0]
    model = HiddenMarkovTree(2, density=density).fit(TREE, X)
    assert np.isfinite(model.predict_proba(TREE, X)).all()
    assert np.mean(model.predict(TREE, X) == truth) > 0.97


@pytest.mark.parametrize("density", DENSITIES)
def test_few_distinct_nodes(density):
    X = np.array([5.0, 5, 1, 1, 5])
    model = HiddenMarkovTree(2, density=density)
    assert model.fit_predict(chain(5), X).tolist() == [1, 1, 0, 0, 1]
    assert model.set_params(n_classes="auto").fit(chain(5), X).n_classes_ == 2
    assert model.fit_predict(chain(1), [3.0]).tolist() == [0]
    with pytest.raises(ValueError, match="only 2 distinct"):
        model.set_params(n_classes=3).fit(chain(5), X)


@pytest.mark.parametrize("seed", range(40))
def test_wild_inputs_give_finite_results_or_name_the_cause(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.choice([2, 3, 9, 130]), rng.integers(1, 4)
    X = [rng.standard_cauchy((n, d)) ** 5, rng.integers(0, 3, (n, d)), rng.random((n, d)) ** 30]
    X, tree = X[seed % 3] * 10.0 ** rng.integers(-30, 30), random_tree(rng, n)
    k = min(rng.integers(1, 6), len(np.unique(X, axis=0)))
    model = HiddenMarkovTree(
        "auto" if seed % 4 == 0 else k,
        density=rng.choice(DENSITIES),
        n_attributes="auto" if seed % 5 == 0 else None,
        max_classes=4,
    ).fit(tree, X)
    np.testing.assert_allclose(model.predict_proba(tree, X).sum(axis=1), 1)
    assert np.isfinite(model.score(tree, X))


def test_one_model_on_many_trees_is_the_same_for_any_threads(rng):
    trees = [random_tree(rng, n) for n in (1, 300, 5000, 128)]
    Xs, truths = zip(*(clear_data(3, seed=i, tree=t) for i, t in enumerate(trees)), strict=True)

    def fit(n_jobs):
        return HiddenMarkovTree("auto", max_classes=5, n_jobs=n_jobs).fit(trees, Xs)

    with ThreadPoolExecutor(3) as pool:
        model, *others = pool.map(fit, [1, 2, 3])
    for other in others:
        np.testing.assert_array_equal(
            other.predict_proba(trees, Xs)[2], model.predict_proba(trees, Xs)[2]
        )
    assert np.mean(np.concatenate(model.predict(trees, Xs)) == np.concatenate(truths)) > 0.999
    assert model.score(trees, Xs) == pytest.approx(sum(map(model.score, trees, Xs)))

    stepped = HiddenMarkovTree(3, init=model, max_iter=1).fit(trees, Xs)
    by_hand = copy.deepcopy(model).m_step(sum(map(model.e_step, trees, Xs)))
    np.testing.assert_allclose(by_hand.covariances_, stepped.covariances_, rtol=1e-12)
    np.testing.assert_allclose(by_hand.transition_, stepped.transition_, rtol=1e-12)


def fit_in_child():
    X, truth = clear_data()
    for init in ("sklearn", GaussianMixture(2)):
        assert (HiddenMarkovTree(2, init=init).fit_predict(TREE, X) == truth).all()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_fit():
    fit_in_child()
    child = multiprocessing.get_context("fork").Process(target=fit_in_child, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_a_users_mixture_is_the_start(kind):
    X, truth = clear_data()
    mixture = GaussianMixture(2, covariance_type=kind, random_state=0)
    assert (HiddenMarkovTree(2, init=mixture).fit_predict(TREE, X * 1e-5) == truth).all()
    assert not hasattr(mixture, "means_")
    start = HiddenMarkovTree(2, init=mixture.fit(X), coupled=False, max_iter=0).fit(TREE, X)
    assert start.score(TREE, X) == pytest.approx(mixture.score(X) * len(X))
    if kind == "full":
        assert start.bic(TREE, X) == pytest.approx(mixture.bic(X))


def test_frozen_densities_and_zero_transitions_stay():
    X, _ = clear_data(d=1)
    given = HiddenMarkovTree.from_parameters(
        [[7], [1]], [[[2]], [[2]]], [[0.5, 0.5], [0, 1]], [0.5, 0.5]
    )
    model = HiddenMarkovTree(2, init=given, frozen=[0]).fit(TREE, X)
    assert (model.means_[0, 0], model.covariances_[0, 0, 0], model.transition_[1, 0]) == (7, 2, 0)
    assert model.means_[1, 0] != 1
    assert given.means_[1, 0] == 1


def test_unobserved_and_masked_nodes_are_ignored(rng):
    X, _ = clear_data()
    observed = rng.random(len(X)) < 0.7
    model = HiddenMarkovTree(2).fit(TREE, X, observed=observed)
    X[~observed, 0] = np.nan
    masked = HiddenMarkovTree(2).fit(TREE, np.ma.masked_invalid(X))
    np.testing.assert_array_equal(masked.covariances_, model.covariances_)
    with pytest.raises(ValueError, match=f"column 0 of node {np.argmin(observed)} is NaN"):
        model.predict(TREE, X)


def test_heavy_overlap_is_resolved_through_the_links():
    model = simulation.true_model(0.7, (0.98, 0.016, 0.004))
    for seed in range(3):
        X, truth = model.sample(quality.TREE, seed)
        found = HiddenMarkovTree(3).fit_predict(quality.TREE, X)
        assert (
            quality.error(found, truth) < quality.error(model.predict(quality.TREE, X), truth) + 1
        )


@pytest.mark.parametrize("k", range(2, 7))
def test_auto_finds_the_number_of_classes(k):
    X, _ = quality.separated(np.random.default_rng(k), k, 1 + k % 3).sample(quality.TREE)
    assert HiddenMarkovTree("auto").fit(quality.TREE, X).n_classes_ == k


def test_small_classes_beside_a_large_one_are_found():
    model = quality.separated(np.random.default_rng(5), 5, 3)
    X, truth = model.sample(TREE)
    assert np.bincount(truth).max() > 0.7 * len(TREE)
    assert quality.error(HiddenMarkovTree(5).fit_predict(TREE, X), truth) < 2


def test_auto_settles_on_a_few_classes_in_a_photograph():
    tree = quality.TREE.prune(quality.TREE["area"] >= 20)
    assert (
        2 <= HiddenMarkovTree("auto").fit(tree, tree.features("circularity", "hu1")).n_classes_ <= 5
    )


@pytest.mark.parametrize("density", ["student", "copula"])
def test_the_right_density_halves_the_error(rng, density):
    X, truth = simulation.true_model().sample(quality.TREE)
    X = quality.with_outliers(rng, X) if density == "student" else np.exp(X)
    plain, right = (
        quality.error(HiddenMarkovTree(3, density=name).fit_predict(quality.TREE, X), truth)
        for name in ("gaussian", density)
    )
    assert right < plain / 2


def test_student_keeps_a_small_distant_class(rng):
    truth = (rng.random(len(TREE)) < 0.04).astype(int)
    X = rng.normal(size=(len(TREE), 2)) + 15 * truth[:, None]
    assert (HiddenMarkovTree(2, density="student").fit_predict(TREE, X) == truth).all()


@pytest.mark.parametrize(
    ("density", "law"), [("student", stats.t(3, 5, 2)), ("copula", stats.lognorm(1, 5, 2))]
)
def test_fitted_margins_match_their_source(density, law):
    X = law.rvs((len(quality.TREE), 2), random_state=0) * [1, -1]
    model = HiddenMarkovTree(1, density=density, tol=1e-6).fit(quality.TREE, X[:, 1:])
    points = law.ppf(np.linspace(0.05, 0.95, 10))
    np.testing.assert_allclose(model.marginal_density(0, -points)[:, 0], law.pdf(points), rtol=0.06)


@pytest.mark.parametrize("density", DENSITIES)
def test_marginal_densities_are_those_of_samples(rng, density):
    model = random_model(rng, 2, 3, density)
    X, labels = model.sample(quality.TREE)
    counts, edges = np.histogram(X[labels == 1, 2], np.linspace(-6, 6, 49))
    expected = model.marginal_density(2, edges[:-1] + 0.125)[:, 1] * 0.25 * np.sum(labels == 1)
    assert (np.abs(counts - expected) < 5 * np.sqrt(expected + 1)).all()


@pytest.mark.parametrize(
    ("noise", "persistence"), [("normal", None), ("mixed", None), ("mixed", 0)]
)
def test_the_two_attributes_with_classes_are_picked(rng, noise, persistence):
    X, columns, k = quality.two_of_ten(rng, 0, noise, persistence)
    model = HiddenMarkovTree(k, n_attributes="auto").fit(quality.TREE, X)
    np.testing.assert_array_equal(model.attributes_, columns)
    alone = HiddenMarkovTree(k).fit_predict(quality.TREE, X[:, columns])
    X[:, np.setdiff1d(range(10), columns)] = np.nan
    np.testing.assert_array_equal(model.predict(quality.TREE, X), alone)
    np.testing.assert_array_equal(np.isnan(model.sample(quality.TREE)[0]), np.isnan(X))


def test_a_copy_of_a_chosen_attribute_is_not_picked():
    X, _ = clear_data(d=3)
    X[:, 2] = 1 - 2 * X[:, 0]
    assert HiddenMarkovTree(2, n_attributes="auto").fit(TREE, X).attributes_.tolist() in ([0], [2])
    assert len(HiddenMarkovTree(2, n_attributes=2).fit(TREE, X).attributes_) == 2


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("n_attributes", [None, 1])
def test_labels_steer_the_fit_and_name_the_classes(axis, n_attributes):
    (first, across), (second, along) = clear_data(d=1), clear_data(d=1, seed=1)
    X, truth = np.hstack([first, second]), [across, along][axis]
    other = [along, across][axis]

    def examples(k):
        return [np.flatnonzero((truth == k) & (other == side))[:2] for side in (0, 1)]

    labels = {"high": examples(1), "low": examples(0)}
    model = HiddenMarkovTree(2, n_attributes=n_attributes).fit(TREE, X, labels=labels)
    assert model.class_names_ == ["high", "low"]
    assert np.mean(model.predict(TREE, X) == 1 - truth) > 0.995
    node = np.argmax(truth)
    assert model.predict(TREE, X, labels={"low": [node]})[node] == 1


def test_classes_without_labels_fill_the_other_numbers_in_order():
    X, truth = clear_data(4)
    labels = np.full(len(X), -1)
    labels[np.flatnonzero(truth == 3)[:3]] = 1
    for n_classes in (4, "auto"):
        found = HiddenMarkovTree(n_classes).fit(TREE, X, labels=labels).predict(TREE, X)
        assert np.mean(found == np.array([0, 2, 3, 1])[truth]) > 0.995


def test_scikit_learns_conventions():
    X, truth = clear_data()
    table = pd.DataFrame(X, columns=["a", "b"])
    model = HiddenMarkovTree(2, density="student")
    with pytest.raises(NotFittedError):
        model.predict(TREE, X)
    model.fit(TREE, table)
    assert clone(model).get_params() == model.get_params()
    assert (pickle.loads(pickle.dumps(model)).predict(TREE, X) == truth).all()
    with pytest.raises(ValueError, match="columns"):
        model.predict(TREE, table[["b", "a"]])
    with pytest.raises(ValueError, match="1 attributes"):
        model.predict(TREE, X[:, 0])
    model.recipe_ = {}
    assert not {"recipe_", "feature_names_in_"} & set(vars(model.fit(TREE, X)))


@pytest.mark.parametrize(
    "option",
    [
        {"n_classes": 0},
        {"n_classes": 65},
        {"n_classes": 2.5},
        {"n_classes": "many"},
        {"density": "cauchy"},
        {"n_attributes": 3},
        {"coupled": "no"},
        {"init": "kmeans"},
        {"init": GaussianMixture(3)},
        {"frozen": [0]},
        {"max_iter": -1},
        {"tol": np.nan},
        {"label_tol": 3},
        {"min_variance": 0},
        {"label_weight": 0},
        {"n_jobs": 0},
        {"random_state": -1},
    ],
    ids=str,
)
def test_a_bad_option_is_named(option):
    with pytest.raises((ValueError, TypeError), match=f"`{next(iter(option))}`"):
        HiddenMarkovTree(**option).fit(chain(9), np.arange(18).reshape(9, 2), labels={"a": [0]})


@pytest.mark.parametrize(
    "argument",
    [
        {"tree": np.zeros(3)},
        {"tree": []},
        {"X": None},
        {"X": [1, 2]},
        {"X": np.zeros((3, 0))},
        {"X": ["a", "b", "c"]},
        {"X": [1, np.inf, 3]},
        {"X": [1e-200, 2e-200, 3e-200]},
        {"observed": [True]},
        {"observed": [False] * 3},
        {"labels": [0, 2, -1]},
        {"labels": [0.5, 0, 0]},
        {"labels": [-2, 0, 0]},
        {"labels": {"a": [3]}},
        {"labels": {"a": [0], "b": [0]}},
        {"labels": {"a": [0], "b": [1], "c": [2]}},
    ],
    ids=str,
)
def test_a_bad_argument_is_named(argument):
    with pytest.raises((ValueError, TypeError), match=f"`{next(iter(argument))}"):
        tm.HiddenMarkovTree(2).fit(**{"tree": chain(3), "X": [1, 2, 3]} | argument)


def test_a_clone_starts_where_its_original_does(rng):
    X = rng.normal(size=(len(TREE), 1)) + 6 * rng.integers(2, size=(len(TREE), 1))
    for init in (HiddenMarkovTree().fit(TREE, X + 1), GaussianMixture(2).fit(X + 1)):
        model = HiddenMarkovTree(init=init, max_iter=1)
        twin = clone(model)
        assert twin.init is not init
        assert np.array_equal(twin.fit(TREE, X).means_, model.fit(TREE, X).means_)
