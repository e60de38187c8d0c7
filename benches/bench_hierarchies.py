"""The tree of shapes, the alpha-tree and the max-tree on a graph, beside Higra and pylena.

Inputs named "x10" have ten times the pixels of the one before, to show how time per pixel grows.
"""

from functools import partial

import higra as hg
import inputs
import numpy as np
import pylena
from harness import Case
from scipy import ndimage as ndi
from scipy import sparse
from scipy.spatial import Delaunay
from skimage import data

import treemorph as tm

SIDE, LARGE_SIDE = 512, 1620


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)


def quantised(image, dtype):
    return ((image - image.min()) / np.ptp(image) * np.iinfo(dtype).max).astype(dtype)


def photograph(side):
    return inputs.mosaic(data.camera(), side)


def images():
    """Yield a name and an image."""
    makers = {
        "camera, u8": photograph,
        "camera, u16": lambda n: quantised(photograph(n) + noise(n, n), np.uint16),
        "camera, f32": lambda n: photograph(n) + noise(n, n),
        "blurred noise, f32": lambda n: ndi.gaussian_filter(noise(n, n), 1.2),
        "noise, u8": lambda n: quantised(noise(n, n), np.uint8),
        "noise, f32": lambda n: noise(n, n),
        "ramp, f32": inputs.ramp,
        "slope, u8": inputs.slope,
        "checkerboard, u8": inputs.checkerboard,
    }
    for name, make in makers.items():
        yield name, make(SIDE)
        yield f"{name} x10", make(LARGE_SIDE)
    yield "retina, u8", np.ascontiguousarray(data.retina()[..., 1])
    yield "64 x 64 tile, u8", data.camera()[200:264, 200:264].copy()
    yield "64 x 64 tile, f32", data.camera()[200:264, 200:264] + noise(64, 64)
    for suffix, side in (("", 56), (" x10", 121)):
        volume = ndi.gaussian_filter(noise(side, side, side), 1.5)
        yield f"volume, u8{suffix}", quantised(volume, np.uint8)
        yield f"volume, f32{suffix}", volume


def shapes_case(name, image):
    if image.dtype == np.uint8:
        peer = pylena.morpho.tos3d if image.ndim == 3 else pylena.morpho.tos
        peers = {"pylena": partial(peer, image)}
    elif image.size > 10**6:
        # Higra needs over ten seconds here, so only the smaller image has a ratio.
        peers = {}
    else:
        peers = {"Higra": partial(hg.component_tree_tree_of_shapes_image, image, "none")}
    target = (10.0 if image.dtype.kind == "f" else 2.0) if peers else None
    return Case(
        "tree of shapes",
        name,
        lambda n: tm.tree_of_shapes(image, n_jobs=n),
        peers,
        target,
        image.size,
    )


def alpha_case(name, image, connectivity, bands=False):
    shape = image.shape[:-1] if bands else image.shape
    graph = hg.get_nd_regular_graph(shape, neighbours(len(shape), connectivity))
    distance = hg.WeightFunction.L2 if bands else hg.WeightFunction.L1
    return Case(
        f"alpha-tree, connectivity {connectivity}",
        name,
        lambda n: tm.alpha_tree(image, connectivity, n_jobs=n),
        {
            "Higra": lambda: hg.quasi_flat_zone_hierarchy(
                graph, hg.weight_graph(graph, image, distance)
            )
        },
        5.0,
        graph.num_vertices(),
    )


def neighbours(ndim, connectivity):
    steps = np.argwhere(ndi.generate_binary_structure(ndim, connectivity)) - 1
    return steps[steps.any(axis=1)]


def graph_case(name, ends, values):
    graph = hg.UndirectedGraph(values.size)
    graph.add_edges(*ends)
    matrix = sparse.csr_array((np.ones(len(ends[0]), bool), tuple(ends)), shape=(values.size,) * 2)
    matrix = matrix + matrix.T
    return Case(
        "max-tree on a graph",
        name,
        lambda n: tm.graph_max_tree(matrix, values, n_jobs=n),
        {"Higra": partial(hg.component_tree_max_tree, graph, values)},
        pixels=values.size,
    )


def mesh(vertices):
    """The edges of a triangulation of random points, which are numbered in no order."""
    starts, others = Delaunay(
        np.random.default_rng(0).random((vertices, 2))
    ).vertex_neighbor_vertices
    ends = np.array([np.repeat(np.arange(vertices), np.diff(starts)), others])
    return ends[:, ends[0] < ends[1]]


def cases():
    for name, image in images():
        yield shapes_case(name, image)
        yield alpha_case(name, image, 1)
        # Higra's explicit graph of 26 neighbours takes gigabytes on the large volumes.
        if image.ndim == 2 or "x10" not in name:
            yield alpha_case(name, image, image.ndim)
    for name, image in (
        ("RGB u8", data.astronaut()),
        ("RGB f32", data.astronaut() + noise(512, 512, 3)),
    ):
        yield from (alpha_case(f"astronaut, {name}", image, reach, bands=True) for reach in (1, 2))
    for suffix, side, vertices in (("", SIDE, 50_000), (" x10", LARGE_SIDE, 500_000)):
        lattice = hg.get_4_adjacency_graph((side, side)).edge_list()
        yield graph_case(f"lattice, camera u8{suffix}", lattice, photograph(side).ravel())
        yield graph_case(f"shuffled mesh, noise f32{suffix}", mesh(vertices), noise(vertices))
