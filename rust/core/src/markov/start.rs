//! Where EM begins, which decides where it ends.
//!
//! Several partitions of a subsample each start a mixture, and the likeliest mixture wins.

use rayon::prelude::*;

use super::class_count::most_confused;
use super::density::Density;
use super::em::iterate;
use super::lanes::{BLOCK, Lane};
use super::model::{Model, ensure_class_count};
use super::observations::{Observations, UNLABELLED};
use super::{Fit, Settings, floor_of, subsample};
use crate::Result;
use crate::error::ensure;
use crate::gaussian::Gaussian;

const K_MEANS_STARTS: usize = 5;
/// Only so many attributes are sliced, so that the start's cost doesn't grow with their cube.
const MAX_SLICED: usize = 12;
/// All candidates get a few EM steps, and only the best go on.
const HEAT_STEPS: usize = 8;
const FINALISTS: usize = 2;
/// How often a class that is this confused with others is tried elsewhere.
const REPAIRS: usize = 2;
const SPARE_CONFUSION: f64 = 0.25;
pub(super) const FINAL_STEPS: usize = 60;
pub(super) const FINAL_TOL: f64 = 1e-4;
/// A mixture that gains less than this per node over a single class has found no classes.
const BLIND_GAIN: f64 = 0.05;

/// A seeded subsample of the observed nodes, and the search for a good mixture on it.
#[derive(Debug, Clone)]
pub struct Sample {
    pub(super) data: Observations<'static>,
    /// The same nodes, standardised, and with far outliers drawn in.
    pub(super) standard: Observations<'static>,
    pub(super) standardisation: Vec<(f64, f64)>,
    pub(super) floor: Vec<f64>,
    pub(super) n_distinct: usize,
}

impl Sample {
    /// Draws `settings.sample_size` nodes.
    pub fn new(trees: &[Observations], settings: &Settings) -> Result<Self> {
        settings.check()?;
        let standardisation = subsample::standardisation(trees)?;
        let data = subsample::nodes(trees, settings.sample_size, settings.seed)?;
        let sample = Self::of(data, standardisation, trees, settings);
        if !settings.family.expects_outliers() {
            return Ok(sample);
        }
        let kept = sample.data.subset(&sample.dense_nodes());
        Ok(Self::of(kept, sample.standardisation, trees, settings))
    }

    pub(super) fn of(
        data: Observations<'static>,
        standardisation: Vec<(f64, f64)>,
        trees: &[Observations],
        settings: &Settings,
    ) -> Self {
        Self {
            floor: floor_of(&standardisation, settings),
            n_distinct: subsample::count_distinct(trees, super::MAX_CLASSES),
            standard: subsample::standardised(&data, &standardisation),
            data,
            standardisation,
        }
    }

    /// The attributes of each sampled node in turn.
    pub fn values(&self) -> Vec<f64> {
        ((0..self.data.len()).flat_map(|node| self.data.row(node))).collect()
    }

    /// Each attribute's centre and spread, which far outliers don't affect.
    pub fn standardisation(&self) -> &[(f64, f64)] {
        &self.standardisation
    }

    /// Where to start a fit to the `trees` that were sampled: a mixture, unless the classes overlap
    /// so much that only the links between nodes reveal them.
    pub fn start(&self, trees: &[Observations], settings: &Settings) -> Result<Model> {
        ensure!(
            trees.iter().any(|tree| tree.n_observed() > 0)
                && trees
                    .iter()
                    .all(|tree| tree.dimension() == self.data.dimension()),
            "`trees` must be those that the sample was drawn from"
        );
        let mut best = match settings.choose_classes {
            true => self.choose_mixture(settings)?,
            false => self.mixture(settings)?,
        };
        if settings.family.expects_outliers() {
            // The shapes were fitted without the outliers, which must not drag the classes away.
            for class in &mut best.model.classes {
                *class = settings.family.density(class.core().clone(), &[])?;
            }
        }
        if !settings.coupled || best.model.n_classes() == 1 || !self.data.labels.is_empty() {
            return Ok(best.model);
        }
        let single = Settings {
            family: settings.family,
            max_iter: HEAT_STEPS,
            ..Settings::new(1)
        };
        let whole = self.mixture_of(&vec![0; self.data.len()], &single)?;
        let whole = iterate(
            whole,
            std::slice::from_ref(&self.data),
            &self.floor,
            &single,
        )?;
        if best.log_likelihood - whole.log_likelihood > BLIND_GAIN * self.data.len() as f64 {
            return Ok(best.model);
        }
        self.start_from_links(best.model, trees, settings)
    }

