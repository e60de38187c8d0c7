//! The tree of one block.

use std::cell::RefCell;
use std::hint::select_unpredictable;

use bytemuck::Zeroable;
use ndarray::ArrayViewMut3;

use super::drafts::{Drafts, Table};
use super::neighbours::{Mask, Neighbours};
use super::seams::Join;
use crate::build::tiling::Tile;
use crate::sort::Sorter;
use crate::{Grid, Key, NO_NODE};

/// Fills a row from the pixels that start at an index of the image.
type RowReader<'a, T> = &'a (dyn Fn(usize, &mut [T]) + Sync);

/// The image, seen without its pixel type.
pub(super) struct Source<'a, K> {
    pub keys: RowReader<'a, K>,
    /// Turns a row of `true` into the pixels' validity, unless all are sure to be valid.
    pub clear_invalid: Option<RowReader<'a, bool>>,
}

/// A block's nodes: first those on the border, which hold a pixel that faces another block, then
/// the inner ones. Each group runs from its highest key to its lowest.
///
/// A *port* is a leaf of the tree of border nodes. Whatever the other blocks add to a border node,
/// it is the component at its key around any of its ports.
pub(super) struct Block<K> {
    pub keys: Vec<K>,
    /// For a border node, one of its ports; for an inner node, its parent or [`NO_NODE`].
    pub links: Vec<u32>,
    /// The number of border nodes.
    pub border: usize,
    pub inner_roots: usize,
    pub ports: u32,
    /// The number, among all blocks, of this block's port 0.
    pub first_port: u32,
    /// The keys at which the block's ports meet inside it.
    pub joins: Vec<Join<K>>,
}

/// The draft of an invalid pixel, and the low half of [`NO_NODE`]. No block has a draft so high.
const NO_DRAFT: u16 = u16::MAX;

/// The label of a draft that owns a pixel on a seam and has no port yet. Inner drafts have 0.
const ON_SEAM: u32 = 1;
/// The label of a draft that holds port 0. A higher label wins when a child hands its own up.
const FIRST_PORT: u32 = 2;

thread_local! {
    /// Making the tables anew would take longer than a small image's tree.
    static WORKSPACE: RefCell<Workspace> = RefCell::new(Workspace {
        tables: bytemuck::zeroed_box(),
        neighbours: Neighbours::default(),
        sorter: Sorter::default(),
    });
}

struct Workspace {
    tables: Box<Tables>,
    neighbours: Neighbours,
    sorter: Sorter,
}

#[derive(Zeroable)]
struct Tables {
    drafts: Drafts,
    /// By draft, first its place on the border and then its node.
    labels: Table<u32>,
    /// By pixel, its neighbours within the block and those to look at.
    plane_masks: [Table<u8>; 2],
    volume_masks: [Table<u32>; 2],
}

impl<K: Key> Block<K> {
    /// Builds the tile's tree, and writes each pixel's node within the block to `map`.
    pub fn build(
        source: &Source<K>,
        grid: &Grid,
        tile: &Tile,
        mut map: ArrayViewMut3<u32>,
    ) -> Self {
        WORKSPACE.with_borrow_mut(
            |Workspace {
                 tables,
                 neighbours,
                 sorter,
             }| {
                let Tables {
                    drafts,
                    labels,
                    plane_masks,
                    volume_masks,
                } = &mut **tables;
                let pass = Pass {
                    source,
                    grid,
                    tile,
                    neighbours,
                    sorter,
                    drafts,
                };
                let keys = if grid.ndim() < 3 {
                    pass.run(plane_masks)
                } else {
                    pass.run(volume_masks)
                };
                let owners = &drafts.owner.0[..tile.size()];
                labels.0[..keys.len()].fill(0);
                mark_seams(tile, owners, labels);
                let block = Self::from_drafts(&drafts.parent, &keys, labels);
                labels[NO_DRAFT] = NO_NODE;
                for (row, owners) in map
                    .rows_mut()
                    .into_iter()
                    .zip(owners.chunks(tile.extents[2]))
                {
                    let row = row.into_slice().expect("rows are contiguous");
                    row.iter_mut()
                        .zip(owners)
                        .for_each(|(node, &draft)| *node = labels[draft]);
                }
                block
            },
        )
    }

    pub fn inner_len(&self) -> usize {
        self.keys.len() - self.border
    }

