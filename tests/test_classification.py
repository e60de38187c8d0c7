import gc
import importlib
import multiprocessing
import subprocess
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from signal import SIGINT

import numpy as np
import pytest
import shapes
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage.data import coins

import treemorph as tm

COINS = coins()[:150, :200]
NAMES = ["level", "elongation"]
TILES = [COINS, COINS[::-1, 50:].astype(">u2"), coins()[150:250] / 1.0, COINS.T.astype("f4")]
BUILDERS = {
    "max": tm.max_tree,
    "min": tm.min_tree,
    "shapes": tm.tree_of_shapes,
    "alpha": tm.alpha_tree,
    "quad": tm.quadtree,
}


def assert_same(one, other):
    assert_array_equal(one.labels, other.labels)
    assert_array_equal(one.model.means_, other.model.means_)
    assert_array_equal(one.model.transition_, other.model.transition_)


@pytest.mark.parametrize("kind", BUILDERS)
def test_it_equals_the_steps_by_hand(kind):
    valid = np.hypot(*np.ogrid[-75:75, -100:100]) < 95
    options = {"connectivity": 1, "valid": valid, "spacing": (2, 0.5)}
    full = BUILDERS[kind](COINS, **options)
    tree = full.prune((full["area"] >= 6) & (full["height"] >= 2))
    X = np.column_stack([tree.features("mean", "centroid"), np.log(tree["area"])])
    model = tm.HiddenMarkovTree(3, init="fast", random_state=4).fit(tree, X)

    names, limits = ["mean", "centroid", "log_area"], {"min_area": 6, "min_height": 2}
    result = tm.classify(COINS, names, 3, tree=kind, random_state=4, **limits, **options)
    assert_array_equal(result.tree.original, tree.original)
    assert_allclose(result.features, X, rtol=1e-12)
    assert_allclose(result.model.means_, model.means_, rtol=1e-6)
    assert_array_equal(result.labels, tree.reconstruct(model.predict(tree, X)))
    assert_array_equal(result.labels == -1, ~valid)
    assert_array_equal(result.probabilities()[valid].argmax(axis=1), result.labels[valid])

    assert_same(tm.classify(full, names, 3, random_state=4, **limits), result)
    assert_same(tm.classify(tree, names, 3, random_state=4, min_area=0), result)
    assert_same(tm.classify(COINS, model=result.model, valid=valid), result)


def test_a_builder_of_ones_own():
    def edges(image):
        return tm.min_tree(ndimage.morphological_gradient(image, 3))

    result = tm.classify(COINS, NAMES, 2, tree=edges)
    assert_same(result, tm.classify(edges(COINS), NAMES, 2))
    assert_same(result, tm.classify(COINS, model=result.model, tree=edges))
    with pytest.raises(ValueError, match="trees that you built"):
        tm.classify(COINS, model=result.model)


def test_a_model_that_is_not_fitted_is_copied_and_fitted():
    template = tm.HiddenMarkovTree(2, density="student", max_iter=2, tol=0)
    result = tm.classify(COINS, NAMES, model=template)
    assert not hasattr(template, "means_")
    assert_array_equal(result.model.means_, template.fit(result.tree, result.features).means_)
    assert_array_equal(tm.classify(COINS, NAMES, model=template).labels, result.labels)


def test_a_model_that_chose_its_columns():
    template = tm.HiddenMarkovTree(2, n_attributes=1)
    result = tm.classify(COINS, ["orientation", "level", "log_area"], model=template)
    assert result.model.means_.shape == (2, 1)
    assert_array_equal(result.node_labels, result.model.predict(result.tree, result.features))


@pytest.mark.parametrize(("kind", "sign", "background"), [("max", 1, 0), ("min", -1, 3)])
def test_pixels_in_no_kept_node_take_the_class_nearest_in_level(kind, sign, background, rng):
    sky = rng.normal(size=(128, 128))
    sky[8::16, 8::16] = rng.lognormal(6, 1.5, (8, 8))
    sky = ndimage.gaussian_filter(sky, 1.5)
    sky[0, 0] = -1e6
    result = tm.classify(sign * sky, "level", 4, tree=kind, min_area=5, max_area=300)
    assert result.tree["area"][1:].max() <= 300
    assert result.observed.tolist() == [False] + [True] * (len(result.tree) - 1)
    assert (result.labels[result.tree.node_map == 0] == background).all()


