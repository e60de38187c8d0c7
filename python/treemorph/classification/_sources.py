"""An image, a file or a tree, checked and ready for the core."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core, _validate
from ..hierarchies import alpha_tree, quadtree
from ..io import read_with_metadata
from ..markov._inputs import MAX_CLASSES, UNLABELLED
from ..tree import GREY_KINDS, Tree
from ._recipe import CUSTOM, KINDS, Recipe

Input = ArrayLike | Tree | str | os.PathLike[str]
Scribbles = ArrayLike | Mapping[str, ArrayLike]
Builder = Callable[[NDArray[Any]], Tree]


class Item(NamedTuple):
    """One member of a collection, as the user gave it."""

    position: int
    image: Input
    valid: ArrayLike | None = None
    scribbles: Scribbles | None = None

    @property
    def path(self) -> Path | None:
        """The file to read, if any."""
        return Path(self.image) if isinstance(self.image, str | os.PathLike) else None

    def blame(self, error: Exception) -> Exception:
        """Return an error of the same kind that names this item."""
        name = f"images[{self.position}]" if self.path is None else str(self.path)
        if isinstance(error, OSError) or str(error).startswith(name):
            return error
        return (TypeError if isinstance(error, TypeError) else ValueError)(f"{name}: {error}")


@dataclass(frozen=True, kw_only=True)
class Source:
    """What `_core.classify` reads."""

    values: NDArray[Any]
    """An image's pixels, or a tree's levels."""
    connectivity: int
    spacing: tuple[float, ...]
    valid: NDArray[np.bool_] | None = None
    scribbles: NDArray[np.int8] | None = None
    topology: _core.Topology | None = None
    among: NDArray[np.bool_] | None = None
    grey: NDArray[np.float64] | None = None
    origin: NDArray[Any] | Tree
    """The image in its own dtype, or the tree before any pruning."""
    recipe: Recipe
    """Completed by what this source is."""


@dataclass(frozen=True, kw_only=True)
class Reader:
    """Turns items into sources. It may be called from several threads."""

    recipe: Recipe
    stated: frozenset[str]
    """The fields of the recipe that are arguments of this call."""
    builder: Builder | None
    channel: int | None
    volume: bool
    class_names: list[str]
    n_jobs: int | None

    def __call__(self, item: Item) -> Source:
        source = self._of_tree(item) if isinstance(item.image, Tree) else self._of_image(item)
        if item.scribbles is None:
            return source
        return replace(source, scribbles=_painted(item.scribbles, source, self.class_names))

    def _of_tree(self, item: Item) -> Source:
        if item.valid is not None:
            raise ValueError("`valid` can't change a tree that is built; pass it to the builder")
        return self._built(item.image)

    def _of_image(self, item: Item) -> Source:
        recipe, (image, volume) = self.recipe, self._pixels(item)
        if self.builder is not None:
            if item.valid is not None:
                raise ValueError("`valid` can't reach your own `tree`; pass it to the builder")
            return self._built(self.builder(np.asanyarray(image)))
        if recipe.tree == CUSTOM:
            raise ValueError(
                "`model` was fitted on trees that you built; pass such a tree, or its builder as "
                "`tree`"
            )
        if recipe.tree not in GREY_KINDS:
            build = alpha_tree if recipe.tree == "alpha" else quadtree
            options: dict[str, Any] = {"volume": volume, "spacing": recipe.spacing}
            return self._built(
                build(image, recipe.connectivity, item.valid, self.n_jobs, **options)
            )
        pixels, valid, reach = _validate.image(
            image, recipe.connectivity, item.valid, volume=volume
        )
        return Source(
            values=_validate.numeric(pixels),
            connectivity=reach,
            spacing=_validate.spacing(recipe.spacing, pixels.ndim),
            valid=valid,
            origin=pixels,
            recipe=replace(recipe, attributes=recipe.attributes or ("relief",)),
        )

    def _pixels(self, item: Item) -> tuple[Any, bool]:
        """The array to build a tree of, and whether it is surely no colour image."""
        image: Any = item.image
        if item.path is not None:
            image, metadata = read_with_metadata(item.path)
            if metadata.channels == 1:
                return image, self.volume or metadata.axes.startswith(("Z", "T"))
            if self.channel is None and self.builder is None and self.recipe.tree != "alpha":
                raise ValueError(f"it has {metadata.channels} channels; pick one with `channel`")
        if self.channel is None:
            return image, self.volume
        image = np.asanyarray(image)
        if image.ndim < 3 or not -image.shape[-1] <= self.channel < image.shape[-1]:
            raise ValueError(f"`channel` is {self.channel}, but `image` has shape {image.shape}")
        return image[..., self.channel], True

    def _built(self, tree: object) -> Source:
        if not isinstance(tree, Tree):
            raise TypeError(f"`tree` must return a Tree, got {type(tree).__name__}")
        full, among = tree, None
        if tree._source is not None:
            full, original = tree._source
            among = np.zeros(len(full), np.bool_)
            among[original] = True
        return Source(
            values=_validate.numeric(full.level),
            connectivity=tree.connectivity,
            spacing=tree.spacing,
            topology=full._topology,
            among=among,
            grey=full._measurements._grey(),
            origin=full,
            recipe=self._recipe_of(tree),
        )

    def _recipe_of(self, tree: Tree) -> Recipe:
        """What a tree was built with replaces the defaults, and must agree with the arguments."""
        recipe = self.recipe
        wanted = vars(recipe) | {"spacing": _validate.spacing(recipe.spacing, len(tree.shape))}
        own: dict[str, Any] = {"tree": tree.kind, "connectivity": tree.connectivity}
        own["spacing"] = tree.spacing
        for name in own.keys() & self.stated:
            if wanted[name] != own[name]:
                raise ValueError(
                    f"`{name}` is {wanted[name]!r}, but the tree was built with {own[name]!r}; "
                    "pass it to the builder"
                )
        if recipe.tree == CUSTOM or tree.kind not in KINDS or not tree._on_grid:
            own["tree"] = CUSTOM
        has_relief = tree.kind in GREY_KINDS and tree._on_grid
        names = recipe.attributes or ("relief" if has_relief else "mean",)
        for name in names:
            if not (has_relief and name == "relief"):
                _validate.choice(name.removeprefix("log_"), "attributes", tree.attributes)
        return replace(recipe, attributes=names, **own)


def class_names(all_scribbles: list[Scribbles | None]) -> list[str]:
    """Return the names in the scribbles of a collection, in the order that they first come."""
    given = [one for one in all_scribbles if one is not None]
    named = [one for one in given if isinstance(one, Mapping)]
    if 0 < len(named) < len(given):
        raise TypeError("`scribbles` must be all dicts or all arrays, so that classes line up")
    names = list(dict.fromkeys(name for one in named for name in one))
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"the keys of `scribbles` must be names of classes, got {names}")
    if len(names) > MAX_CLASSES:
        raise ValueError(f"`scribbles` may name {MAX_CLASSES} classes, got {len(names)}")
    return names


def numbered(scribbles: ArrayLike) -> NDArray[np.int8]:
    """Check an image of classes, in which -1 or a masked pixel is unpainted."""
    classes = _validate.real_array(scribbles, "scribbles")
    if classes.dtype.kind not in "iu" or classes.size == 0:
        raise TypeError(
            "`scribbles` must be a dict of masks, such as {'cell': mask}, or an image of integers"
        )
    painted = ~np.ma.getmaskarray(np.asanyarray(scribbles)) & (classes != UNLABELLED)
    if painted.all():
        raise ValueError(
            "`scribbles` must be -1 at unpainted pixels; if yours are 0 there, pass "
            "scribbles.astype(int) - 1"
        )
    if (painted & ((classes < 0) | (classes >= MAX_CLASSES))).any():
        raise ValueError(f"`scribbles` must be classes from 0 to {MAX_CLASSES - 1}, or -1")
    return np.where(painted, classes.astype(np.int8), np.int8(UNLABELLED))


def _painted(scribbles: Scribbles, source: Source, names: list[str]) -> NDArray[np.int8]:
    shape = source.origin.shape
    if not isinstance(scribbles, Mapping):
        if np.shape(scribbles) != shape:
            raise ValueError(f"`scribbles` must have shape {shape}, got {np.shape(scribbles)}")
        return numbered(scribbles)
    classes = np.full(shape, UNLABELLED, np.int8)
    for name, mask in scribbles.items():
        painted = _validate.booleans(mask, f"scribbles[{name!r}]", shape)
        if (other := classes[painted].max(initial=UNLABELLED)) != UNLABELLED:
            raise ValueError(f"`scribbles` paint a pixel both {names[other]!r} and {name!r}")
        classes[painted] = names.index(name)
    return classes
