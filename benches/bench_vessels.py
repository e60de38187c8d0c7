"""The whole vessel segmentation, beside scikit-image's ridge filter alone."""

import numpy as np
import PIL.Image
import skimage
from harness import Case, data_folder

import treemorph as tm


def photograph():
    """A DRIVE image, or else scikit-image's retina at that size."""
    if folder := data_folder():
        return "DRIVE 21, 584 x 565", tm.read_image(folder / "retina/drive-train/images/21.png")
    small = PIL.Image.fromarray(skimage.data.retina()).resize((560, 560))
    return "retina, 560 x 560", np.asarray(small)


def cases():
    name, rgb = photograph()
    green = rgb[..., 1].astype(np.float32)
    for method in ("lines", "paper"):
        yield Case(
            f"segment_vessels, {method}",
            name,
            lambda n_jobs, method=method: tm.segment_vessels(rgb, n_jobs=n_jobs, method=method),
            {"scikit-image sato": lambda: skimage.filters.sato(green, sigmas=(1, 2, 3))},
            pixels=green.size,
        )
