//! Region merging. Every image comes with a last axis of channels.

use numpy::prelude::*;
use numpy::{
    Element, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3, PyReadonlyArrayDyn,
    PyUntypedArray,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use treemorph::gaussian::Gaussian;
use treemorph::merge::{
    self, Examples, FEATURES, Image, LearnedMerger, Mixture, Network, Order, PaperMerger,
    Partition, RegionModel, Sequence, Stage, Until,
};
use treemorph::{Grid, Pixel, Result};

use crate::arrays::{Array, banded_grid, optional_slice, slice, to_array, with_pixels};
use crate::runtime::{raise, run, run_here};
use crate::tree::{Built, built};

/// A region's number at each pixel, and the painted image if it was asked for.
type Simplified<'py> = (Array<'py>, Option<Array<'py>>);
type Job<'a, R> = &'a (dyn Fn(&Image) -> Result<R> + Sync);

/// Pixels, the valid ones, the connectivity, and the number of threads to use on them.
#[derive(FromPyObject)]
struct Input<'py>(
    Bound<'py, PyUntypedArray>,
    Option<PyReadonlyArrayDyn<'py, bool>>,
    usize,
    usize,
);

impl<'py> Input<'py> {
    fn layout(&self) -> PyResult<(Grid, usize)> {
        banded_grid(self.0.shape(), self.2)
    }

    fn run<R: Send>(&self, job: Job<R>) -> PyResult<R> {
        let mut result = None;
        self.open(&mut |image| {
            result = Some(job(image)?);
            Ok(())
        })?;
        Ok(result.expect("the job has succeeded"))
    }

    /// Takes a trait object, so that the dispatch on dtype compiles once.
    fn open(&self, job: &mut (dyn FnMut(&Image) -> Result<()> + Send)) -> PyResult<()> {
        let ((grid, channels), valid) = (self.layout()?, optional_slice(&self.1)?);
        // Waking a worker would add much to the time of a small image.
        let is_small = grid.size() <= merge::SERIAL_PIXELS && channels <= 4;
        with_pixels!(self.0, |pixels| {
            let mut job = || job(&Image::new(pixels, grid, channels, valid)?);
            if is_small {
                run_here(self.0.py(), &mut job)
            } else {
                run(self.0.py(), self.3, &mut job)
            }
        })
    }

    fn simplify(
        &self,
        job: Job<Partition>,
        paint: Option<RegionModel>,
    ) -> PyResult<Simplified<'py>> {
        let partition = self.run(job)?;
        let painted = match paint {
            Some(model) => {
                Some(with_pixels!(self.0, |pixels| self.paint(pixels, &partition, model))?)
            }
            None => None,
        };
        let labels = to_array(
            self.0.py(),
            partition.into_labels(),
            self.layout()?.0.shape(),
        )?;
        Ok((labels, painted))
    }

    fn paint<T: Pixel + Element>(
        &self,
        pixels: &[T],
        partition: &Partition,
        model: RegionModel,
    ) -> PyResult<Array<'py>> {
        let mut painted = pixels.to_vec();
        self.open(&mut |image| merge::paint(&mut painted, image, partition, model))?;
        to_array(self.0.py(), painted, self.0.shape())
    }
}

fn region_model(median: bool) -> RegionModel {
    if median {
        RegionModel::Median
    } else {
        RegionModel::Mean
    }
}

/// Weights, means and covariances.
type Components<'py> = (
    PyReadonlyArray1<'py, f64>,
    PyReadonlyArray2<'py, f64>,
    PyReadonlyArray3<'py, f64>,
);

fn mixture((weights, means, covariances): Components) -> PyResult<Mixture> {
    let (means, covariances) = (means.as_array(), covariances.as_array());
    let gaussians = means
        .outer_iter()
        .zip(covariances.outer_iter())
        .map(|(mean, covariance)| {
            Gaussian::new(mean.to_vec(), covariance.iter().copied().collect())
        });
    let components = slice(&weights)?
        .iter()
        .zip(gaussians)
        .map(|(&weight, gaussian)| Ok((weight, gaussian?)));
    components
        .collect::<Result<_>>()
        .and_then(Mixture::new)
        .map_err(raise)
}

fn network<const N: usize>(units: PyReadonlyArray2<f32>) -> PyResult<Network<N>> {
    Network::new(slice(&units)?).map_err(raise)
}

enum Fitted {
    Learned(LearnedMerger),
    Paper(PaperMerger),
}

/// The fitted operator behind `treemorph.RegionMerger`.
#[pyclass(frozen, module = "treemorph._core")]
struct Merger(Fitted);

impl Merger {
    fn merge(&self, image: &Image, until: Until) -> Result<Sequence> {
        match &self.0 {
            Fitted::Learned(merger) => merger.merge(image, until),
            Fitted::Paper(merger) => merger.merge(image, until),
        }
    }
}

#[pymethods]
impl Merger {
    #[classattr]
    const FEATURES: usize = FEATURES;

