//! Attributes of the levels in a node's branch. They are measured on the full tree.

use super::accumulate::upward;
use super::paths::Walk;
use super::{Attributes, scan};
use crate::error::ensure;
use crate::sort::argsort;
use crate::{Pixel, Result, Tree};

/// A tree's levels without their type. Differences are taken in that type, and so are exact.
pub(super) trait Levels {
    /// The levels of `nodes`, or of all.
    fn values(&self, nodes: Option<&[u32]>) -> Vec<f64>;
    /// Each node's level less that of the node given for it.
    fn above(&self, others: &[u32]) -> Vec<f64>;
    /// For each node, the level in its branch that is farthest from its parent's, or that `distance`.
    fn farthest(&self, tree: &Tree, distance: bool) -> Vec<f64>;
}

impl<T: Pixel> Levels for &[T] {
    fn values(&self, nodes: Option<&[u32]>) -> Vec<f64> {
        match nodes {
            Some(nodes) => nodes
                .iter()
                .map(|&node| self[node as usize].to_f64())
                .collect(),
            None => self.iter().map(|level| level.to_f64()).collect(),
        }
    }

    fn above(&self, others: &[u32]) -> Vec<f64> {
        self.iter()
            .zip(others)
            .map(|(level, &other)| level.minus(self[other as usize]))
            .collect()
    }

    fn farthest(&self, tree: &Tree, distance: bool) -> Vec<f64> {
        let own = self.iter().map(|level| [level.key(); 2]).collect();
        let ranges = upward(tree, own, |one, other| {
            [one[0].min(other[0]), one[1].max(other[1])]
        });
        let farthest = |(range, &up): (&[T::Key; 2], &u32)| {
            let ([low, high], base) = (range.map(T::from_key), self[up as usize]);
            let (below, above) = (base.minus(low), high.minus(base));
            let (level, gap) = if below > above {
                (low, below)
            } else {
                (high, above)
            };
            if distance { gap } else { level.to_f64() }
        };
        ranges.iter().zip(tree.parent()).map(farthest).collect()
    }
}

/// The highest level in the branch; on a min-tree, the lowest.
pub(super) fn highest(a: &Attributes) -> Vec<f64> {
    a.select(a.levels.farthest(a.full, false))
}

/// From the parent's level to the highest in the branch. Perret and Collet call it depth.
pub(super) fn height(a: &Attributes) -> Vec<f64> {
    a.select(a.levels.farthest(a.full, true))
}

/// From the parent's level to the node's.
pub(super) fn contrast(a: &Attributes) -> Vec<f64> {
    a.select(
        a.levels
            .above(a.full.parent())
            .into_iter()
            .map(f64::abs)
            .collect(),
    )
}

/// The sum over the node's pixels of their distance from the parent's level.
pub(super) fn volume(a: &Attributes) -> Result<Vec<f64>> {
    ensure!(
        a.image.is_none(),
        "the attribute 'volume' has no meaning on a partition tree, whose levels are costs: \
         accumulate the image's sum instead"
    );
    let rises = a.levels.above(a.full.parent());
    let sides = |[up, down]: [bool; 2], &rise: &f64| [up | (rise > 0.0), down | (rise < 0.0)];
    let volumes = if rises.iter().fold([false; 2], sides) != [true; 2] {
        let slabs = rises
            .into_iter()
            .zip(scan::area(a.full)?)
            .map(|(rise, area)| rise.abs() * f64::from(area));
        upward(a.full, slabs.collect(), |one, other| one + other)
    } else {
        two_sided_volume(a.full, &*a.levels)?
    };
    let cell = a.cell();
    Ok(a.select(volumes)
        .into_iter()
        .map(|volume| volume * cell)
        .collect())
}

/// The volume when a branch holds pixels on both sides of the parent's level, as in a tree of shapes.
///
/// Nodes enter a table of range sums in the order of their levels. Just before a parent's level
/// enters, the range of its child's branch holds exactly the pixels on one side of it.
fn two_sided_volume(tree: &Tree, levels: &dyn Levels) -> Result<Vec<f64>> {
    let (walk, own_area) = (Walk::new(tree), scan::own_area(tree)?);
    let (mut values, root) = (
        levels.above(&vec![0; tree.len()]),
        levels.values(Some(&[0]))[0],
    );
    if root.is_infinite() {
        values = levels.values(None);
    }
    let keys: Vec<u64> = values.iter().map(|value| value.key()).collect();
    let parent_keys: Vec<u64> = tree.parent().iter().map(|&up| keys[up as usize]).collect();
    let (mut entries, mut queries) = (argsort(&keys), argsort(&parent_keys));
    let mut volumes = vec![0.0; tree.len()];
    for side in [1.0, -1.0] {
        let mut table = RangeSums(vec![[0.0; 2]; 2 * tree.len()]);
        let mut waiting = entries.iter().map(|&node| node as usize).peekable();
        for &node in &queries {
            let base = side * values[tree.parent()[node as usize] as usize];
            while let Some(entry) = waiting.next_if(|&entry| side * values[entry] < base) {
                let pixels = f64::from(own_area[entry]);
                if pixels > 0.0 {
                    table.add(
                        walk.position[entry],
                        [pixels, pixels * side * values[entry]],
                    );
                }
            }
            let start = walk.position[node as usize];
            let [pixels, sum] = table.sum(start, walk.steps[start as usize].end);
            volumes[node as usize] += if pixels > 0.0 {
                pixels * base - sum
            } else {
                0.0
            };
        }
        entries.reverse();
        queries.reverse();
    }
    Ok(volumes)
}

/// A segment tree of pairs. Unlike prefix sums it never subtracts, so small branches stay accurate.
struct RangeSums(Vec<[f64; 2]>);

impl RangeSums {
    fn add(&mut self, position: u32, [one, other]: [f64; 2]) {
        let mut cell = self.0.len() / 2 + position as usize;
        while cell > 0 {
            self.0[cell] = [self.0[cell][0] + one, self.0[cell][1] + other];
            cell /= 2;
        }
    }

    fn sum(&self, start: u32, end: u32) -> [f64; 2] {
        let [mut start, mut end] =
            [start, end].map(|position| self.0.len() / 2 + position as usize);
        let mut total = [0.0; 2];
        while start < end {
            for (cell, taken) in [(start, start % 2 == 1), (end - 1, end % 2 == 1)] {
                if taken {
                    total = [total[0] + self.0[cell][0], total[1] + self.0[cell][1]];
                }
            }
            (start, end) = (start.div_ceil(2), end / 2);
        }
        total
    }
}
