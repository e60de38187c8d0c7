"""``treemorph simplify``."""

from __future__ import annotations

from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from ._batch import Batch, Job, Row, batch_options
from ._images import NO_DATA, is_blank, label_suffix, separate_images, split_alpha
from ._options import FILE, option

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ..merging import RegionMerger

VIDEO_SUFFIXES = (
    ".avi",
    ".m4v",
    ".mkv",
    ".mov",
    ".mp4",
    ".mpeg",
    ".mpg",
    ".mts",
    ".ogv",
    ".webm",
    ".wmv",
)


@click.command("simplify")
@option(
    "--mask",
    type=FILE,
    help="Learn from this mask of an object, bright on dark, in the first image or frame.",
)
@option("--fit-on", type=FILE, help="The image or video that --mask belongs to, if another.")
@option(
    "--method",
    type=click.Choice(["learned", "paper"]),
    default="learned",
    show_default=True,
    help="What to fit to --mask.",
)
@option("--model", type=FILE, help="Apply a RegionMerger that treemorph.save has written.")
@option("--regions", type=click.IntRange(min=1), help="Stop at this many regions.")
@option("--bias", type=float, help="Above 0 gives fewer regions, below 0 more; try 0.5.")
@option(
    "--min-area",
    type=click.IntRange(min=1),
    metavar="PIXELS",
    help="The smallest region.  [default: a thousandth of the image]",
)
@batch_options(more_suffixes=VIDEO_SUFFIXES)
def command(
    batch: Batch,
    mask: Path | None,
    fit_on: Path | None,
    method: Literal["learned", "paper"],
    model: Path | None,
    regions: int | None,
    bias: float | None,
    min_area: int | None,
) -> None:
    """Merge an image's pixels into a few regions that follow its objects.

    INPUTS are images, videos, or folders of them. Each gives NAME_painted, with one colour per
    region, NAME_labels and NAME_outlines; regions.csv counts the regions. Without --mask or
    --model, a model for photographs is used. The planes of a stack are simplified one by one.

    \b
    Examples:
      treemorph simplify photos/ -o simple/
      treemorph simplify clip.mp4 -o simple/ --mask first_frame_mask.png
    """
    if mask is None and (fit_on is not None or method == "paper"):
        raise click.UsageError("--fit-on and --method paper need --mask")
    if mask is not None and model is not None:
        raise click.UsageError("give either --mask, to fit a model, or --model, to apply one")

    from ..io import read_mask
    from ..merging import RegionMerger
    from ..storage import load

    merger: object = RegionMerger.pretrained() if mask is None else RegionMerger(method)
    if model is not None:
        merger = load(model)
    if not isinstance(merger, RegionMerger):
        raise ValueError(f"{model} holds a {type(merger).__name__}, not a RegionMerger")
    given = {"bias": bias, "min_area": min_area, "n_jobs": batch.jobs, "channel_axis": -1}
    merger.set_params(**{name: value for name, value in given.items() if value is not None})
    if mask is not None:
        # A mask is often saved beside its images, and must not be taken for the first of them.
        batch.sources = [source for source in batch.sources if source.resolve() != mask.resolve()]
        if not batch.sources:
            raise click.UsageError("INPUTS holds nothing but the mask")
        source, marked = fit_on or batch.sources[0], read_mask(mask)
        image, valid = _first_image(batch, source)
        if marked.shape != image.shape[:2]:
            raise ValueError(
                f"{mask} has shape {marked.shape}, but {source} has {image.shape[:2]}; "
                "name the mask's own image with --fit-on"
            )
        if marked.all() or not marked.any():
            raise ValueError(f"{mask} has only one class; it must mark object and background")
        merger.fit(image, marked, valid)

    def work(job: Job) -> list[Row]:
        own = copy(merger).set_params(n_jobs=job.threads)
        simplify = _simplify_video if _is_video(job.source) else _simplify_image
        counts = simplify(job, own, regions)
        return [{"frame": frame, "regions": count} for frame, count in enumerate(counts)]

    batch.run(work, summary="regions.csv")


def _is_video(source: Path) -> bool:
    return source.suffix.lower() in VIDEO_SUFFIXES


def _with_channels(plane: NDArray[Any]) -> NDArray[Any]:
    return plane.reshape(*plane.shape[:2], -1)


def _first_image(batch: Batch, source: Path) -> tuple[NDArray[Any], NDArray[Any] | None]:
    if _is_video(source):
        from ..video import read_frames

        for frame in read_frames(source):
            return frame, None
        raise ValueError(f"{source} has no frames")
    image, metadata = batch.read(source)
    bands, valid = split_alpha(image, metadata)
    first = separate_images(metadata, per_plane=True)[0]
    return _with_channels(bands[first]), None if valid is None else valid[first]


def _simplify_image(job: Job, merger: RegionMerger, regions: int | None) -> list[int]:
    import numpy as np

    image, metadata = job.read()
    grid, exact = metadata.geometry(), label_suffix(metadata)
    if len(grid.axes) < 2:
        raise ValueError("it has one dimension, and regions need two")
    is_picture = metadata.format in ("PNG", "JPEG", "BMP", "WebP") and grid.axes == "YX"
    shown = ".png" if is_picture else exact
    job.path(f"_painted{shown}")  # Refuses an existing result before the work, not after.

    bands, valid = split_alpha(image, metadata)
    labels = np.full(grid.shape, -1, dtype=np.int32)
    outlines = np.zeros(grid.shape, dtype=np.uint8)
    counts = []
    for at in separate_images(metadata, per_plane=True):
        plane, counted = _with_channels(bands[at]), None if valid is None else valid[at]
        if not is_blank(plane[..., 0], counted):
            result = merger.simplify(plane, counted, n_regions=regions)
            bands[at] = result.painted.reshape(bands[at].shape)
            labels[at], outlines[at] = result.labels, result.outlines * 255
        counts.append(int(labels[at].max()) + 1)
    if not any(counts):
        raise ValueError(NO_DATA)
    job.write_image(f"_painted{shown}", image, metadata)
    job.write_image(f"_labels{exact}", labels, grid)
    job.write_image(f"_outlines{shown}", outlines, grid)
    return counts


def _simplify_video(job: Job, merger: RegionMerger, regions: int | None) -> list[int]:
    import numpy as np
    import tifffile
    from tqdm import tqdm

    from ..video import frame_rate, read_frames, writing

    rate, counts = frame_rate(job.source), []
    with (
        writing(job.path("_painted.mkv"), rate) as paint,
        writing(job.path("_outlines.mkv"), rate) as outline,
        tifffile.TiffWriter(job.path("_labels.tif"), bigtiff=True) as pages,
    ):
        results = merger.iter_simplify(read_frames(job.source), n_regions=regions)
        for result in tqdm(
            results, job.name, unit="frame", leave=False, disable=job.batch.quiet or None
        ):
            paint(result.painted)
            outline(result.outlines * np.uint8(255))
            pages.write(result.labels, photometric="minisblack", compression="zlib", metadata=None)
            counts.append(int(result.labels.max()) + 1)
    return counts
