//! The tree of shapes.
