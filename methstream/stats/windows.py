"""Sums in windows of a fixed size."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CLASS_NAMES
from methstream.keys import make_keys, run_starts, split_keys
from methstream.sites import Contigs, Sites
from methstream.stats.sums import SITES, Sums, measures, sums_between
from methstream.tables.results import Column, Words, contig_words

_BATCH = 8192  # windows


@dataclass(frozen=True)
class Windows:
    contigs: Contigs
    size: int
    called: bool
    keys: NDArray[np.int64]  # of each window's contig and number
    sums: Sums

    def __getitem__(self, part: slice) -> "Windows":
        return Windows(self.contigs, self.size, self.called, self.keys[part], self.sums[part])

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


def sum_windows(chunks: Iterable[Sites], size: int) -> Iterator[Windows]:
    """Finished windows, in the order of the table."""
    unfinished = None
    for sites in chunks:
        keys = make_keys(sites.contig, (sites.position - 1) // size)
        edges = np.append(run_starts(keys), len(sites))
        for start in range(0, len(edges) - 1, _BATCH):
            part = edges[start : start + _BATCH + 1]
            batch = Windows(sites.contigs, size, sites.calls is not None, keys[part[:-1]], sums_between(sites, part))
            if unfinished and unfinished.keys[0] == batch.keys[0]:
                batch.sums[0] += unfinished.sums[0]
            elif unfinished:
                yield unfinished
            if len(batch.keys) > 1:
                yield batch[:-1]
            unfinished = batch[-1:]
    if unfinished:
        yield unfinished
