//! Which attributes carry the classes.
//!
//! Attributes are added one at a time. A candidate gains by what the classes found so far explain
//! of it, beyond what the chosen attributes do, and by any classes of its own in what remains.
//! Classes show as persistence along the tree, which noise lacks whatever its distribution; where
//! no attribute has any, they show as separate modes. All gains are in nats per node, less the
//! penalty of BIC.

use rayon::prelude::*;

use super::em::iterate;
use super::subsample::{self, Standardisation};
use super::{Model, Observations, START_PERSISTENCE, Sample, Settings, couple, labelled_classes};
use crate::Result;
use crate::error::ensure;
use crate::gaussian::{Gaussian, lower_triangle};

/// The classes fitted to the chosen attributes when their number is still open.
const WORKING_CLASSES: usize = 6;
/// The classes that probe one attribute for persistence.
const PROBE_CLASSES: usize = 3;
/// A mixture's classes are separate modes, not tiles or tails, from this many standard deviations
/// apart and this share of the nodes. The gain of other classes only breaks ties.
const MODE_DISTANCE: f64 = 3.5;
const MODE_SHARE: f64 = 0.04;
const TILE_DISCOUNT: f64 = 0.005;
/// Up to this many attributes, modes are also sought in every pair.
const MAX_PAIRED: usize = 24;
/// An attribute adds nothing if the chosen ones explain all but this share of its variance.
const REDUNDANT: f64 = 0.02;
/// With no count given, an attribute must gain this share of what the first did.
const LEAST_SHARE: f64 = 0.05;

type Column = Vec<f64>;

/// The indices, in order, of the `count` attributes that carry the classes best, or, without a
/// count, of as many as add to them. Labels, if two classes have any, say which classes are meant.
pub fn select_attributes(
    trees: &[Observations],
    count: Option<usize>,
    settings: &Settings,
) -> Result<Vec<usize>> {
    settings.check()?;
    let standardisation = subsample::standardisation(trees)?;
    let d = standardisation.len();
    ensure!(
        count.is_none_or(|count| (1..=d).contains(&count)),
        "`n_attributes` must be between 1 and the {d} columns of `X`"
    );
    let pieces = subsample::pieces(trees, settings.sample_size, settings.seed);
    let everywhere: Vec<usize> = pieces.observed().collect();
    let columns = columns_of(&pieces, &everywhere, &standardisation);
    let mut search = Search {
        trees,
        pieces,
        columns,
        settings,
        by_persistence: settings.coupled,
    };
    let own_gains = |search: &Search| -> Result<Vec<f64>> {
        let gains = search.columns.par_iter().map(|c| search.own_classes(&[c]));
        gains.collect()
    };
    let mut gains = own_gains(&search)?;
    if search.by_persistence && gains.iter().all(|&gain| gain <= 0.0) {
        search.by_persistence = false;
        gains = own_gains(&search)?;
    }
    let is_steered = labelled_classes(trees).len() > 1;
    let mut chosen = vec![match is_steered {
        true => best_for_labels(trees, &gains, &standardisation, settings)?,
        false => highest(&gains),
    }];
    let least = LEAST_SHARE * gains[chosen[0]].max(0.0);
    if !search.by_persistence && !is_steered && count != Some(1) && d <= MAX_PAIRED {
        // Modes that are apart in a plane can merge along both its axes.
        let pairs: Vec<_> = lower_triangle(d).filter(|(a, b)| a != b).collect();
        let of_pair = |&(a, b): &(usize, usize)| {
            search.own_classes(&[&search.columns[a], &search.columns[b]])
        };
        let pair_gains: Vec<f64> = pairs.par_iter().map(of_pair).collect::<Result<_>>()?;
        let best = highest(&pair_gains);
        if pair_gains
            .get(best)
            .is_some_and(|&gain| gain > gains[chosen[0]] + least)
        {
            chosen = vec![pairs[best].0, pairs[best].1];
        }
    }
    while chosen.len() < count.unwrap_or(d) {
        let gains = search.further_gains(&chosen, is_steered)?;
        let best = highest(&gains);
        if count.is_none() && gains[best] <= least {
            break;
        }
        chosen.push(best);
    }
    chosen.sort_unstable();
    Ok(chosen)
}

