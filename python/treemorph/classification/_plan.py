"""The arguments of `classify`, checked once, and the one call to the core."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from .. import _core, _validate
from .._validate import Seed, seed
from ..component_trees import max_tree
from ..markov import HiddenMarkovTree
from ..markov._inputs import MAX_CLASSES
from ..tree import Tree
from . import _sources
from ._recipe import CUSTOM, Recipe
from ._result import Classification
from ._sources import Builder, Item, Scribbles, Source

Attributes = Sequence[str] | str | None
ClassCount = int | Literal["auto"] | None
Outcome = dict[str, Any]
"""What the core gives for one source."""

BROAD_CLASSES = {"min_variance": 0.1, "max_classes": 5}
"""For the default attribute. All the background has one relief, and a class as narrow as that would
leave the faintest grain to be an object."""


class Options(TypedDict, total=False):
    """The arguments of `classify` that hold for every image of a collection."""

    tree: str | Builder | None
    min_area: float | None
    max_area: float | None
    min_height: float | None
    density: str | None
    model: HiddenMarkovTree | None
    channel: int | None
    connectivity: int | None
    spacing: Sequence[float] | float | None
    volume: bool
    n_jobs: int | None
    random_state: Seed


class Plan:
    """How to read, measure and classify the images of one call."""

    def __init__(
        self,
        attributes: Attributes,
        n_classes: ClassCount,
        scribbles: list[Scribbles | None],
        /,
        **options: Unpack[Options],
    ) -> None:
        if unknown := options.keys() - Options.__annotations__:
            raise TypeError(f"unknown argument `{min(unknown)}`: see those of classify")
        given: dict[str, Any] = {k: value for k, value in options.items() if value is not None}
        model = given.get("model")
        if not isinstance(model, HiddenMarkovTree | None):
            raise TypeError(
                f"`model` must be a HiddenMarkovTree, got {type(model).__name__}; "
                "read a saved one with treemorph.load"
            )
        self.n_jobs: int | None = given.get("n_jobs")
        self.threads = _validate.threads(self.n_jobs)
        self.seed = seed(options.get("random_state", 0))
        self.class_names = _sources.class_names(scribbles)
        self.painted = _painted_classes(scribbles, self.class_names)
        self.is_fitted = hasattr(model, "means_")
        self.in_core = model is None
        """Whether a fit needs nothing but the core, and so can run beside others."""
        if model is None:
            model = self._new_model(n_classes, given.get("density", "gaussian"))
        else:
            self._check_model(model, n_classes, given.get("density"))
        self.model: HiddenMarkovTree = model

        if isinstance(given.get("tree"), Tree):
            raise TypeError("`tree` says which kind to build; pass a tree that is built as `image`")
        builder = given.pop("tree") if callable(given.get("tree")) else None
        self.recipe = self._recipe(attributes, given, builder is not None)
        if self.in_core and self.recipe.attributes in ((), ("relief",)):
            model.set_params(**BROAD_CLASSES)
        channel = given.get("channel")
        self.read = _sources.Reader(
            recipe=self.recipe,
            stated=frozenset(given),
            builder=builder,
            channel=None if channel is None else _validate.integer(channel, "channel"),
            volume=bool(given.get("volume")),
            class_names=self.class_names,
            n_jobs=self.n_jobs,
        )

    def applying(self, model: HiddenMarkovTree) -> "Plan":
        """Return the same plan with a fitted model."""
        plan = copy.copy(self)
        plan.model, plan.is_fitted = model, True
        return plan

    def measure(self, sources: list[Source]) -> list[Outcome | str]:
        """Prune and measure each source, or say why that failed."""
        return self._run(sources, None, None, None)

    def label(self, sources: list[Source]) -> list[Outcome | str]:
        """Classify each source, or say why that failed."""
        if self.is_fitted:
            return self._run(sources, None, self.model._to_core(), self.model._columns())
        if self.in_core:
            return self._run(
                sources, self.model._settings(self.model._most_classes(), self.seed), None, None
            )
        return [self._label_in_python(source) for source in sources]

    def finish(self, item: Item, source: Source, outcome: Outcome) -> Classification:
        """Wrap what `label` gave."""
        fit, node_labels, labels = outcome["labels"]
        model, full = outcome.get("model", self.model), source.origin
        if fit is not None:
            self.check_scribbles([outcome["known"]])
            model = copy.copy(model)
            model._store(fit)
            self._describe(model, source.recipe)
        elif outcome["features"].shape[1] != getattr(
            model, "n_features_in_", model.means_.shape[1]
        ):
            raise ValueError("`attributes` must be as many as `model` was fitted on")
        if not isinstance(full, Tree):
            topology, level = outcome["built"]
            kind = self.recipe.tree
            full = Tree(topology, level, kind, full, spacing=source.spacing, n_jobs=self.n_jobs)
        return Classification(
            labels=labels,
            model=model,
            node_labels=node_labels.astype(np.int32),
            features=outcome["features"],
            observed=outcome["observed"],
            known=outcome["known"],
            recipe=source.recipe,
            index=item.position,
            path=item.path,
            _full=full,
            _original=outcome["original"],
        )

    def fit(self, outcomes: Sequence[Outcome]) -> HiddenMarkovTree:
        """Fit one model to what `measure` gave."""
        known = [outcome["known"] for outcome in outcomes]
        self.check_scribbles(known)
        if len({outcome["recipe"].tree for outcome in outcomes}) > 1:
            raise ValueError("`images` must all have one kind of tree to share a model")
        if not any(outcome["observed"].any() for outcome in outcomes):
            raise ValueError(
                "no node is within `min_area`, `max_area` and `min_height` and has finite "
                "attributes, so there is nothing to fit"
            )
        model = copy.copy(self.model)
        model.fit(
            [skeleton(outcome["parent"]) for outcome in outcomes],
            [outcome["features"] for outcome in outcomes],
            observed=[outcome["observed"] for outcome in outcomes],
            labels=known if self.painted else None,
        )
        self._describe(model, outcomes[0]["recipe"])
        return model

    def check_scribbles(self, known: list[NDArray[np.int32]]) -> None:
        """Refuse a class that no node was given, since its name would fall on an arbitrary one."""
        if self.painted and (lost := self.painted - set(np.concatenate(known).tolist())):
            name = self.class_names[min(lost)] if self.class_names else min(lost)
            raise ValueError(
                f"the `scribbles` of class {name!r} fall on no node of their own; paint more, "
                "lower `min_area` or `min_height`, or use tree='shapes' for dark objects"
            )

    def _label_in_python(self, source: Source) -> Outcome | str:
        (measured,) = self.measure([source])
        if isinstance(measured, str):
            return measured
        try:
            model = self.fit([measured])
        except ValueError as error:
            return str(error)
        (outcome,) = self.applying(model).label([source])
        return outcome if isinstance(outcome, str) else outcome | {"model": model}

    def _run(
        self,
        sources: list[Source],
        settings: _core.MarkovSettings | None,
        model: _core.MarkovModel | None,
        columns: list[int] | None,
    ) -> list[Outcome | str]:
        outcomes: dict[int, Outcome | str] = {}
        # The default attribute depends on the kind of tree, and a collection may mix them.
        for names in {source.recipe.attributes for source in sources}:
            alike = {i: one for i, one in enumerate(sources) if one.recipe.attributes == names}
            recipe = replace(self.recipe, attributes=names)
            found = _core.classify(
                [*alike.values()], recipe, settings, model, columns, self.threads
            )
            for (i, source), outcome in zip(alike.items(), found, strict=True):
                outcomes[i] = (
                    outcome if isinstance(outcome, str) else outcome | {"recipe": source.recipe}
                )
        return [outcomes[i] for i in range(len(sources))]

    def _recipe(self, attributes: Attributes, given: dict[str, Any], custom: bool) -> Recipe:
        remembered = getattr(self.model, "recipe_", Recipe()) if self.is_fitted else Recipe()
        changes = {name: given[name] for name in vars(remembered).keys() & given.keys()}
        if custom:
            changes["tree"] = CUSTOM
        if attributes is not None:
            changes["attributes"] = attributes
        recipe = replace(remembered, **changes)
        if not recipe.attributes and attributes is not None:
            raise ValueError("`attributes` is empty: name at least one")
        if not recipe.attributes and self.is_fitted:
            raise ValueError("`attributes` must name those that `model` was fitted on")
        if remembered.attributes not in ((), recipe.attributes):
            raise ValueError(
                f"`attributes` must be {list(remembered.attributes)}, which `model` was fitted on"
            )
        known = {"relief", *_core.attribute_names(2), *_core.attribute_names(3)}
        if "log_relief" in recipe.attributes:
            raise ValueError("`attributes` can't have 'log_relief': relief is already logarithmic")
        for name in recipe.attributes:
            if name.removeprefix("log_") not in known:
                # A misspelling must not look like a fault of every image. A tree lists near names.
                max_tree([[0]]).features(name.removeprefix("log_"))
        return recipe

    def _new_model(self, n_classes: ClassCount, density: str) -> HiddenMarkovTree:
        fewest = max(self.painted, default=0) + 1
        if n_classes is None:
            n_classes = max(fewest, 2) if self.painted else "auto"
        if not (isinstance(n_classes, str) and n_classes == "auto"):
            n_classes = _validate.integer(n_classes, "n_classes", minimum=1)
            if n_classes > MAX_CLASSES:
                raise ValueError(f"`n_classes` must be at most {MAX_CLASSES}, got {n_classes}")
            if n_classes < fewest:
                raise ValueError(
                    f"`scribbles` need {fewest} classes, but `n_classes` is {n_classes}"
                )
        # The start stays in the core: a GaussianMixture would hold the GIL.
        return HiddenMarkovTree(
            n_classes, density=density, init="fast", n_jobs=self.n_jobs, random_state=self.seed
        )

    def _check_model(self, model: HiddenMarkovTree, n_classes: ClassCount, density: object) -> None:
        count = len(model.means_) if self.is_fitted else model.n_classes
        for name, wanted, own in (
            ("n_classes", n_classes, count),
            ("density", density, model.density),
        ):
            if wanted not in (None, own):
                raise ValueError(f"`{name}` is {wanted!r}, but that of `model` is {own!r}")
        if self.is_fitted:
            known = list(getattr(model, "class_names_", ()))
            if strange := [name for name in self.class_names if name not in known]:
                raise ValueError(f"`scribbles` name {strange[0]!r}, but the classes are {known}")
            if not self.class_names and max(self.painted, default=0) >= len(model.means_):
                raise ValueError(f"`scribbles` must be classes below {count}, as `model` has")
            self.class_names = known

    def _describe(self, model: HiddenMarkovTree, recipe: Recipe) -> None:
        model.class_names_[: len(self.class_names)] = self.class_names
        model.recipe_ = recipe


def skeleton(parent: NDArray[np.uint32]) -> Tree:
    """Return a tree with these links and no image, which is all that a model needs."""
    # An array that came over the network may be unaligned.
    parent = _validate.real_array(parent, "parent")
    topology = _core.Topology(parent, np.arange(len(parent), dtype=np.uint32), 1, False)
    return Tree(topology, np.zeros(len(parent), np.uint8), "max", None)


def _painted_classes(scribbles: list[Scribbles | None], names: list[str]) -> set[int]:
    arrays = [one for one in scribbles if one is not None and not isinstance(one, Mapping)]
    numbers = [k for one in arrays for k in np.unique(_sources.numbered(one)).tolist() if k >= 0]
    return {*range(len(names)), *numbers}
