"""The reference and the unique reads around each batch of candidates."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.core import check, ffi, lib, pointer
from methstream.rescue.scorer import Batches, CandidateBatch, ScoringInput, candidate_batches
from methstream.runtime.buffers import Buffer, OutputBuffers, transform

_COLUMN_COUNTS = ffi.sizeof("ms_bayes_column") // 4
_MARGIN = lib.MS_BAYES_REACH + 2  # of bases, for the contexts of a read that overhangs the window


@dataclass(frozen=True, slots=True)
class PileupWindow:
    """The fields of ms_bayes_window."""

    contig: int
    start: int
    end: int
    bases: NDArray[np.uint8]
    pile: NDArray[np.uint32]

    def as_struct(self) -> Any:
        arrays = pointer(self.bases[_MARGIN:]), ffi.from_buffer("ms_bayes_column[]", self.pile)
        return ffi.new("ms_bayes_window *", (self.contig, self.start, self.end, *arrays))


def unique_reads(inputs: ScoringInput) -> Batches:
    """In the form of candidates, with their PCR copies marked."""
    laid = ffi.new("ms_bayes_laid *")
    lay_reads = partial(lib.ms_bayes_lay_reads, laid)
    blocks = transform(lay_reads, inputs.unique_reads(), OutputBuffers(1, inputs.runtime.block_bytes))
    for batch in candidate_batches((block for (block,) in blocks), inputs.runtime):
        if laid.guessed_strands:
            bases = inputs.reference.fetch(int(inputs.reference_index[batch.contig]), batch.start, batch.end)
            reads = Buffer(batch.data)
            check(lib.ms_bayes_settle_strands(reads.struct, pointer(bases), batch.start, batch.end))
        yield batch


def windows(inputs: ScoringInput, reads: Batches, candidates: Batches) -> Iterator[tuple[CandidateBatch, PileupWindow]]:
    """One sweep over the reads. Each window takes over what the last one had piled up beyond its start."""
    blocks, waiting = (batch.data for batch in reads), Buffer()
    last = None
    for batch in candidates:
        if last is not None and last.contig != batch.contig:
            last = None
        window = _window_after(last, batch, inputs)
        while waiting.refill(blocks):
            check(lib.ms_bayes_pile(waiting.struct, window.as_struct()))
            if waiting:
                break
        yield batch, window
        last = window


def _window_after(last: PileupWindow | None, candidates: CandidateBatch, inputs: ScoringInput) -> PileupWindow:
    start = candidates.start - lib.MS_BAYES_FLANK
    end = max(candidates.end + lib.MS_BAYES_FLANK + 1, last.end if last else 0)
    pile = np.zeros((end - start + lib.MS_BAYES_REACH, _COLUMN_COUNTS), np.uint32)
    if last:
        carried = last.pile[start - last.start :]
        pile[: len(carried)] = carried
    bases = inputs.reference.fetch(int(inputs.reference_index[candidates.contig]), start - _MARGIN, end + _MARGIN)
    return PileupWindow(candidates.contig, start, end, bases, pile)
