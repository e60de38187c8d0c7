"""The container: a ZIP archive of one JSON header and some ``.npy`` arrays.

Nothing is compressed, so a file can never make its reader allocate more than its own size.
"""

import json
import math
import os
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from .. import _core

VERSION = 1
HEADER = "treemorph.json"

Arrays = dict[str, NDArray[Any]]


class Unreadable(ValueError):
    """A sound file that is not for us."""


def write(path: Path, description: Any, arrays: Arrays) -> None:
    """Write an archive. The same object always gives the same bytes."""
    header = {"version": VERSION, "written_by": _core.__version__, "object": description}
    with path.open("wb") as stream:
        with zipfile.ZipFile(stream, "w") as archive:
            archive.writestr(zipfile.ZipInfo(HEADER), json.dumps(header, indent=1, allow_nan=False))
            for name, array in arrays.items():
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)
        stream.flush()
        os.fsync(stream.fileno())


def read(stream: IO[bytes]) -> tuple[Any, Arrays]:
    """Return the description of the object in an archive, and its arrays."""
    size = stream.seek(0, os.SEEK_END)
    with zipfile.ZipFile(stream) as archive:
        members = archive.infolist()
        if HEADER not in archive.namelist():
            raise Unreadable("not written by save; for an archive of images, use read_image")
        if any(member.compress_type != zipfile.ZIP_STORED for member in members):
            raise Unreadable("damaged or repacked: its members must not be compressed")
        if sum(max(member.file_size, member.compress_size) for member in members) > size:
            raise ValueError("its members claim more bytes than it has")
        header = json.loads(archive.read(HEADER))
        if header["version"] != VERSION:
            raise Unreadable(
                f"its format is version {header['version']!r:.20}, but this treemorph reads "
                f"version {VERSION}; upgrade treemorph"
            )
        arrays = {
            member.filename.removesuffix(".npy"): _array(archive, member, size)
            for member in members
            if member.filename != HEADER
        }
    return header["object"], arrays


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo, longest: int) -> NDArray[Any]:
    with archive.open(member) as stream:
        # NumPy would allocate whatever the header claims, before any checksum is seen.
        np.lib.format.read_magic(stream)
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        if (
            dtype.kind not in "buif"
            or not all(0 <= side <= longest for side in shape)
            or math.prod(shape) * dtype.itemsize != member.file_size - stream.tell()
        ):
            raise ValueError(f"{member.filename} is not the array of numbers that it claims to be")
    with archive.open(member) as stream:
        array = np.lib.format.read_array(stream, allow_pickle=False)
    if dtype.kind == "b":
        return array.view(np.uint8) != 0
    return array.astype(dtype.newbyteorder("="), copy=False)
