//! Measures of a node's boundary.
//!
//! An edge between two pixels is on the boundary of every node from either pixel's own up to, but
//! not including, the smallest node that holds both. So it adds at two nodes and subtracts twice at
//! a third, and one upward pass gives all totals. Outside the image, and at invalid pixels, is no node.

use std::f64::consts::PI;
use std::ops::{Add, Sub};

use super::accumulate::upward;
use super::moments::to_f64;
use super::paths::Walk;
use super::scan::{Row, scan};
use crate::error::ensure;
use crate::simd::dispatch;
use crate::{NO_NODE, Result, Tree};

/// The number of distinct outside pixels that touch each node, by the tree's connectivity.
///
/// A pixel touches the nodes on the ways from its neighbours to the root, less those on its own way.
/// The ways are added from the last position to the first, each up to where it meets the one before.
pub(super) fn outer_pixels(tree: &Tree) -> Result<Vec<i64>> {
    const LANES: usize = 32;
    let frame = Frame::new(tree);
    let steps = tree.grid().steps().into_iter().chain([[0; 3]]);
    let margin = frame
        .offset(frame.thickness.map(|thickness| thickness as isize))
        .unsigned_abs();
    let offsets: Vec<usize> = steps
        .map(|step| margin.wrapping_add_signed(frame.offset(step)))
        .collect();
    // By pixel: one more than its position, or 0; and the end of its node's branch.
    let [mut marks, mut ends] = [0, 1].map(|_| vec![0; frame.positions.len() + 2 * margin + LANES]);
    for ((mark, end), &at) in marks[margin..]
        .iter_mut()
        .zip(&mut ends[margin..])
        .zip(&frame.positions)
    {
        (*mark, *end) = (
            at.wrapping_add(1),
            frame.walk.steps.get(at as usize).map_or(0, |step| step.end),
        );
    }
    frame.totals(|totals: &mut [i64], pixels| {
        for start in pixels.clone().step_by(LANES) {
            let own = &frame.positions[start..pixels.end.min(start + LANES)];
            let mut last = [NO_NODE; LANES];
            for round in 0.. {
                // The last mark around each pixel whose branch ends before the way just added.
                let mut next = [0; LANES];
                dispatch(
                    #[inline(always)]
                    || {
                        for first in offsets.iter().map(|offset| start + offset) {
                            let (marks, ends) = (&marks[first..][..LANES], &ends[first..][..LANES]);
                            for lane in 0..LANES {
                                next[lane] = next[lane].max(if ends[lane] < last[lane] {
                                    marks[lane]
                                } else {
                                    0
                                });
                            }
                        }
                    },
                );
                let mut found = (0..own.len())
                    .fold(0u32, |bits, lane| bits | u32::from(next[lane] > 0) << lane);
                if found == 0 {
                    break;
                }
                while found != 0 {
                    let lane = found.trailing_zeros() as usize;
                    found &= found - 1;
                    let way = next[lane] - 1;
                    let met = if round == 0 {
                        own[lane]
                    } else {
                        frame.walk.common(way, last[lane] - 1)
                    };
                    totals[way as usize] += 1;
                    if let Some(total) = totals.get_mut(met as usize) {
                        *total -= 1;
                    }
                }
                last = next;
            }
        }
    })
}

/// The total size of the faces between each node's pixels and the others.
pub(super) fn contour_length(tree: &Tree, spacing: [f64; 3]) -> Result<Vec<f64>> {
    let cell: f64 = spacing.iter().product();
    let faces = (3 - tree.grid().ndim()..3).map(|axis| (unit_step(axis), cell / spacing[axis]));
    weighted_crossings(tree, &faces.collect::<Vec<_>>())
}

