//! From a choice of nodes to a smaller tree, or back to an image.
//!
//! The root is always kept, and so is each piece of a domain in several pieces.

mod rules;

use std::hint::select_unpredictable;

pub use self::rules::{Rule, subtractive_levels};
use crate::attributes::area;
use crate::build::{max_tree, min_tree};
use crate::error::ensure;
use crate::pool::{self, SERIAL_PIXELS};
pub use crate::tree::Pruned;
use crate::{Grid, Hierarchy, NO_NODE, Pixel, Result, Tree};

/// Removes the nodes where `keep` is false. Their pixels and children go to the nearest kept ancestor.
pub fn prune(tree: &Tree, keep: &[bool]) -> Result<Pruned> {
    tree.ensure_per_node("keep", keep)?;
    let (mut numbers, mut parent, mut original) = (vec![0; tree.len()], vec![0], vec![0]);
    for (node, up) in tree.links() {
        numbers[node] = numbers[up];
        if keep[node] || tree.is_base(node) {
            parent.push(numbers[up]);
            numbers[node] = original.len() as u32;
            original.push(node as u32);
        }
    }
    let node_map = reconstruct(tree, &numbers, None, NO_NODE)?;
    Ok(Pruned {
        tree: Tree::from_parts(parent, node_map, *tree.grid(), tree.in_pieces()),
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
            for (pixel, &node) in pixels.iter_mut().zip(nodes) {
                *pixel = values.get(node as usize).copied().unwrap_or(fill);
            }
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

/// Gives each removed node the row of its nearest kept ancestor.
fn inherit<V: Copy>(tree: &Tree, values: &[V], keep: &[bool]) -> Result<Vec<V>> {
    tree.ensure_per_node("keep", keep)?;
    let (mut values, width) = (values.to_vec(), values.len() / tree.len());
    for (node, up) in tree.links() {
        let source = select_unpredictable(keep[node] | tree.is_base(node), node, up);
        if width == 1 {
            values[node] = values[source];
        } else {
            values.copy_within(source * width..(source + 1) * width, node * width);
        }
    }
    Ok(values)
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
    area_filter(image, max_tree(image, grid, valid)?, min_area)
}

/// Removes the dark components of fewer than `min_area` pixels. See [`area_opening`].
pub fn area_closing<T: Pixel>(
    image: &[T],
    grid: Grid,
    valid: Option<&[bool]>,
    min_area: u64,
) -> Result<Vec<T>> {
    area_filter(image, min_tree(image, grid, valid)?, min_area)
}

fn area_filter<T: Pixel>(image: &[T], built: Hierarchy<T>, min_area: u64) -> Result<Vec<T>> {
    let Hierarchy { tree, level } = built;
    let keep: Vec<bool> = area(&tree)?
        .iter()
        .map(|&area| u64::from(area) >= min_area)
        .collect();
    let mut filtered = reconstruct(&tree, &level, Some(&keep), T::default())?;
    if tree.has_invalid() {
        let pixels = filtered.iter_mut().zip(image).zip(tree.node_map());
        pixels
            .filter(|&(_, &node)| node == NO_NODE)
            .for_each(|((out, &pixel), _)| *out = pixel);
    }
    Ok(filtered)
}
