"""Writing images without loss, and without ever leaving half a file."""

import errno
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _validate
from .formats import FileProblem, as_path, format_of, handler
from .metadata import Metadata, guess_axes, pixel_size

_HOLD_SPACING = ("TIFF", "FITS", "PNG", "BMP")


def write_image(
    path: str | os.PathLike[str],
    image: ArrayLike,
    metadata: Metadata | None = None,
    *,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    unit: str | None = None,
    wcs: Any = None,
) -> None:
    """Write an image so that `read_image` gives the same values back.

    A format that can't hold the values, the pixel size or the WCS is refused; nothing is clipped
    or rounded. The file appears whole or not at all, and replaces one of the same name.

    Parameters
    ----------
    path : str or path
        The ending picks the format. TIFF, FITS and ``.npy`` hold every dtype, and stacks. PNG holds
        integers from 0 to 65,535, and shows booleans as 0 and 255. JPEG is refused.
    image : array_like
        With channels last. The masked pixels of a masked array are written as NaN.
    metadata : Metadata, optional
        From `read_metadata`, for an image of the same size. For a mask or labels, pass
        ``metadata.geometry()``, which leaves out what describes the values.
    axes, spacing, unit, wcs : optional
        As in `Metadata`. They take the place of those in `metadata`.

    Examples
    --------
    >>> import numpy as np, pathlib, tempfile, treemorph as tm
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "depth.tif")
    ...     tm.write_image(path, np.array([[-1.5, 1e9]]), spacing=(0.25, 0.25), unit="mm")
    ...     tm.read_image(path).tolist(), tm.read_metadata(path).spacing
    ([[-1.5, 1000000000.0]], (0.25, 0.25))
    """
    file = as_path(path)
    pixels = _pixels(image)
    described = _describe(pixels, metadata, axes)
    if spacing is not None or unit is not None:
        described = _with_spacing(described, spacing, unit)
    if wcs is not None:
        if getattr(wcs, "naxis", None) not in (2, pixels.ndim):
            raise TypeError("`wcs` must be an astropy.wcs.WCS with the image's axes")
        described = replace(described, wcs=wcs, header=None)
    try:
        format = format_of(file)
        if format.name == "JPEG":
            raise FileProblem("JPEG would change the pixels; write a .png or .tif")
        if described.format != format.name:
            described = replace(described, format=format.name, header=None)
        if described.wcs is not None and format.name != "FITS":
            raise FileProblem(f"{format.name} can't hold a WCS; write a .fits, or leave it out")
        if described.spacing is not None and format.name not in _HOLD_SPACING:
            raise FileProblem(
                f"{format.name} can't hold a pixel size; write a .tif, or leave it out"
            )
        with replacing(file) as draft:
            handler(format).write(draft, pixels, described)
    except FileProblem as problem:
        raise ValueError(f"{file.name}: {problem}") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a place to write a file, which moves to ``path`` if the block ends well.

    The draft has the final name, in a hidden folder, as libraries go by a name's ending.
    """
    if not path.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such folder", str(path.parent))
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        draft.replace(path)


def _pixels(image: ArrayLike) -> NDArray[Any]:
    pixels = _validate.real_array(image, "image")
    if pixels.size == 0 or np.ndim(image) == 0:
        raise ValueError(f"`image` is empty: its shape is {np.shape(image)}")
    if not np.ma.is_masked(image):
        return pixels
    if pixels.dtype.kind != "f":
        raise ValueError("`image` has masked integers, which no file holds; use its filled method")
    return np.where(np.ma.asarray(image).mask, np.nan, pixels)


def _describe(pixels: NDArray[Any], metadata: Metadata | None, axes: str | None) -> Metadata:
    """Fit the caller's description to the pixels, which may have lost or gained channels."""
    if metadata is None:
        metadata = Metadata("", (), pixels.dtype, guess_axes(pixels.shape))
    elif not isinstance(metadata, Metadata):
        raise TypeError(f"`metadata` must come from read_metadata, got {type(metadata).__name__}")
    elif metadata.shape != pixels.shape:
        grid = metadata.geometry()
        if grid.shape not in (pixels.shape, pixels.shape[:-1]):
            raise ValueError(
                f"`metadata` is for an image of shape {metadata.shape}, not {pixels.shape}"
            )
        metadata = replace(grid, axes=grid.axes.ljust(pixels.ndim, "C"))
    if axes is None:
        axes = metadata.axes
    elif not (
        isinstance(axes, str) and len(axes) == pixels.ndim and re.fullmatch("[RITZ]*YXC?|X", axes)
    ):
        raise ValueError(
            f"`axes` must have a letter for each of {pixels.ndim} axes, "
            f"such as 'ZYX' or 'TYXC', got {axes!r}"
        )
    if (metadata.shape, metadata.axes) != (pixels.shape, axes):
        channels = pixels.shape[-1] if axes.endswith("C") else 1
        metadata = replace(metadata, rgb=channels in (3, 4), alpha=channels == 4)
    return replace(metadata, shape=pixels.shape, dtype=pixels.dtype, axes=axes)


def _with_spacing(metadata: Metadata, spacing: object, unit: object) -> Metadata:
    steps = _validate.real_array(metadata.spacing if spacing is None else spacing, "spacing")  # type: ignore[arg-type]
    unit = metadata.unit if unit is None else unit
    if not isinstance(unit, str):
        raise TypeError(f"`unit` must name the unit of `spacing`, such as 'um', got {unit!r}")
    axes = metadata.axes
    if steps.shape == (3,) and "Z" not in axes:
        axes = axes.replace("IY", "ZY")
    fits = steps.shape == (3,) if "Z" in axes and steps.size != 2 else steps.shape == (2,)
    size = pixel_size(tuple(steps), unit) if fits and "Y" in axes else {}
    if not size:
        raise ValueError(
            "`spacing` must be positive lengths along (Y, X), or (Z, Y, X) for a volume, "
            f"in a physical `unit`; got {spacing!r} {unit} for axes {axes}"
        )
    header = None if metadata.format == "FITS" else metadata.header
    return replace(metadata, axes=axes, header=header, **size)
