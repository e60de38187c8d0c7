"""Writing TIFF, in the dialect that keeps the most for the programs that users open it with."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from .formats import FileProblem
from .metadata import METRES, Metadata


def write(path: Path, pixels: NDArray[Any], metadata: Metadata) -> None:
    if pixels.ndim == 1:
        raise FileProblem("TIFF can't hold a 1-D signal; write a .npy or .fits")
    axes, spacing, unit = metadata.axes, metadata.spacing, metadata.unit
    options: dict[str, Any] = {
        "photometric": "rgb" if metadata.rgb else "minisblack",
        "iccprofile": metadata.icc_profile,
    }
    if metadata.rgb or metadata.alpha:
        axes = axes.replace("C", "S")
        extra = metadata.channels - (3 if metadata.rgb else 1)
        kind = "unassalpha" if metadata.alpha else "unspecified"
        options |= {"planarconfig": "contig", "extrasamples": [kind] * extra}
        if pixels.dtype == np.bool_:
            # tifffile garbles single bits that are interleaved.
            pixels, axes = np.moveaxis(pixels, -1, -3), axes.replace("YXS", "SYX")
            options["planarconfig"] = "separate"
    elif axes.endswith("C"):
        pixels, axes = np.moveaxis(pixels, -1, -3), axes.replace("YXC", "CYX")

    is_ome = path.name.lower().endswith((".ome.tif", ".ome.tiff"))
    is_imagej = not is_ome and _suits_imagej(pixels, axes, metadata)
    if is_ome:
        stated, axes = _ome_header(metadata), axes.replace("I", "Z")
    elif is_imagej:
        stated = dict(metadata.header or {})
        if spacing is not None:
            stated |= {"unit": unit} | ({"spacing": spacing[0]} if len(spacing) == 3 else {})
    else:
        stated = {} if spacing is None else {"spacing": spacing, "unit": unit}
    if spacing is not None:
        # The tags know inches and centimetres. ImageJ takes them in the unit of its own header.
        scale, tag = 1.0, "inch" if unit == "inch" else "none"
        if not is_imagej and unit in METRES and unit != "inch":
            scale, tag = METRES["cm"] / METRES[unit], "centimeter"
        if _fits_the_tags(step / scale for step in spacing):
            density = scale / spacing[-1], scale / spacing[-2]
            options |= {"resolution": density, "resolutionunit": tag}
    stated["axes"] = axes
    tifffile.imwrite(path, pixels, metadata=stated, ome=is_ome, imagej=is_imagej, **options)


def _fits_the_tags(spacing: Iterable[float]) -> bool:
    """Tell whether a ratio of 32-bit integers can hold each step."""
    return all(1e-9 < step < 1e9 for step in spacing)


def _suits_imagej(pixels: NDArray[Any], axes: str, metadata: Metadata) -> bool:
    """Tell whether ImageJ's dialect, from which Fiji takes axes and units, can hold the image."""
    has_types = pixels.dtype.char in ("B" if "S" in axes else "BHhf") and not metadata.alpha
    has_axes = axes == "".join(axis for axis in "TZCYXS" if axis in axes)
    spacing, unit = metadata.spacing or (), metadata.unit or ""
    # It would read a depth that we don't know as 1.
    has_size = (
        unit.isascii() and _fits_the_tags(spacing) and not ("Z" in axes and len(spacing) == 2)
    )
    is_needed = axes not in ("YX", "YXS") or unit not in ("", "inch", "cm") or metadata.header
    return bool(has_types and has_axes and has_size and is_needed)


def _ome_header(metadata: Metadata) -> dict[str, Any]:
    if metadata.dtype.name in ("int64", "uint64", "float16"):
        raise FileProblem(f"OME-TIFF can't hold {metadata.dtype} pixels; write a plain .tif")
    if "R" in metadata.axes or metadata.axes.count("I") + metadata.axes.count("Z") > 1:
        raise FileProblem(f"one OME image can't hold the axes {metadata.axes}; write a plain .tif")
    unit = {"um": "\u00b5m"}.get(metadata.unit or "", metadata.unit)
    stated: dict[str, Any] = {}
    for axis, step in zip("XYZ", reversed(metadata.spacing or ()), strict=False):
        stated |= {f"PhysicalSize{axis}": step, f"PhysicalSize{axis}Unit": unit}
    return stated
