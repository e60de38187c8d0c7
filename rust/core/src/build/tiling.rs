//! How an image is cut into blocks.

use std::array::from_fn;

use ndarray::{ArrayViewMut3, Axis};

use crate::Grid;
use crate::pool::SERIAL_PIXELS;

/// The most pixels in a block of a line or a plane: its arrays then stay in the nearest caches.
const PLANE_PIXELS: usize = 1 << 15;
/// A volume's blocks are as large as 16-bit indices allow, since they have much more border.
const VOLUME_PIXELS: usize = u16::MAX as usize;
const _: () = assert!(
    SERIAL_PIXELS <= PLANE_PIXELS,
    "a small image must be one block"
);

pub(super) struct Tiling {
    /// The image's grid without its axes of length 1.
    pub grid: Grid,
    /// The extents of a whole block.
    pub size: [usize; 3],
    /// The number of blocks along each axis.
    counts: [usize; 3],
}

/// One block's place in the image.
pub(super) struct Tile {
    pub origin: [usize; 3],
    pub extents: [usize; 3],
    pub image: [usize; 3],
}

impl Tiling {
    pub fn new(grid: &Grid) -> Self {
        Self::with_budgets(grid, PLANE_PIXELS, VOLUME_PIXELS)
    }

    /// Blocks of at most `plane` pixels, or `volume` pixels in 3-D.
    pub fn with_budgets(grid: &Grid, plane: usize, volume: usize) -> Self {
        let grid = grid.squeezed();
        let extents = grid.extents();
        let mut budget = if grid.ndim() == 3 { volume } else { plane };
        let mut size = extents;
        if grid.size() > budget {
            // Short axes choose first, and leave what they don't use to the long ones.
            let mut axes = [0, 1, 2];
            axes.sort_by_key(|&axis| extents[axis]);
            for (axis, left) in axes.into_iter().zip([3.0, 2.0, 1.0]) {
                let side = libm::pow(budget as f64, 1.0 / left) as usize;
                size[axis] = extents[axis].div_ceil(extents[axis].div_ceil(side));
                budget /= size[axis];
            }
        }
        Self {
            grid,
            size,
            counts: from_fn(|axis| extents[axis].div_ceil(size[axis])),
        }
    }

    pub fn tile(&self, index: usize) -> Tile {
        let (place, image) = (self.place(index), self.grid.extents());
        let origin: [usize; 3] = from_fn(|axis| place[axis] * self.size[axis]);
        let extents = from_fn(|axis| self.size[axis].min(image[axis] - origin[axis]));
        Tile {
            origin,
            extents,
            image,
        }
    }

    /// The block one `step` away from block `index`, if there is one.
    pub fn beside(&self, index: usize, step: [isize; 3]) -> Option<usize> {
        let place = self.place(index);
        (0..3).try_fold(0, |index, axis| {
            let moved = place[axis].checked_add_signed(step[axis])?;
            (moved < self.counts[axis]).then_some(index * self.counts[axis] + moved)
        })
    }

    /// Every block, with its part of `image`.
    pub fn split<'a, T>(&self, image: &'a mut [T]) -> Vec<(Tile, ArrayViewMut3<'a, T>)> {
        let whole = ArrayViewMut3::from_shape(self.grid.extents(), image);
        let mut views = vec![whole.expect("the image has the grid's size")];
        for axis in 0..3 {
            for mut rest in std::mem::take(&mut views) {
                while rest.len_of(Axis(axis)) > self.size[axis] {
                    let (first, others) = rest.split_at(Axis(axis), self.size[axis]);
                    views.push(first);
                    rest = others;
                }
                views.push(rest);
            }
        }
        views
            .into_iter()
            .enumerate()
            .map(|(index, view)| (self.tile(index), view))
            .collect()
    }

    fn place(&self, index: usize) -> [usize; 3] {
        let [_, rows, columns] = self.counts;
        [
            index / (rows * columns),
            index / columns % rows,
            index % columns,
        ]
    }
}

impl Tile {
    pub fn size(&self) -> usize {
        self.extents.iter().product()
    }

    /// The index in the image of each row's first pixel.
    pub fn row_starts(&self) -> impl Iterator<Item = usize> + '_ {
        let [depth, height, _] = self.extents;
        (0..depth).flat_map(move |z| (0..height).map(move |y| self.in_image([z, y, 0])))
    }

    /// The index in the image of the pixel at `place` in the block.
    #[inline]
    pub fn in_image(&self, place: [usize; 3]) -> usize {
        (0..3).fold(0, |index, axis| {
            index * self.image[axis] + self.origin[axis] + place[axis]
        })
    }

    /// Visits the index within the block of each pixel that faces another block.
    pub fn for_each_on_seam(&self, mut visit: impl FnMut(usize)) {
        let [depth, height, width] = self.extents;
        let ends = Vec::from_iter([0, width - 1].into_iter().filter(|&x| self.is_seam(2, x)));
        for z in 0..depth {
            for y in 0..height {
                let start = (z * height + y) * width;
                if self.is_seam(0, z) || self.is_seam(1, y) {
                    (start..start + width).for_each(&mut visit);
                } else {
                    ends.iter().for_each(|x| visit(start + x));
                }
            }
        }
    }

    /// Whether the plane at `position` along `axis`, counted within the block, faces another block.
    fn is_seam(&self, axis: usize, position: usize) -> bool {
        let (start, len) = (self.origin[axis], self.extents[axis]);
        (position == 0 && start > 0) || (position + 1 == len && start + len < self.image[axis])
    }
}

/// Fills a block's part of an image from `values`, which hold its rows end to end.
#[inline(always)]
pub(super) fn write_rows<S: Copy, T>(
    mut part: ArrayViewMut3<T>,
    values: &[S],
    convert: impl Fn(S) -> T,
) {
    let width = part.len_of(Axis(2));
    for (row, values) in part.rows_mut().into_iter().zip(values.chunks(width)) {
        let row = row.into_slice().expect("rows are contiguous");
        for (item, &value) in row.iter_mut().zip(values) {
            *item = convert(value);
        }
    }
}
