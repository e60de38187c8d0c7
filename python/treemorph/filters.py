"""Connected filters in one call.

They take ``connectivity``, ``valid``, ``n_jobs`` and ``volume`` as `max_tree` does, and leave
invalid pixels as they are.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core, _validate
from .component_trees import component_tree
from .hierarchies import tree_of_shapes
from .selection import deep_extrema
from .tree import NO_NODE, Tree


def area_opening(
    image: ArrayLike,
    area: float,
    connectivity: int | None = None,
    valid: ArrayLike | None = None,
    n_jobs: int | None = None,
    *,
    volume: bool = False,
) -> NDArray[Any]:
    """Remove the bright components of fewer than ``area`` pixels.

    Examples
    --------
    >>> import treemorph as tm
    >>> tm.area_opening([0, 9, 0, 5, 7, 0], 2)
    array([0, 0, 0, 5, 5, 0])
    """
    return _area_filter(
        "max", _validate.image(image, connectivity, valid, volume=volume), area, n_jobs
    )


def area_closing(
    image: ArrayLike,
    area: float,
    connectivity: int | None = None,
    valid: ArrayLike | None = None,
    n_jobs: int | None = None,
    *,
    volume: bool = False,
) -> NDArray[Any]:
    """Fill the dark components of fewer than ``area`` pixels.

    Examples
    --------
    >>> import treemorph as tm
    >>> tm.area_closing([9, 0, 9, 4, 2, 9], 2)
    array([9, 9, 9, 4, 4, 9])
    """
    return _area_filter(
        "min", _validate.image(image, connectivity, valid, volume=volume), area, n_jobs
    )


def diameter_opening(
    image: ArrayLike,
    diameter: float,
    connectivity: int | None = None,
    valid: ArrayLike | None = None,
    n_jobs: int | None = None,
    *,
    volume: bool = False,
) -> NDArray[Any]:
    """Remove the bright components whose bounding box has no side of ``diameter`` pixels.

    Thin, long structures stay, however small their area.

    Examples
    --------
    >>> import treemorph as tm
    >>> tm.diameter_opening([[1, 1, 1, 0, 2], [0, 0, 0, 0, 2]], 3)
    array([[1, 1, 1, 0, 0],
           [0, 0, 0, 0, 0]])
    """
    return _diameter_filter(
        "max", _validate.image(image, connectivity, valid, volume=volume), diameter, n_jobs
    )


def diameter_closing(
    image: ArrayLike,
    diameter: float,
    connectivity: int | None = None,
    valid: ArrayLike | None = None,
    n_jobs: int | None = None,
    *,
    volume: bool = False,
) -> NDArray[Any]:
    """Fill the dark components whose bounding box has no side of ``diameter`` pixels."""
    return _diameter_filter(
        "min", _validate.image(image, connectivity, valid, volume=volume), diameter, n_jobs
    )


def h_maxima(
    image: ArrayLike,
    h: float,
    connectivity: int | None = None,
    valid: ArrayLike | None = None,
    n_jobs: int | None = None,
    *,
    volume: bool = False,
) -> NDArray[np.bool_]:
    """Mark the regional maxima from which every way to a higher pixel goes down by ``h`` or more.

    Examples
    --------
    >>> import treemorph as tm
    >>> tm.h_maxima([0, 5, 4, 9, 0, 3], 2)
    array([False, False, False,  True, False,  True])
    """
    return _deep_extrema(
        "max", _validate.image(image, connectivity, valid, volume=volume), h, n_jobs
    )


def h_minima(
    image: ArrayLike,
    h: float,
    connectivity: int | None = None,
    valid: ArrayLike | None = None,
    n_jobs: int | None = None,
    *,
    volume: bool = False,
) -> NDArray[np.bool_]:
    """Mark the regional minima from which every way to a lower pixel goes up by ``h`` or more."""
    return _deep_extrema(
        "min", _validate.image(image, connectivity, valid, volume=volume), h, n_jobs
    )


def fill_holes(
    image: ArrayLike,
    connectivity: int | None = None,
    valid: ArrayLike | None = None,
    n_jobs: int | None = None,
    *,
    volume: bool = False,
) -> NDArray[Any]:
    """Fill the dark components that touch neither the image's border nor an invalid pixel.

    ``connectivity`` is that of the dark pixels: with 1, a hole can't leak through a corner.

    Examples
    --------
    >>> import treemorph as tm
    >>> tm.fill_holes([0, 5, 1, 7, 2])
    array([0, 5, 5, 7, 2])
    """
    checked = _validate.image(image, connectivity, valid, volume=volume)
    if checked.is_blank:
        return checked.pixels.copy()
    tree = component_tree("min", checked, n_jobs)
    on_edge = np.zeros(len(tree), np.bool_)
    on_edge[_edge_nodes(tree)] = True
    return tree.filter(on_edge, rule="max")


def grain_filter(
    image: ArrayLike,
    area: float,
    connectivity: int | None = None,
    valid: ArrayLike | None = None,
    n_jobs: int | None = None,
    *,
    volume: bool = False,
) -> NDArray[Any]:
    """Remove the shapes of fewer than ``area`` pixels, bright and dark alike; see `tree_of_shapes`.

    Examples
    --------
    >>> import treemorph as tm
    >>> tm.grain_filter([[5, 5, 5, 5, 5], [5, 9, 5, 0, 5], [5, 5, 5, 5, 5]], 2)[1]
    array([5, 5, 5, 5, 5])
    """
    least = _validate.number(area, "area", minimum=0)
    checked = _validate.image(image, connectivity, valid, volume=volume)
    if checked.is_blank:
        return checked.pixels.copy()
    tree = tree_of_shapes(checked.pixels, connectivity, checked.valid, n_jobs, volume=volume)
    return tree.filter(tree["area"] >= least)


def _edge_nodes(tree: Tree) -> NDArray[np.uint32]:
    """Return the owners of the pixels that touch the image's border or an invalid pixel."""
    nodes = tree.node_map
    if not tree._topology.has_invalid:
        return np.concatenate([nodes.take([0, -1], axis).ravel() for axis in range(nodes.ndim)])
    from scipy import ndimage

    counted = nodes != NO_NODE
    around = ndimage.generate_binary_structure(nodes.ndim, tree.connectivity)
    return nodes[counted & ~ndimage.binary_erosion(counted, around)]


def _area_filter(
    kind: str, image: _validate.Image, area: float, n_jobs: int | None
) -> NDArray[Any]:
    least = math.ceil(min(_validate.number(area, "area", minimum=0), image.pixels.size + 1))
    pixels, threads = _validate.numeric(image.pixels), _validate.threads(n_jobs)
    if image.is_blank:
        return image.pixels.copy()
    filtered = _core.area_filter(
        pixels, image.connectivity, image.valid, least, kind == "max", threads
    )
    return filtered.view(image.pixels.dtype)


def _diameter_filter(
    kind: str, image: _validate.Image, diameter: float, n_jobs: int | None
) -> NDArray[Any]:
    least = _validate.number(diameter, "diameter", minimum=0)
    if image.is_blank:
        return image.pixels.copy()
    tree = component_tree(kind, image, n_jobs)
    return tree.filter(tree["diameter"] >= least)


def _deep_extrema(
    kind: str, image: _validate.Image, h: float, n_jobs: int | None
) -> NDArray[np.bool_]:
    if image.is_blank:
        return np.zeros(image.pixels.shape, np.bool_)
    tree = component_tree(kind, image, n_jobs)
    return tree.reconstruct(deep_extrema(tree, h))
