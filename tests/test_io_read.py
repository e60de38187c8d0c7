"""Reading files that other libraries wrote, and refusing the ones that can't be read rightly."""

import struct
import sys
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

import treemorph as tm


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def check(path, expected, axes, **options):
    image, metadata = tm.read_image(path, **options), tm.read_metadata(path, **options)
    assert_array_equal(image, expected, strict=True)
    assert (metadata.shape, metadata.dtype, metadata.axes) == (image.shape, image.dtype, axes)
    assert image.flags.c_contiguous
    assert image.flags.writeable
    return metadata


def noise(rng, *shape, dtype=np.uint8):
    return rng.integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


@pytest.mark.parametrize("channels", [2, 3, 4])
def test_png_keeps_16_bit_channels(rng, channels):
    image = noise(rng, 5, 7, channels, dtype=np.uint16)
    imagecodecs.imwrite("a.png", image)
    metadata = check("a.png", image, "YXC")
    assert (metadata.rgb, metadata.alpha) == (channels > 2, channels != 3)


@pytest.mark.parametrize("suffix", ["png", "gif", "bmp", "tif"])
@pytest.mark.parametrize("grey", [False, True])
def test_palettes_give_colours(rng, suffix, grey):
    indices, palette = noise(rng, 6, 7), noise(rng, 256, 3)
    palette = palette[:, [0, 0, 0]] if grey else palette
    image = Image.fromarray(indices)
    image.putpalette(palette.tobytes())
    image.save(f"a.{suffix}")
    check(f"a.{suffix}", *((palette[indices, 0], "YX") if grey else (palette[indices], "YXC")))


@pytest.mark.parametrize("mode", ["L", "P", "RGB"])
def test_a_transparent_colour_becomes_alpha(mode):
    image = Image.fromarray(np.array([[0, 255]], np.uint8)).convert(mode)
    image.save("a.png", transparency=(0, 0, 0) if mode == "RGB" else 0)
    assert tm.read_metadata("a.png").alpha
    assert tm.read_image("a.png")[..., -2:].tolist() == [[[0, 0], [255, 255]]]


def test_an_imagej_lookup_table_does_not_replace_the_measurements(rng):
    image = noise(rng, 5, 7)
    tifffile.imwrite("a.tif", image, imagej=True, colormap=noise(rng, 3, 256, dtype=np.uint16))
    check("a.tif", image, "YX")


@pytest.mark.parametrize(
    ("stored", "bits", "expected"),
    [([True, False], 1, [False, True]), (np.uint8([0, 15]), 4, np.uint8([15, 0]))],
)
def test_black_is_zero(stored, bits, expected):
    tifffile.imwrite("a.tif", np.array([stored]), photometric="miniswhite", bitspersample=bits)
    check("a.tif", np.array([expected]), "YX")


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_images_come_upright(rng, orientation, suffix):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(noise(rng, 6, 9, 3)).save(f"a.{suffix}", exif=exif, dpi=(100, 200))
    with Image.open(f"a.{suffix}") as image:
        metadata = check(f"a.{suffix}", np.asarray(ImageOps.exif_transpose(image)), "YXC")
    if suffix != "webp":
        expected = (0.01, 0.005) if orientation > 4 else (0.005, 0.01)
        per_inch = {"inch": 1, "um": 25400}[metadata.unit]
        assert np.divide(metadata.spacing, per_inch) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_cmyk_becomes_rgb(rng, suffix):
    Image.frombytes("CMYK", (7, 5), noise(rng, 5, 7, 4).tobytes()).save(f"a.{suffix}")
    with Image.open(f"a.{suffix}") as image:
        assert check(f"a.{suffix}", np.asarray(image.convert("RGB")), "YXC").rgb


def test_tiff_channels_come_last(rng):
    planes = noise(rng, 3, 5, 7, dtype=np.uint16)
    tifffile.imwrite("planar.tif", planes, photometric="rgb", byteorder=">")
    assert check("planar.tif", planes.transpose(1, 2, 0), "YXC").rgb

    pair = noise(rng, 5, 7, 2)
    tifffile.imwrite("pair.tif", pair)
    assert not check("pair.tif", pair, "YXC").alpha

    movie = noise(rng, 2, 6, 4, 5, 7)
    stated = {"axes": "TZCYX", "unit": "\\u00B5m", "spacing": 3}
    tifffile.imwrite("fiji.tif", movie, imagej=True, resolution=(4, 2), metadata=stated)
    metadata = check("fiji.tif", np.moveaxis(movie, 2, -1), "TZYXC")
    assert (metadata.spacing, metadata.unit) == ((3, 0.5, 0.25), "um")
    assert not metadata.rgb
    assert not metadata.alpha


