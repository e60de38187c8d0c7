"""Trees without an image, and random models, for the tests of the classifier."""

import numpy as np

import treemorph as tm
from treemorph import _core


def tree_of(parent):
    parent = np.asarray(parent, np.uint32)
    nodes = np.arange(len(parent), dtype=np.uint32)
    return tm.Tree(_core.Topology(parent, nodes, 1, False), nodes, "max", nodes)


def chain(n_nodes):
    return tree_of(np.maximum(np.arange(n_nodes) - 1, 0))


def random_tree(rng, n_nodes):
    return tree_of(rng.integers(np.maximum(np.arange(n_nodes), 1)))


def random_model(rng, k, d, density="gaussian", zeros=False):
    factors = rng.normal(0, 0.5, (k, d, d))
    transition = rng.random((k, k)) * (rng.random((k, k)) < (0.4 if zeros else 1)) + np.eye(k)
    shapes = {
        "gaussian": None,
        "student": rng.uniform(2, 9, (k, 1)),
        "copula": rng.uniform(1, 3, (k, 2 * d)),
    }
    return tm.HiddenMarkovTree.from_parameters(
        rng.normal(0, 2, (k, d)),
        factors @ factors.mT + 0.5 * np.eye(d),
        transition / transition.sum(axis=1, keepdims=True),
        rng.dirichlet(np.ones(k)),
        shapes[density],
        density=density,
    )
