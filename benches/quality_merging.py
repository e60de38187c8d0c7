"""Score region merging on BSDS500 photographs and DAVIS clips.

    python benches/quality_merging.py [--split val] [pretrained] [paper] [video]

``TREEMORPH_DATA`` must hold ``bsds/SPLIT/ID.jpg`` with ``ID.mat``, and ``video/CLIP/frames`` with
``video/CLIP/masks``.
"""

import argparse
from pathlib import Path

import numpy as np
from harness import data_folder
from numpy.typing import NDArray
from scipy.io import loadmat

import treemorph as tm

CLIPS = ("blackswan", "car-shadow", "cows")


def read_bsds(folder: Path) -> tuple[list[NDArray], list[NDArray]]:
    """The photographs of one split, and for each the stack of its annotators' label images."""
    paths = sorted(folder.glob("*.jpg"))
    truths = [loadmat(path.with_suffix(".mat"))["groundTruth"][0] for path in paths]
    stacks = [np.stack([one["Segmentation"][0, 0] for one in truth]) for truth in truths]
    return [tm.read_image(path) for path in paths], stacks


def overlaps(labels: NDArray, truth: NDArray) -> NDArray:
    """Pixels shared by each region (rows) and each true segment (columns)."""
    rows, columns = int(labels.max()) + 1, int(truth.max()) + 1
    cells = labels.ravel().astype(np.intp) * columns + truth.ravel()
    return np.bincount(cells, minlength=rows * columns).reshape(rows, columns).astype(float)


def region_scores(table: NDArray) -> NDArray:
    """Covering of the ground truth, Rand index, and variation of information in bits."""
    total, regions, segments = table.sum(), table.sum(axis=1), table.sum(axis=0)
    iou = table / np.maximum(regions[:, None] + segments - table, 1)
    covering = iou.max(axis=0) @ segments / total
    split_pairs = regions @ regions + segments @ segments - 2 * (table**2).sum()

    def entropy(counts: NDArray) -> float:
        shares = counts[counts > 0] / total
        return -shares @ np.log2(shares)

    information = 2 * entropy(table) - entropy(regions) - entropy(segments)
    return np.array([covering, 1 - split_pairs / (total * (total - 1)), information])


def best_object_iou(labels: NDArray, mask: NDArray) -> float:
    """The best IoU of any union of regions, which takes them in the order of their purity."""
    table = overlaps(labels, mask)
    outside, inside = table[np.argsort(-table[:, 1] / table.sum(axis=1))].cumsum(axis=0).T
    return float((inside / (inside[-1] + outside)).max())


def score_photographs(merger: tm.RegionMerger, folder: Path) -> dict[str, float]:
    """Means over annotators, and then over images."""
    images, stacks = read_bsds(folder)
    rows = []
    for labels, stack in zip(merger.iter_predict(images), stacks, strict=True):
        scores = np.mean([region_scores(overlaps(labels, truth)) for truth in stack], axis=0)
        rows.append([*scores, labels.max() + 1])
    return dict(zip(("covering", "PRI", "VI", "regions"), np.mean(rows, axis=0), strict=True))


def score_clip(merger: tm.RegionMerger, folder: Path) -> dict[str, float]:
    """Fit on the first frame, and score the others."""
    frames = [tm.read_image(path) for path in sorted((folder / "frames").iterdir())]
    masks = [tm.read_mask(path) for path in sorted((folder / "masks").iterdir())]
    results = list(merger.fit(frames[0], masks[0]).iter_predict(frames[1:]))
    counts = [labels.max() + 1 for labels in results]
    ious = [best_object_iou(*pair) for pair in zip(results, masks[1:], strict=True)]
    return {"object IoU": np.mean(ious), "regions": np.mean(counts), "at most": max(counts)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["pretrained", "paper", "video"])
    parser.add_argument("--split", default="test", choices=["train", "val", "test"])
    options = parser.parse_args()
    data = data_folder() or parser.error("set TREEMORPH_DATA")

    def report(name: str, scores: dict[str, float]) -> None:
        print(f"{name:12}", *(f"{key} {value:.3f}" for key, value in scores.items()), sep="  ")

    photographs = data / "bsds" / options.split
    if "pretrained" in options.parts:
        report("pretrained", score_photographs(tm.RegionMerger.pretrained(), photographs))
    if "paper" in options.parts:
        merger = tm.RegionMerger(method="paper").fit(*read_bsds(data / "bsds" / "train"))
        report("paper", score_photographs(merger, photographs))
    if "video" in options.parts:
        for clip in CLIPS:
            report(clip, score_clip(tm.RegionMerger(), data / "video" / clip))


if __name__ == "__main__":
    main()
