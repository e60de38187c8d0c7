"""From the core's measurements to the catalogue."""

from __future__ import annotations

import enum
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ... import _validate

if TYPE_CHECKING:
    from astropy.table import Table
    from astropy.wcs import WCS

Floats = NDArray[np.float64]


class Flag(enum.IntFlag):
    """The bits of the catalogue's ``flags`` column."""

    EDGE = 1
    """The source touches the border of the frame."""
    BLENDED = 2
    """Its light touches another source's."""
    NEAR_INVALID = 4
    """It touches an invalid pixel."""


def celestial_part(wcs: WCS | None) -> WCS | None:
    """Check ``wcs``, and return its two celestial axes if it has them."""
    if wcs is None:
        return None
    if not isinstance(wcs, _validate.require("astropy.wcs", extra="astro").WCS):
        raise TypeError(
            f"`wcs` must be an astropy.wcs.WCS, such as read_metadata(path).wcs, "
            f"got {type(wcs).__name__}"
        )
    if not wcs.has_celestial or {wcs.wcs.lng, wcs.wcs.lat} != {0, 1}:
        return None
    return wcs if wcs.naxis == 2 else wcs.sub(2)


def build(found: dict[str, Any], wcs: WCS | None) -> Table:
    """Make the table from what `_core.find_sources` returned."""
    table = _validate.require("astropy.table", extra="astro")
    x, y, unit = found["x"], found["y"], found["unit"]
    error_unit = unit * found["correlation"]
    flags = sum(found[name.lower()] * flag for name, flag in Flag.__members__.items())
    columns = {
        "id": np.arange(1, len(x) + 1, dtype=np.int32),
        "x": x,
        "y": y,
        "x_err": found["x_err"],
        "y_err": found["y_err"],
        **({} if wcs is None else _sky_columns(wcs, x, y)),
        "a": found["a"],
        "b": found["b"],
        "theta": found["theta"],
        "area": found["area"].astype(np.int64),
        "peak": unit * found["peak"],
        "flux_iso": unit * found["flux"],
        "flux_iso_err": error_unit * np.sqrt(found["variance"]),
        "flux_kron": unit * found["kron_flux"],
        "flux_kron_err": error_unit * np.sqrt(found["kron_variance"]),
        "kron_aperture": found["kron_aperture"],
        "score": found["score"],
        "parent": found["parent"].astype(np.int32),
        "flags": np.asarray(flags, np.int16),
    }
    units = dict.fromkeys(["x", "y", "x_err", "y_err", "a", "b"], "pix") | {"theta": "rad"}
    if wcs is not None:
        units |= {"ra": "deg", "dec": "deg"}
    return table.Table(columns, units=units, copy=False)


def _sky_columns(wcs: WCS, x: Floats, y: Floats) -> dict[str, Floats]:
    """Right ascension and declination in the ICRS, whatever the frame's own system."""
    position = wcs.pixel_to_world(x, y).icrs.spherical
    return {"ra": position.lon.deg, "dec": position.lat.deg}
