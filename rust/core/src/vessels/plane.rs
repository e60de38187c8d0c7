//! An image that knows its shape, so that a pipeline of filters reads like its formulas.

use rayon::prelude::*;

use crate::raster::{self, Interpolation, ensure_plane};
use crate::{Result, simd};

/// Pixels per task.
const CHUNK: usize = 1 << 14;

type Filter = fn(&[f32], [usize; 2], f32) -> Result<Vec<f32>>;

#[derive(Clone)]
pub(super) struct Plane {
    pub values: Vec<f32>,
    pub shape: [usize; 2],
}

impl Plane {
    /// Takes the argument `name`.
    pub fn new<T: Copy + Into<f32>>(name: &str, values: &[T], shape: [usize; 2]) -> Result<Self> {
        ensure_plane(name, values, shape)?;
        let values = values.iter().map(|&value| value.into()).collect();
        Ok(Self { values, shape })
    }

    /// Applies one of the filters of [`raster`] that take a size.
    pub fn filter(&self, filter: Filter, size: f32) -> Result<Self> {
        Ok(self.with(filter(&self.values, self.shape, size)?))
    }

    pub fn blur(&self, sigma: f32) -> Result<Self> {
        self.filter(raster::gaussian_blur, sigma)
    }

    /// Close to a blur of `sigma`, at the cost of a narrow one: it works on a shrunk copy.
    pub fn wide_blur(&self, sigma: f32) -> Result<Self> {
        let factor = (sigma / 2.0).clamp(1.0, 4.0).floor();
        let small = self.shrink(factor as usize)?;
        small.blur(sigma / factor)?.resize(self.shape)
    }

    pub fn separable(&self, down: &[f32], across: &[f32]) -> Result<Self> {
        Ok(self.with(raster::separable(&self.values, self.shape, down, across)?))
    }

    pub fn shrink(&self, factor: usize) -> Result<Self> {
        self.resize(self.shape.map(|len| len.div_ceil(factor)))
    }

    pub fn resize(&self, shape: [usize; 2]) -> Result<Self> {
        let values = raster::resize(&self.values, self.shape, shape, Interpolation::Linear)?;
        Ok(Self { values, shape })
    }

    /// Another image of the same shape.
    pub fn with(&self, values: Vec<f32>) -> Self {
        let shape = self.shape;
        Self { values, shape }
    }

    /// A ninth of the values where `mask` is positive: plenty for a mean or a quantile.
    pub fn sample(&self, mask: &Self) -> Vec<f32> {
        let inside = self
            .values
            .iter()
            .zip(&mask.values)
            .filter(|(_, m)| **m > 0.0);
        inside.step_by(9).map(|(&value, _)| value).collect()
    }
}

/// Evaluates `formula` at each pixel of images of one shape.
pub(super) fn pixelwise<const N: usize>(
    planes: [&Plane; N],
    formula: impl Fn([f32; N]) -> f32 + Sync,
) -> Plane {
    let mut values = vec![0.0; planes[0].values.len()];
    values
        .par_chunks_mut(CHUNK)
        .enumerate()
        .for_each(|(chunk, values)| {
            simd::dispatch(
                #[inline(always)]
                || {
                    let inputs = planes.map(|plane| &plane.values[chunk * CHUNK..][..values.len()]);
                    for (at, value) in values.iter_mut().enumerate() {
                        *value = formula(std::array::from_fn(|plane| inputs[plane][at]));
                    }
                },
            );
        });
    planes[0].with(values)
}

/// The value that this share of `values` lies under; 0 if there are none.
pub(super) fn quantile(mut values: Vec<f32>, share: f32) -> f32 {
    let Some(last) = values.len().checked_sub(1) else {
        return 0.0;
    };
    let rank = ((last as f32 * share) as usize).min(last);
    *values.select_nth_unstable_by(rank, f32::total_cmp).1
}
