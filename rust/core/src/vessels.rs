//! Retinal vessel segmentation.
