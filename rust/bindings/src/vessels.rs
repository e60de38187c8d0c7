//! The pixel work of retinal vessel segmentation.

use numpy::prelude::*;
use numpy::{Element, PyReadonlyArray2};
use pyo3::prelude::*;
use treemorph::raster::{self, Interpolation};
use treemorph::vessels;

use crate::arrays::{Array, slice, to_array};
use crate::runtime::{run, run_here};

fn plane<'a, T: Element>(array: &'a PyReadonlyArray2<'_, T>) -> PyResult<(&'a [T], [usize; 2])> {
    Ok((slice(array)?, [array.shape()[0], array.shape()[1]]))
}

#[pyfunction]
fn resize_plane<'py>(
    py: Python<'py>,
    image: PyReadonlyArray2<'py, f32>,
    target: [usize; 2],
    threads: usize,
) -> PyResult<Array<'py>> {
    let (image, shape) = plane(&image)?;
    let resized = run(py, threads, || {
        raster::resize(image, shape, target, Interpolation::Lanczos)
    })?;
    to_array(py, resized, &target)
}

#[pyfunction]
fn field_of_view<'py>(
    py: Python<'py>,
    brightness: PyReadonlyArray2<'py, f32>,
    threads: usize,
) -> PyResult<Option<Array<'py>>> {
    let (brightness, shape) = plane(&brightness)?;
    let field = run(py, threads, || vessels::field_of_view(brightness, shape))?;
    field.map(|field| to_array(py, field, &shape)).transpose()
}

#[pyfunction]
fn enhance_vessels<'py>(
    py: Python<'py>,
    green: PyReadonlyArray2<'py, f32>,
    valid: PyReadonlyArray2<'py, bool>,
    bright: bool,
    paper: bool,
    threads: usize,
) -> PyResult<Array<'py>> {
    let ((green, shape), valid) = (plane(&green)?, slice(&valid)?);
    let enhance = if paper {
        vessels::top_hat
    } else {
        vessels::evidence
    };
    let enhanced = run(py, threads, || enhance(green, valid, shape, bright))?;
    to_array(py, enhanced, &shape)
}

#[pyfunction]
fn fill_holes<'py>(
    py: Python<'py>,
    mask: PyReadonlyArray2<'py, bool>,
    area: usize,
) -> PyResult<Array<'py>> {
    let (mask, shape) = plane(&mask)?;
    to_array(
        py,
        run_here(py, || raster::fill_holes(mask, shape, area))?,
        &shape,
    )
}

/// One row per segment: the row and column of each end, length, width and tortuosity.
#[pyfunction]
fn vessel_segments<'py>(
    py: Python<'py>,
    mask: PyReadonlyArray2<'py, bool>,
    skeleton: PyReadonlyArray2<'py, bool>,
    threads: usize,
) -> PyResult<Array<'py>> {
    let ((mask, shape), skeleton) = (plane(&mask)?, slice(&skeleton)?);
    let segments = run(py, threads, || {
        vessels::segments(&raster::distance_transform(mask, shape)?, skeleton, shape)
    })?;
    let rows = segments.iter().flat_map(|segment| {
        let ends = segment.ends.into_iter().flatten().map(f64::from);
        ends.chain([segment.length, segment.width, segment.tortuosity])
    });
    to_array(py, rows.collect(), &[segments.len(), 7])
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("FIELD_DIAMETER", vessels::FIELD_DIAMETER)?;
    module.add_function(wrap_pyfunction!(resize_plane, module)?)?;
    module.add_function(wrap_pyfunction!(field_of_view, module)?)?;
    module.add_function(wrap_pyfunction!(enhance_vessels, module)?)?;
    module.add_function(wrap_pyfunction!(fill_holes, module)?)?;
    module.add_function(wrap_pyfunction!(vessel_segments, module)?)
}
