//! The alpha-tree.
