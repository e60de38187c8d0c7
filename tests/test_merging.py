"""RegionMerger: the paper's properties, its decision rule, and what it learns."""

import pickle
import subprocess
import sys
import zipfile

import merging as example
import numpy as np
import pytest
from quality_merging import best_object_iou, overlaps, region_scores, score_clip, score_photographs
from scipy import ndimage, stats
from skimage import data as pictures
from skimage import measure
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import mutual_info_score, rand_score

import treemorph as tm


def patchwork(seed, noise=4.0, shape=(72, 96)):
    """Voronoi cells in distinct colours."""
    random = np.random.default_rng(seed)
    sites = random.random((6, 1, 1, 2)) * shape
    cells = np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) - sites, axis=-1).argmin(axis=0)
    corners = random.permutation(np.indices((2, 2, 2)).reshape(3, -1).T)
    image = (70 + 110 * corners)[cells] + random.normal(0, noise, (*shape, 3))
    return image.round().astype(np.uint8), cells


def covering(labels, truth):
    return region_scores(overlaps(labels, truth))[0]


@pytest.fixture(scope="module")
def photo():
    return pictures.astronaut()[::3, ::3] // 8 * 8


@pytest.fixture(scope="module")
def mergers(photo):
    mask = photo[..., 0] > photo[..., 2].astype(int) + 60
    mask = ndimage.binary_opening(mask, iterations=3)
    return {
        "pretrained": tm.RegionMerger.pretrained(),
        "mask": tm.RegionMerger().fit(photo, mask),
        "paper": tm.RegionMerger("paper").fit(photo, mask),
        "median": tm.RegionMerger("paper", region_model="median").fit(photo, mask),
    }


@pytest.fixture(params=["pretrained", "mask", "paper", "median"])
def merger(request, mergers):
    return pickle.loads(pickle.dumps(mergers[request.param]))


def test_it_is_a_connected_operator(merger, photo):
    labels, painted = result = merger.simplify(photo)
    count = labels.max() + 1
    assert 2 < count < 300
    assert measure.label(labels, background=-1, connectivity=1).max() == count
    assert np.bincount(labels.ravel()).min() >= labels.size // 1000
    for axis in 0, 1:
        flat = (np.diff(photo, axis=axis) == 0).all(axis=-1)
        assert flat.mean() > 0.1
        assert not np.diff(labels, axis=axis)[flat].any()
        assert not np.diff(painted, axis=axis)[flat].any()
    edges = np.diff(labels, axis=0, append=labels[-1:]) | np.diff(
        labels, axis=1, append=labels[:, -1:]
    )
    assert np.array_equal(result.outlines, edges != 0)
    for region in range(count):
        pixels = photo[labels == region]
        median = np.quantile(pixels, 0.5, axis=0, method="lower")
        colour = median if merger.region_model == "median" else pixels.mean(axis=0)
        assert np.abs(painted[labels == region] - colour).max() <= 0.5 + 1e-9


def test_predict_is_a_cut_of_the_tree(merger, photo):
    tree = merger.tree(photo)
    assert (tree.level[tree.parent] >= tree.level).all()
    assert 0 <= tree.level.min() < tree.level.max() <= 1
    nodes = tree.reconstruct(np.arange(len(tree)), keep=tree.level[tree.parent] >= 0.5)
    assert covering(merger.predict(photo), nodes) == pytest.approx(1, abs=1e-12)
    coarse, fine = (merger.predict(photo, n_regions=n) for n in (5, 40))
    assert (coarse.max(), fine.max()) == (4, 39)
    assert (np.count_nonzero(overlaps(fine, coarse), axis=1) == 1).all()


def test_the_tree_is_like_any_other(photo):
    tree = tm.RegionMerger.pretrained().tree(photo)
    assert tree["area"][0] == photo[..., 0].size
    assert tree.filter(tree["area"] >= 500).shape == photo.shape
    features = np.log(tree.features("area"))
    assert set(tm.HiddenMarkovTree(2).fit(tree, features).predict(tree, features)) == {0, 1}


