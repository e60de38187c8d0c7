//! Filters on row-major `f32` images and masks of shape `[height, width]`.
//!
//! Borders are mirrored (`b a | a b`, SciPy's `reflect`). Every sum has a fixed order, so results
//! depend on neither the threads nor the instruction set.

mod distance;
mod holes;
mod linear;
mod morphology;
mod plane;
mod pyramid;
mod ranks;
mod resize;
mod sparse;

pub use distance::distance_transform;
pub use holes::fill_holes;
pub(crate) use linear::{Tap, weighted_sum};
pub use linear::{gaussian_blur, gaussian_kernel, separable};
pub use morphology::{closing, dilation, erosion, opening};
pub(crate) use plane::{Plane, for_each_row, pixelwise};
pub(crate) use pyramid::interpolate;
pub(crate) use ranks::{median, median_of, quantile};
pub use resize::{Interpolation, resize};
pub(crate) use sparse::{Run, for_each_contact, for_each_where, runs};

use rayon::prelude::*;

use crate::pool::SERIAL_PIXELS;
use crate::{Grid, Result};

/// Rows per task.
pub(crate) const BAND: usize = 16;

/// Calls `edit(top, rows)` on bands of an image's rows, in parallel unless the image is small.
///
/// It takes a trait object, since rayon's machinery is slow to compile for every caller.
fn for_each_band<T: Send>(
    values: &mut [T],
    width: usize,
    edit: &(dyn Fn(usize, &mut [T]) -> Result<()> + Sync),
) -> Result<()> {
    let edit = |(band, rows): (usize, &mut [T])| edit(band * BAND, rows);
    if values.len() <= SERIAL_PIXELS {
        values
            .chunks_mut(BAND * width)
            .enumerate()
            .try_for_each(edit)
    } else {
        values
            .par_chunks_mut(BAND * width)
            .enumerate()
            .try_for_each(edit)
    }
}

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
    if margin <= len {
        let (before, rest) = line.split_at_mut(margin);
        let (inside, after) = rest.split_at_mut(len);
        before
            .iter_mut()
            .rev()
            .zip(&*inside)
            .for_each(|(out, &value)| *out = value);
        after
            .iter_mut()
            .zip(inside.iter().rev())
            .for_each(|(out, &value)| *out = value);
        return;
    }
    for at in (0..margin).chain(margin + len..line.len()) {
        line[at] = line[margin + mirror(at as isize - margin as isize, len)];
    }
}

/// The first `N` values, with zeros after them if there are fewer.
#[inline(always)]
pub(crate) fn padded<T: Copy + Default, const N: usize>(values: &[T]) -> [T; N] {
    match values.first_chunk() {
        Some(whole) => *whole,
        None => {
            let mut lanes = [T::default(); N];
            lanes[..values.len()].copy_from_slice(values);
            lanes
        }
    }
}
