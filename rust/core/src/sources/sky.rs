//! The sky: a smooth surface and the detector's stripes, fitted where there are no sources.
//!
//! Everything works on means of pixels. Medians of single pixels would snap to the steps of
//! quantised values, an error that is large beside a faint galaxy.

use super::exposure::Exposure;
use super::pixels::scatter;
use super::robust::{MAD_TO_SIGMA, Normal, garrote};
use super::{BIN, CELL};
use crate::raster::{Plane, median_of};
use crate::simd::dispatch;
use crate::{Result, pool};

/// Each round lowers the sky under large objects, which widens their masks.
const ROUNDS: usize = 3;
/// A bin is sky if the blurred mask of the sources is below this, about 12 pixels from them.
const MARGIN: f32 = 0.02;
/// Bins this significant, alone or blurred, hold a source.
const MASKED: f32 = 4.0;
/// The widths in cells of the surface's corrections. The last sets the sky's resolution.
const CORRECTIONS: [f32; 4] = [12.0, 6.0, 3.0, 1.5];
/// Where less than this share of the sky is visible, a correction fades out.
const DAMPING: f32 = 0.05;
/// In a smaller frame, stripes can't be told from the wings of one large object.
const STRIPED_SIDE: usize = 512;

/// Subtracts the sky from the frame. Returns its median level, and the weights of the bins that hold only sky.
///
/// `means` and `weights` are the frame's bins, and `sensitivity` is one over their relative noise.
pub(super) fn subtract(
    exposure: &mut Exposure,
    means: &Plane,
    weights: &Plane,
    sensitivity: &Plane,
) -> Result<(f32, Plane)> {
    let mut sky = rough_sky(means).enlarge::<CELL>(means.shape());
    let mut free = weights.clone();
    for _ in 0..ROUNDS {
        pool::checkpoint()?;
        let residual = means.zip(&sky, |mean, sky| mean - sky);
        let sources = source_mask(&residual.zip(sensitivity, |value, gain| value * gain))?;
        free = weights.zip(&sources, |w, near| if near < MARGIN { w } else { 0.0 });
        let sums = means.zip(&free, |mean, w| if w > 0.0 { mean * w } else { 0.0 });
        let cell_weights = free.block_means::<CELL>();
        if cell_weights.values.iter().any(|&w| w > 0.0) {
            let cells = sums
                .block_means::<CELL>()
                .zip(&cell_weights, |sum, w| sum / w);
            sky = continued(&smooth_surface(&cells, &cell_weights)?, means.shape());
        }
    }
    let level = median_of(scatter(sky.shape(), 1024).map(|[y, x]| sky.at(y, x)));
    exposure.image.edit_rows(
        #[inline(always)]
        |y, row, scratch| {
            let sky = sky.enlarged_row::<BIN>(y, scratch);
            row.iter_mut()
                .zip(sky)
                .for_each(|(value, sky)| *value -= sky);
        },
    );
    if exposure
        .image
        .shape()
        .iter()
        .all(|&side| side >= STRIPED_SIDE)
    {
        subtract_stripes(exposure, &free);
    }
    Ok((level, free))
}

/// The light in sky-subtracted `bins` that is smoother than the widest filter: the halos of bright
/// stars and large galaxies. It is 0 where noise could explain it.
pub(super) fn halos(bins: &Plane) -> Result<Plane> {
    let cells = bins.block_medians(CELL);
    let mut halos = cells.median_filter(2).blur(1.0)?;
    let errors = |halos: &Plane| cells.zip(halos, |cell, halo| cell - halo);
    for _ in 0..2 {
        let step = errors(&halos).median_filter(1).blur(1.0)?;
        halos = halos.zip(&step, |halo, step| halo + step);
    }
    let noise = MAD_TO_SIGMA * median_of(errors(&halos).values.into_iter().map(f32::abs));
    let halos = halos.map(|halo| garrote(halo.max(0.0), 2.0 * noise));
    halos.enlarge::<CELL>(bins.shape()).blur(3.0)
}

/// Medians of cells, then of their neighbourhoods: it follows vignetting, but few galaxies.
fn rough_sky(means: &Plane) -> Plane {
    let cells = means.block_medians(CELL);
    let slope = slope(&cells);
    let flat = cells
        .zip(&slope, |cell, slope| cell - slope)
        .median_filter(2);
    flat.zip(
        &slope,
        |cell, slope| if cell.is_nan() { slope } else { cell + slope },
    )
}

