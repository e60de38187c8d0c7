//! The parameters of a hidden Markov tree, and what follows from them.

use std::sync::Arc;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::density::Density;
use super::lanes::{BLOCK, Lane};
use super::observations::Observations;
use super::passes::{self, Workspace};
use crate::error::ensure;
use crate::pool::checkpoint;
use crate::simd::dispatch;
use crate::{Result, Tree};

/// The most classes that a model can have.
pub const MAX_CLASSES: usize = 64;

/// A hidden Markov tree (equation 3).
#[derive(Debug, Clone)]
pub struct Model {
    pub(super) classes: Vec<Arc<dyn Density>>,
    pub(super) root_prior: Vec<f64>,
    pub(super) transition: Vec<f64>,
    pub(super) coupled: bool,
}

impl Model {
    /// `transition[j * K + k]` is the chance of class k under a parent of class j (equation 5).
    pub fn new(
        classes: Vec<Arc<dyn Density>>,
        mut root_prior: Vec<f64>,
        mut transition: Vec<f64>,
    ) -> Result<Self> {
        let k = classes.len();
        ensure_class_count(k)?;
        let dimension = classes[0].core().dimension();
        ensure!(
            classes.iter().all(|c| c.core().dimension() == dimension),
            "every class must have the same number of attributes"
        );
        ensure!(
            root_prior.len() == k && normalise(&mut root_prior),
            "`root_prior` must hold {k} probabilities that sum to 1"
        );
        ensure!(
            transition.len() == k * k && transition.chunks_mut(k).all(normalise),
            "`transition` must hold {k} rows of {k} probabilities that sum to 1"
        );
        Ok(Self {
            classes,
            root_prior,
            transition,
            coupled: true,
        })
    }

    /// The model with the Markov coupling off: a node's class doesn't depend on its parent's.
    pub fn mixture(classes: Vec<Arc<dyn Density>>, weights: Vec<f64>) -> Result<Self> {
        let transition = weights.repeat(classes.len().min(MAX_CLASSES));
        Ok(Self {
            coupled: false,
            ..Self::new(classes, weights, transition)?
        })
    }

    /// The number of classes, K.
    pub fn n_classes(&self) -> usize {
        self.classes.len()
    }

    /// The number of attributes.
    pub fn dimension(&self) -> usize {
        self.classes[0].core().dimension()
    }

    /// Each class's density.
    pub fn classes(&self) -> &[Arc<dyn Density>] {
        &self.classes
    }

    /// The chance of each class at the root (equation 6), or a mixture's weights.
    pub fn root_prior(&self) -> &[f64] {
        &self.root_prior
    }

    /// The K x K transition matrix, with one row for each class of the parent.
    pub fn transition(&self) -> &[f64] {
        &self.transition
    }

    /// False for a [`Model::mixture`].
    pub fn is_coupled(&self) -> bool {
        self.coupled
    }

    /// The number of free parameters.
    pub fn n_parameters(&self) -> usize {
        let (k, d) = (self.n_classes(), self.dimension());
        let shapes: usize = self.classes.iter().map(|class| class.shape().len()).sum();
        let distributions = if self.coupled { k + 1 } else { 1 };
        k * d * (d + 3) / 2 + shapes + distributions * (k - 1)
    }

    /// The Bayesian information criterion of a log-likelihood over so many nodes. Lower is better.
    pub fn bic(&self, log_likelihood: f64, n_observed: usize) -> f64 {
        self.n_parameters() as f64 * (n_observed.max(1) as f64).ln() - 2.0 * log_likelihood
    }

    /// The log-likelihood of a tree's observations.
    pub fn score(&self, data: &Observations) -> Result<f64> {
        Ok(passes::run(self, data, &mut Workspace::default(), None)?.log_likelihood)
    }

    /// The chance of each class given all observations: K values for each node in turn.
    pub fn posteriors(&self, data: &Observations) -> Result<Vec<f64>> {
        let mut rows = Vec::with_capacity(data.len() * self.n_classes());
        let mut collect = |block: usize, posteriors: &mut [Lane]| {
            for i in 0..data.nodes(block).len() {
                rows.extend(posteriors.iter().map(|lane| lane[i].min(1.0)));
            }
        };
        passes::run(self, data, &mut Workspace::default(), Some(&mut collect))?;
        Ok(rows)
    }

    /// Each node's most probable class (equation 2).
    pub fn predict(&self, data: &Observations) -> Result<Vec<u8>> {
        let mut labels = Vec::with_capacity(data.len() + BLOCK);
        let mut collect = |_, posteriors: &mut [Lane]| labels.extend(most_probable(posteriors));
        passes::run(self, data, &mut Workspace::default(), Some(&mut collect))?;
        labels.truncate(data.len());
        Ok(labels)
    }

