"""FITS, plain or compressed, through Astropy."""

import bz2
import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning
from astropy.wcs import WCS
from astropy.wcs.utils import proj_plane_pixel_scales
from numpy.typing import NDArray

from .formats import FileProblem
from .metadata import Metadata, Opened, pixel_size

# Cards that describe how the old file stored its values.
_STALE = ("BLANK", "CHECKSUM", "DATASUM", "DATAMIN", "DATAMAX", "EXTNAME", "EXTVER", "INHERIT")
_UNPACKED_BYTES = 2**27
_filtering = threading.Lock()


@contextmanager
def open_image(path: Path, format: str, index: int | None) -> Iterator[Opened]:
    with ExitStack() as stack:
        stream = stack.enter_context(_unpacked(path) or path.open("rb"))
        with _without_remarks():
            file = stack.enter_context(fits.open(stream, memmap=False))
            hdu = _choose_hdu(file, index)
            metadata = _describe(file, hdu)

        def decode() -> NDArray[Any]:
            if metadata.dtype.kind == "f" and hdu.data.dtype.kind == "u":
                # Astropy overlooks BLANK in unsigned images.
                blank = metadata.header["BLANK"] + int(metadata.header.get("BZERO", 0))
                return np.where(hdu.data == blank, np.nan, hdu.data)
            return hdu.data

        yield Opened(metadata, decode)


def holds_several(path: Path) -> bool:
    """Tell whether a file has more than one image or table."""
    with _without_remarks(), fits.open(path) as file:
        return sum(hdu.size > 0 for hdu in file) > 1


@contextmanager
def _without_remarks() -> Iterator[None]:
    """Astropy warns of every old-fashioned card that it mends. What it can't mend, it raises."""
    # The filters are global, and two threads would restore each other's.
    with _filtering, warnings.catch_warnings(action="ignore", category=AstropyWarning):
        yield


def _describe(file: Any, hdu: Any) -> Metadata:
    header = hdu.header.copy()
    if hdu is not file[0] and header.get("INHERIT", False):
        header.extend(file[0].header, unique=True)
    # Radio images have axes of length 1 for frequency and polarisation.
    kept = [axis for axis, length in enumerate(hdu.shape[::-1], 1) if length != 1 or axis <= 2]
    shape = tuple(hdu.shape[-axis] for axis in reversed(kept))
    wcs = _wcs(file, header, kept)
    size = _pixel_size(wcs)
    if wcs is not None and not any(wcs.wcs.ctype):
        wcs = None
    is_volume = len(shape) == len(size.get("spacing", ())) == 3
    axes = "ZYX" if is_volume else "YX"[-len(shape) :].rjust(len(shape), "I")
    return Metadata("FITS", shape, _scaled_dtype(header), axes, wcs=wcs, header=header, **size)


def _unpacked(path: Path) -> io.BytesIO | None:
    """Unpack a modest bzip2 file once. Astropy would start again at every seek."""
    if path.suffix.lower() != ".bz2":
        return None
    with bz2.open(path) as stream:
        content = stream.read(_UNPACKED_BYTES)
    return io.BytesIO(content) if len(content) < _UNPACKED_BYTES else None


def _choose_hdu(file: Any, index: int | None) -> Any:
    for position, hdu in enumerate(file):
        if index in (None, position) and hdu.is_image and hdu.shape and all(hdu.shape):
            return hdu
    if index is None:
        raise FileProblem("it holds no image, only tables or headers; or it is cut off")
    raise FileProblem(f"HDU {index} is not an image; leave `index` out to take the first that is")


def _scaled_dtype(header: Any) -> np.dtype[Any]:
    """Return the type of the values after BSCALE, BZERO and BLANK."""
    bits, zero = header["BITPIX"], header.get("BZERO", 0)
    if bits < 0:
        return np.dtype(f"float{-bits}")
    if header.get("BSCALE", 1) == 1 and not isinstance(header.get("BLANK"), int):
        if zero == 0:
            return np.dtype("uint8" if bits == 8 else f"int{bits}")
        if zero == (-128 if bits == 8 else 2 ** (bits - 1)):
            return np.dtype("int8" if bits == 8 else f"uint{bits}")
    return np.dtype("float32" if bits <= 16 else "float64")


def _wcs(file: Any, header: Any, kept: list[int]) -> Any:
    if not any(header.get(f"{key}{axis}") for key in ("CTYPE", "CUNIT") for axis in kept):
        return None
    if "A_ORDER" in header:
        kept = kept[:2]  # SIP distortion is defined for two axes only.
    try:
        wcs = WCS(header, file, naxis=kept if len(kept) < header["NAXIS"] else None)
        wcs = wcs if wcs.naxis == len(kept) else wcs.sub(kept)
        wcs.pixel_shape = [header[f"NAXIS{axis}"] for axis in kept]
        return wcs
    except (ValueError, KeyError, MemoryError) as error:  # wcslib's, for bad distortion cards
        reason = " ".join(str(error).split())
        warnings.warn(f"the header's WCS is unusable and was left out: {reason}", stacklevel=2)
        return None


def _pixel_size(wcs: Any) -> dict[str, Any]:
    if wcs is None or wcs.naxis < 2:
        return {}
    units = [str(unit) for unit in wcs.wcs.cunit]
    count = 3 if units == units[:1] * 3 else 2
    if units[0] != units[1]:
        return {}
    return pixel_size(tuple(proj_plane_pixel_scales(wcs)[:count][::-1]), units[0])


def write(path: Path, pixels: NDArray[Any], metadata: Metadata) -> None:
    if metadata.axes.endswith("C"):
        raise FileProblem("FITS has no channels; write a .tif, or a cube with channels first")
    # Neither type exists in FITS, and both widen exactly.
    widened = {"bool": np.uint8, "float16": np.float32}.get(pixels.dtype.name, pixels.dtype)
    pixels = pixels.astype(widened, copy=False)
    with _without_remarks():
        # A WCS with distortion tables takes extensions as well as cards.
        world = [] if metadata.wcs is None else metadata.wcs.to_fits(relax=True)
        if metadata.header is not None:
            header = metadata.header.copy()
            stored = [header[f"NAXIS{axis}"] for axis in range(header["NAXIS"], 0, -1)]
            pixels = pixels.reshape(stored)
            header.strip()
            for key in _STALE:
                header.remove(key, ignore_missing=True, remove_all=True)
        elif world:
            header = world[0].header
        else:
            header = fits.Header()
            for axis, step in enumerate(reversed(metadata.spacing or ()), 1):
                header[f"CDELT{axis}"], header[f"CUNIT{axis}"] = step, metadata.unit
        if path.suffix.lower() == ".fz":
            # Astropy's default, Rice, rounds floats.
            packed = fits.CompImageHDU(pixels, header, compression_type="GZIP_2", quantize_level=0)
            images = [fits.PrimaryHDU(), packed]
        else:
            images = [fits.PrimaryHDU(pixels, header)]
    # Astropy compresses by the name's ending, in lower case only.
    lower = path.with_name(path.name.lower())
    fits.HDUList([*images, *world[1:]]).writeto(lower, output_verify="silentfix+ignore")
    lower.replace(path)
