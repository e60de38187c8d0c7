"""The experiments of Gatica-Perez et al. on scikit-image's photographs.

python examples/merging.py OUTPUT_FOLDER
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from skimage import data, draw, transform

import treemorph as tm
from treemorph.merging import Simplified


def outlined(result: Simplified) -> tuple[str, NDArray]:
    """The painted image with white outlines, and its number of regions."""
    picture = result.painted.copy()
    picture[result.outlines] = 255
    return f"{result.labels.max() + 1} regions", picture


def save(rows: list[list[tuple[str, NDArray]]], path: Path) -> None:
    figure = Figure(figsize=(3.2 * len(rows[0]), 2.4 * len(rows)), layout="constrained")
    for axes, row in zip(
        figure.subplots(len(rows), len(rows[0]), squeeze=False), rows, strict=True
    ):
        for ax, (title, picture) in zip(axes, row, strict=True):
            ax.imshow(picture, cmap="gray")
            ax.set_title(title, fontsize=10)
            ax.set_axis_off()
    figure.savefig(path, dpi=90, pil_kwargs={"quality": 85})


def photographs(folder: Path) -> None:
    images = [data.coffee(), data.astronaut()[:340], data.rocket(), data.coins()]
    results = tm.RegionMerger.pretrained().iter_simplify(images)
    rows = [[("", image) for image in images], [outlined(result) for result in results]]
    save(rows, folder / "merging-pretrained.jpg")


def area_operator(folder: Path) -> None:
    cat = data.chelsea()
    row = [(f"area_merge(image, {area})", tm.area_merge(cat, area)) for area in (100, 1000)]
    save([[("image", cat), *row]], folder / "merging-area.jpg")


def video(folder: Path) -> None:
    """A camera turns and closes in on a cup, which is marked in the first frame alone."""
    scene = data.coffee()
    frames = [
        transform.rotate(scene, 8 * step, mode="reflect", preserve_range=True).astype(np.uint8)[
            14 * step : 400 - 14 * step, 21 * step : 600 - 21 * step
        ]
        for step in range(4)
    ]
    mask = np.zeros(scene.shape[:2], bool)
    mask[draw.ellipse(228, 278, 160, 202)] = True
    mask[draw.ellipse(112, 290, 96, 120)] = True

    marked = np.where(mask[..., np.newaxis], frames[0], frames[0] // 3)
    rows = [[("frame 0, with its mask", marked)] + [(f"frame {i}", frames[i]) for i in (1, 2, 3)]]
    for method in "learned", "paper":
        merger = tm.RegionMerger(method).fit(frames[0], mask)
        shown = map(outlined, merger.iter_simplify(frames))
        rows.append([(f"{method}: {count}", picture) for count, picture in shown])
    save(rows, folder / "merging-video.jpg")


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    photographs(folder)
    area_operator(folder)
    video(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