def test_ome_pixel_sizes_come_in_one_unit(rng):
    stack = noise(rng, 6, 5, 7)
    sizes = {"PhysicalSizeX": 0.1, "PhysicalSizeY": 0.2, "PhysicalSizeZ": 500}
    tifffile.imwrite(
        "a.ome.tif", stack, metadata={"axes": "ZYX", "PhysicalSizeZUnit": "nm", **sizes}
    )
    metadata = check("a.ome.tif", stack, "ZYX")
    assert (metadata.spacing, metadata.unit) == (pytest.approx((0.5, 0.2, 0.1)), "um")


def test_each_file_of_a_split_ome_dataset_gives_its_own_planes(rng, tmp_path):
    channels = noise(rng, 2, 5, 6, 7)
    blocks = "".join(
        f'<TiffData FirstC="{c}" PlaneCount="5"><UUID FileName="{c}.ome.tif">urn:uuid:{c}</UUID>'
        "</TiffData>"
        for c in range(2)
    )
    for c, stack in enumerate(channels):
        header = (
            '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="urn:uuid:{c}"><Image ID="Image:0"><Pixels ID="Pixels:0" Type="uint8" '
            'DimensionOrder="XYZCT" SizeX="7" SizeY="6" SizeZ="5" SizeC="2" SizeT="1" '
            f'PhysicalSizeX="0.5" PhysicalSizeY="0.5">{blocks}</Pixels></Image></OME>'
        )
        tifffile.imwrite(f"{c}.ome.tif", stack, description=header, metadata=None)
    assert_array_equal(tifffile.imread("1.ome.tif"), channels)
    check("0.ome.tif", channels[0], "ZYX")
    assert check("1.ome.tif", channels[1], "ZYX").spacing == (0.5, 0.5)
    (tmp_path / "0.ome.tif").unlink()
    check("1.ome.tif", channels[1], "ZYX")


def test_every_plane_is_read(rng):
    stack = noise(rng, 5, 6, 7)
    for plane in stack:
        tifffile.imwrite("appended.tif", plane, append=True)
    check("appended.tif", stack, "IYX")
    first, *rest = map(Image.fromarray, stack)
    for suffix in ("tif", "png", "gif"):
        first.save(f"a.{suffix}", save_all=True, append_images=rest)
    check("a.tif", stack, "IYX")
    check("a.png", stack, "TYX")
    first.save("poster.png", save_all=True, append_images=rest, default_image=True)
    check("poster.png", stack[1:], "TYX")
    check("a.gif", np.stack([stack] * 3, axis=-1), "TYXC")


def test_thumbnails_are_skipped_but_other_images_must_be_chosen(rng):
    image = noise(rng, 9, 11)
    for name, kind in (("thumbnail.tif", 1), ("two.tif", 0)):
        with tifffile.TiffWriter(name) as file:
            file.write(image, metadata=None)
            file.write(image[:2, :7], subfiletype=kind, metadata=None)
    check("thumbnail.tif", image, "YX")
    with pytest.raises(ValueError, match="`index`"):
        tm.read_image("two.tif")
    check("two.tif", image[:2, :7], "YX", index=1)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"P5 2 1 4095\n\x00\x07\x0f\xff", np.uint16([[7, 4095]])),
        (b"P6 1 1 65535\n\x00\x01\x01\x00\xff\xfe", np.uint16([[[1, 256, 65534]]])),
        (b"P2\r\n# a comment\r\n2 1\r\n15\r\n3 15\r\n", np.uint8([[3, 15]])),
        (b"P4 2 1\n\x80", np.array([[False, True]])),
        (b"P1 2 1\n1 0\n", np.array([[False, True]])),
    ],
)
def test_netpbm_values_are_not_rescaled(tmp_path, content, expected):
    (tmp_path / "a.pnm").write_bytes(content)
    check("a.pnm", expected, "YXC"[: expected.ndim])


