"""What the plots share: axes, colours and per-node values."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize, to_rgba_array
from numpy.typing import ArrayLike, NDArray

from .. import _validate
from ..tree import Tree

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_PALETTE = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#999999"]


def class_colours(n_classes: int) -> NDArray[np.float64]:
    """Return an RGBA row per class. A class has the same colour in every plot.

    Examples
    --------
    >>> import treemorph as tm
    >>> tm.plot.class_colours(3).shape
    (3, 4)
    """
    count = _validate.integer(n_classes, "n_classes", minimum=0)
    # Steps of the golden ratio keep any run of hues apart.
    further = matplotlib.colormaps["turbo"](np.arange(max(count - len(_PALETTE), 0)) * 0.618 % 1)
    return np.concatenate([to_rgba_array(_PALETTE), further])[:count]


def axes_or_new(ax: Axes | None) -> Axes:
    """Return ``ax``, or the axes of a new figure."""
    if ax is None:
        return new_row(1)[0]
    if not isinstance(ax, Axes):
        raise TypeError(f"`ax` must be Matplotlib axes, got {type(ax).__name__}")
    return ax


def new_row(count: int) -> list[Axes]:
    """Open a figure, with up to three panels a row."""
    from matplotlib import pyplot

    columns, rows = min(count, 3), -(-count // 3)
    figure = pyplot.figure(figsize=(4.8 * columns, 3.8 * rows), layout="constrained")
    return [figure.add_subplot(rows, columns, panel + 1) for panel in range(count)]


def node_values(tree: Tree, values: str | ArrayLike, name: str) -> NDArray[Any]:
    """Return one number per node, from an attribute's name or an array."""
    if not isinstance(tree, Tree):
        raise TypeError(f"`tree` must be a Tree, got {type(tree).__name__}")
    array = tree[values] if isinstance(values, str) else _validate.real_array(values, name)
    if array.shape != (len(tree),):
        raise ValueError(
            f"`{name}` must have a value for each of {len(tree)} nodes, got shape {array.shape}"
        )
    return array


def class_numbers(labels: ArrayLike, name: str) -> NDArray[np.intp]:
    """Check classes, which count from 0. Negative ones stand for none."""
    array = _validate.real_array(labels, name)
    if array.dtype.kind == "f" or array.size == 0:
        raise TypeError(f"`{name}` must hold integers, got {array.size} of {array.dtype}")
    return array.astype(np.intp)


def scale_for(values: NDArray[Any]) -> Normalize:
    """Pick a colour scale: logarithmic for positive values that span decades, as areas do."""
    finite = values[np.isfinite(values)].astype(np.float64)
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 1.0)
    return (LogNorm if low > 0 and high > 300 * low else Normalize)(low, high)


def colour_bar(ax: Axes, colours: ScalarMappable, label: str | None) -> None:
    """Put a colour bar of the axes' own height beside them."""
    ax.figure.colorbar(colours, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label=label)


def plain(text: object) -> str:
    """Keep Matplotlib from reading a user's text as mathematics."""
    return str(text).replace("$", r"\$")
