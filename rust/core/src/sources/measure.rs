//! What is measured on the pixels of each source.

use std::hint::black_box;

use rayon::prelude::*;

use super::exposure::Exposure;
use super::field::Field;
use super::kron::{Ellipse, View};
use super::peaks::Candidate;
use super::profile::Profile;
use super::scales::{SCALES, Scales};
use super::strip::{LANES, Lanes, Strip, Sum};
use super::{Detection, Source};
use crate::raster::{Run, for_each_contact, runs};
use crate::simd::dispatch;
use crate::{Result, pool};

/// By scale, the significance below which a pixel would add only noise to the moments.
const ISOPHOTES: [f32; SCALES] = [2.0, 1.0, 0.0, 0.0];

/// In squared deviations of the stars' filter: the top of a star covers about 4.5.
const BROAD_TOP: f64 = 10.0;
/// The top of a source is where it has more than this share of its peak.
const TOP: f32 = 0.7;

/// In the moments, a pixel counts for at most this many times the profile.
const MOST_LIGHT: f32 = 2.0;

/// A source's place and score, before it has any pixels.
pub(super) fn locate(candidate: &Candidate, scales: &Scales) -> Source {
    Source {
        position: candidate.position.map(f64::from),
        position_error: [[1.0, 0.0], [0.0, 1.0]]
            .map(|axis| position_error(candidate, axis, scales)),
        score: (2.0 * candidate.rarity).sqrt(),
        ..Source::default()
    }
}

/// A peak moves by the slope of the noise over its own curvature.
fn position_error(source: &Candidate, axis: [f32; 2], scales: &Scales) -> f64 {
    let (width, own) = (
        scales.width(source.scale),
        (source.z - source.pedestal).max(1.0),
    );
    let at = |side: f32| {
        let point = [0, 1].map(|k| source.position[k] + side * width * axis[k]);
        scales.near(source.scale, source.seed, point)
    };
    let bend = (2.0 * at(0.0) - at(-1.0) - at(1.0)).clamp(0.05 * own, own);
    // The slope's deviation is 0.71 / width, and `bend` is about 0.89 * width^2 times the curvature.
    f64::from(0.63 * width / bend)
}

/// Measures the located `sources`, whose pixels `segmentation` numbers from 1. Without `profiles`,
/// they keep their positions and get no parents.
pub(super) fn describe(
    field: Field,
    mut sources: Vec<Source>,
    chosen: &[Candidate],
    profiles: Option<&[Profile]>,
    segmentation: Vec<i32>,
) -> Result<Detection> {
    let runs = runs(&segmentation, field.exposure.image.width, |label| label > 0);
    for_each_contact(&runs, |touching| {
        let [a, b] = touching.map(|run| runs[run].value as usize - 1);
        for pair in [[a, b], [b, a]].into_iter().filter(|_| a != b) {
            sources[pair[0]].blended = true;
            if let Some(profiles) = profiles {
                adopt(&mut sources[pair[0]].parent, pair, profiles);
            }
        }
    });
    // In the order of their first pixels, neighbours find each other's pixels in the cache.
    let mut segments = Vec::with_capacity(sources.len());
    let mut slots = vec![None; sources.len()];
    for run in runs {
        let index = run.value as usize - 1;
        let slot = *slots[index].get_or_insert_with(|| {
            segments.push(Segment {
                index,
                candidate: &chosen[index],
                profile: profiles.map(|profiles| &profiles[index]),
                runs: Vec::new(),
            });
            segments.len() - 1
        });
        segments[slot].runs.push(run);
    }
    let measured: Vec<Source> = segments
        .par_iter()
        .map(|segment| {
            let mut source = sources[segment.index].clone();
            dispatch(
                #[inline(always)]
                || segment.measure(&mut source, &field, &segmentation),
            );
            pool::checkpoint().map(|()| source)
        })
        .collect::<Result<_>>()?;
    for (segment, source) in segments.iter().zip(measured) {
        sources[segment.index] = source;
    }
    let exposure = &field.exposure;
    let unit = exposure.unit;
    Ok(Detection {
        sources,
        segmentation,
        unit,
        sky: exposure.offset + unit * f64::from(field.sky),
        noise: unit * f64::from(field.pixel_sigma),
        correlation: f64::from(field.correlation()),
        fwhm: f64::from(field.fwhm),
        residual: field.exposure.image.values,
    })
}

