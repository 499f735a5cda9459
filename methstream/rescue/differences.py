"""The unique reads as their differences from the reference (c/rescue/differences.h), in a temporary file."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.core import Bytes, check, ffi, lib, pointer
from methstream.rescue.scorer import Fetch
from methstream.runtime import Runtime
from methstream.runtime.block_file import BlockFile
from methstream.runtime.buffers import Buffer, ByteArray, OutputBuffers
from methstream.runtime.sorter import LAST_ITEM, Sorter

_BLOCK_SHARE = 8  # of a block of records, whose differences take about a twentieth


class Differences:
    def __init__(self, scanner: Any, fetch: Fetch, runtime: Runtime) -> None:
        self._scanner, self._fetch, self._runtime = scanner, fetch, runtime
        self.file = BlockFile(runtime)

    def gather(self, batches: Iterable[Bytes]) -> None:
        """From all the records, in place of any gathered before."""
        self.clear()
        self.file.extend_joined(chain.from_iterable(self._runtime.map(self._of_batch, _with_offsets(batches))))

    def without(self, anchors: Sorter) -> Iterator[ByteArray]:
        """The anchors are marked as left out, since they would be evidence for the candidates that they are part of."""
        extents, extent_blocks, cursor = Buffer(), chain(anchors, [LAST_ITEM]), ffi.new("ms_read_cursor *")
        for block in self.file.between(0, self.file.size):
            reads = Buffer(bytearray(block))
            while anchors and reads and extents.refill(extent_blocks):
                check(lib.ms_leave_out_reads(cursor, reads.struct, extents.struct))
            yield reads.whole

    def clear(self) -> None:
        self.file.close()
        self.file = BlockFile(self._runtime)

    def _of_batch(self, batch: tuple[int, Bytes]) -> list[ByteArray]:
        offset, records = batch
        step = partial(lib.ms_find_differences, self._scanner, ffi.new("int64_t *", offset))
        size = self._runtime.block_bytes // _BLOCK_SHARE + 1
        return list(_beside_reference(step, records, self._fetch, self._runtime.chunk_sites, size))


def as_candidates(blocks: Iterable[Bytes | ByteArray], fetch: Fetch, runtime: Runtime) -> Iterator[ByteArray]:
    """Each read as a candidate at its own place."""
    for block in blocks:
        yield from _beside_reference(lib.ms_restore_calls, block, fetch, runtime.chunk_sites, runtime.block_bytes)


def fetch_for_reads(fetch: Fetch, reference: Any) -> NDArray[np.uint8]:
    """Point an ms_bases at the bases of its range. Returns them, for the caller to keep alive."""
    margin = lib.MS_BASES_MARGIN
    bases = fetch(reference.contig, reference.start - margin, reference.end + lib.MS_EVIDENCE_REACH + margin)
    reference.bases = pointer(bases) + margin
    return bases


def _beside_reference(
    step: Callable[..., int], block: Bytes | ByteArray, fetch: Fetch, fetched_bases: int, output_bytes: int
) -> Iterator[ByteArray]:
    reads, reference, outputs = Buffer(block), ffi.new("ms_bases *"), OutputBuffers(1, output_bytes)
    step = partial(step, ffi.new("ms_read_cursor *"), reference, reads.struct)
    while True:
        for (full,) in outputs.fill(step):
            yield full
        if not reads:
            break
        reference.end += fetched_bases
        _alive = fetch_for_reads(fetch, reference)
    yield from filter(len, outputs.take())


def _with_offsets(batches: Iterable[Bytes]) -> Iterator[tuple[int, Bytes]]:
    offset = 0
    for batch in batches:
        yield offset, batch
        offset += len(batch)
