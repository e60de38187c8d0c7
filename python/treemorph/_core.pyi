from collections.abc import Sequence
from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

__version__: str
MAX_CLASSES: int
MAX_PIXELS: int
NO_NODE: int

@final
class Topology:
    def __new__(
        cls,
        parent: NDArray[np.uint32],
        node_map: NDArray[np.uint32],
        connectivity: int,
        in_pieces: bool,
    ) -> Self: ...
    @property
    def parent(self) -> NDArray[np.uint32]: ...
    @property
    def node_map(self) -> NDArray[np.uint32]: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    def __len__(self) -> int: ...
    @property
    def connectivity(self) -> int: ...
    @property
    def has_invalid(self) -> bool: ...
    @property
    def in_pieces(self) -> bool: ...

def component_tree(
    image: NDArray[Any],
    connectivity: int,
    valid: NDArray[np.bool_] | None,
    bright_leaves: bool,
    threads: int,
) -> tuple[Topology, NDArray[Any]]: ...
def attribute_names(ndim: int) -> list[str]: ...
def measure(
    full: Topology,
    level: NDArray[Any],
    pruned: tuple[Topology, NDArray[np.uint32]] | None,
    image: NDArray[np.float64] | None,
    spacing: Sequence[float],
    names: Sequence[str],
    threads: int,
) -> list[NDArray[np.float64]]: ...
def accumulate_moment(
    tree: Topology, band: NDArray[Any], statistic: str
) -> NDArray[np.float64]: ...
def extreme(tree: Topology, values: NDArray[Any], over: str, largest: bool) -> NDArray[Any]: ...
def node_sums(tree: Topology, values: NDArray[np.float64], upward: bool) -> NDArray[np.float64]: ...
def dominant_heads(tree: Topology, weight: NDArray[np.float64]) -> NDArray[np.uint32]: ...
def prune(
    tree: Topology, keep: NDArray[np.bool_], threads: int
) -> tuple[Topology, NDArray[np.uint32]]: ...
def reconstruct(
    tree: Topology,
    values: NDArray[Any],
    keep: NDArray[np.bool_] | None,
    fill: int,
    image: NDArray[Any],
    threads: int,
) -> None: ...
def apply_rule(tree: Topology, keep: NDArray[np.bool_], rule: str) -> NDArray[np.bool_]: ...
def subtractive_levels(
    tree: Topology, level: NDArray[Any], keep: NDArray[np.bool_]
) -> NDArray[Any]: ...
def deep_extrema(
    tree: Topology, level: NDArray[Any], bright: bool, h: float
) -> NDArray[np.bool_]: ...
def area_filter(
    image: NDArray[Any],
    connectivity: int,
    valid: NDArray[np.bool_] | None,
    min_area: int,
    bright: bool,
    threads: int,
) -> NDArray[Any]: ...
def classify(
    sources: Sequence[Any],
    choices: Any,
    settings: MarkovSettings | None,
    model: MarkovModel | None,
    columns: Sequence[int] | None,
    threads: int,
) -> list[str | dict[str, Any]]: ...

@final
class MarkovSettings:
    def __new__(
        cls,
        *,
        n_classes: int,
        choose_classes: bool,
        density: str,
        coupled: bool,
        max_iter: int,
        tol: float,
        label_tol: float,
        min_variance: float,
        seed: int,
        frozen: Sequence[int],
    ) -> Self: ...

@final
class MarkovData:
    def __new__(
        cls,
        trees: Sequence[
            tuple[Topology, NDArray[np.float64], NDArray[np.bool_] | None, NDArray[np.int32] | None]
        ],
        label_weight: float | None,
    ) -> Self: ...
    @property
    def n_observed(self) -> int: ...
    def select(self, columns: Sequence[int]) -> MarkovData: ...
    def select_attributes(
        self, count: int | None, settings: MarkovSettings, threads: int
    ) -> list[int]: ...
    def variance_floor(self, settings: MarkovSettings) -> list[float]: ...
    def sample(self, settings: MarkovSettings) -> MarkovSample: ...

@final
class MarkovSample:
    def values(self) -> NDArray[np.float64]: ...
    def standardisation(self) -> list[tuple[float, float]]: ...
    def start(self, data: MarkovData, settings: MarkovSettings, threads: int) -> MarkovModel: ...

