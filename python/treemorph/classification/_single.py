"""One image."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from .._validate import Seed
from ..markov import HiddenMarkovTree
from ._plan import Attributes, ClassCount, Plan
from ._result import Classification
from ._sources import Builder, Input, Item, Scribbles


def classify(
    image: Input,
    attributes: Attributes = None,
    n_classes: ClassCount = None,
    *,
    tree: str | Builder | None = None,
    min_area: float | None = None,
    max_area: float | None = None,
    min_height: float | None = None,
    density: str | None = None,
    scribbles: Scribbles | None = None,
    model: HiddenMarkovTree | None = None,
    channel: int | None = None,
    connectivity: int | None = None,
    valid: ArrayLike | None = None,
    spacing: Sequence[float] | float | None = None,
    volume: bool = False,
    n_jobs: int | None = None,
    random_state: Seed = 0,
) -> Classification:
    """Sort an image's components into classes, with a hidden Markov model on their tree.

    Parameters
    ----------
    image : array_like, path or Tree
    attributes : list of str, optional
        Names from `Tree.attributes`; "log_area" and so on take the logarithm. The default is
        "relief", a node's contrast with the background around it, or "mean" on a partition tree.
    n_classes : int or "auto", optional
        By default "auto", or as many as the scribbles have. Classes are numbered by the mean of the
        first attribute.
    tree : {"max", "min", "shapes", "alpha", "quad"} or callable, optional
        "max", the default, finds bright objects, "min" dark ones and "shapes" both. A callable
        makes a `Tree` of an array.
    min_area, max_area, min_height : float, optional
        Nodes outside these limits are pruned. By default, only those under 20 pixels are.
    density : {"gaussian", "student", "copula"}, optional
        The form of each class; see `HiddenMarkovTree`.
    scribbles : dict or array_like of int, optional
        Pixels of known class, which steer the fit. A dict such as ``{"cell": mask, "dust": mask}``
        names the classes, and numbers them in its order. An image has -1 where it is unpainted.
    model : HiddenMarkovTree, optional
        A fitted one is applied as it is. If `classify` fitted it, the tree, the attributes and the
        limits default to those of that fit. Of one that is not fitted, a copy is fitted.
    channel : int, optional
        Which channel of a colour image to classify.
    connectivity, valid, spacing, volume, n_jobs
        As in `max_tree`. With `spacing`, limits on the area are in its units.
    random_state : int, Generator or None
        Seeds the start of the fit.

    Returns
    -------
    Classification
        Its ``labels`` are an image of classes; ``tree`` and ``model`` are what made them.

    See Also
    --------
    classify_many, iter_classify

    Examples
    --------
    Bars and squares of the same brightness:

    >>> import numpy as np
    >>> import treemorph as tm
    >>> image = np.zeros((18, 20), np.uint8)
    >>> image[1, 1:9] = image[3:5, 1:19] = image[7:10, 1:4] = image[7:12, 8:13] = 9
    >>> result = tm.classify(image, ["elongation"], n_classes=2, min_area=5)
    >>> result.labels[[1, 3, 7, 7], [1, 1, 1, 8]].tolist()
    [0, 0, 1, 1]
    >>> tm.classify(image.T, model=result.model).labels[1, [1, 7]].tolist()
    [0, 1]
    """
    plan = Plan(
        attributes,
        n_classes,
        [scribbles],
        tree=tree,
        min_area=min_area,
        max_area=max_area,
        min_height=min_height,
        density=density,
        model=model,
        channel=channel,
        connectivity=connectivity,
        spacing=spacing,
        volume=volume,
        n_jobs=n_jobs,
        random_state=random_state,
    )
    item = Item(0, image, valid, scribbles)
    source = plan.read(item)
    (outcome,) = plan.label([source])
    if isinstance(outcome, str):
        raise ValueError(outcome)
    return plan.finish(item, source, outcome)
