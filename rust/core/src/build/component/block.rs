//! The tree of one block.

use std::hint::select_unpredictable;

use ndarray::ArrayViewMut3;

use super::neighbours::{Layout, Neighbours};
use super::seams::Join;
use crate::build::sets::Sets;
use crate::build::tiling::Tile;
use crate::sort::Sorter;
use crate::{Key, NO_NODE};

/// Fills a row from the pixels that start at an index of the image.
type RowReader<'a, T> = &'a (dyn Fn(usize, &mut [T]) + Sync);

/// The image, seen without its pixel type.
pub(super) struct Source<'a, K> {
    pub keys: RowReader<'a, K>,
    /// Turns a row of `true` into the pixels' validity.
    pub clear_invalid: RowReader<'a, bool>,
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

impl<K: Key> Block<K> {
    pub fn inner_len(&self) -> usize {
        self.keys.len() - self.border
    }

    /// The highest key of each group.
    pub fn extreme_keys(&self) -> impl Iterator<Item = K> + '_ {
        [0, self.border]
            .into_iter()
            .filter_map(|node| self.keys.get(node).copied())
    }
}

/// What a pixel is given when its turn comes.
#[derive(Clone, Copy, Default)]
struct Cell {
    set: u16,
    draft: u16,
}

/// The draft of an invalid pixel. No block has enough pixels to reach it.
const NO_DRAFT: u16 = u16::MAX;

/// The label of a draft that owns a pixel on a seam and has no port yet. Inner drafts have 0.
const ON_SEAM: u32 = 1;
/// The label of a draft that holds port 0. A higher label wins when a child hands its own up.
const FIRST_PORT: u32 = 2;

/// Buffers that one thread reuses from block to block.
///
/// A *draft* is a node, or part of one: two drafts of one key that turn out to be connected become
/// child and parent. Drafts come before their parents, and a root is its own.
#[derive(Default)]
pub(super) struct Workspace<K> {
    layout: Layout,
    keys: Vec<K>,
    valid: Vec<bool>,
    masks: Vec<u32>,
    sorter: Sorter,
    sets: Sets,
    cells: Vec<Cell>,
    draft_parents: Vec<u16>,
    draft_keys: Vec<K>,
    /// For each draft, first its place on the border and then its node.
    labels: Vec<u32>,
}

impl<K: Key> Workspace<K> {
    /// Builds the tile's tree, and writes each pixel's node within the block to `map`.
    pub fn build(
        &mut self,
        source: &Source<K>,
        tile: &Tile,
        neighbours: &Neighbours,
        mut map: ArrayViewMut3<u32>,
    ) -> Block<K> {
        neighbours.lay_out(tile.extents, &mut self.layout);
        let all_valid = self.read(source, tile);
        let valid = (!all_valid).then_some(&self.valid[..]);
        neighbours.earlier(&self.layout, &self.keys, valid, &mut self.masks);
        let drafts = self.grow_drafts(tile.size(), all_valid, neighbours);
        self.mark_border(tile, drafts);
        let block = self.finish_nodes();
        for (row, cells) in map
            .rows_mut()
            .into_iter()
            .zip(self.cells.chunks(tile.extents[2]))
        {
            for (node, cell) in row
                .into_slice()
                .expect("rows are contiguous")
                .iter_mut()
                .zip(cells)
            {
                *node = self
                    .labels
                    .get(cell.draft as usize)
                    .copied()
                    .unwrap_or(NO_NODE);
            }
        }
        block
    }

    /// Copies the tile's keys and validity, and tells whether every pixel is valid.
    fn read(&mut self, source: &Source<K>, tile: &Tile) -> bool {
        let (margin, width) = (self.layout.margin, tile.extents[2]);
        self.keys.resize(tile.size() + 2 * margin, K::default());
        self.valid.clear();
        self.valid.resize(self.keys.len(), true);
        let rows = self.keys[margin..]
            .chunks_mut(width)
            .zip(self.valid[margin..].chunks_mut(width));
        for (start, (keys, valid)) in tile.row_starts().zip(rows) {
            (source.keys)(start, keys);
            (source.clear_invalid)(start, valid);
        }
        self.valid.iter().fold(true, |all, valid| all & valid)
    }

