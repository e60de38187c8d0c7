"""Pictures of a fitted hidden Markov tree."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

from .. import _validate
from ..spectra import even_edges
from ._axes import axes_or_new, class_colours, class_numbers, colour_bar, new_row, plain

if TYPE_CHECKING:
    from ..markov import HiddenMarkovTree

_MAX_ANNOTATED = 9


def histograms(
    model: HiddenMarkovTree,
    X: ArrayLike,
    labels: ArrayLike,
    *,
    names: Sequence[str] | None = None,
    observed: ArrayLike | None = None,
    bins: int = 60,
    axes: Sequence[Axes] | None = None,
) -> list[Axes]:
    """Draw each class's histogram under its fitted density, in a panel per attribute.

    This is figure 8 of Perret and Collet. Each class has unit area, so that rare ones show.

    Parameters
    ----------
    model : HiddenMarkovTree
    X : array_like of shape (n_nodes, n_attributes)
        The attributes, as the model saw them.
    labels : array_like of int
        Each node's class, from ``model.predict``.
    names : sequence of str, optional
        A name for each column of ``X``.
    observed : array_like of bool, optional
        False at nodes to leave out.
    bins : int
    axes : sequence of matplotlib.axes.Axes, optional
        One for each attribute that the model uses.

    Examples
    --------
    >>> import treemorph as tm
    >>> tree = tm.max_tree([0, 1, 2, 3, 20, 21, 22, 23])
    >>> X = tree.features("level")
    >>> model = tm.HiddenMarkovTree(n_classes=2).fit(tree, X)
    >>> [ax] = tm.plot.histograms(model, X, model.predict(tree, X), names=["level"])
    >>> len(ax.lines)
    2
    """
    used, classes = _fitted(model, "attributes_"), class_numbers(labels, "labels")
    values = _validate.real_array(X, "X", float)
    values = values[:, None] if values.ndim == 1 else values
    if values.shape != (*classes.shape, model.n_features_in_):
        raise ValueError(
            f"`X` needs a row per label and {model.n_features_in_} column(s), got {values.shape}"
        )
    if names is None:
        names = getattr(
            model, "feature_names_in_", [f"attribute {i}" for i in range(values.shape[1])]
        )
    if isinstance(names, str) or len(names) != values.shape[1]:
        raise ValueError(f"`names` must be a list of {values.shape[1]} name(s), got {names!r}")
    if axes is not None and len(axes) != len(used):
        raise ValueError(f"`axes` must be {len(used)}, one for each attribute, got {len(axes)}")
    if observed is not None:
        classes = np.where(_validate.booleans(observed, "observed", classes.shape), classes, -1)
    bins = _validate.integer(bins, "bins", minimum=1)

    panels = new_row(len(used)) if axes is None else list(axes)
    for ax, column in zip(panels, used, strict=True):
        _histogram(ax, model, int(column), values[:, column], classes, bins)
        ax.set(xlabel=plain(names[column]), yticks=[])
    panels[0].set_ylabel("density")
    panels[0].legend(frameon=False, fontsize="small", ncols=1 + model.n_classes_ // 9)
    return panels


def _histogram(
    ax: Axes,
    model: HiddenMarkovTree,
    column: int,
    values: NDArray[np.float64],
    classes: NDArray[np.intp],
    bins: int,
) -> None:
    members = [values[(classes == k) & np.isfinite(values)] for k in range(model.n_classes_)]
    # The range holds nearly all of every class, but not their outliers.
    ends = [np.percentile(group, [0.5, 99.5]) for group in members if group.size]
    edges = even_edges(np.min(ends), np.max(ends), bins) if ends else even_edges(0, 1, bins)
    grid = np.linspace(edges[0], edges[-1], 400)
    densities, peaks = model.marginal_density(column, grid), []
    for k, (group, colour) in enumerate(zip(members, class_colours(len(members)), strict=True)):
        heights = np.histogram(group, edges)[0] / (max(group.size, 1) * np.diff(edges))
        ax.stairs(heights, edges, fill=True, color=colour, alpha=0.35)
        label = f"{plain(model.class_names_[k])} ({group.size:,})"
        ax.plot(grid, densities[:, k], color=colour, label=label)
        peaks.append(max(heights.max(), densities[:, k].max()))
    # One needle of a class would flatten all the others.
    ax.set(ylim=(0, 1.05 * min(max(peaks), 5 * np.median(peaks)) or 1))


def transitions(model: HiddenMarkovTree, *, ax: Axes | None = None) -> Axes:
    """Draw the chance of a node's class (columns) given its parent's (rows).

    Examples
    --------
    >>> import treemorph as tm
    >>> model = tm.HiddenMarkovTree.from_parameters(
    ...     [[0], [9]], [[[1]], [[1]]], [[0.9, 0.1], [0.3, 0.7]], [0.5, 0.5]
    ... )
    >>> [text.get_text() for text in tm.plot.transitions(model).texts]
    ['0.90', '0.10', '0.30', '0.70']
    """
    matrix = _fitted(model, "transition_")
    ax = axes_or_new(ax)
    shown = ax.imshow(matrix, cmap="Blues", vmin=0, vmax=1)
    ax.set(xlabel="node's class", ylabel="parent's class")
    if len(matrix) > _MAX_ANNOTATED:
        colour_bar(ax, shown, "probability")
        return ax
    ticks = [plain(name).removeprefix("class ") for name in _fitted(model, "class_names_")]
    ax.set_xticks(range(len(matrix)), ticks)
    ax.set_yticks(range(len(matrix)), ticks)
    for (row, column), chance in np.ndenumerate(matrix):
        ink, size = "white" if chance > 0.55 else "black", min(10, 60 / len(matrix))
        ax.text(column, row, f"{chance:.2f}", ha="center", va="center", color=ink, size=size)
    return ax


def history(model: HiddenMarkovTree, *, ax: Axes | None = None) -> Axes:
    """Draw the log-likelihood after each iteration of EM.

    Examples
    --------
    >>> import treemorph as tm
    >>> tree = tm.max_tree([0, 1, 2, 3, 20, 21, 22, 23])
    >>> model = tm.HiddenMarkovTree(n_classes=2).fit(tree, tree.features("level"))
    >>> tm.plot.history(model).get_title()
    'converged'
    """
    scores = _fitted(model, "history_")
    ax = axes_or_new(ax)
    ax.plot(1 + np.arange(len(scores)), scores, ".-", color=class_colours(1)[0])
    title = "converged" if model.converged_ else "stopped at the iteration limit"
    ax.set(xlabel="iteration", ylabel="log-likelihood", title=title)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return ax


def _fitted(model: HiddenMarkovTree, name: str) -> NDArray[Any]:
    if not hasattr(model, name):
        raise ValueError(f"`model` must be a fitted HiddenMarkovTree: it has no {name}")
    return np.asarray(getattr(model, name))
