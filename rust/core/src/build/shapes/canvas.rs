//! The image in a frame of invalid pixels, with room for the state of its boundaries and corners.

use std::array::from_fn;

use super::ranks::INVALID;
use crate::build::linkage::Weights;
use crate::error::ensure;
use crate::{Grid, Result};

/// The state of a boundary that the front has not met.
pub(super) const UNSEEN: u32 = u32::MAX;

/// Flag: the front has been at the corner between this cell and the next ones along all axes.
const REACHED: u32 = 1;
/// Flag: the front has passed this pixel at the pixel's own level.
const TOUCHED: u32 = 2;

#[derive(Clone, Copy)]
pub(super) struct Cell<const D: usize> {
    /// The rank, above the two flags.
    word: u32,
    /// For the boundary with the next cell along each axis: [`UNSEEN`], and in the end the phase
    /// at which the front passed.
    pub boundaries: [u32; D],
}

impl<const D: usize> Cell<D> {
    #[inline(always)]
    pub fn rank(&self) -> u32 {
        self.word >> 2
    }

    /// Marks the cell's corner, and tells whether it is new.
    #[inline(always)]
    pub fn reach(&mut self) -> bool {
        let is_new = self.word & REACHED == 0;
        self.word |= REACHED;
        is_new
    }

    /// Notes that the front passes the pixel at `level`.
    #[inline(always)]
    pub fn touch(&mut self, level: u32) {
        self.word |= TOUCHED * u32::from(self.rank() == level);
    }
}

/// One invalid cell ends each row, and also serves as the frame before the next. Planes likewise.
pub(super) struct Canvas<const D: usize> {
    pub cells: Vec<Cell<D>>,
    pub strides: [usize; D],
    /// The step from a cell to the next along all axes at once.
    pub diagonal: usize,
    extents: [usize; 3],
}

impl<const D: usize> Canvas<D> {
    pub fn new(ranks: &[u32], grid: &Grid) -> Result<Self> {
        let extents = grid.squeezed().extents();
        let strides: [usize; D] =
            from_fn(|axis| extents[4 - D + axis..].iter().map(|n| n + 1).product());
        let diagonal: usize = strides.iter().sum();
        let len = strides[0] * extents[3 - D] + 4 * diagonal;
        ensure!(
            len * D < UNSEEN as usize - 1,
            "`image` of shape {:?} is too large for a tree of shapes; process it in chunks",
            grid.shape()
        );
        let mut canvas = Self {
            cells: Vec::with_capacity(len),
            strides,
            diagonal,
            extents,
        };
        let cell = |rank: u32| Cell {
            word: rank << 2,
            boundaries: [UNSEEN; D],
        };
        for (row, ranks) in ranks.chunks_exact(extents[2]).enumerate() {
            canvas
                .cells
                .resize(canvas.place(row * extents[2]), cell(INVALID));
            canvas.cells.extend(ranks.iter().map(|&rank| cell(rank)));
        }
        canvas.cells.resize(len, cell(INVALID));
        // The front stops at these corners, so it needs no test of bounds.
        for corner in (0..diagonal).chain(len - diagonal..len) {
            canvas.cells[corner].reach();
        }
        Ok(canvas)
    }

    /// The cell of a pixel.
    fn place(&self, pixel: usize) -> usize {
        let [_, height, width] = self.extents;
        let row = pixel / width;
        2 * self.diagonal + pixel + row + row / height * (width + 1)
    }

    /// The median rank of the pixels that face the outside. Of two middle ranks, the one that occurs
    /// first, which is a choice that negation does not change.
    pub fn ground(&self) -> u32 {
        let (mut rim, mut outside) = (Vec::new(), vec![0]);
        let mut seen = vec![false; self.cells.len()];
        while let Some(cell) = outside.pop() {
            for stride in self.strides {
                for other in [cell + stride, usize::wrapping_sub(cell, stride)] {
                    if seen.get(other) == Some(&false) {
                        seen[other] = true;
                        match self.cells[other].rank() {
                            INVALID => outside.push(other),
                            rank => rim.push((rank, other)),
                        }
                    }
                }
            }
        }
        let middles = [(rim.len() - 1) / 2, rim.len() / 2].map(|middle| {
            rim.select_nth_unstable_by_key(middle, |&(rank, _)| rank)
                .1
                .0
        });
        let candidates = rim.into_iter().filter(|(rank, _)| middles.contains(rank));
        candidates
            .min_by_key(|&(_, cell)| cell)
            .expect("a valid pixel exists")
            .0
    }
}

/// The weight of the boundaries that the front passes first.
const HEAVIEST: u32 = u32::MAX - 1;

/// The phase that a weight stands for.
pub(super) fn phase(weight: u32) -> usize {
    (HEAVIEST - weight) as usize
}

/// After the flood: the later the front passed between two pixels, the sooner they join.
impl<const D: usize> Weights<u32> for Canvas<D> {
    fn edges(&self, from: usize, to: usize, weights: &mut [u32]) {
        let (from, to) = (self.place(from), self.place(to));
        let axis = self.strides.iter().position(|&stride| from + stride == to);
        let axis = axis.expect("pixels are joined by their faces");
        for (weight, cell) in weights.iter_mut().zip(&self.cells[from..]) {
            *weight = HEAVIEST - cell.boundaries[axis];
        }
    }

    /// A pixel belongs to the shape that last passed it, unless it is a shape by itself.
    fn own(&self, start: usize, weights: &mut [u32]) {
        for (weight, cell) in weights.iter_mut().zip(&self.cells[self.place(start)..]) {
            *weight = if cell.word & TOUCHED == 0 {
                0
            } else {
                HEAVIEST
            };
        }
    }
}
