"""Inference with known parameters, against enumeration, logarithms and peers."""

import itertools

import numpy as np
import pytest
from hmmlearn.hmm import GaussianHMM
from markov_trees import chain, random_model, random_tree, tree_of
from scipy import stats
from scipy.special import logsumexp

import treemorph as tm

known = tm.HiddenMarkovTree.from_parameters


def log_densities(model, X):
    """By SciPy, with one column per class."""
    columns = []
    for mean, covariance, shape in zip(
        model.means_, model.covariances_, model.shapes_, strict=True
    ):
        if model.density == "gaussian":
            columns.append(stats.multivariate_normal(mean, covariance).logpdf(X))
        elif model.density == "student":
            columns.append(stats.multivariate_t(mean, covariance, df=shape[0]).logpdf(X))
        else:
            origin, width = shape.reshape(-1, 2).T
            deviation = np.sqrt(np.diag(covariance))
            b = np.hypot(width, mean - origin) / deviation
            a = -b * np.arcsinh((mean - origin) / width)
            scores = a + b * np.arcsinh((X - origin) / width)
            joint = stats.multivariate_normal(cov=covariance / np.outer(deviation, deviation))
            margins = stats.johnsonsu(a, b, origin, width).logpdf(X) - stats.norm.logpdf(scores)
            columns.append(joint.logpdf(scores) + margins.sum(axis=1))
    return np.column_stack(columns)


def enumerate_labellings(model, parent, logs):
    """The log-likelihood, the posteriors and the best labelling, from equation 3."""
    n, k = logs.shape
    labellings = np.array(list(itertools.product(range(k), repeat=n)))
    with np.errstate(divide="ignore"):
        joint = np.log(model.root_prior_)[labellings[:, 0]]
        joint += np.log(model.transition_)[labellings[:, parent[1:]], labellings[:, 1:]].sum(1)
    joint += logs[np.arange(n), labellings].sum(axis=1)
    chances = np.exp(joint - logsumexp(joint))
    return logsumexp(joint), np.einsum("l,lnk->nk", chances, np.eye(k)[labellings]), joint.max()


def in_logarithms(model, parent, logs):
    """The two passes, node by node and without any rescaling."""
    with np.errstate(divide="ignore"):
        prior, transition = np.log(model.root_prior_), np.log(model.transition_)
    belief, message = logs.copy(), np.zeros_like(logs)
    for node in range(len(parent) - 1, 0, -1):
        message[node] = np.logaddexp.reduce(transition + belief[node], axis=1)
        belief[parent[node]] += message[node]
    total = logsumexp(prior + belief[0])
    belief[0] += prior - total
    for node in range(1, len(parent)):
        ratio = belief[parent[node]] - message[node]
        belief[node] += np.logaddexp.reduce(ratio[:, None] + transition, axis=0)
    return total, np.exp(belief)


@pytest.mark.parametrize("density", ["gaussian", "student", "copula"])
@pytest.mark.parametrize("seed", range(12))
def test_inference_equals_enumeration(density, seed):
    rng = np.random.default_rng(seed)
    k, d = rng.integers(1, 6), rng.integers(1, 4)
    tree = random_tree(rng, rng.integers(1, 7))
    model = random_model(rng, k, d, density, zeros=seed % 2)
    X, truth = model.sample(tree, seed)
    observed = rng.random(len(tree)) < 0.8
    labels = np.where(rng.random(len(tree)) < 0.2, truth, -1)
    logs = log_densities(model, X) * observed[:, None]
    logs[(labels[:, None] >= 0) & (labels[:, None] != np.arange(k))] = -np.inf
    total, posteriors, best = enumerate_labellings(model, tree.parent, logs)

    X[~observed] = np.nan
    given = {"observed": observed, "labels": labels}
    assert model.score(tree, X, **given) == pytest.approx(total, abs=1e-9)
    np.testing.assert_allclose(model.predict_proba(tree, X, **given), posteriors, atol=1e-10)
    np.testing.assert_array_equal(model.predict(tree, X, **given), posteriors.argmax(axis=1))
    viterbi = model.predict(tree, X, method="viterbi", **given)
    assert model.score(tree, X, observed=observed, labels=viterbi) == pytest.approx(best, abs=1e-9)


