//! Quick ways to split a sample into classes, from which mixtures start.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::Sample;
use super::lanes::{BLOCK, Lane, larger};
use super::model::{Model, most_probable, pick};
use crate::Result;
use crate::simd::dispatch;

const K_MEANS_STEPS: usize = 6;
/// A node is sparse if its fourth nearest landmark is three times as far as is typical.
const LANDMARKS: usize = 512;
const NEIGHBOURS: usize = 4;
const SPARSE: f64 = 3.0;

impl Sample {
    /// All nodes but those, up to a tenth, whose neighbours are unusually far away. A small, compact
    /// class stays, however far it lies from the others.
    pub(super) fn dense_nodes(&self) -> Vec<usize> {
        let len = self.data.len();
        // For each node, the closeness of its nearest landmarks, nearest first.
        let mut nearest = vec![[Lane([f64::MIN; BLOCK]); NEIGHBOURS]; self.data.weights.len()];
        for landmark in (0..len).step_by(len.div_ceil(LANDMARKS)) {
            let closeness = self.closeness(&self.standard.row(landmark).collect::<Vec<_>>());
            for (ranks, mut next) in nearest.iter_mut().zip(closeness) {
                for held in ranks {
                    for i in 0..BLOCK {
                        (held[i], next[i]) =
                            (larger(held[i], next[i]), -larger(-held[i], -next[i]));
                    }
                }
            }
        }
        let reach = |node: usize| -nearest[node / BLOCK][NEIGHBOURS - 1][node % BLOCK];
        let mut sorted: Vec<f64> = (0..len).map(reach).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        let limit = (SPARSE * SPARSE * sorted[len / 2]).max(sorted[len - 1 - len / 10]);
        let is_kept = |&node: &usize| reach(node) <= limit || self.data.label(node).is_some();
        (0..len).filter(is_kept).collect()
    }

    /// Equal-count slices along one attribute.
    pub(super) fn slices(&self, attribute: usize, k: usize) -> Vec<u8> {
        let value = |node: usize| self.data.value(node, attribute);
        let mut order: Vec<(f64, usize)> = (0..self.data.len()).map(|n| (value(n), n)).collect();
        order.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut partition = vec![0; order.len()];
        for (rank, &(_, node)) in order.iter().enumerate() {
            partition[node] = (rank * k / order.len()) as u8;
        }
        partition
    }

    /// Minus the squared distance of every node from `centre`.
    fn closeness(&self, centre: &[f64]) -> Vec<Lane> {
        let mut lanes = vec![Lane::ZERO; self.standard.weights.len()];
        dispatch(
            #[inline(always)]
            || {
                for (block, out) in lanes.iter_mut().enumerate() {
                    for (lane, &centre) in self.standard.block(block).iter().zip(centre) {
                        for i in 0..BLOCK {
                            out[i] -= (lane[i] - centre) * (lane[i] - centre);
                        }
                    }
                }
            },
        );
        lanes
    }

    /// The mean of the nodes that each class has, if any.
    fn centres(&self, k: usize, class: impl Fn(usize) -> Option<usize>) -> Vec<Option<Vec<f64>>> {
        let mut sums = vec![(0.0, vec![0.0; self.data.dimension()]); k];
        for node in 0..self.data.len() {
            if let Some((count, sum)) = class(node).map(|class| &mut sums[class]) {
                *count += 1.0;
                (sum.iter_mut().zip(self.standard.row(node))).for_each(|(sum, v)| *sum += v);
            }
        }
        (sums.into_iter())
            .map(|(count, sum)| (count > 0.0).then(|| sum.iter().map(|v| v / count).collect()))
            .collect()
    }

