"""The reference and the unique reads around each batch of candidates."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.core import check, ffi, lib, pointer
from methstream.rescue.scorer import CandidateBatch, ScoringInput

_COLUMN_COUNTS = ffi.sizeof("ms_bayes_column") // 4


@dataclass(frozen=True, slots=True)
class PileupWindow:
    """The fields of ms_bayes_window."""

    contig: int
    start: int
    end: int
    bases: NDArray[np.uint8]
    pile: NDArray[np.uint32]

    def as_struct(self) -> Any:
        arrays = pointer(self.bases), ffi.from_buffer("ms_bayes_column[]", self.pile)
        return ffi.new("ms_bayes_window *", (self.contig, self.start, self.end, *arrays))


def windows(inputs: ScoringInput) -> Iterator[tuple[CandidateBatch, PileupWindow]]:
    """One sweep over the unique reads. Each window takes over what the last one had piled up beyond its start."""
    batches = inputs.unique_reads()
    records = next(batches, None)
    last = None
    for candidates in inputs.candidates():
        if last is not None and last.contig != candidates.contig:
            last = None
        window = _window_after(last, candidates, inputs)
        while records is not None:
            used = check(lib.ms_bayes_pile(pointer(records), len(records), window.as_struct()))
            if used < len(records):
                records = records[used:]
                break
            records = next(batches, None)
        yield candidates, window
        last = window


def _window_after(last: PileupWindow | None, candidates: CandidateBatch, inputs: ScoringInput) -> PileupWindow:
    start = candidates.start - lib.MS_BAYES_FLANK
    end = max(candidates.end + lib.MS_BAYES_FLANK + 1, last.end if last else 0)
    pile = np.zeros((end - start + lib.MS_BAYES_REACH, _COLUMN_COUNTS), np.uint32)
    if last:
        carried = last.pile[start - last.start :]
        pile[: len(carried)] = carried
    bases = inputs.reference.fetch(int(inputs.reference_index[candidates.contig]), start - 2, end + 2)
    return PileupWindow(candidates.contig, start, end, bases, pile)
