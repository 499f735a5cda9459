"""The contigs concatenated in the order of the output, so that a window may hold many of them."""

import numpy as np
from numpy.typing import NDArray

from methstream.core import lib
from methstream.io.reference import Reference
from methstream.sites import Sites


class ContigLayout:
    def __init__(self, reference: Reference, header_order: NDArray[np.int32]) -> None:
        self.reference = reference
        absent = np.ones(len(reference.contigs), bool)
        absent[header_order[header_order >= 0]] = False
        self.order = np.concatenate((header_order, np.flatnonzero(absent)), dtype=np.int32)
        self.lengths = reference.lengths[self.order] * (self.order >= 0)  # -1 is a contig of the header alone
        self._ends = np.cumsum(self.lengths + lib.MS_COUNT_FLANK) - lib.MS_COUNT_FLANK
        self.starts = self._ends - self.lengths
        self.size = int(self._ends[-1])
        self.start_of_contig = self.starts[np.argsort(self.order)[-len(absent) :]]  # by the reference's numbers

    def bases(self, start: int, end: int) -> NDArray[np.uint8]:
        """The base codes of an interval, with N between the contigs and beyond them."""
        bases = np.full(end - start, lib.MS_N, np.uint8)
        inside = slice(np.searchsorted(self._ends, start, "right"), np.searchsorted(self.starts, end))
        for contig, origin, contig_end in zip(
            self.order[inside].tolist(), self.starts[inside].tolist(), self._ends[inside].tolist(), strict=True
        ):
            first, last = max(start, origin), min(end, contig_end)
            bases[first - start : last - start] = self.reference.fetch(contig, first - origin, last - origin)
        return bases

    def places(self, sites: Sites) -> NDArray[np.int64]:
        """Where each site lies in the concatenated contigs."""
        return self.start_of_contig[sites.contig] + sites.position - 1
