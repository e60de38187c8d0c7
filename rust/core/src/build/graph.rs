//! Max-tree and min-tree of values on the vertices of any graph.

use std::ops::Range;

use ndarray::ArrayViewMut3;

use super::domain::Domain;
use super::linkage::{ABSENT, Edges, INNER, Patch, Solved, ensure_size, join};
use crate::error::{ensure, ensure_len};
use crate::pool::{SERIAL_PIXELS, checkpoint, map_with};
use crate::{Grid, Hierarchy, Key, Pixel, Result};

/// Vertices with close numbers tend to be neighbours, so a patch is a run of them.
const PATCH_VERTICES: usize = SERIAL_PIXELS;

/// An undirected graph in compressed sparse rows. An edge may be listed at either end or at both.
#[derive(Debug, Clone, Copy)]
pub struct Graph<'a> {
    starts: &'a [u32],
    neighbours: &'a [u32],
    /// Whether every edge is known to be listed at both ends.
    is_symmetric: bool,
}

impl<'a> Graph<'a> {
    /// The graph where vertex `v` is joined to `neighbours[starts[v]..starts[v + 1]]`.
    pub fn new(starts: &'a [u32], neighbours: &'a [u32]) -> Result<Self> {
        ensure!(
            starts.is_sorted()
                && starts
                    .last()
                    .is_some_and(|&end| end as usize <= neighbours.len()),
            "`graph` is broken: its row starts must rise, and end within its list of neighbours"
        );
        let vertices = starts.len() - 1;
        ensure!(
            neighbours.is_empty()
                || (neighbours.iter().fold(0, |a, &b| a.max(b)) as usize) < vertices,
            "`graph` is broken: it names a neighbour beyond its {vertices} vertices"
        );
        let graph = Self {
            starts,
            neighbours,
            is_symmetric: false,
        };
        Ok(Self {
            is_symmetric: graph.mirrors_itself(),
            ..graph
        })
    }

    /// True of a symmetric graph whose rows are sorted, as they usually are: going through the rows
    /// in order then meets the entries of each other row in order too.
    fn mirrors_itself(&self) -> bool {
        let mut cursors = self.starts.to_vec();
        let all_met = (0..self.len()).all(|vertex| {
            self.row(vertex).iter().all(|&other| {
                let cursor = &mut cursors[other as usize];
                let mirror = self.neighbours.get(*cursor as usize);
                *cursor = cursor.wrapping_add(1);
                mirror == Some(&(vertex as u32))
            })
        });
        all_met && cursors[..self.len()] == self.starts[1..]
    }

    /// Whether most vertices, by a sample, have an edge out of their patch. Patches would then leave
    /// nearly all the work to be done again.
    fn is_scattered(&self) -> bool {
        let sample = (0..self.len()).step_by(61);
        let leads_out = |&vertex: &usize| {
            let outside = |&other: &u32| other as usize / PATCH_VERTICES != vertex / PATCH_VERTICES;
            self.row(vertex).iter().any(outside)
        };
        2 * sample.clone().filter(leads_out).count() > sample.len()
    }

    /// Each edge that starts in `vertices`. Of an edge listed twice, one is left out if that is easy.
    fn edges(&self, vertices: Range<usize>, edges: &mut Vec<[u32; 2]>) {
        edges.resize(
            (self.starts[vertices.end] - self.starts[vertices.start]) as usize,
            [0; 2],
        );
        let mut len = 0;
        for vertex in vertices {
            for &other in self.row(vertex) {
                edges[len] = [vertex as u32, other];
                let is_back = other < vertex as u32;
                len += usize::from((other > vertex as u32) | (is_back & !self.is_symmetric));
            }
        }
        edges.truncate(len);
    }

    fn len(&self) -> usize {
        self.starts.len() - 1
    }

    fn row(&self, vertex: usize) -> &[u32] {
        &self.neighbours[self.starts[vertex] as usize..self.starts[vertex + 1] as usize]
    }
}

/// The max-tree of `values`, with `graph` in place of a pixel's neighbours.
///
/// `grid` only lays the vertices out, for attributes that need positions.
///
/// ```
/// use treemorph::{Grid, build::{Graph, graph_max_tree}};
///
/// let ring = Graph::new(&[0, 1, 2, 3], &[1, 2, 0])?;
/// let built = graph_max_tree(ring, &[5u8, 0, 5], Grid::new(&[3])?, None)?;
/// assert_eq!(built.tree.node_map(), [1, 0, 1]);
/// # Ok::<(), treemorph::Error>(())
/// ```
pub fn graph_max_tree<T: Pixel>(
    graph: Graph,
    values: &[T],
    grid: Grid,
    valid: Option<&[bool]>,
) -> Result<Hierarchy<T>> {
    component_tree(graph, values, grid, valid, true)
}

