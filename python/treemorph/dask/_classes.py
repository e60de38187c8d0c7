"""Classes over a collection that is spread across workers."""

import os
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from .. import _validate
from ..classification import classify as classify_one
from ..classification._collections import Collection
from ..classification._plan import Attributes, ClassCount, Options, Outcome, Plan, skeleton
from ..classification._sources import Item
from ..markov import HiddenMarkovTree
from ._arrays import as_stack, map_images

START_NODES = 200_000
SUM_GROUP = 32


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
    stack, plan = as_stack(stack), _plan(attributes, n_classes, options)
    options |= {"n_jobs": plan.n_jobs, "random_state": plan.seed}
    shape = stack.shape[1:]
    colour = len(shape) == 4 or (_validate.looks_like_colour(shape) and not options.get("volume"))
    if colour or plan.read.channel is not None:
        shape = shape[:-1]

    def labels(image: NDArray[Any]) -> NDArray[np.int16]:
        return classify_one(image, attributes, n_classes, valid=valid, **options).labels

    return map_images(labels, stack, shape, np.int16)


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
        images = list(as_stack(images))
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
    model = plan.fit(thinned)

    def statistics() -> NDArray[np.float64]:
        current = sent(model)
        parts = [dask.delayed(_expect)(current, tree) for tree in trees]
        # Fixed groups, so that the sum doesn't depend on which worker is first.
        while len(parts) > 1:
            groups = range(0, len(parts), SUM_GROUP)
            parts = [dask.delayed(sum)(parts[start : start + SUM_GROUP]) for start in groups]
        return parts[0].compute()

    history: list[float] = []
    sums, model.converged_ = statistics(), False
    while len(history) < model.max_iter and not model.converged_:
        before = sums[0]
        model.m_step(sums, sort=not isinstance(model.init, HiddenMarkovTree))
        sums = statistics()
        history.append(sums[0])
        model.converged_ = bool(model.tol > 0 and sums[0] - before < model.tol * sums[1])
    model.history_, model.n_iter_, model.n_jobs = np.array(history), len(history), None
    return model


def _plan(attributes: Attributes, n_classes: ClassCount, options: Options) -> Plan:
    return Plan(attributes, n_classes, [], **({"n_jobs": 1} | options))


def _measure(plan: Plan, position: int, image: Any, valid: Any) -> Outcome:
    item = Item(position, image, valid)
    try:
        (outcome,) = plan.measure([plan.read(item)])
    except (TypeError, ValueError) as error:
        raise item.blame(error) from error
    if isinstance(outcome, str):
        raise item.blame(ValueError(outcome))
    return outcome | {"built": None}


def _thin(tree: Outcome, share: float, seed: tuple[int, int]) -> Outcome:
    """The tree of a random share of the nodes. A start on all the images misses no class."""
    keep = np.random.default_rng(seed).random(len(tree["parent"])) < share
    small = skeleton(tree["parent"]).prune(keep)
    rows = {name: tree[name][small.original] for name in ("features", "known")}
    rows["observed"] = (tree["observed"] & keep)[small.original]
    return rows | {"parent": small.parent.copy(), "recipe": tree["recipe"]}


def _expect(model: HiddenMarkovTree, tree: Outcome) -> NDArray[np.float64]:
    return model.e_step(skeleton(tree["parent"]), tree["features"], observed=tree["observed"])