    /// k-means, seeded at the labelled classes and then by greedy k-means++.
    pub(super) fn k_means(&self, k: usize, seed: u64, attempt: usize) -> Vec<u8> {
        let len = self.data.len();
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed ^ ((attempt as u64 + 1) << 48));
        let nearer = |distances: &[f64], centre: &[f64]| -> Vec<f64> {
            let closeness = self.closeness(centre);
            let pairs = distances
                .iter()
                .zip(closeness.iter().flat_map(|lane| &lane.0));
            pairs.map(|(old, new)| old.min(-new)).collect()
        };
        let known = self.centres(k, |node| self.data.label(node));
        // A finite start makes the first draw uniform.
        let far = vec![1e6; len];
        let mut distances = (known.iter().flatten()).fold(far, |all, c| nearer(&all, c));
        let mut seed_next = || {
            let total: f64 = distances.iter().sum();
            let trials = (0..3).map(|_| {
                let node = pick(&distances, total * random.random::<f64>());
                let centre: Vec<f64> = self.standard.row(node).collect();
                let after = nearer(&distances, &centre);
                (after.iter().sum::<f64>(), centre, after)
            });
            let best = trials.min_by(|a, b| a.0.total_cmp(&b.0));
            let (_, centre, after) = best.expect("there are trials");
            distances = after;
            centre
        };
        let mut centres: Vec<Vec<f64>> =
            (known.into_iter().map(|c| c.unwrap_or_else(&mut seed_next))).collect();

        // With labels, the first attempt keeps to them, whatever clusters the rest form.
        let keep_seeds = attempt == 0 && !self.data.labels.is_empty();
        let mut partition = self.nearest(&centres);
        for _ in 0..if keep_seeds { 0 } else { K_MEANS_STEPS } {
            let means = self.centres(k, |node| Some(partition[node].into()));
            for (centre, mean) in centres.iter_mut().zip(means) {
                *centre = mean.unwrap_or_else(|| centre.clone());
            }
            partition = self.nearest(&centres);
        }
        partition
    }

    fn nearest(&self, centres: &[Vec<f64>]) -> Vec<u8> {
        let closeness: Vec<Vec<Lane>> = centres.iter().map(|c| self.closeness(c)).collect();
        let mut partition = Vec::new();
        for block in 0..self.data.weights.len() {
            let lanes: Vec<Lane> = closeness.iter().map(|lanes| lanes[block]).collect();
            partition.extend(most_probable(&lanes));
        }
        partition.truncate(self.data.len());
        partition
    }

    /// Partitions in which a mixture's `spare` class leaves its nodes to the others, and takes half
    /// of one of the two widest instead.
    pub(super) fn relocations(&self, mixture: &Model, spare: usize) -> Result<Vec<Vec<u8>>> {
        let (k, d) = (mixture.n_classes(), mixture.dimension());
        let mut others: Vec<usize> = (0..k).filter(|&class| class != spare).collect();
        let heirs: Vec<usize> = (mixture.posteriors(&self.data)?.chunks(k))
            .filter_map(|row| {
                others
                    .iter()
                    .copied()
                    .max_by(|&a, &b| row[a].total_cmp(&row[b]))
            })
            .collect();
        let core = |class: usize| mixture.classes[class].core();
        others.sort_by(|&a, &b| core(a).log_peak().total_cmp(&core(b).log_peak()));
        let halve = |&class: &usize| {
            let width =
                |j: usize| core(class).covariance()[j * (d + 1)].sqrt() / self.standardisation[j].1;
            let axis = (0..d).fold(0, |best, j| if width(j) > width(best) { j } else { best });
            let moves = |node| self.data.value(node, axis) > core(class).mean()[axis];
            let part = |(node, &heir)| if heir == class && moves(node) { spare } else { heir } as u8;
            heirs.iter().enumerate().map(part).collect()
        };
        Ok(others.iter().take(2).map(halve).collect())
    }

    /// Renumbers the parts to agree with the labels, best matches first.
    pub(super) fn named(&self, partition: Vec<u8>, k: usize) -> Vec<u8> {
        if self.data.labels.is_empty() {
            return partition;
        }
        let mut votes = vec![0usize; k * k];
        for (node, &part) in partition.iter().enumerate() {
            if let Some(label) = self.data.label(node) {
                votes[usize::from(part) * k + label] += 1;
            }
        }
        let mut matches: Vec<usize> = (0..k * k).collect();
        matches.sort_by_key(|&i| std::cmp::Reverse(votes[i]));
        let mut names = vec![None; k];
        for (part, label) in matches.into_iter().map(|i| (i / k, i % k)) {
            if names[part].is_none() && !names.contains(&Some(label)) {
                names[part] = Some(label);
            }
        }
        let class = |node, part: u8| self.data.label(node).or(names[usize::from(part)]);
        (partition.into_iter().enumerate())
            .map(|(node, part)| class(node, part).expect("every part has a name") as u8)
            .collect()
    }
}
