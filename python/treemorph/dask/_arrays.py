"""Chunked arrays, and stacks of images."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import _validate


def map_stack(
    function: Callable[..., NDArray[Any]],
    stack: Any,
    /,
    *args: Any,
    dtype: DTypeLike | None = None,
    **options: Any,
) -> Any:
    """Call ``function(image, *args, **options)`` on each image along a stack's first axis.

    It must return an array of the image's shape, and of its dtype unless ``dtype`` names another.

    Examples
    --------
    >>> import numpy as np, treemorph as tm
    >>> stack = np.array([[[0, 9, 0, 5, 7]], [[3, 3, 0, 8, 0]]])
    >>> tm.dask.map_stack(tm.area_opening, stack, 2, n_jobs=1).compute().tolist()
    [[[0, 0, 0, 5, 5]], [[3, 3, 0, 0, 0]]]
    """
    stack = as_stack(stack)
    return map_images(
        lambda image: function(image, *args, **options), stack, stack.shape[1:], dtype
    )


def chunked(array: Any, name: str) -> Any:
    """Return an array, a Zarr array or its path as a Dask array."""
    da = _validate.require("dask.array", extra="dask")
    if isinstance(array, str | os.PathLike):
        _validate.require("zarr", extra="dask")
        array = da.from_zarr(os.fspath(array), mode="r")
    array = da.asanyarray(array)
    if np.isnan(array.shape).any():
        raise ValueError(
            f"`{name}` has chunks of unknown size; call its compute_chunk_sizes method"
        )
    return array


def as_stack(stack: Any) -> Any:
    """Return a stack with one image in each chunk."""
    stack = chunked(stack, "stack")
    if stack.ndim < 3 or stack.size == 0:
        raise ValueError(f"`stack` must hold images along its first axis, got shape {stack.shape}")
    return stack.rechunk((1, *stack.shape[1:]))


def map_images(
    function: Callable[[NDArray[Any]], NDArray[Any]],
    stack: Any,
    shape: tuple[int, ...],
    dtype: DTypeLike | None,
) -> Any:
    """Replace each image of a stack by an array of this shape."""
    wanted = np.dtype(stack.dtype.newbyteorder("=") if dtype is None else dtype)

    def one(block: NDArray[Any]) -> NDArray[Any]:
        result = np.asarray(function(block[0]))
        if (result.shape, result.dtype) != (shape, wanted):
            raise ValueError(
                f"`function` gave {result.dtype} of shape {result.shape}, but must give `dtype`, "
                f"{wanted}, of shape {shape}"
            )
        return result[np.newaxis]

    dropped = list(range(1 + len(shape), stack.ndim))
    return stack.map_blocks(one, drop_axis=dropped, meta=np.empty((0,) * (1 + len(shape)), wanted))
