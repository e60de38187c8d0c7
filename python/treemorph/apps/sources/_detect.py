"""The entry point, its checks and its result."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ... import _core, _validate
from . import _catalog, _chart, _paper

if TYPE_CHECKING:
    from astropy.table import Table
    from astropy.wcs import WCS
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Sources:
    """The sources of a frame, and what was measured to find them."""

    catalog: Table = field(repr=False)
    """One row per source. Row ``k`` has the id ``k + 1``."""
    segmentation: NDArray[np.int32] = field(repr=False)
    """Each pixel's id, or 0 for the sky and for invalid pixels."""
    sky: float
    """The median level of the sky."""
    noise: float
    """The standard deviation of a typical pixel."""
    correlation: float
    """How much noisier an aperture's sum is than it would be if pixels were independent."""
    fwhm: float
    """The width of stars in pixels, or 3 if the frame has too few to tell."""
    _residual: NDArray[np.float32] = field(repr=False)
    _unit: float = field(repr=False)

    def __len__(self) -> int:
        return len(self.catalog)

    @property
    def subtracted(self) -> NDArray[np.float64]:
        """The frame less its sky. Invalid pixels are interpolated."""
        return np.multiply(self._residual, self._unit, dtype=np.float64)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw a finding chart: the sky-subtracted frame with an ellipse on each source."""
        return _chart.draw(self._residual * (self._unit / self.noise), self.catalog, ax)


def detect_sources(
    frame: ArrayLike,
    max_false: float | None = None,
    *,
    weight: ArrayLike | None = None,
    variance: ArrayLike | None = None,
    valid: ArrayLike | None = None,
    wcs: WCS | None = None,
    method: str = "default",
    coupled: bool = True,
    n_jobs: int | None = None,
) -> Sources:
    """Find, separate and measure the sources of an astronomical image.

    The sky, the noise, its correlation and the width of stars are measured from the frame, so the
    result depends on neither its unit nor its offset.

    Parameters
    ----------
    frame : array_like, 2-D
        The image, with or without its sky. Pixels that are masked or not finite are invalid, and so
        is constant padding around the image.
    max_false : float, optional
        How many false detections to expect from the noise of the whole frame. The default is one
        per million valid pixels.
    weight, variance : array_like, optional
        A map of inverse variances, or of variances, up to a constant factor. Give at most one.
        A pixel is invalid where either is zero or not finite.
    valid : array_like of bool, optional
        True where a pixel counts.
    wcs : astropy.wcs.WCS, optional
        Adds sky coordinates to the catalogue, if it has celestial axes.
    method : {"default", "paper"}
        "paper" is section 5.2 of Perret and Collet (2015), for comparison only: its result depends
        on the frame's unit, and it finds thousands of sources in pure noise.
    coupled : bool
        False turns the Markov coupling off, so that each candidate is judged alone.
    n_jobs : int, optional
        The number of threads. The result is the same for any.

    Returns
    -------
    Sources
        The ``catalog``, an Astropy table, and the ``segmentation``, whose labels are its ids.

    Examples
    --------
    >>> import numpy as np
    >>> import treemorph as tm
    >>> y, x = np.indices((200, 300))
    >>> frame = np.random.default_rng(0).normal(1000, 10, y.shape)
    >>> frame += 300 * np.exp(-((x - 120) ** 2 + (y - 80) ** 2) / 4)
    >>> sources = tm.detect_sources(frame)
    >>> [(int(row["id"]), round(row["x"]), round(row["y"])) for row in sources.catalog]
    [(1, 120, 80)]
    >>> int(sources.segmentation[80, 120])
    1
    """
    _validate.choice(method, "method", ("default", "paper"))
    if not isinstance(coupled, bool | np.bool_):
        raise TypeError(f"`coupled` must be True or False, got {coupled!r}")
    pixels, counted = _checked_frame(frame, valid)
    weights = _weights(weight, variance, pixels.shape)
    celestial = _catalog.celestial_part(wcs)
    threads = _validate.threads(n_jobs)
    if max_false is not None:
        max_false = _checked_max_false(max_false, method)
    labels = None
    if method == "paper":
        usable = np.isfinite(pixels)
        if counted is not None:
            usable &= counted
        if weights is not None:
            usable &= np.isfinite(weights) & (weights > 0)
        classes = _paper.brightness_classes(pixels, valid=usable, coupled=coupled, n_jobs=n_jobs)
        labels = _paper.regional_maxima(classes)
    found = _core.find_sources(pixels, weights, counted, labels, max_false, bool(coupled), threads)
    measured = {name: found[name] for name in ("sky", "noise", "correlation", "fwhm")}
    catalog = _catalog.build(found, celestial)
    # A FITS keyword has at most eight letters.
    catalog.meta.update(zip(("SKY", "NOISE", "NOISECOR", "FWHM"), measured.values(), strict=True))
    return Sources(
        catalog, found["segmentation"], **measured, _residual=found["residual"], _unit=found["unit"]
    )


def _checked_frame(
    frame: ArrayLike, valid: ArrayLike | None
) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    pixels, counted, _ = _validate.image(frame, valid=valid, volume=True, name="frame")
    if pixels.ndim != 2:
        raise ValueError(
            f"`frame` must have 2 dimensions, got shape {pixels.shape}; pick one plane or channel"
        )
    # This gives float32 wherever it holds every value exactly.
    return pixels.astype(np.result_type(pixels, np.float32), copy=False), counted


def _checked_max_false(max_false: float, method: str) -> float:
    if method == "paper":
        raise ValueError('`max_false` has no meaning with method="paper"; leave it out')
    count = _validate.number(max_false, "max_false")
    if not 0 < count < math.inf:
        raise ValueError(f"`max_false` must be above 0 and finite, got {max_false}")
    return count


def _weights(
    weight: ArrayLike | None, variance: ArrayLike | None, shape: tuple[int, ...]
) -> NDArray[np.float32] | None:
    """Return inverse variances, scaled so that any unit fits in float32."""
    if weight is not None and variance is not None:
        raise ValueError("give `weight` or `variance`, not both")
    name, given = ("weight", weight) if variance is None else ("variance", variance)
    if given is None:
        return None
    values = _validate.real_array(given, name)
    if values.shape != shape:
        raise ValueError(f"`{name}` must have the frame's shape, {shape}, got {values.shape}")
    values = values.astype(np.result_type(values, np.float32), copy=False)
    usable = np.isfinite(values) & (values != 0) & ~np.ma.getmask(given)
    positive = values[usable]
    if not positive.size:
        raise ValueError(f"`{name}` leaves no valid pixel: it is zero or not finite everywhere")
    if positive.min() < 0:
        raise ValueError(f"`{name}` must not be negative; set it to 0 at bad pixels")
    typical = np.median(positive[:: positive.size // 4096 + 1])
    with np.errstate(all="ignore"):
        relative = values / typical if variance is None else typical / values
        return np.where(usable, relative, 0).astype(np.float32)
