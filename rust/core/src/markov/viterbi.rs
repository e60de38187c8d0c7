//! The single most probable labelling of a tree.

use std::array::from_fn;

use super::lanes::{BLOCK, Lane, larger};
use super::messages::to_rows;
use super::model::{MAX_CLASSES, Model};
use super::observations::Observations;
use super::passes::ensure_possible;
use crate::Result;
use crate::pool::checkpoint;
use crate::simd::dispatch;

/// Stands for the logarithm of 0. It is far below any density's, yet sums of it stay finite.
const IMPOSSIBLE: f64 = -1e280;

/// A score carries its class in these last bits, so one maximum finds both.
const CLASS_BITS: u64 = MAX_CLASSES as u64 - 1;

#[inline(always)]
fn tagged(score: f64, class: usize) -> f64 {
    f64::from_bits(score.to_bits() & !CLASS_BITS | class as u64)
}

#[inline(always)]
fn class_of(score: f64) -> u8 {
    (score.to_bits() & CLASS_BITS) as u8
}

impl Model {
    /// The labelling of all nodes that is most probable as a whole.
    ///
    /// [`Model::predict`] makes fewer errors on average, but may put a class under a parent that
    /// the transitions forbid. This never does.
    pub fn viterbi(&self, data: &Observations) -> Result<Vec<u8>> {
        self.ensure_fits(data)?;
        match self.n_classes() {
            ..=4 => self.decode::<4>(data),
            5..=8 => self.decode::<8>(data),
            9..=12 => self.decode::<12>(data),
            13..=16 => self.decode::<16>(data),
            17..=32 => self.decode::<32>(data),
            _ => self.decode::<MAX_CLASSES>(data),
        }
    }

    /// Rows are padded to `W` classes, which are impossible.
    fn decode<const W: usize>(&self, data: &Observations) -> Result<Vec<u8>> {
        let k = self.n_classes();
        // Each column starts from -1, so that no score is 0, which a tag would make subnormal.
        let column = |chance: &dyn Fn(usize) -> f64| -> [f64; W] {
            from_fn(|from| larger(chance(from.min(k - 1)).ln() - 1.0, IMPOSSIBLE))
        };
        let links = Vec::from_iter((0..k).map(|to| column(&|from| self.transition[from * k + to])));
        let roots = Vec::from_iter((0..k).map(|to| column(&|_| self.root_prior[to])));

        // A slot sums, for each class of its node, the scores of the children's best branches.
        let mut slots = vec![[0.0; W]; data.slots().count];
        // Each node's best class under each class of its parent.
        let mut choices = vec![[0; W]; data.len()];
        let (mut logs, mut tile) = (vec![Lane([IMPOSSIBLE; BLOCK]); W], [[0.0; W]; BLOCK]);
        let (slot_links, mut worst) = (&data.slots().links, 0.0);
        for block in (0..data.weights.len()).rev() {
            checkpoint()?;
            self.log_likelihoods(data, block, &mut logs[..k]);
            to_rows(&logs, &mut tile);
            dispatch(
                #[inline(always)]
                || {
                    for node in data.nodes(block).rev() {
                        let [own, above] = slot_links[node];
                        let mut scores = std::mem::replace(&mut slots[own as usize], [0.0; W]);
                        for i in 0..W {
                            scores[i] = larger(scores[i] + tile[node % BLOCK][i], IMPOSSIBLE);
                        }
                        let columns = if above == 0 { &roots } else { &links };
                        let (message, top) = best_under_each_parent(scores, columns);
                        tile[node % BLOCK] = message;
                        worst = -larger(-worst, -if above == 0 { top + message[0] } else { top });
                        if above != 0 {
                            let total = &mut slots[above as usize];
                            for i in 0..W {
                                total[i] += message[i];
                            }
                        }
                    }
                    let messages = tile.as_flattened();
                    let chosen = choices[data.nodes(block)].as_flattened_mut();
                    for (choice, &score) in chosen.iter_mut().zip(messages) {
                        *choice = class_of(score);
                    }
                },
            );
        }
        ensure_possible(if worst > 0.5 * IMPOSSIBLE {
            worst
        } else {
            f64::NEG_INFINITY
        })?;

        let mut labels: Vec<u8> = Vec::with_capacity(data.len());
        for (choice, &parent) in choices.iter().zip(data.parent.iter()) {
            let above = labels.get(parent as usize).copied().unwrap_or(0);
            labels.push(choice[usize::from(above)]);
        }
        Ok(labels)
    }
}

/// The tagged best scores, less the highest of `scores`, which is returned too: only differences
/// matter, and one outlier must not swamp its ancestors' digits.
#[inline(always)]
fn best_under_each_parent<const W: usize>(
    scores: [f64; W],
    columns: &[[f64; W]],
) -> ([f64; W], f64) {
    let mut tops = [IMPOSSIBLE; 4];
    for quad in scores.as_chunks::<4>().0 {
        for i in 0..4 {
            tops[i] = larger(tops[i], quad[i]);
        }
    }
    let top = larger(larger(tops[0], tops[2]), larger(tops[1], tops[3]));
    let mut best = [f64::MIN; W];
    for (class, (column, &score)) in columns.iter().zip(&scores).enumerate() {
        for i in 0..W {
            best[i] = larger(best[i], tagged(score - top + column[i], class));
        }
    }
    (best, top)
}
