//! The frame in working units, with the weight of each pixel.

use super::pixels::scatter;
use super::{BIN, Frame};
use crate::Result;
use crate::error::ensure;
use crate::raster::{Plane, median_of};

/// Working values stay below this, so that no sum of squares overflows.
const LIMIT: f64 = 1e12;
/// Noise doesn't repeat one value this many times.
const PADDING_RUN: usize = 24;

pub(super) struct Exposure {
    /// `(pixel - offset) / unit`, and 0 at invalid pixels.
    pub image: Plane,
    /// Relative inverse variances, 0 at invalid pixels. `None` if all are 1.
    pub weight: Option<Plane>,
    /// The number of valid pixels.
    pub valid: usize,
    pub offset: f64,
    pub unit: f64,
}

impl Exposure {
    pub fn new<T: Copy + Into<f64> + Sync>(frame: &Frame<'_, T>) -> Result<Self> {
        let [_, width] = frame.shape;
        let pixel = |index: usize| -> f64 { frame.pixels[index].into() };
        let weight = weights(frame, &padding(&pixel, frame.shape))?;
        let counts = |index: usize| weight.as_ref().is_none_or(|w| w.values[index] > 0.0);
        let size = frame.pixels.len();
        let valid = weight
            .as_ref()
            .map_or(size, |_| (0..size).filter(|&i| counts(i)).count());
        ensure!(valid > 0, "`frame` has no valid pixel");
        let mut sample: Vec<f64> = scatter(frame.shape, 2048 * (size / valid))
            .map(|[y, x]| y * width + x)
            .chain((0..size).find(|&index| counts(index)))
            .filter(|&index| counts(index))
            .map(pixel)
            .collect();
        let (offset, unit) = offset_and_unit(&mut sample, || {
            (0..size)
                .filter(|&i| counts(i))
                .map(pixel)
                .fold(f64::MIN, f64::max)
        });
        let image = Plane::from_rows(
            frame.shape,
            #[inline(always)]
            |y, row, _| {
                let gain = 1.0 / unit;
                for (out, &value) in row.iter_mut().zip(&frame.pixels[y * width..]) {
                    *out = ((value.into() - offset) * gain).clamp(-LIMIT, LIMIT) as f32;
                }
                if let Some(weight) = &weight {
                    for (out, &w) in row.iter_mut().zip(weight.row(y)) {
                        *out = if w > 0.0 { *out } else { 0.0 };
                    }
                }
            },
        );
        Ok(Self {
            image,
            weight,
            valid,
            offset,
            unit,
        })
    }

    #[inline]
    pub fn weight_at(&self, y: usize, x: usize) -> f32 {
        self.weight.as_ref().map_or(1.0, |weight| weight.at(y, x))
    }

    #[inline]
    pub fn is_valid(&self, y: usize, x: usize) -> bool {
        self.weight_at(y, x) > 0.0
    }

    /// Up to about `count` valid pixels of the bins that are `clear` of sources, or of any bins if
    /// hardly any are.
    pub fn sky_pixels(&self, clear: &Plane, count: usize) -> Vec<[usize; 2]> {
        let count = count * (self.image.values.len() / self.valid);
        let valid = || scatter(self.image.shape(), count).filter(|&[y, x]| self.is_valid(y, x));
        let pixels: Vec<_> = valid()
            .filter(|&[y, x]| clear.at(y / BIN, x / BIN) > 0.0)
            .collect();
        if 50 * pixels.len() > count.min(self.valid) {
            pixels
        } else {
            valid().collect()
        }
    }

    /// The weighted means of blocks of `N` by `N` pixels, NaN where empty, and their mean weights.
    pub fn binned<const N: usize>(&self) -> (Plane, Plane) {
        let Some(weight) = &self.weight else {
            let means = self.image.block_means::<N>();
            let weights = Plane::filled(means.shape(), 1.0);
            return (means, weights);
        };
        let weights = weight.block_means::<N>();
        let sums = self
            .image
            .zip(weight, |value, w| value * w)
            .block_means::<N>();
        (sums.zip(&weights, |sum, w| sum / w), weights)
    }
}

