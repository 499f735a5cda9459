"""The stretches of a block that have multireads, cut into short windows."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.core import lib, pointer
from methstream.hmm.model import Floats
from methstream.sites import Sites

WINDOW_BASES: int = lib.MS_WINDOW_BASES
COPIES = (8, 4, 3, 2)  # of a family, in each class of size
LARGEST_FAMILY = COPIES.index(max(COPIES))


@dataclass(frozen=True)
class Windows:
    sites: Sites
    starts: NDArray[np.int64]  # rows
    ends: NDArray[np.int64]
    sizes: NDArray[np.uint8]  # of the family, as an index of COPIES
    is_too_deep: NDArray[np.bool_]  # for the copy's own reads to be a fair part of the multireads
    is_edge: NDArray[np.bool_]  # where unique reads start or stop, so do the copies that the multireads come from
    is_near_edge: NDArray[np.bool_]  # a fragment from here may reach it, and so be placed
    steps: Floats  # in windows, from the one before; infinite at the start of a repeat
    unit_lengths: Floats  # in bases; infinite outside tandem arrays
    multiread_calls: Floats  # in the window's whole repeat
    unique_calls: Floats  # likewise

    def __len__(self) -> int:
        return len(self.starts)

    def rows(self) -> NDArray[np.int64]:
        """Those of each window in turn."""
        lengths = self.ends - self.starts
        return np.arange(lengths.sum()) + np.repeat(self.starts - self._packed().starts, lengths)

    def only(self, chosen: NDArray[np.intp]) -> "Windows":
        """With their own sites alone, which lets the rest of the block go."""
        windows = Windows(self.sites, **{name: getattr(self, name)[chosen] for name in _COLUMNS})
        return replace(windows._packed(), sites=self.sites[windows.rows()])

    def sites_with_both(self) -> Floats:
        """Those of each window's whole repeat that have both unique reads and multireads."""
        assert self.sites.multireads
        rows = np.flatnonzero((self.sites.total > 0) & (self.sites.multireads.total > 0))
        return sum_over_repeat(rows.searchsorted(self.ends) - rows.searchsorted(self.starts), self.steps)

    def as_fields(self) -> list[Any]:
        """Those of ms_family_windows. The list keeps them alive."""
        return [self.sites.as_struct(), len(self), pointer(self.starts), pointer(self.ends), pointer(self.sizes)]

    def _packed(self) -> "Windows":
        """With rows that follow each other from the first."""
        lengths = self.ends - self.starts
        ends = np.cumsum(lengths)
        return replace(self, starts=ends - lengths, ends=ends)


_COLUMNS = [field.name for field in fields(Windows) if field.name != "sites"]


def sum_over_repeat(values: NDArray[Any], steps: Floats) -> Floats:
    """For each window, the sum over all the windows of its repeat."""
    repeats = np.cumsum(np.isinf(steps))
    return np.bincount(repeats, values)[repeats].astype(float)


def outer_windows(steps: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first and the last of each repeat."""
    is_first = np.isinf(steps)
    return np.flatnonzero(is_first), np.flatnonzero(np.roll(is_first, -1))
