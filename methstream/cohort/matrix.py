"""Sites by samples as a table, and their frequency spectrum."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.cohort.analyses import MatrixOptions
from methstream.contexts import CLASS_NAMES, INTERMEDIATE, METHYLATED, NO_CLASS, UNDEFINED, UNMETHYLATED
from methstream.core import Bytes
from methstream.errors import UsageError
from methstream.io.figures import COLOURS
from methstream.io.output import write_output
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.summary import Summary, sample_name
from methstream.tables.analysis import Path, ResultTable, StreamedTable, TableFile, distinct_names, under_same_name
from methstream.tables.join import SampleJoin, SitesBySamples
from methstream.tables.plotting import Figure, contexts_in, panels, plain_log_ticks
from methstream.tables.results import (
    NO_INTEGER,
    Column,
    Columns,
    Table,
    Words,
    as_field,
    by_context,
    contig_words,
    ratio,
    stack,
)


def matrix(
    tables: Sequence[Iterable[Sites]], options: MatrixOptions | None = None, *, runtime: Runtime | None = None
) -> "SiteMatrix":
    """A row for each site that any table has, and a column for each table."""
    return SiteMatrix(tables, options or MatrixOptions(), runtime)


class SiteMatrix(StreamedTable):
    def __init__(self, tables: Sequence[Iterable[Sites]], options: MatrixOptions, runtime: Runtime | None) -> None:
        super().__init__(self._joined_rows, runtime)
        paths = [table.path if isinstance(table, TableFile) else f"sample{n}" for n, table in enumerate(tables, 1)]
        names = list(map(as_field, options.names)) or distinct_names(paths, lambda path: sample_name("mstats", [path]))
        if not len(tables) == len(names) == len(set(names)):
            raise UsageError(f"--names needs {len(tables)} different names, one for each table")
        endings = (".methylated", ".total") if options.value == "counts" else ("",)
        self._header = ["contig", "position", "strand", "context", *(name + end for name in names for end in endings)]
        self._options = options
        prepared = [under_same_name(table, map(self._prepared, table)) for table in tables]
        self._join = SampleJoin(prepared, posteriors=False, runtime=runtime)
        self._spectrum = np.zeros((NO_CLASS + 1, len(tables) + 1), np.int64)
        self._rows = 0

    def write_drawing(self, path: Path, figure: "Figure | None") -> None:
        def rows_then_spectrum() -> Iterator[Bytes]:
            write_output(path, self.text(figure), self._runtime)
            yield from self.spectrum().text()

        # Nested, so that both files are opened before any table is read.
        write_output(self._options.spectrum or os.devnull, rows_then_spectrum(), self._runtime)

    def spectrum(self) -> ResultTable:
        """The sites that have a call in every sample, by the number of methylated samples. It reads any rows unread."""
        if not self._started:
            for _ in self._once():
                pass
        methylated = np.arange(self._spectrum.shape[1])
        table = stack(
            {
                "context": context,
                "samples_methylated": methylated,
                "frequency": methylated / methylated[-1],
                "sites": sites,
                "share": ratio(sites, sites.sum()),
            }
            for context, sites in by_context(self._spectrum[:NO_CLASS])
        )
        return ResultTable(table, draw_spectrum, runtime=self._runtime)

    def summary(self) -> Summary:
        summary, complete = self._join.summary(), int(self._spectrum[:NO_CLASS].sum())
        summary.lines.append(f"wrote {self._rows:,} sites; {complete:,} have a call in every sample")
        summary.figures |= {"sites_written": self._rows, "sites_called_in_every_sample": complete}
        if not self._rows:
            summary.warnings.append("no site is left by --context and --min-samples, so the matrix is empty")
        return summary

    def _prepared(self, sites: Sites) -> Sites:
        """A chunk as it is joined: of the chosen context, and without the calls that are too unsure."""
        if self._options.context:
            sites = sites[sites.context_class == CLASS_NAMES.index(self._options.context)]
        if not (sites.calls and self._options.min_posterior):
            return sites
        unsure = sites.calls.posterior_max < np.float32(self._options.min_posterior)
        status, level = np.where(unsure, UNDEFINED, sites.calls.status), np.where(unsure, np.nan, sites.calls.level)
        return replace(sites, calls=replace(sites.calls, status=status, level=level))

    def _joined_rows(self, figure: "Figure | None") -> Iterator[Columns]:
        for chunk in self._join:
            level, status = self._calls(chunk)
            called = np.count_nonzero(status != UNDEFINED, axis=1)
            methylated = np.count_nonzero((status == METHYLATED) | (status == INTERMEDIATE), axis=1)
            complete = called == len(chunk.samples)
            np.add.at(self._spectrum, (chunk.context_class[complete], methylated[complete]), 1)
            kept = np.flatnonzero(called >= self._options.min_samples)
            self._rows += len(kept)
            yield {
                "contig": contig_words(chunk.contigs, chunk.contig[kept]),
                "position": chunk.position[kept],
                "strand": Words("+-*", chunk.strand[kept]),
                "context": Words(CLASS_NAMES, chunk.context_class[kept]),
                "samples": self._cells(chunk, level, status, kept),
            }
        if figure is not None:
            draw_spectrum(figure, self.spectrum().columns)

    def _calls(self, chunk: SitesBySamples) -> tuple[NDArray[Any], NDArray[Any]]:
        """The level and status of each cell: a methylome's own, and otherwise those of its reads."""
        level = ratio(chunk.methylated, chunk.total)
        status = np.full_like(level, UNDEFINED, np.uint8)
        np.copyto(status, UNMETHYLATED, where=chunk.total > 0)
        np.copyto(status, METHYLATED, where=level >= self._options.min_level)
        if chunk.calls:
            np.copyto(level, chunk.calls.level, where=chunk.is_methylome)
            np.copyto(status, chunk.calls.status, where=chunk.is_methylome)
        shallow = chunk.total < self._options.min_depth
        level[shallow], status[shallow] = np.nan, UNDEFINED
        return level, status

    def _cells(self, chunk: SitesBySamples, level: NDArray[Any], status: NDArray[Any], kept: NDArray[Any]) -> Column:
        if self._options.value == "counts":
            pairs = np.stack([chunk.methylated, chunk.total], axis=2)
            return pairs.reshape(len(chunk), -1)[kept]
        if self._options.value == "status":
            return Words("UIM", np.where(status == UNDEFINED, NO_INTEGER, status.astype(np.int64))[kept])
        return level[kept]


def draw_spectrum(figure: Figure, table: Table) -> None:
    contexts, floor = contexts_in(table), table["share"][table["sites"] > 0].min(initial=0.1) / 3
    (row,) = panels(figure, 1, len(contexts), sharey=True)
    for (index, context, rows), axes in zip(contexts, row, strict=True):
        edges = np.arange(len(rows["sites"]) + 1) - 0.5
        axes.stairs(np.fmax(rows["share"], floor), edges, baseline=floor, fill=True, color=COLOURS[index])
        axes.set(title=context, xlabel="Samples in which a site is methylated", yscale="log", ylim=(floor, 1))
        axes.locator_params(axis="x", integer=True, nbins=5)
        plain_log_ticks(axes.yaxis)
    row[0].set_ylabel("Share of sites")
