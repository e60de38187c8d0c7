//! Pruning, reconstruction and the area filters.

use numpy::prelude::*;
use numpy::{Element, PyArray1, PyReadonlyArray1, PyReadonlyArrayDyn, PyUntypedArray};
use pyo3::prelude::*;
use treemorph::attributes::Extreme;
use treemorph::filter::{self, Rule};

use crate::arrays::{grid, optional_slice, slice, to_array, with_pixels};
use crate::runtime::{run_here, run_sized};
use crate::tree::Topology;

/// The induced tree, and each of its nodes' old number.
#[pyfunction]
fn prune<'py>(
    tree: &Topology,
    keep: PyReadonlyArray1<'py, bool>,
    threads: usize,
) -> PyResult<(Topology, Bound<'py, PyArray1<u32>>)> {
    let (py, keep) = (keep.py(), slice(&keep)?);
    let pruned = run_sized(py, threads, tree.0.grid().size(), || {
        filter::prune(&tree.0, keep)
    })?;
    Ok((
        Topology(pruned.tree),
        PyArray1::from_vec(py, pruned.original),
    ))
}

/// Paints `values` into `image`. Only bits are copied, so both come as unsigned integers.
#[pyfunction]
fn reconstruct(
    tree: &Topology,
    values: &Bound<'_, PyAny>,
    keep: Option<PyReadonlyArray1<'_, bool>>,
    fill: u64,
    image: &Bound<'_, PyUntypedArray>,
    threads: usize,
) -> PyResult<()> {
    fn paint<V: Element + Copy>(
        (tree, keep, threads): (&Topology, Option<&[bool]>, usize),
        [values, image]: [&Bound<'_, PyAny>; 2],
        fill: V,
    ) -> PyResult<()> {
        let (py, values) = (values.py(), values.cast::<PyArray1<V>>()?.try_readonly()?);
        let mut image = image.cast::<PyArray1<V>>()?.try_readwrite()?;
        let (values, image) = (slice(&values)?, image.as_slice_mut()?);
        run_sized(py, threads, image.len(), || {
            filter::reconstruct_into(&tree.0, values, keep, fill, image)
        })
    }
    let (job, arrays) = (
        (tree, optional_slice(&keep)?, threads),
        [values, image.as_any()],
    );
    match image.dtype().itemsize() {
        1 => paint(job, arrays, fill as u8),
        2 => paint(job, arrays, fill as u16),
        4 => paint(job, arrays, fill as u32),
        _ => paint(job, arrays, fill),
    }
}

/// The nodes that stay under the "min", the "max", or else the Viterbi rule.
#[pyfunction]
fn apply_rule<'py>(
    tree: &Topology,
    keep: PyReadonlyArray1<'py, bool>,
    rule: &str,
) -> PyResult<Bound<'py, PyAny>> {
    let rule = match rule {
        "min" => Rule::Min,
        "max" => Rule::Max,
        _ => Rule::Viterbi,
    };
    let (py, keep) = (keep.py(), slice(&keep)?);
    to_array(
        py,
        run_here(py, || rule.apply(&tree.0, keep))?,
        &[keep.len()],
    )
}

#[pyfunction]
fn subtractive_levels<'py>(
    tree: &Topology,
    level: &Bound<'py, PyUntypedArray>,
    keep: PyReadonlyArray1<'py, bool>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, keep) = (level.py(), slice(&keep)?);
    with_pixels!(level, |level| {
        to_array(
            py,
            run_here(py, || filter::subtractive_levels(&tree.0, level, keep))?,
            &[keep.len()],
        )
    })
}

/// The h-maxima of a max-tree if `bright`, or else the h-minima of a min-tree.
#[pyfunction]
fn deep_extrema<'py>(
    tree: &Topology,
    level: &Bound<'py, PyUntypedArray>,
    bright: bool,
    h: f64,
) -> PyResult<Bound<'py, PyArray1<bool>>> {
    let (py, which) = (level.py(), if bright { Extreme::Max } else { Extreme::Min });
    let flags = with_pixels!(level, |level| run_here(py, || filter::deep_extrema(
        &tree.0, level, which, h
    )))?;
    Ok(flags.into_pyarray(py))
}

/// The area opening if `bright`, or else the closing.
#[pyfunction]
fn area_filter<'py>(
    image: &Bound<'py, PyUntypedArray>,
    connectivity: usize,
    valid: Option<PyReadonlyArrayDyn<'py, bool>>,
    min_area: u64,
    bright: bool,
    threads: usize,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, grid) = (image.py(), grid(image.shape(), connectivity)?);
    let valid = optional_slice(&valid)?;
    with_pixels!(image, |pixels| {
        let apply = if bright {
            filter::area_opening
        } else {
            filter::area_closing
        };
        let filtered = run_sized(py, threads, grid.size(), || {
            apply(pixels, grid, valid, min_area)
        })?;
        to_array(py, filtered, grid.shape())
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(prune, module)?)?;
    module.add_function(wrap_pyfunction!(reconstruct, module)?)?;
    module.add_function(wrap_pyfunction!(apply_rule, module)?)?;
    module.add_function(wrap_pyfunction!(subtractive_levels, module)?)?;
    module.add_function(wrap_pyfunction!(deep_extrema, module)?)?;
    module.add_function(wrap_pyfunction!(area_filter, module)?)
}
