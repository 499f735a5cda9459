"""The distribution of read depth."""

import numpy as np

from methstream.contexts import CLASS_NAMES, NO_CLASS
from methstream.sites import Sites
from methstream.stats.sums import by_context
from methstream.tables.results import Table, ratio, stack

_SHALLOW = 1024  # depths below this are counted in place; the few others are sorted in


class Coverage:
    def __init__(self) -> None:
        self._depths = np.arange(_SHALLOW)
        self._counts = np.zeros((_SHALLOW, NO_CLASS + 1), np.int64)

    def add(self, sites: Sites) -> None:
        row = sites.total.astype(np.intp)
        deep = np.flatnonzero(row >= _SHALLOW)
        if len(deep):
            new = np.setdiff1d(row[deep], self._depths)
            places = np.searchsorted(self._depths, new)
            self._depths, self._counts = np.insert(self._depths, places, new), np.insert(self._counts, places, 0, 0)
            row[deep] = np.searchsorted(self._depths, row[deep])
        found = np.bincount(row * (NO_CLASS + 1) + sites.context_class)
        self._counts.reshape(-1)[: len(found)] += found

    def table(self) -> Table:
        parts = []
        for context, counts in by_context(self._counts.T[: len(CLASS_NAMES)]):
            sites = counts[counts > 0]
            parts.append(
                {
                    "context": context,
                    "depth": self._depths[counts > 0],
                    "sites": sites,
                    "share": ratio(sites, sites.sum()),
                    "share_at_least": ratio(sites[::-1].cumsum()[::-1], sites.sum()),
                }
            )
        return stack(parts)
