"""Ways to choose nodes beyond a threshold. Their flags go to `Tree.filter` or `Tree.prune`."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core, _validate
from .hierarchies import graph_max_tree
from .tree import Tree


def extinction_values(tree: Tree, attribute: str | ArrayLike = "height") -> NDArray[np.float64]:
    """Return, for each node, how large its strongest leaf grows before it meets a stronger one.

    At a leaf this is the extinction value of that extremum (Vachier and Meyer): the largest
    threshold on ``attribute`` that it survives. With "height" it is the dynamics. Of equally
    strong siblings, the first survives.

    Parameters
    ----------
    tree : Tree
    attribute : str or array_like
        A name, or one value per node. It should grow toward the root, as "height", "area" and
        "volume" do.

    Examples
    --------
    >>> import treemorph as tm
    >>> tree = tm.max_tree([0, 5, 4, 9, 0, 3])
    >>> tree.reconstruct(tm.extinction_values(tree))[[1, 3, 5]]
    array([1., 9., 3.])
    """
    values = node_values(tree, attribute)
    return values[_core.dominant_heads(tree._topology, values)]


def strongest_extrema(
    tree: Tree, n: int, attribute: str | ArrayLike = "height"
) -> NDArray[np.bool_]:
    """Flag the ``n`` leaves of largest `extinction_values`, and their ancestors.

    Examples
    --------
    >>> import treemorph as tm
    >>> tree = tm.max_tree([0, 5, 4, 9, 0, 3])
    >>> tree.filter(tm.strongest_extrema(tree, 2))
    array([0, 4, 4, 9, 0, 3])
    """
    count, values = _validate.integer(n, "n", minimum=0), node_values(tree, attribute)
    heads = _core.dominant_heads(tree._topology, values)
    paths = np.flatnonzero(heads == np.arange(len(tree), dtype=np.uint32))
    chosen = np.zeros(len(tree), np.bool_)
    chosen[paths[np.argsort(-values[paths], kind="stable")[:count]]] = True
    return _core.apply_rule(tree._topology, chosen[heads], "max")


def resembles(
    tree: Tree, reference: Mapping[str, float], within: float | Mapping[str, float]
) -> NDArray[np.bool_]:
    """Flag the nodes whose attributes are near a reference: Urbach's vector-attribute criterion.

    Parameters
    ----------
    tree : Tree
    reference : mapping
        The wanted value of each attribute.
    within : float or mapping
        The Euclidean distance that a node must stay under; or one distance per attribute, the
        half-axes of an ellipsoid, when their units differ.

    Examples
    --------
    >>> import treemorph as tm
    >>> tree = tm.max_tree([0, 5, 5, 0, 9, 9, 0, 5])
    >>> tree.filter(~tm.resembles(tree, {"area": 2, "level": 5}, within=0.5))
    array([0, 0, 0, 0, 9, 9, 0, 5])
    """
    if not isinstance(reference, Mapping) or not reference:
        raise TypeError("`reference` must give attributes' values by name, such as {'area': 50}")
    radii = within if isinstance(within, Mapping) else dict.fromkeys(reference, within)
    if radii.keys() != reference.keys():
        raise ValueError("`within` must name the same attributes as `reference`")
    squares = np.zeros(len(tree))
    for name, wanted in reference.items():
        if _validate.number(radii[name], "within", minimum=0) == 0:
            raise ValueError("`within` must be above 0")
        offsets = node_values(tree, name) - _validate.number(wanted, "reference")
        squares += np.square(offsets / radii[name])
    return squares < 1


def shape_space(tree: Tree, attribute: str | ArrayLike) -> Tree:
    """Build the max-tree of an attribute over the tree itself (Xu, Géraud and Najman).

    Its "pixels" are the nodes of ``tree``, and each touches its parent. So its `Tree.filter`
    returns the attribute, one value per node, with the chosen peaks removed. For the valleys,
    negate the attribute.

    Examples
    --------
    >>> import treemorph as tm
    >>> tree = tm.max_tree([0, 1, 2, 3, 4])
    >>> space = tm.shape_space(tree, [0, 8, 2, 3, 2])
    >>> space.filter(space["height"] >= 2)
    array([0., 8., 2., 2., 2.])
    """
    from scipy import sparse

    values, size = node_values(tree, attribute), len(tree)
    links = (np.ones(size - 1, np.bool_), (np.arange(1, size), tree.parent[1:]))
    return graph_max_tree(sparse.coo_array(links, shape=(size, size)), values, n_jobs=tree._n_jobs)


def salient_nodes(tree: Tree, attribute: str | ArrayLike, h: float) -> NDArray[np.bool_]:
    """Flag the nodes where an attribute peaks along the tree, by at least ``h``.

    A threshold keeps many nested versions of one object, and none of a faint one. This keeps the
    best version of each: the h-maxima in `shape_space`.

    Examples
    --------
    >>> import treemorph as tm
    >>> tm.salient_nodes(tm.max_tree([0, 1, 2, 3, 4]), [0, 8, 2, 5, 2], h=2)
    array([False,  True, False,  True, False])
    """
    space = shape_space(tree, attribute)
    return space.reconstruct(deep_extrema(space, h))


def deep_extrema(tree: Tree, h: float) -> NDArray[np.bool_]:
    """Flag the leaves of a max-tree or min-tree that are ``h`` from any way to a stronger one."""
    if _validate.number(h, "h", minimum=0) == 0:
        raise ValueError("`h` must be above 0; the regional extrema are the leaves of the tree")
    level = _validate.numeric(tree.level)
    return _core.deep_extrema(tree._topology, level, tree.kind == "max", float(h))


def node_values(tree: Tree, attribute: str | ArrayLike) -> NDArray[np.float64]:
    """Return one number per node, given as such or by an attribute's name."""
    if not isinstance(tree, Tree):
        raise TypeError(
            f"`tree` must be a Tree, such as max_tree(image), got {type(tree).__name__}"
        )
    given = tree[attribute] if isinstance(attribute, str) else attribute
    values = _validate.real_array(given, "attribute", np.float64)
    if values.shape != (len(tree),) or np.isnan(values).any():
        raise ValueError(
            f"`attribute` must be one number, not NaN, for each of the {len(tree)} nodes"
        )
    return values
