"""Pictures of a tree's structure."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike, NDArray

from .. import _validate
from ..spectra import PatternSpectrum
from ..tree import Tree
from ._axes import (
    axes_or_new,
    class_colours,
    class_numbers,
    colour_bar,
    node_values,
    scale_for,
)

# More nodes than this along the branches add nothing that can be seen.
_MAX_INNER_NODES = 3000
_MAX_DOTS = 200


def tree(
    tree: Tree,
    attribute: str | ArrayLike | None = None,
    *,
    labels: ArrayLike | None = None,
    max_leaves: int = 100,
    ax: Axes | None = None,
) -> Axes:
    """Draw a tree as a dendrogram, with each node at its level.

    Parameters
    ----------
    tree : Tree
    attribute : str or array_like, optional
        Colour the nodes by this attribute, or by one value per node.
    labels : array_like of int, optional
        Colour the nodes by class instead.
    max_leaves : int
        The smallest components are left out until so many leaves remain. The axis says so.
    ax : matplotlib.axes.Axes, optional

    Examples
    --------
    >>> import treemorph as tm
    >>> tm.plot.tree(tm.max_tree([0, 2, 2, 1, 3]), "area").get_ylabel()
    'level'
    """
    if attribute is not None and labels is not None:
        raise ValueError("give `attribute` or `labels`, not both")
    level = node_values(tree, "level", "tree").astype(np.float64)
    keep = _outline(tree, _validate.integer(max_leaves, "max_leaves", minimum=1))
    style: dict[str, Any] = {"color": "0.25"}
    if labels is not None:
        classes = class_numbers(node_values(tree, labels, "labels"), "labels")[keep]
        colours = class_colours(256)[classes % 256]
        style = {"color": np.where(classes[:, None] < 0, (0.7, 0.7, 0.7, 1), colours)}
    elif attribute is not None:
        values = node_values(tree, attribute, "attribute")[keep].astype(np.float64)
        style = {"array": values, "norm": scale_for(values)}

    pruned = tree.prune(keep)
    # Pruning also keeps every separate piece of the valid pixels, however small.
    nodes = np.searchsorted(tree.original, pruned.original)
    x, y, up = _positions(pruned, keep[nodes]), level[nodes], pruned.parent
    elbows = np.stack([np.c_[x[up], y[up]], np.c_[x, y[up]], np.c_[x, y]], axis=1)[keep[nodes]]
    lines = LineCollection(list(elbows), linewidths=1.2, **style)
    ax = axes_or_new(ax)
    ax.add_collection(lines)
    if len(elbows) <= _MAX_DOTS:
        lines.update_scalarmappable()
        ax.scatter(elbows[:, 2, 0], elbows[:, 2, 1], s=14, color=lines.get_edgecolor(), zorder=3)
    if attribute is not None:
        colour_bar(ax, lines, attribute if isinstance(attribute, str) else None)
    count = f"{len(elbows):,} of {len(tree):,}" if len(elbows) < len(tree) else f"{len(tree):,}"
    ax.set(xticks=[], xlabel=f"{count} nodes", ylabel="level")
    ax.autoscale_view()
    return ax


def _outline(tree: Tree, max_leaves: int) -> NDArray[np.bool_]:
    """Choose the nodes to draw: the largest, with long unbranched runs thinned."""
    area, parent = tree["area"], tree.parent[1:]
    largest_child = np.zeros_like(area)
    np.maximum.at(largest_child, parent, area[1:])
    # Cutting at an area leaves as leaves the nodes that reach it while none of their children does.
    cuts = np.unique(area)
    leaves = np.searchsorted(np.sort(largest_child), cuts) - np.searchsorted(np.sort(area), cuts)
    keep = area >= cuts[np.argmax(leaves <= max_leaves)]

    children = np.bincount(parent[keep[1:]], minlength=len(tree))
    inner = np.flatnonzero(keep & (children == 1) & (children[tree.parent] == 1))[1:]
    keep[inner] = False
    keep[inner[:: len(inner) // _MAX_INNER_NODES + 1]] = True
    return keep


def _positions(tree: Tree, drawn: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Give each drawn leaf a column, and centre each node over its leaves."""
    width = tree.accumulate(drawn & (tree["children"] == 0), "sum", per="node")
    order = 1 + np.argsort(tree.parent[1:], kind="stable")
    families, before = tree.parent[order], np.cumsum(width[order]) - width[order]
    offset = np.zeros(len(tree))
    offset[order] = before - before[np.searchsorted(families, families)]
    return tree.propagate(offset, "sum") + width / 2


def spectrum(spectrum: PatternSpectrum, *, ax: Axes | None = None) -> Axes:
    """Draw the result of `pattern_spectrum`: steps for one attribute, a map for two.

    Bins that widen geometrically get a logarithmic axis.

    Examples
    --------
    >>> import treemorph as tm
    >>> tree = tm.max_tree([0, 9, 0, 5, 5, 0])
    >>> tm.plot.spectrum(tm.pattern_spectrum(tree, {"area": [1, 2, 4, 8, 16]})).get_xscale()
    'log'
    """
    if not isinstance(spectrum, PatternSpectrum):
        raise TypeError(
            f"`spectrum` must come from pattern_spectrum, got {type(spectrum).__name__}"
        )
    volume, edges = spectrum
    if not all(np.isfinite(bounds).all() for bounds in edges.values()):
        raise ValueError("`spectrum` has an endless bin, which can't be drawn; give finite edges")
    ax = axes_or_new(ax)
    if volume.ndim == 1:
        ax.stairs(volume, *edges.values(), fill=True, color=class_colours(1)[0])
        ax.set_ylabel("volume")
    else:
        filled = np.where(volume > 0, volume, np.nan).T
        colour_bar(ax, ax.pcolormesh(*edges.values(), filled, norm=scale_for(filled)), "volume")
    for axis, (name, bounds) in zip("xy", edges.items(), strict=False):
        is_geometric = bounds[0] > 0 and bounds[-1] - bounds[-2] > 4 * (bounds[1] - bounds[0])
        ax.set(**{f"{axis}scale": "log" if is_geometric else "linear", f"{axis}label": name})
    return ax
