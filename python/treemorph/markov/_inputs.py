"""The arguments of a hidden Markov tree's methods, checked and handed to the core."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core, _validate
from ..tree import Tree

Trees = Tree | Sequence[Tree]
PerNode = ArrayLike | Sequence[ArrayLike | None]
"""An array with one item per node, or a list of them with one for each tree."""
Labels = PerNode | Mapping[str, ArrayLike] | Sequence[Mapping[str, ArrayLike] | None]

MAX_ATTRIBUTES = 256
MAX_CLASSES = _core.MAX_CLASSES
UNLABELLED = -1


class Inputs(NamedTuple):
    """One or more trees, with all that is known about their nodes."""

    data: _core.MarkovData
    n_features: int
    feature_names: list[str] | None
    class_names: list[str]
    labelled: list[int]
    """The classes that some node is labelled with."""


def gather(
    tree: Trees,
    X: PerNode,
    observed: PerNode | None,
    labels: Labels | None = None,
    *,
    class_names: Sequence[str] = (),
    label_weight: float | None = 1.0,
    only: list[int] | None = None,
) -> Inputs:
    """Check the arguments, and keep ``only`` some columns of ``X``.

    Named labels get their class from ``class_names``, or else the next free one.
    """
    trees = [tree] if isinstance(tree, Tree) else tree
    if not isinstance(trees, Sequence) or not all(isinstance(one, Tree) for one in trees):
        raise TypeError(f"`tree` must be a Tree or a list of them, got {type(tree).__name__}")
    if not trees:
        raise ValueError("`tree` is an empty list")

    def per_tree(argument: Any, name: str) -> Sequence[Any]:
        if isinstance(tree, Tree) or argument is None:
            return [argument] * len(trees)
        if not isinstance(argument, Sequence) or len(argument) != len(trees):
            raise ValueError(
                f"`{name}` must be a list with one item for each of {len(trees)} trees"
            )
        return argument

    names = list(class_names)
    tables = per_tree(X, "X")
    arrays = [
        (one._topology, *_attributes(table, flags, len(one)), _classes(known, len(one), names))
        for one, table, flags, known in zip(
            trees, tables, per_tree(observed, "observed"), per_tree(labels, "labels"), strict=True
        )
    ]
    widths = {values.shape[1] for _, values, _, _ in arrays}
    headers = {tuple(map(str, table.columns)) for table in tables if hasattr(table, "columns")}
    if len(widths) > 1 or len(headers) > 1:
        raise ValueError("`X` must have the same attributes, in the same order, on every tree")
    n_features = widths.pop()
    if only is not None:
        if max(only) >= n_features:
            raise ValueError(f"`X` has {n_features} attributes, too few for column {max(only)}")
        arrays = [(a, values.take(only, axis=1), b, c) for a, values, b, c in arrays]

    given = [classes[classes != UNLABELLED] for *_, classes in arrays if classes is not None]
    known = np.concatenate(given or [np.empty(0, np.int32)])
    return Inputs(
        _core.MarkovData(arrays, label_weight),
        n_features,
        list(headers.pop()) if headers else None,
        names,
        np.unique(known).tolist(),
    )


def _attributes(
    X: ArrayLike, observed: ArrayLike | None, n_nodes: int
) -> tuple[NDArray[np.float64], NDArray[np.bool_] | None]:
    values = _validate.real_array(X, "X", np.float64)
    if values.ndim not in (1, 2) or len(values) != n_nodes:
        raise ValueError(
            f"`X` must have one row for each of the tree's {n_nodes} nodes, got shape "
            f"{values.shape}; after pruning, take the attributes from the pruned tree"
        )
    values = values[:, None] if values.ndim == 1 else values
    flags = None if observed is None else _validate.booleans(observed, "observed", (n_nodes,))
    if isinstance(X, np.ma.MaskedArray):
        unmasked = np.count_nonzero(np.ma.getmaskarray(X).reshape(values.shape), axis=1) == 0
        flags = unmasked if flags is None else flags & unmasked
    return values, flags


def _classes(labels: Any, n_nodes: int, names: list[str]) -> NDArray[np.int32] | None:
    """One class per node. Appends to ``names`` those that it doesn't have."""
    if labels is None:
        return None
    if not isinstance(labels, Mapping):
        classes = _validate.real_array(labels, "labels")
        if classes.dtype.kind not in "iu":
            raise TypeError(f"`labels` must be integers, -1 where unknown; got {classes.dtype}")
        if classes.shape != (n_nodes,):
            raise ValueError(f"`labels` must have shape {(n_nodes,)}, got {classes.shape}")
        if classes.min() < UNLABELLED or classes.max() >= MAX_CLASSES:
            raise ValueError(f"`labels` must be classes below {MAX_CLASSES}, or -1 where unknown")
        return np.ma.filled(np.ma.array(labels, dtype=np.int32, copy=True), UNLABELLED)
    classes = np.full(n_nodes, UNLABELLED, np.int32)
    for name, chosen in labels.items():
        if not isinstance(name, str):
            raise TypeError(f"the keys of `labels` must be names of classes, got {name!r}")
        nodes = _nodes(chosen, f"labels[{name!r}]", n_nodes)
        if (taken := nodes[classes[nodes] != UNLABELLED]).size:
            other = names[classes[taken[0]]]
            raise ValueError(f"`labels` name node {taken[0]} both {other!r} and {name!r}")
        if name not in names:
            names.append(name)
        classes[nodes] = names.index(name)
    return classes


def _nodes(chosen: ArrayLike, name: str, n_nodes: int) -> NDArray[np.intp]:
    nodes = _validate.real_array(chosen, name)
    if nodes.dtype == np.bool_:
        return np.flatnonzero(_validate.booleans(nodes, name, (n_nodes,)))
    if nodes.size and (nodes.dtype.kind == "f" or nodes.min() < 0 or nodes.max() >= n_nodes):
        raise ValueError(
            f"`{name}` must be indices of nodes below {n_nodes}, or a boolean per node"
        )
    return nodes.astype(np.intp).ravel()
