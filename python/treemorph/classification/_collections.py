"""Many images: side by side, a few at a time, and under one model."""

import heapq
import itertools
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .. import _validate
from ..markov import HiddenMarkovTree
from ..tree import GREY_KINDS, Tree
from ._plan import Attributes, ClassCount, Options, Outcome, Plan
from ._result import Classification
from ._sources import Input, Item, Scribbles, Source

Masks = ArrayLike | Sequence[ArrayLike | None] | None
AllScribbles = Sequence[Scribbles | None] | None
Errors = Literal["raise", "skip"]

MAX_NODES = 2_000_000
STREAM_WINDOW = 2
LIST_WINDOW = 16
"""Images per thread in one call to the core. More leave threads idle less often."""


def classify_many(
    images: Iterable[Input],
    attributes: Attributes = None,
    n_classes: ClassCount = None,
    *,
    shared: bool = False,
    valid: Masks = None,
    scribbles: AllScribbles = None,
    errors: Errors = "raise",
    **options: Unpack[Options],
) -> list[Classification]:
    """Classify images side by side, each exactly as `classify` would.

    Parameters
    ----------
    images : iterable of arrays, paths or trees
    attributes, n_classes, **options
        As in `classify`.
    shared : bool
        Fit one model to all the images with `fit_collection`, so that a class means the same in
        each. Scribbles imply this, and a fitted ``model`` is always shared.
    valid : array_like or list of arrays, optional
        One mask for all the images, or one (or None) for each.
    scribbles : list, optional
        Those of each image in turn, or None. The list may end before the images do.
    errors : {"raise", "skip"}
        Whether a bad image stops the work, or is left out with a warning. Either names it.

    Returns
    -------
    list of Classification
        Each knows its ``index`` and ``path``.

    Examples
    --------
    >>> import treemorph as tm
    >>> images = [[0, 1, 2, 50, 51, 52], [52, 50, 1, 0]]
    >>> results = tm.classify_many(images, ["level"], n_classes=2, shared=True)
    >>> [result.labels.tolist() for result in results]
    [[0, 0, 0, 1, 1, 1], [1, 1, 0, 0]]
    """
    collection = Collection(images, valid, scribbles, errors, LIST_WINDOW)
    plan = Plan(attributes, n_classes, collection.scribbles, **options)
    if collection.needs_fit(plan, shared):
        collection.images = list(collection.own_images())
    return list(collection.classify(plan, shared))


def iter_classify(
    images: Iterable[Input],
    attributes: Attributes = None,
    n_classes: ClassCount = None,
    *,
    shared: bool = False,
    valid: Masks = None,
    scribbles: AllScribbles = None,
    errors: Errors = "raise",
    **options: Unpack[Options],
) -> Iterator[Classification]:
    """Yield what `classify_many` returns, in order, holding only two images per thread.

    A shared model takes two passes over ``images``, so they can't then come from an iterator: give
    a list of paths, or call `fit_collection` first and pass its ``model``.

    Examples
    --------
    >>> import treemorph as tm
    >>> frames = ([0, 1, 2, top, top + 1, top + 2] for top in (50, 90))
    >>> [result.model.means_[1].round().tolist() for result in tm.iter_classify(frames, "level", 2)]
    [[51.0], [91.0]]
    """
    collection = Collection(images, valid, scribbles, errors, STREAM_WINDOW)
    plan = Plan(attributes, n_classes, collection.scribbles, **options)
    if collection.needs_fit(plan, shared) and isinstance(images, Iterator):
        raise TypeError(
            "a shared model needs two passes, but `images` is an iterator; give a list of paths, "
            "or call fit_collection first and pass its `model`"
        )
    return collection.classify(plan, shared)


def fit_collection(
    images: Iterable[Input],
    attributes: Attributes = None,
    n_classes: ClassCount = None,
    *,
    valid: Masks = None,
    scribbles: AllScribbles = None,
    errors: Errors = "raise",
    max_nodes: int = MAX_NODES,
    **options: Unpack[Options],
) -> HiddenMarkovTree:
    """Fit one model to a collection, in one pass and in bounded memory.

    Parameters
    ----------
    images, attributes, n_classes, valid, scribbles, errors, **options
        As in `classify_many`.
    max_nodes : int
        If the pruned trees have more nodes than this, the fit takes a seeded random choice of whole
        images, and all those with scribbles. `treemorph.dask.fit` has no such limit.

    Returns
    -------
    HiddenMarkovTree
        Pass it as ``model`` to `classify`, or `save` it.

    Examples
    --------
    >>> import treemorph as tm
    >>> model = tm.fit_collection([[0, 1, 2, 50, 51, 52], [52, 50, 1, 0]], ["level"], 2)
    >>> tm.classify([2, 51, 0], model=model).labels.tolist()
    [0, 1, 0]
    """
    collection = Collection(images, valid, scribbles, errors, STREAM_WINDOW)
    plan = Plan(attributes, n_classes, collection.scribbles, **options)
    if plan.is_fitted:
        raise ValueError("`model` is fitted; to refine it, pass HiddenMarkovTree(init=model, ...)")
    return collection.fit(plan, _validate.integer(max_nodes, "max_nodes", minimum=1))


