//! The region model: sums over a region's pixels, which add up when regions merge.

use super::boundary::Boundary;
use super::planes::{CODES, Planes};
use crate::merge::Partition;
use crate::{Result, pool, simd};

/// Bins in the histogram of one colour plane.
const LEVELS: usize = 16;
/// The histograms of lightness, the two colours, and the three codes, end to end.
pub(super) const HISTOGRAMS: [usize; 7] = [
    0,
    LEVELS,
    2 * LEVELS,
    3 * LEVELS,
    3 * LEVELS + CODES,
    3 * LEVELS + 2 * CODES,
    BINS,
];
const BINS: usize = 3 * LEVELS + 3 * CODES;

/// The number of values from which a fine region is judged to be object or background.
pub const APPEARANCE: usize = 16;

/// Aligned, so that no vector of its counts straddles two cache lines.
#[derive(Clone)]
#[repr(C, align(64))]
pub(super) struct Region {
    pub counts: [f32; BINS],
    pub area: f32,
    pub colour: [Moments; 3],
    /// The centre of a fine region, as shares of the image's height and width.
    centre: [f32; 2],
    pub texture: f32,
    /// All boundaries with other regions.
    pub outline: Boundary,
    /// The mean probability that a pixel belongs to the marked object.
    pub object: f32,
}

/// A mean and a variance.
#[derive(Clone, Copy, Default)]
pub(super) struct Moments {
    pub mean: f32,
    pub variance: f32,
}

impl Moments {
    fn from_sums(sum: f64, squares: f64, count: f64) -> Self {
        let mean = sum / count;
        Self {
            mean: mean as f32,
            variance: (squares / count - mean * mean).max(0.0) as f32,
        }
    }

    /// `share` is the other's part of the union.
    #[inline(always)]
    fn absorb(&mut self, other: Self, share: f32) {
        let gap = other.mean - self.mean;
        self.mean += share * gap;
        self.variance =
            (1.0 - share) * (self.variance + share * gap * gap) + share * other.variance;
    }
}

impl Region {
    /// Measures each region of `partition` on planes that are `reduction` times smaller.
    pub fn measure(partition: &Partition, planes: &Planes, reduction: usize) -> Result<Vec<Self>> {
        let width = partition.grid.extents()[2];
        let empty = Self {
            area: 0.0,
            counts: [0.0; BINS],
            colour: Default::default(),
            centre: [0.0; 2],
            texture: 0.0,
            outline: Boundary::default(),
            object: 0.0,
        };
        let mut regions = vec![empty; partition.areas.len()];
        let mut sums = vec![[[0.0f64; 6]; 2]; regions.len()];
        let mut row = vec![Sample::default(); planes.shape[1]];
        let columns: Vec<usize> = (0..width).map(|x| x / reduction).collect();
        for (x, sample) in row.iter_mut().enumerate() {
            sample.values[4] = (x as f32 + 0.5) / planes.shape[1] as f32;
        }
        for (y, labels) in partition.labels.chunks(width).enumerate() {
            pool::checkpoint()?;
            simd::dispatch(
                #[inline(always)]
                || {
                    if y % reduction == 0 {
                        Sample::read_row(planes, y / reduction, &mut row);
                    }
                    for (&label, &x) in labels.iter().zip(&columns) {
                        let Some(region) = regions.get_mut(label as usize) else {
                            continue;
                        };
                        let sample = &row[x];
                        let [sums, squares] = &mut sums[label as usize];
                        for (lane, value) in sample.values.map(f64::from).into_iter().enumerate() {
                            sums[lane] += value;
                            squares[lane] += value * value;
                        }
                        for plane in 0..3 {
                            let (bin, upper) = (sample.bins[plane] as usize, sample.upper[plane]);
                            region.counts[bin] += 1.0 - upper;
                            region.counts[bin + 1] += upper;
                            region.counts[sample.bins[3 + plane] as usize] += 1.0;
                        }
                    }
                },
            );
        }
        for ((region, [sums, squares]), &area) in regions.iter_mut().zip(sums).zip(&partition.areas)
        {
            let moments =
                |lane: usize| Moments::from_sums(sums[lane], squares[lane], f64::from(area));
            region.area = area as f32;
            region.colour = [0, 1, 2].map(moments);
            region.centre = [3, 4].map(|lane| moments(lane).mean);
            region.texture = moments(5).mean;
        }
        Ok(regions)
    }

