"""Runs each family of vectorised code, and saves the results for a comparison between processors.

It calls the extension module itself where the public API would import scikit-learn or Astropy,
which takes an emulator too long.
"""

import sys

import numpy as np

import treemorph as tm
from treemorph import _core

rng = np.random.default_rng(0)
grey = rng.integers(0, 200, (190, 190), np.uint8)
tree = tm.max_tree(grey)

values = rng.integers(0, 900, (len(tree), 1)) / 100
data = _core.MarkovData([(tree._topology, values, None, None)], 1.0)
classes = [([float(mean)], [1.0], []) for mean in range(9)]
model = _core.MarkovModel("gaussian", classes, [1 / 9] * 9, np.eye(9) / 2 + 1 / 18)

frame = rng.integers(0, 16, (16, 96, 96)).sum(axis=0).astype(np.float32)
frame[40:43, 50:53] += 300
everywhere = np.ones(frame.shape, bool)

np.savez(
    sys.argv[1],
    nodes=tree.node_map,
    perimeter=tree["perimeter"],
    volume=tm.area_opening(grey.reshape(10, 19, 190).astype(np.float32), 9),
    shapes=tm.tree_of_shapes(grey[:60, :60]).node_map,
    alpha=tm.alpha_tree(grey[:60, :60]).level,
    posteriors=model.posteriors(data, 1)[0],
    statistics=model.expect(data, 1)[0],
    lines=_core.enhance_vessels(frame, everywhere, False, False, 1),
    sky=_core.find_sources(frame, None, None, None, None, True, 1)["sky"],
)
