"""The shapes experiment on each kind of tree: python benches/quality_shapes.py [SCENES] [WORD]

The score is the share of whole shapes with most of their visible pixels in the right class, under
the best naming of the classes, averaged over the scenes. WORD picks some of the rows.
"""

import sys
from pathlib import Path

import numpy as np
from scipy import ndimage

import treemorph as tm

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
from shapes import paint, score

NOISES = (4, 6)


def gradient_min_tree(image):
    """Its levels are in grey levels across an edge, like those of the other trees."""
    slope = ndimage.gaussian_gradient_magnitude(image.astype(np.float32), 1)
    return tm.min_tree(np.round(slope * np.sqrt(4 * np.pi)))


def paper(tree, **options):
    options = {"min_area": 5, "min_height": 25} | options

    def run(image):
        result = tm.classify(image, ["circularity", "hu1"], 3, tree=tree, **options)
        return result.tree, result.node_labels

    return run


def with_contour_length(image):
    tree = tm.max_tree(image)
    tree = tree.prune((tree["area"] >= 5) & (tree["height"] >= 25))
    X = np.column_stack([tree["area"] / tree["contour_length"] ** 2, tree["hu1"]])
    return tree, tm.HiddenMarkovTree(3).fit_predict(tree, X)


# A partition tree's levels are costs, so a larger area stands in for the height.
PARTITION = {"min_area": 200, "min_height": 0}
METHODS = {
    "max-tree": paper("max"),
    "max-tree, a mixture alone": paper("max", model=tm.HiddenMarkovTree(3, coupled=False)),
    "max-tree, circularity from contour_length": with_contour_length,
    "min-tree": paper("min"),
    "tree of shapes": paper("shapes"),
    "min-tree of the gradient": paper(gradient_min_tree),
    "alpha-tree": paper("alpha", **PARTITION),
    "binary partition tree": paper(tm.binary_partition_tree, **PARTITION),
    "quadtree": paper("quad", **PARTITION),
}


def main(n_scenes="30", word=""):
    scenes = [paint(seed) for seed in range(int(n_scenes))]
    print(f"{'':50}" + "".join(f"noise {noise}  " for noise in NOISES))
    for name, method in METHODS.items():
        if word in name:
            shares = [
                [score(scene, *method(scene.image(noise, seed)))[0] for noise in NOISES]
                for seed, scene in enumerate(scenes)
            ]
            print(f"{name:50}" + "".join(f"{x:7.3f}  " for x in np.mean(shares, 0)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
