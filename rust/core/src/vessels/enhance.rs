//! From a photograph to an image in which vessels are bright on a flat ground.
//!
//! Sizes are in pixels of a field of view [`FIELD_DIAMETER`] across. They and the weights were
//! chosen on DRIVE's training images and on copies of them with blur, shading and drawn lesions.

use super::lines::{Line, Profile, strongest};
use crate::Result;
use crate::error::ensure;
use crate::raster::{Plane, closing, dilation, erosion, opening, pixelwise, quantile};

/// The width of the field of view, in pixels, for which [`evidence`] is made.
pub const FIELD_DIAMETER: usize = 540;

/// A disc of this radius fits in no vessel.
const DISC: f32 = 6.5;
/// How far the surround's shadow reaches into the field.
const RIM: f32 = 4.0;
/// Relative contrast below which nothing counts as a typical vessel, however clean the picture.
const FAINTEST: f32 = 0.015;

const fn line(profile: Profile, across: f32, along: f32, gain: f32) -> Line {
    Line {
        profile,
        across,
        along,
        gain,
    }
}
const RIDGE: [Line; 2] = [
    line(Profile::Mean, 0.55, 9.0, 1.0),
    line(Profile::Ridge, 1.0, 3.0, 2.6),
];
const WALL: [Line; 1] = [line(Profile::Edge, 0.4, 5.0, 6.0)];
const CAPILLARY: [Line; 1] = [line(Profile::Ridge, 0.8, 3.0, 4.6)];
/// At half the resolution.
const COURSE: [Line; 1] = [line(Profile::Ridge, 1.3, 6.5, 1.0)];

/// The preprocessing of Perret and Collet, section 5.3: an opening by a cross, then a black top-hat
/// by a disc of radius 5. It is 0 outside `valid`. With `bright`, dark and light change places.
pub fn top_hat(green: &[f32], valid: &[bool], shape: [usize; 2], bright: bool) -> Result<Vec<f32>> {
    let (green, field) = checked(green, valid, shape)?;
    let opened = pixelwise([&green], |[g]| if bright { -g } else { g }).filter(opening, 1.0)?;
    let closed = opened.filter(closing, 5.0)?;
    Ok(pixelwise([&closed, &opened, &field], |[c, o, f]| (c - o) * f).values)
}

/// How much each pixel looks like a vessel, roughly as log-odds.
///
/// `green` is the green channel in any unit, with 0 as black, and `valid` the field of view, about
/// [`FIELD_DIAMETER`] across. Vessels are dark unless `bright` is set. Pixels outside `valid` have
/// no influence, and their own results mean nothing.
pub fn evidence(
    green: &[f32],
    valid: &[bool],
    shape: [usize; 2],
    bright: bool,
) -> Result<Vec<f32>> {
    let (green, valid) = checked(green, valid, shape)?;
    // Stray invalid pixels cast no shadow.
    let field = valid.filter(closing, 2.0)?;
    let inner = pixelwise([&field.filter(erosion, RIM)?, &valid], |[f, v]| f * v);
    let signal = log_signal(&green, &inner, bright);
    let signal = extend(&without_shade(&signal, &inner, &field)?, &inner)?;
    let relief = Relief::of(&signal, &inner)?;
    let first = local_evidence(&relief, &field)?;
    Ok(in_context(&first, &relief, &field)?.values)
}

fn checked(green: &[f32], valid: &[bool], shape: [usize; 2]) -> Result<(Plane, Plane)> {
    ensure!(
        green
            .iter()
            .fold(true, |finite, value| finite & value.is_finite()),
        "`green` must be finite, also outside `valid`"
    );
    Ok((
        Plane::new("green", green, shape)?,
        Plane::new("valid", valid, shape)?,
    ))
}

/// An S-curve from -1 to 1, which keeps one strong cue from outvoting the others.
#[inline(always)]
fn squash(value: f32) -> f32 {
    value / (1.0 + value * value).sqrt()
}