    /// Adds the pixels from the leaves to the root, and returns the number of drafts.
    fn grow_drafts(&mut self, size: usize, all_valid: bool, neighbours: &Neighbours) -> usize {
        let keys = &self.keys[self.layout.margin..][..size];
        self.cells.resize(size, Cell::default());
        let sparse: Vec<u32>;
        let order = if all_valid {
            self.sorter.argsort(keys)
        } else {
            self.cells.fill(Cell {
                set: 0,
                draft: NO_DRAFT,
            });
            let valid = &self.valid[self.layout.margin..];
            let pixels: Vec<u32> = (0..size as u32)
                .filter(|&pixel| valid[pixel as usize])
                .collect();
            let keys: Vec<K> = pixels.iter().map(|&pixel| keys[pixel as usize]).collect();
            sparse = self
                .sorter
                .argsort(&keys)
                .iter()
                .map(|&i| pixels[i as usize])
                .collect();
            &sparse
        };
        self.draft_parents.resize(size, 0);
        self.draft_keys.resize(size, K::default());
        let (parents, draft_keys) = (
            &mut self.draft_parents[..size],
            &mut self.draft_keys[..size],
        );
        let (cells, masks) = (&mut self.cells[..size], &self.masks[..size]);
        let (mut sets, offsets) = (std::mem::take(&mut self.sets), &self.layout.offsets);
        sets.clear();

        let (mut drafts, mut first_of_key, mut last_key) = (0, 0, K::default());
        for &pixel in order {
            let pixel = pixel as usize;
            let (key, mut mask) = (keys[pixel], masks[pixel]);
            first_of_key = select_unpredictable(key == last_key, first_of_key, drafts);
            last_key = key;
            parents[drafts as usize] = drafts as u16;
            draft_keys[drafts as usize] = key;
            if mask == 0 {
                cells[pixel] = Cell {
                    set: sets.add(drafts) as u16,
                    draft: drafts as u16,
                };
                drafts += 1;
                continue;
            }
            let next_set = |mask: &mut u32, sets: &mut Sets| {
                let bit = mask.trailing_zeros() as usize % 32;
                *mask &= !neighbours.covers[bit];
                sets.find(cells[pixel.wrapping_add_signed(offsets[bit])].set.into())
            };
            let mut set = next_set(&mut mask, &mut sets);
            let head = *sets.head(set);
            let is_new = head < first_of_key;
            let mut draft = select_unpredictable(is_new, drafts, head);
            drafts += u32::from(is_new);
            parents[head as usize] = draft as u16;
            *sets.head(set) = draft;
            while mask != 0 {
                // No test for a set that is already ours: these steps then change nothing.
                let other = next_set(&mut mask, &mut sets);
                let head = *sets.head(other);
                parents[head.min(draft) as usize] = head.max(draft) as u16;
                draft = head.max(draft);
                set = sets.union(set, other);
                *sets.head(set) = draft;
            }
            cells[pixel] = Cell {
                set: set as u16,
                draft: draft as u16,
            };
        }
        self.sets = sets;
        drafts as usize
    }

    /// Labels the drafts that own a pixel on a seam.
    fn mark_border(&mut self, tile: &Tile, drafts: usize) {
        self.labels.clear();
        self.labels.resize(drafts, 0);
        let mut mark = |cell: &Cell| {
            if let Some(label) = self.labels.get_mut(cell.draft as usize) {
                *label = ON_SEAM;
            }
        };
        let [_, height, width] = tile.extents;
        for (z, plane) in self.cells.chunks(height * width).enumerate() {
            for (y, row) in plane.chunks(width).enumerate() {
                if tile.is_seam(0, z) || tile.is_seam(1, y) {
                    row.iter().for_each(&mut mark);
                } else {
                    let ends = [0, width - 1].into_iter().filter(|&x| tile.is_seam(2, x));
                    ends.for_each(|x| mark(&row[x]));
                }
            }
        }
    }

    /// Hands ports up the tree, then numbers the nodes and labels each draft with its own.
    fn finish_nodes(&mut self) -> Block<K> {
        let labels = &mut self.labels[..];
        let (parents, keys) = (
            &self.draft_parents[..labels.len()],
            &self.draft_keys[..labels.len()],
        );
        let is_node = |draft: usize, up: usize| (up == draft) | (keys[up] != keys[draft]);

        let (mut ports, mut joins, mut nodes, mut border) = (0, Vec::new(), 0, 0);
        for draft in 0..labels.len() {
            if labels[draft] == ON_SEAM {
                labels[draft] = FIRST_PORT + ports;
                ports += 1;
            }
            let up = parents[draft] as usize;
            let (own, other) = (labels[draft], labels[up]);
            if (own.min(other) >= FIRST_PORT) & (own != other) {
                joins.push(Join {
                    key: keys[up],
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
        for draft in (0..labels.len()).rev() {
            let up = parents[draft] as usize;
            let (port, is_node) = (labels[draft], is_node(draft, up));
            let on_border = port != 0;
            let parent = if up == draft { NO_NODE } else { labels[up] };
            let node = select_unpredictable(on_border, next_border, next_inner);
            let slot = select_unpredictable(is_node, node, nodes);
            node_keys[slot] = keys[draft];
            links[slot] = select_unpredictable(on_border, port.wrapping_sub(FIRST_PORT), parent);
            labels[draft] = select_unpredictable(is_node, node as u32, parent);
            next_border += usize::from(is_node & on_border);
            next_inner += usize::from(is_node & !on_border);
            inner_roots += usize::from((up == draft) & !on_border);
        }
        node_keys.pop();
        links.pop();
        Block {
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
