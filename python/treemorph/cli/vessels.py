"""``treemorph vessels``: segment and measure the vessels of fundus photographs."""

from __future__ import annotations

import math
import statistics
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ._batch import Batch, Job, Row, batch_options
from ._companions import Companions
from ._options import option

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from ..io import Metadata

SCORES = {"tpr": "TPR", "tnr": "TNR", "accuracy": "accuracy", "f1": "F1", "auc": "AUC"}
EXISTING = click.Path(exists=True, path_type=Path)


@click.command("vessels")
@option(
    "--method",
    type=click.Choice(["lines", "paper"]),
    default="lines",
    show_default=True,
    help="Enhance lines first, or follow Perret and Collet's recipe.",
)
@option("--bright", is_flag=True, help="Vessels are bright, as in angiography.")
@option("--valid", type=EXISTING, help="Field-of-view masks.  [default: found in each image]")
@option("--truth", type=EXISTING, help="True masks: print scores and draw the errors.")
@option(
    "--field-diameter",
    type=click.FloatRange(32, math.inf, max_open=True),
    metavar="PIXELS",
    help="The width of a 45-degree field, for crops and montages.  [default: measured]",
)
@option(
    "--pixel-size",
    type=click.FloatRange(0, math.inf, min_open=True, max_open=True),
    default=1.0,
    metavar="SIZE",
    help="The side of a pixel on the retina, as the unit of the tables.  [default: 1]",
)
@option("--measure/--no-measure", default=True, help="Write the table of segments, or don't.")
@option("--probability", is_flag=True, help="Also write the posterior, as a float TIFF.")
@batch_options()
def command(
    batch: Batch,
    method: str,
    bright: bool,
    valid: Path | None,
    truth: Path | None,
    field_diameter: float | None,
    pixel_size: float,
    measure: bool,
    probability: bool,
) -> None:
    """Segment and measure the vessels in photographs of the retina.

    Writes NAME_mask.png, NAME_overlay.png and NAME_segments.csv for each photograph, and
    vessels.csv with a row for each. --truth adds NAME_errors.png.

    --valid and --truth take a file, or a folder whose images are named after the photographs:
    eye.png or eye_manual.gif for eye.jpg.
    """
    import numpy as np

    from .._validate import require
    from ..apps import vessels as app

    if measure:
        try:
            require("skimage", extra="vessels")
        except ModuleNotFoundError as error:
            raise click.ClickException(f"to measure vessels {error}, or add --no-measure") from None
    if truth is not None and not truth.is_dir() and len(batch.sources) > 1:
        raise click.UsageError("--truth is one file, but there are several inputs; give a folder")
    fields = None if valid is None else Companions(valid, batch.sources, "--valid")
    truths = None if truth is None else Companions(truth, batch.sources, "--truth")

    def work(job: Job) -> Row:
        image, metadata = job.read()
        _check_is_photograph(metadata)
        field = None if fields is None else _read_mask(fields.of(job.source), image.shape[:2])
        true = None if truths is None else _read_mask(truths.of(job.source), image.shape[:2])
        found = app.segment_vessels(
            image, field, job.threads, method=method, bright=bright, field_diameter=field_diameter
        )
        job.write_image("_mask.png", found.mask * np.uint8(255))
        job.write_image("_overlay.png", app.overlay(image, found))
        if probability:
            job.write_image("_probability.tif", found.probability.astype(np.float32))
        row: dict[str, Any] = {"density": found.density}
        if measure:
            measures = app.measure_vessels(found, pixel_size=pixel_size, n_jobs=job.threads)
            job.write_table("_segments.csv", measures.segments)
            row |= measures.summary()
        if true is not None:
            job.write_image("_errors.png", app.error_picture(found, true))
            row |= app.score_vessels(found, true)
        return row

    rows = batch.run(work, summary="vessels.csv")
    if truth is not None and rows:
        _print_scores(rows)


def _check_is_photograph(metadata: Metadata) -> None:
    if metadata.axes not in ("YX", "YXC") or metadata.channels > 4:
        raise ValueError(
            f"it has axes {metadata.axes} and shape {metadata.shape}; give one photograph per file"
        )


def _read_mask(path: Path, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    from ..io import read_mask

    mask = read_mask(path)
    if mask.shape != shape:
        raise ValueError(f"it has shape {shape}, but {path} has {mask.shape}")
    return mask


def _print_scores(rows: list[dict[str, Any]]) -> None:
    """Print each image's scores, then their means and deviations as in the paper's table 1."""
    lines = [(row["output"], [row[name] for name in SCORES]) for row in rows]
    if len(rows) > 1:
        columns = [[row[name] for row in rows if row[name] is not None] for name in SCORES]
        for label, statistic in (("mean", statistics.fmean), ("deviation", statistics.pstdev)):
            lines.append((label, [statistic(column) if column else None for column in columns]))
    width = max(len(label) for label, _ in lines)
    click.echo(" " * width + "".join(f"{title:>10}" for title in SCORES.values()))
    for label, scores in lines:
        cells = "".join(f"{'-':>10}" if score is None else f"{score:10.4f}" for score in scores)
        click.echo(f"{click.format_filename(label):{width}}{cells}")
