"""PBM, PGM and PPM, through netpbmfile, which neither rescales nor cuts 16-bit values."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import netpbmfile
import numpy as np
from numpy.typing import NDArray

from .formats import FileProblem
from .metadata import Metadata, Opened, as_picture, picture

_BITMAPS = ("P1", "P4")


@contextmanager
def open_image(path: Path, format: str, index: int | None) -> Iterator[Opened]:
    with netpbmfile.NetpbmFile(path) as file:
        size = file.width, file.height
        metadata = picture(
            format, file.frames, size, file.depth, file.dtype.type, header=file.maxval
        )
        # In a bitmap, 1 is ink.
        is_bitmap = file.magicnumber in _BITMAPS
        yield Opened(metadata, lambda: ~file.asarray() if is_bitmap else file.asarray())


def write(path: Path, pixels: NDArray[Any], metadata: Metadata) -> None:
    suffix = path.suffix.lower()
    is_bitmap = pixels.dtype == np.bool_ and suffix in (".pbm", ".pnm")
    values = as_picture(pixels, metadata, bits=16)
    if metadata.channels not in {".ppm": (3,), ".pnm": (1, 3)}.get(suffix, (1,)):
        raise FileProblem(f"{suffix} can't hold {metadata.channels} channel(s); write a .png")
    if suffix == ".pbm" and not is_bitmap:
        raise FileProblem(".pbm holds booleans only; write a .pgm")
    if is_bitmap and metadata.channels == 1:
        netpbmfile.imwrite(path, ~pixels, magicnumber="P4", maxval=1)
        return
    white = metadata.header
    if white is None or np.min_scalar_type(white) != values.dtype or values.max() > white:
        white = np.iinfo(values.dtype).max
    netpbmfile.imwrite(path, values, magicnumber="P5" if values.ndim == 2 else "P6", maxval=white)
