//! Sequential binary classification of pairs of regions (sections 2 and 4 of the paper).

use std::hint::select_unpredictable;
use std::ops::AddAssign;

use super::graph::{Edge, Graph, Walk};
use super::partition::Partition;
use super::queue::Queue;
use super::sequence::{Merge, Merges, Sequence};
use crate::{Pixel, Result, pool};

/// A region with too many neighbours has them all judged again once it has grown by this factor.
const GROWTH: f64 = 1.1;
/// Steps between two looks at the cancel flag.
const CHECK_EVERY: usize = 1024;
/// Pairs that are judged together at the start.
pub(super) const BATCH: usize = 32;

/// A region model, a merging order and a merging criterion.
pub trait Operator {
    /// What is known of the border between two regions. Borders add up as regions merge.
    type Boundary: Copy + AddAssign;

    /// Up to this many neighbours are all judged again after every merge, so the order is exact.
    /// Beyond it, that could take quadratic time; a pair is then still judged afresh before it
    /// merges, and every pair is before merging stops.
    const EXACT_DEGREE: usize;

    /// Whether to keep each pair's decision until one of its regions changes. That pays if
    /// [`judge`](Self::judge) is slow, and is right if it depends on nothing but the pair.
    const REMEMBERS: bool = false;

    /// Whether and how soon a pair should merge.
    fn judge(&mut self, pair: Pair<Self::Boundary>) -> Decision;

    /// Adds the decision on each of `pairs` to `decisions`, for an operator that can do that faster.
    fn judge_all<'a>(
        &mut self,
        pairs: impl Iterator<Item = Pair<'a, Self::Boundary>>,
        decisions: &mut Vec<Decision>,
    ) where
        Self::Boundary: 'a,
    {
        decisions.extend(pairs.map(|pair| self.judge(pair)));
    }

    /// Makes the pair's first region the union of the two.
    fn absorb(&mut self, pair: Pair<Self::Boundary>);
}

/// Two adjacent regions.
#[derive(Debug, Clone, Copy)]
pub struct Pair<'a, B> {
    /// Their labels in the first partition. A union keeps the label of one of its parts.
    pub regions: [usize; 2],
    /// Their numbers of pixels.
    pub areas: [f64; 2],
    /// What lies between them.
    pub boundary: &'a B,
}

/// What an [`Operator`] thinks of a pair.
#[derive(Debug, Clone, Copy)]
pub struct Decision {
    /// The criterion: the logarithm of the posterior odds of merging (equation 7).
    pub log_odds: f64,
    /// The order: the lowest cost merges first.
    pub cost: f64,
}

impl Decision {
    /// The paper's operator: the largest odds go first.
    pub fn by_odds(log_odds: f64) -> Self {
        Self {
            log_odds,
            cost: -log_odds,
        }
    }
}

/// How far to merge.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Until {
    /// Until the criterion rejects every pair: enough for a filter.
    Rejection,
    /// Until then, or until this few regions are left. A [`LearnedMerger`](super::LearnedMerger)
    /// makes its early merges in any case, so it may leave fewer.
    Regions(usize),
    /// On to a single region, in the same order: needed for a tree.
    Root,
}

/// The leading bits of a key. Since the sieve only acts when no odds exceed 1, the two alternate.
#[derive(Clone, Copy)]
enum Verdict {
    Merge,
    Sieve,
    Reject,
}
const VERDICT_SHIFT: u32 = 62;

/// Merges regions of these `areas`; those under `sieve` pixels merge whatever their odds.
///
/// `edges` lists each adjacent pair once, with its boundary.
pub(super) fn merge<O: Operator>(
    operator: &mut O,
    areas: &[u32],
    edges: impl Iterator<Item = ([u32; 2], O::Boundary)>,
    sieve: usize,
    until: Until,
) -> Result<Merges> {
    let region = |&area| Region {
        area,
        judged_area: area,
    };
    let graph = Graph::new(areas.len(), edges);
    let engine = Engine {
        operator,
        queue: Queue::new(graph.edges.len()),
        memory: vec![Memory::default(); if O::REMEMBERS { graph.edges.len() } else { 0 }],
        graph,
        regions: areas.iter().map(region).collect(),
        sieve: sieve as f64,
        overdue: Vec::new(),
        changed: Vec::new(),
        decisions: Vec::new(),
    };
    engine.run(until)
}

