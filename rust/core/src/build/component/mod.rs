//! Max-tree and min-tree.
//!
//! The image is cut into blocks that fit the cache, and the tree is made in three steps:
//!
//! 1. Each block sorts its pixels and builds its own tree by union-find (`block`).
//! 2. Only the nodes that touch another block can still change. One sweep over them, in the order
//!    of their levels, joins them across the seams (`seams`, `border`).
//! 3. The joined nodes are numbered first, then each block's inner nodes.
//!
//! An area filter needs no tree, and takes a shorter way through the same blocks (`sieve`).
//!
//! The blocks depend on the image's shape alone, so the tree is the same on any number of threads.
//! Below this file, a low key is a leaf's and a high key the root's, for both kinds of tree.

mod block;
mod border;
mod drafts;
mod grains;
mod neighbours;
mod seams;
mod sets;
mod sieve;
mod source;
mod table;
mod turns;

use self::block::{Block, Place};
use self::seams::Ports;
pub(crate) use self::sieve::{largest_mesh, sieve};
use self::source::{Oriented, Source};
use crate::build::tiling::Tiling;
use crate::{Grid, Hierarchy, Key, NO_NODE, Pixel, Result, Tree, pool};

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

pub(crate) fn component_tree<T: Pixel>(
    image: &[T],
    grid: Grid,
    valid: Option<&[bool]>,
    bright_leaves: bool,
) -> Result<Hierarchy<T>> {
    let source = Oriented::new(image, grid, valid, bright_leaves)?;
    let Hierarchy { tree, level } = tree_of_keys(&source, grid)?;
    let level = source.levels(level);
    Ok(Hierarchy { tree, level })
}

fn tree_of_keys<K: Key>(source: &dyn Source<K>, grid: Grid) -> Result<Hierarchy<K>> {
    let tiling = Tiling::new(&grid);
    let mut node_map = vec![0; grid.size()];
    let build = |(tile, map)| Block::build(source, &tiling.grid, &tile, map);
    let mut blocks = pool::map(tiling.split(&mut node_map), build)?;

    Ports::number(blocks.iter_mut().map(|block| &mut block.ports));
    let ports = Vec::from_iter(blocks.iter().map(|block| &block.ports));
    let joins = seams::joins(&tiling, &ports, |block, pixel| {
        let (block, node) = (&blocks[block], node_map[pixel]);
        (node != NO_NODE).then(|| (block.keys[node as usize], block.links[node as usize]))
    })?;
    let mut nodes = border::sweep(&mut blocks, joins)?;

    let roots = nodes.roots() + blocks.iter().map(|block| block.inner_roots).sum::<usize>();
    if roots > 1 {
        let lowest = blocks.iter().flat_map(Block::extreme_keys).max();
        nodes.add_common_root(lowest.expect("some block has a node"));
    }
    let shared = nodes.len();
    let total = shared + blocks.iter().map(Block::inner_len).sum::<usize>();
    let (mut parent, mut level) = nodes.into_root_first(total);
    let has_invalid = blocks.iter().any(|block| block.has_invalid);
    // With 8 bits a node has many pixels, so the counts take little room and save long scans.
    let mut own_area = (size_of::<K>() == 1).then(|| vec![0; total]);

    let mut rest = Place {
        shared: shared as u32,
        first: 0,
        parent: &mut parent,
        level: &mut level,
        own_area: own_area.as_deref_mut(),
    };
    rest.take(shared);
    let jobs = (blocks.into_iter().zip(tiling.split(&mut node_map)))
        .map(|(block, (_, map))| (rest.take(block.inner_len()), block, map))
        .collect();
    let shares = pool::map(jobs, |(place, block, map)| block.renumber(place, map))?;
    if let Some(own_area) = &mut own_area {
        for [node, count] in shares.into_iter().flatten() {
            own_area[node as usize] += count;
        }
    }
    let tree = Tree::from_parts(parent, node_map, grid, roots > 1, has_invalid);
    Ok(Hierarchy {
        tree: tree.with_own_area(own_area),
        level,
    })
}
