"""Retinal vessels: segmentation without labels, measurements, and scores against a truth."""

from ._measure import VesselMeasures, measure_vessels
from ._photograph import find_field_of_view
from ._score import error_picture, overlay, score_vessels
from ._segment import Vessels, segment_vessels

__all__ = [
    "VesselMeasures",
    "Vessels",
    "error_picture",
    "find_field_of_view",
    "measure_vessels",
    "overlay",
    "score_vessels",
    "segment_vessels",
]
