//! Which pixels count.

use crate::error::{ensure, ensure_len};
use crate::{Grid, Pixel, Result};

/// The pixels that are valid and have no NaN in any band. There is at least one.
pub(super) struct Domain(Option<Vec<bool>>);

impl Domain {
    /// Checks the sizes of the argument `name`, an image of interleaved bands, and of `valid`.
    pub fn new<T: Pixel>(
        name: &str,
        image: &[T],
        bands: usize,
        grid: &Grid,
        valid: Option<&[bool]>,
    ) -> Result<Self> {
        ensure!(bands > 0, "`{name}` must have at least one band");
        ensure_len(
            name,
            image.len(),
            grid.size().saturating_mul(bands),
            "pixel and band",
        )?;
        valid.map_or(Ok(()), |valid| grid.ensure_per_pixel("valid", valid))?;
        let mut flags = valid.map(<[bool]>::to_vec);
        if T::FLOAT
            && image
                .iter()
                .fold(false, |found, value| found | value.is_nan())
        {
            let flags = flags.get_or_insert_with(|| vec![true; grid.size()]);
            for (ok, pixel) in flags.iter_mut().zip(image.chunks_exact(bands)) {
                *ok &= !pixel.iter().any(|value| value.is_nan());
            }
        }
        ensure!(
            flags.as_ref().is_none_or(|flags| flags.contains(&true)),
            "`{name}` has no valid pixel: all are NaN, masked or outside `valid`"
        );
        Ok(Self(flags.filter(|flags| flags.contains(&false))))
    }

    /// One flag per pixel, or `None` if every pixel counts.
    pub fn flags(&self) -> Option<&[bool]> {
        self.0.as_deref()
    }

    pub fn has_invalid(&self) -> bool {
        self.0.is_some()
    }

    /// See [`Domain::flags`].
    pub fn into_flags(self) -> Option<Vec<bool>> {
        self.0
    }

    #[inline(always)]
    pub fn contains(&self, pixel: usize) -> bool {
        self.flags().is_none_or(|flags| flags[pixel])
    }
}
