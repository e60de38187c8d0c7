"""Fitting the operator as published (section 5 of the paper)."""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from .. import _core
from ._lessons import Lesson, Lessons

Mixture = tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]
"""Weights, means and covariances."""

MOST_PAIRS = 12_000
"""In each class."""
MOST_COMPONENTS = 10
TAIL_WEIGHT = 1e-3
RESOLUTION = 1 / 255
"""The narrowest Gaussian's deviation, as a share of the range of values."""


class Densities(NamedTuple):
    """What the paper's operator learns."""

    same: Mixture
    different: Mixture
    share_same: float
    """The maximum-likelihood prior."""
    magnitude: float
    """The largest absolute value in the training images."""
    dtype: str
    """That of the first training image."""


def fit_densities(
    lessons: Lessons, window: float, median: bool, min_area: int | None, seed: int
) -> Densities:
    """Fit one mixture to differences of colour within segments, and one to those between them."""
    per_image = -(-MOST_PAIRS // len(lessons))

    def pairs(
        lesson: Lesson, random: np.random.Generator
    ) -> tuple[NDArray[np.float64], NDArray[np.float64], list[float], str]:
        picture = lesson.picture
        differences, together = _core.window_pairs(
            picture.input(1), lesson.annotations, window, median, min_area
        )
        same = random.random(len(together)) < together
        values = picture.pixels[picture.counted()]
        return (
            random.permutation(differences[same])[:per_image].copy(),
            random.permutation(differences[~same])[:per_image].copy(),
            [same.sum(), len(same), float(values.min()), float(values.max())],
            values.dtype.name,
        )

    same, different, tallies, dtypes = zip(*lessons.map(pairs, seed), strict=True)
    if len({part.shape[1] for part in same}) > 1:
        raise ValueError("`images` must all have the same number of channels")
    if not sum(map(len, different)):
        raise ValueError(
            "`annotations` separates no two regions of the image; mark a larger object, "
            "or lower `min_area`"
        )
    n_same, n_pairs, lows, highs = np.array(tallies).T
    span, channels = highs.max() - lows.min(), same[0].shape[1]
    # The pixels of a flat zone belong together, so there is always a pair with no difference.
    within = _fit_by_description_length(
        np.concatenate([*same, np.zeros((1, channels))]), span, seed
    )
    weights, means, covariances = _fit_by_description_length(np.concatenate(different), span, seed)
    # Without one wide part, colours further apart than any in training could merge.
    between = (
        np.append(weights * (1 - TAIL_WEIGHT), TAIL_WEIGHT),
        np.concatenate([means, np.zeros((1, channels))]),
        np.concatenate([covariances, [np.eye(channels) * span**2 * channels]]),
    )
    share_same = (n_same.sum() + 1) / (n_pairs.sum() + 2)
    magnitude = float(np.abs([lows, highs]).max())
    return Densities(within, between, float(share_same), magnitude, dtypes[0])


def _fit_by_description_length(points: NDArray[np.float64], span: float, seed: int) -> Mixture:
    """Equation 10. The Bayesian information criterion is -2 times its score."""
    points = np.resize(points / span, (max(len(points), 2), points.shape[1]))
    best, least = None, np.inf
    # k-means hangs in a forked child unless OpenMP keeps to one thread.
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        for size in range(1, min(MOST_COMPONENTS, len(points) // 2) + 1):
            mixture = GaussianMixture(size, reg_covar=RESOLUTION**2, random_state=seed % 2**32)
            length = mixture.fit(points).bic(points)
            if length < least:
                best, least = mixture, length
            elif best is not None and size >= best.n_components + 2:
                break
    assert best is not None
    return best.weights_, best.means_ * span, best.covariances_ * span**2