/// The median and a spread. On a frame without noise the spread is a small part of the peak.
fn offset_and_unit(sample: &mut [f64], peak: impl FnOnce() -> f64) -> (f64, f64) {
    sample.sort_unstable_by(f64::total_cmp);
    let quantile = |percent: usize| sample[sample.len() * percent / 100];
    let offset = quantile(50);
    let spread = (0.5 * quantile(84) - 0.5 * quantile(16)).max(1e-3 * (quantile(99) - offset));
    let unit = if spread.is_normal() {
        spread
    } else {
        1e-3 * (peak() - offset)
    };
    (offset, if unit.is_normal() { unit } else { 1.0 })
}

fn weights<T: Copy + Into<f64> + Sync>(
    frame: &Frame<'_, T>,
    padding: &[Run],
) -> Result<Option<Plane>> {
    let finite = |&value: &T| value.into().is_finite();
    let all_finite = || {
        let mut blocks = frame.pixels.chunks(1024);
        blocks.all(|block| block.iter().fold(true, |all, value| all & finite(value)))
    };
    if frame.weight.is_none() && frame.valid.is_none() && padding.is_empty() && all_finite() {
        return Ok(None);
    }
    let mut weight = Plane::filled(frame.shape, 1.0);
    if let Some(given) = frame.weight {
        ensure!(
            !given.iter().any(|&w| w < 0.0),
            "`weight` must not be negative"
        );
        let stride = given.len() / 4096 + 1;
        let typical = median_of(given.iter().copied().filter(|&w| w > 0.0).step_by(stride));
        for (out, &w) in weight.values.iter_mut().zip(given) {
            let relative = w / typical;
            let usable = relative.is_finite() && relative > 1e-12;
            *out = if usable { relative.min(1e12) } else { 0.0 };
        }
    }
    for (index, (out, value)) in weight.values.iter_mut().zip(frame.pixels).enumerate() {
        if !(finite(value) && frame.valid.is_none_or(|valid| valid[index])) {
            *out = 0.0;
        }
    }
    for run in padding {
        (0..run.len).for_each(|step| weight.values[run.index(step)] = 0.0);
    }
    Ok(Some(weight))
}

/// Equal pixels in a line from the border inward.
struct Run {
    start: usize,
    stride: isize,
    len: usize,
    /// The length of the whole line.
    room: usize,
}

impl Run {
    fn index(&self, step: usize) -> usize {
        self.start.wrapping_add_signed(self.stride * step as isize)
    }
}

/// The constant fill around a mosaic or a rotated frame, which would pass for sky without noise.
fn padding(pixel: &dyn Fn(usize) -> f64, [height, width]: [usize; 2]) -> Vec<Run> {
    let down = width as isize;
    let rows =
        (0..height).flat_map(|y| [(y * width, 1, width), (y * width + width - 1, -1, width)]);
    let columns =
        (0..width).flat_map(|x| [(x, down, height), ((height - 1) * width + x, -down, height)]);
    let mut runs: Vec<Run> = rows
        .chain(columns)
        .map(|(start, stride, room)| {
            let mut run = Run {
                start,
                stride,
                len: 1,
                room,
            };
            while run.len < room && pixel(run.index(run.len)) == pixel(start) {
                run.len += 1;
            }
            run
        })
        .collect();
    let Some(longest) = runs
        .iter()
        .filter(|run| run.len >= PADDING_RUN)
        .max_by_key(|run| run.len)
    else {
        return Vec::new();
    };
    let fill = pixel(longest.start);
    runs.retain(|run| pixel(run.start) == fill);
    // Past real padding comes noise, which goes up and down at once. A noiseless sky, or one of
    // sparse counts, goes on smoothly or returns to the same value.
    let ends = runs.iter().filter(|run| run.len + 4 <= run.room);
    let votes = ends.map(|run| {
        let next = [0, 1, 2, 3].map(|step| pixel(run.index(run.len + step)));
        if next.is_sorted() || next.contains(&fill) {
            -1
        } else {
            1
        }
    });
    if votes.sum::<i64>() > 0 {
        runs
    } else {
        Vec::new()
    }
}
