"""One self-contained HTML page about classified images (the ``plot`` extra)."""

import base64
import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import resources
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, _validate, plot
from ..classification import Classification
from ..io import replacing
from ..io.formats import as_path
from ..spectra import pattern_spectrum
from ..tree import GREY_KINDS

_SIZE = (4.8, 3.6)
_DPI = 130


class Picture(NamedTuple):
    """A PNG, in base 64, and how to read it."""

    title: str
    caption: str
    png: str


class Section(NamedTuple):
    """All that the page shows of one image."""

    title: str
    facts: str
    pictures: list[Picture]


def section(title: str, image: ArrayLike, result: Classification, *, flip: bool = False) -> Section:
    """Draw the pictures of one classified image.

    Parameters
    ----------
    title : str
    image : array_like
    result : Classification
        What `classify` returned for ``image``.
    flip : bool
        Put the first row at the bottom, as astronomers do.
    """
    if not isinstance(result, Classification):
        raise TypeError(f"`result` must come from classify, got {type(result).__name__}")
    shape = result.labels.shape
    facts = (
        f"{' x '.join(map(str, shape))} pixels"
        f"{', of which the middle plane is shown' if len(shape) == 3 else ''}; "
        f"nodes: {len(result.tree):,}; classes: {len(result.class_names)}; "
        f"attributes: {', '.join(result.attributes)}."
    )
    return Section(title, facts, list(_pictures(image, result, flip)))


def write(
    path: str | os.PathLike[str],
    sections: Iterable[Section],
    *,
    settings: Mapping[str, Any] | None = None,
    table: Sequence[Mapping[str, Any]] = (),
    errors: Sequence[str] = (),
) -> None:
    """Write the page. It has no scripts and loads nothing, so it can be mailed or archived.

    Parameters
    ----------
    path : str or path
    sections : iterable
        From `section`.
    settings : mapping, optional
        Names and values to list at the top.
    table : sequence of mappings
        Rows of figures, for any number of images. A "class" column gets the classes' colours.
    errors : sequence of str
        What went wrong with other images.

    Examples
    --------
    >>> import pathlib, tempfile, treemorph as tm, treemorph.report
    >>> image = [[0, 1, 2, 50, 51, 52]]
    >>> shown = tm.report.section("a ramp", image, tm.classify(image, ["level"], n_classes=2))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     tm.report.write(pathlib.Path(folder, "report.html"), [shown])
    >>> shown.facts
    '1 x 6 pixels; nodes: 6; classes: 2; attributes: level.'
    """
    from matplotlib.colors import to_hex

    jinja2 = _validate.require("jinja2", extra="plot")
    source = resources.files(__name__).joinpath("page.html").read_text(encoding="utf-8")
    template = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(source)
    page = template.render(
        version=_core.__version__,
        sections=list(sections),
        settings=settings or {},
        columns=list(dict.fromkeys(name for row in table for name in row)),
        table=table,
        errors=errors,
        colours=[to_hex(colour) for colour in plot.class_colours(256)],
    )
    with replacing(as_path(path)) as draft:
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")


def _pictures(image: ArrayLike, result: Classification, flip: bool) -> Iterator[Picture]:
    from matplotlib.figure import Figure

    def new() -> Any:
        return Figure(figsize=_SIZE, dpi=_DPI).add_subplot()

    def on_grid(ax: Any) -> Any:
        ax.yaxis.set_inverted(not flip)
        return ax

    tree, model, classes = result.tree, result.model, result.node_labels
    names = result.feature_names
    ax = on_grid(plot.labels(image, result.labels, alpha=0, ax=new()))
    yield _picture(ax, "Image", "With its contrast stretched.")
    ax = on_grid(plot.labels(image, result.labels, names=result.class_names, ax=new()))
    yield _picture(ax, "Classes", "Each pixel has the class of the smallest node that holds it.")
    ax = on_grid(plot.attribute_map(tree, result.features[:, 0], ax=new()))
    yield _picture(ax, f"Map of {names[0]}", "The first attribute, which orders the classes.")
    ax = plot.tree(tree, labels=classes, ax=new())
    yield _picture(ax, "Tree", "The largest branches, coloured by class.")

    panels = [new() for _ in model.attributes_]
    plot.histograms(
        model, result.features, classes, names=names, observed=result.observed, axes=panels
    )
    for ax, column in zip(panels, model.attributes_, strict=True):
        caption = "Each class's nodes (bars) and its fitted density (line). They should agree."
        yield _picture(ax, f"Fit to {names[column]}", caption)
    ax = plot.transitions(model, ax=new())
    yield _picture(ax, "Transitions", "The chance of a node's class, given its parent's.")
    if hasattr(model, "history_"):
        yield _picture(plot.history(model, ax=new()), "History", "The fit after each EM step.")
    if tree.kind in GREY_KINDS and len(tree) > 1 and np.isfinite(tree.level).all():
        ax = plot.spectrum(pattern_spectrum(tree, {"area": 30}), ax=new())
        yield _picture(ax, "Pattern spectrum", "How much of the image lies in nodes of each size.")


def _picture(ax: Any, title: str, caption: str) -> Picture:
    buffer = io.BytesIO()
    ax.figure.savefig(buffer, format="png", bbox_inches="tight", metadata={"Software": None})
    return Picture(title, caption, base64.b64encode(buffer.getvalue()).decode())