struct Search<'a> {
    trees: &'a [Observations<'a>],
    pieces: Observations<'static>,
    /// The standardised attributes of the pieces' nodes.
    columns: Vec<Column>,
    settings: &'a Settings,
    by_persistence: bool,
}

impl Search<'_> {
    /// The evidence for classes in some columns.
    fn own_classes(&self, columns: &[&[f64]]) -> Result<f64> {
        let (parent, count) = (self.pieces.parent.as_ref().into(), self.pieces.len());
        let value = |node: usize, j: usize| columns[j][node];
        let data = [Observations::gather(parent, columns.len(), |_| true, value)];
        let with_classes = |n_classes: usize| Settings {
            seed: self.settings.seed,
            sample_size: self.settings.sample_size / 4 + super::MAX_CLASSES * 2,
            ..Settings::new(n_classes)
        };
        let sample = Sample::new(&data, &with_classes(1))?;
        if sample.n_distinct == 1 {
            return Ok(-1.0);
        }
        let mixture = |k: usize| sample.mixture(&with_classes(k.min(sample.n_distinct)));
        let cost = |model: &Model| -> Result<f64> {
            Ok(model.bic(model.score(&data[0])?, count) / (2 * count) as f64)
        };
        if self.by_persistence {
            let start = mixture(PROBE_CLASSES)?.model;
            let refit = |model| iterate(model, &data, &sample.floor, &with_classes(1));
            let alone = refit(start)?.model;
            let linked = refit(couple(alone.clone(), START_PERSISTENCE))?.model;
            return Ok(cost(&alone)? - cost(&linked)?);
        }
        let plain = cost(&mixture(1)?.model)?;
        let mut best: f64 = 0.0;
        for k in 2..=self.settings.n_classes.clamp(2, WORKING_CLASSES) {
            let model = mixture(k)?.model;
            let worth = if has_modes(&model)? {
                1.0
            } else {
                TILE_DISCOUNT
            };
            best = best.max(worth * (plain - cost(&model)?));
        }
        Ok(best)
    }

    /// What each attribute would add to the `chosen`.
    fn further_gains(&self, chosen: &[usize], is_steered: bool) -> Result<Vec<f64>> {
        let mut basis = Basis::new(self.columns[0].len());
        chosen.iter().for_each(|&j| basis.add(&self.columns[j]));
        let mut with_classes = basis.clone();
        (self.posteriors(chosen)?.iter()).for_each(|chances| with_classes.add(chances));
        let gain = |(j, column): (usize, &Column)| {
            if chosen.contains(&j) {
                return Ok(f64::NEG_INFINITY);
            }
            let whole = Basis::new(column.len()).residual(column);
            if energy(&basis.residual(column)) <= REDUNDANT * energy(&whole) {
                return Ok(-1.0);
            }
            let own = match is_steered {
                true => 0.0,
                false => self
                    .own_classes(&[&with_classes.residual(column)])?
                    .max(0.0),
            };
            Ok(explained(column, &basis, &with_classes) + own)
        };
        self.columns.par_iter().enumerate().map(gain).collect()
    }

    /// One column for each class of a model of the `chosen` attributes.
    fn posteriors(&self, chosen: &[usize]) -> Result<Vec<Column>> {
        let trees = self.trees.iter().map(|tree| tree.select(chosen));
        let sample = Sample::new(&trees.collect::<Result<Vec<_>>>()?, self.settings)?;
        let wanted = match self.settings.choose_classes {
            true => self.settings.n_classes.min(WORKING_CLASSES),
            false => self.settings.n_classes,
        };
        let fewest = sample.data.n_labelled_classes();
        let settings = Settings {
            family: self.settings.family,
            seed: self.settings.seed,
            ..Settings::new(wanted.min(sample.n_distinct).max(fewest))
        };
        let mut model = sample.mixture(&settings)?.model;
        let pieces = [self.pieces.select(chosen)?];
        if self.by_persistence {
            model = couple(model, START_PERSISTENCE);
            model = iterate(model, &pieces, &sample.floor, &settings)?.model;
        }
        let (k, posteriors) = (model.n_classes(), model.posteriors(&pieces[0])?);
        let column = |class| {
            pieces[0]
                .observed()
                .map(|n| posteriors[n * k + class])
                .collect()
        };
        Ok((0..k).map(column).collect())
    }
}

