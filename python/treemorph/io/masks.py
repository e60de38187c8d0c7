"""Reading masks, however they were saved."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _validate
from .reading import read_with_metadata

_MAX_LABELS = 16


def read_mask(path: str | os.PathLike[str], *, threshold: float | None = None) -> NDArray[np.bool_]:
    """Read a mask: true where the image is bright, false where it is dark, NaN or transparent.

    Of two values, the higher is true, so 0 and 1, 0 and 255, and a palette of greys 3 and 253 all
    work. Black and white with soft edges or JPEG noise is cut half way. With up to 16 labels, all
    but 0 are true. Anything else is refused unless `threshold` is given.

    Parameters
    ----------
    path : str or path
        Any file that `read_image` takes. Of several channels, the brightest counts.
    threshold : float, optional
        Values above it are true.

    Returns
    -------
    ndarray of bool
        With the image's shape, less its channels.

    Examples
    --------
    >>> import numpy as np, pathlib, tempfile, treemorph as tm
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "mask.png")
    ...     tm.write_image(path, np.array([[3, 253, 3]], np.uint8))
    ...     tm.read_mask(path)
    array([[False,  True, False]])
    """
    if threshold is not None:
        threshold = _validate.number(threshold, "threshold")
    values, metadata = read_with_metadata(path)
    if metadata.alpha:
        colour, opacity = values[..., :-1].max(axis=-1), values[..., -1]
        # Strokes on a transparent layer are the mask, whatever their colour.
        is_layer = opacity.min() < opacity.max() and np.unique(colour[opacity > 0]).size == 1
        values = opacity if is_layer else colour * (opacity >= opacity.max() / 2)
    elif metadata.axes.endswith("C"):
        values = values.max(axis=-1)
    if threshold is None:
        threshold = _dividing_level(values, is_lossy=metadata.format == "JPEG")
    if threshold is None:
        raise ValueError(
            f"{path}: not a mask, as it has many grey levels; save it in black and white, "
            "or give read_mask a `threshold` (0 for labels)"
        )
    return values > threshold


def _dividing_level(values: NDArray[Any], *, is_lossy: bool) -> float | None:
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(levels) < 2:
        # A blank 8-bit mask may be a near-black grey, but 1 is the usual true.
        is_dark = values.dtype == np.uint8 and 1 < levels[0] < 32
        return float(levels[0]) if is_dark else 0.0
    low, high = float(levels[0]), float(levels[-1])
    if len(levels) == 2:
        return low
    shades = np.digitize(levels, [0.75 * low + 0.25 * high, 0.25 * low + 0.75 * high])
    # Faint noise on black and white also has few levels, but none of them half way.
    is_noisy = is_lossy or (1 not in shades and np.count_nonzero(shades == 2) > 1)
    if low == 0 and len(levels) <= _MAX_LABELS and (levels % 1 == 0).all() and not is_noisy:
        return 0.0
    dark, middle, bright = np.bincount(shades, counts)
    is_two_tone = middle < min(dark, bright) and middle < 0.1 * values.size
    return (low + high) / 2 if is_two_tone else None
