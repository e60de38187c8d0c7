//! From a choice of nodes to a smaller tree, or back to an image.
//!
//! The root is always kept, and so is each piece of a domain in several pieces.

mod extrema;
mod rules;

use std::borrow::Cow;
use std::cell::Cell;
use std::hint::select_unpredictable;

pub use self::extrema::deep_extrema;
pub use self::rules::{Rule, subtractive_levels};
use crate::attributes::area;
use crate::build::component::{component_tree, largest_mesh, sieve};
use crate::error::ensure;
use crate::pool::{self, SERIAL_PIXELS};
pub use crate::tree::Pruned;
use crate::{Grid, Hierarchy, NO_NODE, Pixel, Result, Tree};

/// Removes the nodes where `keep` is false. Their pixels and children go to the nearest kept ancestor.
pub fn prune(tree: &Tree, keep: &[bool]) -> Result<Pruned> {
    let keep = with_bases(tree, keep)?;
    // One spare slot takes the writes of the removed nodes at the end, which saves a branch.
    let len = 1 + keep[1..]
        .iter()
        .map(|&kept| usize::from(kept))
        .sum::<usize>();
    let (mut parent, mut original) = (vec![0; len + 1], vec![0; len + 1]);
    let (mut numbers, mut next) = (vec![0; tree.len()], 1);
    for (node, up) in tree.links() {
        (parent[next], original[next]) = (numbers[up], node as u32);
        numbers[node] = select_unpredictable(keep[node], next as u32, numbers[up]);
        next += usize::from(keep[node]);
    }
    parent.pop();
    original.pop();
    let node_map = reconstruct(tree, &numbers, None, NO_NODE)?;
    Ok(Pruned {
        tree: Tree::from_parts(
            parent,
            node_map,
            *tree.grid(),
            tree.in_pieces(),
            tree.has_invalid(),
        ),
        original,
    })
}

/// Equation 1 of Perret and Collet: each pixel takes the value of the smallest kept node that holds it.
///
/// `values` has one row per node, and the result one such row per pixel. Invalid pixels get `fill`.
pub fn reconstruct<V: Copy + Default + Send + Sync>(
    tree: &Tree,
    values: &[V],
    keep: Option<&[bool]>,
    fill: V,
) -> Result<Vec<V>> {
    let mut image = vec![V::default(); tree.grid().size() * (values.len() / tree.len())];
    reconstruct_into(tree, values, keep, fill, &mut image)?;
    Ok(image)
}

/// [`reconstruct`] into an image that is already there.
pub fn reconstruct_into<V: Copy + Send + Sync>(
    tree: &Tree,
    values: &[V],
    keep: Option<&[bool]>,
    fill: V,
    image: &mut [V],
) -> Result<()> {
    let width = values.len() / tree.len();
    ensure!(
        width > 0
            && values.len() == width * tree.len()
            && image.len() == width * tree.grid().size(),
        "`values` must have one row per node, and the image as long a row per pixel"
    );
    let inherited = keep.map(|keep| inherit(tree, values, keep)).transpose()?;
    let values = inherited.as_deref().unwrap_or(values);
    let jobs = image
        .chunks_mut(SERIAL_PIXELS * width)
        .zip(tree.node_map().chunks(SERIAL_PIXELS));
    pool::map(jobs.collect(), |(pixels, nodes)| {
        if width == 1 {
            gather(values, nodes, fill, pixels);
        } else {
            for (pixel, &node) in pixels.chunks_exact_mut(width).zip(nodes) {
                match node {
                    NO_NODE => pixel.fill(fill),
                    _ => pixel.copy_from_slice(&values[node as usize * width..][..width]),
                }
            }
        }
    })?;
    Ok(())
}

