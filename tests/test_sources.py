import runpy
from pathlib import Path

import numpy as np
import pytest
import quality_sources as protocols
import sep
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS
from click.testing import CliRunner
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.morphology import local_maxima

import treemorph as tm
from treemorph.apps.sources import Flag, brightness_classes, regional_maxima
from treemorph.cli import treemorph as command

SHAPE = (600, 700)
STRICT = 0.001
"""A `max_false` for tests that count sources exactly."""


def detect(frame, *args, **options):
    sources = tm.detect_sources(frame, *args, **({"n_jobs": 1} | options))
    catalog, labels = sources.catalog, sources.segmentation
    assert list(catalog["id"]) == list(range(1, len(catalog) + 1))
    assert list(np.bincount(labels.ravel())[1:]) == list(catalog["area"])
    assert all(np.isfinite(column).all() for column in catalog.columns.values())
    return sources


def places(sources):
    return np.column_stack([sources.catalog["x"], sources.catalog["y"]])


def matched(sources, positions):
    """The distance from each position to the nearest source, and that source's row."""
    distance, rows = KDTree(places(sources)).query(positions)
    return distance, sources.catalog[rows]


def blob(shape, x, y, sigma, peak):
    rows, columns = np.indices(shape)
    return peak * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * sigma**2))


@pytest.fixture(scope="module")
def stars():
    """Stars of S/N 20 to 200 on noise of deviation 1: the frame, their positions, their fluxes."""
    rng = np.random.default_rng(1)
    positions = protocols.lattice(rng, SHAPE)
    strengths = protocols.log_uniform(rng, 20, 200, len(positions))
    frame, fluxes = protocols.inject(protocols.white(rng, SHAPE), positions, strengths)
    return frame, positions, fluxes


@pytest.fixture(scope="module")
def found(stars):
    return detect(stars[0])


def test_stars_are_measured_without_bias_and_with_true_errors(stars, found):
    _, positions, fluxes = stars
    distance, rows = matched(found, positions)
    assert len(found) <= len(positions) + 2
    assert np.median(distance) < 0.1
    for column in ("flux_kron", "flux_iso"):
        assert np.median(rows[column] / fluxes) == pytest.approx(1, abs=0.03)
    assert 0.7 < np.std((rows["x"] - positions[:, 0]) / rows["x_err"]) < 1.4
    assert 0.7 < np.std((rows["flux_kron"] - 0.98 * fluxes) / rows["flux_kron_err"]) < 1.4
    assert (found.sky, found.noise, found.correlation) == pytest.approx((0, 1, 1), abs=0.04)
    assert found.fwhm == pytest.approx(3.3, abs=0.2)


def test_columns_are_sums_over_the_segments(found):
    catalog, labels = found.catalog, found.segmentation
    sums = ndimage.sum_labels(found.subtracted, labels, catalog["id"])
    np.testing.assert_allclose(catalog["flux_iso"], sums, rtol=1e-6)
    np.testing.assert_allclose(
        catalog["peak"], ndimage.maximum(found.subtracted, labels, catalog["id"])
    )
    x, y = np.rint(places(found)).astype(int).T
    np.testing.assert_array_equal(labels[y, x], catalog["id"])
    assert (np.diff(catalog["score"]) < 0).all()


@pytest.fixture(scope="module")
def crowd():
    """Blended and stretched sources, up to the borders of a frame with odd sides and holes."""
    rng, shape = np.random.default_rng(2), (201, 263)
    positions = rng.uniform(0, 1, (150, 2)) * shape[::-1]
    light = protocols.inject(np.zeros(shape), positions, protocols.log_uniform(rng, 10, 500, 150))[
        0
    ]
    light += ndimage.convolve(light[::-1], np.eye(7)) / 7 + ndimage.uniform_filter1d(
        light[:, ::-1], 9
    )
    valid = rng.random(shape) > 0.003
    return detect(light + protocols.white(rng, shape), valid=valid), valid


def test_kron_apertures_and_fluxes_are_seps(crowd):
    sources = crowd[0]
    x, y, a, b, theta, ids = (sources.catalog[name] for name in ("x", "y", "a", "b", "theta", "id"))
    others = {"segmap": sources.segmentation, "seg_id": ids}
    radius = sep.kron_radius(sources.subtracted, x, y, a, b, theta, 6, **others)[0]
    major, minor = np.maximum(2.5 * radius.clip(0, 3) * [a, b], 2.4 * sources.fwhm)
    flux = sep.sum_ellipse(sources.subtracted, x, y, major, minor, theta, subpix=1, **others)[0]
    assert (major > 1.2 * minor).sum() > 10
    np.testing.assert_allclose(sources.catalog["kron_aperture"], major, rtol=1e-5)
    np.testing.assert_allclose(sources.catalog["flux_kron"], flux, rtol=1e-5)


