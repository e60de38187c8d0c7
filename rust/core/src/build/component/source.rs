//! The image as keys, so that the code below compiles once per width and for both kinds of tree.

use crate::error::ensure;
use crate::{Grid, Pixel, Result};

/// Fills rows from the pixels that start at an index of the image.
pub(super) trait Source<K>: Sync {
    fn keys(&self, start: usize, row: &mut [K]);

    /// Whether [`Source::clear_invalid`] can have anything to do.
    fn may_have_invalid(&self) -> bool;

    /// Turns a row of `true` into the pixels' validity.
    fn clear_invalid(&self, start: usize, row: &mut [bool]);
}

/// An image whose leaves have the low keys.
pub(super) struct Oriented<'a, T> {
    image: &'a [T],
    valid: Option<&'a [bool]>,
    bright_leaves: bool,
}

impl<'a, T: Pixel> Oriented<'a, T> {
    pub fn new(
        image: &'a [T],
        grid: Grid,
        valid: Option<&'a [bool]>,
        bright_leaves: bool,
    ) -> Result<Self> {
        grid.ensure_per_pixel("image", image)?;
        valid.map_or(Ok(()), |valid| grid.ensure_per_pixel("valid", valid))?;
        let counts =
            |pixel: usize| valid.is_none_or(|valid| valid[pixel]) && !image[pixel].is_nan();
        ensure!(
            (0..image.len()).any(counts),
            "`image` has no valid pixel: all are NaN, masked or outside `valid`"
        );
        Ok(Self {
            image,
            valid,
            bright_leaves,
        })
    }

    /// The grey levels that `keys` stand for.
    pub fn levels(&self, keys: Vec<T::Key>) -> Vec<T> {
        let level = |key| T::from_key(self.orient(key));
        keys.into_iter().map(level).collect()
    }

    #[inline(always)]
    fn orient(&self, key: T::Key) -> T::Key {
        if self.bright_leaves { !key } else { key }
    }
}

impl<T: Pixel> Source<T::Key> for Oriented<'_, T> {
    fn keys(&self, start: usize, row: &mut [T::Key]) {
        for (key, pixel) in row.iter_mut().zip(&self.image[start..]) {
            *key = self.orient(pixel.key());
        }
    }

    fn may_have_invalid(&self) -> bool {
        T::FLOAT || self.valid.is_some()
    }

    fn clear_invalid(&self, start: usize, row: &mut [bool]) {
        if let Some(valid) = self.valid {
            row.copy_from_slice(&valid[start..][..row.len()]);
        }
        for (ok, pixel) in row.iter_mut().zip(&self.image[start..]) {
            *ok &= !pixel.is_nan();
        }
    }
}
