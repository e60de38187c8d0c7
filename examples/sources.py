"""Sources in a synthetic sky: the paper's max-tree and quadtree, and the default method.

python examples/sources.py OUTPUT_FOLDER
"""

import io
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from scipy import ndimage
from scipy.spatial import KDTree

import treemorph as tm
from treemorph.apps.sources import brightness_classes, regional_maxima

SIZE = 384
NOISE = 0.025
"""That of an SDSS frame in nanomaggies. The paper's recipe depends on the unit."""


def synthetic_sky(rng):
    """Return a frame of stars and tilted discs, and their positions as (x, y)."""
    positions = rng.uniform(12, SIZE - 12, (110, 2))
    fluxes = 28 * NOISE * rng.uniform(0.002, 1, len(positions)) ** -1.3
    light = np.zeros((SIZE, SIZE))
    y, x = np.indices(light.shape)
    for (column, row), flux in zip(positions, fluxes, strict=True):
        scale = 0.3 if rng.random() < 0.55 else rng.uniform(1, 2) * (flux / NOISE / 28) ** 0.25
        turned = (x - column + 1j * (y - row)) * np.exp(2j * np.pi * rng.random())
        disc = np.exp(-np.hypot(turned.real, turned.imag * rng.uniform(1, 2)) / scale)
        light += flux * max(scale, 1) * disc / disc.sum()
    seen = 0.85 * ndimage.gaussian_filter(light, 1.2) + 0.15 * ndimage.gaussian_filter(light, 3)
    return seen + rng.normal(0, NOISE, light.shape), positions


def tally(found, positions):
    """Say how many true sources have a detection within 3 px, and how many detections are left."""
    hits = np.sum(KDTree(found).query(positions)[0] < 3)
    return f"{hits} of {len(positions)} found, {len(found) - hits} false"


def save(figure, path):
    """A palette keeps pictures of noise small."""
    buffer = io.BytesIO()
    figure.savefig(buffer, dpi=80)
    Image.open(buffer).convert("RGB").quantize(32).save(path)


def main(folder):
    frame, positions = synthetic_sky(np.random.default_rng(1))

    figure = Figure(figsize=(13, 4.6), layout="constrained")
    axes = figure.subplots(1, 3, sharex=True, sharey=True)
    axes[0].imshow(np.arcsinh(frame / NOISE / 2), cmap="gray_r", vmin=-0.7, vmax=6, origin="lower")
    axes[0].set(title="The frame", xticks=[], yticks=[])
    for ax, tree, name in zip(axes[1:], ("max", "quad"), ("Max-tree", "Quadtree"), strict=True):
        classes = brightness_classes(frame, tree=tree)
        maxima = regional_maxima(classes)
        centres = ndimage.center_of_mass(maxima > 0, maxima, range(1, maxima.max() + 1))
        ax.imshow(classes, cmap="Blues", origin="lower", interpolation="nearest")
        ax.set_title(f"{name}: {tally(np.fliplr(centres), positions)}")
        print(ax.get_title())
    save(figure, folder / "sources_trees.png")

    sources = tm.detect_sources(frame)
    found = np.column_stack([sources.catalog["x"], sources.catalog["y"]])
    figure = Figure(figsize=(11, 5.7), layout="constrained")
    chart, segments = figure.subplots(1, 2, sharex=True, sharey=True)
    sources.plot(chart).set_title(f"Default: {tally(found, positions)}")
    print(chart.get_title())
    colours = np.ma.masked_where(sources.segmentation == 0, sources.segmentation % 10)
    segments.imshow(colours, cmap="tab10", origin="lower", interpolation="nearest")
    segments.set_title("Segmentation")
    save(figure, folder / "sources_default.png")


if __name__ == "__main__":
    output = Path(sys.argv[1])
    output.mkdir(parents=True, exist_ok=True)
    main(output)
