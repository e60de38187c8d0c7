# ruff: noqa: F401
from collections.abc import Callable, Sequence
from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

__version__: str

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
    def connectivity(self) -> int: ...
    @property
    def in_pieces(self) -> bool: ...
