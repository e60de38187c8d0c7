//! Which neighbours a pixel has to look at when its turn comes.
//!
//! Two earlier neighbours that touch each other are already in one set, so one of them is enough.
//! Most pixels are left with a single neighbour, and only saddles with more.

use std::ops::{BitAnd, BitOr};

use crate::grid::offset;
use crate::simd::dispatch;
use crate::{Grid, Key};

/// Pixels compared at a time: their masks stay in registers.
const LANES: usize = 64;

/// The eight neighbours in a plane, in turn around the pixel.
const RING: [[isize; 3]; 8] = [
    [0, -1, 0],
    [0, -1, 1],
    [0, 0, 1],
    [0, 1, 1],
    [0, 1, 0],
    [0, 1, -1],
    [0, 0, -1],
    [0, -1, -1],
];
/// The bits of the ring that share a side with the pixel.
const SIDES: u8 = 0b0101_0101;

/// One bit per neighbour: `u8` in a line or a plane, `u32` in a volume.
pub(super) trait Mask:
    Copy + Default + Into<u32> + BitAnd<Output = Self> + BitOr<Output = Self>
{
    fn truncate(bits: u32) -> Self;

    /// Drops what it can of the needless bits, many pixels at a time.
    fn thin(self, neighbours: &Neighbours) -> Self;

    /// The bits that are left to look at after the lowest.
    fn advance(bits: u32, neighbours: &Neighbours) -> u32;
}

impl Mask for u8 {
    #[inline(always)]
    fn truncate(bits: u32) -> Self {
        bits as u8
    }

    /// Keeps the first neighbour of each arc of the ring, or any one if the ring is closed.
    #[inline(always)]
    fn thin(self, neighbours: &Neighbours) -> Self {
        let (last, before_last) = (self.rotate_left(1), self.rotate_left(2));
        let (earlier, continued) = if neighbours.corners {
            (self, last | before_last & SIDES)
        } else {
            (self & SIDES, last & before_last)
        };
        let starts = earlier & !continued;
        if starts == 0 {
            earlier & earlier.wrapping_neg()
        } else {
            starts
        }
    }

    #[inline(always)]
    fn advance(bits: u32, _: &Neighbours) -> u32 {
        bits & (bits - 1)
    }
}

impl Mask for u32 {
    #[inline(always)]
    fn truncate(bits: u32) -> Self {
        bits
    }

    #[inline(always)]
    fn thin(self, _: &Neighbours) -> Self {
        self
    }

    #[inline(always)]
    fn advance(bits: u32, neighbours: &Neighbours) -> u32 {
        bits & neighbours.apart[bits.trailing_zeros() as usize % 32]
    }
}

/// The neighbours in a block of given extents.
#[derive(Default)]
pub(super) struct Neighbours {
    block: Option<([usize; 3], usize, usize)>,
    /// One step per bit of a mask.
    steps: Vec<[isize; 3]>,
    /// Whether pixels of a plane touch at their corners.
    corners: bool,
    /// For each bit, those of the pixels that don't touch its pixel.
    apart: [u32; 32],
    /// For each bit, the difference of indices, wrapped like a block's indices.
    pub offsets: [u16; 32],
    /// How far a neighbour's index can lie outside the block, with room for a last run of lanes.
    pub margin: usize,
}

