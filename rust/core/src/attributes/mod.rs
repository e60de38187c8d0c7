//! Measurements of every node of a tree.
//!
//! [`Attributes`] gives them by name. [`accumulate()`] and [`propagate`] make new ones.

mod accumulate;
mod catalogue;
mod contour;
mod entropy;
mod levels;
mod moments;
mod paths;
mod scan;
mod shape;

use std::cell::OnceCell;

pub use self::accumulate::{
    Extreme, accumulate, accumulate_extreme, accumulate_mean, accumulate_sum, accumulate_variance,
    propagate, propagate_extreme,
};
pub use self::catalogue::names;
use self::levels::Levels;
use self::moments::Moments;
pub use self::paths::dominant_heads;
pub use self::scan::{area, bounding_box, own_area};
use crate::error::{ensure, ensure_len};
use crate::tree::Pruned;
use crate::{Pixel, Result, Tree};

/// One attribute of every node, or several side by side.
#[derive(Debug, Clone, PartialEq)]
pub struct Columns {
    /// One row per node, row after row.
    pub values: Vec<f64>,
    /// The number of values in a row.
    pub width: usize,
}

impl Columns {
    /// Joins `parts`, of which there is at least one, and which have equally many rows.
    pub(crate) fn side_by_side(parts: &[Self]) -> Self {
        let width: usize = parts.iter().map(|part| part.width).sum();
        let mut values = vec![0.0; parts[0].values.len() / parts[0].width * width];
        let columns = (parts.iter()).flat_map(|part| (0..part.width).map(move |own| (part, own)));
        for (column, (part, own)) in columns.enumerate() {
            for (row, source) in values.chunks_mut(width).zip(part.values.chunks(part.width)) {
                row[column] = source[own];
            }
        }
        Self { values, width }
    }
}

/// Measures the nodes of one tree, and shares the work between related attributes.
///
/// ```
/// use treemorph::{Grid, attributes::Attributes, build::max_tree};
///
/// let built = max_tree(&[0u8, 200, 0], Grid::new(&[1, 3])?, None)?;
/// let attributes = Attributes::new(&built.tree, &built.level)?;
/// assert_eq!(attributes.get("area")?.values, [3.0, 1.0]);
/// assert_eq!(attributes.get("volume")?.values, [200.0, 200.0]);
/// # Ok::<(), treemorph::Error>(())
/// ```
pub struct Attributes<'a> {
    /// The tree to measure. A node has the same pixels in it as in `full`.
    tree: &'a Tree,
    full: &'a Tree,
    /// Each node's number in `full`, if the two differ.
    original: Option<&'a [u32]>,
    levels: Box<dyn Levels + 'a>,
    image: Option<&'a [f64]>,
    spacing: [f64; 3],
    area: OnceCell<Vec<u32>>,
    moments: OnceCell<Moments>,
    grey: OnceCell<Vec<f64>>,
}

impl<'a> Attributes<'a> {
    /// For a tree whose levels are its image's grey levels.
    pub fn new<T: Pixel>(tree: &'a Tree, level: &'a [T]) -> Result<Self> {
        tree.ensure_per_node("level", level)?;
        Ok(Self {
            tree,
            full: tree,
            original: None,
            levels: Box::new(level),
            image: None,
            spacing: [1.0; 3],
            area: OnceCell::new(),
            moments: OnceCell::new(),
            grey: OnceCell::new(),
        })
    }

    /// Measures only the nodes of a tree pruned from this one. They keep their values, except those
    /// that count nodes.
    pub fn pruned(self, pruned: &'a Pruned) -> Result<Self> {
        self.restricted(&pruned.tree, &pruned.original)
    }

    /// [`Attributes::pruned`] for the parts of a [`Pruned`].
    pub fn restricted(self, tree: &'a Tree, original: &'a [u32]) -> Result<Self> {
        tree.ensure_per_node("original", original)?;
        ensure!(
            tree.grid() == self.full.grid()
                && original.iter().all(|&n| (n as usize) < self.full.len()),
            "`tree` was pruned from another tree"
        );
        let (area, moments) = (OnceCell::new(), OnceCell::new());
        Ok(Self {
            tree,
            original: Some(original),
            area,
            moments,
            ..self
        })
    }

    /// For a partition tree, whose levels are costs: the grey statistics come from `image`.
    pub fn with_image(self, image: &'a [f64]) -> Result<Self> {
        self.tree.grid().ensure_per_pixel("image", image)?;
        Ok(Self {
            image: Some(image),
            ..self
        })
    }

    /// Measures in physical units, given a pixel's size along each axis.
    pub fn with_spacing(mut self, spacing: &[f64]) -> Result<Self> {
        ensure_len("spacing", spacing.len(), self.ndim(), "axis")?;
        ensure!(
            spacing.iter().all(|&size| size > 0.0 && size.is_finite()),
            "`spacing` must be positive and finite, got {spacing:?}"
        );
        self.spacing[3 - spacing.len()..].copy_from_slice(spacing);
        Ok(Self {
            moments: OnceCell::new(),
            ..self
        })
    }

    /// The attribute of this name; see [`names`].
    pub fn get(&self, name: &str) -> Result<Columns> {
        let values = catalogue::find(name, self.ndim())?(self)?;
        Ok(Columns {
            width: values.len() / self.tree.len(),
            values,
        })
    }

    /// The named attributes side by side.
    pub fn features(&self, names: &[impl AsRef<str>]) -> Result<Columns> {
        ensure!(
            !names.is_empty(),
            "`attributes` is empty: name at least one"
        );
        let parts = names
            .iter()
            .map(|name| self.get(name.as_ref()))
            .collect::<Result<Vec<_>>>()?;
        Ok(Columns::side_by_side(&parts))
    }

    fn ndim(&self) -> usize {
        self.tree.grid().ndim()
    }

    /// The size of one pixel.
    fn cell(&self) -> f64 {
        self.spacing.iter().product()
    }

    pub(crate) fn pixel_counts(&self) -> Result<&[u32]> {
        cached(&self.area, || area(self.tree)).map(Vec::as_slice)
    }

    fn area(&self) -> Result<Vec<f64>> {
        let cell = self.cell();
        Ok(self
            .pixel_counts()?
            .iter()
            .map(|&pixels| f64::from(pixels) * cell)
            .collect())
    }

    fn moments(&self) -> Result<&Moments> {
        cached(&self.moments, || Moments::new(self.tree, self.spacing))
    }

    /// The image in `f64`.
    fn grey(&self) -> &[f64] {
        self.image.unwrap_or_else(|| {
            self.grey.get_or_init(|| {
                let levels = self.levels.values(None);
                let at = |&node: &u32| levels.get(node as usize).copied().unwrap_or(f64::NAN);
                self.full.node_map().iter().map(at).collect()
            })
        })
    }

    /// This tree's share of values that were measured on the full tree.
    fn select(&self, values: Vec<f64>) -> Vec<f64> {
        match self.original {
            Some(original) => original.iter().map(|&node| values[node as usize]).collect(),
            None => values,
        }
    }
}

fn cached<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}
