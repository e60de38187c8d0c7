//! The extrema that stand out from their surroundings.

use crate::attributes::Extreme;
use crate::{Pixel, Result, Tree};

/// Flags the leaves from which every way to a stronger one changes the level by `h` or more.
///
/// These are the h-maxima of a max-tree with [`Extreme::Max`], and the h-minima of a min-tree with
/// [`Extreme::Min`].
pub fn deep_extrema<T: Pixel>(
    tree: &Tree,
    level: &[T],
    which: Extreme,
    h: f64,
) -> Result<Vec<bool>> {
    let peaks = which.of_branches(tree, level.to_vec())?;
    let is_deep = |node: usize, up: usize| peaks[node].minus(level[up]).abs() >= h;
    // A node is flagged if it leads to the peak of the first deep component around it.
    let mut flags = vec![false; tree.len()];
    flags[0] = is_deep(0, 0) && !tree.in_pieces();
    for (node, up) in tree.links() {
        // No way leads out of a piece, so its height over the root doesn't count.
        let is_deep = is_deep(node, up) & !tree.is_base(node);
        flags[node] = is_deep | (flags[up] & (peaks[node] == peaks[up]));
    }
    for (flag, (peak, level)) in flags.iter_mut().zip(peaks.iter().zip(level)) {
        *flag &= peak == level;
    }
    Ok(flags)
}