impl Neighbours {
    /// Prepares for a block of `grid`. `inside` gets, for each pixel, its neighbours within the block.
    pub fn lay_out<M: Mask>(&mut self, grid: &Grid, extents: [usize; 3], inside: &mut [M]) {
        let block = Some((extents, grid.ndim(), grid.connectivity()));
        if std::mem::replace(&mut self.block, block) == block {
            return;
        }
        self.corners = grid.connectivity() > 1;
        if grid.ndim() < 3 {
            self.steps = RING.to_vec();
        } else {
            self.steps = grid.steps();
            // Faces come first, since they touch the most other neighbours.
            self.steps
                .sort_by_key(|step| step.iter().map(|delta| delta.abs()).sum::<isize>());
            for (apart, one) in self.apart.iter_mut().zip(&self.steps) {
                *apart = bits(&self.steps, |other| {
                    let distances = [0, 1, 2].map(|axis| one[axis].abs_diff(other[axis]));
                    distances.contains(&2) || distances.iter().sum::<usize>() > grid.connectivity()
                });
            }
        }
        let offsets = self.steps.iter().map(|&step| offset(step, extents));
        self.margin = offsets
            .clone()
            .fold(0, |far, offset| offset.unsigned_abs().max(far))
            + LANES;
        self.offsets
            .iter_mut()
            .zip(offsets)
            .for_each(|(wrapped, offset)| *wrapped = offset as u16);

        let ends = [0, 1, 2]
            .map(|axis| [-1, 1].map(|delta| bits(&self.steps, |step| step[axis] == delta)));
        let beyond = |axis: usize, at: usize| {
            (if at == 0 { ends[axis][0] } else { 0 })
                | if at + 1 == extents[axis] {
                    ends[axis][1]
                } else {
                    0
                }
        };
        let [depth, height, width] = extents;
        for (index, row) in inside.chunks_mut(width).take(depth * height).enumerate() {
            let outside = beyond(0, index / height) | beyond(1, index % height);
            row.fill(M::truncate(!outside));
            for x in [0, width - 1] {
                row[x] = M::truncate(!(outside | beyond(2, x)));
            }
        }
    }

    /// For each pixel, the neighbours to look at. `keys` and `valid` have margins on both sides.
    pub fn earlier<K: Key, M: Mask>(
        &self,
        keys: &[K],
        valid: Option<&[bool]>,
        inside: &[M],
        masks: &mut [M],
    ) {
        let Some((extents, ..)) = self.block else {
            return;
        };
        let offsets: Vec<isize> = self
            .steps
            .iter()
            .map(|&step| offset(step, extents))
            .collect();
        let runs = masks
            .as_chunks_mut::<LANES>()
            .0
            .iter_mut()
            .zip(inside.as_chunks::<LANES>().0);
        dispatch(
            #[inline(always)]
            || {
                for ((masks, inside), start) in
                    runs.zip((self.margin..keys.len() - self.margin).step_by(LANES))
                {
                    let mut found = [M::default(); LANES];
                    let own = lanes(keys, start, 0);
                    for (bit, &offset) in offsets.iter().enumerate() {
                        let other = lanes(keys, start, offset);
                        // The sort is stable: of two equal keys, the lower index comes first.
                        if offset < 0 {
                            mark(&mut found, bit, |lane| other[lane] <= own[lane]);
                        } else {
                            mark(&mut found, bit, |lane| other[lane] < own[lane]);
                        }
                    }
                    let mut counted = *inside;
                    if let Some(valid) = valid {
                        counted = [M::default(); LANES];
                        for (bit, &offset) in offsets.iter().enumerate() {
                            let other = lanes(valid, start, offset);
                            mark(&mut counted, bit, |lane| other[lane]);
                        }
                    }
                    for lane in 0..LANES {
                        masks[lane] = (found[lane] & inside[lane] & counted[lane]).thin(self);
                    }
                }
            },
        );
    }
}

#[inline(always)]
fn lanes<T>(values: &[T], start: usize, offset: isize) -> &[T; LANES] {
    values[start.wrapping_add_signed(offset)..]
        .first_chunk()
        .expect("the margin is wide enough")
}

#[inline(always)]
fn mark<M: Mask>(masks: &mut [M; LANES], bit: usize, holds: impl Fn(usize) -> bool) {
    let bit = M::truncate(1 << bit);
    for (lane, mask) in masks.iter_mut().enumerate() {
        *mask = *mask | if holds(lane) { bit } else { M::default() };
    }
}

fn bits(steps: &[[isize; 3]], holds: impl Fn(&[isize; 3]) -> bool) -> u32 {
    steps
        .iter()
        .enumerate()
        .map(|(bit, step)| u32::from(holds(step)) << bit)
        .sum()
}
