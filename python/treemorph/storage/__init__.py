"""Trees and models in files that are safe to share."""

import os
from typing import Any

from ..io import replacing
from ..io.formats import as_path
from . import _archive, _objects

__all__ = ["load", "save"]


def save(obj: Any, path: str | os.PathLike[str]) -> None:
    """Write a `Tree`, a fitted `HiddenMarkovTree` or a fitted `RegionMerger` to a file.

    The file is an ``.npz`` archive of arrays with a JSON header, and holds no pickle. It replaces
    an earlier one only once it is whole.

    Examples
    --------
    >>> import pathlib, tempfile, treemorph as tm
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     tm.save(tm.max_tree([0, 2, 2, 1]), pathlib.Path(folder, "tree.npz"))
    ...     tm.load(pathlib.Path(folder, "tree.npz")).level
    array([0, 1, 2])
    """
    description, arrays = _objects.describe(obj)
    with replacing(as_path(path)) as draft:
        _archive.write(draft, description, arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote. Nothing in the file is run, and all of it is checked.

    Raises
    ------
    ValueError
        If the file is damaged, was not written by `save`, or has a newer format.
    """
    file = as_path(path)
    with file.open("rb") as stream:
        try:
            return _objects.restore(*_archive.read(stream))
        except _archive.Unreadable as problem:
            raise ValueError(f"{file}: {problem}") from None
        except (ImportError, MemoryError):
            raise
        except Exception as error:  # Parsers raise anything from KeyError to RecursionError.
            detail = " ".join(str(error).split())[:160] or type(error).__name__
            raise ValueError(f"{file}: damaged, or not written by save ({detail})") from error
