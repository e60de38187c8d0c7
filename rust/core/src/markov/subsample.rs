//! Small summaries of large trees, on which many models can be tried.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rustc_hash::FxHashMap;

use super::observations::{Observations, UNLABELLED, common_dimension, label_weight};
use crate::Result;
use crate::error::ensure;

/// The length of a run in [`pieces`].
const RUN: usize = 64;

/// A node of one of several trees.
type Place = (usize, usize);

/// `count` of the indices below `len`, one from each of as many equal stretches; or all of them.
fn spread(len: usize, count: usize, seed: u64) -> impl Iterator<Item = usize> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let count = count.min(len);
    (0..count).map(move |i| random.random_range(i * len / count..(i + 1) * len / count))
}

/// Up to `count` observed nodes for which `wanted` holds, spread evenly over the trees.
fn draw(
    trees: &[Observations],
    count: usize,
    seed: u64,
    wanted: impl Fn(&Observations, usize) -> bool + Copy,
) -> Vec<Place> {
    let places = || {
        trees.iter().enumerate().flat_map(move |(index, tree)| {
            let nodes = tree.observed().filter(move |&node| wanted(tree, node));
            nodes.map(move |node| (index, node))
        })
    };
    let mut chosen = spread(places().count(), count, seed).peekable();
    let mut drawn = Vec::new();
    places().enumerate().for_each(|(rank, place)| {
        drawn.extend(chosen.next_if_eq(&rank).map(|_| place));
    });
    drawn
}

/// The forest on `places`, with these links between them.
fn extract(trees: &[Observations], places: &[Place], parent: Vec<u32>) -> Observations<'static> {
    let is_observed = |i: usize| trees[places[i].0].weight(places[i].1) > 0.0;
    let value = |i: usize, j| trees[places[i].0].value(places[i].1, j);
    Observations::gather(parent.into(), trees[0].dimension(), is_observed, value)
}

/// About `count` unlinked nodes, among them some of every labelled class.
pub(super) fn nodes(
    trees: &[Observations],
    count: usize,
    seed: u64,
) -> Result<Observations<'static>> {
    let mut places = draw(trees, count, seed, |tree, node| tree.label(node).is_none());
    let n_unlabelled = places.len();
    let mut labels = vec![UNLABELLED; n_unlabelled];
    let classes = super::labelled_classes(trees);
    for &class in &classes {
        let has_class = |tree: &Observations, node| tree.label(node) == Some(class);
        places.extend(draw(trees, count / 2 / classes.len(), seed, has_class));
        labels.resize(places.len(), class as i32);
    }
    let weight = label_weight(places.len() - n_unlabelled, places.len());
    extract(trees, &places, (0..places.len() as u32).collect()).with_labels(&labels, weight)
}

/// About `count` observed nodes with most of their links: runs of a depth-first walk.
pub(super) fn pieces(trees: &[Observations], count: usize, seed: u64) -> Observations<'static> {
    let mut walk: Vec<Place> = Vec::new();
    for (index, tree) in trees.iter().enumerate() {
        let nodes = depth_first(&tree.parent).into_iter();
        walk.extend((nodes.filter(|&node| tree.weight(node) > 0.0)).map(|node| (index, node)));
    }
    let runs: Vec<&[Place]> = walk.chunks(RUN).collect();
    let places: Vec<Place> = (spread(runs.len(), count.div_ceil(RUN), seed))
        .flat_map(|run| runs[run].iter().copied())
        .collect();
    let index: FxHashMap<Place, u32> = places.iter().copied().zip(0..).collect();
    let parent = places.iter().zip(0..).map(|(&(tree, node), own)| {
        let above = (tree, trees[tree].parent[node] as usize);
        index.get(&above).copied().unwrap_or(own)
    });
    extract(trees, &places, parent.collect())
}

/// The nodes, each followed by its whole branch.
fn depth_first(parent: &[u32]) -> Vec<usize> {
    let mut sizes = vec![1; parent.len()];
    for node in (1..parent.len()).rev() {
        sizes[parent[node] as usize] += sizes[node];
    }
    // Once a node is placed, its entry is the place of its next child.
    let (mut next, mut order) = (sizes, vec![0; parent.len()]);
    next[0] = 1;
    for node in 1..parent.len() {
        let place = next[parent[node] as usize];
        next[parent[node] as usize] += next[node];
        (order[place], next[node]) = (node, place + 1);
    }
    order
}

/// Each attribute's centre and spread.
pub(super) type Standardisation = [(f64, f64)];

/// A subsample in standard units, with far outliers drawn in.
pub(super) fn standardised(data: &Observations, units: &Standardisation) -> Observations<'static> {
    let value = |node, j: usize| ((data.value(node, j) - units[j].0) / units[j].1).clamp(-8.0, 8.0);
    Observations::gather(
        data.parent.to_vec().into(),
        data.dimension(),
        |_| true,
        value,
    )
}

/// Each attribute's centre and spread. Far outliers are drawn in first, so they set neither.
pub(super) fn standardisation(trees: &[Observations]) -> Result<Vec<(f64, f64)>> {
    let dimension = common_dimension(trees)?;
    let places = draw(trees, 1024, 0, |_, _| true);
    let standardise = |j: usize| {
        let mut values: Vec<f64> = places.iter().map(|&(t, n)| trees[t].value(n, j)).collect();
        values.sort_unstable_by(f64::total_cmp);
        let decile = |tenths: usize| values[(values.len() - 1) * tenths / 10];
        let (median, reach) = (decile(5), 5.0 * (decile(9) - decile(1)));
        let mut deviations: Vec<f64> = (values.iter())
            .map(|value| (value - median).clamp(-reach, reach))
            .collect();
        if reach == 0.0 {
            // The few values that differ may all have escaped the sample.
            let all = trees
                .iter()
                .flat_map(|t| t.observed().map(|n| t.value(n, j)));
            deviations = all.map(|value| value - median).collect();
        }
        if deviations.iter().all(|&deviation| deviation == 0.0) {
            return Ok((median, median.abs().max(1.0)));
        }
        let count = deviations.len() as f64;
        let mean = deviations.iter().sum::<f64>() / count;
        let variance = deviations.iter().map(|v| (v - mean).powi(2)).sum::<f64>() / count;
        ensure!(
            variance > 1e-270,
            "column {j} of `X` varies by less than 1e-135; give it a smaller unit"
        );
        Ok((median, variance.sqrt()))
    };
    (0..dimension).map(standardise).collect()
}

/// The number of distinct observed rows, counted no further than `limit`.
pub(super) fn count_distinct(trees: &[Observations], limit: usize) -> usize {
    let mut seen: Vec<Vec<f64>> = Vec::new();
    for tree in trees {
        for node in tree.observed() {
            if seen.len() >= limit {
                return limit;
            }
            if !seen
                .iter()
                .any(|row| tree.row(node).eq(row.iter().copied()))
            {
                seen.push(tree.row(node).collect());
            }
        }
    }
    seen.len()
}
