"""Work too large for one machine, on Dask. Whichever scheduler is current runs it.

Each task uses one thread unless ``n_jobs`` says otherwise, since Dask runs many at once.
"""

import math
import os
from collections.abc import Callable
from typing import Any, Unpack

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _validate, filters
from .classification import classify as classify_one
from .classification._collections import Collection
from .classification._plan import Attributes, ClassCount, Options, Outcome, Plan, skeleton
from .classification._sources import Item
from .markov import HiddenMarkovTree

__all__ = ["area_closing", "area_opening", "classify", "fit", "map_stack"]

MEMORY = 2**30
START_NODES = 200_000
SUM_GROUP = 32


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
    stack = _stack(stack)
    return _map(lambda image: function(image, *args, **options), stack, stack.shape[1:], dtype)


def classify(
    stack: Any,
    attributes: Attributes = None,
    n_classes: ClassCount = None,
    *,
    valid: Any = None,
    **options: Unpack[Options],
) -> Any:
    """Return the lazy labels of each image along a stack's first axis.

    The arguments are those of `treemorph.classify`; ``valid`` is one mask for all. Give the
    ``model`` from `fit` for classes that mean the same in every image.
    """
    stack, plan = _stack(stack), _plan(attributes, n_classes, options)
    options |= {"n_jobs": plan.n_jobs, "random_state": plan.seed}
    shape = stack.shape[1:]
    colour = len(shape) == 4 or (_validate.looks_like_colour(shape) and not options.get("volume"))
    if colour or plan.read.channel is not None:
        shape = shape[:-1]

    def labels(image: NDArray[Any]) -> NDArray[np.int16]:
        return classify_one(image, attributes, n_classes, valid=valid, **options).labels

    return _map(labels, stack, shape, np.int16)


def fit(
    images: Any,
    attributes: Attributes = None,
    n_classes: ClassCount = None,
    *,
    valid: Any = None,
    **options: Unpack[Options],
) -> HiddenMarkovTree:
    """Fit one model to every node of a collection, by summing the workers' EM statistics.

    The pruned trees stay on the workers, and only short vectors travel in each iteration.

    Parameters
    ----------
    images : stack, or iterable of paths, arrays or delayed arrays
        Every worker must be able to read the paths.
    attributes, n_classes, valid, **options
        As in `treemorph.classify_many`. To set ``tol`` or ``max_iter``, pass a ``model`` that is
        not fitted.

    Examples
    --------
    >>> import treemorph as tm
    >>> model = tm.dask.fit([[0, 1, 2, 50, 51, 52], [52, 50, 1, 0]], ["level"], 2)
    >>> model.means_.round(1).tolist()
    [[0.8], [51.0]]
    """
    dask = _validate.require("dask", extra="dask")
    plan = _plan(attributes, n_classes, options)
    if plan.is_fitted:
        raise ValueError("`model` is fitted; to refine it, pass HiddenMarkovTree(init=model, ...)")
    if hasattr(images, "chunks") or isinstance(images, str | os.PathLike):
        images = list(_stack(images))
    items = list(Collection(images, valid, None, "raise", 1).items())
    if not items:
        raise ValueError("`images` holds no image to fit a model to")

    def sent(value: Any) -> Any:
        return value if dask.is_dask_collection(value) else dask.delayed(value, traverse=False)

    shared = sent(plan)
    trees = dask.persist(
        *(dask.delayed(_measure)(shared, i, sent(image), sent(mask)) for i, image, mask, _ in items)
    )
    sizes = dask.compute(*(tree["parent"].size for tree in trees))
    share = START_NODES / sum(sizes)
    thinned = dask.compute(
        *(dask.delayed(_thin)(tree, share, (plan.seed, i)) for i, tree in enumerate(trees))
    )
    plan.recipe = thinned[0]["recipe"]
    model = plan.fit(thinned)

    def statistics() -> NDArray[np.float64]:
        current = sent(model)
        parts = [dask.delayed(_expect)(current, tree) for tree in trees]
        # Fixed groups, so that the sum doesn't depend on which worker is first.
        while len(parts) > 1:
            groups = range(0, len(parts), SUM_GROUP)
            parts = [dask.delayed(sum)(parts[start : start + SUM_GROUP]) for start in groups]
        return parts[0].compute()

    sums, history, model.converged_ = statistics(), [], False
    while len(history) < model.max_iter and not model.converged_:
        before = sums[0]
        model.m_step(sums, sort=not isinstance(model.init, HiddenMarkovTree))
        sums = statistics()
        history.append(sums[0])
        model.converged_ = bool(model.tol > 0 and sums[0] - before < model.tol * sums[1])
    model.history_, model.n_iter_, model.n_jobs = np.array(history), len(history), None
    return model


