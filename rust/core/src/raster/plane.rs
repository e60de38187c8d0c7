//! An image that knows its shape, so that a pipeline of filters reads like its formulas.

use super::{Interpolation, ensure_plane, for_each_band, gaussian_blur, resize, separable};
use crate::Result;
use crate::simd::dispatch;

type Filter = fn(&[f32], [usize; 2], f32) -> Result<Vec<f32>>;

#[derive(Clone, Default)]
pub(crate) struct Plane {
    pub values: Vec<f32>,
    pub height: usize,
    pub width: usize,
}

impl Plane {
    /// Takes the argument `name`.
    pub fn new<T: Copy + Into<f32>>(name: &str, values: &[T], shape: [usize; 2]) -> Result<Self> {
        ensure_plane(name, values, shape)?;
        Ok(Self::of(
            values.iter().map(|&value| value.into()).collect(),
            shape,
        ))
    }

    fn of(values: Vec<f32>, [height, width]: [usize; 2]) -> Self {
        Self {
            values,
            height,
            width,
        }
    }

    pub fn filled(shape: [usize; 2], value: f32) -> Self {
        Self::of(vec![value; shape[0] * shape[1]], shape)
    }

    /// Another image of the same shape.
    pub fn with(&self, values: Vec<f32>) -> Self {
        Self::of(values, self.shape())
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

    #[inline(always)]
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
        pixelwise(
            [self],
            #[inline(always)]
            |[value]| f(value),
        )
    }

    pub fn zip(&self, other: &Self, f: impl Fn(f32, f32) -> f32 + Sync) -> Self {
        pixelwise(
            [self, other],
            #[inline(always)]
            |[a, b]| f(a, b),
        )
    }

    /// Applies one of this module's filters that take a size.
    pub fn filter(&self, filter: Filter, size: f32) -> Result<Self> {
        Ok(self.with(filter(&self.values, self.shape(), size)?))
    }

    pub fn blur(&self, sigma: f32) -> Result<Self> {
        self.filter(gaussian_blur, sigma)
    }

    /// Close to a blur of `sigma`, at the cost of a narrow one: it works on a shrunk copy.
    pub fn wide_blur(&self, sigma: f32) -> Result<Self> {
        let factor = (sigma / 2.0).clamp(1.0, 4.0).floor();
        let small = self.shrink(factor as usize)?;
        small.blur(sigma / factor)?.resize(self.shape())
    }

    pub fn separable(&self, down: &[f32], across: &[f32]) -> Result<Self> {
        Ok(self.with(separable(&self.values, self.shape(), down, across)?))
    }

    pub fn shrink(&self, factor: usize) -> Result<Self> {
        self.resize(self.shape().map(|len| len.div_ceil(factor)))
    }

    pub fn resize(&self, shape: [usize; 2]) -> Result<Self> {
        let values = resize(&self.values, self.shape(), shape, Interpolation::Linear)?;
        Ok(Self::of(values, shape))
    }

    /// A ninth of the values where `mask` is positive: plenty for a mean or a quantile.
    pub fn sample_in(&self, mask: &Self) -> Vec<f32> {
        let inside = self
            .values
            .iter()
            .zip(&mask.values)
            .filter(|(_, m)| **m > 0.0);
        inside.step_by(9).map(|(&value, _)| value).collect()
    }
}

/// Evaluates `formula` at each pixel of images of one shape.
pub(crate) fn pixelwise<const N: usize>(
    planes: [&Plane; N],
    formula: impl Fn([f32; N]) -> f32 + Sync,
) -> Plane {
    Plane::from_rows(
        planes[0].shape(),
        #[inline(always)]
        |y, row, _| {
            let mut inputs: [&[f32]; N] = [&[]; N];
            for (input, plane) in inputs.iter_mut().zip(planes) {
                *input = &plane.row(y)[..row.len()];
            }
            for x in 0..row.len() {
                row[x] = formula(std::array::from_fn(|plane| inputs[plane][x]));
            }
        },
    )
}

/// Calls `edit(y, row, scratch)` on the rows of any image; `edit` should be `#[inline(always)]`.
pub(crate) fn for_each_row<T: Send>(
    values: &mut [T],
    width: usize,
    edit: impl Fn(usize, &mut [T], &mut Vec<f32>) + Sync,
) {
    let edited = for_each_band(values, width, &|top, rows| {
        let mut scratch = Vec::new();
        dispatch(
            #[inline(always)]
            || {
                for (y, row) in (top..).zip(rows.chunks_mut(width)) {
                    edit(y, row, &mut scratch);
                }
            },
        );
        Ok(())
    });
    edited.expect("no band fails");
}
