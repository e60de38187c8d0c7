//! The region adjacency graph, as regions merge.

/// The end of a list, and the region at both ends of an edge that is gone.
const NONE: u32 = u32::MAX;

/// An edge as seen from one of its ends: twice its index, plus 0 or 1.
type Side = u32;

pub(super) struct Edge<B> {
    pub ends: [u32; 2],
    /// The next side in the list of each end.
    next: [Side; 2],
    /// The key under which the edge waits in the queue.
    pub queued: u64,
    pub boundary: B,
}

#[derive(Clone, Copy)]
struct Vertex {
    first: Side,
    degree: u32,
}

/// Each region has a linked list of its edges. Those that are gone leave it on the next walk.
pub(super) struct Graph<B> {
    pub edges: Vec<Edge<B>>,
    vertices: Vec<Vertex>,
}

/// A place in the list of a region's edges.
pub(super) struct Walk {
    region: usize,
    /// The side that was returned last, and the one before it.
    current: Side,
    previous: Side,
}

impl Walk {
    pub fn around(region: usize) -> Self {
        Self {
            region,
            current: NONE,
            previous: NONE,
        }
    }
}

impl<B> Edge<B> {
    pub const UNQUEUED: u64 = u64::MAX;

    fn remove(&mut self) {
        self.ends = [NONE; 2];
        self.queued = Self::UNQUEUED;
    }
}

impl<B: Copy + std::ops::AddAssign> Graph<B> {
    pub fn new(regions: usize, edges: impl Iterator<Item = ([u32; 2], B)>) -> Self {
        let edges = edges.map(|(ends, boundary)| Edge {
            ends,
            next: [NONE; 2],
            queued: Edge::<B>::UNQUEUED,
            boundary,
        });
        let mut graph = Self {
            edges: edges.collect(),
            vertices: vec![
                Vertex {
                    first: NONE,
                    degree: 0
                };
                regions
            ],
        };
        for side in 0..2 * graph.edges.len() {
            let region = graph.edges[side / 2].ends[side % 2] as usize;
            graph.prepend(region, side as Side);
            graph.vertices[region].degree += 1;
        }
        graph
    }

    /// The number of neighbours.
    pub fn degree(&self, region: usize) -> usize {
        self.vertices[region].degree as usize
    }

    /// The next edge of the walk.
    #[inline]
    pub fn step(&mut self, walk: &mut Walk) -> Option<usize> {
        walk.previous = walk.current;
        loop {
            let side = *self.link_after(walk.region, walk.previous);
            let edge = self.edges.get(side as usize / 2)?;
            if edge.ends[0] != NONE {
                walk.current = side;
                return Some(side as usize / 2);
            }
            *self.link_after(walk.region, walk.previous) = edge.next[side as usize % 2];
        }
    }

    /// Removes `edge` and hands the other edges of its end `gone` to its end `kept`.
    /// Lists in `changed` the edges that moved or grew.
    pub fn contract(&mut self, edge: usize, [kept, gone]: [usize; 2], changed: &mut Vec<usize>) {
        self.edges[edge].remove();
        self.vertices[kept].degree -= 1;
        changed.clear();
        let mut side = std::mem::replace(&mut self.vertices[gone].first, NONE);
        while side != NONE {
            let (index, end) = (side as usize / 2, side as usize % 2);
            let (neighbour, next) = (self.edges[index].ends[1 - end], self.edges[index].next[end]);
            if neighbour != NONE {
                if let Some(twin) = self.find([kept, neighbour as usize]) {
                    let boundary = self.edges[index].boundary;
                    self.edges[twin].boundary += boundary;
                    self.edges[index].remove();
                    self.vertices[neighbour as usize].degree -= 1;
                    changed.push(twin);
                } else {
                    self.edges[index].ends[end] = kept as u32;
                    self.prepend(kept, side);
                    self.vertices[kept].degree += 1;
                    changed.push(index);
                }
            }
            side = next;
        }
    }

    /// The edge between two regions. It is sought in the shorter list and moved to its front, so
    /// that even two regions with very many neighbours find each other at once the next time.
    #[inline]
    fn find(&mut self, [a, b]: [usize; 2]) -> Option<usize> {
        const SHORT: usize = 8;
        let (from, to) = if self.degree(a) <= SHORT.max(self.degree(b)) {
            (a, b)
        } else {
            (b, a)
        };
        let mut walk = Walk::around(from);
        while let Some(edge) = self.step(&mut walk) {
            let end = walk.current as usize % 2;
            if self.edges[edge].ends[1 - end] as usize == to {
                *self.link_after(from, walk.previous) = self.edges[edge].next[end];
                self.prepend(from, walk.current);
                return Some(edge);
            }
        }
        None
    }

    #[inline]
    fn link_after(&mut self, region: usize, side: Side) -> &mut Side {
        match side {
            NONE => &mut self.vertices[region].first,
            _ => &mut self.edges[side as usize / 2].next[side as usize % 2],
        }
    }

    #[inline]
    fn prepend(&mut self, region: usize, side: Side) {
        let second = std::mem::replace(&mut self.vertices[region].first, side);
        *self.link_after(region, side) = second;
    }
}
