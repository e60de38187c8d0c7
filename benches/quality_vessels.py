"""Vessel segmentation against the first observer of DRIVE and STARE.

    python benches/quality_vessels.py [SET...]              the methods
    python benches/quality_vessels.py --variants [SET...]   the default on other forms of the images

Each image is scored inside its given field of view, and the scores are then averaged. A set is a
folder in ``$TREEMORPH_DATA/retina`` that holds ``images``, ``fov``, ``observer1`` and perhaps
``observer2``.
"""

import argparse
from functools import partial

import numpy as np
import PIL.Image
from harness import data_folder

import treemorph as tm
from treemorph.apps.vessels import score_vessels

METHODS = {
    'method="paper"': partial(tm.segment_vessels, method="paper"),
    "default": tm.segment_vessels,
    "default, coupled=False": partial(tm.segment_vessels, coupled=False),
}


def samples(folder, observer="observer1"):
    """Yield each photograph with its field of view and an observer's mask."""
    for path in sorted((folder / "images").iterdir()):
        field, truth = (tm.read_mask(folder / part / path.name) for part in ("fov", observer))
        yield tm.read_image(path), field, truth


def enlarged(rgb, zoom):
    """Segment a larger copy of the photograph, and average the posterior back to its size."""
    height, width = rgb.shape[:2]
    large = PIL.Image.fromarray(rgb).resize((zoom * width, zoom * height), PIL.Image.BICUBIC)
    probability = tm.segment_vessels(np.asarray(large)).probability
    return probability.reshape(height, zoom, width, zoom).mean(axis=(1, 3)) > 0.5


def darkened(rgb):
    """A third of the exposure, with a sensor's noise."""
    noisy = np.random.default_rng(0).normal(rgb / 3, 0.5)
    return noisy.round().clip(0, 255).astype(np.uint8)


VARIANTS = {
    "field of view found": tm.segment_vessels,
    "2x the size": partial(enlarged, zoom=2),
    "5x the size": partial(enlarged, zoom=5),
    "16 bits": lambda rgb: tm.segment_vessels(rgb * np.uint16(257)),
    "floats": lambda rgb: tm.segment_vessels(rgb / 255),
    "with alpha": lambda rgb: tm.segment_vessels(np.insert(rgb, 3, 255, axis=2)),
    "green channel alone": lambda rgb: tm.segment_vessels(rgb[..., 1]),
    "a third of the exposure": lambda rgb: tm.segment_vessels(darkened(rgb)),
    "inverted, bright=True": lambda rgb: tm.segment_vessels(255 - rgb, bright=True),
}


def mean_scores(scores):
    """Average the images' scores, and add the deviation of their accuracy."""
    means = {name: np.mean([score[name] for score in scores]) for name in scores[0]}
    return means | {"deviation": np.std([score["accuracy"] for score in scores])}


def score_method(folder, segment):
    """Score ``segment(rgb, field)`` on one set."""
    return mean_scores(
        [score_vessels(segment(rgb, field), truth, field) for rgb, field, truth in samples(folder)]
    )


def score_second_observer(folder):
    pairs = zip(samples(folder), samples(folder, "observer2"), strict=True)
    return mean_scores([score_vessels(second[2], first[2], first[1]) for first, second in pairs])


def report(name, scores):
    print(f"  {name:26}", *(f"{key} {value:.4f} " for key, value in scores.items()), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", nargs="*", default=["drive-test", "stare"])
    parser.add_argument("--variants", action="store_true")
    arguments = parser.parse_args()
    if data_folder() is None:
        parser.error("set TREEMORPH_DATA to the folder of real images")
    for name in arguments.sets:
        print(name)
        folder = data_folder() / "retina" / name
        if arguments.variants:
            for variant, segment in VARIANTS.items():
                report(variant, score_method(folder, lambda rgb, _, run=segment: run(rgb)))
            continue
        if (folder / "observer2").exists():
            report("second observer", score_second_observer(folder))
        for method, segment in METHODS.items():
            report(method, score_method(folder, segment))


if __name__ == "__main__":
    main()
