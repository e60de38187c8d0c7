"""Reading images, the same way for every format."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _validate
from .formats import FileProblem, as_path, format_of, handler
from .metadata import Metadata, Opened

MAX_PIXELS = 2**31
"""The most values (pixels times channels) that a file may claim, unless the caller allows more."""

# For each EXIF orientation: whether to swap rows with columns, and then which axes to reverse.
_TURNS = {
    2: (False, "X"),
    3: (False, "YX"),
    4: (False, "Y"),
    5: (True, ""),
    6: (True, "X"),
    7: (True, "YX"),
    8: (True, "Y"),
}


def read_image(
    path: str | os.PathLike[str], *, index: int | None = None, max_pixels: int = MAX_PIXELS
) -> NDArray[Any]:
    """Read an image: every plane, at full precision, upright, with 0 as black and channels last.

    Parameters
    ----------
    path : str or path
        A TIFF, PNG, JPEG, GIF, BMP, WebP, Netpbm, FITS, ``.npy`` or ``.npz`` file. The name's
        ending says which. FITS needs the ``astro`` extra.
    index : int, optional
        Which image of several, from 0: a FITS HDU, a TIFF series or an array of an ``.npz``.
        For FITS the default is the first that holds an image.
    max_pixels : int
        A file whose header claims more values than this is refused before it is decoded.

    Returns
    -------
    ndarray
        C-ordered, in native byte order. A palette is replaced by its colours.

    Raises
    ------
    ValueError
        If the file is cut off, damaged, too large, or not what its name says.

    See Also
    --------
    read_metadata, read_mask, write_image

    Examples
    --------
    >>> import numpy as np, pathlib, tempfile, treemorph as tm
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "ramp.png")
    ...     tm.write_image(path, np.array([[0, 300, 60000]], np.uint16))
    ...     tm.read_image(path)
    array([[    0,   300, 60000]], dtype=uint16)
    """
    return read_with_metadata(path, index=index, max_pixels=max_pixels)[0]


def read_metadata(path: str | os.PathLike[str], *, index: int | None = None) -> Metadata:
    """Read an image's shape, type, axes, pixel size and WCS, without decoding its pixels.

    Parameters
    ----------
    path, index
        As for `read_image`.

    Examples
    --------
    >>> import numpy as np, pathlib, tempfile, treemorph as tm
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "stack.tif")
    ...     tm.write_image(path, np.zeros((5, 8, 8), np.uint8), spacing=(2, 0.5, 0.5), unit="um")
    ...     metadata = tm.read_metadata(path)
    >>> metadata.axes, metadata.spacing, metadata.unit
    ('ZYX', (2.0, 0.5, 0.5), 'um')
    """
    with _open(path, index) as opened:
        return _upright_metadata(opened)


def read_with_metadata(
    path: str | os.PathLike[str], *, index: int | None = None, max_pixels: int = MAX_PIXELS
) -> tuple[NDArray[Any], Metadata]:
    """Return what `read_image` and `read_metadata` do, opening the file once."""
    limit = _validate.integer(max_pixels, "max_pixels", minimum=1)
    with _open(path, index) as opened:
        stored = opened.metadata
        if math.prod(stored.shape) > limit:
            raise FileProblem(
                f"its header claims {' x '.join(map(str, stored.shape))} pixels, "
                f"over the limit of {limit:,} (`max_pixels`)"
            )
        pixels = opened.decode().reshape(stored.shape)
        if opened.orientation in _TURNS:
            swap, reverse = _TURNS[opened.orientation]
            rows = stored.axes.index("Y")
            pixels = pixels.swapaxes(rows, rows + 1) if swap else pixels
            pixels = np.flip(pixels, tuple(stored.axes.index(axis) for axis in reverse))
        return np.require(pixels, stored.dtype, ["C", "A", "W"]), _upright_metadata(opened)


@contextmanager
def _open(path: str | os.PathLike[str], index: int | None) -> Iterator[Opened]:
    """Open a file, and turn whatever its library raises into one line that names it."""
    file = as_path(path)
    if index is not None:
        index = _validate.integer(index, "index", minimum=0)
    with file.open("rb") as stream:
        if not stream.read(1):
            raise ValueError(f"{file}: the file is empty")
    try:
        format = format_of(file)
        if index and format.name not in ("TIFF", "FITS", "NPZ"):
            raise FileProblem(f"`index` is {index}, but a {format.name} file holds one image")
        module = handler(format)
        with module.open_image(file, format.name, index) as opened:
            metadata = opened.metadata
            if metadata.dtype.kind not in "buif":
                raise FileProblem(f"it holds {metadata.dtype} values, not real numbers")
            if min(metadata.shape, default=0) < 1:
                raise FileProblem(f"it holds no image: the shape is {metadata.shape}")
            yield opened
    except FileProblem as problem:
        raise ValueError(f"{file}: {problem}") from None
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # Decoders raise anything from KeyError to zlib.error.
        detail = " ".join(str(error).split())[:120] or type(error).__name__
        raise ValueError(
            f"{file}: cut off, damaged or not a {format.name} file ({detail})"
        ) from error


def _upright_metadata(opened: Opened) -> Metadata:
    metadata = opened.metadata
    if opened.orientation not in _TURNS or not _TURNS[opened.orientation][0]:
        return metadata
    shape, spacing, rows = list(metadata.shape), metadata.spacing, metadata.axes.index("Y")
    shape[rows], shape[rows + 1] = shape[rows + 1], shape[rows]
    spacing = spacing and (*spacing[:-2], spacing[-1], spacing[-2])
    return replace(metadata, shape=tuple(shape), spacing=spacing)
