"""Each sample's departure from the common level, in bins and in runs of bins. Nothing here knows the groups."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from methstream.cohort.dmr.bins import COUNTS, Bins
from methstream.cohort.dmr.linkage import TERMS, UNITS
from methstream.hmm.model import Floats

MOLECULE_BASES = 150
_AMPLE_READS = 30  # of a site; beyond this, more reads add little to its weight in a region

Indexes = NDArray[np.intp]


def run_sums(values: Floats, starts: Indexes, ends: Indexes) -> Floats:
    """Along the last axis, from each start up to its end."""
    running = np.cumulative_sum(values, axis=-1, include_initial=True)
    return running.take(ends, axis=-1) - running.take(starts, axis=-1)


@dataclass(frozen=True)
class Levels:
    # By [sample, place]
    departure: Floats  # corrected for non-conversion; 0 without reads
    precision: Floats  # 1 / its variance if every call were an independent draw; 0 without reads
    weight: Floats  # of the place, when places are added up
    # By place
    spread: Floats  # level * (1 - level), of all samples together
    sites: Floats
    linkage: Floats  # [term, place], as in linkage.py
    first: NDArray[np.int64]
    last: NDArray[np.int64]

    @classmethod
    def of(cls, bins: Bins, non_conversion: Floats) -> Self:
        methylated, total = (np.ascontiguousarray(bins[name].T) for name in COUNTS)
        failed, sites = non_conversion[:, None], bins["sites"].astype(np.float64)
        level = (methylated - failed * total) / (np.maximum(total, 1) * (1 - failed))
        weight = total / (1 + total / (_AMPLE_READS * sites))
        weights = weight.sum(axis=0)
        common = (weight * level).sum(axis=0) / weights
        reads = total.sum(axis=0)
        smoothed = (common.clip(0, 1) * reads + 0.5) / (reads + 1)
        seen = failed + (1 - failed) * smoothed
        precision = total * (1 - failed) ** 2 / (seen * (1 - seen))
        departure = (level - common) * (total > 0)
        spread, linkage = smoothed * (1 - smoothed), np.array([bins[name] / UNITS for name in TERMS])
        return cls(departure, precision, weight, spread, sites, linkage, bins["first"], bins["last"])

    def runs(self, starts: Indexes, ends: Indexes) -> "Levels":
        """Each run of places as one place. Departures are taken first, so uneven coverage makes no difference."""
        weight = run_sums(self.weight, starts, ends)
        divisor = np.maximum(weight, 1e-6)
        departure = run_sums(self.weight * self.departure, starts, ends) / divisor
        variance = run_sums(self.weight**2 / np.maximum(self.precision, 1e-6), starts, ends)
        precision = weight**2 / np.maximum(variance, 1e-12)
        sites = run_sums(self.sites, starts, ends)
        spread = run_sums(self.spread * self.sites, starts, ends) / sites
        linkage = run_sums(self.linkage, starts, ends)
        return Levels(departure, precision, weight, spread, sites, linkage, self.first[starts], self.last[ends - 1])

    def picked(self, places: Indexes) -> "Levels":
        return Levels(*(column.take(places, axis=-1) for column in vars(self).values()))

    @staticmethod
    def joined(parts: list["Levels"]) -> "Levels":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return Levels(*(np.concatenate(column, axis=-1) for column in columns))

    @property
    def bases(self) -> NDArray[np.int64]:
        return self.last - self.first + 1

    @property
    def sites_per_molecule(self) -> Floats:
        return 1 + (self.sites - 1) * MOLECULE_BASES / (MOLECULE_BASES + self.bases)
