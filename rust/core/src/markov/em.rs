//! Expectation-maximisation (the paper's algorithm 2, corrected).

use std::sync::Mutex;

use rayon::prelude::*;

use super::lanes::Lane;
use super::model::{Model, most_probable};
use super::observations::Observations;
use super::passes::{self, Workspace};
use super::{Fit, Settings};
use crate::Result;
use crate::error::ensure;

/// No chance falls below this unless it started at 0: EM could never raise it again, and a new
/// image may hold what the fitted ones did not.
const LEAST_CHANCE: f64 = 1e-10;

/// A class with less weight than this keeps its density.
const LEAST_WEIGHT: f64 = 1e-8;

/// What the E-step learns from some trees. Those of one model add up across trees.
#[derive(Debug, Clone, PartialEq)]
pub struct Statistics(
    /// The log-likelihood, the number of observed nodes, K root counts, K x K link counts, and then
    /// each class's sums.
    pub Vec<f64>,
);

impl Statistics {
    /// The log-likelihood under the model that was used.
    pub fn log_likelihood(&self) -> f64 {
        self.0.first().copied().unwrap_or(0.0)
    }
}

impl std::ops::Add for Statistics {
    type Output = Self;

    /// Statistics of unlike models add up to none, which [`Model::maximize`] refuses.
    fn add(self, other: Self) -> Self {
        if self.0.len() != other.0.len() {
            return Self(Vec::new());
        }
        Self(self.0.iter().zip(other.0).map(|(a, b)| a + b).collect())
    }
}

impl Model {
    /// The E-step on one tree.
    pub fn expect(&self, data: &Observations) -> Result<Statistics> {
        self.expect_with(data, &mut Workspace::default(), None)
    }

    fn expect_with(
        &self,
        data: &Observations,
        workspace: &mut Workspace,
        mut labels: Option<&mut Vec<u8>>,
    ) -> Result<Statistics> {
        let mut sums: Vec<_> = (self.classes.iter().map(|c| vec![0.0; c.n_sums()])).collect();
        let mut accumulate = |block: usize, posteriors: &mut [Lane]| {
            if let Some(labels) = &mut labels {
                labels.extend(&most_probable(posteriors)[..data.nodes(block).len()]);
            }
            data.weigh(block, posteriors);
            for ((class, weights), sums) in self.classes.iter().zip(posteriors).zip(&mut sums) {
                class.accumulate(data.block(block), weights, sums);
            }
        };
        let totals = passes::run(self, data, workspace, Some(&mut accumulate))?;
        let head = vec![totals.log_likelihood, data.n_observed() as f64];
        Ok(Statistics(
            [head, totals.roots, totals.links, sums.concat()].concat(),
        ))
    }

    /// The M-step, from the summed statistics of this same model.
    ///
    /// `floor` comes from [`variance_floor`](super::variance_floor). The densities of the `frozen`
    /// classes stay as they are, and so do chances of exactly 0.
    pub fn maximize(
        &self,
        statistics: &Statistics,
        floor: &[f64],
        frozen: &[usize],
    ) -> Result<Self> {
        let k = self.n_classes();
        let n_sums: usize = self.classes.iter().map(|class| class.n_sums()).sum();
        ensure!(
            statistics.0.len() == 2 + k + k * k + n_sums
                && statistics.0.iter().all(|value| value.is_finite()),
            "`statistics` must be finite, and come from this model"
        );
        ensure!(
            floor.len() == self.dimension(),
            "`floor` must hold one variance per attribute"
        );
        ensure!(
            frozen.iter().all(|&class| class < k),
            "`frozen` must name classes below {k}"
        );
        let (roots, rest) = statistics.0[2..].split_at(k);
        let (links, mut rest) = rest.split_at(k * k);
        let mut next = self.clone();
        refit_chances(&mut next.root_prior, roots);
        for (row, counts) in next.transition.chunks_mut(k).zip(links.chunks(k)) {
            if self.coupled {
                refit_chances(row, counts);
            } else {
                row.copy_from_slice(&next.root_prior);
            }
        }
        for (index, class) in next.classes.iter_mut().enumerate() {
            let sums;
            (sums, rest) = rest.split_at(class.n_sums());
            if sums[0] > LEAST_WEIGHT && !frozen.contains(&index) {
                *class = class.refit(sums, floor)?;
            }
        }
        Ok(next)
    }
}

fn refit_chances(chances: &mut [f64], counts: &[f64]) {
    let total: f64 = counts.iter().sum();
    if total > LEAST_WEIGHT {
        for (chance, count) in chances.iter_mut().zip(counts).filter(|(c, _)| **c > 0.0) {
            *chance = (count / total).max(LEAST_CHANCE);
        }
        let total: f64 = chances.iter().sum();
        chances.iter_mut().for_each(|chance| *chance /= total);
    }
}

/// Runs EM from `model` until `settings` say to stop.
pub(super) fn iterate(
    mut model: Model,
    trees: &[Observations],
    floor: &[f64],
    settings: &Settings,
) -> Result<Fit> {
    let workspaces = Mutex::new(Vec::new());
    let idle = || workspaces.lock().expect("nothing panics under this lock");
    let expect = |model: &Model, score_only: bool| -> Result<(Statistics, Vec<u8>)> {
        let parts = trees.par_iter().map(|data| {
            let (mut workspace, mut labels) = (idle().pop().unwrap_or_default(), Vec::new());
            let wanted = (settings.label_tol > 0.0).then_some(&mut labels);
            let statistics = match score_only {
                true => Statistics(vec![
                    passes::run(model, data, &mut workspace, None)?.log_likelihood,
                ]),
                false => model.expect_with(data, &mut workspace, wanted)?,
            };
            idle().push(workspace);
            Ok((statistics, labels))
        });
        let (statistics, labels): (Vec<_>, Vec<_>) = parts.collect::<Result<_>>()?;
        let total = statistics.into_iter().reduce(|a, b| a + b);
        Ok((total.expect("a fit has trees"), labels.concat()))
    };
    let n_observed: usize = trees.iter().map(Observations::n_observed).sum();
    let (mut statistics, mut labels) = expect(&model, false)?;
    let (mut history, mut converged) = (Vec::new(), false);
    while history.len() < settings.max_iter && !converged {
        let next = model.maximize(&statistics, floor, &settings.frozen)?;
        let is_last = history.len() + 1 == settings.max_iter && labels.is_empty();
        let (next_statistics, next_labels) = expect(&next, is_last)?;
        let gain = next_statistics.log_likelihood() - statistics.log_likelihood();
        let changed = labels.iter().zip(&next_labels).filter(|(a, b)| a != b);
        converged = (settings.tol > 0.0 && gain < settings.tol * n_observed as f64)
            || (changed.count() as f64) < settings.label_tol * labels.len() as f64;
        // A copula's M-step is approximate, so near the optimum it may lose a little. The first
        // step is always taken, since a given start may lie below the floor.
        if gain >= 0.0 || history.is_empty() {
            (model, statistics, labels) = (next, next_statistics, next_labels);
        }
        history.push(statistics.log_likelihood());
    }
    Ok(Fit {
        model,
        log_likelihood: statistics.log_likelihood(),
        history,
        converged,
    })
}
