"""One photograph simplified by five trees: ``python examples/hierarchies.py OUTPUT_FOLDER``."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from skimage import data

import treemorph as tm

MIN_AREA = 200


def simplified(tree: tm.Tree) -> tuple[np.ndarray, int]:
    """Remove the small nodes. Return the image and the number of nodes that it shows."""
    keep = tree["area"] >= MIN_AREA
    return tree.filter(keep), len(np.unique(tree.prune(keep).node_map))


def main(folder: Path) -> None:
    image = data.camera()[60:380, 130:450]
    builders = {
        "max-tree": tm.max_tree,
        "min-tree": tm.min_tree,
        "tree of shapes": tm.tree_of_shapes,
        "alpha-tree": tm.alpha_tree,
        "quadtree": tm.quadtree,
    }
    panels = {f"original\n{image.size:,} pixels": image}
    for name, build in builders.items():
        tree = build(image)
        filtered, shown = simplified(tree)
        panels[f"{name}\n{shown:,} of {len(tree):,} nodes"] = filtered

    figure, axes = plt.subplots(2, 3, figsize=(9, 6.8), layout="constrained")
    for axis, (title, panel) in zip(axes.flat, panels.items(), strict=True):
        axis.imshow(panel, cmap="gray", vmin=0, vmax=255)
        axis.set_title(title, fontsize=10)
        axis.set_axis_off()
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / "hierarchies.jpg", dpi=110, pil_kwargs={"quality": 88})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