    /// The highest key of each group.
    pub fn extreme_keys(&self) -> impl Iterator<Item = K> + '_ {
        [0, self.border]
            .into_iter()
            .filter_map(|node| self.keys.get(node).copied())
    }

    /// Gives the block's pixels and inner nodes their final numbers, which for inner nodes start at
    /// `first`. The border nodes' `links` must already hold theirs, counted back from `shared`.
    pub fn renumber(
        self,
        [shared, first]: [u32; 2],
        parents: &mut [u32],
        mut map: ArrayViewMut3<u32>,
    ) {
        WORKSPACE.with_borrow_mut(|Workspace { tables, .. }| {
            let (numbers, (border, inner)) = (&mut tables.labels, self.links.split_at(self.border));
            let (of_border, of_inner) = numbers.0.split_at_mut(self.border);
            of_border
                .iter_mut()
                .zip(border)
                .for_each(|(number, back)| *number = shared - back);
            of_inner
                .iter_mut()
                .zip(first..first + inner.len() as u32)
                .for_each(|(slot, number)| *slot = number);
            numbers[NO_DRAFT] = 0;
            parents
                .iter_mut()
                .zip(inner)
                .for_each(|(parent, &local)| *parent = numbers[local as u16]);
            numbers[NO_DRAFT] = NO_NODE;
            // A block whose numbers start at 0 has no border, and has its numbers already.
            if first > 0 {
                for row in map.rows_mut() {
                    let row = row.into_slice().expect("rows are contiguous");
                    row.iter_mut()
                        .for_each(|node| *node = numbers[*node as u16]);
                }
            }
        })
    }

    /// Hands ports up the tree, then numbers the nodes and labels each draft with its own.
    fn from_drafts(parents: &Table<u16>, keys: &[K], labels: &mut Table<u32>) -> Self {
        let key = |draft: u16| keys[usize::from(draft)];
        let is_node = |draft: u16, up: u16| (up == draft) | (key(up) != key(draft));

        let (mut ports, mut joins, mut nodes, mut border) = (0, Vec::new(), 0, 0);
        for draft in 0..keys.len() as u16 {
            if labels[draft] == ON_SEAM {
                labels[draft] = FIRST_PORT + ports;
                ports += 1;
            }
            let up = parents[draft];
            let (own, other) = (labels[draft], labels[up]);
            if select_unpredictable(own == other, 0, own.min(other)) >= FIRST_PORT {
                joins.push(Join {
                    key: key(up),
                    ports: [own - FIRST_PORT, other - FIRST_PORT],
                });
            }
            labels[up] = own.max(other);
            nodes += usize::from(is_node(draft, up));
            border += usize::from(is_node(draft, up) & (own != 0));
        }

        // One spare slot takes the writes of drafts that are no node, which saves a branch.
        let (mut node_keys, mut links) = (vec![K::default(); nodes + 1], vec![0; nodes + 1]);
        let (mut next_border, mut next_inner, mut inner_roots) = (0, border, 0);
        for draft in (0..keys.len() as u16).rev() {
            let up = parents[draft];
            let (port, is_node) = (labels[draft], is_node(draft, up));
            let on_border = port != 0;
            let parent = if up == draft { NO_NODE } else { labels[up] };
            let node = select_unpredictable(on_border, next_border, next_inner);
            let slot = select_unpredictable(is_node, node, nodes);
            node_keys[slot] = key(draft);
            links[slot] = select_unpredictable(on_border, port.wrapping_sub(FIRST_PORT), parent);
            labels[draft] = select_unpredictable(is_node, node as u32, parent);
            next_border += usize::from(is_node & on_border);
            next_inner += usize::from(is_node & !on_border);
            inner_roots += usize::from((up == draft) & !on_border);
        }
        node_keys.pop();
        links.pop();
        Self {
            keys: node_keys,
            links,
            border,
            inner_roots,
            ports,
            first_port: 0,
            joins,
        }
    }
}

/// From a tile's pixels to its drafts.
struct Pass<'a, K> {
    source: &'a Source<'a, K>,
    grid: &'a Grid,
    tile: &'a Tile,
    neighbours: &'a mut Neighbours,
    sorter: &'a mut Sorter,
    drafts: &'a mut Drafts,
}

impl<K: Key> Pass<'_, K> {
    /// Returns each draft's key.
    fn run<M: Mask>(self, [inside, masks]: &mut [Table<M>; 2]) -> Vec<K> {
        self.neighbours
            .lay_out(self.grid, self.tile.extents, &mut inside.0);
        let keys = self.read(self.source.keys, K::default());
        let valid = self
            .source
            .clear_invalid
            .map(|clear| self.read(clear, true));
        let valid = valid.filter(|valid| !valid.iter().fold(true, |all, valid| all & valid));
        self.neighbours
            .earlier(&keys, valid.as_deref(), &inside.0, &mut masks.0);

        let (margin, size) = (self.neighbours.margin, self.tile.size());
        let keys = &keys[margin..][..size];
        let sparse: Vec<u32>;
        let order = if let Some(valid) = valid {
            self.drafts.owner.0[..size].fill(NO_DRAFT);
            let pixels: Vec<u32> = (0..)
                .zip(&valid[margin..][..size])
                .filter(|(_, ok)| **ok)
                .map(|(i, _)| i)
                .collect();
            let keys: Vec<K> = pixels.iter().map(|&pixel| keys[pixel as usize]).collect();
            sparse = self
                .sorter
                .argsort(&keys)
                .iter()
                .map(|&i| pixels[i as usize])
                .collect();
            &sparse
        } else {
            self.sorter.argsort(keys)
        };
        let drafts = self.drafts.grow(order, keys, masks, self.neighbours);
        self.drafts.pixel.0[..drafts]
            .iter()
            .map(|&pixel| keys[usize::from(pixel)])
            .collect()
    }

    /// The tile's rows end to end, between two margins.
    fn read<T: Copy>(&self, reader: RowReader<T>, blank: T) -> Vec<T> {
        let margin = self.neighbours.margin;
        let mut values = vec![blank; self.tile.size() + 2 * margin];
        let rows = values[margin..].chunks_mut(self.tile.extents[2]);
        self.tile
            .row_starts()
            .zip(rows)
            .for_each(|(start, row)| reader(start, row));
        values
    }
}

/// Labels the drafts that own a pixel on a seam.
fn mark_seams(tile: &Tile, owners: &[u16], labels: &mut Table<u32>) {
    let [_, height, width] = tile.extents;
    let ends: Vec<usize> = [0, width - 1]
        .into_iter()
        .filter(|&x| tile.is_seam(2, x))
        .collect();
    for (z, plane) in owners.chunks(height * width).enumerate() {
        for (y, row) in plane.chunks(width).enumerate() {
            if tile.is_seam(0, z) || tile.is_seam(1, y) {
                row.iter().for_each(|&draft| labels[draft] = ON_SEAM);
            } else {
                ends.iter().for_each(|&x| labels[row[x]] = ON_SEAM);
            }
        }
    }
}
