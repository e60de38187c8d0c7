//! The single most probable labelling of a tree.

use super::lanes::{BLOCK, Lane, larger};
use super::model::Model;
use super::observations::Observations;
use super::passes::ensure_possible;
use crate::Result;
use crate::pool::checkpoint;

impl Model {
    /// The labelling of all nodes that is most probable as a whole.
    ///
    /// [`Model::predict`] makes fewer errors on average, but may put a class under a parent that
    /// the transitions forbid. This never does.
    pub fn viterbi(&self, data: &Observations) -> Result<Vec<u8>> {
        self.ensure_fits(data)?;
        let k = self.n_classes();
        let logarithms = |chances: &[f64]| chances.iter().map(|v| v.ln()).collect::<Vec<f64>>();
        let (prior, transition) = (logarithms(&self.root_prior), logarithms(&self.transition));
        let by_child: Vec<f64> = (0..k * k).map(|i| transition[i % k * k + i / k]).collect();

        // The log-probability of each branch's best labelling, for each class of its top node.
        let mut best = vec![0.0; data.len() * k];
        let (mut logs, mut message) = (vec![Lane::ZERO; k], vec![0.0; k]);
        for block in (0..data.weights.len()).rev() {
            checkpoint()?;
            self.log_likelihoods(data, block, &mut logs);
            for node in data.nodes(block).rev() {
                let (above, row) = best[..(node + 1) * k].split_at_mut(node * k);
                for (value, lane) in row.iter_mut().zip(&logs) {
                    *value += lane[node % BLOCK];
                }
                // Only differences matter, and one outlier must not swamp its ancestors' digits.
                let top = row.iter().copied().fold(f64::MIN, larger);
                message.fill(f64::NEG_INFINITY);
                for (value, chances) in row.iter_mut().zip(by_child.chunks_exact(k)) {
                    *value -= top;
                    for (out, chance) in message.iter_mut().zip(chances) {
                        *out = larger(*out, *value + chance);
                    }
                }
                let parent = data.parent[node] as usize;
                for (total, value) in above.iter_mut().skip(parent * k).zip(&message) {
                    *total += value;
                }
            }
        }

        let mut labels: Vec<u8> = Vec::with_capacity(data.len());
        for (row, &parent) in best.chunks_exact(k).zip(data.parent.iter()) {
            let chances = match labels.get(parent as usize) {
                Some(&class) => &transition[usize::from(class) * k..][..k],
                None => &prior,
            };
            let scores = (0..).zip(row.iter().zip(chances).map(|(a, b)| a + b));
            let (class, score) = scores.fold((0, f64::NEG_INFINITY), |best, next| {
                if next.1 > best.1 { next } else { best }
            });
            ensure_possible(score)?;
            labels.push(class);
        }
        Ok(labels)
    }
}
