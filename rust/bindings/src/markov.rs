//! The hidden Markov tree as Python objects.

use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArrayDyn};
use pyo3::prelude::*;
use treemorph::batch;
use treemorph::gaussian::Gaussian;
use treemorph::markov::{self, Family, Fit, Model, Observations, Sample, Settings, Statistics};

use crate::arrays::{optional_slice, slice, to_array};
use crate::runtime::{raise, run, run_here};
use crate::tree::Topology;

type Vector<'py> = Bound<'py, PyArray1<f64>>;

/// How to fit a model.
#[pyclass(frozen, module = "treemorph._core")]
pub struct MarkovSettings(pub Settings);

#[pymethods]
impl MarkovSettings {
    #[new]
    #[allow(clippy::too_many_arguments, reason = "they are all keywords")]
    #[pyo3(signature = (*, n_classes, choose_classes, density, coupled, max_iter, tol, label_tol, min_variance, seed, frozen))]
    fn new(
        n_classes: usize,
        choose_classes: bool,
        density: &str,
        coupled: bool,
        max_iter: usize,
        tol: f64,
        label_tol: f64,
        min_variance: f64,
        seed: u64,
        frozen: Vec<usize>,
    ) -> PyResult<Self> {
        Ok(Self(Settings {
            choose_classes,
            family: density.parse().map_err(raise)?,
            coupled,
            max_iter,
            tol,
            label_tol,
            min_variance,
            seed,
            frozen,
            ..Settings::new(n_classes)
        }))
    }
}

/// A topology, its attributes, which nodes are observed, and their labels.
type TreeArrays<'py> = (
    Bound<'py, Topology>,
    PyReadonlyArray2<'py, f64>,
    Option<PyReadonlyArray1<'py, bool>>,
    Option<PyReadonlyArray1<'py, i32>>,
);

/// The checked observations of one or more trees.
#[pyclass(frozen, module = "treemorph._core")]
pub struct MarkovData(Vec<Observations<'static>>);

impl MarkovData {
    fn each<R: Send>(
        &self,
        py: Python<'_>,
        threads: usize,
        job: impl Fn(&Observations) -> treemorph::Result<R> + Send + Sync,
    ) -> PyResult<Vec<R>> {
        run(py, threads, || {
            batch::each(self.0.iter().collect(), job)
                .into_iter()
                .collect()
        })
    }
}

#[pymethods]
impl MarkovData {
    #[new]
    fn new(
        py: Python<'_>,
        trees: Vec<TreeArrays<'_>>,
        label_weight: Option<f64>,
    ) -> PyResult<Self> {
        let labels = trees.iter().filter_map(|tree| tree.3.as_ref());
        let n_labelled = labels.map(|labels| {
            labels
                .as_array()
                .iter()
                .filter(|&&label| label >= 0)
                .count()
        });
        let n_nodes = trees.iter().map(|tree| tree.0.get().0.len());
        let label_weight =
            label_weight.unwrap_or_else(|| markov::label_weight(n_labelled.sum(), n_nodes.sum()));
        let convert = |(topology, values, observed, labels): &TreeArrays<'_>| {
            let (tree, dimension) = (&topology.get().0, values.shape()[1]);
            let (values, observed) = (slice(values)?, optional_slice(observed)?);
            let labels = optional_slice(labels)?;
            run_here(py, || {
                let data = Observations::new(tree, values, dimension, observed)?.into_owned();
                match labels {
                    Some(labels) => data.with_labels(labels, label_weight),
                    None => Ok(data),
                }
            })
        };
        trees.iter().map(convert).collect::<PyResult<_>>().map(Self)
    }

    #[getter]
    fn n_observed(&self) -> usize {
        self.0.iter().map(Observations::n_observed).sum()
    }

    fn select(&self, py: Python<'_>, columns: Vec<usize>) -> PyResult<Self> {
        let selected = || self.0.iter().map(|data| data.select(&columns)).collect();
        run_here(py, selected).map(Self)
    }

    fn select_attributes(
        &self,
        py: Python<'_>,
        count: Option<usize>,
        settings: &MarkovSettings,
        threads: usize,
    ) -> PyResult<Vec<usize>> {
        run(py, threads, || {
            markov::select_attributes(&self.0, count, &settings.0)
        })
    }

    fn variance_floor(&self, py: Python<'_>, settings: &MarkovSettings) -> PyResult<Vec<f64>> {
        run_here(py, || markov::variance_floor(&self.0, &settings.0))
    }

    fn sample(&self, py: Python<'_>, settings: &MarkovSettings) -> PyResult<MarkovSample> {
        run_here(py, || Sample::new(&self.0, &settings.0)).map(MarkovSample)
    }
}

/// The subsample on which a fit starts.
#[pyclass(frozen, module = "treemorph._core")]
pub struct MarkovSample(Sample);

#[pymethods]
impl MarkovSample {
    fn values<'py>(&self, py: Python<'py>) -> Vector<'py> {
        PyArray1::from_vec(py, self.0.values())
    }

    fn standardisation(&self) -> Vec<(f64, f64)> {
        self.0.standardisation().to_vec()
    }

    fn start(
        &self,
        py: Python<'_>,
        data: &MarkovData,
        settings: &MarkovSettings,
        threads: usize,
    ) -> PyResult<MarkovModel> {
        run(py, threads, || self.0.start(&data.0, &settings.0)).map(MarkovModel)
    }
}

