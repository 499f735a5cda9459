"""Line up the rows of many tables by site."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.cohort.shelf import Rows, Shelf, fields
from methstream.contexts import NO_STRAND
from methstream.errors import DataError
from methstream.keys import run_starts
from methstream.runtime import Runtime
from methstream.sites import CLASS_OF_CONTEXT

MAX_TABLES = 10_000
_ROWS_IN_MEMORY = 1 << 18
_NEVER = np.iinfo(np.int64).max
# Variants change the context of a few sites in a hundred. Another assembly changes most.
_MOST_CONFLICTS = 0.25
_FEWEST_TO_JUDGE = 100


@dataclass(frozen=True)
class Joined:
    """Some sites, and all the records that the tables have of them, sorted by site."""

    keys: NDArray[np.int64]
    strand: NDArray[np.uint8]
    context: NDArray[np.uint8]
    starts: NDArray[np.intp]  # each site's first record
    records: NDArray[Any]
    site: NDArray[np.intp]  # of each record
    table: NDArray[np.int16]


class Join:
    """Add the tables to `shelf`, then iterate."""

    def __init__(self, tables: int, runtime: Runtime) -> None:
        if tables > MAX_TABLES:
            raise DataError(
                f"{tables:,} tables are more than the {MAX_TABLES:,} that one run takes; join them in groups"
            )
        self.shelf = Shelf(min(_ROWS_IN_MEMORY // tables + 1, 1 << 15), runtime)
        self.sites = self.shared = self.conflicts = 0

    def __iter__(self) -> Iterator[Joined]:
        cursors = [_Cursor(self.shelf, table) for table in range(len(self.shelf))]
        first, last = np.array([cursor.span() for cursor in cursors]).T
        while (frontier := last.min()) != _NEVER:
            tables = np.flatnonzero(first <= frontier)
            parts = [cursors[table].take(frontier) for table in tables]
            first[tables], last[tables] = np.array([cursors[table].span() for table in tables]).T
            yield self._join(np.concatenate(parts), np.repeat(tables.astype(np.int16), list(map(len, parts))))
        if self.shared >= _FEWEST_TO_JUDGE and self.conflicts > _MOST_CONFLICTS * self.shared:
            raise DataError(
                f"{self.conflicts:,} of the {self.shared:,} rows that repeat a site differ in strand or context; "
                "give tables that were made with the same reference"
            )

    def _join(self, rows: Rows, table: NDArray[np.int16]) -> Joined:
        order = np.argsort(rows[:, 0], kind="stable")
        records = fields(rows.take(order, axis=0))
        starts = run_starts(records["key"])
        site = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(records)))
        # The lowest codes are the most exact, and make the result the same for any order of the tables.
        strand, context = (np.minimum.reduceat(records[name], starts) for name in ("strand", "context"))
        other_strand = (records["strand"] != strand[site]) & (records["strand"] != NO_STRAND)
        other_class = CLASS_OF_CONTEXT.take(records["context"]) != CLASS_OF_CONTEXT.take(context)[site]
        self.sites += len(starts)
        self.shared += len(records) - len(starts)
        self.conflicts += int(np.count_nonzero(other_strand | other_class))
        return Joined(records["key"][starts], strand, context, starts, records, site, table[order])


class _Cursor:
    """Holds at least half a page of a table until its end, so that every step of the join makes headway."""

    def __init__(self, shelf: Shelf, table: int) -> None:
        self._pages, self._least = shelf.pages(table), shelf.page_rows // 2 + 1
        self._rows = next(self._pages, np.empty((0, 1), np.int64))

    def span(self) -> tuple[int, int]:
        return (self._rows[0, 0], self._rows[-1, 0]) if len(self._rows) else (_NEVER, _NEVER)

    def take(self, frontier: int) -> Rows:
        cut = self._rows[:, 0].searchsorted(frontier, side="right")
        taken, self._rows = self._rows[:cut], self._rows[cut:]
        if len(self._rows) < self._least:
            parts, count = [self._rows], len(self._rows)
            while count < self._least and (page := next(self._pages, None)) is not None:
                parts.append(page)
                count += len(page)
            self._rows = np.concatenate(parts)
        return taken
