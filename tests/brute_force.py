"""Slow, obviously right twins of the trees and their attributes."""

import itertools

import numpy as np
from scipy import ndimage

import treemorph as tm


def random_image(seed, ndim, levels=5, holes=0.0):
    """A small image with plateaus, and which of its pixels are valid."""
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, [25, 9, 6][ndim - 1], ndim))
    valid = rng.random(shape) >= holes
    valid.flat[0] = True
    return rng.integers(0, levels, shape), valid


def components(image, connectivity, valid):
    """The level of each component of an upper level set, by its set of flat indices."""
    structure = ndimage.generate_binary_structure(image.ndim, connectivity)
    found = {}
    for level in np.unique(image[valid]):
        labels, count = ndimage.label((image >= level) & valid, structure)
        for label in range(1, count + 1):
            found[frozenset(np.flatnonzero(labels == label))] = level
    return found


def masks(tree):
    """Each node's pixels, from the arrays alone."""
    inside = [tree.node_map == node for node in range(len(tree))]
    for node in range(len(tree) - 1, 0, -1):
        inside[tree.parent[node]] |= inside[node]
    return inside


def ancestors(tree, node):
    """The node, its parent, and so on to the root."""
    chain = [node]
    while chain[-1] != 0:
        chain.append(int(tree.parent[chain[-1]]))
    return chain


def branch(tree, node):
    return [other for other in range(len(tree)) if node in ancestors(tree, other)]


def faces(mask):
    """For each axis, the pairs of coordinates (inside, outside) across the mask's boundary."""
    pairs = [[] for _ in range(mask.ndim)]
    pixels = set(map(tuple, np.argwhere(mask)))
    for pixel, axis, delta in itertools.product(pixels, range(mask.ndim), (-1, 1)):
        other = tuple(at + delta * (i == axis) for i, at in enumerate(pixel))
        if other not in pixels:
            pairs[axis].append((pixel, other))
    return pairs


def attributes(tree, node, mask, image):
    """The attributes of one node, from their definitions."""
    ndim, spacing = mask.ndim, np.array(tree.spacing)
    cell, indices = spacing.prod(), np.argwhere(mask)
    points, values = indices * spacing, image[mask].astype(float)
    area, base = mask.sum() * cell, float(tree.level[tree.parent[node]])
    levels = tree.level[branch(tree, node)].astype(float)
    structure = ndimage.generate_binary_structure(ndim, tree.connectivity)
    padded = np.pad(mask, 1)
    perimeter = (ndimage.binary_dilation(padded, structure) & ~padded).sum() * cell ** (
        1 - 1 / ndim
    )
    covariance = np.atleast_2d(np.cov(points.T, bias=True))
    variances = np.linalg.eigvalsh(covariance)[::-1]
    variances[variances < 1e-12] = 0
    shares = np.unique(values, return_counts=True)[1] / mask.sum()
    counted = set(map(tuple, np.argwhere(tree.node_map != tm.NO_NODE)))
    boundary = faces(mask)
    steps = [
        abs(float(image[a]) - float(image[b]))
        for a, b in itertools.chain(*boundary)
        if b in counted
    ]
    found = {
        "area": area,
        "level": tree.level[node],
        "height": np.abs(levels - base).max(),
        "contrast": abs(float(tree.level[node]) - base),
        "volume": np.abs(values - base).sum() * cell,
        "mean": values.mean(),
        "std": values.std(),
        "min": values.min(),
        "max": values.max(),
        "entropy": -(shares * np.log2(shares)).sum(),
        "boundary_contrast": np.mean(steps) if steps else 0,
        "bounding_box": [*indices.min(0), *indices.max(0) + 1],
        "diameter": ((np.ptp(indices, 0) + 1) * spacing).max(),
        "centroid": points.mean(0),
        "perimeter": perimeter,
        "contour_length": sum(
            len(pairs) * cell / size for pairs, size in zip(boundary, spacing, strict=True)
        ),
        "circularity": area / perimeter**2,
        "axes": np.sqrt(4 * (ndim + 2) * variances),
        "hu1": variances.sum() / area ** (2 / ndim),
        "depth": len(ancestors(tree, node)) - 1,
        "children": (tree.parent[1:] == node).sum(),
    }
    for name, axis in [("elongation", 0), ("flatness", 1)][: ndim - 1]:
        found[name] = np.sqrt(variances[axis + 1] / variances[axis]) if variances[axis] else 1
    if tree.kind in ("max", "min"):
        found["highest"] = getattr(levels, tree.kind)()
    return found
