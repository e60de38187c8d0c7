//! An image's pixels as patches.
//!
//! Each tile also takes the first plane of the tiles after it. So every edge lies within some patch,
//! and the anchors are the pixels of those shared planes.

use std::array::from_fn;

use ndarray::ArrayViewMut3;

use super::detours::{Detours, Planes, missing};
use super::twins::Twins;
use super::{ABSENT, Edges, INNER, Patch, Solved, join};
use crate::build::domain::Domain;
use crate::build::tiling::{Tile, Tiling};
use crate::pool::{SERIAL_PIXELS, map_with};
use crate::simd::dispatch;
use crate::{Grid, Hierarchy, Key, Result};

const PLANE_PIXELS: usize = 1 << 14;
const VOLUME_PIXELS: usize = SERIAL_PIXELS;

/// The weights of an image's graph, a run of pixels at a time.
pub(in crate::build) trait Weights<K>: Sync {
    /// Fills in the weight of the edge from pixel `from + i` to pixel `to + i`, where `from < to`.
    /// No weight is the type's maximum.
    fn edges(&self, from: usize, to: usize, weights: &mut [K]);

    /// Fills in the [own weights](Patch::own) of the pixels from `start`, if they are not zero.
    fn own(&self, _start: usize, _weights: &mut [K]) {}
}

/// The single-linkage tree of an image, whose edges join pixels that differ along at most
/// `connectivity` axes.
pub(in crate::build) fn link_pixels<K: Key>(
    weights: &dyn Weights<K>,
    domain: &Domain,
    grid: Grid,
    connectivity: usize,
) -> Result<Hierarchy<K>> {
    let plane = if grid.size() <= SERIAL_PIXELS {
        SERIAL_PIXELS
    } else {
        PLANE_PIXELS
    };
    let tiling = Tiling::with_budgets(&grid, plane, VOLUME_PIXELS);
    let mut steps = tiling.grid.steps();
    steps.retain(|step| step.iter().filter(|&&d| d != 0).count() <= connectivity);
    let lattice = Lattice {
        weights,
        domain,
        detours: Detours::new(&steps),
        seams: Seams::new(&tiling),
    };

    let mut node_map = vec![0; grid.size()];
    let patches = map_with(
        tiling.split(&mut node_map),
        Workspace::default,
        |space, (tile, map)| lattice.solve(space, tile, map),
    )?;
    let patches = patches.into_iter().collect::<Result<_>>()?;
    let maps = tiling
        .split(&mut node_map)
        .into_iter()
        .map(|(_, map)| map)
        .collect();
    Ok(join(patches, maps, lattice.seams.first[3])?.into_hierarchy(node_map, grid, domain))
}

/// Numbers the pixels of the shared planes. Where planes cross, the first axis counts.
struct Seams {
    period: [usize; 3],
    /// For each axis, the extents of the stack of its shared planes.
    stacks: [[usize; 3]; 3],
    /// The first number of each stack, and the total.
    first: [usize; 4],
}

impl Seams {
    fn new(tiling: &Tiling) -> Self {
        let (period, mut stacks, mut first) = (tiling.size, [tiling.grid.extents(); 3], [0; 4]);
        for (axis, stack) in stacks.iter_mut().enumerate() {
            stack[axis] = (stack[axis] - 1) / period[axis];
            first[axis + 1] = first[axis] + stack.iter().product::<usize>();
        }
        Self {
            period,
            stacks,
            first,
        }
    }

    /// The number of the pixel at `place`, if it lies on a shared plane across `axis`.
    fn number(&self, axis: usize, mut place: [usize; 3]) -> Option<u32> {
        (place[axis] > 0 && place[axis].is_multiple_of(self.period[axis])).then(|| {
            place[axis] = place[axis] / self.period[axis] - 1;
            let [_, height, width] = self.stacks[axis];
            (self.first[axis] + (place[0] * height + place[1]) * width + place[2]) as u32
        })
    }

    fn mark_row(&self, [z, y, x]: [usize; 3], roles: &mut [u32]) {
        if let Some(first) = (0..2).find_map(|axis| self.number(axis, [z, y, x])) {
            roles
                .iter_mut()
                .zip(first..)
                .for_each(|(role, number)| *role = number);
        } else {
            for end in [0, roles.len() - 1] {
                roles[end] = self.number(2, [z, y, x + end]).unwrap_or(INNER);
            }
        }
    }
}

#[derive(Default)]
struct Workspace<K> {
    patch: Patch<K>,
    planes: Planes<K>,
    twins: Twins<K>,
    kept: Vec<bool>,
}

struct Lattice<'a, K> {
    weights: &'a dyn Weights<K>,
    domain: &'a Domain,
    detours: Detours,
    seams: Seams,
}

