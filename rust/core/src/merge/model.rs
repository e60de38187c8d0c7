//! Region models: the one colour that stands for a region, and painting with it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::image::Image;
use super::partition::Partition;
use crate::error::ensure;
use crate::{Pixel, Result};

/// How a region's pixels are summed up, channel by channel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RegionModel {
    /// The mean.
    Mean,
    /// The median; the lower of the two middle values.
    Median,
}

/// The colour of each region, kept up to date through merges.
pub(super) struct Colours {
    channels: usize,
    values: Vec<f64>,
    /// One for each value, under [`RegionModel::Median`].
    medians: Vec<Median>,
}

impl Colours {
    pub fn new(image: &Image, partition: &Partition, model: RegionModel) -> Self {
        let channels = image.channels();
        let len = partition.areas.len() * channels;
        let slots = |pixel: usize| partition.labels[pixel] as usize * channels..;
        let (values, medians) = match model {
            RegionModel::Mean => {
                // Summing offsets from a region's first pixel keeps a flat region's mean exact.
                let (mut values, mut offsets) = (Vec::with_capacity(len), vec![0.0; len]);
                image.for_each_pixel(|pixel, colour| {
                    if slots(pixel).start == values.len() {
                        values.extend_from_slice(colour);
                    }
                    for (slot, value) in slots(pixel).zip(colour) {
                        offsets[slot] += value - values[slot];
                    }
                });
                for (slot, value) in values.iter_mut().enumerate() {
                    *value += offsets[slot] / f64::from(partition.areas[slot / channels]);
                }
                (values, Vec::new())
            }
            RegionModel::Median => {
                let mut samples = vec![Vec::new(); len];
                image.for_each_pixel(|pixel, colour| {
                    for (slot, value) in slots(pixel).zip(colour) {
                        samples[slot].push(value.key());
                    }
                });
                let medians: Vec<Median> = samples.into_iter().map(Median::of).collect();
                (medians.iter().map(Median::value).collect(), medians)
            }
        };
        Self {
            channels,
            values,
            medians,
        }
    }

    #[inline]
    pub fn of(&self, region: usize) -> &[f64] {
        &self.values[region * self.channels..][..self.channels]
    }

    /// The first region's colour less the second's.
    #[inline]
    pub fn difference(&self, [a, b]: [usize; 2]) -> impl Iterator<Item = f64> {
        self.of(a).iter().zip(self.of(b)).map(|(a, b)| a - b)
    }

    #[inline]
    pub fn squared_distance(&self, regions: [usize; 2]) -> f64 {
        self.difference(regions).map(|gap| gap * gap).sum()
    }

    /// Makes the first region's colour that of the union.
    #[inline]
    pub fn absorb(&mut self, regions: [usize; 2], areas: [f64; 2]) {
        let share = areas[1] / (areas[0] + areas[1]);
        for channel in 0..self.channels {
            let [kept, gone] = regions.map(|region| region * self.channels + channel);
            if let Some(other) = self.medians.get_mut(gone).map(std::mem::take) {
                self.medians[kept].absorb(other);
                self.values[kept] = self.medians[kept].value();
            } else {
                self.values[kept] += share * (self.values[gone] - self.values[kept]);
            }
        }
    }
}

/// An exact running median: two heaps of keys with their counts, which meet at the middle.
#[derive(Default)]
struct Median {
    lower: BinaryHeap<(u64, u32)>,
    upper: BinaryHeap<Reverse<(u64, u32)>>,
    in_lower: usize,
    total: usize,
}

impl Median {
    fn of(mut keys: Vec<u64>) -> Self {
        keys.sort_unstable();
        let mut median = Self {
            total: keys.len(),
            ..Self::default()
        };
        for equal in keys.chunk_by(|a, b| a == b) {
            median.insert(
                (equal[0], equal.len() as u32),
                2 * median.in_lower < median.total,
            );
        }
        median
    }

    fn insert(&mut self, item: (u64, u32), low: bool) {
        if low {
            self.in_lower += item.1 as usize;
            self.lower.push(item);
        } else {
            self.upper.push(Reverse(item));
        }
    }

    fn key(&self) -> u64 {
        self.lower.peek().map_or(0, |item| item.0)
    }

    fn value(&self) -> f64 {
        f64::from_key(self.key())
    }

    /// Moves the smaller set into the larger, so that no item moves often.
    fn absorb(&mut self, mut other: Self) {
        if self.total < other.total {
            std::mem::swap(self, &mut other);
        }
        let middle = self.key();
        self.total += other.total;
        for item in other
            .lower
            .into_iter()
            .chain(other.upper.into_iter().map(|item| item.0))
        {
            self.insert(item, item.0 <= middle);
        }
        while 2 * self.in_lower >= self.total
            && let Some(item) = self.lower.pop()
        {
            self.in_lower -= item.1 as usize;
            self.insert(item, false);
        }
        while 2 * self.in_lower < self.total
            && let Some(Reverse(item)) = self.upper.pop()
        {
            self.insert(item, true);
        }
    }
}

/// Gives each region of `partition` its one colour, rounded to the pixel type.
///
/// `samples` are those of `image`. Invalid pixels, and regions of one flat zone, stay as they are.
pub fn paint<T: Pixel>(
    samples: &mut [T],
    image: &Image,
    partition: &Partition,
    model: RegionModel,
) -> Result<()> {
    let channels = image.channels();
    let fits = partition.grid == *image.grid()
        && samples.len() == partition.labels.len() * channels
        && (partition.labels.iter().enumerate())
            .all(|(pixel, &label)| image.is_valid(pixel) == (label != crate::NO_NODE));
    ensure!(fits, "`samples` and `partition` must be those of `image`");
    let colours = Colours::new(image, partition, model);
    let mut palette = Vec::with_capacity(colours.values.len());
    for (colour, &label) in samples.chunks_exact_mut(channels).zip(&partition.labels) {
        let slot = (label as usize).saturating_mul(channels);
        if slot == palette.len() {
            // A 64-bit level that has no exact `f64` survives if its region's colour is its own.
            let nearest = |(&own, &value): (&T, &f64)| {
                if own.to_f64() == value {
                    own
                } else {
                    T::from_f64(value)
                }
            };
            palette.extend(colour.iter().zip(colours.of(label as usize)).map(nearest));
        }
        if slot < palette.len() {
            colour.copy_from_slice(&palette[slot..][..channels]);
        }
    }
    Ok(())
}
