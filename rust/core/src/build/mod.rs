//! From an image to a tree.

pub mod alpha;
pub mod component;
mod domain;
pub mod graph;
mod linkage;
pub mod quadtree;
pub mod shapes;
mod tiling;

pub use alpha::{Metric, alpha_tree};
pub use component::{max_tree, min_tree};
pub use graph::{Graph, graph_max_tree, graph_min_tree};
pub use quadtree::quadtree;
pub use shapes::tree_of_shapes;
