//! Lightness and two opponent colours, on one scale whatever the image's type, gain and offset.

use super::image::Image;
use crate::pool::SERIAL_PIXELS;
use crate::{Result, pool, simd};

/// CIELAB near mid-grey as a linear map of sRGB in `0..=1`, with the colour axes times 1.5.
/// It costs no power or root, and grey has exactly no colour.
const LIGHTNESS: [f32; 3] = [21.0, 72.0, 7.0];
const RED_GREEN: [f32; 2] = [144.0, 78.0];
const YELLOW_BLUE: [f32; 2] = [54.0, -207.0];

/// About how many pixels set the range.
const RANGE_SAMPLES: usize = 16_384;
/// The share of values at each end, such as hot pixels, that may lie outside the range.
const OUTLIERS: f64 = 5e-4;

/// Three planes. Lightness runs from 0 to 100; invalid pixels are mid-grey.
pub(super) struct Opponent {
    pub planes: [Vec<f32>; 3],
    pub shape: [usize; 2],
}

impl Opponent {
    pub fn new(image: &Image) -> Result<Self> {
        let shape @ [height, width] = image.plane()?;
        let channels = image.channels();
        let bands = Bands::of(image);
        let (low, high) = bands.range(image);
        let gain = if high - low > 1e-300 {
            1.0 / (high - low)
        } else {
            0.0
        };
        let mut planes = [(); 3].map(|()| vec![0.0; height * width]);
        let band_len = SERIAL_PIXELS.next_multiple_of(width);
        let [l, a, b] = planes.each_mut().map(|plane| plane.chunks_mut(band_len));
        pool::map(
            l.zip(a).zip(b).enumerate().collect(),
            |(band, ((l, a), b))| {
                let mut samples = vec![0.0; width * channels];
                let mut rgb = vec![0.0; width * 3];
                for start in (0..l.len()).step_by(width) {
                    let first = band * band_len + start;
                    image.read(first, &mut samples);
                    let rgb = bands.to_rgb(&mut samples, &mut rgb).as_chunks_mut().0;
                    if let Some(valid) = image.valid() {
                        for (colour, _) in rgb.iter_mut().zip(&valid[first..]).filter(|(_, v)| !**v)
                        {
                            *colour = [0.5 * (low + high); 3];
                        }
                    }
                    let rows = [&mut l[start..], &mut a[start..], &mut b[start..]];
                    simd::dispatch(
                        #[inline(always)]
                        || convert(rgb, low, gain, rows),
                    );
                }
            },
        )?;
        Ok(Self { planes, shape })
    }

    /// The means of square blocks of `factor` pixels a side.
    pub fn reduced(self, factor: usize) -> Self {
        if factor == 1 {
            return self;
        }
        let width = self.shape[1];
        let planes = self.planes.map(|plane| {
            let mut reduced = Vec::new();
            for rows in plane.chunks(factor * width) {
                let mut sums = vec![0.0; width];
                for row in rows.chunks(width) {
                    sums.iter_mut()
                        .zip(row)
                        .for_each(|(sum, value)| *sum += value);
                }
                let mean = |sums: &[f32]| {
                    sums.iter().sum::<f32>() / (sums.len() * rows.len() / width) as f32
                };
                reduced.extend(sums.chunks(factor).map(mean));
            }
            reduced
        });
        let shape = self.shape.map(|len| len.div_ceil(factor));
        Self { planes, shape }
    }
}

#[inline(always)]
fn convert(rgb: &[[f64; 3]], low: f64, gain: f64, [l, a, b]: [&mut [f32]; 3]) {
    for (((colour, l), a), b) in rgb.iter().zip(l).zip(a).zip(b) {
        // Outliers stay distinct from the ends of the range, but can't dwarf everything else.
        let unit = |channel: usize| (((colour[channel] - low) * gain) as f32).clamp(-0.5, 1.5);
        let (red, green, blue) = (unit(0), unit(1), unit(2));
        *l = LIGHTNESS[0] * red + LIGHTNESS[1] * green + LIGHTNESS[2] * blue;
        *a = RED_GREEN[0] * (red - green) + RED_GREEN[1] * (blue - green);
        *b = YELLOW_BLUE[0] * (red - green) + YELLOW_BLUE[1] * (blue - green);
    }
}

