"""Every kind of plot, on scikit-image's coins. Usage: python examples/plots.py OUTPUT_FOLDER"""

import sys
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image
from skimage.data import coins

import treemorph as tm


def main(folder: Path) -> None:
    image = coins()
    result = tm.classify(image, ["level", "compactness"], n_classes=3, min_area=100)
    tree, model = result.tree, result.model

    figure = Figure(figsize=(13, 9), layout="constrained")
    ax = figure.subplots(3, 3).ravel()
    tm.plot.labels(image, result.labels, ax=ax[0])
    tm.plot.attribute_map(tree, "area", ax=ax[1])
    tm.plot.tree(tree, labels=result.node_labels, ax=ax[2])
    tm.plot.histograms(
        model, result.features, result.node_labels, names=result.feature_names, axes=ax[3:5]
    )
    tm.plot.transitions(model, ax=ax[5])
    tm.plot.history(model, ax=ax[6])
    tm.plot.spectrum(tm.pattern_spectrum(tree, {"area": 30}), ax=ax[7])
    tm.plot.spectrum(tm.pattern_spectrum(tree, {"area": 20, "elongation": 10}), ax=ax[8])

    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "plots.png"
    figure.savefig(path, dpi=85)
    # A palette makes the file a third of the size.
    Image.open(path).convert("RGB").quantize(256).save(path, optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