/// A model's parameters.
#[pyclass(frozen, module = "treemorph._core")]
pub struct MarkovModel(pub Model);

/// What a fit returns to Python: the model, its history, and whether it converged.
pub type Fitted = (MarkovModel, Vec<f64>, bool);

/// Hands a fit to Python.
pub fn fitted(fit: Fit) -> Fitted {
    (MarkovModel(fit.model), fit.history, fit.converged)
}

#[pymethods]
impl MarkovModel {
    /// Each class is its mean, its flattened covariance and its shape. Without `transition`, the
    /// model is a mixture.
    #[new]
    fn new(
        density: &str,
        classes: Vec<(Vec<f64>, Vec<f64>, Vec<f64>)>,
        root_prior: Vec<f64>,
        transition: Option<PyReadonlyArrayDyn<'_, f64>>,
    ) -> PyResult<Self> {
        let family: Family = density.parse().map_err(raise)?;
        let classes = (classes.into_iter())
            .map(|(mean, covariance, shape)| {
                family.density(Gaussian::new(mean, covariance)?, &shape)
            })
            .collect::<Result<_, _>>()
            .map_err(raise)?;
        let model = match optional_slice(&transition)? {
            Some(transition) => Model::new(classes, root_prior, transition.to_vec()),
            None => Model::mixture(classes, root_prior),
        };
        model.map(Self).map_err(raise)
    }

    #[getter]
    fn classes(&self) -> Vec<(&[f64], &[f64], Vec<f64>)> {
        (self.0.classes().iter())
            .map(|class| {
                (
                    class.core().mean(),
                    class.core().covariance(),
                    class.shape(),
                )
            })
            .collect()
    }

    #[getter]
    fn root_prior(&self) -> &[f64] {
        self.0.root_prior()
    }

    #[getter]
    fn transition(&self) -> &[f64] {
        self.0.transition()
    }

    #[getter]
    fn coupled(&self) -> bool {
        self.0.is_coupled()
    }

    fn marginal_densities<'py>(
        &self,
        py: Python<'py>,
        attribute: usize,
        values: PyReadonlyArray1<'_, f64>,
    ) -> PyResult<Vector<'py>> {
        let values = slice(&values)?;
        Ok(run_here(py, || self.0.marginal_densities(attribute, values))?.into_pyarray(py))
    }

    fn bic(&self, log_likelihood: f64, n_observed: usize) -> f64 {
        self.0.bic(log_likelihood, n_observed)
    }

    fn score(&self, py: Python<'_>, data: &MarkovData, threads: usize) -> PyResult<Vec<f64>> {
        data.each(py, threads, |data| self.0.score(data))
    }

    fn posteriors<'py>(
        &self,
        py: Python<'py>,
        data: &MarkovData,
        threads: usize,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let posteriors = data.each(py, threads, |data| self.0.posteriors(data))?;
        (posteriors.into_iter().zip(&data.0))
            .map(|(rows, data)| to_array(py, rows, &[data.len(), self.0.n_classes()]))
            .collect()
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        data: &MarkovData,
        viterbi: bool,
        threads: usize,
    ) -> PyResult<Vec<Bound<'py, PyArray1<u8>>>> {
        let decode = if viterbi {
            Model::viterbi
        } else {
            Model::predict
        };
        let labels = data.each(py, threads, |data| decode(&self.0, data))?;
        Ok((labels.into_iter().map(|labels| labels.into_pyarray(py))).collect())
    }

    fn sample<'py>(
        &self,
        py: Python<'py>,
        topology: &Topology,
        seed: u64,
    ) -> PyResult<(Vector<'py>, Bound<'py, PyArray1<u8>>)> {
        let (values, labels) = run(py, 1, || self.0.sample(&topology.0, seed))?;
        Ok((values.into_pyarray(py), labels.into_pyarray(py)))
    }

    fn expect(&self, py: Python<'_>, data: &MarkovData, threads: usize) -> PyResult<Vec<Vec<f64>>> {
        data.each(py, threads, |data| Ok(self.0.expect(data)?.0))
    }

    fn maximize(
        &self,
        statistics: Vec<f64>,
        floor: Vec<f64>,
        frozen: Vec<usize>,
    ) -> PyResult<Self> {
        let model = self.0.maximize(&Statistics(statistics), &floor, &frozen);
        model.map(Self).map_err(raise)
    }

    fn sorted(&self, pinned: Vec<usize>) -> Self {
        Self(self.0.sorted(&pinned))
    }

    /// EM from this model: from a mixture that only starts a fit, or else `as_given`.
    fn fit(
        &self,
        py: Python<'_>,
        data: &MarkovData,
        settings: &MarkovSettings,
        as_given: bool,
        threads: usize,
    ) -> PyResult<Fitted> {
        let fit = if as_given {
            markov::refine
        } else {
            markov::fit_from_mixture
        };
        run(py, threads, || fit(self.0.clone(), &data.0, &settings.0)).map(fitted)
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<MarkovSettings>()?;
    module.add_class::<MarkovData>()?;
    module.add_class::<MarkovSample>()?;
    module.add_class::<MarkovModel>()
}
