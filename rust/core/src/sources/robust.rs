//! Estimates of level and spread that sources don't disturb.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use crate::raster::median;

/// The ratio of a Gaussian's deviation to its median absolute deviation.
pub(super) const MAD_TO_SIGMA: f32 = 1.4826;
/// The least deviation, in the frame's working unit: `f32` rounding must not pass for signal.
const LEAST_SIGMA: f32 = 1e-5;
/// Values further than this below the centre are defects, not noise.
const LOW_CUT: f64 = -3.5;
const ROUNDS: usize = 30;
/// The histogram covers this many first guesses of the deviation.
const SPAN: f64 = 24.0;
const SLOTS: usize = 2048;

/// A Gaussian distribution.
#[derive(Debug, Clone, Copy)]
pub(super) struct Normal {
    pub centre: f32,
    pub sigma: f32,
}

impl Normal {
    /// Fits the values from 3.5 deviations below the centre to `cut` above it.
    ///
    /// Sources only add light, so a low cut finds the noise even where they cover most of the frame.
    pub fn fit(values: impl Iterator<Item = f32>, cut: f64) -> Self {
        let values: Vec<f32> = values.filter(|value| value.is_finite()).collect();
        let mut few: Vec<f32> = values
            .iter()
            .copied()
            .step_by(values.len() / 512 + 1)
            .collect();
        let origin = median(&few);
        few.retain(|&value| value <= origin);
        let unit = (MAD_TO_SIGMA * (origin - median(&few))).max(LEAST_SIGMA);
        // Running counts, sums and sums of squares over a histogram make each round cost nothing.
        let slot = |z: f64| (((z / SPAN + 0.5) * SLOTS as f64) as u32 as usize).min(SLOTS - 1);
        let mut sums = vec![[0.0; 3]; SLOTS];
        for z in values
            .iter()
            .map(|value| f64::from((value - origin) * unit.recip()))
        {
            if z.abs() < 0.5 * SPAN {
                sums[slot(z)]
                    .iter_mut()
                    .zip([1.0, z, z * z])
                    .for_each(|(sum, term)| *sum += term);
            }
        }
        for slot in 1..SLOTS {
            sums[slot] = [0, 1, 2].map(|k| sums[slot][k] + sums[slot - 1][k]);
        }
        let (shift, narrowing) = truncated_moments(LOW_CUT, cut);
        let (mut centre, mut sigma) = (0.0, 1.0);
        for _ in 0..ROUNDS {
            let [low, high] = [LOW_CUT, cut].map(|z| sums[slot(centre + z * sigma)]);
            let [count, sum, squares] = [0, 1, 2].map(|k| high[k] - low[k]);
            if count < 16.0 {
                break;
            }
            sigma = (squares / count - (sum / count).powi(2)).max(0.0).sqrt() / narrowing;
            centre = sum / count - shift * sigma;
        }
        Self {
            centre: origin + unit * centre as f32,
            sigma: (unit * sigma as f32).max(LEAST_SIGMA),
        }
    }

    /// How many deviations `value` lies above the centre.
    #[inline(always)]
    pub fn standardise(self, value: f32) -> f32 {
        (value - self.centre) * (1.0 / self.sigma)
    }
}

/// The mean and deviation of a standard Gaussian between `low` and `high`.
fn truncated_moments(low: f64, high: f64) -> (f64, f64) {
    let density = |z: f64| libm::exp(-0.5 * z * z) / TAU.sqrt();
    let mass = 0.5 * (libm::erf(high * FRAC_1_SQRT_2) - libm::erf(low * FRAC_1_SQRT_2));
    let mean = (density(low) - density(high)) / mass;
    let square = 1.0 + (low * density(low) - high * density(high)) / mass;
    (mean, (square - mean * mean).sqrt())
}

/// The non-negative garrote: 0 up to `threshold`, and then quickly `value` itself.
#[inline(always)]
pub(super) fn garrote(value: f32, threshold: f32) -> f32 {
    if value.abs() > threshold {
        value - threshold * threshold / value
    } else {
        0.0
    }
}
