"""``treemorph filter`` and ``treemorph info``."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from click.testing import CliRunner
from numpy.testing import assert_array_equal
from PIL import Image, ImageCms
from skimage import morphology

import treemorph as tm
from treemorph.cli import treemorph
from treemorph.io import read_with_metadata, split_name


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line, *more):
    return CliRunner().invoke(treemorph, [*line.split(), *map(str, more)], catch_exceptions=False)


def filtered(name, options="--min-area 5"):
    result = run(f"filter {name} -o out --overwrite {options}")
    assert result.exit_code == 0, result.stderr
    return tm.read_image(f"out/{name}")


def opened(image):
    return morphology.area_opening(np.ascontiguousarray(image), 5, connectivity=image.ndim)


def noise(rng, *shape):
    return rng.integers(1, 250, shape, np.uint8)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("a.PNG", "u2"), ("a.tiff", "f4"), ("a.ome.tif", "i2"), ("a.npy", "i8"), ("a.fits.gz", "u2")],
)
def test_the_result_has_the_inputs_name_and_type(rng, name, dtype):
    image = noise(rng, 12, 15).astype(dtype)
    tm.write_image(name, image)
    assert_array_equal(filtered(name), opened(image), strict=True)


def test_jpeg_becomes_png_and_gives_way_to_a_real_one(rng):
    for name in ("a.jpg", "a.png", "b.JPEG"):
        Image.fromarray(noise(rng, 12, 15)).save(name)
    assert run("filter . -o out --min-area 5").exit_code == 0
    for source, result in [("a.jpg", "a_jpg.png"), ("a.png", "a.png"), ("b.JPEG", "b.png")]:
        assert_array_equal(tm.read_image(f"out/{result}"), opened(tm.read_image(source)))


def test_an_animation_becomes_a_tiff(rng):
    frames = noise(rng, 3, 12, 15)
    first, *rest = map(Image.fromarray, frames)
    first.save("a.png", save_all=True, append_images=rest)
    with pytest.warns(UserWarning, match=r"written as a\.png\.tif"):
        assert run("filter a.png -o out --min-area 5").exit_code == 0
    assert_array_equal(tm.read_image("out/a.png.tif"), [opened(frame) for frame in frames])


def test_channels_and_times_are_separate_and_depth_is_not(rng):
    movie = noise(rng, 2, 4, 2, 9, 3)
    stated = {"axes": "TZCYX", "unit": "um", "spacing": 2}
    tifffile.imwrite("a.tif", movie, imagej=True, resolution=(4, 4), metadata=stated)
    result = filtered("a.tif")
    assert tm.read_metadata("out/a.tif") == tm.read_metadata("a.tif")
    planes = filtered("a.tif", "--min-area 5 --per-plane")
    for time, channel in np.ndindex(2, 2):
        volume = movie[time, :, channel]
        assert_array_equal(result[time, ..., channel], opened(volume))
        assert_array_equal(planes[time, ..., channel], [opened(plane) for plane in volume])


@pytest.mark.parametrize("channels", [2, 4])
def test_transparent_pixels_join_nothing_and_opacity_stays(channels):
    image = np.zeros((5, 8, channels), np.uint8)
    image[2, :, :-1], image[:, :3, -1] = 200, 255
    tm.write_image("a.png", image)
    image[2, :3, :-1] = 0
    assert_array_equal(filtered("a.png"), image)


def test_a_blank_plane_does_not_fail_its_cube(rng):
    plane = noise(rng, 8, 9).astype(np.float32)
    np.save("a.npy", [plane, plane * np.nan])
    result = filtered("a.npy", "--min area 5 --per-plane")
    assert_array_equal(result, [opened(plane), plane * np.nan])


def test_options_reach_the_filter(rng):
    image = noise(rng, 20, 20)
    np.save("a.npy", image)
    closed = filtered("a.npy", "--min-area 5 --tree min --connectivity 1")
    assert_array_equal(closed, morphology.area_closing(image, 5, connectivity=1))
    assert_array_equal(
        filtered("a.npy", "--min diameter 4"), morphology.diameter_opening(image, 4, connectivity=2)
    )
    np.save("b.npy", np.uint8([0, 3, 3, 5, 3, 0, 7, 0]))
    assert filtered("b.npy", "--max area 1 --rule subtractive").tolist() == [0, 0, 0, 2, 0, 0, 7, 0]


def test_filtering_in_place_needs_overwrite_and_happens_once(rng):
    image = noise(rng, 12, 15)
    np.save("a.npy", image)
    assert run("filter . -o . --min-area 5").exit_code == 1
    assert run("filter . -o . --min-area 5 --resume").exit_code == 1
    assert_array_equal(np.load("a.npy"), image)
    assert run("filter . -o . --min-area 5 --overwrite").exit_code == 0
    assert_array_equal(np.load("a.npy"), opened(image))
    assert "1 done earlier" in run("filter . -o . --min-area 5 --resume").stderr


@pytest.mark.parametrize("arguments", ["a.fits", "a.npz --index 0"])
def test_a_file_is_never_replaced_by_one_of_its_parts(arguments, rng):
    image, path = noise(rng, 12, 15), Path(arguments.split()[0])
    fits.HDUList([fits.PrimaryHDU(image), fits.ImageHDU(image)]).writeto("a.fits")
    np.savez("a.npz", image, image)
    before = path.read_bytes()
    assert "other parts" in run(f"filter {arguments} -o . --min-area 5 --overwrite").stderr
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "--min-area"),
        ("--min aera 3", "area"),
        ("--min centroid 3", "several values"),
        ("--min area nan", "NaN"),
        ("--min-area 3 --connectivity 3", "--connectivity"),
        ("--min-area 3 --max-pixels 9", "--max-pixels"),
        ("--min-area 3 --jobs 0", "--jobs"),
    ],
)
def test_wrong_options_are_named(options, cause):
    np.save("a.npy", np.eye(6))
    result = run(f"filter a.npy -o out {options}")
    assert result.exit_code != 0
    assert cause in result.stderr.splitlines()[-1]
    assert not Path("out/a.npy").exists()


def test_info_describes_each_file_and_goes_on_after_a_bad_one():
    tm.write_image("b.tif", [[-1.5, 4, np.nan]], spacing=(2, 3), unit="mm")
    Path("a.png").write_text("text")
    command = [sys.executable, "-m", "treemorph", "info", "."]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stdout == (
        "b.tif: TIFF, 1 x 3 (YX), float64, -1.5 to 4, 1 NaN or infinite, pixel 2 x 3 mm\n"
    )
    [error] = result.stderr.splitlines()
    assert error.startswith("Error: a.png: cut off, damaged or not a PNG file")
    facts = json.loads(run("info b.tif --json --header-only").stdout)
    assert (facts["shape"], facts["spacing"], "range" in facts) == ([1, 3], [2, 3], False)


def test_real_files_keep_their_shape_type_and_coordinates(data):
    sources = [*data.glob("formats/*.[tpj]*"), *data.glob("sky/[Gcgmos]*")]
    assert run("filter -o out --min-area 9", *sources).exit_code == 0
    results = {split_name(name)[0]: name for name in os.listdir("out")}
    for source in sources:
        before, stated = read_with_metadata(source)
        after, kept = read_with_metadata(f"out/{results[split_name(source)[0]]}")
        assert (kept.shape, kept.dtype, kept.axes) == (stated.shape, stated.dtype, stated.axes)
        assert not (after > before).any()
        assert_array_equal(np.isnan(after), np.isnan(before))
        if stated.wcs is not None:
            assert_array_equal(kept.wcs.calc_footprint(), stated.wcs.calc_footprint())


def profile_for(space):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return srgb[:16] + space + srgb[20:]


@pytest.mark.parametrize(
    ("name", "mode", "space", "is_kept"),
    [
        *((f"a.{ending}", "RGB", b"RGB ", True) for ending in ("png", "jpg", "tif", "webp")),
        ("a.png", "LA", b"GRAY", True),
        ("a.tif", "L", b"GRAY", True),
        ("a.png", "P", b"RGB ", False),
        ("a.jpg", "CMYK", b"CMYK", False),
        ("a.tif", "CMYK", b"CMYK", False),
    ],
)
def test_a_colour_profile_stays_if_it_describes_the_result(rng, name, mode, space, is_kept):
    profile = profile_for(space)
    picture = Image.fromarray(rng.integers(0, 256, (9, 8), np.uint8)).convert(mode)
    picture.save(name, icc_profile=profile)
    assert run(f"filter {name} -o out --min-area 5").exit_code == 0
    (result,) = Path("out").glob("a.*")
    with Image.open(result) as file:
        assert file.info.get("icc_profile") == (profile if is_kept else None)
    assert read_with_metadata(result)[1].geometry().icc_profile is None


def test_a_profile_too_large_for_png_leaves_a_readable_file():
    Image.new("RGB", (8, 9)).save("a.jpg", icc_profile=profile_for(b"RGB ") + bytes(2**20))
    assert run("filter a.jpg -o out --min-area 5").exit_code == 0
    assert tm.read_image("out/a.png").shape == (9, 8, 3)


def test_an_array_keeps_its_name_in_an_archive(rng):
    image = rng.integers(0, 9, (9, 8))
    np.savez("a.npz", cells=image)
    filtered("a.npz")
    with np.load("out/a.npz") as archive:
        assert_array_equal(archive["cells"], opened(image))
