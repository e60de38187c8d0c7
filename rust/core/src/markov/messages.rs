//! The messages of the two passes, as rows of `W` numbers, one for each class.
//!
//! Rows are plain numbers wherever that is exact. A product that nears underflow is moved into
//! logarithms, so that no class is lost before all evidence is in. A message can only be tiny if a
//! transition is, and then that node is handled in logarithms too.
//!
//! Classes that only pad a row have no likelihood, and get the messages of class 0, so they never
//! look like an underflow.

use std::array::from_fn;
use std::f64::consts::LN_2;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::lanes::{BLOCK, Fused, Lane, dispatch_fused, exp, larger, ln};
use super::model::Model;
use super::observations::Observations;
use super::passes::Totals;

/// With `exp` cut off at 1e-140, these two keep a message's relative error under 1e-15.
const LEAST_PRODUCT: f64 = 1e-100;
const LEAST_MESSAGE: f64 = 1e-25;

/// Where each node's children find its row.
///
/// A row is only needed between a node and its last child, so nodes take turns in a few slots,
/// which stay in the cache. Leaves share slot 0.
#[derive(Debug, Clone)]
pub(super) struct Slots {
    /// Each node's slot, and its parent's.
    pub links: Vec<[u32; 2]>,
    pub count: usize,
}

impl Slots {
    pub(super) fn new(parent: &[u32]) -> Self {
        let mut links = vec![[0; 2]; parent.len()];
        let (mut free, mut count) = (Vec::new(), 1);
        for (node, &up) in parent.iter().enumerate().rev() {
            let (own, up) = (links[node][0], up as usize);
            if own != 0 {
                free.push(own);
            }
            if up != node && links[up][0] == 0 {
                links[up][0] = free.pop().unwrap_or_else(|| {
                    count += 1;
                    count - 1
                });
            }
            links[node][1] = if up == node { 0 } else { links[up][0] };
        }
        Self {
            links,
            count: count as usize,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Plain,
    /// Part of the children's product is in `spilled`.
    Spilled,
    /// The belief is a logarithm.
    Logarithmic,
}

#[derive(Clone)]
#[repr(align(64))]
struct Aligned<T>(T);

pub(super) type Tile<const W: usize> = [[f64; W]; BLOCK];

pub(super) struct Messages<'a, const W: usize> {
    model: &'a Model,
    parent: &'a [u32],
    links: &'a [[u32; 2]],
    /// The product of a node's children's messages on the way up, and its posterior on the way down.
    /// A row that straddled two cache lines would reach the next node late.
    slots: Vec<Aligned<[f64; W]>>,
    /// One row per node, at any scale, in whole blocks.
    beliefs: &'a mut [[f64; W]],
    forms: Vec<Form>,
    spilled: FxHashMap<usize, [f64; W]>,
    /// The transition matrix by the parent's class, and by the child's.
    by_parent: Aligned<[[f64; W]; W]>,
    by_child: Aligned<[[f64; W]; W]>,
    /// A block's likelihoods on the way up, and its posteriors on the way down.
    tile: Aligned<Tile<W>>,
    /// A block's parents' posteriors, each divided by the child's message.
    ratios: Aligned<Tile<W>>,
    /// The link counts, without their factor from the transition matrix, which all nodes share.
    pairs: [[f64; W]; W],
    totals: Totals,
}

#[inline(always)]
fn zip<const W: usize>(mut a: [f64; W], b: [f64; W], f: impl Fn(f64, f64) -> f64) -> [f64; W] {
    for i in 0..W {
        a[i] = f(a[i], b[i]);
    }
    a
}

#[inline(always)]
fn add_scaled<const W: usize>(sum: &mut [f64; W], gain: f64, row: &[f64; W], fused: Fused) {
    for i in 0..W {
        sum[i] = fused.mul_add(gain, row[i], sum[i]);
    }
}

/// The sum of `rows`, each times its gain. Two running sums halve the wait along a chain.
#[inline(always)]
fn combine<const W: usize>(rows: &[[f64; W]; W], gains: &[f64; W], fused: Fused) -> [f64; W] {
    let (mut even, mut odd) = ([0.0; W], [0.0; W]);
    for i in 0..W / 2 {
        add_scaled(&mut even, gains[2 * i], &rows[2 * i], fused);
        add_scaled(&mut odd, gains[2 * i + 1], &rows[2 * i + 1], fused);
    }
    zip(even, odd, |a, b| a + b)
}

#[inline(always)]
fn any_below<const W: usize>(row: &[f64; W], least: f64) -> bool {
    let mut any = false;
    for &value in row {
        any |= value < least;
    }
    any
}

/// Both transpositions stay out of the dispatched kernels, where they would become slow gathers.
#[inline(never)]
pub(super) fn to_rows<const W: usize>(lanes: &[Lane], tile: &mut Tile<W>) {
    for (i, [even, odd]) in tile.as_chunks_mut().0.iter_mut().enumerate() {
        for (class, lane) in lanes[..W].iter().enumerate() {
            (even[class], odd[class]) = (lane[2 * i], lane[2 * i + 1]);
        }
    }
}

#[inline(never)]
fn to_lanes<const W: usize>(tile: &Tile<W>, lanes: &mut [Lane]) {
    for (pair, [even, odd]) in lanes[..W].as_chunks_mut().0.iter_mut().enumerate() {
        for (i, row) in tile.iter().enumerate() {
            (even[i], odd[i]) = (row[2 * pair], row[2 * pair + 1]);
        }
    }
}

impl<'a, const W: usize> Messages<'a, W> {
    pub(super) fn new(
        model: &'a Model,
        data: &'a Observations,
        beliefs: &'a mut [[f64; W]],
    ) -> Self {
        let k = model.n_classes();
        let entry = |from: usize, to: usize| match to < k {
            true => model.transition[if from < k { from * k + to } else { to }],
            false => 0.0,
        };
        beliefs[data.len()..data.len().next_multiple_of(BLOCK)].fill([0.0; W]);
        Self {
            model,
            parent: &data.parent,
            links: &data.slots().links,
            slots: vec![Aligned([1.0; W]); data.slots().count],
            beliefs,
            forms: vec![Form::Plain; data.len()],
            spilled: FxHashMap::default(),
            by_parent: Aligned(from_fn(|from| from_fn(|to| entry(from, to)))),
            by_child: Aligned(from_fn(|to| from_fn(|from| entry(from, to)))),
            tile: Aligned([[0.0; W]; BLOCK]),
            ratios: Aligned([[0.0; W]; BLOCK]),
            pairs: [[0.0; W]; W],
            totals: Totals {
                log_likelihood: 0.0,
                roots: vec![0.0; k],
                links: vec![0.0; k * k],
            },
        }
    }

