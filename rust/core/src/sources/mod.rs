//! Astronomical source detection on the max-tree, with nothing to tune.
//!
//! The sky, the noise and the width of stars are measured from the frame. Matched filters for stars
//! and galaxies make a detection image, whose max-tree gives the candidates and their nesting. A
//! hidden Markov tree weighs each by its context, and the threshold follows from the number of false
//! detections that the caller accepts.
//!
//! ```
//! use treemorph::sources::{Frame, Settings, detect};
//!
//! let mut state = 1_u64;
//! let mut noise = || {
//!     state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
//!     (state >> 40) as f32 / (1 << 24) as f32
//! };
//! let star = |y: i32, x: i32| 5.0 * (-(((y - 40).pow(2) + (x - 70).pow(2)) as f32) / 4.0).exp();
//! let pixels: Vec<f32> = (0..128 * 128).map(|k| star(k / 128, k % 128) + noise()).collect();
//! let found = detect(&Frame::new(&pixels, [128, 128]), &Settings::default())?;
//! assert_eq!(found.sources.len(), 1);
//! assert_eq!(found.sources[0].position.map(f64::round), [40.0, 70.0]);
//! # Ok::<(), treemorph::Error>(())
//! ```

mod blocks;
mod companions;
mod context;
mod exposure;
mod field;
mod kron;
mod measure;
mod noise;
mod peaks;
mod pixels;
mod profile;
mod psf;
mod robust;
mod scales;
mod segment;
mod select;
mod sky;
mod strip;

use exposure::Exposure;
use field::Field;
use peaks::Branches;
use profile::Profile;
use scales::Scales;

use crate::build::max_tree;
use crate::error::ensure;
use crate::{Grid, Hierarchy, Result, pool};

/// The side in pixels of a bin, the resolution of the masks and maps.
const BIN: usize = 4;
/// The side in bins of a cell, in which the sky and the noise are measured.
const CELL: usize = 8;
/// Simulated noise gives this many times the detections that its peaks' asymptotic density predicts.
const EXCESS: f64 = 1.3;
/// Peaks commoner than this are mostly below the base of the tree.
const LEAST_RARITY: f64 = 6.0;
/// The shortest side of a frame: a smaller one has too few pixels to measure its noise.
pub const MIN_SIDE: usize = 16;

/// An image of the sky. Pixels that are not finite are invalid.
#[derive(Debug, Clone, Copy)]
pub struct Frame<'a, T> {
    /// The values, row by row, in any unit.
    pub pixels: &'a [T],
    /// Height and width.
    pub shape: [usize; 2],
    /// Inverse variances, up to a factor. Pixels where it is 0 or not finite are invalid.
    pub weight: Option<&'a [f32]>,
    /// False at invalid pixels.
    pub valid: Option<&'a [bool]>,
}

impl<'a, T> Frame<'a, T> {
    /// A frame whose pixels all count alike.
    pub fn new(pixels: &'a [T], shape: [usize; 2]) -> Self {
        Self {
            pixels,
            shape,
            weight: None,
            valid: None,
        }
    }

    fn check(&self) -> Result<Grid> {
        let grid = Grid::new(&self.shape)?;
        ensure!(
            self.shape.iter().all(|&side| side >= MIN_SIDE),
            "`frame` must be at least {MIN_SIDE} pixels each way to show its noise, got shape {:?}",
            self.shape
        );
        grid.ensure_per_pixel("frame", self.pixels)?;
        self.weight
            .map(|weight| grid.ensure_per_pixel("weight", weight))
            .transpose()?;
        self.valid
            .map(|valid| grid.ensure_per_pixel("valid", valid))
            .transpose()?;
        Ok(grid)
    }
}

/// How to detect.
#[derive(Debug, Clone, Copy)]
pub struct Settings {
    /// The false detections expected in the frame. `None` is one per million valid pixels.
    pub max_false: Option<f64>,
    /// False turns the Markov coupling off: every candidate is judged alone.
    pub coupled: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_false: None,
            coupled: true,
        }
    }
}

