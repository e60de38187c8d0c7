"""What a user of the base install sees."""

import subprocess
import sys

import pytest

import treemorph as tm

WITHOUT_EXTRAS = """
import io, pydoc, sys
extras = "astropy av dask distributed jinja2 matplotlib skimage zarr"
sys.modules.update(dict.fromkeys(extras.split()))
import numpy as np, pytest, treemorph as tm
from treemorph import *

assert io.__name__ == "io"
assert "area_opening" in pydoc.render_doc(tm)
image = np.random.default_rng(0).random((40, 40))
assert classify(image, ["level"], 2, min_area=5).labels.max() == 1
for extra, call in [
    ("astro", lambda: detect_sources(image)),
    ("dask", lambda: tm.dask.area_opening(image, 2)),
    ("dask", lambda: tm.dask.fit([image])),
    ("plot", lambda: tm.plot),
    ("plot", lambda: tm.report),
    ("vessels", lambda: measure_vessels(image > 0.5)),
    ("video", lambda: tm.video.frame_rate("clip.mkv")),
]:
    with pytest.raises(ModuleNotFoundError, match=rf"pip install 'treemorph.{extra}.'"):
        call()
"""


def test_the_base_install_works_and_names_each_missing_extra():
    subprocess.run([sys.executable, "-c", WITHOUT_EXTRAS], check=True)


def test_a_zarr_path_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "zarr", None)
    with pytest.raises(ModuleNotFoundError, match=r"treemorph\[dask\]"):
        tm.dask.area_opening("image.zarr", 2)
