//! The alpha-tree, or hierarchy of quasi-flat zones.

use super::domain::Domain;
use super::linkage::{Weights, ensure_size, link_pixels};
use crate::simd::dispatch;
use crate::{Grid, Hierarchy, Pixel, Result};

/// How the differences of two pixels in each band make one distance.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Metric {
    /// The root of the sum of their squares.
    #[default]
    Euclidean,
    /// Their sum.
    Manhattan,
    /// The greatest.
    Chebyshev,
}

/// The tree of the regions within which any two pixels are joined by steps of at most alpha.
///
/// `image` holds `bands` values for each pixel in turn. The leaves are the flat zones, and a node's
/// level is the least alpha at which it is one region. A pixel with NaN in any band is not valid.
///
/// ```
/// use treemorph::{Grid, build::{Metric, alpha_tree}};
///
/// let built = alpha_tree(&[0u8, 0, 1, 9], 1, Grid::new(&[4])?, None, Metric::Euclidean)?;
/// assert_eq!(built.level, [8.0, 1.0, 0.0, 0.0, 0.0]);
/// assert_eq!(built.tree.node_map(), [2, 2, 3, 4]);
/// # Ok::<(), treemorph::Error>(())
/// ```
pub fn alpha_tree<T: Pixel>(
    image: &[T],
    bands: usize,
    grid: Grid,
    valid: Option<&[bool]>,
    metric: Metric,
) -> Result<Hierarchy<f64>> {
    ensure_size(&grid)?;
    let domain = Domain::new("image", image, bands, &grid, valid)?;
    let metric = if bands == 1 {
        Metric::Chebyshev
    } else {
        metric
    };
    let gaps = Gaps {
        image,
        bands,
        metric,
    };

    let widest = !T::Key::default();
    let widest = widest.into() as f64;
    let heaviest = match metric {
        Metric::Euclidean => widest * widest * bands as f64,
        Metric::Manhattan => widest * bands as f64,
        Metric::Chebyshev => widest,
    };
    if !T::FLOAT && heaviest < f64::from(u32::MAX) {
        let linked = link_pixels::<u32>(&gaps, &domain, grid, grid.connectivity())?;
        Ok(match metric {
            Metric::Euclidean => linked.map_levels(|squared| f64::from(squared).sqrt()),
            _ => linked.map_levels(f64::from),
        })
    } else {
        Ok(
            link_pixels::<u64>(&gaps, &domain, grid, grid.connectivity())?
                .map_levels(f64::from_bits),
        )
    }
}

struct Gaps<'a, T> {
    image: &'a [T],
    bands: usize,
    metric: Metric,
}

impl<T: Pixel> Gaps<'_, T> {
    /// Sets each weight from the values of its edge's two pixels.
    #[inline(always)]
    fn fill<K>(&self, from: usize, to: usize, weights: &mut [K], weigh: impl Fn(&[T], &[T]) -> K) {
        let pixels = |start: usize| self.image[start * self.bands..].chunks_exact(self.bands);
        for ((weight, one), other) in weights.iter_mut().zip(pixels(from)).zip(pixels(to)) {
            *weight = weigh(one, other);
        }
    }

    /// The same for one band, where the loop can use vectors.
    #[inline(always)]
    fn fill_grey<K>(&self, from: usize, to: usize, weights: &mut [K], weigh: impl Fn(T, T) -> K) {
        dispatch(
            #[inline(always)]
            || {
                let pairs = self.image[from..].iter().zip(&self.image[to..]);
                weights
                    .iter_mut()
                    .zip(pairs)
                    .for_each(|(w, (&one, &other))| *w = weigh(one, other));
            },
        );
    }
}

/// Small integers sort faster than floats. The Euclidean distance stays squared.
impl<T: Pixel> Weights<u32> for Gaps<'_, T> {
    fn edges(&self, from: usize, to: usize, weights: &mut [u32]) {
        let gap = |one: T, other: T| (one.key().into() as u32).abs_diff(other.key().into() as u32);
        if self.bands == 1 {
            return self.fill_grey(from, to, weights, gap);
        }
        self.fill(from, to, weights, |one, other| {
            let gaps = one.iter().zip(other).map(|(&one, &other)| gap(one, other));
            match self.metric {
                Metric::Euclidean => gaps.map(|gap| gap * gap).sum(),
                Metric::Manhattan => gaps.sum(),
                Metric::Chebyshev => gaps.fold(0, u32::max),
            }
        });
    }
}

/// Floats that are not negative sort as their bits do.
impl<T: Pixel> Weights<u64> for Gaps<'_, T> {
    fn edges(&self, from: usize, to: usize, weights: &mut [u64]) {
        if self.bands == 1 {
            return self.fill_grey(from, to, weights, |one, other| {
                one.minus(other).abs().to_bits()
            });
        }
        self.fill(from, to, weights, |one, other| {
            let gaps = one
                .iter()
                .zip(other)
                .map(|(&one, &other)| one.minus(other).abs());
            let distance = match self.metric {
                Metric::Euclidean => norm(gaps),
                Metric::Manhattan => gaps.sum(),
                Metric::Chebyshev => gaps.fold(0.0, f64::max),
            };
            distance.to_bits()
        });
    }
}

/// The Euclidean norm, also where the squares overflow or vanish.
#[inline(always)]
fn norm(gaps: impl Iterator<Item = f64> + Clone) -> f64 {
    let squares: f64 = gaps.clone().map(|gap| gap * gap).sum();
    if squares.is_normal() {
        squares.sqrt()
    } else {
        gaps.fold(0.0, libm::hypot)
    }
}
