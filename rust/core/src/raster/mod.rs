//! Filters on row-major `f32` images of shape `[height, width]`.
//!
//! Borders are mirrored (`b a | a b`, SciPy's `reflect`). Every sum has a fixed order, so results
//! depend on neither the threads nor the instruction set.

mod linear;
mod morphology;
mod resize;

pub(crate) use linear::{Tap, weighted_sum};
pub use linear::{gaussian_blur, gaussian_kernel, separable};
pub use morphology::{closing, dilation, erosion, opening};
pub use resize::{Interpolation, resize};

use crate::{Grid, Result};

/// Rows per task.
pub(crate) const BAND: usize = 16;

/// Checks that the argument `name` fills `shape`.
pub(crate) fn ensure_plane<T>(name: &str, values: &[T], shape: [usize; 2]) -> Result<()> {
    Grid::new(&shape)?.ensure_per_pixel(name, values)
}

/// Where `index` lands when a line of `len` items is mirrored without end.
#[inline]
pub(crate) fn mirror(index: isize, len: usize) -> usize {
    if (index as usize) < len {
        return index as usize;
    }
    let phase = index.rem_euclid(2 * len as isize) as usize;
    phase.min(2 * len - 1 - phase)
}

/// Fills `margin` items at each end of `line` with the mirror image of those between.
pub(crate) fn mirror_margins(line: &mut [f32], margin: usize) {
    let len = line.len() - 2 * margin;
    for at in (0..margin).chain(margin + len..line.len()) {
        line[at] = line[margin + mirror(at as isize - margin as isize, len)];
    }
}
