//! Max-tree and min-tree.
