"""What a file says about its image, and the conventions that all formats share."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _validate
from .formats import FileProblem

METRES = {"nm": 1e-9, "um": 1e-6, "mm": 1e-3, "cm": 1e-2, "inch": 0.0254, "m": 1.0}
_ICC_SPACE = slice(16, 20)
_SPELLINGS = dict.fromkeys(("\u00b5m", "\u03bcm", "micron", "microns"), "um")


@dataclass(frozen=True)
class Metadata:
    """The description of the array that `read_image` returns.

    Attributes
    ----------
    format : str
        Such as ``"TIFF"`` or ``"FITS"``.
    shape : tuple of int
    dtype : numpy.dtype
    axes : str
        A letter per axis: ``Y`` rows, ``X`` columns, ``Z`` depth, ``T`` time, ``R`` separate
        fields of view, ``I`` planes of unstated meaning, and ``C`` channels, which come last.
    rgb : bool
        Whether the first three channels are red, green and blue.
    alpha : bool
        Whether the last channel is opacity.
    spacing : tuple of float or None
        A pixel's size along Y and X, after that along Z if the file states it.
    unit : str or None
        The unit of `spacing`, such as ``"um"``, ``"inch"`` or ``"deg"``.
    wcs : astropy.wcs.WCS or None
        A FITS image's world coordinates, for the array's axes (only X and Y if it has SIP terms).
    header : object or None
        The format's own header, which `write_image` carries over to a file of that format.
    icc_profile : bytes or None
        The colour profile, if it is one for these channels: RGB or grey. It is never applied.
    """

    format: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    axes: str
    rgb: bool = False
    alpha: bool = False
    spacing: tuple[float, ...] | None = None
    unit: str | None = None
    wcs: Any = field(default=None, repr=False, compare=False)
    header: Any = field(default=None, repr=False, compare=False)
    icc_profile: bytes | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.icc_profile is None:
            return
        # A profile for CMYK, or for a palette of greys, doesn't describe the pixels that are read.
        space = b"RGB " if self.rgb else b"GRAY" if self.channels - self.alpha == 1 else None
        if not isinstance(self.icc_profile, bytes) or self.icc_profile[_ICC_SPACE] != space:
            object.__setattr__(self, "icc_profile", None)

    @property
    def channels(self) -> int:
        """The number of channels, with opacity."""
        return self.shape[-1] if self.axes.endswith("C") else 1

    def geometry(self) -> "Metadata":
        """Keep what also holds for a mask or labels of this image: axes, pixel size and WCS."""
        axes = self.axes.removesuffix("C")
        shape = self.shape[: len(axes)]
        return replace(
            self, shape=shape, axes=axes, rgb=False, alpha=False, header=None, icc_profile=None
        )


class Opened(NamedTuple):
    """A file whose header has been read."""

    metadata: Metadata
    decode: Callable[[], NDArray[Any]]
    orientation: int = 1
    """The EXIF and TIFF code for how the stored image is turned; neither field above heeds it."""


def guess_axes(shape: tuple[int, ...]) -> str:
    """Name the axes of a bare array. As everywhere, a last axis of 2 to 4 holds channels."""
    tail = "YXC" if _validate.looks_like_colour(shape[-3:]) else "YX"
    return tail[-len(shape) :].rjust(len(shape), "I")


def picture(
    format: str, frames: int, size: tuple[int, int], channels: int, dtype: type, **rest: Any
) -> Metadata:
    """Describe grey or RGB frames of ``size`` (width, height), with or without opacity."""
    lengths = {"T": frames, "Y": size[1], "X": size[0], "C": channels}
    axes = "".join(axis for axis, length in lengths.items() if axis in "YX" or length > 1)
    shape = tuple(lengths[axis] for axis in axes)
    return Metadata(format, shape, np.dtype(dtype), axes, channels >= 3, channels % 2 == 0, **rest)


def pixel_size(spacing: tuple[float, ...], unit: str | None) -> dict[str, Any]:
    """Return `Metadata`'s ``spacing`` and ``unit``, or nothing if a file's are placeholders."""
    if not unit or unit in ("pixel", "pixels") or not all(0 < step < np.inf for step in spacing):
        return {}
    return {"spacing": tuple(map(float, spacing)), "unit": _SPELLINGS.get(unit, unit)}


def from_density(density: tuple[float, float] | None, unit: str | None) -> dict[str, Any]:
    """Like `pixel_size`, from pixels per unit along X and Y."""
    if density is None or not min(density) > 0:
        return {}
    return pixel_size((1 / density[1], 1 / density[0]), unit)


def pixels_per_metre(metadata: Metadata) -> tuple[int, int] | None:
    """Give the pixel size as PNG and BMP store it: whole pixels per metre along X and Y."""
    if metadata.spacing is None:
        return None
    if metadata.unit in METRES and len(metadata.spacing) == 2:
        y, x = (1 / (step * METRES[metadata.unit]) for step in metadata.spacing)
        if all(exact < 2**31 and abs(round(exact) / exact - 1) < 1e-3 for exact in (x, y)):
            return round(x), round(y)
    raise FileProblem(f"{metadata.format} can't hold this pixel size; write a .tif")


def as_picture(pixels: NDArray[Any], metadata: Metadata, *, bits: int) -> NDArray[Any]:
    """Convert to the unsigned pixels of an everyday format, if no value changes.

    Booleans become black and white.
    """
    name = metadata.format
    if metadata.axes.removesuffix("C") != "YX" or metadata.channels > 4:
        raise FileProblem(
            f"{name} can't hold an image of shape {pixels.shape} ({metadata.axes}); write a .tif"
        )
    if pixels.dtype == np.bool_:
        return np.where(pixels, np.uint8(255), np.uint8(0))
    if pixels.dtype.kind == "f":
        raise FileProblem(f"{name} can't hold {pixels.dtype} pixels; write a .tif, .fits or .npy")
    if pixels.dtype.kind == "u" and 8 * pixels.itemsize <= bits:
        return pixels
    low, high = int(pixels.min()), int(pixels.max())
    if low < 0 or high >= 2**bits:
        raise FileProblem(
            f"{name} holds 0 to {2**bits - 1}, not {low} to {high}; write a .tif, .fits or .npy"
        )
    return pixels.astype(np.min_scalar_type(high))