def test_infinite_pixels_and_pieces():
    image = COINS.astype(float)
    image[:, 100], image[:6, :6], image[-6:, :6] = np.nan, np.inf, -np.inf
    for attributes in ("level", None):
        result = tm.classify(image, attributes, 2)
        assert np.isfinite(result.model.means_).all()
        assert_array_equal(result.labels == -1, np.isnan(image))
        assert (result.labels[-1, 0], result.labels[0, 0]) == (0, 1)


@pytest.mark.parametrize(
    "image", [[[3]], np.ones((1, 9)), np.ones((40, 40), bool), np.ones((5,) * 3)]
)
def test_a_constant_image_has_one_class(image):
    assert_array_equal(tm.classify(image).labels, np.zeros(np.shape(image)))


def test_later_edits_change_nothing():
    image = np.where(COINS > 30, COINS, np.nan)
    result, expected = tm.classify(image, NAMES, 2), tm.classify(image.copy(), NAMES, 2)
    image[:] = 0
    keep = np.ones(len(expected.tree), bool)
    assert_array_equal(result.tree.filter(keep), expected.tree.filter(keep))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"attributes": ["elongaton"]}, ValueError, "did you mean elongation"),
        ({"attributes": []}, ValueError, "`attributes` is empty"),
        ({"attributes": iter(["log_relief"])}, ValueError, "already logarithmic"),
        ({"attributes": 3}, TypeError, "`attributes`"),
        ({"attributes": {"level", "area"}}, TypeError, "`attributes`"),
        ({"n_classes": 0}, ValueError, "`n_classes`"),
        ({"n_classes": 10**30}, ValueError, "`n_classes`"),
        ({"n_classes": "many"}, TypeError, "`n_classes`"),
        ({"n_classes": 3, "image": np.ones((9, 9))}, ValueError, "only 1 distinct"),
        ({"min_area": np.nan}, ValueError, "`min_area`"),
        ({"min_area": 9, "max_area": 8}, ValueError, "`max_area`"),
        ({"min_area": 1e9}, ValueError, "no node is within `min_area`"),
        ({"min_height": -1}, ValueError, "`min_height`"),
        ({"tree": "oak"}, ValueError, "`tree`"),
        ({"tree": tm.max_tree(COINS)}, TypeError, "as `image`"),
        ({"tree": np.negative}, TypeError, "must return a Tree"),
        ({"density": "flat"}, ValueError, "`density`"),
        ({"model": "model.npz"}, TypeError, "treemorph.load"),
        ({"image": np.zeros((9, 9, 3))}, ValueError, "colour"),
        ({"channel": 1}, ValueError, "`channel`"),
        ({"spacing": (1, 2, 3)}, ValueError, "`spacing`"),
        ({"image": tm.max_tree(COINS), "connectivity": 1}, ValueError, "built with 2"),
        ({"tree": "alpha", "attributes": "relief"}, ValueError, "`attributes`"),
        ({"image": tm.max_tree(COINS), "valid": COINS > 9}, ValueError, "`valid`"),
        ({"scribbles": (COINS > 200).astype(np.uint8)}, ValueError, "-1 at unpainted"),
        ({"scribbles": np.full((3, 3), -1)}, ValueError, "`scribbles` must have shape"),
        ({"scribbles": np.where(COINS > 200, 256, -1)}, ValueError, "from 0 to 63"),
        ({"scribbles": np.where(COINS > 200, 2, -1), "n_classes": 2}, ValueError, "need 3"),
        ({"scribbles": {"a": COINS > 9, "b": COINS > 99}}, ValueError, "both 'a' and 'b'"),
        ({"scribbles": {"a": COINS > 99, "b": COINS < 0}}, ValueError, "'b' fall on no node"),
    ],
)
def test_bad_input_is_named(options, error, message):
    with pytest.raises(error, match=message):
        tm.classify(**{"image": COINS} | options)


