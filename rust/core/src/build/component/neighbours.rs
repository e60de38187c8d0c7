//! Which neighbours a pixel has to look at when its turn comes.
//!
//! Two earlier neighbours that touch each other are already in one set, so one of them is enough.
//! Most pixels are left with a single neighbour, and only saddles with more.
//!
//! If that single set has a neighbour of the pixel's own key, its *twin*, the pixel changes nothing
//! in the tree and needs no turn at all. That holds for nearly all of a flat zone.

use std::ops::{BitAnd, BitOr};

use super::table::NONE;
use crate::grid::offset;
use crate::simd::dispatch;
use crate::{Grid, Key};

/// Pixels compared at a time: their masks stay in registers.
const LANES: usize = 64;

/// The eight neighbours in a plane, in turn around the pixel; then, eight bits above a side's, the
/// pixel beyond that side. It touches the two corners there, and so may join them.
const RING: [[isize; 3]; 15] = [
    [0, -1, 0],
    [0, -1, 1],
    [0, 0, 1],
    [0, 1, 1],
    [0, 1, 0],
    [0, 1, -1],
    [0, 0, -1],
    [0, -1, -1],
    [0, -2, 0],
    NOWHERE,
    [0, 0, 2],
    NOWHERE,
    [0, 2, 0],
    NOWHERE,
    [0, 0, -2],
];
const NOWHERE: [isize; 3] = [0; 3];
/// The bits of the ring that share a side with the pixel.
const SIDES: u16 = 0b0101_0101;

/// One bit per neighbour: `u16` in a line or a plane, `u32` in a volume.
pub(super) trait Mask:
    Copy + Default + Eq + Into<u32> + BitAnd<Output = Self> + BitOr<Output = Self>
{
    fn truncate(bits: u32) -> Self;

    /// Drops what it can of the needless bits, many pixels at a time.
    fn thin(self, neighbours: &Neighbours) -> Self;

    /// Whether the neighbours that `thin` left are sure to be in one set with that of `bit`.
    fn all_with(self, bit: usize, neighbours: &Neighbours) -> bool;

    /// The bits that are left to look at after the lowest.
    fn advance(bits: u32, neighbours: &Neighbours) -> u32;
}

impl Mask for u16 {
    #[inline(always)]
    fn truncate(bits: u32) -> Self {
        bits as u16
    }

    /// Keeps the first neighbour of each arc of the ring, or any one if the ring is closed.
    #[inline(always)]
    fn thin(self, neighbours: &Neighbours) -> Self {
        let turned = |bits: u16, by: u32| (bits << by | bits >> (8 - by)) & 0xff;
        let (ring, beyond) = (self & 0xff, self >> 8);
        let (last, before_last) = (turned(ring, 1), turned(ring, 2));
        let (earlier, continued) = if neighbours.corners {
            (ring, last | before_last & (SIDES | turned(beyond, 1)))
        } else {
            (ring & SIDES, last & before_last)
        };
        let starts = earlier & !continued;
        if starts == 0 {
            earlier & earlier.wrapping_neg()
        } else {
            starts
        }
    }

