"""Connected image processing on morphological trees.

Keep or remove whole image components by size, shape or contrast, so that no edge moves, and let a
hidden Markov tree learn which to keep.
"""

import lazy_loader

# The names are listed in __init__.pyi. They load on first use: scikit-learn is slow to import.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