def test_a_fitted_model_refuses_what_it_would_ignore():
    model = tm.classify(COINS, NAMES, 2).model
    wrong = {"attributes": NAMES[::-1], "n_classes": 3, "density": "student"}
    for name, value in (wrong | {"scribbles": np.where(COINS > 200, 2, -1)}).items():
        with pytest.raises(ValueError, match=f"`{name}`"):
            tm.classify(COINS, model=model, **{name: value})


def bars_and_discs(seed):
    """Six rows of objects: dim and bright in turn by row, round and long by column."""
    rng, (rows, columns) = np.random.default_rng(seed), np.ogrid[-16:16, -16:16]
    image = np.zeros((6, 6, 32, 32))
    for i, j in np.ndindex(6, 6):
        stretch, size = rng.uniform(*[(1, 1.1), (1.7, 2)][j % 2]), rng.uniform(5, 7)
        level = rng.uniform(*[(60, 80), (180, 200)][i % 2])
        image[i, j] = level * (np.hypot(rows * stretch, columns / stretch) < size)
    return ndimage.gaussian_filter(np.block(list(map(list, image))), 0.7).round()


def dot(i, j):
    mask = np.zeros((192, 192), bool)
    mask[32 * i + 14 : 32 * i + 19, 32 * j + 14 : 32 * j + 19] = True
    return mask


@pytest.mark.parametrize("by_shape", [True, False])
def test_scribbles_choose_the_question_and_name_the_answer(by_shape):
    first, second = dot(0, 1) | dot(1, 1), dot(0, 0) | dot(1, 0)
    truth = np.tile([1, 0], (6, 3))
    if not by_shape:
        first, second, truth = dot(1, 0) | dot(1, 1), dot(0, 0) | dot(0, 1), truth.T
    names, scribbles = ["max", "elongation"], {"this": first, "that": second}
    result = tm.classify(bars_and_discs(0), names, scribbles=scribbles, max_area=1000)
    assert result.class_names == ["this", "that"]
    assert_array_equal(result.labels[16::32, 16::32], truth)
    assert result.mask("that")[second].all()
    assert_array_equal(
        tm.classify(bars_and_discs(1), model=result.model).labels[16::32, 16::32], truth
    )

    numbers = np.select([first, second], [0, 1], -1)
    assert_same(tm.classify(bars_and_discs(0), names, scribbles=numbers, max_area=1000), result)
    (alone,) = tm.classify_many([bars_and_discs(0)], names, scribbles=[scribbles], max_area=1000)
    assert_same(alone, result)


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("many", [tm.classify_many, tm.iter_classify])
def test_batch_equals_single(many, n_jobs):
    images = [*TILES, tm.max_tree(COINS), np.ma.masked_less(COINS, 60)]
    valid = [None, TILES[1] > 50, *[None] * 4]
    results = list(many(images, NAMES, 2, min_area=5, valid=valid, n_jobs=n_jobs))
    assert [result.index for result in results] == list(range(len(images)))
    for image, mask, result in zip(images, valid, results, strict=True):
        assert_same(result, tm.classify(image, NAMES, 2, min_area=5, valid=mask, n_jobs=2))


def test_a_tree_in_a_batch_leaves_its_neighbours_alone():
    images = [tm.min_tree(COINS, 1, spacing=2), COINS, tm.alpha_tree(COINS)]
    for image, result in zip(images, tm.classify_many(images, n_classes=2), strict=True):
        alone = tm.classify(image, n_classes=2)
        assert_same(result, alone)
        assert result.recipe == alone.recipe
    with pytest.raises(ValueError, match="one kind of tree"):
        tm.classify_many(images, "mean", shared=True)


