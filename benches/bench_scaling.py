"""Each job at a usual size and at ten times as many pixels, on more of the same content."""

import math
from functools import partial

import inputs
import numpy as np
from harness import Case
from scipy import ndimage
from skimage import data

import treemorph as tm

SIDES = (1024, round(1024 * math.sqrt(10)))


def cases():
    photograph = data.astronaut()[..., 1]
    smooth = ndimage.gaussian_filter(inputs.noise((1024, 1024), np.float32), 1.2)
    classify = partial(tm.classify, attributes=["level", "elongation"], n_classes=3)
    for work, job, content in [
        ("max_tree, 8-bit", tm.max_tree, photograph),
        ("max_tree, float32", tm.max_tree, smooth),
        ("area_opening, 8-bit", partial(tm.area_opening, area=64), photograph),
        ("tree_of_shapes, 8-bit", tm.tree_of_shapes, photograph),
        ("alpha_tree, 8-bit", tm.alpha_tree, photograph),
        ("classify, 8-bit", classify, photograph),
    ]:
        for side in SIDES:
            image = inputs.mosaic(content, side)
            if image.dtype.kind == "f":
                # Mirrored values would repeat, and make fewer nodes than a real image has.
                image += inputs.noise(image.shape, np.float32) / 1000
            yield Case(
                work,
                f"{side} x {side}",
                lambda n, job=job, image=image: job(image, n_jobs=n),
                target=None,
                pixels=image.size,
            )
