//! The flux in an aperture that follows the source's own light (Kron, ApJS 43, 1980).

use std::ops::Range;

use super::strip::{LANES, Strip, Sum};
use crate::raster::Plane;

/// The Kron radius is measured out to this many deviations of the light.
const REACH: f64 = 6.0;
/// The aperture, in Kron radii.
const FACTOR: f64 = 2.5;
/// In FWHM. Kron's own aperture misses 4% of a star's wings; this one misses under 2%.
const LEAST_APERTURE: f64 = 2.4;
/// That of one pixel, which no source can be narrower than.
const LEAST_VARIANCE: f64 = 1.0 / 12.0;

#[derive(Clone, Copy)]
pub(super) struct Ellipse {
    centre: [f64; 2],
    /// The semi-major and the semi-minor axis.
    pub axes: [f64; 2],
    /// The major axis's angle from x toward y.
    pub angle: f64,
}

impl Ellipse {
    /// One deviation of light with these central moments.
    pub fn of_moments(centre: [f64; 2], [yy, xx, xy]: [f64; 3]) -> Self {
        let (mean, split) = ((xx + yy) / 2.0, libm::hypot((xx - yy) / 2.0, xy));
        Self {
            centre,
            axes: [mean + split, mean - split].map(|variance| variance.max(LEAST_VARIANCE).sqrt()),
            angle: libm::atan2(2.0 * xy, xx - yy) / 2.0,
        }
    }
}

/// A frame as one source sees it: without the pixels of the others.
pub(super) struct View<'a> {
    pub image: &'a Plane,
    pub segmentation: &'a [i32],
    pub label: i32,
}

/// What lies in an ellipse.
pub(super) struct Contents {
    pub flux: f64,
    pub area: f64,
    /// The first moment of the light in the radius, which is 1 on the ellipse.
    moment: f64,
}

impl View<'_> {
    /// Kron's aperture for light of this `shape`, where stars are `fwhm` wide.
    #[inline(always)]
    pub fn aperture(&self, shape: Ellipse, fwhm: f64) -> Ellipse {
        let axes = shape.axes.map(|axis| REACH * axis);
        let Contents { flux, moment, .. } = self.contents(Ellipse { axes, ..shape });
        let radius = if flux > 0.0 { moment / flux } else { 0.0 };
        let scale = FACTOR * radius.clamp(0.0, 0.5);
        Ellipse {
            axes: axes.map(|axis| (scale * axis).max(LEAST_APERTURE * fwhm)),
            ..shape
        }
    }

    /// Sums over the pixels whose centres lie in `ellipse`.
    #[inline(always)]
    pub fn contents(
        &self,
        Ellipse {
            centre,
            axes: [a, b],
            angle,
        }: Ellipse,
    ) -> Contents {
        let (sin, cos) = libm::sincos(angle);
        // Row by row, an ellipse is an upright one whose middle slides along x.
        let tall = libm::hypot(a * sin, b * cos);
        let (wide, shear) = (a * b / tall, (a * a - b * b) * sin * cos / (tall * tall));
        let per_wide = wide.recip() as f32;
        let [mut flux, mut area, mut moment] = [Sum::default(); 3];
        for y in within(centre[0], tall, self.image.height) {
            let dy = y as f64 - centre[0];
            let (middle, down) = (centre[1] + shear * dy, (dy / tall).powi(2));
            let columns = within(
                middle,
                wide * (1.0 - down).max(0.0).sqrt(),
                self.image.width,
            );
            for strip in Strip::over(y, &columns, self.image.width) {
                let (values, labels) = (
                    strip.pixels(&self.image.values),
                    strip.pixels(self.segmentation),
                );
                let offset = (strip.x as f64 - middle) as f32;
                let [mut counted, mut light, mut radii] = [[0.0; LANES]; 3];
                for lane in 0..LANES {
                    let is_free = (labels[lane] == 0) | (labels[lane] == self.label);
                    counted[lane] = if strip.covers(lane) & is_free {
                        1.0
                    } else {
                        0.0
                    };
                    light[lane] = counted[lane] * values[lane];
                    radii[lane] =
                        (down as f32 + ((offset + lane as f32) * per_wide).powi(2)).sqrt();
                }
                flux.add(|lane| light[lane]);
                area.add(|lane| counted[lane]);
                moment.add(|lane| light[lane] * radii[lane]);
            }
        }
        Contents {
            flux: flux.total(),
            area: area.total(),
            moment: moment.total(),
        }
    }
}

/// The indices below `extent` that lie within `reach` of `middle`.
#[inline(always)]
fn within(middle: f64, reach: f64, extent: usize) -> Range<usize> {
    (middle - reach).ceil() as usize..extent.min((middle + reach + 1.0) as usize)
}
