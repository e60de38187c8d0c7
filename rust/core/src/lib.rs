#![doc = include_str!("../README.md")]
//!
//! ## Modules
//!
//! Everything passes through one form. A [`Grid`] is an image's shape and connectivity, a [`Tree`]
//! says which region holds which, and a [`Hierarchy`] adds a level to each node.
//!
//! | module | does |
//! |---|---|
//! | [`build`] | max-tree and min-tree, of an image or on a graph; tree of shapes, alpha-tree, quadtree |
//! | [`attributes`] | measures every node, by name or by a rule of your own |
//! | [`filter`] | prunes a tree and paints it back into an image; area opening and closing |
//! | [`markov`] | fits a hidden Markov tree to the nodes' attributes, and classifies them |
//! | [`batch`] | all of the above in one call, from images to labels |
//! | [`merge`] | region merging, and binary partition trees |
//! | [`vessels`] | finds a retina's field of view, enhances its vessels, and measures a mask of them |
//! | [`sources`] | detects and measures the stars and galaxies of a frame |
//! | [`gaussian`], [`raster`] | the normal distribution and the plain filters that those build on |
//! | [`pool`] | chooses the number of threads, and cancels work |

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
mod sets;
mod simd;
mod sort;
pub mod sources;
mod tree;
pub mod vessels;

pub use error::{Error, Result};
pub use grid::Grid;
pub use pixel::{Key, Pixel};
pub use tree::{Hierarchy, NO_NODE, Tree};
