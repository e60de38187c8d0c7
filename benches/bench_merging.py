"""Region merging beside scikit-image's felzenszwalb and Higra's binary partition trees."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import higra as hg
import numpy as np
from harness import Case
from numpy.typing import NDArray
from PIL import Image
from skimage import data
from skimage.color import label2rgb
from skimage.segmentation import felzenszwalb

import treemorph as tm


def dots(side: int = 512, per_row: int = 64) -> NDArray:
    """Coloured squares on a flat ground, which is a neighbour of them all."""
    pitch = side // per_row
    colours = np.random.default_rng(0).integers(64, 256, (per_row, per_row, 3), np.uint8)
    stamp = np.zeros((pitch, pitch, 1), np.uint8)
    stamp[1:, 1:] = 1
    return np.kron(colours, stamp)


def large_photograph() -> NDArray:
    """24 megapixels, with grain at every pixel as a camera leaves it."""
    smooth = np.asarray(Image.fromarray(data.coffee()).resize((6000, 4000), Image.BICUBIC))
    return smooth.clip(max=247) + np.random.default_rng(0).integers(0, 9, smooth.shape, np.uint8)


def predicting(name: str, image: NDArray, target: float | None, *, peer: bool = True) -> Case:
    merger = tm.RegionMerger.pretrained()
    return Case(
        "RegionMerger.predict",
        name,
        lambda n_jobs: merger.set_params(n_jobs=n_jobs).predict(image),
        {"scikit-image": lambda: felzenszwalb(image, 300, 0.8, 200)} if peer else {},
        target,
        image[..., 0].size,
    )


def partition_tree(order: str, name: str, image: NDArray) -> Case:
    graph = hg.get_4_adjacency_graph(image.shape[:2])
    colours = image.reshape(-1, 3).astype(float)
    peer = {
        "ward": hg.binary_partition_tree_ward_linkage,
        "mumford_shah": hg.binary_partition_tree_MumfordShah_energy,
    }[order]
    return Case(
        f"binary_partition_tree, {order}",
        name,
        lambda n_jobs: tm.binary_partition_tree(image, order, n_jobs=n_jobs),
        {"Higra": lambda: peer(graph, colours)},
        pixels=len(colours),
    )


def sequences(photograph: NDArray) -> Iterator[Case]:
    frames = [photograph[:240, left : left + 320].copy() for left in range(0, 160, 20)]
    name, merger = f"{len(frames)} frames of 320 x 240", tm.RegionMerger.pretrained()

    def painted(frame: NDArray) -> NDArray:
        return label2rgb(felzenszwalb(frame, 300, 0.8, 200), frame, kind="avg", bg_label=-1)

    yield Case(
        "RegionMerger.iter_simplify",
        name,
        lambda n_jobs: list(merger.set_params(n_jobs=n_jobs).iter_simplify(frames)),
        {"scikit-image": lambda: [painted(frame) for frame in frames]},
    )

    def round_trip(_: int) -> list[NDArray]:
        with TemporaryDirectory() as folder:
            path = Path(folder, "clip.mkv")
            with tm.video.writing(path) as write:
                for frame in frames:
                    write(frame)
            return list(tm.video.read_frames(path))

    # FFmpeg does this work, so no peer differs.
    yield Case("video, written and read", name, round_trip, target=None)


def cases() -> Iterator[Case]:
    photograph = np.ascontiguousarray(data.coffee()[:321, 60:541])
    yield predicting("photograph, 481 x 321", photograph, 4.0)
    yield predicting("64 x 64 tile", photograph[100:164, 200:264].copy(), 2.0)
    yield predicting("4,096 dots, 512 x 512", dots(), None)
    yield predicting("photograph, 24 megapixels", large_photograph(), None, peer=False)
    yield from sequences(photograph)
    for order in "ward", "mumford_shah":
        yield partition_tree(order, "photograph, 481 x 321", photograph)
    pixels = photograph[..., 0].size
    paper = tm.RegionMerger("paper").fit(photograph, photograph[..., 1] > 150)
    yield Case(
        "RegionMerger.predict, paper",
        "photograph, 481 x 321",
        lambda n_jobs: paper.set_params(n_jobs=n_jobs).predict(photograph),
        {"scikit-image": lambda: felzenszwalb(photograph, 300, 0.8, 200)},
        pixels=pixels,
    )
    yield Case(
        "area_merge",
        "photograph, 481 x 321",
        lambda n_jobs: tm.area_merge(photograph, 100, n_jobs=n_jobs),
        target=None,
        pixels=pixels,
    )