/// The length or area of the smooth boundary that the pixels sample, by Crofton's formula: it is
/// proportional to the number of times that lines of all directions cross it.
pub(super) fn crofton(tree: &Tree, spacing: [f64; 3]) -> Result<Vec<f64>> {
    const SAMPLES: usize = 2880;
    let (ndim, cell) = (tree.grid().ndim(), spacing.iter().product::<f64>());
    let mut steps = tree.grid().with_connectivity(ndim)?.steps();
    steps.truncate(steps.len() / 2);
    let vectors: Vec<[f64; 3]> = steps
        .iter()
        .map(|step| [0, 1, 2].map(|i| step[i] as f64 * spacing[i]))
        .collect();
    let dot = |one: &[f64; 3], other: &[f64; 3]| (0..3).map(|i| one[i] * other[i]).sum::<f64>();
    let lengths: Vec<f64> = vectors
        .iter()
        .map(|vector| dot(vector, vector).sqrt())
        .collect();

    // Each step stands for the directions nearest to it, counted on an even sample.
    let mut shares = vec![0.0; steps.len()];
    for sample in 0..SAMPLES {
        let t = (sample as f64 + 0.5) / SAMPLES as f64;
        let (z, angle) = if ndim == 2 {
            (0.0, PI * t)
        } else {
            (t, PI * (3.0 - 5f64.sqrt()) * sample as f64)
        };
        let (radius, (sin, cos)) = ((1.0 - z * z).sqrt(), angle.sin_cos());
        let nearness =
            |i: usize| dot(&vectors[i], &[z, radius * sin, radius * cos]).abs() / lengths[i];
        let nearest = (1..steps.len()).fold(0, |best, i| {
            if nearness(i) > nearness(best) {
                i
            } else {
                best
            }
        });
        shares[nearest] += 1.0 / SAMPLES as f64;
    }
    let constant = if ndim == 2 { PI / 2.0 } else { 2.0 };
    let weight = |i: usize| (steps[i], constant * shares[i] * cell / lengths[i]);
    weighted_crossings(tree, &(0..steps.len()).map(weight).collect::<Vec<_>>())
}

/// The mean absolute difference across the faces between each node and other valid pixels, or 0 if
/// there are none.
pub(super) fn boundary_contrast(tree: &Tree, grey: &[f64]) -> Result<Vec<f64>> {
    let counted = || {
        grey.iter()
            .zip(tree.node_map())
            .filter(|&(_, &node)| node != NO_NODE)
    };
    ensure!(
        counted().all(|(value, _)| value.is_finite()),
        "the attribute 'boundary_contrast' needs finite pixels: leave the others out with `valid`"
    );
    // Fixed point, since floats that are added and later subtracted would leave their rounding.
    let largest = counted().fold(f64::MIN_POSITIVE, |largest, (value, _)| {
        value.abs().max(largest)
    });
    let unit = (largest.log2().ceil() - 88.0).max(-1000.0).exp2();
    let frame = Frame::new(tree);
    let fixed = frame.framed(grey.iter().map(|value| (value / unit) as i128), 0);
    let faces: Vec<[isize; 3]> = (3 - tree.grid().ndim()..3).map(unit_step).collect();
    let inner = |ends: [usize; 2]| ends.iter().all(|&pixel| frame.positions[pixel] != NO_NODE);
    let sums = frame.crossings(&faces, |_, ends| {
        if inner(ends) {
            (fixed[ends[0]] - fixed[ends[1]]).abs()
        } else {
            0
        }
    })?;
    let counts = frame.crossings(&faces, |_, ends| i64::from(inner(ends)))?;
    Ok(sums
        .into_iter()
        .zip(counts)
        .map(|(sum, count)| to_f64(sum) / count.max(1) as f64 * unit)
        .collect())
}

fn unit_step(axis: usize) -> [isize; 3] {
    [0, 1, 2].map(|other| isize::from(other == axis))
}

/// For each node, the total weight of the steps, taken either way, that lead out of it.
fn weighted_crossings(tree: &Tree, weighted: &[([isize; 3], f64)]) -> Result<Vec<f64>> {
    let frame = Frame::new(tree);
    let steps: Vec<[isize; 3]> = weighted.iter().map(|&(step, _)| step).collect();
    // Whole numbers add exactly in any order. This unit is the finest that can't overflow.
    let most_crossings = (2 * steps.len() * tree.grid().size()).next_power_of_two() as f64;
    let unit = weighted
        .iter()
        .fold(0.0, |top, &(_, weight)| weight.max(top))
        * most_crossings
        / 2f64.powi(61);
    let weights: Vec<i64> = weighted
        .iter()
        .map(|(_, weight)| (weight / unit).round() as i64)
        .collect();
    let totals = frame.crossings(&steps, |step, _| weights[step])?;
    Ok(totals
        .into_iter()
        .map(|total| total as f64 * unit)
        .collect())
}

