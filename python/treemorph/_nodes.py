"""Arrays of per-node values on their way to and from the core. `Tree` is their public face."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core, _validate

NODE_STATISTICS = ("sum", "mean", "min", "max")


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """Return ``array`` as one that nobody can make writable again."""
    return np.frombuffer(array.reshape(-1).view(np.uint8).data.toreadonly(), array.dtype).reshape(
        array.shape
    )


def accumulate(
    topology: _core.Topology, values: ArrayLike, statistic: str, per: str | None
) -> NDArray[Any]:
    """See `Tree.accumulate`."""
    array, shape = _validate.real_array(values, "values"), topology.shape
    is_image = shape in (array.shape, array.shape[:-1])
    if per is None and not is_image and array.shape[:1] != (len(topology),):
        raise ValueError(
            f"`values` must have the image's shape, {shape}, or one row for each of the "
            f"{len(topology)} nodes; got shape {array.shape}"
        )
    if (
        _validate.choice(per or ("pixel" if is_image else "node"), "per", ("pixel", "node"))
        == "node"
    ):
        return _along_tree(topology, array, statistic, upward=True)
    if not is_image:
        raise ValueError(f"`values` must have the image's shape, {shape}, got {array.shape}")
    _validate.choice(statistic, "statistic", (*NODE_STATISTICS, "var", "std"))
    if (masked := _validate.mask_of(values)) is not None:
        array = np.where(masked, np.nan, array)

    def measure(band: NDArray[Any]) -> NDArray[Any]:
        if statistic in ("min", "max"):
            return _core.extreme(topology, band, "pixels", statistic == "max").view(array.dtype)
        moment = _core.accumulate_moment(topology, band, statistic)
        return np.sqrt(moment) if statistic == "std" else moment

    return _by_band(measure, array, len(shape))


def propagate(topology: _core.Topology, values: ArrayLike, statistic: str) -> NDArray[Any]:
    """See `Tree.propagate`."""
    return _along_tree(topology, _validate.real_array(values, "values"), statistic, upward=False)


def reconstruct(
    topology: _core.Topology,
    values: ArrayLike,
    keep: NDArray[np.bool_] | None,
    fill: float | None,
    threads: int,
) -> NDArray[Any]:
    """See `Tree.reconstruct`."""
    rows = _per_node(topology, _validate.real_array(values, "values"))
    image = np.empty(topology.shape + rows.shape[1:], rows.dtype)
    bits = f"u{rows.itemsize}"
    needs_fill = fill is not None or topology.has_invalid
    filler = int(_filler(fill, rows.dtype).view(bits)) if needs_fill else 0
    _core.reconstruct(
        topology, rows.ravel().view(bits), keep, filler, image.ravel().view(bits), threads
    )
    return image


def subtract(
    topology: _core.Topology, values: NDArray[Any], keep: NDArray[np.bool_]
) -> NDArray[Any]:
    """Return the nodes' values under the subtractive rule."""
    return _by_band(lambda band: _core.subtractive_levels(topology, band, keep), values, 1).view(
        values.dtype
    )


def checked_parts(
    state: dict[str, Any], grey: bool
) -> tuple[_core.Topology, NDArray[Any], NDArray[Any] | None]:
    """Return the topology, levels and image of a stored tree, if they fit together."""
    parent, node_map, level = (
        _validate.real_array(state[name], name) for name in ("parent", "node_map", "level")
    )
    if parent.ndim != 1 or parent.dtype != np.uint32 or node_map.dtype != np.uint32:
        raise ValueError("`parent` must be a vector of uint32, and `node_map` an image of uint32")
    connectivity = _validate.image(
        node_map, state["connectivity"], volume=True, name="node_map"
    ).connectivity
    topology = _core.Topology(parent, node_map, connectivity, bool(state["in_pieces"]))
    if level.shape != parent.shape or np.isnan(level).any():
        raise ValueError("`level` must hold one number per node")
    if state["image"] is None:
        if topology.has_invalid or not grey:
            raise ValueError("`image` is missing")
        return topology, level.copy(), None
    image = _validate.real_array(state["image"], "image")
    shapes = (image.shape,) if grey else (image.shape, image.shape[:-1])
    if node_map.shape not in shapes or image.size == 0 or (grey and image.dtype != level.dtype):
        raise ValueError("`image` doesn't match the tree's shape and levels")
    return topology, level.copy(), image


def _filler(fill: float | None, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return the value of invalid pixels."""
    wanted = {"f": np.nan, "i": -1}.get(dtype.kind, 0) if fill is None else fill
    if not isinstance(wanted, int | float | np.number | np.bool_):
        raise TypeError(f"`fill` must be a number, got {fill!r}")
    with np.errstate(all="ignore"):
        filler = np.array(wanted).astype(dtype)
    if dtype.kind != "f" and filler.item() != wanted:
        raise ValueError(
            f"`fill` is {fill}, which {dtype} can't hold; convert `values` to a wider dtype"
        )
    return filler


def _along_tree(
    topology: _core.Topology, array: NDArray[Any], statistic: str, *, upward: bool
) -> NDArray[Any]:
    def measure(band: NDArray[Any]) -> NDArray[Any]:
        if statistic in ("min", "max"):
            over = "branch" if upward else "ancestors"
            return _core.extreme(topology, band, over, statistic == "max").view(array.dtype)
        sums = _core.node_sums(topology, band.astype(np.float64, copy=False), upward)
        return (
            sums
            if statistic == "sum"
            else sums / _core.node_sums(topology, np.ones(len(band)), upward)
        )

    _validate.choice(statistic, "statistic", NODE_STATISTICS)
    return _by_band(measure, _per_node(topology, array), 1)


def _per_node(topology: _core.Topology, array: NDArray[Any]) -> NDArray[Any]:
    if array.shape[:1] != (len(topology),) or array.size == 0:
        raise ValueError(
            f"`values` must have one row for each of the {len(topology)} nodes, "
            f"got shape {array.shape}"
        )
    return array


def _by_band(
    measure: Callable[[NDArray[Any]], NDArray[Any]], array: NDArray[Any], ndim: int
) -> NDArray[Any]:
    """Apply ``measure`` to an array of ``ndim`` axes, or to each band of one with more."""
    if array.ndim == ndim:
        return measure(_validate.numeric(array))
    if array.size == 0:
        raise ValueError(f"`values` has no band: its shape is {array.shape}")
    bands = np.moveaxis(array, -1, 0)
    return np.stack(
        [_by_band(measure, np.ascontiguousarray(band), ndim) for band in bands], axis=-1
    )
