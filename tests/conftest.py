import os
from pathlib import Path

import numpy as np
import pytest

os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture(scope="session")
def data():
    """The folder of real images with ground truth."""
    if "TREEMORPH_DATA" not in os.environ:
        pytest.skip("needs real images: set TREEMORPH_DATA to their folder")
    return Path(os.environ["TREEMORPH_DATA"])


@pytest.fixture
def rng():
    return np.random.default_rng(0)
