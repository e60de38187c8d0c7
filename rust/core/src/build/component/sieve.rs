//! Area filters without a tree.
//!
//! A component only matters until it is large enough to stay. So small components, or *grains*, grow
//! and merge in the order of the keys, and each notes the key at which it stops being small. That
//! is the value of its pixels; all other pixels keep theirs.
//!
//! A grain on a seam may be larger than its block can see. The history of such grains is played
//! again, for the whole image and with the joins across the seams.

use std::cell::RefCell;

use ndarray::ArrayViewMut3;

use super::grains::{Fate, Grains, LARGE};
use super::neighbours::Mask;
use super::seams::{self, Join, Ports};
use super::source::{Oriented, Source};
use super::table::{NONE, Table};
use super::turns::{self, Turns, Walk};
use crate::build::tiling::{Tile, Tiling};
use crate::raster::for_each_where;
use crate::sort::argsort;
use crate::{Grid, Key, Pixel, Result, pool};

/// The largest area for which the sieve beats a tree: above it, too many grains reach a seam.
pub(crate) fn largest_mesh<T>() -> u64 {
    if size_of::<T>() == 1 { 128 } else { 1024 }
}

/// Removes the bright or the dark components of fewer than `mesh` pixels.
///
/// Also returns whether any pixel is invalid. Those get no useful value.
pub(crate) fn sieve<T: Pixel>(
    image: &[T],
    grid: Grid,
    valid: Option<&[bool]>,
    bright: bool,
    mesh: u32,
) -> Result<(Vec<T>, bool)> {
    let source = Oriented::new(image, grid, valid, bright)?;
    let (keys, has_invalid) = sieve_keys(&source, grid, mesh)?;
    Ok((source.levels(keys), has_invalid))
}

fn sieve_keys<K: Key>(source: &dyn Source<K>, grid: Grid, mesh: u32) -> Result<(Vec<K>, bool)> {
    let tiling = Tiling::new(&grid);
    let (mut keys, mut port_map) = (vec![K::default(); grid.size()], vec![0; grid.size()]);
    let parts = tiling
        .split(&mut keys)
        .into_iter()
        .zip(tiling.split(&mut port_map));
    let sieved = pool::map(parts.collect(), |((tile, keys), (_, port_map))| {
        let part = Part {
            tile: &tile,
            mesh,
            keys,
            port_map,
        };
        turns::take(source, &tiling.grid, &tile, part)
    })?;
    let (mut blocks, invalid): (Vec<_>, Vec<_>) = sieved.into_iter().unzip();

    let count = Ports::number(blocks.iter_mut().map(|block| &mut block.ports));
    let ports = Vec::from_iter(blocks.iter().map(|block| &block.ports));
    let joins = seams::joins(&tiling, &ports, |_, pixel| {
        (port_map[pixel] != NONE).then(|| (keys[pixel], port_map[pixel].into()))
    })?;
    replay(blocks, count, &joins, mesh, &mut keys);
    Ok((keys, invalid.contains(&true)))
}

/// Grows the grains on the seams again, now across them, and raises their pixels' `keys`.
fn replay<K: Key>(blocks: Vec<Open<K>>, ports: u32, joins: &[Join<K>], mesh: u32, keys: &mut [K]) {
    let mut grains = Grains::new(mesh);
    for _ in 1..ports {
        grains.add();
    }
    let mut pixels = Vec::with_capacity(blocks.iter().map(|block| block.pixels.len()).sum());
    for block in blocks {
        let first = block.ports.first;
        grains.join(LARGE, first + LARGE, K::default());
        pixels.extend(
            block
                .pixels
                .iter()
                .map(|&[port, index]| [first + port, index]),
        );
    }
    let mut joins = joins.iter().peekable();
    let mut join_until = |grains: &mut Grains<K>, key: K| {
        while let Some(join) = joins.next_if(|join| join.key <= key) {
            let [one, other] = join.ports.map(|port| grains.find(port));
            let grain = grains.join(one, other, join.key);
            grains.grow(grain, 0, join.key);
        }
    };
    let own = Vec::from_iter(pixels.iter().map(|&[_, index]| keys[index as usize]));
    for pixel in argsort(&own) {
        let (key, [port, _]) = (own[pixel as usize], pixels[pixel as usize]);
        join_until(&mut grains, key);
        let grain = grains.find(port);
        grains.grow(grain, 1, key);
    }
    join_until(&mut grains, !K::default());
    let lasts = grains.lasts();
    for (key, [port, index]) in own.into_iter().zip(pixels) {
        keys[index as usize] = key.max(grains.fates[lasts[port as usize] as usize].key);
    }
}

/// A block's share of the work.
struct Part<'a, K> {
    tile: &'a Tile,
    mesh: u32,
    /// Gets the result, but for the open pixels, which get their own keys.
    keys: ArrayViewMut3<'a, K>,
    /// Gets the ports of the open pixels, and [`NONE`] at invalid ones. It starts as [`LARGE`].
    port_map: ArrayViewMut3<'a, u16>,
}

/// The grains of a block that touch a seam. Their members are its ports.
struct Open<K> {
    ports: Ports<K>,
    /// Their pixels, each as its port and its index in the image.
    pixels: Vec<[u32; 2]>,
}

thread_local! {
    /// By pixel, a member of its set; and by deputy, the number of pixels that it stands for.
    static TABLES: RefCell<Box<[Table<u16>; 2]>> = RefCell::new(bytemuck::zeroed_box());
}

