"""Vessel work, each beside only the first steps that a peer offers for it."""

import numpy as np
import PIL.Image
import skimage
from harness import Case, data_folder
from scipy import ndimage
from sklearn.metrics import confusion_matrix

import treemorph as tm
from treemorph.apps.vessels import find_field_of_view, score_vessels


def photograph():
    """A DRIVE image, or else scikit-image's retina at that size."""
    if folder := data_folder():
        return "DRIVE 21, 584 x 565", tm.read_image(folder / "retina/drive-train/images/21.png")
    small = PIL.Image.fromarray(skimage.data.retina()).resize((560, 560))
    return "retina, 560 x 560", np.asarray(small)


def thinned(mask):
    """The centre lines and the widths on them, without any segments."""
    skeleton = skimage.morphology.skeletonize(mask)
    return skeleton, 2 * ndimage.distance_transform_edt(mask)[skeleton]


def largest_lit_piece(rgb):
    brightness = skimage.filters.gaussian(rgb.max(axis=-1), 0.7)
    lit = brightness > skimage.filters.threshold_otsu(brightness)
    labels = skimage.measure.label(skimage.morphology.opening(lit, skimage.morphology.disk(3)))
    return ndimage.binary_fill_holes(labels == 1 + np.bincount(labels.ravel())[1:].argmax())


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
    vessels = tm.segment_vessels(rgb)
    mask, field = vessels.mask, vessels.valid
    yield Case(
        "measure_vessels",
        name,
        lambda n_jobs: tm.measure_vessels(vessels, n_jobs=n_jobs),
        {"scikit-image skeleton and SciPy distance": lambda: thinned(mask)},
        pixels=green.size,
    )
    yield Case(
        "find_field_of_view",
        name,
        lambda n_jobs: find_field_of_view(rgb, n_jobs=n_jobs),
        {"scikit-image": lambda: largest_lit_piece(rgb)},
        pixels=green.size,
    )
    truth = np.roll(mask, 1, axis=0)
    yield Case(
        "score_vessels",
        name,
        lambda _: score_vessels(mask, truth, field),
        {"scikit-learn": lambda: confusion_matrix(truth[field], mask[field])},
        pixels=green.size,
    )
