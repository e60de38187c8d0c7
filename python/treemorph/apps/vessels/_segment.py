"""Vessel segmentation: enhance, build the max-tree, classify its nodes."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ... import _core, _validate
from ...markov import HiddenMarkovTree
from ...tree import Tree
from ._classify import classify_evidence, classify_top_hat
from ._photograph import MARGIN, Frame, Photograph, extent

# How far, as a factor, a field may be from the working size before it is resampled. The paper
# takes both of its data sets as they are.
SIZE_TOLERANCE = {"lines": 1.05, "paper": 1.35}
MAX_DETAIL = 2


@dataclass(frozen=True, eq=False, repr=False)
class Vessels:
    """What `segment_vessels` found. The images have the photograph's height and width."""

    mask: NDArray[np.bool_]
    """True where `probability` is over one half."""
    probability: NDArray[np.float64]
    """The posterior probability of a vessel; 0 outside `valid`."""
    valid: NDArray[np.bool_]
    """The field of view, as given or as found."""
    tree: Tree
    """The max-tree that was classified. It covers the field of view, which may be resampled."""
    model: HiddenMarkovTree | None
    """The fitted model, whose class 1 is vessel; None if the picture shows no vessels."""

    @property
    def density(self) -> float:
        """The share of the field of view that vessels cover."""
        return float(np.count_nonzero(self.mask) / np.count_nonzero(self.valid))

    def __repr__(self) -> str:
        height, width = self.mask.shape
        return f"<vessels on {height} x {width} pixels, {self.density:.1%} of the field of view>"


def segment_vessels(
    rgb: ArrayLike,
    valid: ArrayLike | None = None,
    n_jobs: int | None = None,
    *,
    method: str = "lines",
    bright: bool = False,
    field_diameter: float | None = None,
    coupled: bool = True,
) -> Vessels:
    """Find the vessels in a fundus photograph, with a hidden Markov tree fitted to it alone.

    Parameters
    ----------
    rgb : array_like of shape (height, width) or (height, width, channels)
        Colour or grey, with or without alpha, of any size and dtype. Vessels are read from the
        green channel. NaN, masked and transparent pixels don't count.
    valid : array_like of bool, optional
        The field of view, or the part of it to look at. By default it is found.
    n_jobs : int, optional
        Threads; by default all cores.
    method : {"lines", "paper"}
        "lines" enhances lines with oriented filters before it builds the tree. "paper" is the
        recipe of Perret and Collet, section 5.3.
    bright : bool
        True if vessels are brighter than the retina, as in angiography.
    field_diameter : float, optional
        The width in pixels of a field of about 45 degrees, which sets the scale of the filters. By
        default it is measured. Give it for a crop, a montage or a wide-field picture.
    coupled : bool
        False turns the Markov coupling off, which leaves a plain mixture.

    Returns
    -------
    Vessels
        With ``mask``, ``probability``, ``valid`` and ``density``.

    Examples
    --------
    >>> import numpy as np
    >>> import treemorph as tm
    >>> y, x = np.mgrid[:200, :300]
    >>> drawn = abs(y - 100 - 40 * np.sin(x / 30)) < 3
    >>> green = np.random.default_rng(0).normal(np.where(drawn, 90, 120), 2)
    >>> vessels = tm.segment_vessels(green)
    >>> bool((vessels.mask == drawn).mean() > 0.98)
    True
    """
    threads = _validate.threads(n_jobs)
    paper = _validate.choice(method, "method", SIZE_TOLERANCE) == "paper"
    if field_diameter is not None:
        field_diameter = _validate.number(field_diameter, "field_diameter", minimum=32)
        if math.isinf(field_diameter):
            raise ValueError("`field_diameter` must be finite")
    photograph = Photograph.of(rgb, valid, threads)
    # A picture without a surround may be a crop, whose vessels must not be enlarged.
    diameter = (
        field_diameter or photograph.diameter or max(extent(photograph.field), _core.FIELD_DIAMETER)
    )
    zoom = _core.FIELD_DIAMETER / diameter
    if max(zoom, 1 / zoom) <= SIZE_TOLERANCE[method]:
        zoom = 1
    region = photograph.field if paper else photograph.lit
    frame = Frame.around(region, zoom, threads)
    green, field = frame.take(photograph.green, region)

    # Where a round field touches the picture's border, a sliver of surround may lie unnoticed.
    border = 0 if paper or photograph.diameter is None else MARGIN
    enhanced = _core.enhance_vessels(
        np.pad(green, border), np.pad(field, border), bool(bright), paper, threads
    )[border : border + field.shape[0], border : border + field.shape[1]]
    if paper:
        found = classify_top_hat(enhanced, bool(coupled), threads)
    else:
        # On a large photograph, a finer tree places the walls between the working pixels.
        detail = min(max(1 / zoom, 1), MAX_DETAIL)
        shape = tuple(round(length * detail) for length in field.shape)
        enhanced, field = frame.resize(enhanced, shape), frame.resize(field, shape) > 0.5
        found = classify_evidence(enhanced, field, detail, bool(coupled), threads)
    probability = frame.restore(found.probability, region)
    return Vessels(probability > 0.5, probability, photograph.field, found.tree, found.model)
