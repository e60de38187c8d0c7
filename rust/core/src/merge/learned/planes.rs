//! What is measured at each pixel: colour at several scales, and texture.

use pulp::{Arch, Simd, WithSimd};

use super::network::{LANES, vector};
use crate::merge::opponent::{Opponent, scattered};
use crate::raster::{gaussian_blur, padded};
use crate::{Result, simd};

/// The blurs at which colour is read, in pixels.
const COLOUR_SIGMAS: [f32; 3] = [1.0, 2.5, 6.0];
/// The blur that turns gradients into the energy of a texture.
const TEXTURE_SIGMA: f32 = 3.5;
pub(super) const SCALES: usize = COLOUR_SIGMAS.len() + 1;
/// Four directions, and the grain that the finest blur removes.
const TEXTURES: usize = 5;
/// The number of values that a code takes.
pub(super) const CODES: usize = 32;

pub(super) struct Planes {
    pub shape: [usize; 2],
    /// Lightness and the two colours: unblurred, and then at each blur.
    pub colour: Vec<[Vec<f32>; 3]>,
    pub texture: Vec<Vec<f32>>,
    /// The mean of the textures.
    pub roughness: Vec<f32>,
    /// The gradient's direction (of 4) and strength (of 8).
    pub gradient_code: Vec<u8>,
    /// The nearest of this image's typical colours.
    pub colour_code: Vec<u8>,
    /// The nearest of this image's typical textures.
    pub texture_code: Vec<u8>,
    /// The mean and the deviation of each colour plane.
    pub spread: [[f32; 2]; 3],
}

impl Planes {
    pub fn new(Opponent { planes, shape }: Opponent) -> Result<Self> {
        let mut colour = vec![planes];
        let mut blurred = 0.0;
        for sigma in COLOUR_SIGMAS {
            let further = f32::sqrt(sigma * sigma - blurred * blurred);
            let [l, a, b] = colour[colour.len() - 1]
                .each_ref()
                .map(|p| gaussian_blur(p, shape, further));
            colour.push([l?, a?, b?]);
            blurred = sigma;
        }
        let (mut texture, gradient_code) = simd::dispatch(
            #[inline(always)]
            || gradients(&colour[0][0], &colour[1][0], shape[1]),
        );
        let mut roughness = vec![0.0; gradient_code.len()];
        for plane in &mut texture {
            *plane = gaussian_blur(plane, shape, TEXTURE_SIGMA)?;
            for (mean, value) in roughness.iter_mut().zip(plane) {
                *mean += *value * (1.0 / TEXTURES as f32);
            }
        }
        let [l, a, b] = &colour[1];
        let colour_code = quantise([l, a, b], [0.5, 1.0, 1.0]);
        let texture_code =
            quantise::<TEXTURES>(std::array::from_fn(|at| &texture[at]), [1.0; TEXTURES]);
        let spread = means_and_deviations(&colour[1]);
        Ok(Self {
            shape,
            colour,
            texture,
            roughness,
            gradient_code,
            colour_code,
            texture_code,
            spread,
        })
    }
}

/// The square roots of the gradient in four directions and of the grain, and the gradient's code.
#[inline(always)]
fn gradients(sharp: &[f32], smooth: &[f32], width: usize) -> (Vec<Vec<f32>>, Vec<u8>) {
    const DIAGONAL: f32 = std::f32::consts::FRAC_1_SQRT_2;
    let len = smooth.len();
    let mut planes: Vec<Vec<f32>> = (0..TEXTURES).map(|_| Vec::with_capacity(len)).collect();
    let mut codes = vec![0; len];
    let (mut across, mut down) = (vec![0.0f32; width], vec![0.0f32; width]);
    let mut row_values = vec![0.0f32; width];
    for start in (0..len).step_by(width) {
        let row = &smooth[start..][..width];
        let above = &smooth[start.saturating_sub(width)..][..width];
        let below = &smooth[(start + width).min(len - width)..][..width];
        for ((down, above), below) in down.iter_mut().zip(above).zip(below) {
            *down = below - above;
        }
        for ((across, left), right) in across[1..].iter_mut().zip(row).zip(&row[2.min(width)..]) {
            *across = right - left;
        }
        let directions = [
            [1.0, 0.0],
            [DIAGONAL, DIAGONAL],
            [0.0, 1.0],
            [-DIAGONAL, DIAGONAL],
        ];
        for (plane, [cos, sin]) in planes.iter_mut().zip(directions) {
            for ((value, x), y) in row_values.iter_mut().zip(&across).zip(&down) {
                *value = (cos * x + sin * y).abs().sqrt();
            }
            plane.extend_from_slice(&row_values);
        }
        for ((value, sharp), smooth) in row_values.iter_mut().zip(&sharp[start..]).zip(row) {
            *value = (2.0 * (sharp - smooth).abs()).sqrt();
        }
        planes[4].extend_from_slice(&row_values);
        for ((code, &x), &y) in codes[start..].iter_mut().zip(&across).zip(&down) {
            let slanted = x.abs().min(y.abs()) > 0.414 * x.abs().max(y.abs());
            let second = if slanted {
                x * y < 0.0
            } else {
                y.abs() > x.abs()
            };
            // Octaves of the gradient, read off the exponent of its square.
            let octave = (((x * x + y * y).to_bits() >> 24) as i32 - 61).clamp(0, 7);
            *code = (octave * 4 + i32::from(slanted) * 2 + i32::from(second)) as u8;
        }
    }
    (planes, codes)
}