trait Total: Copy + Default + Send + Sync + Add<Output = Self> + Sub<Output = Self> {}
impl Total for i64 {}
impl Total for i128 {}

/// The image as positions in a [`Walk`], inside a frame of pixels that have no node.
struct Frame<'a> {
    tree: &'a Tree,
    walk: Walk,
    /// The frame's thickness along each axis: 1 along the image's own.
    thickness: [usize; 3],
    extents: [usize; 3],
    positions: Vec<u32>,
}

impl<'a> Frame<'a> {
    fn new(tree: &'a Tree) -> Self {
        let thickness = [0, 1, 2].map(|axis| usize::from(axis >= 3 - tree.grid().ndim()));
        let extents = [0, 1, 2].map(|axis| tree.grid().extents()[axis] + 2 * thickness[axis]);
        let mut frame = Self {
            tree,
            walk: Walk::new(tree),
            thickness,
            extents,
            positions: Vec::new(),
        };
        let position = |&node: &u32| {
            frame
                .walk
                .position
                .get(node as usize)
                .copied()
                .unwrap_or(NO_NODE)
        };
        frame.positions = frame.framed(tree.node_map().iter().map(position), NO_NODE);
        frame
    }

    fn framed<V: Copy>(&self, mut values: impl Iterator<Item = V>, outside: V) -> Vec<V> {
        let [depth, height, width] = self.tree.grid().extents();
        let mut framed = Vec::with_capacity(self.extents.iter().product());
        for (z, y) in (0..depth).flat_map(|z| (0..height).map(move |y| (z, y))) {
            framed.resize(self.row_start(z, y) + 1, outside);
            framed.extend(values.by_ref().take(width));
        }
        framed.resize(self.extents.iter().product(), outside);
        framed
    }

    /// The index of the frame's pixel at the left of a row of the image.
    fn row_start(&self, z: usize, y: usize) -> usize {
        ((z + self.thickness[0]) * self.extents[1] + y + self.thickness[1]) * self.extents[2]
    }

    fn offset(&self, step: [isize; 3]) -> isize {
        crate::grid::offset(step, self.extents)
    }

    /// Shows `visit` every pixel once, the frame's too, and sums what it adds by position over branches.
    fn totals<A: Total>(
        &self,
        visit: impl Fn(&mut [A], std::ops::Range<usize>) + Sync,
    ) -> Result<Vec<A>> {
        let [depth, height, _] = self.tree.grid().extents();
        let row_and_frame_after = |totals: &mut [A], Row { z, y, .. }: Row| {
            let start = if (z, y) == (0, 0) {
                0
            } else {
                self.row_start(z, y)
            };
            let end = match (z + 1 == depth, y + 1 == height) {
                (true, true) => self.positions.len(),
                (false, true) => self.row_start(z + 1, 0),
                (_, false) => self.row_start(z, y + 1),
            };
            visit(totals, start..end);
        };
        let by_position = scan(self.tree, A::default(), row_and_frame_after, A::add)?;
        let own = self
            .walk
            .position
            .iter()
            .map(|&at| by_position[at as usize])
            .collect();
        Ok(upward(self.tree, own, A::add))
    }

    /// For each node, the sum of `weight(step, the two pixels)` over the edges that leave it.
    fn crossings<A: Total>(
        &self,
        steps: &[[isize; 3]],
        weight: impl Fn(usize, [usize; 2]) -> A + Sync,
    ) -> Result<Vec<A>> {
        self.totals(|totals: &mut [A], pixels| {
            for (step, offset) in steps
                .iter()
                .map(|&step| self.offset(step).unsigned_abs())
                .enumerate()
            {
                let others = self
                    .positions
                    .get(pixels.start + offset..)
                    .unwrap_or_default();
                for ((pixel, &one), &other) in pixels
                    .clone()
                    .zip(&self.positions[pixels.clone()])
                    .zip(others)
                {
                    let (first, last) = (one.min(other), one.max(other));
                    if first == NO_NODE {
                        continue;
                    }
                    let weight = weight(step, [pixel, pixel + offset]);
                    totals[first as usize] = totals[first as usize] + weight;
                    if last != NO_NODE {
                        let common = self.walk.common(first, last) as usize;
                        totals[last as usize] = totals[last as usize] + weight;
                        totals[common] = totals[common] - weight - weight;
                    }
                }
            }
        })
    }
}
