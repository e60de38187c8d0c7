"""Starting a fit from one of scikit-learn's Gaussian mixtures."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from .. import _core

FAR_OUTLIER = 1e3
"""In standard deviations. Beside such a node, scikit-learn's covariances can turn singular."""


def finish(start: _core.MarkovModel, sample: _core.MarkovSample, floor: float) -> _core.MarkovModel:
    """Let one ``GaussianMixture`` fit go on from the core's best mixture."""
    centre, spread = np.array(sample.standardisation()).T
    values = (sample.values().reshape(-1, len(centre)) - centre) / spread
    if len(start.classes) == 1 or np.abs(values).max() > FAR_OUTLIER:
        return start
    means, covariances, _ = map(np.array, zip(*start.classes, strict=True))
    covariances = covariances.reshape(-1, len(centre), len(centre)) / np.outer(spread, spread)
    precisions = np.linalg.inv(covariances)
    mixture = GaussianMixture(
        len(means),
        reg_covar=floor,
        weights_init=start.root_prior,
        means_init=(means - centre) / spread,
        precisions_init=(precisions + precisions.mT) / 2,
        random_state=0,
    )
    return _convert(mixture.fit(values), "gaussian", centre, spread)


def from_mixture(
    mixture: GaussianMixture, sample: _core.MarkovSample, density: str, seed: int
) -> _core.MarkovModel:
    """Take a user's mixture, and fit a copy of it if it is not fitted."""
    centre, spread = np.array(sample.standardisation()).T
    values = sample.values().reshape(-1, len(centre))
    is_fitted = hasattr(mixture, "means_")
    if is_fitted or mixture.means_init is not None or mixture.precisions_init is not None:
        # Its parameters are in the user's units.
        centre, spread = np.zeros_like(centre), np.ones_like(spread)
    if not is_fitted:
        mixture = clone(mixture)
        if mixture.random_state is None:
            mixture.set_params(random_state=seed % 2**32)
        # Its k-means would hang in a forked child with more OpenMP threads.
        with threadpool_limits(1, "openmp"):
            mixture.fit((values - centre) / spread)
    if mixture.means_.shape[1] != len(centre):
        raise ValueError(
            f"`init` was fitted on {mixture.means_.shape[1]} attributes, but `X` has {len(centre)}"
        )
    return _convert(mixture, density, centre, spread)


def _convert(
    mixture: GaussianMixture, density: str, centre: NDArray[Any], spread: NDArray[Any]
) -> _core.MarkovModel:
    n_classes, n_features = mixture.means_.shape
    covariances = np.asarray(mixture.covariances_, np.float64)
    if mixture.covariance_type in ("diag", "spherical"):
        covariances = covariances.reshape(n_classes, -1, 1) * np.eye(n_features)
    covariances = np.broadcast_to(covariances, (n_classes, n_features, n_features))
    covariances = (covariances + covariances.mT) / 2 * np.outer(spread, spread)
    classes: list[tuple[list[float], list[float], list[float]]] = [
        (mean.tolist(), covariance.ravel().tolist(), [])
        for mean, covariance in zip(mixture.means_ * spread + centre, covariances, strict=True)
    ]
    return _core.MarkovModel(density, classes, mixture.weights_.tolist(), None)
