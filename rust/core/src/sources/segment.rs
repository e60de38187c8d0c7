//! Which source each pixel belongs to.
//!
//! A branch of the tree that holds one source is that source's. Below a fork, a pixel goes to the
//! source of the same island whose profile predicts the most light there.

use std::ops::Range;

use rayon::prelude::*;

use super::field::Field;
use super::peaks::Candidate;
use super::plane::{around, for_each_where};
use super::profile::Profile;
use crate::Hierarchy;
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
    hierarchy: &Hierarchy<u16>,
    sources: &[Candidate],
    profiles: &[Profile],
    Field {
        scales, exposure, ..
    }: &Field,
) -> Vec<i32> {
    let (tree, width) = (&hierarchy.tree, scales.smooth.width);
    let blocks_across = scales.blocks[0].width;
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
    let mut labels = vec![0; scales.smooth.values.len()];
    labels
        .par_chunks_mut(BAND * width)
        .enumerate()
        .for_each(|(band, rows)| {
            let (top, height) = (band * BAND, rows.len() / width);
            for (y, row) in (top..).zip(rows.chunks_mut(width)) {
                let blocks = &blocks[y / 2 * blocks_across..][..blocks_across];
                row.as_chunks_mut::<2>()
                    .0
                    .iter_mut()
                    .zip(blocks)
                    .for_each(|(pair, &label)| *pair = [label; 2]);
                row[width - 1] = blocks[blocks_across - 1];
            }
            share_out(rows, top, width, [top..top + height, 0..width], &claims);
            // The wide filters spread a source's light far beyond where it has any.
            let mut outside = Vec::new();
            for (y, row) in (top..).zip(rows.chunks_mut(width)) {
                for_each_where(
                    row,
                    width,
                    |id| id > 0,
                    |_, x, id| {
                        let fading = profiles[id as usize - 1].fading([y as f32, x as f32]);
                        let lit = fading < 1.0
                            || (fading < FARTHEST && scales.blocks[0].at(y / 2, x / 2) > BRIGHT);
                        if !(lit && exposure.is_valid(y, x)) {
                            outside.push(x);
                        }
                    },
                );
                outside.drain(..).for_each(|x| row[x] = 0);
            }
        });
    // However bright its neighbour, a source keeps the pixels right around its peak.
    for (index, source) in sources.iter().enumerate().rev() {
        for [y, x] in
            around(source.seed, scales.smooth.shape()).filter(|&[y, x]| exposure.is_valid(y, x))
        {
            labels[y * width + x] = index as i32 + 1;
        }
    }
    for (source, id) in sources.iter().zip(1..) {
        labels[source.seed[0] * width + source.seed[1]] = id;
    }
    labels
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
    let mut left = Vec::new();
    for rivals in claims.chunk_by(|a, b| a.island == b.island) {
        let [down, across] = rivals[0].bounds;
        if [down, across]
            .iter()
            .zip(&spans)
            .all(|(&[first, last], span)| first < span.end && last >= span.start)
        {
            let enough = rivals.iter().fold(f32::MAX, |least, claim| {
                least.min(claim.profile.dimness_range(&spans)[1])
            });
            left.extend(
                rivals
                    .iter()
                    .filter(|claim| claim.profile.dimness_range(&spans)[0] <= enough),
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
        for claim in claims {
            for lane in 0..BOX {
                let cost = claim.profile.dimness([y as f32, columns[lane]]);
                let wins = (islands[lane] == claim.island) & (cost < least[lane]);
                least[lane] = if wins { cost } else { least[lane] };
                winners[lane] = if wins { claim.id } else { winners[lane] };
            }
        }
        row.copy_from_slice(&winners[..row.len()]);
    }
}
