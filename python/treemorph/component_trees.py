"""Max-tree and min-tree."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from . import _core, _validate
from .tree import Tree


def max_tree(
    image: ArrayLike,
    connectivity: int | None = None,
    valid: ArrayLike | None = None,
    n_jobs: int | None = None,
    *,
    spacing: Sequence[float] | float | None = None,
    volume: bool = False,
) -> Tree:
    """Build the tree of an image's bright components: those of all its upper level sets.

    Parameters
    ----------
    image : array_like
        One to three dimensions, of any real dtype. NaN and masked pixels are invalid.
    connectivity : int, optional
        Along how many axes two neighbours may differ, as in scikit-image. By default along all,
        which gives 8 neighbours in 2-D and 26 in 3-D.
    valid : array_like of bool, optional
        True where a pixel counts. Invalid pixels join no component.
    n_jobs : int, optional
        The number of threads, also for the tree's attributes and filters. By default, all cores.
    spacing : float or sequence of float, optional
        A pixel's size along each axis. Attributes are then in these units.
    volume : bool
        Take a 3-D array whose last axis is 2, 3 or 4 long as a volume. Otherwise it is refused,
        since it looks like a colour image.

    Examples
    --------
    >>> import treemorph as tm
    >>> tm.max_tree([[0, 5, 0], [0, 0, 7]], connectivity=1)
    <max-tree of 3 nodes on 2 x 3 pixels, int64 levels, connectivity 1>
    """
    return component_tree(
        "max", _validate.image(image, connectivity, valid, volume=volume), n_jobs, spacing
    )


def min_tree(
    image: ArrayLike,
    connectivity: int | None = None,
    valid: ArrayLike | None = None,
    n_jobs: int | None = None,
    *,
    spacing: Sequence[float] | float | None = None,
    volume: bool = False,
) -> Tree:
    """Build the tree of an image's dark components. The parameters are those of `max_tree`.

    Examples
    --------
    >>> import treemorph as tm
    >>> tm.min_tree([9, 1, 9, 4, 9]).level
    array([9, 4, 1])
    """
    return component_tree(
        "min", _validate.image(image, connectivity, valid, volume=volume), n_jobs, spacing
    )


def component_tree(
    kind: str,
    image: _validate.Image,
    n_jobs: int | None,
    spacing: Sequence[float] | float | None = None,
) -> Tree:
    """Build the "max" or "min" tree of an image that has been checked."""
    pixels, threads = _validate.numeric(image.pixels), _validate.threads(n_jobs)
    topology, level = _core.component_tree(
        pixels, image.connectivity, image.valid, kind == "max", threads
    )
    return Tree(topology, level, kind, image.pixels, spacing=spacing, n_jobs=n_jobs)
