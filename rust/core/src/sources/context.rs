//! The hidden Markov tree over the candidates: what a peak's surroundings say about it.
//!
//! A faint peak is likelier to be real beside a star with other real companions than in a halo
//! whose other peaks look like noise. The model learns such odds from the frame. They weight each
//! candidate's test, and as the weights average 1 over the noise peaks, the expected number of
//! false detections stays what was asked for.

use std::sync::Arc;

use super::peaks::Candidate;
use crate::gaussian::Gaussian;
use crate::markov::{Density, Model, Observations, Settings, refine};
use crate::{Result, Tree};

/// Only candidates that noise matches in under one pixel in 2,000 are nodes.
const LEAST_RARITY: f64 = 7.6;
/// Rarities beyond the least are exponential in noise, and this power of them is nearly Gaussian.
const POWER: f64 = 0.28;
const HIGHEST_OBSERVATION: f64 = 4.0;
/// The odds of a faint source to noise that a context can have. A few nodes can't prove more.
const ODDS: [f64; 2] = [0.02, 3.0];

const NOISE: usize = 1;
const FAINT: usize = 2;
const CLASSES: usize = 5;
/// The mean and deviation of the observation in each class: the sky at the root, noise, faint
/// sources, and bright ones that are smooth or in company. The last two differ only in their children.
const DENSITIES: [(f64, f64); CLASSES] =
    [(0.0, 1.0), (0.9, 0.28), (1.7, 0.35), (3.2, 0.8), (3.2, 0.8)];
const TRANSITIONS: [[f64; CLASSES]; CLASSES] = [
    [0.0, 0.7, 0.15, 0.1, 0.05],
    [0.0, 0.9, 0.08, 0.01, 0.01],
    [0.0, 0.8, 0.16, 0.02, 0.02],
    [0.0, 0.9, 0.06, 0.02, 0.02],
    [0.0, 0.3, 0.4, 0.15, 0.15],
];

/// Adds the logarithm of each candidate's weight to its rarity.
pub(super) fn weigh(candidates: &mut [Candidate]) -> Result<()> {
    let (mut parent, mut values, mut members) = (vec![0], vec![0.0], Vec::new());
    // A candidate that is no node hands its children to its own parent.
    let mut node_of = Vec::with_capacity(candidates.len());
    for (index, candidate) in candidates.iter().enumerate() {
        let up = candidate.host.map_or(0, |host| node_of[host]);
        if candidate.rarity > LEAST_RARITY {
            node_of.push(parent.len() as u32);
            parent.push(up);
            values.push(libm::pow(candidate.rarity - LEAST_RARITY, POWER).min(HIGHEST_OBSERVATION));
            members.push(index);
        } else {
            node_of.push(up);
        }
    }
    if members.len() < 20 {
        return Ok(());
    }
    let posteriors = posteriors(&Tree::from_parent(parent)?, &values)?;
    let chances = &posteriors.as_chunks::<CLASSES>().0[1..];
    // The posterior odds without the node's own observation are what the rest of the tree says.
    let odds: Vec<f64> = (chances.iter().zip(&values[1..]))
        .map(|(chances, &value)| {
            let own = libm::exp(log_density(FAINT, value) - log_density(NOISE, value));
            (chances[FAINT] / (chances[NOISE] * own).max(f64::MIN_POSITIVE)).clamp(ODDS[0], ODDS[1])
        })
        .collect();
    let noise = || chances.iter().map(|chances| chances[NOISE] + f64::EPSILON);
    let mean = noise()
        .zip(&odds)
        .map(|(noise, odds)| noise * odds)
        .sum::<f64>()
        / noise().sum::<f64>();
    for (index, odds) in members.into_iter().zip(odds) {
        candidates[index].rarity += libm::log(odds / mean);
    }
    Ok(())
}

fn log_density(class: usize, value: f64) -> f64 {
    let (mean, sigma) = DENSITIES[class];
    -0.5 * ((value - mean) / sigma).powi(2) - libm::log(sigma)
}

/// Learns the transitions, with the densities frozen, and returns each node's chances of the classes.
fn posteriors(tree: &Tree, values: &[f64]) -> Result<Vec<f64>> {
    let density = |&(mean, sigma): &(f64, f64)| {
        Ok(Arc::new(Gaussian::new(vec![mean], vec![sigma * sigma])?) as Arc<dyn Density>)
    };
    let classes = DENSITIES.iter().map(density).collect::<Result<_>>()?;
    let start = Model::new(
        classes,
        vec![1.0, 0.0, 0.0, 0.0, 0.0],
        TRANSITIONS.as_flattened().to_vec(),
    )?;
    let observed: Vec<bool> = (0..tree.len()).map(|node| node > 0).collect();
    let trees = [Observations::new(tree, values, 1, Some(&observed))?];
    let settings = Settings {
        frozen: (0..CLASSES).collect(),
        max_iter: 8,
        tol: 0.0,
        ..Settings::new(CLASSES)
    };
    let model = refine(start, &trees, &settings)?.model;
    model.posteriors(&trees[0])
}
