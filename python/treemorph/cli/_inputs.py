"""Finding a batch's input files, and giving each a name of its own for its outputs."""

import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path

from ._journal import Journal, place

Naming = Callable[[str, str], str]
"""Makes an output name from an input's stem and ending."""


def find_sources(
    inputs: Iterable[Path], *, recursive: bool, more_suffixes: Collection[str] = ()
) -> Iterator[Path]:
    """List the given files and the images in the given folders, each once.

    A path that doesn't exist, or a folder without images, is listed as it is, to fail in turn.
    """
    from ..io import READABLE

    suffixes, seen = READABLE | set(more_suffixes), set()
    for given in inputs:
        found = _originals([*_images_in(given, suffixes, recursive)]) if given.is_dir() else []
        for path in found or [given]:
            if place(path) not in seen:
                seen.add(place(path))
                yield path


def _images_in(folder: Path, suffixes: Collection[str], recursive: bool) -> Iterator[Path]:
    from ..io import split_name

    try:
        entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except PermissionError:
        yield folder
        return
    yield from (p for p in entries if split_name(p)[1].lower() in suffixes and not p.is_dir())
    for path in entries if recursive else ():
        if path.is_dir() and not path.is_symlink():
            yield from _images_in(path, suffixes, recursive)


def _originals(paths: list[Path]) -> list[Path]:
    """Leave out what treemorph made from other files of the list, and its saved models."""
    origins = {folder: Journal.origins_in(folder) for folder in {path.parent for path in paths}}
    places = set(map(place, paths)) | {None}

    def is_result(path: Path) -> bool:
        made = origins[path.parent]
        return path.name in made and made[path.name] in places and made[path.name] != place(path)

    return [path for path in paths if not is_result(path)]


def check_is_file(path: Path) -> None:
    """Refuse what `find_sources` could make nothing of."""
    if path.is_dir():
        has_folders = any(entry.is_dir() for entry in path.iterdir())
        raise ValueError("no images in this folder" + has_folders * "; try --recursive")
    path.stat()


def name_outputs(
    sources: Iterable[Path], naming: Naming, earlier: Mapping[Path, str]
) -> dict[Path, str]:
    """Name each source after its stem, adding its ending or folders only to tell it from another.

    A source keeps the name that it had in an ``earlier`` run.
    """
    from ..io import split_name

    order = list(sources)
    # Of the sources that had one name in turn, the last owns it.
    owners = {fold(name): source for source, name in earlier.items()}
    names = {source: earlier[source] for source in owners.values()}
    taken = set(owners)
    waiting = [source for source in order if source not in names]
    level = 0
    while waiting:
        wishes = {}
        for source in waiting:
            stem, suffix = split_name(source)
            wishes[source] = naming(_qualified(source, stem, suffix, level), suffix)
        rivals = Counter(map(fold, wishes.values()))
        exact = Counter(fold(name) for source, name in wishes.items() if name == source.name)
        for source, name in wishes.items():
            key = fold(name)
            # a.png stays a.png, and it is a.jpg, turned into PNG, that has to give way.
            wins = rivals[key] == 1 or (name == source.name and exact[key] == 1)
            if key not in taken and (wins or level > 2 * len(source.absolute().parts)):
                names[source] = name
                taken.add(key)
        waiting = [source for source in waiting if source not in names]
        level += 1
    return {source: names[source] for source in order}


def _qualified(source: Path, stem: str, suffix: str, level: int) -> str:
    """Go through a, a_png, dir_a, dir_a_png, and so on up the folders, and then a_2, a_3."""
    folders = Path(os.path.abspath(source)).parts[1:-1]
    depth, with_suffix = divmod(level, 2)
    if depth > len(folders):
        return f"{stem}_{max(level - 2 * len(source.absolute().parts), 1)}"
    ending = suffix.split(".")[1:] if with_suffix else []
    return "_".join([*folders[len(folders) - depth :], stem, *ending])


def fold(name: str) -> str:
    """Make names equal that are one file on macOS or Windows."""
    return unicodedata.normalize("NFC", name).casefold()