def test_flags_say_what_a_segment_touches(crowd):
    sources, valid = crowd
    labels = sources.segmentation
    border = np.pad(np.zeros_like(valid[2:, 2:]), 1, constant_values=True)
    near_invalid = ndimage.maximum_filter(~valid, 3)
    for row in sources.catalog:
        own = labels == row["id"]
        touches = {
            Flag.EDGE: border[own],
            Flag.BLENDED: labels[ndimage.binary_dilation(own) & ~own],
            Flag.NEAR_INVALID: near_invalid[own],
        }
        assert row["flags"] == sum(flag for flag, found in touches.items() if found.any())


@pytest.mark.parametrize(("gain", "offset"), [(200, 0), (1, 1e9), (1e-60, 0), (1e60, -1e63)])
def test_unit_and_offset_change_nothing(stars, found, gain, offset):
    changed = detect(stars[0].astype(float) * gain + offset)
    np.testing.assert_allclose(places(changed), places(found), atol=0.01)
    np.testing.assert_allclose(changed.catalog["peak"] / gain, found.catalog["peak"], rtol=0.01)


@pytest.mark.parametrize("shape", ["ramp", "vignette", "stripes"])
def test_an_uneven_sky_makes_no_sources(stars, rng, shape):
    y, x = np.indices(SHAPE) / 700
    sky = {
        "ramp": 3 * (x + y),
        "vignette": -6 * ((x - 0.5) ** 2 + (y - 0.4) ** 2),
        "stripes": rng.normal(0, 0.3, (SHAPE[0], 1)) + rng.normal(0, 0.3, SHAPE[1]),
    }
    sources = detect(stars[0] + sky[shape])
    assert matched(sources, stars[1])[0].max() < 1
    assert len(sources) <= len(stars[1]) + 3


@pytest.mark.parametrize("blur", [0, 1, 2])
def test_noise_gives_as_many_false_as_asked(rng, blur):
    frame = ndimage.gaussian_filter(protocols.white(rng, (1000, 1000)), blur, mode="wrap")
    assert 25 <= len(detect(frame, 50)) <= 100
    assert len(detect(frame)) <= 5


@pytest.mark.parametrize("told", ["weight", "variance", None])
def test_a_shallow_half_makes_no_sources(stars, rng, told):
    variance = np.where(np.indices(SHAPE)[1] < 300, 4.0, 1.0)
    frame = stars[0] + rng.normal(0, np.sqrt(variance - 1))
    maps = {"weight": 1e-50 / variance, "variance": variance}
    sources = detect(frame, **({told: maps[told]} if told else {}))
    distance, rows = matched(sources, stars[1])
    assert distance.max() < 1.5
    assert len(sources) <= len(stars[1]) + 3
    shallow, deep = (rows["flux_kron_err"][side] for side in (rows["x"] < 250, rows["x"] > 380))
    assert np.median(shallow) / np.median(deep) == pytest.approx(2, rel=0.15)


@pytest.mark.parametrize("way", ["nan", "inf", "valid", "masked", "weight", "padding"])
def test_every_way_to_mark_missing_pixels_agrees(stars, way):
    frame = stars[0] + 100
    hole = np.zeros(SHAPE, bool)
    hole[200:400, :335] = True
    expected = detect(np.where(hole, np.nan, frame))
    spoilt = np.where(hole, {"nan": np.nan, "inf": -np.inf, "padding": 0}.get(way, 1e9), frame)
    options = {way: ~hole} if way in ("valid", "weight") else {}
    sources = detect(np.ma.array(spoilt, mask=hole) if way == "masked" else spoilt, **options)
    np.testing.assert_array_equal(sources.segmentation, expected.segmentation)
    assert not sources.segmentation[hole].any()
    x, y = np.rint(stars[1]).astype(int).T
    assert matched(sources, stars[1][~hole[y, x]])[0].max() < 1
    assert np.sum(KDTree(stars[1]).query(places(sources))[0] > 6) <= 2


def test_a_bad_column_splits_nothing(rng):
    frame = rng.normal(size=(200, 200)) + blob((200, 200), 100, 90, 6, 60)
    frame[:, 100:102] = np.nan
    (row,) = detect(frame).catalog
    assert (row["x"], row["y"]) == pytest.approx((100, 90), abs=1)
    assert row["flags"] == Flag.NEAR_INVALID
    assert row["flux_kron"] == pytest.approx(60 * 2 * np.pi * 36, rel=0.05)


