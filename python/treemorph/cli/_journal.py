"""The record that a command keeps in its output folder of what it has written there.

It is a hidden file with a JSON object per line, and only grows. A later line about an output takes
the place of an earlier one.
"""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple


class Entry(NamedTuple):
    """One input's finished work."""

    name: str
    source: str
    """Relative to the output folder, so that the two can move together."""
    stamp: list[int]
    """The input's size and time of change."""
    settings: dict[str, Any]
    outputs: list[str]
    rows: list[dict[str, Any]]


class Journal:
    """What one command has written to one folder."""

    def __init__(self, folder: Path, command: str) -> None:
        self.folder = folder
        self.entries: dict[str, Entry] = {}
        self._digests: dict[str, str] = {}
        self._path = folder / f".treemorph-{command}.jsonl"
        self._resolved = folder.resolve()
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            # A line is empty, or was cut short by a power cut: then its work is not known as done.
            with suppress(ValueError, TypeError):
                self._take(json.loads(line))

    @classmethod
    def origins_in(cls, folder: Path) -> dict[str, Path | None]:
        """Map each file that any command wrote to a folder to its input, if it had just one."""
        origins: dict[str, Path | None] = {}
        for path in folder.glob(".treemorph-*.jsonl"):
            journal = cls(folder, path.stem.removeprefix(".treemorph-"))
            origins |= dict.fromkeys(journal._digests)
            for entry in journal.entries.values():
                origins |= dict.fromkeys(entry.outputs, place(journal._resolved / entry.source))
        return origins

    def key(self, source: Path) -> str:
        """Return the `Entry.source` of a file."""
        found = place(source)
        is_same_drive = found.anchor == self._resolved.anchor
        return os.path.relpath(found, self._resolved) if is_same_drive else str(found)

    def is_complete(self, entry: Entry) -> bool:
        """Tell whether all of an entry's outputs are there."""
        return all((self.folder / name).is_file() for name in entry.outputs)

    def is_untouched(self, name: str) -> bool:
        """Tell whether a file about the whole batch is still as this command wrote it."""
        return name in self._digests and self._digests[name] == digest(self.folder / name)

    def add(self, entry: Entry) -> None:
        """Record an input's outputs."""
        self._append(entry._asdict())

    def add_file(self, draft: Path) -> None:
        """Record a file about the whole batch."""
        self._append({"file": draft.name, "sha256": digest(draft)})

    def _append(self, record: dict[str, Any]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._path.open("a", encoding="ascii") as stream:
            # The leading newline keeps this record apart from one that was cut short.
            stream.write("\n" + json.dumps(record))
        self._take(record)

    def _take(self, record: dict[str, Any]) -> None:
        if "sha256" in record:
            self._digests[record["file"]] = record["sha256"]
        else:
            entry = Entry(**record)
            self.entries[entry.name] = entry


def place(path: Path) -> Path:
    """Return where a file is, however it was reached. A link counts as a file of its own."""
    return path.parent.resolve() / path.name


def stamp(path: Path) -> list[int]:
    """Return the `Entry.stamp` of a file."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def digest(path: Path) -> str:
    """Return a fingerprint of a file's content."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def plain(value: Any) -> Any:
    """Return a value as it will come back from the journal."""
    return json.loads(
        json.dumps(value, default=lambda odd: odd.tolist() if hasattr(odd, "tolist") else str(odd))
    )
