"""Make the numbers behind ``RegionMerger.pretrained()``.

    python scripts/train_merger.py BSDS_TRAIN_FOLDER python/treemorph/merging/pretrained.npz

The folder holds ``ID.jpg`` and ``ID.mat`` from the training split of the Berkeley Segmentation Data
Set (BSDS500), which the Berkeley Computer Vision Group and its annotators made:

- D. Martin, C. Fowlkes, D. Tal and J. Malik, ICCV 2001.
- P. Arbelaez, M. Maire, C. Fowlkes and J. Malik, "Contour Detection and Hierarchical Image
  Segmentation", IEEE TPAMI 33(5), 898-916, 2011.

The shipped numbers come from 40 of its 200 images: every fifth, with the ids sorted as text.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

import treemorph as tm

sys.path.insert(0, str(Path(__file__).parents[1] / "benches"))
from quality_merging import read_bsds

VARIANTS = 4
LUMA = np.array([0.21, 0.72, 0.07], dtype=np.float32)
BIAS = 0.0
"""Added to the final log-odds; chosen on the validation split."""
CREDIT = (
    "Fitted on training images of the Berkeley Segmentation Data Set, as segmented by its "
    "annotators (Martin et al., ICCV 2001; Arbelaez et al., IEEE TPAMI 33(5), 2011)."
)

Lesson = tuple[NDArray, NDArray]


def retaken(image: NDArray, stack: NDArray, random: np.random.Generator) -> Lesson:
    """The scene as another camera might have it: cropped, with other tones, sometimes in grey."""
    size = (random.uniform(0.7, 1, 2) * image.shape[:2]).astype(int)
    top, left = random.integers(image.shape[:2] - size + 1)
    rows, columns = slice(top, top + size[0]), slice(left, left + size[1])
    tones = np.linspace(0, 1, 256, dtype=np.float32) ** float(np.exp(random.uniform(-0.35, 0.35)))
    colours = tones[image[rows, columns]]
    saturation = 0.0 if random.random() < 0.15 else float(np.exp(random.uniform(-0.5, 0.3)))
    colours = saturation * colours + (1 - saturation) * (colours @ LUMA)[..., np.newaxis]
    return (colours * 255).round().clip(0, 255).astype(np.uint8), stack[:, rows, columns]


def drawn(stack: NDArray, random: np.random.Generator) -> Lesson:
    """One annotator's segments in flat colours, so that drawings and test charts are familiar."""
    step = random.integers(1, 5)
    segments = stack[random.integers(len(stack)), ::step, ::step]
    channels = random.choice([1, 3])
    image = random.uniform(0, 255, (segments.max() + 1, channels))[segments]
    image = ndimage.gaussian_filter(image, random.choice([0, 0, 0.8]), axes=(0, 1))
    return image + random.normal(0, random.choice([0, 2, 6, 15]), image.shape), segments


def lessons(folder: Path) -> Iterator[Lesson]:
    random = np.random.default_rng(0)
    for index, (image, stack) in enumerate(zip(*read_bsds(folder), strict=True)):
        yield image, stack
        for variant in range(VARIANTS):
            way = 1 if variant % 2 else -1
            yield retaken(image[:, ::way], stack[..., ::way], random)
        if index % 2:
            yield drawn(stack, random)


def main(folder: str, output: str) -> None:
    merger = tm.RegionMerger().fit(*zip(*lessons(Path(folder)), strict=True))
    merger.late_network_[0, -2] += BIAS
    np.savez(
        output,
        local=merger.local_network_,
        early=merger.early_network_,
        committee=merger.committee_,
        late=merger.late_network_,
        credit=CREDIT,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
