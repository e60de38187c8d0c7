//! Which neighbours a pixel has to look at when its turn comes.
//!
//! Two earlier neighbours that touch each other are already in one set, so one of them is enough.
//! Most pixels are left with a single neighbour, and only saddles with more.

use std::sync::LazyLock;

use crate::simd::dispatch;
use crate::{Grid, Key};

/// Pixels compared at a time: their masks stay in registers.
const LANES: usize = 64;

/// The eight neighbours in a plane, faces first.
const RING: [[isize; 3]; 8] = [
    [0, 0, -1],
    [0, -1, 0],
    [0, 1, 0],
    [0, 0, 1],
    [0, -1, -1],
    [0, -1, 1],
    [0, 1, -1],
    [0, 1, 1],
];

/// By connectivity and set of earlier pixels in the ring: one neighbour from each of its arcs.
static ARCS: LazyLock<[[u8; 256]; 2]> = LazyLock::new(|| {
    [1, 2].map(|connectivity| {
        let touching = touching(&RING, connectivity);
        let neighbours = if connectivity == 1 { 0x0f } else { 0xff };
        std::array::from_fn(|earlier| {
            let (mut left, mut chosen) = (earlier as u32, 0);
            while left & neighbours != 0 {
                let mut arc = 1 << left.trailing_zeros();
                chosen |= arc;
                while arc & left != 0 {
                    let bit = (arc & left).trailing_zeros();
                    left ^= 1 << bit;
                    arc |= touching[bit as usize];
                }
            }
            chosen as u8
        })
    })
});

pub(super) struct Neighbours {
    /// One step per bit of a mask.
    steps: Vec<[isize; 3]>,
    /// For each bit, itself and the bits that it makes needless.
    pub covers: [u32; 32],
    arcs: Option<&'static [u8; 256]>,
}

/// What [`Neighbours`] means in a block of given extents.
#[derive(Default)]
pub(super) struct Layout {
    extents: [usize; 3],
    /// For each bit, the difference of indices.
    pub offsets: [isize; 32],
    /// How far a neighbour's index can lie outside the block, with room for a last run of lanes.
    pub margin: usize,
    /// For each pixel, the bits of its neighbours within the block.
    inside: Vec<u32>,
}

impl Neighbours {
    pub fn new(grid: &Grid) -> Self {
        let plane = grid.ndim() == 2;
        let mut steps = if plane { RING.to_vec() } else { grid.steps() };
        // A face touches the most other neighbours.
        steps.sort_by_key(|step| step.iter().map(|delta| delta.abs()).sum::<isize>());
        let covers = touching(&steps, grid.connectivity());
        Self {
            steps,
            covers,
            arcs: plane.then(|| &ARCS[grid.connectivity() - 1]),
        }
    }

    pub fn lay_out(&self, extents: [usize; 3], layout: &mut Layout) {
        if layout.extents == extents {
            return;
        }
        let [depth, height, width] = extents;
        layout.extents = extents;
        for (offset, [z, y, x]) in layout.offsets.iter_mut().zip(&self.steps) {
            *offset = (z * height as isize + y) * width as isize + x;
        }
        layout.margin = layout
            .offsets
            .iter()
            .fold(0, |far, o| o.unsigned_abs().max(far))
            + LANES;
        let [planes, rows, columns] = [0, 1, 2].map(|axis| {
            let [back, forth] = [-1, 1].map(|delta| bits(&self.steps, |step| step[axis] == delta));
            let mut inside = vec![u32::MAX; extents[axis]];
            inside[0] &= !back;
            inside[extents[axis] - 1] &= !forth;
            inside
        });
        layout.inside.clear();
        for row in planes
            .iter()
            .flat_map(|plane| rows.iter().map(move |row| plane & row))
        {
            layout
                .inside
                .extend(columns.iter().map(|column| row & column));
        }
        layout
            .inside
            .resize((depth * height * width).next_multiple_of(LANES), 0);
    }

    /// For each pixel, the neighbours to look at. `keys` and `valid` have the layout's margins.
    pub fn earlier<K: Key>(
        &self,
        layout: &Layout,
        keys: &[K],
        valid: Option<&[bool]>,
        masks: &mut Vec<u32>,
    ) {
        masks.resize(layout.inside.len(), 0);
        let offsets = &layout.offsets[..self.steps.len()];
        dispatch(
            #[inline(always)]
            || {
                let runs = masks.as_chunks_mut::<LANES>().0.iter_mut();
                let starts = (layout.margin..).step_by(LANES);
                for ((masks, inside), start) in runs.zip(layout.inside.chunks(LANES)).zip(starts) {
                    let mut found = [0; LANES];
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
                    if let Some(valid) = valid {
                        let mut counted = [0; LANES];
                        for (bit, &offset) in offsets.iter().enumerate() {
                            let other = lanes(valid, start, offset);
                            mark(&mut counted, bit, |lane| other[lane]);
                        }
                        found
                            .iter_mut()
                            .zip(counted)
                            .for_each(|(found, counted)| *found &= counted);
                    }
                    for ((mask, found), inside) in masks.iter_mut().zip(found).zip(inside) {
                        *mask = found & inside;
                    }
                }
            },
        );
        if let Some(arcs) = self.arcs {
            masks
                .iter_mut()
                .for_each(|mask| *mask = arcs[*mask as u8 as usize].into());
        }
    }
}

#[inline(always)]
fn lanes<T>(values: &[T], start: usize, offset: isize) -> &[T; LANES] {
    values[start.wrapping_add_signed(offset)..]
        .first_chunk()
        .expect("the margin is wide enough")
}

#[inline(always)]
fn mark(masks: &mut [u32; LANES], bit: usize, holds: impl Fn(usize) -> bool) {
    for (lane, mask) in masks.iter_mut().enumerate() {
        *mask |= if holds(lane) { 1 << bit } else { 0 };
    }
}

fn bits(steps: &[[isize; 3]], holds: impl Fn(&[isize; 3]) -> bool) -> u32 {
    steps
        .iter()
        .enumerate()
        .map(|(bit, step)| u32::from(holds(step)) << bit)
        .sum()
}

/// For each step, the steps that lead to the same pixel or to a neighbour of it.
fn touching(steps: &[[isize; 3]], connectivity: usize) -> [u32; 32] {
    let mut touching = [0; 32];
    for (mask, one) in touching.iter_mut().zip(steps) {
        *mask = bits(steps, |other| {
            let apart = [0, 1, 2].map(|axis| one[axis].abs_diff(other[axis]));
            apart.iter().all(|&distance| distance <= 1)
                && apart.iter().sum::<usize>() <= connectivity
        });
    }
    touching
}