    pub(super) fn into_totals(mut self) -> Totals {
        let k = self.model.n_classes();
        for (i, count) in self.totals.links.iter_mut().enumerate() {
            *count += self.pairs[i / k][i % k] * self.model.transition[i];
        }
        self.totals
    }

    /// Sends a block's messages. `likelihoods`, and their `logs`, lack factors whose logarithms sum
    /// to `log_scale`.
    pub(super) fn up(
        &mut self,
        nodes: Range<usize>,
        log_scale: f64,
        logs: &[Lane],
        likelihoods: &[Lane],
    ) {
        to_rows(likelihoods, &mut self.tile.0);
        let doublings: i64 = dispatch_fused(
            #[inline(always)]
            |fused| {
                let mut doublings = 0;
                for node in nodes.rev() {
                    doublings += self.send(node, logs, fused);
                }
                doublings
            },
        );
        self.totals.log_likelihood += log_scale - doublings as f64 * LN_2;
    }

    /// Returns the power of two by which the message was multiplied.
    #[inline(always)]
    fn send(&mut self, node: usize, logs: &[Lane], fused: Fused) -> i64 {
        let [own, above] = self.links[node];
        let product = self.slots[own as usize].0;
        let belief = zip(product, self.tile.0[node % BLOCK], |a, b| a * b);
        self.beliefs[node] = belief;
        let mut halves = [-0.0; 2];
        for &pair in belief.as_chunks().0 {
            halves = zip(halves, pair, |a, b| a + b);
        }
        // A power of two brings the belief's sum just under 1, with no division or logarithm.
        let power = 1022 - ((halves[0] + halves[1]).to_bits() >> 52) as i64;
        let gain = [f64::from_bits(((1023 + power) as u64) << 52); W];
        let message = zip(combine(&self.by_child.0, &belief, fused), gain, |a, b| {
            a * b
        });
        if any_below(&message, LEAST_MESSAGE) | (self.forms[node] != Form::Plain) | (above == 0) {
            self.send_carefully(node, logs);
            return 0;
        }
        self.slots[own as usize].0 = [1.0; W];
        self.deliver(node, above, message);
        power
    }

    #[inline(always)]
    fn deliver(&mut self, node: usize, above: u32, message: [f64; W]) {
        let product = &mut self.slots[above as usize].0;
        *product = zip(*product, message, |a, b| a * b);
        if any_below(product, LEAST_PRODUCT) {
            self.spill_product(node, above);
        }
    }

    #[cold]
    fn spill_product(&mut self, child: usize, slot: u32) {
        let product = std::mem::replace(&mut self.slots[slot as usize].0, [1.0; W]);
        self.spill(self.parent[child] as usize, product.map(ln));
    }

    fn spill(&mut self, node: usize, logs: [f64; W]) {
        self.forms[node] = Form::Spilled;
        let total = self.spilled.entry(node).or_insert([0.0; W]);
        *total = zip(*total, logs, |a, b| a + b);
    }

