"""``treemorph filter``."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from ._batch import Batch, Job, batch_options
from ._images import is_blank, separate_images, split_alpha
from ._options import Decorator, option, tree_options

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ..io import Metadata
    from ..tree import Tree

Bounds = tuple[tuple[str, float], ...]

# Formats that would lose the result, or that only a microscope writes.
_BECOMES = dict.fromkeys((".jpg", ".jpeg", ".jpe", ".jfif"), ".png") | {
    ".lsm": ".tif",
    ".stk": ".tif",
}


def _bound(flag: str, side: str) -> Decorator:
    help = f"Remove the components where an attribute is {side}. Repeatable."
    return option(
        flag, side, type=(str, float), multiple=True, metavar="ATTRIBUTE VALUE", help=help
    )


@click.command("filter")
@option(
    "--min-area",
    type=click.IntRange(min=1),
    metavar="PIXELS",
    help="Remove the components that are smaller.",
)
@_bound("--min", "lower")
@_bound("--max", "higher")
@option(
    "--rule",
    type=click.Choice(["direct", "min", "max", "subtractive", "viterbi"]),
    default="direct",
    show_default=True,
    help="What happens to a component that passes, inside one that doesn't.",
)
@tree_options
@batch_options()
def command(
    batch: Batch,
    min_area: int | None,
    lower: Bounds,
    higher: Bounds,
    rule: str,
    tree: str | None,
    connectivity: int | None,
    per_plane: bool,
) -> None:
    """Remove components by size, shape or contrast.

    INPUTS are image files, or folders of them. Each result has its input's name, format, type,
    pixel size and WCS; JPEG becomes PNG. Channels and time points are filtered one by one.

    \b
    Examples:
      treemorph filter raw/ -o clean/ --min-area 64
      treemorph filter cells.tif -o out/ --tree min --min height 20
    """
    if min_area is None and not lower and not higher:
        raise click.UsageError("say what to remove, with --min-area, --min or --max")

    import numpy as np

    from ..component_trees import max_tree, min_tree
    from ..filters import area_closing, area_opening
    from ..hierarchies import tree_of_shapes

    if any(np.isnan(value) for _, value in lower + higher):
        raise click.UsageError("--min and --max take a number, not NaN")
    build = {"max": max_tree, "min": min_tree, "shapes": tree_of_shapes}[tree or "max"]

    def filter_grey(
        grey: NDArray[Any], valid: NDArray[np.bool_] | None, threads: int
    ) -> NDArray[Any]:
        if min_area is not None and not lower and not higher and tree != "shapes":
            by_area = area_closing if tree == "min" else area_opening
            return by_area(grey, min_area, connectivity, valid, threads, volume=True)
        nodes = build(grey, connectivity, valid, threads, volume=True)
        keep = nodes["area"] >= (min_area or 0)
        for name, value in lower:
            keep &= _scalar(nodes, name) >= value
        for name, value in higher:
            keep &= _scalar(nodes, name) <= value
        return nodes.filter(keep, rule)

    def work(job: Job) -> None:
        job.path("")  # Refuses an existing result before the work, not after.
        image, metadata = job.read()
        _refuse_to_replace_by_a_part(job, metadata)
        _filter_in_place(image, metadata, per_plane, partial(filter_grey, threads=job.threads))
        try:
            job.write_image("", image, metadata)
        except ValueError:
            # An animation, or a GIF with too many colours now. TIFF holds whatever was read.
            job.write_image(".tif", image, metadata)
            note = f"written as {job.name}.tif, since {metadata.format} can't hold the result"
            warnings.warn(note, stacklevel=1)

    batch.run(work, naming=lambda stem, suffix: stem + _BECOMES.get(suffix.lower(), suffix))


def _refuse_to_replace_by_a_part(job: Job, metadata: Metadata) -> None:
    target = job.batch.output / job.name
    if not (target.exists() and target.samefile(job.source)):
        return
    is_part = job.batch.index is not None
    if metadata.format == "FITS":
        from ..io._fits import holds_several

        is_part = holds_several(job.source)
    if is_part:
        raise ValueError("replacing it would lose its other parts; choose another output folder")


def _filter_in_place(
    image: NDArray[Any],
    metadata: Metadata,
    per_plane: bool,
    filter_grey: Callable[..., NDArray[Any]],
) -> None:
    bands, valid = split_alpha(image, metadata)
    if bands.ndim == len(metadata.geometry().shape):
        bands = bands[..., None]
    for where in separate_images(metadata, per_plane=per_plane):
        for band in range(bands.shape[-1]):
            grey = bands[where][..., band]
            counted = None if valid is None else valid[where]
            if is_blank(grey, counted):
                continue
            filtered = filter_grey(grey, counted)
            grey[...] = filtered
            if filtered.dtype != grey.dtype and (grey != filtered).any():
                raise ValueError(f"the result doesn't fit {grey.dtype}; choose another --rule")


def _scalar(tree: Tree, name: str) -> NDArray[Any]:
    if tree[name].ndim > 1:
        raise ValueError(f"{name} has several values a node, so it can't be a --min or --max")
    return tree[name]
