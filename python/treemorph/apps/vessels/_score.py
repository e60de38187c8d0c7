"""Comparing vessels with a truth, in figures and in pictures."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ... import _validate
from ._measure import mask_and_field
from ._photograph import on_byte_scale, split_channels
from ._segment import Vessels

# By 2 * found + true: true negative, false negative, false positive, true positive.
ERROR_COLOURS = np.array([[255, 255, 255], [255, 0, 0], [0, 0, 255], [0, 0, 0]], np.uint8)
OVERLAY_COLOUR = (0, 255, 200)


def score_vessels(
    vessels: Vessels | ArrayLike, truth: ArrayLike, valid: ArrayLike | None = None
) -> dict[str, float | None]:
    """Score vessels against a truth, within the field of view.

    Parameters
    ----------
    vessels : Vessels or array_like of bool
        The result of `segment_vessels`, or a mask.
    truth : array_like of bool
    valid : array_like of bool, optional
        The pixels to score. By default the result's field of view, or all of a mask.

    Returns
    -------
    dict
        "tpr", "tnr" and "accuracy" as in Perret and Collet, "f1", and for a result "auc", the area
        under the ROC curve of its probability. A score that would be 0 / 0 is None.

    Examples
    --------
    >>> from treemorph.apps.vessels import score_vessels
    >>> score_vessels([[1, 1, 0, 0]], [[1, 0, 0, 0]])["accuracy"]
    0.75
    """
    outcomes, field = _outcomes(vessels, truth, valid)
    outcomes = outcomes[field]
    tn, fn, fp, tp = np.bincount(outcomes, minlength=4).tolist()
    ratios = {
        "tpr": (tp, tp + fn),
        "tnr": (tn, tn + fp),
        "accuracy": (tp + tn, len(outcomes)),
        "f1": (2 * tp, 2 * tp + fp + fn),
    }
    if isinstance(vessels, Vessels):
        probability, true = vessels.probability[field], outcomes % 2 == 1
        ground, found = np.sort(probability[~true]), np.sort(probability[true])
        # The share of vessel-ground pairs in the right order; a tie counts half.
        wins = sum(int(np.searchsorted(ground, found, side).sum()) for side in ("left", "right"))
        ratios["auc"] = (wins, 2 * len(ground) * len(found))
    return {name: part / whole if whole else None for name, (part, whole) in ratios.items()}


def error_picture(
    vessels: Vessels | ArrayLike, truth: ArrayLike, valid: ArrayLike | None = None
) -> NDArray[np.uint8]:
    """Return the paper's RGB picture of the errors; the arguments are those of `score_vessels`.

    Found vessels are black, false ones blue and missed ones red, on white.
    """
    return ERROR_COLOURS[_outcomes(vessels, truth, valid)[0]]


def overlay(rgb: ArrayLike, vessels: Vessels | ArrayLike) -> NDArray[np.uint8]:
    """Return the photograph in 8-bit RGB, with the vessels tinted."""
    mask, _ = mask_and_field(vessels, None)
    pixels = _validate.real_array(rgb, "rgb")
    if pixels.shape[:2] != mask.shape or pixels.shape[2:] not in ((), (1,), (2,), (3,), (4,)):
        raise ValueError(f"`rgb` must be a photograph of shape {mask.shape}, got {pixels.shape}")
    picture = np.empty((*mask.shape, 3), np.uint8)
    picture[:] = np.dstack(on_byte_scale(*split_channels(pixels)))
    picture[mask] = 0.3 * picture[mask] + 0.7 * np.array(OVERLAY_COLOUR)
    return picture


def _outcomes(
    vessels: Vessels | ArrayLike, truth: ArrayLike, valid: ArrayLike | None
) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    mask, field = mask_and_field(vessels, valid)
    true = _validate.booleans(truth, "truth", mask.shape) & field
    return 2 * mask.astype(np.uint8) + true, field