def test_a_star_on_a_galaxy_is_nested_in_it(rng):
    y, x = np.indices((400, 400))
    turned = (x - 200 + 1j * (y - 190)) * np.exp(-0.5j)
    galaxy = 200 * np.exp(-np.hypot(turned.real, 2 * turned.imag) / 14)
    frame = galaxy + blob(x.shape, 235, 205, 1.3, 40) + blob(x.shape, 0, 30, 1.3, 40)
    sources = detect(frame + rng.normal(0, np.sqrt(1 + galaxy / 25)), STRICT)
    distance, (host, star, rim) = matched(sources, [(200, 190), (235, 205), (0, 30)])
    assert len(sources) == 3
    assert distance.max() < 1
    assert (host["parent"], star["parent"], rim["parent"]) == (0, host["id"], 0)
    assert (host["flags"], star["flags"], rim["flags"]) == (Flag.BLENDED, Flag.BLENDED, Flag.EDGE)
    assert (host["theta"], host["a"] / host["b"]) == pytest.approx((0.5, 2), rel=0.1)
    assert host["flux_kron"] == pytest.approx(galaxy.sum(), rel=0.12)
    assert star["area"] < 200


def test_a_saturated_star_is_one_source_at_its_centre(rng):
    star = protocols.moffat(0.3, 0, reach=100)
    (row,) = detect(np.minimum(1e6 * star + rng.normal(size=star.shape), 5000), STRICT).catalog
    assert (row["x"], row["y"]) == pytest.approx((100.3, 100), abs=0.3)


def test_close_companions_beat_sep():
    frame, companions = protocols.pairs(7)
    frame, companions = frame[:732].copy(), companions[companions[:, 1] < 732]
    sources = detect(frame)
    peer = protocols.recovered(protocols.plain_sep(frame), companions)
    assert protocols.recovered(places(sources), companions) > peer + 5
    assert len(sources) < 2 * len(companions)
    # In a frame full of true companions, the Markov tree learns to trust them.
    coupled, alone = (
        matched(s, companions)[1]["score"] for s in (sources, detect(frame, coupled=False))
    )
    assert np.median(coupled - alone) > 0.1


def test_wide_stars_get_a_wide_filter(rng):
    centres = [(x, y) for x in (60, 180, 300) for y in (70, 200, 330)]
    frame = rng.normal(size=(400, 380)) + sum(blob((400, 380), *at, 4, 30) for at in centres)
    sources = detect(frame, STRICT)
    assert len(sources) == 9
    assert sources.fwhm == pytest.approx(4 * protocols.FWHM, rel=0.05)


def test_frames_without_noise():
    assert len(detect(np.full((40, 50), 7, np.uint8))) == 0
    frame = blob((90, 120), 30, 40, 2, 100) + blob((90, 120), 80, 55, 2, 50)
    for image in (frame, frame.astype(np.uint8)):
        np.testing.assert_allclose(places(detect(image)), [(30, 40), (80, 55)], atol=0.1)


def test_odd_frames_give_whole_catalogues(rng):
    for _ in range(60):
        shape = rng.integers(16, 90, 2)
        frame = rng.choice([rng.normal(size=shape), rng.standard_cauchy(shape) ** 5])
        frame = rng.choice([frame, np.round(frame / 3), np.indices(shape).sum(0) % 2])
        frame[rng.random(shape) < rng.choice([0, 0.1, 0.95])] = np.nan
        weight = 10 ** rng.uniform(-15, 15, shape) if rng.random() < 0.3 else None
        sources = detect(frame, rng.choice([0.01, 1e6]), weight=weight)
        assert not sources.segmentation[np.isnan(frame)].any()


