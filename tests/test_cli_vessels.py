import csv
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from drawn_vessels import fundus

import treemorph as tm
from treemorph.cli._companions import Companions
from treemorph.cli.vessels import command

RGB, FIELD, TRUTH = fundus()


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder, image in (("eyes", RGB), ("truth", TRUTH), ("fields", FIELD)):
        Path(folder).mkdir()
        tm.write_image(f"{folder}/a.png", image)


def run(arguments):
    return CliRunner().invoke(command, arguments.split())


def table(path):
    with open(path, encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_it_writes_what_the_library_finds():
    result = run("eyes -o out --truth truth --valid fields --probability --pixel-size 2")
    assert result.exit_code == 0, result.output
    expected = tm.segment_vessels(RGB, FIELD)
    assert np.array_equal(tm.read_mask("out/a_mask.png"), expected.mask)
    assert np.allclose(tm.read_image("out/a_probability.tif"), expected.probability)
    assert tm.read_image("out/a_overlay.png").shape == RGB.shape
    blue = (tm.read_image("out/a_errors.png") == (0, 0, 255)).all(axis=2)
    assert np.array_equal(blue, expected.mask & ~TRUTH)
    lengths = [float(row["length"]) for row in table("out/a_segments.csv")]
    assert lengths == pytest.approx(2 * tm.measure_vessels(expected).segments["length"], rel=1e-4)
    accuracy = (expected.mask == TRUTH)[FIELD].mean()
    assert float(table("out/vessels.csv")[0]["accuracy"]) == pytest.approx(accuracy, rel=1e-4)
    assert f"{accuracy:.4f}" in result.stdout


def test_a_bad_input_fails_alone():
    tm.write_image("eyes/stack.tif", np.zeros((6, 20, 20), np.uint8))
    for name in ("lonely", "misfit", "blank"):
        tm.write_image(f"eyes/{name}.png", np.zeros((30, 30), np.uint8))
    tm.write_image("truth/misfit.png", TRUTH)
    tm.write_image("truth/blank.png", np.zeros((30, 30), np.uint8))
    result = run("eyes -o out --truth truth")
    assert result.exit_code == 1
    for cause in ("one photograph per file", "--truth has no image", "has shape (30, 30)"):
        assert cause in result.stderr
    assert [row["output"] for row in table("out/vessels.csv")] == ["a", "blank"]
    assert "mean" in result.stdout


def test_without_scikit_image_it_says_what_to_do(monkeypatch):
    monkeypatch.setitem(sys.modules, "skimage", None)
    result = run("eyes -o out")
    assert result.exit_code == 1
    assert "treemorph[vessels]" in result.stderr
    assert run("eyes -o out --no-measure").exit_code == 0
    assert Path("out/a_mask.png").exists()


@pytest.mark.parametrize(
    "pairs",
    [
        {"01_test.tif": "01_manual1.gif", "21_training.tif": "21_manual1.gif"},
        {"im0001.ppm": "im0001.ah.ppm", "1.png": "1.gif", "10.png": "10.gif"},
        {"eye.png": "eye_mask.png", "eye_2.png": "EYE_2_mask.png"},
        {"left/1.png": "left/1.png", "right/1.png": "right/1.png"},
    ],
)
def test_truths_are_paired_by_name(pairs):
    for name in pairs.values():
        Path("marks", name).parent.mkdir(parents=True, exist_ok=True)
        Path("marks", name).touch()
    companions = Companions(Path("marks"), [Path(source) for source in pairs], "--truth")
    for source, name in pairs.items():
        assert companions.of(Path(source)) == Path("marks", name)


def test_a_doubtful_pair_is_refused():
    for name in ("b_first.png", "b_second.png"):
        Path("truth", name).touch()
    sources = [Path("b.png"), Path("left/a.png"), Path("right/a.png")]
    companions = Companions(Path("truth"), sources, "--truth")
    for source, cause in zip(sources, ["several", "no image", "no image"], strict=True):
        with pytest.raises(ValueError, match=cause):
            companions.of(source)