fn means_and_deviations([l, a, b]: &[Vec<f32>; 3]) -> [[f32; 2]; 3] {
    let sample: Vec<[f32; 3]> = scattered(l.len(), 4096)
        .map(|pixel| [l[pixel], a[pixel], b[pixel]])
        .collect();
    let count = sample.len() as f32;
    let (mut sums, mut squares) = ([0.0; 3], [0.0; 3]);
    for colour in &sample {
        (0..3).for_each(|plane| sums[plane] += colour[plane]);
    }
    let means = sums.map(|sum| sum / count);
    for colour in &sample {
        (0..3).for_each(|plane| squares[plane] += (colour[plane] - means[plane]).powi(2));
    }
    [0, 1, 2].map(|plane| [means[plane], (squares[plane] / count).sqrt()])
}

/// Finds [`CODES`] typical vectors by k-means on a sample, and gives each pixel the nearest.
fn quantise<const D: usize>(planes: [&Vec<f32>; D], weights: [f32; D]) -> Vec<u8> {
    const SAMPLES: usize = 2048;
    const ROUNDS: usize = 5;
    let pixels: Vec<usize> = scattered(planes[0].len(), SAMPLES).collect();
    let sample: [Vec<f32>; D] =
        planes.map(|plane| pixels.iter().map(|&pixel| plane[pixel]).collect());
    let mut centres: [[f32; D]; CODES] = std::array::from_fn(|code| {
        sample
            .each_ref()
            .map(|values| values[(2 * code + 1) * pixels.len() / (2 * CODES)])
    });
    // A sample's values and its count side by side, so that one vector adds them all.
    let term = |at: usize| std::array::from_fn(|d| sample.get(d).map_or(1.0, |values| values[at]));
    let terms: Vec<[f32; 8]> = (0..pixels.len()).map(term).collect();
    for _ in 0..ROUNDS {
        let mut sums = [[0.0; 8]; CODES];
        for (code, term) in nearest_centres(sample.each_ref(), weights, &centres)
            .into_iter()
            .zip(&terms)
        {
            let sum = &mut sums[code as usize];
            *sum = std::array::from_fn(|d| sum[d] + term[d]);
        }
        for (centre, sum) in centres.iter_mut().zip(sums).filter(|(_, sum)| sum[D] > 0.0) {
            *centre = std::array::from_fn(|d| sum[d] / sum[D]);
        }
    }
    nearest_centres(planes, weights, &centres)
}

fn nearest_centres<const D: usize>(
    planes: [&Vec<f32>; D],
    weights: [f32; D],
    centres: &[[f32; D]; CODES],
) -> Vec<u8> {
    // The squared distance to a centre, less the part that all centres share, is linear.
    let forms = centres.map(|centre| {
        let slopes: [f32; D] = std::array::from_fn(|d| -2.0 * weights[d] * weights[d] * centre[d]);
        (
            slopes,
            (0..D).map(|d| -0.5 * slopes[d] * centre[d]).sum::<f32>(),
        )
    });
    Arch::new().dispatch(Lowest { planes, forms })
}

/// At each pixel, which of some linear forms of the planes is the lowest.
struct Lowest<'a, const D: usize> {
    planes: [&'a Vec<f32>; D],
    /// Slopes and an offset.
    forms: [([f32; D], f32); CODES],
}

impl<const D: usize> WithSimd for Lowest<'_, D> {
    type Output = Vec<u8>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<u8> {
        let len = self.planes[0].len();
        let mut codes = Vec::with_capacity(len + LANES);
        for start in (0..len).step_by(LANES) {
            let mut block = [[0.0; LANES]; D];
            for (lanes, plane) in block.iter_mut().zip(self.planes) {
                *lanes = padded(&plane[start..]);
            }
            let mut lowest = [0_u32; LANES];
            for (at, lowest) in S::as_mut_simd_u32s(&mut lowest).0.iter_mut().enumerate() {
                let mut least = simd.splat_f32s(f32::INFINITY);
                for (code, (slopes, offset)) in (0..).zip(&self.forms) {
                    let mut value = simd.splat_f32s(*offset);
                    for (&slope, lanes) in slopes.iter().zip(&block) {
                        value = simd.add_f32s(
                            value,
                            simd.mul_f32s(simd.splat_f32s(slope), vector::<S>(lanes, at)),
                        );
                    }
                    *lowest = simd.select_u32s(
                        simd.less_than_f32s(value, least),
                        simd.splat_u32s(code),
                        *lowest,
                    );
                    least = simd.min_f32s(least, value);
                }
            }
            codes.extend(lowest.map(|code| code as u8));
        }
        codes.truncate(len);
        codes
    }
}
