"""The states of the chain, numbered as in c/impute/multireads.h, and how likely each relation is.

A copy is low or high. A third state, for half-methylated copies, raises the error where alleles often differ.
"""

import math
from itertools import product

import numpy as np

from methstream.core import lib
from methstream.hmm.model import Floats
from methstream.impute.multireads.windows import COPIES

SHARES: int = lib.MS_FAMILY_SHARES
ALIKE = SHARES  # after the shares
RELATIONS = (2, SHARES + 1)  # their shape: low or high, then a share or ALIKE
LOW_TYPES, HIGH_TYPES = 3, 4
# [low or high, pair]: the copy's type. The high types are numbered after the low.
TYPE_OF = np.transpose([*product(range(LOW_TYPES), range(LOW_TYPES, LOW_TYPES + HIGH_TYPES))])
# [size, share]: the low and the high copies. A small family may seem to have one more, which its list lacks.
MEMBERS = (
    ((8, 0), (6, 2), (4, 4), (2, 6), (0, 8)),
    ((4, 0), (3, 1), (2, 2), (1, 3), (0, 4)),
    ((3, 0), (2, 1), (2, 2), (1, 2), (0, 3)),
    ((2, 0), (2, 1), (1, 1), (1, 2), (0, 2)),
)
# [low or high, share or ALIKE]: most of the family is unlike the copy.
IS_IN_MINORITY = np.array([[0, 0, 0, 1, 1, 0], [1, 1, 0, 0, 0, 0]], bool)

_HIGH_CHANCES = (0.03, 0.25, 0.5, 0.75, 0.97)
_ANY_SHARE = 0.02  # the chance that a family's share is not one that its size gives
# The chance of each share if only copies that the reference lacks are high. The listed ones have multireads too.
_UNLISTED_SHARES = np.array([0, 3, 2, 1, 0]) / 6
_ALL_PLACED = 0.01  # the chance that a copy is unlike all of its multireads


def nearness(values: Floats, grid: Floats) -> Floats:
    """[..., point]: each value shared between the points on either side of it, which keeps its mean."""
    return np.stack([np.interp(values, grid, only) for only in np.eye(len(grid))], axis=-1)


def _independent(size: int, high_chance: float) -> Floats:
    """Before its own reads are seen, a copy is high with the chance of its family's share."""
    copies, shares = COPIES[size], np.array([high / (low + high) for low, high in MEMBERS[size]])
    highs = np.arange(copies + 1)
    binomial = [math.comb(copies, high) for high in highs] * high_chance**highs * (1 - high_chance) ** (copies - highs)
    by_share = (1 - _ANY_SHARE) * binomial @ nearness(highs / copies, shares) + _ANY_SHARE / SHARES
    high = shares.clip(_ALL_PLACED, 1 - _ALL_PLACED)
    chances: Floats = np.pad(by_share * [1 - high, high], ((0, 0), (0, 1)))
    return chances


def _relations_by_kind(size: int) -> Floats:
    alike_low, alike_high, unlisted = np.zeros((3, *RELATIONS))
    alike_low[0, ALIKE] = alike_high[1, ALIKE] = 1
    unlisted[0, :SHARES] = _UNLISTED_SHARES
    kinds = *(_independent(size, chance) for chance in _HIGH_CHANCES), alike_low, alike_high, unlisted
    return np.reshape(kinds, (len(kinds), -1))


# [size, kind of family, relation]. In five kinds each copy is high on its own, with one of _HIGH_CHANCES. In two the
# copies are alike. In the last, the high copies are ones that the reference lacks.
RELATIONS_BY_KIND = np.array([_relations_by_kind(size) for size in range(len(COPIES))])
ALIKE_AND_LOW = len(_HIGH_CHANCES)
