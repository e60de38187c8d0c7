"""The work of ``treemorph classify``."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _validate, storage
from ..classification import Classification, classify, fit_collection
from ..io import Metadata
from ..markov import HiddenMarkovTree
from ._batch import Batch, Job, Row
from ._images import NO_DATA, is_blank, label_suffix, separate_images, to_grey
from ._journal import digest
from ._messages import EXPECTED, current_source, describe, printable

MODEL, REPORT, SUMMARY = "model.npz", "report.html", "classes.csv"
MAX_PICTURED = 8


class Example(NamedTuple):
    """What the report shows of a file."""

    title: str
    image: NDArray[Any]
    result: Classification
    is_sky: bool


class Classifier:
    """Classifies a batch's files, each under a model of its own or all under one."""

    def __init__(
        self,
        batch: Batch,
        channel: int | None,
        per_plane: bool,
        options: dict[str, Any],
        *,
        report: bool,
    ) -> None:
        self.batch, self.channel, self.per_plane, self.report = batch, channel, per_plane, report
        self.options: dict[str, Any] = options | {"volume": True}
        self._only_example: Example | None = None
        batch.check_free(SUMMARY)
        if report:
            for library in ("matplotlib", "jinja2"):
                _validate.require(library, extra="plot")
            batch.check_free(REPORT, renewable=batch.resume)

    def use_model(self, path: Path) -> None:
        """Apply a saved model to every file."""
        model = storage.load(path)
        if not isinstance(model, HiddenMarkovTree) or not hasattr(model, "means_"):
            raise ValueError(f"{path}: not a fitted HiddenMarkovTree; --shared-model saves one")
        self.options["model"] = model
        self.batch.settings["model"] = digest(path)

    def share_model(self) -> None:
        """Fit and save one model for every file, unless the run that is resumed has."""
        batch, path = self.batch, self.batch.output / MODEL
        saved = digest(path) if path.exists() else None
        earlier = [entry.settings for entry in batch.journal.entries.values()]
        if not (batch.resume and saved and batch.settings | {"model": saved} in earlier):
            is_in_use = any(settings["model"] == saved for settings in earlier)
            batch.check_free(MODEL, renewable=not is_in_use)
            model = self._fit_to_all()
            with batch.writing(MODEL) as draft:
                storage.save(model, draft)
        self.use_model(path)

    def run(self) -> None:
        """Write each file's labels, the summary and the report."""
        rows = self.batch.run(self._work, summary=SUMMARY)
        if self.report and rows:
            self._write_report(rows)

    def _work(self, job: Job) -> list[Row]:
        metadata, labels, nodes, example = self._classify(job.source, job.threads)
        job.write_image(f"_labels{label_suffix(metadata)}", labels, metadata.geometry())
        if self.report and len(self.batch.sources) == 1:
            self._only_example = example
        pixels = np.array([np.count_nonzero(labels == k) for k in range(len(nodes))])
        model, names = example.result.model, example.result.feature_names
        return [
            {"class": k, "pixels": pixels[k], "share": pixels[k] / pixels.sum(), "nodes": nodes[k]}
            | {f"mean_{names[i]}": mean for i, mean in zip(model.attributes_, means, strict=True)}
            for k, means in enumerate(model.means_)
        ]

    def _classify(
        self, source: Path, threads: int
    ) -> tuple[Metadata, NDArray[np.int16], NDArray[np.intp], Example]:
        """Return a file's labels, and each class's number of nodes."""
        metadata, parts = self._read(source)
        options = self.options
        if len(parts) > 1 and "model" not in options:
            # A class must mean the same at every time point.
            model = fit_collection([image for _, image in parts], **options, n_jobs=threads)
            options = {**options, "model": model}
        labels = np.full(metadata.geometry().shape, -1, np.int16)
        counts = []
        for position, (where, image) in enumerate(parts):
            result = classify(image, **options, n_jobs=threads)
            labels[where] = result.labels
            counts.append(np.bincount(result.node_labels, minlength=len(result.class_names)))
            if position == len(parts) // 2:
                part = f", image {position + 1} of {len(parts)}" if len(parts) > 1 else ""
                title = printable(f"{source}{part}")
                example = Example(title, image, result, metadata.format == "FITS")
        return metadata, labels, np.sum(counts, axis=0), example

    def _read(self, source: Path) -> tuple[Metadata, list[tuple[Any, NDArray[Any]]]]:
        """Return the grey images in a file that have any data, and where each lies."""
        image, metadata = self.batch.read(source)
        grey, valid = to_grey(image, metadata, self.channel)
        masked = grey if valid is None else np.ma.array(grey, mask=~valid)
        places = separate_images(metadata, per_plane=self.per_plane)
        parts = [(where, masked[where]) for where in places if not is_blank(masked[where])]
        if not parts:
            raise ValueError(NO_DATA)
        return metadata, parts

    def _fit_to_all(self) -> HiddenMarkovTree:
        """Pass over bad files in silence: each is named when its turn comes to be classified."""
        batch = self.batch

        def images() -> Iterator[NDArray[Any]]:
            for source in batch.progress(batch.sources, "fitting"):
                try:
                    yield from (image for _, image in self._read(source)[1])
                except EXPECTED as error:
                    warnings.warn(f"skipped: {describe(error, source)}", stacklevel=1)

        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                return fit_collection(images(), **self.options, errors="skip", n_jobs=batch.jobs)
            except ValueError as error:
                skips = [str(w.message) for w in caught if str(w.message).startswith("skipped")]
                raise ValueError("; ".join([f"no shared model: {error}", *skips[:1]])) from error

    def _write_report(self, rows: list[dict[str, Any]]) -> None:
        from .. import report

        batch = self.batch
        done = [source for source in batch.sources if source not in batch.errors]
        spread = np.linspace(0, len(done) - 1, min(len(done), MAX_PICTURED)).round().astype(int)
        sections = []
        for source in batch.progress([done[i] for i in spread], "drawing"):
            current_source.set(source)
            # Classifying again is cheaper than drawing, and also works for a resumed file.
            shown = self._only_example or self._classify(source, batch.jobs)[3]
            sections.append(report.section(*shown[:3], flip=shown.is_sky))
        settings = {"images": f"{len(done):,}, of which {len(spread)} pictured"}
        for name, value in batch.settings.items():
            if value is not None and value is not False:
                settings[name.removeprefix("n_").replace("_", " ")] = _text(name, value)
        table = [
            {name: cell for name, cell in row.items() if name != "output"}
            | {"file": printable(row["file"])}
            for row in rows
        ]
        errors = [printable(line) for _, line in sorted(batch.errors.items())]
        with batch.writing(REPORT) as draft:
            report.write(draft, sections, settings=settings, table=table, errors=errors)


def _text(name: str, value: Any) -> str:
    if name == "model":
        return f"SHA-256 {value[:12]}\N{HORIZONTAL ELLIPSIS}"
    if isinstance(value, list):
        return ", ".join(_text(name, item) for item in value)
    return "yes" if value is True else f"{value:g}" if isinstance(value, float) else str(value)
