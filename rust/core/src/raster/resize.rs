//! Changing an image's size.

use std::f64::consts::PI;

use rayon::prelude::*;

use super::{Tap, ensure_plane, mirror, weighted_sum};
use crate::{Grid, Result, pool};

/// How [`resize`] reads between pixels.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Interpolation {
    /// Never leaves the range of the values, but blurs a little.
    Linear,
    /// A sinc of three lobes: keeps fine detail, but overshoots at steps.
    Lanczos,
}

impl Interpolation {
    fn reach(self) -> f64 {
        match self {
            Self::Linear => 1.0,
            Self::Lanczos => 3.0,
        }
    }

    fn weight(self, distance: f64) -> f64 {
        let sinc = |x: f64| libm::sin(PI * x) / (PI * x);
        match self {
            Self::Linear => 1.0 - distance.abs(),
            Self::Lanczos if distance == 0.0 => 1.0,
            Self::Lanczos => sinc(distance) * sinc(distance / 3.0),
        }
    }

    /// For each of `to` samples, its taps among `from` samples that lie `stride` apart.
    fn taps(self, from: usize, to: usize, stride: usize) -> Vec<Vec<Tap>> {
        let step = from as f64 / to as f64;
        // A kernel as wide as the new pixels keeps a shrunk image free of aliasing.
        let stretch = step.max(1.0);
        let reach = self.reach() * stretch;
        let taps_around = |centre: f64| {
            let sources = (centre - reach).floor() as isize + 1..(centre + reach).ceil() as isize;
            let weights: Vec<f64> = (sources.clone())
                .map(|source| self.weight((source as f64 - centre) / stretch))
                .collect();
            let total: f64 = weights.iter().sum();
            (sources.zip(weights))
                .map(|(source, weight)| (mirror(source, from) * stride, (weight / total) as f32))
                .collect()
        };
        (0..to)
            .map(|sample| taps_around((sample as f64 + 0.5) * step - 0.5))
            .collect()
    }
}

/// Resamples `image` to the shape `target`. The outer edges of the two images coincide.
pub fn resize(
    image: &[f32],
    shape: [usize; 2],
    target: [usize; 2],
    interpolation: Interpolation,
) -> Result<Vec<f32>> {
    ensure_plane("image", image, shape)?;
    Grid::new(&target)?;
    if target == shape {
        return Ok(image.to_vec());
    }
    // Only the pass down the columns is vectorised, so the other gets the fewer rows.
    if target[0] <= shape[0] {
        let shorter = set_height(image, shape, target[0], interpolation)?;
        set_width(&shorter, [target[0], shape[1]], target[1], interpolation)
    } else {
        let wider = set_width(image, shape, target[1], interpolation)?;
        set_height(&wider, [shape[0], target[1]], target[0], interpolation)
    }
}

fn set_height(
    image: &[f32],
    [height, width]: [usize; 2],
    target: usize,
    interpolation: Interpolation,
) -> Result<Vec<f32>> {
    let mut resized = vec![0.0; target * width];
    resized
        .par_chunks_mut(width)
        .zip(&interpolation.taps(height, target, width))
        .try_for_each(|(row, taps)| {
            weighted_sum(image, taps, row);
            pool::checkpoint()
        })?;
    Ok(resized)
}

fn set_width(
    image: &[f32],
    [height, width]: [usize; 2],
    target: usize,
    interpolation: Interpolation,
) -> Result<Vec<f32>> {
    let columns = interpolation.taps(width, target, 1);
    let mut resized = vec![0.0; height * target];
    resized
        .par_chunks_mut(target)
        .zip(image.par_chunks(width))
        .try_for_each(|(row, source)| {
            for (value, taps) in row.iter_mut().zip(&columns) {
                *value = taps.iter().map(|&(x, weight)| weight * source[x]).sum();
            }
            pool::checkpoint()
        })?;
    Ok(resized)
}
