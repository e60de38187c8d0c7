"""File access, beside the libraries that users would call themselves."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import tifffile
from astropy.io import fits
from harness import Case
from PIL import Image
from skimage.data import camera, retina

import treemorph as tm


def _pillow_read(path):
    return np.asarray(Image.open(path))


def _pillow_write(path, image):
    Image.fromarray(image).save(path, compress_level=3)


def _astropy_read(path):
    return fits.getdata(path, memmap=False)


def _astropy_write(path, image):
    fits.writeto(path, image, overwrite=True)


def cases():
    stack = np.stack([camera().astype(np.uint16)] * 64)
    frame = np.random.default_rng(0).normal(size=(1489, 2048)).astype(np.float32)
    with tempfile.TemporaryDirectory() as folder:
        for name, image, peer, read, write in [
            ("retina.png", retina(), "Pillow", _pillow_read, _pillow_write),
            ("stack.tif", stack, "tifffile", tifffile.imread, tifffile.imwrite),
            ("frame.fits", frame, "Astropy", _astropy_read, _astropy_write),
        ]:
            path = Path(folder, name)
            write(path, image)
            for work, ours, theirs in [
                ("read_image", partial(tm.read_image, path), partial(read, path)),
                ("write_image", partial(tm.write_image, path, image), partial(write, path, image)),
            ]:
                yield Case(work, name, lambda _, ours=ours: ours(), {peer: theirs}, target=None)
