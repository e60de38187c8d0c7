//! Retinal vessels: the field of view, the image whose max-tree is classified, and measurements.
//!
//! Images are row-major, of shape `[height, width]`.

mod enhance;
mod field;
mod lines;
mod measure;
mod skeleton;

pub use enhance::{FIELD_DIAMETER, evidence, top_hat};
pub use field::field_of_view;
pub use measure::{Segment, segments};