@pytest.mark.parametrize(("name", "dtype"), [("paper", float), ("median", float), ("median", "u1")])
def test_the_papers_operator_is_idempotent(mergers, name, dtype):
    for image in (
        pictures.chelsea()[::3, ::3],
        pictures.coffee()[::4, ::4],
        pictures.rocket()[::4, ::4],
    ):
        once = mergers[name].transform(image.astype(dtype))
        assert np.array_equal(mergers[name].transform(once), once)


@pytest.mark.parametrize("name", ["paper", "median"])
@pytest.mark.parametrize("prior", ["uniform", "learned"])
def test_the_papers_operator_stops_exactly_where_no_odds_exceed_one(mergers, photo, name, prior):
    merger = pickle.loads(pickle.dumps(mergers[name])).set_params(prior=prior, min_area=1)

    def density(side, points):
        parts = (getattr(merger, f"{side}_{part}_") for part in ("weights", "means", "covariances"))
        return sum(
            weight * stats.multivariate_normal(mean, covariance).pdf(sign * points)
            for weight, mean, covariance in zip(*parts, strict=True)
            for sign in (1, -1)
        )

    def odds(points):
        share = merger.share_same_ if prior == "learned" else 0.5
        return share * density("same", points) / ((1 - share) * density("different", points))

    labels, painted = merger.simplify(photo[70:130, :80].astype(float))
    assert odds(np.diff(painted, axis=1)[np.diff(labels, axis=1) != 0]).max() <= 1
    gaps = np.random.default_rng(0).normal(0, 40, (60, 3)) * np.linspace(0.05, 1, 60)[:, None]
    merged = [merger.predict(np.array([[[128, 128, 128], 128 + gap]])).max() == 0 for gap in gaps]
    assert merged == list(odds(gaps) > 1)
    assert 0 < sum(merged) < len(merged)
    assert merger.predict(np.array([[[0, 255, 0], [255, 0, 255]]], np.uint8)).max() == 1


@pytest.mark.parametrize("method", ["learned", "paper"])
def test_it_learns_from_several_annotators(method):
    images, cells = zip(*map(patchwork, range(4)), strict=True)
    annotations = [[one, one + 7, np.where(one == 0, -1, one)] for one in cells]
    merger = tm.RegionMerger(method, n_jobs=1).fit(images, annotations)
    image, truth = patchwork(10)
    assert covering(merger.predict(image), truth) > 0.97
    again = clone(merger).set_params(n_jobs=2).fit(np.stack(images), iter(annotations))
    for name, value in vars(merger).items():
        assert name == "n_jobs" or np.array_equal(getattr(again, name), value)


def test_label_images_overrule_what_was_pretrained():
    def scene(seed):
        """Red and green patches are one thing, and blue ones another."""
        image, cells = patchwork(seed)
        colours = np.array([[200, 60, 60], [60, 200, 60], [60, 60, 200]])[cells % 3]
        together = measure.label(1 + (cells % 3 == 2), connectivity=1)
        return colours + np.random.default_rng(seed).normal(0, 4, image.shape), together

    merger = tm.RegionMerger().fit(*zip(*map(scene, range(4)), strict=True))
    image, truth = scene(11)
    assert covering(merger.predict(image), truth) > 0.95
    assert covering(tm.RegionMerger.pretrained().predict(image), truth) < 0.8


def test_a_mask_teaches_an_object_that_would_be_overlooked():
    def scene(seed, left):
        image = np.random.default_rng(seed).normal(120, 6, (120, 160, 1)).repeat(3, axis=-1)
        image[:, 120:] *= np.where(np.arange(120) < 60, 0.1, 2.0)[:, None, None]
        mask = np.zeros((120, 160), bool)
        mask[40:70, left : left + 30] = True
        image[..., 0] += 2 * ndimage.gaussian_filter(mask * 1.0, 2)
        return image, mask

    image, mask = scene(1, 50)
    fitted = tm.RegionMerger().fit(*scene(0, 20))
    assert best_object_iou(fitted.predict(image), mask) > 0.6
    assert best_object_iou(tm.RegionMerger.pretrained().predict(image), mask) < 0.3


@pytest.mark.parametrize("noise", [0, 2, 10])
@pytest.mark.parametrize("shape", [(40, 50), (200, 300), (700, 900)])
def test_pretrained_finds_plain_regions_at_any_size(noise, shape):
    image, truth = patchwork(3, noise, shape)
    assert covering(tm.RegionMerger.pretrained().predict(image), truth) > 0.95


