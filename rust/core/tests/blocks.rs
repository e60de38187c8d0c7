//! Component trees and area filters on blocks that are as full as their 16-bit indices allow.
//!
//! The Python tests have more images, but run without overflow checks.

use treemorph::attributes::area;
use treemorph::build::min_tree;
use treemorph::filter::{area_closing, reconstruct};
use treemorph::pool::Pool;
use treemorph::{Grid, Pixel};

/// Each pair of neighbours, once.
fn edges(grid: Grid) -> Vec<[usize; 2]> {
    let [depth, height, width] = grid.extents().map(|extent| extent as isize);
    let mut edges = Vec::new();
    for cell in 0..13 {
        let step @ [dz, dy, dx] = [cell / 9 - 1, cell / 3 % 3 - 1, cell % 3 - 1];
        if step.iter().filter(|&&delta| delta != 0).count() > grid.connectivity() {
            continue;
        }
        let span = |extent: isize, delta: isize| (-delta).max(0)..extent - delta.max(0);
        for z in span(depth, dz) {
            for y in span(height, dy) {
                for x in span(width, dx) {
                    let pixel = (z * height + y) * width + x;
                    let other = pixel + (dz * height + dy) * width + dx;
                    edges.push([pixel as usize, other as usize]);
                }
            }
        }
    }
    edges
}

/// An area closing by Kruskal's algorithm: a small component takes the level of each edge out of it.
fn slow_closing<T: Copy + Ord>(image: &[T], grid: Grid, valid: &[bool], least: usize) -> Vec<T> {
    let mut edges = edges(grid);
    edges.retain(|&[a, b]| valid[a] && valid[b]);
    edges.sort_by_cached_key(|&[a, b]| image[a].max(image[b]));
    let mut component = Vec::from_iter(0..image.len());
    let mut pixels = Vec::from_iter((0..image.len()).map(|pixel| vec![pixel]));
    let mut closed = image.to_vec();
    for [a, b] in edges {
        let mut ends = [component[a], component[b]];
        if ends[0] == ends[1] {
            continue;
        }
        ends.sort_by_key(|&end| pixels[end].len());
        for end in ends.into_iter().filter(|&end| pixels[end].len() < least) {
            for &pixel in &pixels[end] {
                closed[pixel] = image[a].max(image[b]);
            }
        }
        for pixel in std::mem::take(&mut pixels[ends[0]]) {
            component[pixel] = ends[1];
            pixels[ends[1]].push(pixel);
        }
    }
    closed
}

fn check<T: Pixel + Ord>(image: &[T], grid: Grid, valid: &[bool], pool: &Pool) {
    const LEAST: u32 = 9;
    let expected = slow_closing(image, grid, valid, LEAST as usize);
    let sieved = pool.assist(|| area_closing(image, grid, Some(valid), LEAST.into()));
    assert!(sieved.unwrap() == expected, "the filter on {grid:?}");

    let built = pool.assist(|| min_tree(image, grid, Some(valid))).unwrap();
    let areas = area(&built.tree).unwrap();
    assert_eq!(areas[0] as usize, valid.iter().filter(|&&ok| ok).count());
    let keep = Vec::from_iter(areas.iter().map(|&area| area >= LEAST));
    let filtered = reconstruct(&built.tree, &built.level, Some(&keep), T::default()).unwrap();
    let agrees = |pixel: usize| !valid[pixel] || filtered[pixel] == expected[pixel];
    assert!((0..image.len()).all(agrees), "the tree on {grid:?}");
}

/// Images with the largest node, the most leaves, the most nodes, and a half that is all invalid.
fn check_extremes(shape: &[usize], connectivity: usize) {
    let grid = Grid::new(shape).unwrap();
    let grid = grid.with_connectivity(connectivity).unwrap();
    let (pixels, width, pool) = (0..grid.size(), grid.extents()[2], Pool::new(3).unwrap());
    let all = vec![true; grid.size()];
    let noise = Vec::from_iter(
        pixels
            .clone()
            .map(|pixel| ((pixel as u64).pow(2).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as u32),
    );
    let checkers = Vec::from_iter(pixels.clone().map(|i| 255 * ((i + i / width) % 2) as u8));
    let gaps = Vec::from_iter(pixels.map(|i| i % width > width / 2 && noise[i] % 3 > 0));
    check(&vec![255_u8; grid.size()], grid, &all, &pool);
    check(&checkers, grid, &all, &pool);
    check(&noise, grid, &all, &pool);
    check(
        &Vec::from_iter(noise.iter().map(|&value| (value >> 30) as u8)),
        grid,
        &gaps,
        &pool,
    );
}

#[test]
fn a_line_of_two_full_blocks() {
    check_extremes(&[1 << 16], 1);
}

#[test]
fn a_plane_of_four_blocks() {
    check_extremes(&[184, 186], 2);
}

#[test]
fn a_volume_of_two_full_blocks() {
    check_extremes(&[15, 17, 514], 1);
}
