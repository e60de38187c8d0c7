//! Kruskal's algorithm on one part of a graph.

use std::hint::select_unpredictable;

use crate::pool::checkpoint;
use crate::sort::Sorter;
use crate::{Key, NO_NODE, Result};

/// The role of a vertex whose edges all lie in this patch. Any lower role is an anchor's number.
pub(in crate::build) const INNER: u32 = u32::MAX - 1;
/// The role of a vertex that is not valid. It has no edge.
pub(in crate::build) const ABSENT: u32 = u32::MAX;
/// In place of a parent: the node holds an anchor, so its place is not known yet.
pub(super) const OPEN: u32 = u32::MAX - 1;

const EDGES_PER_CHECKPOINT: usize = 1 << 20;
/// The sets of this many edges are looked up together, so that no look-up waits for a union.
const BATCH: usize = 32;

/// Weighted edges.
#[derive(Default)]
pub(in crate::build) struct Edges<K> {
    pub weight: Vec<K>,
    pub ends: Vec<[u32; 2]>,
}

impl<K: Copy> Edges<K> {
    pub fn extend(&mut self, more: &Self) {
        self.weight.extend(&more.weight);
        self.ends.extend(&more.ends);
    }

    pub fn push(&mut self, weight: K, ends: [u32; 2]) {
        self.weight.push(weight);
        self.ends.push(ends);
    }

    pub fn clear(&mut self) {
        self.weight.clear();
        self.ends.clear();
    }
}

/// A part of a graph, with the buffers to solve many in turn.
#[derive(Default)]
pub(in crate::build) struct Patch<K> {
    /// Per vertex: an anchor's number, [`INNER`] or [`ABSENT`].
    pub role: Vec<u32>,
    /// Per vertex: it gets a leaf of this weight, unless it has an edge that is no heavier.
    pub own: Vec<K>,
    /// An edge from a vertex to itself asks for a node of that weight.
    pub edges: Edges<K>,
    /// Per vertex, or else empty: an earlier one that has taken over its edges, or itself. The two
    /// are inner vertices, and have the same first merge.
    pub(super) deputies: Vec<u32>,
    /// After [`Patch::solve`], the label of each vertex ([`NO_NODE`] if absent), then of each merge.
    pub labels: Vec<u32>,
    pub(super) merges: Vec<Merge<K>>,
    /// Each open node and one of its anchors.
    open: Vec<[u32; 2]>,
    sets: Sets,
    sorter: Sorter,
}

/// Two components that an edge joins. Each is a vertex, or a merge counted after the vertices.
#[derive(Clone, Copy, Default)]
pub(super) struct Merge<K> {
    parts: [u32; 2],
    weight: K,
    pub edge: u32,
}

/// What is left of a patch. Its labels count the nodes, parents first, and then the anchors.
#[derive(Default)]
pub(in crate::build) struct Solved<K> {
    /// Per node: its parent's label, [`OPEN`], or [`NO_NODE`] at a root.
    pub(super) parent: Vec<u32>,
    pub(super) weight: Vec<K>,
    /// Each anchor's number and own weight.
    pub(super) anchors: Vec<(u32, K)>,
    /// For each open node, a loop of its weight at one of its anchors.
    pub(super) loops: Edges<K>,
    /// Edges that connect the anchors just as the patch does, at every weight.
    pub links: Edges<K>,
}

impl<K: Key> Patch<K> {
    pub fn solve(&mut self) -> Result<Solved<K>> {
        self.merge()?;
        Ok(self.label())
    }

    fn merge(&mut self) -> Result<()> {
        let vertices = self.role.len() as u32;
        let Sets { up, roots } = &mut self.sets;
        up.clear();
        up.extend(0..vertices);
        roots.clear();
        roots.extend((0..vertices).map(|head| Root { head, size: 1 }));
        let (up, roots, ends) = (
            &mut up[..vertices as usize],
            &mut roots[..vertices as usize],
            &self.edges.ends[..],
        );
        self.merges.resize(ends.len(), Merge::default());
        let (merges, weights, mut count) =
            (&mut self.merges[..], &self.edges.weight[..ends.len()], 0);
        for edges in self
            .sorter
            .argsort(&self.edges.weight)
            .chunks(EDGES_PER_CHECKPOINT)
        {
            checkpoint()?;
            for batch in edges.chunks(BATCH) {
                let mut found = [([0; 2], K::default(), false); BATCH];
                for (found, &edge) in found.iter_mut().zip(batch) {
                    let [from, to] = ends[edge as usize];
                    *found = (
                        [from, to].map(|end| climb(up, end)),
                        weights[edge as usize],
                        from == to,
                    );
                }
                for (&([from, to], weight, is_loop), &edge) in found.iter().zip(batch) {
                    // Whether an edge closes a cycle can't be predicted, so nothing branches on it.
                    let (one, other) = (find(up, from), find(up, to));
                    let (first, second) = (roots[one as usize], roots[other as usize]);
                    merges[count as usize] = Merge {
                        parts: [first.head, second.head],
                        weight,
                        edge,
                    };
                    let is_kept = (one != other) | is_loop;
                    let larger = select_unpredictable(first.size >= second.size, one, other);
                    up[(one ^ other ^ larger) as usize] = larger;
                    roots[larger as usize] = Root {
                        head: select_unpredictable(is_kept, vertices + count, first.head),
                        size: first.size + select_unpredictable(one != other, second.size, 0),
                    };
                    count += u32::from(is_kept);
                }
            }
        }
        self.merges.truncate(count as usize);
        Ok(())
    }