def test_numpy_files(rng):
    volume = rng.random((5, 6, 7))
    np.save("a.npy", np.asfortranarray(volume).astype(">f8"))
    check("a.npy", volume, "IYX")
    np.savez("two.npz", volume, volume[0, 0])
    check("two.npz", volume[0, 0], "X", index=1)
    with pytest.raises(ValueError, match="2 arrays"):
        tm.read_image("two.npz")
    np.save("objects.npy", np.array([{}]))
    with pytest.raises(ValueError, match="not real numbers"):
        tm.read_image("objects.npy")


@pytest.mark.parametrize("name", ["a.fits", "a.fits.gz", "a.fits.bz2", "a.fits.fz"])
def test_fits_gives_the_first_image_wherever_it_is(rng, name):
    image = noise(rng, 5, 7, dtype=np.uint16)
    kind = fits.CompImageHDU if name.endswith("fz") else fits.ImageHDU
    table = fits.BinTableHDU.from_columns([fits.Column("x", "E", array=[1.0])])
    fits.HDUList([fits.PrimaryHDU(), table, kind(image), kind(~image)]).writeto(name)
    assert check(name, image, "YX").wcs is None
    check(name, ~image, "YX", index=3)
    with pytest.raises(ValueError, match="HDU 1 is not an image"):
        tm.read_image(name, index=1)


@pytest.mark.parametrize(
    ("cards", "expected"),
    [
        ({"BSCALE": 0.5, "BZERO": 10}, [9.5, 11]),
        ({"BLANK": -1}, [np.nan, 2]),
        ({"BLANK": -1, "BZERO": 32768}, [np.nan, 32770]),
    ],
)
def test_fits_values_are_scaled_and_blanks_are_nan(cards, expected):
    hdu = fits.PrimaryHDU(np.int16([[-1, 2]]))
    hdu.header.update(cards)
    hdu.writeto("a.fits")
    check("a.fits", np.float32([expected]), "YX")


def test_a_radio_image_loses_its_empty_axes(rng):
    hdu = fits.PrimaryHDU(rng.random((1, 1, 5, 7)))
    for axis, kind in enumerate(["RA---SIN", "DEC--SIN", "FREQ", "STOKES"], 1):
        hdu.header.update({f"CTYPE{axis}": kind, f"CRVAL{axis}": 10.0 * axis, f"CRPIX{axis}": 1})
    hdu.writeto("a.fits")
    wcs = check("a.fits", hdu.data[0, 0], "YX").wcs
    assert wcs.pixel_to_world_values(0, 0) == pytest.approx((10, 20))
    assert wcs.array_shape == (5, 7)


def test_a_cube_with_sip_terms_keeps_its_celestial_wcs():
    cards = {"CTYPE1": "RA---TAN-SIP", "CTYPE2": "DEC--TAN-SIP", "A_ORDER": 2, "B_ORDER": 2}
    fits.writeto(
        "a.fits", np.ones((3, 5, 7)), fits.Header(cards | {"A_2_0": 1e-5, "CRPIX1": 1, "CRPIX2": 1})
    )
    assert tm.read_metadata("a.fits").wcs.sip.a[2, 0] == 1e-5


def test_an_unusable_wcs_does_not_cost_the_image():
    hdu = fits.PrimaryHDU(np.ones((2, 5)))
    hdu.header.update(CTYPE1="RA---XYZ", CTYPE2="DEC--XYZ")
    hdu.writeto("a.fits")
    with pytest.warns(UserWarning, match="WCS is unusable"):
        assert check("a.fits", hdu.data, "YX").wcs is None


def pillow(image, name, **options):
    first, *rest = map(Image.fromarray, image if options else image[:1])
    first.save(name, append_images=rest, **options)