def _plan(attributes: Attributes, n_classes: ClassCount, options: Options) -> Plan:
    return Plan(attributes, n_classes, [], **({"n_jobs": 1} | options))  # type: ignore[arg-type]


def _measure(plan: Plan, position: int, image: Any, valid: Any) -> Outcome:
    item = Item(position, image, valid)
    try:
        (outcome,) = plan.measure([plan.read(item)])
    except (TypeError, ValueError) as error:
        raise item.blame(error) from error
    if isinstance(outcome, str):
        raise item.blame(ValueError(outcome))
    return outcome | {"built": None, "recipe": plan.recipe}


def _thin(tree: Outcome, share: float, seed: tuple[int, int]) -> Outcome:
    """The tree induced by a random share of the nodes. A start on all the images misses no class."""
    keep = np.random.default_rng(seed).random(len(tree["parent"])) < share
    small = skeleton(tree["parent"]).prune(keep)
    rows = {name: tree[name][small.original] for name in ("features", "known")}
    rows["observed"] = (tree["observed"] & keep)[small.original]
    return rows | {"parent": small.parent.copy(), "recipe": tree["recipe"]}


def _expect(model: HiddenMarkovTree, tree: Outcome) -> NDArray[np.float64]:
    return model.e_step(skeleton(tree["parent"]), tree["features"], observed=tree["observed"])


def _chunked(array: Any, name: str) -> Any:
    da = _validate.require("dask.array", extra="dask")
    if isinstance(array, str | os.PathLike):
        array = da.from_zarr(os.fspath(array), mode="r")
    array = da.asanyarray(array)
    if np.isnan(array.shape).any():
        raise ValueError(
            f"`{name}` has chunks of unknown size; call its compute_chunk_sizes method"
        )
    return array


def _stack(stack: Any) -> Any:
    stack = _chunked(stack, "stack")
    if stack.ndim < 3 or stack.size == 0:
        raise ValueError(f"`stack` must hold images along its first axis, got shape {stack.shape}")
    return stack.rechunk((1, *stack.shape[1:]))


def _map(
    function: Callable[[NDArray[Any]], NDArray[Any]],
    stack: Any,
    shape: tuple[int, ...],
    dtype: DTypeLike | None,
) -> Any:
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


def _area_filter(
    apply: Callable[..., NDArray[Any]],
    image: Any,
    area: float,
    valid: Any,
    memory: int,
    options: dict[str, Any],
) -> Any:
    da = _validate.require("dask.array", extra="dask")
    image = _chunked(image, "image")
    # A corner of the same kind raises now what the tasks would raise later.
    dtype = apply(np.zeros(np.minimum(image.shape, 5), image.dtype), area, **options).dtype
    masks = [] if valid is None else [_chunked(valid, "valid")]
    if masks and masks[0].shape != image.shape:
        raise ValueError(f"`valid` must have shape {image.shape}, got {masks[0].shape}")

    # A component that reaches from a chunk to its halo's rim has `area` pixels, whatever lies beyond.
    halo = max(math.ceil(min(area, max(image.shape))) - 1, 0)
    sides = _chunk_sides(image, halo, _validate.integer(memory, "memory", minimum=1))
    depth = tuple(0 if side == n else halo for side, n in zip(sides, image.shape, strict=True))

    def one(block: NDArray[Any], counted: NDArray[Any] | None = None) -> NDArray[Any]:
        pixels, counted, _ = _validate.image(block, None, counted, volume=True)
        present = ~np.isnan(pixels) if dtype.kind == "f" else np.True_
        if not (present if counted is None else present & counted).any():
            return pixels
        return np.asarray(apply(pixels, area, valid=counted, **options | {"volume": True}))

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
