//! Attributes by name, and the primitives that make new ones.

use numpy::{PyReadonlyArray1, PyReadonlyArrayDyn, PyUntypedArray};
use pyo3::prelude::*;
use treemorph::attributes::{self, Attributes, Extreme};

use crate::arrays::{optional_slice, slice, to_array, with_pixels};
use crate::runtime::{run_here, run_sized};
use crate::tree::Topology;

#[pyfunction]
fn attribute_names(ndim: usize) -> Vec<&'static str> {
    attributes::names(ndim)
}

/// One `(nodes, width)` array per name. `pruned` is a tree made from `full`, with its nodes' numbers there.
#[pyfunction]
fn measure<'py>(
    full: &Topology,
    level: &Bound<'py, PyUntypedArray>,
    pruned: Option<(Bound<'py, Topology>, PyReadonlyArray1<'py, u32>)>,
    image: Option<PyReadonlyArrayDyn<'py, f64>>,
    spacing: Vec<f64>,
    names: Vec<String>,
    threads: usize,
) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let (py, image) = (level.py(), optional_slice(&image)?);
    let pruned = match &pruned {
        Some((tree, original)) => Some((&tree.get().0, slice(original)?)),
        None => None,
    };
    let measure = |attributes: Attributes| {
        let mut attributes = attributes.with_spacing(&spacing)?;
        if let Some((tree, original)) = pruned {
            attributes = attributes.restricted(tree, original)?;
        }
        if let Some(image) = image {
            attributes = attributes.with_image(image)?;
        }
        names
            .iter()
            .map(|name| attributes.get(name))
            .collect::<Result<Vec<_>, _>>()
    };
    let columns = with_pixels!(level, |level| {
        run_sized(py, threads, full.0.grid().size() * names.len(), || {
            measure(Attributes::new(&full.0, level)?)
        })
    })?;
    (columns.into_iter())
        .map(|column| {
            let shape = [column.values.len() / column.width, column.width];
            to_array(py, column.values, &shape)
        })
        .collect()
}

/// The sum, the mean, or else the variance, of `band` over each node.
#[pyfunction]
fn accumulate_moment<'py>(
    tree: &Topology,
    band: &Bound<'py, PyUntypedArray>,
    statistic: &str,
) -> PyResult<Bound<'py, PyAny>> {
    let values = with_pixels!(band, |pixels| {
        run_here(band.py(), || match statistic {
            "sum" => attributes::accumulate_sum(&tree.0, pixels),
            "mean" => attributes::accumulate_mean(&tree.0, pixels),
            _ => attributes::accumulate_variance(&tree.0, pixels),
        })
    })?;
    to_array(band.py(), values, &[tree.0.len()])
}

/// The extreme of `values` over each node's "pixels", its "branch", or else its ancestors.
#[pyfunction]
fn extreme<'py>(
    tree: &Topology,
    values: &Bound<'py, PyUntypedArray>,
    over: &str,
    largest: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, which) = (
        values.py(),
        if largest { Extreme::Max } else { Extreme::Min },
    );
    with_pixels!(values, |values| {
        let extremes = run_here(py, || match over {
            "pixels" => attributes::accumulate_extreme(&tree.0, values, which),
            "branch" => which.of_branches(&tree.0, values.to_vec()),
            _ => attributes::propagate_extreme(&tree.0, values.to_vec(), which),
        })?;
        to_array(py, extremes, &[tree.0.len()])
    })
}

/// The sum of `values` over each node's branch if `upward`, or else over its ancestors.
#[pyfunction]
fn node_sums<'py>(
    tree: &Topology,
    values: PyReadonlyArray1<'py, f64>,
    upward: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, values, add) = (values.py(), slice(&values)?.to_vec(), |one, other| {
        one + other
    });
    let sums = run_here(py, || {
        if upward {
            attributes::accumulate(&tree.0, values, add)
        } else {
            attributes::propagate(&tree.0, values, add)
        }
    })?;
    to_array(py, sums, &[tree.0.len()])
}

#[pyfunction]
fn dominant_heads<'py>(
    tree: &Topology,
    weight: PyReadonlyArray1<'py, f64>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, weight) = (weight.py(), slice(&weight)?);
    to_array(
        py,
        run_here(py, || attributes::dominant_heads(&tree.0, weight))?,
        &[tree.0.len()],
    )
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(attribute_names, module)?)?;
    module.add_function(wrap_pyfunction!(measure, module)?)?;
    module.add_function(wrap_pyfunction!(accumulate_moment, module)?)?;
    module.add_function(wrap_pyfunction!(extreme, module)?)?;
    module.add_function(wrap_pyfunction!(node_sums, module)?)?;
    module.add_function(wrap_pyfunction!(dominant_heads, module)?)
}
