//! Labelled examples to fit the networks on.

use super::boundary::Boundary;
use super::scene::{ByNetwork, Survey};
use super::{APPEARANCE, FEATURES, LearnedMerger};
use crate::Result;
use crate::merge::annotations::Overlaps;
use crate::merge::{Decision, Image, Operator, Pair, Until};

/// A mistake costs about the smaller region's area, but few large pairs can't teach everything.
const AREA_POWER: f32 = 0.75;

/// Training data for a network of `N` inputs.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Examples<const N: usize> {
    /// What the network sees.
    pub features: Vec<[f32; N]>,
    /// The probability that it should give.
    pub targets: Vec<f32>,
    /// How much each example matters.
    pub weights: Vec<f32>,
}

impl Examples<FEATURES> {
    fn push(&mut self, features: [f32; FEATURES], target: f32, weight: f32) {
        self.features.push(features);
        self.targets.push(target);
        self.weights.push(weight);
    }
}

/// Which network of a [`LearnedMerger`] examples are for. Each stage needs those before it fitted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Every pair of the fine partition.
    Local,
    /// Every pair that `early` judges on its way to a single region. These suit the committee too.
    Early,
    /// Every pair that `late` judges on its way to a single region.
    Late,
}

impl LearnedMerger {
    /// Pairs of regions, whose target is the share of annotators who put the two in one segment.
    ///
    /// `annotations` holds one label image after another; [`NO_NODE`](crate::NO_NODE) is unlabelled.
    pub fn examples(
        &self,
        image: &Image,
        annotations: &[u32],
        stage: Stage,
    ) -> Result<Examples<FEATURES>> {
        let Survey {
            partition,
            mut scene,
            ..
        } = match stage {
            Stage::Local => Survey::of(image, self.min_area)?,
            _ => self.survey(image)?,
        };
        let mut overlaps = Overlaps::new(&partition, annotations)?;
        let mut examples = Examples::default();
        let network = match stage {
            Stage::Local => {
                for (edge, (ends, boundary)) in scene.edges.iter().enumerate() {
                    if let Some(target) = overlaps.together(ends.map(|end| end as usize)) {
                        examples.push(scene.neighbours(edge).features(), target, boundary.length);
                    }
                }
                return Ok(examples);
            }
            Stage::Early => &self.early,
            Stage::Late => {
                let (merges, survivors) = scene.coarsen(&self.early)?;
                scene.consult(&self.committee)?;
                for step in merges.steps {
                    overlaps.absorb(step.regions.map(|region| region as usize));
                }
                overlaps.select(&survivors);
                &self.late
            }
        };
        let mut recorder = Recorder {
            operator: scene.operator(network),
            overlaps,
            examples,
        };
        scene.merge(&mut recorder, scene.sieve, Until::Root)?;
        Ok(recorder.examples)
    }
}

/// Each fine region, for [`LearnedMerger::object`]: the target is the share of it that `mask` marks.
pub fn appearance_examples(
    image: &Image,
    mask: &[bool],
    min_area: Option<usize>,
) -> Result<Examples<APPEARANCE>> {
    image.grid().ensure_per_pixel("mask", mask)?;
    let Survey {
        partition,
        appearances,
        ..
    } = Survey::of(image, min_area)?;
    let mut marked = vec![0u32; appearances.len()];
    for (&label, &inside) in partition.labels.iter().zip(mask) {
        if let Some(marked) = marked.get_mut(label as usize) {
            *marked += u32::from(inside);
        }
    }
    let shares = marked
        .iter()
        .zip(&partition.areas)
        .map(|(&marked, &area)| marked as f32 / area as f32)
        .collect();
    let weights = partition.areas.iter().map(|&area| area as f32).collect();
    Ok(Examples {
        features: appearances,
        targets: shares,
        weights,
    })
}

struct Recorder<'a> {
    operator: ByNetwork<'a>,
    overlaps: Overlaps,
    examples: Examples<FEATURES>,
}

impl Operator for Recorder<'_> {
    type Boundary = Boundary;
    const EXACT_DEGREE: usize = ByNetwork::EXACT_DEGREE;

    fn judge(&mut self, pair: Pair<Boundary>) -> Decision {
        if let Some(target) = self.overlaps.together(pair.regions) {
            let weight = libm::powf(pair.areas[0].min(pair.areas[1]) as f32, AREA_POWER);
            self.examples
                .push(self.operator.neighbours(pair).features(), target, weight);
        }
        self.operator.judge(pair)
    }

    fn absorb(&mut self, pair: Pair<Boundary>) {
        self.overlaps.absorb(pair.regions);
        self.operator.absorb(pair);
    }
}