def test_noise_beside_a_strong_edge_makes_no_region():
    square = np.zeros((80, 120), int)
    square[20:60, 40:90] = 1
    for seed in range(10):
        random = np.random.default_rng(seed)
        image = random.normal(random.choice([-60, 60], 3) * square[..., None], 5)
        assert np.array_equal(tm.RegionMerger.pretrained().predict(image), square)


def test_units_layout_and_opacity_change_nothing(photo):
    merger = tm.RegionMerger.pretrained()
    expected = merger.predict(photo)
    opaque = np.dstack([photo, np.full(photo.shape[:2], 255, np.uint8)])
    for same in (
        photo / 256,
        photo.astype(">u2") * 16 + 100,
        photo * 2.0**-60,
        np.asfortranarray(photo),
        opaque,
    ):
        assert np.array_equal(merger.predict(same), expected)
    planar = tm.RegionMerger.pretrained(channel_axis=0)
    assert np.array_equal(planar.predict(np.moveaxis(photo, -1, 0)), expected)
    grey = photo[..., 1]
    assert np.array_equal(merger.predict(grey), merger.predict(np.dstack([grey] * 3)))


@pytest.mark.parametrize("channels", [2, 4, 7])
def test_every_channel_counts(rng, channels):
    for channel in range(channels):
        image = rng.normal(0, 1, (60, 80, channels))
        image[:, 30:, channel] += 40
        labels = tm.RegionMerger.pretrained(channel_axis=-1).predict(image)
        assert covering(labels, np.indices((60, 80))[1] >= 30) > 0.98


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50, 1), (2, 2), (1, 900_000)])
def test_thin_and_constant_images(merger, rng, shape):
    assert not merger.predict(np.full((*shape, 3), 7, np.uint8)).any()
    labels = merger.predict(rng.integers(0, 256, (*shape, 3), np.uint8))
    assert measure.label(labels, background=-1, connectivity=1).max() == labels.max() + 1


def test_invalid_pixels_join_nothing(merger, photo):
    valid = np.ones(photo.shape[:2], bool)
    valid[:, 80:83] = False
    holed = np.where(valid[..., None], photo, np.nan)
    labels, painted = merger.simplify(holed)
    assert np.array_equal(labels >= 0, valid)
    assert np.array_equal(np.isnan(painted), np.isnan(holed))
    assert not set(labels[:, :80].flat) & set(labels[:, 83:].flat)
    assert np.array_equal(merger.predict(photo, valid), labels)
    assert merger.tree(holed).in_pieces


def test_bias_and_min_area_set_the_coarseness(photo):
    counts = [tm.RegionMerger.pretrained(bias=bias).predict(photo).max() for bias in (-1, 0, 1)]
    assert counts[0] > counts[1] > counts[2]
    assert (
        np.bincount(tm.RegionMerger.pretrained(min_area=3000).predict(photo).ravel()).min() >= 3000
    )
    dots = np.zeros((400, 400), np.uint8)
    dots[(np.indices(dots.shape) % 40 < 8).all(axis=0)] = 200
    assert tm.RegionMerger.pretrained().predict(dots).max() == 0
    assert tm.RegionMerger.pretrained(min_area=30).predict(dots).max() == 100


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_a_stream_is_lazy_and_equals_single_calls(photo, n_jobs):
    taken, buffer = [], np.empty_like(photo)

    def frames():
        for shift in range(1000):
            taken.append(shift)
            buffer[:] = np.roll(photo, 9 * shift, axis=1)
            yield buffer

    merger = tm.RegionMerger.pretrained(n_jobs=n_jobs)
    for shift, result in zip(range(4), merger.iter_simplify(frames()), strict=False):
        assert len(taken) <= shift + n_jobs + 1
        assert np.array_equal(
            result.painted,
            tm.RegionMerger.pretrained().transform(np.roll(photo, 9 * shift, axis=1)),
        )


