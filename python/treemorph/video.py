"""Video files, frame by frame. Needs the ``video`` extra (PyAV)."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _validate
from .io import replacing

__all__ = ["frame_rate", "read_frames", "writing"]

# The layout of a frame in memory, and the one that keeps it exact in the file.
_FORMATS = {"uint8": ("rgb24", "bgr0"), "uint16": ("rgb48le", "gbrp16le")}
_USUAL_RATE = 25


def read_frames(path: str | os.PathLike[str]) -> Iterator[NDArray[Any]]:
    """Yield a video's frames, upright and in RGB: uint8, or uint16 if it has more than 8 bits.

    Examples
    --------
    >>> import numpy as np, pathlib, tempfile, treemorph as tm
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "clip.mkv")
    ...     with tm.video.writing(path, rate=30) as write:
    ...         write(np.full((4, 6, 3), 200, np.uint8))
    ...     [frame.shape for frame in tm.video.read_frames(path)]
    [(4, 6, 3)]
    """
    with _opened(path) as stream:
        for frame in stream.container.decode(stream):
            deep = frame.format.components[0].bits > 8
            pixels = frame.to_ndarray(format=_FORMATS["uint16" if deep else "uint8"][0])
            yield np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))


def frame_rate(path: str | os.PathLike[str]) -> Fraction:
    """Return a video's mean number of frames per second."""
    with _opened(path) as stream:
        return Fraction(stream.average_rate or stream.guessed_rate or _USUAL_RATE)


@contextmanager
def writing(
    path: str | os.PathLike[str], rate: float | Fraction = _USUAL_RATE
) -> Iterator[Callable[[ArrayLike], None]]:
    """Give a function that adds a grey or RGB frame, of uint8 or uint16, to a ``.mkv`` file.

    The codec is FFV1, which is lossless, so flat regions stay flat. The file appears when the block
    ends well.
    """
    av = _validate.require("av", extra="video")
    if Path(path).suffix.lower() != ".mkv":
        raise ValueError(f"`path` must end in .mkv, which holds lossless video, got {path}")
    if _validate.number(rate, "rate", minimum=1e-3) > 1000:
        raise ValueError(f"`rate` must be at most 1000 frames per second, got {rate}")
    layouts: list[tuple[tuple[int, ...], str]] = []

    with (
        replacing(Path(path)) as draft,
        draft.open("wb") as file,
        av.open(file, "w", format="matroska") as container,
    ):
        stream = container.add_stream("ffv1", rate=Fraction(rate).limit_denominator(1001))

        def write(frame: ArrayLike) -> None:
            pixels = _rgb(frame)
            in_memory, in_file = _FORMATS[pixels.dtype.name]
            layout = pixels.shape, pixels.dtype.name
            if not layouts:
                layouts.append(layout)
                codec = stream.codec_context
                codec.height, codec.width, codec.pix_fmt = *pixels.shape[:2], in_file
            if layout != layouts[0]:
                raise ValueError(f"`frame` must be like the first, {layouts[0]}, got {layout}")
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format=in_memory)))

        yield write
        if not layouts:
            raise ValueError(f"{path}: a video needs at least one frame")
        container.mux(stream.encode())


def _rgb(frame: ArrayLike) -> NDArray[Any]:
    pixels = _validate.real_array(frame, "frame")
    if pixels.ndim == 2:
        pixels = np.dstack([pixels] * 3)
    if pixels.shape[2:] != (3,) or pixels.size == 0 or pixels.dtype.name not in _FORMATS:
        raise ValueError(
            f"`frame` must be a grey or RGB image of uint8 or uint16, got {pixels.dtype} of shape "
            f"{pixels.shape}"
        )
    return pixels


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[Any]:
    av = _validate.require("av", extra="video")
    # FFmpeg would take a name such as "rtp:1.mp4" for an address, and a playlist can hold some.
    with Path(path).open("rb") as file:
        try:
            with av.open(file, "r", options={"protocol_whitelist": "file"}) as container:
                if not container.streams.video:
                    raise ValueError(f"{path}: it holds no video")
                yield container.streams.video[0]
        except av.FFmpegError as error:
            raise ValueError(f"{path}: not a readable video ({error.strerror})") from error
