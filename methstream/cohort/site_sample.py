"""A bounded random sample of the sites that have reads, which does not depend on how they arrive."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_READS = 24  # settles a sample's state; more would only show how coarse the grid of levels is
_MAX_SITES = 1 << 17
_MAX_CELLS = 1 << 22


class SiteSample:
    """Each site draws a lot in turn, and those with the lowest lots are kept."""

    def __init__(self, samples: int) -> None:
        self.sites = 0  # with a read in any sample, kept or not
        self._capacity = min(_MAX_SITES, _MAX_CELLS // samples)
        self._random = np.random.default_rng(0)
        self._highest_lot = 1.0
        self._held = 0
        self._lots = [np.empty(0)]
        self._reads = [np.empty((0, samples, 2), np.uint8)]

    def add(self, methylated: NDArray[Any], total: NDArray[Any], wanted: NDArray[np.bool_]) -> None:
        """Counts by site and sample, and the sites to consider."""
        covered = np.flatnonzero(wanted & total.any(axis=1))
        self.sites += len(covered)
        lots = self._random.random(len(covered))
        drawn = lots <= self._highest_lot
        if not drawn.any():
            return
        reads = np.stack([methylated[covered[drawn]], total[covered[drawn]]], axis=2)
        reads = np.rint(reads * (MAX_READS / np.maximum(reads[..., 1:], MAX_READS))).astype(np.uint8)
        self._lots.append(lots[drawn])
        self._reads.append(reads)
        self._held += len(reads)
        if self._held > self._capacity * 5 // 4:
            self._keep_lowest()

    def reads(self) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        """Methylated and all reads by site and sample. The sites are in random order."""
        self._keep_lowest()
        return self._reads[0][..., 0], self._reads[0][..., 1]

    def _keep_lowest(self) -> None:
        lots = np.concatenate(self._lots)
        kept = np.argsort(lots, kind="stable")[: self._capacity]
        self._lots, self._reads, self._held = [lots[kept]], [np.concatenate(self._reads)[kept]], len(kept)
        if len(kept) == self._capacity:
            self._highest_lot = lots[kept[-1]]
