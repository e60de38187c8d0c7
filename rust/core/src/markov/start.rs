//! Where EM begins, which decides where it ends.
//!
//! Several partitions of a subsample each start a mixture, and the likeliest mixture wins.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::density::Density;
use super::em::iterate;
use super::lanes::{BLOCK, Lane};
use super::model::{Model, ensure_class_count, most_probable, pick};
use super::observations::Observations;
use super::{Fit, Settings, floor_of, labelled_classes, subsample};
use crate::Result;
use crate::error::ensure;
use crate::gaussian::Gaussian;
use crate::simd::dispatch;

const K_MEANS_STARTS: usize = 5;
const K_MEANS_STEPS: usize = 6;
/// Only so many attributes are sliced, so that the start's cost doesn't grow with their cube.
const MAX_SLICED: usize = 12;
/// All candidates get a few EM steps, and only the best go on.
const HEAT_STEPS: usize = 8;
const FINALISTS: usize = 2;
const FINAL_STEPS: usize = 60;
const FINAL_TOL: f64 = 1e-4;

/// A seeded subsample of the observed nodes, and the search for a good mixture on it.
#[derive(Debug, Clone)]
pub struct Sample {
    pub(super) data: Observations<'static>,
    /// The same nodes, standardised, and with far outliers drawn in.
    standard: Observations<'static>,
    standardisation: Vec<(f64, f64)>,
    pub(super) floor: Vec<f64>,
    pub(super) n_distinct: usize,
}

impl Sample {
    /// Draws `settings.sample_size` nodes.
    pub fn new(trees: &[Observations], settings: &Settings) -> Result<Self> {
        settings.check()?;
        let standardisation = subsample::standardisation(trees)?;
        let data = subsample::nodes(trees, settings.sample_size, settings.seed)?;
        let standard = Observations::gather(
            data.parent.clone(),
            data.dimension(),
            |_| true,
            |node, j| {
                let (centre, spread) = standardisation[j];
                ((data.value(node, j) - centre) / spread).clamp(-8.0, 8.0)
            },
        );
        Ok(Self {
            floor: floor_of(&standardisation, settings),
            n_distinct: subsample::count_distinct(trees, super::MAX_CLASSES),
            data,
            standard,
            standardisation,
        })
    }

    /// The attributes of each sampled node in turn.
    pub fn values(&self) -> Vec<f64> {
        ((0..self.data.len()).flat_map(|node| self.data.row(node))).collect()
    }

    /// Each attribute's centre and spread, which far outliers don't affect.
    pub fn standardisation(&self) -> &[(f64, f64)] {
        &self.standardisation
    }

    /// The likeliest mixture found with `settings.n_classes` classes.
    pub fn mixture(&self, settings: &Settings) -> Result<Fit> {
        let k = settings.n_classes;
        ensure_class_count(k)?;
        ensure!(
            k <= self.n_distinct,
            "`n_classes` is {k}, but the observed nodes have only {} distinct value(s); ask for \
             fewer classes, or keep more nodes",
            self.n_distinct
        );
        ensure!(
            self.data.n_labelled_classes() <= k,
            "`labels` name class {}, but `n_classes` is {k}",
            self.data.n_labelled_classes() - 1
        );
        let run = |model: Model, max_iter: usize| {
            let settings = Settings {
                max_iter,
                tol: FINAL_TOL,
                ..Settings::new(k)
            };
            iterate(
                model,
                std::slice::from_ref(&self.data),
                &self.floor,
                &settings,
            )
        };
        let n_sliced = self.data.dimension().min(MAX_SLICED);
        let heat = |candidate: usize| {
            let partition = match candidate.checked_sub(K_MEANS_STARTS) {
                Some(attribute) => self.slices(attribute, k),
                None => self.k_means(k, settings.seed, candidate),
            };
            run(
                self.mixture_of(&self.named(partition, k), settings)?,
                HEAT_STEPS,
            )
        };
        let candidates = (0..K_MEANS_STARTS + n_sliced).into_par_iter();
        let mut fits: Vec<Fit> = candidates.map(heat).collect::<Result<_>>()?;
        self.rank(&mut fits);
        fits.truncate(FINALISTS);
        let finals = fits.into_par_iter().map(|fit| run(fit.model, FINAL_STEPS));
        let mut fits: Vec<Fit> = finals.collect::<Result<_>>()?;
        self.rank(&mut fits);
        Ok(fits.swap_remove(0))
    }

    /// Puts the likeliest first. But a class with too few nodes to span a covariance is as likely as
    /// the floor allows, which says nothing, so such fits go last.
    fn rank(&self, fits: &mut [Fit]) {
        let least = (self.data.dimension() as f64 + 1.5) / self.data.len() as f64;
        let is_starved = |fit: &Fit| fit.model.root_prior.iter().any(|&share| share < least);
        // Coarse scores keep rounding, and so the attributes' units, from deciding between equals.
        let first = fits[0].log_likelihood;
        fits.sort_by_key(|fit| {
            let loss = ((first - fit.log_likelihood) * 1e3).round() as i64;
            (is_starved(fit), loss)
        });
    }

    /// Equal-count slices along one attribute.
    fn slices(&self, attribute: usize, k: usize) -> Vec<u8> {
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
    fn k_means(&self, k: usize, seed: u64, attempt: usize) -> Vec<u8> {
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

    /// Renumbers the parts to agree with the labels, best matches first.
    fn named(&self, partition: Vec<u8>, k: usize) -> Vec<u8> {
        if labelled_classes(std::slice::from_ref(&self.data)).is_empty() {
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

    /// The mixture with one class for each part.
    fn mixture_of(&self, partition: &[u8], settings: &Settings) -> Result<Model> {
        let d = self.data.dimension();
        let (centres, spreads): (Vec<f64>, Vec<f64>) = self.standardisation.iter().copied().unzip();
        let identity = (0..d * d).map(|i| f64::from(i / d == i % d)).collect();
        let unit = Gaussian::new(vec![0.0; d], identity)?;
        let (mut classes, mut weights) = (Vec::new(), Vec::new());
        for class in 0..settings.n_classes {
            // One node's worth of the whole sample's spread keeps small and empty parts sound.
            let mut sums = vec![0.0; unit.n_sums()];
            sums[0] = 1.0;
            (0..d).for_each(|j| sums[d + (j + 1) * (j + 2) / 2] = 1.0);
            for (block, parts) in partition.chunks(BLOCK).enumerate() {
                let mut members = Lane::ZERO;
                for (member, &part) in members.iter_mut().zip(parts) {
                    *member = f64::from(usize::from(part) == class);
                }
                unit.accumulate(self.standard.block(block), &members, &mut sums);
            }
            let fitted = unit.refit(&sums, &vec![settings.min_variance; d])?;
            let (mean, covariance) = (fitted.core().mean(), fitted.core().covariance());
            let core = Gaussian::new(
                (0..d).map(|j| centres[j] + spreads[j] * mean[j]).collect(),
                ((0..d * d).map(|i| covariance[i] * (spreads[i / d] * spreads[i % d]))).collect(),
            )?;
            classes.push(settings.family.density(core, &[])?);
            weights.push(sums[0] / (partition.len() + settings.n_classes) as f64);
        }
        Model::mixture(classes, weights)
    }
}
