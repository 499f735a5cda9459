"""Sites, windows or features by samples, as a table."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.cohort.analyses import SURE_STATUS, MatrixOptions
from methstream.cohort.matrix_rows import FeatureSums, MatrixRows, site_rows, window_rows
from methstream.cohort.spectrum import Spectrum, draw_spectrum
from methstream.contexts import CLASS_NAMES, METHYLATED, UNDEFINED, UNMETHYLATED
from methstream.core import Bytes
from methstream.errors import UsageError
from methstream.impute.off_target import FAR_POSTERIOR
from methstream.io.output import write_output
from methstream.runtime import Runtime
from methstream.sites import Contigs, Sites
from methstream.summary import Summary, sample_name
from methstream.tables.analysis import Path, ResultTable, StreamedTable, TableFile, distinct_names, under_same_name
from methstream.tables.annotation import read_annotation
from methstream.tables.join import SampleJoin, SitesBySamples
from methstream.tables.plotting import Figure
from methstream.tables.results import NO_INTEGER, Column, Columns, Words, as_field, ratio

_TABULATED_READS = 32  # the support of fewer is looked up, since the beta function is slow


def matrix(
    tables: Sequence[Iterable[Sites]], options: MatrixOptions | None = None, *, runtime: Runtime | None = None
) -> "SiteMatrix":
    """A row for each site that any table has, or for each window or feature, and a column for each table."""
    return SiteMatrix(tables, options or MatrixOptions(), runtime)


class SiteMatrix(StreamedTable):
    def __init__(self, tables: Sequence[Iterable[Sites]], options: MatrixOptions, runtime: Runtime | None) -> None:
        super().__init__(self._joined_rows, runtime)
        if options.size and options.annotation:
            raise UsageError("give --size or --annotation, not both")
        if options.feature_type and not options.annotation:
            raise UsageError("--feature-type needs --annotation")
        paths = [table.path if isinstance(table, TableFile) else f"sample{n}" for n, table in enumerate(tables, 1)]
        names = list(map(as_field, options.names)) or distinct_names(paths, lambda path: sample_name("mstats", [path]))
        if not len(tables) == len(names) == len(set(names)):
            raise UsageError(f"--names needs {len(tables)} different names, one for each table")
        self._noun, place = "sites", ["position", "strand"]
        if options.size or options.annotation:
            self._noun, place = "rows", ["start", "end", *(["name", "strand"] if options.annotation else [])]
        endings = (".methylated", ".total") if options.value == "counts" else ("",)
        self._header = ["contig", *place, "context", *(name + end for name in names for end in endings)]
        self._options, self._samples = options, len(tables)
        self._min_posterior = options.min_posterior
        if options.min_posterior is None and options.value == "status":
            self._min_posterior = SURE_STATUS
        prepared = [under_same_name(table, map(self._prepared, table)) for table in tables]
        self._join = SampleJoin(prepared, posteriors=False, runtime=runtime)
        self._spectrum = Spectrum(len(tables), options.min_depth, self._runtime)
        self._reference = Contigs()  # those of a table that knows their lengths
        self._rows = self._complete = 0

    def write_drawing(self, path: Path, figure: "Figure | None") -> None:
        def rows_then_spectrum() -> Iterator[Bytes]:
            write_output(path, self.text(figure), self._runtime)
            yield from self.spectrum().text()

        if self._options.spectrum:  # nested, so that both files are opened before any table is read
            write_output(self._options.spectrum, rows_then_spectrum(), self._runtime)
        else:
            super().write_drawing(path, figure)

    def spectrum(self) -> ResultTable:
        """An estimate of the sites with reads, by the number of methylated samples. It reads any rows unread."""
        if not self._started:
            for _ in self._once():
                pass
        return ResultTable(self._spectrum.table, draw_spectrum, runtime=self._runtime)

    def summary(self) -> Summary:
        joined, features = self._join.summary(), self._summary
        summary = Summary(joined.lines + features.lines, joined.figures, joined.warnings + features.warnings)
        summary.lines.append(f"wrote {self._rows:,} {self._noun}; {self._complete:,} have a call in every sample")
        summary.figures |= {f"{self._noun}_written": self._rows, f"{self._noun}_called_in_every_sample": self._complete}
        if self._options.spectrum:
            summary.lines.append(f"estimated the spectrum of the {self._spectrum.sites:,} sites that have reads")
        if self._join.sites and not self._rows:
            summary.warnings.append("no site is left by --context and --min-samples, so the matrix is empty")
        return summary

    def _prepared(self, sites: Sites) -> Sites:
        """A chunk as it is joined: of the chosen context, and without the calls that are too unsure."""
        if sites.contigs.lengths is not None:
            self._reference = sites.contigs
        if self._options.context:
            sites = sites[sites.context_class == CLASS_NAMES.index(self._options.context)]
        sites = sites.without_off_target_levels()
        if sites.calls and (self._options.size or self._options.annotation):
            # A mean over only the sure sites would be biased, so all keep their levels. But guesses alone, as on a
            # contig without reads, repeat the sample's mean, and would pass for differences between samples.
            is_guess = sites.calls.posterior_max <= np.float32(FAR_POSTERIOR)
            return replace(sites, calls=replace(sites.calls, status=np.where(is_guess, UNDEFINED, sites.calls.status)))
        if not (sites.calls and self._min_posterior):
            return sites
        unsure = sites.calls.posterior_max < np.float32(self._min_posterior)
        status, level = np.where(unsure, UNDEFINED, sites.calls.status), np.where(unsure, np.nan, sites.calls.level)
        return replace(sites, calls=replace(sites.calls, status=status, level=level))

    def _chunks(self) -> Iterator[SitesBySamples]:
        for chunk in self._join:
            self._spectrum.add(chunk)
            yield chunk

    def _all_rows(self) -> Iterator[MatrixRows]:
        options = self._options
        if options.size:
            yield from window_rows(self._chunks(), options.size, self._contig_length)
        elif options.annotation:
            features = read_annotation(os.fspath(options.annotation), options.feature_type, self._runtime)
            sums = FeatureSums(features, self._samples, self._runtime)
            for chunk in self._chunks():
                sums.add(chunk)
            if self._join.region and not self._join.sites:
                return
            self._summary = features.summary(options.feature_type)
            yield from sums.rows([index for index, name in enumerate(CLASS_NAMES) if options.context in (None, name)])
        else:
            yield from site_rows(self._chunks())

    def _contig_length(self, name: str) -> int:
        index, lengths = self._reference.find(name), self._reference.lengths
        return np.iinfo(np.int64).max if index is None or lengths is None else int(lengths[index])

    def _joined_rows(self, figure: "Figure | None") -> Iterator[Columns]:
        for rows in self._all_rows():
            cells, has_call = self._cells(rows)
            called = np.count_nonzero(has_call, axis=1)
            kept = np.flatnonzero(called >= self._options.min_samples)
            self._rows += len(kept)
            self._complete += int(np.count_nonzero(called == self._samples))
            yield {name: _picked(column, kept) for name, column in (rows.place | {"samples": cells}).items()}
        if figure is not None:
            draw_spectrum(figure, self._spectrum.table)

    def _cells(self, rows: MatrixRows) -> tuple[Column, NDArray[np.bool_]]:
        """The samples' columns, and which samples have a call in each row."""
        deep = rows.total >= self._options.min_depth
        if self._options.value == "status":
            status = self._status(rows)
            has_call = deep & (status != UNDEFINED)
            return Words("UIM", np.where(has_call, status.astype(np.int64), NO_INTEGER)), has_call
        has_call = deep & ~np.isnan(rows.level)
        if self._options.value == "counts":
            return np.stack([rows.methylated, rows.total], axis=2).reshape(-1, 2 * self._samples), has_call
        return np.where(has_call, rows.level, np.nan), has_call

    def _status(self, rows: MatrixRows) -> NDArray[Any]:
        """A methylome's own call of a site, and otherwise that of the reads."""
        if rows.calls and rows.is_methylome is not None and rows.is_methylome.all():
            return rows.calls.status
        min_level = self._options.min_level
        is_methylated = ratio(rows.methylated, rows.total) >= min_level
        status = np.where(is_methylated, METHYLATED, UNMETHYLATED)
        below = _chance_below(min_level, rows.methylated, rows.total)
        status[(rows.total == 0) | (np.where(is_methylated, 1 - below, below) < self._min_posterior)] = UNDEFINED
        if rows.calls and rows.is_methylome is not None:
            np.copyto(status, rows.calls.status, where=rows.is_methylome)
        return status


def _chance_below(level: float, methylated: NDArray[Any], total: NDArray[Any]) -> NDArray[np.float64]:
    """The posterior that the true level is under `level`. Jeffreys' prior is U-shaped, as methylomes are."""
    from scipy.special import betainc

    unmethylated, shapes = total - methylated, np.arange(_TABULATED_READS) + 0.5
    deep = total >= _TABULATED_READS
    chance: NDArray[np.float64] = betainc(shapes[:, None], shapes, level)[methylated * ~deep, unmethylated * ~deep]
    chance[deep] = betainc(methylated[deep] + 0.5, unmethylated[deep] + 0.5, level)
    return chance


def _picked(column: Column, rows: NDArray[Any]) -> Column:
    return Words(column.words, column.picks[rows]) if isinstance(column, Words) else column[rows]
