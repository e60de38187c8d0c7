"""The main job on a drawn image, with the base install alone. Release checks run this script."""

import numpy as np

import treemorph as tm

rng = np.random.default_rng(0)
image, is_bar = np.zeros((240, 240), np.uint8), np.zeros((240, 240), bool)
for index, (top, left) in enumerate(np.ndindex(8, 8)):
    height, width = rng.integers(18, 24), rng.integers(3, 6) if index % 2 else rng.integers(18, 24)
    box = np.s_[30 * top + 2 :, 30 * left + 2 :]
    image[box][:height, :width] = rng.integers(100, 200)
    is_bar[box][:height, :width] = index % 2
tm.write_image("shapes.png", image)

result = tm.classify(tm.read_image("shapes.png"), ["elongation"], n_classes=2, min_area=5)
assert np.array_equal((result.labels == 0)[image > 0], is_bar[image > 0])
