//! Pixels that need no turn in Kruskal's algorithm.
//!
//! Two neighbours are *twins* if their edge is the lightest at both. They join before either joins
//! anything else, so the first of a line of twins, their *deputy*, can take all their edges.

use super::INNER;
use super::detours::{Planes, Step, missing};
use crate::Key;
use crate::simd::dispatch;

/// A pair of twins saves nothing, since their node still takes a turn. So it takes this share to gain.
const LEAST_TWINS: f32 = 0.4;

#[derive(Default)]
pub(super) struct Twins<K> {
    /// By pixel, the weight of its lightest edge; missing at an anchor, which has others elsewhere.
    pub lightest: Vec<K>,
    /// By pixel, whether it stands for others.
    pub is_deputy: Vec<bool>,
}

impl<K: Key> Twins<K> {
    /// Gives each pixel its deputy, which may be itself. Leaves `deputies` empty if that wouldn't pay.
    pub fn appoint(
        &mut self,
        planes: &Planes<K>,
        steps: &[Step],
        roles: &[u32],
        deputies: &mut Vec<u32>,
    ) {
        let len = roles.len();
        self.lightest.clear();
        self.lightest.resize(len, missing());
        deputies.clear();
        deputies.extend(0..len as u32);
        let (lightest, twins) = (&mut self.lightest[..len], &mut deputies[..len]);
        let count: u32 = dispatch(
            #[inline(always)]
            || {
                for (kind, step) in steps.iter().enumerate() {
                    for start in [[0; 3], step.map(|delta| -delta)] {
                        for (least, &weight) in lightest.iter_mut().zip(planes.shifted(kind, start))
                        {
                            *least = weight.min(*least);
                        }
                    }
                }
                for (least, &role) in lightest.iter_mut().zip(roles) {
                    *least = if role == INNER { *least } else { missing() };
                }
                for (kind, &step) in steps.iter().enumerate() {
                    let offset = (planes.offset(step) as usize).min(len);
                    let ends = lightest.iter().zip(&lightest[offset..]);
                    let edges = ends.zip(planes.shifted(kind, [0; 3])).enumerate();
                    for (twin, (from, ((&one, &other), &weight))) in
                        twins[offset..].iter_mut().zip(edges)
                    {
                        let are_twins = (one == weight) & (other == weight) & (weight != missing());
                        *twin = if are_twins { from as u32 } else { *twin };
                    }
                }
                let is_other = |(pixel, &twin): (usize, &u32)| u32::from(twin != pixel as u32);
                twins.iter().enumerate().map(is_other).sum()
            },
        );
        if (count as f32) < LEAST_TWINS * len as f32 {
            return deputies.clear();
        }
        self.is_deputy.resize(len, false);
        let is_deputy = &mut self.is_deputy[..len];
        for pixel in 0..len {
            let deputy = twins[twins[pixel] as usize];
            twins[pixel] = deputy;
            is_deputy[deputy as usize] = true;
            is_deputy[pixel] = false;
        }
    }
}