def test_layout_and_threads_change_nothing(stars):
    counts = np.round(10 * stars[0] + 1000).astype(np.uint16)
    expected = detect(counts)
    odd = np.asfortranarray(counts.astype(">u2"))
    odd.flags.writeable = False
    sources = detect(odd, n_jobs=3)
    np.testing.assert_array_equal(sources.segmentation, expected.segmentation)
    np.testing.assert_array_equal(sources.catalog.as_array(), expected.catalog.as_array())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frame": np.zeros((20, 20, 3))}, "2 dimensions"),
        ({"frame": np.zeros((5, 200))}, "at least 16"),
        ({"frame": np.full((20, 20), np.nan)}, "no valid pixel"),
        ({"max_false": 0}, "max_false"),
        ({"max_false": 3, "method": "paper"}, "max_false"),
        ({"method": "paper"}, "distinct levels"),
        ({"method": "best"}, "method"),
        ({"weight": -np.ones((20, 20))}, "negative"),
        ({"variance": np.ones((20, 21))}, "variance"),
        ({"weight": np.ones((20, 20)), "variance": np.ones((20, 20))}, "not both"),
        ({"wcs": {}}, "wcs"),
        ({"coupled": "no"}, "coupled"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tm.detect_sources(**({"frame": np.zeros((20, 20))} | options))


def test_regional_maxima_are_scikit_images(rng):
    classes = rng.integers(0, 4, (40, 50))
    maxima = regional_maxima(classes)
    expected, count = ndimage.label(local_maxima(classes), np.ones((3, 3)))
    np.testing.assert_array_equal(maxima > 0, expected > 0)
    assert maxima.max() == count


def test_the_papers_sources_are_the_centroids_of_its_maxima(stars):
    frame = 0.025 * stars[0][:230, :230]
    classes = brightness_classes(frame, n_jobs=1)
    sources = detect(frame, method="paper")
    labels = sources.segmentation
    assert set(np.unique(classes)) <= set(range(9))
    np.testing.assert_array_equal(labels > 0, local_maxima(classes))
    centroids = ndimage.center_of_mass(labels > 0, labels, sources.catalog["id"])
    np.testing.assert_allclose(places(sources), np.fliplr(centroids), atol=1e-4)
    assert np.mean(sources.catalog["area"] >= 10) > 0.9
    assert matched(sources, stars[1][(stars[1] < 220).all(axis=1)])[0].max() < 2


@pytest.mark.parametrize("table_format", ["fits", "ecsv", "csv"])
def test_the_command_keeps_the_wcs(stars, tmp_path, table_format):
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.crval, wcs.wcs.cdelt = ["GLON-TAN", "GLAT-TAN"], [30, 5], [-1e-4, 1e-4]
    fits.writeto(tmp_path / "$a_b$.fits", stars[0][:150, :230], wcs.to_header())
    chart = "--chart" if table_format == "fits" else "--no-chart"
    arguments = [tmp_path / "$a_b$.fits", "-o", tmp_path / "out", "--format", table_format, chart]
    result = CliRunner().invoke(command, ["sources", *map(str, arguments)])
    assert result.exit_code == 0, result.output
    catalog = Table.read(next((tmp_path / "out").glob(f"*_catalog.{table_format}")))
    labels, header = fits.getdata(next(tmp_path.glob("out/*_segmentation.fits")), header=True)
    assert len(catalog) == labels.max() == 6
    expected = wcs.pixel_to_world(catalog["x"].value, catalog["y"].value).icrs
    np.testing.assert_allclose([catalog["ra"], catalog["dec"]], [expected.ra.deg, expected.dec.deg])
    np.testing.assert_allclose(
        WCS(header).pixel_to_world_values(5, 9), wcs.pixel_to_world_values(5, 9)
    )
    assert any(tmp_path.glob("out/*_chart.png")) == (table_format == "fits")


def test_a_real_galaxy_stays_whole(data):
    frame, weight = (
        tm.read_image(data / "sky" / f"c4d_130105_065255_{kind}_r_a1-N15.fits.fz")
        for kind in ("ooi", "oow")
    )
    sources = detect(frame, weight=weight)
    assert 8 <= len(sources) <= 25
    assert np.sum(np.hypot(*(places(sources) - (134, 162)).T) < 35) == 1


def test_faint_galaxies_show_on_a_vast_halo(rng):
    halo = blob(SHAPE, 350, 300, 110, 1.5) + blob(SHAPE, 350, 300, 10, 30)
    ring = [(350 + 130 * np.cos(turn), 300 + 130 * np.sin(turn)) for turn in range(6)]
    frame = protocols.inject(protocols.white(rng, SHAPE) + halo, ring, [12] * 6, 8)[0]
    sources = detect(frame, 0.1)
    assert matched(sources, [(350, 300), *ring])[0].max() < 8
    assert len(sources) <= 8


def test_a_bright_star_leaves_a_halo_to_its_galaxy(rng):
    galaxy = blob(SHAPE, 350, 300, 90, 3) + blob(SHAPE, 350, 300, 10, 100)
    sources = detect(rng.normal(size=SHAPE) + galaxy + blob(SHAPE, 450, 300, 1.3, 100), STRICT)
    host, star = matched(sources, [(350, 300), (450, 300)])[1]
    assert star["a"] < 2
    assert 10 * star["area"] < host["area"]


def test_the_example_draws_its_pictures(tmp_path):
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "sources.py"))
    example["main"](tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {
        "sources_trees.png",
        "sources_default.png",
    }
