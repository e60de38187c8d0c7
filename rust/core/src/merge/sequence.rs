//! A merge sequence, its cuts and its tree.

use super::partition::{Partition, rename};
use crate::sets::Sets;
use crate::{Hierarchy, Tree};

/// One step of a [`Sequence`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Merge {
    /// The region that stays, and the one that it absorbs.
    pub regions: [u32; 2],
    pub cost: f64,
}

/// A first partition, and the merges that followed.
#[derive(Debug, Clone, PartialEq)]
pub struct Sequence {
    pub(super) partition: Partition,
    pub(super) merges: Merges,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Merges {
    pub steps: Vec<Merge>,
    /// How many steps came before the criterion rejected every pair.
    pub accepted: usize,
}

impl Merges {
    /// The new label of each of `regions` after some steps, and the number of those labels.
    pub fn labels_after(&self, steps: usize, regions: usize) -> (Vec<u32>, usize) {
        let mut sets = Sets::new(regions);
        for Merge {
            regions: [a, b], ..
        } in self.steps.iter().take(steps)
        {
            sets.unite(*a as usize, *b as usize);
        }
        sets.into_labels(None)
    }

    /// For each pair among `regions`, the highest cost that was paid to bring the two together.
    pub fn cost_of_joining(
        &self,
        regions: usize,
        pairs: impl Iterator<Item = [u32; 2]>,
    ) -> impl Iterator<Item = f64> {
        // Disjoint sets that keep every link with its step. The smaller set goes below the larger.
        let mut links: Vec<(usize, usize)> =
            (0..regions).map(|region| (usize::MAX, region)).collect();
        let mut sets: Vec<(usize, usize, f64)> =
            (0..regions).map(|region| (1, region, f64::MIN)).collect();
        let mut costs = Vec::with_capacity(self.steps.len());
        for (step, merge) in self.steps.iter().enumerate() {
            let [a, b] = merge.regions.map(|region| sets[region as usize]);
            let (lower, upper) = if a.0 < b.0 { (a.1, b.1) } else { (b.1, a.1) };
            links[lower] = (step, upper);
            costs.push(merge.cost.max(a.2).max(b.2));
            sets[merge.regions[0] as usize] = (a.0 + b.0, upper, costs[step]);
        }
        pairs.map(move |pair| {
            let [mut a, mut b] = pair.map(|region| region as usize);
            let mut step = 0;
            while a != b && step != usize::MAX {
                let earlier = if links[a].0 < links[b].0 {
                    &mut a
                } else {
                    &mut b
                };
                (step, *earlier) = links[*earlier];
            }
            costs.get(step).copied().unwrap_or(f64::MAX)
        })
    }
}

impl Sequence {
    /// The partition at which the criterion rejects every pair: the operator's result.
    pub fn result(self) -> Partition {
        let accepted = self.merges.accepted;
        self.after(accepted)
    }

    /// The partition whose number of regions is nearest to `regions`.
    pub fn cut(self, regions: usize) -> Partition {
        let merges = self.partition.areas.len().saturating_sub(regions);
        self.after(merges)
    }

    fn after(self, merges: usize) -> Partition {
        let mut partition = self.partition;
        let (renamed, count) = self.merges.labels_after(merges, partition.areas.len());
        rename(&mut partition.labels, &renamed);
        let mut areas = vec![0; count];
        for (label, area) in renamed.into_iter().zip(partition.areas) {
            areas[label as usize] += area;
        }
        Partition { areas, ..partition }
    }

    /// The binary partition tree. A node's level is the highest cost in its branch, 0 at a leaf.
    ///
    /// The latest merge comes first. Regions that never merged hang under a root that joins pieces.
    pub fn tree(self) -> Hierarchy<f64> {
        let Partition {
            mut labels,
            areas,
            grid,
        } = self.partition;
        let in_pieces = self.merges.steps.len() + 1 < areas.len();
        let first_leaf = usize::from(in_pieces) + self.merges.steps.len();
        let len = first_leaf + areas.len();
        let mut parent = vec![0; len];
        let mut level = vec![0.0f64; len];
        let mut node_of: Vec<u32> = (first_leaf as u32..len as u32).collect();
        rename(&mut labels, &node_of);
        for (merge, node) in self.merges.steps.iter().zip((0..first_leaf).rev()) {
            let children = merge
                .regions
                .map(|region| node_of[region as usize] as usize);
            level[node] = merge.cost.max(level[children[0]]).max(level[children[1]]);
            parent[children[0]] = node as u32;
            parent[children[1]] = node as u32;
            node_of[merge.regions[0] as usize] = node as u32;
        }
        if in_pieces {
            // At least 1, the probability that two pieces are different things.
            level[0] = level.iter().copied().fold(1.0, f64::max);
        }
        let has_invalid = labels.contains(&crate::NO_NODE);
        Hierarchy {
            tree: Tree::from_parts(parent, labels, grid, in_pieces, has_invalid),
            level,
        }
    }

    /// The [`tree`](Self::tree) of an operator that merges by odds. A level is the probability that
    /// the node's parts are different things, so the [`result`](Self::result) is the cut at one half.
    pub fn posterior_tree(mut self) -> Hierarchy<f64> {
        for (step, merge) in self.merges.steps.iter_mut().enumerate() {
            let sieved = step < self.merges.accepted && merge.cost >= 0.0;
            merge.cost = if sieved { 0.0 } else { logistic(merge.cost) };
        }
        self.tree()
    }
}

/// The probability that has these log-odds.
pub(super) fn logistic(log_odds: f64) -> f64 {
    1.0 / (1.0 + libm::exp(-log_odds))
}
