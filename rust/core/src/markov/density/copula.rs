//! A Gaussian copula with Johnson SU margins.
//!
//! Each attribute is Gaussian after the warp asinh((x - origin) / width). A wide margin is normal,
//! a narrow one with its origin to one side is log-normal, and one with its origin inside has heavy
//! tails. The warp is scaled to leave the median in place with slope 1, so that the core's mean is
//! the median and its covariance keeps the attributes' units.

use std::sync::Arc;

use rand::Rng;

use super::Density;
use super::normal::moments;
use crate::Result;
use crate::error::ensure;
use crate::gaussian::Gaussian;
use crate::markov::lanes::{BLOCK, Lane, ln};
use crate::simd::dispatch;

/// Margins are fitted to a histogram of normal scores, which, unlike the nodes, can be summed.
const BINS: usize = 64;
const BINS_PER_SIGMA: f64 = 6.0;
/// Skewed classes differ in spread by orders of magnitude, so they need a lower floor.
const FLOOR_SHARE: f64 = 1e-3;
/// In standard deviations. A margin this wide, or with its origin this far, is normal.
const MAX_REACH: f64 = 50.0;

#[derive(Debug, Clone, Copy)]
struct Margin {
    origin: f64,
    width: f64,
}

impl Margin {
    /// asinh((x - origin) / width), and the inverse of its slope.
    #[inline(always)]
    fn warp(self, x: f64) -> (f64, f64) {
        let u = ((x - self.origin) / self.width).clamp(-1e150, 1e150);
        let root = (1.0 + u * u).sqrt();
        (ln(u.abs() + root).copysign(u), self.width * root)
    }

    fn unwarp(self, warped: f64) -> f64 {
        self.origin + self.width * warped.sinh()
    }
}

/// One attribute of one class: each bin's share of the weight, and its mean value.
struct Histogram {
    shares: [f64; BINS],
    values: [f64; BINS],
}

impl Histogram {
    /// The mean and variance of the warped values, and their mean log-slope.
    fn warped(&self, margin: Margin) -> (f64, f64, f64) {
        let (mut warped, mut log_run) = ([0.0; BINS], [0.0; BINS]);
        dispatch(
            #[inline(always)]
            || {
                for i in 0..BINS {
                    let (value, run) = margin.warp(self.values[i]);
                    (warped[i], log_run[i]) = (value, ln(run));
                }
            },
        );
        let average = |of: [f64; BINS]| of.iter().zip(&self.shares).map(|(a, b)| a * b).sum();
        let mean: f64 = average(warped);
        let variance = average(warped.map(|value| (value - mean).powi(2)));
        (mean, variance, -average(log_run))
    }

    /// The likeliest margin, by a compass search from `margin`.
    fn fit(&self, mut margin: Margin, median: f64, deviation: f64, least: f64) -> Margin {
        let log_likelihood = |margin: Margin| {
            let (_, variance, log_slope) = self.warped(margin);
            let floor = (least / margin.warp(median).1).powi(2);
            log_slope - 0.5 * variance.max(floor).ln()
        };
        let reach = MAX_REACH * deviation;
        let (mut best, mut step) = (log_likelihood(margin), 0.5);
        for _ in 0..30 {
            let before = best;
            for (shift, stretch) in [(step, 0.0), (-step, 0.0), (0.0, step), (0.0, -step)] {
                let origin = margin.origin + shift * margin.warp(median).1;
                let trial = Margin {
                    origin: origin.clamp(median - reach, median + reach),
                    width: (margin.width * f64::exp(2.0 * stretch))
                        .min(reach)
                        .max(least),
                };
                let score = log_likelihood(trial);
                if score > best + 1e-6 {
                    (best, margin) = (score, trial);
                }
            }
            if best == before {
                step *= 0.4;
            }
            if step < 0.002 {
                break;
            }
        }
        margin
    }
}

#[derive(Debug)]
pub(super) struct Copula {
    core: Gaussian,
    margins: Vec<Margin>,
}

impl Copula {
    pub(super) fn new(core: Gaussian, shape: &[f64]) -> Result<Self> {
        let d = core.dimension();
        let margins: Vec<Margin> = if shape.is_empty() {
            let start = |j: usize| Margin {
                origin: core.mean()[j],
                width: 2.0 * core.covariance()[j * d + j].sqrt(),
            };
            (0..d).map(start).collect()
        } else {
            let pairs = shape.as_chunks().0.iter();
            (pairs.map(|&[origin, width]| Margin { origin, width })).collect()
        };
        ensure!(
            (shape.is_empty() || shape.len() == 2 * d)
                && (margins.iter()).all(|m| m.origin.abs() < 1e150 && m.width < 1e150)
                && margins.iter().all(|m| m.width > 1e-150),
            "the `shape` of a copula is a finite origin and a positive width for each attribute"
        );
        Ok(Self { core, margins })
    }

