"""Score the classifier on simulations whose truth is known.

``python benches/quality_markov.py [PROTOCOL...] [--runs N] [--first SEED]``. Every simulation is
drawn on the max-tree of scikit-image's coins, 17,875 nodes.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist
from skimage import data

import treemorph as tm

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
from simulation import classify, coins_tree, renamed, true_model

TREE = coins_tree()


def error(labels, truth):
    """The percentage of wrong nodes, under the best naming of the classes."""
    return 100 * np.mean(renamed(labels, truth) != truth)


def separated(rng, k, d, persistence=None):
    """Classes of unit variance and unequal shares, each 4 sigma from its nearest neighbour."""
    means = np.zeros((1, d))
    while len(means) < k:
        step = rng.normal(size=d)
        trial = np.vstack([means, rng.choice(means) + 4 * step / np.linalg.norm(step)])
        means = trial if pdist(trial).min() > 4 - 1e-9 else means
    shares = rng.dirichlet(np.full(k, 8))
    keep = rng.uniform(0.7, 0.95) if persistence is None else persistence
    transition = keep * np.eye(k) + (1 - keep) * shares
    return tm.HiddenMarkovTree.from_parameters(means, [np.eye(d)] * k, transition, shares)


def against_truth(model, seeds):
    errors = np.array(
        [
            [error(labels, truth) for labels in found.values()]
            for _, truth, found in (classify(TREE, model, seed) for seed in seeds)
        ]
    )
    mixture, unsupervised, known = errors.mean(axis=0)
    gaps = errors[:, 1] - errors[:, 2]
    yield f"error: mixture {mixture:.2f}%, EM {unsupervised:.2f}%, true parameters {known:.2f}%"
    yield f"EM less the true parameters: mean {gaps.mean():.3f} point, worst {gaps.max():.3f}"


def simulation(seeds):
    """The paper's section 3.2."""
    yield from against_truth(true_model(), seeds)


def overlap(seeds):
    """The same with means 0.7 apart on each axis, and classes that persist more."""
    model = true_model(0.7, (0.98, 0.016, 0.004))
    yield from against_truth(model, seeds)
    yield "with equal covariances:"
    model.covariances_ = np.array([np.eye(3)] * 3)
    yield from against_truth(model, seeds)


def class_count(seeds):
    """2 to 6 classes in 1 to 3 attributes, searching up to 12."""
    for k in range(2, 7):
        found = []
        for seed in seeds:
            X, _ = separated(np.random.default_rng([k, seed]), k, 1 + seed % 3).sample(TREE, seed)
            found.append(tm.HiddenMarkovTree("auto", max_iter=0).fit(TREE, X).n_classes_)
        wrong = [count for count in found if count != k]
        yield f"{k} classes: right in {found.count(k)} of {len(found)}; otherwise {wrong}"


def real_class_count(_):
    """Photographs, without nodes under 20 pixels; in brackets, what plain BIC takes of 2 to 12."""
    images = {"coins": data.coins(), "camera": data.camera(), "cells": data.cell()}
    for name, image in images.items():
        tree = tm.max_tree(image)
        tree = tree.prune(tree["area"] >= 20)
        counts = []
        for attributes in [("level",), ("level", "elongation"), ("circularity", "hu1")]:
            X = tree.features(*attributes)
            bic = {k: tm.HiddenMarkovTree(k).fit(tree, X).bic(tree, X) for k in range(2, 13)}
            chosen = tm.HiddenMarkovTree("auto").fit(tree, X).n_classes_
            counts.append(f"{' + '.join(attributes)} {chosen} ({min(bic, key=bic.get)})")
        yield f"{name}: {', '.join(counts)}"


def with_outliers(rng, X):
    """Replace 5% of the nodes by uniform noise within 30 sigma."""
    replaced = rng.random(len(X)) < 0.05
    return np.where(replaced[:, None], rng.uniform(-30, 30, X.shape), X)


