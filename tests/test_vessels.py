import numpy as np
import PIL.Image
import pytest
from drawn_vessels import f1, fundus
from quality_vessels import METHODS, score_method, score_second_observer
from scipy import ndimage
from skimage import morphology
from sklearn.metrics import roc_auc_score

import treemorph as tm
from treemorph import _core
from treemorph.apps.vessels import error_picture, find_field_of_view, overlay, score_vessels

RGB, FIELD, TRUTH = fundus()


@pytest.fixture(scope="module")
def found():
    return tm.segment_vessels(RGB, n_jobs=1)


def test_drawn_vessels_are_found(found):
    assert f1(found.mask, TRUTH) > 0.85
    assert score_vessels(found, TRUTH)["auc"] > 0.98
    assert np.array_equal(found.mask, found.probability > 0.5)
    assert 0 <= found.probability.min() <= found.probability.max() <= 1
    assert not found.probability[~found.valid].any()
    assert found.density == pytest.approx(TRUTH.sum() / FIELD.sum(), rel=0.25)


@pytest.mark.parametrize("options", [{"method": "paper"}, {"coupled": False}])
def test_the_other_methods_find_them_too(options):
    assert f1(tm.segment_vessels(RGB, FIELD, **options).mask, TRUTH) > 0.7


def test_the_papers_top_hat_equals_scipys(rng):
    green, valid = rng.integers(0, 255, (40, 70)).astype(np.float32), rng.random((40, 70)) < 0.9
    opened = ndimage.grey_opening(green, footprint=morphology.disk(1))
    expected = ndimage.black_tophat(opened, footprint=morphology.disk(5)) * valid
    assert np.array_equal(_core.enhance_vessels(green, valid, False, True, 2), expected)


def test_threads_change_nothing(found):
    assert np.array_equal(tm.segment_vessels(RGB, n_jobs=3).probability, found.probability)


