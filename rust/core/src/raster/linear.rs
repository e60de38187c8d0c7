//! Linear filters.

use super::{ensure_plane, for_each_band, mirror, mirror_margins};
use crate::error::ensure;
use crate::{Result, pool, simd};

const MAX_SIGMA: f32 = 1e5;

/// Blurs `image` with a Gaussian of `sigma` pixels, as `scipy.ndimage.gaussian_filter` does.
///
/// The time per pixel grows with `sigma`; shrink the image first for a very wide blur.
///
/// ```
/// let blurred = treemorph::raster::gaussian_blur(&[0.0, 0.0, 9.0, 0.0], [2, 2], 1.0)?;
/// assert!((blurred.iter().sum::<f32>() - 9.0).abs() < 1e-5);
/// # Ok::<(), treemorph::Error>(())
/// ```
pub fn gaussian_blur(image: &[f32], shape: [usize; 2], sigma: f32) -> Result<Vec<f32>> {
    let kernel = gaussian_kernel(sigma)?;
    separable(image, shape, &kernel, &kernel)
}

/// A sampled Gaussian that sums to 1 and ends at 4 `sigma`.
pub fn gaussian_kernel(sigma: f32) -> Result<Vec<f32>> {
    ensure!(
        (0.0..=MAX_SIGMA).contains(&sigma),
        "`sigma` must be between 0 and {MAX_SIGMA}, got {sigma}"
    );
    let radius = (4.0 * sigma + 0.5) as i32;
    let sigma = f64::from(sigma.max(f32::MIN_POSITIVE));
    let weights: Vec<f64> = (-radius..=radius)
        .map(|step| libm::exp(-0.5 * (f64::from(step) / sigma).powi(2)))
        .collect();
    let total: f64 = weights.iter().sum();
    Ok(weights.iter().map(|w| (w / total) as f32).collect())
}

/// Correlates the columns of `image` with the kernel `down`, and then its rows with `across`.
///
/// Both kernels have an odd length and are centred.
pub fn separable(
    image: &[f32],
    shape: [usize; 2],
    down: &[f32],
    across: &[f32],
) -> Result<Vec<f32>> {
    ensure_plane("image", image, shape)?;
    ensure!(
        down.len() % 2 == 1 && across.len() % 2 == 1,
        "`down` and `across` must have odd lengths, got {} and {}",
        down.len(),
        across.len()
    );
    let [height, width] = shape;
    let margin = across.len() / 2;
    let row_taps: Vec<Tap> = across.iter().copied().enumerate().collect();
    let mut filtered = vec![0.0; image.len()];
    for_each_band(&mut filtered, width, &|top, rows| {
        let mut line = vec![0.0; width + 2 * margin];
        let top = top as isize - (down.len() / 2) as isize;
        let starts: Vec<usize> = (top..)
            .take(rows.len() / width + down.len())
            .map(|y| mirror(y, height) * width)
            .collect();
        let mut column_taps: Vec<Tap> = down.iter().map(|&weight| (0, weight)).collect();
        for (starts, row) in starts.windows(down.len()).zip(rows.chunks_mut(width)) {
            column_taps
                .iter_mut()
                .zip(starts)
                .for_each(|(tap, &start)| tap.0 = start);
            weighted_sum(image, &column_taps, &mut line[margin..margin + width]);
            mirror_margins(&mut line, margin);
            weighted_sum(&line, &row_taps, row);
        }
        pool::checkpoint()
    })?;
    Ok(filtered)
}

/// An offset into a buffer, and a weight.
pub(crate) type Tap = (usize, f32);

/// Sets `sums[x]` to the sum of `weight * source[offset + x]` over the taps.
pub(crate) fn weighted_sum(source: &[f32], taps: &[Tap], sums: &mut [f32]) {
    simd::dispatch(
        #[inline(always)]
        || match sums.len() {
            256.. => sum_in_blocks::<128>(source, taps, sums),
            64.. => sum_in_blocks::<64>(source, taps, sums),
            8.. => sum_in_blocks::<8>(source, taps, sums),
            _ => sum_in_blocks::<1>(source, taps, sums),
        },
    );
}

/// Keeps `N` sums in registers through all the taps. The last block overlaps the one before it.
#[inline(always)]
fn sum_in_blocks<const N: usize>(source: &[f32], taps: &[Tap], sums: &mut [f32]) {
    for start in (0..sums.len()).step_by(N) {
        let start = start.min(sums.len() - N);
        let source = &source[start..];
        let mut block = [0.0; N];
        for &(offset, weight) in taps {
            let values = &source[offset..][..N];
            for lane in 0..N {
                block[lane] += weight * values[lane];
            }
        }
        sums[start..][..N].copy_from_slice(&block);
    }
}
