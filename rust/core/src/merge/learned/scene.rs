//! A region graph with all that was measured on it.

use super::boundary::Boundary;
use super::features::{Context, Neighbours};
use super::planes::Planes;
use super::region::Region;
use super::{APPEARANCE, FEATURES, Network};
use crate::merge::engine::{BATCH, Decision, Operator, Pair, Until, merge};
use crate::merge::fine::{Scale, fine_partition};
use crate::merge::opponent::Opponent;
use crate::merge::sequence::{Merges, logistic};
use crate::merge::{Image, Partition, SERIAL_PIXELS};
use crate::{Result, pool};

/// The fewest and the most regions at which the committee takes over.
const COARSE_REGIONS: [usize; 2] = [24, 300];

/// An image's fine partition, and how each of its regions looks.
pub(super) struct Survey {
    pub partition: Partition,
    pub appearances: Vec<[f32; APPEARANCE]>,
    pub scene: Scene,
}

impl Survey {
    pub fn of(image: &Image, min_area: Option<usize>) -> Result<Self> {
        let scale = Scale::new(image, min_area).for_textures()?;
        let colours = Opponent::new(image)?;
        let partition = fine_partition(image, &colours, scale.fine_area)?;
        let planes = Planes::new(colours.reduced(scale.reduction()))?;
        let regions = Region::measure(&partition, &planes, scale.reduction())?;
        let contacts = partition.contacts()?;
        let boundaries = Boundary::measure(&partition, &contacts, &planes, scale.reduction());
        let mut total = Boundary::default();
        boundaries.iter().for_each(|&boundary| total += boundary);
        let appearances = regions
            .iter()
            .map(|region| region.appearance(&planes))
            .collect();
        let mut scene = Scene {
            regions,
            areas: partition.areas.clone(),
            edges: contacts.ends.into_iter().zip(boundaries).collect(),
            context: Context {
                pixels: partition.areas.iter().sum::<u32>() as f32,
                contrast: total.contrast / (total.length + 1.0),
                chroma: planes.spread[1][1] + planes.spread[2][1],
            },
            sieve: scale.sieve,
            has_object: false,
        };
        scene.sum_outlines();
        Ok(Self {
            partition,
            appearances,
            scene,
        })
    }
}

pub(super) struct Scene {
    regions: Vec<Region>,
    pub areas: Vec<u32>,
    pub edges: Vec<([u32; 2], Boundary)>,
    context: Context,
    pub sieve: usize,
    has_object: bool,
}

impl Scene {
    pub fn neighbours(&self, edge: usize) -> Neighbours<'_> {
        let ([a, b], boundary) = &self.edges[edge];
        let regions = [&self.regions[*a as usize], &self.regions[*b as usize]];
        Neighbours(regions, boundary, &self.context)
    }

    /// Notes on each boundary what `network` thinks of its two regions.
    pub fn judge_locally(&mut self, network: &Network<FEATURES>) {
        let mut features = [[0.0; FEATURES]; BATCH];
        for first in (0..self.edges.len()).step_by(BATCH) {
            for (edge, features) in (first..self.edges.len()).zip(&mut features) {
                self.neighbours(edge).write_features(features);
            }
            for ((_, boundary), features) in self.edges[first..].iter_mut().zip(&features) {
                boundary
                    .local
                    .add(-network.log_odds(features), boundary.length);
            }
        }
        self.sum_outlines();
    }

    /// Notes on each region how much it looks like the marked object.
    pub fn find_object(
        &mut self,
        network: &Network<APPEARANCE>,
        appearances: &[[f32; APPEARANCE]],
    ) {
        for (region, appearance) in self.regions.iter_mut().zip(appearances) {
            region.object = logistic(network.log_odds(appearance)) as f32;
        }
        self.has_object = true;
    }

    /// Lets each member merge the scene to the end, and notes on each boundary how late it went.
    pub fn consult(&mut self, committee: &[Network<FEATURES>]) -> Result<()> {
        let trial = |member| self.merge(&mut self.operator(member), 0, Until::Root);
        let trials = if self.context.pixels <= SERIAL_PIXELS as f32 {
            committee.iter().map(trial).collect()
        } else {
            pool::map(committee.iter().collect(), trial)?
        };
        let pairs: Vec<[u32; 2]> = self.edges.iter().map(|edge| edge.0).collect();
        for trial in trials {
            let trial = trial?;
            let costs = trial.cost_of_joining(self.regions.len(), pairs.iter().copied());
            for ((_, boundary), cost) in self.edges.iter_mut().zip(costs) {
                boundary
                    .committee
                    .add(cost, boundary.length / committee.len() as f32);
            }
        }
        self.sum_outlines();
        Ok(())
    }

    /// Merges by `network` until few regions are left, and becomes the scene of those.
    /// Returns the merges, and the label that each remaining region had.
    pub fn coarsen(&mut self, network: &Network<FEATURES>) -> Result<(Merges, Vec<u32>)> {
        let few = (self.regions.len() / 5).clamp(COARSE_REGIONS[0], COARSE_REGIONS[1]);
        let mut operator = self.operator(network);
        let merges = self.merge(&mut operator, 0, Until::Regions(few))?;
        let (renamed, count) = merges.labels_after(usize::MAX, self.regions.len());
        let (mut survivors, mut areas) = (vec![0; count], vec![0; count]);
        for ((&label, area), old) in renamed.iter().zip(&self.areas).zip(0..) {
            survivors[label as usize] = old;
            areas[label as usize] += area;
        }
        for step in &merges.steps {
            survivors[renamed[step.regions[0] as usize] as usize] = step.regions[0];
        }
        self.regions = survivors
            .iter()
            .map(|&old| operator.regions[old as usize].clone())
            .collect();
        self.areas = areas;
        self.edges.retain_mut(|(ends, _)| {
            let [a, b] = ends.map(|end| renamed[end as usize]);
            *ends = [a.min(b), a.max(b)];
            a != b
        });
        self.edges.sort_by_cached_key(|edge| edge.0);
        self.edges.dedup_by(|next, kept| {
            let parallel = next.0 == kept.0;
            if parallel {
                kept.1 += next.1;
            }
            parallel
        });
        Ok((merges, survivors))
    }

    pub fn operator<'a>(&self, network: &'a Network<FEATURES>) -> ByNetwork<'a> {
        ByNetwork {
            regions: self.regions.clone(),
            context: self.context,
            network,
            has_object: self.has_object,
            batch: Vec::new(),
        }
    }

    pub fn merge(
        &self,
        operator: &mut impl Operator<Boundary = Boundary>,
        sieve: usize,
        until: Until,
    ) -> Result<Merges> {
        merge(
            operator,
            &self.areas,
            self.edges.iter().copied(),
            sieve,
            until,
        )
    }

    fn sum_outlines(&mut self) {
        for region in &mut self.regions {
            region.outline = Boundary::default();
        }
        for &(ends, boundary) in &self.edges {
            for end in ends {
                self.regions[end as usize].outline += boundary;
            }
        }
    }
}

