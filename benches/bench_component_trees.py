"""Max-trees and area openings, with full connectivity."""

from functools import partial

import diplib
import higra
import inputs
import numpy as np
import pylena
from harness import Case
from skimage import data

import treemorph as tm


def implicit_graph(shape):
    """Higra's fastest graph."""
    steps = np.argwhere(np.ones((3,) * len(shape))) - 1
    return higra.get_nd_regular_implicit_graph(shape, steps[steps.any(axis=1)])


def pylena_tree(image):
    return (
        pylena.morpho.maxtree(image, 8) if image.ndim == 2 else pylena.morpho.maxtree3d(image, 26)
    )


def tree_peers(image):
    peers = {"Higra": partial(higra.component_tree_max_tree, implicit_graph(image.shape), image)}
    if image.dtype == np.uint8:
        peers["pylena"] = partial(pylena_tree, image)
    return peers


def tree_case(name, image, peers):
    target = 8.0 if name.startswith("SDSS") else 2.0
    return Case("max_tree", name, lambda n: tm.max_tree(image, n_jobs=n), peers, target, image.size)


def opening_case(name, image):
    def by_pylena():
        tree = pylena_tree(image)
        tree.filter(tree.compute_area() >= 64)
        return tree.reconstruct()

    peers = {"DIPlib": lambda: diplib.AreaOpening(image, None, 64, image.ndim)}
    if image.dtype == np.uint8:
        peers["pylena"] = by_pylena
    return Case(
        "area_opening", name, lambda n: tm.area_opening(image, 64, n_jobs=n), peers, 2.0, image.size
    )


def cases():
    for name, image in inputs.everything():
        yield tree_case(name, image, tree_peers(image))
        yield opening_case(name, image)
    large = inputs.mosaic(data.retina()[200:1200, 200:1200, 1], 10_000)
    yield tree_case("100 megapixels, 8-bit", large, {"pylena": tree_peers(large)["pylena"]})
