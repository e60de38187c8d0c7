//! The pixel lattice: a shape and which pixels touch.

use crate::Result;
use crate::error::{ensure, ensure_len};

/// The shape of a row-major image of one to three dimensions, with its connectivity.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Grid {
    extents: [usize; 3],
    ndim: usize,
    connectivity: usize,
}

impl Grid {
    /// The most pixels in a grid. Nodes are `u32`; one value is kept for [`NO_NODE`](crate::NO_NODE)
    /// and one for a root that owns no pixel.
    pub const MAX_PIXELS: usize = u32::MAX as usize - 1;

    /// A grid with full connectivity: 8 neighbours in 2-D and 26 in 3-D.
    pub fn new(shape: &[usize]) -> Result<Self> {
        let ndim = shape.len();
        ensure!(
            (1..=3).contains(&ndim),
            "`image` must have 1, 2 or 3 dimensions, got {ndim}"
        );
        ensure!(
            !shape.contains(&0),
            "`image` is empty: its shape is {shape:?}"
        );
        let pixels = shape
            .iter()
            .try_fold(1usize, |product, &n| product.checked_mul(n));
        ensure!(
            pixels.is_some_and(|pixels| pixels <= Self::MAX_PIXELS),
            "`image` of shape {shape:?} has more than {} pixels; process it in chunks",
            Self::MAX_PIXELS
        );
        let mut extents = [1; 3];
        extents[3 - ndim..].copy_from_slice(shape);
        Ok(Self {
            extents,
            ndim,
            connectivity: ndim,
        })
    }

    /// The same grid, where neighbours differ along at most `connectivity` axes.
    pub fn with_connectivity(self, connectivity: usize) -> Result<Self> {
        ensure!(
            (1..=self.ndim).contains(&connectivity),
            "`connectivity` must be between 1 and {}, got {connectivity}",
            self.ndim
        );
        Ok(Self {
            connectivity,
            ..self
        })
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.extents[3 - self.ndim..]
    }

    /// Depth, height and width; missing leading axes have length 1.
    pub fn extents(&self) -> [usize; 3] {
        self.extents
    }

    /// The number of axes.
    pub fn ndim(&self) -> usize {
        self.ndim
    }

    /// Along how many axes two neighbours may differ.
    pub fn connectivity(&self) -> usize {
        self.connectivity
    }

    /// The number of pixels.
    pub fn size(&self) -> usize {
        self.extents.iter().product()
    }

    /// The `[z, y, x]` steps from a pixel to its neighbours, in raster order.
    pub fn steps(&self) -> Vec<[isize; 3]> {
        (0..27)
            .map(|cell| [cell / 9 - 1, cell / 3 % 3 - 1, cell % 3 - 1])
            .filter(|step: &[isize; 3]| {
                let moved = step.iter().filter(|&&delta| delta != 0).count();
                (1..=self.connectivity).contains(&moved)
                    && step[..3 - self.ndim].iter().all(|&delta| delta == 0)
            })
            .collect()
    }

    /// The same pixels and neighbours without the axes of length 1.
    pub(crate) fn squeezed(&self) -> Self {
        let mut extents = self.extents;
        extents.sort_by_key(|&extent| extent > 1);
        let ndim = extents.iter().filter(|&&extent| extent > 1).count().max(1);
        Self {
            extents,
            ndim,
            connectivity: self.connectivity.min(ndim),
        }
    }

    /// Checks that the argument `name` has one item per pixel.
    pub(crate) fn ensure_per_pixel<T>(&self, name: &str, values: &[T]) -> Result<()> {
        ensure_len(name, values.len(), self.size(), "pixel")
    }
}

/// How far `step` moves an index in a row-major array of these extents.
#[inline]
pub(crate) fn offset([z, y, x]: [isize; 3], [_, height, width]: [usize; 3]) -> isize {
    (z * height as isize + y) * width as isize + x
}
