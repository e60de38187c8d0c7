"""CSV tables in which text stays text."""

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ._messages import printable

Row = Mapping[str, Any]


def write_csv(path: Path, table: Iterable[Row] | Mapping[str, Iterable[Any]]) -> None:
    """Write rows, or a mapping of columns, with a header."""
    if isinstance(table, Mapping):
        names, rows = list(table), zip(*table.values(), strict=True)
    else:
        records = list(table)
        names = list(dict.fromkeys(name for record in records for name in record))
        rows = zip(*([record.get(name) for record in records] for name in names), strict=True)
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream, quoting=csv.QUOTE_MINIMAL)
        writer.writerow(map(_cell, names))
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if not isinstance(value, str | Path):
        return value
    text = printable(str(value))
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
