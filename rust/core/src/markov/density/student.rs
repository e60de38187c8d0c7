//! Student's t: a Gaussian whose precision at each node is scaled by a hidden gamma variable.

use std::sync::Arc;

use libm::lgamma;
use rand::{Rng, RngExt};
use rand_distr::Gamma;

use super::Density;
use super::normal::{moments, squared_distances};
use crate::Result;
use crate::error::ensure;
use crate::gaussian::Gaussian;
use crate::markov::lanes::{BLOCK, Lane, ln, sum};
use crate::simd::dispatch;

const START_FREEDOM: f64 = 4.0;
/// From the Cauchy distribution to one that no sample tells from a Gaussian.
const FITTED_FREEDOM: (f64, f64) = (1.0, 200.0);

#[derive(Debug)]
pub(super) struct Student {
    core: Gaussian,
    freedom: f64,
    log_peak: f64,
}

impl Student {
    pub(super) fn new(core: Gaussian, shape: &[f64]) -> Result<Self> {
        let freedom = shape.first().copied().unwrap_or(START_FREEDOM);
        ensure!(
            shape.len() <= 1 && (0.1..=1e6).contains(&freedom),
            "the `shape` of a Student density is its degrees of freedom, from 0.1 to 1e6"
        );
        let (half, half_d) = (0.5 * freedom, 0.5 * core.dimension() as f64);
        let log_peak = core.log_peak() + lgamma(half + half_d) - lgamma(half) - half_d * half.ln();
        Ok(Self {
            core,
            freedom,
            log_peak,
        })
    }

    fn exponent(&self) -> f64 {
        0.5 * (self.freedom + self.core.dimension() as f64)
    }
}

/// ln x - digamma(x), which falls towards 0.
fn digamma_gap(x: f64) -> f64 {
    let far = x + 10.0;
    let steps: f64 = (0..10).map(|i| 1.0 / (x + f64::from(i))).sum();
    let t = far.powi(-2);
    (x / far).ln() + steps + 0.5 / far + t * (1.0 / 12.0 - t * (1.0 / 120.0 - t / 252.0))
}

impl Density for Student {
    fn core(&self) -> &Gaussian {
        &self.core
    }

    fn shape(&self) -> Vec<f64> {
        vec![self.freedom]
    }

    fn log_density(&self, block: &[Lane], out: &mut Lane) {
        squared_distances(&self.core, block, out);
        let (peak, exponent, scale) = (self.log_peak, self.exponent(), 1.0 / self.freedom);
        dispatch(
            #[inline(always)]
            || {
                for value in &mut out.0 {
                    *value = peak - exponent * ln(1.0 + *value * scale);
                }
            },
        );
    }

    fn n_sums(&self) -> usize {
        2 + self.core.n_sums()
    }

    /// The weight, the logarithm of the expected precision, and moments weighted by it.
    fn accumulate(&self, block: &[Lane], weights: &Lane, sums: &mut [f64]) {
        let mut precision = Lane::ZERO;
        squared_distances(&self.core, block, &mut precision);
        let (freedom, top) = (self.freedom, 2.0 * self.exponent());
        dispatch(
            #[inline(always)]
            || {
                let mut logarithm = Lane::ZERO;
                for i in 0..BLOCK {
                    let expected = top / (freedom + precision[i]);
                    logarithm[i] = ln(expected);
                    precision[i] = weights[i] * expected;
                }
                sums[0] += sum(|i| weights[i]);
                sums[1] += sum(|i| weights[i] * logarithm[i]);
            },
        );
        self.core.accumulate(block, &precision, &mut sums[2..]);
    }

    fn refit(&self, sums: &[f64], floor: &[f64]) -> Result<Arc<dyn Density>> {
        let (mean_logarithm, mean_precision) = (sums[1] / sums[0], sums[2] / sums[0]);
        let (mean, mut scatter) = moments(&self.core, &sums[2..]);
        scatter.iter_mut().for_each(|v| *v *= mean_precision);
        let gap = mean_precision - 1.0 - mean_logarithm + digamma_gap(self.exponent());
        let (mut low, mut high) = FITTED_FREEDOM;
        for _ in 0..32 {
            let middle = (low * high).sqrt();
            if digamma_gap(0.5 * middle) > gap {
                low = middle;
            } else {
                high = middle;
            }
        }
        let core = Gaussian::with_floor(mean, scatter, floor)?;
        Ok(Arc::new(Self::new(core, &[low])?))
    }

    fn marginal(&self, attribute: usize) -> Result<Arc<dyn Density>> {
        Ok(Arc::new(Self::new(
            self.core.variable(attribute)?,
            &[self.freedom],
        )?))
    }

    fn draw(&self, random: &mut dyn Rng) -> Vec<f64> {
        let gamma =
            Gamma::new(0.5 * self.freedom, 2.0 / self.freedom).expect("freedom is positive");
        let spread = 1.0 / f64::sqrt(random.sample(gamma));
        let deviation = self.core.draw_deviation(random);
        (self.core.mean().iter().zip(deviation))
            .map(|(mean, deviation)| mean + spread * deviation)
            .collect()
    }
}
