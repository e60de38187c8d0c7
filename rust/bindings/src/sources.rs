//! Astronomical source detection.

use numpy::prelude::*;
use numpy::{Element, PyArray1, PyArray2, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use treemorph::sources::{self, Detection, Frame, Settings, Source};

use crate::arrays::{optional_slice, slice, to_array};
use crate::runtime::run;

/// Detects sources, or measures the regions of `labels` if it is given.
#[pyfunction]
fn find_sources<'py>(
    frame: &Bound<'py, PyAny>,
    weight: Option<PyReadonlyArray2<'py, f32>>,
    valid: Option<PyReadonlyArray2<'py, bool>>,
    labels: Option<PyReadonlyArray2<'py, i32>>,
    max_false: Option<f64>,
    coupled: bool,
    threads: usize,
) -> PyResult<Bound<'py, PyDict>> {
    let job = Job {
        weight: optional_slice(&weight)?,
        valid: optional_slice(&valid)?,
        labels: optional_slice(&labels)?,
        settings: Settings { max_false, coupled },
        threads,
    };
    match frame.cast::<PyArray2<f32>>() {
        Ok(frame) => job.run(frame),
        Err(_) => job.run(frame.cast::<PyArray2<f64>>()?),
    }
}

struct Job<'a> {
    weight: Option<&'a [f32]>,
    valid: Option<&'a [bool]>,
    labels: Option<&'a [i32]>,
    settings: Settings,
    threads: usize,
}

impl Job<'_> {
    fn run<'py, T: Element + Copy + Into<f64>>(
        &self,
        array: &Bound<'py, PyArray2<T>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let pixels = array.try_readonly()?;
        let frame = Frame {
            pixels: slice(&pixels)?,
            shape: [array.shape()[0], array.shape()[1]],
            weight: self.weight,
            valid: self.valid,
        };
        let found = run(array.py(), self.threads, || match self.labels {
            None => sources::detect(&frame, &self.settings),
            Some(labels) => sources::measure(&frame, labels),
        })?;
        to_dict(array.py(), found, &frame.shape)
    }
}

fn to_dict<'py>(
    py: Python<'py>,
    found: Detection,
    shape: &[usize],
) -> PyResult<Bound<'py, PyDict>> {
    type Column = (&'static str, fn(&Source) -> f64);
    let columns: [Column; 19] = [
        ("y", |s| s.position[0]),
        ("x", |s| s.position[1]),
        ("y_err", |s| s.position_error[0]),
        ("x_err", |s| s.position_error[1]),
        ("score", |s| s.score),
        ("parent", |s| {
            s.parent.map_or(0.0, |index| (index + 1) as f64)
        }),
        ("blended", |s| s.blended.into()),
        ("edge", |s| s.on_edge.into()),
        ("near_invalid", |s| s.near_invalid.into()),
        ("area", |s| s.area.into()),
        ("peak", |s| s.peak),
        ("flux", |s| s.flux),
        ("variance", |s| s.variance),
        ("a", |s| s.axes[0]),
        ("b", |s| s.axes[1]),
        ("theta", |s| s.angle),
        ("kron_aperture", |s| s.kron_aperture),
        ("kron_flux", |s| s.kron_flux),
        ("kron_variance", |s| s.kron_variance),
    ];
    let dict = PyDict::new(py);
    for (name, value) in columns {
        dict.set_item(
            name,
            PyArray1::from_iter(py, found.sources.iter().map(value)),
        )?;
    }
    dict.set_item("segmentation", to_array(py, found.segmentation, shape)?)?;
    dict.set_item("residual", to_array(py, found.residual, shape)?)?;
    dict.set_item("unit", found.unit)?;
    dict.set_item("sky", found.sky)?;
    dict.set_item("noise", found.noise)?;
    dict.set_item("correlation", found.correlation)?;
    dict.set_item("fwhm", found.fwhm)?;
    Ok(dict)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(find_sources, module)?)
}
