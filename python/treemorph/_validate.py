"""Checks and conversions of arguments, shared by every entry point."""

import importlib
import math
import numbers
import os
from collections.abc import Collection
from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._core import MAX_PIXELS

MAX_THREADS = 1024

# Quoted, since numpy.random takes a while to import.
Seed: TypeAlias = "int | np.random.Generator | np.random.RandomState | None"


class Image(NamedTuple):
    """An image that has passed its checks."""

    pixels: NDArray[Any]
    """C-ordered, aligned and in native byte order. It may be the caller's own array."""
    valid: NDArray[np.bool_] | None
    """False at pixels that are masked or ruled out. The core finds NaN by itself."""
    connectivity: int

    @property
    def is_blank(self) -> bool:
        """Whether no pixel of a grey image is valid."""
        if self.valid is None:
            return math.isnan(self.pixels.item(0)) and bool(np.isnan(self.pixels).all())
        if self.pixels.dtype.kind != "f":
            return not self.valid.any()
        return not (self.valid & ~np.isnan(self.pixels)).any()


def require(module: str, *, extra: str) -> ModuleType:
    """Import an optional library, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs {module}; install it with: pip install 'treemorph[{extra}]'", name=module
        ) from error


def threads(n_jobs: int | None) -> int:
    """Turn ``n_jobs`` into a number of threads. As in joblib, -1 is all cores, -2 all but one."""
    count = -1 if n_jobs is None else integer(n_jobs, "n_jobs")
    if count == 0 or count > MAX_THREADS:
        raise ValueError(f"`n_jobs` must be None, negative or 1 to {MAX_THREADS}, got {count}")
    if count > 0:
        return count
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max((cores or 1) + 1 + count, 1)


def integer(value: object, name: str, *, minimum: int | None = None) -> int:
    """Check that ``value`` is a whole number."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"`{name}` must be an integer, got {value!r}")
    if minimum is not None and int(value) < minimum:
        raise ValueError(f"`{name}` must be at least {minimum}, got {value}")
    return int(value)


def number(value: object, name: str, *, minimum: float = -math.inf) -> float:
    """Check that ``value`` is a real number, not NaN."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"`{name}` must be a number, got {value!r}")
    if not float(value) >= minimum:
        raise ValueError(f"`{name}` must be at least {minimum:g}, got {value}")
    return float(value)


def seed(random_state: Seed) -> int:
    """Turn ``random_state`` into the core's seed. As in scikit-learn, None is a fresh one."""
    if random_state is None or isinstance(
        random_state, np.random.Generator | np.random.RandomState
    ):
        source = np.random.default_rng() if random_state is None else random_state
        return int.from_bytes(source.bytes(8))
    return integer(random_state, "random_state", minimum=0) % 2**64


def choice(value: object, name: str, options: Collection[str]) -> str:
    """Check that ``value`` is one of the named options."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"`{name}` must be one of {', '.join(map(repr, options))}, got {value!r}")
    return value


def real_array(values: ArrayLike, name: str, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """Return ``values`` as the core reads them: C-ordered, aligned, in native byte order."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"`{name}` is not an array: {error}") from None
    if array.dtype.kind not in "buif" or array.dtype.itemsize > 8:
        cure = "; read a file with read_image" if isinstance(values, str | os.PathLike) else ""
        raise TypeError(
            f"`{name}` must be an array of bool, integers or floats of up to 64 bits, "
            f"got {type(values).__name__} of {array.dtype}{cure}"
        )
    array = np.asarray(array, array.dtype.type if dtype is None else dtype, "C")
    return array if array.flags.aligned else array.copy()