    /// The upward step at a root, or where plain numbers could underflow.
    #[cold]
    fn send_carefully(&mut self, node: usize, logs: &[Lane]) {
        let [own, above] = self.links[node];
        let product = std::mem::replace(&mut self.slots[own as usize].0, [1.0; W]);
        let spilled = self.spilled.remove(&node).unwrap_or([0.0; W]);
        let mut log_belief = [f64::NEG_INFINITY; W];
        for (k, lane) in logs.iter().enumerate() {
            log_belief[k] = lane[node % BLOCK] + ln(product[k]) + spilled[k];
            if above == 0 {
                log_belief[k] += self.model.root_prior[k].ln();
            }
        }
        let top = log_belief.into_iter().fold(f64::MIN, larger);
        let log_belief = log_belief.map(|value| value - top);
        let belief = log_belief.map(|value| exp(value, Fused(false)));
        let scale: f64 = belief.iter().sum();
        self.totals.log_likelihood += top + scale.ln();
        self.beliefs[node] = belief.map(|value| value / scale);
        self.forms[node] = Form::Plain;
        if above == 0 {
            return;
        }
        let message = combine(&self.by_child.0, &self.beliefs[node], Fused(false));
        if any_below(&message, LEAST_MESSAGE) {
            self.beliefs[node] = log_belief.map(|value| value - scale.ln());
            self.forms[node] = Form::Logarithmic;
            self.spill(self.parent[node] as usize, self.log_message(node));
        } else {
            self.deliver(node, above, message);
        }
    }

    fn log_message(&self, node: usize) -> [f64; W] {
        self.by_parent.0.map(|chances| {
            let terms = zip(chances, self.beliefs[node], |chance, v| chance.ln() + v);
            let top = terms.into_iter().fold(f64::MIN, larger);
            top + terms.iter().map(|v| (v - top).exp()).sum::<f64>().ln()
        })
    }

    /// Writes a block's posteriors.
    pub(super) fn down(&mut self, nodes: Range<usize>, out: &mut [Lane]) {
        let block = nodes.start / BLOCK;
        dispatch_fused(
            #[inline(always)]
            |fused| {
                // The divisions wait for no parent, so they are done first.
                let beliefs: &Tile<W> = &self.beliefs.as_chunks().0[block];
                for (message, belief) in self.ratios.0.iter_mut().zip(beliefs) {
                    *message = combine(&self.by_child.0, belief, fused);
                }
                for message in self.ratios.0.as_flattened_mut() {
                    *message = 1.0 / *message;
                }
                self.ratios.0[nodes.len()..].fill([0.0; W]);
                for node in nodes {
                    self.receive(node, fused);
                }
                self.count_pairs(block, fused);
            },
        );
        to_lanes(&self.tile.0, out);
    }

    #[inline(always)]
    fn receive(&mut self, node: usize, fused: Fused) {
        let (i, [own, above]) = (node % BLOCK, self.links[node]);
        if (above == 0) | (self.forms[node] != Form::Plain) {
            return self.receive_carefully(node);
        }
        let ratio = zip(self.slots[above as usize].0, self.ratios.0[i], |a, b| a * b);
        self.ratios.0[i] = ratio;
        let from_above = combine(&self.by_parent.0, &ratio, fused);
        let posterior = zip(self.beliefs[node], from_above, |a, b| a * b);
        (self.slots[own as usize].0, self.tile.0[i]) = (posterior, posterior);
    }

    #[inline(always)]
    fn count_pairs(&mut self, block: usize, fused: Fused) {
        let beliefs: &Tile<W> = &self.beliefs.as_chunks().0[block];
        for from in 0..self.model.n_classes().min(W) {
            // Four running sums don't wait for each other.
            let [mut a, mut b, mut c, mut d] = [[0.0; W]; 4];
            for i in 0..BLOCK / 4 {
                for (sum, i) in [
                    (&mut a, i),
                    (&mut b, i + 32),
                    (&mut c, i + 64),
                    (&mut d, i + 96),
                ] {
                    add_scaled(sum, self.ratios.0[i][from], &beliefs[i], fused);
                }
            }
            for sum in [a, b, c, d] {
                self.pairs[from] = zip(self.pairs[from], sum, |a, b| a + b);
            }
        }
    }

    /// The downward step at a root, or at a node that is in logarithms.
    #[cold]
    fn receive_carefully(&mut self, node: usize) {
        let (k, [own, above]) = (self.model.n_classes(), self.links[node]);
        let mut posterior = [0.0; W];
        if above == 0 {
            posterior = self.beliefs[node];
            (self.totals.roots.iter_mut().zip(posterior)).for_each(|(count, p)| *count += p);
        } else {
            let message = self.log_message(node);
            for from in (0..k).filter(|&from| message[from].is_finite()) {
                let shares = zip(self.by_parent.0[from], self.beliefs[node], |chance, v| {
                    (chance.ln() + v - message[from]).exp()
                });
                // Far outliers make logarithms so large that rounding shows in the sum.
                let gain = self.slots[above as usize].0[from] / shares.iter().sum::<f64>();
                for to in 0..k {
                    self.totals.links[from * k + to] += gain * shares[to];
                    posterior[to] += gain * shares[to];
                }
            }
        }
        (self.slots[own as usize].0, self.tile.0[node % BLOCK]) = (posterior, posterior);
        // This link is counted, so `count_pairs` must find nothing here.
        (self.beliefs[node], self.ratios.0[node % BLOCK]) = ([0.0; W], [0.0; W]);
    }
}
