//! Flat morphology by a disc: the pixels within `radius` of the centre. A radius of 1 is a cross.

use super::{ensure_plane, for_each_band, mirror, mirror_margins};
use crate::error::ensure;
use crate::{Result, pool, simd};

const MAX_RADIUS: f32 = 1e3;

/// The highest value within `radius` of each pixel.
pub fn dilation(image: &[f32], shape: [usize; 2], radius: f32) -> Result<Vec<f32>> {
    extremum(image, shape, radius, |a, b| if a > b { a } else { b })
}

/// The lowest value within `radius` of each pixel.
pub fn erosion(image: &[f32], shape: [usize; 2], radius: f32) -> Result<Vec<f32>> {
    extremum(image, shape, radius, |a, b| if a < b { a } else { b })
}

/// Removes the bright details that can't hold the disc.
pub fn opening(image: &[f32], shape: [usize; 2], radius: f32) -> Result<Vec<f32>> {
    dilation(&erosion(image, shape, radius)?, shape, radius)
}

/// Fills the dark details that can't hold the disc.
pub fn closing(image: &[f32], shape: [usize; 2], radius: f32) -> Result<Vec<f32>> {
    erosion(&dilation(image, shape, radius)?, shape, radius)
}

/// Takes the disc's columns from the outermost inwards. Each holds the one before it, so one
/// growing line of column extrema serves them all, and the cost is linear in the radius.
fn extremum(
    image: &[f32],
    shape: [usize; 2],
    radius: f32,
    pick: impl Fn(f32, f32) -> f32 + Copy + Sync,
) -> Result<Vec<f32>> {
    ensure_plane("image", image, shape)?;
    ensure!(
        (0.0..=MAX_RADIUS).contains(&radius),
        "`radius` must be between 0 and {MAX_RADIUS}, got {radius}"
    );
    let [height, width] = shape;
    let reach = radius as usize;
    let row_at = |y: isize| &image[mirror(y, height) * width..][..width];
    let mut extrema = image.to_vec();
    for_each_band(&mut extrema, width, &|top, rows| {
        let mut columns = vec![0.0; width + 2 * reach];
        for (y, row) in (top as isize..).zip(rows.chunks_mut(width)) {
            columns[reach..][..width].copy_from_slice(row);
            let mut dy = 0;
            for dx in (0..=reach).rev() {
                while ((dy + 1) as f32).powi(2) + (dx as f32).powi(2) <= radius * radius {
                    dy += 1;
                    absorb(&mut columns[reach..], row_at(y - dy), row_at(y + dy), pick);
                }
                mirror_margins(&mut columns[reach - dx..reach + width + dx], dx);
                absorb(row, &columns[reach - dx..], &columns[reach + dx..], pick);
            }
        }
        pool::checkpoint()
    })?;
    Ok(extrema)
}

fn absorb(extrema: &mut [f32], first: &[f32], second: &[f32], pick: impl Fn(f32, f32) -> f32) {
    simd::dispatch(
        #[inline(always)]
        || {
            for ((extremum, &a), &b) in extrema.iter_mut().zip(first).zip(second) {
                *extremum = pick(*extremum, pick(a, b));
            }
        },
    );
}
