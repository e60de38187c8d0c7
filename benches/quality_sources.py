"""Score source detection against SEP.

    TREEMORPH_DATA=... python benches/quality_sources.py [ROW...]

The rows are completeness, real, companions, crowd, noise, safety and accuracy. Each is run with
and without the Markov coupling. A detector here returns ``(x, y, score)`` columns.
"""

import sys
from functools import cache, partial

import numpy as np
import sep
from astropy.io import fits
from astropy.wcs import WCS
from harness import data_folder
from scipy import ndimage, signal
from scipy.spatial import KDTree

import treemorph as tm

FWHM = 2 * np.sqrt(2 * np.log(2))
SHAPE = (1489, 2048)
FIELDS = {"3918": "003918-3-0213", "8162": "008162-6-0080", "6122": "006122-1-0013"}
CROWDED = "005405-6-0099"
SEP_TUNINGS = [(64, 2.0), (32, 3.0)]


@cache
def sdss(field, band="r"):
    """An SDSS frame and its WCS."""
    path = data_folder() / "sky" / f"frame-{band}-{field}.fits.bz2"
    pixels, header = fits.getdata(path, header=True)
    return pixels.astype(np.float32), WCS(header, fix=False)


def mad_sigma(values):
    return 1.4826 * np.median(np.abs(values - np.median(values)))


def log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def moffat(dx=0.0, dy=0.0, reach=20):
    """A star of FWHM 3 px and beta 3."""
    y, x = np.ogrid[-reach : reach + 1, -reach : reach + 1]
    alpha = 1.5 / np.sqrt(2 ** (1 / 3) - 1)
    return (1 + ((x - dx) ** 2 + (y - dy) ** 2) / alpha**2) ** -3.0


def profile(radius, dx, dy):
    """A star, or an exponential disc of this half-light radius seen through the same optics."""
    if radius == 0:
        return moffat(dx, dy)
    reach = int(6 * radius) + 8
    y, x = np.ogrid[-reach : reach + 1, -reach : reach + 1]
    disc = np.exp(-1.678 * np.hypot(x, y) / radius)
    return signal.fftconvolve(disc, moffat(dx, dy), "same")


