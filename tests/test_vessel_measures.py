import itertools

import numpy as np
import pytest
from drawn_vessels import stroke

import treemorph as tm
from treemorph import _core

SHAPE = (260, 260)
ALONG = np.linspace(0, 1, 1500)[:, None]


def ray(start, degrees, length):
    angle = np.radians(degrees)
    return np.array(start) + ALONG * length * np.array([np.sin(angle), np.cos(angle)])


@pytest.mark.parametrize("degrees", [0, 12, 22.5, 45, 70, 90])
@pytest.mark.parametrize("width", [3, 7, 15])
def test_straight_vessels(degrees, width):
    segments = tm.measure_vessels(stroke(SHAPE, ray((30.2, 30.1), degrees, 200), width)).segments
    assert segments["length"] == pytest.approx([200], rel=0.025)
    # On a diagonal, pixels come in lines 0.7 apart, and so do the drawn widths.
    assert segments["width"] == pytest.approx([width], abs=0.65 if degrees == 45 else 0.2)
    assert segments["tortuosity"] == pytest.approx([1], abs=0.006)


@pytest.mark.parametrize(
    "curve",
    [
        130 + 90 * np.hstack([np.sin(np.pi * ALONG), np.cos(np.pi * ALONG)]),
        np.hstack([130 + 20 * np.sin(6 * np.pi * ALONG), 20 + 220 * ALONG]),
    ],
)
def test_curved_vessels(curve):
    length = np.hypot(*np.diff(curve, axis=0).T).sum()
    segments = tm.measure_vessels(stroke(SHAPE, curve, 5)).segments
    assert segments["length"] == pytest.approx([length], rel=0.03)
    assert segments["width"] == pytest.approx([5], abs=0.2)
    chord = np.hypot(*(curve[-1] - curve[0]))
    assert segments["tortuosity"] == pytest.approx([length / chord], rel=0.03)


def test_a_fork_has_three_segments_in_the_users_unit():
    branches = [(180, 110, 9), (40, 90, 7), (-40, 70, 5)]
    mask = np.any([stroke(SHAPE, ray((130, 130), a, n), w) for a, n, w in branches], axis=0)
    measures = tm.measure_vessels(mask, pixel_size=2)
    assert measures.segments["id"].tolist() == [1, 2, 3]
    assert measures.segments["length"] == pytest.approx([220, 180, 140], abs=8)
    assert measures.segments["width"] == pytest.approx([18, 14, 10], abs=0.5)
    assert measures.summary()["width"] == pytest.approx(14.6, abs=0.4)
    assert (measures.segments["x0"][0], measures.segments["y0"][0]) == pytest.approx(
        (20, 130), abs=3
    )


@pytest.mark.parametrize("degrees", [90, 65])
def test_a_crossing_has_four(degrees):
    arms = [ray((130, 130), angle + 10, 100) for angle in (0, 180, degrees, degrees + 180)]
    segments = tm.measure_vessels(stroke(SHAPE, np.vstack(arms), 7)).segments
    assert segments["length"] == pytest.approx([100] * 4, abs=5)


def test_bumps_and_pinholes_do_not_split_a_vessel():
    mask = stroke(SHAPE, ray((130, 30), 0, 200), 9)
    mask[123:126, 80:83] = mask[135:137, 150:152] = True
    mask[130, 110] = mask[129:131, 180:183] = False
    segments = tm.measure_vessels(mask).segments
    assert segments["length"] == pytest.approx([200], rel=0.025)
    assert segments["width"] == pytest.approx([9], abs=0.2)


@pytest.mark.parametrize("area", [1, 2, 5, 40])
def test_holes_are_filled_as_by_an_area_closing(rng, area):
    for share, shape in itertools.product((0.3, 0.5, 0.7), ((1, 50), (50, 1), (45, 70))):
        mask = rng.random(shape) < share
        expected = tm.area_closing(mask, area, connectivity=1)
        np.testing.assert_array_equal(_core.fill_holes(mask, area), expected)


def test_a_ring_is_two_half_circles():
    circle = 130 + 80 * np.hstack([np.sin(2 * np.pi * ALONG), np.cos(2 * np.pi * ALONG)])
    segments = tm.measure_vessels(stroke(SHAPE, circle, 5)).segments
    assert segments["tortuosity"] == pytest.approx([np.pi / 2] * 2, rel=0.02)


def test_density_counts_the_valid_pixels():
    mask, valid = np.zeros((2, 20, 40), bool)
    mask[5:9] = valid[:10, :30] = True
    assert tm.measure_vessels(mask).density == 0.2
    assert tm.measure_vessels(mask, valid).density == 0.4


def test_any_mask_gives_a_finite_table(rng):
    assert tm.measure_vessels(np.zeros((5, 5))).summary() == {
        "density": 0,
        "segments": 0,
        "length": 0,
        "width": None,
        "tortuosity": None,
    }
    for share in (0.2, 0.5, 0.8, 1):
        for shape in ((1, 1), (1, 30), (60, 60)):
            segments = tm.measure_vessels(rng.random(shape) < share).segments
            assert all(np.isfinite(column).all() for column in segments.values())
            assert (segments["tortuosity"] >= 1).all()


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ({"vessels": np.ones((4, 4, 3))}, "vessels"),
        ({"vessels": np.arange(16).reshape(4, 4)}, "vessels"),
        ({"valid": np.zeros((4, 4))}, "valid"),
        ({"pixel_size": 0}, "pixel_size"),
    ],
)
def test_bad_arguments_are_named(arguments, name):
    with pytest.raises((ValueError, TypeError), match=f"`{name}`"):
        tm.measure_vessels(**{"vessels": np.ones((4, 4))} | arguments)
