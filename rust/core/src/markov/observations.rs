//! A tree's attributes, laid out for the passes.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::lanes::{BLOCK, Lane};
use super::messages::Slots;
use crate::error::{ensure, ensure_len};
use crate::simd::dispatch;
use crate::{Result, Tree};

/// The entry of [`Observations::with_labels`] for a node whose class is not known.
pub const UNLABELLED: i32 = -1;

/// The most attributes that a model can have.
pub const MAX_ATTRIBUTES: usize = 256;

/// Sums of squares stay finite below this.
const MAX_MAGNITUDE: f64 = 1e140;

/// What is known about the nodes of one tree: a checked copy of their attributes.
#[derive(Debug, Clone)]
pub struct Observations<'a> {
    /// A node that is its own parent is a root. Subsamples have many.
    pub(super) parent: Cow<'a, [u32]>,
    dimension: usize,
    /// For each block of nodes, one lane per attribute.
    values: Vec<Lane>,
    /// The power to which each node's likelihood is raised: 0 if unobserved, and past the end.
    pub(super) weights: Vec<Lane>,
    /// For each block, whether all its weights are 1.
    unweighted: Vec<bool>,
    slots: OnceLock<Slots>,
    /// Empty when no node is labelled.
    pub(super) labels: Vec<i32>,
    n_observed: usize,
}

impl<'a> Observations<'a> {
    /// `values` holds `dimension` attributes for each node in turn.
    ///
    /// A node that is not `observed` is as likely in any class, and its values are not read.
    /// A root that only joins the pieces of a domain is never observed.
    pub fn new(
        tree: &'a Tree,
        values: &[f64],
        dimension: usize,
        observed: Option<&[bool]>,
    ) -> Result<Self> {
        ensure!(
            (1..=MAX_ATTRIBUTES).contains(&dimension),
            "`X` must have 1 to {MAX_ATTRIBUTES} attributes, got {dimension}"
        );
        ensure_len(
            "X",
            values.len(),
            tree.len() * dimension,
            "node and attribute",
        )?;
        if let Some(observed) = observed {
            tree.ensure_per_node("observed", observed)?;
        }
        let is_observed = |node: usize| {
            observed.is_none_or(|flags| flags[node]) && !(node == 0 && tree.in_pieces())
        };
        let data = Self::gather(tree.parent().into(), dimension, is_observed, |node, j| {
            values[node * dimension + j]
        });
        let is_usable = |value: &f64| value.abs() <= MAX_MAGNITUDE;
        let all_usable =
            (data.values.iter()).all(|lane| lane.iter().fold(true, |all, v| all & is_usable(v)));
        if !all_usable {
            for node in data.observed() {
                for (j, value) in data.row(node).enumerate() {
                    ensure!(
                        is_usable(&value),
                        "`X` must be finite, and under {MAX_MAGNITUDE:e}, at observed nodes, but \
                         column {j} of node {node} is {value:e}; leave such nodes out with `observed`"
                    );
                }
            }
        }
        Ok(data)
    }

    /// Fixes the class of some nodes; the others are [`UNLABELLED`].
    ///
    /// In a fit, each labelled node's attributes count `weight` times. With 1 the likelihood is
    /// exact; a few labels need more to be heard among many nodes.
    pub fn with_labels(mut self, labels: &[i32], weight: f64) -> Result<Self> {
        ensure_len("labels", labels.len(), self.len(), "node")?;
        ensure!(
            labels.iter().all(|&label| label >= UNLABELLED),
            "`labels` must be classes from 0 up, or -1 where the class is unknown"
        );
        ensure!(
            (1.0..=1e12).contains(&weight),
            "`label_weight` must be between 1 and 1e12, got {weight}"
        );
        for (power, &label) in self
            .weights
            .iter_mut()
            .flat_map(|lane| &mut lane.0)
            .zip(labels)
        {
            if *power > 0.0 {
                *power = if label == UNLABELLED { 1.0 } else { weight };
            }
        }
        self.unweighted = unweighted(&self.weights);
        let any = labels.iter().any(|&label| label != UNLABELLED);
        self.labels = if any { labels.to_vec() } else { Vec::new() };
        Ok(self)
    }

    /// The same nodes with only the attributes at these indices.
    pub fn select(&self, columns: &[usize]) -> Result<Self> {
        ensure!(
            !columns.is_empty() && columns.iter().all(|&j| j < self.dimension),
            "`columns` must name some of the {} attributes",
            self.dimension
        );
        let blocks = self.values.chunks(self.dimension);
        Ok(Self {
            parent: self.parent.clone(),
            dimension: columns.len(),
            values: (blocks.flat_map(|block| columns.iter().map(|&j| block[j]))).collect(),
            weights: self.weights.clone(),
            unweighted: self.unweighted.clone(),
            slots: self.slots.clone(),
            labels: self.labels.clone(),
            n_observed: self.n_observed,
        })
    }

