//! Data preparation (section 4 of Perret and Collet): which nodes a model sees, and what of them.

use super::relief::Relief;
use crate::attributes::{Attributes, Columns};
use crate::error::ensure;
use crate::filter::{Pruned, prune};
use crate::markov::{Observations, UNLABELLED, label_weight};
use crate::pool::checkpoint;
use crate::{NO_NODE, Result, Tree};

/// Smaller nodes can take so few shapes that their attributes are spikes, not bells.
pub(super) fn small_area(image_area: u32) -> u32 {
    (image_area / 100).min(20)
}

/// The attributes that follow a node's grey level.
const GREY: [&str; 5] = ["relief", "level", "log_level", "mean", "log_mean"];

/// Which nodes to keep, and what to measure. Limits are in the attributes' own units.
#[derive(Debug, Clone, PartialEq)]
pub struct Recipe {
    /// Names from [`names`](crate::attributes::names), each with or without `log_` before it; or
    /// `relief`, a node's contrast with the background around it, against the noise.
    pub attributes: Vec<String>,
    /// By default 20 pixels, or a hundredth of the image if that is less.
    pub min_area: Option<f64>,
    /// The largest area to keep.
    pub max_area: f64,
    /// The least height to keep.
    pub min_height: f64,
}

/// A pruned tree, ready for a model.
#[derive(Debug, Clone)]
pub struct Nodes {
    /// The nodes within the limits, and the root.
    pub pruned: Pruned,
    /// Their attributes.
    pub features: Columns,
    /// False at a node with an attribute that isn't finite, and at a root outside the limits.
    pub observed: Vec<bool>,
    /// The class that scribbles give each node, or [`UNLABELLED`].
    pub known: Vec<i32>,
    /// The nodes that stand for whatever lies in no object, and those at an infinite level.
    pub(super) outliers: Vec<usize>,
    pub(super) grey_column: Option<usize>,
}

impl Nodes {
    /// What [`markov::fit`](crate::markov::fit) takes. Give it those of many images to share a model.
    pub fn observations(&self) -> Result<Observations<'_>> {
        let Columns { values, width } = &self.features;
        let data = Observations::new(&self.pruned.tree, values, *width, Some(&self.observed))?;
        let n_known = self
            .known
            .iter()
            .filter(|&&class| class != UNLABELLED)
            .count();
        data.with_labels(&self.known, label_weight(n_known, self.known.len()))
    }
}

impl Recipe {
    /// These attributes, on all but the smallest nodes.
    pub fn new(attributes: &[&str]) -> Self {
        Self {
            attributes: attributes.iter().map(|&name| name.into()).collect(),
            min_area: None,
            max_area: f64::INFINITY,
            min_height: 0.0,
        }
    }

    /// Prunes and measures any kind of tree. `attributes` must be those of `tree`.
    ///
    /// Only nodes where `among` is true are kept. `scribbles` gives some pixels a class, and is
    /// negative at the others.
    pub fn nodes(
        &self,
        tree: &Tree,
        attributes: Attributes,
        among: Option<&[bool]>,
        scribbles: Option<&[i8]>,
    ) -> Result<Nodes> {
        ensure!(
            !self.attributes.is_empty(),
            "`attributes` is empty: name at least one"
        );
        let mut keep = self.within_limits(tree, &attributes)?;
        if let Some(among) = among {
            tree.ensure_per_node("among", among)?;
            (keep.iter_mut().zip(among)).for_each(|(keep, &also)| *keep &= also);
        }
        let relief = (self.attributes.iter().any(|name| name == "relief"))
            .then(|| Relief::new(tree, &attributes))
            .transpose()?;
        let pruned = prune(tree, &keep)?;
        let (features, grey_column) =
            self.features(&attributes.pruned(&pruned)?, &pruned, relief.as_ref())?;

        let original = |node: usize| pruned.original[node] as usize;
        let observed = (features.values.chunks(features.width).enumerate())
            .map(|(node, row)| keep[original(node)] && row.iter().all(|value| value.is_finite()))
            .collect();
        let is_ground = |node| relief.as_ref().is_some_and(|relief| relief.ground[node]);
        let is_infinite = |node: usize| {
            grey_column.is_some_and(|j| features.values[node * features.width + j].is_infinite())
        };
        let outliers = (0..pruned.tree.len())
            .filter(|&node| !keep[original(node)] || is_ground(original(node)) || is_infinite(node))
            .collect();
        Ok(Nodes {
            known: match scribbles {
                Some(scribbles) => scribbled(&pruned.tree, scribbles)?,
                None => vec![UNLABELLED; pruned.tree.len()],
            },
            pruned,
            features,
            observed,
            outliers,
            grey_column,
        })
    }

