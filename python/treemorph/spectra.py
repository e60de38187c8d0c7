"""Descriptions of an image over many thresholds: pattern spectra and attribute profiles."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _validate
from .component_trees import max_tree, min_tree
from .hierarchies import tree_of_shapes
from .selection import node_values
from .tree import GREY_KINDS, RULES, Tree

MAX_BINS = 10_000


class PatternSpectrum(NamedTuple):
    """The result of `pattern_spectrum`."""

    volume: NDArray[np.float64]
    """One axis per attribute."""
    edges: dict[str, NDArray[np.float64]]
    """The edges of the bins, by attribute."""


class Profile(NamedTuple):
    """The result of `attribute_profile`."""

    images: NDArray[Any]
    """The filtered images, along the last axis."""
    names: list[str]
    """What each is, such as "band 0: opening, area >= 100"."""


def pattern_spectrum(tree: Tree, bins: Mapping[str, int | ArrayLike]) -> PatternSpectrum:
    """Sum the grey volume that the nodes in each range of one or two attributes add to the image.

    A node adds its area times its contrast to its parent. So a bin holds what the subtractive
    rule takes from the image when it removes that bin's nodes (Urbach, Roerdink and Wilkinson).

    Parameters
    ----------
    tree : Tree
        A max-tree, min-tree or tree of shapes.
    bins : mapping
        For each attribute, the edges of its bins or their number. A number gives equal steps over
        all values, or equal ratios if those are positive and span more than a factor of 100.

    Examples
    --------
    >>> import treemorph as tm
    >>> tm.pattern_spectrum(tm.max_tree([0, 9, 0, 5, 5, 0]), {"area": [1, 2, 3]}).volume
    array([ 9., 10.])
    """
    if not isinstance(bins, Mapping) or not 1 <= len(bins) <= 2:
        raise TypeError(
            "`bins` must give one or two attributes' bins by name, such as {'area': 20}"
        )
    columns = [node_values(tree, name) for name in bins]
    if tree.kind not in GREY_KINDS:
        raise ValueError("`tree` must have grey levels: a max-tree, min-tree or tree of shapes")
    edges = {name: _edges(column, bins[name]) for name, column in zip(bins, columns, strict=True)}
    removable = tree.parent != 0 if tree.in_pieces else np.arange(len(tree)) > 0
    steps = _distance(tree.level[removable], tree.level[tree.parent[removable]])
    slabs = steps * tree["area"][removable]
    volume, _ = np.histogramdd(
        [column[removable] for column in columns], list(edges.values()), weights=slabs
    )
    return PatternSpectrum(volume, edges)


def attribute_profile(
    image: ArrayLike,
    thresholds: Mapping[str, ArrayLike],
    connectivity: int | None = None,
    valid: ArrayLike | None = None,
    n_jobs: int | None = None,
    *,
    bands: bool = False,
    self_dual: bool = False,
    rule: str = "direct",
    spacing: ArrayLike | None = None,
    volume: bool = False,
) -> Profile:
    """Filter an image at many thresholds, building each tree once (Dalla Mura et al.).

    For each band and attribute the images are: the closings from the strongest to the weakest,
    the band itself, and the openings from the weakest to the strongest.

    Parameters
    ----------
    image : array_like
    thresholds : mapping
        For each attribute, the least values that a node needs to stay.
    connectivity, valid, n_jobs, spacing, volume
        As in `max_tree`.
    bands : bool
        Whether the last axis holds bands.
    self_dual : bool
        Use the tree of shapes: the band itself, then one image per threshold.
    rule : str
        As in `Tree.filter`.

    Examples
    --------
    >>> import treemorph as tm
    >>> profile = tm.attribute_profile([0, 9, 0, 5, 5, 0], {"area": [2, 3]})
    >>> profile.images.shape, profile.names[-1]
    ((6, 5), 'opening, area >= 3')
    """
    if not isinstance(thresholds, Mapping) or not thresholds:
        raise TypeError("`thresholds` must give lists by attribute, such as {'area': [10, 100]}")
    steps = {
        name: np.sort(_validate.real_array(given, "thresholds"), None)
        for name, given in thresholds.items()
    }
    if any(np.isnan(values).any() for values in steps.values()):
        raise ValueError("`thresholds` must not hold NaN")
    _validate.choice(rule, "rule", RULES)
    if not (bands or volume) and _validate.looks_like_colour(np.shape(image)):
        raise ValueError("`image` looks like a colour image: pass bands=True, or volume=True")
    pixels, counted, reach = _validate.image(
        image, connectivity, valid, volume=True, channels=bands
    )
    sizes = _validate.spacing(spacing, pixels.ndim - bands)

    builders = (
        {"filter": tree_of_shapes} if self_dual else {"closing": min_tree, "opening": max_tree}
    )
    images: list[NDArray[Any]] = []
    names: list[str] = []
    for index, band in enumerate(np.moveaxis(pixels, -1, 0) if bands else [pixels]):
        is_blank = _validate.Image(band, counted, reach).is_blank
        trees = {
            operation: build(band, reach, counted, n_jobs, spacing=sizes, volume=True)
            for operation, build in builders.items()
            if not is_blank
        }
        prefix = f"band {index}: " if bands else ""
        for name, values in steps.items():
            for operation in builders:
                if operation != "closing":
                    images.append(band)
                    names.append(f"{prefix}image")
                ordered = values[::-1] if operation == "closing" else values
                names += [f"{prefix}{operation}, {name} >= {least:g}" for least in ordered]
                if is_blank:
                    images += [band] * len(ordered)
                else:
                    attribute = node_values(trees[operation], name)
                    images += [trees[operation].filter(attribute >= at, rule) for at in ordered]
    return Profile(np.moveaxis(np.stack(images), 0, -1), names)


def _edges(values: NDArray[np.float64], bins: int | ArrayLike) -> NDArray[np.float64]:
    if np.ndim(bins) > 0:
        edges = _validate.real_array(bins, "bins", np.float64)
        if (
            edges.ndim != 1
            or not 2 <= len(edges) <= MAX_BINS + 1
            or not (edges[1:] > edges[:-1]).all()
        ):
            raise ValueError(f"`bins` must list 2 to {MAX_BINS + 1} edges in increasing order")
        return edges.copy()
    count = _validate.integer(bins, "bins", minimum=1)
    low, high = float(values.min()), float(values.max())
    if count > MAX_BINS or not math.isfinite(high - low):
        raise ValueError(
            f"`bins` must be at most {MAX_BINS}, or list the edges if a value is infinite"
        )
    if low > 0 and high > 100 * low:
        return np.geomspace(low, high, count + 1)
    return even_edges(low, high, count)


def even_edges(low: float, high: float, count: int) -> NDArray[np.float64]:
    """Cut a range into equal bins, widening it if floats can't tell so many edges apart."""
    narrowest = 2 * count * math.ulp(max(abs(low), abs(high)))
    margin = max(0.5 * (low == high), narrowest * (high - low < narrowest))
    return np.linspace(low - margin, high + margin, count + 1, dtype=np.float64)


def _distance(a: NDArray[Any], b: NDArray[Any]) -> NDArray[np.float64]:
    """Return ``|a - b|``. Integers are subtracted first, as float64 would round large ones."""
    wide = np.float64 if a.dtype.kind == "f" else np.uint64
    return (np.maximum(a, b).astype(wide) - np.minimum(a, b).astype(wide)).astype(np.float64)
