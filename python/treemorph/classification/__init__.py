"""From an image, or thousands, to classes in one call."""

from ._collections import classify_many, fit_collection, iter_classify
from ._recipe import Recipe
from ._result import Classification
from ._single import classify

__all__ = [
    "Classification",
    "Recipe",
    "classify",
    "classify_many",
    "fit_collection",
    "iter_classify",
]
