//! The front that runs along the boundaries between pixels, from the outside in.
//!
//! Whether a boundary or a corner is new can't be predicted. So each is written to a list in any
//! case, and counted only if it is.

use std::array::from_fn;
use std::hint::select_unpredictable;

use super::canvas::{Canvas, Cell, UNSEEN};
use super::queue::Queue;
use super::ranks::INVALID;
use crate::Result;
use crate::pool::checkpoint;

const STEPS_PER_CHECKPOINT: usize = 1 << 20;
/// The front sets out from this many boundaries at once, while the cache fetches the next ones.
const BATCH: usize = 64;
/// With more cells than this, the queue leads to cells that are not in the nearest caches.
const CACHED: usize = 1 << 16;
/// The number of cells per level from which a level's list counts as long.
const LONG_LIST: usize = 16;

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
    let is_large = canvas.cells.len() > CACHED;
    let long_lists = canvas.cells.len() > LONG_LIST * levels;
    let mut queue = Queue::new(levels, long_lists);
    let mut front = Front {
        cells: &mut canvas.cells,
        strides: canvas.strides,
        level: ground,
        phase: 0,
    };
    let (mut corners, mut now, mut later) = (List::default(), List::default(), List::default());
    // Any boundary in the frame leads all round the image.
    let (mut waiting, mut phases) = (
        vec![(canvas.diagonal * D) as u32],
        Vec::with_capacity(levels),
    );
    let (mut steps, mut fetched) = (0, 0);
    loop {
        for (batch, next) in waiting.chunks(BATCH).zip((BATCH..).step_by(BATCH)) {
            if is_large {
                let coming = waiting.get(next..).unwrap_or_default();
                coming
                    .iter()
                    .take(BATCH)
                    .for_each(|&boundary| front.prefetch(boundary));
            }
            front.pass(batch, &mut corners);
            while corners.len > 0 {
                steps += corners.len;
                front.spread(corners.take(), &mut now, &mut later);
                if is_large && !long_lists {
                    now.items[..now.len]
                        .iter()
                        .for_each(|&boundary| front.prefetch(boundary));
                }
                front.pass(now.take(), &mut corners);
                if later.len > BATCH {
                    queue.put(later.take());
                }
                if steps > STEPS_PER_CHECKPOINT {
                    steps = 0;
                    checkpoint()?;
                }
            }
        }
        queue.put(later.take());
        phases.push(front.level);
        let next = queue.next(front.level as usize, upward).or_else(|| {
            upward = !upward;
            queue.next(front.level as usize, upward)
        });
        let Some(level) = next else { return Ok(phases) };
        (front.level, front.phase) = (level as u32, phases.len() as u32);
        if is_large && level / 64 != fetched {
            fetched = level / 64;
            queue.foresee(level, upward, |boundary| front.prefetch(boundary));
        }
        queue.take(level, &mut waiting);
    }
}

/// A boundary is numbered `cell * D + axis`, and a corner as the first of the cells around it.
struct Front<'a, const D: usize> {
    cells: &'a mut [Cell<D>],
    strides: [usize; D],
    level: u32,
    phase: u32,
}

impl<const D: usize> Front<'_, D> {
    /// The steps within a block of two cells a side that do not move along `axis`.
    #[inline(always)]
    fn across(&self, axis: usize) -> impl Iterator<Item = usize> + use<D> {
        let [one, other] = from_fn(|turn| self.strides[(axis + 1 + turn) % D]);
        [0, one, other, one + other].into_iter().take(1 << (D - 1))
    }

    /// Sorts the new boundaries at these corners: the front can pass some now, and each of the others
    /// at the nearer level of its two pixels.
    #[inline(always)]
    fn spread(&mut self, corners: &[u32], now: &mut List<u32>, later: &mut List<[u32; 2]>) {
        let most = corners.len() * (D << (D - 1));
        let (mut now, mut later) = (now.room(most), later.room(most));
        for &corner in corners {
            for axis in 0..D {
                for cell in self.across(axis).map(|step| corner as usize + step) {
                    let [one, other] =
                        [cell, cell + self.strides[axis]].map(|side| self.cells[side].rank());
                    let (low, high) = (one.min(other), one.max(other));
                    let nearest = self.level.max(low).min(high);
                    let is_open = (nearest == self.level) | (high == INVALID);
                    let state = &mut self.cells[cell].boundaries[axis];
                    let is_new = *state == UNSEEN;
                    *state = select_unpredictable(is_new, self.phase, *state);
                    let boundary = (cell * D + axis) as u32;
                    now.push_if(is_new & is_open, boundary);
                    later.push_if(is_new & !is_open, [boundary, nearest]);
                }
            }
        }
    }

    /// Goes along these boundaries, and lists the corners that are new.
    #[inline(always)]
    fn pass(&mut self, boundaries: &[u32], corners: &mut List<u32>) {
        let mut corners = corners.room(boundaries.len() << (D - 1));
        for &boundary in boundaries {
            let (cell, axis) = (boundary as usize / D, boundary as usize % D);
            self.cells[cell + self.strides[axis]].touch(self.level);
            self.cells[cell].touch(self.level);
            self.cells[cell].boundaries[axis] = self.phase;
            for corner in self.across(axis).map(|step| cell - step) {
                corners.push_if(self.cells[corner].reach(), corner as u32);
            }
        }
    }

    /// Asks the processor for the rows around a boundary.
    #[inline(always)]
    fn prefetch(&self, boundary: u32) {
        let middle = self.cells.as_ptr().wrapping_add(boundary as usize / D);
        for plane in if D == 3 { -1..2 } else { 0..1 } {
            for row in -1..3 {
                let step = plane * self.strides[0] as isize + row * self.strides[D - 2] as isize;
                prefetch(middle.wrapping_offset(step - 1));
                prefetch(middle.wrapping_offset(step + 2));
            }
        }
    }
}

#[inline(always)]
fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, which is a hint and takes any address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_address.cast());
    }
}

#[derive(Default)]
struct List<T> {
    items: Vec<T>,
    len: usize,
}

impl<T: Copy + Default> List<T> {
    /// Empties the list.
    #[inline(always)]
    fn take(&mut self) -> &[T] {
        &self.items[..std::mem::take(&mut self.len)]
    }

    #[inline(always)]
    fn room(&mut self, more: usize) -> Room<'_, T> {
        if self.items.len() < self.len + more {
            self.items.resize(self.len + more, T::default());
        }
        Room {
            items: &mut self.items,
            len: self.len,
            total: &mut self.len,
        }
    }
}

/// The end of a [`List`], with the count kept where the compiler can hold it in a register.
struct Room<'a, T> {
    items: &'a mut [T],
    len: usize,
    total: &'a mut usize,
}

impl<T> Room<'_, T> {
    #[inline(always)]
    fn push_if(&mut self, wanted: bool, item: T) {
        self.items[self.len] = item;
        self.len += usize::from(wanted);
    }
}

impl<T> Drop for Room<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        *self.total = self.len;
    }
}
