"""The sites of one context in a block, as units: a lone cytosine, or both strands of a CG or CWG."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CLASS_NAMES
from methstream.core import lib, pointer
from methstream.hmm.model import ChainBlock
from methstream.impute.regional.units import site_keys
from methstream.sites import Sites

Singles = NDArray[np.float32]
Indexes = NDArray[np.intp]

CLASSES = range(len(CLASS_NAMES))
_NEW_CONTIG = 1e12  # the gap before a contig's first unit
_MOST_LENGTHS = 30  # a decay over a longer gap would be a subnormal number


@dataclass(frozen=True)
class Units:
    rows: Indexes  # [site]: its row in the block
    of_site: Indexes  # [site]: its unit
    first: Indexes  # [unit]: its first site
    last: Indexes  # [unit]: its second site, or its only one
    gaps: Singles  # [unit]: the bases from the unit before

    def __len__(self) -> int:
        return len(self.first)

    def summed(self, by_site: NDArray[Any]) -> NDArray[Any]:
        """Along the last axis."""
        if len(self) == len(self.rows):
            return by_site
        paired = self.first != self.last
        return np.asarray(by_site.take(self.first, axis=-1) + by_site.take(self.last, axis=-1) * paired)

    def spread(self, by_unit: Singles) -> Singles:
        """Each site gets its unit's values."""
        return by_unit if len(self) == len(self.rows) else by_unit.take(self.of_site, axis=-1)

    def of_partner(self, by_site: Singles) -> Singles:
        """Each site gets the values of the other strand, or zeros."""
        return np.asarray(self.spread(self.summed(by_site)) - by_site)

    def nearby(self, values: Singles, length: float) -> Singles:
        """For [row, unit], the sums over all other units, each weighed by exp(-distance / length)."""
        values = np.ascontiguousarray(values, np.float32)
        if values.shape[1:] != self.gaps.shape:
            raise ValueError("the values do not match the units")
        decays = np.exp(-np.minimum(self.gaps / np.float32(length), _MOST_LENGTHS))
        sums = np.empty_like(values)
        lib.ms_nearby_sums(pointer(values), len(values), len(self), pointer(decays), pointer(sums))
        return sums


def units_by_class(sites: Sites) -> list[Units]:
    is_second, classes = site_keys(ChainBlock(sites))[0] == lib.MS_REGIONAL_PARTNER, sites.context_class
    return [_units(sites, np.flatnonzero(classes == code), is_second) for code in CLASSES]


def _units(sites: Sites, rows: Indexes, is_second: NDArray[np.bool_]) -> Units:
    is_first = ~is_second[rows]
    first = np.flatnonzero(is_first)
    last = np.append(first, len(rows))[1:] - 1
    gaps = np.diff(sites.position[rows[first]], prepend=0).astype(np.float32)
    gaps[np.diff(sites.contig[rows[first]], prepend=-1) != 0] = _NEW_CONTIG
    return Units(rows, np.cumsum(is_first) - 1, first, last, gaps)
