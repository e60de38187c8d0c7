"""The tree of shapes, the alpha-tree, the quadtree, and component trees on a graph."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core, _validate
from .tree import Tree

METRICS = ("euclidean", "manhattan", "chebyshev")
MAX_GRAPH_ENTRIES = 2**31 - 1


def tree_of_shapes(
    image: ArrayLike,
    connectivity: int | None = None,
    valid: ArrayLike | None = None,
    n_jobs: int | None = None,
    *,
    volume: bool = False,
    spacing: float | Sequence[float] | None = None,
) -> Tree:
    """Build the tree of shapes, which holds bright and dark objects alike.

    A shape is a component of an upper or a lower level set, with its holes filled. The negated
    image gives the same tree. The root's level is the median of the image's border.

    Parameters
    ----------
    image : array_like
        Grey levels in 1, 2 or 3 dimensions. The levels keep its dtype.
    connectivity : int, optional
        The neighbours that attributes such as ``perimeter`` count; all by default. It does not
        change the shapes, whose pixels are always joined by their faces: where a bright and a dark
        diagonal cross, a self-dual tree can favour neither.
    valid : array_like of bool, optional
        True where a pixel counts; NaN and masked pixels never do. An invalid area that reaches the
        border moves the border inward, and any other lets level lines through.
    n_jobs : int, optional
        The number of threads; all cores by default.
    volume : bool
        Accept a 3-D array whose last axis is short enough to be channels.
    spacing : float or sequence of float, optional
        The size of a pixel along each axis, for attributes in physical units.

    Returns
    -------
    Tree

    References
    ----------
    Géraud, Carlinet, Crozet and Najman, "A quasi-linear algorithm to compute the tree of shapes of
    nD images", ISMM 2013.

    Examples
    --------
    >>> import numpy as np
    >>> import treemorph as tm
    >>> image = np.full((5, 7), 5)
    >>> image[1:4, 1:4], image[2, 2], image[2, 5] = 9, 5, 0
    >>> tree = tm.tree_of_shapes(image)
    >>> sorted(zip(tree["area"].tolist(), tree.level.tolist()))
    [(1, 0), (1, 5), (9, 9), (35, 5)]
    """
    pixels, counted, reach = _validate.image(image, connectivity, valid, volume=volume)
    built = _core.tree_of_shapes(
        _validate.numeric(pixels), counted, reach, _validate.threads(n_jobs)
    )
    return Tree(*built, "shapes", pixels, spacing=spacing, n_jobs=n_jobs)


def alpha_tree(
    image: ArrayLike,
    connectivity: int | None = None,
    valid: ArrayLike | None = None,
    n_jobs: int | None = None,
    *,
    metric: Literal["euclidean", "manhattan", "chebyshev"] = "euclidean",
    channel_axis: int | None = None,
    volume: bool = False,
    spacing: float | Sequence[float] | None = None,
) -> Tree:
    """Build the alpha-tree of a grey or multiband image.

    A node is a region whose pixels are joined by steps of at most alpha between neighbours, and its
    level is the least such alpha. The leaves are the flat zones. ``filter`` paints region means.

    Parameters
    ----------
    image : array_like
        Values in 1, 2 or 3 dimensions, with or without bands. The last axis is taken for bands if
        the array is 4-D, or if it is 3-D and that axis is at most 4 long.
    connectivity : int, optional
        Along how many axes two neighbours may differ; all by default.
    valid : array_like of bool, optional
        True where a pixel counts. One that is NaN or masked in any band never does.
    n_jobs : int, optional
        The number of threads; all cores by default.
    metric : {"euclidean", "manhattan", "chebyshev"}
        How the differences in each band make one step.
    channel_axis : int, optional
        The axis of the bands, however many they are. Results always have it last.
    volume : bool
        Take a 3-D array as a grey volume, even if its last axis is short.
    spacing : float or sequence of float, optional
        The size of a pixel along each axis, for attributes in physical units.

    Returns
    -------
    Tree

    Examples
    --------
    >>> import treemorph as tm
    >>> tree = tm.alpha_tree([0, 1, 2, 10, 12])
    >>> tree.level.tolist()
    [8.0, 2.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0]
    >>> tree.filter(tree.level >= 1).tolist()
    [1.0, 1.0, 1.0, 11.0, 11.0]
    """
    _validate.choice(metric, "metric", METRICS)
    (pixels, counted, reach), channels = _validate.with_bands(
        image, connectivity, valid, channel_axis, volume
    )
    bands = _validate.numeric(pixels if channels else pixels[..., np.newaxis])
    built = _core.alpha_tree(bands, counted, reach, metric, _validate.threads(n_jobs))
    return Tree(*built, "alpha", pixels, spacing=spacing, n_jobs=n_jobs)


def quadtree(
    image: ArrayLike,
    connectivity: int | None = None,
    valid: ArrayLike | None = None,
    n_jobs: int | None = None,
    *,
    volume: bool = False,
    spacing: float | Sequence[float] | None = None,
) -> Tree:
    """Build the quadtree (in 3-D, the octree): aligned squares, halved down to the pixels.

    A node's level is its side, so the pixels are the nodes of level 1. Squares are cut off at the
    image's far edges, and left out if they hold no valid pixel. ``filter`` paints their means.

    Parameters
    ----------
    image : array_like
        Grey levels in 1, 2 or 3 dimensions.
    connectivity : int, optional
        The neighbours that attributes such as ``perimeter`` count; all by default.
    valid : array_like of bool, optional
        True where a pixel counts; NaN and masked pixels never do.
    n_jobs : int, optional
        The number of threads for the tree's attributes and filters; all cores by default.
    volume : bool
        Accept a 3-D array whose last axis is short enough to be channels.
    spacing : float or sequence of float, optional
        The size of a pixel along each axis, for attributes in physical units.

    Returns
    -------
    Tree

    Examples
    --------
    >>> import numpy as np
    >>> import treemorph as tm
    >>> tree = tm.quadtree(np.arange(8.0).reshape(2, 4))
    >>> tree.filter(tree.level >= 2)
    array([[2.5, 2.5, 4.5, 4.5],
           [2.5, 2.5, 4.5, 4.5]])
    """
    _validate.threads(n_jobs)
    pixels, counted, reach = _validate.image(image, connectivity, valid, volume=volume)
    built = _core.quadtree(_validate.numeric(pixels), counted, reach)
    return Tree(*built, "quad", pixels, spacing=spacing, n_jobs=n_jobs)


def graph_max_tree(
    graph: Any, values: ArrayLike, valid: ArrayLike | None = None, n_jobs: int | None = None
) -> Tree:
    """Build the max-tree of values on the vertices of any graph, such as a mesh or a network.

    Parameters
    ----------
    graph : SciPy sparse array or matrix of shape (n, n)
        Vertices ``i`` and ``j`` are neighbours if ``graph[i, j]`` or ``graph[j, i]`` is not zero.
    values : array_like of n values
        One per vertex. An image will do: its pixels are the vertices in raster order, and results
        have its shape. Attributes that need positions or outlines are refused.
    valid : array_like of bool, optional
        True where a vertex counts; NaN and masked values never do.
    n_jobs : int, optional
        The number of threads; all cores by default.

    Returns
    -------
    Tree

    Examples
    --------
    On a ring, the two ends are one peak:

    >>> import treemorph as tm
    >>> from scipy.sparse import coo_array
    >>> ring = coo_array(([1, 1, 1, 1, 1], ([0, 1, 2, 3, 4], [1, 2, 3, 4, 0])))
    >>> tree = tm.graph_max_tree(ring, [7, 0, 9, 0, 7])
    >>> tree.filter(tree["area"] >= 2).tolist()
    [7, 0, 0, 0, 7]
    """
    return _graph_tree(graph, values, valid, n_jobs, "max")


def graph_min_tree(
    graph: Any, values: ArrayLike, valid: ArrayLike | None = None, n_jobs: int | None = None
) -> Tree:
    """Build the min-tree of values on the vertices of a graph. See :func:`graph_max_tree`.

    Examples
    --------
    >>> import treemorph as tm
    >>> from scipy.sparse import coo_array
    >>> star = coo_array(([1, 1, 1], ([0, 0, 0], [1, 2, 3])), shape=(4, 4))
    >>> tm.graph_min_tree(star, [5, 1, 1, 1]).parent.tolist()
    [0, 0, 0, 0]
    """
    return _graph_tree(graph, values, valid, n_jobs, "min")


def _graph_tree(
    graph: Any,
    values: ArrayLike,
    valid: ArrayLike | None,
    n_jobs: int | None,
    kind: Literal["max", "min"],
) -> Tree:
    threads = _validate.threads(n_jobs)
    pixels, counted, _ = _validate.image(values, None, valid, volume=True, name="values")
    starts, neighbours = _rows(graph, pixels.size)
    built = _core.graph_tree(
        starts, neighbours, _validate.numeric(pixels), counted, kind == "max", threads
    )
    return Tree(*built, kind, pixels, on_grid=False, n_jobs=n_jobs)


def _rows(graph: Any, vertices: int) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """Return the row starts and the column indices of a sparse matrix's non-zero entries."""
    from scipy import sparse

    if not sparse.issparse(graph):
        raise TypeError(
            f"`graph` must be a SciPy sparse array or matrix, got {type(graph).__name__}; "
            "convert an adjacency matrix with scipy.sparse.csr_array"
        )
    if graph.shape != (vertices, vertices):
        raise ValueError(
            f"`graph` must have one row and one column for each of the {vertices} `values`, "
            f"got shape {graph.shape}"
        )
    if graph.nnz > MAX_GRAPH_ENTRIES:
        raise ValueError(
            f"`graph` has {graph.nnz:,} entries, over the limit of {MAX_GRAPH_ENTRIES:,}; "
            "list each edge once, or split the graph"
        )
    # Direction doesn't matter, so compressed columns serve as they are.
    rows = graph if graph.format in ("csr", "csc") else graph.tocsr()
    if not rows.data.all():
        rows = rows.copy()
        rows.eliminate_zeros()
    return rows.indptr.astype(np.uint32), rows.indices.astype(np.uint32)
