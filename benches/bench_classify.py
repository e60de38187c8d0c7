"""The whole job, beside Higra and scikit-learn.

The peers stop at a mixture, which is only where the hidden Markov tree starts.
"""

import higra as hg
import numpy as np
from harness import Case, data_folder
from inputs import sky_frame
from skimage import data
from sklearn.mixture import GaussianMixture

import treemorph as tm

ATTRIBUTES = ["level", "hu1"]


def with_peers(image, n_classes, min_area):
    graph = hg.get_8_adjacency_implicit_graph(image.shape)
    tree, level = hg.component_tree_max_tree(graph, image)
    tree, kept = hg.simplify_tree(tree, hg.attribute_area(tree) < min_area)
    hg.CptHierarchy.link(tree, graph)
    X = np.column_stack([level[kept], hg.attribute_moment_of_inertia(tree)])[tree.num_leaves() :]
    labels = GaussianMixture(n_classes, random_state=0).fit_predict((X - X.mean(0)) / X.std(0))
    return labels[tree.parents()[: tree.num_leaves()] - tree.num_leaves()].reshape(image.shape)


def one(name, image, n_classes, min_area, target):
    return Case(
        f"classify, {n_classes} classes",
        name,
        lambda n_jobs: tm.classify(image, ATTRIBUTES, n_classes, min_area=min_area, n_jobs=n_jobs),
        {"Higra + scikit-learn": lambda: with_peers(image, n_classes, min_area)},
        target,
        image.size,
    )


def cases():
    yield one("camera, 8-bit", data.camera(), 3, 5, target=2)
    if (folder := data_folder()) is None:
        return
    yield one("SDSS frame, float32", sky_frame(), 9, 10, target=20)

    paths = sorted((folder / "retina/drive-test/images").iterdir())
    retinas = [tm.read_image(path)[..., 1].copy() for path in paths]
    yield Case(
        "classify_many, 2 classes",
        f"{len(retinas)} retinas, 8-bit",
        lambda n_jobs: tm.classify_many(retinas, ATTRIBUTES, 2, min_area=5, n_jobs=n_jobs),
        {"Higra + scikit-learn": lambda: [with_peers(image, 2, 5) for image in retinas]},
        pixels=sum(image.size for image in retinas),
    )
    for work, ours in [
        ("iter_classify", lambda *job, **options: list(tm.iter_classify(*job, **options))),
        ("fit_collection", tm.fit_collection),
    ]:
        yield Case(
            f"{work}, 2 classes",
            f"{len(retinas)} retinas, 8-bit",
            lambda n_jobs, ours=ours: ours(retinas, ATTRIBUTES, 2, min_area=5, n_jobs=n_jobs),
            target=None,
            pixels=sum(image.size for image in retinas),
        )
