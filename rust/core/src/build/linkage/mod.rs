//! Single linkage: the tree of the components that form as a graph's edges come in, lightest first.
//!
//! The alpha-tree, the tree of shapes and the trees on a user's graph all come down to this.
//!
//! The graph is cut into patches that fit the cache. An *anchor* is a vertex with an edge outside
//! its patch, and a component without one is final. So each patch is solved alone, and leaves only
//! a small graph on its anchors. Together these make one last patch, solved in the same way.

mod detours;
mod lattice;
mod patch;
mod twins;

use std::hint::select_unpredictable;

use ndarray::ArrayViewMut3;

pub(super) use self::lattice::{Weights, link_pixels};
use self::patch::OPEN;
pub(super) use self::patch::{ABSENT, Edges, INNER, Patch, Solved};
use crate::build::domain::Domain;
use crate::error::ensure;
use crate::{Grid, Hierarchy, Key, NO_NODE, Result, Tree, pool};

/// The most vertices: the tree can have two nodes for each, and anchors have spare numbers.
const MAX_VERTICES: usize = 1_000_000_000;

/// Refuses a grid that is too large, before any work is done.
pub(super) fn ensure_size(grid: &Grid) -> Result<()> {
    ensure!(
        grid.size() <= MAX_VERTICES,
        "`image` has {} pixels, and this tree takes at most {MAX_VERTICES}; process it in chunks",
        grid.size()
    );
    Ok(())
}

/// A finished tree, but for its node map.
pub(super) struct Linked<K> {
    parent: Vec<u32>,
    weight: Vec<K>,
    in_pieces: bool,
}

impl<K> Linked<K> {
    pub fn into_hierarchy(self, node_map: Vec<u32>, grid: Grid, domain: &Domain) -> Hierarchy<K> {
        let tree = Tree::from_parts(
            self.parent,
            node_map,
            grid,
            self.in_pieces,
            domain.has_invalid(),
        );
        Hierarchy {
            tree,
            level: self.weight,
        }
    }
}

/// Joins the patches, whose anchors are numbered below `anchors`, and turns the labels in each
/// one's map into nodes. A root that joins pieces takes the greatest weight.
pub(super) fn join<K: Key>(
    patches: Vec<Solved<K>>,
    maps: Vec<ArrayViewMut3<u32>>,
    anchors: usize,
) -> Result<Linked<K>> {
    let Anchors {
        solved: shared,
        mut of_anchor,
        mut of_edge,
        first_loops,
    } = solve_anchors(&patches, anchors)?;
    let all = || patches.iter().chain([&shared]);
    let roots: usize = all()
        .map(|p| p.parent.iter().filter(|&&up| up == NO_NODE).count())
        .sum();
    let shift = u32::from(roots > 1);
    if roots > 1 {
        of_anchor
            .iter_mut()
            .chain(&mut of_edge)
            .for_each(|node| *node = node.wrapping_add(1));
    }
    let total = shift as usize + all().map(Solved::closed).sum::<usize>();
    let (mut parent, mut weight) = (vec![0; total], vec![K::default(); total]);

    let mut rest = Place {
        first: 0,
        parent: &mut parent,
        weight: &mut weight,
    };
    rest.take(shift as usize);
    rest.take(shared.closed()).fill(&shared, &[]);
    let jobs = (patches.into_iter().zip(maps).zip(first_loops))
        .map(|((patch, map), first_loop)| (rest.take(patch.closed()), patch, map, first_loop))
        .collect();
    pool::map(jobs, |(place, patch, mut map, first_loop)| {
        let mut nodes = place.fill(&patch, &of_edge[first_loop..]);
        for (node, &(anchor, _)) in nodes[patch.parent.len()..].iter_mut().zip(&patch.anchors) {
            *node = of_anchor[anchor as usize];
        }
        for row in map.rows_mut() {
            for label in row.into_slice().expect("rows are contiguous") {
                *label = nodes.get(*label as usize).copied().unwrap_or(NO_NODE);
            }
        }
    })?;
    if roots > 1 {
        weight[0] = weight[1..].iter().copied().fold(K::default(), K::max);
    }
    Ok(Linked {
        parent,
        weight,
        in_pieces: roots > 1,
    })
}

/// The nodes that hold an anchor.
struct Anchors<K> {
    solved: Solved<K>,
    of_anchor: Vec<u32>,
    /// The node of each patch's loops, from that patch's entry of `first_loops` on.
    of_edge: Vec<u32>,
    first_loops: Vec<usize>,
}

fn solve_anchors<K: Key>(patches: &[Solved<K>], anchors: usize) -> Result<Anchors<K>> {
    let edges: usize = patches
        .iter()
        .map(|p| p.loops.ends.len() + p.links.ends.len())
        .sum();
    ensure!(
        anchors + edges < OPEN as usize,
        "the graph has too many edges; process it in chunks"
    );
    let mut top = Patch::default();
    top.role = vec![ABSENT; anchors];
    top.own = vec![K::default(); anchors];
    top.edges.weight.reserve_exact(edges);
    top.edges.ends.reserve_exact(edges);
    let mut first_loops = Vec::with_capacity(patches.len());
    for patch in patches {
        for &(anchor, own) in &patch.anchors {
            (top.role[anchor as usize], top.own[anchor as usize]) = (INNER, own);
        }
        first_loops.push(top.edges.ends.len());
        top.edges.extend(&patch.loops);
        top.edges.extend(&patch.links);
    }
    let solved = top.solve()?;
    let mut of_edge = vec![0; edges];
    for (merge, &label) in top.merges.iter().zip(&top.labels[anchors..]) {
        of_edge[merge.edge as usize] = label;
    }
    Ok(Anchors {
        solved,
        of_anchor: top.labels[..anchors].to_vec(),
        of_edge,
        first_loops,
    })
}

impl<K> Solved<K> {
    /// The number of nodes that are final.
    fn closed(&self) -> usize {
        self.parent.len() - self.loops.ends.len()
    }
}

/// A run of the finished tree's nodes.
struct Place<'a, K> {
    first: usize,
    parent: &'a mut [u32],
    weight: &'a mut [K],
}

impl<K: Key> Place<'_, K> {
    fn take(&mut self, len: usize) -> Self {
        let (parent, weight) = (self.parent.split_off_mut(..len))
            .zip(self.weight.split_off_mut(..len))
            .expect("the total counts every patch");
        self.first += len;
        Self {
            first: self.first - len,
            parent,
            weight,
        }
    }

    /// Writes the patch's closed nodes, and returns the final number of each node, with room for
    /// the anchors'.
    fn fill(self, patch: &Solved<K>, open: &[u32]) -> Vec<u32> {
        let mut nodes = vec![0; patch.parent.len() + patch.anchors.len()];
        let mut slot = 0;
        for (label, (&up, &weight)) in patch.parent.iter().zip(&patch.weight).enumerate() {
            // An open node is written too, and then written over: a branch would cost more.
            if slot < self.parent.len() {
                self.parent[slot] = nodes[(up as usize).min(label)];
                self.weight[slot] = weight;
            }
            let shared = open.get(label - slot).copied().unwrap_or(0);
            nodes[label] = select_unpredictable(up == OPEN, shared, (self.first + slot) as u32);
            slot += usize::from(up != OPEN);
        }
        nodes
    }
}