    /// The density of one attribute in each class: K values for each of `values` in turn.
    pub fn marginal_densities(&self, attribute: usize, values: &[f64]) -> Result<Vec<f64>> {
        ensure!(
            values.iter().all(|v| v.is_finite()),
            "`values` must be finite"
        );
        let k = self.n_classes();
        let mut densities = vec![0.0; values.len() * k];
        for (index, class) in self.classes.iter().enumerate() {
            let marginal = class.marginal(attribute)?;
            for (values, rows) in values.chunks(BLOCK).zip(densities.chunks_mut(BLOCK * k)) {
                let (mut lane, mut logs) = (Lane::ZERO, Lane::ZERO);
                lane[..values.len()].copy_from_slice(values);
                marginal.log_density(&[lane], &mut logs);
                (rows.chunks_mut(k).zip(logs.0)).for_each(|(row, log)| row[index] = log.exp());
            }
        }
        Ok(densities)
    }

    /// Draws attributes, node by node, and the classes that they came from.
    pub fn sample(&self, tree: &Tree, seed: u64) -> Result<(Vec<f64>, Vec<u8>)> {
        let k = self.n_classes();
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut values = Vec::with_capacity(tree.len() * self.dimension());
        let mut labels: Vec<u8> = Vec::with_capacity(tree.len());
        for (node, &parent) in tree.parent().iter().enumerate() {
            checkpoint()?;
            let chances = match node {
                0 => &self.root_prior,
                _ => &self.transition[usize::from(labels[parent as usize]) * k..][..k],
            };
            let class = pick(chances, random.random());
            labels.push(class as u8);
            values.extend(self.classes[class].draw(&mut random));
        }
        Ok((values, labels))
    }

    /// The same model with class `order[k]` as its class k.
    pub(super) fn reordered(&self, order: &[usize]) -> Self {
        let rows = order.iter().map(|j| &self.transition[j * order.len()..]);
        Self {
            classes: order.iter().map(|&k| self.classes[k].clone()).collect(),
            root_prior: order.iter().map(|&k| self.root_prior[k]).collect(),
            transition: (rows.flat_map(|row| order.iter().map(|&k| row[k]))).collect(),
            coupled: self.coupled,
        }
    }

    /// Sorts the classes by the centre of the first attribute, then of the next.
    /// Those that are `pinned` keep their places.
    pub fn sorted(&self, pinned: &[usize]) -> Self {
        let mut order: Vec<usize> = (0..self.n_classes()).collect();
        let places: Vec<usize> = (order.iter().copied().filter(|k| !pinned.contains(k))).collect();
        let centre = |k: usize| self.classes[k].core().mean();
        let mut free = places.clone();
        free.sort_by(|&a, &b| centre(a).partial_cmp(centre(b)).expect("means are finite"));
        for (place, class) in places.into_iter().zip(free) {
            order[place] = class;
        }
        self.reordered(&order)
    }

    pub(super) fn ensure_fits(&self, data: &Observations) -> Result<()> {
        ensure!(
            data.dimension() == self.dimension(),
            "`X` has {} attributes, but the model has {}",
            data.dimension(),
            self.dimension()
        );
        ensure!(
            data.n_labelled_classes() <= self.n_classes(),
            "`labels` name class {}, but `n_classes` is {}",
            data.n_labelled_classes() - 1,
            self.n_classes()
        );
        Ok(())
    }

    /// Writes a block's log-likelihoods, one lane per class. A label rules the other classes out.
    pub(super) fn log_likelihoods(&self, data: &Observations, block: usize, out: &mut [Lane]) {
        for (class, lane) in self.classes.iter().zip(&mut *out) {
            class.log_density(data.block(block), lane);
        }
        data.weigh(block, out);
        if data.labels.is_empty() {
            return;
        }
        for node in data.nodes(block) {
            if let Some(label) = data.label(node) {
                for (_, lane) in out.iter_mut().enumerate().filter(|(k, _)| *k != label) {
                    lane[node % BLOCK] = f64::NEG_INFINITY;
                }
            }
        }
    }
}

pub(super) fn ensure_class_count(count: usize) -> Result<()> {
    ensure!(
        (1..=MAX_CLASSES).contains(&count),
        "`n_classes` must be between 1 and {MAX_CLASSES}, got {count}"
    );
    Ok(())
}

/// The index of the highest lane at each node; the first on a tie.
pub(super) fn most_probable(posteriors: &[Lane]) -> [u8; BLOCK] {
    dispatch(
        #[inline(always)]
        || {
            let (mut best, mut highest) = ([0; BLOCK], posteriors[0]);
            for (class, lane) in (1..).zip(&posteriors[1..]) {
                for i in 0..BLOCK {
                    let wins = lane[i] > highest[i];
                    best[i] = if wins { class } else { best[i] };
                    highest[i] = if wins { lane[i] } else { highest[i] };
                }
            }
            best
        },
    )
}

/// The index at which the running total of `chances` passes `position`.
pub(super) fn pick(chances: &[f64], mut position: f64) -> usize {
    let passed = chances.iter().position(|chance| {
        position -= chance;
        position < 0.0
    });
    // Rounding can leave the total just short.
    (passed.or_else(|| chances.iter().rposition(|&chance| chance > 0.0))).unwrap_or(0)
}

/// Removes rounding from a distribution, and tells whether it is one.
fn normalise(chances: &mut [f64]) -> bool {
    let total: f64 = chances.iter().sum();
    chances.iter_mut().for_each(|chance| *chance /= total);
    (total - 1.0).abs() < 1e-5 && chances.iter().all(|&chance| chance >= 0.0)
}
