//! Short pieces of a row, whose pixels are worked on side by side in vectors.

use std::ops::Range;

use super::BIN;
use crate::raster::{Plane, padded};

pub(super) const LANES: usize = 16;
pub(super) type Lanes<T> = [T; LANES];

/// Pixels from the start of a bin on. The lanes that it doesn't [`cover`](Self::covers) hold anything.
pub(super) struct Strip {
    pub y: usize,
    pub x: usize,
    /// The index of its first pixel in the frame.
    first: usize,
    covered: Range<i32>,
}

impl Strip {
    /// The strips that cover some columns in row `y` of a frame this wide.
    #[inline(always)]
    pub fn over(y: usize, columns: &Range<usize>, width: usize) -> impl Iterator<Item = Self> {
        (columns.start / BIN * BIN..columns.end)
            .step_by(LANES)
            .map(move |x| Self {
                y,
                x,
                first: y * width + x,
                covered: columns.start.saturating_sub(x) as i32..LANES.min(columns.end - x) as i32,
            })
    }

    #[inline(always)]
    pub fn covers(&self, lane: usize) -> bool {
        (lane as i32 >= self.covered.start) & ((lane as i32) < self.covered.end)
    }

    /// Its part of a list with one value for each pixel.
    #[inline(always)]
    pub fn pixels<T: Copy + Default>(&self, values: &[T]) -> Lanes<T> {
        padded(&values[self.first..])
    }

    /// The same for a list with one value for each column.
    #[inline(always)]
    pub fn columns(&self, values: &[f32]) -> Lanes<f32> {
        padded(&values[self.x..])
    }

    /// The same for an image of bins.
    #[inline(always)]
    pub fn bins(&self, bins: &Plane) -> Lanes<f32> {
        let values: [f32; LANES / BIN] =
            padded(&bins.values[self.y / BIN * bins.width + self.x / BIN..]);
        std::array::from_fn(|lane| values[lane / BIN])
    }
}

/// A sum that is kept lane by lane, so that its order is the same on any processor.
#[derive(Clone, Copy, Default)]
pub(super) struct Sum(Lanes<f64>);

impl Sum {
    #[inline(always)]
    pub fn add(&mut self, term: impl Fn(usize) -> f32) {
        for (lane, sum) in self.0.iter_mut().enumerate() {
            *sum += f64::from(term(lane));
        }
    }

    /// Out of line, or the compiler splits the vectors of the loop before it to suit this sum.
    #[inline(never)]
    pub fn total(&self) -> f64 {
        self.0.iter().sum()
    }
}
