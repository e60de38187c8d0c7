//! The front that runs along the boundaries between pixels, from the outside in.

use std::array::from_fn;
use std::hint::select_unpredictable;

use super::canvas::{Canvas, Cell, REACHED, TOUCHED, UNSEEN};
use super::ranks::INVALID;
use crate::Result;
use crate::pool::checkpoint;

/// The end of a level's list of boundaries.
const END: u32 = UNSEEN - 1;
const STEPS_PER_CHECKPOINT: usize = 1 << 20;

/// Marks each boundary with the phase at which the front passes, and returns each phase's rank.
///
/// A phase lasts as long as the front can keep its level. It then moves to the nearest level where
/// a boundary waits, and turns round only when there is none ahead.
pub(super) fn flood<const D: usize>(
    canvas: &mut Canvas<D>,
    levels: usize,
    ground: u32,
    mut upward: bool,
) -> Result<Vec<u32>> {
    let (mut heads, mut waiting) = (vec![END; levels], vec![0; levels.div_ceil(64)]);
    let mut summary = vec![0; waiting.len().div_ceil(64)];
    let mut front = Front {
        cells: &mut canvas.cells,
        flags: &mut canvas.flags,
        strides: canvas.strides,
        level: ground,
        queue: Queue {
            heads: &mut heads,
            waiting: &mut waiting,
            summary: &mut summary,
        },
    };
    front.reach(canvas.diagonal);
    let (mut phases, mut steps) = (Vec::new(), 0usize);
    loop {
        while front.advance(phases.len() as u32) {
            steps += 1;
            if steps.is_multiple_of(STEPS_PER_CHECKPOINT) {
                checkpoint()?;
            }
        }
        phases.push(front.level);
        front.queue.release(front.level as usize);
        let next = front.queue.next(front.level as usize, upward).or_else(|| {
            upward = !upward;
            front.queue.next(front.level as usize, upward)
        });
        match next {
            Some(level) => front.level = level as u32,
            None => return Ok(phases),
        }
    }
}

struct Front<'a, const D: usize> {
    cells: &'a mut [Cell<D>],
    flags: &'a mut [u8],
    strides: [usize; D],
    level: u32,
    queue: Queue<'a>,
}

impl<const D: usize> Front<'_, D> {
    /// Passes one boundary that waits at the present level, if there is any.
    #[inline(always)]
    fn advance(&mut self, phase: u32) -> bool {
        let head = &mut self.queue.heads[self.level as usize];
        if *head == END {
            return false;
        }
        let (cell, axis) = (*head as usize / D, *head as usize % D);
        *head = std::mem::replace(&mut self.cells[cell].boundaries[axis], phase);
        for side in [cell, cell + self.strides[axis]] {
            self.flags[side] |= TOUCHED * u8::from(self.cells[side].rank == self.level);
        }
        let across = self.across(axis);
        let mut new = 0u32;
        for (bit, offset) in across[..1 << (D - 1)].iter().enumerate() {
            new |= u32::from(self.flags[cell - offset] & REACHED == 0) << bit;
        }
        while new != 0 {
            self.reach(cell - across[new.trailing_zeros() as usize % 4]);
            new &= new - 1;
        }
        true
    }

    /// The steps within a block of two cells a side that do not move along `axis`.
    #[inline(always)]
    fn across(&self, axis: usize) -> [usize; 4] {
        let [one, other] = from_fn(|turn| self.strides[(axis + 1 + turn) % D]);
        [0, one, other, one + other]
    }

    /// Queues the boundaries that meet at a corner, each at its level nearest to the present one.
    #[inline(always)]
    fn reach(&mut self, corner: usize) {
        self.flags[corner] |= REACHED;
        for axis in 0..D {
            for offset in &self.across(axis)[..1 << (D - 1)] {
                let cell = corner + offset;
                let (one, other) = (
                    self.cells[cell].rank,
                    self.cells[cell + self.strides[axis]].rank,
                );
                let (low, high) = (one.min(other), one.max(other));
                let state = &mut self.cells[cell].boundaries[axis];
                // A boundary that was seen goes through the same motions, to no effect.
                let is_new = *state == UNSEEN;
                let nearest = self.level.max(low).min(high);
                let level =
                    select_unpredictable(is_new & (high != INVALID), nearest, self.level) as usize;
                let head = self.queue.heads[level];
                *state = select_unpredictable(is_new, head, *state);
                self.queue.heads[level] =
                    select_unpredictable(is_new, (cell * D + axis) as u32, head);
                self.queue.mark(level);
            }
        }
    }
}

/// A list of boundaries for each level, and two tiers of bits that tell which lists are in use.
///
/// Two tiers are enough to search: the front turns round only as often as bright and dark shapes
/// lie within one another, which is at most half the image's shortest side.
struct Queue<'a> {
    heads: &'a mut [u32],
    waiting: &'a mut [u64],
    summary: &'a mut [u64],
}

impl Queue<'_> {
    #[inline(always)]
    fn mark(&mut self, level: usize) {
        let word = &mut self.waiting[level / 64];
        if *word == 0 {
            self.summary[level / 4096] |= 1 << (level / 64 % 64);
        }
        *word |= 1 << (level % 64);
    }

    #[inline(always)]
    fn release(&mut self, level: usize) {
        self.waiting[level / 64] &= !(1 << (level % 64));
        self.summary[level / 4096] &=
            !(u64::from(self.waiting[level / 64] == 0) << (level / 64 % 64));
    }

    /// The nearest level in use beyond `level`.
    #[inline(always)]
    fn next(&self, level: usize, upward: bool) -> Option<usize> {
        let first = |word: u64| if upward { word.trailing_zeros() } else { 63 - word.leading_zeros() } as usize;
        let ahead = |words: &[u64], bit: usize| {
            let word = words[bit / 64]
                & if upward {
                    !1 << (bit % 64)
                } else {
                    !(!0 << (bit % 64))
                };
            (word != 0).then(|| bit / 64 * 64 + first(word))
        };
        ahead(self.waiting, level).or_else(|| {
            let word = ahead(self.summary, level / 64);
            let word = word.or_else(|| {
                let in_use = |&index: &usize| self.summary[index] != 0;
                let index = match upward {
                    true => (level / 4096 + 1..self.summary.len()).find(in_use),
                    false => (0..level / 4096).rfind(in_use),
                };
                index.map(|index| index * 64 + first(self.summary[index]))
            })?;
            Some(word * 64 + first(self.waiting[word]))
        })
    }
}