/// A plane through the cells, from medians of differences a third of the frame apart.
fn slope(cells: &Plane) -> Plane {
    let [height, width] = cells.shape();
    let pairs = |down: usize, across: usize| {
        let starts = (0..height - down).flat_map(|y| (0..width - across).map(move |x| (y, x)));
        let rise = median_of(starts.map(|(y, x)| cells.at(y + down, x + across) - cells.at(y, x)));
        rise / (down + across).max(1) as f32
    };
    let (down, across) = (pairs((height + 1) / 3, 0), pairs(0, (width + 1) / 3));
    let tilt = Plane::from_rows(cells.shape(), |y, row, _| {
        for (x, out) in row.iter_mut().enumerate() {
            *out = down * y as f32 + across * x as f32;
        }
    });
    let level = median_of(
        cells
            .values
            .iter()
            .zip(&tilt.values)
            .map(|(cell, tilt)| cell - tilt),
    );
    tilt.map(|tilt| tilt + level)
}

/// Positive on and around the compact and the diffuse sources of a sky-subtracted image.
fn source_mask(residual: &Plane) -> Result<Plane> {
    let known = residual.map(|value| if value.is_nan() { 0.0 } else { value });
    let noise = |image: &Plane| {
        let valid = scatter(image.shape(), 4096).filter(|&[y, x]| !residual.at(y, x).is_nan());
        Normal::fit(valid.map(|[y, x]| image.at(y, x)), 1.5)
    };
    let compact = known.blur(0.7)?;
    let fine = noise(&compact);
    let diffuse = compact.map(|value| fine.standardise(value).clamp(-MASKED, MASKED));
    let diffuse = diffuse.blur(2.2)?;
    let mut coarse = noise(&diffuse);
    // An interferometer records no broad noise, and there the sky's own error would pass for light.
    coarse.sigma = coarse.sigma.max(0.3);

    let bright = compact.zip(&diffuse, |compact, diffuse| {
        f32::from((fine.standardise(compact) > MASKED) | (coarse.standardise(diffuse) > MASKED))
    });
    bright.blur(1.5)
}

/// Fits a plane and then ever finer corrections, so that gaps and borders keep the broad trend.
fn smooth_surface(cells: &Plane, weights: &Plane) -> Result<Plane> {
    let mut surface = slope(cells);
    let typical = median_of(weights.values.iter().copied().filter(|&w| w > 0.0));
    for sigma in CORRECTIONS {
        let errors = cells.zip(&surface, |cell, surface| cell - surface);
        let sums = errors.zip(weights, |error, w| if w > 0.0 { error * w } else { 0.0 });
        let step = sums.blur(sigma)?.zip(&weights.blur(sigma)?, |sum, w| {
            sum / (w + DAMPING * typical)
        });
        surface = surface.zip(&step, |surface, step| surface + step);
    }
    Ok(surface)
}

/// Enlarges cells to bins. Their tilt goes on to the border, where interpolation would level off.
fn continued(cells: &Plane, shape: [usize; 2]) -> Plane {
    let extend = |at: usize, extent: usize, value: &dyn Fn(usize) -> f32| match at {
        0 => 2.0 * value(0) - value(1.min(extent - 1)),
        _ if at > extent => 2.0 * value(extent - 1) - value(extent.saturating_sub(2)),
        _ => value(at - 1),
    };
    let framed = Plane::from_rows(cells.shape().map(|extent| extent + 2), |y, row, _| {
        for (x, out) in row.iter_mut().enumerate() {
            *out = extend(y, cells.height, &|y| {
                extend(x, cells.width, &|x| cells.at(y, x))
            });
        }
    });
    Plane::from_rows(
        shape,
        #[inline(always)]
        |y, row, scratch| {
            row.copy_from_slice(
                &framed.enlarged_row::<CELL>(y + CELL, scratch)[CELL..][..shape[1]],
            );
        },
    )
}

