//! Exact posteriors in two passes over the tree (the paper's algorithm 1, corrected).
//!
//! ```text
//! up    belief_n(k) ~ likelihood_n(k) * product over children c of message_c(k)
//!       message_n(j) = sum_k transition[j,k] belief_n(k)
//! down  pair_n(j,k) = posterior_parent(j) transition[j,k] belief_n(k) / message_n(j)
//!       posterior_n(k) = sum_j pair_n(j,k)
//! ```
//!
//! Densities are vectorised across the nodes of a block, and messages across the classes. Each node
//! has one row, which holds in turn its children's product, its belief and its posterior. A root is
//! a node whose transition rows all equal the prior.
//!
//! Rows are plain numbers wherever that is exact. A product that nears underflow is moved into
//! logarithms, so that no class is lost before all evidence is in. A message can only be tiny if a
//! transition is, and then that node is handled in logarithms too.

use rustc_hash::FxHashMap;

use super::lanes::{BLOCK, Lane, exp, larger, ln, sum};
use super::model::Model;
use super::observations::Observations;
use crate::Result;
use crate::error::ensure;
use crate::pool::checkpoint;
use crate::simd::dispatch;

/// With `exp` cut off at 1e-140, these two keep a message's relative error under 1e-15.
const LEAST_PRODUCT: f64 = 1e-100;
const LEAST_MESSAGE: f64 = 1e-25;

/// Receives each block's index and posteriors, one lane per class, in order.
pub(super) type Visitor<'v> = &'v mut dyn FnMut(usize, &mut [Lane]);

