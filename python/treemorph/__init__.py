"""Connected image processing on morphological trees.

Keep or remove whole image components by size, shape or contrast, so that no edge moves, and let a
hidden Markov tree learn which to keep.
"""

import lazy_loader

# The names are listed in __init__.pyi. They load on first use: scikit-learn is slow to import.
__getattr__, _, _names = lazy_loader.attach_stub(__name__, __file__)

# `help` and `import *` load all that is listed. Of the modules, some need an extra, and some would
# hide the user's `io` and `dask`.
__all__ = [name for name in _names if name not in ("dask", "io", "plot", "report", "video")]


def __dir__() -> list[str]:
    return __all__.copy()
