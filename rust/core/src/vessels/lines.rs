//! Banks of oriented filters, which answer to lines and edges.

use std::collections::BTreeMap;
use std::f32::consts::PI;

use rayon::prelude::*;

use crate::raster::{BAND, Plane, Tap, mirror, mirror_margins, weighted_sum};
use crate::{Result, pool, simd};

/// What a filter does across its direction. Along it, each is a Gaussian.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Profile {
    /// A Gaussian: the mean along a line.
    Mean,
    /// Its first derivative, whose sign is dropped.
    Edge,
    /// Its negated second derivative: how far a line stands above its two sides.
    Ridge,
}

/// An oriented filter, with its standard deviations in pixels.
#[derive(Clone, Copy)]
pub(super) struct Line {
    pub profile: Profile,
    pub across: f32,
    pub along: f32,
    pub gain: f32,
}

impl Line {
    /// The half-axes of the ellipse outside which the filter is cut off.
    fn extent(&self) -> [f32; 2] {
        let deviations = if self.profile == Profile::Mean {
            2.5
        } else {
            3.4
        };
        [deviations * self.across, 2.5 * self.along]
    }

    /// The taps at `angle`, as offsets from the corner of a window that reaches `margin` each way.
    fn taps(&self, angle: f32, margin: usize, stride: usize) -> Vec<Tap> {
        let (sin, cos) = libm::sincosf(angle);
        let [wide, long] = self.extent();
        let mut cells = Vec::new();
        for row in 0..=2 * margin {
            for column in 0..=2 * margin {
                let (y, x) = (row as f32 - margin as f32, column as f32 - margin as f32);
                let (u, v) = (x * cos + y * sin, y * cos - x * sin);
                if (u / wide).powi(2) + (v / long).powi(2) <= 1.0 {
                    let (u, v) = (u / self.across, v / self.along);
                    cells.push((row * stride + column, u, libm::expf(-0.5 * (u * u + v * v))));
                }
            }
        }
        let mass: f32 = cells.iter().map(|&(_, _, bell)| bell).sum();
        // Not quite 1 on a pixel grid. Using it makes a ridge filter blind to a constant.
        let variance = cells.iter().map(|&(_, u, bell)| u * u * bell).sum::<f32>() / mass;
        let weigh = |(offset, u, bell): (usize, f32, f32)| {
            let factor = match self.profile {
                Profile::Mean => 1.0,
                Profile::Edge => u,
                Profile::Ridge => variance - u * u,
            };
            (offset, self.gain * factor * bell / mass)
        };
        cells.into_iter().map(weigh).collect()
    }
}

/// The strongest response to the sum of `lines` over evenly spread directions.
///
/// It is left at 0 to the left and right of where `field` is positive.
pub(super) fn strongest(
    image: &Plane,
    field: &Plane,
    lines: &[Line],
    directions: usize,
) -> Result<Plane> {
    let width = image.width;
    let extents = lines.iter().flat_map(Line::extent);
    let margin = extents.fold(0.0, f32::max) as usize;
    let (padded, stride) = (pad(image, margin), width + 2 * margin);
    let kernels: Vec<Vec<Tap>> = (0..directions)
        .map(|direction| {
            let angle = PI * direction as f32 / directions as f32;
            let mut sum = BTreeMap::new();
            for (offset, weight) in lines
                .iter()
                .flat_map(|line| line.taps(angle, margin, stride))
            {
                *sum.entry(offset).or_insert(0.0) += weight;
            }
            sum.into_iter().collect()
        })
        .collect();
    let unsigned = lines.iter().any(|line| line.profile == Profile::Edge);

    let mut best = vec![0.0; image.values.len()];
    best.par_chunks_mut(width)
        .zip(field.values.par_chunks(width))
        .enumerate()
        .with_min_len(BAND)
        .try_for_each(|(y, (row, field))| {
            let first = field.iter().position(|&inside| inside > 0.0);
            let last = field.iter().rposition(|&inside| inside > 0.0);
            if let Some((first, last)) = first.zip(last) {
                let window = &padded[y * stride + first..];
                keep_strongest(window, &kernels, unsigned, &mut row[first..=last]);
            }
            pool::checkpoint()
        })?;
    Ok(image.with(best))
}

fn keep_strongest(window: &[f32], kernels: &[Vec<Tap>], unsigned: bool, best: &mut [f32]) {
    let mut responses = vec![0.0; best.len()];
    best.fill(f32::MIN);
    for taps in kernels {
        weighted_sum(window, taps, &mut responses);
        simd::dispatch(
            #[inline(always)]
            || {
                for (best, &response) in best.iter_mut().zip(&responses) {
                    *best = best.max(if unsigned { response.abs() } else { response });
                }
            },
        );
    }
}

fn pad(image: &Plane, margin: usize) -> Vec<f32> {
    let [height, width] = image.shape();
    let stride = width + 2 * margin;
    let mut padded = vec![0.0; (height + 2 * margin) * stride];
    for (y, row) in (-(margin as isize)..).zip(padded.chunks_mut(stride)) {
        row[margin..][..width].copy_from_slice(&image.values[mirror(y, height) * width..][..width]);
        mirror_margins(row, margin);
    }
    padded
}
