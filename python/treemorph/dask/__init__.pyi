from ._arrays import map_stack as map_stack
from ._classes import classify as classify
from ._classes import fit as fit
from ._filters import area_closing as area_closing
from ._filters import area_opening as area_opening
