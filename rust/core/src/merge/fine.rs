//! The fine partition that the fitted operators start from.
//!
//! In each round, every region that is still too small joins the neighbour of the nearest mean
//! colour, as in Boruvka's algorithm. Nothing is sorted and memory is read in raster order, so the
//! time per pixel holds for large images. No flat zone is split.

use super::image::{Image, Run};
use super::opponent::Opponent;
use super::partition::{Partition, rename};
use crate::error::ensure;
use crate::sets::Sets;
use crate::{Result, pool};

/// The smallest region, in pixels, of a photograph of 481 x 321.
const USUAL_AREA: usize = 40;
/// Other sizes keep the same share of the image.
const MOST_REGIONS: usize = 481 * 321 / USUAL_AREA;
/// Each takes about 2 kB.
const MOST_TEXTURED_REGIONS: usize = 4_000_000;

/// The area below which a region's statistics say little.
fn telling_area(pixels: usize) -> usize {
    (pixels / 64).clamp(1, 12)
}

/// The sizes that a fitted operator works at.
#[derive(Debug, Clone, Copy)]
pub(super) struct Scale {
    /// The smallest region of the fine partition.
    pub fine_area: usize,
    /// The smallest region of the result.
    pub sieve: usize,
    pixels: usize,
}

impl Scale {
    /// `min_area` defaults to a thousandth of the valid pixels. No fine region has to exceed it,
    /// so the fine partition of a painted result is that result.
    pub fn new(image: &Image, min_area: Option<usize>) -> Self {
        let count = |valid: &[bool]| valid.iter().filter(|&&valid| valid).count();
        let pixels = image.valid().map_or(image.grid().size(), count);
        let fine_area = (pixels / MOST_REGIONS).max(telling_area(pixels));
        let sieve = min_area.unwrap_or((pixels / 1000).max(fine_area));
        Self {
            fine_area: fine_area.min(sieve),
            sieve,
            pixels,
        }
    }

    /// The same, with fine regions large enough to have a texture and few enough to hold one each.
    pub fn for_textures(self) -> Result<Self> {
        let fine_area = self.fine_area.max(telling_area(self.pixels));
        let least = self.pixels.div_ceil(MOST_TEXTURED_REGIONS);
        ensure!(
            fine_area >= least,
            "`min_area` must be at least {least} for an image this large; or process it in tiles"
        );
        Ok(Self { fine_area, ..self })
    }

    /// By how much to shrink the image for its fine regions to have the usual area.
    pub fn reduction(&self) -> usize {
        ((self.fine_area as f64 / USUAL_AREA as f64).sqrt().round() as usize).max(1)
    }
}

/// Joins flat zones until each region has `min_area` pixels or no neighbour.
pub(super) fn fine_partition(
    image: &Image,
    colours: &Opponent,
    min_area: usize,
) -> Result<Partition> {
    if min_area <= 1 {
        return Partition::flat_zones(image);
    }
    let (labels, count) = join_pixels(image, colours)?.into_labels(image.valid());
    let mut partition = Partition {
        labels,
        areas: Vec::new(),
        grid: *image.grid(),
    };
    let mut blobs = vec![Blob::default(); count];
    let [l, a, b] = &colours.planes;
    for (((&label, &l), &a), &b) in partition.labels.iter().zip(l).zip(a).zip(b) {
        if let Some(blob) = blobs.get_mut(label as usize) {
            blob.add(Blob([l, a, b, 1.0]));
        }
    }
    let mut pairs = Vec::with_capacity(2 * partition.labels.len());
    partition.for_each_crack(|_, labels| pairs.push(labels));

    let min_area = (min_area as f32).min(Blob::MAX_COUNT);
    let mut renamings = Vec::new();
    while !pairs.is_empty() {
        pool::checkpoint()?;
        let (renamed, count) = join_blobs(&blobs, &pairs, min_area).into_labels(None);
        let mut joined = vec![Blob::default(); count];
        for (&blob, &label) in blobs.iter().zip(&renamed) {
            joined[label as usize].add(blob);
        }
        blobs = joined;
        keep_open_pairs(&mut pairs, &renamed, &blobs, min_area);
        renamings.push(renamed);
    }
    let composed = renamings.into_iter().rev().reduce(|later, mut earlier| {
        rename(&mut earlier, &later);
        earlier
    });
    if let Some(renamed) = composed {
        rename(&mut partition.labels, &renamed);
    }
    Ok(Partition::new(
        partition.labels,
        blobs.len(),
        partition.grid,
    ))
}

/// The sums of three colours, and the area.
#[derive(Clone, Copy, Default)]
struct Blob([f32; 4]);

impl Blob {
    /// Where `f32` stops counting pixels.
    const MAX_COUNT: f32 = (1 << 24) as f32;

    fn add(&mut self, other: Self) {
        self.0 = std::array::from_fn(|lane| self.0[lane] + other.0[lane]);
    }

    fn area(&self) -> f32 {
        self.0[3]
    }
}