class Collection:
    """Images, with what belongs to each."""

    def __init__(
        self,
        images: Iterable[Input],
        valid: Masks,
        scribbles: AllScribbles,
        errors: Errors,
        window: int,
    ) -> None:
        shape = getattr(images, "shape", (0, 0, 0))
        single = isinstance(images, str | bytes | os.PathLike | Tree | Mapping)
        numbers = getattr(images, "dtype", np.dtype(object)).kind in "buif"
        if (
            single
            or not isinstance(images, Iterable)
            or (numbers and (len(shape) < 3 or _validate.looks_like_colour(shape)))
        ):
            raise TypeError(
                "`images` must be a list or another iterable of arrays, paths or trees; "
                "for one image, use classify"
            )
        if not isinstance(scribbles, list | tuple | None):
            raise TypeError("`scribbles` must be a list, with those of each image or None")
        self.images, self.valid, self.scribbles = images, valid, list(scribbles or ())
        self.errors, self.window = _validate.choice(errors, "errors", ("raise", "skip")), window

    def needs_fit(self, plan: Plan, shared: bool) -> bool:
        """Tell whether a first pass must fit one model to all."""
        return not plan.is_fitted and bool(shared or plan.painted)

    def own_images(self) -> Iterator[Input]:
        """Yield the images. A generator's are copied, since it may fill one buffer again."""
        lent = not isinstance(self.images, Sequence | np.ndarray)
        for image in self.images:
            yield image.copy() if lent and isinstance(image, np.ndarray) else image

    def classify(self, plan: Plan, shared: bool) -> Iterator[Classification]:
        """Yield each image's result."""
        if self.needs_fit(plan, shared):
            plan = plan.applying(self.fit(plan, MAX_NODES))
        for item, source, outcome in self.run(plan, plan.label):
            yield plan.finish(item, source, outcome)

    def fit(self, plan: Plan, max_nodes: int) -> HiddenMarkovTree:
        """Fit the plan's model to the images that draw the highest lots."""
        lots = np.random.default_rng(plan.seed)
        kept: list[tuple[float, int, Outcome]] = []
        n_nodes, bar = 0, 0.0
        for item, _, outcome in self.run(plan, plan.measure):
            lot = lots.random() + (item.scribbles is not None)
            if lot >= bar:
                heapq.heappush(kept, (lot, item.position, outcome | {"built": None}))
                n_nodes += len(outcome["parent"])
            while n_nodes > max_nodes and len(kept) > 1 and kept[0][0] < 1:
                bar, _, dropped = heapq.heappop(kept)
                n_nodes -= len(dropped["parent"])
        if not kept:
            raise ValueError("`images` holds no image to fit a model to")
        return plan.fit([outcome for *_, outcome in sorted(kept, key=lambda entry: entry[1])])

    def run(
        self, plan: Plan, work: Callable[[list[Source]], list[Outcome | str]]
    ) -> Iterator[tuple[Item, Source, Outcome]]:
        """Yield the outcome of each image that has one, in order."""
        items = self.items()
        while window := list(itertools.islice(items, self.window * plan.threads)):
            sources = _read(plan, window)
            outcomes = work([source for source in sources if isinstance(source, Source)])
            while window:
                item, source = window.pop(0), sources.pop(0)
                if isinstance(source, Exception):
                    self._fail(item, source)
                elif isinstance(outcome := outcomes.pop(0), str):
                    self._fail(item, ValueError(outcome))
                else:
                    yield item, source, outcome

    def items(self) -> Iterator[Item]:
        """Yield each image with its mask and its scribbles."""
        masks: Any = self.valid
        each = isinstance(masks, list | tuple) and all(
            mask is None or isinstance(mask, np.ndarray) for mask in masks
        )
        count = 0
        for count, image in enumerate(self.own_images(), 1):
            if each and count > len(masks):
                raise ValueError(f"`valid` has {len(masks)} masks, but there are more `images`")
            scribbles = self.scribbles[count - 1] if count <= len(self.scribbles) else None
            yield Item(count - 1, image, masks[count - 1] if each else masks, scribbles)
        for name, length in (
            ("valid", len(masks) if each else 0),
            ("scribbles", len(self.scribbles)),
        ):
            if length > count:
                raise ValueError(f"`{name}` has {length} items, but there are {count} `images`")

    def _fail(self, item: Item, error: Exception) -> None:
        if self.errors == "raise":
            raise item.blame(error)
        warnings.warn(f"skipped: {item.blame(error)}", stacklevel=2)


def _read(plan: Plan, items: list[Item]) -> list[Source | Exception]:
    def attempt(item: Item) -> Source | Exception:
        try:
            return plan.read(item)
        except (OSError, TypeError, ValueError) as error:
            return error

    # Only decoding gains from threads here: the other builders use all of them for one image.
    if not any(item.path for item in items) or plan.read.recipe.tree not in GREY_KINDS:
        return list(map(attempt, items))
    readers = ThreadPoolExecutor(plan.threads)
    try:
        return list(readers.map(attempt, items))
    finally:
        # Ctrl-C must not wait for a slow file.
        readers.shutdown(wait=False, cancel_futures=True)
