//! NumPy arrays in and out, and the one dispatch on dtype.

use numpy::ndarray::Dimension;
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyReadonlyArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use treemorph::Grid;

use crate::runtime::raise;

/// A NumPy array of any dtype and shape.
pub type Array<'py> = Bound<'py, PyAny>;

/// The array's items in row-major order. (`as_slice` alone would also pass a Fortran array.)
pub fn slice<'a, T: Element, D: Dimension>(
    array: &'a PyReadonlyArray<'_, T, D>,
) -> PyResult<&'a [T]> {
    if !array.is_c_contiguous() {
        return Err(PyValueError::new_err("expected a C-contiguous array"));
    }
    Ok(array.as_slice()?)
}

/// [`slice`] for an argument that may be `None`.
pub fn optional_slice<'a, T: Element, D: Dimension>(
    array: &'a Option<PyReadonlyArray<'_, T, D>>,
) -> PyResult<Option<&'a [T]>> {
    array.as_ref().map(slice).transpose()
}

/// Hands `values` to NumPy without a copy.
pub fn to_array<'py, T: Element>(
    py: Python<'py>,
    values: Vec<T>,
    shape: &[usize],
) -> PyResult<Array<'py>> {
    Ok(PyArray1::from_vec(py, values).reshape(shape)?.into_any())
}

/// The grid of an image of this shape.
pub fn grid(shape: &[usize], connectivity: usize) -> PyResult<Grid> {
    Grid::new(shape)
        .and_then(|grid| grid.with_connectivity(connectivity))
        .map_err(raise)
}

/// The grid of an image whose last axis holds bands, and their number.
pub fn banded_grid(shape: &[usize], connectivity: usize) -> PyResult<(Grid, usize)> {
    let (&bands, shape) = shape.split_last().unwrap_or((&0, &[]));
    Ok((grid(shape, connectivity)?, bands))
}

/// `with_pixels!(array, |pixels| body)` evaluates `body`, a `PyResult`, with `pixels: &[T]` for the
/// array's own pixel type. Python passes bool as uint8.
macro_rules! with_pixels {
    ($array:expr, |$pixels:ident| $body:expr) => {
        $crate::arrays::with_pixels!(
            $array, $pixels, $body, u8, f32, u16, f64, i16, i32, u32, i64, u64, i8, half::f16
        )
    };
    ($array:expr, $pixels:ident, $body:expr, $($pixel:ty),*) => {
        $(if let Ok(typed) = $array.cast::<numpy::PyArrayDyn<$pixel>>() {
            let borrowed = numpy::PyArrayMethods::try_readonly(typed)?;
            let $pixels = $crate::arrays::slice(&borrowed)?;
            $body
        } else)* {
            Err(pyo3::exceptions::PyTypeError::new_err("expected an array of real numbers"))
        }
    };
}
pub(crate) use with_pixels;