/// The first round, which needs no list of pairs: equal neighbours join, and so does each lone
/// pixel with the neighbour that is most like it.
fn join_pixels(image: &Image, colours: &Opponent) -> Result<Sets> {
    let [height, width] = colours.shape;
    let mut sets = Sets::new(height * width);
    let mut chosen = vec![false; width];
    // `across[x]` is the gap to the left of pixel `x`, and `across[x + 1]` that to its right.
    let mut across = vec![f32::INFINITY; width + 1];
    let (mut above, mut below) = (vec![f32::INFINITY; width], vec![f32::INFINITY; width]);
    let (mut nearest_above, mut nearest) = (vec![0u8; width], vec![0u8; width]);
    const LEFT: u8 = 0;
    const UP: u8 = 1;
    const RIGHT: u8 = 2;
    const DOWN: u8 = 3;
    let joins = |gap: f32, wanted: bool| (gap < 0.0) | (wanted & (gap < f32::INFINITY));
    for first in (0..height * width).step_by(width) {
        pool::checkpoint()?;
        let sideways = Run {
            first,
            offset: 1,
            len: width - 1,
        };
        let downwards = Run {
            first,
            offset: width,
            len: width,
        };
        measure_gaps(image, colours, sideways, &mut chosen, &mut across[1..width]);
        if first + width < height * width {
            measure_gaps(image, colours, downwards, &mut chosen, &mut below);
        } else {
            below.fill(f32::INFINITY);
        }
        let (left, right) = (&across[..width], &across[1..][..width]);
        for ((((way, &left), &up), &right), &down) in nearest
            .iter_mut()
            .zip(left)
            .zip(&above)
            .zip(right)
            .zip(&below)
        {
            let back = if up < left { (up, UP) } else { (left, LEFT) };
            let ahead = if down < right {
                (down, DOWN)
            } else {
                (right, RIGHT)
            };
            *way = if ahead.0 < back.0 { ahead.1 } else { back.1 };
        }
        for (((chosen, &gap), &here), &next) in chosen
            .iter_mut()
            .zip(right)
            .zip(&nearest)
            .zip(&nearest[1..])
        {
            *chosen = joins(gap, (here == RIGHT) | (next == LEFT));
        }
        sets.unite_along(first, 1, &chosen[..width - 1]);
        if let Some(first) = first.checked_sub(width) {
            for (((chosen, &gap), &here), &next) in chosen
                .iter_mut()
                .zip(&above)
                .zip(&nearest_above)
                .zip(&nearest)
            {
                *chosen = joins(gap, (here == DOWN) | (next == UP));
            }
            sets.unite_along(first, width, &chosen);
        }
        std::mem::swap(&mut above, &mut below);
        std::mem::swap(&mut nearest_above, &mut nearest);
    }
    Ok(sets)
}

/// The squared colour distance of each pair: negative in a flat zone, infinite at an invalid pixel.
fn measure_gaps(image: &Image, colours: &Opponent, run: Run, flat: &mut [bool], gaps: &mut [f32]) {
    image.mark_flat(run, flat);
    for (gap, &flat) in gaps.iter_mut().zip(&*flat) {
        *gap = if flat { -1.0 } else { 0.0 };
    }
    for plane in &colours.planes {
        let (here, there) = (&plane[run.first..], &plane[run.first + run.offset..]);
        for ((gap, a), b) in gaps.iter_mut().zip(here).zip(there) {
            *gap += (a - b) * (a - b);
        }
    }
    if let Some(valid) = image.valid() {
        for (pixel, gap) in (run.first..).zip(gaps) {
            if !(valid[pixel] && valid[pixel + run.offset]) {
                *gap = f32::INFINITY;
            }
        }
    }
}

/// A later round: each small blob joins its nearest neighbour.
fn join_blobs(blobs: &[Blob], pairs: &[[u32; 2]], min_area: f32) -> Sets {
    let means: Vec<[f32; 4]> = blobs
        .iter()
        .map(|blob| blob.0.map(|sum| sum / blob.area()))
        .collect();
    // The distance's bits above the neighbour's label, so that one integer minimum finds both.
    let mut nearest = vec![u64::MAX; blobs.len()];
    for &[a, b] in pairs {
        let (here, there) = (means[a as usize], means[b as usize]);
        let squares: [f32; 4] =
            std::array::from_fn(|c| (here[c] - there[c]) * (here[c] - there[c]));
        let distance = u64::from((squares[0] + squares[1] + squares[2]).to_bits()) << 32;
        nearest[a as usize] = nearest[a as usize].min(distance | u64::from(b));
        nearest[b as usize] = nearest[b as usize].min(distance | u64::from(a));
    }
    let mut sets = Sets::new(blobs.len());
    for (label, (blob, nearest)) in blobs.iter().zip(nearest).enumerate() {
        if blob.area() < min_area && nearest != u64::MAX {
            sets.unite(label, nearest as u32 as usize);
        }
    }
    sets
}

/// Renames the pairs, and keeps those that still separate a small blob from another.
fn keep_open_pairs(pairs: &mut Vec<[u32; 2]>, renamed: &[u32], blobs: &[Blob], min_area: f32) {
    let small: Vec<bool> = blobs.iter().map(|blob| blob.area() < min_area).collect();
    let (mut kept, mut previous) = (0, [0, 0]);
    for at in 0..pairs.len() {
        let [a, b] = pairs[at].map(|label| renamed[label as usize]);
        let fresh = (a != b) & ((a != previous[0]) | (b != previous[1]));
        previous = [a, b];
        pairs[kept] = previous;
        kept += usize::from(fresh & (small[a as usize] | small[b as usize]));
    }
    pairs.truncate(kept);
}
