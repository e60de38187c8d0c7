//! Region merging.
