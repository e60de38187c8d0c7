"""Drawn vessels, whose place and size are known."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree


def stroke(shape, points, width):
    """The pixels within ``width / 2`` of a densely sampled curve of (y, x) points."""
    pixels = np.indices(shape).reshape(2, -1).T
    distance, _ = KDTree(points).query(pixels, distance_upper_bound=width)
    return (distance < width / 2).reshape(shape)


def fundus(seed=0):
    """Return an 8-bit photograph with a field 540 pixels across, that field, and its vessels."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[-285:285, -290:290]
    field = np.hypot(y, x) < 270
    radius, angle = np.hypot(y, x + 180), np.arctan2(y, x + 180)
    vessels = np.zeros_like(field)
    for heading in np.linspace(-1.5, 1.5, 13):
        course = heading + np.sin(radius / 25 + rng.uniform(0, 6)) * 7 / (radius + 30)
        vessels |= abs(angle - course) * radius < rng.uniform(2.5, 4.5) - radius / 300
    vessels &= field & (radius > 25)
    light = np.exp(-(x**2 + y**2) / 400**2) * field
    green = ndimage.gaussian_filter(110 * light * (1 - 0.2 * vessels), 0.7)
    rgb = green[..., None] * [1.9, 1, 0.4] + rng.normal(6, 1.5, (*field.shape, 3))
    return rgb.clip(0, 255).astype(np.uint8), field, vessels


def f1(found, truth):
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())