@pytest.mark.parametrize("k", [2, 3, 5, 9, 13, 30])
@pytest.mark.parametrize("spread", [1, 30])
@pytest.mark.parametrize("zeros", [False, True])
def test_every_width_is_exact_under_conflicting_evidence(k, spread, zeros):
    rng = np.random.default_rng(k)
    # Some nodes have a hundred children, and others hang in chains.
    parent = [0, *(rng.choice([node - 1, rng.integers(min(node, 3))]) for node in range(1, 600))]
    model = random_model(rng, k, 2, zeros=zeros)
    X = rng.normal(0, 2 * spread, (600, 2))
    total, posteriors = in_logarithms(model, parent, log_densities(model, X))
    assert model.score(tree_of(parent), X) == pytest.approx(total, rel=1e-11)
    np.testing.assert_allclose(model.predict_proba(tree_of(parent), X), posteriors, atol=1e-7)


def test_a_chain_equals_hmmlearn(rng):
    model, tree = random_model(rng, 4, 2), chain(3000)
    X, _ = model.sample(tree)
    peer = GaussianHMM(4, "full", init_params="", n_iter=1, covars_prior=0, covars_weight=0)
    peer.startprob_, peer.transmat_ = model.root_prior_, model.transition_
    peer.means_, peer.covars_ = model.means_, model.covariances_
    assert model.score(tree, X) == pytest.approx(peer.score(X), rel=1e-12)
    np.testing.assert_allclose(model.predict_proba(tree, X), peer.predict_proba(X), atol=1e-9)
    np.testing.assert_array_equal(model.predict(tree, X, method="viterbi"), peer.predict(X))
    assert model.bic(tree, X) == pytest.approx(peer.bic(X), rel=1e-12)

    stepped = tm.HiddenMarkovTree(4, init=model, max_iter=1).fit(tree, X)
    peer.fit(X)
    np.testing.assert_allclose(stepped.means_, peer.means_, atol=1e-8)
    np.testing.assert_allclose(stepped.covariances_, peer.covars_, atol=1e-8)
    np.testing.assert_allclose(stepped.transition_, peer.transmat_, atol=1e-8)
    np.testing.assert_allclose(stepped.root_prior_, peer.startprob_, atol=1e-8)


def two_classes(transition):
    return known([[-1], [1]], [[[1]], [[1]]], transition, [0.5, 0.5])


@pytest.mark.parametrize("first", [-1, 1])
def test_a_class_that_underflows_among_the_children_still_wins(first):
    model = two_classes([[0.9, 0.1], [0.1, 0.9]])
    X = np.repeat([0.0, 3 * first, -3 * first], [1, 50_001, 50_000])
    likelihood = np.exp(log_densities(model, [[3 * first]]))[0]
    # All the other children cancel in pairs.
    expected = model.transition_ @ likelihood / likelihood.sum()
    posteriors = model.predict_proba(tree_of(np.zeros(len(X))), X)
    np.testing.assert_allclose(posteriors[0], expected, atol=1e-7)


def test_children_outvote_a_likelihood_that_underflows():
    X = np.repeat([-500.0, 3], [1, 1000])
    posteriors = two_classes([[0.9, 0.1], [0.1, 0.9]]).predict_proba(tree_of(np.zeros(1001)), X)
    np.testing.assert_allclose(posteriors[0], [0, 1], atol=1e-12)


def test_a_chain_that_cannot_change_class_weighs_all_its_evidence():
    X = np.repeat([-3.0, 0.25, 3], [2000, 1, 2000])
    posteriors = two_classes(np.eye(2)).predict_proba(chain(len(X)), X)
    np.testing.assert_allclose(posteriors[:, 1], 1 / (1 + np.exp(-0.5)), atol=1e-7)