/// The logarithm, signed so that vessels are high. It makes contrast independent of the lighting.
fn log_signal(green: &Plane, inner: &Plane, bright: bool) -> Plane {
    let sample = green.sample_in(inner);
    let total: f64 = sample.iter().map(|&g| f64::from(g.max(0.0))).sum();
    let typical = ((total / sample.len() as f64) as f32).max(f32::MIN_POSITIVE);
    let sign = if bright { 1.0 } else { -1.0 };
    pixelwise([green, inner], |[g, inside]| {
        // The offset keeps the noise of nearly black pixels from being blown up.
        if inside > 0.0 {
            sign * libm::logf(g.max(0.0) / typical + 0.1)
        } else {
            0.0
        }
    })
}

/// Lifts the shade along the rim, which would pass for a vessel. It differs from one in that it
/// opens on the surround, so an opening keeps it if the surround is as high as can be.
fn without_shade(signal: &Plane, inner: &Plane, field: &Plane) -> Result<Plane> {
    let walled = pixelwise(
        [signal, inner],
        |[x, inside]| if inside > 0.0 { x } else { 1e3 },
    );
    let deep = pixelwise([&field.filter(erosion, 3.0 * RIM)?, inner], |[f, i]| f * i);
    let sum = pixelwise([signal, &deep], |[x, deep]| x * deep).wide_blur(8.0)?;
    Ok(pixelwise(
        [
            signal,
            inner,
            &walled.filter(opening, DISC)?,
            &sum,
            &deep.wide_blur(8.0)?,
        ],
        |[x, inside, wide, sum, weight]| {
            // `weight` falls from 1 to 0 towards the rim; `sum / weight` is the level further in.
            let shade = if weight > 1e-3 {
                (wide - sum / weight).max(0.0)
            } else {
                0.0
            };
            inside * (x - shade * (3.0 - 3.0 * weight).min(1.0))
        },
    ))
}

/// Continues `signal`, which is 0 outside `inner`, smoothly outwards, so that the rim is no edge.
fn extend(signal: &Plane, inner: &Plane) -> Result<Plane> {
    let spread = |plane: &Plane| -> Result<Plane> {
        let (near, far) = (plane.blur(1.5)?, plane.wide_blur(8.0)?);
        Ok(pixelwise([&near, &far], |[near, far]| near + 0.02 * far))
    };
    Ok(pixelwise(
        [signal, inner, &spread(signal)?, &spread(inner)?],
        |[own, inside, sum, weight]| {
            if inside > 0.0 {
                own
            } else {
                sum / (weight + 1e-6)
            }
        },
    ))
}

/// The signal and what stands out of it, in units of a middling vessel's contrast.
struct Relief {
    sharp: Plane,
    smooth: Plane,
    /// All narrow detail, including the gaps between bright lesions.
    detail: Plane,
    /// The height above the retina's own level.
    excess: Plane,
    /// The two combined: narrow and above the retina's level.
    contrast: Plane,
}

impl Relief {
    fn of(signal: &Plane, inner: &Plane) -> Result<Self> {
        let narrow = |plane: &Plane| -> Result<Plane> {
            Ok(pixelwise(
                [plane, &plane.filter(opening, DISC)?],
                |[x, wide]| x - wide,
            ))
        };
        let smooth = signal.blur(0.54)?;
        let detail = narrow(&smooth)?;
        let [middling, strong] =
            [0.88, 0.995].map(|share| quantile(detail.sample_in(inner), share));
        // Where vessels are sparse, the first quantile is the ground's.
        let per_unit = middling.max(strong / 5.0).max(FAINTEST).recip();
        let [sharp, smooth, detail] =
            [signal, &smooth, &detail].map(|plane| pixelwise([plane], |[x]| x * per_unit));

        // A local mean in which vessels and lesions have a limited say.
        let mut retina = smooth.wide_blur(13.0)?;
        for _ in 0..2 {
            let pull = pixelwise([&smooth, &retina], |[x, level]| {
                (x - level).clamp(-0.65, 0.4)
            });
            retina = pixelwise([&retina, &pull.wide_blur(13.0)?], |[level, pull]| {
                level + pull
            });
        }
        // With exudates and the optic disc levelled, the retina between them is no valley.
        let levelled = pixelwise([&smooth, &retina], |[x, level]| x.max(level - 0.12));
        let excess = pixelwise([&levelled, &retina], |[x, level]| x - level);
        let contrast = pixelwise(
            [&detail, &narrow(&levelled)?, &excess],
            |[detail, levelled, excess]| 0.5 * (detail + levelled) + 0.34 * excess,
        );
        Ok(Self {
            sharp,
            smooth,
            detail,
            excess,
            contrast,
        })
    }
}

