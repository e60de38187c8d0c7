"""Pictures of trees, labels and models, with Matplotlib (the ``plot`` extra).

Each function draws on the ``ax`` that it is given, or on a new figure, and returns the axes.
"""

from .. import _validate

_validate.require("matplotlib", extra="plot")

from ._axes import class_colours  # noqa: E402
from ._images import attribute_map, labels  # noqa: E402
from ._models import histograms, history, transitions  # noqa: E402
from ._trees import spectrum, tree  # noqa: E402

__all__ = [
    "attribute_map",
    "class_colours",
    "histograms",
    "history",
    "labels",
    "spectrum",
    "transitions",
    "tree",
]
