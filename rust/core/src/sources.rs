//! Astronomical source detection.
