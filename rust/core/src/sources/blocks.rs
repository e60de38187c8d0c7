//! The significance at every scale, in blocks of 2 by 2 pixels.

use super::scales::SCALES;
use crate::raster::{Plane, interpolate};

/// Each row holds that row of every scale, end to end. So this is one buffer as large as the frame,
/// which can go on to hold the segmentation: fresh memory is slow to get.
#[derive(Default)]
pub(super) struct Blocks(Plane);

impl Blocks {
    /// Makes each row with `fill(scale, y, row, scratch)`.
    pub fn from_rows(
        [height, width]: [usize; 2],
        fill: impl Fn(usize, usize, &mut [f32], &mut Vec<f32>) + Sync,
    ) -> Self {
        Self(Plane::from_rows(
            [height, SCALES * width],
            #[inline(always)]
            |y, rows, scratch| {
                for (scale, row) in rows.chunks_mut(width).enumerate() {
                    fill(scale, y, row, scratch);
                }
            },
        ))
    }

    #[inline(always)]
    pub fn shape(&self) -> [usize; 2] {
        [self.0.height, self.0.width / SCALES]
    }

    #[inline(always)]
    pub fn row(&self, scale: usize, y: usize) -> &[f32] {
        let width = self.shape()[1];
        &self.0.row(y)[scale * width..][..width]
    }

    #[inline(always)]
    pub fn at(&self, scale: usize, y: usize, x: usize) -> f32 {
        self.0.at(y, scale * self.shape()[1] + x)
    }

    #[inline(always)]
    pub fn all_at(&self, y: usize, x: usize) -> [f32; SCALES] {
        std::array::from_fn(|scale| self.at(scale, y, x))
    }

    /// The value at a point that is given in pixels.
    #[inline(always)]
    pub fn near(&self, scale: usize, [y, x]: [f32; 2]) -> f32 {
        let point = [(y + 0.5) / 2.0 - 0.5, (x + 0.5) / 2.0 - 0.5];
        interpolate(
            point,
            self.shape(),
            #[inline(always)]
            |y, x| self.at(scale, y, x),
        )
    }

    /// Room for the labels of a frame of this many pixels, holding anything.
    pub fn into_labels(self, pixels: usize) -> Vec<i32> {
        let mut labels = bytemuck::cast_vec(self.0.values);
        labels.truncate(pixels);
        labels
    }
}