/// The min-tree of `values` on `graph`. See [`graph_max_tree`].
pub fn graph_min_tree<T: Pixel>(
    graph: Graph,
    values: &[T],
    grid: Grid,
    valid: Option<&[bool]>,
) -> Result<Hierarchy<T>> {
    component_tree(graph, values, grid, valid, false)
}

fn component_tree<T: Pixel>(
    graph: Graph,
    values: &[T],
    grid: Grid,
    valid: Option<&[bool]>,
    bright_leaves: bool,
) -> Result<Hierarchy<T>> {
    ensure_size(&grid)?;
    ensure_len("values", values.len(), graph.len(), "vertex")?;
    let domain = Domain::new("values", values, 1, &grid, valid)?;
    let orient = |key: T::Key| if bright_leaves { !key } else { key };
    let keys: Vec<T::Key> = values.iter().map(|value| orient(value.key())).collect();
    Ok(tree_of_keys(graph, &keys, &domain, grid)?.map_levels(|key| T::from_key(orient(key))))
}

/// An edge comes in with the later of its two vertices, so it weighs as much as the greater key.
fn tree_of_keys<K: Key>(
    graph: Graph,
    keys: &[K],
    domain: &Domain,
    grid: Grid,
) -> Result<Hierarchy<K>> {
    let run = if graph.is_scattered() {
        graph.len()
    } else {
        PATCH_VERTICES
    };
    let (roles, anchors) = roles(graph, domain, run)?;
    let mut node_map = vec![0; graph.len()];
    let jobs = node_map.chunks_mut(run).enumerate().collect();
    let patches = map_with(jobs, Patch::default, |patch, (index, map)| {
        solve(patch, graph, keys, &roles, index * run, map)
    })?;
    let patches = patches.into_iter().collect::<Result<_>>()?;
    let maps = (node_map.chunks_mut(run))
        .map(|map| ArrayViewMut3::from_shape([1, 1, map.len()], map).expect("the sizes agree"))
        .collect();
    Ok(join(patches, maps, anchors)?.into_hierarchy(node_map, grid, domain))
}

/// Each vertex's role in its patch of `len` vertices, and the number of anchors.
fn roles(graph: Graph, domain: &Domain, len: usize) -> Result<(Vec<u32>, usize)> {
    let mut roles = vec![INNER; graph.len()];
    let mut edges = Vec::new();
    for first in (0..graph.len()).step_by(len).filter(|_| len < graph.len()) {
        checkpoint()?;
        let run = first..graph.len().min(first + len);
        graph.edges(run.clone(), &mut edges);
        for &[from, to] in edges
            .iter()
            .filter(|[_, to]| !run.contains(&(*to as usize)))
        {
            (roles[from as usize], roles[to as usize]) = (0, 0);
        }
    }
    let mut anchors = 0;
    for (vertex, role) in roles.iter_mut().enumerate() {
        if !domain.contains(vertex) {
            *role = ABSENT;
        } else if *role != INNER {
            *role = anchors;
            anchors += 1;
        }
    }
    Ok((roles, anchors as usize))
}

fn solve<K: Key>(
    patch: &mut Patch<K>,
    graph: Graph,
    keys: &[K],
    roles: &[u32],
    first: usize,
    map: &mut [u32],
) -> Result<Solved<K>> {
    let run = first..first + map.len();
    roles[run.clone()].clone_into(&mut patch.role);
    keys[run.clone()].clone_into(&mut patch.own);
    let Edges { weight, ends } = &mut patch.edges;
    graph.edges(run.clone(), ends);
    weight.clear();
    let mut outward = Edges::default();
    ends.retain_mut(|edge| {
        let [from, to] = edge.map(|end| end as usize);
        let (key, anchors) = (keys[from].max(keys[to]), [roles[from], roles[to]]);
        if anchors.contains(&ABSENT) {
            return false;
        }
        if !run.contains(&to) {
            outward.push(key, anchors);
            return false;
        }
        *edge = edge.map(|end| end - first as u32);
        weight.push(key);
        true
    });
    let mut solved = patch.solve()?;
    solved.links.extend(&outward);
    map.copy_from_slice(&patch.labels[..map.len()]);
    Ok(solved)
}