pub(super) struct ByNetwork<'a> {
    regions: Vec<Region>,
    context: Context,
    network: &'a Network<FEATURES>,
    has_object: bool,
    /// Room for the pairs of regions that wait for their judgement, and their features.
    batch: Vec<([usize; 2], [f32; FEATURES])>,
}

impl ByNetwork<'_> {
    #[inline]
    pub fn neighbours<'a>(&'a self, pair: Pair<'a, Boundary>) -> Neighbours<'a> {
        let [a, b] = pair.regions;
        Neighbours(
            [&self.regions[a], &self.regions[b]],
            pair.boundary,
            &self.context,
        )
    }

    #[inline]
    fn decide(&self, regions: [usize; 2], features: &[f32; FEATURES]) -> Decision {
        let mut log_odds = self.network.log_odds(features);
        if self.has_object {
            log_odds += object_evidence(regions.map(|region| self.regions[region].object));
        }
        Decision::by_odds(log_odds)
    }
}

impl Operator for ByNetwork<'_> {
    type Boundary = Boundary;
    const EXACT_DEGREE: usize = 0;
    const REMEMBERS: bool = true;

    fn judge(&mut self, pair: Pair<Boundary>) -> Decision {
        self.decide(pair.regions, &self.neighbours(pair).features())
    }

    /// One judgement is a long chain of steps that wait for each other. Halves of several overlap.
    fn judge_all<'a>(
        &mut self,
        pairs: impl Iterator<Item = Pair<'a, Boundary>>,
        decisions: &mut Vec<Decision>,
    ) {
        let mut batch = std::mem::take(&mut self.batch);
        let mut count = 0;
        for pair in pairs {
            if count == batch.len() {
                batch.resize(count + BATCH, ([0; 2], [0.0; FEATURES]));
            }
            let (regions, features) = &mut batch[count];
            *regions = pair.regions;
            self.neighbours(pair).write_features(features);
            count += 1;
        }
        decisions.extend(
            batch[..count]
                .iter()
                .map(|(regions, features)| self.decide(*regions, features)),
        );
        self.batch = batch;
    }

    fn absorb(&mut self, pair: Pair<Boundary>) {
        let [kept, gone] = self
            .regions
            .get_disjoint_mut(pair.regions)
            .expect("an edge joins two regions");
        kept.absorb(gone, pair.boundary);
    }
}

/// What it adds to a pair's log-odds that each is object with these probabilities: the chance that
/// both are on one side. A prior learned from a mask would merge everything, so there is none.
fn object_evidence([p, q]: [f32; 2]) -> f64 {
    const TRUST: f32 = 1.5;
    const DOUBT: f32 = 0.01;
    /// The chance that counts neither way.
    const NEUTRAL: f32 = 0.8;
    let one_side = p * q + (1.0 - p) * (1.0 - q);
    f64::from(TRUST * libm::logf((one_side + DOUBT) / NEUTRAL))
}
