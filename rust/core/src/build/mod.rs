//! From an image to a tree.

pub mod alpha;
pub mod component;
pub mod graph;
pub mod quadtree;
pub mod shapes;

pub use component::{max_tree, min_tree};
