//! `treemorph._core`: conversions between Python and the core crate, and nothing else.

#[cfg(target_os = "linux")]
mod allocator;
mod arrays;
mod attributes;
mod batch;
mod filter;
mod hierarchies;
mod markov;
mod merge;
mod runtime;
mod sources;
mod tree;
mod vessels;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("MAX_CLASSES", treemorph::markov::MAX_CLASSES)?;
    module.add("MAX_PIXELS", treemorph::Grid::MAX_PIXELS)?;
    module.add("NO_NODE", treemorph::NO_NODE)?;
    tree::register(module)?;
    attributes::register(module)?;
    filter::register(module)?;
    hierarchies::register(module)?;
    markov::register(module)?;
    merge::register(module)?;
    batch::register(module)?;
    vessels::register(module)?;
    sources::register(module)?;
    // The module is private, so it needs no list of public names.
    module.delattr("__all__")
}
