//! Exact posteriors in two passes over the tree (the paper's algorithm 1, corrected).
//!
//! ```text
//! up    belief_n(k) ~ likelihood_n(k) * product over children c of message_c(k)
//!       message_n(j) = sum_k transition[j,k] belief_n(k)
//! down  pair_n(j,k) = posterior_parent(j) transition[j,k] belief_n(k) / message_n(j)
//!       posterior_n(k) = sum_j pair_n(j,k)
//! ```
//!
//! Densities are vectorised across the nodes of a block, here, and messages across the classes, in
//! [`super::messages`].

use super::lanes::{BLOCK, Lane, dispatch_fused, exp, larger, ln, sum};
use super::messages::Messages;
use super::model::Model;
use super::observations::Observations;
use crate::Result;
use crate::error::ensure;
use crate::pool::checkpoint;
use crate::simd::dispatch;

/// Receives each block's index and posteriors, one lane per class, in order.
pub(super) type Visitor<'v> = &'v mut dyn FnMut(usize, &mut [Lane]);

/// The beliefs' memory, which EM keeps between iterations.
#[derive(Default)]
pub(super) struct Workspace(Vec<f64>);

/// What the passes find besides the posteriors.
pub(super) struct Totals {
    pub log_likelihood: f64,
    /// The expected number of roots in each class. In a mixture every observed node is a root.
    pub roots: Vec<f64>,
    /// The expected number of links from each class to each class.
    pub links: Vec<f64>,
}

/// Without a visitor, only the log-likelihood is computed.
pub(super) fn run(
    model: &Model,
    data: &Observations,
    workspace: &mut Workspace,
    visit: Option<Visitor>,
) -> Result<Totals> {
    model.ensure_fits(data)?;
    let totals = match model.n_classes() {
        _ if !model.coupled => mixture(model, data, visit),
        ..=2 => coupled::<2>(model, data, workspace, visit),
        3..=4 => coupled::<4>(model, data, workspace, visit),
        5..=6 => coupled::<6>(model, data, workspace, visit),
        7..=8 => coupled::<8>(model, data, workspace, visit),
        9..=10 => coupled::<10>(model, data, workspace, visit),
        11..=12 => coupled::<12>(model, data, workspace, visit),
        13..=16 => coupled::<16>(model, data, workspace, visit),
        17..=32 => coupled::<32>(model, data, workspace, visit),
        _ => coupled::<64>(model, data, workspace, visit),
    }?;
    ensure_possible(totals.log_likelihood)?;
    Ok(totals)
}

pub(super) fn ensure_possible(log_likelihood: f64) -> Result<()> {
    ensure!(
        log_likelihood.is_finite(),
        "`labels` are impossible under the zeros of `transition` and `root_prior`"
    );
    Ok(())
}

/// Writes the exponentials of `logs`, divided at each node by the largest, and returns the sum of
/// the logarithms of those divisors. `logs` are shifted to match.
fn exponentiate(logs: &mut [Lane], out: &mut [Lane]) -> f64 {
    dispatch_fused(
        #[inline(always)]
        |fused| {
            let mut top = logs[0];
            for lane in &logs[1..] {
                for i in 0..BLOCK {
                    top[i] = larger(top[i], lane[i]);
                }
            }
            for (lane, out) in logs.iter_mut().zip(out) {
                for i in 0..BLOCK {
                    lane[i] -= top[i];
                }
                for i in 0..BLOCK {
                    out[i] = exp(lane[i], fused);
                }
            }
            sum(|i| top[i])
        },
    )
}

fn sum_of_logarithms(lane: &Lane) -> f64 {
    dispatch(
        #[inline(always)]
        || {
            sum(
                #[inline(always)]
                |i| ln(lane[i]),
            )
        },
    )
}

/// With the coupling off, each node stands alone.
fn mixture(model: &Model, data: &Observations, mut visit: Option<Visitor>) -> Result<Totals> {
    let k = model.n_classes();
    let log_prior: Vec<f64> = model.root_prior.iter().map(|chance| chance.ln()).collect();
    let (mut logs, mut lanes) = (vec![Lane::ZERO; k], vec![Lane::ZERO; k]);
    let (mut log_likelihood, mut roots) = (0.0, vec![0.0; k]);
    for (block, weights) in data.weights.iter().enumerate() {
        checkpoint()?;
        model.log_likelihoods(data, block, &mut logs);
        for (lane, &prior) in logs.iter_mut().zip(&log_prior) {
            lane.iter_mut().for_each(|value| *value += prior);
        }
        log_likelihood += exponentiate(&mut logs, &mut lanes);
        let mut total = Lane::ZERO;
        dispatch(
            #[inline(always)]
            || {
                for lane in &lanes {
                    for i in 0..BLOCK {
                        total[i] += lane[i];
                    }
                }
                let (mut inverse, mut counted) = (Lane::ZERO, Lane::ZERO);
                for i in 0..BLOCK {
                    inverse[i] = 1.0 / total[i];
                    counted[i] = f64::from(weights[i] > 0.0);
                }
                for (lane, count) in lanes.iter_mut().zip(&mut roots) {
                    for i in 0..BLOCK {
                        lane[i] *= inverse[i];
                    }
                    *count += sum(|i| lane[i] * counted[i]);
                }
            },
        );
        log_likelihood += sum_of_logarithms(&total);
        if let Some(visit) = &mut visit {
            visit(block, &mut lanes);
        }
    }
    Ok(Totals {
        log_likelihood,
        roots,
        links: vec![0.0; k * k],
    })
}

/// Both passes, with rows padded to `W` classes.
fn coupled<const W: usize>(
    model: &Model,
    data: &Observations,
    workspace: &mut Workspace,
    visit: Option<Visitor>,
) -> Result<Totals> {
    let (k, blocks) = (model.n_classes(), data.weights.len());
    let needed = blocks * BLOCK * W + 7;
    if workspace.0.len() < needed {
        workspace.0 = vec![0.0; needed];
    }
    let aligned = workspace.0.as_ptr().align_offset(64).min(7);
    let mut messages = Messages::<W>::new(model, data, workspace.0[aligned..].as_chunks_mut().0);
    let (mut logs, mut lanes) = (vec![Lane::ZERO; k], vec![Lane::ZERO; W]);
    for block in (0..blocks).rev() {
        checkpoint()?;
        model.log_likelihoods(data, block, &mut logs);
        let log_scale = exponentiate(&mut logs, &mut lanes);
        messages.up(data.nodes(block), log_scale, &logs, &lanes);
    }
    if let Some(visit) = visit {
        for block in 0..blocks {
            checkpoint()?;
            messages.down(data.nodes(block), &mut lanes);
            visit(block, &mut lanes[..k]);
        }
    }
    Ok(messages.into_totals())
}
