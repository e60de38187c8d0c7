"""TIFF, with its ImageJ and OME dialects, through tifffile."""

import math
import operator
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT

from .._validate import looks_like_colour
from ._tiff_writing import write as write
from .formats import FileProblem
from .metadata import METRES, Metadata, Opened, from_density, pixel_size

_UNITS = {
    RESUNIT.INCH: "inch",
    RESUNIT.CENTIMETER: "cm",
    RESUNIT.MILLIMETER: "mm",
    RESUNIT.MICROMETER: "um",
}
_IMAGEJ_KEPT = ("finterval", "tunit", "fps", "Info", "Labels", "LUTs", "mode")
_OPACITY = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.PALETTE, PHOTOMETRIC.CFA)
_VITAL_TAGS = (258, 270, 320, 339)  # Bits per sample, description, palette and sample format.
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)


@contextmanager
def open_image(path: Path, format: str, index: int | None) -> Iterator[Opened]:
    with tifffile.TiffFile(path) as file:
        chosen = _choose_series(file, index)
        series, page = chosen[0], chosen[0].keyframe
        # A stack that was saved a page at a time is a series per page.
        stored = ("R" if file.is_ome else "I") + series.axes
        if stored.endswith("QYX") and looks_like_colour(series.shape[-3:]):
            stored = stored[:-3] + "YXC"  # A bare array, for which tifffile had no names.
        lengths = (len(chosen), *_own_shape(file, series))
        kept = [i for i, axis in enumerate(stored) if lengths[i] > 1 or axis in "YX"]
        bands = [i for i in kept if stored[i] in "CS"]
        grid = [i for i in kept if i not in bands]
        axes = "".join(stored[i] if stored[i] in "RTZYX" else "I" for i in grid)

        palette = _palette(file, page)
        is_cmyk = page.photometric == PHOTOMETRIC.SEPARATED and page.samplesperpixel == 4
        is_rgb = page.photometric == PHOTOMETRIC.RGB or (
            page.photometric == PHOTOMETRIC.YCBCR and page.compression in _JPEG
        )
        if not (is_rgb or is_cmyk or page.photometric in _GREY):
            name = PHOTOMETRIC(page.photometric).name
            raise FileProblem(f"its colours are {name}; save it as RGB or grey")
        samples = math.prod(lengths[i] for i in bands)
        channels = samples * (1 if palette is None else palette.shape[1]) - is_cmyk

        def decode() -> NDArray[Any]:
            _check_complete(file, chosen)
            pixels = np.empty(lengths, series.dtype)
            for part, out in zip(chosen, pixels, strict=True):
                if out.shape == part.shape:
                    part.asarray(out=out)
                else:
                    out.flat = np.stack([own.asarray() for own in part if _is_in(file, own)])
            pixels = np.moveaxis(pixels, bands, range(-len(bands), 0))
            if palette is not None:
                return palette[pixels]
            return _from_cmyk(pixels) if is_cmyk else _black_at_zero(pixels, page)

        imagej = file.imagej_metadata or {}
        metadata = Metadata(
            format,
            tuple(lengths[i] for i in grid) + (channels,) * (channels > 1),
            np.dtype(series.dtype if palette is None else palette.dtype),
            axes + "C" * (channels > 1),
            rgb=channels in (3, 4) and (is_rgb or is_cmyk or channels > samples),
            alpha=channels in (2, 4) and any(kind in _OPACITY for kind in page.extrasamples[-1:]),
            header={key: imagej[key] for key in _IMAGEJ_KEPT if key in imagej} or None,
            icc_profile=page.iccprofile,
            **_pixel_size(file, series, "Z" in axes),
        )
        yield Opened(metadata, decode, page.tags.valueof("Orientation", 1))


def _choose_series(file: Any, index: int | None) -> list[Any]:
    every = [series for series in file.series if _own_shape(file, series)]
    if not every:
        raise EOFError("no page found")
    if index is not None:
        if index >= len(every):
            raise FileProblem(f"`index` is {index}, but it holds {len(every)} image(s)")
        return [every[index]]
    full = [series for series in every if not series.keyframe.is_reduced] or every
    if len({(_own_shape(file, series), series.dtype) for series in full}) > 1:
        shapes = ", ".join(f"{series.shape} {series.dtype}" for series in every[:4])
        raise FileProblem(f"it holds unlike images ({shapes}); pick one with `index`")
    return full


def _own_shape(file: Any, series: Any) -> tuple[int, ...]:
    """Return the shape of a series' planes in this file, or () if there are none.

    Microscopes split a dataset into a file per channel or position, each with the header of the
    whole. A batch over their folder must see each plane once.
    """
    if series.kind not in ("ome", "mmstack"):
        return series.shape
    own = np.array([_is_in(file, page) for page in series])
    if own.all() or not own.any():
        return series.shape if own.all() else ()
    stacked = series.ndim - series.keyframe.ndim
    counts = [len(set(found)) for found in np.nonzero(own.reshape(series.shape[:stacked]))]
    if math.prod(counts) != own.sum():
        raise EOFError("planes are missing")
    return (*counts, *series.shape[stacked:])


