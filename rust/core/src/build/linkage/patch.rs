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

/// Weighted edges.
#[derive(Default)]
pub(in crate::build) struct Edges<K> {
    pub weight: Vec<K>,
    pub ends: Vec<[u32; 2]>,
}

impl<K> Edges<K> {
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
    /// After [`Patch::solve`], the label of each vertex ([`NO_NODE`] if absent), then of each merge.
    pub labels: Vec<u32>,
    pub(super) merges: Vec<Merge>,
    sets: Sets,
    sorter: Sorter,
}

/// Two components that an edge joins. Each is a vertex, or a merge counted after the vertices.
#[derive(Clone, Copy, Default)]
pub(super) struct Merge {
    parts: [u32; 2],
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
        let (merges, mut count) = (&mut self.merges[..], 0);
        for edges in self
            .sorter
            .argsort(&self.edges.weight)
            .chunks(EDGES_PER_CHECKPOINT)
        {
            checkpoint()?;
            for &edge in edges {
                // Whether an edge closes a cycle can't be predicted, so nothing branches on it.
                let [from, to] = ends[edge as usize];
                let (one, other) = (find(up, from), find(up, to));
                let (first, second) = (roots[one as usize], roots[other as usize]);
                merges[count as usize] = Merge {
                    parts: [first.head, second.head],
                    edge,
                };
                let is_kept = (one != other) | (from == to);
                let larger = select_unpredictable(first.size >= second.size, one, other);
                up[(one ^ other ^ larger) as usize] = larger;
                roots[larger as usize] = Root {
                    head: select_unpredictable(is_kept, vertices + count, first.head),
                    size: first.size + select_unpredictable(one != other, second.size, 0),
                };
                count += u32::from(is_kept);
            }
        }
        self.merges.truncate(count as usize);
        Ok(())
    }

    /// Makes one node of every run of nested merges that have the same weight.
    fn label(&mut self) -> Solved<K> {
        let vertices = self.role.len();
        // A merge's role is that of one anchor within it, if there is any.
        for merge in &self.merges {
            let [one, other] = merge.parts.map(|part| self.role[part as usize]);
            self.role.push(one.min(other));
        }
        self.labels.clear();
        self.labels.resize(self.role.len(), NO_NODE);
        let (roles, labels) = (&self.role[..], &mut self.labels[..]);

        let mut solved = Solved::default();
        let mut nodes = Nodes::with_room(roles.len());
        for (index, merge) in self.merges.iter().enumerate().rev() {
            let (item, weight) = (vertices + index, self.edges.weight[merge.edge as usize]);
            let anchors = merge.parts.map(|part| roles[part as usize]);
            if anchors[0].max(anchors[1]) < INNER {
                solved.links.push(weight, anchors);
            } else {
                labels[item] = nodes.below(labels[item], weight, roles[item]);
            }
            let label = labels[item];
            merge
                .parts
                .iter()
                .for_each(|&part| labels[part as usize] = label);
        }
        let mut anchors = Vec::new();
        for (vertex, (&role, &own)) in roles.iter().zip(&self.own).enumerate() {
            match role {
                INNER => labels[vertex] = nodes.below(labels[vertex], own, INNER),
                ABSENT => {}
                _ => anchors.push(vertex),
            }
        }
        for (vertex, label) in anchors.into_iter().zip(nodes.len..) {
            labels[vertex] = label;
            solved.anchors.push((roles[vertex], self.own[vertex]));
        }
        let nodes = &nodes.list[..nodes.len as usize];
        for node in nodes.iter().filter(|node| node.role != INNER) {
            solved.loops.push(node.weight, [node.role; 2]);
        }
        solved.parent = nodes
            .iter()
            .map(|n| if n.role == INNER { n.parent } else { OPEN })
            .collect();
        solved.weight = nodes.iter().map(|node| node.weight).collect();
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

#[inline(always)]
fn find(up: &mut [u32], vertex: u32) -> u32 {
    let above = |vertex: u32| up[vertex as usize];
    let parent = above(vertex);
    let mut root = above(above(parent));
    while above(root) != root {
        root = above(root);
    }
    up[parent as usize] = root;
    root
}

#[derive(Clone, Copy, Default)]
struct Node<K> {
    parent: u32,
    role: u32,
    weight: K,
}

struct Nodes<K> {
    list: Vec<Node<K>>,
    len: u32,
}

impl<K: Key> Nodes<K> {
    fn with_room(room: usize) -> Self {
        Self {
            list: vec![Node::default(); room],
            len: 0,
        }
    }

    /// A new child of `parent`, or `parent` itself if that is no heavier.
    #[inline(always)]
    fn below(&mut self, parent: u32, weight: K, role: u32) -> u32 {
        let is_new = self
            .list
            .get(parent as usize)
            .is_none_or(|above| above.weight > weight);
        self.list[self.len as usize] = Node {
            parent,
            role,
            weight,
        };
        let label = select_unpredictable(is_new, self.len, parent);
        self.len += u32::from(is_new);
        label
    }
}