def densities(seeds):
    """The paper's simulation, spoilt in three ways. All nodes are scored, outliers too."""
    spoilers = {
        "5% outliers": with_outliers,
        "log-normal": lambda _, X: np.exp(X),
        "unspoilt": lambda _, X: X,
    }
    for name, spoil in spoilers.items():
        errors = {"gaussian": [], "student": [], "copula": []}
        for seed in seeds:
            X, truth = true_model().sample(TREE, seed)
            X = spoil(np.random.default_rng(seed), X)
            for density, found in errors.items():
                labels = tm.HiddenMarkovTree(3, density=density).fit_predict(TREE, X)
                found.append(error(labels, truth))
        figures = (f"{d} {np.mean(e):.2f}% (worst {max(e):.2f})" for d, e in errors.items())
        yield f"{name}: {', '.join(figures)}"


def two_of_ten(rng, seed, noise, persistence=None):
    """Ten columns, and the two in which the classes' means differ by at least 2 sigma."""
    while True:
        model = separated(rng, rng.integers(2, 6), 2, persistence)
        if np.ptp(model.means_, axis=0).min() >= 2:
            break
    X = rng.normal(size=(len(TREE), 10))
    if noise == "mixed":
        X = X @ (np.eye(10) + 0.3 * rng.normal(size=(10, 10)))
        X[:, :2] = np.exp(X[:, :2])
        X[:, 2:4] = rng.uniform(size=(len(TREE), 2))
        X[:, 4:6] = rng.standard_t(3, size=(len(TREE), 2))
    columns = np.sort(rng.choice(10, 2, replace=False))
    X[:, columns] = model.sample(TREE, seed)[0]
    return X * 10 ** rng.uniform(-3, 3, 10), columns, model.n_classes_


def attributes(seeds):
    """2 of 10 columns. Mixed noise is log-normal, uniform, heavy-tailed and correlated."""
    for noise, persistence in [("normal", None), ("mixed", None), ("mixed", 0)]:
        right = 0
        for seed in seeds:
            X, columns, k = two_of_ten(np.random.default_rng(seed), seed, noise, persistence)
            model = tm.HiddenMarkovTree(k, n_attributes="auto", max_iter=0).fit(TREE, X)
            right += np.array_equal(model.attributes_, columns)
        links = "" if persistence is None else ", classes that ignore the tree"
        yield f"{noise} noise{links}: exactly the two in {right} of {len(seeds)}"


def labelled(seeds):
    """Four clusters on a square, to be split in two along the axis that five nodes a class show."""
    model = tm.HiddenMarkovTree.from_parameters(
        [[0, 0], [0, 6], [4, 0], [4, 6]], [np.eye(2)] * 4, 0.8 * np.eye(4) + 0.05, [0.25] * 4
    )
    errors = []
    for seed in seeds:
        X, cluster = model.sample(TREE, seed)
        truth, rng = cluster // 2, np.random.default_rng(seed)
        labels = {str(k): rng.choice(np.flatnonzero(truth == k), 5) for k in range(2)}
        steered = tm.HiddenMarkovTree(2).fit(TREE, X, labels=labels).predict(TREE, X)
        free = tm.HiddenMarkovTree(2).fit_predict(TREE, X)
        errors.append([error(free, truth), 100 * np.mean(steered != truth)])
    free, steered = np.transpose(errors)
    yield f"error: unsupervised {free.mean():.1f}%, steered {steered.mean():.1f}%"
    yield f"steered to the wanted split in {np.sum(steered < 5)} of {len(seeds)}"


def main():
    protocols = (
        simulation,
        overlap,
        class_count,
        real_class_count,
        densities,
        attributes,
        labelled,
    )
    by_name = {protocol.__name__: protocol for protocol in protocols}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PROTOCOL", help=", ".join(by_name))
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--first", type=int, default=0)
    options = parser.parse_args()
    for name in options.names or by_name:
        print(f"{name}: {by_name[name].__doc__}")
        for line in by_name[name](range(options.first, options.first + options.runs)):
            print(f"  {line}", flush=True)


if __name__ == "__main__":
    main()
