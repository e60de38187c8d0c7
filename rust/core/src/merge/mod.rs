//! Region merging as sequential binary classification, after Gatica-Perez et al.
//!
//! One engine takes a partition and merges adjacent regions from a priority queue. An [`Operator`]
//! supplies the region model, the order and the criterion. The [`Sequence`] of merges gives the
//! operator's result, any other cut, or a tree like every other in this crate. The numbers of
//! sections and equations are the paper's.

mod annotations;
mod engine;
mod fine;
mod graph;
mod image;
mod learned;
mod model;
mod opponent;
mod paper;
mod partition;
mod plain;
mod queue;
mod sequence;

pub use engine::{Decision, Operator, Pair, Until, merge_with};
pub use image::Image;
pub use learned::{
    APPEARANCE, Examples, FEATURES, LearnedMerger, Network, Stage, appearance_examples,
};
pub use model::{RegionModel, paint};
pub use paper::{Mixture, PaperMerger, window_pairs};
pub use partition::Partition;
pub use plain::{Order, area_merge, binary_partition_tree};
pub use sequence::Sequence;

/// On up to this many pixels, the functions of this module stay on the calling thread.
pub const SERIAL_PIXELS: usize = 1 << 13;
const _: () = assert!(SERIAL_PIXELS <= crate::pool::SERIAL_PIXELS);
