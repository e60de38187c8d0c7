//! Measurements of every node of a tree.
