//! The length, width and tortuosity of vessel segments.

use rayon::prelude::*;

use super::skeleton::{Point, Skeleton};
use crate::raster::ensure_plane;
use crate::{Result, pool, simd};

/// Spurs can hide behind spurs, but not deeply.
const PRUNING_ROUNDS: usize = 3;
/// Each round of (1, 2, 1) / 4 adds a variance of 1/2: this is a Gaussian of 2.4 steps.
const SMOOTHING_ROUNDS: usize = 12;
/// The step, in pixels, of the walk across a vessel.
const STEP: f64 = 0.25;

/// A stretch of vessel between two ends or forks. Sizes are in pixels.
#[derive(Debug, Clone, PartialEq)]
pub struct Segment {
    /// The row and column of its two ends, which differ.
    pub ends: [[u32; 2]; 2],
    /// The length of its centre line.
    pub length: f64,
    /// Its typical width, measured square to the centre line.
    pub width: f64,
    /// The length over the distance between the ends: 1 if it is straight.
    pub tortuosity: f64,
}

/// Measures the segments of a vessel mask.
///
/// `depth` is each pixel's distance to the nearest pixel outside the mask, and `skeleton` the
/// mask's one-pixel-wide centre lines. Bumps on a wall, and the link that thinning draws within a
/// crossing, are no segments.
pub fn segments(depth: &[f32], skeleton: &[bool], shape: [usize; 2]) -> Result<Vec<Segment>> {
    ensure_plane("depth", depth, shape)?;
    ensure_plane("skeleton", skeleton, shape)?;
    let mask = Mask { depth, shape };
    let mut skeleton = Skeleton::new(skeleton, shape);
    let mut paths = skeleton.paths();
    for _ in 0..PRUNING_ROUNDS {
        let spurs: Vec<Point> = (paths.iter())
            .filter(|path| is_within_forks(path, &skeleton, &mask))
            .filter(|path| !ends(path).iter().all(|&end| skeleton.is_fork(end)))
            .flatten()
            .copied()
            .filter(|&point| !skeleton.is_fork(point))
            .collect();
        if spurs.is_empty() {
            break;
        }
        skeleton.remove(&spurs);
        paths = skeleton.paths();
        pool::checkpoint()?;
    }
    paths
        .par_iter()
        .filter(|path| !is_within_forks(path, &skeleton, &mask))
        .map(|path| {
            pool::checkpoint()?;
            Ok(simd::dispatch(
                #[inline(always)]
                || measure(path, &skeleton, &mask),
            ))
        })
        .collect()
}

struct Mask<'a> {
    depth: &'a [f32],
    shape: [usize; 2],
}

impl Mask<'_> {
    /// The depth, or 0 outside the image.
    #[inline(always)]
    fn at(&self, y: i32, x: i32) -> f32 {
        let [height, width] = self.shape;
        let inside = (y as usize) < height && (x as usize) < width;
        if inside {
            self.depth[y as usize * width + x as usize]
        } else {
            0.0
        }
    }

    fn depth(&self, [y, x]: Point) -> f64 {
        f64::from(self.at(y, x)).min((self.shape[0] + self.shape[1]) as f64)
    }

    /// The mask, interpolated linearly between pixel centres.
    #[inline(always)]
    fn cover(&self, [y, x]: [f64; 2]) -> f64 {
        let (top, left) = (y.floor(), x.floor());
        let (row, column) = (top as i32, left as i32);
        let [height, width] = self.shape;
        let corners = if (row as usize) < height - 1 && (column as usize) < width - 1 {
            let square = &self.depth[row as usize * width + column as usize..][..width + 2];
            [square[0], square[1], square[width], square[width + 1]]
        } else {
            [[0, 0], [0, 1], [1, 0], [1, 1]].map(|[dy, dx]| self.at(row + dy, column + dx))
        };
        let [a, b, c, d] = corners.map(|depth| f64::from(depth > 0.0));
        let (upper, lower) = (a + (x - left) * (b - a), c + (x - left) * (d - c));
        upper + (y - top) * (lower - upper)
    }

    /// The integral of the mask from `centre` to the wall, along the unit vector `towards`.
    #[inline(always)]
    fn half_width(&self, centre: [f64; 2], towards: [f64; 2], limit: f64) -> f64 {
        let mut previous = 0.0;
        let mut covered = 0.0;
        for step in 0..(limit / STEP) as usize {
            let distance = (step as f64 + 0.5) * STEP;
            let cover = self.cover([
                centre[0] + distance * towards[0],
                centre[1] + distance * towards[1],
            ]);
            // Past the wall, a rise is the next vessel.
            if distance > 1.0 && previous < 0.5 && cover >= previous {
                break;
            }
            covered += cover * STEP;
            previous = cover;
        }
        covered
    }
}