    /// The same, no longer borrowing the tree.
    pub fn into_owned(self) -> Observations<'static> {
        Observations {
            parent: self.parent.into_owned().into(),
            ..self
        }
    }

    /// Some observed nodes, with their labels and weights, but without links.
    pub(super) fn subset(&self, nodes: &[usize]) -> Observations<'static> {
        let roots = Vec::from_iter(0..nodes.len() as u32).into();
        let mut subset = Observations::gather(
            roots,
            self.dimension,
            |_| true,
            |i, j| self.value(nodes[i], j),
        );
        for (i, &node) in nodes.iter().enumerate() {
            subset.weights[i / BLOCK][i % BLOCK] = self.weight(node);
            subset.labels.extend(self.labels.get(node));
        }
        subset.unweighted = unweighted(&subset.weights);
        subset
    }

    /// Lays out `value(node, attribute)` of the observed nodes.
    pub(super) fn gather(
        parent: Cow<'a, [u32]>,
        dimension: usize,
        is_observed: impl Fn(usize) -> bool,
        value: impl Fn(usize, usize) -> f64,
    ) -> Self {
        let blocks = parent.len().div_ceil(BLOCK);
        let mut values = vec![Lane::ZERO; blocks * dimension];
        let mut weights = vec![Lane::ZERO; blocks];
        let mut n_observed = 0;
        for node in (0..parent.len()).filter(|&node| is_observed(node)) {
            n_observed += 1;
            weights[node / BLOCK][node % BLOCK] = 1.0;
            for j in 0..dimension {
                values[node / BLOCK * dimension + j][node % BLOCK] = value(node, j);
            }
        }
        Self {
            parent,
            dimension,
            values,
            unweighted: unweighted(&weights),
            weights,
            slots: OnceLock::new(),
            labels: Vec::new(),
            n_observed,
        }
    }

    /// The number of nodes.
    #[allow(clippy::len_without_is_empty, reason = "a tree always has a root")]
    pub fn len(&self) -> usize {
        self.parent.len()
    }

    /// The number of attributes.
    pub fn dimension(&self) -> usize {
        self.dimension
    }

    /// The number of observed nodes.
    pub fn n_observed(&self) -> usize {
        self.n_observed
    }

    /// The nodes of a block.
    pub(super) fn nodes(&self, block: usize) -> std::ops::Range<usize> {
        block * BLOCK..self.len().min((block + 1) * BLOCK)
    }

    /// The attributes of a block.
    pub(super) fn block(&self, block: usize) -> &[Lane] {
        &self.values[block * self.dimension..][..self.dimension]
    }

    /// Multiplies every lane by the block's weights.
    pub(super) fn weigh(&self, block: usize, lanes: &mut [Lane]) {
        if !self.unweighted[block] {
            let weights = self.weights[block];
            dispatch(
                #[inline(always)]
                || {
                    for lane in lanes {
                        for i in 0..BLOCK {
                            lane[i] *= weights[i];
                        }
                    }
                },
            );
        }
    }

    pub(super) fn slots(&self) -> &Slots {
        self.slots.get_or_init(|| Slots::new(&self.parent))
    }

    pub(super) fn value(&self, node: usize, attribute: usize) -> f64 {
        self.values[node / BLOCK * self.dimension + attribute][node % BLOCK]
    }

    pub(super) fn row(&self, node: usize) -> impl Iterator<Item = f64> + '_ {
        (0..self.dimension).map(move |attribute| self.value(node, attribute))
    }

    pub(super) fn weight(&self, node: usize) -> f64 {
        self.weights[node / BLOCK][node % BLOCK]
    }

    pub(super) fn observed(&self) -> impl Iterator<Item = usize> + '_ {
        (0..self.len()).filter(|&node| self.weight(node) > 0.0)
    }

    pub(super) fn label(&self, node: usize) -> Option<usize> {
        usize::try_from(*self.labels.get(node)?).ok()
    }

    /// One more than the highest label.
    pub(super) fn n_labelled_classes(&self) -> usize {
        self.labels.iter().max().map_or(0, |&top| top as usize + 1)
    }
}

/// A weight for [`Observations::with_labels`], from the counts over all trees of a fit.
///
/// It lets the labelled nodes weigh up to a tenth as much as the others. But it is at most half
/// their number, since a class would shrink onto a handful of heavy nodes.
pub fn label_weight(n_labelled: usize, n_nodes: usize) -> f64 {
    let (labelled, others) = (
        n_labelled.max(1) as f64,
        n_nodes.saturating_sub(n_labelled) as f64,
    );
    (0.1 * others / labelled).min(0.5 * labelled).max(1.0)
}

fn unweighted(weights: &[Lane]) -> Vec<bool> {
    weights.iter().map(|lane| lane.0 == [1.0; BLOCK]).collect()
}

/// The number of attributes, which all trees of a fit must share.
pub(super) fn common_dimension(trees: &[Observations]) -> Result<usize> {
    ensure!(
        trees.iter().any(|tree| tree.n_observed() > 0),
        "there is nothing to fit: no node is `observed`"
    );
    let dimension = trees[0].dimension();
    ensure!(
        trees.iter().all(|tree| tree.dimension() == dimension),
        "`X` must have the same attributes on every tree"
    );
    Ok(dimension)
}
