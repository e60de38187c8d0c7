"""Recover classes that were drawn from a known hidden Markov tree (the paper's section 3.2).

Run ``python examples/simulation.py OUTPUT_FOLDER``. It needs scikit-image and matplotlib.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from skimage import data

import treemorph as tm


def true_model(separation=1.73, row=(0.90, 0.08, 0.02)):
    """Three classes in three attributes, which overlap."""
    return tm.HiddenMarkovTree.from_parameters(
        means=separation * np.eye(3),
        covariances=[np.eye(3) + r * (1 - np.eye(3)) for r in (0, 0.3, -0.2)],
        transition=[np.roll(row, k) for k in range(3)],
        root_prior=np.ones(3) / 3,
    )


def coins_tree():
    return tm.max_tree(data.coins()[:, :300])


def renamed(labels, truth):
    """Give the classes the names that agree best with the truth."""
    agreement = np.zeros((max(labels.max(), truth.max()) + 1,) * 2)
    np.add.at(agreement, (labels, truth), 1)
    return linear_sum_assignment(agreement, maximize=True)[1][labels]


def classify(tree, model, seed):
    """Draw attributes. Return them, the truth, and the labels that each method finds."""
    X, truth = model.sample(tree, seed)
    found = {
        "mixture alone": tm.HiddenMarkovTree(3, coupled=False).fit_predict(tree, X),
        "unsupervised EM": tm.HiddenMarkovTree(3).fit_predict(tree, X),
        "true parameters": model.predict(tree, X),
    }
    return X, truth, {name: renamed(labels, truth) for name, labels in found.items()}


def main(folder):
    from matplotlib.figure import Figure

    tree, model = coins_tree(), true_model()
    runs = [classify(tree, model, seed) for seed in range(10)]
    errors = {
        name: np.array([100 * np.mean(found[name] != truth) for _, truth, found in runs])
        for name in runs[0][2]
    }
    print(f"{len(tree)} nodes, {len(runs)} seeds")
    for name, error in errors.items():
        print(f"{name:>16}: {error.mean():5.2f}% of the nodes wrong")
    gap = errors["unsupervised EM"] - errors["true parameters"]
    print(f"EM less the true parameters: mean {gap.mean():.3f} point, worst {gap.max():.3f}")

    X, truth, found = runs[0]
    colours = np.array([[0.84, 0.37, 0.0], [0.0, 0.62, 0.45], [0.0, 0.45, 0.70]])
    panels = {"attributes, as RGB": np.clip((X + 1) / 4, 0, 1), "true classes": colours[truth]}
    for name in ("mixture alone", "unsupervised EM"):
        panels[f"{name}: {errors[name][0]:.1f}% wrong"] = colours[found[name]]
    figure = Figure(figsize=(11, 3.1), layout="constrained")
    for axes, (title, values) in zip(figure.subplots(1, 4), panels.items(), strict=True):
        axes.imshow(tree.reconstruct(values))
        axes.set_title(title, fontsize=11)
        axes.set_axis_off()
    Path(folder).mkdir(parents=True, exist_ok=True)
    figure.savefig(Path(folder) / "simulation.jpg", dpi=90)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else ".")
