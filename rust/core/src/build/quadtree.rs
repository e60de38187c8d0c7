//! The quadtree: the same squares for every image of one shape.

use std::array::from_fn;

use super::domain::Domain;
use crate::error::ensure;
use crate::pool::checkpoint;
use crate::{Grid, Hierarchy, NO_NODE, Pixel, Result, Tree};

/// The tree of aligned squares (cubes in 3-D) whose sides are powers of two, down to the pixels.
///
/// A node's level is its side. Squares are cut off at the image's far edges, and those with no valid
/// pixel are left out. Nodes come scale by scale, each scale in raster order.
///
/// ```
/// use treemorph::{Grid, build::quadtree};
///
/// let built = quadtree(&[7u8, 7, 7], Grid::new(&[3])?, None)?;
/// assert_eq!(built.level, [4.0, 2.0, 2.0, 1.0, 1.0, 1.0]);
/// assert_eq!(built.tree.parent(), [0, 0, 0, 1, 1, 2]);
/// # Ok::<(), treemorph::Error>(())
/// ```
pub fn quadtree<T: Pixel>(
    image: &[T],
    grid: Grid,
    valid: Option<&[bool]>,
) -> Result<Hierarchy<f64>> {
    squares(Domain::new("image", image, 1, &grid, valid)?, grid)
}

/// The squares of one side, and which of them hold a valid pixel.
struct Scale {
    extents: [usize; 3],
    occupied: Option<Vec<bool>>,
}

impl Scale {
    fn len(&self) -> usize {
        self.extents.iter().product()
    }

    fn count(&self) -> usize {
        self.occupied
            .as_ref()
            .map_or(self.len(), |flags| flags.iter().filter(|&&ok| ok).count())
    }

    /// For each row, where it starts and where the row above it starts in the next coarser scale.
    fn rows(&self) -> impl Iterator<Item = (usize, usize)> {
        let [depth, height, width] = self.extents;
        (0..depth * height).map(move |row| {
            let above = row / height / 2 * height.div_ceil(2) + row % height / 2;
            (row * width, above * width.div_ceil(2))
        })
    }

    fn coarser(&self) -> Self {
        let extents: [usize; 3] = from_fn(|axis| self.extents[axis].div_ceil(2));
        let occupied = self.occupied.as_ref().map(|fine| {
            let mut coarse = vec![false; extents.iter().product()];
            for (start, above) in self.rows() {
                for (x, &ok) in fine[start..][..self.extents[2]].iter().enumerate() {
                    coarse[above + x / 2] |= ok;
                }
            }
            coarse
        });
        Self { extents, occupied }
    }
}

fn squares(domain: Domain, grid: Grid) -> Result<Hierarchy<f64>> {
    let has_invalid = domain.has_invalid();
    let mut scales = vec![Scale {
        extents: grid.extents(),
        occupied: domain.into_flags(),
    }];
    while let Some(finer) = scales.last().filter(|scale| scale.len() > 1) {
        scales.push(finer.coarser());
    }
    let total: usize = scales.iter().map(Scale::count).sum();
    ensure!(
        total < NO_NODE as usize,
        "`image` would have {total} squares, over the limit of {NO_NODE}; process it in chunks"
    );

    let (mut parent, mut level) = (Vec::with_capacity(total), Vec::with_capacity(total));
    let mut coarse = vec![0];
    for (halvings, scale) in scales.iter().enumerate().rev() {
        checkpoint()?;
        let width = scale.extents[2];
        let mut nodes = Vec::with_capacity(scale.len());
        for (start, above) in scale.rows() {
            let (above, first) = (&coarse[above..], parent.len() as u32);
            let Some(occupied) = &scale.occupied else {
                nodes.extend(first..first + width as u32);
                parent.extend((0..width).map(|x| above[x / 2]));
                continue;
            };
            for (x, &ok) in occupied[start..][..width].iter().enumerate() {
                nodes.push(if ok { parent.len() as u32 } else { NO_NODE });
                parent.extend(ok.then(|| above[x / 2]));
            }
        }
        level.resize(parent.len(), (1u64 << halvings) as f64);
        coarse = nodes;
    }
    Ok(Hierarchy {
        tree: Tree::from_parts(parent, coarse, grid, false, has_invalid),
        level,
    })
}
