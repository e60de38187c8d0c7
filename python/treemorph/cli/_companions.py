"""Pairing each input with a file that goes with it, such as its truth or its mask."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from ._inputs import find_sources

_SEPARATOR = re.compile(r"[-_. ]")
# DRIVE calls a photograph 01_test.tif, and its truth 01_manual1.gif.
_ROLE = re.compile(r"_(test|training)$")


class Companions:
    """The images under ``place``, or that one file, by the input that each is named after."""

    def __init__(self, place: Path, sources: Sequence[Path], option: str) -> None:
        from ..io import split_name

        self._option, self._place = option, place
        if not place.is_dir():
            self._found = {source: [place] for source in sources}
            return
        stems = {source: _ROLE.sub("", split_name(source)[0].casefold()) for source in sources}
        wanted, inputs = set(stems.values()), {source.resolve() for source in sources}
        exact: dict[str, list[Path]] = defaultdict(list)
        longer: dict[str, list[Path]] = defaultdict(list)
        for path in find_sources([place], recursive=True):
            stem = split_name(path)[0].casefold()
            starts = [stem[: cut.start()] for cut in _SEPARATOR.finditer(stem)]
            # eye_2_mask.png belongs to eye_2.png, also beside an eye.png.
            owner = next((start for start in [stem, *starts[::-1]] if start in wanted), None)
            if owner is not None and path.resolve() not in inputs:
                (exact if owner == stem else longer)[owner].append(path)
        self._found = {}
        namesakes = Counter(stems.values())
        for source, stem in stems.items():
            paths = exact[stem] or longer[stem]
            if len(paths) > 1 or namesakes[stem] > 1:
                paths = [path for path in paths if path.parent.name == source.parent.name] or (
                    paths if namesakes[stem] == 1 else []
                )
            self._found[source] = paths

    def of(self, source: Path) -> Path:
        """Return the one file that goes with ``source``."""
        paths = self._found[source]
        if not paths:
            raise ValueError(
                f"{self._option} has no image for it in {self._place}; name one after it, in a "
                "subfolder named like its own if other inputs have the same name"
            )
        if len(paths) > 1:
            raise ValueError(f"{self._option} has several images for it: {paths[0]}, {paths[1]}")
        return paths[0]