/// Runs an operator of your own, whose boundaries are their lengths in pairs of pixels.
///
/// Regions under `sieve` pixels merge whatever their odds.
pub fn merge_with<O: Operator<Boundary = u32>>(
    operator: &mut O,
    partition: Partition,
    sieve: usize,
    until: Until,
) -> Result<Sequence> {
    let contacts = partition.contacts()?;
    let mut lengths = vec![0; contacts.ends.len()];
    for contact in contacts.of_crack {
        lengths[contact as usize] += 1;
    }
    let edges = contacts.ends.into_iter().zip(lengths);
    let merges = merge(operator, &partition.areas, edges, sieve, until)?;
    Ok(Sequence { partition, merges })
}

#[derive(Clone, Copy)]
struct Region {
    area: u32,
    /// The area when all its pairs were last judged.
    judged_area: u32,
}

#[inline(always)]
fn pair<'a, B>(graph: &'a Graph<B>, regions: &[Region], edge: usize) -> Pair<'a, B> {
    let Edge {
        ends: [a, b],
        boundary,
        ..
    } = &graph.edges[edge];
    let ends = [*a as usize, *b as usize];
    Pair {
        regions: ends,
        areas: ends.map(|region| f64::from(regions[region].area)),
        boundary,
    }
}

/// An edge's latest judgement.
#[derive(Clone, Copy, Default)]
struct Memory {
    /// The pair's area then, which any merge at either end raises.
    area: u32,
    key: u64,
    cost: f64,
}

/// A pair is queued again at once if its key falls. If the key rises, the old entry stays, and the
/// pair is judged again when that comes up; most pairs are gone by then.
struct Engine<'a, O: Operator> {
    operator: &'a mut O,
    graph: Graph<O::Boundary>,
    regions: Vec<Region>,
    queue: Queue,
    sieve: f64,
    /// Regions that have grown since all their pairs were judged.
    overdue: Vec<usize>,
    /// The edges to review next, and room for their decisions.
    changed: Vec<usize>,
    decisions: Vec<Decision>,
    /// For each edge, if the operator asks for it.
    memory: Vec<Memory>,
}

