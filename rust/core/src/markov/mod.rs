//! The hidden Markov tree of Perret and Collet: unsupervised classification of a tree's nodes.
//!
//! Each node has a hidden class, which depends only on its parent's class, and attributes, which
//! depend only on its own. Equation numbers are those of "Connected image processing with
//! multivariate attributes: an unsupervised Markovian classification approach" (2015).
//!
//! ```
//! use treemorph::Tree;
//! use treemorph::markov::{Observations, Settings, fit};
//!
//! let tree = Tree::from_parent(vec![0, 0, 1, 2, 0, 4, 5, 6])?;
//! let values = [0.1, 0.3, 0.2, 0.0, 5.1, 5.0, 4.8, 5.2];
//! let trees = [Observations::new(&tree, &values, 1, None)?];
//! let model = fit(&trees, &Settings::new(2))?.model;
//! assert_eq!(model.predict(&trees[0])?, [0, 0, 0, 0, 1, 1, 1, 1]);
//! # Ok::<(), treemorph::Error>(())
//! ```

mod class_count;
mod density;
mod em;
mod lanes;
mod messages;
mod model;
mod observations;
mod overlap;
mod partitions;
mod passes;
mod selection;
mod start;
mod subsample;
mod viterbi;

pub use density::{Density, Family};
pub use em::Statistics;
pub use lanes::{BLOCK, Lane};
pub use model::{MAX_CLASSES, Model};
pub use observations::{MAX_ATTRIBUTES, Observations, UNLABELLED, label_weight};
pub use selection::select_attributes;
pub use start::Sample;

use crate::Result;
use crate::error::ensure;

/// The chance, beyond its weight, that a node starts with of having its parent's class.
const START_PERSISTENCE: f64 = 0.5;

/// How to fit a model.
#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    /// The number of classes.
    pub n_classes: usize,
    /// Finds the number of classes, with `n_classes` as the most.
    pub choose_classes: bool,
    /// The kind of density that each class has.
    pub family: Family,
    /// False turns the Markov coupling off, which leaves a mixture.
    pub coupled: bool,
    /// The most EM iterations.
    pub max_iter: usize,
    /// Stop when an iteration gains less log-likelihood than this per observed node. 0 is off.
    pub tol: f64,
    /// Stop when an iteration changes the labels of less than this share of the nodes. 0 is off.
    pub label_tol: f64,
    /// The least variance of a class in any direction, as a share of the attributes' variances.
    pub min_variance: f64,
    /// How many nodes the start looks at.
    pub sample_size: usize,
    /// Seeds the start.
    pub seed: u64,
    /// Classes whose densities [`refine`] leaves as they are.
    pub frozen: Vec<usize>,
}

impl Settings {
    /// The defaults, for this many classes.
    pub fn new(n_classes: usize) -> Self {
        Self {
            n_classes,
            choose_classes: false,
            family: Family::Gaussian,
            coupled: true,
            max_iter: 100,
            tol: 1e-3,
            label_tol: 0.0,
            min_variance: 1e-5,
            sample_size: 4096,
            seed: 0,
            frozen: Vec::new(),
        }
    }

    fn check(&self) -> Result<()> {
        ensure!(self.tol >= 0.0, "`tol` must not be negative");
        ensure!(
            (0.0..=1.0).contains(&self.label_tol),
            "`label_tol` is a share of the nodes, from 0 to 1, got {}",
            self.label_tol
        );
        ensure!(
            (1e-12..=1.0).contains(&self.min_variance),
            "`min_variance` must be between 1e-12 and 1, got {}",
            self.min_variance
        );
        ensure!(
            self.sample_size >= 2 * MAX_CLASSES,
            "`sample_size` must be at least {}",
            2 * MAX_CLASSES
        );
        Ok(())
    }
}

/// A fitted model, and how the fit went.
#[derive(Debug, Clone)]
pub struct Fit {
    /// The parameters.
    pub model: Model,
    /// Their log-likelihood.
    pub log_likelihood: f64,
    /// The log-likelihood after each iteration.
    pub history: Vec<f64>,
    /// False if the iterations ran out.
    pub converged: bool,
}

/// Fits one model to all `trees`, without supervision or steered by their labels.
///
/// Classes are sorted by the mean of the first attribute; labelled ones keep their numbers.
pub fn fit(trees: &[Observations], settings: &Settings) -> Result<Fit> {
    let start = Sample::new(trees, settings)?.start(trees, settings)?;
    fit_from_mixture(start, trees, settings)
}

/// The part of [`fit`] that follows [`Sample::start`].
pub fn fit_from_mixture(
    mixture: Model,
    trees: &[Observations],
    settings: &Settings,
) -> Result<Fit> {
    let start = match settings.coupled && !mixture.coupled {
        true => couple(mixture, START_PERSISTENCE),
        false => mixture,
    };
    let mut fit = refine(start, trees, settings)?;
    let pinned = [labelled_classes(trees), settings.frozen.clone()].concat();
    fit.model = fit.model.sorted(&pinned);
    Ok(fit)
}

/// Runs EM from the given parameters. The classes keep their order, their kinds of density and
/// their coupling, whatever `settings` say of those.
pub fn refine(model: Model, trees: &[Observations], settings: &Settings) -> Result<Fit> {
    em::iterate(model, trees, &variance_floor(trees, settings)?, settings)
}

/// The least variance that a fit to these trees allows, for each attribute.
pub fn variance_floor(trees: &[Observations], settings: &Settings) -> Result<Vec<f64>> {
    settings.check()?;
    Ok(floor_of(&subsample::standardisation(trees)?, settings))
}

fn floor_of(standardisation: &[(f64, f64)], settings: &Settings) -> Vec<f64> {
    let spreads = standardisation.iter().map(|(_, spread)| spread);
    (spreads.map(|spread| settings.min_variance * spread * spread)).collect()
}

/// Turns the coupling on. The classes' shares stay as they were.
fn couple(mut mixture: Model, persistence: f64) -> Model {
    let k = mixture.n_classes();
    for (i, chance) in mixture.transition.iter_mut().enumerate() {
        *chance += persistence * (f64::from(i / k == i % k) - *chance);
    }
    mixture.coupled = true;
    mixture
}

/// The classes that some node is labelled with, in order.
fn labelled_classes(trees: &[Observations]) -> Vec<usize> {
    let labels = trees.iter().flat_map(|tree| &tree.labels);
    let classes = labels.filter_map(|&label| usize::try_from(label).ok());
    Vec::from_iter(classes.collect::<std::collections::BTreeSet<_>>())
}
