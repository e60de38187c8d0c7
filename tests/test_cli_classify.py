"""``treemorph classify`` and its report."""

import base64
import csv
import io
import os
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from astropy.wcs import WCS
from click.testing import CliRunner
from numpy.testing import assert_array_equal
from PIL import Image

import treemorph as tm
from treemorph.cli import treemorph

BY_LEVEL = "--attributes level --classes 2 --min-area 5"


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()


def run(line, status=0):
    result = CliRunner().invoke(treemorph, ["classify", *line.split()], catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result.stderr


def scene(rng, bright=True):
    """Return a noisy ground with a bright square, if any, and where that is."""
    square = np.zeros((40, 48), bool)
    square[8:28, 10:34] = bright
    return (rng.integers(0, 20, square.shape) + 200 * square).astype(np.uint8), square


def table():
    with open("out/classes.csv", newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def test_labels_and_summary_are_the_librarys(rng):
    image, _ = scene(rng)
    tm.write_image("in/a.png", image, spacing=(2, 2), unit="um")
    run("in -o out --attributes level,elongation --classes 3 --min-area 5 --tree min")
    expected = tm.classify(image, ["level", "elongation"], 3, min_area=5, tree="min")
    assert_array_equal(tm.read_image("out/a_labels.tif"), expected.labels, strict=True)
    assert tm.read_metadata("out/a_labels.tif").spacing == (2, 2)
    for k, row in enumerate(table()):
        assert int(row["pixels"]) == (expected.labels == k).sum()
        assert int(row["nodes"]) == (expected.node_labels == k).sum()
        assert float(row["mean_elongation"]) == expected.model.means_[k, 1]
    assert len(table()) == 3


def test_fits_labels_keep_the_wcs_and_mark_missing_data(rng):
    image, square = scene(rng)
    wcs = WCS({"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 150})
    missing = np.arange(48) > 44
    tm.write_image("in/a.fits.gz", np.where(missing, np.nan, image), wcs=wcs)
    run(f"in -o out {BY_LEVEL}")
    assert_array_equal(tm.read_image("out/a_labels.fits"), np.where(missing, -1, square))
    assert tm.read_metadata("out/a_labels.fits").wcs.wcs.crval[0] == 150


def test_colour_gives_its_luma_and_other_channels_must_be_chosen(rng):
    image, square = scene(rng)
    visible = np.broadcast_to(np.arange(48) < 44, image.shape)
    tm.write_image("in/rgba.png", np.dstack([~image, image, ~image, visible]))
    tm.write_image("in/dyes.tif", np.dstack([~image, image]))
    assert "dyes.tif: it has 2 channels; pick one with --channel" in run(f"in -o out {BY_LEVEL}", 1)
    assert_array_equal(tm.read_image("out/rgba_labels.tif"), np.where(visible, square, -1))
    run(f"in/dyes.tif -o out {BY_LEVEL} --channel 1")
    assert_array_equal(tm.read_image("out/dyes_labels.tif"), square)


def test_time_points_share_a_model(rng):
    frames, squares = zip(scene(rng), scene(rng, bright=False), strict=True)
    tm.write_image("in/a.tif", np.stack(frames), axes="TYX")
    run(f"in -o out {BY_LEVEL}")
    assert_array_equal(tm.read_image("out/a_labels.tif"), squares)


def test_a_shared_model_is_saved_resumed_and_applied(rng):
    (full, square), (empty, _) = scene(rng), scene(rng, bright=False)
    np.save("in/full.npy", full), np.save("in/empty.npy", empty)
    Path("in/bad.png").write_text("text")
    assert run(f"in -o out {BY_LEVEL} --shared-model", 1).count("bad.png") == 1
    assert_array_equal(np.load("out/full_labels.npy"), square)
    assert not np.load("out/empty_labels.npy").any()

    model = Path("out/model.npz").read_bytes()
    Path("in/bad.png").unlink(), np.save("in/new.npy", full.T)
    assert "--overwrite" in run(f"in -o out {BY_LEVEL} --shared-model", 1)
    assert "--overwrite" in run(f"in -o out {BY_LEVEL} --shared-model --resume --min-area 6", 1)
    assert "1 done, 2 done earlier" in run(f"in -o out {BY_LEVEL} --shared-model --resume")
    assert Path("out/model.npz").read_bytes() == model

    run("in/new.npy -o next --model out/model.npz")
    assert_array_equal(np.load("next/new_labels.npy"), square.T)


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ("--attributes elongaton", 1, "elongation"),
        ("--attributes elongaton --shared-model", 1, "elongation"),
        ("--classes many", 2, "--classes"),
        ("--spacing 1,0", 2, "--spacing"),
        ("--spacing 1,2,3", 1, "--spacing"),
        ("--channel 1", 1, "--channel"),
        ("--min-area 1e9", 1, "--min-area"),
        ("--model in/a.npy", 1, "a.npy"),
    ],
)
def test_wrong_options_are_named(rng, options, status, cause):
    np.save("in/a.npy", scene(rng)[0])
    assert cause in run(f"in -o out {options}", status).splitlines()[-1]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.skipif(os.name == "nt", reason="Windows forbids such names")
def test_the_report_stands_alone_and_names_stay_text(rng):
    name = "<script>$x^$&amp;{{7*7}}.png"
    tm.write_image(f"in/{name}", scene(rng)[0])
    Path("in/<i>bad.png").write_text("text")
    run(f"in -o out {BY_LEVEL}", 1)
    run(f"in -o out {BY_LEVEL} --resume --report", 1)
    page = Page("out/report.html")
    assert not page.tags & {"script", "i", "link"}
    assert page.text.count(name) == 3
    assert "<i>bad.png: cut off" in page.text
    assert len(page.links) == 8
    for link in page.links:
        picture = base64.b64decode(link.removeprefix("data:image/png;base64,"), validate=True)
        assert np.asarray(Image.open(io.BytesIO(picture)).convert("L")).std() > 10
    assert "report.html exists" in run(f"in -o out {BY_LEVEL} --report", 1)
