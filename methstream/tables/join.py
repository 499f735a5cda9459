"""Line up many streams by site.

Each is first written to the site store, so only one input is open at a time. The join then holds a page of each.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import NO_STRAND, UNDEFINED
from methstream.errors import DataError, UsageError
from methstream.keys import POSITION_BITS, make_keys, renumbered, split_keys
from methstream.runtime import Runtime
from methstream.runtime.site_store import SiteStore, Stored
from methstream.sites import (
    CLASS_OF_CONTEXT,
    MULTIREAD_COLUMNS,
    POSTERIORS,
    Calls,
    Contigs,
    Multireads,
    Region,
    Sites,
    StreamInfo,
    run_edges,
)
from methstream.summary import Summary
from methstream.tables.analysis import TableFile, label_of, needing_contexts
from methstream.tables.binning import is_binned
from methstream.tables.cohort_check import CohortCheck
from methstream.tables.conflicts import ConflictsByTable

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_TABLES = 10_000  # beyond this, a sample's share of the memory is a page of only a few rows
_MAX_PAGE_ROWS = 1 << 15  # enough to hide numpy's cost per call; more only takes memory
_KEYS_PER_POSITION = 4  # the contexts of a bin share its position
_NEVER = np.iinfo(np.int64).max

# Rows travel as a few int64 each, which numpy joins and gathers far faster than it does a structured array.
_Records = NDArray[np.int64]
_COUNTS = {"methylated": np.uint32, "total": np.uint32, "strand": np.uint8, "context": np.uint8}
_NO_CALL = {"status": UNDEFINED} | dict.fromkeys(["level", *POSTERIORS], np.nan)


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
    multireads: Multireads | None = None  # only if the join is asked for them and a sample has them

    def __len__(self) -> int:
        return len(self.position)

    @property
    def context_class(self) -> NDArray[np.uint8]:
        return CLASS_OF_CONTEXT.take(self.context)

    def sample(self, index: int) -> Sites:
        """One sample at all of the chunk's sites, those where it has no row included."""
        calls = None
        if self.calls and self.is_methylome[index]:
            calls = Calls(*(column[:, index] for column in self.calls.columns().values()))
        place = self.contigs, self.contig, self.position, self.strand, self.context
        sites = Sites(*place, self.methylated[:, index], self.total[:, index], calls, self.samples[index])
        if self.multireads:
            columns = self.multireads.columns().values()
            sites = replace(sites, multireads=Multireads(*(column[:, index] for column in columns)))
        return sites[:]  # indexing makes the columns contiguous

    def to_pandas(self) -> "DataFrame":
        """A row for each site and each sample that has it, as in `Sites.to_pandas`, with the index in `sample`."""
        import pandas as pd

        frames = {index: self.sample(index).to_pandas()[has_row] for index, has_row in enumerate(self.present.T)}
        by_site = pd.concat(frames, names=["sample", "site"]).sort_index(level=["site", "sample"])
        return by_site.reset_index("sample").reset_index(drop=True)


