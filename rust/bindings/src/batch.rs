//! The whole job on many images, in one call without the GIL.

use numpy::prelude::*;
use numpy::{Element, PyArray1, PyReadonlyArray1, PyReadonlyArrayDyn, PyUntypedArray};
use pyo3::prelude::*;
use treemorph::attributes::Attributes;
use treemorph::batch::{self, Classes, Image, Kind, Labels, Nodes, Recipe};
use treemorph::{Pixel, Result};

use crate::arrays::{grid, optional_slice, slice, to_array, with_pixels};
use crate::markov::{Fitted, MarkovModel, MarkovSettings, fitted};
use crate::runtime::run;
use crate::tree::{Built, Topology, built};

/// An image, or a tree that is already built.
#[derive(FromPyObject)]
struct Source<'py> {
    /// The image's pixels, or the tree's levels.
    values: Bound<'py, PyUntypedArray>,
    connectivity: usize,
    valid: Option<PyReadonlyArrayDyn<'py, bool>>,
    spacing: Vec<f64>,
    scribbles: Option<PyReadonlyArrayDyn<'py, i8>>,
    topology: Option<Bound<'py, Topology>>,
    among: Option<PyReadonlyArray1<'py, bool>>,
    /// The image of a partition tree.
    grey: Option<PyReadonlyArrayDyn<'py, f64>>,
}

/// A new tree, whose levels' type is forgotten until they reach NumPy.
type NewTree = Box<dyn for<'py> FnOnce(Python<'py>) -> PyResult<Built<'py>> + Send>;
type Job<'a> = Box<dyn FnOnce(Kind, &Recipe) -> Result<(Option<NewTree>, Nodes)> + Send + 'a>;

/// A source's values, borrowed for as long as the batch runs. One batch may mix dtypes.
trait Borrowed {
    fn job<'a>(&'a self, source: &'a Source) -> PyResult<Job<'a>>;
}

impl<T: Pixel + Element> Borrowed for PyReadonlyArrayDyn<'_, T> {
    fn job<'a>(&'a self, source: &'a Source) -> PyResult<Job<'a>> {
        let (values, spacing) = (slice(self)?, source.spacing.as_slice());
        let scribbles = optional_slice(&source.scribbles)?;
        if let Some(topology) = &source.topology {
            let tree = &topology.get().0;
            let (among, grey) = (
                optional_slice(&source.among)?,
                optional_slice(&source.grey)?,
            );
            return Ok(Box::new(move |_, recipe| {
                let mut attributes = Attributes::new(tree, values)?.with_spacing(spacing)?;
                if let Some(grey) = grey {
                    attributes = attributes.with_image(grey)?;
                }
                Ok((None, recipe.nodes(tree, attributes, among, scribbles)?))
            }));
        }
        let image = Image {
            pixels: values,
            grid: grid(self.shape(), source.connectivity)?,
            valid: optional_slice(&source.valid)?,
            spacing: Some(spacing),
            scribbles,
        };
        Ok(Box::new(move |kind, recipe| {
            let (hierarchy, nodes) = image.nodes(kind, recipe)?;
            let tree: NewTree = Box::new(|py| built(py, hierarchy));
            Ok((Some(tree), nodes))
        }))
    }
}

fn borrow<'py>(values: &Bound<'py, PyUntypedArray>) -> PyResult<Box<dyn Borrowed + 'py>> {
    fn as_type_of<'py, T: Pixel + Element>(
        _: &[T],
        values: &Bound<'py, PyUntypedArray>,
    ) -> PyResult<Box<dyn Borrowed + 'py>> {
        Ok(Box::new(values.extract::<PyReadonlyArrayDyn<T>>()?))
    }
    with_pixels!(values, |pixels| as_type_of(pixels, values))
}

/// What became of one source: its labels, or why it has none.
#[derive(IntoPyObject)]
#[allow(clippy::large_enum_variant, reason = "nearly all are the large one")]
enum Outcome<'py> {
    Failed(String),
    Done {
        built: Option<Built<'py>>,
        parent: Bound<'py, PyArray1<u32>>,
        original: Bound<'py, PyArray1<u32>>,
        features: Bound<'py, PyAny>,
        observed: Bound<'py, PyArray1<bool>>,
        known: Bound<'py, PyArray1<i32>>,
        labels: Option<Painted<'py>>,
    },
}

/// The fit, if there was one, and the classes of nodes and of pixels.
type Painted<'py> = (Option<Fitted>, Bound<'py, PyArray1<u8>>, Bound<'py, PyAny>);

fn outcome(
    py: Python<'_>,
    (tree, nodes, labels): (Option<NewTree>, Nodes, Option<Labels>),
) -> PyResult<Outcome<'_>> {
    let pruned = &nodes.pruned.tree;
    let paint = |labels: Labels| {
        let image = to_array(py, labels.pixels, pruned.grid().shape())?;
        PyResult::Ok((labels.fit.map(fitted), labels.nodes.into_pyarray(py), image))
    };
    Ok(Outcome::Done {
        built: tree.map(|tree| tree(py)).transpose()?,
        labels: labels.map(paint).transpose()?,
        parent: pruned.parent().to_pyarray(py),
        features: to_array(
            py,
            nodes.features.values,
            &[pruned.len(), nodes.features.width],
        )?,
        original: nodes.pruned.original.into_pyarray(py),
        observed: nodes.observed.into_pyarray(py),
        known: nodes.known.into_pyarray(py),
    })
}

/// The Python class of the same fields.
#[derive(FromPyObject)]
struct Choices {
    tree: String,
    attributes: Vec<String>,
    min_area: Option<f64>,
    max_area: Option<f64>,
    min_height: f64,
}

/// Applies `model` to its `columns`, or fits one to each source by `settings`. With neither, it only measures.
#[pyfunction]
fn classify<'py>(
    py: Python<'py>,
    sources: Vec<Source<'py>>,
    choices: Choices,
    settings: Option<&MarkovSettings>,
    model: Option<&MarkovModel>,
    columns: Option<Vec<usize>>,
    threads: usize,
) -> PyResult<Vec<Outcome<'py>>> {
    let kind = match choices.tree.as_str() {
        "min" => Kind::Min,
        "shapes" => Kind::Shapes,
        _ => Kind::Max,
    };
    let recipe = Recipe {
        attributes: choices.attributes,
        min_area: choices.min_area,
        max_area: choices.max_area.unwrap_or(f64::INFINITY),
        min_height: choices.min_height,
    };
    let classes = match (model, columns) {
        (Some(model), Some(columns)) => Some(Classes::ApplyToColumns(model.0.clone(), columns)),
        (Some(model), None) => Some(Classes::Apply(model.0.clone())),
        (None, _) => settings.map(|settings| Classes::Fit(settings.0.clone())),
    };
    let borrowed = sources.iter().map(|source| borrow(&source.values));
    let borrowed: Vec<_> = borrowed.collect::<PyResult<_>>()?;
    let jobs = (borrowed.iter().zip(&sources)).map(|(values, source)| values.job(source));
    let jobs: Vec<Job> = jobs.collect::<PyResult<_>>()?;
    let results = run(py, threads, || {
        Ok(batch::each(jobs, |job| {
            let (tree, nodes) = job(kind, &recipe)?;
            let labels = classes.as_ref().map(|classes| classes.label(&nodes));
            Ok((tree, nodes, labels.transpose()?))
        }))
    })?;
    (results.into_iter())
        .map(|result| match result {
            Ok(done) => outcome(py, done),
            Err(error) => Ok(Outcome::Failed(error.to_string())),
        })
        .collect()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(classify, module)?)
}
