"""Work too large for one machine, on Dask. Whichever scheduler is current runs it.

Each task uses one thread unless ``n_jobs`` says otherwise, since Dask runs many at once.
"""

import lazy_loader

# A worker that only filters need not import scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
