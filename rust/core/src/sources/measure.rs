//! What is measured on the pixels of each source.

use super::field::Field;
use super::peaks::Candidate;
use super::plane::{around, for_each_where};
use super::profile::Profile;
use super::scales::{SCALES, Scales};
use super::{Detection, Source};

/// By scale, the significance below which a pixel would add only noise to the moments.
const ISOPHOTES: [f32; SCALES] = [2.0, 1.0, 0.0, 0.0];

/// In squared deviations of the stars' filter: the top of a star covers about 4.5.
const BROAD_TOP: f64 = 10.0;
/// The top of a source is where it has more than this share of its peak.
const TOP: f32 = 0.7;

/// In the moments, a pixel counts for at most this many times the profile.
const MOST_LIGHT: f32 = 2.0;

#[derive(Clone, Default)]
struct Sums {
    /// The light, and its moments about the position: y, x, yy, xx and xy.
    light: [f64; 6],
    /// The same for the light above the top's base.
    top: [f64; 3],
    top_area: u32,
    precision: f64,
}

impl Sums {
    #[inline(always)]
    fn add(&mut self, source: &Candidate, profile: Option<&Profile>, z: f32, point: [f32; 2]) {
        let own = z - source.pedestal;
        if own <= ISOPHOTES[source.scale] {
            return;
        }
        // Far more light than the profile predicts is some undetected neighbour's.
        let most = profile.map_or(own, |profile| {
            MOST_LIGHT * source.z.max(1.0) * profile.share(point)
        });
        let light = f64::from(own.min(most));
        let [y, x] = [0, 1].map(|axis| f64::from(point[axis] - source.position[axis]));
        let terms = [1.0, y, x, y * y, x * x, x * y];
        self.light
            .iter_mut()
            .zip(terms)
            .for_each(|(sum, term)| *sum += light * term);
        let above = f64::from(own - TOP * (source.z - source.pedestal));
        if source.scale == 0 && above > 0.0 {
            self.top_area += 1;
            self.top
                .iter_mut()
                .zip(terms)
                .for_each(|(sum, term)| *sum += above * term);
        }
    }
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

/// Measures `chosen`, whose pixels `segmentation` numbers from 1. Without `profiles`, the sources
/// keep their positions and get no parents.
pub(super) fn describe(
    field: Field,
    chosen: &[Candidate],
    profiles: Option<&[Profile]>,
    segmentation: Vec<i32>,
) -> Detection {
    let (exposure, scales) = (&field.exposure, &field.scales);
    let shape @ [height, width] = exposure.image.shape();
    let mut sources: Vec<Source> = chosen
        .iter()
        .map(|candidate| Source {
            position: candidate.position.map(f64::from),
            position_error: [[1.0, 0.0], [0.0, 1.0]]
                .map(|axis| position_error(candidate, axis, scales)),
            score: (2.0 * candidate.rarity).sqrt(),

            peak: f64::MIN,
            ..Source::default()
        })
        .collect();
    let mut sums = vec![Sums::default(); chosen.len()];
    let mut contacts = Vec::new();
    let halo_shares: Vec<f32> = chosen
        .iter()
        .map(|source| source.owns_halo(scales).into())
        .collect();
    let has_invalid = exposure.valid < height * width;
    for_each_where(
        &segmentation,
        width,
        |id| id > 0,
        #[inline(always)]
        |y, x, id| {
            let index = id as usize - 1;
            let (source, candidate) = (&mut sources[index], &chosen[index]);
            let (value, variance) = (f64::from(exposure.image.at(y, x)), field.variance(y, x));
            source.area += 1;
            source.flux += value;
            source.peak = source.peak.max(value);
            source.variance += f64::from(variance);
            source.on_edge |= y == 0 || x == 0 || y + 1 == height || x + 1 == width;
            if has_invalid && !source.near_invalid {
                source.near_invalid = around([y, x], shape).any(|[y, x]| !exposure.is_valid(y, x));
            }
            for (inside, step) in [(x + 1 < width, 1), (y + 1 < height, width)] {
                let other = if inside {
                    segmentation[y * width + x + step]
                } else {
                    0
                };
                if other > 0 && other != id && contacts.last() != Some(&[index, other as usize - 1])
                {
                    contacts.push([index, other as usize - 1]);
                }
            }
            sums[index].precision += f64::from(variance.recip());
            let profile = profiles.map(|profiles| &profiles[index]);
            let z = scales.at(0, y, x) + halo_shares[index] * scales.halo(y, x);
            sums[index].add(candidate, profile, z, [y as f32, x as f32]);
        },
    );
    // The light was seen through the stars' filter, which widened it.
    let blur = f64::from(scales.sigma).powi(2);
    for ((source, candidate), sums) in sources.iter_mut().zip(chosen).zip(sums) {
        let [_, y, x, yy, xx, xy] = sums
            .light
            .map(|sum| sum / sums.light[0].max(f64::MIN_POSITIVE));
        source.moments = [yy - y * y - blur, xx - x * x - blur, xy - x * y];
        source.sky_variance = f64::from(source.area) / sums.precision;
        // A broad top, such as a saturated star's, has its highest point anywhere.
        if profiles.is_some() && candidate.z > 10.0 && f64::from(sums.top_area) > BROAD_TOP * blur {
            let centre =
                [0, 1].map(|axis| source.position[axis] + sums.top[axis + 1] / sums.top[0]);
            let [y, x] = centre.map(|at| (at + 0.5) as usize);
            if segmentation[y * width + x]
                == segmentation[candidate.seed[0] * width + candidate.seed[1]]
            {
                source.position = centre;
            }
        }
    }
    for pair in contacts.into_iter().flat_map(|[a, b]| [[a, b], [b, a]]) {
        sources[pair[0]].blended = true;
        if let Some(profiles) = profiles {
            adopt(&mut sources[pair[0]].parent, pair, profiles);
        }
    }
    let unit = exposure.unit;
    Detection {
        sources,
        segmentation,
        unit,
        sky: exposure.offset + unit * f64::from(field.sky),
        noise: unit * f64::from(field.pixel_sigma),
        correlation: f64::from(field.correlation()),
        fwhm: f64::from(field.fwhm),
        residual: field.exposure.image.values,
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
