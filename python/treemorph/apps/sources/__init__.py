"""Astronomical source detection."""

from ._catalog import Flag
from ._detect import Sources, detect_sources
from ._paper import brightness_classes, regional_maxima

__all__ = ["Flag", "Sources", "brightness_classes", "detect_sources", "regional_maxima"]