impl<O: Operator> Engine<'_, O> {
    fn run(mut self, until: Until) -> Result<Merges> {
        let edges = self.graph.edges.len();
        for first in (0..edges).step_by(BATCH) {
            pool::checkpoint()?;
            self.changed.extend(first..edges.min(first + BATCH));
            self.review();
        }
        let mut merges = Vec::with_capacity(self.regions.len());
        let mut accepted = None;
        let fewest = if let Until::Regions(fewest) = until {
            fewest
        } else {
            1
        };
        while self.regions.len() - merges.len() > fewest
            && let Some((queued, edge)) = self.next_in_queue()
        {
            let (key, cost) = match self.memory.get(edge) {
                Some(memory) if memory.area == self.area_of(edge) => (memory.key, memory.cost),
                _ => {
                    let decision = self.operator.judge(pair(&self.graph, &self.regions, edge));
                    (self.note(edge, decision), decision.cost)
                }
            };
            let stops = accepted.is_none() && key >> VERDICT_SHIFT == Verdict::Reject as u64;
            if key > queued {
                self.enqueue(edge, key);
            } else if stops && !self.overdue.is_empty() {
                self.enqueue(edge, key);
                while let Some(region) = self.overdue.pop() {
                    self.review_all(region);
                }
            } else if stops && until != Until::Root {
                break;
            } else {
                if stops {
                    accepted = Some(merges.len());
                }
                if merges.len() % CHECK_EVERY == 0 {
                    pool::checkpoint()?;
                }
                let regions = self.merge(edge).map(|region| region as u32);
                merges.push(Merge { regions, cost });
            }
        }
        let accepted = accepted.unwrap_or(merges.len());
        Ok(Merges {
            steps: merges,
            accepted,
        })
    }

    fn next_in_queue(&mut self) -> Option<(u64, usize)> {
        let edges = &self.graph.edges;
        let (key, edge) = self
            .queue
            .pop(|(key, edge)| edges[edge as usize].queued == key)?;
        Some((key, edge as usize))
    }

    fn area_of(&self, edge: usize) -> u32 {
        let [a, b] = self.graph.edges[edge].ends;
        self.regions[a as usize].area + self.regions[b as usize].area
    }

    /// Returns the key in the queue that a decision gives a pair.
    #[inline(always)]
    fn note(&mut self, edge: usize, decision: Decision) -> u64 {
        let areas = pair(&self.graph, &self.regions, edge).areas;
        let is_small = areas[0].min(areas[1]) < self.sieve;
        let otherwise = select_unpredictable(is_small, Verdict::Sieve, Verdict::Reject);
        let verdict = select_unpredictable(decision.log_odds > 0.0, Verdict::Merge, otherwise);
        let key = (verdict as u64) << VERDICT_SHIFT | decision.cost.key() >> (64 - VERDICT_SHIFT);
        let cost = decision.cost;
        if O::REMEMBERS {
            self.memory[edge] = Memory {
                area: self.area_of(edge),
                key,
                cost,
            };
        }
        key
    }

    #[inline]
    fn enqueue(&mut self, edge: usize, key: u64) {
        self.graph.edges[edge].queued = key;
        self.queue.push((key, edge as u32));
    }

    /// Judges the `changed` edges, and only then acts on any, so that the judgements can overlap.
    fn review(&mut self) {
        let pairs = self
            .changed
            .iter()
            .map(|&edge| pair(&self.graph, &self.regions, edge));
        self.operator.judge_all(pairs, &mut self.decisions);
        while let Some((edge, decision)) = self.changed.pop().zip(self.decisions.pop()) {
            let key = self.note(edge, decision);
            if key < self.graph.edges[edge].queued {
                self.enqueue(edge, key);
            }
        }
    }

    fn review_all(&mut self, region: usize) {
        self.changed.clear();
        let Region { area, judged_area } = &mut self.regions[region];
        if std::mem::replace(judged_area, *area) != *area {
            let mut walk = Walk::around(region);
            while let Some(edge) = self.graph.step(&mut walk) {
                self.changed.push(edge);
            }
            self.review();
        }
    }

    /// Merges the ends of `edge`, and returns the one that stays and the one that is gone.
    fn merge(&mut self, edge: usize) -> [usize; 2] {
        let Edge { ends, boundary, .. } = &self.graph.edges[edge];
        let [a, b] = ends.map(|end| end as usize);
        let regions @ [kept, gone] = if self.graph.degree(a) < self.graph.degree(b) {
            [b, a]
        } else {
            [a, b]
        };
        let areas = regions.map(|region| f64::from(self.regions[region].area));
        self.operator.absorb(Pair {
            regions,
            areas,
            boundary,
        });
        self.graph.contract(edge, regions, &mut self.changed);

        let before = self.regions[kept];
        self.regions[kept].area += self.regions[gone].area;
        let grown = areas[0] + areas[1] >= GROWTH * f64::from(before.judged_area);
        if grown || self.graph.degree(kept) <= O::EXACT_DEGREE {
            self.review_all(kept);
        } else {
            if before.area == before.judged_area {
                self.overdue.push(kept);
            }
            self.changed.reverse();
            self.review();
        }
        regions
    }
}
