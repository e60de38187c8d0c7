//! The whole job: image, tree, pruning, attributes, hidden Markov tree, labels.
//!
//! ```
//! use treemorph::Grid;
//! use treemorph::batch::{Classifier, Image};
//!
//! let pixels = [0u8, 1, 2, 1, 0, 50, 51, 52, 1];
//! let image = Image::new(&pixels, Grid::new(&[9])?);
//! let result = Classifier::new(&["level"], 2).classify(&image)?;
//! assert_eq!(result.labels.pixels, [0, 0, 0, 0, 0, 1, 1, 1, 0]);
//! # Ok::<(), treemorph::Error>(())
//! ```

mod recipe;
mod relief;

use rayon::prelude::*;

pub use self::recipe::{Nodes, Recipe};
use crate::attributes::Attributes;
use crate::build::{max_tree, min_tree, tree_of_shapes};
use crate::error::ensure;
use crate::filter::reconstruct;
use crate::markov::{self, Fit, Model, Settings, UNLABELLED};
use crate::pool::checkpoint;
use crate::{Grid, Hierarchy, Pixel, Result};

/// The label of an invalid pixel.
pub const NO_CLASS: i16 = -1;

/// The trees of a grey-level image. For any other, use [`Recipe::nodes`] and [`Classes::label`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Bright components.
    Max,
    /// Dark components.
    Min,
    /// Both, with their holes filled.
    Shapes,
}

/// An image, with what is known about it.
#[derive(Debug, Clone, Copy)]
pub struct Image<'a, T> {
    /// The grey levels, row after row.
    pub pixels: &'a [T],
    /// The shape and the connectivity.
    pub grid: Grid,
    /// True where a pixel counts.
    pub valid: Option<&'a [bool]>,
    /// A pixel's size along each axis.
    pub spacing: Option<&'a [f64]>,
    /// The class of some pixels; the others are negative.
    pub scribbles: Option<&'a [i8]>,
}

impl<'a, T: Pixel> Image<'a, T> {
    /// An image of which nothing more is known.
    pub fn new(pixels: &'a [T], grid: Grid) -> Self {
        Self {
            pixels,
            grid,
            valid: None,
            spacing: None,
            scribbles: None,
        }
    }

    /// Builds a tree, and prepares its nodes for a model.
    pub fn nodes(&self, kind: Kind, recipe: &Recipe) -> Result<(Hierarchy<T>, Nodes)> {
        let build = match kind {
            Kind::Max => max_tree,
            Kind::Min => min_tree,
            Kind::Shapes => tree_of_shapes,
        };
        let built = build(self.pixels, self.grid, self.valid)?;
        let mut attributes = Attributes::new(&built.tree, &built.level)?;
        if let Some(spacing) = self.spacing {
            attributes = attributes.with_spacing(spacing)?;
        }
        let nodes = recipe.nodes(&built.tree, attributes, None, self.scribbles)?;
        Ok((built, nodes))
    }
}

/// Where the classes come from.
#[derive(Debug, Clone)]
pub enum Classes {
    /// Each image gets a model of its own.
    Fit(Settings),
    /// One model serves all, so that a class means the same in every image.
    Apply(Model),
    /// The same, for a model that reads only the attributes at these indices.
    ApplyToColumns(Model, Vec<usize>),
}

/// The classes of one image.
#[derive(Debug, Clone)]
pub struct Labels {
    /// The model, if it was fitted to this image.
    pub fit: Option<Fit>,
    /// The class of each node of the pruned tree.
    pub nodes: Vec<u8>,
    /// The class of the smallest such node that holds each pixel, or [`NO_CLASS`].
    pub pixels: Vec<i16>,
}

