"""Section 5.2 of Perret and Collet (2015), as published."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ... import _validate
from ...component_trees import max_tree
from ...tree import Tree

AREAS = (10, 20_000)
N_CLASSES = 9
LABEL_TOL = 0.03


def brightness_classes(
    frame: ArrayLike,
    *,
    tree: str = "max",
    valid: ArrayLike | None = None,
    coupled: bool = True,
    n_jobs: int | None = None,
) -> NDArray[np.int8]:
    """Return the paper's segmentation map: nine classes of brightness, from 0 to 8.

    Parameters
    ----------
    frame : array_like
        The image. The result depends on its unit, through the logarithm of equation 7.
    tree : {"max", "quad"}
        The max-tree's nodes of 10 to 20,000 pixels, or the quadtree that the paper compares it
        with, where only the pixels are observed.
    valid : array_like of bool, optional
        True where a pixel counts. Other pixels get -1.
    coupled : bool
        False turns the Markov coupling off.
    n_jobs : int, optional
        The number of threads.

    Examples
    --------
    >>> import numpy as np
    >>> from treemorph.apps.sources import brightness_classes
    >>> y, x = np.indices((64, 64))
    >>> frame = 50 * np.exp(-((x - 20) ** 2 + (y - 30) ** 2) / 50)
    >>> classes = brightness_classes(frame + np.random.default_rng(0).normal(size=y.shape))
    >>> int(classes[30, 20])
    8
    """
    # scikit-learn takes long to import, and the default method doesn't need it.
    from sklearn.mixture import GaussianMixture

    from ...hierarchies import quadtree
    from ...markov import HiddenMarkovTree

    _validate.choice(tree, "tree", ("max", "quad"))
    pixels, counted, _ = _validate.image(frame, valid=valid, name="frame")
    finite = np.isfinite(pixels)
    counted = finite if counted is None else counted & finite
    linear = pixels.astype(np.result_type(pixels, np.float32), copy=False)
    compressed = np.copysign(np.log1p(np.abs(linear)), linear)  # Equation 7.
    if tree == "max":
        nodes = max_tree(compressed, valid=counted, n_jobs=n_jobs)
        nodes = nodes.prune(_in_range(nodes))
        values, observed = nodes.level, _in_range(nodes)
    else:
        nodes = quadtree(compressed, valid=counted)
        values, observed = nodes.accumulate(compressed, "mean"), nodes.level == 1
    distinct = len(np.unique(values[observed]))
    if distinct < N_CLASSES:
        raise ValueError(
            f"`frame` has only {distinct} distinct levels to classify, and the paper's method "
            f"needs {N_CLASSES}"
        )
    # The paper starts from one plain mixture. A likelier start would spend classes on the noise.
    start = GaussianMixture(N_CLASSES, random_state=0)
    model = HiddenMarkovTree(
        N_CLASSES, init=start, coupled=coupled, label_tol=LABEL_TOL, tol=0, n_jobs=n_jobs
    )
    levels = values.astype(np.float64)[:, None]
    labels = model.fit(nodes, levels, observed=observed).predict(nodes, levels, observed=observed)
    # The pixels of no kept node are darker than all that are in one.
    return nodes.reconstruct(np.where(observed, labels, 0).astype(np.int8), fill=-1)


def _in_range(tree: Tree) -> NDArray[np.bool_]:
    area = tree["area"]
    return (area >= AREAS[0]) & (area <= AREAS[1])


def regional_maxima(classes: NDArray[Any]) -> NDArray[np.int32]:
    """Number the regional maxima of a map of classes from 1. Each is one of the paper's sources.

    Examples
    --------
    >>> import numpy as np
    >>> from treemorph.apps.sources import regional_maxima
    >>> regional_maxima(np.array([[0, 2, 2, 1, 3, 0]]))
    array([[0, 1, 1, 0, 2, 0]], dtype=int32)
    """
    tree = max_tree(classes, n_jobs=1)
    is_maximum = tree.level > 0
    is_maximum[tree.parent] = False
    return tree.reconstruct((np.cumsum(is_maximum) * is_maximum).astype(np.int32))
