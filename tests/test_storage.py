import io
import json
import pickle
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal, assert_equal
from sklearn.mixture import GaussianMixture

import treemorph as tm

HERE = Path(__file__).parent
IMAGE = np.random.default_rng(0).integers(0, 9, (24, 24)) + 30 * (np.arange(24) > 11)
HOLED = np.where(np.arange(24) == 4, np.nan, IMAGE)
TREE = tm.max_tree(IMAGE)
X = TREE.features("level", "hu1")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.npz"


@pytest.fixture(params=["file", "pickle"])
def copied(request, path):
    def through_file(obj):
        tm.save(obj, path)
        return tm.load(path)

    return through_file if request.param == "file" else lambda obj: pickle.loads(pickle.dumps(obj))


def repack(path, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(members["treemorph.json"])
    change(header, members)
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in (members | {"treemorph.json": json.dumps(header)}).items():
            archive.writestr(name, data)


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


@pytest.mark.parametrize(
    "tree",
    [
        TREE,
        TREE.prune(TREE["area"] > 3),
        tm.max_tree([[7]]),
        tm.min_tree(HOLED.astype(np.float16), 1, spacing=(2, 0.5)),
        tm.max_tree(IMAGE > 4),
        tm.max_tree(np.array([2**64 - 1, 0, 2**64 - 2], np.uint64)),
        tm.tree_of_shapes(IMAGE.reshape(4, 12, 12)),
        tm.alpha_tree(np.dstack([HOLED, IMAGE])),
        tm.quadtree(IMAGE),
    ],
    ids=repr,
)
def test_a_tree_comes_back_whole(tree, copied):
    back = copied(tree)
    assert repr(back) == repr(tree)
    assert back.spacing == tree.spacing
    assert_equal(back.table(), tree.table())
    assert_array_equal(back.node_map, tree.node_map)
    keep = np.arange(len(tree)) % 2 == 0
    assert_array_equal(back.filter(keep), tree.filter(keep), strict=True)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"density": "student", "tol": np.float32(0.01)},
        {"density": "copula", "coupled": False},
        {"init": GaussianMixture(2, random_state=0).fit(X)},
        {"init": tm.HiddenMarkovTree(2).fit(TREE, X), "frozen": (1,)},
    ],
)
def test_a_model_comes_back_whole(options, copied):
    table = pd.DataFrame(X, columns=["level", "hu1"])
    model = tm.HiddenMarkovTree(2, **options).fit(TREE, table)
    back = copied(model)
    assert vars(back).keys() == vars(model).keys()
    for name in vars(model).keys() - {"init"}:
        assert_equal(getattr(back, name), getattr(model, name))
    assert_array_equal(back.predict_proba(TREE, table), model.predict_proba(TREE, table))
    assert_array_equal(back.fit(TREE, X).means_, model.means_)


def test_a_generator_is_saved_as_its_next_seed(copied):
    model = tm.HiddenMarkovTree(2, random_state=np.random.default_rng(1)).fit(TREE, X)
    assert_array_equal(copied(model).sample(TREE)[0], model.sample(TREE)[0])


def test_a_model_remembers_its_recipe_and_names(copied):
    scribbles = {'=dark "é"': IMAGE < 2, "bright": IMAGE > 36}
    result = tm.classify(
        IMAGE, "level", tree="min", max_area=np.inf, spacing=2, scribbles=scribbles
    )
    again = tm.classify(IMAGE, model=copied(result.model), scribbles=scribbles)
    assert again.recipe == result.recipe
    assert again.class_names == list(scribbles)
    assert_array_equal(again.labels, result.labels)


@pytest.mark.parametrize("method", ["learned", "paper"])
def test_a_merger_comes_back_whole(method, copied):
    image = np.tile(IMAGE, (2, 2))
    merger = tm.RegionMerger(method, bias=0.5, window=1).fit(image, image > 20)
    back = copied(merger)
    assert_equal(vars(back), vars(merger))
    assert_array_equal(back.predict(image.T), merger.predict(image.T))


def test_a_result_pickles():
    result = tm.classify(IMAGE, "level", 2)
    back = pickle.loads(pickle.dumps(result))
    assert_array_equal(back.probabilities(), result.probabilities())


