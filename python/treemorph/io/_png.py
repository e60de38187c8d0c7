"""PNG. Pillow reads the header; imagecodecs does the pixels, as it keeps 16-bit colour."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import PngImagePlugin

from ._pillow import has_grey_palette, orientation, stated
from .metadata import Metadata, Opened, as_picture, picture, pixels_per_metre

# The signature and the IHDR chunk have a fixed layout.
_BIT_DEPTH, _COLOUR_TYPE, _HEADER_END = 24, 25, 33
_HAS_COLOUR = 2


@contextmanager
def open_image(path: Path, format: str, index: int | None) -> Iterator[Opened]:
    with path.open("rb") as stream:
        header = stream.read(_HEADER_END)
    with PngImagePlugin.PngImageFile(path) as file:
        frames = file.n_frames - bool(file.default_image)
        grey_palette = has_grey_palette(file)
        colours = 3 if header[_COLOUR_TYPE] & _HAS_COLOUR and not grey_palette else 1
        channels = colours + file.has_transparency_data
        dtype = np.uint16 if header[_BIT_DEPTH] == 16 else np.uint8

        def decode() -> NDArray[Any]:
            if frames > 1:
                # A picture for viewers that can't animate may come before the frames.
                pixels = imagecodecs.apng_decode(path.read_bytes())[-frames:]
            else:
                pixels = imagecodecs.png_decode(path.read_bytes())
            return pixels[..., 2:] if grey_palette else pixels

        metadata = picture(format, frames, file.size, channels, dtype, **stated(file))
        yield Opened(metadata, decode, orientation(file))


def write(path: Path, pixels: NDArray[Any], metadata: Metadata) -> None:
    values = as_picture(pixels, metadata, bits=16)
    density = pixels_per_metre(metadata)
    # Trying every filter on each row takes twice as long, for files of the same size.
    encoded = imagecodecs.png_encode(values, level=2, filter=imagecodecs.PNG.FILTER.UP)
    with path.open("wb") as stream:
        stream.write(encoded[:_HEADER_END])
        if density is not None:
            PngImagePlugin.putchunk(stream, b"pHYs", struct.pack(">IIB", *density, 1))
        profile = metadata.icc_profile
        # Pillow refuses to open a file with a larger one.
        if profile is not None and len(profile) < PngImagePlugin.MAX_TEXT_CHUNK:
            PngImagePlugin.putchunk(stream, b"iCCP", b"ICC profile\0\0" + zlib.compress(profile))
        stream.write(encoded[_HEADER_END:])