/// Looks up each of `nodes` in `values`. Inlined, or not unrolled, it takes twice as long.
#[inline(never)]
fn gather<V: Copy>(values: &[V], nodes: &[u32], fill: V, pixels: &mut [V]) {
    #[cold]
    fn rare() {}
    let value = |node: u32| match values.get(node as usize) {
        Some(&value) => value,
        None => {
            rare();
            fill
        }
    };
    let ((runs, rest), (nodes, last)) = (pixels.as_chunks_mut::<8>(), nodes.as_chunks::<8>());
    for (run, nodes) in runs.iter_mut().zip(nodes) {
        for (pixel, &node) in run.iter_mut().zip(nodes) {
            *pixel = value(node);
        }
    }
    for (pixel, &node) in rest.iter_mut().zip(last) {
        *pixel = value(node);
    }
}

/// Gives each removed node the row of its nearest kept ancestor.
fn inherit<V: Copy>(tree: &Tree, values: &[V], keep: &[bool]) -> Result<Vec<V>> {
    let keep = with_bases(tree, keep)?;
    let (mut values, width) = (values.to_vec(), values.len() / tree.len());
    let links = tree.parent().iter().zip(&*keep);
    if width == 1 {
        let cells = Cell::from_mut(&mut values[..]).as_slice_of_cells();
        for (own, (&up, &kept)) in cells.iter().zip(links) {
            own.set(select_unpredictable(kept, own, &cells[up as usize]).get());
        }
    } else {
        for (node, (&up, _)) in links.enumerate().filter(|(_, (_, kept))| !**kept) {
            values.copy_within(up as usize * width..(up as usize + 1) * width, node * width);
        }
    }
    Ok(values)
}

/// `keep`, but true at the pieces of the domain.
fn with_bases<'a>(tree: &Tree, keep: &'a [bool]) -> Result<Cow<'a, [bool]>> {
    tree.ensure_per_node("keep", keep)?;
    let kept = |(node, &keep)| keep | tree.is_base(node);
    Ok(match tree.in_pieces() {
        true => keep.iter().enumerate().map(kept).collect(),
        false => keep.into(),
    })
}

/// Removes the bright components of fewer than `min_area` pixels. Invalid pixels stay as they are.
///
/// ```
/// use treemorph::{Grid, filter::area_opening};
///
/// let opened = area_opening(&[0u8, 9, 0, 5, 7, 0], Grid::new(&[6])?, None, 2)?;
/// assert_eq!(opened, [0, 0, 0, 5, 5, 0]);
/// # Ok::<(), treemorph::Error>(())
/// ```
pub fn area_opening<T: Pixel>(
    image: &[T],
    grid: Grid,
    valid: Option<&[bool]>,
    min_area: u64,
) -> Result<Vec<T>> {
    area_filter(image, grid, valid, true, min_area)
}

/// Removes the dark components of fewer than `min_area` pixels. See [`area_opening`].
pub fn area_closing<T: Pixel>(
    image: &[T],
    grid: Grid,
    valid: Option<&[bool]>,
    min_area: u64,
) -> Result<Vec<T>> {
    area_filter(image, grid, valid, false, min_area)
}

fn area_filter<T: Pixel>(
    image: &[T],
    grid: Grid,
    valid: Option<&[bool]>,
    bright: bool,
    min_area: u64,
) -> Result<Vec<T>> {
    let (mut filtered, has_invalid) = if min_area <= largest_mesh::<T>() {
        sieve(image, grid, valid, bright, min_area.max(1) as u32)?
    } else {
        let Hierarchy { tree, level } = component_tree(image, grid, valid, bright)?;
        let keep = Vec::from_iter(area(&tree)?.iter().map(|&area| u64::from(area) >= min_area));
        let filtered = reconstruct(&tree, &level, Some(&keep), T::default())?;
        (filtered, tree.has_invalid())
    };
    if has_invalid {
        for (pixel, (result, &value)) in filtered.iter_mut().zip(image).enumerate() {
            if value.is_nan() || valid.is_some_and(|valid| !valid[pixel]) {
                *result = value;
            }
        }
    }
    Ok(filtered)
}
