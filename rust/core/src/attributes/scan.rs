//! Whole-number totals over each node's pixels, from a scan of the image's rows.

use std::array::from_fn;

use super::accumulate::upward;
use crate::pool::{self, SERIAL_PIXELS, checkpoint};
use crate::simd::dispatch;
use crate::{Result, Tree};

/// One row of the image.
pub(super) struct Row<'a> {
    pub z: usize,
    pub y: usize,
    pub nodes: &'a [u32],
}

/// Lets `visit` add each row to totals per node. `merge` must be exact, so that the result is the
/// same however the rows are shared among threads.
pub(super) fn scan<A: Copy + Send + Sync>(
    tree: &Tree,
    empty: A,
    visit: impl Fn(&mut [A], Row) + Sync,
    merge: impl Fn(A, A) -> A,
) -> Result<Vec<A>> {
    let ([depth, height, width], size) = (tree.grid().extents(), tree.grid().size());
    // Each thread fills totals of its own, which only pays when nodes are much fewer than pixels.
    let worthwhile = size / SERIAL_PIXELS.max(3 * tree.len());
    let threads = if worthwhile > 1 {
        worthwhile.min(pool::threads())
    } else {
        1
    };
    let (rows, share) = (depth * height, (depth * height).div_ceil(threads));
    let parts = pool::map((0..rows).step_by(share).collect(), |first| {
        let mut totals = vec![empty; tree.len()];
        for row in first..rows.min(first + share) {
            if row % 256 == 255 {
                checkpoint()?;
            }
            let nodes = &tree.node_map()[row * width..][..width];
            visit(
                &mut totals,
                Row {
                    z: row / height,
                    y: row % height,
                    nodes,
                },
            );
        }
        Ok(totals)
    })?;
    let mut parts = parts.into_iter();
    let mut totals: Vec<A> = parts.next().expect("an image has a row")?;
    for part in parts {
        totals
            .iter_mut()
            .zip(part?)
            .for_each(|(total, other)| *total = merge(*total, other));
    }
    Ok(totals)
}

/// The number of pixels that each node owns: those in none of its children.
pub fn own_area(tree: &Tree) -> Result<Vec<u32>> {
    if let Some(counted) = tree.known_own_area() {
        return Ok(counted.to_vec());
    }
    let count = |counts: &mut [u32], row: Row| {
        for &node in row.nodes {
            if let Some(count) = counts.get_mut(node as usize) {
                *count += 1;
            }
        }
    };
    scan(tree, 0, count, |one, other| one + other)
}

/// The number of pixels in each node.
pub fn area(tree: &Tree) -> Result<Vec<u32>> {
    Ok(upward(tree, own_area(tree)?, |one, other| one + other))
}

/// Each node's first `[z, y, x]`, and the one past its last.
pub fn bounding_box(tree: &Tree) -> Result<Vec<[[u32; 3]; 2]>> {
    // With the ends complemented, a union is one minimum of whole vectors.
    fn boxes<const N: usize>(
        tree: &Tree,
        pixel: impl Fn([u32; 3]) -> [u32; N] + Sync,
    ) -> Result<Vec<[u32; N]>> {
        let union = |one: [u32; N], other: [u32; N]| from_fn(|i| one[i].min(other[i]));
        let extend = |boxes: &mut [[u32; N]], row: Row| {
            dispatch(
                #[inline(always)]
                || {
                    for (&node, x) in row.nodes.iter().zip(0..) {
                        if let Some(total) = boxes.get_mut(node as usize) {
                            *total = union(*total, pixel([row.z as u32, row.y as u32, x]));
                        }
                    }
                },
            )
        };
        Ok(upward(
            tree,
            scan(tree, [u32::MAX; N], extend, union)?,
            union,
        ))
    }
    Ok(if tree.grid().ndim() < 3 {
        let boxes = boxes(tree, |[_, y, x]| [y, x, !y, !x])?.into_iter();
        boxes
            .map(|[y, x, last_y, last_x]| [[0, y, x], [1, !last_y + 1, !last_x + 1]])
            .collect()
    } else {
        let boxes = boxes(tree, |[z, y, x]| [z, y, x, 0, !z, !y, !x, 0])?.into_iter();
        boxes
            .map(|b| [from_fn(|axis| b[axis]), from_fn(|axis| !b[4 + axis] + 1)])
            .collect()
    })
}