/// Subtracts the offsets of whole rows and columns, as far as both halves of the frame agree on them.
fn subtract_stripes(exposure: &mut Exposure, free: &Plane) {
    let [height, width] = exposure.image.shape();
    let mut rows = [0, 1].map(|_| Offsets::new(height));
    let mut columns = [0, 1].map(|_| Offsets::new(width));
    let (mut weights, mut terms) = (vec![0.0; BIN * free.width], vec![0.0; width]);
    dispatch(
        #[inline(always)]
        || {
            for y in 0..height {
                let blocks = weights.as_chunks_mut::<BIN>().0.iter_mut();
                blocks
                    .zip(free.row(y / BIN))
                    .for_each(|(block, &w)| block.fill(f32::from(w > 0.0)));
                if let Some(weight) = &exposure.weight {
                    weights
                        .iter_mut()
                        .zip(weight.row(y))
                        .for_each(|(free, w)| *free *= w);
                }
                for ((term, value), w) in terms.iter_mut().zip(exposure.image.row(y)).zip(&weights)
                {
                    *term = value * w;
                }
                let half = &mut columns[2 * y / height];
                half.sums
                    .iter_mut()
                    .zip(&terms)
                    .for_each(|(sum, term)| *sum += term);
                half.weights
                    .iter_mut()
                    .zip(&weights)
                    .for_each(|(sum, w)| *sum += w);
                for (half, span) in rows.iter_mut().zip([0..width / 2, width / 2..width]) {
                    half.sums[y] = total(&terms[span.clone()]);
                    half.weights[y] = total(&weights[span]);
                }
            }
        },
    );
    let (rows, columns) = (Offsets::agreed(&rows), Offsets::agreed(&columns));
    exposure.image.edit_rows(
        #[inline(always)]
        |y, row, _| {
            row.iter_mut()
                .zip(&columns)
                .for_each(|(value, column)| *value -= rows[y] + column)
        },
    );
}

/// A sum in a fixed order that vectorises.
#[inline(always)]
fn total(values: &[f32]) -> f32 {
    let (blocks, rest) = values.as_chunks::<16>();
    let mut lanes = [0.0; 16];
    for block in blocks {
        lanes
            .iter_mut()
            .zip(block)
            .for_each(|(lane, value)| *lane += value);
    }
    lanes.iter().chain(rest).sum()
}

/// Weighted sums along each line of half of the frame.
struct Offsets {
    sums: Vec<f32>,
    weights: Vec<f32>,
}

impl Offsets {
    fn new(lines: usize) -> Self {
        Self {
            sums: vec![0.0; lines],
            weights: vec![0.0; lines],
        }
    }

    /// Wiener estimates of the lines' offsets, in bands from broad to single lines. Stripes make
    /// the sum of the halves vary more than their difference, which holds only noise.
    fn agreed([first, second]: &[Self; 2]) -> Vec<f32> {
        let lines = first.sums.len();
        let mut offsets = vec![0.0; lines];
        for reach in [16, 4, 1, 0] {
            let mean = |half: &Self, line: usize| {
                let near = line.saturating_sub(reach)..lines.min(line + reach + 1);
                let rest = near
                    .clone()
                    .map(|k| half.sums[k] - offsets[k] * half.weights[k]);
                (rest.sum::<f32>(), half.weights[near].iter().sum::<f32>())
            };
            let halves: Vec<_> = (0..lines)
                .map(|line| [mean(first, line), mean(second, line)])
                .collect();
            let (mut shared, mut noise, mut count) = (0.0, 0.0, 0.0);
            for &[(a, wa), (b, wb)] in halves.iter().filter(|[a, b]| a.1 > 0.0 && b.1 > 0.0) {
                let weight = wa * wb / (wa + wb);
                shared += weight * (a / wa) * (b / wb);
                noise += weight * (a / wa - b / wb).powi(2);
                count += weight;
            }
            let noise = noise / lines as f32;
            // Halves that hold only noise agree by chance, up to about this much.
            let chance = ((2 * reach + 1) as f32 / lines as f32).sqrt();
            let signal = (shared - chance * noise * lines as f32) / count;
            if signal > 0.0 {
                for (offset, [(a, wa), (b, wb)]) in offsets.iter_mut().zip(halves) {
                    *offset += (a + b) / (wa + wb + noise / signal + f32::MIN_POSITIVE);
                }
            }
        }
        offsets
    }
}
