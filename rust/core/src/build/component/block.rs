//! The tree of one block.

use std::cell::RefCell;
use std::hint::select_unpredictable;

use bytemuck::Zeroable;
use ndarray::ArrayViewMut3;

use super::drafts::Drafts;
use super::seams::{Join, Ports};
use super::source::Source;
use super::table::{NONE, Table};
use super::turns;
use crate::build::tiling::{Tile, write_rows};
use crate::{Grid, Key, NO_NODE};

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
    pub ports: Ports<K>,
    pub has_invalid: bool,
}

/// The label of a draft that owns a pixel on a seam and has no port yet. Inner drafts have 0.
const ON_SEAM: u32 = 1;
/// The label of a draft that holds port 0. A higher label wins when a child hands its own up.
const FIRST_PORT: u32 = 2;

thread_local! {
    /// Making the tables anew would take longer than a small image's tree.
    static TABLES: RefCell<Box<Tables>> = RefCell::new(bytemuck::zeroed_box());
}

#[derive(Zeroable)]
struct Tables {
    drafts: Drafts,
    /// By draft, first its place on the border and then its node.
    labels: Table<u32>,
    /// By node, the number of its own pixels.
    counts: Table<u16>,
}

/// Where a block's nodes go in the image's tree.
pub(super) struct Place<'a, K> {
    /// The number of nodes that come before all inner ones, and that of this block's first.
    pub shared: u32,
    pub first: u32,
    /// One item per inner node. `own_area` is `None` if the tree does without.
    pub parent: &'a mut [u32],
    pub level: &'a mut [K],
    pub own_area: Option<&'a mut [u32]>,
}

impl<K> Place<'_, K> {
    /// Splits off the next `len` nodes.
    pub fn take(&mut self, len: usize) -> Self {
        const COUNTED: &str = "the total counts every block";
        self.first += len as u32;
        Self {
            shared: self.shared,
            first: self.first - len as u32,
            parent: self.parent.split_off_mut(..len).expect(COUNTED),
            level: self.level.split_off_mut(..len).expect(COUNTED),
            own_area: (self.own_area.as_mut())
                .map(|rest| rest.split_off_mut(..len).expect(COUNTED)),
        }
    }
}

impl<K: Key> Block<K> {
    /// Builds the tile's tree, and writes each pixel's node within the block to `map`.
    pub fn build(
        source: &dyn Source<K>,
        grid: &Grid,
        tile: &Tile,
        map: ArrayViewMut3<u32>,
    ) -> Self {
        TABLES.with_borrow_mut(|tables| {
            let Tables { drafts, labels, .. } = &mut **tables;
            let (keys, has_invalid) = turns::take(source, grid, tile, &mut *drafts);
            labels.0[..keys.len()].fill(0);
            tile.for_each_on_seam(|pixel| labels[drafts.owner[pixel as u16]] = ON_SEAM);
            let block = Self::from_drafts(&drafts.parent, &keys, labels, has_invalid);
            labels[NONE] = NO_NODE;
            write_rows(map, &drafts.owner.0, |draft| labels[draft]);
            block
        })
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

    /// Gives the block's pixels and inner nodes their final numbers. The border nodes' `links` must
    /// already hold theirs, counted back from `place.shared`.
    ///
    /// If own areas are wanted, returns the number of each border node, with its share of them.
    pub fn renumber(self, place: Place<K>, mut map: ArrayViewMut3<u32>) -> Vec<[u32; 2]> {
        place.level.copy_from_slice(&self.keys[self.border..]);
        TABLES.with_borrow_mut(|tables| {
            let Tables {
                labels: numbers,
                counts,
                ..
            } = &mut **tables;
            let (border, inner) = self.links.split_at(self.border);
            let (of_border, of_inner) = numbers.0[..self.keys.len()].split_at_mut(self.border);
            for (number, back) in of_border.iter_mut().zip(border) {
                *number = place.shared - back;
            }
            for (number, inner) in of_inner.iter_mut().zip(0..inner.len() as u32) {
                *number = place.first + inner;
            }
            numbers[NONE] = 0;
            for (parent, &local) in place.parent.iter_mut().zip(inner) {
                *parent = numbers[local as u16];
            }
            numbers[NONE] = NO_NODE;
            let rows = map.rows_mut().into_iter();
            let rows = rows.map(|row| row.into_slice().expect("rows are contiguous"));
            let Some(own_area) = place.own_area else {
                rows.for_each(|row| {
                    row.iter_mut()
                        .for_each(|node| *node = numbers[*node as u16])
                });
                return Vec::new();
            };
            counts.0[..self.keys.len()].fill(0);
            counts[NONE] = 0;
            for row in rows {
                for node in row {
                    counts[*node as u16] += 1;
                    *node = numbers[*node as u16];
                }
            }
            let (of_border, of_inner) = counts.0.split_at(self.border);
            for (area, &count) in own_area.iter_mut().zip(of_inner) {
                *area = count.into();
            }
            let shares = numbers.0.iter().zip(of_border);
            shares.map(|(&node, &count)| [node, count.into()]).collect()
        })
    }

    /// Hands ports up the tree, then numbers the nodes and labels each draft with its own.
    fn from_drafts(
        parents: &Table<u16>,
        keys: &[K],
        labels: &mut Table<u32>,
        has_invalid: bool,
    ) -> Self {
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
            ports: Ports::new(ports, joins),
            has_invalid,
        }
    }
}