    /// The likeliest mixture found with `settings.n_classes` classes.
    pub fn mixture(&self, settings: &Settings) -> Result<Fit> {
        let k = settings.n_classes;
        ensure_class_count(k)?;
        ensure!(
            k <= self.n_distinct,
            "`n_classes` is {k}, but the observed nodes have only {} distinct value(s); ask for \
             fewer classes, or keep more nodes",
            self.n_distinct
        );
        ensure!(
            self.data.n_labelled_classes() <= k,
            "`labels` name class {}, but `n_classes` is {k}",
            self.data.n_labelled_classes() - 1
        );
        let run = |model: Model, max_iter: usize| {
            let settings = Settings {
                max_iter,
                tol: FINAL_TOL,
                ..Settings::new(k)
            };
            iterate(
                model,
                std::slice::from_ref(&self.data),
                &self.floor,
                &settings,
            )
        };
        let race = |partitions: Vec<Vec<u8>>, finalists: usize| -> Result<Vec<Fit>> {
            let heat = |partition| {
                run(
                    self.mixture_of(&self.named(partition, k), settings)?,
                    HEAT_STEPS,
                )
            };
            let mut fits: Vec<Fit> = partitions
                .into_par_iter()
                .map(heat)
                .collect::<Result<_>>()?;
            self.rank(&mut fits)?;
            fits.truncate(finalists);
            let finals = fits.into_par_iter().map(|fit| run(fit.model, FINAL_STEPS));
            finals.collect()
        };
        let partition = |candidate: usize| match candidate.checked_sub(K_MEANS_STARTS) {
            Some(attribute) => self.slices(attribute, k),
            None => self.k_means(k, settings.seed, candidate),
        };
        let candidates = 0..K_MEANS_STARTS + self.data.dimension().min(MAX_SLICED);
        let mut fits = race(
            candidates.into_par_iter().map(partition).collect(),
            FINALISTS,
        )?;
        self.rank(&mut fits)?;

        // With many unequal classes, every candidate may cut a large one in two and join two others.
        for _ in 0..if k > 3 { REPAIRS } else { 0 } {
            let (spare, confusion) = most_confused(&fits[0].model, &self.data)?;
            if confusion < SPARE_CONFUSION {
                break;
            }
            let before = fits[0].log_likelihood;
            fits.extend(race(self.relocations(&fits[0].model, spare)?, 1)?);
            self.rank(&mut fits)?;
            if fits[0].log_likelihood < before + 1.0 {
                break;
            }
        }
        Ok(fits.swap_remove(0))
    }

    /// Puts the likeliest first, among those that best agree with the labels. But a class with too
    /// few nodes to span a covariance is as likely as the floor allows, which says nothing, so such
    /// fits go last.
    fn rank(&self, fits: &mut Vec<Fit>) -> Result<()> {
        let least = (self.data.dimension() as f64 + 1.5) / self.data.len() as f64;
        let first = fits[0].log_likelihood;
        let mut ranked = Vec::new();
        for fit in fits.drain(..) {
            let is_starved = fit.model.root_prior.iter().any(|&share| share < least);
            // Coarse scores keep rounding, and so the attributes' units, from deciding between equals.
            let loss = ((first - fit.log_likelihood) * 1e3).round() as i64;
            ranked.push(((is_starved, self.disagreement(&fit.model)?, loss), fit));
        }
        ranked.sort_by_key(|(key, _)| *key);
        fits.extend(ranked.into_iter().map(|(_, fit)| fit));
        Ok(())
    }

    /// The share of the labelled nodes that would get another class without their labels, in
    /// twentieths.
    fn disagreement(&self, mixture: &Model) -> Result<usize> {
        let has_label = |&node: &usize| self.data.label(node).is_some();
        let labelled: Vec<usize> = self.data.observed().filter(has_label).collect();
        if labelled.is_empty() {
            return Ok(0);
        }
        let known = self.data.subset(&labelled);
        let labels = known.labels.clone();
        let blind = known.with_labels(&vec![UNLABELLED; labels.len()], 1.0)?;
        let found = mixture.predict(&blind)?.into_iter().map(i32::from);
        Ok(20 * found.zip(&labels).filter(|(a, b)| a != *b).count() / labels.len())
    }

    /// The mixture with one class for each part.
    pub(super) fn mixture_of(&self, partition: &[u8], settings: &Settings) -> Result<Model> {
        let d = self.data.dimension();
        let (centres, spreads): (Vec<f64>, Vec<f64>) = self.standardisation.iter().copied().unzip();
        let identity = (0..d * d).map(|i| f64::from(i / d == i % d)).collect();
        let unit = Gaussian::new(vec![0.0; d], identity)?;
        let (mut classes, mut weights) = (Vec::new(), Vec::new());
        for class in 0..settings.n_classes {
            // One node's worth of the whole sample's spread keeps small and empty parts sound.
            let mut sums = vec![0.0; unit.n_sums()];
            sums[0] = 1.0;
            (0..d).for_each(|j| sums[d + (j + 1) * (j + 2) / 2] = 1.0);
            for (block, parts) in partition.chunks(BLOCK).enumerate() {
                let mut members = Lane::ZERO;
                for (member, &part) in members.iter_mut().zip(parts) {
                    *member = f64::from(usize::from(part) == class);
                }
                unit.accumulate(self.standard.block(block), &members, &mut sums);
            }
            let fitted = unit.refit(&sums, &vec![settings.min_variance; d])?;
            let (mean, covariance) = (fitted.core().mean(), fitted.core().covariance());
            let core = Gaussian::new(
                (0..d).map(|j| centres[j] + spreads[j] * mean[j]).collect(),
                ((0..d * d).map(|i| covariance[i] * (spreads[i / d] * spreads[i % d]))).collect(),
            )?;
            classes.push(settings.family.density(core, &[])?);
            weights.push(sums[0] / (partition.len() + settings.n_classes) as f64);
        }
        Model::mixture(classes, weights)
    }
}
