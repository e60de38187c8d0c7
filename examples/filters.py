"""Connected filters on scikit-image's coins: ``python examples/filters.py OUTPUT_FOLDER``."""

import sys
from pathlib import Path

from matplotlib.figure import Figure
from skimage import data

import treemorph as tm


def main(folder: Path) -> None:
    image = data.coins()
    tree = tm.max_tree(image)
    large = tree.prune(tree["area"] >= 500)
    roundest = tm.salient_nodes(large, "compactness", h=0.3) & (large["area"] < image.size / 10)
    pictures = {
        "image": image,
        "grain_filter, 300 pixels": tm.grain_filter(image, 300),
        "salient_nodes by compactness": large.filter(roundest),
        "6 strongest extrema by volume": tree.filter(tm.strongest_extrema(tree, 6, "volume")),
    }
    figure = Figure(figsize=(12, 2.7), layout="constrained")
    for axes, (title, picture) in zip(figure.subplots(1, 4), pictures.items(), strict=True):
        axes.imshow(picture, cmap="gray", vmin=0, vmax=255)
        axes.set_title(title)
        axes.set_axis_off()
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / "filters.jpg", dpi=100)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
