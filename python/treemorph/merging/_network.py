"""Fitting the small networks that give log-odds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

Network = NDArray[np.float32]
"""One row per unit: its weights, its bias, and its weight in the sum. The first unit is linear."""

UNITS = 16
BATCH = 256
LEARNING_RATE = 0.01


class Examples(NamedTuple):
    """Features, the probability that each row should get, and how much it matters."""

    features: NDArray[np.float32]
    targets: NDArray[np.float32]
    weights: NDArray[np.float32]

    def weighted(self, factor: float) -> "Examples":
        """Make these examples matter ``factor`` times as much."""
        return self._replace(weights=self.weights * factor)

    def thinned(self, count: int, random: np.random.Generator) -> "Examples":
        """Draw about ``count`` rows by their weights, which then add up to about 1."""
        shares = self.weights / self.weights.sum()
        kept = random.random(len(shares)) < count * shares
        return Examples(self.features[kept], self.targets[kept], shares[kept].clip(min=1 / count))


def joined(parts: list[Examples]) -> Examples:
    """Put sets of examples end to end."""
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def by_one_feature(n_features: int, feature: int) -> Network:
    """Return a network whose log-odds fall as one feature rises."""
    units = np.zeros((1, n_features + 2), dtype=np.float32)
    units[0, :n_features][feature], units[0, -1] = -1, 1
    return units


def with_bias(network: Network, bias: float) -> Network:
    """Return a network whose log-odds are higher by ``bias``."""
    shifted = np.array(network, dtype=np.float32, order="C")
    shifted[0, -2] += bias
    return shifted


def summed(networks: list[Network], weight: float = 1.0) -> Network:
    """Return one network whose log-odds are ``weight`` times the sum of theirs."""
    linear = np.sum([network[:1] for network in networks], axis=0) * weight
    linear[:, -1] = 1
    rectified = np.concatenate([network[1:] for network in networks])
    rectified[:, -1] *= weight
    return np.concatenate([linear, rectified])


def log_odds(network: Network, features: NDArray[np.float32]) -> NDArray[np.float32]:
    """Apply a network to each row."""
    units = features @ network[:, :-2].T + network[:, -2]
    return units[:, 0] + units[:, 1:].clip(min=0) @ network[1:, -1]


def fit_network(
    examples: Examples,
    random: np.random.Generator,
    *,
    decay: float,
    steps: int,
    start: Network | None = None,
    share_of_features: float = 1.0,
) -> Network:
    """Minimise cross-entropy plus ``decay`` times half the squared weights, with Adam.

    Given a ``start``, it fits a correction to that, so the decay draws toward ``start``.
    scikit-learn's networks have neither this, the linear unit, nor targets between 0 and 1.
    """
    chances = examples.weights / examples.weights.sum(dtype=np.float64)
    chances = chances.astype(np.float64) / chances.sum(dtype=np.float64)
    rows = random.choice(len(chances), (steps, BATCH), p=chances)
    sample = examples.features[rows[:64].ravel()].astype(np.float64)
    centre, spread = sample.mean(axis=0), sample.std(axis=0)
    seen = (spread > 1e-3) & (random.random(len(spread)) < share_of_features)
    gain = seen / spread.clip(min=1e-3)
    inputs = np.ones((len(chances), len(gain) + 1), dtype=np.float32)
    inputs[:, :-1] = (examples.features - centre.astype(np.float32)) * gain.astype(np.float32)

    offsets = (
        np.zeros_like(examples.targets) if start is None else log_odds(start, examples.features)
    )

    # A network's layout, transposed: a row per feature, then the biases, then the output weights.
    state = random.normal(0, 0.5 / np.sqrt(len(gain)), (len(gain) + 2, UNITS)).astype(np.float32)
    hidden, output = state[:-1], state[-1]
    hidden[:, 0], output[:] = 0, [1, *random.normal(0, 0.2, UNITS - 1)]
    floor = np.array([-np.inf] + [0] * (UNITS - 1), dtype=np.float32)
    slope, mean, square = np.zeros((3, *state.shape), dtype=np.float32)
    for step, batch in enumerate(rows):
        seen_now = inputs[batch]
        active = np.maximum(seen_now @ hidden, floor)
        error = (expit(active @ output + offsets[batch]) - examples.targets[batch]) / BATCH
        slope[:-2] = decay * state[:-2]
        slope[-2] = 0
        slope[:-1] += seen_now.T @ ((active > floor) * error[:, None] * output)
        slope[-1, 1:] = (error @ active + decay * output)[1:]
        mean += 0.1 * (slope - mean)
        square += 0.01 * (slope * slope - square)
        rate = LEARNING_RATE * (1 - step / steps) * (1 - 0.99 ** (step + 1)) ** 0.5
        state -= rate * mean / (np.sqrt(square) + 1e-8)

    weights = state[:-2] * gain[:, None]
    fitted = np.column_stack([weights.T, state[-2] - centre @ weights, output]).astype(np.float32)
    return np.ascontiguousarray(fitted if start is None else summed([start, fitted]))
