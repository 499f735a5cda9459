"""The chunk type for several samples at the same sites."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from methstream.sites import CLASS_OF_CONTEXT, Calls, Contigs, Sites, StreamInfo


@dataclass(frozen=True)
class SitesBySamples:
    """Sites in genome order, as in `Sites`, with a column for each sample. A chunk may span contigs."""

    contigs: Contigs
    # By site
    contig: NDArray[np.int32]
    position: NDArray[np.int64]
    strand: NDArray[np.uint8]
    context: NDArray[np.uint8]
    # By sample
    samples: tuple[StreamInfo, ...]
    is_methylome: NDArray[np.bool_]
    # By [site, sample]. Where a sample has no row, its counts are 0.
    present: NDArray[np.bool_]
    methylated: NDArray[np.uint32]
    total: NDArray[np.uint32]
    calls: Calls | None  # None if no sample is a methylome; UNDEFINED and NaN where a sample has no call

    def __len__(self) -> int:
        return len(self.position)

    @property
    def context_class(self) -> NDArray[np.uint8]:
        return CLASS_OF_CONTEXT.take(self.context)

    def sample(self, index: int) -> Sites:
        """One sample at all of the chunk's sites, those where it has no row included."""
        calls = None
        if self.calls and self.is_methylome[index]:
            columns = self.calls.columns().values()
            calls = Calls(*(np.ascontiguousarray(column[:, index]) for column in columns))
        methylated, total = np.ascontiguousarray(self.methylated[:, index]), np.ascontiguousarray(self.total[:, index])
        info = self.samples[index]
        return Sites(
            self.contigs, self.contig, self.position, self.strand, self.context, methylated, total, calls, info
        )
