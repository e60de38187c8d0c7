"""Binary partition trees and the area operator, against brute force and Higra."""

import itertools

import higra as hg
import numpy as np
import pytest
from skimage import measure

import treemorph as tm


def adjacent_pairs(shape, connectivity):
    index = np.arange(np.prod(shape)).reshape(shape)
    for here in np.ndindex(shape):
        for step in itertools.product((-1, 0, 1), repeat=len(shape)):
            there = np.add(here, step)
            inside = (there >= 0).all() and (there < shape).all()
            if inside and step > (0,) * len(shape) and np.count_nonzero(step) <= connectivity:
                yield index[here], index[tuple(there)]


def greedy_merges(image, connectivity, cost):
    """Yield the cost and the labels of each merge, scoring every pair anew each time."""
    colours = image.reshape(-1, image.shape[-1])
    pairs = np.array(list(adjacent_pairs(image.shape[:-1], connectivity)))
    labels = np.arange(len(colours))
    for a, b in pairs:
        if (colours[a] == colours[b]).all():
            labels[labels == labels[b]] = labels[a]
    while len(set(labels)) > 1:
        ends = np.sort(labels[pairs], axis=1)
        ends, lengths = np.unique(ends[ends[:, 0] != ends[:, 1]], axis=0, return_counts=True)
        least, a, b = min(
            (cost(colours[labels == a], colours[labels == b], length), a, b)
            for (a, b), length in zip(ends, lengths, strict=True)
        )
        labels[labels == b] = a
        yield least, labels == a, labels.copy()


def ward(a, b, length):
    return sum(
        sign * len(x) * x.var(axis=0).sum() for sign, x in [(1, np.r_[a, b]), (-1, a), (-1, b)]
    )


def mumford_shah(a, b, length):
    return ward(a, b, length) / length


def same_partition(a, b):
    pairs = np.unique(np.c_[a.ravel(), b.ravel()], axis=0)
    return len(pairs) == len(np.unique(a)) == len(np.unique(b))


@pytest.mark.parametrize("cost", [ward, mumford_shah])
@pytest.mark.parametrize(
    ("shape", "connectivity"), [((5, 6, 3), 1), ((6, 4, 1), 2), ((2, 3, 3, 2), 3), ((12, 1), 1)]
)
def test_the_tree_is_the_greedy_sequence(rng, cost, shape, connectivity):
    image = rng.random(shape)
    image[:2, :2] = 0.5
    tree = tm.binary_partition_tree(image, cost.__name__, connectivity, channel_axis=-1)
    merges = list(greedy_merges(image, connectivity, cost))
    assert len(tree) == 2 * len(merges) + 1
    for node, (paid, inside, _) in enumerate(reversed(merges)):
        found = np.zeros(tree.shape, bool)
        found[tree.pixels(node)] = True
        assert np.array_equal(found.ravel(), inside)
        children = np.flatnonzero(tree.parent[1:] == node) + 1
        assert tree.level[node] == pytest.approx(max(paid, *tree.level[children]))


def test_ward_matches_higra(rng):
    image = rng.random((40, 50, 3))
    graph = hg.get_4_adjacency_graph(image.shape[:2])
    peer, levels = hg.binary_partition_tree_ward_linkage(graph, image.reshape(-1, 3))
    tree = tm.binary_partition_tree(image)
    order, peer_order = (
        np.lexsort([tree["area"], tree.level.round(9)]),
        np.lexsort([hg.attribute_area(peer).ravel(), levels.round(9)]),
    )
    np.testing.assert_allclose(tree.level[order], levels[peer_order], atol=1e-9)
    assert np.array_equal(tree["area"][order], hg.attribute_area(peer).ravel()[peer_order])


def test_dots_on_a_flat_ground_merge_from_the_faintest(rng):
    image = np.zeros((128, 128))
    image[1::4, 1::4] = (rng.permutation(1024) + 1).reshape(32, 32)
    tree = tm.binary_partition_tree(image)
    joins = tree.parent[tree.node_map[1::4, 1::4]].ravel()
    assert np.array_equal(image[1::4, 1::4].ravel()[np.argsort(joins)], np.arange(1024, 0, -1))


@pytest.mark.parametrize("area", [2, 5, 12])
def test_area_merge_is_the_greedy_sequence(rng, area):
    image = rng.random((6, 7, 3))

    def smallest_then_nearest(a, b, length):
        return min(len(a), len(b)), np.linalg.norm(a.mean(axis=0) - b.mean(axis=0))

    steps = greedy_merges(image, 1, smallest_then_nearest)
    expected = [labels for (size, _), _, labels in steps if size < area][-1]
    labels = tm.area_merge(image, area, labels=True)
    assert same_partition(labels, expected)
    painted = tm.area_merge(image, area)
    for region in range(labels.max() + 1):
        np.testing.assert_allclose(
            painted[labels == region] - image[labels == region].mean(0), 0, atol=1e-12
        )


@pytest.mark.parametrize("dtype", ["bool", "u1", "i2", ">u4", "i8", "f2", "f8"])
def test_area_merge_is_an_idempotent_connected_operator(rng, dtype):
    image = np.asfortranarray(rng.integers(0, 2 if dtype == "bool" else 5, (30, 40)).astype(dtype))
    painted, labels = tm.area_merge(image, 9), tm.area_merge(image, 9, labels=True)
    assert painted.dtype.name == image.dtype.name
    assert np.bincount(labels.ravel()).min() >= 9
    assert measure.label(labels, background=-1, connectivity=1).max() == labels.max() + 1
    zones = measure.label(image.astype(int), background=-1, connectivity=1)
    assert same_partition(zones, zones * 10_000 + labels)
    assert np.array_equal(tm.area_merge(painted, 9), painted)


def test_wide_levels_stay_exact():
    image = np.array([2**62 + 1] * 3 + [2**62 + 2] * 3)
    assert np.array_equal(tm.area_merge(image, 3), image)
    assert len(tm.binary_partition_tree(image)) == 3
    assert len(tm.binary_partition_tree([-0.0, 0.0])) == 1


def test_invalid_pixels_join_nothing():
    image = np.array([1, 3, np.nan, 5, 7, 7, 100])
    valid = image != 100
    np.testing.assert_array_equal(
        tm.area_merge(image, 9, valid=valid), [2, 2, np.nan, *[19 / 3] * 3, 100]
    )
    assert tm.area_merge(image, 9, valid=valid, labels=True).tolist() == [0, 0, -1, 1, 1, 1, -1]
    tree = tm.binary_partition_tree(np.ma.array(image, mask=~valid))
    assert tree.in_pieces
    assert sorted(tree["area"][1:][tree.parent[1:] == 0]) == [2, 3]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tm.binary_partition_tree([1, 2], "single"), "order"),
        (lambda: tm.binary_partition_tree([1, np.inf]), "infinite"),
        (lambda: tm.binary_partition_tree([np.nan]), "no valid pixel"),
        (lambda: tm.area_merge([1, 2], -1), "area"),
        (lambda: tm.area_merge(np.zeros((0, 3)), 1), "empty"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