/// How an image's channels become red, green and blue.
struct Bands {
    channels: usize,
    /// The leading channels that matter.
    used: usize,
}

impl Bands {
    fn of(image: &Image) -> Self {
        let channels = image.channels();
        let mut used = channels;
        if matches!(channels, 2 | 4) {
            // A last channel that never varies is the alpha of an opaque picture.
            let (mut alpha, mut opaque) = (None, true);
            image.for_each_pixel(|_, colour| {
                opaque &= *alpha.get_or_insert(colour[channels - 1]) == colour[channels - 1];
            });
            used -= usize::from(opaque);
        }
        Self { channels, used }
    }

    /// Spreads the channels evenly over the spectrum, and averages each third of it.
    fn to_rgb<'a>(&self, samples: &'a mut [f64], rgb: &'a mut [f64]) -> &'a mut [f64] {
        if self.channels == 3 {
            return samples;
        }
        let used = self.used;
        rgb.fill(0.0);
        for third in 0..3 {
            for channel in third * used / 3..((third + 1) * used).div_ceil(3) {
                let overlap =
                    ((third + 1) * used).min(3 * channel + 3) - (third * used).max(3 * channel);
                let weight = overlap as f64 / used as f64;
                for (rgb, colour) in rgb
                    .chunks_exact_mut(3)
                    .zip(samples.chunks_exact(self.channels))
                {
                    rgb[third] += weight * colour[channel];
                }
            }
        }
        rgb
    }

    /// The values that stand for black and white.
    fn range(&self, image: &Image) -> (f64, f64) {
        let size = image.grid().size();
        let mut values = Vec::with_capacity(size.min(RANGE_SAMPLES) * self.used);
        let mut add = |colour: &[f64]| values.extend(colour[..self.used].iter().copied());
        if size <= RANGE_SAMPLES {
            image.for_each_pixel(|_, colour| add(colour));
        } else {
            let mut colour = vec![0.0; self.channels];
            for pixel in scattered(size, RANGE_SAMPLES).filter(|&pixel| image.is_valid(pixel)) {
                image.read(pixel, &mut colour);
                add(&colour);
            }
        }
        if let Some(last) = values.len().checked_sub(1) {
            let outliers = (OUTLIERS * last as f64) as usize;
            let low = nth_lowest(&values, 1.0, outliers);
            let high = -nth_lowest(&values, -1.0, outliers);
            if low < high {
                return (low, high);
            }
        }
        // Nearly everything is flat, so the exceptions are the picture.
        let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
        image.for_each_pixel(|_, colour| {
            for &value in &colour[..self.used] {
                (low, high) = (low.min(value), high.max(value));
            }
        });
        (low, high)
    }
}

/// The value of a low `rank` among `values` times `sign`. Most pass in blocks, with one test.
fn nth_lowest(values: &[f64], sign: f64, rank: usize) -> f64 {
    let mut lowest = vec![f64::INFINITY; rank + 1];
    for block in values.chunks(32) {
        let (block, limit) = (block.iter().map(|value| sign * value), lowest[rank]);
        if block
            .clone()
            .fold(false, |any, value| any | (value < limit))
        {
            for value in block.filter(|&value| value < limit) {
                lowest.insert(lowest.partition_point(|&low| low < value), value);
                lowest.pop();
            }
        }
    }
    lowest[rank]
}

/// About `count` rising indices below `len`, jittered so that they follow no column or pattern.
pub(super) fn scattered(len: usize, count: usize) -> impl Iterator<Item = usize> {
    let stride = len.div_ceil(count);
    (0..len / stride).map(move |i| {
        let phase = u64::from((i as u32).wrapping_mul(0x9E37_79B9));
        i * stride + ((phase * stride as u64) >> 32) as usize
    })
}
