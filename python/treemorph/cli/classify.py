"""``treemorph classify``."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from ._batch import Batch, batch_options
from ._options import FILE, Decorator, channel_option, option, tree_options


def _names(
    context: click.Context, parameter: click.Parameter, text: str | None
) -> list[str] | None:
    return None if text is None else text.replace(",", " ").split()


def _count(
    context: click.Context, parameter: click.Parameter, text: str | None
) -> int | str | None:
    return text if text in (None, "auto") else click.IntRange(1, 64)(text, parameter, context)


def _lengths(
    context: click.Context, parameter: click.Parameter, text: str | None
) -> list[float] | None:
    length = click.FloatRange(0, min_open=True)
    return None if text is None else [length(part, parameter, context) for part in text.split(",")]


def _limit(name: str, help: str) -> Decorator:
    return option(name, type=click.FloatRange(min=0), metavar="VALUE", help=help)


@click.command("classify")
@option(
    "--attributes",
    callback=_names,
    metavar="NAME,...",
    help="What tells the classes apart, such as level,elongation,log_area.  [default: relief]",
)
@option("--classes", "n_classes", callback=_count, metavar="N", help="How many.  [default: auto]")
@_limit("--min-area", "Leave out smaller components.  [default: 20 pixels]")
@_limit("--max-area", "Leave out larger components.")
@_limit("--min-height", "Leave out components of less contrast.")
@option(
    "--density",
    type=click.Choice(["gaussian", "student", "copula"]),
    help="The form of each class.  [default: gaussian]",
)
@channel_option
@option(
    "--spacing",
    callback=_lengths,
    metavar="[Z,]Y,X",
    help="Measure with this pixel size, and not in pixels.",
)
@tree_options
@option(
    "--shared-model",
    is_flag=True,
    help="Fit one model to all inputs, so that a class means the same in each; save it.",
)
@option(
    "--model",
    type=FILE,
    metavar="FILE",
    help="Apply a saved model, with the attributes and limits that it was fitted with.",
)
@option("--report", is_flag=True, help="Also write report.html, with pictures.")
@batch_options(not_settings=["report"])
def command(
    batch: Batch,
    channel: int | None,
    per_plane: bool,
    shared_model: bool,
    model: Path | None,
    report: bool,
    **options: Any,
) -> None:
    """Sort components into classes, without training data.

    INPUTS are image files, or folders of them. Each gets NAME_labels.tif (.fits for FITS, .npy for
    NumPy) with every pixel's class, or -1 for no data. classes.csv sums them up.

    \b
    Examples:
      treemorph classify cells.tif -o out/ --report
      treemorph classify plate/ -o out/ --attributes level,elongation --classes 2
    """
    if shared_model and model is not None:
        raise click.UsageError("--shared-model fits a model and --model applies one; give one")

    from ._classifying import Classifier

    classifier = Classifier(batch, channel, per_plane, options, report=report)
    if shared_model:
        classifier.share_model()
    elif model is not None:
        classifier.use_model(model)
    classifier.run()
