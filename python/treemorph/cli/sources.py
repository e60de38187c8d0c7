"""``treemorph sources``: catalogues of astronomical images."""

from __future__ import annotations

import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ._batch import Batch, Job, Row, batch_options
from ._images import to_grey
from ._messages import printable
from ._options import FILE, channel_option, option

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from ..apps.sources import Sources

FORMATS = {"fits": "fits", "ecsv": "ascii.ecsv", "csv": "ascii.csv"}
CHART_INCHES, LEFT_INCHES, BOTTOM_INCHES = 10, 0.75, 0.6

_drawing = threading.Lock()
"""Matplotlib shares its fonts between threads."""


@click.command("sources")
@option(
    "--max-false",
    type=click.FloatRange(0, 1e9, min_open=True),
    metavar="N",
    help="False detections to expect in each frame.  [default: one per million pixels]",
)
@option(
    "--format",
    "table_format",
    type=click.Choice(list(FORMATS)),
    default="fits",
    show_default=True,
    help="The catalogue's format.",
)
@option("--weight", type=FILE, help="An image of inverse variances, for all frames.")
@option("--variance", type=FILE, help="An image of variances, for all frames.")
@option("--valid", type=FILE, help="A mask, bright where pixels count.")
@channel_option
@option(
    "--method",
    type=click.Choice(["default", "paper"]),
    default="default",
    help="'paper' is the published recipe, for comparison only: it depends on the frame's unit.",
)
@option("--chart/--no-chart", default=True, help="Draw a finding chart.  [default: yes]")
@batch_options()
def command(
    batch: Batch,
    max_false: float | None,
    table_format: str,
    weight: Path | None,
    variance: Path | None,
    valid: Path | None,
    channel: int | None,
    method: str,
    chart: bool,
) -> None:
    """Find the stars and galaxies in astronomical images.

    For each frame it writes NAME_catalog.fits, NAME_segmentation.fits with the frame's WCS, and
    NAME_chart.png. sources.csv has one row for each frame.
    """
    if weight and variance:
        raise click.UsageError("give --weight or --variance, not both")
    if max_false is not None and method == "paper":
        raise click.UsageError("--max-false has no meaning with --method paper")
    from .._validate import require
    from ..apps.sources import detect_sources
    from ..io import read_image, read_mask

    require("astropy.table", extra="astro")
    if chart:
        require("matplotlib", extra="astro")
    weights = None if weight is None else read_image(weight)
    variances = None if variance is None else read_image(variance)
    counted = None if valid is None else read_mask(valid)

    def work(job: Job) -> Row:
        catalog_path = job.path(f"_catalog.{table_format}")
        image, metadata = job.read()
        frame, visible = to_grey(image, metadata, channel)
        if frame.ndim > 2:
            raise ValueError(f"it is a stack of shape {frame.shape}; save one plane, or their sum")
        sources = detect_sources(
            frame,
            max_false,
            weight=weights,
            variance=variances,
            valid=_both(counted, visible),
            wcs=metadata.wcs,
            method=method,
            n_jobs=job.threads,
        )
        sources.catalog.write(catalog_path, format=FORMATS[table_format])
        job.write_image("_segmentation.fits", sources.segmentation, metadata.geometry())
        if chart:
            job.write_image("_chart.png", _chart(sources, job.name, metadata.format == "FITS"))
        measured = ("sky", "noise", "correlation", "fwhm")
        return {"sources": len(sources)} | {name: getattr(sources, name) for name in measured}

    batch.run(work, summary="sources.csv")


def _both(first: NDArray[Any] | None, second: NDArray[Any] | None) -> NDArray[Any] | None:
    if first is None or second is None:
        return second if first is None else first
    return first & second


def _chart(sources: Sources, name: str, rows_go_up: bool) -> NDArray[np.uint8]:
    """Draw the finding chart, in RGB."""
    import numpy as np

    height, width = sources.segmentation.shape
    across, down = (max(CHART_INCHES * side / max(height, width), 3) for side in (width, height))
    dpi = min(max(width, height, 1000), 2400) // CHART_INCHES
    with _drawing:
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        figure = Figure(figsize=(across + 1, down + 1), dpi=dpi)
        # Fixed margins: a layout engine would draw everything twice.
        box = np.array([LEFT_INCHES, BOTTOM_INCHES, across, down]) / ([across + 1, down + 1] * 2)
        ax = sources.plot(figure.add_axes(tuple(box)))
        ax.set_title(f"{printable(name)}: {len(sources):,} sources", parse_math=False)
        if not rows_go_up:
            ax.invert_yaxis()
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]
