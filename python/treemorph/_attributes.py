"""A tree's named attributes, measured on first use and then remembered."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core, _validate
from ._nodes import frozen

VECTORS = {"axes", "bounding_box", "centroid"}
COUNTS = {"bounding_box", "children", "depth"}
COUNTS_IN_PIXELS = {"area", "contour_length", "diameter", "perimeter"}
FROM_GREY = {"boundary_contrast", "entropy", "max", "mean", "min", "std", "volume"}
OFF_GRID = {"area", "children", "contrast", "depth", "height", "highest", "level"} | (
    FROM_GREY - {"boundary_contrast"}
)


@dataclass(kw_only=True)
class Measurements:
    """What the core needs to measure a tree, and what it has measured so far."""

    full: _core.Topology
    full_level: NDArray[Any]
    pruned: tuple[_core.Topology, NDArray[np.uint32]] | None
    level: NDArray[Any]
    image: NDArray[Any] | None
    """For a partition tree, whose levels aren't grey levels."""
    spacing: tuple[float, ...]
    on_grid: bool
    threads: int
    known: dict[str, NDArray[Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.known["level"] = self.level

    @property
    def names(self) -> tuple[str, ...]:
        """The attributes that have a meaning here."""
        return tuple(
            name
            for name in _core.attribute_names(len(self.spacing))
            if (self.on_grid or name in OFF_GRID) and (self.image is None or name != "volume")
        )

    def get(self, names: Sequence[str]) -> list[NDArray[Any]]:
        """Return one read-only array per name. Those that are new share their intermediate sums."""
        for name in names:
            if not isinstance(name, str):
                raise TypeError(
                    f"an attribute's name must be a string, such as 'area', got {name!r}"
                )
            if not self.on_grid and name not in OFF_GRID:
                raise ValueError(
                    f"a graph has no attribute {name!r}: use one of {', '.join(self.names)}"
                )
        if new := [name for name in dict.fromkeys(names) if name not in self.known]:
            level = _validate.numeric(self.full_level)
            grey = None if FROM_GREY.isdisjoint(new) else self._grey()
            columns = _core.measure(
                self.full, level, self.pruned, grey, self.spacing, new, self.threads
            )
            whole = COUNTS | COUNTS_IN_PIXELS if set(self.spacing) == {1.0} else COUNTS
            for name, values in zip(new, columns, strict=True):
                typed = values.astype(np.int64) if name in whole else values
                self.known[name] = frozen(typed if name in VECTORS else typed[:, 0])
        return [self.known[name].view() for name in names]

    def _grey(self) -> NDArray[np.float64] | None:
        if self.image is None:
            return None
        if self.image.ndim == len(self.spacing):
            return self.image.astype(np.float64, copy=False)
        bands = self.image.shape[-1]
        return self.image @ np.ones(bands) / bands