fn ends<T: Copy>(path: &[T]) -> [T; 2] {
    [path[0], path[path.len() - 1]]
}

fn distance(a: [f64; 2], b: [f64; 2]) -> f64 {
    ((a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)).sqrt()
}

fn length(line: &[[f64; 2]]) -> f64 {
    line.windows(2).map(|pair| distance(pair[0], pair[1])).sum()
}

/// How far from each end of `path` the other vessels of its fork reach; 0 at a free end.
fn fork_radii(path: &[Point], skeleton: &Skeleton, mask: &Mask) -> [f64; 2] {
    ends(path).map(|end| {
        if skeleton.is_fork(end) {
            mask.depth(end)
        } else {
            0.0
        }
    })
}

/// Whether `path` is no longer than the vessel at its fork is wide.
fn is_within_forks(path: &[Point], skeleton: &Skeleton, mask: &Mask) -> bool {
    let [first, last] = fork_radii(path, skeleton, mask);
    (path.len() - 1) as f64 <= 2.0 * first.max(last)
}

/// The path without the pixel grid's stairs, which would add up to 8% to its length.
fn centre_line(path: &[Point]) -> Vec<[f64; 2]> {
    let mut line: Vec<[f64; 2]> = path.iter().map(|point| point.map(f64::from)).collect();
    for _ in 0..SMOOTHING_ROUNDS {
        let mut before = line[0];
        for at in 1..line.len() - 1 {
            let (own, after) = (line[at], line[at + 1]);
            line[at] = [0, 1].map(|axis| 0.25 * (before[axis] + after[axis]) + 0.5 * own[axis]);
            before = own;
        }
    }
    line
}

#[inline(always)]
fn measure(path: &[Point], skeleton: &Skeleton, mask: &Mask) -> Segment {
    let line = centre_line(path);
    let last = line.len() - 1;
    let [head, tail] = fork_radii(path, skeleton, mask).map(|radius| radius as usize);
    let mut widths = Vec::with_capacity(line.len());
    for at in head..=last - tail {
        let (behind, ahead) = (line[at.saturating_sub(2)], line[(at + 2).min(last)]);
        let span = distance(behind, ahead).max(f64::MIN_POSITIVE);
        let normal = [(ahead[1] - behind[1]) / span, (behind[0] - ahead[0]) / span];
        let limit = 1.5 * mask.depth(path[at]) + 2.0;
        // Every other cut is half a step on: cuts through pixel centres misjudge a diagonal.
        let next = line[(at + at % 2).min(last)];
        let centre = [0, 1].map(|axis| 0.5 * (line[at][axis] + next[axis]));
        widths.push(
            mask.half_width(centre, normal, limit)
                + mask.half_width(centre, normal.map(|step| -step), limit),
        );
    }
    // A trimmed mean ignores bulges, yet resolves fractions of a pixel, unlike a median.
    widths.sort_unstable_by(f64::total_cmp);
    let trimmed = &widths[widths.len() / 10..widths.len() - widths.len() / 10];
    let length = length(&line);
    Segment {
        ends: ends(path).map(|end| end.map(|coordinate| coordinate as u32)),
        length,
        width: trimmed.iter().sum::<f64>() / trimmed.len() as f64,
        tortuosity: (length / distance(line[0], line[last])).max(1.0),
    }
}