def test_a_million_nodes_in_one_branch(rng):
    model, tree = random_model(rng, 2, 1), chain(1_000_000)
    X, _ = model.sample(tree)
    peer = GaussianHMM(2, "full", implementation="scaling")
    peer.startprob_, peer.transmat_ = model.root_prior_, model.transition_
    peer.means_, peer.covars_ = model.means_, model.covariances_
    total, posteriors = peer.score_samples(X)
    assert model.score(tree, X) == pytest.approx(total, rel=1e-10)
    assert np.abs(model.predict_proba(tree, X) - posteriors).max() < 1e-9


@pytest.mark.parametrize("density", ["gaussian", "student", "copula"])
@pytest.mark.parametrize("far", [100, 1e6, -1e139])
@pytest.mark.parametrize("zeros", [False, True])
def test_far_outliers_have_finite_posteriors(rng, density, far, zeros):
    model, tree = random_model(rng, 3, 2, density, zeros), random_tree(rng, 300)
    X, _ = model.sample(tree)
    X[[0, 150, 299]] = far
    np.testing.assert_allclose(model.predict_proba(tree, X).sum(axis=1), 1, atol=1e-9)
    assert np.isfinite(model.score(tree, X))


def test_without_the_coupling_nodes_stand_alone(rng):
    model, tree = random_model(rng, 3, 2).set_params(coupled=False), random_tree(rng, 300)
    X, _ = model.sample(tree)
    joint = log_densities(model, X) + np.log(model.root_prior_)
    totals = logsumexp(joint, axis=1, keepdims=True)
    assert model.score(tree, X) == pytest.approx(totals.sum())
    np.testing.assert_allclose(model.predict_proba(tree, X), np.exp(joint - totals), atol=1e-10)
    np.testing.assert_array_equal(model.predict(tree, X, method="viterbi"), joint.argmax(axis=1))


@pytest.mark.parametrize("density", ["gaussian", "student", "copula"])
def test_samples_follow_the_model(rng, density):
    model, tree = random_model(rng, 2, 1, density), random_tree(rng, 20_000)
    X, labels = model.sample(tree)
    links = np.zeros((2, 2))
    np.add.at(links, (labels[tree.parent[1:]], labels[1:]), 1)
    np.testing.assert_allclose(links / links.sum(1, keepdims=True), model.transition_, atol=0.02)
    grid = np.linspace(-300, 300, 60_001)
    chances = np.exp(log_densities(model, grid[:, None])).cumsum(axis=0) * 0.01
    for k in range(2):
        uniform = np.interp(X[labels == k, 0], grid + 0.005, chances[:, k])
        assert stats.kstest(uniform, "uniform").pvalue > 1e-3
    np.testing.assert_array_equal(model.sample(tree)[0], X)
    assert (model.sample(tree, 1)[0] != X).any()


def test_a_root_that_joins_pieces_is_unobserved():
    tree = tm.max_tree(np.array([1, 2, np.nan, 1, 3]))
    X = np.array([np.nan, -1, 1, -1, 1])
    model = two_classes([[0.9, 0.1], [0.1, 0.9]])
    assert model.score(tree, X) == model.score(tree, X, observed=~np.isnan(X))


def test_labels_that_the_model_forbids_are_refused():
    model = two_classes(np.eye(2))
    for method in ("marginal", "viterbi"):
        with pytest.raises(ValueError, match="`labels` are impossible"):
            model.predict(chain(3), np.zeros(3), labels=[0, -1, 1], method=method)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("means_", [0, 1], "means_"),
        ("means_", [[0], [np.nan]], "finite"),
        ("covariances_", [1, 1], "covariances_"),
        ("covariances_", [[[1]], [[0]]], "positive definite"),
        ("transition_", [[0.5, 0.6], [0.5, 0.5]], "transition"),
        ("transition_", [[1.5, -0.5], [0.5, 0.5]], "transition"),
        ("root_prior_", [np.nan, 1], "root_prior"),
    ],
)
def test_parameters_set_by_hand_are_checked(name, value, message):
    model = two_classes(np.eye(2))
    setattr(model, name, value)
    with pytest.raises(ValueError, match=message):
        model.predict(chain(3), np.zeros(3))
