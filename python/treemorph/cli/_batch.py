"""What every command does with its files: find, name, process in parallel, commit and resume.

A command is a function that takes a `Batch` and hands `Batch.run` the work for one input::

    @click.command("invert")
    @batch_options()
    def command(batch: Batch) -> None:
        def work(job: Job) -> Row:
            image, metadata = job.read()
            job.write_image("_inverted.tif", ~image, metadata)
            return {"mean": image.mean()}

        batch.run(work, summary="inverted.csv")
"""

from __future__ import annotations

import functools
import hashlib
import os
import queue
import shutil
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ._inputs import Naming, check_is_file, find_sources, fold, name_outputs
from ._journal import Entry, Journal, digest, plain, stamp
from ._messages import current_source, describe, say
from ._options import input_options, output_options
from ._tables import Row, write_csv

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from ..io import Metadata

__all__ = ["Batch", "Job", "Row", "batch_options"]


@dataclass
class Job:
    """The work on one input. Its outputs appear together, and only if the work succeeds."""

    batch: Batch
    source: Path
    name: str
    """What the outputs' names start with. No other input of the batch has it."""
    threads: int
    """This job's share of ``--jobs``, to pass on as ``n_jobs``."""

    @property
    def drafts(self) -> Path:
        """The hidden folder where the outputs wait."""
        return self.batch.output / f".partial-{_short(self.name)}"

    def read(self) -> tuple[NDArray[Any], Metadata]:
        """Read the input."""
        return self.batch.read(self.source)

    def path(self, ending: str) -> Path:
        """Return where to write the output that will be called ``name + ending``."""
        return self.batch._draft(self, self.name + ending)

    def write_image(self, ending: str, image: ArrayLike, metadata: Metadata | None = None) -> None:
        """Write an image as an output."""
        from ..io import write_image

        write_image(self.path(ending), image, metadata)

    def write_table(self, ending: str, table: Iterable[Row] | Mapping[str, Iterable[Any]]) -> None:
        """Write rows, or a mapping of columns, as a CSV output."""
        write_csv(self.path(ending), table)


Work = Callable[[Job], Row | list[Row] | None]


