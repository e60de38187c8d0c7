"""The choices that turn an image into a model's observations."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _validate

KINDS = ("max", "min", "shapes", "alpha", "quad")
CUSTOM = "custom"
"""The kind of a tree that only the user's own code can build."""


@dataclass(frozen=True)
class Recipe:
    """How an image's nodes were chosen and measured; the fields are arguments of `classify`.

    A model that `classify` fits keeps this as ``recipe_``, so that it needs no other argument to
    classify a new image.
    """

    tree: str = "max"
    attributes: tuple[str, ...] = ()
    min_area: float | None = None
    max_area: float | None = None
    min_height: float = 0.0
    connectivity: int | None = None
    spacing: tuple[float, ...] | float | None = None

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {"attributes": _names(self.attributes)}
        _validate.choice(self.tree, "tree", KINDS if self.tree != CUSTOM else [CUSTOM])
        for name in ("min_area", "max_area", "min_height"):
            if (limit := getattr(self, name)) is not None or name == "min_height":
                checked[name] = _validate.number(limit, name, minimum=0)
        if self.connectivity is not None:
            checked["connectivity"] = _validate.integer(self.connectivity, "connectivity")
        if self.spacing is not None:
            sizes = _validate.spacing(self.spacing, max(np.size(self.spacing), 1))
            checked["spacing"] = sizes if np.ndim(self.spacing) else sizes[0]
        vars(self).update(checked)


def _names(attributes: object) -> tuple[str, ...]:
    if isinstance(attributes, str):
        return (attributes,)
    if isinstance(attributes, Iterable) and not isinstance(attributes, set | frozenset):
        names = tuple(attributes)
        if all(isinstance(name, str) for name in names):
            return tuple(map(str, names))
    raise TypeError(
        "`attributes` must be a list of names, such as ['level', 'elongation'], got "
        f"{type(attributes).__name__}; for values of your own, use HiddenMarkovTree"
    )
