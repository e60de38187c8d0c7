"""Attributes and filters on a max-tree that is already built, and the one-call filters."""

from functools import partial

import diplib
import higra
import inputs
import mmcfilters
import numpy as np
import pylena
import sap
from harness import Case
from skimage import data, morphology

import treemorph as tm

sap.profiles.tqdm = partial(sap.profiles.tqdm, disable=True)

MMCFILTERS = {
    "area": "AREA",
    "height": "GRAY_LEVEL_HEIGHT",
    "volume": "VOLUME",
    "std": "GRAY_LEVEL_VARIANCE",
    "diameter": "BOUNDING_BOX_WIDTH",
    "hu1": "HU_MOMENT_1",
    "hu7": "HU_MOMENT_7",
    "eccentricity": "ECCENTRICITY",
    "contour_length": "CONTOUR_PERIMETER",
    "perimeter": "CONTOUR_PIXELS",
    "compactness": "BITQUAD_CIRCULARITY",
}


def unmeasured(tree, n_jobs):
    """The same tree without its remembered attributes."""
    return tm.Tree(tree._topology, tree.level, tree.kind, None, n_jobs=n_jobs)


def tree_cases(name, image):
    higra.set_auto_cache_state(False)
    tree, band = tm.max_tree(image), image.astype(np.float64)
    theirs, levels = higra.component_tree_max_tree(higra.get_8_adjacency_graph(image.shape), band)
    keep, their_areas = tree["area"] >= 64, higra.attribute_area(theirs)
    dropped = their_areas < 64
    peers = {attribute: {} for attribute in [*MMCFILTERS, "entropy", "boundary_contrast"]}
    for attribute, call in {
        "area": lambda: higra.attribute_area(theirs),
        "height": lambda: higra.attribute_height(theirs, levels),
        "volume": lambda: higra.attribute_volume(theirs, levels),
        "std": lambda: higra.attribute_gaussian_region_weights_model(theirs, band),
        "hu1": lambda: higra.attribute_moment_of_inertia(theirs),
        "contour_length": lambda: higra.attribute_contour_length(theirs),
    }.items():
        peers[attribute]["Higra"] = call
    if image.dtype == np.uint8:
        other = mmcfilters.MorphologicalTreeFactory.create_max_tree(image, 1.5)
        for attribute, their_name in MMCFILTERS.items():
            compute = partial(
                mmcfilters.Attribute.compute, other, getattr(mmcfilters.Attribute, their_name)
            )
            peers[attribute]["mmcfilters"] = compute
        peers["area"]["pylena"] = pylena.morpho.maxtree(image, 8).compute_area

    def case(work, ours, peers):
        return Case(work, name, lambda n: ours(unmeasured(tree, n)), peers, pixels=image.size)

    for attribute, calls in peers.items():
        yield case(f"attribute {attribute}", lambda t, attribute=attribute: t[attribute], calls)
    for work, ours, peer in [
        (
            "filter",
            lambda t: t.filter(keep),
            lambda: higra.reconstruct_leaf_data(theirs, levels, dropped),
        ),
        ("prune", lambda t: t.prune(keep), lambda: higra.simplify_tree(theirs, dropped)),
        (
            "accumulate, mean",
            lambda t: t.accumulate(band, "mean"),
            lambda: higra.attribute_mean_vertex_weights(theirs, band),
        ),
        (
            "extinction_values",
            tm.extinction_values,
            lambda: higra.attribute_dynamics(theirs, levels, "decreasing"),
        ),
    ]:
        yield case(work, ours, {"Higra": peer})


def image_cases(name, image):
    def case(work, ours, peers, target=2.0):
        return Case(work, name, lambda n: ours(n_jobs=n), peers, target, image.size)

    h, thresholds = float(np.ptp(image)) // 20, {"area": [16, 64, 256, 1024, 4096]}
    seed = image.copy()
    seed[1:-1, 1:-1] = image.max()
    yield case(
        "diameter_opening",
        partial(tm.diameter_opening, image, 9),
        {"scikit-image": partial(morphology.diameter_opening, image, 9, 2)},
    )
    yield case(
        "h_maxima",
        partial(tm.h_maxima, image, h),
        {
            "scikit-image": partial(morphology.h_maxima, image, h),
            "DIPlib": lambda: diplib.Maxima(diplib.HMaxima(image, h, 2), 2),
        },
    )
    yield case(
        "fill_holes",
        partial(tm.fill_holes, image),
        {
            "scikit-image": partial(morphology.reconstruction, seed, image, "erosion"),
            "DIPlib": partial(diplib.MorphologicalReconstruction, seed, image, 2, "erosion"),
        },
    )
    yield case(
        "attribute_profile",
        partial(tm.attribute_profile, image, thresholds),
        {"SAP": partial(sap.attribute_profiles, image, thresholds, 8)},
        10.0,
    )

    def spectrum(n_jobs):
        return tm.pattern_spectrum(tm.max_tree(image, n_jobs=n_jobs), {"area": 20})

    yield case(
        "pattern_spectrum, with its tree",
        spectrum,
        {"SAP": lambda: sap.spectrum2d(sap.MaxTree(image, 8), "area", "area", 20, 1)},
    )


def cases():
    yield from tree_cases("astronaut, 8-bit", data.astronaut()[..., 1].copy())
    yield from tree_cases("noise, float32", inputs.noise((700, 700), np.float32))
    yield from image_cases("astronaut, 8-bit", data.astronaut()[..., 1].copy())
