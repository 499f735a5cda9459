"""Sums in windows of a fixed size."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CLASS_NAMES
from methstream.keys import make_keys, run_starts, split_keys
from methstream.runtime import Runtime
from methstream.sites import Contigs, Sites
from methstream.stats.analyses import WindowOptions
from methstream.stats.overview import Overview
from methstream.stats.plots import draw_overview
from methstream.stats.sums import SITES, Sums, measures, sums_between
from methstream.tables.analysis import StreamedTable, tapped
from methstream.tables.results import Column, Columns, Words, contig_words

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BATCH = 8192  # windows, whose sums take under 3 MB


def windows(
    sites: Iterable[Sites], options: WindowOptions | None = None, *, runtime: Runtime | None = None
) -> StreamedTable:
    """A row for each window and context that has sites."""
    return _WindowTable(sites, (options or WindowOptions()).size, runtime)


class _WindowTable(StreamedTable):
    def __init__(self, sites: Iterable[Sites], size: int, runtime: Runtime | None) -> None:
        super().__init__(runtime)
        self._sites, self._size = sites, size

    def _batches(self, figure: "Figure | None") -> Iterator[Columns]:
        overview = Overview(self._size)
        chunks = self._sites if figure is None else tapped(self._sites, overview.add)
        for sums in _sum_windows(chunks, self._size):
            yield sums.columns()
        if figure is not None:
            draw_overview(figure, overview)


@dataclass(frozen=True)
class _WindowSums:
    contigs: Contigs
    size: int
    called: bool
    keys: NDArray[np.int64]  # of each window's contig and number
    sums: Sums

    def __getitem__(self, part: slice) -> "_WindowSums":
        return _WindowSums(self.contigs, self.size, self.called, self.keys[part], self.sums[part])

    def columns(self) -> dict[str, Column]:
        """A row for each window and context that has sites. Coordinates are those of BED."""
        window, context = np.nonzero(self.sums[..., SITES])
        contig, number = split_keys(self.keys[window])
        end = (number + 1) * self.size
        return {
            "contig": contig_words(self.contigs, contig),
            "start": number * self.size,
            "end": end if self.contigs.lengths is None else np.minimum(end, self.contigs.lengths[contig]),
            "context": Words(CLASS_NAMES, context),
            **measures(self.sums[window, context], self.called),
        }


def _sum_windows(chunks: Iterable[Sites], size: int) -> Iterator[_WindowSums]:
    """Finished windows, in the order of the table."""
    unfinished = None
    for sites in chunks:
        keys = make_keys(sites.contig, (sites.position - 1) // size)
        edges = np.append(run_starts(keys), len(sites))
        for start in range(0, len(edges) - 1, _BATCH):
            part = edges[start : start + _BATCH + 1]
            batch = _WindowSums(
                sites.contigs, size, sites.calls is not None, keys[part[:-1]], sums_between(sites, part)
            )
            if unfinished and unfinished.keys[0] == batch.keys[0]:
                batch.sums[0] += unfinished.sums[0]
            elif unfinished:
                yield unfinished
            if len(batch.keys) > 1:
                yield batch[:-1]
            unfinished = batch[-1:]
    if unfinished:
        yield unfinished