def _is_in(file: Any, page: Any) -> bool:
    return page is not None and page.parent is file


def _check_complete(file: Any, chosen: list[Any]) -> None:
    """Refuse a cut-off file, of which tifffile would return the first planes, or zeros."""
    handle, layout = file.filehandle, file.tiff

    def number(offset: int, code: str) -> int:
        handle.seek(offset)
        return struct.unpack(code, handle.read(struct.calcsize(code)))[0]

    def entries(page: Any) -> range:
        start = page.offset + layout.tagnosize
        return range(
            start, start + number(page.offset, layout.tagnoformat) * layout.tagsize, layout.tagsize
        )

    first, last = file.pages.first, file.pages[-1]
    # ScanImage's frames are worked out by tifffile, and have no offset.
    if last.offset and number(entries(last).stop, layout.offsetformat) != 0:
        raise EOFError("its last pages are missing")
    # Some writers put these tags' values last, and tifffile skips a tag that it can't read.
    for code in (number(entry, f"{file.byteorder}H") for entry in entries(first)):
        if code in _VITAL_TAGS and code not in first.tags:
            raise EOFError(f"its {tifffile.TIFF.TAGS[code]} is missing")
    if file.is_imagej and chosen[0].kind == "generic":
        raise EOFError("it has fewer planes than its ImageJ header says")
    for series in chosen:
        if series.kind in ("imagej", "shaped") and series.dataoffset is not None:
            continue  # One block, whose length tifffile checks.
        for page in (page for page in series if _is_in(file, page)):
            if max(map(operator.add, page.dataoffsets, page.databytecounts)) > handle.size:
                raise EOFError("the pixels run past its end")


def _palette(file: Any, page: Any) -> NDArray[Any] | None:
    """Return a row of colours, or one grey, per index."""
    # ImageJ stores the lookup table that it displays measurements through as a palette.
    if page.photometric != PHOTOMETRIC.PALETTE or file.is_imagej:
        return None
    if page.samplesperpixel > 1:
        raise FileProblem("it has both a palette and extra channels; save it as RGB or grey")
    colours = page.colormap.T
    if (colours == colours[:, :1]).all():
        colours = colours[:, :1]
    # The entries have 16 bits, and writers widen 8-bit colours in three ways.
    for factor in (1, 257, 256):
        if not (colours % factor).any() and colours.max() // factor < 256:
            return (colours // factor).astype(np.uint8)
    return colours


def _black_at_zero(pixels: NDArray[Any], page: Any) -> NDArray[Any]:
    # Without the tag tifffile assumes white, and floats have no white to count down from.
    is_inverted = page.tags.valueof("PhotometricInterpretation") == PHOTOMETRIC.MINISWHITE
    if not is_inverted or pixels.dtype.kind == "f":
        return pixels
    grey = pixels[..., :1] if page.extrasamples else pixels
    grey[...] = (2**page.bitspersample - 1) - grey if grey.dtype.kind == "u" else ~grey
    return pixels


def _from_cmyk(inks: NDArray[Any]) -> NDArray[Any]:
    white = np.iinfo(inks.dtype).max
    return np.rint((white - inks[..., :3]) * (1 - inks[..., 3:] / white))


def _pixel_size(file: Any, series: Any, has_depth: bool) -> dict[str, Any]:
    page, position = series.keyframe, file.series.index(series)
    if series.kind == "ome":
        stated = ElementTree.fromstring(file.ome_metadata).findall(".//{*}Pixels")[position].attrib
        names = [f"PhysicalSize{axis}" for axis in "ZYX"[not has_depth :]]
        sizes = [
            pixel_size((float(stated[name]),), stated.get(f"{name}Unit", "um"))
            for name in names
            if name in stated
        ]
        if len(sizes) >= 2 and all(sizes):
            return _in_one_unit([(size["spacing"][0], size["unit"]) for size in sizes])
    if series.kind == "shaped":
        stated = file.shaped_metadata[position]
        if isinstance(stated.get("spacing"), list):
            return pixel_size(tuple(stated["spacing"]), stated.get("unit"))
    stated = file.imagej_metadata or {}
    density = page.resolution if "XResolution" in page.tags else None
    # ImageJ spells characters beyond ASCII as escapes.
    unit, depth_unit = (
        str(stated.get(key, "")).encode("raw_unicode_escape").decode("unicode_escape")
        for key in ("unit", "zunit")
    )
    size = from_density(density, unit or _UNITS.get(page.resolutionunit))
    if size and has_depth and file.is_imagej:
        # ImageJ leaves out a depth of 1.
        depth = pixel_size((abs(stated.get("spacing", 1)),), depth_unit or size["unit"])
        if depth:
            steps = [(step, size["unit"]) for step in size["spacing"]]
            return _in_one_unit([(depth["spacing"][0], depth["unit"]), *steps])
    return size


def _in_one_unit(steps: list[tuple[float, str]]) -> dict[str, Any]:
    target = steps[-1][1]
    if any(unit != target and not {unit, target} <= METRES.keys() for _, unit in steps):
        return {}
    spacing = [
        step if unit == target else step * METRES[unit] / METRES[target] for step, unit in steps
    ]
    return pixel_size(tuple(spacing), target)
