"""The operators that need no training."""

from collections.abc import Sequence
from typing import Any, Literal

from numpy.typing import ArrayLike, NDArray

from .. import _core, _validate
from ..tree import Tree
from ._picture import Picture


def binary_partition_tree(
    image: ArrayLike,
    order: Literal["ward", "mumford_shah"] = "ward",
    connectivity: int = 1,
    valid: ArrayLike | None = None,
    n_jobs: int | None = None,
    *,
    channel_axis: int | None = None,
    volume: bool = False,
    spacing: float | Sequence[float] | None = None,
) -> Tree:
    """Merge an image's flat zones two at a time, cheapest first, up to a single region.

    A node's level is the highest cost in its branch. The merges come first, latest to earliest, and
    then the flat zones. ``filter`` paints region means.

    Parameters
    ----------
    image : array_like
        Values in 1, 2 or 3 dimensions. The last axis is taken for channels if the array is 4-D, or
        if it is 3-D and that axis is up to 4 long.
    order : {"ward", "mumford_shah"}
        The cost of a merge. Ward's is the rise in the sum of squared differences between pixels and
        their regions' means. Mumford-Shah's divides that by the length of the contour that goes.
    connectivity : int
        Along how many axes two neighbours may differ. With more than 1, regions can cross.
    n_jobs : int, optional
        The number of threads for the tree's attributes and filters. Merging is sequential.
    valid, channel_axis, volume, spacing
        As in `alpha_tree`.

    Returns
    -------
    Tree

    Examples
    --------
    >>> import treemorph as tm
    >>> tree = tm.binary_partition_tree([0, 2, 10, 10])
    >>> tree.level.tolist()
    [81.0, 2.0, 0.0, 0.0, 0.0]
    >>> tree.filter(tree.level[tree.parent] > 50).tolist()
    [1.0, 1.0, 10.0, 10.0]
    """
    per_contour = _validate.choice(order, "order", ("ward", "mumford_shah")) == "mumford_shah"
    _validate.threads(n_jobs)
    picture = Picture.check(image, connectivity, valid, channel_axis, volume)
    built = _core.binary_partition_tree(picture.input(1), per_contour)
    return Tree(*built, "merge", picture.pixels, spacing=spacing, n_jobs=n_jobs)


def area_merge(
    image: ArrayLike,
    area: int,
    connectivity: int = 1,
    valid: ArrayLike | None = None,
    n_jobs: int | None = None,
    *,
    channel_axis: int | None = None,
    volume: bool = False,
    labels: bool = False,
) -> NDArray[Any]:
    """Merge flat zones, bright, dark or coloured, until each region has ``area`` pixels.

    The smallest region goes first, into the neighbour of the nearest mean colour. The operator is
    idempotent, and moves no edge.

    Parameters
    ----------
    image : array_like
        As in `binary_partition_tree`.
    area : int
        The fewest pixels in a region. Only a whole piece of the image can be smaller.
    connectivity, valid, channel_axis, volume
        As in `binary_partition_tree`.
    n_jobs : int, optional
        Taken like everywhere else, though merging is sequential.
    labels : bool
        Return each pixel's region, counted from 0, or -1 if it is invalid.

    Returns
    -------
    ndarray
        The image in its own dtype, with each region's mean. Invalid pixels stay as they are.

    Examples
    --------
    >>> import treemorph as tm
    >>> tm.area_merge([0, 0, 3, 90, 90, 90], 2).tolist()
    [1, 1, 1, 90, 90, 90]
    """
    least = min(_validate.integer(area, "area", minimum=0), _core.MAX_PIXELS)
    _validate.threads(n_jobs)
    picture = Picture.check(image, connectivity, valid, channel_axis, volume)
    result = picture.result(*_core.area_merge(picture.input(1), least, not labels))
    return result.labels if labels else result.painted
