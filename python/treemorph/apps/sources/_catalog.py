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

KRON_FACTOR = 2.5
KRON_REACH = 6.0
LEAST_APERTURE = 2.4
"""In FWHM. Kron's own aperture misses 4% of a star's wings; this one misses under 2%."""
LEAST_VARIANCE = 1 / 12
"""That of one pixel, which no source can be narrower than."""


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
    ids = np.arange(1, len(x) + 1, dtype=np.int32)
    a, b, theta = _ellipses(found["xx"], found["yy"], found["xy"])
    flux, variance, radius = _kron(found, ids, a, b, theta)
    error_unit = unit * found["correlation"]
    flags = sum(found[name.lower()] * flag for name, flag in Flag.__members__.items())
    columns = {
        "id": ids,
        "x": x,
        "y": y,
        "x_err": found["x_err"],
        "y_err": found["y_err"],
        **({} if wcs is None else _sky_columns(wcs, x, y)),
        "a": a,
        "b": b,
        "theta": theta,
        "area": found["area"].astype(np.int64),
        "peak": unit * found["peak"],
        "flux_iso": unit * found["flux"],
        "flux_iso_err": error_unit * np.sqrt(found["variance"]),
        "flux_kron": unit * flux,
        "flux_kron_err": error_unit * np.sqrt(variance),
        "kron_aperture": radius,
        "score": found["score"],
        "parent": found["parent"].astype(np.int32),
        "flags": np.asarray(flags, np.int16),
    }
    units = dict.fromkeys(["x", "y", "x_err", "y_err", "a", "b"], "pix") | {"theta": "rad"}
    if wcs is not None:
        units |= {"ra": "deg", "dec": "deg"}
    return table.Table(columns, units=units, copy=False)


def _ellipses(xx: Floats, yy: Floats, xy: Floats) -> tuple[Floats, Floats, Floats]:
    """The deviations along the major and minor axes, and the major axis's angle from x toward y."""
    mean, split = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    a, b = np.sqrt(np.maximum([mean + split, mean - split], LEAST_VARIANCE))
    return a, b, np.arctan2(2 * xy, xx - yy) / 2


def _kron(
    found: dict[str, Any], ids: NDArray[np.int32], a: Floats, b: Floats, theta: Floats
) -> tuple[Floats, Floats, Floats]:
    """The flux in Kron's aperture without other sources' pixels, its variance, and the aperture's
    semi-major axis in pixels."""
    sep = _validate.require("sep", extra="astro")
    if not len(ids):
        return a, a, a
    image, centres = found["residual"], (found["x"], found["y"])
    others = {"segmap": found["segmentation"], "seg_id": ids}
    # SEP works in single precision, where pi / 2 is outside its own range of angles.
    theta = np.clip(theta, -1.57, 1.57)
    radius, _ = sep.kron_radius(image, *centres, a, b, theta, KRON_REACH, **others)
    scale = KRON_FACTOR * np.clip(np.nan_to_num(radius), 0, KRON_REACH / 2)
    major, minor = np.maximum([scale * a, scale * b], LEAST_APERTURE * found["fwhm"])
    # With unit variances, the square of SEP's error is the number of pixels that it summed.
    flux, root_area, _ = sep.sum_ellipse(
        image, *centres, major, minor, theta, var=1.0, subpix=1, **others
    )
    excess = np.maximum(found["variance"] - found["area"] * found["sky_variance"], 0)
    return flux, root_area**2 * found["sky_variance"] + excess, major


def _sky_columns(wcs: WCS, x: Floats, y: Floats) -> dict[str, Floats]:
    """Right ascension and declination in the ICRS, whatever the frame's own system."""
    position = wcs.pixel_to_world(x, y).icrs.spherical
    return {"ra": position.lon.deg, "dec": position.lat.deg}