def booleans(values: ArrayLike, name: str, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Check a boolean array. One of zeros and a single other value, such as 255, will do too."""
    array = real_array(values, name)
    if array.shape != shape:
        raise ValueError(f"`{name}` must have shape {shape}, got {array.shape}")
    if array.dtype == np.bool_:
        return numeric(array).view(np.bool_)
    flags = array != 0
    if flags.any() and not (array[flags] == array.max()).all():
        raise TypeError(f"`{name}` must be boolean; make it so with a comparison")
    return flags


def numeric(array: NDArray[Any]) -> NDArray[Any]:
    """Return an array that the core can take: booleans become a new one of 0 and 1."""
    # True may be any byte but 0. In Pillow's bitmaps it is 255.
    return (array.view(np.uint8) != 0).view(np.uint8) if array.dtype == np.bool_ else array


def spacing(sizes: ArrayLike | None, ndim: int) -> tuple[float, ...]:
    """Check a pixel's size along each axis. One number stands for all axes."""
    if sizes is None:
        return (1.0,) * ndim
    array = real_array(sizes, "spacing", np.float64)
    if array.shape not in ((), (ndim,)) or not ((array > 1e-30) & (array < 1e30)).all():
        raise ValueError(f"`spacing` must be one positive number, or {ndim} of them, got {sizes!r}")
    return tuple(np.broadcast_to(array, ndim).tolist())


def image(
    values: ArrayLike,
    connectivity: int | None = None,
    valid: ArrayLike | None = None,
    *,
    volume: bool = False,
    channels: bool = False,
    name: str = "image",
) -> Image:
    """Check an image with its connectivity and valid pixels.

    With ``channels``, the last axis holds bands, and ``valid`` and ``connectivity`` concern the
    others. Without it, what looks like a colour image is refused unless ``volume`` is set.
    """
    if isinstance(values, np.ndarray) and values.size > MAX_PIXELS:
        raise ValueError(
            f"`{name}` has {values.size:,} pixels, over the limit of {MAX_PIXELS:,}; "
            "process it in chunks, for example with treemorph.dask"
        )
    pixels = real_array(values, name)
    shape = pixels.shape[:-1] if channels else pixels.shape
    if not 1 <= len(shape) <= 3:
        raise ValueError(f"`{name}` must have 1, 2 or 3 dimensions, got shape {pixels.shape}")
    if pixels.size == 0:
        raise ValueError(f"`{name}` is empty: its shape is {pixels.shape}")
    if looks_like_colour(shape) and not (volume or channels):
        raise ValueError(
            f"`{name}` of shape {shape} looks like a colour image; pick a channel, such as "
            f"{name}[..., 1], or pass volume=True if it is a volume"
        )
    reach = len(shape) if connectivity is None else integer(connectivity, "connectivity")
    if not 1 <= reach <= len(shape):
        raise ValueError(
            f"`connectivity` must be between 1 (faces only) and {len(shape)} (all neighbours), "
            f"got {reach}"
        )
    counted = None if valid is None else booleans(valid, "valid", shape)
    if (masked := mask_of(values)) is not None:
        unmasked = np.ascontiguousarray(~(masked.any(axis=-1) if channels else masked))
        counted = unmasked if counted is None else counted & unmasked
    return Image(pixels, counted, reach)


def mask_of(values: Any) -> NDArray[np.bool_] | None:
    """Return a masked array's mask, if it hides anything. Other arrays don't load `numpy.ma`."""
    hides = hasattr(values, "mask") and np.ma.is_masked(values)
    return np.ma.getmaskarray(values) if hides else None


def with_bands(
    values: ArrayLike,
    connectivity: int | None,
    valid: ArrayLike | None,
    channel_axis: int | None,
    volume: bool,
) -> tuple[Image, bool]:
    """Check an image that may have bands, and tell whether it does. They then come last."""
    array = values if isinstance(values, np.ndarray) else real_array(values, "image")
    if array is not values and hasattr(values, "mask"):  # Such as Astropy's CCDData.
        array = np.ma.array(array, mask=np.ma.getmask(values))
    if channel_axis is not None:
        axis = integer(channel_axis, "channel_axis")
        if not -array.ndim <= axis < array.ndim:
            raise ValueError(f"`channel_axis` is {axis}, but `image` has shape {array.shape}")
        array = np.moveaxis(array, axis, -1)
    colour = array.ndim == 3 and array.shape[-1] <= 4 and not volume
    channels = channel_axis is not None or array.ndim == 4 or colour
    return image(array, connectivity, valid, volume=volume, channels=channels), channels


def looks_like_colour(shape: tuple[int, ...]) -> bool:
    """Tell whether a 3-D array's last axis is short enough to be channels."""
    return len(shape) == 3 and 2 <= shape[-1] <= 4
