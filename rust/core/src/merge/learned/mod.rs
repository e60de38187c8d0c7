//! The default operator: the paper's decision rule, with odds learned from richer features.
//!
//! A greedy merge is swayed by small accidents. So once few regions are left, a committee of
//! slightly different networks each finishes the job, and how late they dissolve a boundary is one
//! more feature for the network that decides.

mod boundary;
mod features;
mod network;
mod planes;
mod region;
mod scene;
mod training;

pub use features::FEATURES;
pub use network::Network;
pub use region::APPEARANCE;
pub use training::{Examples, Stage, appearance_examples};

use scene::Survey;

use super::sequence::{Merge, Sequence};
use super::{Image, Until};
use crate::Result;

/// An operator whose odds come from colour, texture, contour and size.
///
/// Each network of [`FEATURES`] gives the log-odds that two adjacent regions belong together.
#[derive(Debug, Clone, PartialEq)]
pub struct LearnedMerger {
    /// Judges pairs of fine regions. Its mean along a boundary is a feature for the others.
    pub local: Network<FEATURES>,
    /// Makes the early merges.
    pub early: Network<FEATURES>,
    /// Each tries out the late merges.
    pub committee: Vec<Network<FEATURES>>,
    /// Makes the late merges, and decides when to stop.
    pub late: Network<FEATURES>,
    /// The log-odds that a fine region is part of an object that was marked in training.
    pub object: Option<Network<APPEARANCE>>,
    /// The smallest region of the result; by default a thousandth of the valid pixels.
    pub min_area: Option<usize>,
}

impl LearnedMerger {
    /// Merges the regions of a 2-D, 4-connected image.
    pub fn merge(&self, image: &Image, until: Until) -> Result<Sequence> {
        let Survey {
            partition,
            mut scene,
            ..
        } = self.survey(image)?;
        let (mut merges, survivors) = scene.coarsen(&self.early)?;
        scene.consult(&self.committee)?;
        let late = scene.merge(&mut scene.operator(&self.late), scene.sieve, until)?;
        merges.accepted += late.accepted;
        merges
            .steps
            .extend(late.steps.into_iter().map(|step| Merge {
                regions: step.regions.map(|region| survivors[region as usize]),
                ..step
            }));
        Ok(Sequence { partition, merges })
    }

    fn survey(&self, image: &Image) -> Result<Survey> {
        let mut survey = Survey::of(image, self.min_area)?;
        survey.scene.judge_locally(&self.local);
        if let Some(object) = &self.object {
            survey.scene.find_object(object, &survey.appearances);
        }
        Ok(survey)
    }
}
