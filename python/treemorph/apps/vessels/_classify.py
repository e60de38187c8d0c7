"""The decision: a hidden Markov tree on the max-tree of the enhanced image."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...component_trees import max_tree
from ...markov import HiddenMarkovTree
from ...tree import Tree

MIN_AREA = 5
# Evidence is cut off below, and rounded to so many tree levels a unit.
LOWEST_EVIDENCE = -6
LEVELS_PER_UNIT = 6
DISC_HU1 = 1 / (2 * math.pi)

# EM starts from the mean of its own unsupervised fits to DRIVE's training images.
TYPICAL_MEANS = [[1.5, 1.0], [2.5, 1.8]]
TYPICAL_COVARIANCES = [[[0.054, 0.056], [0.056, 0.2]], [[0.043, 0.01], [0.01, 0.49]]]
# The transitions and the root's prior, with the coupling and without.
TYPICAL_PRIORS = {
    True: ([[0.997, 0.003], [0.001, 0.999]], [0.99, 0.01]),
    False: ([[0.6, 0.4], [0.6, 0.4]], [0.6, 0.4]),
}
PRIOR_NODES = 2000

# Two classes would split even pure noise. A picture is taken to show vessels only if some
# component is this clear and this long; noise and lesions reach 75 pixels, and retinas 250.
CLEAR_EVIDENCE = 2
CLEAR_LENGTH = 90


class Classified(NamedTuple):
    """Each pixel's probability of being vessel, and what gave it."""

    probability: NDArray[np.float64]
    tree: Tree
    model: HiddenMarkovTree | None


def classify_top_hat(top_hat: NDArray[np.float32], coupled: bool, threads: int) -> Classified:
    """Follow Perret and Collet, section 5.3."""
    tree = _tree(_levels(top_hat), MIN_AREA, threads)
    if len(tree) == 1:
        return Classified(np.zeros(tree.shape), tree, None)
    X = np.column_stack([tree.level, 1 / tree["hu1"], tree["elongation"]])
    model = HiddenMarkovTree(2, coupled=coupled, n_jobs=threads).fit(tree, X)
    return Classified(tree.reconstruct(model.predict_proba(tree, X)[:, 1]), tree, model)


def classify_evidence(
    evidence: NDArray[np.float32],
    field: NDArray[np.bool_],
    detail: float,
    coupled: bool,
    threads: int,
) -> Classified:
    """Classify nodes by strength and thinness. A working pixel is ``detail`` pixels wide."""
    levels = _levels((evidence - LOWEST_EVIDENCE) * LEVELS_PER_UNIT * field)
    tree = _tree(levels, MIN_AREA * detail**2, threads)
    clear = tree.level >= (CLEAR_EVIDENCE - LOWEST_EVIDENCE) * LEVELS_PER_UNIT
    clear[0] = False
    long = tree["major_axis"] >= min(CLEAR_LENGTH * detail, max(tree.shape) / 2)
    if not (clear & long).any():
        return Classified(np.zeros(tree.shape), tree, None)

    thinness = np.log(np.maximum(tree["hu1"] / DISC_HU1, 1))
    # Of two nodes at one level, the thinner is the stronger.
    X = np.column_stack([np.log1p(tree.level / LEVELS_PER_UNIT + thinness / 2), thinness])
    start = HiddenMarkovTree.from_parameters(
        TYPICAL_MEANS, TYPICAL_COVARIANCES, *TYPICAL_PRIORS[coupled], coupled=coupled
    )
    chain, typical = _typical_nodes()
    model = HiddenMarkovTree(2, coupled=coupled, init=start, n_jobs=threads)
    model.fit([tree, chain], [X, typical])
    posterior = tree.reconstruct(model.predict_proba(tree, X)[:, 1])
    return Classified(_as_leaves(model, posterior, levels) if coupled else posterior, tree, model)


def _typical_nodes() -> tuple[Tree, NDArray[np.float64]]:
    """Return a chain of imaginary nodes of both classes, which acts as a prior on the fit.

    A picture without noise has no ground nodes of its own, and EM would split its vessels in two.
    """
    rng = np.random.default_rng(0)
    X = [
        rng.multivariate_normal(mean, covariance, PRIOR_NODES // 2, method="cholesky")
        for mean, covariance in zip(TYPICAL_MEANS, TYPICAL_COVARIANCES, strict=True)
    ]
    return max_tree(np.arange(PRIOR_NODES), n_jobs=1), np.concatenate(X)


def _levels(image: NDArray[np.float32]) -> NDArray[np.uint8]:
    return np.clip(image + 0.5, 0, 255).astype(np.uint8)


def _tree(levels: NDArray[np.uint8], min_area: float, threads: int) -> Tree:
    tree = max_tree(levels, n_jobs=threads)
    return tree.prune(tree["area"] >= min_area)


def _as_leaves(
    model: HiddenMarkovTree, node_posterior: NDArray[np.float64], levels: NDArray[np.uint8]
) -> NDArray[np.float64]:
    """Return each pixel's posterior as one more leaf under its node, observed by its own level.

    The node's posterior ranks pixels badly: it falls to nothing, whatever the level, once the node
    has many children that are noise.
    """
    strength = np.log1p(np.arange(256) / LEVELS_PER_UNIT)
    ground, vessel = model.means_[:, 0]
    # A pooled variance keeps the likelihood ratio rising with the level, also in the tails.
    slope = (vessel - ground) / model.covariances_[:, 0, 0].mean()
    ratio = np.exp(np.clip(slope * (strength - (ground + vessel) / 2), -200, 200))
    under_ground, under_vessel = (b * ratio / (a + b * ratio) for a, b in model.transition_)
    return under_ground[levels] + node_posterior * (under_vessel - under_ground)[levels]
