"""Many tables as one: the sum of replicates, or sites by samples with their frequency spectrum."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.cohort.join import Join, Joined
from methstream.cohort.shelf import places
from methstream.contexts import (
    CLASS_NAMES,
    INTERMEDIATE,
    METHYLATED,
    NO_CLASS,
    UNDEFINED,
    UNMETHYLATED,
)
from methstream.errors import DataError
from methstream.sites import CLASS_OF_CONTEXT, Sites
from methstream.stats.sums import by_context
from methstream.tables.results import NO_INTEGER, Column, Table, Words, contig_words, ratio, stack

_MAX_READS = np.iinfo(np.uint32).max
_CELLS_AT_ONCE = 1 << 18


def merged(join: Join) -> Iterator[Sites]:
    """Every site that any table has, with the counts of all added up."""
    for batch in join:
        contig, position = places(batch.keys)
        methylated, total = (
            np.add.reduceat(batch.records[n], batch.starts, dtype=np.int64) for n in ("methylated", "total")
        )
        if total[deepest := total.argmax()] > _MAX_READS:
            place = f"{join.shelf.contigs.names[contig[deepest]]}:{position[deepest]}"
            raise DataError(f"{place}: the tables add up to more than {_MAX_READS:,} reads; merge fewer of them")
        counts = methylated.astype(np.uint32), total.astype(np.uint32)
        yield Sites(join.shelf.contigs, contig, position, batch.strand, batch.context, *counts)


@dataclass(frozen=True)
class MatrixOptions:
    value: str = "level"
    context: str | None = None
    min_depth: int = 0
    min_posterior: float = 0
    min_level: float = 0.5  # at which a site of a count table is methylated
    min_samples: int = 0


class Matrix:
    def __init__(self, join: Join, samples: list[str], options: MatrixOptions) -> None:
        self._join, self._samples, self._options = join, samples, options
        self._spectrum = np.zeros((NO_CLASS + 1, len(samples) + 1), np.int64)
        self.rows = 0

    def prepared(self, sites: Sites) -> Sites:
        """A chunk as it goes on the shelf: of the chosen context, and without the calls that are too unsure."""
        if self._options.context:
            sites = sites[sites.context_class == CLASS_NAMES.index(self._options.context)]
        if not (sites.calls and self._options.min_posterior):
            return sites
        unsure = sites.calls.posterior_max < np.float32(self._options.min_posterior)
        status, level = np.where(unsure, UNDEFINED, sites.calls.status), np.where(unsure, np.nan, sites.calls.level)
        return replace(sites, calls=replace(sites.calls, status=status, level=level))

    def header(self) -> list[str]:
        endings = (".methylated", ".total") if self._options.value == "counts" else ("",)
        return ["contig", "position", "strand", "context", *(name + end for name in self._samples for end in endings)]

    def batches(self) -> Iterator[dict[str, Column]]:
        step = max(_CELLS_AT_ONCE // len(self._samples), 1)
        for batch in self._join:
            level, status = self._calls(batch.records)
            known = np.add.reduceat(status != UNDEFINED, batch.starts)
            self._count(batch, status, complete=known == len(self._samples))
            edges = np.append(batch.starts, len(status))
            for start in range(0, len(known), step):
                sites = slice(start, min(start + step, len(known)))
                records = slice(edges[sites.start], edges[sites.stop])
                values, absent = self._values(batch.records[records], level[records], status[records])
                cells = np.full((sites.stop - start, len(self._samples), *values.shape[1:]), absent)
                cells[batch.site[records] - start, batch.table[records]] = values
                kept = np.flatnonzero(known[sites] >= self._options.min_samples)
                yield self._columns(batch, kept + start, cells.reshape(len(cells), -1)[kept])

    def spectrum(self) -> Table:
        """After the last batch: the sites that have a call in every sample, by the number of methylated samples."""
        samples = np.arange(len(self._samples) + 1)
        return stack(
            {
                "context": context,
                "samples_methylated": samples,
                "frequency": samples / len(self._samples),
                "sites": sites,
                "share": ratio(sites, sites.sum()),
            }
            for context, sites in by_context(self._spectrum[:NO_CLASS])
        )

    def _calls(self, records: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """The level and status of each record: a methylome's own, and otherwise those of its reads."""
        level, status = records["level"].astype(np.float64), records["status"].copy()
        counted = np.flatnonzero(~records["called"])
        level[counted] = raw = ratio(records["methylated"][counted], records["total"][counted])
        status[counted] = np.select([raw >= self._options.min_level, raw >= 0], [METHYLATED, UNMETHYLATED], UNDEFINED)
        shallow = records["total"] < self._options.min_depth
        level[shallow], status[shallow] = np.nan, UNDEFINED
        return level, status

    def _count(self, batch: Joined, status: NDArray[Any], complete: NDArray[np.bool_]) -> None:
        methylated = np.add.reduceat((status == METHYLATED) | (status == INTERMEDIATE), batch.starts)
        np.add.at(self._spectrum, (CLASS_OF_CONTEXT[batch.context[complete]], methylated[complete]), 1)

    def _values(self, records: NDArray[Any], level: NDArray[Any], status: NDArray[Any]) -> tuple[NDArray[Any], float]:
        """What to print of each record, and where a sample has none."""
        if self._options.value == "counts":
            return np.column_stack([records["methylated"], records["total"]]), 0
        if self._options.value == "status":
            return np.where(status == UNDEFINED, NO_INTEGER, status.astype(np.int64)), NO_INTEGER
        return level, np.nan

    def _columns(self, batch: Joined, sites: NDArray[np.intp], cells: NDArray[Any]) -> dict[str, Column]:
        self.rows += len(sites)
        contig, position = places(batch.keys[sites])
        return {
            "contig": contig_words(self._join.shelf.contigs, contig),
            "position": position,
            "strand": Words("+-*", batch.strand[sites]),
            "context": Words(CLASS_NAMES, CLASS_OF_CONTEXT[batch.context[sites]]),
            "samples": Words("UIM", cells) if self._options.value == "status" else cells,
        }
