"""Tell overlapping discs from squares without supervision (section 5.1 of Perret and Collet).

python examples/shapes.py OUTPUT_FOLDER
"""

import itertools
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from scipy import ndimage

import treemorph as tm

SIZE, N_SHAPES, MARGIN = 512, 60, 3
DISC, SQUARE, BACKGROUND = 0, 1, 2


class Scene(NamedTuple):
    clean: np.ndarray
    owner: np.ndarray
    """The shape that shows at each pixel, or -1. Even shapes are discs, and odd ones squares."""
    whole: np.ndarray
    """The shapes whose outline no later one crosses."""

    def image(self, noise, seed):
        grain = np.random.default_rng([seed, 1]).normal(0, noise, self.clean.shape)
        return np.round(self.clean + grain).astype(np.int16)


def paint(seed):
    """Each shape lies on one surface and is brighter than it, but every fifth straddles an edge."""
    rng = np.random.default_rng(seed)
    levels, owner = np.full((SIZE, SIZE), 20.0), np.full((SIZE, SIZE), -1)
    outlines, whole = np.zeros((SIZE, SIZE), np.uint64), np.ones(N_SHAPES, bool)
    for shape, radius in enumerate(np.geomspace(50, 10, N_SHAPES)):
        reach = int(np.ceil(1.26 * radius + 1.5 * MARGIN))
        rows, columns = np.ogrid[-reach : reach + 1, -reach : reach + 1]
        while True:
            window = tuple(
                slice(at, at + 2 * reach + 1) for at in rng.integers(0, SIZE - 2 * reach, 2)
            )
            turned = (columns + 1j * rows) * np.exp(1j * rng.uniform(0, np.pi / 2))
            if shape % 2 == DISC:
                outside = abs(turned) - radius
            else:
                outside = np.maximum(abs(turned.real), abs(turned.imag)) - radius * np.pi**0.5 / 2
            inside, straddles = outside <= 0, shape % 5 == 4
            beneath = owner[window][inside if straddles else outside <= MARGIN]
            base = levels[window][inside].max()
            if (beneath.min() != beneath.max()) == straddles and base <= 190:
                break
        crossed = np.bitwise_or.reduce(outlines[window][inside])
        whole &= (crossed >> np.arange(N_SHAPES, dtype=np.uint64)) % 2 == 0
        outlines[window][inside & (outside > -1.5)] |= np.uint64(1 << shape)
        levels[window][inside], owner[window][inside] = min(base + rng.uniform(40, 100), 240), shape
    return Scene(ndimage.gaussian_filter(levels, 1), owner, whole)


def classify(image):
    """The paper's recipe: three classes, for discs, squares and everything else."""
    return tm.classify(image, ["circularity", "hu1"], n_classes=3, min_area=5, min_height=25)


def score(scene, tree, labels):
    """Return the share of whole shapes that are right under the best naming, and that picture."""
    huge = tree["area"] > SIZE * SIZE / 2
    on_shape, truth = scene.owner >= 0, np.arange(N_SHAPES) % 2
    owners = scene.owner[on_shape]

    def named(names):
        kinds = np.where(huge, BACKGROUND, np.array(names)[labels])
        # A node of the third class shows the shape that it lies in.
        picture = tree.reconstruct(kinds, keep=huge | (kinds != BACKGROUND))
        votes = np.bincount(3 * owners + picture[on_shape], minlength=3 * N_SHAPES).reshape(-1, 3)
        right = votes[np.arange(N_SHAPES), truth] > votes.sum(axis=1) / 2
        return right[scene.whole].mean(), picture

    return max(map(named, itertools.permutations(range(3))), key=lambda scored: scored[0])


def main(folder):
    scene = paint(seed=0)
    image = scene.image(noise=4, seed=0)
    result = classify(image)
    share, picture = score(scene, result.tree, result.node_labels)
    print(f"{share:.0%} of the {scene.whole.sum()} whole shapes are in the right class")

    figure = Figure(figsize=(10.5, 3.75), layout="constrained")
    panels = [
        ("Image", image, "gray"),
        ("Classes", result.labels, ListedColormap(["#dddddd", "#009e73", "#cc79a7"])),
        ("Without the third class", picture, ListedColormap(["#0072b2", "#e69f00", "white"])),
    ]
    for axes, (title, pixels, colours) in zip(figure.subplots(1, 3), panels, strict=True):
        axes.imshow(pixels, cmap=colours, interpolation_stage="rgba")
        axes.set(title=title, xticks=[], yticks=[])
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / "shapes.png", dpi=72)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