def test_a_shared_model_is_the_fit_to_all_trees():
    results = tm.classify_many(iter(TILES), NAMES, 3, shared=True)
    trees, tables = [r.tree for r in results], [r.features for r in results]
    model = tm.HiddenMarkovTree(3, init="fast").fit(trees, tables)
    streamed = tm.iter_classify(TILES, NAMES, 3, shared=True, n_jobs=1)
    for result, again in zip(results, streamed, strict=True):
        assert_array_equal(result.model.means_, model.means_)
        assert_array_equal(result.node_labels, model.predict(result.tree, result.features))
        assert_same(result, again)
    with pytest.raises(TypeError, match="two passes"):
        tm.iter_classify(iter(TILES), shared=True)


def test_a_fit_in_bounded_memory_draws_from_the_whole_collection(monkeypatch):
    fit, seen = tm.HiddenMarkovTree.fit, []

    def watched(model, trees, tables, **options):
        seen.extend(int(table[0, 0]) for table in tables)
        return fit(model, trees, tables, **options)

    monkeypatch.setattr(tm.HiddenMarkovTree, "fit", watched)
    ramps = (np.arange(10) + first for first in range(200))
    tm.fit_collection(
        ramps, "level", 2, max_nodes=205, scribbles=[None, {"low": np.arange(10) < 1}]
    )
    assert len(seen) == 20
    assert seen[0] == 1
    assert min(seen[1:]) < 50 < 150 < max(seen)


def test_a_stream_holds_few_images_and_may_reuse_its_buffer():
    buffer, pulled = np.empty((40, 40)), []

    def frames():
        for offset in range(0, 3000, 100):
            pulled.append(offset)
            buffer[:] = COINS[30:70, 20:60] + float(offset)
            yield buffer

    earlier = []
    for i, result in enumerate(tm.iter_classify(frames(), "level", 2, n_jobs=2)):
        assert len(pulled) <= i + 4
        assert result.tree.level[0] == COINS[30:70, 20:60].min() + 100.0 * i
        earlier.append(weakref.ref(result.labels))
    gc.collect()
    assert sum(labels() is not None for labels in earlier) == 1


def test_files_are_read_and_bad_ones_named(tmp_path):
    paths = [tmp_path / name for name in ("grey.png", "cut.png", "gone.png", "rgb.png", "nan.npy")]
    tm.write_image(paths[0], COINS)
    paths[1].write_bytes(paths[0].read_bytes()[:99])
    tm.write_image(paths[3], np.dstack([0 * COINS, COINS, 0 * COINS]))
    np.save(paths[4], np.full((5, 5), np.nan))

    stream = tm.iter_classify(paths, NAMES, 2)
    assert_same(next(stream), tm.classify(COINS, NAMES, 2))
    with pytest.raises(ValueError, match=r"cut\.png"):
        next(stream)
    with pytest.raises(ValueError, match=r"rgb\.png: it has 3 channels"):
        tm.classify_many(paths[3:])
    with pytest.warns(UserWarning, match="skipped") as warned:
        grey, rgb = tm.classify_many(map(str, paths), NAMES, 2, channel=1, errors="skip")
    for path, warning in zip([*paths[1:3], paths[4]], warned, strict=True):
        assert path.name in str(warning.message)
    assert (rgb.path, rgb.index) == (paths[3], 3)
    assert_same(grey, rgb)


@pytest.mark.parametrize(
    ("images", "options", "error", "message"),
    [
        (COINS, {}, TypeError, "use classify"),
        (np.zeros((9, 9, 3)), {}, TypeError, "use classify"),
        ("folder", {}, TypeError, "use classify"),
        ([COINS, []], {}, ValueError, r"images\[1\]: `image` is empty"),
        ([COINS], {"minarea": 3}, TypeError, "unknown argument `minarea`"),
        ([COINS], {"valid": [None, None]}, ValueError, "`valid` has 2"),
        ([COINS] * 2, {"valid": [None]}, ValueError, "`valid` has 1"),
        ([COINS], {"scribbles": {"a": COINS > 9}}, TypeError, "`scribbles` must be a list"),
        ([], {"shared": True}, ValueError, "no image"),
        ([COINS], {"attributes": "levle", "errors": "skip"}, ValueError, "did you mean level"),
    ],
)
def test_a_bad_collection_is_named(images, options, error, message):
    with pytest.raises(error, match=message):
        tm.classify_many(images, **options)


