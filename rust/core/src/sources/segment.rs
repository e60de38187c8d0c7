//! Which source each pixel belongs to.
//!
//! A branch of the tree that holds one source is that source's. Below a fork, a pixel goes to the
//! source of the same island whose profile predicts the most light there.

use std::ops::Range;

use rayon::prelude::*;

use super::blocks::Blocks;
use super::exposure::Exposure;
use super::peaks::Candidate;
use super::pixels::around;
use super::profile::Profile;
use crate::Tree;
use crate::raster::{Run, for_each_row, for_each_where, runs};
use crate::simd::dispatch;

/// The side of the boxes within which every contender is tried at every pixel.
const BOX: usize = 16;
const BAND: usize = 4 * BOX;

/// A pixel this significant stays in its segment up to three times as far as the profile reaches.
const BRIGHT: f32 = 4.0;
const FARTHEST: f32 = 9.0;

/// A source's claim on the shared pixels of its island.
#[derive(Clone, Copy)]
struct Claim {
    id: i32,
    island: i32,
    profile: Profile,
    /// The island's first and last row and column.
    bounds: [[usize; 2]; 2],
}

/// The label image, where source `k` is `k + 1`.
pub(super) fn segment(
    tree: Tree,
    sources: &[Candidate],
    profiles: &[Profile],
    exposure: &Exposure,
    blocks: Blocks,
) -> Vec<i32> {
    let shape @ [height, width] = exposure.image.shape();
    let [blocks_down, blocks_across] = blocks.shape();
    let (owners, claims) = divide(tree, sources, profiles);
    let mut bright = vec![false; blocks_down * blocks_across];
    for_each_row(
        &mut bright,
        blocks_across,
        #[inline(always)]
        |y, row, _| {
            row.iter_mut()
                .zip(blocks.row(0, y))
                .for_each(|(bright, &z)| *bright = z > BRIGHT);
        },
    );
    let mut labels = blocks.into_labels(height * width);
    let bands = labels.par_chunks_mut(BAND * width).enumerate();
    bands.for_each(|(band, rows)| {
        dispatch(
            #[inline(always)]
            || {
                let (top, height) = (band * BAND, rows.len() / width);
                let blocks_at = |y: usize| y / 2 * blocks_across..(y / 2 + 1) * blocks_across;
                for (y, row) in (top..).zip(rows.chunks_mut(width)) {
                    spread(&owners[blocks_at(y)], row, |owner| owner);
                }
                share_out(rows, top, width, [top..top + height, 0..width], &claims);
                let mut limits = vec![0.0; width];
                for (y, row) in (top..).zip(rows.chunks_mut(width)) {
                    let limit = |bright| if bright { FARTHEST } else { 1.0 };
                    spread(&bright[blocks_at(y)], &mut limits, limit);
                    if let Some(weight) = &exposure.weight {
                        for (limit, &w) in limits.iter_mut().zip(weight.row(y)) {
                            *limit = if w > 0.0 { *limit } else { 0.0 };
                        }
                    }
                    trim(y, row, &limits, profiles);
                }
            },
        );
    });
    // However bright its neighbour, a source keeps the pixels right around its peak.
    for (index, source) in sources.iter().enumerate().rev() {
        for [y, x] in around(source.seed, shape).filter(|&[y, x]| exposure.is_valid(y, x)) {
            labels[y * width + x] = index as i32 + 1;
        }
    }
    for (source, id) in sources.iter().zip(1..) {
        labels[source.seed[0] * width + source.seed[1]] = id;
    }
    labels
}

/// Clears the labels where their profiles have faded to the `limits`: the wide filters spread a
/// source's light far beyond where it has any.
#[inline(always)]
fn trim(y: usize, row: &mut [i32], limits: &[f32], profiles: &[Profile]) {
    for Run { value, columns, .. } in runs(row, row.len(), |label| label > 0) {
        let (profile, first) = (profiles[value as usize - 1], columns.start as f32);
        let pixels = row[columns.clone()].iter_mut().zip(&limits[columns]);
        for (step, (label, &limit)) in pixels.enumerate() {
            let is_lit = profile.fading([y as f32, first + step as i32 as f32]) < limit;
            *label = if is_lit { *label } else { 0 };
        }
    }
}

/// Gives each pixel of a row the `value` of its block.
#[inline(always)]
fn spread<B: Copy, T: Copy>(blocks: &[B], row: &mut [T], value: impl Fn(B) -> T) {
    let (pairs, odd) = row.as_chunks_mut::<2>();
    for (pair, &block) in pairs.iter_mut().zip(blocks) {
        *pair = [value(block); 2];
    }
    odd.fill(value(blocks[blocks.len() - 1]));
}

