"""Sums over each feature of an annotation."""

import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CLASS_NAMES
from methstream.errors import UsageError
from methstream.keys import run_starts, split_keys
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.stats.analyses import RegionOptions
from methstream.stats.annotation import read_annotation
from methstream.stats.features import Features
from methstream.stats.plots import draw_regions
from methstream.stats.sums import Sums, measures, new_sums, sums_between
from methstream.tables.analysis import StreamedTable
from methstream.tables.results import Column, Columns, Words, contig_words

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEATURE_BYTES = new_sums(1).nbytes
_FEATURES_AT_ONCE = 4096  # keeps a batch of rows at a few megabytes
_LEVEL_BINS = 50  # the bars of the plot, 2% wide


def regions(sites: Iterable[Sites], options: RegionOptions, *, runtime: Runtime | None = None) -> StreamedTable:
    """A row for each feature of an annotation and each context."""
    if len(options.annotation) != 1:
        raise UsageError("regions takes one --annotation; run it once for each")
    return _RegionTable(sites, options, runtime)


class _RegionTable(StreamedTable):
    def __init__(self, sites: Iterable[Sites], options: RegionOptions, runtime: Runtime | None) -> None:
        super().__init__(runtime)
        self._sites, self._options = sites, options

    def _batches(self, figure: "Figure | None") -> Iterator[Columns]:
        features = read_annotation(os.fspath(self._options.annotation[0]), self._options.feature_type, self._runtime)
        sums = _FeatureSums(features, self._runtime)
        for chunk in self._sites:
            sums.add(chunk)
        self._summary = features.summary(self._options.feature_type)
        yield from sums.batches()
        if figure is not None:
            draw_regions(figure, sums.features_by_level)


class _FeatureSums:
    def __init__(self, features: Features, runtime: Runtime) -> None:
        self.features = features
        self.features_by_level = np.zeros((len(CLASS_NAMES), _LEVEL_BINS), np.int64)  # filled by `batches`
        self._called = False
        self._sums = runtime.scratch_file()
        self._sums.write(features.count * _FEATURE_BYTES, b"\0")  # all before it reads as zeros

    def add(self, sites: Sites) -> None:
        self._called |= sites.calls is not None
        for near in self.features.near(sites):
            first, last = near.rows_up_to(near.records["start"]), near.rows_up_to(near.records["end"])
            # With running sums, a site is visited once however many features hold it.
            edges = np.unique([first, last])
            running = np.concatenate([new_sums(1), sums_between(near.sites, edges)]).cumsum(0)
            sums = running[np.searchsorted(edges, last)] - running[np.searchsorted(edges, first)]
            runs = run_starts(near.serials - np.arange(len(sums)))
            for serial, part in zip(near.serials[runs].tolist(), np.split(sums, runs[1:]), strict=True):
                self._sums.write(serial * _FEATURE_BYTES, part + self._read(serial, len(part)))

    def batches(self) -> Iterator[dict[str, Column]]:
        """A row for each feature and context, in the annotation's order. Coordinates are those of BED."""
        for first, records, names in self.features.batches():
            sums, order = self._read(first, len(records)), np.argsort(records["rank"])
            for start in range(0, len(order), _FEATURES_AT_ONCE):
                part = slice(start, start + _FEATURES_AT_ONCE)
                feature, context = np.divmod(np.arange(len(order[part]) * len(CLASS_NAMES)), len(CLASS_NAMES))
                stored = order[part][feature]
                contig, begin = split_keys(records["start"][stored])
                figures = measures(sums[stored, context], self._called)
                self._count_levels(context, figures["level"])
                yield {
                    "contig": contig_words(self.features.contigs, contig),
                    "start": begin,
                    "end": split_keys(records["end"][stored])[1],
                    "name": Words(names[part], feature),
                    "strand": Words("+-.", records["strand"][stored]),
                    "context": Words(CLASS_NAMES, context),
                    **figures,
                }

    def _count_levels(self, context: NDArray[np.int64], level: NDArray[np.float64]) -> None:
        known = level >= 0
        bins = np.minimum(level[known] * _LEVEL_BINS, _LEVEL_BINS - 1).astype(int)
        np.add.at(self.features_by_level, (context[known], bins), 1)

    def _read(self, first: int, count: int) -> Sums:
        sums = new_sums(count)
        self._sums.read_into(first * _FEATURE_BYTES, sums)
        return sums
