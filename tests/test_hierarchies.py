"""The tree of shapes, alpha-tree, quadtree and graph trees, against their definitions and peers."""

import itertools
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage as ndi
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from skimage import data as samples

import treemorph as tm

ROOT = Path(__file__).parents[1]
DTYPES = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]
BUILDERS = [tm.tree_of_shapes, tm.alpha_tree, tm.quadtree]
SMALL = [(9,), (1, 7), (2, 2), (7, 8), (11, 10), (6, 1, 6), (5, 6, 5)]
# Each is cut into several patches along every axis.
LARGE = [(40_000,), (190, 210), (3, 14_000), (34, 35, 36)]


def regions(tree):
    """Every node as (its pixels, its level). The root of several pieces is no region."""
    members = [set() for _ in range(len(tree))]
    for pixel, node in enumerate(tree.node_map.ravel().tolist()):
        if node != tm.NO_NODE:
            members[node].add(pixel)
    for node in range(len(tree) - 1, 0, -1):
        assert tree.parent[node] < node
        members[tree.parent[node]] |= members[node]
    assert all(members)
    found = list(zip(map(frozenset, members), tree.level.tolist(), strict=True))
    found = found[int(tree.in_pieces) :]
    assert len(set(found)) == len(found)
    return set(found)


def pixel_set(mask):
    return frozenset(np.flatnonzero(mask).tolist())


def fingerprint(parent, node_map, level):
    """Each pixel's level, and a hash of the pixels of its node and of all that node's ancestors."""
    import higra as hg

    size, last = node_map.size, node_map.size + len(parent) - 1
    tree = hg.Tree(last - np.concatenate([node_map.ravel(), parent[::-1]]).astype(np.int64))
    return higra_fingerprint(tree, np.concatenate([np.zeros(size, level.dtype), level[::-1]]))


def higra_fingerprint(tree, level):
    """The sorted rows (hash of the pixels, the parent's hash, level) of the nodes."""
    import higra as hg

    size = tree.num_leaves()
    tags = np.random.default_rng(1).integers(2**40, size=size)
    hashes = hg.accumulate_sequential(tree, tags, hg.Accumulators.sum)
    rows = np.column_stack([hashes, hashes[tree.parents()], level])[size:]
    return rows[np.argsort(rows[:, 0])]


def ours(tree):
    return fingerprint(tree.parent, tree.node_map, tree.level)


def assert_same(one, other):
    np.testing.assert_array_equal(one.parent, other.parent)
    np.testing.assert_array_equal(one.node_map, other.node_map)
    np.testing.assert_array_equal(one.level, other.level)


def lattice(shape, connectivity):
    """The two ends of every edge between pixels."""
    index, ends = np.arange(np.prod(shape)).reshape(shape), []
    padded = np.pad(index, 1, constant_values=-1)
    for step in itertools.product((-1, 0, 1), repeat=len(shape)):
        if step > (0,) * len(shape) and np.count_nonzero(step) <= connectivity:
            other = padded[tuple(slice(1 + d, 1 + d + n) for d, n in zip(step, shape, strict=True))]
            ends.append([index[other >= 0], other[other >= 0]])
    return np.concatenate(ends, axis=1)


def adjacency(ends, size):
    return sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(size, size))


def components(ends, members):
    ends = ends[:, members[ends].all(axis=0)]
    labels = connected_components(adjacency(ends, members.size), directed=False)[1]
    return [pixel_set(labels == label) for label in np.unique(labels[members])]


def random_valid(rng, shape, share=0.1):
    valid = rng.random(shape) > share
    valid.flat[0] = True
    return valid


# The tree of shapes


