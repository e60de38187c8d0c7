//! How the noise varies over the frame, and what stands in for pixels that are missing.

use super::exposure::Exposure;
use super::robust::{MAD_TO_SIGMA, Normal, garrote};
use super::{BIN, CELL};
use crate::Result;
use crate::raster::{Plane, dilation, median_of};

/// The median roughness of a bin of white noise of deviation 1.
const TYPICAL_ROUGHNESS: f32 = 0.76;

/// The noise at the resolution of bins, in units of its typical value.
pub(super) struct NoiseMap {
    /// What the pixels show beyond their weights: photon noise in halos, the edge of a mosaic.
    pub excess: Plane,
    /// The weight of the better pixels around each bin.
    pub weight: Plane,
    /// One over the deviation, from both.
    pub sensitivity: Plane,
    /// The deviation of white noise that is as rough as the frame.
    pub roughness: f32,
}

impl NoiseMap {
    pub fn measure(exposure: &Exposure) -> Result<Self> {
        let (halves, weights) = exposure.binned::<2>();
        let bins = roughness(&halves, &weights).block_means::<{ BIN / 2 }>();
        let cells = bins.block_medians(CELL).map(libm::logf);
        let typical = median_of(cells.values.iter().copied());
        let cells = cells.map(|cell| {
            if cell.is_finite() {
                cell - typical
            } else {
                f32::NAN
            }
        });
        let local = cells.median_filter(1);
        let errors = cells.values.iter().zip(&local.values);
        let error = MAD_TO_SIGMA * median_of(errors.map(|(a, b)| (a - b).abs()));
        // Each scale is believed only where it exceeds its own error, so even noise stays even.
        let local = local.map(|cell| {
            if cell.is_nan() {
                0.0
            } else {
                cell.clamp(-2.0, 5.0)
            }
        });
        let broad = local.map(|cell| cell.clamp(-0.2, 0.2)).blur(3.0)?;
        let broad = broad.map(|cell| garrote(cell, 0.25 * error));
        let patches = local.zip(&broad, |cell, broad| {
            garrote(cell - broad, 1.6 * error + 0.02)
        });
        let excess = broad.zip(&patches.filter(dilation, 1.5)?, |a, b| libm::expf(a + b));
        let excess = excess.enlarge::<CELL>(bins.shape());
        let weight = match &exposure.weight {
            None => Plane::filled(bins.shape(), 1.0),
            Some(weight) => {
                let squares = weight.block_means_of::<BIN>(|w| w * w).blur(1.0)?;
                let sums = weight.block_means::<BIN>().blur(1.0)?;
                squares.zip(
                    &sums,
                    |square, sum| if square > 0.0 { square / sum } else { 1.0 },
                )
            }
        };
        Ok(Self {
            sensitivity: weight.zip(&excess, |w, excess| w.sqrt() / excess),
            excess,
            weight,
            roughness: libm::expf(typical) / TYPICAL_ROUGHNESS,
        })
    }

    /// The deviation of one typical pixel of the sky-subtracted frame.
    pub fn pixel_sigma(&self, exposure: &Exposure, clear: &Plane) -> f32 {
        let whitened = exposure
            .sky_pixels(clear, 1 << 14)
            .into_iter()
            .map(|[y, x]| {
                let gain = exposure.weight_at(y, x).sqrt() / self.excess.at(y / BIN, x / BIN);
                exposure.image.at(y, x) * gain
            });
        // A high cut, since a low one would slice through the steps of quantised values.
        Normal::fit(whitened, 3.0).sigma
    }

    /// Fills invalid pixels of the sky-subtracted frame, and returns a copy in which pixels that
    /// are noisier than their neighbours lean on them too. Its noise is nowhere above this map's.
    pub fn mend(&self, exposure: &mut Exposure) -> Option<Plane> {
        exposure.weight.as_ref()?;
        let (means, weights) = exposure.binned::<2>();
        let sums = means.zip(&weights, |mean, w| if w > 0.0 { mean * w } else { 0.0 });
        let light = significant_light(&sums, &weights, 0.5 * self.roughness);
        let weight = exposure.weight.as_ref()?;
        let mut mended = light.enlarge::<2>(weight.shape());
        exposure.image.edit_rows(|y, row, _| {
            for ((value, &w), &light) in row.iter_mut().zip(weight.row(y)).zip(mended.row(y)) {
                *value = if w > 0.0 { *value } else { light };
            }
        });
        mended.edit_rows(
            #[inline(always)]
            |y, row, scratch| {
                let pixels = exposure.image.row(y).iter().zip(weight.row(y));
                let around = self.weight.enlarged_row::<BIN>(y, scratch);
                for ((light, (value, w)), around) in row.iter_mut().zip(pixels).zip(around) {
                    *light += (1.1 * w / around).min(1.0) * (value - *light);
                }
            },
        );
        Some(mended)
    }
}

/// The absolute mixed difference of each 2 by 2 group, at unit weight. It is blind to slopes.
fn roughness(values: &Plane, weights: &Plane) -> Plane {
    Plane::from_rows(
        values.shape(),
        #[inline(always)]
        |y, row, _| {
            if y + 1 == values.height {
                return row.fill(f32::NAN);
            }
            let (top, bottom) = (values.row(y), values.row(y + 1));
            let groups = top
                .iter()
                .zip(&top[1..])
                .zip(bottom.iter().zip(&bottom[1..]));
            for ((out, ((a, b), (c, d))), w) in row.iter_mut().zip(groups).zip(weights.row(y)) {
                *out = (a - b - c + d).abs() * w.sqrt();
            }
            row[values.width - 1] = f32::NAN;
        },
    )
}

/// A smooth image that keeps, at each halving of the resolution, what noise can't explain.
/// `sigma` is the noise of one value at unit weight.
fn significant_light(sums: &Plane, weights: &Plane, sigma: f32) -> Plane {
    let shape = sums.shape();
    let mut light = if sums.values.len() > 16 {
        significant_light(
            &sums.block_means::<2>(),
            &weights.block_means::<2>(),
            0.5 * sigma,
        )
        .enlarge::<2>(shape)
    } else {
        Plane::filled(shape, 0.0)
    };
    light.edit_rows(
        #[inline(always)]
        |y, row, _| {
            for ((light, sum), w) in row.iter_mut().zip(sums.row(y)).zip(weights.row(y)) {
                *light += garrote(sum / w - *light, 3.5 * sigma / w.sqrt());
            }
        },
    );
    light
}
