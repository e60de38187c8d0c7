from ._merger import RegionMerger as RegionMerger
from ._picture import Simplified as Simplified
from ._plain import area_merge as area_merge
from ._plain import binary_partition_tree as binary_partition_tree
