"""Source detection, from the frame to the whole catalogue, beside SEP's sky and extraction."""

from functools import partial

import numpy as np
import quality_sources as protocols
import sep
from harness import Case, data_folder

import treemorph as tm


def frames():
    rng = np.random.default_rng(0)
    stars = protocols.lattice(rng)
    strengths = protocols.log_uniform(rng, 3, 300, len(stars))
    radii = rng.choice([0, 3, 8], len(stars), p=[0.6, 0.3, 0.1])
    yield "stars and discs", protocols.inject(protocols.white(rng), stars, strengths, radii)[0]
    if data_folder():
        for name, field in (protocols.FIELDS | {"5405, crowded": protocols.CROWDED}).items():
            yield f"SDSS {name}", protocols.sdss(field)[0]


def masked_sep(frame, variance, invalid):
    sep.set_extract_pixstack(1_000_000)
    sky = sep.Background(frame, mask=invalid)
    return sep.extract(frame - sky, 1.5, var=variance, mask=invalid)


def with_defects(name, frame):
    """The same frame with bad columns, and with the variances of its pixels given."""
    invalid = np.zeros(frame.shape, bool)
    invalid[:, 100::300] = True
    valid, variance = ~invalid, np.full_like(frame, sep.Background(frame).globalrms ** 2)
    return Case(
        "detect sources, with a mask and variances",
        name,
        lambda n_jobs: tm.detect_sources(frame, valid=valid, variance=variance, n_jobs=n_jobs),
        {"SEP": partial(masked_sep, frame, variance, invalid)},
        target=1.0,
        pixels=frame.size,
    )


def cases():
    for name, frame in frames():
        yield Case(
            "detect sources",
            name,
            lambda n_jobs, frame=frame: tm.detect_sources(frame, n_jobs=n_jobs),
            {"SEP": partial(protocols.plain_sep, frame)},
            target=1.0,
            pixels=frame.size,
        )
    yield with_defects(*next(frames()))