    #[inline(always)]
    pub fn absorb(&mut self, other: &Self, between: &Boundary) {
        self.area += other.area;
        let share = other.area / self.area;
        for (count, other) in self.counts.iter_mut().zip(&other.counts) {
            *count += other;
        }
        for (moments, other) in self.colour.iter_mut().zip(other.colour) {
            moments.absorb(other, share);
        }
        self.texture += share * (other.texture - self.texture);
        self.object += share * (other.object - self.object);
        self.outline = self.outline.without(between);
        self.outline += other.outline.without(between);
    }

    /// The colour against the lightness, which shade changes little.
    #[inline(always)]
    pub fn hue(&self) -> [f32; 2] {
        let [l, a, b] = self.colour;
        let per_lightness = 1.0 / (l.mean.abs() + 10.0);
        [a.mean * per_lightness, b.mean * per_lightness]
    }

    /// A fine region's own colour and roughness, and the colour and texture around its centre.
    pub fn appearance(&self, planes: &Planes) -> [f32; APPEARANCE] {
        let [y, x] = [0, 1].map(|axis| {
            let len = planes.shape[axis];
            ((self.centre[axis] * len as f32) as usize).min(len - 1)
        });
        let centre = y * planes.shape[1] + x;
        let [l, a, b] = self.colour;
        let around = planes.colour[3].each_ref().map(|plane| plane[centre]);
        let texture = |at: usize| planes.texture[at][centre];
        [
            l.mean,
            a.mean,
            b.mean,
            self.hue()[0],
            self.hue()[1],
            l.variance.sqrt().sqrt(),
            (a.variance + b.variance).sqrt().sqrt(),
            self.texture,
            around[0],
            around[1],
            around[2],
            texture(0),
            texture(1),
            texture(2),
            texture(3),
            texture(4),
        ]
    }
}

/// What one pixel adds to its region.
#[derive(Clone, Copy, Default)]
struct Sample {
    /// Three colours, the position, and the energy of the texture.
    values: [f32; 6],
    bins: [u8; 6],
    /// The part of each colour that goes to the next bin, so that histograms vary smoothly.
    upper: [f32; 3],
}

impl Sample {
    /// Fills in all but the column, which is the same in every row.
    #[inline(always)]
    fn read_row(planes: &Planes, y: usize, row: &mut [Self]) {
        let [height, width] = planes.shape;
        let span = y * width..(y + 1) * width;
        for (plane, [mean, deviation]) in planes.spread.into_iter().enumerate() {
            // The bins follow the image's own colours, unless it has next to none.
            let gain = LEVELS as f32 / (5.0 * (deviation + 2.0));
            for (sample, &value) in row.iter_mut().zip(&planes.colour[0][plane][span.clone()]) {
                let place = ((value - mean) * gain + 0.5 * (LEVELS - 1) as f32)
                    .clamp(0.0, LEVELS as f32 - 1.001);
                let bin = place as i32;
                sample.values[plane] = value;
                sample.bins[plane] = HISTOGRAMS[plane] as u8 + bin as u8;
                sample.upper[plane] = place - bin as f32;
            }
        }
        let codes = [
            &planes.gradient_code,
            &planes.colour_code,
            &planes.texture_code,
        ]
        .map(|codes| &codes[span.clone()]);
        let roughness = &planes.roughness[span.clone()];
        for (x, sample) in row.iter_mut().enumerate() {
            sample.values[3] = (y as f32 + 0.5) / height as f32;
            sample.values[5] = roughness[x];
            for (at, codes) in codes.iter().enumerate() {
                sample.bins[3 + at] = HISTOGRAMS[3 + at] as u8 + codes[x];
            }
        }
    }
}
