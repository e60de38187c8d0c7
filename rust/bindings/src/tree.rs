//! A tree's topology as a Python object.

use numpy::ndarray::ArrayView1;
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyReadonlyArray1, PyReadonlyArrayDyn, PyUntypedArray};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use treemorph::build::{max_tree, min_tree};
use treemorph::{Hierarchy, Tree};

use crate::arrays::{grid, optional_slice, slice, to_array, with_pixels};
use crate::runtime::{run_here, run_sized};

/// The immutable topology behind `treemorph.Tree`.
#[pyclass(frozen, module = "treemorph._core")]
pub struct Topology(pub Tree);

/// What a builder returns to Python: a topology and its levels.
pub type Built<'py> = (Topology, Bound<'py, PyAny>);

/// Hands a hierarchy to Python.
pub fn built<T: Element>(py: Python<'_>, hierarchy: Hierarchy<T>) -> PyResult<Built<'_>> {
    let shape = [hierarchy.tree.len()];
    Ok((
        Topology(hierarchy.tree),
        to_array(py, hierarchy.level, &shape)?,
    ))
}

/// A read-only view of one of the tree's arrays, which keeps the tree alive.
fn view<'py>(
    owner: &Bound<'py, Topology>,
    array: fn(&Tree) -> &[u32],
) -> PyResult<Bound<'py, PyArray1<u32>>> {
    let values = ArrayView1::from(array(&owner.get().0));
    // SAFETY: the class is frozen, so the buffer never moves while `owner` lives.
    let view = unsafe { PyArray1::borrow_from_array(&values, owner.clone().into_any()) };
    // NumPy won't set the flag again, since the array's base offers no writable buffer.
    // Not `make_nonwriteable`: its exclusive borrow fails while another thread reads the array.
    let flags = view.getattr(intern!(owner.py(), "flags"))?;
    flags.setattr(intern!(owner.py(), "writeable"), false)?;
    Ok(view)
}

#[pymethods]
impl Topology {
    #[new]
    fn new(
        py: Python<'_>,
        parent: PyReadonlyArray1<'_, u32>,
        node_map: PyReadonlyArrayDyn<'_, u32>,
        connectivity: usize,
        in_pieces: bool,
    ) -> PyResult<Self> {
        let grid = grid(node_map.shape(), connectivity)?;
        let (parent, node_map) = (slice(&parent)?.to_vec(), slice(&node_map)?.to_vec());
        run_here(py, || Tree::new(parent, node_map, grid, in_pieces)).map(Self)
    }

    #[getter]
    fn parent<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyArray1<u32>>> {
        view(this, Tree::parent)
    }

    #[getter]
    fn node_map<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        Ok(view(this, Tree::node_map)?
            .reshape(this.get().0.grid().shape())?
            .into_any())
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.grid().shape())
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    #[getter]
    fn connectivity(&self) -> usize {
        self.0.grid().connectivity()
    }

    #[getter]
    fn has_invalid(&self) -> bool {
        self.0.has_invalid()
    }

    #[getter]
    fn in_pieces(&self) -> bool {
        self.0.in_pieces()
    }
}

/// The max-tree if `bright_leaves`, or else the min-tree.
#[pyfunction]
fn component_tree<'py>(
    image: &Bound<'py, PyUntypedArray>,
    connectivity: usize,
    valid: Option<PyReadonlyArrayDyn<'py, bool>>,
    bright_leaves: bool,
    threads: usize,
) -> PyResult<Built<'py>> {
    let (py, grid) = (image.py(), grid(image.shape(), connectivity)?);
    let valid = optional_slice(&valid)?;
    with_pixels!(image, |pixels| {
        let build = if bright_leaves { max_tree } else { min_tree };
        built(
            py,
            run_sized(py, threads, grid.size(), || build(pixels, grid, valid))?,
        )
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(component_tree, module)?)?;
    module.add_class::<Topology>()
}
