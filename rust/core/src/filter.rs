//! From a choice of nodes back to an image.