/// The first pass: lines and their walls count for a vessel; spots, blots and the rim against.
fn local_evidence(relief: &Relief, field: &Plane) -> Result<Plane> {
    // Evening out the contrast keeps a strong vessel from spilling over its walls.
    let peak = relief.contrast.filter(dilation, 1.0)?;
    let even = pixelwise([&relief.contrast, &peak], |[c, peak]| {
        c / (peak.max(0.0) + 2.2)
    });
    Ok(pixelwise(
        [
            &strongest(&even, field, &RIDGE, 12)?,
            &strongest(&even, field, &WALL, 12)?,
            &strongest(&relief.sharp, field, &CAPILLARY, 8)?,
            &relief.contrast,
            &least_slope(&relief.smooth)?,
            &relief.excess.filter(opening, 4.0)?,
            &field.wide_blur(RIM)?,
        ],
        |[ridge, wall, capillary, contrast, spot, blot, inside]| {
            14.5 * ridge
                + 7.5 * squash(wall)
                + 1.05 * squash(capillary)
                + 0.9 * squash(1.7 * contrast)
                - 1.9 * squash(4.0 * spot)
                - 1.1 * squash(blot)
                - 7.0 * (1.0 - inside)
                - 5.0
        },
    ))
}

/// The slope in the locally flattest direction, from the structure tensor: 0 along a clean line.
fn least_slope(image: &Plane) -> Result<Plane> {
    let difference = [-0.5, 0.0, 0.5];
    let dy = image.separable(&difference, &[1.0])?;
    let dx = image.separable(&[1.0], &difference)?;
    let moment = |a, b| pixelwise([a, b], |[a, b]| a * b).shrink(2)?.blur(2.0);
    let tensor = [&moment(&dx, &dx)?, &moment(&dy, &dy)?, &moment(&dx, &dy)?];
    pixelwise(tensor, |[xx, yy, xy]| {
        (xx + yy - ((xx - yy).powi(2) + 4.0 * xy * xy).sqrt())
            .max(0.0)
            .sqrt()
    })
    .resize(image.shape())
}

/// The second pass, on the first one's vessels: a long course and a narrow gap (the bright line
/// along a wide vessel) count for a pixel. Against it count a rough ground around it, and lying on
/// the blurred skirt of a much stronger neighbour.
fn in_context(first: &Plane, relief: &Relief, field: &Plane) -> Result<Plane> {
    let vessel = pixelwise([first], |[odds]| 0.5 + 0.5 * squash(0.5 * odds - 1.0));
    let course = strongest(&vessel.shrink(2)?, &field.shrink(2)?, &COURSE, 12)?;
    let ground = pixelwise([&vessel], |[vessel]| 1.0 - vessel);
    let texture = pixelwise([&relief.detail, &ground], |[d, ground]| squash(d) * ground);
    let [texture, ground] = [texture.shrink(4)?.blur(3.0)?, ground.shrink(4)?.blur(3.0)?];
    let roughness = pixelwise([&texture, &ground], |[sum, weight]| {
        // The floor keeps a perfectly flat ground from counting as evidence in itself.
        libm::logf((sum / (weight + 1e-6)).max(0.18) + 0.01)
    });
    let peak = relief.detail.filter(dilation, 3.2)?;
    let skirt = pixelwise([&relief.detail, &peak], |[own, peak]| {
        (0.4 * peak - own - 0.2).max(0.0)
    });
    Ok(pixelwise(
        [
            first,
            &course.resize(first.shape())?,
            &vessel.filter(closing, 1.5)?,
            &vessel,
            &roughness.resize(first.shape())?,
            &skirt,
        ],
        |[first, course, closed, vessel, roughness, skirt]| {
            let against = 1.7 * vessel + 2.5 * roughness;
            let odds = first + 12.0 * course + 3.2 * (closed - vessel) - against - 5.3;
            // A skirt is outside the wall, but still likelier than the open ground.
            let trimmed = odds - 5.0 * skirt;
            trimmed.max(odds.min(-2.8 + 0.1 * (trimmed + 2.8)))
        },
    ))
}
