//! The sweep that turns all blocks' border nodes into nodes of the image's tree.
//!
//! When all values differ, most nodes are border nodes. So they are taken in bands of keys that
//! fit the cache, and the next bands are sorted while the present ones are swept.

use std::hint::select_unpredictable;

use super::block::Block;
use super::seams::Join;
use super::sets::Sets;
use crate::sort::Sorter;
use crate::{Key, Result, pool};

const BAND_NODES: usize = 1 << 15;
/// A band takes about this many nodes from each block at least, or fetching them would dominate.
const NODES_PER_BLOCK: usize = 32;
const SAMPLES_PER_BAND: usize = 128;

/// The nodes made by the sweep, numbered from 1, children first. A root's parent is 0.
pub(super) struct Nodes<K> {
    parent: Vec<u32>,
    keys: Vec<K>,
    last: u32,
}

impl<K: Key> Nodes<K> {
    pub fn len(&self) -> usize {
        self.last as usize
    }

    pub fn roots(&self) -> usize {
        self.parent[1..=self.len()]
            .iter()
            .filter(|&&up| up == 0)
            .count()
    }

    pub fn add_common_root(&mut self, key: K) {
        self.last += 1;
        self.keys[self.last as usize] = key;
    }

    /// Parents and keys, with node `n` renumbered `len() - n`, and room for `total` nodes.
    pub fn into_root_first(self, total: usize) -> (Vec<u32>, Vec<K>) {
        let Self {
            mut parent,
            mut keys,
            last,
        } = self;
        parent[..=last as usize].reverse();
        keys[..=last as usize].reverse();
        parent[..last as usize]
            .iter_mut()
            .for_each(|up| *up = if *up == 0 { 0 } else { last - *up });
        parent.truncate(total);
        keys.truncate(total);
        parent.shrink_to_fit();
        keys.shrink_to_fit();
        (parent, keys)
    }
}

/// Replaces the port of each border node by its number among the returned nodes.
pub(super) fn sweep<K: Key>(blocks: &mut [Block<K>], joins: Vec<Join<K>>) -> Result<Nodes<K>> {
    // Pages that are never written cost nothing, so the final arrays can be made here.
    let room = blocks.iter().map(|block| block.keys.len()).sum::<usize>() + 2;
    let mut sweep = Sweep {
        nodes: Nodes {
            parent: vec![0; room],
            keys: vec![K::default(); room],
            last: 0,
        },
        sets: Sets::default(),
        joins: &joins,
        siblings: Vec::new(),
    };
    for _ in 0..blocks.iter().map(|block| block.ports.count).sum() {
        sweep.sets.add(0);
    }
    if blocks.len() > 1 {
        let mut bands = bands(blocks).into_iter();
        let batch = || Vec::from_iter((0..pool::threads()).map(|_| Band::default()));
        let (mut sorted, mut next) = (batch(), batch());
        loop {
            next.iter_mut()
                .for_each(|band| band.runs = bands.next().unwrap_or_default());
            let mut jobs: Vec<Box<dyn FnOnce() + Send>> = Vec::new();
            if !sorted[0].runs.is_empty() {
                jobs.push(Box::new(|| {
                    sorted
                        .iter_mut()
                        .filter(|band| !band.runs.is_empty())
                        .for_each(|band| sweep.add(band))
                }));
            }
            for band in next.iter_mut().filter(|band| !band.runs.is_empty()) {
                jobs.push(Box::new(|| band.sort()));
            }
            if pool::map(jobs, |job| job())?.is_empty() {
                break;
            }
            std::mem::swap(&mut sorted, &mut next);
        }
    }
    let Sweep {
        mut nodes,
        siblings,
        ..
    } = sweep;
    for [node, sibling] in siblings.into_iter().rev() {
        nodes.parent[node as usize] = nodes.parent[sibling as usize];
    }
    Ok(nodes)
}

/// One block's border nodes in one band.
struct Run<'a, K> {
    keys: &'a [K],
    links: &'a mut [u32],
    first_port: u32,
}

