//! An image of any pixel type and number of channels, behind one type that compiles once.

use crate::error::{ensure, ensure_len};
use crate::{Grid, Pixel, Result};

/// Beyond this magnitude, a squared difference times an area could overflow.
const MAX_MAGNITUDE: f64 = 1e140;
/// Pixels converted at a time.
const BLOCK: usize = 1024;

/// A grey or multichannel image to merge.
pub struct Image<'a> {
    samples: Box<dyn Samples + 'a>,
    grid: Grid,
    channels: usize,
    valid: Option<Vec<bool>>,
}

/// Pairs of neighbours `(first + i, first + i + offset)` for each `i` below `len`.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub first: usize,
    pub offset: usize,
    pub len: usize,
}

impl<'a> Image<'a> {
    /// Wraps row-major `samples`, channels last.
    ///
    /// A pixel that is false in `valid`, or NaN in any channel, joins no region.
    pub fn new<T: Pixel>(
        samples: &'a [T],
        grid: Grid,
        channels: usize,
        valid: Option<&[bool]>,
    ) -> Result<Self> {
        ensure!(channels > 0, "`image` must have at least one channel");
        let expected = grid.size().saturating_mul(channels);
        ensure_len("image", samples.len(), expected, "pixel and channel")?;
        let image = Self {
            samples: Box::new(samples),
            grid,
            channels,
            valid: valid.map(<[bool]>::to_vec),
        };
        image.checked(T::FLOAT)
    }

    fn checked(mut self, float: bool) -> Result<Self> {
        let size = self.grid.size();
        if let Some(valid) = &self.valid {
            self.grid.ensure_per_pixel("valid", valid)?;
        }
        if float {
            let mut valid = self.valid.clone().unwrap_or_else(|| vec![true; size]);
            let mut bounded = true;
            self.for_each_pixel(|pixel, colour| {
                valid[pixel] = !colour.iter().any(|value| value.is_nan());
                bounded &= !valid[pixel] || colour.iter().all(|v| v.abs() <= MAX_MAGNITUDE);
            });
            ensure!(
                bounded,
                "`image` has values that are infinite or beyond {MAX_MAGNITUDE:e}, which have no \
                 mean; clip them, or leave them out with `valid`"
            );
            self.valid = Some(valid);
        }
        self.valid.take_if(|valid| !valid.contains(&false));
        ensure!(
            self.valid
                .as_ref()
                .is_none_or(|valid| valid.contains(&true)),
            "`image` has no valid pixel"
        );
        Ok(self)
    }

    /// The image's shape and connectivity.
    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// The number of values per pixel.
    pub fn channels(&self) -> usize {
        self.channels
    }

    /// Which pixels count, unless all do.
    pub(super) fn valid(&self) -> Option<&[bool]> {
        self.valid.as_deref()
    }

    #[inline]
    pub(super) fn is_valid(&self, pixel: usize) -> bool {
        self.valid.as_ref().is_none_or(|valid| valid[pixel])
    }

    /// Fills `values` with the samples from the pixel `first` on.
    pub(super) fn read(&self, first: usize, values: &mut [f64]) {
        self.samples.read(first * self.channels, values);
    }

    /// Visits the index and the colour of each valid pixel, in raster order.
    pub(super) fn for_each_pixel(&self, mut visit: impl FnMut(usize, &[f64])) {
        let size = self.grid.size();
        let mut block = vec![0.0; BLOCK.min(size) * self.channels];
        for first in (0..size).step_by(BLOCK) {
            let block = &mut block[..BLOCK.min(size - first) * self.channels];
            self.read(first, block);
            for (pixel, colour) in (first..).zip(block.chunks_exact(self.channels)) {
                if self.is_valid(pixel) {
                    visit(pixel, colour);
                }
            }
        }
    }

    /// Marks the pairs of `run` that are valid and exactly equal.
    pub(super) fn mark_flat(&self, run: Run, flat: &mut [bool]) {
        let flat = &mut flat[..run.len];
        self.samples.mark_equal(run, self.channels, flat);
        if let Some(valid) = &self.valid {
            for (pixel, flat) in (run.first..).zip(flat) {
                *flat &= valid[pixel] & valid[pixel + run.offset];
            }
        }
    }

    /// The height and width of an image that must be flat and 4-connected.
    pub(super) fn plane(&self) -> Result<[usize; 2]> {
        let [_, height, width] = self.grid.extents();
        ensure!(
            self.grid.ndim() == 2 && self.grid.connectivity() == 1,
            "`image` must have two dimensions and connectivity 1"
        );
        Ok([height, width])
    }
}

/// Every pair of neighbours of `grid`, once, row by row.
pub(super) fn runs(grid: &Grid) -> impl Iterator<Item = Run> + use<> {
    let [depth, height, width] = grid.extents();
    let steps = grid.steps();
    let forward = steps.len() / 2..steps.len();
    (0..depth * height)
        .flat_map(move |row| forward.clone().map(move |step| (row, step)))
        .filter_map(move |(row, step)| {
            let [dz, dy, dx] = steps[step];
            let z = (row / height).wrapping_add_signed(dz);
            let y = (row % height).wrapping_add_signed(dy);
            let len = width - dx.unsigned_abs();
            (z < depth && y < height && len > 0).then(|| Run {
                first: row * width + usize::from(dx < 0),
                offset: ((z * height + y - row) * width).wrapping_add_signed(dx),
                len,
            })
        })
}

/// All that depends on the pixel type.
trait Samples: Send + Sync {
    fn read(&self, first: usize, values: &mut [f64]);
    fn mark_equal(&self, run: Run, channels: usize, equal: &mut [bool]);
}

impl<T: Pixel> Samples for &[T] {
    fn read(&self, first: usize, values: &mut [f64]) {
        for (value, sample) in values.iter_mut().zip(&self[first..]) {
            *value = sample.to_f64();
        }
    }

    fn mark_equal(&self, run: Run, channels: usize, equal: &mut [bool]) {
        // A constant number of channels lets the loop over them unroll.
        match channels {
            1 => mark_equal(self, run, 1, equal),
            3 => mark_equal(self, run, 3, equal),
            _ => mark_equal(self, run, channels, equal),
        }
    }
}

#[inline(always)]
fn mark_equal<T: Pixel>(samples: &[T], run: Run, channels: usize, equal: &mut [bool]) {
    let here = samples[run.first * channels..].chunks_exact(channels);
    let there = samples[(run.first + run.offset) * channels..].chunks_exact(channels);
    for ((equal, here), there) in equal.iter_mut().zip(here).zip(there) {
        *equal = here
            .iter()
            .zip(there)
            .fold(true, |all, (a, b)| all & (a == b));
    }
}
