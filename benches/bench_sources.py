"""Source detection, from the frame to the whole catalogue, beside SEP's sky and extraction."""

from functools import partial

import numpy as np
import quality_sources as protocols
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