class SampleJoin:
    """Iterate for `SitesBySamples` chunks with every site that any stream has.

    The first pass reads the streams, and later passes the temporary file. A chunk has at most `max_cells` cells, or one
    site. Without `posteriors` those columns of the calls are NaN, which saves 12 bytes a row on disk. Streams with
    few contigs in common are refused, unless they `may_be_parts` of one genome and their names look so.
    """

    def __init__(
        self,
        streams: Sequence[Iterable[Sites]],
        *,
        posteriors: bool = True,
        multireads: bool = False,
        may_be_parts: bool = True,
        max_cells: int = 1 << 18,
        runtime: Runtime | None = None,
    ) -> None:
        if not streams:
            raise UsageError("give one or more tables to join")
        if len(streams) > MAX_TABLES:
            raise DataError(
                f"{len(streams):,} tables are more than the {MAX_TABLES:,} that one run takes; join them in groups"
            )
        self.contigs = Contigs()
        self.sites = self.shared = self.conflicts = 0  # the last two count rows that repeat a site
        self._unread = list(streams)
        self._stored: list[Stored] = []
        self._new_store = partial(SiteStore, runtime or Runtime(), unkept=() if posteriors else POSTERIORS)
        self._store, self._check = self._new_store(), CohortCheck(runtime or Runtime())
        self._may_be_parts = may_be_parts
        self._chunk_sites = max(max_cells // len(streams), 1)
        # Each page costs some fixed Python time, so with many samples the pages get a little more memory than a chunk.
        self._page_rows = min(self._chunk_sites * 3 // 2 + 1, _MAX_PAGE_ROWS)
        self._calls = {"status": np.uint8} | dict.fromkeys(["level", *(POSTERIORS if posteriors else ())], np.float32)
        self._keeps_multireads = multireads

    @cached_property
    def _multireads(self) -> dict[str, Any]:
        """Known once the streams are stored."""
        return MULTIREAD_COLUMNS if any(stream.has_multireads for stream in self._stored) else {}

    @cached_property
    def _record(self) -> np.dtype[Any]:
        return np.dtype([("key", np.int64), *(_COUNTS | self._calls | self._multireads).items()], align=True)

    def __iter__(self) -> Iterator[SitesBySamples]:
        if self._unread:
            self._store_streams()
        self.sites = self.shared = self.conflicts = 0
        self._by_table = ConflictsByTable(self._check.labels)
        cursors = [_Cursor(map(self._records, self._store.pages(stream)), self._page_rows) for stream in self._stored]
        first, last = np.array([cursor.span() for cursor in cursors]).T
        while (frontier := last.min()) != _NEVER:
            samples = np.flatnonzero(first <= frontier)
            yield from self._chunks(cursors, samples, frontier)
            first[samples], last[samples] = np.array([cursors[sample].span() for sample in samples]).T
        if 0 < self.conflicts == self.shared and any("CHG" in info.merged for info in self._check.infos):
            raise DataError(
                f"{self.conflicts:,} rows share a position with one of another context, as a merged CHG does at CGG "
                "until the reference moves it; give the reference with -T"
            )
        self._by_table.refuse_other_reference()

    @property
    def region(self) -> Region | None:
        """The part of their tables that the streams hold, if they agree on one. Known once they are read."""
        regions = {info.region for info in self._check.infos}
        return regions.pop() if len(regions) == 1 else None

    def summary(self) -> Summary:
        tables = len(self._stored)
        done = "read one table of" if tables == 1 else f"joined {tables:,} tables at"
        summary = Summary([f"{done} {self.sites:,} sites"], {"tables": tables, "sites": self.sites})
        summary.warnings += self._check.warnings
        if self.conflicts:
            summary.warnings.append(f"{self.conflicts:,} rows differ from another table's in strand or context")
        return summary

    def _store_streams(self) -> None:
        for number, stream in enumerate(self._unread, 1):
            label = label_of(stream) if isinstance(stream, TableFile) else f"table {number}"
            chunks = map(self._keyed, self._check.watching(needing_contexts(stream), label))
            self._stored.append(self._store.add_linked(chunks, self._page_rows))
        order = self._check.contig_order(may_be_parts=self._may_be_parts)
        order = [name for name in order if self.contigs.find(name) is not None]
        if len(self._stored) > 1 and order != self.contigs.names:
            self._store_in_order(Contigs(order))
        self._unread = []

    def _store_in_order(self, contigs: Contigs) -> None:
        """The contigs were numbered as they came, since the last table can change their order."""
        old_store, self._store, self.contigs = self._store, self._new_store(), contigs

        def rekeyed(sites: Sites) -> Sites:
            contig = renumbered(sites, contigs.add)
            keys = sites.position + ((contig - sites.contig).astype(np.int64) << POSITION_BITS)
            return replace(sites, contigs=contigs, contig=contig, position=keys)

        pages = (map(rekeyed, old_store.pages(stream)) for stream in self._stored)
        self._stored = [self._store.add_linked(chunks, self._page_rows) for chunks in pages]
        old_store.file.close()

    def _keyed(self, sites: Sites) -> Sites:
        """Sort keys take the place of the positions here, in large chunks, since the pages may be small."""
        contig = renumbered(sites, self.contigs.add)
        tie = sites.context_class if is_binned(sites.info) else 0
        keys = make_keys(contig, sites.position) + (_KEYS_PER_POSITION - 1) * sites.position + tie
        multireads = sites.multireads if self._keeps_multireads else None
        return replace(sites, contigs=self.contigs, contig=contig, position=keys, multireads=multireads)

    def _records(self, sites: Sites) -> _Records:
        records = np.zeros(len(sites), self._record)
        records["key"] = sites.position
        for name in _COUNTS:
            records[name] = getattr(sites, name)
        for name in self._calls:
            records[name] = getattr(sites.calls, name) if sites.calls else _NO_CALL[name]
        for name, column in sites.multireads.columns().items() if sites.multireads else ():
            records[name] = column
        return records.view(np.int64).reshape(len(sites), -1)

    def _chunks(self, cursors: list["_Cursor"], samples: NDArray[np.intp], frontier: int) -> Iterator[SitesBySamples]:
        parts = [cursors[sample].take(frontier) for sample in samples]
        rows_taken = list(map(len, parts))
        sample = np.repeat(samples.astype(np.int16), rows_taken)
        self._by_table.add_rows(samples, rows_taken)
        unsorted = np.concatenate(parts)
        del parts  # a step of many samples is large, so each copy goes as soon as it can
        order = np.argsort(unsorted[:, 0], kind="stable")
        records, sample = unsorted.take(order, axis=0).view(self._record)[:, 0], sample[order]
        del unsorted, order
        edges = run_edges(records["key"])
        for first in range(0, len(edges) - 1, self._chunk_sites):
            part = edges[first : first + self._chunk_sites + 1]
            rows = slice(part[0], part[-1])
            yield self._chunk(records[rows], sample[rows], part - part[0])

    def _chunk(self, records: NDArray[Any], sample: NDArray[np.int16], edges: NDArray[np.intp]) -> SitesBySamples:
        """The records of site i are those from edges[i] up to edges[i + 1]."""
        starts, tables = edges[:-1], np.diff(edges)
        site = np.repeat(np.arange(len(starts)), tables)
        # The lowest codes are the most exact, and make the result the same for any order of the tables.
        strand, context = (np.minimum.reduceat(records[name], starts) for name in ("strand", "context"))
        other_strand = (records["strand"] != strand[site]) & (records["strand"] != NO_STRAND)
        classes = CLASS_OF_CONTEXT.take(records["context"])
        conflicts = int(np.count_nonzero(other_strand | (classes != CLASS_OF_CONTEXT.take(context)[site])))
        self.sites += len(starts)
        self.shared += len(records) - len(starts)
        self.conflicts += conflicts
        self._by_table.take_back_lone_rows(sample[starts[tables == 1]])
        if conflicts:
            self._by_table.vote(sample, site, 2 * classes + other_strand)

        # A sample's cells lie together, since numpy is slow to sum along a short axis.
        shape, cell = (len(self._stored), len(starts)), sample * np.intp(len(starts)) + site

        def dense(values: NDArray[Any], absent: float) -> NDArray[Any]:
            cells = np.full(shape, absent, values.dtype)
            cells.reshape(-1)[cell] = values
            return cells.T

        is_methylome, calls = np.array([stream.called for stream in self._stored]), None
        if is_methylome.any():
            columns: dict[str, Any] = dict.fromkeys(POSTERIORS, np.broadcast_to(np.float32("nan"), shape).T)
            calls = Calls(**columns | {name: dense(records[name], _NO_CALL[name]) for name in self._calls})
        contig, rest = split_keys(records["key"][starts])
        return SitesBySamples(
            self.contigs,
            contig,
            rest // _KEYS_PER_POSITION,
            strand,
            context,
            samples=tuple(self._check.infos),
            is_methylome=is_methylome,
            present=dense(np.array(True), False),
            methylated=dense(records["methylated"], 0),
            total=dense(records["total"], 0),
            calls=calls,
            multireads=Multireads(*(dense(records[name], 0) for name in self._multireads))
            if self._multireads
            else None,
        )


class _Cursor:
    """Holds at least half a page of a sample until its end, so that every step of the join makes headway."""

    def __init__(self, pages: Iterator[_Records], page_rows: int) -> None:
        self._pages, self._least = pages, page_rows // 2 + 1
        self._records = next(self._pages, np.empty((0, 1), np.int64))

    def span(self) -> tuple[int, int]:
        return (self._records[0, 0], self._records[-1, 0]) if len(self._records) else (_NEVER, _NEVER)

    def take(self, frontier: int) -> _Records:
        cut = self._records[:, 0].searchsorted(frontier, side="right")
        taken, self._records = self._records[:cut], self._records[cut:]
        if len(self._records) < self._least:
            parts, count = [self._records], len(self._records)
            while count < self._least and (page := next(self._pages, None)) is not None:
                parts.append(page)
                count += len(page)
            self._records = np.concatenate(parts)
        return taken
