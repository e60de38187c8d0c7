//! How a class's attributes are distributed.
//!
//! A new density is one file here that implements [`Density`], and a name in [`Family`].

mod copula;
mod normal;
mod student;

use std::fmt::Debug;
use std::str::FromStr;
use std::sync::Arc;

use rand::Rng;

use super::lanes::Lane;
use crate::error::ensure;
use crate::gaussian::Gaussian;
use crate::{Error, Result};

/// The likelihood of a node's attributes in one class (equation 4 for the Gaussian).
///
/// A `block` has one lane per attribute.
pub trait Density: Debug + Send + Sync {
    /// The centre and scatter matrix, in the attributes' units.
    fn core(&self) -> &Gaussian;

    /// The parameters beyond those of [`Density::core`].
    fn shape(&self) -> Vec<f64>;

    /// Writes the logarithm of the density, which must be finite, at each node of a block.
    fn log_density(&self, block: &[Lane], out: &mut Lane);

    /// The length of `sums` in the two methods below.
    fn n_sums(&self) -> usize;

    /// Adds a block's weighted statistics to `sums`. The first is the total weight.
    fn accumulate(&self, block: &[Lane], weights: &Lane, sums: &mut [f64]);

    /// The M-step: a likelier density, whose scatter is at least the diagonal matrix `floor`.
    fn refit(&self, sums: &[f64], floor: &[f64]) -> Result<Arc<dyn Density>>;

    /// The density of one attribute by itself.
    fn marginal(&self, attribute: usize) -> Result<Arc<dyn Density>>;

    /// Draws one node's attributes.
    fn draw(&self, random: &mut dyn Rng) -> Vec<f64>;
}

/// The densities that come with the crate.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Family {
    /// The paper's. It has no shape parameter.
    #[default]
    Gaussian,
    /// Student's t, for outliers. Its shape is the degrees of freedom.
    Student,
    /// A Gaussian copula with Johnson SU margins, for skewed attributes. Its shape is each margin's
    /// origin and width in turn.
    Copula,
}

impl Family {
    /// Whether scattered nodes belong in the classes' tails, rather than in a class of their own.
    pub(super) fn expects_outliers(self) -> bool {
        self == Self::Student
    }

    /// The density with these parameters. An empty `shape` gives one that suits the start of a fit.
    pub fn density(self, core: Gaussian, shape: &[f64]) -> Result<Arc<dyn Density>> {
        ensure!(
            self != Self::Gaussian || shape.is_empty(),
            "a Gaussian density has no `shape`; is `density` that of the fit?"
        );
        Ok(match self {
            Self::Gaussian => Arc::new(core),
            Self::Student => Arc::new(student::Student::new(core, shape)?),
            Self::Copula => Arc::new(copula::Copula::new(core, shape)?),
        })
    }
}

impl FromStr for Family {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "gaussian" => Ok(Self::Gaussian),
            "student" => Ok(Self::Student),
            "copula" => Ok(Self::Copula),
            _ => Err(Error::Invalid(format!(
                "`density` must be one of 'gaussian', 'student', 'copula', got '{name}'"
            ))),
        }
    }
}