fn has_modes(mixture: &Model) -> Result<bool> {
    for (a, b) in lower_triangle(mixture.n_classes()).filter(|(a, b)| a != b) {
        let (a, b) = (mixture.classes[a].core(), mixture.classes[b].core());
        let pooled = a
            .covariance()
            .iter()
            .zip(b.covariance())
            .map(|(a, b)| 0.5 * (a + b));
        let around = Gaussian::new(a.mean().to_vec(), pooled.collect())?;
        if 2.0 * (around.log_peak() - around.log_density_at(b.mean())) < MODE_DISTANCE.powi(2) {
            return Ok(false);
        }
    }
    Ok(mixture.root_prior.iter().all(|&share| share > MODE_SHARE))
}

/// The attribute that best separates the labelled nodes. A few labels fit noise by chance, so
/// attributes with classes of their own come first.
fn best_for_labels(
    trees: &[Observations],
    own_gains: &[f64],
    standardisation: &Standardisation,
    settings: &Settings,
) -> Result<usize> {
    let sample = subsample::nodes(trees, settings.sample_size, settings.seed)?;
    let labelled: Vec<usize> = (sample.observed().filter(|&n| sample.label(n).is_some())).collect();
    let plain = Basis::new(labelled.len());
    let mut with_labels = plain.clone();
    for class in labelled_classes(trees) {
        let is_member = |&node: &usize| f64::from(sample.label(node) == Some(class));
        with_labels.add(&labelled.iter().map(is_member).collect::<Column>());
    }
    let chance = 2.0 * (own_gains.len() as f64).ln() / labelled.len().max(1) as f64;
    let columns = columns_of(&sample, &labelled, standardisation);
    let gains = columns.iter().zip(own_gains).map(|(column, &own)| {
        explained(column, &plain, &with_labels) + if own > 0.0 { chance } else { 0.0 }
    });
    Ok(highest(&gains.collect::<Column>()))
}

fn columns_of(data: &Observations, nodes: &[usize], units: &Standardisation) -> Vec<Column> {
    let standard = subsample::standardised(data, units);
    (0..data.dimension())
        .map(|j| nodes.iter().map(|&node| standard.value(node, j)).collect())
        .collect()
}

/// The first index of the highest value.
fn highest(values: &[f64]) -> usize {
    (0..values.len()).fold(0, |best, j| if values[j] > values[best] { j } else { best })
}

fn energy(column: &[f64]) -> f64 {
    column.iter().map(|value| value * value).sum()
}

/// The gain of regressing `column` on the `larger` basis rather than on the `smaller`.
fn explained(column: &[f64], smaller: &Basis, larger: &Basis) -> f64 {
    let count = column.len().max(1) as f64;
    let log_energy = |basis: &Basis| (energy(&basis.residual(column)) + 1e-4 * count).ln();
    let penalty = (larger.0.len() - smaller.0.len()) as f64 * count.ln() / count;
    0.5 * (log_energy(smaller) - log_energy(larger) - penalty)
}

/// Orthonormal columns, the first of them constant.
#[derive(Clone)]
struct Basis(Vec<Column>);

impl Basis {
    fn new(len: usize) -> Self {
        Self(vec![vec![(len as f64).sqrt().recip(); len]])
    }

    fn residual(&self, column: &[f64]) -> Column {
        let mut rest = column.to_vec();
        for axis in &self.0 {
            let along: f64 = rest.iter().zip(axis).map(|(a, b)| a * b).sum();
            rest.iter_mut().zip(axis).for_each(|(a, b)| *a -= along * b);
        }
        rest
    }

    fn add(&mut self, column: &[f64]) {
        let rest = self.residual(column);
        let length = energy(&rest).sqrt();
        if length > 1e-6 {
            self.0.push(rest.iter().map(|v| v / length).collect());
        }
    }
}
