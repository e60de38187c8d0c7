"""The hidden Markov tree, beside hmmlearn on a chain of as many nodes."""

import numpy as np
from harness import Case
from hmmlearn.hmm import GaussianHMM
from scipy.ndimage import gaussian_filter
from sklearn.mixture import GaussianMixture

import treemorph as tm

ITERATIONS = 10


def em_cases(tree, name, k, d, target):
    rng = np.random.default_rng(0)
    model = tm.HiddenMarkovTree.from_parameters(
        means=2 * np.arange(k)[:, None] + rng.normal(0, 0.3, (k, d)),
        covariances=[np.eye(d)] * k,
        transition=0.9 * np.eye(k) + 0.1 / k,
        root_prior=np.ones(k) / k,
    )
    X, _ = model.sample(tree)

    def peer():
        kind = "diag" if d == 1 else "full"
        hmm = GaussianHMM(
            k, kind, init_params="", n_iter=ITERATIONS, tol=-np.inf, implementation="scaling"
        )
        hmm.startprob_, hmm.transmat_, hmm.means_ = (
            model.root_prior_,
            model.transition_,
            model.means_,
        )
        hmm.covars_ = model.covariances_[:, 0] if d == 1 else model.covariances_
        return hmm

    def refine(n_jobs):
        options = {"init": model, "max_iter": ITERATIONS, "tol": 0, "n_jobs": n_jobs}
        return tm.HiddenMarkovTree(k, **options).fit(tree, X)

    size = f"{name}, {len(tree):,} nodes, K = {k}, d = {d}"
    yield Case(
        f"{ITERATIONS} EM iterations", size, refine, {"hmmlearn": lambda: peer().fit(X)}, target
    )
    yield Case(
        "posteriors",
        size,
        lambda n_jobs: model.set_params(n_jobs=n_jobs).predict_proba(tree, X),
        {"hmmlearn": lambda: peer().predict_proba(X)},
    )
    yield Case(
        "Viterbi labelling",
        size,
        lambda n_jobs: model.set_params(n_jobs=n_jobs).predict(tree, X, method="viterbi"),
        {"hmmlearn": lambda: peer().predict(X)},
    )
    yield Case(
        "a mixture, with its start",
        size,
        lambda n_jobs: tm.HiddenMarkovTree(k, coupled=False, n_jobs=n_jobs).fit(tree, X),
        {"scikit-learn": lambda: GaussianMixture(k, random_state=0).fit(X)},
    )


def cases():
    noise = np.random.default_rng(0).normal(size=(360, 360))
    tree = tm.max_tree(gaussian_filter(noise, 1.2))
    yield from em_cases(tree, "blurred noise", 9, 1, target=8)
    yield from em_cases(tree, "blurred noise", 3, 3, target=2)
    yield next(em_cases(tm.max_tree(np.arange(len(tree))), "a chain", 9, 1, target=8))
