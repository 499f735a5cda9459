"""Add the cytosines of the reference that a table lacks, in the contexts and on the strands that the table covers."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CLASS_NAMES, TRINUCLEOTIDES
from methstream.core import check, lib, pointer
from methstream.io.reference import Reference
from methstream.runtime import Runtime
from methstream.sites import CLASS_OF_CONTEXT, Sites, StreamInfo
from methstream.tables.reference_check import Window, WindowBatch, batches, rows_by_contig, windows_over
from methstream.tables.tally import TableTally


def completed(chunks: Iterable[Sites], reference: Reference, runtime: Runtime, tally: TableTally) -> Iterator[Sites]:
    """The table's contigs in its order, then the reference's others. The chunks' `info` says which sites to add."""
    chunks = iter(chunks)
    first = next(chunks)
    info, chunks = first.info, chain(iter([first]), chunks)
    del first
    wanted = _wanted(info)
    names = [f"{name} (strands merged)" if name in info.merged else name for name in info.contexts or CLASS_NAMES]
    tally.added_contexts = ", ".join(names)

    def complete(batch: WindowBatch) -> tuple[Sites, int]:
        rows, lengths = batch.rows, [window.end - window.start for window in batch.windows]
        listed = Sites.empty(rows.contigs, max(lengths))
        room = sum(lengths) + len(rows)
        out = Sites.empty(rows.contigs, room, called=bool(rows.calls), multireads=bool(rows.multireads), info=info)
        count = lib.ms_table_complete(*batch.arguments(reference), pointer(wanted), listed.as_struct(), out.as_struct())
        return out[: check(count)], count - len(rows)

    # About two bases in five are cytosines, on one strand or the other.
    for chunk, added in runtime.map(complete, _over_every_base(chunks, reference, 2 * runtime.chunk_sites)):
        tally.added += added
        if len(chunk):
            yield chunk


def _wanted(info: StreamInfo) -> NDArray[np.uint8]:
    """For each strand and context, whether such a cytosine should have a row."""
    plus = np.isin(CLASS_OF_CONTEXT, [CLASS_NAMES.index(name) for name in info.contexts or CLASS_NAMES])
    minus = plus & ~np.isin(CLASS_OF_CONTEXT, [CLASS_NAMES.index(name) for name in info.merged])
    # Opposite a CCG there is no CHG to merge it with.
    lone = TRINUCLEOTIDES.index("CCG")
    minus[lone] = plus[lone]
    return np.array([plus, minus], np.uint8)


def _over_every_base(chunks: Iterable[Sites], reference: Reference, size: int) -> Iterator[WindowBatch]:
    """Go over the reference once, keeping pace with the table, which has rows."""
    unvisited = np.ones(len(reference.lengths), np.bool_)
    no_rows = np.empty(0, np.int64)
    current = reached = current_length = 0

    def up_to_last_row(chunk: Sites) -> Iterator[Window]:
        nonlocal current, reached, current_length
        for contig, length, positions in rows_by_contig(chunk, reference):
            if contig != current and reached < current_length:
                yield from windows_over(current, reached, current_length, no_rows, size)
            start = reached if contig == current else 0
            current, reached, current_length = contig, min(int(positions[-1]), length), length
            unvisited[contig : contig + 1] = False
            yield from windows_over(contig, start, reached, positions, size)

    def rest() -> Iterator[Window]:
        yield from windows_over(current, reached, current_length, no_rows, size)
        for contig in np.flatnonzero(unvisited):
            yield from windows_over(int(contig), 0, int(reference.lengths[contig]), no_rows, size)

    for chunk in chunks:
        yield from batches(chunk, up_to_last_row(chunk), size)
    yield from batches(chunk[:0], rest(), size)
