"""File access, beside the libraries that users would call themselves."""

import pickle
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


def _numpy_load(path):
    with np.load(path) as archive:
        return dict(archive)


def _pickle_load(path):
    return pickle.loads(path.read_bytes())


def _pickle_save(path, obj):
    path.write_bytes(pickle.dumps(obj))


def _reported(work, name, ours, peers):
    return Case(work, name, lambda _: ours(), peers, target=None)


def _images(folder):
    stack = np.stack([camera().astype(np.uint16)] * 64)
    frame = np.random.default_rng(0).normal(size=(1489, 2048)).astype(np.float32)
    for name, image, peer, read, write in [
        ("retina.png", retina(), "Pillow", _pillow_read, _pillow_write),
        ("stack.tif", stack, "tifffile", tifffile.imread, tifffile.imwrite),
        ("frame.fits", frame, "Astropy", _astropy_read, _astropy_write),
    ]:
        path = folder / name
        write(path, image)
        for work, ours, theirs in [
            ("read_image", partial(tm.read_image, path), partial(read, path)),
            ("write_image", partial(tm.write_image, path, image), partial(write, path, image)),
        ]:
            yield _reported(work, name, ours, {peer: theirs})


def _saved(folder):
    """Unlike its peers, `save` waits for the disk, and `load` checks what it has read."""
    tree = tm.max_tree(retina()[..., 1])
    arrays = {"parent": tree.parent, "node_map": tree.node_map, "level": tree.level}
    model = tm.classify(camera(), ["level", "elongation"], n_classes=3).model
    ours, theirs = folder / "ours.npz", folder / "theirs.npz"
    for name, obj, peer, read, write in [
        ("max-tree of retina", tree, "NumPy", _numpy_load, partial(np.savez, theirs, **arrays)),
        ("model of 3 classes", model, "pickle", _pickle_load, partial(_pickle_save, theirs, model)),
    ]:
        tm.save(obj, ours)
        write()
        yield _reported("save", name, partial(tm.save, obj, ours), {peer: write})
        yield _reported("load", name, partial(tm.load, ours), {peer: partial(read, theirs)})


def cases():
    with tempfile.TemporaryDirectory() as folder:
        yield from _images(Path(folder))
        yield from _saved(Path(folder))
