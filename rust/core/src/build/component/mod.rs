//! Max-tree and min-tree.
//!
//! The image is cut into blocks that fit the cache, and the tree is made in three steps:
//!
//! 1. Each block sorts its pixels and builds its own tree by union-find (`block`).
//! 2. Only the nodes that touch another block can still change. One sweep over them, in the order
//!    of their levels, joins them across the seams (`seams`, `border`).
//! 3. The joined nodes are numbered first, then each block's inner nodes.
//!
//! The blocks depend on the image's shape alone, so the tree is the same on any number of threads.
//! Below this file, a low key is a leaf's and a high key the root's, for both kinds of tree.

mod block;
mod border;
mod drafts;
mod neighbours;
mod seams;
mod sets;

use self::block::{Block, Source};
use crate::build::tiling::Tiling;
use crate::error::ensure;
use crate::{Grid, Hierarchy, Key, Pixel, Result, Tree, pool};

/// The tree of the connected components of all upper level sets. Its leaves are the regional maxima.
///
/// NaN pixels, and those where `valid` is false, belong to no node.
///
/// ```
/// use treemorph::{Grid, build::max_tree};
///
/// let built = max_tree(&[0u8, 2, 2, 1, 3], Grid::new(&[5])?, None)?;
/// assert_eq!(built.level, [0, 1, 2, 3]);
/// assert_eq!(built.tree.parent(), [0, 0, 1, 1]);
/// assert_eq!(built.tree.node_map(), [0, 2, 2, 1, 3]);
/// # Ok::<(), treemorph::Error>(())
/// ```
pub fn max_tree<T: Pixel>(image: &[T], grid: Grid, valid: Option<&[bool]>) -> Result<Hierarchy<T>> {
    component_tree(image, grid, valid, true)
}

/// The tree of the connected components of all lower level sets. See [`max_tree`].
pub fn min_tree<T: Pixel>(image: &[T], grid: Grid, valid: Option<&[bool]>) -> Result<Hierarchy<T>> {
    component_tree(image, grid, valid, false)
}

fn component_tree<T: Pixel>(
    image: &[T],
    grid: Grid,
    valid: Option<&[bool]>,
    bright_leaves: bool,
) -> Result<Hierarchy<T>> {
    grid.ensure_per_pixel("image", image)?;
    valid.map_or(Ok(()), |valid| grid.ensure_per_pixel("valid", valid))?;
    let orient = move |key: T::Key| if bright_leaves { !key } else { key };
    let keys = |start: usize, row: &mut [T::Key]| {
        row.iter_mut()
            .zip(&image[start..])
            .for_each(|(key, pixel)| *key = orient(pixel.key()));
    };
    let clear_invalid = |start: usize, row: &mut [bool]| {
        if let Some(valid) = valid {
            row.copy_from_slice(&valid[start..][..row.len()]);
        }
        row.iter_mut()
            .zip(&image[start..])
            .for_each(|(ok, pixel)| *ok &= !pixel.is_nan());
    };
    let source = Source {
        keys: &keys,
        clear_invalid: (T::FLOAT || valid.is_some()).then_some(&clear_invalid),
    };
    let Hierarchy { tree, level } = tree_of_keys(&source, grid)?;
    Ok(Hierarchy {
        tree,
        level: level
            .into_iter()
            .map(|key| T::from_key(orient(key)))
            .collect(),
    })
}

fn tree_of_keys<K: Key>(source: &Source<K>, grid: Grid) -> Result<Hierarchy<K>> {
    let tiling = Tiling::new(&grid);
    let mut node_map = vec![0; grid.size()];
    let build = |(tile, map)| Block::build(source, &tiling.grid, &tile, map);
    let mut blocks = pool::map(tiling.split(&mut node_map), build)?;

    let most_nodes = blocks.iter().map(|block| block.keys.len()).sum::<usize>();
    ensure!(
        most_nodes > 0,
        "`image` has no valid pixel: all are NaN, masked or outside `valid`"
    );
    let joins = seams::joins(&tiling, &mut blocks, &node_map)?;
    let mut nodes = border::sweep(&mut blocks, joins, most_nodes)?;

    let roots = nodes.roots() + blocks.iter().map(|block| block.inner_roots).sum::<usize>();
    if roots > 1 {
        let lowest = blocks.iter().flat_map(Block::extreme_keys).max();
        nodes.add_common_root(lowest.expect("some block has a node"));
    }
    let shared = nodes.len();
    let total = shared + blocks.iter().map(Block::inner_len).sum::<usize>();
    let (mut parent, mut level) = nodes.into_root_first(total);

    let (mut parents, mut levels, mut first) =
        (&mut parent[shared..], &mut level[shared..], shared);
    let mut jobs = Vec::with_capacity(blocks.len());
    for (block, (_, map)) in blocks.into_iter().zip(tiling.split(&mut node_map)) {
        let len = block.inner_len();
        let parents = parents
            .split_off_mut(..len)
            .expect("the total counts this block");
        let levels = levels
            .split_off_mut(..len)
            .expect("the total counts this block");
        jobs.push((block, first as u32, parents, levels, map));
        first += len;
    }
    pool::map(jobs, |(block, first, parents, levels, map)| {
        levels.copy_from_slice(&block.keys[block.border..]);
        block.renumber([shared as u32, first], parents, map);
    })?;
    Ok(Hierarchy {
        tree: Tree::from_parts(parent, node_map, grid, roots > 1),
        level,
    })
}