    #[inline(always)]
    fn all_with(self, _: usize, _: &Neighbours) -> bool {
        self & self.wrapping_sub(1) == 0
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
    fn all_with(self, bit: usize, neighbours: &Neighbours) -> bool {
        self & neighbours.apart[bit % 32] == 0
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
    /// The bits in use, each with its difference of indices.
    reach: Vec<(usize, isize)>,
    /// Those of them that may be a twin, the farthest last: it has been ready for the longest.
    before: Vec<(usize, isize)>,
    /// Whether pixels of a plane touch at their corners.
    corners: bool,
    /// For each bit, those of the pixels that don't touch its pixel.
    apart: [u32; 32],
    /// For each bit, the difference of indices, wrapped like a block's indices.
    offsets: [u16; 32],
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
        let touching = grid.steps();
        let (steps, reach) = (&self.steps, |&bit: &usize| self.steps[bit] != NOWHERE);
        self.reach = ((0..steps.len()).filter(reach))
            .map(|bit| (bit, offset(steps[bit], extents)))
            .collect();
        self.before.clone_from(&self.reach);
        self.before
            .retain(|&(bit, _)| steps[bit] < NOWHERE && touching.contains(&steps[bit]));
        if grid.ndim() == 3 {
            self.before.retain(|&(bit, _)| bit < 6);
        }
        self.before.sort_by_key(|&(_, offset)| -offset);
        self.margin = LANES;
        for &(bit, offset) in &self.reach {
            self.offsets[bit] = offset as u16;
            self.margin = self.margin.max(LANES + offset.unsigned_abs());
        }

        let beyond = |axis: usize, at: usize| {
            bits(steps, |step| {
                at.wrapping_add_signed(step[axis]) >= extents[axis]
            })
        };
        let [depth, height, width] = extents;
        let ends = [0, 1, width.saturating_sub(2), width - 1]
            .map(|x| (x.min(width - 1), beyond(2, x.min(width - 1))));
        for (index, row) in inside.chunks_mut(width).take(depth * height).enumerate() {
            let outside = beyond(0, index / height) | beyond(1, index % height);
            row.fill(M::truncate(!outside));
            for (x, beyond) in ends {
                row[x] = M::truncate(!(outside | beyond));
            }
        }
    }

    /// The neighbour of `pixel` at the lowest of `bits`.
    #[inline(always)]
    pub fn of(&self, pixel: u16, bits: u32) -> u16 {
        pixel.wrapping_add(self.offsets[bits.trailing_zeros() as usize % 32])
    }

    /// For each pixel, the neighbours to look at, and its twin: itself if it has none, and
    /// [`NONE`] if it is invalid. `keys` and `valid` have margins on both sides.
    pub fn earlier<K: Key, M: Mask>(
        &self,
        keys: &[K],
        valid: Option<&[bool]>,
        inside: &[M],
        masks: &mut [M],
        twins: &mut [u16],
    ) {
        let runs = (masks.as_chunks_mut::<LANES>().0.iter_mut())
            .zip(twins.as_chunks_mut::<LANES>().0)
            .zip(inside.as_chunks::<LANES>().0);
        dispatch(
            #[inline(always)]
            || {
                for (((masks, twins), inside), start) in
                    runs.zip((self.margin..keys.len() - self.margin).step_by(LANES))
                {
                    let own = lanes(keys, start, 0);
                    let mut found = [M::default(); LANES];
                    for &(bit, offset) in &self.reach {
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
                        for &(bit, offset) in &self.reach {
                            let other = lanes(valid, start, offset);
                            mark(&mut counted, bit, |lane| other[lane]);
                        }
                    }
                    let mut thinned = [M::default(); LANES];
                    for lane in 0..LANES {
                        found[lane] = found[lane] & inside[lane] & counted[lane];
                        thinned[lane] = found[lane].thin(self);
                    }
                    *masks = thinned;

                    let mut away = [0u16; LANES];
                    for &(bit, offset) in &self.before {
                        let (other, flag) = (lanes(keys, start, offset), M::truncate(1 << bit));
                        for lane in 0..LANES {
                            let is_twin = (other[lane] == own[lane])
                                & (found[lane] & flag == flag)
                                & thinned[lane].all_with(bit, self);
                            away[lane] = if is_twin { offset as u16 } else { away[lane] };
                        }
                    }
                    let first = (start - self.margin) as u16;
                    for lane in 0..LANES {
                        twins[lane] = away[lane].wrapping_add(first + lane as u16);
                    }
                    if let Some(valid) = valid {
                        for (twin, &valid) in twins.iter_mut().zip(lanes(valid, start, 0)) {
                            *twin = if valid { *twin } else { NONE };
                        }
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
