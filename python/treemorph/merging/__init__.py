"""Region merging: learned operators, binary partition trees and the area operator.

All follow Gatica-Perez et al., who read a connected operator as a sequence of decisions on whether
two adjacent regions belong together.
"""

from ._merger import RegionMerger
from ._picture import Simplified
from ._plain import area_merge, binary_partition_tree

__all__ = ["RegionMerger", "Simplified", "area_merge", "binary_partition_tree"]
