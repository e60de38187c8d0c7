"""NumPy's .npy and .npz files. Pickled objects are never loaded."""

import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from .formats import FileProblem
from .metadata import Metadata, Opened, guess_axes


@contextmanager
def open_image(path: Path, format: str, index: int | None) -> Iterator[Opened]:
    with ExitStack() as stack:
        stream: IO[bytes] = stack.enter_context(path.open("rb"))
        member = None
        if format == "NPZ":
            archive = stack.enter_context(zipfile.ZipFile(stream))
            names = archive.namelist()
            if (len(names) != 1) if index is None else (index >= len(names)):
                raise FileProblem(f"it holds {len(names)} arrays; pick one with `index`")
            member = names[index or 0]
            stream = stack.enter_context(archive.open(member))
        is_first_version = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, _, dtype = read_header(stream)
        stream.seek(0)
        axes = guess_axes(shape)
        rgb = axes.endswith("C") and shape[-1] == 3
        metadata = Metadata(format, shape, dtype.newbyteorder("="), axes, rgb, header=member)
        yield Opened(metadata, lambda: npy.read_array(stream, allow_pickle=False))


def write(path: Path, pixels: NDArray[Any], metadata: Metadata) -> None:
    with ExitStack() as stack:
        stream: IO[bytes] = stack.enter_context(path.open("wb"))
        if metadata.format == "NPZ":
            # np.savez takes names as keywords, and so can't write an array called "file".
            archive = stack.enter_context(zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED))
            member = metadata.header or "arr_0.npy"
            stream = stack.enter_context(archive.open(member, "w", force_zip64=True))
        np.save(stream, pixels)
