//! Dropping edges before they are sorted.
//!
//! The heaviest edge of a cycle joins nothing that the others have not joined already. On a lattice,
//! a test of the shortest cycles runs on whole vectors, and removes most of those edges.

use std::array::from_fn;

use crate::Key;
use crate::simd::dispatch;

pub(super) type Step = [isize; 3];

/// A path between the ends of an edge: for each leg, its kind of step and where that edge starts.
type Detour = Vec<(usize, Step)>;

/// The steps to the neighbours that come later in raster order, and the shortest ways around each.
pub(super) struct Detours {
    pub steps: Vec<Step>,
    around: Vec<Vec<Detour>>,
}

impl Detours {
    /// `all` has the steps to every neighbour.
    pub fn new(all: &[Step]) -> Self {
        let steps: Vec<Step> = all.iter().copied().filter(|&step| step > [0; 3]).collect();
        let minus = |one: Step, other: Step| -> Step { from_fn(|axis| one[axis] - other[axis]) };
        let leg = |from: Step, to: Step| {
            let (from, to) = (from.min(to), from.max(to));
            Some((
                steps.iter().position(|&step| step == minus(to, from))?,
                from,
            ))
        };
        let path = |stops: &[Step]| {
            stops
                .windows(2)
                .map(|ends| leg(ends[0], ends[1]))
                .collect::<Option<Detour>>()
        };
        let around = |&step: &Step| {
            let triangles: Vec<_> = all
                .iter()
                .filter_map(|&via| path(&[[0; 3], via, step]))
                .collect();
            if !triangles.is_empty() {
                return triangles;
            }
            let sideways = all
                .iter()
                .filter(|&&via| via != step && minus([0; 3], via) != step);
            sideways
                .filter_map(|&via| path(&[[0; 3], via, minus(step, minus([0; 3], via)), step]))
                .collect()
        };
        Self {
            around: steps.iter().map(around).collect(),
            steps,
        }
    }

    /// Tells which edges of one kind are present and have no lighter detour.
    pub fn keep<K: Key>(&self, kind: usize, planes: &Planes<K>, kept: &mut Vec<bool>) {
        let weights = planes.shifted(kind, [0; 3]);
        kept.resize(weights.len(), false);
        dispatch(
            #[inline(always)]
            || {
                kept.iter_mut()
                    .zip(weights)
                    .for_each(|(is_kept, &weight)| *is_kept = weight != missing())
            },
        );
        for detour in &self.around[kind] {
            // Equal weights are ordered by kind and place, so no cycle loses all its edges.
            let leg = |index: usize| {
                let (other, start) = detour[index];
                (
                    planes.shifted(other, start),
                    (other, start) < (kind, [0; 3]),
                )
            };
            match detour.len() {
                2 => strike::<K, 2>(kept, weights, from_fn(leg)),
                _ => strike::<K, 3>(kept, weights, from_fn(leg)),
            }
        }
    }
}

fn strike<K: Key, const LEGS: usize>(kept: &mut [bool], weights: &[K], legs: [(&[K], bool); LEGS]) {
    dispatch(
        #[inline(always)]
        move || {
            let len = kept.len();
            let (weights, mut legs) = (&weights[..len], legs);
            legs.iter_mut().for_each(|(leg, _)| *leg = &leg[..len]);
            for index in 0..len {
                let (weight, mut is_lighter) = (weights[index], true);
                for (leg, wins_ties) in legs {
                    is_lighter &= (leg[index] < weight) | (wins_ties & (leg[index] == weight));
                }
                kept[index] &= !is_lighter;
            }
        },
    );
}

/// The weight that stands for no edge.
#[inline(always)]
pub(super) fn missing<K: Key>() -> K {
    !K::default()
}

/// For each kind of step, the weight of the edge that starts at each pixel of a patch.
#[derive(Default)]
pub(super) struct Planes<K> {
    /// The planes in turn, between margins that detours may reach into.
    weights: Vec<K>,
    extents: [usize; 3],
    margin: usize,
}

impl<K: Key> Planes<K> {
    /// Starts again, with no edge.
    pub fn reset(&mut self, steps: &[Step], extents: [usize; 3]) {
        self.extents = extents;
        self.margin = steps
            .iter()
            .map(|&step| self.offset(step).unsigned_abs())
            .fold(0, usize::max);
        self.weights.clear();
        self.weights.resize(self.start(steps.len()), missing());
    }

    pub fn offset(&self, step: Step) -> isize {
        crate::grid::offset(step, self.extents)
    }

    pub fn plane(&mut self, kind: usize) -> &mut [K] {
        let (start, len) = (self.start(kind), self.len());
        &mut self.weights[start..][..len]
    }

    pub fn shifted(&self, kind: usize, step: Step) -> &[K] {
        &self.weights[self.start(kind).wrapping_add_signed(self.offset(step))..][..self.len()]
    }

    fn start(&self, kind: usize) -> usize {
        self.margin + kind * (self.len() + self.margin)
    }

    fn len(&self) -> usize {
        self.extents.iter().product()
    }
}
