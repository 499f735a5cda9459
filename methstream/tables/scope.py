"""Which cytosines a table covers: all of them, or some contexts, or the plus strand of merged sites.

The first rows can show that it is all of them. Only the whole table can show that it is not, so until then the rows
wait in a temporary file.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CG, CHG, CLASS_NAMES, MINUS, NO_CLASS, TRINUCLEOTIDES
from methstream.runtime import Runtime
from methstream.runtime.site_store import SiteStore
from methstream.sites import CLASS_OF_CONTEXT, Sites, StreamInfo
from methstream.tables.coordinates import CONVINCING_ROWS

# Enough to show every context and both strands if the table has them, and little to hold in memory.
_FIRST_ROWS = 10_000
# Fewer rows than this can lack a context by chance.
_ROWS_TO_MISS_A_CLASS = 100
# Bismark takes the context from the read, so an indel puts a few other sites into a coverage file of CG.
_STRAY_SHARE = 0.005


@dataclass(frozen=True)
class ContextScope:
    classes: tuple[int, ...]
    merged: tuple[int, ...]  # the classes whose rows sum both strands

    def wanted(self) -> NDArray[np.uint8]:
        """For each strand and context, whether such a cytosine should have a row."""
        plus = np.isin(CLASS_OF_CONTEXT, self.classes)
        minus = plus & ~np.isin(CLASS_OF_CONTEXT, self.merged)
        # Opposite a CCG there is no CHG to merge it with.
        lone = TRINUCLEOTIDES.index("CCG")
        minus[lone] = plus[lone]
        return np.array([plus, minus], np.uint8)

    def added_to(self, info: StreamInfo) -> StreamInfo:
        merged = info.merged or tuple(CLASS_NAMES[code] for code in self.merged)
        return replace(info, contexts=tuple(CLASS_NAMES[code] for code in self.classes), merged=merged)

    def describe(self) -> str:
        names = [CLASS_NAMES[code] + " (strands merged)" * (code in self.merged) for code in self.classes]
        return ", ".join(names)


_EVERYTHING = ContextScope(tuple(range(NO_CLASS)), ())


def find_scope(
    chunks: Iterable[Sites], runtime: Runtime, *, table_gives_context: bool, merged: bool
) -> tuple[ContextScope, Iterator[Sites]]:
    """The scope, and the same chunks."""
    chunks = iter(chunks)
    held: list[Sites] = []
    counts = np.zeros((2, NO_CLASS), np.int64)
    while (missing := _FIRST_ROWS - counts.sum()) and (chunk := next(chunks, None)):
        held.append(chunk)
        counts += _count(chunk[:missing])
    rest = chain(held, chunks)
    if missing:
        return _scope_of(counts, table_gives_context, merged), rest
    if counts[MINUS, CG] and _scope_of(counts, table_gives_context, merged) == _EVERYTHING:
        return _EVERYTHING, rest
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
