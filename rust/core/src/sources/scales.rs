//! Matched filters for stars and for ever larger galaxies, each in units of its own noise.

use super::BIN;
use super::blocks::Blocks;
use super::robust::Normal;
use super::strip::{LANES, Lanes, Strip};
use crate::raster::{Plane, for_each_row, interpolate};
use crate::{Result, pool};

/// The number of filters. Each is twice as wide as the one before.
pub(super) const SCALES: usize = 4;
/// What is brighter at one scale has been found, and must not drown its neighbours at the next.
const CLIP: f32 = 5.0;
/// A wider filter meets fewer noise peaks, so at each scale this much less means as much.
const BONUS: f32 = 0.2;
/// Faint sources spoil the noise's distribution above this many deviations.
const SKY_CUT: f64 = 2.0;
/// How many independent values it takes to outweigh the assumption of white noise.
const PRIOR_VALUES: f32 = 200.0;
/// The relative error of the model of a halo.
const HALO_ERROR: f32 = 0.04;
/// Where a halo is this significant, the tree goes on beneath the sources that stand on it.
const LIT_HALO: f32 = 0.5;
/// The significance at which the tree begins.
pub(super) const BASE: f32 = 3.0;
/// Levels keep five bits of an `f32`'s fraction: 32 steps for each doubling of significance.
const LEVEL_SHIFT: u32 = 18;
const LEVEL_ZERO: u32 = (BASE.to_bits() >> LEVEL_SHIFT) - 1;

/// The significance that a level of the detection image stands for.
pub(super) fn significance_of(level: u16) -> f32 {
    f32::from_bits((u32::from(level) + LEVEL_ZERO) << LEVEL_SHIFT)
}

pub(super) struct Scales {
    /// The frame less its halos, seen through the stars' filter, in working units.
    pub smooth: Plane,
    /// The noise of `smooth` at unit sensitivity.
    pub noise: Normal,
    /// The noise of its Laplacian.
    pub curvature_sigma: f32,
    /// The deviation of the stars' filter, in pixels.
    pub sigma: f32,
    /// The same for a filter that would make white noise as smooth as the noise in `smooth`.
    pub noise_width: f32,
    /// The noise of the second filter, in working units.
    pub wide_sigma: f32,
    /// For stars, it holds the highest significance in each block. The segmentation takes it away.
    pub blocks: Blocks,
    /// One over the relative noise of each bin.
    pub sensitivity: Plane,
    /// For each bin, the light that was taken out of `smooth`.
    halos: Plane,
    borders: [Vec<f32>; 2],
}

impl Scales {
    /// The noise is measured at `sky_pixels`.
    pub fn new(
        image: &Plane,
        sky_pixels: &[[usize; 2]],
        sensitivity: Plane,
        halos: Plane,
        sigma: f32,
    ) -> Result<Self> {
        let mut smooth = image.blur(sigma)?;
        smooth.edit_rows(
            #[inline(always)]
            |y, row, scratch| {
                let halos = halos.enlarged_row::<BIN>(y, scratch);
                row.iter_mut()
                    .zip(halos)
                    .for_each(|(value, halo)| *value -= halo);
            },
        );
        let gain = |y: usize, x: usize| sensitivity.at(y / BIN, x / BIN);
        let values = sky_pixels
            .iter()
            .map(|&[y, x]| smooth.at(y, x) * gain(y, x));
        let noise = Normal::fit(values, SKY_CUT);
        let curvatures = sky_pixels
            .iter()
            .step_by(3)
            .map(|&[y, x]| laplacian(&smooth, y, x) * gain(y, x));
        let curvature_sigma = Normal::fit(curvatures, 3.0).sigma;
        let noise_width = (2_f32.sqrt() * noise.sigma / curvature_sigma)
            .sqrt()
            .clamp(sigma, 4.0 * sigma);
        let mut scales = Self {
            borders: image
                .shape()
                .map(|extent| border_gains(extent, noise_width)),
            smooth,
            noise,
            curvature_sigma,
            sigma,
            noise_width,
            wide_sigma: 0.0,
            blocks: Blocks::default(),
            halos,
            sensitivity,
        };
        let wide = scales.wide_filters(sky_pixels)?;
        scales.blocks = Blocks::from_rows(
            wide[0].shape(),
            #[inline(always)]
            |scale, y, row, scratch| match scale {
                0 => scales.pool_row(
                    y,
                    row,
                    scratch,
                    |z, border| z * border,
                    |a, b| if a > b { a } else { b },
                ),
                1 => row.copy_from_slice(wide[0].row(y)),
                _ => {
                    row.copy_from_slice(&wide[scale - 1].enlarged_row::<2>(y, scratch)[..row.len()])
                }
            },
        );
        Ok(scales)
    }

