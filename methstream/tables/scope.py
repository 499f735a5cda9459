"""Which contexts a table covers, and whether its rows sum both strands. No column says so, but the rows show it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CG, CHG, CHH, CLASS_NAMES, MINUS, NO_CLASS, NO_STRAND, PLUS, TRINUCLEOTIDES
from methstream.core import check, lib, pointer
from methstream.io.reference import Reference
from methstream.runtime import Runtime
from methstream.runtime.site_store import SiteStore
from methstream.sites import Sites, StreamInfo
from methstream.tables.first_rows import CONVINCING_ROWS
from methstream.tables.formats import FULL_LISTINGS, UNKNOWN_CONTEXT, TableLayout
from methstream.tables.tally import TableTally

# Enough to show every context and both strands if the table has them, and little to hold in memory.
_FIRST_ROWS = 10_000
# Fewer rows than this can lack a context by chance.
_ROWS_TO_MISS_A_CLASS = 100
# A table that lists sites with no reads leaves nothing out by chance, so fewer of its rows are needed.
_ROWS_OF_FULL_LISTING = 10
# Bismark takes the context from the read, so up to 4% of a coverage file of CG lies at other sites.
_STRAY_SHARE = 0.1
_STRAY_MINUS_SHARE = 0.01
# So many CG rows do not all lie on the plus strand by chance, where the table is of a kind that lists both.
_ROWS_TO_MISS_A_STRAND = 8
_PAIRED_CHG = [TRINUCLEOTIDES.index(bases) for bases in ("CAG", "CTG")]  # opposite a CCG lies a CG
# The reference's contexts are counted around the rows, since RRBS and capture pick sequence that is rich in CG.
_SAMPLED_ROWS = 200
_FLANK = 100


def with_scope(
    chunks: Iterable[Sites], layout: TableLayout, reference: Reference | None, runtime: Runtime, tally: TableTally
) -> Iterator[Sites]:
    """The same sites, with their contexts and merged strands in `info`. A reference also weeds out stray rows."""
    chunks = iter(chunks)
    held: list[Sites] = []
    while sum(map(len, held)) < _FIRST_ROWS and (chunk := next(chunks, None)):
        held.append(chunk)
    first_rows = Sites.join([chunk[:_FIRST_ROWS] for chunk in held])[:_FIRST_ROWS]
    chunks = chain(iter(held), chunks)
    nearby = _sites_around(first_rows, reference) if reference else None
    census = _Census(layout, nearby)
    census.add(first_rows)
    info = census.describe(first_rows.info)
    covers_everything = info.contexts == CLASS_NAMES and not info.merged
    is_settled = covers_everything or len(first_rows) < _FIRST_ROWS or layout.context != UNKNOWN_CONTEXT
    del held, first_rows

    if not is_settled:
        census = _Census(layout, nearby)
        if not reference:
            # Nothing is added or dropped, so the rows need not wait for the few tables that change on the way.
            yield from _redescribed(chunks, census, info)
            return
        store = SiteStore(runtime)
        for chunk in store.storing(chunks):
            census.add(chunk)
        info, chunks = census.describe(info), iter(store)
    yield from _without_strays(chunks, info, tally)


@dataclass
class _Census:
    """Counts of a table's rows, and what they show."""

    layout: TableLayout
    nearby: NDArray[np.int64] | None  # the reference's sites of each class around the first rows
    rows: NDArray[np.int64] = field(default_factory=lambda: np.zeros((NO_STRAND + 1, NO_CLASS), np.int64))
    reads: NDArray[np.int64] = field(default_factory=lambda: np.zeros(NO_CLASS, np.int64))
    adjacent_cg: int = 0  # pairs of CG rows one base apart, which can only be the two strands of one CG
    paired_chg: NDArray[np.int64] = field(default_factory=lambda: np.zeros(NO_STRAND + 1, np.int64))  # by strand
    lists_uncovered: bool = False

    def add(self, sites: Sites) -> None:
        classes = sites.context_class
        kinds = classes + np.uint8(NO_CLASS) * sites.strand
        self.rows += np.reshape([np.count_nonzero(kinds == kind) for kind in range(self.rows.size)], self.rows.shape)
        if self.layout.sites_from_reads:
            self.reads += np.bincount(classes, sites.total, NO_CLASS).astype(np.int64)
        if self.rows[NO_STRAND, CG]:
            cg = sites[classes == CG]
            self.adjacent_cg += int(np.count_nonzero((np.diff(cg.position) == 1) & (np.diff(cg.contig) == 0)))
        if self.paired_chg[MINUS] <= _FIRST_ROWS:  # or the strands are plainly apart
            self.paired_chg += np.bincount(sites.strand[np.isin(sites.context, _PAIRED_CHG)], minlength=NO_STRAND + 1)
        self.lists_uncovered = self.lists_uncovered or not sites.total.all()

    def describe(self, info: StreamInfo) -> StreamInfo:
        is_stated = self.layout.context != UNKNOWN_CONTEXT
        contexts = info.contexts if is_stated and info.contexts else self._contexts()
        if info.merged == CLASS_NAMES:  # bins
            return replace(info, contexts=contexts, merged=contexts)
        merged = info.merged if is_stated or self.layout.merged else self._merged()
        strandless = [name for name, rows in zip(CLASS_NAMES, self.rows[NO_STRAND], strict=True) if rows]
        strands_known = self.nearby is not None or set(strandless) <= set(merged)
        return replace(info, contexts=contexts, merged=merged, strands_known=strands_known)

    def _contexts(self) -> tuple[str, ...]:
        rows = self.rows.sum(axis=0)
        covered = rows > 0
        if self.nearby is not None:
            # In a deep pileup, read errors list many sites, but each with a read or two.
            listed = self.reads if self.reads.any() else rows
            share_of_sites = listed / np.maximum(self.nearby, 1)
            is_sparse = share_of_sites < _STRAY_SHARE * share_of_sites[listed.argmax()]
            covered &= ~(is_sparse & (listed < _STRAY_SHARE * listed.sum()) & (self.nearby > 0))
        contexts = tuple(CLASS_NAMES[code] for code in np.flatnonzero(covered))
        enough = _ROWS_OF_FULL_LISTING if self.lists_uncovered else _ROWS_TO_MISS_A_CLASS
        return contexts if rows.sum() >= enough or contexts == ("CG",) else CLASS_NAMES

    def _merged(self) -> tuple[str, ...]:
        plus, minus, _ = self.rows[:, CHH].tolist()
        if plus >= CONVINCING_ROWS and minus <= _STRAY_MINUS_SHARE * plus:
            return ()  # CHH is never merged, so only one strand was sequenced, as in an amplicon
        return ("CG",) * self._cg_is_merged() + ("CHG",) * self._chg_is_merged()

    def _cg_is_merged(self) -> bool:
        plus, minus, strandless = self.rows[:, CG].tolist()
        if self.adjacent_cg or minus > _STRAY_MINUS_SHARE * plus:
            return False
        if strandless and not plus and self.rows[[PLUS, MINUS]].any():
            return True  # the other contexts have their strands
        lists_both = self.lists_uncovered or (plus and (self.layout.name in FULL_LISTINGS or self.rows[MINUS].any()))
        return bool(plus + strandless >= (_ROWS_TO_MISS_A_STRAND if lists_both else CONVINCING_ROWS))

    def _chg_is_merged(self) -> bool:
        plus, minus, _ = (self.paired_chg if self.paired_chg.any() else self.rows[:, CHG]).tolist()
        return bool(plus >= CONVINCING_ROWS and minus <= _STRAY_MINUS_SHARE * plus)


