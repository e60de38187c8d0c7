"""Writing keeps values, pixel size and WCS, or refuses."""

import os
from itertools import product

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from astropy.wcs import WCS, DistortionLookupTable
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import treemorph as tm
from treemorph.io import read_with_metadata

SUFFIXES = ["tif", "OME.TIF", "png", "gif", "bmp", "webp", "pgm", "ppm", "pbm", "pnm", "npy", "NPZ"]
SUFFIXES += ["fits", "FITS.GZ", "fits.bz2", "fits.fz"]
DTYPES = ["bool", "u1", "i1", "u2", ">u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sample(rng, shape, dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return np.where(rng.random(shape) < 0.1, np.nan, rng.normal(size=shape)).astype(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    return np.frombuffer(rng.bytes(np.prod(shape) * dtype.itemsize), dtype).reshape(shape)


@pytest.mark.parametrize(
    "suffix",
    SUFFIXES,
)
def test_values_come_back_or_the_format_is_refused(rng, suffix):
    shapes = [(9,), (1, 1), (1, 6), (6, 1), (5, 6), (5, 6, 2), (5, 6, 3), (5, 6, 4), (3, 5, 6)]
    shapes += [(2, 5, 6, 3), (2, 3, 5, 6)]
    name, written = f"a.{suffix}", 0
    for shape, dtype in [*product([(5, 6)], DTYPES), *product(shapes, ["u1", "f4", "bool"])]:
        image = sample(rng, shape, dtype)
        try:
            tm.write_image(name, image)
        except ValueError as error:
            refusal = str(error)
        else:
            back = tm.read_image(name)
            assert_array_equal(back > 0 if dtype == "bool" else back, image, f"{shape} {dtype}")
            if suffix in ("tif", "npy"):
                assert back.dtype == image.dtype.newbyteorder("=")
            os.remove(name)
            written += 1
            continue
        assert "; write a" in refusal
        assert os.listdir() == []
    assert written >= (43 if suffix in ("tif", "npy") else 1)


def test_wide_integers_fit_a_png_if_their_values_do():
    tm.write_image("a.png", [[0, 65535]])
    assert np.asarray(Image.open("a.png")).tolist() == [[0, 65535]]
    for values in ([[0, 65536]], [[-1, 0]], [[0.0, 1.0]]):
        with pytest.raises(ValueError, match="PNG"):
            tm.write_image("a.png", values)
    assert tm.read_image("a.png").tolist() == [[0, 65535]]
    with pytest.raises(ValueError, match="JPEG would change"):
        tm.write_image("a.jpg", np.zeros((8, 8), np.uint8))


@pytest.mark.parametrize("suffix", ["tif", "ome.tif"])
@pytest.mark.parametrize("dtype", ["u1", "i4", "f4"])
@pytest.mark.parametrize(
    ("axes", "spacing"),
    [
        ("YX", (0.108, 0.3)),
        ("YXC", (0.5, 0.5)),
        ("ZYX", (2.5, 0.108, 0.3)),
        ("ZYX", (0.108, 0.3)),
        ("TYX", (0.1, 0.2)),
        ("YX", (1e-10, 1e-6)),
        ("TZYXC", (1, 2, 3)),
    ],
)
def test_tiff_keeps_axes_and_pixel_size(rng, suffix, dtype, axes, spacing):
    image = sample(rng, (2, 3, 4, 5, 6)[-len(axes) :], dtype)
    tm.write_image(f"a.{suffix}", image, axes=axes, spacing=spacing, unit="\u00b5m")
    tm.write_image(f"b.{suffix}", *read_with_metadata(f"a.{suffix}"))
    back, metadata = read_with_metadata(f"b.{suffix}")
    assert_array_equal(back, image, strict=True)
    assert (metadata.axes, metadata.spacing, metadata.unit) == (axes, pytest.approx(spacing), "um")


def test_fiji_finds_its_calibration(rng):
    stated = {"axes": "TZYX", "unit": "um", "spacing": 2.0, "finterval": 0.5}
    image = sample(rng, (2, 3, 5, 6), "u2")
    tifffile.imwrite("a.tif", image, imagej=True, resolution=(4, 5), metadata=stated)
    tm.write_image("b.tif", *read_with_metadata("a.tif"))
    with tifffile.TiffFile("a.tif") as before, tifffile.TiffFile("b.tif") as after:
        assert after.imagej_metadata == before.imagej_metadata
        assert after.pages[0].resolution == (4, 5)


@pytest.mark.parametrize("suffix", ["png", "bmp", "tif"])
def test_pillow_finds_the_pixel_size(suffix):
    tm.write_image(f"a.{suffix}", np.zeros((5, 6), np.uint8), spacing=(0.01, 0.005), unit="inch")
    with Image.open(f"a.{suffix}") as image:
        assert image.info["dpi"] == pytest.approx((200, 100), rel=1e-3)


def test_fits_keeps_a_plain_pixel_size():
    tm.write_image("a.fits", np.zeros((5, 6, 7)), spacing=(3, 2, 1), unit="mm")
    metadata = tm.read_metadata("a.fits")
    assert (metadata.axes, metadata.spacing, metadata.unit) == ("ZYX", (3, 2, 1), "mm")


@pytest.fixture
def wcs():
    world = WCS(naxis=2)
    world.wcs.ctype, world.wcs.crval = ["RA---TAN", "DEC--TAN"], [150, 2]
    world.wcs.cd = [[-1e-4, 2e-5], [2e-5, 1e-4]]
    return world


@pytest.mark.parametrize("name", ["b.fits", "b.fits.fz"])
@pytest.mark.parametrize("distorted", [False, True])
def test_fits_keeps_its_wcs_and_header(rng, wcs, name, distorted):
    if distorted:
        table = DistortionLookupTable(rng.random((4, 4), np.float32), (0, 0), (0, 0), (2, 2))
        wcs.cpdis1 = wcs.cpdis2 = table
    file = wcs.to_fits()
    file[0].data = sample(rng, (5, 6), "i2")
    file[0].header.update(BSCALE=0.5, BZERO=7, BUNIT="Jy")
    file.writeto("a.fits", checksum=True)
    image, metadata = read_with_metadata("a.fits")
    for values, described in [(image, metadata), (image > 0, metadata.geometry())]:
        tm.write_image(name, values, described)
        with fits.open(name, checksum=True) as written:
            hdu = written[name.endswith("fz")]
            assert_array_equal(hdu.data, values)
            assert ("BUNIT" in hdu.header) == (values is image)
            position = WCS(hdu.header, written).pixel_to_world_values(4, 3)
        assert_allclose(position, wcs.pixel_to_world_values(4, 3), rtol=0, atol=1e-10)


def test_what_a_format_would_drop_is_refused(wcs):
    image = np.zeros((5, 6), np.uint8)
    with pytest.raises(ValueError, match="can't hold a WCS"):
        tm.write_image("a.tif", image, wcs=wcs)
    for name, unit in [("a.npy", "um"), ("a.png", "km"), ("a.png", "m")]:
        with pytest.raises(ValueError, match="pixel size"):
            tm.write_image(name, image, spacing=(30, 30), unit=unit)
    assert os.listdir() == []


def test_masked_pixels_become_nan():
    tm.write_image("a.tif", np.ma.masked_equal(np.float32([[1, 2]]), 2))
    assert_array_equal(tm.read_image("a.tif"), np.float32([[1, np.nan]]), strict=True)
    with pytest.raises(ValueError, match="masked"):
        tm.write_image("a.tif", np.ma.masked_equal([[1, 2]], 2))


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"axes": "XY"}, "axes"),
        ({"spacing": (1, 1)}, "unit"),
        ({"spacing": (1, 1, 1), "unit": "um"}, "spacing"),
        ({"spacing": (1, -1), "unit": "um"}, "spacing"),
        ({"wcs": "icrs"}, "wcs"),
        ({"metadata": {}}, "metadata"),
    ],
)
def test_wrong_arguments_are_named(options, named):
    with pytest.raises((TypeError, ValueError), match=f"`{named}`"):
        tm.write_image("a.tif", np.zeros((5, 6)), **options)


def test_metadata_of_another_size_is_refused():
    tm.write_image("a.tif", np.zeros((5, 6)))
    with pytest.raises(ValueError, match="`metadata` is for"):
        tm.write_image("b.tif", np.zeros((6, 5)), tm.read_metadata("a.tif"))
