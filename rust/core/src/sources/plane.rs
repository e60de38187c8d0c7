//! An `f32` image, and the changes of resolution that the detector needs.

use rayon::prelude::*;

use crate::simd::dispatch;
use crate::{Result, raster};

/// Rows per task.
const BAND: usize = 32;

#[derive(Clone)]
pub(super) struct Plane {
    pub values: Vec<f32>,
    pub height: usize,
    pub width: usize,
}

impl Plane {
    pub fn filled([height, width]: [usize; 2], value: f32) -> Self {
        Self {
            values: vec![value; height * width],
            height,
            width,
        }
    }

    /// Makes each row with `fill(y, row, scratch)`; see [`Plane::edit_rows`].
    pub fn from_rows(
        shape: [usize; 2],
        fill: impl Fn(usize, &mut [f32], &mut Vec<f32>) + Sync,
    ) -> Self {
        let mut plane = Self::filled(shape, 0.0);
        plane.edit_rows(fill);
        plane
    }

    /// Calls `edit(y, row, scratch)` on all rows, in parallel and with the widest vectors.
    pub fn edit_rows(&mut self, edit: impl Fn(usize, &mut [f32], &mut Vec<f32>) + Sync) {
        for_each_row(&mut self.values, self.width, edit);
    }

    pub fn shape(&self) -> [usize; 2] {
        [self.height, self.width]
    }

    #[inline(always)]
    pub fn row(&self, y: usize) -> &[f32] {
        &self.values[y * self.width..][..self.width]
    }

    #[inline(always)]
    pub fn at(&self, y: usize, x: usize) -> f32 {
        self.values[y * self.width + x]
    }

    pub fn map(&self, f: impl Fn(f32) -> f32 + Sync) -> Self {
        self.zip(self, |value, _| f(value))
    }

    pub fn zip(&self, other: &Self, f: impl Fn(f32, f32) -> f32 + Sync) -> Self {
        Self::from_rows(
            self.shape(),
            #[inline(always)]
            |y, row, _| {
                for ((out, &a), &b) in row.iter_mut().zip(self.row(y)).zip(other.row(y)) {
                    *out = f(a, b);
                }
            },
        )
    }

    pub fn blur(&self, sigma: f32) -> Result<Self> {
        Ok(Self {
            values: raster::gaussian_blur(&self.values, self.shape(), sigma)?,
            ..*self
        })
    }

    /// The means of blocks of `N` by `N` pixels. The last row and column fill partial blocks.
    pub fn shrink<const N: usize>(&self) -> Self {
        Self::from_rows(
            self.shape().map(|extent| extent.div_ceil(N)),
            #[inline(always)]
            |y, row, sums| {
                sums.clear();
                sums.resize(N * row.len(), 0.0);
                for step in 0..N {
                    let line = self.row((N * y + step).min(self.height - 1));
                    sums.iter_mut().zip(line).for_each(|(sum, v)| *sum += v);
                }
                let last = sums[self.width - 1];
                sums[self.width..].fill(last);
                for (out, block) in row.iter_mut().zip(sums.as_chunks::<N>().0) {
                    *out = block.iter().sum::<f32>() / (N * N) as f32;
                }
            },
        )
    }

    /// Undoes [`Plane::shrink`] by linear interpolation.
    pub fn enlarge<const N: usize>(&self, shape: [usize; 2]) -> Self {
        Self::from_rows(
            shape,
            #[inline(always)]
            |y, row, scratch| row.copy_from_slice(&self.enlarged_row::<N>(y, scratch)[..shape[1]]),
        )
    }

