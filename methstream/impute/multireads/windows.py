"""The stretches of a block that have multireads, cut into short windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.core import pointer
from methstream.hmm.model import Floats
from methstream.sites import Sites

_WINDOW_BASES = 32  # short beside a read, so that few windows straddle the end of a repeat
_LONGEST_BREAK = 3  # windows in a row whose sites have no multireads; after more, a new repeat starts


@dataclass(frozen=True)
class Windows:
    sites: Sites
    starts: NDArray[np.int64]  # rows
    ends: NDArray[np.int64]
    gaps: Floats  # bases from the window before; infinite at the start of a repeat
    chance: NDArray[np.float32]  # that a multiread is from here

    @staticmethod
    def of(sites: Sites, bin_size: int) -> "Windows":
        """A window takes in the break that follows it inside a repeat."""
        reads = sites.multireads
        assert reads
        place = sites.position * bin_size // _WINDOW_BASES
        is_edge = np.ones(len(sites) + 1, np.bool_)
        is_edge[1:-1] = (place[1:] != place[:-1]) | (sites.contig[1:] != sites.contig[:-1])
        edges = np.flatnonzero(is_edge)
        total = reads.total.astype(np.float32)
        calls, from_here = np.add.reduceat(total, edges[:-1]), np.add.reduceat(total * reads.chance, edges[:-1])
        kept = np.flatnonzero(calls)
        starts, ends = edges[kept], edges[kept + 1]
        continues = (np.diff(kept) <= _LONGEST_BREAK + 1) & (np.diff(sites.contig[starts]) == 0)
        ends[:-1][continues] = starts[1:][continues]
        gaps = np.full(len(kept), np.inf)
        gaps[1:][continues] = np.diff(place[starts])[continues] * _WINDOW_BASES
        return Windows(sites, starts, ends, gaps, np.minimum(from_here[kept] / calls[kept], 1))

    @staticmethod
    def join(parts: Sequence["Windows"]) -> "Windows":
        """Of windows that hold all their sites, as those from `only` do."""
        sizes = np.concatenate([part.ends - part.starts for part in parts])
        gaps, chance = np.concatenate([part.gaps for part in parts]), np.concatenate([part.chance for part in parts])
        ends = np.cumsum(sizes)
        return Windows(Sites.join([part.sites for part in parts]), ends - sizes, ends, gaps, chance)

    def __len__(self) -> int:
        return len(self.starts)

    def multiread_shares(self) -> Floats:
        """For each window, the share of all calls in its repeat that are of multireads."""
        assert self.sites.multireads
        repeat = np.cumsum(np.isinf(self.gaps)) - 1

        def by_repeat(reads: NDArray[np.uint32]) -> Floats:
            before = np.append(0, np.cumsum(reads, dtype=np.int64))
            return np.bincount(repeat, before[self.ends] - before[self.starts]).astype(float)

        multi, unique = by_repeat(self.sites.multireads.total), by_repeat(self.sites.total)
        return (multi / (multi + unique)).take(repeat)

    def only(self, chosen: NDArray[np.intp]) -> "Windows":
        """With their own sites alone, which lets the rest of the block go."""
        starts, sizes = self.starts[chosen], (self.ends - self.starts)[chosen]
        ends = np.cumsum(sizes)
        rows = np.arange(sizes.sum()) + np.repeat(starts - (ends - sizes), sizes)
        return Windows(self.sites[rows], ends - sizes, ends, self.gaps[chosen], self.chance[chosen])

    def as_fields(self) -> list[Any]:
        """Those of ms_family_windows. The list keeps them alive."""
        return [self.sites.as_struct(), len(self), pointer(self.starts), pointer(self.ends)]
