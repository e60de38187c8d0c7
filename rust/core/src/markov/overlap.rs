//! A start for classes that overlap too much for any mixture to find them.
//!
//! Averaging along the tree shrinks the noise, but not the gaps between classes that persist.

use rayon::prelude::*;

use super::em::iterate;
use super::start::{FINAL_STEPS, FINAL_TOL};
use super::{Fit, Model, Observations, Sample, Settings, couple, subsample};
use crate::Result;

const AVERAGING_STEPS: [usize; 2] = [10, 40];
const PERSISTENCE: f64 = 0.9;

impl Sample {
    /// Races clusterings of local averages against the `mixture`, with the coupling on.
    pub(super) fn start_from_links(
        &self,
        mixture: Model,
        trees: &[Observations],
        settings: &Settings,
    ) -> Result<Model> {
        let pieces = subsample::pieces(trees, settings.sample_size, settings.seed);
        let plain = Self::of(pieces, self.standardisation.clone(), trees, settings);
        let k = mixture.n_classes();
        let clustering = Settings {
            seed: settings.seed,
            sample_size: settings.sample_size / 4 + 2 * super::MAX_CLASSES,
            ..Settings::new(k)
        };
        let mut partitions = Vec::new();
        for steps in AVERAGING_STEPS {
            let averages = [local_averages(&plain.standard, steps)];
            let sample = Self::new(&averages, &clustering)?;
            if sample.n_distinct >= k {
                partitions.push(sample.mixture(&clustering)?.model.predict(&averages[0])?);
            }
            let [standard] = averages;
            let averaged = Self {
                standard,
                ..plain.clone()
            };
            partitions.push(averaged.k_means(k, settings.seed, steps));
        }
        let race = Settings {
            family: settings.family,
            tol: FINAL_TOL,
            max_iter: FINAL_STEPS,
            ..Settings::new(k)
        };
        let mut starts = vec![mixture];
        for partition in &partitions {
            starts.push(plain.mixture_of(partition, &race)?);
        }
        let data = std::slice::from_ref(&plain.data);
        let run = |start| iterate(couple(start, PERSISTENCE), data, &self.floor, &race);
        let fits: Vec<Fit> = starts.into_par_iter().map(run).collect::<Result<_>>()?;
        let best = (fits.into_iter()).max_by(|a, b| a.log_likelihood.total_cmp(&b.log_likelihood));
        Ok(best.expect("there are starts").model)
    }
}

/// Each node's attributes, repeatedly averaged with those of its parent and children.
fn local_averages(data: &Observations, steps: usize) -> Observations<'static> {
    let average = |attribute: usize| {
        let mut values: Vec<f64> = (0..data.len()).map(|n| data.value(n, attribute)).collect();
        for _ in 0..steps {
            let mut sums: Vec<(f64, f64)> = values.iter().map(|&value| (value, 1.0)).collect();
            for (node, &parent) in data.parent.iter().enumerate() {
                for (a, b) in [(node, parent as usize), (parent as usize, node)] {
                    sums[a] = (sums[a].0 + values[b], sums[a].1 + 1.0);
                }
            }
            values = sums.iter().map(|(sum, count)| sum / count).collect();
        }
        values
    };
    let columns: Vec<Vec<f64>> = (0..data.dimension()).map(average).collect();
    let parent = data.parent.to_vec().into();
    Observations::gather(parent, columns.len(), |_| true, |node, j| columns[j][node])
}