impl<K: Key> Lattice<'_, K> {
    fn solve(
        &self,
        space: &mut Workspace<K>,
        mut tile: Tile,
        mut map: ArrayViewMut3<u32>,
    ) -> Result<Solved<K>> {
        tile.extents =
            from_fn(|axis| (tile.extents[axis] + 1).min(tile.image[axis] - tile.origin[axis]));
        let starts: Vec<usize> = tile.row_starts().collect();
        self.load_vertices(&mut space.patch, &tile, &starts);
        self.weigh(space, tile.extents, &starts);
        self.load_edges(space);
        let patch = &mut space.patch;
        let solved = patch.solve()?;
        let [_, height, width] = tile.extents;
        for (z, mut plane) in map.outer_iter_mut().enumerate() {
            for (y, row) in plane.outer_iter_mut().enumerate() {
                let row = row.into_slice().expect("rows are contiguous");
                row.copy_from_slice(&patch.labels[(z * height + y) * width..][..row.len()]);
            }
        }
        Ok(solved)
    }

    fn load_vertices(&self, patch: &mut Patch<K>, tile: &Tile, starts: &[usize]) {
        let ([z, y, x], [_, height, width]) = (tile.origin, tile.extents);
        patch.role.clear();
        patch.role.resize(tile.size(), INNER);
        patch.own.resize(tile.size(), K::default());
        let rows = patch
            .role
            .chunks_exact_mut(width)
            .zip(patch.own.chunks_exact_mut(width));
        for (row, ((roles, own), &start)) in rows.zip(starts).enumerate() {
            self.weights.own(start, own);
            self.seams
                .mark_row([z + row / height, y + row % height, x], roles);
            if let Some(flags) = self.domain.flags() {
                for (role, &ok) in roles.iter_mut().zip(&flags[start..]) {
                    *role = if ok { *role } else { ABSENT };
                }
            }
        }
    }

    fn weigh(&self, space: &mut Workspace<K>, extents: [usize; 3], starts: &[usize]) {
        let [depth, height, width] = extents;
        space.planes.reset(&self.detours.steps, extents);
        for (kind, &[dz, dy, dx]) in self.detours.steps.iter().enumerate() {
            let (from_x, to_x, len) = (
                usize::from(dx < 0),
                usize::from(dx > 0),
                width - dx.unsigned_abs(),
            );
            if len == 0 {
                continue;
            }
            let plane = space.planes.plane(kind);
            for z in 0..depth - dz as usize {
                for y in usize::from(dy < 0)..height - usize::from(dy > 0) {
                    let row = z * height + y;
                    let other_row = (row + dz as usize * height).wrapping_add_signed(dy);
                    let (from, to) = (starts[row] + from_x, starts[other_row] + to_x);
                    let weights = &mut plane[row * width + from_x..][..len];
                    self.weights.edges(from, to, weights);
                    if let Some(flags) = self.domain.flags() {
                        for ((weight, &one), &other) in
                            weights.iter_mut().zip(&flags[from..]).zip(&flags[to..])
                        {
                            *weight = if one & other { *weight } else { missing() };
                        }
                    }
                }
            }
        }
    }

    fn load_edges(&self, space: &mut Workspace<K>) {
        let Workspace {
            patch,
            planes,
            twins,
            kept,
        } = space;
        let Patch {
            edges,
            deputies,
            role,
            ..
        } = patch;
        twins.appoint(planes, &self.detours.steps, role, deputies);
        edges.clear();
        for (kind, &step) in self.detours.steps.iter().enumerate() {
            self.detours.keep(kind, planes, kept);
            let offset = planes.offset(step) as usize;
            let others = deputies.get(offset..).unwrap_or_default();
            dispatch(
                #[inline(always)]
                || {
                    for (is_kept, (one, other)) in kept.iter_mut().zip(deputies.iter().zip(others))
                    {
                        *is_kept &= one != other;
                    }
                },
            );
            add_edges(edges, kept, planes.plane(kind), offset as u32);
        }
        if !deputies.is_empty() {
            for end in edges.ends.as_flattened_mut() {
                *end = deputies[*end as usize];
            }
            add_edges(
                edges,
                &twins.is_deputy[..deputies.len()],
                &twins.lightest,
                0,
            );
        }
    }
}

/// Adds an edge from each pixel that is `kept` to the one `offset` after it.
fn add_edges<K: Key>(edges: &mut Edges<K>, kept: &[bool], weights: &[K], offset: u32) {
    const RUN: usize = 32;
    let first = edges.ends.len();
    let count = kept.iter().map(|&is_kept| u32::from(is_kept)).sum::<u32>() as usize;
    edges.ends.resize(first + count + 1, [0; 2]);
    let (ends, mut slot) = (&mut edges.ends[first..], 0);
    for (run, start) in kept.chunks(RUN).zip((0u32..).step_by(RUN)) {
        if run != [false; RUN] {
            for (&is_kept, from) in run.iter().zip(start..) {
                ends[slot] = [from, from.wrapping_add(offset)];
                slot += usize::from(is_kept);
            }
        }
    }
    let weight = |&[from, _]: &[u32; 2]| weights[from as usize];
    edges.weight.extend(ends[..count].iter().map(weight));
    edges.ends.pop();
}
