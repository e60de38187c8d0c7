//! Linear filters on floating-point images.
