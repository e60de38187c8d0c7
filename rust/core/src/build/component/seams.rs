//! The keys at which ports meet, inside blocks and across their seams.

use std::array::from_fn;
use std::ops::Range;

use crate::build::tiling::{Tile, Tiling};
use crate::pool::map_with;
use crate::sort::argsort;
use crate::{Key, Result};

/// From this key on, two ports are in one component.
#[derive(Clone, Copy)]
pub(super) struct Join<K> {
    pub key: K,
    pub ports: [u32; 2],
}

/// What the other blocks can join of one block.
pub(super) struct Ports<K> {
    pub count: u32,
    /// The number, among all blocks, of this block's port 0.
    pub first: u32,
    /// The keys at which the ports meet inside the block.
    joins: Vec<Join<K>>,
}

impl<K> Ports<K> {
    pub fn new(count: u32, joins: Vec<Join<K>>) -> Self {
        Self {
            count,
            first: 0,
            joins,
        }
    }

    /// Numbers the ports of all blocks, and returns how many there are.
    pub fn number<'a>(blocks: impl Iterator<Item = &'a mut Self>) -> u32
    where
        K: 'a,
    {
        blocks.fold(0, |first, ports| {
            ports.first = first;
            first + ports.count
        })
    }
}

/// Every join between the blocks' numbered `ports`, in the order of the keys.
///
/// For a block and the index of a pixel on its seams, `end` gives the pixel's key and its port
/// within the block, unless it is invalid.
pub(super) fn joins<K: Key>(
    tiling: &Tiling,
    ports: &[&Ports<K>],
    end: impl Fn(usize, usize) -> Option<(K, u32)> + Sync,
) -> Result<Vec<Join<K>>> {
    let steps = tiling.grid.steps();
    let found = map_with(
        (0..ports.len()).collect(),
        Collector::default,
        |collector, index| {
            let (own, tile) = (ports[index], tiling.tile(index));
            let in_image = |join: &Join<K>| Join {
                ports: join.ports.map(|port| port + own.first),
                ..*join
            };
            collector.joins.extend(own.joins.iter().map(in_image));
            // A seam is seen from both sides, so only the blocks that come earlier are visited.
            for side in (0..13).map(|cell| [cell / 9 - 1, cell / 3 % 3 - 1, cell % 3 - 1]) {
                let Some(other) = tiling.beside(index, side) else {
                    continue;
                };
                let edge = |from, to| {
                    let (one, two) = (end(index, from)?, end(other, to)?);
                    Some(Join {
                        key: one.0.max(two.0),
                        ports: [one.1 + own.first, two.1 + ports[other].first],
                    })
                };
                for &step in &steps {
                    collector.cross(&tile, side, step, edge);
                }
            }
            std::mem::take(&mut collector.joins)
        },
    )?;
    let joins: Vec<Join<K>> = found.into_iter().flatten().collect();
    let keys: Vec<K> = joins.iter().map(|join| join.key).collect();
    Ok(argsort(&keys)
        .into_iter()
        .map(|index| joins[index as usize])
        .collect())
}

const RECENT_BITS: u32 = 10;

/// Gathers joins. Most edges across a seam repeat a pair of ports, and only the first key counts.
struct Collector<K> {
    joins: Vec<Join<K>>,
    /// By a hash of the ports, where in `joins` that pair may be.
    recent: [u32; 1 << RECENT_BITS],
}

impl<K> Default for Collector<K> {
    fn default() -> Self {
        Self {
            joins: Vec::new(),
            recent: [0; 1 << RECENT_BITS],
        }
    }
}

impl<K: Key> Collector<K> {
    /// Adds the edges that lead by `step` from `tile` into the block on that `side` of it.
    fn cross(
        &mut self,
        tile: &Tile,
        side: [isize; 3],
        step: [isize; 3],
        edge: impl Fn(usize, usize) -> Option<Join<K>>,
    ) {
        if (0..3).any(|axis| side[axis] != 0 && side[axis] != step[axis]) {
            return;
        }
        let [planes, rows, columns]: [Range<usize>; 3] = from_fn(|axis| {
            let (start, end) = (tile.origin[axis], tile.origin[axis] + tile.extents[axis]);
            match side[axis] {
                0 => start + usize::from(step[axis] < 0)..end - usize::from(step[axis] > 0),
                ..0 => start..start + 1,
                1.. => end - 1..end,
            }
        });
        let [_, height, width] = tile.image;
        let offset = crate::grid::offset(step, tile.image);
        for z in planes {
            for row in rows.clone().map(|y| (z * height + y) * width) {
                for pixel in row + columns.start..row + columns.end {
                    if let Some(join) = edge(pixel, pixel.wrapping_add_signed(offset)) {
                        self.add(join);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn add(&mut self, join: Join<K>) {
        let hash =
            join.ports[0].wrapping_mul(0x9e37_79b1) ^ join.ports[1].wrapping_mul(0x85eb_ca6b);
        let slot = &mut self.recent[(hash >> (u32::BITS - RECENT_BITS)) as usize];
        match self.joins.get_mut(*slot as usize) {
            Some(known) if known.ports == join.ports => known.key = known.key.min(join.key),
            _ => {
                *slot = self.joins.len() as u32;
                self.joins.push(join);
            }
        }
    }
}
