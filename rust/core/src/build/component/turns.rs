//! The order in which a block's pixels come in, and whom each of them meets.

use std::cell::RefCell;

use bytemuck::Zeroable;

use super::neighbours::{Mask, Neighbours};
use super::source::Source;
use super::table::{NONE, Table};
use crate::build::tiling::Tile;
use crate::simd::dispatch;
use crate::sort::Sorter;
use crate::{Grid, Key};

/// Going through deputies makes each turn dearer, so it takes this share of twins to gain.
const LEAST_TWINS: f32 = 0.3;

/// What is done with a block's turns. It is compiled for each form that they can take.
pub(super) trait Walk<K> {
    type Output;

    fn walk<M: Mask, const TWINS: bool>(self, turns: &Turns<K, M, TWINS>) -> Self::Output;
}

/// A block's valid pixels, from the lowest key to the highest.
///
/// With `TWINS`, only *deputies* take a turn: each for itself, its twins, and the twins of those.
pub(super) struct Turns<'a, K, M, const TWINS: bool> {
    /// By pixel.
    pub keys: &'a [K],
    order: &'a [u32],
    masks: &'a Table<M>,
    deputies: &'a Table<u16>,
    neighbours: &'a Neighbours,
}

impl<K: Key, M: Mask, const TWINS: bool> Turns<'_, K, M, TWINS> {
    /// Each turn's pixel, its key, and enough earlier pixels to reach all components that it touches.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (u16, K, impl Iterator<Item = u16>)> {
        let Self {
            keys,
            order,
            masks,
            deputies,
            neighbours,
        } = *self;
        order.iter().map(move |&pixel| {
            let pixel = pixel as u16;
            let mut bits: u32 = masks[pixel].into();
            let around = std::iter::from_fn(move || {
                (bits != 0).then(|| {
                    let neighbour = neighbours.of(pixel, bits);
                    bits = M::advance(bits, neighbours);
                    if TWINS {
                        deputies[neighbour]
                    } else {
                        neighbour
                    }
                })
            });
            (pixel, keys[usize::from(pixel)], around)
        })
    }

    #[inline(always)]
    pub fn key(&self, pixel: u16) -> K {
        self.keys[usize::from(pixel)]
    }

    /// Each pixel's deputy, or [`NONE`] if it is invalid. Empty without `TWINS`.
    pub fn deputies(&self) -> &[u16] {
        &self.deputies.0[..if TWINS { self.keys.len() } else { 0 }]
    }

    /// Gives each pixel its deputy's value, and invalid pixels `fill`.
    pub fn share_with_twins(&self, values: &mut Table<u16>, fill: u16) {
        values[NONE] = fill;
        for (pixel, &deputy) in self.deputies().iter().enumerate() {
            values[pixel as u16] = values[deputy];
        }
    }
}

thread_local! {
    /// Making the tables anew would take longer than a small image's tree.
    static WORKSPACE: RefCell<(Schedule, Box<Masks>)> = RefCell::new((
        Schedule {
            deputies: bytemuck::zeroed_box(),
            neighbours: Neighbours::default(),
            sorter: Sorter::default(),
        },
        bytemuck::zeroed_box(),
    ));
}

/// By pixel, its neighbours within the block and those to look at.
#[derive(Zeroable)]
struct Masks {
    plane: [Table<u16>; 2],
    volume: [Table<u32>; 2],
}

struct Schedule {
    /// By pixel, first its twin and then its deputy; and the list of deputies.
    deputies: Box<[Table<u16>; 2]>,
    neighbours: Neighbours,
    sorter: Sorter,
}

/// Lets `walker` take the tile's turns. Also returns whether the tile has an invalid pixel.
pub(super) fn take<K: Key, W: Walk<K>>(
    source: &dyn Source<K>,
    grid: &Grid,
    tile: &Tile,
    walker: W,
) -> (W::Output, bool) {
    WORKSPACE.with_borrow_mut(|(schedule, masks)| {
        if grid.ndim() < 3 {
            schedule.run(source, grid, tile, &mut masks.plane, walker)
        } else {
            schedule.run(source, grid, tile, &mut masks.volume, walker)
        }
    })
}

impl Schedule {
    fn run<K: Key, M: Mask, W: Walk<K>>(
        &mut self,
        source: &dyn Source<K>,
        grid: &Grid,
        tile: &Tile,
        [inside, masks]: &mut [Table<M>; 2],
        walker: W,
    ) -> (W::Output, bool) {
        self.neighbours.lay_out(grid, tile.extents, &mut inside.0);
        let (neighbours, [deputies, list]) = (&self.neighbours, &mut *self.deputies);
        let (margin, size) = (neighbours.margin, tile.size());
        let keys = read(tile, margin, K::default(), |at, row| source.keys(at, row));
        let valid = (source.may_have_invalid())
            .then(|| read(tile, margin, true, |at, row| source.clear_invalid(at, row)))
            .filter(|valid| !valid.iter().fold(true, |all, valid| all & valid));
        neighbours.earlier(
            &keys,
            valid.as_deref(),
            &inside.0,
            &mut masks.0,
            &mut deputies.0,
        );

        let keys = &keys[margin..][..size];
        let output = if valid.is_some() || has_many_twins(&deputies.0[..size]) {
            let list = appoint(deputies, size, list);
            let theirs = Vec::from_iter(list.iter().map(|&pixel| keys[usize::from(pixel)]));
            let order = self.sorter.argsort(&theirs).iter();
            let order = &Vec::from_iter(order.map(|&index| list[index as usize].into()));
            walker.walk(&Turns::<K, M, true> {
                keys,
                order,
                masks,
                deputies,
                neighbours,
            })
        } else {
            let order = self.sorter.argsort(keys);
            walker.walk(&Turns::<K, M, false> {
                keys,
                order,
                masks,
                deputies,
                neighbours,
            })
        };
        (output, valid.is_some())
    }
}

/// The tile's rows end to end, between two margins.
fn read<T: Copy>(tile: &Tile, margin: usize, blank: T, fill: impl Fn(usize, &mut [T])) -> Vec<T> {
    let mut values = vec![blank; tile.size() + 2 * margin];
    let rows = values[margin..].chunks_mut(tile.extents[2]);
    tile.row_starts()
        .zip(rows)
        .for_each(|(start, row)| fill(start, row));
    values
}

fn has_many_twins(twins: &[u16]) -> bool {
    let count: u16 = dispatch(
        #[inline(always)]
        || {
            let is_other = |(pixel, &twin): (usize, &u16)| u16::from(twin != pixel as u16);
            twins.iter().enumerate().map(is_other).sum()
        },
    );
    f32::from(count) > LEAST_TWINS * twins.len() as f32
}

/// Replaces each pixel's twin by its deputy, and lists the deputies.
fn appoint<'a>(twins: &mut Table<u16>, size: usize, list: &'a mut Table<u16>) -> &'a [u16] {
    twins[NONE] = NONE;
    let mut count = 0;
    for pixel in 0..size as u16 {
        let twin = twins[pixel];
        twins[pixel] = twins[twin];
        list[count] = pixel;
        count += u16::from(twin == pixel);
    }
    &list.0[..count.into()]
}
