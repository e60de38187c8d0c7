"""Turning a file's array into the grey images that trees take, and choosing output formats."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from ..io import Metadata

NO_DATA = "it has no data: every pixel is NaN"
_LUMA = (0.2126, 0.7152, 0.0722)  # ITU-R BT.709


def split_alpha(
    image: NDArray[Any], metadata: Metadata
) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """Return the image without opacity (2-D if one channel is left), and where it is visible."""
    if not metadata.alpha:
        return image, None
    visible = image[..., -1] > 0
    # Some programs fill an unused fourth channel with zeros.
    valid = visible if visible.any() and not visible.all() else None
    return image[..., 0] if metadata.channels == 2 else image[..., :-1], valid


def to_grey(
    image: NDArray[Any], metadata: Metadata, channel: int | None = None
) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """Return the chosen channel, or else the luma of a colour image, and where it is visible."""
    import numpy as np

    bands, valid = split_alpha(image, metadata)
    count = metadata.channels - metadata.alpha
    if channel is not None and channel >= count:
        raise ValueError(f"--channel is {channel}, but it has {count} channel(s), counted from 0")
    if count == 1:
        return bands, valid
    if channel is not None or (bands == bands[..., :1]).all():
        return bands[..., channel or 0], valid
    if not metadata.rgb:
        raise ValueError(f"it has {count} channels; pick one with --channel, counting from 0")
    luma = bands[..., :3] @ np.array(_LUMA)
    return (luma if bands.dtype.kind == "f" else np.rint(luma).astype(bands.dtype)), valid


def is_blank(grey: NDArray[Any], valid: NDArray[np.bool_] | None = None) -> bool:
    """Tell whether an image has no data, as may be so for one plane of a cube."""
    from .._validate import image

    return image(grey, valid=valid, volume=True).is_blank


def separate_images(metadata: Metadata, *, per_plane: bool) -> list[tuple[Any, ...]]:
    """Index the planes or volumes that are images by themselves, such as each time point's."""
    import numpy as np

    grid = metadata.geometry()
    stacked = grid.axes[:-2]
    depth = stacked.find("Z") if "Z" in stacked else stacked.rfind("I")
    whole = -1 if per_plane else depth
    counts = [1 if axis == whole else grid.shape[axis] for axis in range(len(stacked))]
    return [
        tuple(slice(None) if axis == whole else at for axis, at in enumerate(position))
        for position in np.ndindex(*counts)
    ]


def label_suffix(metadata: Metadata) -> str:
    """Pick a format that holds any labels of an image, along with ``metadata.geometry()``."""
    return {"FITS": ".fits", "NPY": ".npy", "NPZ": ".npy"}.get(metadata.format, ".tif")