/// The rows' memory, which EM keeps between iterations.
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
        ..=2 => Passes::<2>::run(model, data, workspace, visit),
        3..=4 => Passes::<4>::run(model, data, workspace, visit),
        5..=8 => Passes::<8>::run(model, data, workspace, visit),
        9..=12 => Passes::<12>::run(model, data, workspace, visit),
        13..=24 => Passes::<24>::run(model, data, workspace, visit),
        _ => Passes::<64>::run(model, data, workspace, visit),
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
    dispatch(
        #[inline(always)]
        || {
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
                    out[i] = exp(lane[i]);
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
    let (mut logs, mut lanes) = (vec![[0.0; BLOCK]; k], vec![[0.0; BLOCK]; k]);
    let (mut log_likelihood, mut roots) = (0.0, vec![0.0; k]);
    for (block, weights) in data.weights.iter().enumerate() {
        checkpoint()?;
        model.log_likelihoods(data, block, &mut logs);
        for (lane, &prior) in logs.iter_mut().zip(&log_prior) {
            lane.iter_mut().for_each(|value| *value += prior);
        }
        log_likelihood += exponentiate(&mut logs, &mut lanes);
        let mut total = [0.0; BLOCK];
        dispatch(
            #[inline(always)]
            || {
                for lane in &lanes {
                    for i in 0..BLOCK {
                        total[i] += lane[i];
                    }
                }
                let (mut inverse, mut counted) = ([0.0; BLOCK], [0.0; BLOCK]);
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

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Plain,
    /// Part of the children's product is in `spilled`.
    Spilled,
    /// The row holds the logarithm of the belief.
    Logarithmic,
}

/// The state of the passes, with rows padded to `W` classes. Padding has no likelihood, and gets
/// the messages of class 0, so it never looks like an underflow.
struct Passes<'a, const W: usize> {
    model: &'a Model,
    parent: &'a [u32],
    rows: &'a mut [[f64; W]],
    forms: Vec<Form>,
    spilled: FxHashMap<usize, [f64; W]>,
    /// The transition matrix by the parent's class, and by the child's.
    by_parent: Vec<[f64; W]>,
    by_child: Vec<[f64; W]>,
    totals: Totals,
}

#[inline(always)]
fn zip<const W: usize>(mut a: [f64; W], b: [f64; W], f: impl Fn(f64, f64) -> f64) -> [f64; W] {
    for i in 0..W {
        a[i] = f(a[i], b[i]);
    }
    a
}

/// The sum of `rows`, each times its gain.
#[inline(always)]
fn combine<const W: usize>(rows: &[[f64; W]], gains: &[f64; W]) -> [f64; W] {
    let mut total = [0.0; W];
    for (row, &gain) in rows.iter().zip(gains) {
        total = zip(total, *row, |total, value| total + gain * value);
    }
    total
}

#[inline(always)]
fn any_below<const W: usize>(row: &[f64; W], least: f64) -> bool {
    let mut any = false;
    for &value in row {
        any |= value < least;
    }
    any
}

fn log_sum_exp(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let top = terms.clone().fold(f64::MIN, f64::max);
    top + terms.map(|term| (term - top).exp()).sum::<f64>().ln()
}

impl<'a, const W: usize> Passes<'a, W> {
    fn run(
        model: &'a Model,
        data: &'a Observations,
        workspace: &'a mut Workspace,
        visit: Option<Visitor>,
    ) -> Result<Totals> {
        let k = model.n_classes();
        workspace.0.clear();
        workspace.0.resize(data.len() * W + 7, 1.0);
        let aligned = workspace.0.as_ptr().align_offset(64).min(7);
        let entry = |from: usize, to: usize| match to < k {
            true => model.transition[if from < k { from * k + to } else { to }],
            false => 0.0,
        };
        let mut passes = Self {
            model,
            parent: &data.parent,
            rows: workspace.0[aligned..].as_chunks_mut().0,
            forms: vec![Form::Plain; data.len()],
            spilled: FxHashMap::default(),
            by_parent: ((0..k).map(|from| std::array::from_fn(|to| entry(from, to)))).collect(),
            by_child: ((0..k).map(|to| std::array::from_fn(|from| entry(from, to)))).collect(),
            totals: Totals {
                log_likelihood: 0.0,
                roots: vec![0.0; k],
                links: vec![0.0; k * k],
            },
        };
        let (mut logs, mut lanes) = (vec![[0.0; BLOCK]; k], vec![[0.0; BLOCK]; W]);
        for block in (0..data.weights.len()).rev() {
            checkpoint()?;
            model.log_likelihoods(data, block, &mut logs);
            passes.totals.log_likelihood += exponentiate(&mut logs, &mut lanes);
            let lanes = lanes.first_chunk().expect("there are W lanes");
            let scales = dispatch(
                #[inline(always)]
                || passes.up(data.nodes(block), &logs, lanes),
            );
            passes.totals.log_likelihood += sum_of_logarithms(&scales);
        }
        if let Some(visit) = visit {
            let mut pairs = vec![[0.0; W]; k];
            for block in 0..data.weights.len() {
                checkpoint()?;
                let out = lanes.first_chunk_mut().expect("there are W lanes");
                dispatch(
                    #[inline(always)]
                    || passes.down(data.nodes(block), &mut pairs, out),
                );
                visit(block, &mut lanes[..k]);
            }
            for (i, count) in passes.totals.links.iter_mut().enumerate() {
                *count += pairs[i / k][i % k] * model.transition[i];
            }
        }
        Ok(passes.totals)
    }

    /// Sends a block's messages. Returns the number by which each belief was divided.
    #[inline(always)]
    fn up(&mut self, nodes: std::ops::Range<usize>, logs: &[Lane], lanes: &[Lane; W]) -> Lane {
        let mut likelihoods = [[0.0; W]; BLOCK];
        for (i, row) in likelihoods.iter_mut().enumerate() {
            for class in 0..W {
                row[class] = lanes[class][i];
            }
        }
        let mut scales = [1.0; BLOCK];
        for node in nodes.rev() {
            let (i, parent) = (node % BLOCK, self.parent[node] as usize);
            let belief = zip(self.rows[node], likelihoods[i], |a, b| a * b);
            let message = combine(&self.by_child, &belief);
            // Any divisor will do, and this one is ready before the message is.
            let mut scale = 0.0;
            for value in belief {
                scale += value;
            }
            let inverse = [1.0 / scale; W];
            let message = zip(message, inverse, |a, b| a * b);
            if any_below(&message, LEAST_MESSAGE)
                || self.forms[node] != Form::Plain
                || parent == node
            {
                self.up_in_logarithms(node, logs);
                continue;
            }
            scales[i] = scale;
            self.rows[node] = zip(belief, inverse, |a, b| a * b);
            self.multiply(parent, message);
        }
        scales
    }

    #[inline(always)]
    fn multiply(&mut self, node: usize, message: [f64; W]) {
        let product = zip(self.rows[node], message, |a, b| a * b);
        self.rows[node] = product;
        if any_below(&product, LEAST_PRODUCT) {
            self.spill_product(node);
        }
    }

    #[cold]
    fn spill_product(&mut self, node: usize) {
        let product = std::mem::replace(&mut self.rows[node], [1.0; W]);
        self.spill(node, product.map(ln));
    }

    fn spill(&mut self, node: usize, logs: [f64; W]) {
        self.forms[node] = Form::Spilled;
        let total = self.spilled.entry(node).or_insert([0.0; W]);
        *total = zip(*total, logs, |a, b| a + b);
    }

    #[cold]
    fn up_in_logarithms(&mut self, node: usize, logs: &[Lane]) {
        let parent = self.parent[node] as usize;
        let spilled = self.spilled.remove(&node).unwrap_or([0.0; W]);
        let mut log_belief = [f64::NEG_INFINITY; W];
        for (k, lane) in logs.iter().enumerate() {
            log_belief[k] = lane[node % BLOCK] + ln(self.rows[node][k]) + spilled[k];
            if parent == node {
                log_belief[k] += self.model.root_prior[k].ln();
            }
        }
        let top = log_belief.into_iter().fold(f64::MIN, larger);
        let log_belief = log_belief.map(|value| value - top);
        let belief = log_belief.map(exp);
        let scale: f64 = belief.iter().sum();
        self.totals.log_likelihood += top + scale.ln();
        self.rows[node] = belief.map(|value| value / scale);
        self.forms[node] = Form::Plain;
        if parent == node {
            return;
        }
        let message = combine(&self.by_child, &self.rows[node]);
        if any_below(&message, LEAST_MESSAGE) {
            self.rows[node] = log_belief.map(|value| value - scale.ln());
            self.forms[node] = Form::Logarithmic;
            self.spill(parent, self.log_message(node));
        } else {
            self.multiply(parent, message);
        }
    }

    fn log_message(&self, node: usize) -> [f64; W] {
        let mut message = [0.0; W];
        for (out, chances) in message.iter_mut().zip(&self.by_parent) {
            let terms = chances.iter().zip(&self.rows[node]);
            *out = log_sum_exp(terms.map(|(chance, belief)| chance.ln() + belief));
        }
        message
    }

    /// Turns a block's beliefs into posteriors. `pairs` lack their factor from the transition
    /// matrix, which is the same at every node.
    #[inline(always)]
    fn down(&mut self, nodes: std::ops::Range<usize>, pairs: &mut [[f64; W]], out: &mut [Lane; W]) {
        let mut ratios = [[0.0; W]; BLOCK];
        let mut beliefs = [[0.0; W]; BLOCK];
        for node in nodes.clone() {
            let parent = self.parent[node] as usize;
            if parent == node || self.forms[node] != Form::Plain {
                self.down_rarely(node);
                continue;
            }
            let belief = self.rows[node];
            let message = combine(&self.by_child, &belief);
            let ratio = zip(self.rows[parent], message, |a, b| a / b);
            self.rows[node] = zip(belief, combine(&self.by_parent, &ratio), |a, b| a * b);
            (ratios[node % BLOCK], beliefs[node % BLOCK]) = (ratio, belief);
        }
        for (from, pairs) in pairs.iter_mut().enumerate().take(W) {
            let mut total = *pairs;
            for (ratio, belief) in ratios.iter().zip(&beliefs) {
                total = zip(total, *belief, |total, value| total + ratio[from] * value);
            }
            *pairs = total;
        }
        for (i, row) in self.rows[nodes].iter().enumerate().take(BLOCK) {
            for class in 0..W {
                out[class][i] = row[class];
            }
        }
    }

    /// The downward step at a root, or at a node that is in logarithms.
    #[cold]
    fn down_rarely(&mut self, node: usize) {
        let (k, parent) = (self.model.n_classes(), self.parent[node] as usize);
        if parent == node {
            for (count, posterior) in self.totals.roots.iter_mut().zip(self.rows[node]) {
                *count += posterior;
            }
            return;
        }
        let message = self.log_message(node);
        let mut posterior = [0.0; W];
        for from in (0..k).filter(|&from| message[from].is_finite()) {
            let shares = zip(self.by_parent[from], self.rows[node], |chance, belief| {
                (chance.ln() + belief - message[from]).exp()
            });
            // Far outliers make logarithms so large that rounding shows in the sum.
            let gain = self.rows[parent][from] / shares.iter().sum::<f64>();
            for to in 0..k {
                self.totals.links[from * k + to] += gain * shares[to];
                posterior[to] += gain * shares[to];
            }
        }
        self.rows[node] = posterior;
    }
}
