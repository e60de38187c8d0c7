"""Exact area filters of an image in chunks."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _validate, filters
from ._arrays import chunked

MEMORY = 2**30


def area_opening(
    image: Any,
    area: float,
    connectivity: int | None = None,
    valid: Any = None,
    n_jobs: int | None = 1,
    *,
    volume: bool = False,
    memory: int = MEMORY,
) -> Any:
    """Remove the bright components of fewer than ``area`` pixels from a chunked image.

    The result equals that of `treemorph.area_opening`, bit for bit.

    Parameters
    ----------
    image, valid : Dask array, Zarr array, path of a Zarr array, or ndarray
    area, connectivity, n_jobs, volume
        As in `treemorph.area_opening`.
    memory : int
        The bytes that one task may use. Larger chunks are split. Each needs a halo as wide as
        ``area``, and an ``area`` whose halo doesn't fit is refused.

    Returns
    -------
    Dask array
        Lazy, and chunked as ``image`` is. Write it with its ``to_zarr`` method.

    Examples
    --------
    >>> import dask.array as da, numpy as np, treemorph as tm
    >>> chunked = da.from_array(np.array([0, 9, 0, 5, 7, 0]), chunks=2)
    >>> tm.dask.area_opening(chunked, 2).compute()
    array([0, 0, 0, 5, 5, 0])
    """
    options = {"connectivity": connectivity, "n_jobs": n_jobs, "volume": volume}
    return _area_filter(filters.area_opening, image, area, valid, memory, options)


def area_closing(
    image: Any,
    area: float,
    connectivity: int | None = None,
    valid: Any = None,
    n_jobs: int | None = 1,
    *,
    volume: bool = False,
    memory: int = MEMORY,
) -> Any:
    """Fill the dark components of fewer than ``area`` pixels. See `area_opening`."""
    options = {"connectivity": connectivity, "n_jobs": n_jobs, "volume": volume}
    return _area_filter(filters.area_closing, image, area, valid, memory, options)


def _area_filter(
    apply: Callable[..., NDArray[Any]],
    image: Any,
    area: float,
    valid: Any,
    memory: int,
    options: dict[str, Any],
) -> Any:
    da = _validate.require("dask.array", extra="dask")
    image = chunked(image, "image")
    # A corner of the same kind raises now what the tasks would raise later.
    dtype = apply(np.zeros(np.minimum(image.shape, 5), image.dtype), area, **options).dtype
    masks = [] if valid is None else [chunked(valid, "valid")]
    if masks and masks[0].shape != image.shape:
        raise ValueError(f"`valid` must have shape {image.shape}, got {masks[0].shape}")

    # A component that reaches from a chunk to its halo's rim already has `area` pixels.
    halo = max(math.ceil(min(area, max(image.shape))) - 1, 0)
    sides = _chunk_sides(image, halo, _validate.integer(memory, "memory", minimum=1))
    depth = tuple(0 if side == n else halo for side, n in zip(sides, image.shape, strict=True))

    def one(block: NDArray[Any], counted: NDArray[Any] | None = None) -> NDArray[Any]:
        return apply(block, area, valid=counted, **options | {"volume": True})

    chunks = tuple(_split(n, side, halo) for side, n in zip(sides, image.shape, strict=True))
    arrays = [array.rechunk(chunks) for array in (image, *masks)]
    meta = np.empty((0,) * image.ndim, dtype)
    return da.map_overlap(one, *arrays, depth=depth, boundary="none", meta=meta).rechunk(
        image.chunks
    )


def _split(length: int, side: int, halo: int) -> tuple[int, ...]:
    """Chunks of ``side``; a rest that is narrower than the halo joins the last."""
    whole, rest = divmod(length, side)
    return (
        (side,) * whole + (rest,)
        if rest >= max(halo, 1)
        else (side,) * (whole - 1) + (side + rest,)
    )


def _chunk_sides(image: Any, halo: int, memory: int) -> list[int]:
    """The image's own chunk sizes, widened to the halo and halved until a task fits in memory."""
    # The tree of an image of distinct values, its areas, and a few copies of the pixels.
    per_pixel = 16 + 6 * image.dtype.itemsize

    def needed() -> int:
        widths = (min(side + 2 * halo, n) for side, n in zip(sides, image.shape, strict=True))
        return per_pixel * math.prod(widths)

    least = max(halo, 1)
    sides = [min(max(side, least), n) for side, n in zip(image.chunksize, image.shape, strict=True)]
    while needed() > memory:
        if max(sides) <= least:
            raise ValueError(
                f"`area` needs a halo of {halo:,} pixels around each chunk, and so "
                f"{needed() / 1e9:.3g} GB a task, but `memory` is {memory / 1e9:.3g} GB; lower "
                "`area`, or raise `memory` if the workers have more"
            )
        sides[np.argmax(sides)] = max(-(-max(sides) // 2), least)
    return [
        n if len(_split(n, s, halo)) == 1 else s for s, n in zip(sides, image.shape, strict=True)
    ]
