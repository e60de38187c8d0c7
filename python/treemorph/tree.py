"""The one tree type that every hierarchy shares."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core, _nodes, _validate
from ._attributes import Measurements

NO_NODE = _core.NO_NODE
"""The entry of ``Tree.node_map`` at an invalid pixel."""

GREY_KINDS = {"max": "max-tree", "min": "min-tree", "shapes": "tree of shapes"}
PARTITION_KINDS = {"alpha": "alpha-tree", "merge": "binary partition tree", "quad": "quadtree"}
RULES = ("direct", "min", "max", "subtractive", "viterbi")


class Tree:
    """A hierarchy of image regions, made by `max_tree` or another builder.

    Nodes are numbered from the root, 0, and each comes after its parent. Pixels are not nodes.
    A tree never changes, and its arrays are read-only.

    Examples
    --------
    >>> import treemorph as tm
    >>> tree = tm.max_tree([0, 2, 2, 1, 3])
    >>> tree.parent, tree.level
    (array([0, 0, 1, 1], dtype=uint32), array([0, 1, 2, 3]))
    >>> tree["area"]
    array([5, 4, 2, 1])
    >>> tree.filter(tree["area"] >= 2)
    array([0, 2, 2, 1, 1])
    """

    def __init__(
        self,
        topology: _core.Topology,
        level: NDArray[Any],
        kind: str,
        image: NDArray[Any] | None,
        *,
        spacing: Sequence[float] | float | None = None,
        on_grid: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        # `image` is what the tree was built from. `on_grid` is false for the vertices of a graph.
        self._topology = topology
        self._kind = _validate.choice(kind, "kind", GREY_KINDS | PARTITION_KINDS)
        self._spacing = _validate.spacing(spacing, len(topology.shape))
        self._on_grid = on_grid
        self._n_jobs = n_jobs
        self._source: tuple[Tree, NDArray[np.uint32]] | None = None
        self._image: NDArray[Any] | None = None
        if kind in GREY_KINDS and image is not None and image.dtype == np.bool_:
            level = level.view(np.bool_)
        self._level = _nodes.frozen(level)
        # Filters need the image only where the levels can't tell it.
        if image is not None and (kind in PARTITION_KINDS or topology.has_invalid):
            self._image = _nodes.frozen(image.copy())

    @property
    def parent(self) -> NDArray[np.uint32]:
        """Each node's parent. The root is its own."""
        return self._topology.parent

    @property
    def node_map(self) -> NDArray[np.uint32]:
        """For each pixel, the smallest node that holds it, or `NO_NODE` if it is invalid."""
        return self._topology.node_map

    @property
    def level(self) -> NDArray[Any]:
        """Each node's grey level or, in a partition tree, the cost at which it formed."""
        return self._level.view()

    @property
    def original(self) -> NDArray[np.uint32]:
        """Each node's number in the tree as it was built, before any pruning."""
        if self._source is None:
            return _nodes.frozen(np.arange(len(self), dtype=np.uint32))
        return self._source[1].view()

    @property
    def kind(self) -> str:
        """One of "max", "min", "shapes", "alpha", "merge" and "quad"."""
        return self._kind

    @property
    def shape(self) -> tuple[int, ...]:
        """The image's shape, without channels."""
        return self._topology.shape

    @property
    def connectivity(self) -> int:
        """Along how many axes two neighbouring pixels may differ."""
        return self._topology.connectivity

    @property
    def spacing(self) -> tuple[float, ...]:
        """A pixel's size along each axis."""
        return self._spacing

    @property
    def in_pieces(self) -> bool:
        """Whether the valid pixels form several pieces, under a root that owns no pixel."""
        return self._topology.in_pieces

    @property
    def attributes(self) -> tuple[str, ...]:
        """The names of the attributes that have a meaning on this tree."""
        return self._measurements.names

    def __len__(self) -> int:
        return len(self._level)

    def __repr__(self) -> str:
        name = (GREY_KINDS | PARTITION_KINDS)[self.kind]
        pruned = "" if self._source is None else f" (pruned from {len(self._source[0]):,})"
        return (
            f"<{name} of {len(self):,} nodes{pruned} on {' x '.join(map(str, self.shape))} pixels, "
            f"{self.level.dtype} levels, connectivity {self.connectivity}>"
        )

    def __getitem__(self, name: str) -> NDArray[Any]:
        """Return the attribute ``name`` of every node; see `attributes`."""
        return self._measurements.get([name])[0]

    def features(self, *names: str) -> NDArray[np.float64]:
        """Return attributes side by side, one row per node, ready for `HiddenMarkovTree`."""
        if not names:
            raise ValueError("`names` is empty: give at least one attribute")
        columns = [values.reshape(len(self), -1) for values in self._measurements.get(names)]
        return np.concatenate(columns, axis=1, dtype=np.float64)

    def table(self, *names: str) -> dict[str, NDArray[Any]]:
        """Return the parents and the named attributes, or all, as columns for ``pandas.DataFrame``.

        An attribute with several values, such as "centroid", gives "centroid-0", "centroid-1", ...
        """
        columns = {"parent": self.parent.copy()}
        names = names or self.attributes
        for name, values in zip(names, self._measurements.get(names), strict=True):
            if values.ndim == 1:
                columns[name] = values.copy()
            else:
                columns |= {f"{name}-{i}": column.copy() for i, column in enumerate(values.T)}
        return columns

    def mask(self, node: int) -> NDArray[np.bool_]:
        """Return an image that is true at the pixels of ``node``."""
        if not -len(self) <= _validate.integer(node, "node") < len(self):
            raise ValueError(f"`node` must be below the number of nodes, {len(self)}, got {node}")
        chosen = np.zeros(len(self), np.bool_)
        chosen[node] = True
        return self.reconstruct(self.propagate(chosen, "max"))

    def pixels(self, node: int) -> tuple[NDArray[np.intp], ...]:
        """Return the coordinates of the pixels of ``node``, as `numpy.nonzero` does."""
        return np.nonzero(self.mask(node))

    def accumulate(
        self, values: ArrayLike, statistic: str = "sum", *, per: str | None = None
    ) -> NDArray[Any]:
        """Gather a statistic over each node.

        Parameters
        ----------
        values : array_like
            An image, whose NaN and masked pixels are skipped; or one value per node, which is
            gathered over each node and its descendants. Either may have a last axis of bands.
        statistic : {"sum", "mean", "min", "max", "var", "std"}
            "min" and "max" keep the dtype; the others give float64. "var" and "std" need an image.
        per : {"pixel", "node"}, optional
            What ``values`` holds. Only needed in 1-D, when there are as many nodes as pixels.

        Examples
        --------
        >>> import treemorph as tm
        >>> tm.max_tree([0, 2, 2, 0]).accumulate([1.0, 5.0, 7.0, 3.0], "mean")
        array([4., 6.])
        """
        return _nodes.accumulate(self._topology, values, statistic, per)

    def propagate(self, values: ArrayLike, statistic: str = "sum") -> NDArray[Any]:
        """Return the "sum", "mean", "min" or "max" of each node's value and its ancestors'."""
        return _nodes.propagate(self._topology, values, statistic)

    def prune(self, keep: ArrayLike) -> Self:
        """Return the tree of the nodes where ``keep`` is true, and the root.

        A removed node's pixels and children go to its nearest kept ancestor. Attributes keep their
        values, except "depth" and "children".
        """
        topology, kept = _core.prune(self._topology, self._flags(keep), self._threads)
        pruned = type(self)(
            topology,
            self._level[kept],
            self.kind,
            None,
            spacing=self.spacing,
            on_grid=self._on_grid,
            n_jobs=self._n_jobs,
        )
        full, original = (
            (self, kept) if self._source is None else (self._source[0], self.original[kept])
        )
        pruned._image, pruned._source = self._image, (full, _nodes.frozen(original))
        return pruned

    def reconstruct(
        self,
        values: ArrayLike | None = None,
        keep: ArrayLike | None = None,
        *,
        fill: float | None = None,
    ) -> NDArray[Any]:
        """Give each pixel the value of the smallest kept node that holds it.

        This is equation 1 of Perret and Collet.

        Parameters
        ----------
        values : array_like, optional
            One value or one vector per node. By default, the levels.
        keep : array_like of bool, optional
            One flag per node. The root is always kept.
        fill : number, optional
            The value of invalid pixels. By default NaN, or else -1, or else 0, as the dtype allows.
        """
        flags = None if keep is None else self._flags(keep)
        values = self._level if values is None else values
        return _nodes.reconstruct(self._topology, values, flags, fill, self._threads)

    def filter(self, keep: ArrayLike, rule: str = "direct") -> NDArray[Any]:
        """Return the image without the nodes where ``keep`` is false.

        A partition tree paints its regions' means, as float64. Invalid pixels stay as they were.

        Parameters
        ----------
        keep : array_like of bool
            One flag per node. The root is always kept.
        rule : {"direct", "min", "max", "subtractive", "viterbi"}
            What happens when a removed node has a descendant that passes. "direct" leaves that at
            its level, and "subtractive" keeps its contrast. "min" removes it, "max" keeps both, and
            "viterbi" cuts each branch where that overrules the fewest nodes. On a tree of shapes,
            "subtractive" can leave the range of an integer dtype, so it returns int64 there.
        """
        flags, values = self._flags(keep), self._grey
        if _validate.choice(rule, "rule", RULES) == "subtractive":
            if self.kind == "shapes" and values.dtype.kind != "f" and values.dtype.itemsize < 8:
                values = values.astype(np.int64)
            values = _nodes.subtract(self._topology, values, flags)
        elif rule != "direct":
            flags = _core.apply_rule(self._topology, flags, rule)
        filtered = _nodes.reconstruct(self._topology, values, flags, None, self._threads)
        if self._image is not None and self._topology.has_invalid:
            invalid = self.node_map == NO_NODE
            filtered[invalid] = self._image[invalid]
        return filtered

    def __getstate__(self) -> dict[str, Any]:
        state = {"kind": self.kind, "spacing": self.spacing, "on_grid": self._on_grid}
        full, original = self._source or (self, None)
        return state | {
            "parent": full.parent,
            "node_map": full.node_map,
            "level": full.level,
            "connectivity": self.connectivity,
            "in_pieces": self.in_pieces,
            "image": self._image,
            "original": original,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        topology, level, image = _nodes.checked_parts(state, state["kind"] in GREY_KINDS)
        full = Tree(
            topology,
            level,
            state["kind"],
            image,
            spacing=state["spacing"],
            on_grid=bool(state["on_grid"]),
        )
        if state["original"] is not None:
            full = full.prune(np.isin(np.arange(len(full)), state["original"]))
            if not np.array_equal(full.original, state["original"]):
                raise ValueError(
                    "`original` must list nodes of the full tree in order, from its root"
                )
        self.__dict__.update(full.__dict__)

    @property
    def _threads(self) -> int:
        return _validate.threads(self._n_jobs)

    @cached_property
    def _measurements(self) -> Measurements:
        full, original = self._source or (self, None)
        return Measurements(
            full=full._topology,
            full_level=full._level,
            pruned=None if original is None else (self._topology, original),
            level=self._level,
            image=self._image if self.kind in PARTITION_KINDS else None,
            spacing=self.spacing,
            on_grid=self._on_grid,
            threads=self._threads,
        )

    @cached_property
    def _grey(self) -> NDArray[Any]:
        """The value that a filter paints for each node."""
        if self.kind in GREY_KINDS or self._image is None:
            return self._level
        return self.accumulate(self._image, "mean", per="pixel")

    def _flags(self, keep: ArrayLike) -> NDArray[np.bool_]:
        return _validate.booleans(keep, "keep", (len(self),))