/// Of the greater sources that touch a source and whose light reaches it, the brightest there is
/// its parent.
fn adopt(parent: &mut Option<usize>, [child, other]: [usize; 2], profiles: &[Profile]) {
    let at = profiles[child].centre;
    let brighter =
        parent.is_none_or(|known| profiles[other].dimness(at) < profiles[known].dimness(at));
    if brighter && profiles[other].fading(at) < 1.0 && profiles[other].exceeds(&profiles[child]) {
        *parent = Some(other);
    }
}

/// A source and its pixels.
struct Segment<'a> {
    index: usize,
    candidate: &'a Candidate,
    profile: Option<&'a Profile>,
    runs: Vec<Run<i32>>,
}

impl Segment<'_> {
    #[inline(always)]
    fn measure(&self, source: &mut Source, field: &Field, segmentation: &[i32]) {
        let image = &field.exposure.image;
        let view = View {
            image,
            segmentation,
            label: self.index as i32 + 1,
        };
        for run in &self.runs {
            // Rows lie far apart in memory. In this short loop, the waits for them overlap.
            for x in [run.columns.start, run.columns.end - 1] {
                let at = run.y * image.width + x;
                black_box((
                    image.values[at],
                    field.scales.smooth.values[at],
                    segmentation[at],
                ));
            }
            source.area += run.columns.len() as u32;
            source.on_edge |= run.y == 0
                || run.y + 1 == image.height
                || run.columns.start == 0
                || run.columns.end == image.width;
        }
        source.near_invalid = field.exposure.valid < image.values.len()
            && self
                .runs
                .iter()
                .any(|run| touches_invalid(run, &field.exposure));
        self.sum_pixels(source, field);

        let Light {
            moments,
            top,
            top_area,
        } = self.light(&field.scales);
        // The light was seen through the stars' filter, which widened it.
        let blur = f64::from(field.scales.sigma).powi(2);
        let [_, y, x, yy, xx, xy] = moments.map(|sum| sum / moments[0].max(f64::MIN_POSITIVE));
        source.moments = [yy - y * y - blur, xx - x * x - blur, xy - x * y];
        // A broad top, such as a saturated star's, has its highest point anywhere.
        if self.profile.is_some() && self.candidate.z > 10.0 && top_area > BROAD_TOP * blur {
            let centre = [0, 1].map(|axis| source.position[axis] + top[axis + 1] / top[0]);
            let [y, x] = centre.map(|at| (at + 0.5) as usize);
            if segmentation[y * image.width + x] == view.label {
                source.position = centre;
            }
        }

        let shape = Ellipse::of_moments(source.position, source.moments);
        let aperture = view.aperture(shape, f64::from(field.fwhm));
        let contents = view.contents(aperture);
        let excess = source.variance - f64::from(source.area) * source.sky_variance;
        (source.axes, source.angle) = (shape.axes, shape.angle);
        source.kron_aperture = aperture.axes[0];
        source.kron_flux = contents.flux;
        source.kron_variance = contents.area * source.sky_variance + excess.max(0.0);
    }

    #[inline(always)]
    fn sum_pixels(&self, source: &mut Source, field: &Field) {
        let image = &field.exposure.image;
        let [mut flux, mut variance, mut precision] = [Sum::default(); 3];
        let mut peaks = [f32::MIN; LANES];
        for run in &self.runs {
            for strip in Strip::over(run.y, &run.columns, image.width) {
                let (values, variances) = (strip.pixels(&image.values), field.variances(&strip));
                let own = |lane: usize, value: f32| if strip.covers(lane) { value } else { 0.0 };
                flux.add(|lane| own(lane, values[lane]));
                variance.add(|lane| own(lane, variances[lane]));
                precision.add(|lane| own(lane, variances[lane].recip()));
                for (lane, peak) in peaks.iter_mut().enumerate() {
                    let is_higher = strip.covers(lane) & (values[lane] > *peak);
                    *peak = if is_higher { values[lane] } else { *peak };
                }
            }
        }
        source.peak = f64::from(peaks.into_iter().fold(f32::MIN, f32::max));
        (source.flux, source.variance) = (flux.total(), variance.total());
        source.sky_variance = f64::from(source.area) / precision.total();
    }

    #[inline(always)]
    fn light(&self, scales: &Scales) -> Light {
        let source = self.candidate;
        let halo_share = f32::from(source.owns_halo(scales));
        let top_base = if source.scale == 0 {
            TOP * (source.z - source.pedestal)
        } else {
            f32::MAX
        };
        let (mut moments, mut top, mut top_area) =
            ([Sum::default(); 6], [Sum::default(); 3], Sum::default());
        for run in &self.runs {
            let dy = run.y as f32 - source.position[0];
            for strip in Strip::over(run.y, &run.columns, scales.smooth.width) {
                let (z, most) = (scales.along(&strip, halo_share), self.most_light(&strip));
                let [mut light, mut above, mut dx] = [[0.0; LANES]; 3];
                for lane in 0..LANES {
                    let own = z[lane] - source.pedestal;
                    let counts = strip.covers(lane) & (own > ISOPHOTES[source.scale]);
                    light[lane] = if counts { own.min(most[lane]) } else { 0.0 };
                    above[lane] = if counts {
                        (own - top_base).max(0.0)
                    } else {
                        0.0
                    };
                    dx[lane] = strip.x as f32 + lane as f32 - source.position[1];
                }
                moments[0].add(|lane| light[lane]);
                moments[1].add(|lane| light[lane] * dy);
                moments[2].add(|lane| light[lane] * dx[lane]);
                moments[3].add(|lane| light[lane] * dy * dy);
                moments[4].add(|lane| light[lane] * dx[lane] * dx[lane]);
                moments[5].add(|lane| light[lane] * dx[lane] * dy);
                top[0].add(|lane| above[lane]);
                top[1].add(|lane| above[lane] * dy);
                top[2].add(|lane| above[lane] * dx[lane]);
                top_area.add(|lane| if above[lane] > 0.0 { 1.0 } else { 0.0 });
            }
        }
        Light {
            moments: moments.each_ref().map(Sum::total),
            top: top.each_ref().map(Sum::total),
            top_area: top_area.total(),
        }
    }

    /// Far more light than the profile predicts is some undetected neighbour's.
    #[inline(always)]
    fn most_light(&self, strip: &Strip) -> Lanes<f32> {
        let mut most = [f32::MAX; LANES];
        if let Some(profile) = self.profile {
            for (lane, most) in most.iter_mut().enumerate() {
                let share = profile.share([strip.y as f32, strip.x as f32 + lane as f32]);
                *most = MOST_LIGHT * self.candidate.z.max(1.0) * share;
            }
        }
        most
    }
}

/// Sums over a source's light in the stars' filter.
struct Light {
    /// The light, and its moments about the position: y, x, yy, xx and xy.
    moments: [f64; 6],
    /// The same for the light above the top's base.
    top: [f64; 3],
    top_area: f64,
}

fn touches_invalid(Run { y, columns, .. }: &Run<i32>, exposure: &Exposure) -> bool {
    let [height, width] = exposure.image.shape();
    let columns = columns.start.saturating_sub(1)..width.min(columns.end + 1);
    (y.saturating_sub(1)..height.min(y + 2))
        .any(|y| columns.clone().any(|x| !exposure.is_valid(y, x)))
}