impl Classes {
    /// Classifies the nodes, and paints the pixels.
    pub fn label(&self, nodes: &Nodes) -> Result<Labels> {
        let mut data = [nodes.observations()?];
        let mut columns: Vec<usize> = (0..nodes.features.width).collect();
        let mut fit = None;
        let model = match self {
            Self::Apply(model) => model,
            Self::ApplyToColumns(model, chosen) => {
                (data[0], columns) = (data[0].select(chosen)?, chosen.clone());
                model
            }
            Self::Fit(settings) => {
                ensure!(
                    data[0].n_observed() > 0,
                    "no node is within `min_area`, `max_area` and `min_height` and has finite \
                     attributes, so there is nothing to fit"
                );
                &fit.insert(markov::fit(&data, settings)?).model
            }
        };
        let mut classes = model.predict(&data[0])?;
        // A Gaussian's far tail would give these to the widest class, whichever it is.
        for &node in &nodes.outliers {
            if nodes.known[node] == UNLABELLED {
                classes[node] = nearest_class(model, &columns, nodes, node);
            }
        }
        let wide: Vec<i16> = classes.iter().map(|&class| class.into()).collect();
        Ok(Labels {
            pixels: reconstruct(&nodes.pruned.tree, &wide, None, NO_CLASS)?,
            nodes: classes,
            fit,
        })
    }
}

/// The class whose grey level is nearest to the node's; the first if classes have no grey level.
fn nearest_class(model: &Model, columns: &[usize], nodes: &Nodes, node: usize) -> u8 {
    let Some(column) = columns.iter().position(|&j| Some(j) == nodes.grey_column) else {
        return 0;
    };
    let grey = nodes.features.values[node * nodes.features.width + columns[column]];
    let centre = |class: usize| model.classes()[class].core().mean()[column];
    // The side of the midpoint still decides when the distances themselves round to the same.
    let nearer = |a: usize, b: usize| {
        let past_middle = (grey - centre(a).midpoint(centre(b))) * (centre(b) - centre(a)) > 0.0;
        if past_middle { b } else { a }
    };
    (1..model.n_classes()).fold(0, nearer) as u8
}

/// All the choices between an image and its labels.
#[derive(Debug, Clone)]
pub struct Classifier {
    /// Which tree to build.
    pub kind: Kind,
    /// Which nodes to keep, and what to measure.
    pub recipe: Recipe,
    /// How to fit a model, or the model to apply.
    pub classes: Classes,
}

/// An image's labels, and what made them.
#[derive(Debug, Clone)]
pub struct Classification<T> {
    /// The tree before pruning.
    pub hierarchy: Hierarchy<T>,
    /// The pruned tree and its attributes.
    pub nodes: Nodes,
    /// The result.
    pub labels: Labels,
}

impl Classifier {
    /// Fits `n_classes` classes to these attributes of each image's max-tree.
    pub fn new(attributes: &[&str], n_classes: usize) -> Self {
        Self {
            kind: Kind::Max,
            recipe: Recipe::new(attributes),
            classes: Classes::Fit(Settings::new(n_classes)),
        }
    }

    /// Classifies one image.
    pub fn classify<T: Pixel>(&self, image: &Image<T>) -> Result<Classification<T>> {
        let (hierarchy, nodes) = image.nodes(self.kind, &self.recipe)?;
        Ok(Classification {
            labels: self.classes.label(&nodes)?,
            hierarchy,
            nodes,
        })
    }

    /// Classifies images side by side. One that fails doesn't stop the others.
    pub fn classify_many<T: Pixel>(&self, images: &[Image<T>]) -> Vec<Result<Classification<T>>> {
        each(images.iter().collect(), |image| self.classify(image))
    }
}

/// Runs long, uneven jobs side by side, and keeps their order.
pub fn each<J: Send, R: Send>(
    jobs: Vec<J>,
    work: impl Fn(J) -> Result<R> + Sync,
) -> Vec<Result<R>> {
    (jobs.into_par_iter().with_max_len(1))
        .map(|job| checkpoint().and_then(|()| work(job)))
        .collect()
}
