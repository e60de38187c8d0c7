"""Image files in and out, with every plane, full precision, pixel size and sky coordinates."""

from .formats import READABLE, split_name
from .masks import read_mask
from .metadata import Metadata
from .reading import MAX_PIXELS, read_image, read_metadata, read_with_metadata
from .writing import replacing, write_image

__all__ = [
    "MAX_PIXELS",
    "READABLE",
    "Metadata",
    "read_image",
    "read_mask",
    "read_metadata",
    "read_with_metadata",
    "replacing",
    "split_name",
    "write_image",
]
