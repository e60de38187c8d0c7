"""Which format a file's name stands for, and which module handles it.

Each such module has ``open_image(path, format, index)``, a context manager that reads the header
and yields an ``Opened``, and ``write(path, pixels, metadata)``.
"""

import importlib
import os
import threading
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from .. import _validate


class Format(NamedTuple):
    """A file format."""

    name: str
    module: str
    suffixes: tuple[str, ...]


class FileProblem(ValueError):
    """Why a file can't be read or written. The caller adds the file's name."""


_FITS = tuple(
    suffix + packing
    for suffix in (".fits", ".fit", ".fts")
    for packing in ("", ".gz", ".bz2", ".fz")
)
FORMATS = (
    Format("TIFF", "_tiff", (".tif", ".tiff", ".ome.tif", ".ome.tiff", ".btf", ".lsm", ".stk")),
    Format("PNG", "_png", (".png",)),
    Format("JPEG", "_pillow", (".jpg", ".jpeg", ".jpe", ".jfif")),
    Format("GIF", "_pillow", (".gif",)),
    Format("BMP", "_pillow", (".bmp",)),
    Format("WebP", "_pillow", (".webp",)),
    Format("Netpbm", "_netpbm", (".pbm", ".pgm", ".ppm", ".pnm")),
    Format("FITS", "_fits", (*_FITS, ".fz")),
    Format("NPY", "_numpy", (".npy",)),
    Format("NPZ", "_numpy", (".npz",)),
)
_BY_SUFFIX = {suffix: format for format in FORMATS for suffix in format.suffixes}
READABLE = frozenset(_BY_SUFFIX)
"""The file name endings that `read_image` knows, in lower case."""

# Two threads that enter a large package at different modules can see it half imported.
_importing = threading.Lock()


def split_name(path: str | os.PathLike[str]) -> tuple[str, str]:
    """Split a file's name into its stem and its ending, which may be double.

    Examples
    --------
    >>> from treemorph.io import split_name
    >>> split_name("night/m13.r.FITS.gz")
    ('m13.r', '.FITS.gz')
    """
    file = Path(path)
    double = "".join(file.suffixes[-2:])
    suffix = double if double.lower() in READABLE else file.suffix
    return file.name.removesuffix(suffix), suffix


def format_of(path: Path) -> Format:
    """Return the format that the name's ending stands for."""
    suffix = split_name(path)[1].lower()
    if suffix not in READABLE:
        known = ", ".join(format.suffixes[0] for format in FORMATS)
        raise FileProblem(f"the name doesn't end like a known image format ({known})")
    return _BY_SUFFIX[suffix]


def handler(format: Format) -> ModuleType:
    """Import the module for a format, and with it that format's library."""
    with _importing:
        if format.name == "FITS":
            _validate.require("astropy", extra="astro")
        return importlib.import_module(f".{format.module}", __package__)


def as_path(path: object) -> Path:
    """Check a ``path`` argument."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"`path` must be a file name, got {type(path).__name__}")
    return Path(path)
