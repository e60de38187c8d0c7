//! The quadtree.
