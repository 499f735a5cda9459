"""Levels along the whole genome, in as many bins as a plot can show."""

import numpy as np

from methstream.contexts import CLASS_NAMES
from methstream.keys import run_starts
from methstream.sites import Sites
from methstream.stats.sums import add_ranges, measures, new_sums
from methstream.tables.results import Table, stack

_BINS = 512  # about two pixels each in the plot
_NAMED_CONTIGS = 32  # the chromosomes of most genomes; more names would not fit


class Overview:
    """The contigs lie end to end, each as long as its last site. Bins double in width whenever they run out."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.length = 0
        self._sums = new_sums(_BINS)
        self._called = False
        self._contig, self._name, self._start = -1, "", 0
        self._longest: list[tuple[int, int, str]] = []

    def add(self, sites: Sites) -> None:
        if not len(sites):
            return
        self._called |= sites.calls is not None
        runs, starts = sites.contig_runs(), []
        for contig, last in zip(sites.contig[runs[:-1]].tolist(), sites.position[runs[1:] - 1].tolist(), strict=True):
            if contig != self._contig:
                self._longest = self.longest_contigs()
                self._contig, self._name, self._start = contig, sites.contigs.names[contig], self.length
            starts.append(self._start)
            self.length = self._start + last
        while self.length > _BINS * self.width:
            self._sums = np.concatenate([self._sums[::2] + self._sums[1::2], new_sums(_BINS // 2)])
            self.width *= 2
        bins = (np.repeat(starts, np.diff(runs)) + sites.position - 1) // self.width
        first = run_starts(bins)
        add_ranges(self._sums, sites, first, np.append(first[1:], len(sites)), bins[first])

    def table(self) -> Table:
        starts = np.arange(0, self.length, self.width)
        return stack(
            {"context": context, "start": starts, **measures(self._sums[: len(starts), row], self._called)}
            for row, context in enumerate(CLASS_NAMES)
        )

    def longest_contigs(self) -> list[tuple[int, int, str]]:
        """The length, start and name of each, the longest first."""
        current = [(self.length - self._start, self._start, self._name)] if self.length else []
        return sorted(self._longest + current, reverse=True)[:_NAMED_CONTIGS]
