"""From a photograph of any size and type to the green channel at the working size, and back."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit

from ... import _core, _validate

MAX_WORKING_PIXELS = 30_000_000
# Room around the field, in working pixels, for the filters to see that it ends.
MARGIN = 8
MAX_LOG_ODDS = 30


@dataclass(frozen=True)
class Photograph:
    """A checked photograph. Its planes run from 0 to 255 and are 0 where there is no data."""

    green: NDArray[np.float32]
    field: NDArray[np.bool_]
    """The field of view, as given or as found."""
    lit: NDArray[np.bool_]
    """The field without any of the surround that a generous ``valid`` takes in."""
    diameter: int | None
    """The width of the field of view, unless the picture has no surround to show it."""

    @classmethod
    def of(cls, rgb: ArrayLike, valid: ArrayLike | None, threads: int) -> Self:
        """Check the arguments, and find the field of view unless it is given."""
        shape = (rgb if isinstance(rgb, np.ndarray) else _validate.real_array(rgb, "rgb")).shape
        if len(shape) != 2 and not (len(shape) == 3 and shape[2] <= 4):
            raise ValueError(
                "`rgb` must be one photograph, of shape (height, width) or with up to 4 channels "
                f"last, got shape {shape}"
            )
        if valid is not None:
            valid = _validate.booleans(valid, "valid", shape[:2])
        image = _validate.image(rgb, channels=len(shape) == 3, name="rgb")
        colours, present = split_channels(image.pixels)
        if image.valid is not None:
            present &= image.valid
        if not (present if valid is None else present & valid).any():
            raise ValueError(
                "`rgb` has no pixel to look at: all are NaN, masked, transparent or outside `valid`"
            )
        planes = on_byte_scale(colours, present)
        found = _core.field_of_view(sum(planes[1:], planes[0]), threads)
        chosen = found if valid is None else valid
        field = present if chosen is None else present & chosen
        green = planes[len(planes) // 2]
        if found is None or 2 * np.count_nonzero(field & found) <= np.count_nonzero(field):
            return cls(green, field, field, None)
        # `valid` may be just a part of the field, so the scale comes from the picture.
        return cls(green, field, field & found, extent(found))


@dataclass(frozen=True)
class Frame:
    """The part of a photograph that holds its field of view, and the shape that it is worked at."""

    box: tuple[slice, slice]
    shape: tuple[int, int]
    threads: int

    @classmethod
    def around(cls, field: NDArray[np.bool_], zoom: float, threads: int) -> Self:
        """Frame ``field`` for work at ``zoom`` times its size."""
        box = bounds(field, math.ceil(MARGIN / zoom))
        height, width = (max(round(length * zoom), 1) for length in field[box].shape)
        if height * width > MAX_WORKING_PIXELS:
            raise ValueError(
                f"`rgb` would be worked at {height} x {width} pixels, over the limit of "
                f"{MAX_WORKING_PIXELS:,}; give the true `field_diameter`, or process it in parts"
            )
        return cls(box, (height, width), threads)

    def take(
        self, green: NDArray[np.float32], field: NDArray[np.bool_]
    ) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """Return the green channel and the field at the working size."""
        green, field = green[self.box], field[self.box]
        # Dividing by the field's share keeps the pixels outside it from darkening those inside.
        share = self.resize(field, self.shape)
        resized = self.resize(green * field, self.shape)
        resized /= np.maximum(share, 0.5)
        return resized, share > 0.5

    def restore(
        self, probability: NDArray[np.float64], field: NDArray[np.bool_]
    ) -> NDArray[np.float64]:
        """Return the frame's probability at the photograph's size, with 0 outside ``field``."""
        restored = np.zeros(field.shape)
        part = restored[self.box]
        if part.shape == probability.shape:
            part[:] = probability
        else:
            # Unlike probabilities, log-odds keep their order in the tails when interpolated.
            odds = np.clip(logit(probability), -MAX_LOG_ODDS, MAX_LOG_ODDS)
            expit(self.resize(odds, part.shape), out=part, dtype=np.float64)
        restored *= field
        return restored

    def resize(self, plane: NDArray[Any], shape: tuple[int, ...]) -> NDArray[np.float32]:
        """Resample an image of the frame."""
        return _core.resize_plane(np.ascontiguousarray(plane, np.float32), shape, self.threads)


def find_field_of_view(rgb: ArrayLike, *, n_jobs: int | None = None) -> NDArray[np.bool_]:
    """Return the pixels of a fundus photograph that show the retina.

    The surround may be dark or white. A picture that has none is all field.

    Examples
    --------
    >>> import numpy as np
    >>> from treemorph.apps.vessels import find_field_of_view
    >>> y, x = np.mgrid[-100:100, -100:100]
    >>> field = find_field_of_view(np.where(np.hypot(y, x) < 90, 120, 5))
    >>> bool(field[100, 100]), bool(field[0, 0])
    (True, False)
    """
    return Photograph.of(rgb, None, _validate.threads(n_jobs)).field


def split_channels(pixels: NDArray[Any]) -> tuple[list[NDArray[Any]], NDArray[np.bool_]]:
    """Return the one or three colour planes, and where they are finite and not transparent."""
    planes = list(np.moveaxis(np.atleast_3d(_validate.numeric(pixels)), 2, 0))
    present = np.ones(pixels.shape[:2], np.bool_)
    if pixels.dtype.kind == "f":
        for plane in planes:
            present &= np.isfinite(plane)
    if len(planes) % 2 == 0:
        opaque = planes.pop() != 0
        # An alpha of 0 everywhere is padding, which some programs write.
        if opaque.any():
            present &= opaque
    return planes, present


def on_byte_scale(
    planes: list[NDArray[Any]], present: NDArray[np.bool_]
) -> list[NDArray[np.float32]]:
    """Scale planes together so that 0, or the lowest negative value, is 0 and the highest 255."""
    if not present.all():
        planes = [np.where(present, plane, 0) for plane in planes]
    if planes[0].dtype == np.uint8:
        return [plane.astype(np.float32) for plane in planes]
    low = min(0.0, *(float(plane.min()) for plane in planes))
    high = max(0.0, *(float(plane.max()) for plane in planes))
    # Dividing first keeps the largest floats from overflowing.
    unit = np.float64(max(high, -low) or 1.0)
    gain = 255 / ((high / unit - low / unit) or 1.0)
    return [((plane / unit - low / unit) * gain).astype(np.float32) * present for plane in planes]


def bounds(field: NDArray[np.bool_], margin: int = 0) -> tuple[slice, slice]:
    """Return the box around the true pixels of ``field``, which has some."""
    rows, columns = (np.flatnonzero(field.any(axis=axis)) for axis in (1, 0))
    return (
        slice(max(int(rows[0]) - margin, 0), int(rows[-1]) + 1 + margin),
        slice(max(int(columns[0]) - margin, 0), int(columns[-1]) + 1 + margin),
    )


def extent(field: NDArray[np.bool_]) -> int:
    """Return the longer side of the box around ``field``."""
    return max(field[bounds(field)].shape)