    /// A cascade of Gaussians, each at half the resolution of the one before. The first comes at
    /// the resolution of blocks, and the others at half of that.
    fn wide_filters(&mut self, sky_pixels: &[[usize; 2]]) -> Result<Vec<Plane>> {
        let step = (0.75 * self.sigma.powi(2) - 0.0625).sqrt();
        let mut input = Plane::from_rows(
            self.smooth.shape().map(|extent| extent.div_ceil(2)),
            #[inline(always)]
            |y, row, line| {
                self.pool_row(
                    y,
                    row,
                    line,
                    |z, _| 0.25 * z.clamp(-CLIP, CLIP),
                    |a, b| a + b,
                )
            },
        );
        let (mut filters, mut shapes) = (Vec::new(), Vec::new());
        for scale in 1..SCALES {
            pool::checkpoint()?;
            let mut filter = input.blur(step)?;
            let sample = sky_pixels.iter().step_by(2 * scale - 1);
            let measured = Normal::fit(
                sample.map(|&[y, x]| filter.at(y >> scale, x >> scale)),
                SKY_CUT,
            );
            let noise = self.moderated(measured, scale);
            if scale == 1 {
                self.wide_sigma = noise.sigma * self.noise.sigma;
            }
            input = filter.block_means_of::<2>(|value| noise.standardise(value).clamp(-CLIP, CLIP));
            let width = self.width(scale) / (1 << scale) as f32;
            // Enlarging to blocks will smooth the noise a little, and this makes up for it.
            let boost = 1.0 + [0.0, 0.0, 0.1, 0.125][scale] / (width * width);
            let [down, across] = filter
                .shape()
                .map(|extent| border_gains(extent, 1.2 * width));
            filter.edit_rows(
                #[inline(always)]
                |y, row, _| {
                    let gain = boost * down[y];
                    for (value, across) in row.iter_mut().zip(&across) {
                        *value = noise.standardise(*value) * gain * across;
                    }
                },
            );
            let shape = filter.shape();
            for &finer in shapes.iter().skip(1).rev() {
                filter = filter.enlarge::<2>(finer);
            }
            filters.push(filter);
            shapes.push(shape);
        }
        Ok(filters)
    }

    /// Joins `term(z, border gain)` of the stars' filter over each block of row `y`.
    #[inline(always)]
    fn pool_row(
        &self,
        y: usize,
        row: &mut [f32],
        line: &mut Vec<f32>,
        term: impl Fn(f32, f32) -> f32,
        join: impl Fn(f32, f32) -> f32,
    ) {
        let [height, width] = self.smooth.shape();
        let [down, across] = &self.borders;
        let (top, bottom) = (2 * y, (2 * y + 1).min(height - 1));
        self.sensitivity_row(top, line);
        let pairs = self.smooth.row(top).iter().zip(self.smooth.row(bottom));
        let (noise, above, below) = (self.noise, down[top], down[bottom]);
        for ((slot, (a, b)), across) in line.iter_mut().zip(pairs).zip(across) {
            let [a, b] = [noise.standardise(a * *slot), noise.standardise(b * *slot)];
            *slot = join(term(a, above * across), term(b, below * across));
        }
        line[2 * row.len() - 1] = line[width - 1];
        for (out, &[a, b]) in row.iter_mut().zip(line.as_chunks::<2>().0) {
            *out = join(a, b);
        }
    }

    /// Sets `line` to the sensitivity at each pixel of a row, and up to the end of its last bin.
    #[inline(always)]
    pub fn sensitivity_row(&self, y: usize, line: &mut Vec<f32>) {
        line.resize(BIN * self.sensitivity.width, 0.0);
        let bins = line.as_chunks_mut::<BIN>().0.iter_mut();
        bins.zip(self.sensitivity.row(y / BIN))
            .for_each(|(bin, &gain)| bin.fill(gain));
    }

    /// Draws a measurement toward that of white noise, the more the fewer independent values it had.
    fn moderated(&self, measured: Normal, scale: usize) -> Normal {
        let expected = self.width(scale - 1) / self.width(scale);
        let count = self.smooth.values.len() as f32
            / (4.0 * std::f32::consts::PI * self.width(scale).powi(2));
        let trust = count / (count + PRIOR_VALUES);
        Normal {
            centre: trust * measured.centre,
            sigma: (trust * measured.sigma + (1.0 - trust) * expected).max(0.9 * expected),
        }
    }

    /// The deviation in pixels of the noise's smoothness at a scale.
    pub fn width(&self, scale: usize) -> f32 {
        (self.noise_width.powi(2) + self.sigma.powi(2) * ((1 << (2 * scale)) - 1) as f32).sqrt()
    }

    /// The factor that brings the noise at a pixel to that of `noise` and `curvature_sigma`.
    #[inline]
    pub fn gain(&self, y: usize, x: usize) -> f32 {
        self.sensitivity.at(y / BIN, x / BIN) * self.borders[0][y] * self.borders[1][x]
    }

    /// The significance that the halo at a pixel would have in the stars' filter.
    #[inline]
    pub fn halo(&self, y: usize, x: usize) -> f32 {
        let (y, x) = (y / BIN, x / BIN);
        self.halos.at(y, x) * self.sensitivity.at(y, x) * self.noise.sigma.recip()
    }

