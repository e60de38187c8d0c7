//! Finding the round field of view in its plain surround.

use std::iter::StepBy;
use std::ops::Range;

use crate::attributes::{area, bounding_box};
use crate::build::max_tree;
use crate::raster::{Plane, dilation, erosion, opening, pixelwise, quantile};
use crate::{Grid, Result};

/// Larger pictures are shrunk to this many pixels a side, or fewer, for the search.
const LONGEST_SIDE: usize = 800;
/// The field starts this far along the way from the surround's level to its own.
const THRESHOLD: f32 = 0.15;

/// The pixels of a photograph that show the retina, or `None` if it has no dark or white surround.
///
/// `brightness` has 0 as black. Captions in the surround are left out, and dark parts of the retina
/// are kept.
pub fn field_of_view(brightness: &[f32], shape: [usize; 2]) -> Result<Option<Vec<bool>>> {
    let factor = shape[0].max(shape[1]).div_ceil(LONGEST_SIDE);
    let small = Plane::new("brightness", brightness, shape)?
        .shrink(factor)?
        .blur(0.7)?;
    let Some(Levels {
        surround,
        retina,
        corners,
    }) = Levels::of(&small)
    else {
        return Ok(None);
    };
    // Scanned film and stray light give a surround that slopes.
    let slope = Plane::new("corners", &corners, [2, 2])?.resize(small.shape())?;
    let light = pixelwise([&small, &slope], |[x, base]| {
        (x - base) / (retina - surround)
    });
    let lit = pixelwise([&light], |[light]| f32::from(light > THRESHOLD));
    // The opening cuts off frames and lettering that touch the field.
    let Some(piece) = round_piece(&lit.filter(opening, 3.0)?)? else {
        return Ok(None);
    };
    // A grey surround could also be the retina around an optic disc, or a soft vignette.
    let grey = (0.6 * retina..retina).contains(&surround);
    if grey && !is_aperture(&piece, &light)? {
        return Ok(None);
    }
    // A field is convex but for the camera's notch. So a hole belongs to it, and so does a bay if
    // it is a shadow rather than the surround beside the notch.
    let [height, width] = piece.shape();
    let rows = (0..height).map(|y| (y * width..(y + 1) * width).step_by(1));
    let columns = (0..width).map(|x| (x..height * width).step_by(width));
    let field = pixelwise(
        [&between(&piece, rows), &between(&piece, columns), &light],
        |[row, column, light]| {
            if light > THRESHOLD / 3.0 {
                row.max(column)
            } else {
                row * column
            }
        },
    );
    let field = field.resize(shape)?;
    Ok(Some(
        field.values.iter().map(|&inside| inside > 0.5).collect(),
    ))
}

struct Levels {
    surround: f32,
    retina: f32,
    /// The surround's level in each corner, in raster order.
    corners: [f32; 4],
}

impl Levels {
    /// `None` unless the corners are alike, and darker than the rest or white.
    fn of(image: &Plane) -> Option<Self> {
        let [height, width] = image.shape();
        let side = height.min(width).div_ceil(16);
        let (bottom, right) = (height - side, width - side);
        let patches = [[0, 0], [0, right], [bottom, 0], [bottom, right]].map(|[top, left]| {
            let rows = (top..top + side).flat_map(|y| &image.values[y * width + left..][..side]);
            rows.copied().collect::<Vec<f32>>()
        });
        let [low, surround, high] = [0.2, 0.5, 0.7].map(|share| quantile(patches.concat(), share));
        // What differs from the corners, wherever it lies and however little of the picture it is.
        let sample = || image.values.iter().step_by(7).copied();
        let [darkest, brightest] = [0.05, 0.95].map(|share| quantile(sample().collect(), share));
        let is_dark = brightest - surround >= surround - darkest;
        let far = if is_dark { brightest } else { darkest };
        let unlike = sample().filter(|x| (x - surround) / (far - surround) > THRESHOLD);
        let retina = quantile(unlike.collect(), 0.5);

        let step = (retina - surround).abs();
        let distinct = if is_dark {
            surround < 0.9 * retina
        } else {
            retina < 0.9 * surround && surround >= 0.97 * brightest
        };
        // A corner that is far off holds a caption.
        let corners = patches.map(|patch| quantile(patch, 0.5)).map(|level| {
            if (level - surround).abs() < 0.5 * step {
                level
            } else {
                surround
            }
        });
        (distinct && high - low < 0.6 * step).then_some(Self {
            surround,
            retina,
            corners,
        })
    }
}

/// Whether `piece` is wide, with a rim that is sharp and mostly on a circle.
fn is_aperture(piece: &Plane, light: &Plane) -> Result<bool> {
    let rim = pixelwise([piece, &piece.filter(erosion, 1.0)?], |[all, inner]| {
        all - inner
    });
    let extremes = [&light.filter(dilation, 4.0)?, &light.filter(erosion, 4.0)?];
    let jump = quantile(
        pixelwise(extremes, |[high, low]| high - low).sample_in(&rim),
        0.5,
    );

    let [height, width] = piece.shape();
    let points = |plane: &Plane| -> Vec<[f64; 2]> {
        let set = (0..height * width).filter(|&at| plane.values[at] > 0.0);
        set.map(|at| [(at / width) as f64, (at % width) as f64])
            .collect()
    };
    let inside = points(piece);
    let [y0, x0] =
        [0, 1].map(|axis| inside.iter().map(|p| p[axis]).sum::<f64>() / inside.len() as f64);
    let radii: Vec<f32> = (points(&rim).iter())
        .map(|[y, x]| (y - y0).hypot(x - x0) as f32)
        .collect();
    let [near, far] = [0.5, 0.9].map(|share| quantile(radii.clone(), share));
    Ok(jump > 0.3 && near > 0.95 * far && 2 * inside.len() > height.min(width).pow(2))
}

/// The largest piece of a binary image, if it is as large and as compact as a field of view.
fn round_piece(lit: &Plane) -> Result<Option<Plane>> {
    let binary: Vec<u8> = lit.values.iter().map(|&x| x as u8).collect();
    let tree = max_tree(&binary, Grid::new(&lit.shape())?, None)?.tree;
    let areas = area(&tree)?;
    let Some(largest) = (1..tree.len()).max_by_key(|&node| areas[node]) else {
        return Ok(None);
    };
    let [low, high] = bounding_box(&tree)?[largest];
    let [rows, columns] = [1, 2].map(|axis| (high[axis] - low[axis]) as usize);
    let (short, long) = (rows.min(columns), rows.max(columns));
    let round = 2 * areas[largest] as usize >= rows * columns
        && 5 * short >= 2 * long
        && 4 * short >= lit.shape()[0].min(lit.shape()[1]);
    let inside = tree
        .node_map()
        .iter()
        .map(|&node| f32::from(node as usize == largest));
    Ok(round.then(|| lit.with(inside.collect())))
}

/// The pixels between the outermost set ones of each line, ends included.
fn between(piece: &Plane, lines: impl Iterator<Item = StepBy<Range<usize>>>) -> Plane {
    let mut filled = piece.clone();
    for line in lines {
        let set = |at: &usize| piece.values[*at] > 0.0;
        if let Some((first, last)) = line.clone().find(set).zip(line.clone().rfind(set)) {
            for at in line.filter(|at| (first..last).contains(at)) {
                filled.values[at] = 1.0;
            }
        }
    }
    filled
}