WRITERS = {
    "a.png": pillow,
    "a.jpg": pillow,
    "a.gif": pillow,
    "a.bmp": pillow,
    "a.webp": pillow,
    "a.pgm": pillow,
    "frames.png": lambda image, name: pillow(image, name, save_all=True),
    "frames.gif": lambda image, name: pillow(image, name, save_all=True),
    "pages.tif": lambda image, name: pillow(image, name, save_all=True),
    "lzw.tif": lambda image, name: pillow(image, name, save_all=True, compression="tiff_lzw"),
    "shaped.tif": lambda image, name: tifffile.imwrite(name, image, compression="zlib"),
    "block.tif": lambda image, name: tifffile.imwrite(name, image, truncate=True),
    "large.tif": lambda image, name: tifffile.imwrite(name, image, imagej=True, truncate=True),
    "fiji.tif": lambda image, name: tifffile.imwrite(name, image, imagej=True),
    "a.ome.tif": lambda image, name: tifffile.imwrite(name, image, metadata={"axes": "ZYX"}),
    "a.npy": lambda image, name: np.save(name, image),
    "a.npz": lambda image, name: np.savez(name, image),
    "a.fits": lambda image, name: fits.writeto(name, image),
    "a.fits.gz": lambda image, name: fits.writeto(name, image),
    "a.fits.bz2": lambda image, name: fits.writeto(name, image),
    "a.fits.fz": lambda image, name: fits.CompImageHDU(image).writeto(name),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", WRITERS)
def test_a_cut_file_is_refused_unless_every_pixel_is_there(rng, tmp_path, name):
    WRITERS[name](noise(rng, 5, 16, 20), name)
    whole, content = tm.read_image(name), (tmp_path / name).read_bytes()
    messages = []
    for length in np.linspace(0, len(content) - 1, 40).astype(int):
        (tmp_path / name).write_bytes(content[:length])
        try:
            assert_array_equal(tm.read_image(name), whole, f"cut at {length}", strict=True)
        except ValueError as error:
            messages.append(str(error))
    assert len(messages) > 20
    assert all(text.startswith(f"{name}: ") and "\n" not in text for text in messages)


@pytest.mark.parametrize("suffix", ["jpg", "gif", "bmp", "tif", "pgm", "fits", "npy", "webp"])
def test_a_mislabelled_file_is_refused(tmp_path, suffix):
    (tmp_path / f"a.{suffix}").write_bytes(imagecodecs.png_encode(np.ones((4, 4, 3), np.uint16)))
    with pytest.raises(ValueError, match=rf"^a\.{suffix}: .*not a \w+ file"):
        tm.read_image(f"a.{suffix}")


def test_a_huge_claim_is_refused_before_decoding(tmp_path):
    png = bytearray(imagecodecs.png_encode(np.ones((1, 1), np.uint8)))
    png[16:24] = struct.pack(">II", 60_000, 60_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    header = fits.PrimaryHDU(np.ones((1, 1))).header
    header.update(NAXIS1=60_000, NAXIS2=60_000)
    (tmp_path / "a.png").write_bytes(png)
    (tmp_path / "a.fits").write_text(header.tostring())
    (tmp_path / "a.pgm").write_bytes(b"P5 60000 60000 255\n\x00")
    with open("a.npy", "wb") as stream:
        stated = {"descr": "u1", "fortran_order": False, "shape": (60_000, 60_000)}
        np.lib.format.write_array_header_1_0(stream, stated)
    Image.new("L", (1, 1)).save("a.tif")
    with tifffile.TiffFile("a.tif", mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages[0].tags[tag].overwrite(60_000)
    for suffix in ("png", "fits", "pgm", "npy", "tif"):
        assert tm.read_metadata(f"a.{suffix}").shape == (60_000, 60_000)
        with pytest.raises(ValueError, match="60000 x 60000 pixels, over the limit"):
            tm.read_image(f"a.{suffix}")


def test_the_size_limit_can_be_moved(monkeypatch):
    for name in ("a.jpg", "a.png"):
        Image.new("L", (10, 10)).save(name)
        assert tm.read_image(name, max_pixels=100).shape == (10, 10)
        with pytest.raises(ValueError, match="max_pixels"):
            tm.read_image(name, max_pixels=99)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert tm.read_image("a.png").shape == (10, 10)
    with pytest.raises(ValueError, match="Pillow's limit"):
        tm.read_image("a.jpg")


def test_a_missing_extra_names_its_cure(monkeypatch):
    fits.writeto("a.fits", np.eye(2))
    monkeypatch.setitem(sys.modules, "astropy", None)
    with pytest.raises(ModuleNotFoundError, match=r"treemorph\[astro\]"):
        tm.read_image("a.fits")


def test_wrong_arguments(tmp_path):
    with pytest.raises(FileNotFoundError):
        tm.read_image("missing.png")
    with pytest.raises(TypeError, match="`path`"):
        tm.read_image(np.zeros(3))
    (tmp_path / "a.czi").write_text("x")
    with pytest.raises(ValueError, match="known image format"):
        tm.read_image("a.czi")


DISC = np.hypot(*np.mgrid[-20:20, -24:24]) < 12


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("bits.png", DISC),
        ("ones.png", DISC.astype(np.uint8)),
        ("greys.gif", np.where(DISC, 253, 3).astype(np.uint8)),
        ("red.png", DISC[..., None] * np.uint8([128, 0, 0])),
        ("black-strokes.png", DISC[..., None] * np.uint8([0, 0, 0, 255])),
        ("opaque.png", np.where(DISC[..., None], 255, np.uint8([0, 0, 0, 255]))),
        ("labels.png", (DISC * (1 + np.arange(48) % 3)).astype(np.uint8)),
        ("once-jpeg.png", (DISC * 253 + np.arange(48) % 3).astype(np.uint8)),
        ("nan.tif", np.where(DISC, np.float32(1), np.nan)),
        ("blank.png", np.full(DISC.shape, 3, np.uint8)),
    ],
)
def test_masks_however_they_were_saved(name, image):
    Image.fromarray(image).save(name)
    assert_array_equal(tm.read_mask(name), DISC & (name != "blank.png"), strict=True)


@pytest.mark.parametrize("quality", [50, 95, 100])
def test_jpeg_noise_is_not_taken_for_labels(quality):
    Image.fromarray(DISC * np.uint8(255)).save("a.jpg", quality=quality)
    assert_array_equal(tm.read_mask("a.jpg"), DISC)


def test_a_photograph_is_a_mask_only_with_a_threshold(rng):
    image = noise(rng, 20, 20)
    Image.fromarray(image).save("a.png")
    with pytest.raises(ValueError, match="not a mask"):
        tm.read_mask("a.png")
    assert_array_equal(tm.read_mask("a.png", threshold=100), image > 100)


@pytest.mark.parametrize(
    ("name", "shape", "dtype"),
    [
        ("formats/basn2c16.png", (32, 32, 3), "uint16"),
        ("formats/basn4a16.png", (32, 32, 2), "uint16"),
        ("formats/flower-palette-08.tif", (43, 73, 3), "uint16"),
        ("formats/flower-rgb-planar-16.tif", (43, 73, 3), "uint16"),
        ("formats/multipage.tif", (2, 15, 10), "uint8"),
        ("formats/z-series.ome.tif", (5, 167, 439), "int8"),
        ("sky/m13_rice.fits", (300, 300), "int16"),
        ("sky/o4sp040b0_raw.fits", (44, 62), "uint16"),
        ("sky/GRB120422A-120429.fits", (512, 512), "float32"),
        ("sky/c4d_130105_065255_ooi_r_a1-N15.fits.fz", (375, 280), "float32"),
    ],
)
def test_real_files_keep_planes_and_precision(data, name, shape, dtype):
    image = tm.read_image(data / name)
    assert (image.shape, image.dtype) == (shape, dtype)


def test_real_files_look_as_pillow_shows_them(data):
    for path in (data / "formats").iterdir():
        if path.suffix == ".md" or tm.read_metadata(path).axes[0] != "Y":
            continue
        ours = tm.read_image(path)
        if ours.dtype.itemsize > 1 and "palette" not in path.name:
            continue
        ours = ours / ours.max()
        with Image.open(path) as file:
            mode = "L" if ours.ndim == 2 else "RGBA"[: ours.shape[2]]
            theirs = np.asarray(ImageOps.exif_transpose(file).convert(mode))
        assert np.abs(ours - theirs / theirs.max()).max() < 0.01, path.name


def test_real_masks_and_sky_maps(data):
    mask = tm.read_mask(data / "retina/as-distributed/01_manual2.gif")
    assert (mask[0, 0], round(mask.mean(), 3)) == (False, 0.087)
    assert np.isnan(tm.read_image(data / "sky/gc_bolocam_gps.fits.gz")).sum() == 20399
    assert tm.read_metadata(data / "sky/GRB120422A-120429.fits").wcs.is_celestial


def test_one_dot_per_inch_is_no_pixel_size():
    Image.new("L", (4, 4)).save("a.jpg", dpi=(1, 1))
    assert tm.read_metadata("a.jpg").spacing is None
