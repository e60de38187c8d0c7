//! The Gaussian density, whose kernels the other densities build on.

use std::sync::Arc;

use rand::Rng;

use super::Density;
use crate::Result;
use crate::gaussian::{Gaussian, lower_triangle};
use crate::markov::lanes::{BLOCK, Lane, sum};
use crate::simd::dispatch;

/// Distances are capped, so that log-likelihoods stay finite however they are summed.
const MAX_SQUARED_DISTANCE: f64 = 1e200;

/// The squared Mahalanobis distance of each node from the mean.
pub(super) fn squared_distances(gaussian: &Gaussian, block: &[Lane], out: &mut Lane) {
    dispatch(
        #[inline(always)]
        || {
            let mut total = Lane::ZERO;
            for (count, row) in (1..).zip(gaussian.whitening().chunks(block.len())) {
                let mut white = Lane::ZERO;
                for ((lane, &mean), &gain) in block[..count].iter().zip(gaussian.mean()).zip(row) {
                    for i in 0..BLOCK {
                        white[i] += gain * (lane[i] - mean);
                    }
                }
                for i in 0..BLOCK {
                    total[i] += white[i] * white[i];
                }
            }
            for i in 0..BLOCK {
                out[i] = total[i].min(MAX_SQUARED_DISTANCE);
            }
        },
    );
}

/// The mean and the scatter matrix from a Gaussian's `sums`.
pub(super) fn moments(gaussian: &Gaussian, sums: &[f64]) -> (Vec<f64>, Vec<f64>) {
    let d = gaussian.dimension();
    let shift: Vec<f64> = sums[1..=d].iter().map(|sum| sum / sums[0]).collect();
    let mut scatter = vec![0.0; d * d];
    for ((i, j), product) in lower_triangle(d).zip(&sums[1 + d..]) {
        scatter[i * d + j] = product / sums[0] - shift[i] * shift[j];
        scatter[j * d + i] = scatter[i * d + j];
    }
    let mean = gaussian.mean().iter().zip(shift).map(|(a, b)| a + b);
    (mean.collect(), scatter)
}

impl Density for Gaussian {
    fn core(&self) -> &Gaussian {
        self
    }

    fn shape(&self) -> Vec<f64> {
        Vec::new()
    }

    fn log_density(&self, block: &[Lane], out: &mut Lane) {
        squared_distances(self, block, out);
        let peak = self.log_peak();
        dispatch(
            #[inline(always)]
            || out.iter_mut().for_each(|v| *v = peak - 0.5 * *v),
        );
    }

    fn n_sums(&self) -> usize {
        (self.dimension() + 1) * (self.dimension() + 2) / 2
    }

    /// Moments are taken about the present mean, so a large offset costs no precision.
    fn accumulate(&self, block: &[Lane], weights: &Lane, sums: &mut [f64]) {
        dispatch(
            #[inline(always)]
            || {
                sums[0] += sum(|i| weights[i]);
                let mut product = 1 + block.len();
                for (a, (lane, &mean)) in block.iter().zip(self.mean()).enumerate() {
                    let mut weighted = Lane::ZERO;
                    for i in 0..BLOCK {
                        weighted[i] = weights[i] * (lane[i] - mean);
                    }
                    sums[1 + a] += sum(|i| weighted[i]);
                    for (other, &centre) in block[..=a].iter().zip(self.mean()) {
                        sums[product] += sum(|i| weighted[i] * (other[i] - centre));
                        product += 1;
                    }
                }
            },
        );
    }

    fn refit(&self, sums: &[f64], floor: &[f64]) -> Result<Arc<dyn Density>> {
        let (mean, scatter) = moments(self, sums);
        Ok(Arc::new(Self::with_floor(mean, scatter, floor)?))
    }

    fn marginal(&self, attribute: usize) -> Result<Arc<dyn Density>> {
        Ok(Arc::new(self.variable(attribute)?))
    }

    fn draw(&self, random: &mut dyn Rng) -> Vec<f64> {
        let deviation = self.draw_deviation(random);
        (self.mean().iter().zip(deviation).map(|(a, b)| a + b)).collect()
    }
}
