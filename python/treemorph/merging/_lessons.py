"""Training data: images with their annotations."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from .. import _validate
from ..tree import NO_NODE
from ._picture import Picture, read_if_path
from ._stream import stream

T = TypeVar("T")


class Lesson(NamedTuple):
    """One image, and a stack with one label image per annotator."""

    picture: Picture
    annotations: NDArray[np.uint32]


class Lessons:
    """A training set that can be gone through many times. Files are read anew each time."""

    def __init__(
        self, images: Any, annotations: Any, valid: Any, channel_axis: int | None, threads: int
    ) -> None:
        if is_one_image(images, channel_axis):
            images, annotations, valid = [images], [annotations], [valid]
        images, annotations = _listed(images, "images"), _listed(annotations, "annotations")
        valid = [None] * len(images) if valid is None else _listed(valid, "valid")
        if not images:
            raise ValueError("`images` is empty")
        for name, items in ("annotations", annotations), ("valid", valid):
            if len(items) != len(images):
                raise ValueError(
                    f"`{name}` must have one entry per image: got {len(items)} for {len(images)}"
                )
        self._items = list(zip(images, annotations, valid, strict=True))
        self._channel_axis = channel_axis
        self._threads = threads
        self.weights = [1.0] * len(images)
        """How much each image counts."""

        values = [values for each in self.map(_values, seed=0) for values in each]
        self.are_masks = len(values) == len(images) and all(
            np.count_nonzero(some) <= 1 and NO_NODE not in some for some in values
        )
        """Whether each image has one annotation, of zeros and one other value."""
        if self.are_masks:
            values = [np.unique(np.concatenate(values) > 0)]
        if all(np.count_nonzero(some != NO_NODE) < 2 for some in values):
            raise ValueError(
                "`annotations` has only one class; a mask must mark both object and background, "
                "and a label image at least two segments"
            )

    def __len__(self) -> int:
        return len(self._items)

    def map(self, work: Callable[[Lesson, np.random.Generator], T], seed: int) -> Iterator[T]:
        """Do ``work`` on each lesson in parallel, with random numbers of its own."""

        def open_and_work(index: int) -> T:
            image, annotation, valid = self._items[index]
            picture = Picture.flat(image, valid, self._channel_axis)
            name = "annotations" if len(self) == 1 else f"annotations[{index}]"
            lesson = Lesson(picture, _stacked(annotation, picture.shape, name))
            return work(lesson, np.random.default_rng([seed, index]))

        return stream(open_and_work, range(len(self)), self._threads)


def is_one_image(images: Any, channel_axis: int | None) -> bool:
    """Tell one image from a collection of them."""
    if isinstance(images, np.ndarray):
        has_channels = images.ndim == 3 and (channel_axis is not None or images.shape[-1] <= 4)
        return images.ndim < 3 or has_channels
    if isinstance(images, list | tuple):
        return len(images) > 0 and np.ndim(images[0]) == 1
    return isinstance(images, str | os.PathLike) or not isinstance(images, Iterable)


def _listed(items: Any, name: str) -> list[Any]:
    if isinstance(items, str | os.PathLike) or not isinstance(items, Iterable):
        raise TypeError(f"`{name}` must have one entry per image, got {type(items).__name__}")
    return list(items)


def _stacked(annotation: Any, shape: tuple[int, ...], name: str) -> NDArray[np.uint32]:
    if isinstance(annotation, list | tuple):
        annotation = [read_if_path(one) for one in annotation]
    stack = _validate.real_array(read_if_path(annotation), name)
    if stack.shape[-2:] != shape or stack.ndim > 3 or stack.size == 0:
        raise ValueError(
            f"`{name}` must have the size of its image: a mask or label image of shape {shape}, "
            f"or a stack of them, but its shape is {stack.shape}"
        )
    if stack.dtype.kind == "f" and not np.array_equal(stack, np.rint(stack)):
        raise ValueError(f"`{name}` must hold whole numbers; make a soft mask hard with `> 0.5`")
    if stack.max().item() >= NO_NODE:
        raise ValueError(f"`{name}` has labels beyond {NO_NODE - 1}; number them from 0")
    labels = stack.clip(min=0).astype(np.uint32)
    labels[(stack < 0) | np.ma.getmask(annotation)] = NO_NODE
    return labels.reshape(-1, *shape)


def _values(lesson: Lesson, _: np.random.Generator) -> list[NDArray[np.uint32]]:
    """Return the labels that each annotator has used."""
    counted = lesson.picture.counted()
    rows = (labels[counted] for labels in lesson.annotations)
    # Only the start of each run of equal labels needs sorting.
    return [np.union1d(row[:1], row[1:][row[1:] != row[:-1]]) for row in rows]
