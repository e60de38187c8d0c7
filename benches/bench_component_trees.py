"""Max-trees and area openings, with full connectivity. Min-trees and closings run the same code."""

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


def pylena_opening(image, area=64):
    tree = pylena_tree(image)
    tree.filter(tree.compute_area() >= area)
    return tree.reconstruct()


def diplib_opening(image, area=64):
    return diplib.AreaOpening(image, None, area, image.ndim)


def case(work, name, images, ours, peers, target=2.0):
    """A case that works through ``images``. pylena takes 8-bit images only."""

    def on_each(call, **options):
        return [call(image, **options) for image in images]

    able = {
        peer: call
        for peer, call in peers.items()
        if peer != "pylena" or images[0].dtype == np.uint8
    }
    calls = {peer: partial(on_each, call) for peer, call in able.items()}
    return Case(
        work, name, lambda n: on_each(ours, n_jobs=n), calls, target, len(images) * images[0].size
    )


def cases():
    batches = [(name, [image]) for name, image in inputs.everything()]
    batches.append(("64 tiles of 64 x 64, 8-bit", inputs.tiles()))
    batches.append(("one of those tiles, over and over", inputs.tiles()[27:28]))
    for name, images in batches:
        by_higra = partial(higra.component_tree_max_tree, implicit_graph(images[0].shape))
        target = 8.0 if name.startswith("SDSS") else 2.0
        yield case(
            "max_tree",
            name,
            images,
            tm.max_tree,
            {"pylena": pylena_tree, "Higra": by_higra},
            target,
        )
    large = [inputs.mosaic(data.retina()[200:1200, 200:1200, 1], 10_000)]
    yield case("max_tree", "100 megapixels, 8-bit", large, tm.max_tree, {"pylena": pylena_tree})
    del large
    for name, images in batches:
        peers = {"pylena": pylena_opening, "DIPlib": diplib_opening}
        yield case("area_opening", name, images, partial(tm.area_opening, area=64), peers)
    # Large areas go through a tree, and small ones don't.
    for name, images in batches[:3]:
        peers = {
            "pylena": partial(pylena_opening, area=5000),
            "DIPlib": partial(diplib_opening, area=5000),
        }
        ours = partial(tm.area_opening, area=5000)
        yield case("area_opening, 5,000 pixels", name, images, ours, peers)
