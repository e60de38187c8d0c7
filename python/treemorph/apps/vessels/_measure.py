"""What clinicians measure on a vessel mask."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ... import _core, _validate
from ._segment import Vessels


@dataclass(frozen=True, eq=False)
class VesselMeasures:
    """What `measure_vessels` found. Lengths and widths are in the unit of ``pixel_size``."""

    density: float
    """The share of the field of view that vessels cover."""
    segments: dict[str, NDArray[Any]]
    """A table for ``pandas.DataFrame``, with one row per stretch between ends and forks.

    Its columns are "id" (from 1, longest first), "length" (along the centre line), "width",
    "tortuosity" (the length over the distance between the ends) and the ends' pixels "x0", "y0",
    "x1" and "y1".
    """

    def summary(self) -> dict[str, float | None]:
        """Return the density, the number of segments, their total length, and means by length.

        Without any segment the mean "width" and "tortuosity" are None.
        """
        length = self.segments["length"]
        totals = {"density": self.density, "segments": len(length), "length": float(length.sum())}
        return totals | {
            name: float(np.average(self.segments[name], weights=length)) if len(length) else None
            for name in ("width", "tortuosity")
        }


def measure_vessels(
    vessels: Vessels | ArrayLike,
    valid: ArrayLike | None = None,
    *,
    pixel_size: float = 1.0,
    n_jobs: int | None = None,
) -> VesselMeasures:
    """Measure the density of vessels, and the length, width and tortuosity of each segment.

    This needs scikit-image: ``pip install 'treemorph[vessels]'``.

    Parameters
    ----------
    vessels : Vessels or array_like of bool
        The result of `segment_vessels`, or any mask of vessels.
    valid : array_like of bool, optional
        The region to measure. By default the result's field of view, or all of a mask.
    pixel_size : float
        The side of a pixel, for example in micrometres.
    n_jobs : int, optional
        Threads; by default all cores.

    Returns
    -------
    VesselMeasures
        With ``density``, the table ``segments`` and ``summary()``.

    Examples
    --------
    >>> import numpy as np
    >>> import treemorph as tm
    >>> mask = np.zeros((50, 100), bool)
    >>> mask[20:25] = True
    >>> measures = tm.measure_vessels(mask)
    >>> measures.density, measures.segments["width"].round(1)
    (0.1, array([5.]))
    """
    skeletonize = _validate.require("skimage.morphology", extra="vessels").skeletonize
    threads = _validate.threads(n_jobs)
    if not 0 < _validate.number(pixel_size, "pixel_size") < math.inf:
        raise ValueError(f"`pixel_size` must be positive and finite, got {pixel_size}")
    mask, field = mask_and_field(vessels, valid)
    solid = _without_pinholes(mask)
    rows = _core.vessel_segments(solid, np.ascontiguousarray(skeletonize(solid)), threads)
    y0, x0, y1, x1, length, width, tortuosity = rows[np.argsort(-rows[:, 4], kind="stable")].T
    segments = {
        "id": np.arange(1, len(rows) + 1),
        "length": length * pixel_size,
        "width": width * pixel_size,
        "tortuosity": tortuosity.copy(),
    }
    ends = {"x0": x0, "y0": y0, "x1": x1, "y1": y1}
    segments |= {name: column.astype(np.int64) for name, column in ends.items()}
    return VesselMeasures(float(np.count_nonzero(mask) / np.count_nonzero(field)), segments)


def _without_pinholes(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Fill the holes that are smaller than a vessel is wide, which would split it in two lanes."""
    framed = np.pad(mask, 1)
    walls = sum(np.count_nonzero(np.diff(framed, axis=axis)) for axis in (0, 1))
    width = 2 * np.count_nonzero(mask) / max(walls, 1)
    return _core.fill_holes(np.ascontiguousarray(mask), math.ceil(width**2) + 1)


def mask_and_field(
    vessels: Vessels | ArrayLike, valid: ArrayLike | None
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Check a result or a mask, and return its vessels within the region, and the region."""
    given = vessels.mask if isinstance(vessels, Vessels) else vessels
    shape = _validate.real_array(given, "vessels").shape
    if len(shape) != 2 or 0 in shape:
        raise ValueError(
            f"`vessels` must be a 2-D mask or the result of segment_vessels, got shape {shape}"
        )
    if valid is not None:
        field = _validate.booleans(valid, "valid", shape)
    else:
        field = vessels.valid if isinstance(vessels, Vessels) else np.ones(shape, np.bool_)
    if not field.any():
        raise ValueError("`valid` is false everywhere; it must be true where pixels count")
    return _validate.booleans(given, "vessels", shape) & field, field
