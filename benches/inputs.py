"""The images that the benchmarks run on."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from harness import data_folder
from scipy import ndimage
from skimage import data

import treemorph as tm


def noise(shape, dtype=np.uint8):
    values = np.random.default_rng(0).random(shape, dtype=np.float32)
    return values.astype(dtype) if np.dtype(dtype).kind == "f" else (values * 256).astype(dtype)


def ramp(side):
    return np.arange(side * side, dtype=np.float32).reshape(side, side)


def slope(side):
    return (np.indices((side, side)).sum(axis=0) * 128 // side).astype(np.uint8)


def checkerboard(side):
    return (np.add.outer(np.arange(side), np.arange(side)) % 2 * 255).astype(np.uint8)


def mosaic(image, side):
    """The image mirrored out to a square: more of the same kind of content."""
    return np.pad(image, [(0, max(side - n, 0)) for n in image.shape], "symmetric")[
        :side, :side
    ].copy()


@cache
def sky_frame():
    return tm.read_image(data_folder() / "sky/frame-r-008162-6-0080.fits.bz2").astype(np.float32)


def tiles():
    """Different tiles: a processor learns the branches of one that is timed over and over."""
    return list(data.astronaut()[..., 1].reshape(8, 64, 8, 64).swapaxes(1, 2).reshape(64, 64, 64))


def photographs() -> Iterator[tuple[str, np.ndarray]]:
    yield "camera, 8-bit", data.camera()
    yield "retina, 8-bit", data.retina()[..., 1].copy()


def real_frames() -> Iterator[tuple[str, np.ndarray]]:
    if (folder := data_folder()) is None:
        return
    yield "SDSS frame, float32", sky_frame()
    yield "SDSS frame blurred, float32", ndimage.gaussian_filter(sky_frame(), 1.2)
    yield "cells, 16-bit", tm.read_image(folder / "volumes-and-cells/1-162hrh2ax2.tif")
    yield "CT volume, 16-bit", np.load(folder / "volumes-and-cells/stent.npz")["arr_0"]


def extremes() -> Iterator[tuple[str, np.ndarray]]:
    yield "gravel, 8-bit", data.gravel()
    yield "noise, 8-bit", noise((1024, 1024))
    yield "noise, float64", noise((1024, 1024), np.float64) / 3
    yield "noise volume, 8-bit", noise((100, 100, 100))
    yield "ramp, float32", ramp(1024)
    yield "slope, 8-bit", slope(1024)
    yield "mask, 8-bit", data.binary_blobs(1024, 0.03, rng=0).astype(np.uint8)
    yield "checkerboard, 8-bit", checkerboard(1024)


def everything() -> Iterator[tuple[str, np.ndarray]]:
    yield from photographs()
    yield from real_frames()
    yield from extremes()