    fn within_limits(&self, tree: &Tree, attributes: &Attributes) -> Result<Vec<bool>> {
        let least = self.min_area.unwrap_or(0.0);
        ensure!(
            least <= self.max_area,
            "`min_area` must not be above `max_area`, got {least} and {}",
            self.max_area
        );
        ensure!(self.min_height >= 0.0, "`min_height` must not be negative");
        let areas = attributes.get("area")?.values;
        tree.ensure_per_node("attributes", &areas)?;
        let mut keep: Vec<bool> = (areas
            .iter()
            .map(|area| (least..=self.max_area).contains(area)))
        .collect();
        if self.min_area.is_none() {
            let pixels = attributes.pixel_counts()?;
            let fewest = small_area(pixels[0]);
            (keep.iter_mut().zip(pixels)).for_each(|(keep, &pixels)| *keep &= pixels >= fewest);
        }
        if self.min_height > 0.0 {
            let heights = attributes.get("height")?.values;
            (keep.iter_mut().zip(heights)).for_each(|(keep, h)| *keep &= h >= self.min_height);
        }
        keep[0] &= !tree.in_pieces();
        Ok(keep)
    }

    /// The attributes side by side, and the first column that follows the grey level.
    fn features(
        &self,
        attributes: &Attributes,
        pruned: &Pruned,
        relief: Option<&Relief>,
    ) -> Result<(Columns, Option<usize>)> {
        let (mut parts, mut grey_column) = (Vec::<Columns>::new(), None);
        for name in &self.attributes {
            checkpoint()?;
            if GREY.contains(&name.as_str()) {
                grey_column.get_or_insert(parts.iter().map(|part| part.width).sum());
            }
            parts.push(match (relief, name.strip_prefix("log_")) {
                (Some(relief), _) if name == "relief" => Columns {
                    values: relief.of(&pruned.original),
                    width: 1,
                },
                (_, Some(plain)) => {
                    let mut part = attributes.get(plain)?;
                    part.values.iter_mut().for_each(|v| *v = libm::log(*v));
                    part
                }
                _ => attributes.get(name)?,
            });
        }
        Ok((Columns::side_by_side(&parts), grey_column))
    }
}

/// Each node takes the class painted on most of its own pixels, since those are where its class shows.
fn scribbled(tree: &Tree, scribbles: &[i8]) -> Result<Vec<i32>> {
    tree.grid().ensure_per_pixel("scribbles", scribbles)?;
    let pixels = tree
        .node_map()
        .iter()
        .copied()
        .zip(scribbles.iter().copied());
    let mut votes: Vec<(u32, i8)> = pixels
        .filter(|&(node, class)| class >= 0 && node != NO_NODE)
        .collect();
    votes.sort_unstable();
    let (mut known, mut most) = (vec![UNLABELLED; tree.len()], vec![0; tree.len()]);
    for same in votes.chunk_by(|a, b| a == b) {
        let (node, class) = (same[0].0 as usize, same[0].1);
        if same.len() > most[node] {
            (known[node], most[node]) = (class.into(), same.len());
        }
    }
    Ok(known)
}
