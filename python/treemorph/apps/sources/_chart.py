"""The finding chart."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ... import _validate

if TYPE_CHECKING:
    from astropy.table import Table
    from matplotlib.axes import Axes

ALONE, NESTED = "#0072b2", "#d55e00"
MOST_LABELS = 40
ELLIPSE_SIZE = 5
"""The ellipses' axes, in units of ``a`` and ``b``."""


def draw(significance: NDArray[Any], catalog: Table, ax: Axes | None) -> Axes:
    """Show a frame that is in units of its noise, with an ellipse on each source."""
    collections = _validate.require("matplotlib.collections", extra="astro")
    if ax is None:
        ax = _validate.require("matplotlib.pyplot", extra="astro").gca()
    palette = _validate.require("matplotlib.colors", extra="astro").to_rgba_array([ALONE, NESTED])
    stretched = np.arcsinh(significance / 2)
    ax.imshow(
        stretched, cmap="gray_r", origin="lower", vmin=-0.7, vmax=6, interpolation_stage="data"
    )
    ellipses = collections.EllipseCollection(
        *(ELLIPSE_SIZE * np.maximum(catalog[axis].value, 1.5) for axis in "ab"),
        np.degrees(catalog["theta"].value),
        units="xy",
        offsets=np.column_stack([catalog["x"], catalog["y"]]),
        offset_transform=ax.transData,
        facecolors="none",
        edgecolors=palette[(catalog["parent"].value > 0).astype(np.intp)],
        linewidths=0.6,
    )
    ax.add_collection(ellipses, autolim=False)
    for row in catalog[np.argsort(-catalog["score"])[:MOST_LABELS]]:
        place = (row["x"], row["y"])
        ax.annotate(str(row["id"]), place, (5, 5), textcoords="offset points", color=ALONE, size=7)
    ax.set(xlabel="x", ylabel="y")
    return ax
