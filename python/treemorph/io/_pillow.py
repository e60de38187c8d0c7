"""JPEG, GIF, BMP and WebP, through Pillow."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import (
    BmpImagePlugin,
    ExifTags,
    GifImagePlugin,
    Image,
    ImageSequence,
    JpegImagePlugin,
    WebPImagePlugin,
)

from .formats import FileProblem
from .metadata import METRES, Metadata, Opened, as_picture, from_density, picture, pixels_per_metre

# Image.open would accept any format under any name.
_FILES: dict[str, Any] = {
    "JPEG": JpegImagePlugin.JpegImageFile,
    "GIF": GifImagePlugin.GifImageFile,
    "BMP": BmpImagePlugin.BmpImageFile,
    "WebP": WebPImagePlugin.WebPImageFile,
}
_CHANNELS = {"GIF": (1, 3), "BMP": (1, 3), "WebP": (3, 4)}


@contextmanager
def open_image(path: Path, format: str, index: int | None) -> Iterator[Opened]:
    with _within_pillows_limit(), _FILES[format](path) as file:
        frames = getattr(file, "n_frames", 1)
        # Later frames may bring palettes of their own.
        is_grey = file.mode in ("1", "L") or has_grey_palette(file)
        mode = "L" if is_grey and frames == 1 else "RGB"
        mode += "A" if file.has_transparency_data else ""

        def decode() -> NDArray[Any]:
            # Pillow takes a GIF that stops between two frames for a shorter one.
            if format == "GIF" and not path.read_bytes().rstrip(b"\0\r\n").endswith(b"\0;"):
                raise EOFError("its end mark is missing")
            return np.stack([np.asarray(f.convert(mode)) for f in ImageSequence.Iterator(file)])

        metadata = picture(format, frames, file.size, len(mode), np.uint8, **stated(file))
        yield Opened(metadata, decode, orientation(file))


@contextmanager
def _within_pillows_limit() -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError:
        raise FileProblem(
            "its header claims more pixels than Pillow's limit, PIL.Image.MAX_IMAGE_PIXELS, allows"
        ) from None


def has_grey_palette(file: Image.Image) -> bool:
    """Tell, without decoding, whether the image has a palette that holds only greys."""
    if file.mode != "P" or file.palette is None:
        return False
    layout, entries = file.palette.getdata()
    colours = np.frombuffer(bytes(entries), np.uint8).reshape(-1, len(layout))[:, :3]
    return bool((colours == colours[:, :1]).all())


def stated(file: Image.Image) -> dict[str, Any]:
    """Return the pixel size and the colour profile, as fields of `Metadata`."""
    return _stated_size(file) | {"icc_profile": file.info.get("icc_profile")}


def _stated_size(file: Image.Image) -> dict[str, Any]:
    """Return the pixel size. Pillow gives it per inch, also where the file counts per metre."""
    dpi = file.info.get("dpi")
    if dpi == (1, 1):
        return {}  # What JPEG writers put when they know no size.
    if dpi is None or file.format not in ("PNG", "BMP"):
        return from_density(dpi, "inch")
    x, y = (round(count / METRES["inch"]) / 1e6 for count in dpi)
    return from_density((x, y), "um")


def orientation(file: Image.Image) -> int:
    """Return the EXIF orientation that the header states."""
    # PNG's own getexif decodes the whole image first.
    return Image.Image.getexif(file).get(ExifTags.Base.Orientation, 1)


def write(path: Path, pixels: NDArray[Any], metadata: Metadata) -> None:
    name = metadata.format
    values = as_picture(pixels, metadata, bits=8)
    if metadata.channels not in _CHANNELS[name]:
        raise FileProblem(f"{name} can't hold {metadata.channels} channel(s); write a .png")
    options: dict[str, Any] = {}
    if name == "WebP":
        options = {"lossless": True, "exact": True, "icc_profile": metadata.icc_profile}
    if name == "BMP":
        options["dpi"] = [count * METRES["inch"] for count in pixels_per_metre(metadata) or (0, 0)]
    if name == "GIF" and metadata.channels == 3:
        image = _indexed(values)
    else:
        image = Image.fromarray(values[..., 0] if values.shape[2:] == (1,) else values)
    image.save(path, name, **options)


def _indexed(rgb: NDArray[np.uint8]) -> Image.Image:
    """Build an exact palette. Pillow would choose an approximate one."""
    colours, indices = np.unique(np.ascontiguousarray(rgb).view("V3"), return_inverse=True)
    if len(colours) > 256:
        raise FileProblem(f"GIF holds 256 colours, not {len(colours)}; write a .png")
    image = Image.fromarray(indices.reshape(rgb.shape[:2]).astype(np.uint8))
    image.putpalette(colours.tobytes())
    return image