    /// The block on the scale where it is Gaussian, and the log-Jacobian of that change.
    fn warp(&self, block: &[Lane]) -> (Vec<Lane>, Lane) {
        let mut warped = block.to_vec();
        let mut log_jacobian = Lane::ZERO;
        dispatch(
            #[inline(always)]
            || {
                for (j, lane) in warped.iter_mut().enumerate() {
                    let (margin, median) = (self.margins[j], self.core.mean()[j]);
                    let (centre, unit) = margin.warp(median);
                    let log_unit = ln(unit);
                    for i in 0..BLOCK {
                        let (value, run) = margin.warp(lane[i]);
                        lane[i] = median + unit * (value - centre);
                        log_jacobian[i] += log_unit - ln(run);
                    }
                }
            },
        );
        (warped, log_jacobian)
    }

    fn deviation(&self, attribute: usize) -> f64 {
        self.core.covariance()[attribute * (self.margins.len() + 1)].sqrt()
    }
}

impl Density for Copula {
    fn core(&self) -> &Gaussian {
        &self.core
    }

    fn shape(&self) -> Vec<f64> {
        (self.margins.iter().flat_map(|m| [m.origin, m.width])).collect()
    }

    fn log_density(&self, block: &[Lane], out: &mut Lane) {
        let (warped, log_jacobian) = self.warp(block);
        self.core.log_density(&warped, out);
        out.iter_mut()
            .zip(log_jacobian.0)
            .for_each(|(a, b)| *a += b);
    }

    fn n_sums(&self) -> usize {
        self.core.n_sums() + 2 * BINS * self.margins.len()
    }

    /// The warped moments, then for each attribute and bin the weight and the warped deviation.
    fn accumulate(&self, block: &[Lane], weights: &Lane, sums: &mut [f64]) {
        let (warped, _) = self.warp(block);
        let (core_sums, bins) = sums.split_at_mut(self.core.n_sums());
        self.core.accumulate(&warped, weights, core_sums);
        for (j, bins) in bins.as_chunks_mut::<2>().0.chunks_mut(BINS).enumerate() {
            let (median, gain) = (self.core.mean()[j], BINS_PER_SIGMA / self.deviation(j));
            for (value, weight) in warped[j].iter().zip(&weights.0) {
                let bin = ((value - median) * gain + (BINS / 2) as f64) as usize;
                let [total, deviation] = &mut bins[bin.min(BINS - 1)];
                *total += weight;
                *deviation += weight * (value - median);
            }
        }
    }

    /// Fits each margin by itself, and keeps the correlations of the present normal scores.
    fn refit(&self, sums: &[f64], floor: &[f64]) -> Result<Arc<dyn Density>> {
        let floor: Vec<f64> = floor.iter().map(|v| v * FLOOR_SHARE).collect();
        let (mut medians, mut scatter) = moments(&self.core, sums);
        let (mut margins, mut gains) = (Vec::new(), Vec::new());
        let bins = sums[self.core.n_sums()..].as_chunks::<2>().0;
        for (j, bins) in bins.chunks(BINS).enumerate() {
            let (old, median) = (self.margins[j], self.core.mean()[j]);
            let (centre, unit) = old.warp(median);
            let histogram = Histogram {
                shares: std::array::from_fn(|i| bins[i][0] / sums[0]),
                values: std::array::from_fn(|i| {
                    old.unwarp(centre + bins[i][1] / bins[i][0].max(f64::MIN_POSITIVE) / unit)
                }),
            };
            let (old_mean, old_variance, _) = histogram.warped(old);
            let deviation = unit * old_variance.sqrt();
            let least = floor[j].sqrt();
            let margin = if deviation > least {
                histogram.fit(old, old.unwarp(old_mean), deviation, least)
            } else {
                old
            };
            let (mean, variance, _) = histogram.warped(margin);
            medians[j] = margin.unwarp(mean);
            let new_deviation = margin.warp(medians[j]).1 * variance.sqrt();
            gains.push(if deviation > least {
                new_deviation / deviation
            } else {
                1.0
            });
            margins.push(margin);
        }
        for (i, entry) in scatter.iter_mut().enumerate() {
            *entry *= gains[i / gains.len()] * gains[i % gains.len()];
        }
        let core = Gaussian::with_floor(medians, scatter, &floor)?;
        Ok(Arc::new(Self { core, margins }))
    }

    fn marginal(&self, attribute: usize) -> Result<Arc<dyn Density>> {
        let core = self.core.variable(attribute)?;
        let margins = vec![self.margins[attribute]];
        Ok(Arc::new(Self { core, margins }))
    }

    fn draw(&self, random: &mut dyn Rng) -> Vec<f64> {
        let deviations = self.core.draw_deviation(random);
        (self.margins.iter().zip(self.core.mean()).zip(deviations))
            .map(|((margin, &median), deviation)| {
                let (centre, unit) = margin.warp(median);
                margin.unwarp(centre + deviation / unit)
            })
            .collect()
    }
}