    /// How much the errors of the halo's model add to the noise of a scale at a pixel.
    pub fn halo_noise(&self, scale: usize, [y, x]: [usize; 2]) -> f32 {
        (1.0 + (HALO_ERROR * self.halo(y, x) * (1 << scale) as f32).powi(2)).sqrt()
    }

    /// The significance of a source of this scale at a pixel.
    #[inline]
    pub fn at(&self, scale: usize, y: usize, x: usize) -> f32 {
        match scale {
            0 => {
                let value = self.smooth.at(y, x) * self.sensitivity.at(y / BIN, x / BIN);
                self.noise.standardise(value) * (self.borders[0][y] * self.borders[1][x])
            }
            _ => self.blocks.at(scale, y / 2, x / 2),
        }
    }

    /// The significance of a star at each pixel of a strip, with this share of the halo put back.
    #[inline(always)]
    pub fn along(&self, strip: &Strip, halo_share: f32) -> Lanes<f32> {
        let (smooth, halos) = (strip.pixels(&self.smooth.values), strip.bins(&self.halos));
        let (gains, borders) = (
            strip.bins(&self.sensitivity),
            strip.columns(&self.borders[1]),
        );
        let mut z = [0.0; LANES];
        for lane in 0..LANES {
            let border = self.borders[0][strip.y] * borders[lane];
            let halo = halos[lane] * gains[lane] * self.noise.sigma.recip();
            z[lane] =
                self.noise.standardise(smooth[lane] * gains[lane]) * border + halo_share * halo;
        }
        z
    }

    /// The significance between pixels, in units of the noise at `[y, x]`.
    #[inline(always)]
    pub fn near(&self, scale: usize, [y, x]: [usize; 2], point: [f32; 2]) -> f32 {
        match scale {
            0 => {
                let value = interpolate(
                    point,
                    self.smooth.shape(),
                    #[inline(always)]
                    |y, x| self.smooth.at(y, x),
                );
                self.noise.standardise(value * self.gain(y, x))
            }
            _ => self.blocks.near(scale, point),
        }
    }

    /// The significance of the Laplacian between pixels, in units of the noise at `[y, x]`.
    pub fn curvature_near(&self, [y, x]: [usize; 2], point: [f32; 2]) -> f32 {
        let curvature = interpolate(
            point,
            self.smooth.shape(),
            #[inline(always)]
            |y, x| laplacian(&self.smooth, y, x),
        );
        curvature * self.gain(y, x) / self.curvature_sigma
    }

    /// The detection image: each block's greatest significance over the scales, 0 below [`BASE`].
    pub fn levels(&self) -> Vec<u16> {
        let [height, width] = self.blocks.shape();
        let mut levels = vec![0; height * width];
        for_each_row(
            &mut levels,
            width,
            #[inline(always)]
            |y, row, _| {
                let (halos, gains) = (
                    self.halos.row(2 * y / BIN),
                    self.sensitivity.row(2 * y / BIN),
                );
                for ((pair, halo), gain) in row
                    .as_chunks_mut::<{ BIN / 2 }>()
                    .0
                    .iter_mut()
                    .zip(halos)
                    .zip(gains)
                {
                    pair.fill(u16::from(halo * gain > LIT_HALO * self.noise.sigma));
                }
                for scale in 0..SCALES {
                    for (level, z) in row.iter_mut().zip(self.blocks.row(scale, y)) {
                        let bits = (z + BONUS * scale as f32).max(0.0).to_bits();
                        *level =
                            ((bits >> LEVEL_SHIFT).saturating_sub(LEVEL_ZERO) as u16).max(*level);
                    }
                }
            },
        );
        levels
    }

    /// The pixels of a block.
    #[inline(always)]
    pub fn pixels_of(&self, y: usize, x: usize) -> impl Iterator<Item = [usize; 2]> + use<> {
        let [height, width] = self.smooth.shape();
        let corners = [[0, 0], [0, 1], [1, 0], [1, 1]].into_iter();
        corners
            .map(move |[dy, dx]| [2 * y + dy, 2 * x + dx])
            .filter(move |&[y, x]| y < height && x < width)
    }
}

/// Minus the Laplacian, so that it is positive on a peak.
#[inline(always)]
pub(super) fn laplacian(image: &Plane, y: usize, x: usize) -> f32 {
    let vertical = image.at(y.saturating_sub(1), x) + image.at((y + 1).min(image.height - 1), x);
    let horizontal = image.at(y, x.saturating_sub(1)) + image.at(y, (x + 1).min(image.width - 1));
    4.0 * image.at(y, x) - vertical - horizontal
}

/// Near a border the filters meet each pixel twice, as its mirror image too. This undoes the
/// extra noise, and a third more for the sky, which is extrapolated there.
fn border_gains(extent: usize, width: f32) -> Vec<f32> {
    let echo = |steps: usize| libm::expf(-((steps as f32 + 0.5) / width).powi(2));
    (0..extent)
        .map(|at| {
            (1.0 + 1.3 * (echo(at) + echo(extent - 1 - at)))
                .sqrt()
                .recip()
        })
        .collect()
}
