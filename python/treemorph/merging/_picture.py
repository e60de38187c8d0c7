"""Images on their way into the core, and partitions on their way out."""

import os
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _validate

Source = ArrayLike | os.PathLike[str]
"""An image, or the path of one."""


class Simplified(NamedTuple):
    """An image's regions."""

    labels: NDArray[np.int32]
    """Each pixel's region, from 0 in the order of their first pixels; -1 at invalid pixels."""
    painted: NDArray[Any]
    """The image, in its own dtype, with one colour for each region."""

    @property
    def outlines(self) -> NDArray[np.bool_]:
        """True where the next pixel along some axis is in another region."""
        outlines = np.zeros(self.labels.shape, dtype=np.bool_)
        for axis in range(self.labels.ndim):
            labels, marks = np.moveaxis(self.labels, axis, 0), np.moveaxis(outlines, axis, 0)
            marks[:-1] |= labels[:-1] != labels[1:]
        return outlines


class Picture(NamedTuple):
    """An image that has passed its checks."""

    pixels: NDArray[Any]
    valid: NDArray[np.bool_] | None
    connectivity: int
    has_channels: bool

    @classmethod
    def check(
        cls,
        image: ArrayLike,
        connectivity: int,
        valid: ArrayLike | None,
        channel_axis: int | None,
        volume: bool,
    ) -> Self:
        """Take an image of one to three dimensions, with or without channels."""
        checked, channels = _validate.with_bands(image, connectivity, valid, channel_axis, volume)
        return cls(*checked, channels)

    @classmethod
    def flat(cls, image: Source, valid: ArrayLike | None, channel_axis: int | None) -> Self:
        """Take a 2-D image, with or without channels, or the path of one."""
        picture = cls.check(read_if_path(image), 1, valid, channel_axis, volume=False)
        if len(picture.shape) != 2:
            raise ValueError(
                f"`image` must be one 2-D image with up to 4 channels last, got shape "
                f"{picture.pixels.shape}; set `channel_axis` for other channels, or pass a stack "
                "of images to iter_predict or iter_simplify"
            )
        return picture

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape without channels."""
        return self.pixels.shape[:-1] if self.has_channels else self.pixels.shape

    def input(self, threads: int) -> tuple[NDArray[Any], NDArray[np.bool_] | None, int, int]:
        """Return the image as the core's functions take it."""
        bands = _validate.numeric(self.pixels).reshape(*self.shape, -1)
        return bands, self.valid, self.connectivity, threads

    def counted(self) -> NDArray[np.bool_]:
        """Tell which pixels are valid and not NaN."""
        known = ~np.isnan(self.input(1)[0]).any(axis=-1)
        return known if self.valid is None else known & self.valid

    def result(self, labels: NDArray[np.uint32], painted: NDArray[Any] | None) -> Simplified:
        """Give the core's output the image's own shape and dtype."""
        if painted is not None:
            painted = painted.reshape(self.pixels.shape).view(self.pixels.dtype)
        return Simplified(labels.view(np.int32), self.pixels if painted is None else painted)


def read_if_path(source: Source) -> Any:
    """Read a file, and pass anything else through."""
    if not isinstance(source, str | os.PathLike):
        return source
    from ..io import read_image

    return read_image(source)
