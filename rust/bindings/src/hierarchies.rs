//! The builders of every tree but the max-tree and min-tree of an image.

use numpy::prelude::*;
use numpy::{PyReadonlyArray1, PyReadonlyArrayDyn, PyUntypedArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use treemorph::build::{self, Graph, Metric};

use crate::arrays::{banded_grid, grid, optional_slice, slice, with_pixels};
use crate::runtime::run_sized;
use crate::tree::{Built, built};

#[pyfunction]
fn quadtree<'py>(
    image: &Bound<'py, PyUntypedArray>,
    valid: Option<PyReadonlyArrayDyn<'py, bool>>,
    connectivity: usize,
) -> PyResult<Built<'py>> {
    let (py, grid, valid) = (
        image.py(),
        grid(image.shape(), connectivity)?,
        optional_slice(&valid)?,
    );
    built(
        py,
        with_pixels!(image, |pixels| run_sized(py, 1, grid.size(), || {
            build::quadtree(pixels, grid, valid)
        }))?,
    )
}

#[pyfunction]
fn tree_of_shapes<'py>(
    image: &Bound<'py, PyUntypedArray>,
    valid: Option<PyReadonlyArrayDyn<'py, bool>>,
    connectivity: usize,
    threads: usize,
) -> PyResult<Built<'py>> {
    let (py, grid, valid) = (
        image.py(),
        grid(image.shape(), connectivity)?,
        optional_slice(&valid)?,
    );
    with_pixels!(image, |pixels| built(
        py,
        run_sized(py, threads, grid.size(), || build::tree_of_shapes(
            pixels, grid, valid
        ))?
    ))
}

/// The last axis of `image` holds the bands.
#[pyfunction]
fn alpha_tree<'py>(
    image: &Bound<'py, PyUntypedArray>,
    valid: Option<PyReadonlyArrayDyn<'py, bool>>,
    connectivity: usize,
    metric: &str,
    threads: usize,
) -> PyResult<Built<'py>> {
    let metric = match metric {
        "euclidean" => Metric::Euclidean,
        "manhattan" => Metric::Manhattan,
        "chebyshev" => Metric::Chebyshev,
        _ => return Err(PyValueError::new_err("unknown `metric`")),
    };
    let (grid, bands) = banded_grid(image.shape(), connectivity)?;
    let (py, valid) = (image.py(), optional_slice(&valid)?);
    built(
        py,
        with_pixels!(image, |pixels| run_sized(py, threads, pixels.len(), || {
            build::alpha_tree(pixels, bands, grid, valid, metric)
        }))?,
    )
}

#[pyfunction]
fn graph_tree<'py>(
    starts: PyReadonlyArray1<'py, u32>,
    neighbours: PyReadonlyArray1<'py, u32>,
    values: &Bound<'py, PyUntypedArray>,
    valid: Option<PyReadonlyArrayDyn<'py, bool>>,
    bright: bool,
    threads: usize,
) -> PyResult<Built<'py>> {
    let (py, grid, valid) = (
        values.py(),
        grid(values.shape(), values.ndim())?,
        optional_slice(&valid)?,
    );
    let (starts, neighbours) = (slice(&starts)?, slice(&neighbours)?);
    with_pixels!(values, |values| {
        let builder = if bright {
            build::graph_max_tree
        } else {
            build::graph_min_tree
        };
        built(
            py,
            run_sized(py, threads, grid.size() + neighbours.len() / 4, || {
                builder(Graph::new(starts, neighbours)?, values, grid, valid)
            })?,
        )
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(quadtree, module)?)?;
    module.add_function(wrap_pyfunction!(tree_of_shapes, module)?)?;
    module.add_function(wrap_pyfunction!(alpha_tree, module)?)?;
    module.add_function(wrap_pyfunction!(graph_tree, module)?)
}