/// One detection.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Source {
    /// `[y, x]`, with integers at the centres of pixels.
    pub position: [f64; 2],
    /// The deviation of each.
    pub position_error: [f64; 2],
    /// Noise makes about `exp(-score^2 / 2)` detections per pixel that score as high.
    pub score: f64,
    /// The index of the source on whose slope this one stands.
    pub parent: Option<usize>,
    /// Whether its pixels touch another source's.
    pub blended: bool,
    /// Whether one of its pixels lies on the frame's border.
    pub on_edge: bool,
    /// Whether one of its pixels touches an invalid one.
    pub near_invalid: bool,
    /// The number of its pixels.
    pub area: u32,
    /// Their highest value. This and all that follows are in the [`Detection::unit`].
    pub peak: f64,
    /// Their sum.
    pub flux: f64,
    /// The sum of their variances.
    pub variance: f64,
    /// The harmonic mean of their variances, which is close to that of the sky around them.
    pub sky_variance: f64,
    /// The central second moments of its light, in pixels: `yy`, `xx` and `xy`.
    pub moments: [f64; 3],
    /// The deviations of its light along the major and the minor axis, in pixels.
    pub axes: [f64; 2],
    /// The major axis's angle from x toward y, in radians.
    pub angle: f64,
    /// The semi-major axis of its aperture, in pixels: 2.5 Kron radii, and at least 2.4 FWHM.
    pub kron_aperture: f64,
    /// The sum over that aperture, without the pixels of other sources.
    pub kron_flux: f64,
    /// The sum of the variances there.
    pub kron_variance: f64,
}

/// The sources of a frame, and what was measured to find them.
#[derive(Debug, Clone, PartialEq)]
pub struct Detection {
    /// By falling score.
    pub sources: Vec<Source>,
    /// For each pixel, one more than its source's index, or 0.
    pub segmentation: Vec<i32>,
    /// The frame less its sky, in the `unit`. Invalid pixels are interpolated.
    pub residual: Vec<f32>,
    /// The value in the frame of 1 in the residual.
    pub unit: f64,
    /// The median level of the sky, in the frame's own unit.
    pub sky: f64,
    /// The deviation of a typical pixel, in the frame's own unit.
    pub noise: f64,
    /// How much noisier a sum over an aperture is than it would be if pixels were independent.
    pub correlation: f64,
    /// The width of stars in pixels, or 3 if the frame has too few.
    pub fwhm: f64,
}

/// Finds and measures the sources of a frame of `f32` or `f64`.
pub fn detect<T: Copy + Into<f64> + Sync>(
    frame: &Frame<'_, T>,
    settings: &Settings,
) -> Result<Detection> {
    frame.check()?;
    ensure!(
        settings
            .max_false
            .is_none_or(|count| count > 0.0 && count.is_finite()),
        "`max_false` must be a positive number"
    );
    detect_in(Exposure::new(frame)?, settings)
}

fn detect_in(exposure: Exposure, settings: &Settings) -> Result<Detection> {
    let mut field = Field::new(exposure)?;
    let scales = &field.scales;
    let hierarchy = detection_tree(scales)?;
    let branches = Branches::new(&hierarchy);
    let mut candidates = peaks::candidates(&hierarchy, &branches, scales);
    pool::checkpoint()?;
    companions::add(&mut candidates, &hierarchy, &branches, scales);
    if settings.coupled {
        context::weigh(&mut candidates)?;
    }
    let density = settings
        .max_false
        .map_or(1e-6, |count| count / field.exposure.valid as f64);
    let reach = (3.0 * field.fwhm) as usize;
    let chosen = select::select(
        &candidates,
        (-libm::log(density / EXCESS)).max(LEAST_RARITY),
        &field.exposure,
        reach,
    );
    let (profiles, sources): (Vec<_>, _) = chosen
        .iter()
        .map(|source| {
            (
                Profile::new(source, scales),
                measure::locate(source, scales),
            )
        })
        .unzip();
    let blocks = std::mem::take(&mut field.scales.blocks);
    let segmentation =
        segment::segment(hierarchy.tree, &chosen, &profiles, &field.exposure, blocks);
    measure::describe(field, sources, &chosen, Some(&profiles), segmentation)
}

fn detection_tree(scales: &Scales) -> Result<Hierarchy<u16>> {
    let levels = scales.levels();
    // Leaving the sky out saves most of the tree's time. A frame with nothing else is one flat zone.
    let lit: Vec<bool> = levels.iter().map(|&level| level > 0).collect();
    let lit = lit.contains(&true).then_some(&lit[..]);
    max_tree(&levels, Grid::new(&scales.blocks.shape())?, lit)
}

/// Measures sources that were found in another way: the regions 1, 2, ... of `labels`.
///
/// They keep their order. Each lies at its region's centroid, and scores its signal-to-noise ratio
/// as a star.
pub fn measure<T: Copy + Into<f64> + Sync>(
    frame: &Frame<'_, T>,
    labels: &[i32],
) -> Result<Detection> {
    frame.check()?.ensure_per_pixel("labels", labels)?;
    let field = Field::new(Exposure::new(frame)?)?;
    let regions = select::regions(labels, &field)?;
    let sources = regions
        .iter()
        .map(|region| measure::locate(region, &field.scales))
        .collect();
    measure::describe(field, sources, &regions, None, labels.to_vec())
}
