"""Pictures on the image's grid."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from numpy.typing import ArrayLike, NDArray

from .. import _validate
from ..tree import Tree
from ._axes import (
    axes_or_new,
    class_colours,
    class_numbers,
    colour_bar,
    node_values,
    plain,
    scale_for,
)

_MAX_LEGEND = 12
# No screen shows more, and Matplotlib makes several float RGBA copies of what it is given.
_MAX_SIDE = 2048


def attribute_map(
    tree: Tree,
    attribute: str | ArrayLike,
    *,
    keep: ArrayLike | None = None,
    plane: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Colour each pixel by an attribute of the smallest node that holds it.

    Parameters
    ----------
    tree : Tree
    attribute : str or array_like
        An attribute's name, or one value per node.
    keep : array_like of bool, optional
        The nodes to show, as in `Tree.reconstruct`.
    plane : int, optional
        Which plane of a volume to show. By default, the middle one.
    ax : matplotlib.axes.Axes, optional

    Examples
    --------
    >>> import treemorph as tm
    >>> ax = tm.plot.attribute_map(tm.max_tree([[0, 2, 2, 0, 1]]), "area")
    >>> ax.images[0].get_array().tolist()
    [[5.0, 2.0, 2.0, 5.0, 1.0]]
    """
    values = node_values(tree, attribute, "attribute").astype(np.float64)
    where = _view(tree.shape, plane)
    picture = tree.reconstruct(values, keep)[where]
    ax = axes_or_new(ax)
    shown = _show(ax, picture, tree.shape, norm=scale_for(picture))
    colour_bar(ax, shown, attribute if isinstance(attribute, str) else None)
    return ax


def labels(
    image: ArrayLike,
    labels: ArrayLike,
    *,
    names: Sequence[str] | None = None,
    alpha: float = 0.45,
    plane: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Lay classes or regions over an image, in colour.

    Parameters
    ----------
    image : array_like
        Grey, or RGB with channels last. Its contrast is stretched for display.
    labels : array_like of int or bool
        One per pixel. Negative labels, and false, leave the image uncovered.
    names : sequence of str, optional
        The classes' names, for the legend.
    alpha : float
        The colours' opacity, from 0 to 1.
    plane : int, optional
        Which plane of a volume to show. By default, the middle one.
    ax : matplotlib.axes.Axes, optional

    Examples
    --------
    >>> import treemorph as tm
    >>> ax = tm.plot.labels([[0, 9, 9]], [[0, 1, 1]], names=["ground", "object"])
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['ground', 'object']
    """
    pixels, classes = _validate.real_array(image, "image"), _validate.real_array(labels, "labels")
    has_channels = pixels.shape[:-1] == classes.shape and pixels.shape[-1] <= 4
    if pixels.shape != classes.shape and not has_channels:
        raise ValueError(f"`labels` has shape {classes.shape}, but `image` has {pixels.shape}")
    if _validate.number(alpha, "alpha", minimum=0) > 1:
        raise ValueError(f"`alpha` must be at most 1, got {alpha}")
    where, is_mask = _view(classes.shape, plane), classes.dtype == np.bool_
    shown = class_numbers(classes[where], "labels") - is_mask
    present, ranks = np.unique(shown, return_inverse=True)
    if names is not None and len(names) <= present[-1]:
        raise ValueError(f"`names` has {len(names)} names, but `labels` goes up to {present[-1]}")
    colours = class_colours(256)[present % 256]
    colours[:, 3] = np.where(present < 0, 0, alpha)

    picture = _stretched(pixels[where])
    if has_channels:
        picture = picture[..., :3] if picture.shape[-1] >= 3 else picture[..., 0]
    ax = axes_or_new(ax)
    _show(ax, picture, classes.shape, cmap="gray", vmin=0, vmax=1)
    _show(ax, np.rint(255 * colours).astype(np.uint8)[ranks], classes.shape)
    handles = [
        Patch(color=colour[:3], label=plain(f"class {label}" if names is None else names[label]))
        for label, colour in zip(present[: _MAX_LEGEND + 2], colours, strict=False)
        if label >= 0
    ]
    if 0 < len(handles) <= _MAX_LEGEND and alpha > 0 and not (is_mask and names is None):
        ax.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def _view(shape: tuple[int, ...], plane: int | None) -> tuple[Any, ...]:
    """Index the 2-D part of a grid that is shown."""
    if not 1 <= len(shape) <= 3:
        raise ValueError(f"only 1-D to 3-D images can be shown, got shape {shape}")
    if len(shape) < 3 and plane is not None:
        raise ValueError(f"`plane` is for volumes, and this image has shape {shape}")
    steps = [slice(None, None, -(-length // _MAX_SIDE) or 1) for length in shape[-2:]]
    if len(shape) < 3:
        return (None, *steps)[-2:]
    index = shape[0] // 2 if plane is None else _validate.integer(plane, "plane", minimum=0)
    if index >= shape[0]:
        raise ValueError(f"`plane` must be below {shape[0]}, got {index}")
    return (index, *steps)


def _stretched(pixels: NDArray[Any]) -> NDArray[np.float64]:
    """Map to 0..1, so that a few hot pixels don't leave the rest black."""
    values = pixels.astype(np.float64)
    finite = values[np.isfinite(values)]
    if finite.size == 0:
        return np.zeros_like(values)
    low, high = np.percentile(finite, [0.2, 99.8])
    if low == high:
        low, high = finite.min(), finite.max()
    return np.nan_to_num(np.clip((values - low) / (high - low or 1), 0, 1))


def _show(ax: Axes, picture: NDArray[Any], shape: tuple[int, ...], **style: Any) -> Any:
    rows, columns = (1, *shape)[-2:]
    ax.set(xticks=[], yticks=[])
    extent = (-0.5, columns - 0.5, rows - 0.5, -0.5)
    return ax.imshow(picture, extent=extent, aspect="equal" if rows > 1 else "auto", **style)