def slow_shapes(image, valid):
    """A shape's children are the largest filled components above or below its level."""
    shape = [n for n in image.shape if n > 1]
    shape = [1] * (2 - len(shape)) + shape
    image, valid = image.reshape(shape), valid.reshape(shape)
    full = np.ones((3,) * image.ndim, bool)
    filled = ndi.binary_fill_holes(valid)
    rim = image[filled & ~ndi.binary_erosion(filled) & valid]
    middles = np.sort(rim)[[(rim.size - 1) // 2, rim.size // 2]]
    found, pending = set(), [(np.ones(shape, bool), rim[np.isin(rim, middles)][0])]
    while pending:
        inside, level = pending.pop()
        found.add((pixel_set(inside & valid), level.item()))
        children = []
        for side, nearest in ((image > level, np.min), (image < level, np.max)):
            labels, count = ndi.label(side & inside & valid)
            for label in range(1, count + 1):
                child = ndi.binary_fill_holes(labels == label, full)
                children.append((child, nearest(image[child & ~ndi.binary_erosion(child, full)])))
        for child, level in children:
            if sum((other >= child).all() for other, _ in children) == 1:
                pending.append((child, level))
    return found


def nested(rng, shape, levels):
    """Noise on rings, so that shapes have holes."""
    depth = ndi.distance_transform_cdt(np.pad(np.ones(shape, bool), 1))
    rings = rng.integers(levels, size=max(shape))[depth[(slice(1, -1),) * len(shape)]]
    return np.where(rng.random(shape) < rng.random(), rng.integers(levels, size=shape), rings)


@pytest.mark.parametrize("shape", SMALL)
@pytest.mark.parametrize("masked", [False, True])
def test_shapes_match_their_definition(rng, shape, masked):
    checked = 0
    for levels in [2, 3, 5, 1000] * 3:
        image = nested(rng, shape, levels)
        valid = random_valid(rng, shape, 0.05 * masked)
        tree = tm.tree_of_shapes(image, valid=valid)
        assert tree.in_pieces == (ndi.label(valid)[1] > 1)
        if not tree.in_pieces:
            assert regions(tree) == slow_shapes(image, valid)
            checked += 1
    assert checked >= 4


def shape_images():
    rng = np.random.default_rng(0)
    yield samples.camera()[100:300, 150:360]
    yield ndi.gaussian_filter(rng.standard_normal((250, 270)), 2)
    yield rng.integers(4, size=(200, 190))
    yield (ndi.gaussian_filter(rng.standard_normal((34, 35, 36)), 1.5) * 200).round()


@pytest.mark.parametrize("image", list(shape_images()), ids=["photo", "smooth", "noise", "volume"])
def test_shapes_match_higra(image):
    hg = pytest.importorskip("higra")
    ground = tm.tree_of_shapes(image).level[0]
    framed = np.pad(image, 1, constant_values=ground)
    expected = higra_fingerprint(*hg.component_tree_tree_of_shapes_image(framed, "none"))
    np.testing.assert_array_equal(ours(tm.tree_of_shapes(framed)), expected)
    assert len(tm.tree_of_shapes(image)) == len(expected)


def test_shapes_match_pylena():
    pytest.importorskip("higra")
    pylena = pytest.importorskip("pylena")
    image = np.pad(samples.coins()[:200, :200], 1, constant_values=90)
    peer = pylena.morpho.tos(image)
    expected = fingerprint(np.maximum(peer.parent, 0), peer.nodemap, peer.values)
    np.testing.assert_array_equal(ours(tm.tree_of_shapes(image)), expected)


@pytest.mark.parametrize("shape", SMALL + LARGE)
@pytest.mark.parametrize("share", [0, 0.1, 0.5])
def test_shapes_are_self_dual_and_give_the_image_back(rng, shape, share):
    for image in (rng.integers(-2, 3, shape).astype(float), rng.standard_normal(shape)):
        image[~random_valid(rng, shape, share)] = np.nan
        tree, dual = tm.tree_of_shapes(image), tm.tree_of_shapes(-image)
        np.testing.assert_array_equal(tree.parent, dual.parent)
        np.testing.assert_array_equal(tree.node_map, dual.node_map)
        np.testing.assert_array_equal(tree.level, -dual.level)
        np.testing.assert_array_equal(tree.filter(np.ones(len(tree), bool)), image)
        np.testing.assert_array_equal(tree.node_map == tm.NO_NODE, np.isnan(image))
        assert tree["area"].min() >= 1


def test_shapes_ignore_contrast(rng):
    image = rng.integers(200, size=(30, 40))
    np.testing.assert_array_equal(
        tm.tree_of_shapes(image).node_map, tm.tree_of_shapes(np.exp(image)).node_map
    )


def test_an_invalid_margin_is_a_crop(rng):
    image = rng.random((12, 13))
    padded = tm.tree_of_shapes(np.pad(image, [(1, 4), (3, 0)], constant_values=np.nan))
    np.testing.assert_array_equal(padded.node_map[1:-4, 3:], tm.tree_of_shapes(image).node_map)


def test_a_dead_pixel_does_not_open_a_hole():
    image = np.pad(np.pad(np.zeros((3, 3)), 1, constant_values=9), 1)
    image[3, 3] = np.nan
    tree = tm.tree_of_shapes(image)
    assert tree.parent.tolist() == [0, 0, 1]
    assert tree["area"].tolist() == [48, 24, 8]


def test_no_filter_takes_a_piece_of_the_shapes_outside_its_range(rng):
    for _ in range(30):
        valid = random_valid(rng, (14, 15), 0.45)
        pieces, count = ndi.label(valid)
        image = rng.random(valid.shape) + rng.random(count + 1)[pieces]
        tree = tm.tree_of_shapes(image, valid=valid)
        flat = tree.filter(np.zeros(len(tree), bool))
        for piece in range(1, count + 1):
            (level,) = np.unique(flat[pieces == piece])
            assert image[pieces == piece].min() <= level <= image[pieces == piece].max()


# The alpha-tree


def steps(image, ends, order):
    pixels = image.reshape(-1, image.shape[-1]).astype(float)
    return np.linalg.norm(pixels[ends[0]] - pixels[ends[1]], order, axis=1)


@pytest.mark.parametrize("shape", SMALL)
@pytest.mark.parametrize(
    ("bands", "metric", "order"),
    [(1, "euclidean", 2), (3, "euclidean", 2), (2, "manhattan", 1), (6, "chebyshev", np.inf)],
)
def test_alpha_tree_matches_its_definition(rng, shape, bands, metric, order):
    for connectivity, dtype in itertools.product(range(1, len(shape) + 1), ["i1", "f4"]):
        image = rng.integers(-2, 3, (*shape, bands)).astype(dtype)
        valid = random_valid(rng, shape, rng.choice([0, 0.3]))
        ends = lattice(shape, connectivity)
        weights, first_alpha = steps(image, ends, order), {}
        for alpha in np.unique([0, *weights]):
            for region in components(ends[:, weights <= alpha], valid.ravel()):
                first_alpha.setdefault(region, alpha)
        tree = tm.alpha_tree(image, connectivity, valid, metric=metric, channel_axis=-1)
        assert regions(tree) == set(first_alpha.items())


@pytest.mark.parametrize("shape", LARGE)
@pytest.mark.parametrize(("dtype", "levels", "bands"), [("u1", 5, 1), ("u1", 9, 3), ("f8", 1e6, 1)])
def test_alpha_tree_matches_higra(rng, shape, dtype, levels, bands):
    hg = pytest.importorskip("higra")
    image = rng.integers(levels, size=(*shape, bands)).astype(dtype)
    for connectivity in {1, len(shape)}:
        ends = lattice(shape, connectivity)
        graph = hg.UndirectedGraph(image.size // bands)
        graph.add_edges(*ends)
        expected = higra_fingerprint(*hg.quasi_flat_zone_hierarchy(graph, steps(image, ends, 2)))
        tree = tm.alpha_tree(image, connectivity, channel_axis=-1)
        # For Higra, a flat zone of one pixel is the pixel and no node.
        lone = np.random.default_rng(1).integers(2**40, size=image.size // bands)
        found = ours(tree)
        np.testing.assert_array_equal(found[~np.isin(found[:, 0], lone)], expected)
        assert (tree.level[tree.node_map] == 0).all()


@pytest.mark.parametrize("shape", LARGE)
@pytest.mark.parametrize(("specks", "gaps"), [(1, 0.4), (0.05, 0.1)], ids=["noise", "flat"])
def test_large_alpha_tree_with_gaps_cuts_into_the_right_regions(rng, shape, specks, gaps):
    # Flat and dithered patches, in which many pixels have their lightest edge in common.
    place = np.indices(shape)
    patches = rng.integers(6, size=shape)[tuple(place // 7)]
    patches += (patches == 2) * (place.sum(axis=0) % 2)
    image = np.where(rng.random(shape) < specks, rng.integers(6, size=shape), patches)
    valid, connectivity = random_valid(rng, shape, gaps), 1 if specks == 1 else len(shape)
    tree, ends = tm.alpha_tree(image, connectivity, valid), lattice(shape, connectivity)
    ends = ends[:, valid.ravel()[ends].all(axis=0)]
    for alpha in (0, 1, 2, 5):
        graph = adjacency(ends[:, steps(image[..., None], ends, 1) <= alpha], image.size)
        expected = connected_components(graph, directed=False)[1][valid.ravel()]
        top = np.arange(len(tree))
        joined = (tree.level[tree.parent] <= alpha) & (tree.parent >= tree.in_pieces)
        for _ in range(6):
            top = np.where(joined[top], tree.parent[top], top)
        found = top[tree.node_map[valid]]
        pairs = np.unique(found * image.size + expected)
        assert len(pairs) == len(np.unique(found)) == len(np.unique(expected))


@pytest.mark.parametrize(
    ("image", "step"),
    [
        (np.array([-128, 127], "i1"), 255),
        (np.array([0, 2**32 - 1], "u4"), 2**32 - 1),
        (np.array([2**63, 2**63 + 1], "u8"), 1),
        (np.array([-65504, 65504], "f2"), 131008),
        (np.array([np.inf, np.inf, 0]), np.inf),
        (np.array([[[0, 0], [3 * 2.0**600, 4 * 2.0**600]]]), 5 * 2.0**600),
        (np.array([[[0, 0], [3 * 2.0**-600, 4 * 2.0**-600]]]), 5 * 2.0**-600),
        (np.array([[[0, 0], [49149, 65532]]], "u2"), 81915),
    ],
)
def test_alpha_neither_wraps_nor_overflows(image, step):
    assert tm.alpha_tree(image).level.tolist() == [step, 0, 0]


def test_alpha_tree_finds_the_bands(rng):
    image = rng.random((5, 6, 3))
    assert tm.alpha_tree(image).node_map.shape == (5, 6)
    assert tm.alpha_tree(image, volume=True).node_map.shape == (5, 6, 3)
    assert tm.alpha_tree(rng.random((5, 6, 7))).node_map.shape == (5, 6, 7)
    assert tm.alpha_tree(rng.random((5, 6, 7, 8))).node_map.shape == (5, 6, 7)
    assert_same(tm.alpha_tree(image.transpose(2, 0, 1), channel_axis=0), tm.alpha_tree(image))


def test_alpha_tree_paints_the_means_of_valid_pixels(rng):
    image = rng.random((5, 6, 3))
    image[2, 2, 1] = np.nan
    valid = ~np.isnan(image).any(axis=-1)
    for tree in (tm.alpha_tree(image), tm.alpha_tree(np.ma.masked_invalid(image))):
        np.testing.assert_array_equal(tree.node_map != tm.NO_NODE, valid)
        painted = tree.filter(np.zeros(len(tree), bool))
        np.testing.assert_allclose(painted[valid], [image[valid].mean(axis=0)] * 29)
        np.testing.assert_array_equal(painted[2, 2], image[2, 2])


# The quadtree


@pytest.mark.parametrize("shape", [*SMALL, (8, 8), (17, 3)])
@pytest.mark.parametrize("share", [0, 0.7])
def test_quadtree_matches_its_definition(rng, shape, share):
    valid, expected = random_valid(rng, shape, share), set()
    for side in 2 ** np.arange(int(np.ceil(np.log2(max(shape)))) + 1):
        square = np.ravel_multi_index(np.indices(shape) // side, shape)
        expected |= {(pixel_set(valid & (square == n)), side) for n in np.unique(square[valid])}
    assert regions(tm.quadtree(np.where(valid, 1.0, np.nan))) == expected
    assert regions(tm.quadtree(np.zeros(shape, "u1"), valid=valid)) == expected


# Trees on a graph


@pytest.mark.parametrize("edges", [0, 20, 60, 400])
def test_graph_trees_match_their_definition(rng, edges):
    for levels in (3, 1000):
        ends, values = rng.integers(30, size=(2, edges)), rng.integers(levels, size=30)
        valid = random_valid(rng, 30)
        for build, sign in ((tm.graph_max_tree, 1), (tm.graph_min_tree, -1)):
            expected = {}
            for level in np.unique(sign * values):
                for region in components(ends, valid & (sign * values >= level)):
                    expected[region] = sign * level
            graph = adjacency(ends, 30)
            for form in (graph, graph + graph.T, graph + sparse.triu(graph.T, 20)):
                assert regions(build(form, values, valid)) == set(expected.items())


@pytest.mark.parametrize("levels", [4, 10**9])
def test_graph_tree_of_the_lattice_is_the_image_s(rng, levels):
    pytest.importorskip("higra")
    image = rng.integers(levels, size=(260, 270))
    graph = adjacency(lattice(image.shape, 2), image.size)
    expected = ours(tm.max_tree(image))
    for form in (graph, graph.T, graph + graph.T):
        np.testing.assert_array_equal(ours(tm.graph_max_tree(form, image)), expected)
    image = np.where(random_valid(rng, image.shape, 0.5), image, np.nan)
    found, expected = tm.graph_min_tree(graph, image), tm.min_tree(image)
    np.testing.assert_array_equal(
        found.filter(found["area"] >= 9), expected.filter(expected["area"] >= 9)
    )
    assert found.level[0] == expected.level[0]


def test_renumbering_a_graph_changes_no_filter(rng):
    """Most edges then leave their patch, and the graph is solved whole."""
    image = rng.integers(9, size=(300, 310))
    valid, order = random_valid(rng, image.shape, 0.4), rng.permutation(image.size)
    graph = adjacency(np.argsort(order)[lattice(image.shape, 1)], image.size)
    tree = tm.graph_min_tree(graph, image.ravel()[order], valid.ravel()[order])
    expected = tm.area_closing(image, 9, 1, valid)
    np.testing.assert_array_equal(tree.filter(tree["area"] >= 9), expected.ravel()[order])


def test_graph_tree_matches_higra(rng):
    hg = pytest.importorskip("higra")
    size = 70_000
    path = rng.permutation(size)
    ends = np.concatenate([[path[1:], path[:-1]], rng.integers(size, size=(2, size))], axis=1)
    values, graph = rng.integers(500, size=size), hg.UndirectedGraph(size)
    graph.add_edges(*ends[:, ends[0] != ends[1]])
    np.testing.assert_array_equal(
        ours(tm.graph_max_tree(adjacency(ends, size), values)),
        higra_fingerprint(*hg.component_tree_max_tree(graph, values)),
    )


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
def test_a_stored_zero_is_no_edge_and_the_graph_stays_as_it_is(form):
    graph = sparse.csr_matrix(([1, 1, 0], [1, 2, 0], [0, 1, 2, 3])).asformat(form)
    stored = graph.nnz
    assert len(tm.graph_max_tree(graph, [5, 0, 5])) == 3
    assert graph.nnz == stored


# What holds for all of them


def ring_tree(values, **options):
    ends = np.arange(np.size(values))
    return tm.graph_max_tree(
        adjacency(np.array([ends, np.roll(ends, 1)]), ends.size), values, **options
    )


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("build", [tm.tree_of_shapes, ring_tree])
def test_levels_are_exact_in_every_dtype(rng, build, dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        levels = np.array([False, True])
    elif dtype.kind == "f":
        info = np.finfo(dtype)
        levels = np.array([-np.inf, info.min, 0, info.smallest_subnormal, 0.25, np.inf], dtype)
    else:
        info = np.iinfo(dtype)
        levels = np.array([info.min, info.min + 1, info.max - 1, info.max], dtype)
    ranks = rng.integers(len(levels), size=(9, 10))
    tree, expected = build(levels[ranks]), build(ranks)
    assert tree.level.dtype == dtype
    assert regions(tree) == {(pixels, levels[rank].item()) for pixels, rank in regions(expected)}
    np.testing.assert_array_equal(tree.filter(np.ones(len(tree), bool)), levels[ranks], strict=True)


@pytest.mark.parametrize("build", [*BUILDERS, ring_tree])
def test_memory_layout_does_not_matter(rng, build):
    image = rng.integers(9, size=(8, 9)).astype("f4")
    unaligned = np.frombuffer(b"\0" + image.tobytes(), "f4", offset=1).reshape(image.shape)
    strided = np.repeat(image[::-1], 2, axis=1)[::-1, ::2]
    for copy in (image.astype(">f4"), np.asfortranarray(image), strided, unaligned):
        assert_same(build(copy), build(image))


@pytest.mark.parametrize("build", [*BUILDERS, ring_tree])
def test_threads_do_not_matter(rng, build):
    image = rng.integers(30, size=(300, 310))
    assert_same(build(image, n_jobs=1), build(image, n_jobs=3))


@pytest.mark.parametrize("build", [*BUILDERS, ring_tree])
def test_editing_the_image_afterwards_changes_nothing(rng, build):
    image = rng.random((6, 7))
    tree, original = build(image), image.copy()
    image[:] = 0
    np.testing.assert_array_equal(tree.filter(np.ones(len(tree), bool)), original)


@pytest.mark.parametrize("build", [tm.tree_of_shapes, tm.alpha_tree, ring_tree])
@pytest.mark.parametrize("shape", [(1,), (1, 1), (1, 9), (9, 1), (1, 1, 1), (200, 200)])
def test_a_flat_image_is_one_node_even_with_both_zeros(build, shape):
    image = np.zeros(shape)
    image.flat[::2] = -0.0
    assert len(build(image)) == 1


@pytest.mark.parametrize("build", BUILDERS)
def test_a_square_has_its_contour_length_and_spacing_counts(build):
    image = np.zeros((8, 8))
    image[2:4, 4:6] = 1
    tree = build(image)
    square = tree.node_map[2, 4]
    square = tree.parent[square] if build is tm.quadtree else square
    assert (tree["area"][square], tree["contour_length"][square]) == (4, 8)
    assert build(image, spacing=(2, 3))["area"][square] == 24


def test_a_long_ramp_and_a_checkerboard():
    ramp = np.arange(10**6).reshape(1000, 1000)
    assert len(tm.tree_of_shapes(ramp)) == 10**6
    assert len(tm.alpha_tree(ramp.ravel().cumsum())) == 2 * 10**6 - 1
    board = np.indices((300, 300)).sum(axis=0) % 2
    assert len(tm.tree_of_shapes(board)) == board.size // 2 + 1
    assert len(tm.alpha_tree(board)) == 3


@pytest.mark.parametrize("build", [*BUILDERS, ring_tree])
def test_bad_images_are_refused(build):
    with pytest.raises(ValueError, match="no valid"):
        build(np.full((3, 3), np.nan))
    with pytest.raises(ValueError, match="`valid` must have shape"):
        build(np.zeros((3, 3)), valid=np.ones(3, bool))
    with pytest.raises(TypeError, match="complex"):
        build(np.zeros(3, complex))
    with pytest.raises(ValueError, match="n_jobs"):
        build(np.zeros(3), n_jobs=0)


def test_bad_options_are_refused():
    for build in (tm.tree_of_shapes, tm.quadtree):
        with pytest.raises(ValueError, match="volume=True"):
            build(np.zeros((5, 5, 3)))
    with pytest.raises(ValueError, match="metric"):
        tm.alpha_tree([0], metric="cosine")
    with pytest.raises(ValueError, match="channel_axis"):
        tm.alpha_tree([[0]], channel_axis=2)
    with pytest.raises(TypeError, match="csr_array"):
        tm.graph_max_tree(np.eye(2), [0, 1])
    with pytest.raises(ValueError, match="3 `values`"):
        tm.graph_max_tree(sparse.eye_array(2), [0, 1, 2])
    with pytest.raises(ValueError, match="beyond its 2 vertices"):
        tm.graph_max_tree(sparse.csr_array(([1], [7], [0, 1, 1]), shape=(2, 2)), [0, 1])


def test_the_example_draws_its_picture(tmp_path):
    runpy.run_path(ROOT / "examples/hierarchies.py")["main"](tmp_path)
    assert 0 < (tmp_path / "hierarchies.jpg").stat().st_size < 200_000


def test_the_page_s_code_does_what_it_says():
    names = {}
    for code in re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/hierarchies.md").read_text(), re.S
    ):
        exec(code, names)
    ends = lattice((512, 512), 2)
    close = ends[:, steps(samples.astronaut(), ends, np.inf) <= 8]
    count = connected_components(adjacency(close, 512**2), directed=False)[0]
    assert len(np.unique(names["zones"])) == count
    means = samples.camera().reshape(32, 16, 32, 16).mean(axis=(1, 3))
    np.testing.assert_allclose(names["blocks"][::16, ::16], means)
