//! Everything that is measured on a frame before any source is sought.

use super::exposure::Exposure;
use super::noise::NoiseMap;
use super::plane::Plane;
use super::psf::{self, FWHM_PER_SIGMA};
use super::scales::Scales;
use super::{BIN, sky};
use crate::Result;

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
        let bins = image.shrink::<BIN>();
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

    /// The variance of one pixel.
    #[inline]
    pub fn variance(&self, y: usize, x: usize) -> f32 {
        (self.pixel_sigma * self.excess_noise.at(y / BIN, x / BIN)).powi(2)
            / self.exposure.weight_at(y, x)
    }

    /// The noise in the second filter, which is as wide as an aperture, over that of white noise.
    pub fn correlation(&self) -> f32 {
        let white = self.pixel_sigma / (4.0 * std::f32::consts::PI.sqrt() * self.scales.sigma);
        self.scales.wide_sigma / white
    }
}
