"""The levels that a site can have, and the fixed roles among the region types."""

import numpy as np
from numpy.typing import NDArray

from methstream.core import lib

TYPES: int = lib.MS_REGIONAL_TYPES

# Closest where binomial noise is least, so that a deep site's level does not snap to the grid.
_LOW = [0, 15, 32, 55, 82, 120, 165, 215, 270, 330, 392, 456]
_HIGH = [520, 584, 646, 706, 763, 815, 862, 904, 939, 967, 987, 998]
LEVELS = np.array(_LOW + _HIGH) / 1000
LEAST_METHYLATED = 0.1  # well above failed conversion, and low enough for methylated CHH
IS_METHYLATED = LEVELS >= LEAST_METHYLATED
IS_FAINT = (LEVELS > 0) & ~IS_METHYLATED

# This type has no faint CG sites, which tells the non-conversion rate from a low level.
UNMETHYLATED_TYPE = 0
# A patch is a region where one strand alone shows C. Weights are held as the plus strand has them.
MINUS_PATCH, PLUS_PATCH = TYPES - 2, TYPES - 1


def mirror(has_patches: bool) -> NDArray[np.int64]:
    """For each type, the type whose plus strand is like its minus strand."""
    return np.array([*range(MINUS_PATCH), PLUS_PATCH, MINUS_PATCH]) if has_patches else np.arange(TYPES)
