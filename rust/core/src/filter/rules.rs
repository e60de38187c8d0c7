//! What to do when a criterion is not monotone along a branch (Perret and Collet, section 1.1).

use super::with_bases;
use crate::attributes::propagate;
use crate::error::ensure;
use crate::{Key, Pixel, Result, Tree};

/// A way to turn a criterion into a pruning: a choice that keeps the ancestors of all it keeps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    /// Keep a node if it and all its ancestors meet the criterion.
    Min,
    /// Keep a node if it or any of its descendants meets the criterion.
    Max,
    /// The pruning that goes against the criterion at the fewest nodes.
    Viterbi,
}

impl Rule {
    /// The nodes that stay, given those that meet the criterion.
    pub fn apply(self, tree: &Tree, criterion: &[bool]) -> Result<Vec<bool>> {
        tree.ensure_per_node("keep", criterion)?;
        let mut keep = criterion.to_vec();
        match self {
            Self::Min => {}
            Self::Max => tree
                .links()
                .rev()
                .for_each(|(node, up)| keep[up] |= keep[node]),
            Self::Viterbi => {
                // How many fewer disagreements a branch has at best if its node stays than if it goes.
                let mut gain: Vec<i64> = criterion
                    .iter()
                    .map(|&meets| if meets { 1 } else { -1 })
                    .collect();
                for (node, up) in tree.links().rev() {
                    keep[node] = gain[node] > 0;
                    gain[up] += gain[node].max(0);
                }
            }
        }
        keep[0] = true;
        let keep = with_bases(tree, &keep)?.into_owned();
        propagate(tree, keep, |above, own| above & own)
    }
}

/// The levels after each removed node has taken its contrast away from all its descendants
/// (the subtractive rule of Urbach, Roerdink and Wilkinson).
///
/// On a max-tree or min-tree they always fit the type. On other trees they may not, which is an error.
pub fn subtractive_levels<T: Pixel>(tree: &Tree, level: &[T], keep: &[bool]) -> Result<Vec<T>> {
    tree.ensure_per_node("level", level)?;
    let keep = with_bases(tree, keep)?;
    let mut moved = level.to_vec();
    if T::FLOAT {
        // Where nothing was removed this stays 0, and the levels stay exact.
        let mut removed = vec![0.0; tree.len()];
        for (node, up) in tree.links() {
            removed[node] = removed[up]
                + if keep[node] {
                    0.0
                } else {
                    level[node].minus(level[up])
                };
            let lowered = T::from_f64(level[node].to_f64() - removed[node]);
            moved[node] = if keep[node] && !lowered.is_nan() {
                lowered
            } else {
                moved[up]
            };
        }
    } else {
        let wide = |level: T| i128::from(level.key().into());
        for (node, up) in tree.links() {
            let key = wide(moved[up])
                + if keep[node] {
                    wide(level[node]) - wide(level[up])
                } else {
                    0
                };
            moved[node] = T::from_key(T::Key::truncate(key as u64));
            ensure!(
                wide(moved[node]) == key,
                "the subtractive rule leaves the range of the image's type: convert `image` to floats"
            );
        }
    }
    Ok(moved)
}
