//! The operator as published: two mixtures of Gaussians over a difference of colours (section 5).

use super::annotations::Overlaps;
use super::engine::{Decision, Operator, Pair, Until, merge_with};
use super::fine::{Scale, fine_partition};
use super::image::Image;
use super::model::{Colours, RegionModel};
use super::opponent::{Opponent, scattered};
use super::partition::Partition;
use super::sequence::Sequence;
use crate::Result;
use crate::error::ensure;
use crate::gaussian::Gaussian;

/// The most regions of one image whose windows are searched for training pairs.
const MOST_WINDOWS: usize = 4096;

/// A class-conditional density (equation 8), mirrored so that a pair's order doesn't matter.
#[derive(Debug, Clone, PartialEq)]
pub struct Mixture {
    /// Each Gaussian with the logarithm of half its weight.
    components: Vec<(f64, Gaussian)>,
}

impl Mixture {
    /// Takes each component with its weight.
    pub fn new(components: Vec<(f64, Gaussian)>) -> Result<Self> {
        ensure!(
            !components.is_empty()
                && components
                    .iter()
                    .all(|(weight, _)| *weight > 0.0 && *weight <= 1.0),
            "`components` must have at least one Gaussian, and weights above 0 and up to 1"
        );
        let halved = |(weight, gaussian)| (libm::log(0.5 * weight), gaussian);
        Ok(Self {
            components: components.into_iter().map(halved).collect(),
        })
    }

    fn log_density(&self, [difference, opposite]: [&[f64]; 2]) -> f64 {
        let (mut largest, mut sum) = (f64::MIN, 0.0);
        for (log_weight, gaussian) in &self.components {
            for point in [difference, opposite] {
                let term = (log_weight + gaussian.log_density_at(point)).max(f64::MIN);
                let ratio = libm::exp(-(term - largest).abs());
                sum = if term > largest {
                    sum * ratio + 1.0
                } else {
                    sum + ratio
                };
                largest = largest.max(term);
            }
        }
        largest + libm::log(sum)
    }
}

/// The paper's operator, with its fitted densities.
#[derive(Debug, Clone, PartialEq)]
pub struct PaperMerger {
    /// The density of a difference of colours within an object.
    pub same: Mixture,
    /// The same between objects.
    pub different: Mixture,
    /// The logarithm of the prior odds of merging; 0 is the uniform prior.
    pub prior_log_odds: f64,
    /// Which colour stands for a region.
    pub model: RegionModel,
    /// The smallest region of the result; by default a thousandth of the valid pixels.
    pub min_area: Option<usize>,
}

impl PaperMerger {
    /// Merges the regions of a 2-D, 4-connected image, in the units that the mixtures have.
    pub fn merge(&self, image: &Image, until: Until) -> Result<Sequence> {
        let channels = image.channels();
        for (_, gaussian) in self
            .same
            .components
            .iter()
            .chain(&self.different.components)
        {
            ensure!(
                gaussian.dimension() == channels,
                "`image` has {channels} channel(s), but the model was fitted on {}",
                gaussian.dimension()
            );
        }
        ensure!(
            self.prior_log_odds.is_finite(),
            "`prior_log_odds` must be finite"
        );
        let (partition, colours, scale) = start(image, self.model, self.min_area)?;
        let mut operator = ByMixtures {
            merger: self,
            colours,
            signed: vec![0.0; 2 * channels],
        };
        merge_with(&mut operator, partition, scale.sieve, until)
    }
}

fn start(
    image: &Image,
    model: RegionModel,
    min_area: Option<usize>,
) -> Result<(Partition, Colours, Scale)> {
    let scale = Scale::new(image, min_area);
    let partition = fine_partition(image, &Opponent::new(image)?, scale.fine_area)?;
    let colours = Colours::new(image, &partition, model);
    Ok((partition, colours, scale))
}

struct ByMixtures<'a> {
    merger: &'a PaperMerger,
    colours: Colours,
    /// Room for a difference and its opposite.
    signed: Vec<f64>,
}

impl Operator for ByMixtures<'_> {
    type Boundary = u32;
    const EXACT_DEGREE: usize = 0;
    const REMEMBERS: bool = true;

    /// Equation 7.
    fn judge(&mut self, pair: Pair<u32>) -> Decision {
        let channels = self.signed.len() / 2;
        for (channel, gap) in self.colours.difference(pair.regions).enumerate() {
            (self.signed[channel], self.signed[channels + channel]) = (gap, -gap);
        }
        let points = [&self.signed[..channels], &self.signed[channels..]];
        let PaperMerger {
            same,
            different,
            prior_log_odds,
            ..
        } = self.merger;
        Decision::by_odds(same.log_density(points) - different.log_density(points) + prior_log_odds)
    }

    fn absorb(&mut self, pair: Pair<u32>) {
        self.colours.absorb(pair.regions, pair.areas);
    }
}

/// The paper's training data (section 5.1): pairs of fine regions whose centres lie in one window.
/// Regions that touch count too, since a large flat one may have no other centre near its own.
///
/// `window` is the window's side as a share of the image's (the root of its area). `annotations` holds
/// one label image after another. Returns the pairs' differences of colour, one row each, and the
/// share of annotators who put each pair in one segment.
pub fn window_pairs(
    image: &Image,
    annotations: &[u32],
    window: f64,
    model: RegionModel,
    min_area: Option<usize>,
) -> Result<(Vec<f64>, Vec<f32>)> {
    let [height, width] = image.plane()?;
    let (partition, colours, _) = start(image, model, min_area)?;
    let overlaps = Overlaps::new(&partition, annotations)?;
    let mut centres = vec![[0.0; 2]; partition.areas.len()];
    for (y, row) in partition.labels.chunks(width).enumerate() {
        for (x, &label) in row.iter().enumerate() {
            if let Some([down, across]) = centres.get_mut(label as usize) {
                let area = f64::from(partition.areas[label as usize]);
                *down += y as f64 / area;
                *across += x as f64 / area;
            }
        }
    }
    let reach = 0.5 * window * ((height * width) as f64).sqrt();
    let chosen: Vec<usize> = scattered(centres.len(), MOST_WINDOWS).collect();
    let near = |[a, b]: [usize; 2]| {
        (0..2).all(|axis| (centres[a][axis] - centres[b][axis]).abs() <= reach)
    };
    let in_window = (0..chosen.len()).flat_map(|at| {
        let first = chosen[at];
        chosen[at + 1..].iter().map(move |&second| [first, second])
    });
    let touching = partition
        .contacts()?
        .ends
        .into_iter()
        .map(|ends| ends.map(|end| end as usize));
    let (mut differences, mut together) = (Vec::new(), Vec::new());
    for pair in in_window
        .filter(|&pair| near(pair))
        .chain(touching.filter(|&pair| !near(pair)))
    {
        if let Some(share) = overlaps.together(pair) {
            differences.extend(colours.difference(pair));
            together.push(share);
        }
    }
    Ok((differences, together))
}