@final
class MarkovModel:
    def __new__(
        cls,
        density: str,
        classes: Sequence[tuple[list[float], list[float], list[float]]],
        root_prior: Sequence[float],
        transition: NDArray[np.float64] | None,
    ) -> Self: ...
    @property
    def classes(self) -> list[tuple[list[float], list[float], list[float]]]: ...
    @property
    def root_prior(self) -> list[float]: ...
    @property
    def transition(self) -> list[float]: ...
    @property
    def coupled(self) -> bool: ...
    def marginal_densities(
        self, attribute: int, values: NDArray[np.float64]
    ) -> NDArray[np.float64]: ...
    def bic(self, log_likelihood: float, n_observed: int) -> float: ...
    def score(self, data: MarkovData, threads: int) -> list[float]: ...
    def posteriors(self, data: MarkovData, threads: int) -> list[NDArray[np.float64]]: ...
    def predict(self, data: MarkovData, viterbi: bool, threads: int) -> list[NDArray[np.uint8]]: ...
    def sample(
        self, topology: Topology, seed: int
    ) -> tuple[NDArray[np.float64], NDArray[np.uint8]]: ...
    def expect(self, data: MarkovData, threads: int) -> list[list[float]]: ...
    def maximize(
        self, statistics: Sequence[float], floor: Sequence[float], frozen: Sequence[int]
    ) -> MarkovModel: ...
    def sorted(self, pinned: Sequence[int]) -> MarkovModel: ...
    def fit(
        self, data: MarkovData, settings: MarkovSettings, as_given: bool, threads: int
    ) -> tuple[MarkovModel, list[float], bool]: ...

_MergeInput = tuple[NDArray[Any], NDArray[np.bool_] | None, int, int]
_Examples = list[NDArray[np.float32]]
_Mixture = tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]

@final
class Merger:
    FEATURES: int
    @staticmethod
    def learned(
        local: NDArray[np.float32],
        early: NDArray[np.float32],
        committee: Sequence[NDArray[np.float32]],
        late: NDArray[np.float32],
        object: NDArray[np.float32] | None,
        min_area: int | None,
    ) -> Merger: ...
    @staticmethod
    def paper(
        same: _Mixture,
        different: _Mixture,
        prior_log_odds: float,
        median: bool,
        min_area: int | None,
    ) -> Merger: ...
    def simplify(
        self, input: _MergeInput, regions: int | None, paint: bool, median: bool
    ) -> tuple[NDArray[np.uint32], NDArray[Any] | None]: ...
    def tree(self, input: _MergeInput) -> tuple[Topology, NDArray[np.float64]]: ...
    def examples(
        self, input: _MergeInput, annotations: NDArray[np.uint32], stage: str
    ) -> _Examples: ...

def appearance_examples(
    input: _MergeInput, mask: NDArray[np.bool_], min_area: int | None
) -> _Examples: ...
def window_pairs(
    input: _MergeInput,
    annotations: NDArray[np.uint32],
    window: float,
    median: bool,
    min_area: int | None,
) -> tuple[NDArray[np.float64], NDArray[np.float32]]: ...
def binary_partition_tree(
    input: _MergeInput, per_contour: bool
) -> tuple[Topology, NDArray[np.float64]]: ...
def area_merge(
    input: _MergeInput, area: int, paint: bool
) -> tuple[NDArray[np.uint32], NDArray[Any] | None]: ...
def find_sources(
    frame: NDArray[np.float32] | NDArray[np.float64],
    weight: NDArray[np.float32] | None,
    valid: NDArray[np.bool_] | None,
    labels: NDArray[np.int32] | None,
    max_false: float | None,
    coupled: bool,
    threads: int,
) -> dict[str, Any]: ...
def quadtree(
    image: NDArray[Any], valid: NDArray[np.bool_] | None, connectivity: int
) -> tuple[Topology, NDArray[np.float64]]: ...
def tree_of_shapes(
    image: NDArray[Any], valid: NDArray[np.bool_] | None, connectivity: int, threads: int
) -> tuple[Topology, NDArray[Any]]: ...
def alpha_tree(
    image: NDArray[Any],
    valid: NDArray[np.bool_] | None,
    connectivity: int,
    metric: str,
    threads: int,
) -> tuple[Topology, NDArray[np.float64]]: ...
def graph_tree(
    starts: NDArray[np.uint32],
    neighbours: NDArray[np.uint32],
    values: NDArray[Any],
    valid: NDArray[np.bool_] | None,
    bright: bool,
    threads: int,
) -> tuple[Topology, NDArray[Any]]: ...

FIELD_DIAMETER: int

def resize_plane(
    image: NDArray[np.float32], target: Sequence[int], threads: int
) -> NDArray[np.float32]: ...
def field_of_view(brightness: NDArray[np.float32], threads: int) -> NDArray[np.bool_] | None: ...
def enhance_vessels(
    green: NDArray[np.float32], valid: NDArray[np.bool_], bright: bool, paper: bool, threads: int
) -> NDArray[np.float32]: ...
def fill_holes(mask: NDArray[np.bool_], area: int) -> NDArray[np.bool_]: ...
def vessel_segments(
    mask: NDArray[np.bool_], skeleton: NDArray[np.bool_], threads: int
) -> NDArray[np.float64]: ...
