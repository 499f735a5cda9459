"""Add the cytosines of the reference that a table lacks."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from methstream.core import check, lib, pointer
from methstream.io.reference import Reference
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.tables.reference_windows import ReferenceWindow, WindowBatch, batches, contig_length
from methstream.tables.scope import ContextScope
from methstream.tables.tally import TableTally


def completed(
    chunks: Iterable[Sites], scope: ContextScope, reference: Reference, runtime: Runtime, tally: TableTally
) -> Iterator[Sites]:
    """The table's contigs in its order, then the reference's others."""
    wanted = scope.wanted()

    def complete(batch: WindowBatch) -> tuple[Sites, int]:
        lengths = [window.end - window.start for window in batch.windows]
        contigs, info = batch.rows.contigs, scope.added_to(batch.rows.info)
        listed = Sites.empty(contigs, max(lengths))
        out = Sites.empty(contigs, sum(lengths) + len(batch.rows), called=bool(batch.rows.calls), info=info)
        count = lib.ms_table_complete(*batch.arguments(reference), pointer(wanted), listed.as_struct(), out.as_struct())
        return out[: check(count)], count - len(batch.rows)

    # About two bases in five are cytosines, on one strand or the other.
    for chunk, added in runtime.map(complete, _ReferenceWalk(reference, 2 * runtime.chunk_sites).batches(chunks)):
        tally.added += added
        if len(chunk):
            yield chunk


class _ReferenceWalk:
    """Goes over every base of the reference once, keeping pace with the table."""

    def __init__(self, reference: Reference, size: int) -> None:
        self._reference, self._size = reference, size
        self._unvisited = np.ones(len(reference.lengths), np.bool_)
        self._contig = self._length = self._reached = 0

    def batches(self, chunks: Iterable[Sites]) -> Iterator[WindowBatch]:
        chunk = None
        for chunk in chunks:
            yield from batches(chunk, self._up_to_last_row(chunk), self._size)
        if chunk is not None:
            yield from batches(chunk[:0], self._rest(), self._size)

    def _up_to_last_row(self, chunk: Sites) -> Iterator[ReferenceWindow]:
        for first, last in pairwise(chunk.contig_runs().tolist()):
            contig = int(chunk.contig[first])
            if contig != self._contig or not self._length:
                yield from self._move_to(contig)
            positions = chunk.position[first:last]
            end = min(int(positions[-1]), self._length)
            while end - self._reached > self._size:
                rows = int(positions.searchsorted(self._reached + self._size, "right"))
                yield self._advance(self._reached + self._size, rows)
                positions = positions[rows:]
            yield self._advance(end, len(positions))

    def _rest(self) -> Iterator[ReferenceWindow]:
        for contig in np.flatnonzero(self._unvisited):
            yield from self._move_to(int(contig))
        yield from self._finish_contig()

    def _move_to(self, contig: int) -> Iterator[ReferenceWindow]:
        yield from self._finish_contig()
        self._contig, self._length, self._reached = contig, contig_length(self._reference, contig), 0
        self._unvisited[contig : contig + 1] = False

    def _finish_contig(self) -> Iterator[ReferenceWindow]:
        while self._reached < self._length:
            yield self._advance(min(self._reached + self._size, self._length), 0)

    def _advance(self, end: int, rows: int) -> ReferenceWindow:
        start, self._reached = self._reached, end
        return ReferenceWindow(self._contig, start, end, rows)