FORMS = {
    "16 bits": lambda: (RGB * np.uint16(257)).astype(">u2"),
    "12 bits": lambda: RGB * np.int32(16),
    "floats": lambda: np.asfortranarray(RGB / 255),
    "half floats": lambda: RGB.astype(np.float16),
    "huge floats": lambda: RGB * 1e300,
    "alpha": lambda: np.insert(RGB, 3, 255, axis=2),
    "unused alpha": lambda: np.insert(RGB, 3, 0, axis=2),
    "transparent surround": lambda: np.dstack([RGB, FIELD * np.uint8(255)]),
    "green": lambda: RGB[..., 1],
    "green with alpha": lambda: np.dstack([RGB[..., 1], np.full_like(RGB[..., 1], 255)]),
    "NaN surround": lambda: np.where(FIELD[..., None], RGB, np.nan),
    "masked surround": lambda: np.ma.array(RGB[..., 1], mask=~FIELD),
    "white surround": lambda: np.where(FIELD[..., None], RGB, 255).astype(np.uint8),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_the_photograph_hardly_matters(found, form):
    assert f1(tm.segment_vessels(FORMS[form]()).mask, found.mask) > 0.98


@pytest.mark.parametrize("zoom", [0.6, 1.3, 3])
def test_nor_does_its_size(found, zoom):
    size = round(zoom * RGB.shape[1]), round(zoom * RGB.shape[0])
    photograph = np.asarray(PIL.Image.fromarray(RGB).resize(size, PIL.Image.BICUBIC))
    expected = np.asarray(PIL.Image.fromarray(found.mask).resize(size))
    assert f1(tm.segment_vessels(photograph).mask, expected) > (0.85 if zoom < 1 else 0.92)


def test_nor_do_wide_margins_and_a_caption(found):
    padded = np.pad(RGB, [(0, 300), (0, 500), (0, 0)], constant_values=6)
    padded[700:730, 100:900] = 255
    mask = tm.segment_vessels(padded).mask
    assert f1(mask, np.pad(found.mask, [(0, 300), (0, 500)])) > 0.98


def test_bright_vessels():
    angiogram = np.where(FIELD, 160 - RGB[..., 1].astype(int), 0)
    assert f1(tm.segment_vessels(angiogram, bright=True).mask, TRUTH) > 0.8


def test_a_generous_valid_or_a_shaded_rim_draws_no_ring():
    shade = 1 - 0.7 * np.exp(-ndimage.distance_transform_edt(FIELD) / 8)
    rim = ~ndimage.binary_erosion(FIELD, iterations=12) & ~TRUTH
    for result in (
        tm.segment_vessels(RGB, np.ones_like(FIELD)),
        tm.segment_vessels(RGB[..., 1] * shade, FIELD),
    ):
        assert (result.mask & rim).sum() < 300
        assert f1(result.mask, TRUTH) > 0.85


def test_a_part_of_the_field_keeps_the_scale(found):
    part = np.zeros_like(FIELD)
    part[200:380, 250:430] = True
    result = tm.segment_vessels(RGB, part)
    assert not result.mask[~part].any()
    assert f1(result.mask, found.mask & part) > 0.85


def test_a_crop_is_all_field_and_field_diameter_sets_its_scale():
    crop, truth = RGB[180:400, 200:450], TRUTH[180:400, 200:450]
    assert find_field_of_view(crop).all()
    assert f1(tm.segment_vessels(crop).mask, truth) > 0.8
    large, truth = (np.repeat(np.repeat(a, 3, 0), 3, 1) for a in (crop, truth))
    assert f1(tm.segment_vessels(large, field_diameter=1620).mask, truth) > 0.8


def test_a_drawing_without_noise():
    y, x = np.mgrid[:200, :300]
    drawn = (abs(y - 100 - 40 * np.sin(x / 30)) < 3) | (abs(x - 200) < 4)
    assert f1(tm.segment_vessels(np.where(drawn, 90, 120)).mask, drawn) > 0.85


def test_stray_nan_pixels_cost_little(found, rng):
    green = np.where(rng.random(FIELD.shape) < 0.002, np.nan, RGB[..., 1])
    assert f1(tm.segment_vessels(green).mask, found.mask) > 0.97


@pytest.mark.parametrize("grain", [0, 1.5, 5])
def test_no_vessels_no_mask(rng, grain):
    noise = ndimage.gaussian_filter(rng.normal(size=FIELD.shape), grain)
    result = tm.segment_vessels((100 + 6 * noise / noise.std()) * FIELD)
    assert not result.mask.any()
    assert result.model is None


@pytest.mark.parametrize("method", ["lines", "paper"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (3, 3, 3), (12, 9), (2, 3000)])
def test_odd_pictures_give_a_finite_result(rng, method, shape):
    for image in (
        np.zeros(shape),
        np.full(shape, -3.0),
        rng.random(shape),
        rng.random(shape) < 0.5,
    ):
        probability = tm.segment_vessels(image, method=method).probability
        assert probability.shape == shape[:2]
        assert np.isfinite(probability).all()


def test_the_field_of_view_is_found_with_its_dark_parts():
    photograph = RGB.copy()
    photograph[250:320, 250:320] = 0
    assert f1(find_field_of_view(photograph), FIELD) > 0.995
    assert f1(find_field_of_view(photograph[60:-60]), FIELD[60:-60]) > 0.995


@pytest.mark.parametrize(("gain", "slope"), [(0.2, 0), (0.35, 6)])
def test_a_dark_fundus_in_a_grey_sloping_surround(gain, slope):
    photograph = gain * RGB[..., 1] + 35 + np.linspace(-slope, slope, RGB.shape[1])
    assert f1(find_field_of_view(photograph), FIELD) > 0.99


def test_a_vignette_or_an_optic_disc_is_no_field():
    y, x = np.mgrid[-150:150, -150:150]
    assert find_field_of_view(100 + 30 * np.exp(-(x**2 + y**2) / 100**2)).all()
    assert find_field_of_view(np.where(np.hypot(y, x) < 45, 150, 100)).all()


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ({"rgb": np.zeros(9)}, "rgb"),
        ({"rgb": np.zeros((3, 20, 20))}, "rgb"),
        ({"rgb": np.zeros((0, 20))}, "rgb"),
        ({"rgb": "eye.png"}, "rgb"),
        ({"rgb": np.full((9, 9), np.nan)}, "rgb"),
        ({"valid": np.zeros_like(FIELD)}, "valid"),
        ({"valid": FIELD[1:]}, "valid"),
        ({"method": "best"}, "method"),
        ({"field_diameter": 0}, "field_diameter"),
        ({"field_diameter": np.inf}, "field_diameter"),
        ({"field_diameter": 32}, "field_diameter"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_arguments_are_named(arguments, name):
    with pytest.raises((ValueError, TypeError), match=f"`{name}`"):
        tm.segment_vessels(**{"rgb": RGB} | arguments)


def test_scores_equal_independent_ones(found):
    scores, mask, truth = score_vessels(found, TRUTH, FIELD), found.mask[FIELD], TRUTH[FIELD]
    assert scores["tpr"] == pytest.approx(mask[truth].mean())
    assert scores["tnr"] == pytest.approx(1 - mask[~truth].mean())
    assert scores["accuracy"] == pytest.approx((mask == truth).mean())
    assert scores["f1"] == pytest.approx(f1(mask, truth))
    assert scores["auc"] == pytest.approx(roc_auc_score(truth, found.probability[FIELD]))
    assert score_vessels([[0, 0]], [[0, 0]])["tpr"] is None


def test_the_pictures_colours():
    picture = error_picture([[0, 0, 1, 1]], [[0, 1, 0, 1]])
    assert picture.tolist() == [[[255, 255, 255], [255, 0, 0], [0, 0, 255], [0, 0, 0]]]
    assert np.array_equal((overlay(RGB, TRUTH) != RGB).any(axis=2), TRUTH)


def test_the_example_draws_its_figure(tmp_path):
    from vessels import main

    found = main(tmp_path)
    assert 0.05 < found.density < 0.15
    assert 10_000 < (tmp_path / "vessels.jpg").stat().st_size < 200_000


@pytest.mark.parametrize(
    ("name", "expected"),
    [("drive-test", [0.776, 0.9725, 0.9473, 0.788]), ("stare", [0.895, 0.939, 0.9354, 0.740])],
)
def test_the_second_observer_gets_the_published_scores(data, name, expected):
    scores = score_second_observer(data / "retina" / name)
    assert [scores[key] for key in ("tpr", "tnr", "accuracy", "f1")] == pytest.approx(
        expected, abs=6e-4
    )


@pytest.mark.parametrize(
    ("name", "method", "accuracy", "f1_score"),
    [
        ("drive-test", 'method="paper"', 0.939, 0.72),
        ("drive-test", "default", 0.949, 0.785),
        ("stare", "default", 0.954, 0.775),
    ],
)
def test_real_retinas(data, name, method, accuracy, f1_score):
    scores = score_method(data / "retina" / name, METHODS[method])
    assert scores["accuracy"] >= accuracy
    assert scores["f1"] >= f1_score