@dataclass
class Batch:
    """One run of a command over its inputs."""

    sources: list[Path]
    output: Path
    jobs: int
    overwrite: bool
    resume: bool
    quiet: bool
    index: int | None
    max_pixels: int | None
    settings: dict[str, Any]
    """The options that decide the results. ``--resume`` goes on only with the same."""
    journal: Journal
    errors: dict[Path, str] = field(default_factory=dict)
    """The line that was shown for each input that failed."""
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _is_stopped: bool = False
    _running: dict[str, Job] = field(default_factory=dict)
    _written: set[str] = field(default_factory=set)

    def read(self, source: Path) -> tuple[NDArray[Any], Metadata]:
        """Read an image as the options say."""
        from ..io import MAX_PIXELS, read_with_metadata

        check_is_file(source)
        limit = self.max_pixels or MAX_PIXELS
        return read_with_metadata(source, index=self.index, max_pixels=limit)

    def run(
        self, work: Work, *, summary: str | None = None, naming: Naming = lambda stem, _: stem
    ) -> list[dict[str, Any]]:
        """Do ``work`` on every input, on several threads. An error fails that input alone.

        The rows that ``work`` returns get a ``file`` and an ``output`` column. Those of this batch,
        resumed inputs included, are returned; those of the whole folder go to the ``summary`` CSV.
        """
        if summary is not None:
            self.check_free(summary)
        keys = {self.journal.key(source): source for source in self.sources}
        entries = self.journal.entries
        earlier = {keys[e.source]: e.name for e in entries.values() if e.source in keys}
        names = name_outputs(self.sources, naming, earlier)
        pending = [source for source, name in names.items() if not self._is_done(source, name)]
        try:
            self._in_parallel(work, {source: names[source] for source in pending})
        finally:
            self._clean_up()
            if summary is not None and self.rows():
                with self.writing(summary) as draft:
                    write_csv(draft, self.rows())
        failed = self.errors
        counts = {
            "done": len(pending) - len(failed),
            "done earlier": len(names) - len(pending),
            "failed": len(failed),
        }
        if not self.quiet and len(failed) < len(names):
            tally = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
            say(f"{tally}; results are in {self.output}")
        finished = [entries[name] for source, name in names.items() if source not in failed]
        return [row for entry in finished for row in entry.rows]

    def progress(self, files: Collection[Path], title: str | None = None) -> Iterable[Path]:
        """Show a bar, on a terminal, while the files are gone through."""
        from tqdm import tqdm

        return tqdm(files, title, unit="file", leave=False, disable=self.quiet or None)

    def rows(self) -> list[dict[str, Any]]:
        """Return the rows of every input whose outputs are in the folder, from any run."""
        entries = sorted(self.journal.entries.values(), key=lambda entry: entry.name)
        return [row for entry in entries if self.journal.is_complete(entry) for row in entry.rows]

    def check_free(self, name: str, *, renewable: bool = True) -> None:
        """Refuse a file about the whole batch that exists, unless it is ours to renew."""
        target = self.output / name
        if target.exists() and not (
            self.overwrite or (renewable and self.journal.is_untouched(name))
        ):
            raise FileExistsError(f"{target} exists; add --overwrite to replace it")

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Give a place to write a file about the whole batch, which later runs may renew."""
        from ..io import replacing

        self.check_free(name)
        self.output.mkdir(parents=True, exist_ok=True)
        target = self.output / name
        with replacing(target) as draft:
            yield draft
            self.journal.add_file(draft)
            if target.exists() and self.journal.is_untouched(name):
                shutil.copystat(target, draft)  # Nothing has changed, so neither does the date.

    def _is_done(self, source: Path, name: str) -> bool:
        entry = self._entry(source, name)
        if not self.resume or entry is None or not self.journal.is_complete(entry):
            return False
        changed = [key for key in self.settings if entry.settings.get(key) != self.settings[key]]
        if changed and not self.overwrite:
            raise ValueError(
                f"{self.output} holds results made with other options ({', '.join(changed)}); "
                "use the same, another folder, or --overwrite"
            )
        return not changed and source.exists() and entry.stamp == stamp(source)

    def _entry(self, source: Path, name: str) -> Entry | None:
        entry = self.journal.entries.get(name)
        return entry if entry and entry.source == self.journal.key(source) else None

    def _in_parallel(self, work: Work, names: dict[Path, str]) -> None:
        """Run the jobs on other threads. This one stays free for Ctrl-C."""
        workers = min(self.jobs, len(names))
        waiting = iter(names.items())
        outcomes: queue.SimpleQueue[tuple[Path, BaseException | None]] = queue.SimpleQueue()

        def serve() -> None:
            while job := self._next_job(waiting, self.jobs // workers):
                try:
                    self._do(work, job)
                    outcomes.put((job.source, None))
                except BaseException as error:  # A panic in the core is not an Exception.
                    outcomes.put((job.source, error))

        for _ in range(workers):
            threading.Thread(target=serve, daemon=True).start()
        for _ in self.progress(names):
            source, error = _wait_for(outcomes)
            if error is not None:
                self.errors[source] = describe(error, source)
                say(f"Error: {self.errors[source]}")

    def _next_job(self, waiting: Iterator[tuple[Path, str]], threads: int) -> Job | None:
        with self._lock:
            if self._is_stopped or (upcoming := next(waiting, None)) is None:
                return None
            job = self._running[upcoming[1]] = Job(self, *upcoming, threads)
            return job

    def _do(self, work: Work, job: Job) -> None:
        current_source.set(job.source)
        try:
            check_is_file(job.source)
            before = stamp(job.source)
            earlier = self.journal.entries.get(job.name)
            for name in earlier.outputs if earlier else ():
                self._check_target(job, name)
            shutil.rmtree(job.drafts, ignore_errors=True)  # What a killed run left.
            result = work(job)
            rows = [result] if isinstance(result, Mapping) else result or []
            origin = {"file": str(job.source), "output": job.name}
            self._commit(job, before, [plain({**origin, **row}) for row in rows])
        finally:
            shutil.rmtree(job.drafts, ignore_errors=True)
            with self._lock:
                del self._running[job.name]

    def _draft(self, job: Job, name: str) -> Path:
        with self._lock:
            self._check_target(job, name)
            job.drafts.mkdir(parents=True, exist_ok=True)
        return job.drafts / name

    def _check_target(self, job: Job, name: str) -> None:
        target = self.output / name
        if self._is_stopped:
            raise InterruptedError("interrupted")
        if fold(name) in self._written:
            raise FileExistsError(f"{target} is another input's output; rename one of the two")
        if not target.exists():
            return
        if target.resolve() in self._places:
            if not target.samefile(job.source):
                raise FileExistsError(f"{target} is another input; choose another output folder")
            if not self.overwrite:
                raise FileExistsError("the output would replace it; choose another output folder")
        entry = self._entry(job.source, job.name)
        if not (self.overwrite or (self.resume and entry and name in entry.outputs)):
            cure = "--resume to skip what is done, or " if entry and not self.resume else ""
            raise FileExistsError(f"{target} exists; add {cure}--overwrite to replace it")

    @functools.cached_property
    def _places(self) -> set[Path]:
        return {source.resolve() for source in self.sources}

    def _commit(self, job: Job, before: list[int], rows: list[dict[str, Any]]) -> None:
        with self._lock:
            drafts = sorted(job.drafts.glob("*"))
            outputs = [draft.name for draft in drafts]
            if self._is_stopped:
                return
            for name in outputs:
                self._check_target(job, name)
            key = self.journal.key(job.source)
            # An input that is replaced by its result must not look changed to the next run.
            after = stamp(job.drafts / key) if key in outputs else before
            # The record goes first: an entry without its files is redone, but files without an
            # entry would be taken for the user's.
            self.journal.add(Entry(job.name, key, after, self.settings, outputs, rows))
            for draft in drafts:
                draft.replace(self.output / draft.name)
            self._written.update(map(fold, outputs))

    def _clean_up(self) -> None:
        """Stop the jobs that an interruption has left running, and remove their drafts."""
        with self._lock:
            self._is_stopped = True
            for job in self._running.values():
                # A worker may be adding files meanwhile, and can't once the folder has moved.
                with suppress(OSError):
                    shutil.rmtree(job.drafts.rename(f"{job.drafts}-stopped"))


def _short(name: str) -> str:
    """Shorten a name, as a file system limits their length."""
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:16]


def _wait_for(outcomes: queue.SimpleQueue[Any]) -> Any:
    # An endless wait misses Ctrl-C on Windows, and wherever the signal lands on another thread.
    while True:
        with suppress(queue.Empty):
            return outcomes.get(timeout=0.1)


def batch_options(
    more_suffixes: Collection[str] = (), *, not_settings: Collection[str] = ()
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add the shared arguments to a command, which gets them as a `Batch`, its first argument.

    In folders it also takes files that end in ``more_suffixes``. The options named in
    ``not_settings`` don't affect any input's outputs, and may differ under ``--resume``.
    """

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(function)
        def command(inputs: tuple[Path, ...], recursive: bool, **options: Any) -> None:
            import PIL.Image

            from .._validate import threads

            PIL.Image.MAX_IMAGE_PIXELS = None  # --max-pixels takes its place.
            context = click.get_current_context()
            shared = ("output", "overwrite", "resume", "quiet", "index", "max_pixels")
            given = {name: options.pop(name) for name in shared}
            jobs = threads(options.pop("jobs"))
            # A model or mask counts by its content, wherever it lies.
            settings = {
                key: digest(value) if isinstance(value, Path) and value.is_file() else value
                for key, value in options.items()
                if key not in not_settings
            }
            batch = Batch(
                list(find_sources(inputs, recursive=recursive, more_suffixes=more_suffixes)),
                jobs=jobs,
                settings=plain(settings | {"index": given["index"]}),
                journal=Journal(given["output"], str(context.info_name)),
                **given,
            )
            try:
                function(batch, **options)
            except KeyboardInterrupt:
                say("Interrupted. No file is half written; add --resume to go on from here.")
                raise
            if batch.errors:
                context.exit(1)

        return input_options(output_options(command))

    return decorate
