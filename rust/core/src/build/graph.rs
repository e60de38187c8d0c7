//! Max-tree and min-tree of values on the vertices of any graph.

use ndarray::ArrayViewMut3;

use super::domain::Domain;
use super::linkage::{ABSENT, INNER, Patch, Solved, ensure_size, join};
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
        Ok(Self { starts, neighbours })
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
    let domain = Domain::new(values, 1, &grid, valid)?;
    let orient = |key: T::Key| if bright_leaves { !key } else { key };
    let keys: Vec<T::Key> = values.iter().map(|value| orient(value.key())).collect();
    let Hierarchy { tree, level } = tree_of_keys(graph, &keys, &domain, grid)?;
    Ok(Hierarchy {
        tree,
        level: level
            .into_iter()
            .map(|key| T::from_key(orient(key)))
            .collect(),
    })
}

/// An edge comes in with the later of its two vertices, so it weighs as much as the greater key.
fn tree_of_keys<K: Key>(
    graph: Graph,
    keys: &[K],
    domain: &Domain,
    grid: Grid,
) -> Result<Hierarchy<K>> {
    let (roles, anchors) = roles(graph, domain)?;
    let mut node_map = vec![0; graph.len()];
    let jobs = node_map.chunks_mut(PATCH_VERTICES).enumerate().collect();
    let patches = map_with(jobs, Patch::default, |patch, (index, map)| {
        solve(patch, graph, keys, &roles, index * PATCH_VERTICES, map)
    })?;
    let patches = patches.into_iter().collect::<Result<_>>()?;
    let maps = (node_map.chunks_mut(PATCH_VERTICES))
        .map(|map| ArrayViewMut3::from_shape([1, 1, map.len()], map).expect("the sizes agree"))
        .collect();
    Ok(join(patches, maps, anchors)?.into_hierarchy(node_map, grid))
}

/// Each vertex's role in its patch, and the number of anchors.
fn roles(graph: Graph, domain: &Domain) -> Result<(Vec<u32>, usize)> {
    let mut roles = vec![INNER; graph.len()];
    for vertex in 0..graph.len() {
        if vertex.is_multiple_of(PATCH_VERTICES) {
            checkpoint()?;
        }
        for &other in graph.row(vertex) {
            if other as usize / PATCH_VERTICES != vertex / PATCH_VERTICES {
                (roles[vertex], roles[other as usize]) = (0, 0);
            }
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
    patch.edges.clear();
    let mut outward = Vec::new();
    for vertex in run.clone().filter(|&vertex| roles[vertex] != ABSENT) {
        for other in graph.row(vertex).iter().map(|&other| other as usize) {
            // Rows are usually sorted. If one isn't, an edge is at worst taken twice.
            let is_repeat =
                other < vertex && graph.row(other).binary_search(&(vertex as u32)).is_ok();
            if is_repeat || other == vertex || roles[other] == ABSENT {
                continue;
            }
            let weight = keys[vertex].max(keys[other]);
            if run.contains(&other) {
                patch
                    .edges
                    .push(weight, [(vertex - first) as u32, (other - first) as u32]);
            } else {
                outward.push((weight, [roles[vertex], roles[other]]));
            }
        }
    }
    let mut solved = patch.solve()?;
    outward
        .into_iter()
        .for_each(|(weight, ends)| solved.links.push(weight, ends));
    map.copy_from_slice(&patch.labels[..map.len()]);
    Ok(solved)
}
