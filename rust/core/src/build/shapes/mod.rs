//! The tree of shapes.
//!
//! This is the tree of Géraud, Carlinet, Crozet and Najman (ISMM 2013), where the boundary between
//! two pixels takes every level between theirs. A front comes in from the border along those
//! boundaries, and changes its level only when it is stuck (`flood`). It leaves the inside of each
//! shape for later than its outline. So the shapes are what forms when the pixels are joined across
//! their boundaries in the reverse order (`linkage`). The image is never enlarged.

mod canvas;
mod flood;
mod queue;
mod ranks;

use self::canvas::Canvas;
use self::ranks::Ranks;
use super::domain::Domain;
use super::linkage::{ensure_size, link_pixels};
use crate::{Grid, Hierarchy, Pixel, Result, Tree};

/// The tree of the components of all upper and lower level sets, with their holes filled.
///
/// It is self-dual: the negated image gives the same [`Tree`]. The image is taken to lie on a ground
/// at the median of its border, which is the root's level. A shape's pixels are joined by their
/// faces, whatever the grid's connectivity, and axes of length 1 are ignored.
///
/// NaN pixels, and those where `valid` is false, belong to no node. They are part of the ground if
/// they reach the border, and otherwise let any level through.
///
/// ```
/// use treemorph::{Grid, build::tree_of_shapes};
///
/// let image = [
///     5u8, 5, 5, 5, 5,
///     5, 9, 5, 1, 5,
///     5, 5, 5, 5, 5,
/// ];
/// let built = tree_of_shapes(&image, Grid::new(&[3, 5])?, None)?;
/// assert_eq!(built.level, [5, 9, 1]);
/// assert_eq!(built.tree.parent(), [0, 0, 0]);
/// # Ok::<(), treemorph::Error>(())
/// ```
pub fn tree_of_shapes<T: Pixel>(
    image: &[T],
    grid: Grid,
    valid: Option<&[bool]>,
) -> Result<Hierarchy<T>> {
    ensure_size(&grid)?;
    let domain = Domain::new("image", image, 1, &grid, valid)?;
    let keys: Vec<T::Key> = image.iter().map(|pixel| pixel.key()).collect();
    let Ranks {
        of_pixel,
        keys: distinct,
    } = Ranks::new(&keys, &domain);
    drop(keys);
    let (tree, base_ranks) = match grid.squeezed().ndim() {
        3 => tree_of_ranks::<3>(of_pixel, distinct.len(), &domain, grid)?,
        _ => tree_of_ranks::<2>(of_pixel, distinct.len(), &domain, grid)?,
    };
    let mut level = vec![T::default(); tree.len()];
    for (node, rank) in base_ranks {
        level[node] = T::from_key(distinct[rank as usize]);
    }
    for (&node, pixel) in tree.node_map().iter().zip(image) {
        if let Some(level) = level.get_mut(node as usize) {
            *level = T::from_key(pixel.key());
        }
    }
    Ok(Hierarchy { tree, level })
}

/// The tree, and the rank of the root and of each piece: only these can be without a pixel.
fn tree_of_ranks<const D: usize>(
    ranks: Vec<u32>,
    levels: usize,
    domain: &Domain,
    grid: Grid,
) -> Result<(Tree, Vec<(usize, u32)>)> {
    let mut canvas = Canvas::<D>::new(&ranks, &grid)?;
    let ground = canvas.ground();
    // Setting out toward a pixel, and not upward, numbers the nodes alike in the negated image.
    let first_other = ranks
        .iter()
        .find(|&&rank| rank != ground && rank != ranks::INVALID);
    let upward = first_other.is_some_and(|&rank| rank > ground);
    drop(ranks);
    let phases = flood::flood(&mut canvas, levels, ground, upward)?;
    let Hierarchy {
        tree,
        level: weight,
    } = link_pixels(&canvas, domain, grid, 1)?;
    let mut bases = vec![(0, ground)];
    if tree.in_pieces() {
        let pieces = (1..tree.len()).filter(|&node| tree.is_base(node));
        bases.extend(
            pieces.filter_map(|node| Some((node, *phases.get(canvas::phase(weight[node]))?))),
        );
    }
    Ok((tree, bases))
}
