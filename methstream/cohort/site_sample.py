"""A bounded random sample of the sites that have reads, which does not depend on how they arrive."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.runtime import Runtime

MAX_READS = 24  # settles a sample's state; more would only show how coarse the grid of levels is
_MAX_SITES = 1 << 17
_MAX_CELLS = 1 << 22


class SiteSample:
    """Each site draws a lot in turn, and those with the lowest lots are kept. Their reads wait on disk."""

    def __init__(self, samples: int, runtime: Runtime) -> None:
        self.sites = 0  # with a read in any sample, kept or not
        self._samples, self._capacity = samples, min(_MAX_SITES, _MAX_CELLS // samples)
        self._random = np.random.default_rng(0)
        self._highest_lot = 1.0
        self._file = runtime.scratch_file()
        self._lots, self._offsets = np.empty(0), np.empty(0, np.int64)

    def add(self, methylated: NDArray[Any], total: NDArray[Any], wanted: NDArray[np.bool_]) -> None:
        """Counts by site and sample, and the sites to consider."""
        covered = np.flatnonzero(wanted & total.any(axis=1))
        self.sites += len(covered)
        lots = self._random.random(len(covered))
        drawn = lots <= self._highest_lot
        if not drawn.any():
            return
        reads = np.stack([methylated[covered[drawn]], total[covered[drawn]]], axis=2)
        reads = np.rint(reads * (MAX_READS / np.maximum(reads[..., 1:], MAX_READS))).astype(np.uint8, order="C")
        offsets = self._file.append(reads) + np.arange(len(reads)) * reads[0].nbytes
        self._lots, self._offsets = np.append(self._lots, lots[drawn]), np.append(self._offsets, offsets)
        if len(self._lots) > self._capacity * 5 // 4:
            self._keep_lowest()

    def reads(self) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        """Methylated and all reads by site and sample. The sites are in random order."""
        self._keep_lowest()
        reads = np.empty((len(self._offsets), self._samples, 2), np.uint8)
        for offset, site in zip(self._offsets.tolist(), reads, strict=True):
            self._file.read_into(offset, site)
        return reads[..., 0], reads[..., 1]

    def _keep_lowest(self) -> None:
        kept = np.argsort(self._lots, kind="stable")[: self._capacity]
        self._lots, self._offsets = self._lots[kept], self._offsets[kept]
        if len(kept) == self._capacity:
            self._highest_lot = self._lots[-1]
