"""Classify three images with no other argument, then steer a fit with two scribbles.

python examples/classify.py OUTPUT_FOLDER
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from skimage import data

import treemorph as tm

COLOURS = ListedColormap(["black", "#56b4e9", "#e69f00", "#cc79a7", "white"])


def show(axes, pixels, title, classes=False):
    style = {"cmap": COLOURS, "vmin": 0, "vmax": 4} if classes else {"cmap": "gray"}
    axes.imshow(pixels, interpolation_stage="rgba", **style)
    axes.set(title=title, xticks=[], yticks=[])


def without_arguments():
    images = {
        "Coins": data.coins(),
        "A cell": data.cell()[200:600, 40:],
        "Galaxies": data.hubble_deep_field()[:400, :510, 1],
    }
    figure = Figure(figsize=(9, 5.2), layout="constrained")
    for (above, below), (name, image) in zip(figure.subplots(2, 3).T, images.items(), strict=True):
        result = tm.classify(image)
        show(above, image, name)
        show(below, result.labels, f"{result.model.n_classes_} classes", classes=True)
    return figure


def coin_scribbles():
    """A stroke down the table, and one across each of three coins."""
    table, coin = np.zeros((2, *data.coins().shape), bool)
    table[5:230, 72:75] = True
    coin[49:52, 138:172] = coin[122:125, 255:287] = coin[258:261, 25:65] = True
    return {"table": table, "coin": coin}


def with_scribbles():
    image, scribbles = data.coins(), coin_scribbles()
    result = tm.classify(image, tree="shapes", scribbles=scribbles)
    figure = Figure(figsize=(7, 3.1), layout="constrained")
    left, right = figure.subplots(1, 2)
    show(left, image, "Scribbles")
    for mask, colour in zip(scribbles.values(), ["#e69f00", "#56b4e9"], strict=True):
        left.imshow(np.ma.masked_equal(mask, False), cmap=ListedColormap([colour]))
    show(right, result.labels, 'result.mask("coin")', classes=True)
    return figure


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    without_arguments().savefig(folder / "classify-defaults.png", dpi=75)
    with_scribbles().savefig(folder / "classify-scribbles.png", dpi=85)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
