"""Fitting the default operator."""

from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ._lessons import Lesson, Lessons
from ._network import Examples, Network, by_one_feature, fit_network, joined, summed, with_bias

MEMBERS = 12
LATE_FITS = 3
DECAY = {"local": 4e-4, "early": 6e-3, "late": 4e-3}
MOST_EXAMPLES = 160_000
"""In one round, over all images."""
WARD_COST, COMMITTEE_LOG_ODDS = 0, -1
"""The features that order merges until there is a network to do so."""


class Networks(NamedTuple):
    """All the fitted numbers. The core's ``LearnedMerger`` says what each network does."""

    local: Network
    early: Network
    committee: NDArray[np.float32]
    late: Network
    object: Network | None = None

    def to_core(self, min_area: int | None, bias: float = 0.0) -> _core.Merger:
        """Return the operator, with ``bias`` added to the log-odds of every merge."""
        for name, network in zip(self._fields, self, strict=True):
            if network is not None or name != "object":
                _check(network, name)
        return _core.Merger.learned(
            self.local,
            with_bias(self.early, bias),
            list(self.committee),
            with_bias(self.late, bias),
            self.object,
            min_area,
        )


def _check(network: object, name: str) -> None:
    """Refuse an array of the wrong kind, as from a damaged file. The core checks its values."""
    attribute, ndim = ("committee_", 3) if name == "committee" else (f"{name}_network_", 2)
    if not (
        isinstance(network, np.ndarray)
        and (network.dtype, network.ndim) == (np.float32, ndim)
        and network.shape[-2] > 0
        and network.shape[-1] > 2
    ):
        raise ValueError(f"`{attribute}` must be a {ndim}-D array of float32, with a row per unit")


def pretrained_networks() -> Networks:
    """Read the numbers that come with the package."""
    with (files(__package__) / "pretrained.npz").open("rb") as file, np.load(file) as arrays:
        return Networks(*(arrays[name] for name in ("local", "early", "committee", "late")))


def fit_to_segments(
    lessons: Lessons, min_area: int | None, seed: int, start: Networks | None
) -> Networks:
    """Fit each network in turn, on the pairs that those before it bring about.

    With a ``start``, what the lessons don't speak of stays as it is there.
    """
    random = np.random.default_rng(seed)
    by_ward = by_one_feature(_core.Merger.FEATURES, WARD_COST)
    by_committee = by_one_feature(_core.Merger.FEATURES, COMMITTEE_LOG_ODDS)
    networks = start or Networks(by_ward, by_ward, by_ward[np.newaxis], by_committee)
    per_image = max(MOST_EXAMPLES // len(lessons), 1)

    def collect(stage: str) -> list[Examples]:
        merger = networks.to_core(min_area)

        def examples(lesson: Lesson, own_random: np.random.Generator) -> Examples:
            found = merger.examples(lesson.picture.input(1), lesson.annotations, stage)
            return Examples(*found).thinned(per_image, own_random)

        parts = lessons.map(examples, int(random.integers(2**63)))
        return [part.weighted(weight) for part, weight in zip(parts, lessons.weights, strict=True)]

    def fit(parts: list[Examples], stage: str, share: float = 1.0) -> Network:
        examples = joined(parts)
        if len(examples.targets) == 0:
            raise ValueError("`images` has no two adjacent, annotated regions to learn from")
        return fit_network(
            examples,
            random,
            decay=DECAY[stage],
            steps=1500 if start is None else 500,
            start=getattr(start, stage, None),
            share_of_features=share,
        )

    networks = networks._replace(local=fit(collect("local"), "local"))
    networks = networks._replace(early=fit(collect("early"), "early"))
    parts = collect("early")
    # Members differ in how they weigh the images, and in which features they see.
    members = [
        fit([part.weighted(random.exponential()) for part in parts], "early", share=0.7)
        for _ in range(MEMBERS)
    ]
    networks = networks._replace(early=fit(parts, "early"), committee=np.stack(members))
    parts = collect("late")
    networks = networks._replace(late=fit(parts, "late"))
    parts += collect("late")
    late = summed([fit(parts, "late") for _ in range(LATE_FITS)], 1 / LATE_FITS)
    return networks._replace(late=late)


def fit_to_masks(lessons: Lessons, min_area: int | None, seed: int, start: Networks) -> Networks:
    """Add how the object looks to ``start``. A mask says nothing of other contours."""
    per_image = max(MOST_EXAMPLES // len(lessons), 1)

    def examples(lesson: Lesson, random: np.random.Generator) -> Examples:
        found = _core.appearance_examples(lesson.picture.input(1), lesson.annotations > 0, min_area)
        return Examples(*found).thinned(per_image, random)

    regions = joined(list(lessons.map(examples, seed)))
    appearance = fit_network(regions, np.random.default_rng(seed), decay=1e-3, steps=800)
    return start._replace(object=appearance)