def test_files_of_version_1_still_load():
    tree, model, merger = (
        tm.load(HERE / f"saved/{name}-v1.npz") for name in ("tree", "model", "merger")
    )
    assert_array_equal(tree.filter(np.ones(len(tree), bool)), [[0, 2, 2], [1, 2, np.nan]])
    assert tree["area"].tolist() == [10, 8, 6]
    assert model.class_names_ == ["dark", "bright"]
    assert tm.classify([1, 50, 2], model=model).labels.tolist() == [0, 1, 0]
    assert np.bincount(merger.predict(IMAGE).ravel()).tolist() == [288, 288]


def test_numpy_reads_the_file_without_pickle(path):
    tm.save(TREE, path)
    with np.load(path, allow_pickle=False) as archive:
        assert_array_equal(archive["level"][archive["node_map"]], IMAGE)
        assert json.loads(archive["treemorph.json"])["version"] == 1


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def interrupt(*args, **options):
        raise KeyboardInterrupt

    tm.save(TREE, path)
    before = path.read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array", interrupt)
    with pytest.raises(KeyboardInterrupt):
        tm.save(tm.min_tree(IMAGE), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_only_trees_and_fitted_models_are_saved(path):
    with pytest.raises(TypeError, match="`obj` must be a Tree"):
        tm.save(path, TREE)
    with pytest.raises(TypeError, match="save its `model`"):
        tm.save(tm.classify(IMAGE), path)
    with pytest.raises(ValueError, match="call fit"):
        tm.save(tm.HiddenMarkovTree(), path)
    assert not path.exists()


def test_no_cut_or_flipped_byte_gives_another_tree(path):
    tree = tm.max_tree([0, 2, 1])
    tm.save(tree, path)
    data = path.read_bytes()
    for at in range(0, len(data), 3):
        for damaged in data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]:
            path.unlink()
            path.write_bytes(damaged)
            try:
                state = tm.load(path).__getstate__()
            except ValueError:
                continue
            assert_equal(state, tree.__getstate__())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda h, m: h.update(version=2), "version 2.*upgrade"),
        (lambda h, m: h["object"].update({"class": "Popen"}), "neither a tree nor a model"),
        (lambda h, m: h["object"]["state"].update(predict=0), "fields that none has"),
        (lambda h, m: h["object"]["state"].update(class_names_=["one"]), "class_names_"),
        (lambda h, m: m.update({"means_.npy": npy(np.array([[print]]))}), "not the array"),
        (lambda h, m: m.update({"means_.npy": npy(np.full((2, 2), np.nan))}), "finite"),
        (lambda h, m: m.update({"transition_.npy": npy(np.ones((2, 2)))}), "transition"),
        (lambda h, m: m.update({"attributes_.npy": npy(np.array([0, 7]))}), "attributes_"),
        (lambda h, m: m.pop("covariances_.npy"), "covariances_"),
    ],
)
def test_an_unsound_model_is_refused(change, message, path):
    tm.save(tm.HiddenMarkovTree(2, init="fast").fit(TREE, X), path)
    repack(path, change)
    with pytest.raises(ValueError, match=f"saved.npz: .*{message}"):
        tm.load(path)


def test_other_files_are_named_as_such(path):
    with pytest.raises(FileNotFoundError):
        tm.load(path)
    np.savez(path, IMAGE)
    with pytest.raises(ValueError, match="use read_image"):
        tm.load(path)
    tm.save(TREE, path)
    repack(path, lambda h, m: None, zipfile.ZIP_DEFLATED)
    with pytest.raises(ValueError, match="must not be compressed"):
        tm.load(path)


def test_a_claimed_size_is_never_allocated(path):
    tm.save(TREE, path)
    stream = io.BytesIO()
    claim = {"descr": "<u4", "fortran_order": False, "shape": (1000, 1000, 100)}
    np.lib.format.write_array_header_1_0(stream, claim)
    repack(path, lambda h, m: m.update({"node_map.npy": stream.getvalue()}))
    tracemalloc.start()
    with pytest.raises(ValueError, match="node_map"):
        tm.load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e6


def test_the_fuzzer_finds_nothing_in_a_second():
    run = subprocess.run(
        [sys.executable, HERE / "fuzz/load.py", "1"], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    assert "No fault" in run.stdout