def inject(frame, positions, strengths, radii=0):
    """Add sources whose root sum of squares is ``strengths``. Return the frame and their fluxes."""
    margin = 128
    canvas = np.pad(frame, margin)
    fluxes = []
    for (x, y), strength, radius in zip(
        positions, strengths, np.broadcast_to(radii, len(positions)), strict=True
    ):
        stamp = profile(radius, x - round(x), y - round(y))
        stamp *= strength / np.linalg.norm(stamp)
        top, left = (round(at) + margin - len(stamp) // 2 for at in (y, x))
        canvas[top : top + len(stamp), left : left + len(stamp)] += stamp
        fluxes.append(stamp.sum())
    return canvas[margin:-margin, margin:-margin].copy(), np.array(fluxes)


def lattice(rng, shape=SHAPE):
    """A position every 72 px, jittered by up to 12."""
    y, x = np.mgrid[48 : shape[0] - 36 : 72, 48 : shape[1] - 36 : 72]
    return np.column_stack([x.ravel(), y.ravel()]) + rng.uniform(-12, 12, (x.size, 2))


def white(rng, shape=SHAPE):
    return rng.standard_normal(shape, dtype=np.float32)


@cache
def empty_sky(field):
    """A real frame's sky, its negated noise, where its sources were, and the noise's deviation."""
    frame = sdss(field)[0]
    sky = sep.Background(frame).back()
    for _ in range(2):
        smooth = ndimage.gaussian_filter(frame - sky, 5 / FWHM)
        masked = ndimage.maximum_filter(smooth > 4 * mad_sigma(smooth), 11)
        sky = ndimage.uniform_filter(ndimage.uniform_filter(np.where(masked, sky, frame), 129), 129)
    noise = sky - frame
    return sky, noise, masked, noise[~masked].std()


def scene(field, seed):
    """Stars and discs on a real sky: the frame, positions, radii, and which are faint."""
    rng = np.random.default_rng(seed)
    sky, noise, masked, sigma = empty_sky(field)
    positions = lattice(rng)
    count = len(positions)
    radii = rng.choice([0, 3, 8, 14], count, p=[0.35, 0.30, 0.25, 0.10])
    faint = rng.random(count) < 0.85
    ratios = np.where(faint, log_uniform(rng, 3, 15, count), log_uniform(rng, 15, 200, count))
    empty = sky + np.where(masked, sigma * white(rng), noise)
    return inject(empty, positions, sigma * ratios, radii)[0], positions, radii, faint


def ours(frame, **options):
    catalog = tm.detect_sources(frame, n_jobs=1, **options).catalog
    return np.column_stack([catalog["x"], catalog["y"], catalog["score"]])


def plain_sep(frame):
    sep.set_extract_pixstack(1_000_000)
    sky = sep.Background(frame)
    found = sep.extract(frame - sky, 1.5, err=sky.globalrms)
    return np.column_stack([found["x"], found["y"], found["cpeak"]])


def tuned_sep(frame, mesh, threshold):
    sep.set_extract_pixstack(1_000_000)
    dither = np.random.default_rng(0).uniform(-0.1, 0.1, frame.shape).astype(np.float32)
    sky = sep.Background(frame + dither * sep.Background(frame).globalrms, bw=mesh, bh=mesh)
    line = signal.windows.gaussian(13, 5 / FWHM)
    kernel = np.outer(line, line) / line.sum() ** 2
    found = sep.extract(
        frame - sky,
        threshold,
        err=sky.globalrms * np.linalg.norm(kernel),
        filter_kernel=kernel,
        deblend_nthresh=1,
        clean=False,
    )
    return np.column_stack([found["xcpeak"], found["ycpeak"], found["cpeak"]])


def ranked(found):
    return found[np.argsort(-found[:, 2], kind="stable"), :2]


def claims(points, targets, reach):
    """For each point in turn, the nearest target if it is within reach and still free, or -1."""
    distance, nearest = KDTree(targets).query(points)
    nearest[distance > np.broadcast_to(reach, len(targets))[nearest]] = -1
    claimed = np.full(len(points), -1)
    first = np.unique(nearest, return_index=True)[1]
    claimed[first] = nearest[first]
    return claimed


def completeness(found, positions, radii, faint):
    """The percentages of faint sources hit before the 11th and the 51st false detection."""
    claimed = claims(ranked(found), positions, np.maximum(3, radii))
    false = np.cumsum(claimed < 0)
    hits = (claimed >= 0) & faint[claimed]
    return np.array([100 * hits[false <= limit].sum() / faint.sum() for limit in (10, 50)])


def recovered(found, positions):
    """The percentage of positions with a detection within 2 px."""
    return 100 * np.mean(KDTree(found[:, :2]).query(positions)[0] <= 2)


def pairs(seed):
    """Stars with close companions on white noise: the frame and the companions' positions."""
    rng = np.random.default_rng(seed)
    stars = lattice(rng)
    count = len(stars)
    offsets = rng.uniform(4, 14, count) * np.exp(2j * np.pi * rng.random(count))
    companions = stars + np.column_stack([offsets.real, offsets.imag])
    frame = inject(white(rng), stars, log_uniform(rng, 15, 200, count))[0]
    return inject(frame, companions, log_uniform(rng, 8, 20, count))[0], companions


def crowd(seed):
    """The crowded frame with added stars, and their positions."""
    rng = np.random.default_rng(seed)
    frame = sdss(CROWDED)[0]
    sigma = mad_sigma(frame[:, 4:] - frame[:, :-4]) / np.sqrt(2)
    stars = lattice(rng)
    return inject(frame, stars, sigma * log_uniform(rng, 8, 30, len(stars)))[0], stars


@cache
def peaks_in_band(field, band):
    """The peaks of another band, in the r frame's pixels."""
    frame, wcs = sdss(field, band)
    smooth = ndimage.gaussian_filter(frame - sep.Background(frame).back(), 3.5 / FWHM)
    high = smooth - np.median(smooth) > 3 * mad_sigma(smooth)
    y, x = np.nonzero(high & (smooth == ndimage.maximum_filter(smooth, 3)))
    return np.column_stack(sdss(field)[1].world_to_pixel(wcs.pixel_to_world(x, y)))


def confirmed(found, field, bands):
    """How many detections have a peak of their own in another band, before the 51st without."""
    points = ranked(found)
    points = points[((points >= 20) & (points < np.array(SHAPE[::-1]) - 20)).all(axis=1)]
    seen = np.any([claims(points, peaks_in_band(field, band), 3) >= 0 for band in bands], axis=0)
    return int(seen[np.cumsum(~seen) <= 50].sum())


def noise_frame(seed, correlated):
    frame = white(np.random.default_rng(seed))
    return ndimage.gaussian_filter(frame, 1, mode="wrap") if correlated else frame


def variants(**options):
    return {
        "treemorph": partial(ours, **options),
        "uncoupled": partial(ours, coupled=False, **options),
    }


def tunings():
    return {
        f"SEP {mesh}/{threshold:g}": partial(tuned_sep, mesh=mesh, threshold=threshold)
        for mesh, threshold in SEP_TUNINGS
    }


def report(title, detectors, cases, measure):
    """Print each detector's mean of ``measure(detector, case)``."""
    scores = [[measure(detector, case) for detector in detectors.values()] for case in cases]
    means = zip(detectors, np.mean(scores, axis=0), strict=True)
    print(f"{title}:", "; ".join(f"{name} {np.round(mean, 3)}" for name, mean in means), flush=True)


def row_completeness():
    for name, field in FIELDS.items():
        report(
            f"completeness at 10 and 50 false, {name}",
            variants(max_false=100) | tunings(),
            (scene(field, seed) for seed in range(14)),
            lambda detect, case: completeness(detect(case[0]), *case[1:]),
        )


def row_real():
    for name, bands in [("3918", "gi"), ("8162", "i")]:
        report(
            f"confirmed before the 51st unconfirmed, {name}",
            variants(max_false=100) | tunings(),
            [(FIELDS[name], bands)],
            lambda detect, case: confirmed(detect(sdss(case[0])[0]), *case),
        )


def row_companions():
    report(
        "companions",
        variants() | {"plain SEP": plain_sep},
        map(pairs, range(3)),
        lambda detect, case: recovered(detect(case[0]), case[1]),
    )


def row_crowd():
    before = cache(lambda detect: detect(sdss(CROWDED)[0]))
    report(
        "stars added to the crowd",
        variants() | {"plain SEP": plain_sep},
        map(crowd, range(2)),
        lambda detect, case: (
            recovered(detect(case[0]), case[1]) - recovered(before(detect), case[1])
        ),
    )


def row_noise():
    for correlated in (False, True):
        report(
            f"{'correlated' if correlated else 'white'} noise, by default and at 30 and 100",
            variants(),
            (noise_frame(seed, correlated) for seed in range(5)),
            lambda detect, frame: [len(detect(frame, max_false=n)) for n in (None, 30, 100)],
        )


def changes(detect, frame):
    """Percent changes of the count by unit, offset, gradient and a NaN block; the count in it."""
    plain = detect(frame)
    y, x = np.indices(frame.shape)
    ramp = 3 * sep.Background(frame).globalrms * (x + y) / (x + y).max()
    holed = frame.copy()
    holed[500:800, 600:1000] = np.nan

    def inside(found):
        column, row = np.rint(found[:, :2]).astype(int).T
        return np.isnan(holed[row, column])

    counts = [len(detect(changed)) for changed in (frame * 200, frame + 1000, frame + ramp)]
    hidden = inside(detect(holed))
    ratios = [*np.divide(counts, len(plain)), (~hidden).sum() / (~inside(plain)).sum()]
    return [*(100 * (np.array(ratios) - 1)), hidden.sum()]


def row_safety():
    for name, field in FIELDS.items():
        title = f"% change by unit, offset, gradient, NaN block; count in the block, {name}"
        report(title, variants(), [sdss(field)[0]], changes)


def row_accuracy():
    rng = np.random.default_rng(0)
    sky, noise, masked, sigma = empty_sky(FIELDS["3918"])
    stars = lattice(rng)
    empty = sky + np.where(masked, sigma * white(rng), noise)
    frame, fluxes = inject(empty, stars, sigma * log_uniform(rng, 20, 200, len(stars)))

    def errors(coupled, frame):
        catalog = tm.detect_sources(frame, coupled=coupled).catalog
        distance, row = KDTree(np.column_stack([catalog["x"], catalog["y"]])).query(stars)
        biases = [np.median(catalog[flux][row] / fluxes) - 1 for flux in ("flux_kron", "flux_iso")]
        return np.median(distance), *(100 * np.array(biases))

    title = "median position error (px), Kron and isophotal flux bias (%)"
    report(title, {"treemorph": True, "uncoupled": False}, [frame], errors)


if __name__ == "__main__":
    rows = {name[4:]: row for name, row in globals().copy().items() if name.startswith("row_")}
    for name in sys.argv[1:] or rows:
        rows[name]()
