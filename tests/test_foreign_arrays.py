"""Arrays as other libraries hand them over."""

import numpy as np
import pytest
from astropy.nddata import CCDData
from numpy.testing import assert_array_equal, assert_equal
from PIL import Image

import treemorph as tm

BUILDERS = [tm.max_tree, tm.tree_of_shapes, tm.alpha_tree, tm.quadtree, tm.binary_partition_tree]


@pytest.mark.parametrize("build", BUILDERS)
def test_true_is_one_whatever_its_byte(rng, build):
    plain = rng.random((9, 11)) < 0.5
    expected = build(plain)
    mixed = (plain * rng.integers(1, 256, plain.shape, np.uint8)).view(bool)
    for image in (np.asarray(Image.fromarray(plain)), mixed):
        tree = build(image)
        assert_equal(tree.table(), expected.table())
        assert tree.accumulate(image)[0] == plain.sum()


@pytest.mark.parametrize("build", BUILDERS)
def test_the_mask_of_a_ccd_frame_counts(rng, build):
    values, bad = rng.random((9, 11)), rng.random((9, 11)) < 0.2
    tree = build(CCDData(values, unit="adu", mask=bad))
    assert_array_equal(tree.node_map, build(values, valid=~bad).node_map)


@pytest.mark.parametrize("dtype", ["<f8", ">f8"])
def test_results_have_numpys_own_dtype_objects(dtype):
    # Some extensions, such as Matplotlib 3.9.0's, compare them by identity.
    painted = tm.max_tree([0, 1]).reconstruct(np.zeros(2, dtype))
    assert painted.dtype is np.dtype(float)
