//! The width of the point-spread function, from the frame's own stars.

use super::BIN;
use super::pixels::scatter;
use super::robust::Normal;
use crate::raster::{Plane, median};

/// The full width at half maximum of a Gaussian, in deviations.
pub(super) const FWHM_PER_SIGMA: f32 = 2.354_82;
/// The width assumed where no stars show one: an ordinarily sampled frame.
const USUAL_FWHM: f32 = 3.0;
/// Narrower peaks are cosmic rays and hot pixels.
const NARROWEST: f32 = 0.5;
const WIDEST: f32 = 20.0;
const MOST_STARS: usize = 200;
const FEWEST_STARS: usize = 3;

/// The FWHM in pixels of the Gaussian that best fits the stars of a sky-subtracted frame.
///
/// Stars are the narrowest group among the bright peaks: galaxies, blends and saturation only widen.
pub(super) fn measure(image: &Plane, bins: &Plane, sensitivity: &Plane) -> f32 {
    let bins = bins.zip(sensitivity, |value, gain| value * gain);
    let noise = Normal::fit(scatter(bins.shape(), 4096).map(|[y, x]| bins.at(y, x)), 1.5);
    let least = noise.centre + 10.0 * noise.sigma;
    let mut peaks = Vec::new();
    for y in 1..bins.height.saturating_sub(1) {
        for x in 1..bins.width - 1 {
            let value = bins.at(y, x);
            if value > least
                && (y - 1..y + 2).all(|y| bins.row(y)[x - 1..x + 2].iter().all(|&v| v <= value))
            {
                peaks.push((value, [y, x]));
            }
        }
    }
    peaks.sort_by(|a, b| b.0.total_cmp(&a.0));
    peaks.truncate(peaks.len().div_ceil(2).max(MOST_STARS));
    let chosen = peaks.iter().step_by(peaks.len() / MOST_STARS + 1);
    let mut widths: Vec<f32> = chosen
        .filter_map(|(_, bin)| gaussian_width(image, bin.map(|at| (BIN * at) as f32 + 1.5)))
        .collect();
    widths.sort_by(f32::total_cmp);
    let group = FEWEST_STARS.max(widths.len() / 8);
    let Some(narrowest) = widths
        .windows(group)
        .find(|run| run[group - 1] < 1.15 * run[0])
    else {
        return USUAL_FWHM;
    };
    let guess = narrowest[group / 2];
    widths.retain(|width| (0.85..1.15).contains(&(width / guess)));
    FWHM_PER_SIGMA * median(&widths)
}

/// Adaptive moments: a Gaussian window that matches the source halves its variance.
fn gaussian_width(image: &Plane, mut centre: [f32; 2]) -> Option<f32> {
    let mut sigma = 1.5_f32;
    for _ in 0..40 {
        let [rows, columns] = [0, 1].map(|axis| {
            let first = (centre[axis] - 3.5 * sigma).max(0.0) as usize;
            let end = image.shape()[axis].min((centre[axis] + 3.5 * sigma) as usize + 2);
            let tap = |at: usize| {
                let offset = at as f32 - centre[axis];
                (at, offset, libm::expf(-0.5 * (offset / sigma).powi(2)))
            };
            (first..end).map(tap).collect::<Vec<_>>()
        });
        let mut sums = [0.0; 4];
        for &(y, dy, down) in &rows {
            for &(x, dx, across) in &columns {
                let light = down * across * image.at(y, x);
                for (sum, term) in sums.iter_mut().zip([1.0, dy, dx, dy * dy + dx * dx]) {
                    *sum += light * term;
                }
            }
        }
        let [_, dy, dx, square] = sums.map(|sum| sum / sums[0]);
        let (shift, previous) = (dy.hypot(dx), sigma);
        sigma = (square - shift * shift).sqrt();
        if !(sums[0] > 0.0 && (NARROWEST..WIDEST).contains(&sigma) && shift < 3.0 * previous) {
            return None;
        }
        if (sigma / previous - 1.0).abs() < 0.004 && shift < 0.05 * sigma {
            return Some(sigma);
        }
        centre = [centre[0] + dy, centre[1] + dx];
    }
    None
}
