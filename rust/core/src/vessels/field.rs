//! Finding the round field of view in its plain surround.

use super::plane::{Plane, pixelwise, quantile};
use crate::attributes::{area, bounding_box};
use crate::build::max_tree;
use crate::raster::opening;
use crate::{Grid, Result};

/// Larger pictures are shrunk to this many pixels a side, or fewer, for the search.
const LONGEST_SIDE: usize = 800;
/// The field starts this far along the way from the surround's level to its own.
const THRESHOLD: f32 = 0.15;

/// The pixels of a photograph that show the retina, or `None` if it has no black or white surround.
///
/// `brightness` has 0 as black. Captions in the surround are left out, and dark parts of the retina
/// are kept.
pub fn field_of_view(brightness: &[f32], shape: [usize; 2]) -> Result<Option<Vec<bool>>> {
    let factor = shape[0].max(shape[1]).div_ceil(LONGEST_SIDE);
    let small = Plane::new("brightness", brightness, shape)?
        .shrink(factor)?
        .blur(0.7)?;
    let Some((surround, retina)) = levels(&small) else {
        return Ok(None);
    };
    let lit = pixelwise([&small], |[x]| {
        f32::from((x - surround) / (retina - surround) > THRESHOLD)
    });
    // The opening cuts off frames and lettering that touch the field.
    let Some(mut field) = round_piece(&lit.filter(opening, 3.0)?)? else {
        return Ok(None);
    };
    fill_between(&mut field);
    let field = field.resize(shape)?;
    Ok(Some(
        field.values.iter().map(|&inside| inside > 0.5).collect(),
    ))
}

/// The levels of the surround and of the retina, if they are two.
fn levels(image: &Plane) -> Option<(f32, f32)> {
    let [height, width] = image.shape;
    let patch = |[top, left]: [usize; 2], [rows, columns]: [usize; 2]| {
        (top..top + rows).flat_map(move |y| &image.values[y * width + left..][..columns])
    };
    let side = height.min(width).div_ceil(16);
    let (bottom, right) = (height - side, width - side);
    let corners: Vec<f32> = [[0, 0], [0, right], [bottom, 0], [bottom, right]]
        .into_iter()
        .flat_map(|corner| patch(corner, [side, side]))
        .copied()
        .collect();
    let [low, surround, high] = [0.2, 0.5, 0.7].map(|share| quantile(corners.clone(), share));
    // What differs from the corners, wherever it lies and however little of the picture it fills.
    let sample = || image.values.iter().step_by(7).copied();
    let [darkest, brightest] = [0.05, 0.95].map(|share| quantile(sample().collect(), share));
    let far = if brightest - surround >= surround - darkest {
        brightest
    } else {
        darkest
    };
    let unlike = sample().filter(|x| (x - surround) / (far - surround) > THRESHOLD);
    let retina = quantile(unlike.collect(), 0.5);

    let step = retina - surround;
    let plain = high - low < THRESHOLD * step.abs();
    let black = surround < 0.6 * retina;
    let white = far < surround && retina < 0.9 * surround && surround >= 0.97 * brightest;
    (plain && (black || white)).then_some((surround, retina))
}

/// The largest piece of a binary image, if it is as large and as compact as a field of view.
fn round_piece(lit: &Plane) -> Result<Option<Plane>> {
    let binary: Vec<u8> = lit.values.iter().map(|&x| x as u8).collect();
    let tree = max_tree(&binary, Grid::new(&lit.shape)?, None)?.tree;
    let areas = area(&tree)?;
    let Some(largest) = (1..tree.len()).max_by_key(|&node| areas[node]) else {
        return Ok(None);
    };
    let [low, high] = bounding_box(&tree)?[largest];
    let [rows, columns] = [1, 2].map(|axis| (high[axis] - low[axis]) as usize);
    let (short, long) = (rows.min(columns), rows.max(columns));
    let round = 2 * areas[largest] as usize >= rows * columns
        && 5 * short >= 2 * long
        && 4 * short >= lit.shape[0].min(lit.shape[1]);
    let inside = tree
        .node_map()
        .iter()
        .map(|&node| f32::from(node as usize == largest));
    Ok(round.then(|| lit.with(inside.collect())))
}

/// Fills each row, then each column, between its outermost set pixels: a field is convex.
fn fill_between(piece: &mut Plane) {
    let [height, width] = piece.shape;
    let rows = (0..height).map(|y| (y * width..(y + 1) * width).step_by(1));
    let columns = (0..width).map(|x| (x..height * width).step_by(width));
    for line in rows.chain(columns) {
        let set = |at: &usize| piece.values[*at] > 0.0;
        if let Some((first, last)) = line.clone().find(set).zip(line.clone().rfind(set)) {
            for at in line.filter(|at| (first..last).contains(at)) {
                piece.values[at] = 1.0;
            }
        }
    }
}
