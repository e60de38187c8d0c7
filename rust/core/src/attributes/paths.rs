//! The tree as a set of paths, each following one child from a head down to a leaf.

use super::accumulate::upward;
use crate::{NO_NODE, Result, Tree};

/// For each node, the head of its path when every parent follows its child of largest `weight`
/// (the first of equals). The weight of a leaf's head is that leaf's extinction value.
pub fn dominant_heads<W: PartialOrd>(tree: &Tree, weight: &[W]) -> Result<Vec<u32>> {
    tree.ensure_per_node("weight", weight)?;
    Ok(heads(tree, weight))
}

fn heads<W: PartialOrd>(tree: &Tree, weight: &[W]) -> Vec<u32> {
    let mut followed = vec![NO_NODE; tree.len()];
    for (node, up) in tree.links() {
        if weight
            .get(followed[up] as usize)
            .is_none_or(|best| weight[node] > *best)
        {
            followed[up] = node as u32;
        }
    }
    let mut heads = vec![0; tree.len()];
    for (node, up) in tree.links() {
        heads[node] = if followed[up] == node as u32 {
            heads[up]
        } else {
            node as u32
        };
    }
    heads
}

/// Positions of the nodes in a depth-first walk that always takes the largest branch first.
///
/// A branch is then a range of positions, a path is a run of them, and the way from any node to
/// the root crosses at most log2(nodes) paths.
pub(super) struct Walk {
    /// By node.
    pub position: Vec<u32>,
    /// By position.
    pub steps: Vec<Step>,
}

/// What is known at one position of a [`Walk`]. All are positions.
#[derive(Clone, Copy, Default)]
pub(super) struct Step {
    /// One past the branch's last node.
    pub end: u32,
    pub head: u32,
    /// The head's parent.
    pub exit: u32,
}

impl Walk {
    pub fn new(tree: &Tree) -> Self {
        let sizes = upward(tree, vec![1u32; tree.len()], |one, other| one + other);
        let heads = heads(tree, &sizes);
        let (mut position, mut steps) = (vec![0; tree.len()], vec![Step::default(); tree.len()]);
        // Lesser children fill their parent's range from its end.
        let mut free_end = vec![sizes[0]; tree.len()];
        steps[0].end = sizes[0];
        for (node, up) in tree.links() {
            let (at, step) = if heads[node] == node as u32 {
                free_end[up] -= sizes[node];
                (
                    free_end[up],
                    Step {
                        end: 0,
                        head: free_end[up],
                        exit: position[up],
                    },
                )
            } else {
                (position[up] + 1, steps[position[up] as usize])
            };
            (position[node], free_end[node]) = (at, at + sizes[node]);
            steps[at as usize] = Step {
                end: at + sizes[node],
                ..step
            };
        }
        Self { position, steps }
    }

    /// The position of the smallest node that holds the nodes at two positions.
    #[inline(always)]
    pub fn common(&self, one: u32, other: u32) -> u32 {
        let (mut first, mut last) = (one.min(other), one.max(other));
        if last < self.steps[first as usize].end {
            return first;
        }
        loop {
            let step = self.steps[last as usize];
            if step.head <= first {
                return first.min(last);
            }
            (first, last) = (first.min(step.exit), first.max(step.exit));
        }
    }
}