def labels_of_tiles(_=None):
    return [result.labels.tobytes() for result in tm.classify_many(TILES[:2], NAMES, 2)]


def test_threads_and_forks_agree():
    expected = labels_of_tiles()
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(labels_of_tiles, range(4))) == [expected] * 4
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert child.apply_async(labels_of_tiles).get(timeout=60) == expected


def test_ctrl_c_stops_a_stream():
    script = """if True:
        import signal, numpy as np, treemorph as tm
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
        image = np.random.default_rng(0).random((1500, 1500), np.float32)
        stream = tm.iter_classify([image] * 9, ["level", "hu1"], 64, min_area=0, n_jobs=2)
        try:
            print("started", flush=True)
            next(stream)
        except KeyboardInterrupt:
            print("stopped", flush=True)
    """
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as run:
        assert run.stdout.readline() == "started\n"
        time.sleep(0.3)
        run.send_signal(SIGINT)
        # Left alone, the first images would take minutes.
        assert run.communicate(timeout=15)[0] == "stopped\n"


def count_objects(mask):
    sizes = np.bincount(ndimage.label(ndimage.binary_fill_holes(mask))[0].ravel())[1:]
    return sizes[sizes > 300]


@pytest.mark.parametrize(
    "change", [np.asarray, lambda x: x * 1e-5, lambda x: x.astype("i8") + 2**62]
)
def test_the_default_finds_the_24_coins_in_any_unit(change):
    image = change(coins().astype(float))
    labels = tm.classify(image).labels
    sizes = count_objects(labels > 0)
    assert len(sizes) == 24
    assert 1000 < sizes.min() < sizes.max() < 3500
    assert_array_equal(tm.classify(-image, tree="min").labels, labels)


@pytest.mark.parametrize("fault", ["none", "slope", "dead and hot pixels"])
def test_the_default_gives_noise_and_lighting_no_class(fault, rng):
    rows, columns = np.ogrid[-80:80, -80:80]
    disc, image = np.hypot(rows, columns) < 50, rng.normal(0, 3, (160, 160))
    if fault == "slope":
        image += 0.3 * (rows + columns)
    elif fault != "none":
        image[5::30, 5::30], image[20::30, 20::30] = -1e6, 1e6
    assert (tm.classify(image).labels > 0).mean() < 0.01
    assert ((tm.classify(image + 100 * disc).labels > 0) != disc).mean() < 0.005


def test_the_default_keeps_what_is_plain_to_see(rng):
    speckled = rng.random((100, 100)) < 0.02
    speckled[30:60, 30:60] = True
    half = np.arange(100) > 39 + np.zeros((100, 1))
    for image, least in (speckled, 20), (half, 1):
        assert_array_equal(tm.classify(image).labels, tm.area_opening(image, least))
    assert_array_equal(tm.classify(half + rng.normal(0, 0.02, half.shape)).labels, half)


def test_the_default_on_cells_and_a_ct_volume(data):
    nuclei = count_objects(tm.classify(data / "volumes-and-cells/1-162hrh2ax2.tif").labels > 0)
    # Of the seven nuclei, two touch; the border cuts an eighth.
    assert 6 <= len(nuclei) <= 8
    volume = np.load(data / "volumes-and-cells/stent.npz")["arr_0"]
    labels = tm.classify(volume).labels
    assert (labels[volume == 0] == 0).all()
    assert (labels[volume == volume.max()] == labels.max()).mean() > 0.8


def test_the_shapes_are_told_apart():
    scene = shapes.paint(seed=3)
    result = shapes.classify(scene.image(noise=4, seed=3))
    assert shapes.score(scene, result.tree, result.node_labels)[0] >= 0.95
    assert shapes.score(scene, result.tree, 0 * result.node_labels)[0] < 0.6


@pytest.mark.parametrize(("name", "pictures"), [("classify", 2), ("shapes", 1)])
def test_the_examples_run(name, pictures, tmp_path):
    importlib.import_module(name).main(tmp_path)
    assert len(list(tmp_path.glob("*.png"))) == pictures
