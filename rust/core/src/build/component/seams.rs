//! The keys at which ports meet, inside blocks and across their seams.

use std::array::from_fn;
use std::ops::Range;

use super::block::Block;
use crate::build::tiling::{Tile, Tiling};
use crate::pool::map_with;
use crate::sort::argsort;
use crate::{Key, NO_NODE, Result};

/// From this key on, two ports are in one component.
#[derive(Clone, Copy)]
pub(super) struct Join<K> {
    pub key: K,
    pub ports: [u32; 2],
}

/// Numbers the ports of all blocks, and returns every join between them in the order of the keys.
pub(super) fn joins<K: Key>(
    tiling: &Tiling,
    blocks: &mut [Block<K>],
    node_map: &[u32],
) -> Result<Vec<Join<K>>> {
    let mut ports = 0;
    for block in blocks.iter_mut() {
        block.first_port = ports;
        ports += block.ports;
    }
    let (blocks, steps) = (&*blocks, tiling.grid.steps());
    let found = map_with(
        (0..blocks.len()).collect(),
        Collector::default,
        |collector, index| {
            let (block, tile) = (&blocks[index], tiling.tile(index));
            let in_image = |join: &Join<K>| Join {
                ports: join.ports.map(|p| p + block.first_port),
                ..*join
            };
            collector.joins.extend(block.joins.iter().map(in_image));
            // A seam is seen from both sides, so only the blocks that come earlier are visited.
            for side in (0..13).map(|cell| [cell / 9 - 1, cell / 3 % 3 - 1, cell % 3 - 1]) {
                let Some(other) = tiling.beside(index, side) else {
                    continue;
                };
                for &step in &steps {
                    collector.cross(&tile, side, step, [block, &blocks[other]], node_map);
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
        blocks: [&Block<K>; 2],
        node_map: &[u32],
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
                    let nodes = [node_map[pixel], node_map[pixel.wrapping_add_signed(offset)]];
                    if !nodes.contains(&NO_NODE) {
                        let [one, other] = [0, 1].map(|end| blocks[end].keys[nodes[end] as usize]);
                        let port = |end: usize| {
                            blocks[end].first_port + blocks[end].links[nodes[end] as usize]
                        };
                        self.add(Join {
                            key: one.max(other),
                            ports: [port(0), port(1)],
                        });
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
