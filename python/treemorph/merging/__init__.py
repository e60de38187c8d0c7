"""Region merging: learned operators, binary partition trees and the area operator.

All follow Gatica-Perez et al., who read a connected operator as a sequence of decisions on whether
two adjacent regions belong together.
"""

import lazy_loader

# The operators that need no training load without scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
