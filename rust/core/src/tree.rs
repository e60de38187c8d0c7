//! The one form that every hierarchy takes.

use crate::error::{ensure, ensure_len};
use crate::{Grid, Result};

/// The entry of [`Tree::node_map`] at a pixel that belongs to no node.
pub const NO_NODE: u32 = u32::MAX;

/// The topology of a hierarchy of image regions.
///
/// Node 0 is the root, and every other node comes after its parent. So a forward loop goes down the
/// tree, a reverse loop goes up, and nothing recurses. Pixels are not nodes.
#[derive(Debug, Clone, Eq)]
pub struct Tree {
    parent: Vec<u32>,
    node_map: Vec<u32>,
    grid: Grid,
    in_pieces: bool,
    has_invalid: bool,
    /// The number of pixels that each node owns, if the builder counted them on its way.
    own_area: Option<Vec<u32>>,
}

impl PartialEq for Tree {
    fn eq(&self, other: &Self) -> bool {
        (self.grid, self.in_pieces) == (other.grid, other.in_pieces)
            && self.parent == other.parent
            && self.node_map == other.node_map
    }
}

/// A tree with one level per node.
#[derive(Debug, Clone, PartialEq)]
pub struct Hierarchy<T> {
    /// Which node holds which.
    pub tree: Tree,
    /// The grey level of each component, or the cost at which each region formed.
    pub level: Vec<T>,
}

impl<T> Hierarchy<T> {
    /// The same tree, with each level converted.
    pub(crate) fn map_levels<U>(self, convert: impl FnMut(T) -> U) -> Hierarchy<U> {
        Hierarchy {
            tree: self.tree,
            level: self.level.into_iter().map(convert).collect(),
        }
    }
}

/// The tree induced by some nodes of another; see [`prune`](crate::filter::prune).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pruned {
    /// The kept nodes, in their old order.
    pub tree: Tree,
    /// Each node's number in the tree that was pruned.
    pub original: Vec<u32>,
}

impl Tree {
    /// Checks arrays from outside and makes a tree of them. See [`Tree::in_pieces`] for the flag.
    pub fn new(parent: Vec<u32>, node_map: Vec<u32>, grid: Grid, in_pieces: bool) -> Result<Self> {
        grid.ensure_per_pixel("node_map", &node_map)?;
        let len = parent.len();
        ensure!(len < NO_NODE as usize, "`parent` has too many nodes: {len}");
        ensure!(
            parent.first() == Some(&0) && parent.iter().zip(0..).skip(1).all(|(&up, n)| up < n),
            "`parent` must start with the root, 0, and list every other node after its parent"
        );
        let mut occupied = vec![false; len];
        for &node in node_map.iter().filter(|&&node| node != NO_NODE) {
            ensure!(
                (node as usize) < len,
                "`node_map` names node {node} of only {len}"
            );
            occupied[node as usize] = true;
        }
        ensure!(
            !(in_pieces && occupied[0]),
            "`node_map` gives a pixel to a root that joins pieces"
        );
        for node in (0..len).rev() {
            ensure!(
                occupied[node],
                "`node_map` leaves node {node} without any pixel"
            );
            occupied[parent[node] as usize] = true;
        }
        let has_invalid = node_map.contains(&NO_NODE);
        Ok(Self::from_parts(
            parent,
            node_map,
            grid,
            in_pieces,
            has_invalid,
        ))
    }

    /// A tree without an image behind it: each node owns one pixel of a line.
    pub fn from_parent(parent: Vec<u32>) -> Result<Self> {
        ensure!(!parent.is_empty(), "`parent` is empty");
        let grid = Grid::new(&[parent.len()])?;
        Self::new(parent, (0..grid.size() as u32).collect(), grid, false)
    }

    /// For builders, whose arrays hold by construction what [`Tree::new`] checks.
    pub(crate) fn from_parts(
        parent: Vec<u32>,
        node_map: Vec<u32>,
        grid: Grid,
        in_pieces: bool,
        has_invalid: bool,
    ) -> Self {
        Self {
            parent,
            node_map,
            grid,
            in_pieces,
            has_invalid,
            own_area: None,
        }
    }

    pub(crate) fn with_own_area(self, own_area: Option<Vec<u32>>) -> Self {
        Self { own_area, ..self }
    }

    pub(crate) fn known_own_area(&self) -> Option<&[u32]> {
        self.own_area.as_deref()
    }

    /// The number of nodes.
    #[allow(clippy::len_without_is_empty, reason = "a tree always has a root")]
    pub fn len(&self) -> usize {
        self.parent.len()
    }

    /// Each node's parent. The root is its own.
    pub fn parent(&self) -> &[u32] {
        &self.parent
    }

    /// For each pixel, the smallest node that holds it, or [`NO_NODE`].
    pub fn node_map(&self) -> &[u32] {
        &self.node_map
    }

    /// The image's shape and connectivity.
    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// Whether the valid pixels form several pieces, which hang under a root that is no component.
    /// Such a root owns no pixel and is never observed.
    pub fn in_pieces(&self) -> bool {
        self.in_pieces
    }

    /// Whether any pixel belongs to no node.
    pub fn has_invalid(&self) -> bool {
        self.has_invalid
    }

    /// Whether `node` is the root or a whole piece of the domain. No filter removes these.
    #[inline]
    pub fn is_base(&self, node: usize) -> bool {
        node == 0 || (self.in_pieces && self.parent[node] == 0)
    }

    /// Every `(node, parent)` pair, parents first. Reverse it to go up from the leaves.
    #[inline]
    pub fn links(&self) -> impl DoubleEndedIterator<Item = (usize, usize)> + '_ {
        (1..self.len())
            .zip(&self.parent[1..])
            .map(|(node, &up)| (node, up as usize))
    }

    /// Checks that the argument `name` has one item per node.
    pub(crate) fn ensure_per_node<T>(&self, name: &str, values: &[T]) -> Result<()> {
        ensure_len(name, values.len(), self.len(), "node")
    }
}