    /// Makes one node of every run of nested merges that have the same weight.
    fn label(&mut self) -> Solved<K> {
        let vertices = self.role.len();
        let items = vertices + self.merges.len();
        // A merge's role is that of one anchor within it, if there is any.
        self.role.resize(items, INNER);
        self.labels.clear();
        self.labels.resize(items, NO_NODE);
        let (roles, labels) = (&mut self.role[..items], &mut self.labels[..items]);
        if roles[..vertices]
            .iter()
            .fold(false, |found, &role| found | (role < INNER))
        {
            for (merge, item) in self.merges.iter().zip(vertices..) {
                roles[item] = roles[merge.parts[0] as usize].min(roles[merge.parts[1] as usize]);
            }
        }

        let mut solved = Solved {
            parent: vec![0; items],
            weight: vec![K::default(); items],
            ..Solved::default()
        };
        let mut nodes = Nodes {
            parent: &mut solved.parent[..items],
            weight: &mut solved.weight[..items],
            len: 0,
        };
        self.open.resize(self.merges.len(), [0; 2]);
        let (open, mut opened) = (&mut self.open[..], 0);
        for (merge, item) in self.merges.iter().zip(vertices..items).rev() {
            let (anchors, mut label) = (merge.parts.map(|part| roles[part as usize]), labels[item]);
            if anchors[0].max(anchors[1]) < INNER {
                solved.links.push(merge.weight, anchors);
            } else {
                let (is_new, is_open) = (nodes.is_below(label, merge.weight), roles[item] != INNER);
                let node = nodes.add_if(
                    is_new,
                    select_unpredictable(is_open, OPEN, label),
                    merge.weight,
                );
                open[opened] = [node, roles[item]];
                opened += usize::from(is_new & is_open);
                label = select_unpredictable(is_new, node, label);
                labels[item] = label;
            }
            merge
                .parts
                .iter()
                .for_each(|&part| labels[part as usize] = label);
        }
        solved.loops.weight = open[..opened]
            .iter()
            .map(|&[node, _]| nodes.weight[node as usize])
            .collect();
        solved.loops.ends = open[..opened]
            .iter()
            .map(|&[_, anchor]| [anchor; 2])
            .collect();

        for (vertex, &deputy) in self.deputies.iter().enumerate() {
            labels[vertex] = labels[deputy as usize];
        }
        let mut anchors = Vec::new();
        for (vertex, (&role, &own)) in roles.iter().zip(&self.own).enumerate() {
            if role == INNER {
                let (label, is_new) = (labels[vertex], nodes.is_below(labels[vertex], own));
                labels[vertex] =
                    select_unpredictable(is_new, nodes.add_if(is_new, label, own), label);
            } else if role != ABSENT {
                anchors.push(vertex);
            }
        }
        let len = nodes.len;
        for (vertex, label) in anchors.into_iter().zip(len..) {
            labels[vertex] = label;
            solved.anchors.push((roles[vertex], self.own[vertex]));
        }
        solved.parent.truncate(len as usize);
        solved.weight.truncate(len as usize);
        solved.parent.shrink_to_fit();
        solved.weight.shrink_to_fit();
        self.role.truncate(vertices);
        solved
    }
}

/// Disjoint sets that join by size. Edges come in no spatial order, so that keeps paths shortest.
#[derive(Default)]
struct Sets {
    up: Vec<u32>,
    roots: Vec<Root>,
}

#[derive(Clone, Copy)]
struct Root {
    /// The last merge that made the set, or its only vertex.
    head: u32,
    size: u32,
}

/// The root of a vertex's set, unless the path is unusually long.
#[inline(always)]
fn climb(up: &[u32], vertex: u32) -> u32 {
    (0..3).fold(vertex, |vertex, _| up[vertex as usize])
}

#[inline(always)]
fn find(up: &mut [u32], vertex: u32) -> u32 {
    let mut root = up[vertex as usize];
    while up[root as usize] != root {
        root = up[root as usize];
        up[vertex as usize] = root;
    }
    root
}

/// A patch's nodes while they are being made.
struct Nodes<'a, K> {
    parent: &'a mut [u32],
    weight: &'a mut [K],
    len: u32,
}

impl<K: Key> Nodes<'_, K> {
    /// Whether something of this weight, whose label is `above` so far, needs a node of its own.
    #[inline(always)]
    fn is_below(&self, above: u32, weight: K) -> bool {
        self.weight
            .get(above as usize)
            .is_none_or(|&above| above > weight)
    }

    /// Adds a node if it is wanted, without a branch, and returns the number that it has then.
    #[inline(always)]
    fn add_if(&mut self, wanted: bool, parent: u32, weight: K) -> u32 {
        let node = self.len;
        (self.parent[node as usize], self.weight[node as usize]) = (parent, weight);
        self.len += u32::from(wanted);
        node
    }
}
