//! Connected image processing on morphological trees.

pub mod attributes;
pub mod batch;
pub mod build;
mod error;
pub mod filter;
pub mod gaussian;
mod grid;
pub mod markov;
pub mod merge;
mod pixel;
pub mod pool;
pub mod raster;
mod simd;
mod sort;
pub mod sources;
mod tree;
pub mod vessels;

pub use error::{Error, Result};
pub use grid::Grid;
pub use pixel::{Key, Pixel};
pub use tree::{Hierarchy, NO_NODE, Tree};