    #[staticmethod]
    fn learned(
        local: PyReadonlyArray2<f32>,
        early: PyReadonlyArray2<f32>,
        committee: Vec<PyReadonlyArray2<f32>>,
        late: PyReadonlyArray2<f32>,
        object: Option<PyReadonlyArray2<f32>>,
        min_area: Option<usize>,
    ) -> PyResult<Self> {
        Ok(Self(Fitted::Learned(LearnedMerger {
            local: network(local)?,
            early: network(early)?,
            committee: committee
                .into_iter()
                .map(network)
                .collect::<PyResult<_>>()?,
            late: network(late)?,
            object: object.map(network).transpose()?,
            min_area,
        })))
    }

    #[staticmethod]
    fn paper(
        same: Components,
        different: Components,
        prior_log_odds: f64,
        median: bool,
        min_area: Option<usize>,
    ) -> PyResult<Self> {
        Ok(Self(Fitted::Paper(PaperMerger {
            same: mixture(same)?,
            different: mixture(different)?,
            prior_log_odds,
            model: region_model(median),
            min_area,
        })))
    }

    fn simplify<'py>(
        &self,
        input: Input<'py>,
        regions: Option<usize>,
        paint: bool,
        median: bool,
    ) -> PyResult<Simplified<'py>> {
        let job = |image: &Image| match regions {
            Some(regions) => Ok(self.merge(image, Until::Root)?.cut(regions)),
            None => Ok(self.merge(image, Until::Rejection)?.result()),
        };
        input.simplify(&job, paint.then_some(region_model(median)))
    }

    fn tree<'py>(&self, input: Input<'py>) -> PyResult<Built<'py>> {
        let hierarchy = input.run(&|image| Ok(self.merge(image, Until::Root)?.posterior_tree()))?;
        built(input.0.py(), hierarchy)
    }

    fn examples<'py>(
        &self,
        input: Input<'py>,
        annotations: PyReadonlyArrayDyn<u32>,
        stage: &str,
    ) -> PyResult<[Array<'py>; 3]> {
        let (merger, stage) = match (&self.0, stage) {
            (Fitted::Learned(merger), "local") => (merger, Stage::Local),
            (Fitted::Learned(merger), "early") => (merger, Stage::Early),
            (Fitted::Learned(merger), "late") => (merger, Stage::Late),
            _ => return Err(PyValueError::new_err("this merger has no such stage")),
        };
        let annotations = slice(&annotations)?;
        columns(
            input.0.py(),
            input.run(&|image| merger.examples(image, annotations, stage))?,
        )
    }
}

fn columns<const N: usize>(py: Python<'_>, examples: Examples<N>) -> PyResult<[Array<'_>; 3]> {
    let count = examples.targets.len();
    Ok([
        to_array(py, examples.features.into_flattened(), &[count, N])?,
        to_array(py, examples.targets, &[count])?,
        to_array(py, examples.weights, &[count])?,
    ])
}

#[pyfunction]
fn appearance_examples<'py>(
    input: Input<'py>,
    mask: PyReadonlyArrayDyn<bool>,
    min_area: Option<usize>,
) -> PyResult<[Array<'py>; 3]> {
    let mask = slice(&mask)?;
    columns(
        input.0.py(),
        input.run(&|image| merge::appearance_examples(image, mask, min_area))?,
    )
}

#[pyfunction]
fn window_pairs<'py>(
    input: Input<'py>,
    annotations: PyReadonlyArrayDyn<u32>,
    window: f64,
    median: bool,
    min_area: Option<usize>,
) -> PyResult<(Array<'py>, Array<'py>)> {
    let (annotations, model) = (slice(&annotations)?, region_model(median));
    let (differences, together) =
        input.run(&|image| merge::window_pairs(image, annotations, window, model, min_area))?;
    let (py, count) = (input.0.py(), together.len());
    Ok((
        to_array(py, differences, &[count, input.layout()?.1])?,
        to_array(py, together, &[count])?,
    ))
}

#[pyfunction]
fn binary_partition_tree(input: Input<'_>, per_contour: bool) -> PyResult<Built<'_>> {
    let order = if per_contour {
        Order::MumfordShah
    } else {
        Order::Ward
    };
    built(
        input.0.py(),
        input.run(&|image| merge::binary_partition_tree(image, order))?,
    )
}

#[pyfunction]
fn area_merge(input: Input<'_>, area: usize, paint: bool) -> PyResult<Simplified<'_>> {
    input.simplify(
        &|image| merge::area_merge(image, area),
        paint.then_some(RegionModel::Mean),
    )
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Merger>()?;
    module.add_function(wrap_pyfunction!(appearance_examples, module)?)?;
    module.add_function(wrap_pyfunction!(area_merge, module)?)?;
    module.add_function(wrap_pyfunction!(binary_partition_tree, module)?)?;
    module.add_function(wrap_pyfunction!(window_pairs, module)?)
}
