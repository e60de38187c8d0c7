"""Objects as JSON and arrays, and back."""

import copy
import importlib
import math
from typing import Any

import numpy as np

from .. import _validate
from ..tree import Tree
from ._archive import Arrays

MODULES = {
    "Tree": "treemorph.tree",
    "HiddenMarkovTree": "treemorph.markov",
    "RegionMerger": "treemorph.merging",
    "Recipe": "treemorph.classification",
    "GaussianMixture": "sklearn.mixture",
}
"""The only classes that a file can name. The last two occur inside a HiddenMarkovTree."""
SAVED = ("Tree", "HiddenMarkovTree", "RegionMerger")
MAX_FEATURES = 2**16


def describe(obj: Any) -> tuple[Any, Arrays]:
    """Return the JSON description of an object, and the arrays that it names."""
    name = type(obj).__name__
    if name not in SAVED or type(obj) is not _class(name):
        hint = "; save its `model` or its `tree`" if name == "Classification" else ""
        raise TypeError(
            f"`obj` must be a {', a '.join(SAVED[:2])} or a {SAVED[2]}, got {name}{hint}"
        )
    _check(obj)
    arrays: Arrays = {}
    return _encode(obj, "", arrays), arrays


def restore(description: Any, arrays: Arrays) -> Any:
    """Undo `describe`, and check the result."""
    if description["class"] not in SAVED:
        raise ValueError("it holds neither a tree nor a model")
    obj = _decode(description, arrays)
    _check(obj)
    return obj


def _class(name: str) -> Any:
    return getattr(importlib.import_module(MODULES[name]), name)


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _encode(value: Any, name: str, arrays: Arrays) -> Any:
    def fields(values: dict[str, Any]) -> dict[str, Any]:
        return {k: _encode(v, f"{name}.{k}".lstrip("."), arrays) for k, v in values.items()}

    if isinstance(value, np.random.Generator | np.random.RandomState):
        return _validate.seed(copy.deepcopy(value))
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if isinstance(value, bool | int | float | str | None):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "OU":
            return {"strings": list(map(str, value))}
        arrays[name] = value
        return {"array": name}
    if isinstance(value, list | tuple | range):
        items = [_encode(item, f"{name}.{i}", arrays) for i, item in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items}
    kind = type(value).__name__
    if kind not in MODULES or type(value) is not _class(kind):
        raise TypeError(f"`obj.{name}` is a {kind}, which can't be saved")
    if isinstance(value, Tree):
        return {"class": kind, "state": fields(value.__getstate__())}
    if kind == "Recipe":
        return {"class": kind, "parameters": fields(vars(value)), "state": {}}
    fitted = {k: v for k, v in vars(value).items() if _is_fitted_name(k)}
    parameters = fields(value.get_params(deep=False))
    return {"class": kind, "parameters": parameters, "state": fields(fitted)}


def _decode(value: Any, arrays: Arrays) -> Any:
    def fields(values: dict[str, Any]) -> dict[str, Any]:
        return {name: _decode(field, arrays) for name, field in values.items()}

    match value:
        case list():
            return [_decode(item, arrays) for item in value]
        case {"tuple": list(items)}:
            return tuple(_decode(items, arrays))
        case {"float": str(text)}:
            return float(text)
        case {"strings": list(items)}:
            return np.array([str(item) for item in items], object)
        case {"array": str(name)}:
            # An array serves once, or a small file could stand for a huge list of them.
            return arrays.pop(name)
        case {"class": "Tree", "state": dict(state)}:
            tree = Tree.__new__(Tree)
            tree.__setstate__(fields(state))
            return tree
        case {"class": str(kind), "parameters": dict(parameters), "state": dict(state)}:
            if kind == "Tree" or not all(map(_is_fitted_name, state)):
                raise ValueError(f"its {kind} has fields that none has")
            obj = _class(kind)(**fields(parameters))
            vars(obj).update(fields(state))
            return obj
        case dict():
            raise ValueError("its header holds a value of an unknown kind")
    return value


def _check(obj: Any) -> None:
    """Raise unless a model can be used. A tree checks itself."""
    if isinstance(obj, Tree):
        return
    obj._to_core()
    _validate.threads(obj.n_jobs)
    if type(obj).__name__ == "RegionMerger":
        if obj.method_ == "paper":
            _validate.number(obj.magnitude_, "magnitude_", minimum=math.ulp(0))
            np.dtype(str(obj.dtype_))
        return
    # Parameters that were assigned by hand come without the other attributes.
    state, (n_classes, width) = vars(obj), np.shape(obj.means_)
    n_features = state.get("n_features_in_", width)
    columns = np.asarray(state.get("attributes_", range(width)))
    names = state.get("class_names_", [""] * n_classes)
    sound = {
        "n_features_in_": _validate.integer(n_features, "n_features_in_") <= MAX_FEATURES
        and ("n_features_in_" in state or "attributes_" not in state),
        "attributes_": columns.dtype.kind in "iu"
        and columns.shape == (width,)
        and 0 <= columns.min() <= columns.max() < n_features,
        "n_classes_": _validate.integer(state.get("n_classes_", n_classes), "n_classes_")
        == n_classes,
        "class_names_": isinstance(names, list)
        and len(names) == n_classes
        and all(isinstance(name, str) for name in names),
        "feature_names_in_": "feature_names_in_" not in state
        or np.shape(obj.feature_names_in_) == (n_features,),
        "history_": _validate.real_array(state.get("history_", []), "history_").ndim == 1,
        "recipe_": "recipe_" not in state or type(obj.recipe_) is _class("Recipe"),
    }
    if wrong := [name for name, holds in sound.items() if not holds]:
        raise ValueError(f"`{wrong[0]}` doesn't match the model's parameters")