/// Cuts the border nodes into bands of about equal size, from the lowest keys up. None is empty.
fn bands<K: Key>(blocks: &mut [Block<K>]) -> Vec<Vec<Run<'_, K>>> {
    let stride = BAND_NODES.max(NODES_PER_BLOCK * blocks.len()) / SAMPLES_PER_BAND;
    let mut samples = Vec::new();
    let mut skip = 0;
    for keys in blocks.iter().map(|block| &block.keys[..block.border]) {
        samples.extend(keys.iter().skip(skip).step_by(stride).copied());
        skip = (skip + stride - keys.len() % stride) % stride;
    }
    samples.sort_unstable();
    let mut ends: Vec<K> = samples
        .into_iter()
        .step_by(SAMPLES_PER_BAND)
        .skip(1)
        .collect();
    ends.push(!K::default());

    let mut bands: Vec<Vec<Run<K>>> = ends.iter().map(|_| Vec::new()).collect();
    for Block {
        keys,
        links,
        border,
        ports,
        ..
    } in blocks
    {
        let (mut keys, mut links) = (&keys[..*border], &mut links[..*border]);
        for (band, end) in bands.iter_mut().zip(&ends) {
            let cut = keys.partition_point(|key| key > end);
            if let (Some(keys @ [_, ..]), Some(links)) =
                (keys.split_off(cut..), links.split_off_mut(cut..))
            {
                band.push(Run {
                    keys,
                    links,
                    first_port: ports.first,
                });
            }
        }
    }
    bands.retain(|band| !band.is_empty());
    bands
}

/// A band's runs, copied end to end and sorted.
#[derive(Default)]
struct Band<'a, K> {
    runs: Vec<Run<'a, K>>,
    keys: Vec<K>,
    links: Vec<u32>,
    sorter: Sorter,
}

impl<K: Key> Band<'_, K> {
    fn sort(&mut self) {
        self.keys.clear();
        self.links.clear();
        for run in &self.runs {
            self.keys.extend_from_slice(run.keys);
            self.links
                .extend(run.links.iter().map(|port| port + run.first_port));
        }
        self.sorter.argsort(&self.keys);
    }
}

struct Sweep<'a, K> {
    nodes: Nodes<K>,
    /// The ports, in the components of the present key.
    sets: Sets,
    joins: &'a [Join<K>],
    /// Pairs of nodes that get one parent, of which only the second is told.
    siblings: Vec<[u32; 2]>,
}

impl<K: Key> Sweep<'_, K> {
    fn add(&mut self, band: &mut Band<K>) {
        let (parent, keys) = (&mut self.nodes.parent[..], &mut self.nodes.keys[..]);
        let (mut next, mut joins) = (self.nodes.last + 1, self.joins);
        let (mut first_of_key, mut last_key) = (next, K::default());
        for &index in band.sorter.order() {
            let (key, link) = (band.keys[index as usize], &mut band.links[index as usize]);
            while let Some((join, later)) = joins.split_first().filter(|(join, _)| join.key <= key)
            {
                joins = later;
                let [one, other] = join.ports.map(|port| self.sets.find(port));
                let heads = [*self.sets.head(one), *self.sets.head(other)];
                let (younger, older) = (heads[0].max(heads[1]), heads[0].min(heads[1]));
                if one != other && older != 0 {
                    self.siblings.push([older, younger]);
                }
                let set = self.sets.union(one, other);
                *self.sets.head(set) = younger;
            }
            first_of_key = select_unpredictable(key == last_key, first_of_key, next);
            last_key = key;
            let set = self.sets.find(*link);
            let head = self.sets.head(set);
            let is_new = *head < first_of_key;
            parent[*head as usize] = select_unpredictable(is_new, next, 0);
            keys[next as usize] = key;
            *head = select_unpredictable(is_new, next, *head);
            *link = *head;
            next += u32::from(is_new);
        }
        (self.nodes.last, self.joins) = (next - 1, joins);
        let mut numbers = &band.links[..];
        for run in band.runs.drain(..) {
            let (own, rest) = numbers.split_at(run.links.len());
            run.links.copy_from_slice(own);
            numbers = rest;
        }
    }
}