impl<K: Key> Walk<K> for Part<'_, K> {
    type Output = Open<K>;

    fn walk<M: Mask, const TWINS: bool>(self, turns: &Turns<K, M, TWINS>) -> Open<K> {
        TABLES.with_borrow_mut(|tables| {
            let [members, weights] = &mut **tables;
            let grains = grow_grains(turns, self.mesh, members, weights);
            turns.share_with_twins(members, grains.fates.len() as u16);
            self.settle(turns.keys, &mut members.0, grains)
        })
    }
}

#[inline(never)]
fn grow_grains<K: Key, M: Mask, const TWINS: bool>(
    turns: &Turns<K, M, TWINS>,
    mesh: u32,
    members: &mut Table<u16>,
    weights: &mut Table<u16>,
) -> Grains<K> {
    weights.0[..turns.deputies().len()].fill(0);
    weights[NONE] = 0;
    turns
        .deputies()
        .iter()
        .for_each(|&deputy| weights[deputy] += 1);
    let mut grains = Grains::new(mesh);
    for (pixel, key, mut around) in turns.iter() {
        let member = around
            .next()
            .map_or_else(|| grains.add() as u16, |first| members[first]);
        members[pixel] = member;
        let mut grain = grains.find(member.into());
        for neighbour in around {
            let other = grains.find(members[neighbour].into());
            grain = grains.join(grain, other, key);
        }
        grains.grow(grain, if TWINS { weights[pixel].into() } else { 1 }, key);
    }
    grains
}

/// What becomes of the pixels of a member.
#[derive(Clone, Copy, Default)]
struct Outcome<K> {
    /// Their least key in the result, as far as the block can tell.
    key: K,
    /// Whether their grain is still small when the block ends, and so holds pixels of that key too.
    stays_small: bool,
    /// [`LARGE`] unless their grain touches a seam.
    port: u16,
}

impl<K: Key> Outcome<K> {
    #[inline(always)]
    fn is_small_at(&self, key: K) -> bool {
        (key < self.key) | self.stays_small
    }
}

impl<K: Key> Part<'_, K> {
    /// Writes the block's result. `members` has one past the last at invalid pixels.
    fn settle(mut self, keys: &[K], members: &mut [u16], grains: Grains<K>) -> Open<K> {
        let (mut outcomes, ports) = self.outcomes(keys, members, grains);
        outcomes.push(Outcome {
            key: K::default(),
            stays_small: true,
            port: NONE,
        });

        // From here on, a pixel has its port in place of its member.
        let [_, height, width] = self.tile.extents;
        let mut stay = vec![false; width];
        let rows = keys.chunks(width).zip(members.chunks_mut(width));
        for (results, (keys, members)) in self.keys.rows_mut().into_iter().zip(rows) {
            let results = results.into_slice().expect("rows are contiguous");
            settle_row(&outcomes, keys, members, results, &mut stay);
        }
        let mut pixels = Vec::new();
        for_each_where(
            &members[..keys.len()],
            width,
            |port| port != 0,
            |row, x, port| {
                let place = [row / height, row % height, x];
                (self.keys[place], self.port_map[place]) = (keys[row * width + x], port);
                if port != NONE {
                    pixels.push([port.into(), self.tile.in_image(place) as u32]);
                }
            },
        );
        Open { ports, pixels }
    }

    /// Each member's outcome, and the history of the grains that touch a seam.
    fn outcomes(
        &self,
        keys: &[K],
        members: &[u16],
        mut grains: Grains<K>,
    ) -> (Vec<Outcome<K>>, Ports<K>) {
        let lasts = grains.lasts();
        let mut outcomes = Vec::from_iter(lasts.iter().map(|&last| {
            let Fate { key, heir } = grains.fates[last as usize];
            Outcome {
                key,
                stays_small: heir != LARGE,
                port: 0,
            }
        }));
        let mut on_seam = vec![false; lasts.len()];
        self.tile.for_each_on_seam(|pixel| {
            let member = usize::from(members[pixel]);
            if let Some(outcome) = outcomes.get(member) {
                on_seam[lasts[member] as usize] |= outcome.is_small_at(keys[pixel]);
            }
        });
        let (mut count, mut joins) = (1, Vec::new());
        for (member, fate) in grains.fates.iter().enumerate() {
            if on_seam[lasts[member] as usize] {
                outcomes[member].port = count as u16;
                let ports = [count, outcomes[fate.heir as usize].port.into()];
                joins.push(Join {
                    key: fate.key,
                    ports,
                });
                count += 1;
            }
        }
        (outcomes, Ports::new(count, joins))
    }
}

/// Gathers first and compares after, which vectorises. In one loop, the comparisons become branches.
#[inline(never)]
fn settle_row<K: Key>(
    outcomes: &[Outcome<K>],
    keys: &[K],
    members: &mut [u16],
    results: &mut [K],
    stay: &mut [bool],
) {
    for ((result, member), stays) in results.iter_mut().zip(&mut *members).zip(&mut *stay) {
        Outcome {
            key: *result,
            stays_small: *stays,
            port: *member,
        } = outcomes[usize::from(*member)];
    }
    for (((result, port), &key), &stays_small) in
        results.iter_mut().zip(members).zip(keys).zip(&*stay)
    {
        let outcome = Outcome {
            key: *result,
            stays_small,
            port: *port,
        };
        *port = outcome.port * u16::from(outcome.is_small_at(key));
        *result = key.max(outcome.key);
    }
}
