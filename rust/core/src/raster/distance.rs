//! The Euclidean distance transform, after Meijster, Roerdink and Hesselink (2000).

use super::{ensure_plane, runs};
use crate::{Result, simd};

/// Each pixel's distance to the nearest one that is false in `mask` or lies outside the image.
///
/// ```
/// let depth = treemorph::raster::distance_transform(&[true; 9], [3, 3])?;
/// assert_eq!(depth, [1.0, 1.0, 1.0, 1.0, 2.0, 1.0, 1.0, 1.0, 1.0]);
/// # Ok::<(), treemorph::Error>(())
/// ```
pub fn distance_transform(mask: &[bool], shape: [usize; 2]) -> Result<Vec<f32>> {
    ensure_plane("mask", mask, shape)?;
    let width = shape[1];
    let mut distances = vec![0.0; mask.len()];
    simd::dispatch(
        #[inline(always)]
        || along_columns(mask, width, &mut distances),
    );
    let mut envelope = Vec::new();
    // Nothing beyond a false pixel is nearer than it, so each run stands alone.
    for run in runs(mask, width, |set| set) {
        along_run(&mut distances[run.y * width..][run.columns], &mut envelope);
    }
    Ok(distances)
}

#[inline(always)]
fn along_columns(mask: &[bool], width: usize, distances: &mut [f32]) {
    let mut steps = vec![0.0; width];
    for (row, mask) in distances.chunks_mut(width).zip(mask.chunks(width)) {
        for ((distance, steps), &set) in row.iter_mut().zip(&mut steps).zip(mask) {
            *steps = (*steps + 1.0) * f32::from(set);
            *distance = *steps;
        }
    }
    steps.fill(0.0);
    for row in distances.chunks_mut(width).rev() {
        for (distance, steps) in row.iter_mut().zip(&mut steps) {
            *steps = distance.min(*steps + 1.0);
            *distance = *steps;
        }
    }
}

/// The squared distance to the nearest false pixel of one column, along a row.
#[derive(Clone, Copy)]
struct Parabola {
    column: f64,
    floor: f64,
    /// From here on it is lower than those of earlier columns.
    start: f64,
}

/// Turns distances along columns into true ones, by the lower envelope of their parabolas.
fn along_run(run: &mut [f32], envelope: &mut Vec<Parabola>) {
    if run.len() <= 2 {
        return run.fill(1.0);
    }
    envelope.clear();
    let mut column = -1.0;
    for &height in [0.0].iter().chain(&*run).chain(&[0.0]) {
        let (floor, mut start) = (f64::from(height).powi(2), f64::MIN);
        while let Some(last) = envelope.last() {
            start = 0.5 * (column + last.column + (floor - last.floor) / (column - last.column));
            if start > last.start {
                break;
            }
            envelope.pop();
        }
        envelope.push(Parabola {
            column,
            floor,
            start,
        });
        column += 1.0;
    }
    let mut lowest = 0;
    for (x, distance) in run.iter_mut().enumerate() {
        while envelope
            .get(lowest + 1)
            .is_some_and(|next| next.start < x as f64)
        {
            lowest += 1;
        }
        let Parabola { column, floor, .. } = envelope[lowest];
        *distance = ((x as f64 - column).powi(2) + floor).sqrt() as f32;
    }
}

#[cfg(test)]
mod tests {
    use super::distance_transform;

    #[test]
    fn it_is_the_least_distance_to_any_false_pixel() {
        let [height, width] = [17_i32, 23];
        for holes in [0, 5, 50, 500, 1009] {
            let is_set = |[y, x]: [i32; 2]| {
                let inside = (0..height).contains(&y) && (0..width).contains(&x);
                inside && (y * width + x + 40).pow(2) % 1009 >= holes
            };
            let points = |margin: i32| {
                (-margin..height + margin)
                    .flat_map(move |y| (-margin..width + margin).map(move |x| [y, x]))
            };
            let mask: Vec<bool> = points(0).map(is_set).collect();
            let found = distance_transform(&mask, [height as usize, width as usize]).unwrap();
            for ([y, x], found) in points(0).zip(found) {
                let squares = points(1)
                    .filter(|&point| !is_set(point))
                    .map(|[v, u]| (v - y).pow(2) + (u - x).pow(2));
                assert_eq!(found, (squares.min().unwrap() as f32).sqrt());
            }
        }
    }
}
