"""Add the cytosines of the reference that a table lacks, in the contexts and on the strands that the table covers."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CG, CHG, CLASS_NAMES, MINUS, NO_CLASS, TRINUCLEOTIDES
from methstream.core import check, lib, pointer
from methstream.io.reference import Reference
from methstream.runtime import Runtime
from methstream.runtime.site_store import SiteStore
from methstream.sites import CLASS_OF_CONTEXT, Sites
from methstream.tables.first_rows import CONVINCING_ROWS
from methstream.tables.reference_check import Window, WindowBatch, batches, rows_by_contig, windows_over
from methstream.tables.tally import TableTally

# Enough to show every context and both strands if the table has them, and little to hold in memory.
_FIRST_ROWS = 10_000
# Fewer rows than this can lack a context by chance.
_ROWS_TO_MISS_A_CLASS = 100
# Bismark takes the context from the read, so an indel puts a few other sites into a coverage file of CG.
_STRAY_SHARE = 0.005


class ContextScope(NamedTuple):
    classes: tuple[int, ...]
    merged: tuple[int, ...]  # the classes whose rows sum both strands


_EVERYTHING = ContextScope(tuple(range(NO_CLASS)), ())


def completed(
    chunks: Iterable[Sites], scope: ContextScope, reference: Reference, runtime: Runtime, tally: TableTally
) -> Iterator[Sites]:
    """The table's contigs in its order, then the reference's others."""
    wanted = _wanted(scope)
    contexts = tuple(CLASS_NAMES[code] for code in scope.classes)
    merged = tuple(CLASS_NAMES[code] for code in scope.merged)
    tally.added_contexts = ", ".join(f"{name} (strands merged)" if name in merged else name for name in contexts)

    def complete(batch: WindowBatch) -> tuple[Sites, int]:
        rows, lengths = batch.rows, [window.end - window.start for window in batch.windows]
        info = replace(rows.info, contexts=contexts, merged=rows.info.merged or merged)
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


def _wanted(scope: ContextScope) -> NDArray[np.uint8]:
    """For each strand and context, whether such a cytosine should have a row."""
    plus = np.isin(CLASS_OF_CONTEXT, scope.classes)
    minus = plus & ~np.isin(CLASS_OF_CONTEXT, scope.merged)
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


def find_scope(
    chunks: Iterable[Sites], runtime: Runtime, *, table_gives_context: bool, merged: bool
) -> tuple[ContextScope, Iterator[Sites]]:
    """The scope, and the same chunks.

    The first rows can show that a table covers all cytosines. Only the whole table can show that it does not, so until
    then the rows wait in a temporary file.
    """
    chunks = iter(chunks)
    held: list[Sites] = []
    counts = np.zeros((2, NO_CLASS), np.int64)
    while (missing := _FIRST_ROWS - counts.sum()) and (chunk := next(chunks, None)):
        held.append(chunk)
        counts += _count(chunk[:missing])
    rest = chain(held, chunks)
    scope = _scope_of(counts, table_gives_context, merged)
    if missing or (counts[MINUS, CG] and scope == _EVERYTHING):
        return scope, rest
    counts[:] = 0
    store = SiteStore(runtime)
    for chunk in store.storing(rest):
        counts += _count(chunk)
    return _scope_of(counts, table_gives_context, merged), iter(store)


def _count(chunk: Sites) -> NDArray[np.int64]:
    """Rows by strand and class."""
    kinds = chunk.context_class + np.uint8(NO_CLASS) * (chunk.strand == MINUS)
    return np.array([np.count_nonzero(kinds == kind) for kind in range(2 * NO_CLASS)]).reshape(2, NO_CLASS)


def _scope_of(counts: NDArray[np.int64], table_gives_context: bool, merged: bool) -> ContextScope:
    rows = counts.sum(axis=0)
    most_strays = 0 if table_gives_context else _STRAY_SHARE * rows.sum()
    classes = tuple(np.flatnonzero(rows > most_strays).tolist())
    if rows.sum() < _ROWS_TO_MISS_A_CLASS and classes != (CG,) and not (table_gives_context and merged):
        classes = _EVERYTHING.classes
    if merged and classes == (CHG,):
        return ContextScope(classes, (CHG,))
    one_sided = not counts[MINUS, CG] and (merged or rows[CG] >= CONVINCING_ROWS)
    return ContextScope(classes, (CG,) if one_sided else ())