@pytest.mark.parametrize("method", ["learned", "paper"])
@pytest.mark.parametrize(
    ("annotation", "message"),
    [
        (np.zeros((72, 96), bool), "only one class"),
        (np.full((72, 96), 255), "only one class"),
        (np.full((2, 72, 96), 3), "only one class"),
        (np.eye(96, 72), "size of its image"),
        (np.eye(72, 96) / 2, "whole numbers"),
    ],
)
def test_bad_annotations_are_named(method, annotation, message):
    with pytest.raises(ValueError, match=message):
        tm.RegionMerger(method).fit(patchwork(0)[0], annotation)


def test_other_mistakes_are_named(mergers, photo):
    with pytest.raises(NotFittedError, match="pretrained"):
        tm.RegionMerger().predict(photo)
    with pytest.raises(ValueError, match="one entry per image"):
        tm.RegionMerger().fit([photo, photo], [photo[..., 0]])
    with pytest.raises(ValueError, match="iter_predict"):
        mergers["pretrained"].predict(np.zeros((5, 20, 20)))
    with pytest.raises(TypeError, match="use predict"):
        mergers["pretrained"].iter_predict(photo)
    with pytest.raises(ValueError, match="same scale"):
        mergers["paper"].predict(photo / 255)
    with pytest.raises(ValueError, match="fitted on 3"):
        mergers["paper"].predict(photo[..., 0])
    with pytest.raises(ValueError, match="method"):
        tm.RegionMerger.pretrained(method="paper")
    with pytest.raises(ValueError, match="bias"):
        tm.RegionMerger.pretrained(bias=np.nan).predict(photo)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "name", ["local_network_", "early_network_", "committee_", "late_network_"]
)
@pytest.mark.parametrize(
    "damage",
    [lambda units: units * np.float64(1e300), np.ravel],
    ids=["huge", "flat"],
)
def test_a_damaged_network_in_a_file_is_named(tmp_path, name, damage):
    merger = tm.RegionMerger.pretrained()
    tm.save(merger, tmp_path / "sound.npz")
    with (
        zipfile.ZipFile(tmp_path / "sound.npz") as sound,
        zipfile.ZipFile(tmp_path / "damaged.npz", "w") as damaged,
    ):
        for member in sound.namelist():
            with damaged.open(member, "w") as file:
                if member == f"{name}.npy":
                    np.save(file, damage(getattr(merger, name)))
                else:
                    file.write(sound.read(member))
    with pytest.raises(ValueError, match=f"damaged.*`{name}` must be"):
        tm.load(tmp_path / "damaged.npz")


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_small_images_start_no_threads():
    """They run outside the package's own pools, and rayon's global one hangs after a fork."""
    script = """
import os, numpy as np, treemorph as tm
image = np.random.default_rng(0).integers(0, 255, (64, 128, 3), np.uint8)
merger, before = tm.RegionMerger.pretrained(), len(os.listdir("/proc/self/task"))
merger.simplify(image), merger.tree(image), tm.area_merge(image, 9), tm.binary_partition_tree(image)
assert len(os.listdir("/proc/self/task")) == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_scores_match_scikit_learn(rng):
    a, b = rng.integers(0, 4, (2, 300))
    _, rand, information = region_scores(overlaps(a, b))
    assert rand == pytest.approx(rand_score(a, b))
    nats = mutual_info_score(a, a) + mutual_info_score(b, b) - 2 * mutual_info_score(a, b)
    assert information == pytest.approx(nats / np.log(2))
    assert covering(np.array([0, 0, 0, 1]), np.array([0, 0, 1, 1])) == pytest.approx(7 / 12)
    assert best_object_iou(np.array([0, 0, 0, 1, 2]), np.array([1, 0, 0, 1, 0])) == 0.5


def test_quality_on_real_images(data):
    assert score_photographs(tm.RegionMerger.pretrained(), data / "bsds" / "val")["covering"] > 0.6
    clip = score_clip(tm.RegionMerger(), data / "video" / "car-shadow")
    assert clip["object IoU"] >= 0.7
    assert clip["regions"] <= 25


def test_the_example_draws_its_pictures(tmp_path):
    example.main(tmp_path)
    assert [tm.read_image(path).std() > 20 for path in tmp_path.glob("*.jpg")] == [True] * 3
