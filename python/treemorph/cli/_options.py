"""The options that commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class _Option(click.Option):
    """Leaves a number's range out of the help, where it is only noise."""

    def get_help_extra(self, ctx: click.Context) -> click.types.OptionHelpExtra:
        extra = super().get_help_extra(ctx)
        extra.pop("range", None)
        return extra


def option(*names: str, **settings: Any) -> Decorator:
    """Like `click.option`."""
    return click.option(*names, cls=_Option, **settings)


def _together(*decorators: Decorator) -> Decorator:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


input_options = _together(
    # An unreadable input is one failure among the batch's, not a reason to refuse the batch.
    click.argument(
        "inputs", nargs=-1, required=True, type=click.Path(readable=False, path_type=Path)
    ),
    option("-r", "--recursive", is_flag=True, help="Also look in subfolders."),
    option(
        "--index",
        type=click.IntRange(min=0),
        metavar="N",
        help="Which FITS HDU, TIFF series or .npz array to read, from 0.",
    ),
)

output_options = _together(
    option(
        "-o",
        "--output",
        required=True,
        type=click.Path(file_okay=False, writable=True, path_type=Path),
        metavar="FOLDER",
        help="Where the results go. It is made if needed.",
    ),
    option("--overwrite", is_flag=True, help="Replace files that exist."),
    option("--resume", is_flag=True, help="Skip the inputs that an earlier run finished."),
    option(
        "-j",
        "--jobs",
        type=click.IntRange(-1024, 1024),
        metavar="N",
        help="Threads, and so images in memory at once.  [default: all cores]",
    ),
    option(
        "--max-pixels",
        type=click.IntRange(min=1),
        metavar="N",
        help="Refuse larger images.  [default: 2^31]",
    ),
    option("-q", "--quiet", is_flag=True, help="Show errors and warnings only."),
)

channel_option = option(
    "--channel",
    type=click.IntRange(min=0),
    metavar="N",
    help="Which channel, from 0.  [default: the luma of RGB]",
)

tree_options = _together(
    option(
        "--tree",
        type=click.Choice(["max", "min", "shapes"]),
        help="Work on bright components (max), dark ones (min) or both (shapes).  [default: max]",
    ),
    option(
        "--connectivity",
        type=click.IntRange(1, 3),
        metavar="N",
        help="1 joins pixels across faces only.  [default: all neighbours]",
    ),
    option("--per-plane", is_flag=True, help="Treat a stack as 2-D images, not as a volume."),
)
