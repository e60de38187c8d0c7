//! From an image to a tree.
//!
//! Every builder returns a [`Hierarchy`](crate::Hierarchy). NaN pixels, and those where `valid` is
//! false, belong to no node. The binary partition tree is in [`merge`](crate::merge).

mod alpha;
pub(crate) mod component;
mod domain;
mod graph;
mod linkage;
mod quadtree;
mod shapes;
mod tiling;

pub use alpha::{Metric, alpha_tree};
pub use component::{max_tree, min_tree};
pub use graph::{Graph, graph_max_tree, graph_min_tree};
pub use quadtree::quadtree;
pub use shapes::tree_of_shapes;