/// Each block's source, or minus the number of its island if several share it, and their claims.
fn divide(tree: Tree, sources: &[Candidate], profiles: &[Profile]) -> (Vec<i32>, Vec<Claim>) {
    let blocks_across = tree.grid().extents()[2];
    // The sky is one more node, after the last.
    let sky = tree.len();
    let node = |source: &Candidate| {
        sky.min(tree.node_map()[source.seed[0] / 2 * blocks_across + source.seed[1] / 2] as usize)
    };
    // A node's label is its only source, or minus its island's number if it has several.
    let mut label = vec![0; sky + 1];
    let join = |a: i32, b: i32| if a == 0 || b == 0 { a + b } else { -1 };
    for (source, id) in sources.iter().zip(1..) {
        label[node(source)] = join(label[node(source)], id);
    }
    for (node, up) in tree.links().rev() {
        label[up] = join(label[up], label[node]);
    }
    label[sky] = 0;
    if tree.in_pieces() {
        label[0] = 0;
    }
    let mut island = vec![0; sky + 1];
    island[0] = label[0].min(0);
    let mut islands = 1;
    for (node, up) in tree.links() {
        island[node] = island[up];
        if label[node] < 0 && island[up] == 0 {
            islands += 1;
            island[node] = -islands;
        }
        label[node] = match label[node] {
            0 => label[up],
            ..0 => island[node],
            id => id,
        };
    }
    let blocks: Vec<i32> = tree
        .node_map()
        .iter()
        .map(|&node| label[sky.min(node as usize)])
        .collect();
    let bounds = island_bounds(&blocks, blocks_across, islands as usize);
    let mut claims: Vec<Claim> = (sources.iter().zip(profiles).zip(1..))
        .map(|((source, &profile), id)| (island[node(source)], profile, id))
        .filter(|&(island, ..)| island < 0)
        .map(|(island, profile, id)| Claim {
            id,
            island,
            profile,
            bounds: bounds[(-island - 1) as usize],
        })
        .collect();
    claims.sort_by_key(|claim| claim.island);
    (blocks, claims)
}

/// The first and last row and column, in pixels, of each island's shared blocks.
fn island_bounds(blocks: &[i32], width: usize, islands: usize) -> Vec<[[usize; 2]; 2]> {
    let mut bounds = vec![[[usize::MAX, 0]; 2]; islands];
    for_each_where(
        blocks,
        width,
        |label| label < 0,
        |y, x, label| {
            for (span, at) in bounds[(-label - 1) as usize].iter_mut().zip([y, x]) {
                *span = [span[0].min(2 * at), span[1].max(2 * at + 1)];
            }
        },
    );
    bounds
}

/// Gives out the shared pixels of a box. Each halving of it drops the claims that can't win there.
fn share_out(
    rows: &mut [i32],
    top: usize,
    width: usize,
    spans: [Range<usize>; 2],
    claims: &[Claim],
) {
    let corners = spans
        .each_ref()
        .map(|span| [span.start as f32, (span.end - 1) as f32]);
    let mut left = Vec::new();
    for rivals in claims.chunk_by(|a, b| a.island == b.island) {
        let [down, across] = rivals[0].bounds;
        if [down, across]
            .iter()
            .zip(&spans)
            .all(|(&[first, last], span)| first < span.end && last >= span.start)
        {
            let enough = rivals.iter().fold(f32::MAX, |least, claim| {
                least.min(claim.profile.dimness_range(corners)[1])
            });
            left.extend(
                rivals
                    .iter()
                    .filter(|claim| claim.profile.dimness_range(corners)[0] <= enough),
            );
        }
    }
    if left.is_empty() {
        return;
    }
    let axis = usize::from(spans[1].len() > spans[0].len());
    if spans[axis].len() > BOX {
        let middle = spans[axis].start + (spans[axis].len() / 2).next_multiple_of(BOX);
        for half in [spans[axis].start..middle, middle..spans[axis].end] {
            let mut spans = spans.clone();
            spans[axis] = half;
            share_out(rows, top, width, spans, &left);
        }
        return;
    }
    dispatch(
        #[inline(always)]
        || settle(rows, top, width, &spans, &left),
    );
}

/// Tries every claim at every shared pixel of a small box.
#[inline(always)]
fn settle(rows: &mut [i32], top: usize, width: usize, spans: &[Range<usize>; 2], claims: &[Claim]) {
    let columns: [f32; BOX] = std::array::from_fn(|step| (spans[1].start + step) as f32);
    for y in spans[0].clone() {
        let row = &mut rows[(y - top) * width..][spans[1].clone()];
        if row.iter().fold(0, |any, label| any | label) >= 0 {
            continue;
        }
        let mut islands = [0; BOX];
        islands[..row.len()].copy_from_slice(row);
        let (mut winners, mut least) = (islands, [f32::INFINITY; BOX]);
        // By value, or the compiler picks among addresses and then gathers the ids.
        for &Claim {
            id,
            island,
            profile,
            ..
        } in claims
        {
            for lane in 0..BOX {
                let cost = profile.dimness([y as f32, columns[lane]]);
                let wins = (islands[lane] == island) & (cost < least[lane]);
                least[lane] = if wins { cost } else { least[lane] };
                winners[lane] = if wins { id } else { winners[lane] };
            }
        }
        row.copy_from_slice(&winners[..row.len()]);
    }
}
