"""Each job at a usual size and at ten times as many pixels, on more of the same content."""

from functools import partial

import inputs
import numpy as np
from harness import Case
from scipy import ndimage
from skimage import data

import treemorph as tm

SIDE, VOLUME_SIDE = 1024, 100


def photograph(shape):
    return inputs.mosaic(data.astronaut()[..., 1], shape[0])


def smooth(shape):
    return ndimage.gaussian_filter(inputs.noise(shape, np.float32), 1.2)


def cases():
    classify = partial(tm.classify, attributes=["level", "elongation"], n_classes=3)
    opening = partial(tm.area_opening, area=64)
    plane, volume = (SIDE, 2), (VOLUME_SIDE, 3)
    for work, job, content, (side, ndim) in [
        ("max_tree, 8-bit", tm.max_tree, photograph, plane),
        ("max_tree, float32", tm.max_tree, smooth, plane),
        ("max_tree, float32 volume", tm.max_tree, smooth, volume),
        ("area_opening, 8-bit", opening, photograph, plane),
        ("area_opening, float32", opening, smooth, plane),
        ("tree_of_shapes, 8-bit", tm.tree_of_shapes, photograph, plane),
        ("tree_of_shapes, float32", tm.tree_of_shapes, smooth, plane),
        ("tree_of_shapes, float32 volume", tm.tree_of_shapes, smooth, volume),
        ("alpha_tree, 8-bit", tm.alpha_tree, photograph, plane),
        ("alpha_tree, float32", tm.alpha_tree, smooth, plane),
        ("classify, 8-bit", classify, photograph, plane),
    ]:
        for length in (side, round(side * 10 ** (1 / ndim))):
            image = content((length,) * ndim)
            yield Case(
                work,
                " x ".join(map(str, image.shape)),
                lambda n, job=job, image=image: job(image, n_jobs=n),
                target=None,
                pixels=image.size,
            )
