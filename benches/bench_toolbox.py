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

MAXIMUM = higra.Accumulators.max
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


def node_cases(name, image):
    """What works on one value per node."""
    tree = tm.max_tree(image)
    theirs, levels = higra.component_tree_max_tree(higra.get_8_adjacency_graph(image.shape), image)
    pixels, values = theirs.num_leaves(), tree["hu1"]
    their_values = higra.attribute_moment_of_inertia(theirs)
    keep, dropped = values > 0.2, their_values <= 0.2

    def their_space():
        links = theirs.parents()[pixels:-1] - pixels
        graph = higra.UndirectedGraph(len(links) + 1)
        graph.add_edges(np.arange(len(links)), links)
        return higra.component_tree_max_tree(graph, their_values[pixels:])

    def their_salient():
        space, heights = their_space()
        peaks = higra.attribute_dynamics(space, heights, "decreasing") >= 0.1
        return (peaks & higra.attribute_extrema(space, heights))[space.parents()]

    def their_strongest():
        dynamics = higra.attribute_dynamics(theirs, levels, "decreasing")
        return dynamics >= np.sort(dynamics[higra.attribute_extrema(theirs, levels)])[-100]

    def their_min_rule():
        removed = higra.propagate_sequential_and_accumulate(theirs, dropped, MAXIMUM)
        return higra.reconstruct_leaf_data(theirs, levels, removed)

    for work, ours, peer in [
        (
            "reconstruct",
            lambda t: t.reconstruct(values),
            partial(higra.reconstruct_leaf_data, theirs, their_values),
        ),
        ("filter, min rule", lambda t: t.filter(keep, "min"), their_min_rule),
        (
            "propagate, max",
            lambda t: t.propagate(values, "max"),
            partial(higra.propagate_sequential_and_accumulate, theirs, their_values, MAXIMUM),
        ),
        ("strongest_extrema", lambda t: tm.strongest_extrema(t, 100), their_strongest),
        ("shape_space", lambda t: tm.shape_space(t, values), their_space),
        ("salient_nodes", lambda t: tm.salient_nodes(t, values, 0.1), their_salient),
    ]:
        yield Case(
            work,
            name,
            lambda n, ours=ours: ours(unmeasured(tree, n)),
            {"Higra": peer},
            pixels=image.size,
        )


def image_case(name, image, work, ours, peers, target=2.0):
    return Case(work, name, lambda n: ours(n_jobs=n), peers, target, image.size)


def extremum_cases(name, image):
    h, seed = image.dtype.type(np.ptp(image) / 20).item(), image.copy()
    seed[1:-1, 1:-1] = image.max()
    yield image_case(
        name,
        image,
        "h_maxima",
        partial(tm.h_maxima, image, h),
        {
            "scikit-image": partial(morphology.h_maxima, image, h),
            "DIPlib": lambda: diplib.Maxima(diplib.HMaxima(image, h, 2), 2),
        },
    )
    yield image_case(
        name,
        image,
        "fill_holes",
        partial(tm.fill_holes, image),
        {
            "scikit-image": partial(morphology.reconstruction, seed, image, "erosion"),
            "DIPlib": partial(diplib.MorphologicalReconstruction, seed, image, 2, "erosion"),
        },
    )


def image_cases(name, image):
    case, thresholds = partial(image_case, name, image), {"area": [16, 64, 256, 1024, 4096]}
    yield case(
        "diameter_opening",
        partial(tm.diameter_opening, image, 9),
        {"scikit-image": partial(morphology.diameter_opening, image, 9, 2)},
    )
    tree_alone = {"pylena's tree alone": partial(pylena.morpho.tos, image)}
    yield case("grain_filter", partial(tm.grain_filter, image, 64), tree_alone)
    yield case("quadtree", partial(tm.quadtree, image), {})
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
    astronaut = "astronaut, 8-bit", data.astronaut()[..., 1].copy()
    noise = "noise, float32", inputs.noise((700, 700), np.float32)
    for name, image in (astronaut, noise):
        yield from tree_cases(name, image)
        yield from node_cases(name, image)
    for name, image in (astronaut, noise, ("ramp, float32", inputs.ramp(512))):
        yield from extremum_cases(name, image)
    yield from image_cases(*astronaut)
