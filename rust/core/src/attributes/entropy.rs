//! The entropy of each node's histogram.

use super::paths::Walk;
use crate::pool::checkpoint;
use crate::sort::{argsort, counts_to_starts};
use crate::{NO_NODE, Pixel, Result, Tree};

/// In bits, with one bin per distinct value.
///
/// One histogram grows along each path from its leaf to its head, so a pixel is added once for each
/// path above it: at most log2(nodes) times.
pub(super) fn entropy(tree: &Tree, grey: &[f64]) -> Result<Vec<f64>> {
    let walk = Walk::new(tree);
    let (starts, bins, distinct) = bins_by_position(tree, &walk, grey);
    let weigh = |count: u32| {
        if count > 1 {
            f64::from(count) * f64::from(count).log2()
        } else {
            0.0
        }
    };
    let mut weights = Vec::new();
    let (mut counts, mut by_position) = (vec![0u32; distinct], vec![0.0; tree.len()]);
    // The histogram holds `bins[held]`, and `total` is the sum of its counts' weights.
    let (mut held, mut total) = (0..0, 0.0);
    for (at, step) in walk.steps.iter().enumerate().rev() {
        let branch = starts[at] as usize..starts[step.end as usize] as usize;
        if step.end as usize == at + 1 {
            bins[held].iter().for_each(|&bin| counts[bin as usize] = 0);
            (held, total) = (branch.start..branch.start, 0.0);
            checkpoint()?;
        }
        for &bin in bins[branch.start..held.start]
            .iter()
            .chain(&bins[held.end..branch.end])
        {
            let count = &mut counts[bin as usize];
            if *count as usize == weights.len() {
                weights.push(weigh(*count + 1) - weigh(*count));
            }
            total += weights[*count as usize];
            *count += 1;
        }
        let flat = counts[bins[branch.start] as usize] as usize == branch.len();
        let pixels = branch.len() as f64;
        by_position[at] = if flat {
            0.0
        } else {
            pixels.log2() - total / pixels
        };
        held = branch;
    }
    Ok(walk
        .position
        .iter()
        .map(|&at| by_position[at as usize])
        .collect())
}

/// The rank of each pixel's value, grouped by its node's position; where each group starts; and the
/// number of ranks.
fn bins_by_position(tree: &Tree, walk: &Walk, grey: &[f64]) -> (Vec<u32>, Vec<u32>, usize) {
    let (positions, keys): (Vec<u32>, Vec<u64>) = (tree.node_map().iter().zip(grey))
        .filter(|&(&node, _)| node != NO_NODE)
        .map(|(&node, value)| (walk.position[node as usize], value.key()))
        .unzip();
    let mut starts = vec![0; tree.len() + 1];
    positions.iter().for_each(|&at| starts[at as usize] += 1);
    counts_to_starts(&mut starts);
    let (mut next, mut bins, mut distinct) = (starts.clone(), vec![0; keys.len()], 0);
    for equals in argsort(&keys).chunk_by(|&one, &other| keys[one as usize] == keys[other as usize])
    {
        for &pixel in equals {
            let slot = &mut next[positions[pixel as usize] as usize];
            bins[*slot as usize] = distinct;
            *slot += 1;
        }
        distinct += 1;
    }
    (starts, bins, distinct as usize)
}
