"""``treemorph info``."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ._inputs import check_is_file, find_sources
from ._messages import EXPECTED, current_source, describe, printable, say
from ._options import input_options

if TYPE_CHECKING:
    from ..io import Metadata


@click.command("info")
@click.option("--header-only", is_flag=True, help="Don't decode the pixels: fast, but no range.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object per file.")
@input_options
def command(
    inputs: tuple[Path, ...], recursive: bool, index: int | None, header_only: bool, as_json: bool
) -> None:
    """Show images' size, type, range, pixel size and WCS.

    INPUTS are image files, or folders of them.
    """
    failed = False
    for source in find_sources(inputs, recursive=recursive):
        current_source.set(source)
        try:
            facts = _facts(source, index, header_only)
        except EXPECTED as error:
            say(f"Error: {describe(error, source)}")
            failed = True
        else:
            click.echo(json.dumps(facts) if as_json else printable(_line(facts)))
    if failed:
        click.get_current_context().exit(1)


def _facts(source: Path, index: int | None, header_only: bool) -> dict[str, Any]:
    import numpy as np

    from ..io import read_metadata, read_with_metadata

    check_is_file(source)
    if header_only:
        return _header_facts(source, read_metadata(source, index=index))
    image, metadata = read_with_metadata(source, index=index)
    finite = image[np.isfinite(image)] if image.dtype.kind == "f" else image
    return _header_facts(source, metadata) | {
        "range": [finite.min().item(), finite.max().item()] if finite.size else None,
        "not_finite": image.size - finite.size,
    }


def _header_facts(source: Path, metadata: Metadata) -> dict[str, Any]:
    return {
        "file": str(source),
        "format": metadata.format,
        "shape": metadata.shape,
        "axes": metadata.axes,
        "dtype": metadata.dtype.name,
        "rgb": metadata.rgb,
        "alpha": metadata.alpha,
        "spacing": metadata.spacing,
        "unit": metadata.unit,
        "wcs": None if metadata.wcs is None else list(metadata.wcs.wcs.ctype),
    }


def _line(facts: dict[str, Any]) -> str:
    parts = [facts["format"], f"{' x '.join(map(str, facts['shape']))} ({facts['axes']})"]
    parts.append(facts["dtype"] + " RGB" * facts["rgb"] + " with alpha" * facts["alpha"])
    if facts.get("range"):
        ends = (f"{end:.6g}" if isinstance(end, float) else int(end) for end in facts["range"])
        parts.append("{} to {}".format(*ends))
    if facts.get("not_finite"):
        parts.append(f"{facts['not_finite']} NaN or infinite")
    if facts["spacing"]:
        parts.append(f"pixel {' x '.join(f'{s:.6g}' for s in facts['spacing'])} {facts['unit']}")
    if facts["wcs"]:
        parts.append(f"WCS {' '.join(facts['wcs'])}")
    return f"{facts['file']}: {', '.join(parts)}"
