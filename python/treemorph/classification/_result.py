"""What `classify` returns."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _validate
from .._attributes import VECTORS
from ..markov import HiddenMarkovTree
from ..tree import Tree
from ._recipe import Recipe


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Classification:
    """An image's classes, and what made them.

    Attributes
    ----------
    labels : ndarray of int16
        The class of each pixel, or -1 if it is invalid.
    model : HiddenMarkovTree
    tree : Tree
        The pruned tree, to whose nodes the next four refer.
    node_labels : ndarray of shape (n_nodes,)
    features : ndarray of shape (n_nodes, n_attributes)
    observed : ndarray of bool
        False at the nodes whose attributes the model did not see.
    known : ndarray of int
        The class that scribbles gave each node, or -1.
    recipe : Recipe
    index : int
        The image's place in its collection.
    path : Path or None
        The file that it was read from.
    """

    labels: NDArray[np.int16]
    model: HiddenMarkovTree
    node_labels: NDArray[np.int32]
    features: NDArray[np.float64]
    observed: NDArray[np.bool_]
    known: NDArray[np.int32]
    recipe: Recipe
    index: int
    path: Path | None
    _full: Tree
    _original: NDArray[np.uint32]

    @cached_property
    def tree(self) -> Tree:
        """The pruned tree. It is as large as the image, so it is only made when asked for."""
        keep = np.zeros(len(self._full), np.bool_)
        keep[self._original] = True
        return self._full.prune(keep)

    @property
    def attributes(self) -> tuple[str, ...]:
        """The names of the attributes in `features`."""
        return self.recipe.attributes

    @property
    def feature_names(self) -> list[str]:
        """A name for each column of `features`: "centroid" gives "centroid-0", "centroid-1"."""
        names: list[str] = []
        for name in self.attributes:
            plain = name.removeprefix("log_")
            width = self.tree[plain].shape[1] if plain in VECTORS else 1
            names += [name] if width == 1 else [f"{name}-{i}" for i in range(width)]
        return names

    @property
    def class_names(self) -> list[str]:
        """The names from the scribbles, and "class 2" and so on for the rest."""
        numbered = [f"class {k}" for k in range(len(self.model.means_))]
        return list(getattr(self.model, "class_names_", numbered))

    def mask(self, name: str | int) -> NDArray[np.bool_]:
        """Return the pixels of the class with this name or number."""
        names = self.class_names
        if isinstance(name, str):
            return self.labels == names.index(_validate.choice(name, "name", names))
        if not 0 <= _validate.integer(name, "name") < len(names):
            raise ValueError(f"`name` must be a class from 0 to {len(names) - 1}, got {name}")
        return self.labels == name

    def probabilities(self) -> NDArray[np.float64]:
        """Return each pixel's chance of each class, along a last axis; NaN where it is invalid."""
        given: dict[str, Any] = {"observed": self.observed, "labels": self.known}
        chances = self.model.predict_proba(self.tree, self.features, **given)
        # The background's class comes from a rule, which may have overruled the model.
        ruled = chances[np.arange(len(chances)), self.node_labels] < chances.max(axis=1)
        chances[ruled] = np.eye(chances.shape[1])[self.node_labels[ruled]]
        return self.tree.reconstruct(chances)

    def __repr__(self) -> str:
        counts = np.bincount(self.labels[self.labels >= 0], minlength=len(self.class_names))
        shares = zip(self.class_names, counts / counts.sum(), strict=True)
        return (
            f"<Classification of {len(self.node_labels):,} nodes by {', '.join(self.attributes)}: "
            f"{', '.join(f'{name} {share:.0%}' for name, share in shares)} of the pixels>"
        )
