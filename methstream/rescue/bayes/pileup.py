"""The reference and the unique reads in windows of the genome."""

from collections.abc import Iterable

import numpy as np

from methstream.core import Bytes, check, ffi, lib, pointer
from methstream.rescue.differences import fetch_for_reads
from methstream.rescue.scorer import Fetch
from methstream.runtime.buffers import Buffer, ByteArray

BIN_BASES: int = lib.MS_BAYES_BIN_BASES


class Window:
    """An ms_bayes_window, and the arrays that it points to."""

    def __init__(self, contig: int, start: int, end: int, fetch: Fetch) -> None:
        self.contig, self.start, self.end = contig, start, end
        struct = ffi.new("ms_bayes_window *", {"reference": (contig, start, end)})
        self.struct = ffi.gc(struct, lib.ms_bayes_free_mismatches)
        self._bases = fetch_for_reads(fetch, self.struct.reference)
        length = end - start + lib.MS_EVIDENCE_REACH + 1
        self._columns = np.zeros(length * ffi.sizeof("ms_bayes_column"), np.uint8)
        self.struct.columns = ffi.from_buffer("ms_bayes_column[]", self._columns)
        self.starts, self.reached = (np.zeros(length // BIN_BASES + 1, dtype) for dtype in (np.uint32, np.uint8))
        self.struct.starts, self.struct.reached = pointer(self.starts), pointer(self.reached)
        self.bin_count = (end - start) // BIN_BASES


class MultireadPileup:
    """An ms_bayes_multireads."""

    def __init__(self, start: int, tile_bases: int) -> None:
        self._reads = np.zeros((8, tile_bases + lib.MS_EVIDENCE_REACH), np.uint8)
        self.struct = ffi.new("ms_bayes_multireads *", (start, self._reads.shape[1], pointer(self._reads)))

    def add(self, candidates: ByteArray) -> None:
        check(lib.ms_bayes_pile_multireads(Buffer(candidates).struct, self.struct))


class Pileup:
    """One sweep over the differences of unique reads."""

    def __init__(self, reads: Iterable[Bytes | ByteArray], fetch: Fetch) -> None:
        self._blocks, self._waiting, self._fetch = iter(reads), Buffer(), fetch
        self._cursor, self._recent = ffi.new("ms_read_cursor *"), ffi.new("uint64_t[]", lib.MS_RECENT_MOLECULES)
        self._last: Window | None = None

    def window(self, contig: int, start: int, end: int) -> Window:
        """One that holds this range. It must not start before the last."""
        last = self._last if self._last and self._last.contig == contig else None
        start, end = start - start % BIN_BASES, end + -end % BIN_BASES
        window = self._last = Window(contig, start, max(end, last.end) if last else end, self._fetch)
        if last:
            check(lib.ms_bayes_carry_over(last.struct, window.struct))
        while self._waiting.refill(self._blocks):
            check(lib.ms_bayes_pile(self._cursor, self._recent, self._waiting.struct, window.struct))
            if self._waiting:
                break
        return window
