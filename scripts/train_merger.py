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

from treemorph._validate import threads
from treemorph.merging._learned import fit_to_segments
from treemorph.merging._lessons import Lessons
from treemorph.merging._network import with_bias

sys.path.insert(0, str(Path(__file__).parents[1] / "benches"))
from quality_merging import read_bsds

VARIANTS = 4
SIDE_WEIGHT = 0.15
"""How much a drawing or a thumbnail counts, beside a photograph."""
SHAPES, SHAPE_WEIGHT = 40, 0.4
LUMA = np.array([0.21, 0.72, 0.07], dtype=np.float32)
BIAS = 0.1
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


def shrunk(image: NDArray, stack: NDArray, step: int) -> Lesson:
    """A thumbnail."""
    smooth = ndimage.uniform_filter(image, step, axes=(0, 1))
    return smooth[::step, ::step], stack[:, ::step, ::step]


def drawn(stack: NDArray, random: np.random.Generator) -> Lesson:
    """One annotator's segments in flat colours, so that drawings and test charts are familiar."""
    step = random.choice([1, 2, 4, 6, 8])
    segments = stack[random.integers(len(stack)), ::step, ::step]
    channels = random.choice([1, 3])
    image = random.uniform(0, 255, (segments.max() + 1, channels))[segments]
    image = ndimage.gaussian_filter(image, random.choice([0, 0, 0.8]), axes=(0, 1))
    return image + random.normal(0, random.choice([0, 2, 6, 15]), image.shape), segments


def disc_or_square(random: np.random.Generator) -> Lesson:
    """One shape on a small, noisy ground, where an edge makes the noise beside it stand out."""
    shape = random.integers(40, 160, 2)
    offsets = np.moveaxis(np.indices(shape), 0, -1) - random.uniform(0.3, 0.7, 2) * shape
    distance = np.linalg.norm(offsets, random.choice([2, np.inf]), axis=-1)
    inside = (distance < random.uniform(0.15, 0.35) * shape.min()).astype(int)
    step = random.choice([-1, 1], random.choice([1, 3, 3])) * random.uniform(30, 90)
    image = inside[..., np.newaxis] * step * random.uniform(0.6, 1, step.shape)
    return image + random.normal(0, random.uniform(1, 10), image.shape), inside


def lessons(folder: Path) -> Iterator[tuple[NDArray, NDArray, float]]:
    """Images, their annotations, and how much each counts."""
    random = np.random.default_rng(0)
    for index, (image, stack) in enumerate(zip(*read_bsds(folder), strict=True)):
        yield image, stack, 1.0
        for variant in range(VARIANTS):
            way = 1 if variant % 2 else -1
            yield *retaken(image[:, ::way], stack[..., ::way], random), 1.0
        yield *drawn(stack, random), SIDE_WEIGHT
        if index % 2:
            yield *shrunk(image, stack, random.integers(2, 6)), SIDE_WEIGHT
    for _ in range(SHAPES):
        yield *disc_or_square(random), SHAPE_WEIGHT


def main(folder: str, output: str) -> None:
    images, annotations, weights = zip(*lessons(Path(folder)), strict=True)
    course = Lessons(images, annotations, None, None, threads(None))
    course.weights = list(weights)
    local, early, committee, late, _ = fit_to_segments(course, None, seed=0, start=None)
    late = with_bias(late, BIAS)
    np.savez(output, local=local, early=early, committee=committee, late=late, credit=CREDIT)


if __name__ == "__main__":
    main(*sys.argv[1:])
