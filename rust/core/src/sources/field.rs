//! Everything that is measured on a frame before any source is sought.

use super::exposure::Exposure;
use super::noise::NoiseMap;
use super::psf::{self, FWHM_PER_SIGMA};
use super::scales::Scales;
use super::strip::{Lanes, Strip};
use super::{BIN, sky};
use crate::Result;
use crate::raster::Plane;

/// The wings of real stars favour a filter a little wider than their core.
const FILTER_WIDTH: f32 = 1.05;
/// A narrower filter would be little more than the pixel itself.
const NARROWEST_FILTER: f32 = 0.8;

pub(super) struct Field {
    /// The frame less its sky.
    pub exposure: Exposure,
    pub scales: Scales,
    /// The median sky, in working units.
    pub sky: f32,
    /// The deviation of a typical pixel, in working units.
    pub pixel_sigma: f32,
    pub fwhm: f32,
    excess_noise: Plane,
}

impl Field {
    pub fn new(mut exposure: Exposure) -> Result<Self> {
        let noise = NoiseMap::measure(&exposure)?;
        let (bins, weights) = exposure.binned::<BIN>();
        let gains = weights.zip(&noise.excess, |w, excess| w.sqrt() / excess);
        let (sky, clear) = sky::subtract(&mut exposure, &bins, &weights, &gains)?;
        let pixel_sigma = noise.pixel_sigma(&exposure, &clear);
        let mended = noise.mend(&mut exposure);
        let image = mended.as_ref().unwrap_or(&exposure.image);
        let bins = image.block_means::<BIN>();
        let fwhm = psf::measure(image, &bins, &noise.sensitivity);
        let sigma = (FILTER_WIDTH * fwhm / FWHM_PER_SIGMA).max(NARROWEST_FILTER);
        let scales = Scales::new(
            image,
            &exposure.sky_pixels(&clear, 1 << 16),
            noise.sensitivity,
            sky::halos(&bins)?,
            sigma,
        )?;
        Ok(Self {
            exposure,
            scales,
            sky,
            pixel_sigma,
            fwhm,
            excess_noise: noise.excess,
        })
    }

    /// The variance of each pixel of a strip.
    #[inline(always)]
    pub fn variances(&self, strip: &Strip) -> Lanes<f32> {
        let mut variances = strip.bins(&self.excess_noise);
        for variance in &mut variances {
            *variance = (self.pixel_sigma * *variance).powi(2);
        }
        if let Some(weight) = &self.exposure.weight {
            for (variance, w) in variances.iter_mut().zip(strip.pixels(&weight.values)) {
                *variance /= w;
            }
        }
        variances
    }

    /// The noise in the second filter, which is as wide as an aperture, over that of white noise.
    pub fn correlation(&self) -> f32 {
        let white = self.pixel_sigma / (4.0 * std::f32::consts::PI.sqrt() * self.scales.sigma);
        self.scales.wide_sigma / white
    }
}