def _sites_around(rows: Sites, reference: Reference) -> NDArray[np.int64]:
    sample = rows[:: max(len(rows) // _SAMPLED_ROWS, 1)]
    sample = sample[sample.contig < len(reference.lengths)]
    counts = np.zeros(NO_CLASS + 1, np.int64)
    listed = Sites.empty(rows.contigs, 2 * _FLANK)
    for contig, position in zip(sample.contig.tolist(), sample.position.tolist(), strict=True):
        middle = min(position, int(reference.lengths[contig]))
        bases = reference.fetch(contig, middle - _FLANK, middle + _FLANK)
        found = check(lib.ms_list_cytosines(pointer(bases), len(bases), 1, listed.as_struct()))
        counts += np.bincount(listed[:found].context_class, minlength=len(counts))
    return counts[:NO_CLASS]


def _redescribed(chunks: Iterable[Sites], census: _Census, info: StreamInfo) -> Iterator[Sites]:
    for chunk in chunks:
        census.add(chunk)
        if census.rows.sum() > _FIRST_ROWS:
            info = census.describe(chunk.info)
        yield replace(chunk, info=info)


def _without_strays(chunks: Iterable[Sites], info: StreamInfo, tally: TableTally) -> Iterator[Sites]:
    is_covered = np.isin(CLASS_NAMES, info.contexts or CLASS_NAMES)
    for chunk in chunks:
        kept = chunk
        if not is_covered.all() and not (wanted := is_covered.take(chunk.context_class)).all():
            kept = chunk[wanted]
        tally.stray += len(chunk) - len(kept)
        if len(kept):
            yield replace(kept, info=info)