    /// One row of [`Plane::enlarge`], `N` times as long as this plane's, in `scratch`.
    #[inline(always)]
    pub fn enlarged_row<'a, const N: usize>(
        &self,
        y: usize,
        scratch: &'a mut Vec<f32>,
    ) -> &'a [f32] {
        let width = self.width;
        scratch.resize((N + 1) * width + 2, 0.0);
        let (line, row) = scratch.split_at_mut(width + 2);
        let (top, bottom, share) = bracket((y as f32 + 0.5) / N as f32 - 0.5, self.height);
        for ((out, a), b) in line[1..]
            .iter_mut()
            .zip(self.row(top))
            .zip(self.row(bottom))
        {
            *out = a + share * (b - a);
        }
        (line[0], line[width + 1]) = (line[1], line[width]);
        let triples = line.iter().zip(&line[1..]).zip(&line[2..]);
        for (block, ((left, centre), right)) in row.as_chunks_mut::<N>().0.iter_mut().zip(triples) {
            for (step, out) in block.iter_mut().enumerate() {
                let offset = (step as f32 + 0.5) / N as f32 - 0.5;
                let side = if offset < 0.0 { left } else { right };
                *out = centre + offset.abs() * (side - centre);
            }
        }
        row
    }

    /// The value at `[y, x]` of the image that this one shrinks by `factor`.
    #[inline]
    pub fn sample(&self, point: [f32; 2], factor: usize) -> f32 {
        let point = point.map(|at| (at + 0.5) / factor as f32 - 0.5);
        interpolate(point, self.shape(), |y, x| self.at(y, x))
    }

    /// Replaces each value by `reduce` of the numbers within `reach` of it.
    pub fn rank_filter(&self, reach: usize, reduce: fn(&[f32]) -> f32) -> Self {
        Self::from_rows(self.shape(), |y, row, window| {
            let span =
                |at: usize, extent: usize| at.saturating_sub(reach)..extent.min(at + reach + 1);
            for (x, out) in row.iter_mut().enumerate() {
                *out = self.reduce(span(y, self.height), span(x, self.width), window, reduce);
            }
        })
    }

    /// `reduce` of the numbers in each block of `side` by `side` values.
    pub fn reduce_blocks(&self, side: usize, reduce: fn(&[f32]) -> f32) -> Self {
        let shape = self.shape().map(|extent| extent.div_ceil(side));
        Self::from_rows(shape, |y, row, window| {
            let span = |at: usize, extent: usize| side * at..extent.min(side * (at + 1));
            for (x, out) in row.iter_mut().enumerate() {
                *out = self.reduce(span(y, self.height), span(x, self.width), window, reduce);
            }
        })
    }

    /// NaN values are left out, and a box that has nothing else gives NaN.
    fn reduce(
        &self,
        rows: std::ops::Range<usize>,
        columns: std::ops::Range<usize>,
        window: &mut Vec<f32>,
        reduce: fn(&[f32]) -> f32,
    ) -> f32 {
        window.clear();
        rows.for_each(|y| window.extend_from_slice(&self.row(y)[columns.clone()]));
        if window.iter().fold(false, |any, value| any | value.is_nan()) {
            window.retain(|value| !value.is_nan());
        }
        if window.is_empty() {
            f32::NAN
        } else {
            reduce(window)
        }
    }
}

/// Calls `edit(y, row, scratch)` on the rows of any image; `edit` should be `#[inline(always)]`.
pub(super) fn for_each_row<T: Send>(
    values: &mut [T],
    width: usize,
    edit: impl Fn(usize, &mut [T], &mut Vec<f32>) + Sync,
) {
    let bands = values.par_chunks_mut(BAND * width).enumerate();
    bands.for_each(|(band, rows)| {
        let mut scratch = Vec::new();
        dispatch(
            #[inline(always)]
            || {
                for (y, row) in (band * BAND..).zip(rows.chunks_mut(width)) {
                    edit(y, row, &mut scratch);
                }
            },
        );
    });
}

/// Linear interpolation of `value(y, x)`, which is continued as a constant past the borders.
#[inline(always)]
pub(super) fn interpolate(
    [y, x]: [f32; 2],
    [height, width]: [usize; 2],
    value: impl Fn(usize, usize) -> f32,
) -> f32 {
    let (top, bottom, down) = bracket(y, height);
    let (left, right, across) = bracket(x, width);
    let line = |y| (1.0 - across) * value(y, left) + across * value(y, right);
    (1.0 - down) * line(top) + down * line(bottom)
}

/// The indices on either side of `at`, and the share of the second.
#[inline(always)]
fn bracket(at: f32, extent: usize) -> (usize, usize, f32) {
    let at = at.max(0.0);
    let low = (at as usize).min(extent - 1);
    (low, (low + 1).min(extent - 1), (at - low as f32).min(1.0))
}

/// About `count` pixels `[y, x]`, spread evenly and never in line with a periodic pattern.
pub(super) fn scatter(
    [height, width]: [usize; 2],
    count: usize,
) -> impl Iterator<Item = [usize; 2]> {
    let step = (height * width / count).isqrt().max(1);
    let (down, across) = (step.min(height), step.min(width));
    (0..height / down).flat_map(move |row| {
        let y = row * down + (row * 5 / 3) % down;
        (row * 7 / 4 % across..width)
            .step_by(across)
            .map(move |x| [y, x])
    })
}

/// Calls `visit(y, x, value)` on the few pixels of an image that are `wanted`.
#[inline(always)]
pub(super) fn for_each_where<T: Copy>(
    values: &[T],
    width: usize,
    wanted: impl Fn(T) -> bool,
    mut visit: impl FnMut(usize, usize, T),
) {
    const BLOCK: usize = 32;
    dispatch(
        #[inline(always)]
        || {
            for (y, row) in values.chunks(width).enumerate() {
                for (block, values) in row.chunks(BLOCK).enumerate() {
                    let bits = values.iter().enumerate();
                    let mut bits = bits.fold(0_u32, |bits, (k, &value)| {
                        bits | u32::from(wanted(value)) << k
                    });
                    while bits != 0 {
                        let step = bits.trailing_zeros() as usize;
                        visit(y, block * BLOCK + step, values[step]);
                        bits &= bits - 1;
                    }
                }
            }
        },
    );
}

/// A pixel and its neighbours.
pub(super) fn around(
    [y, x]: [usize; 2],
    [height, width]: [usize; 2],
) -> impl Iterator<Item = [usize; 2]> {
    (y.saturating_sub(1)..height.min(y + 2))
        .flat_map(move |v| (x.saturating_sub(1)..width.min(x + 2)).map(move |u| [v, u]))
}
