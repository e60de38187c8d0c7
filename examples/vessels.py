"""Segment and measure the vessels of scikit-image's retina photograph, and draw them.

python examples/vessels.py OUTPUT_FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import skimage.data
from matplotlib.figure import Figure

import treemorph as tm


def main(folder):
    photograph = skimage.data.retina()
    vessels = tm.segment_vessels(photograph)
    summary = tm.measure_vessels(vessels).summary()
    print(
        f"Vessels cover {summary['density']:.1%} of the field of view, in {summary['segments']} "
        f"segments; width {summary['width']:.1f} pixels, tortuosity {summary['tortuosity']:.2f}"
    )

    figure = Figure(figsize=(12, 4.3), facecolor="black")
    panels = {
        "Photograph": photograph,
        "Enhanced: the max-tree's levels": np.minimum(vessels.tree.reconstruct(), 90),
        "Vessels, by a hidden Markov tree": vessels.mask,
    }
    for axes, (title, image) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        axes.imshow(image, cmap="gray" if image.dtype == bool else "magma")
        axes.set_title(title, color="white", fontsize=14)
        axes.set_axis_off()
    figure.subplots_adjust(0.005, 0.01, 0.995, 0.91, wspace=0.02)
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / "vessels.jpg", dpi=120, pil_kwargs={"quality": 85})
    print(f"Wrote {folder / 'vessels.jpg'}")
    return vessels


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
