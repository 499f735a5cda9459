"""Find the repeats of a block from where its multireads lie."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from methstream.core import check, ffi, lib
from methstream.hmm.model import Chain, Floats
from methstream.impute.multireads.windows import LARGEST_FAMILY, WINDOW_BASES, Windows, sum_over_repeat
from methstream.impute.regional.gaps import GAP, NO_GAPS, Coverage, Gaps, sampled_sites, usual_depth
from methstream.runtime.buffers import struct_dtype
from methstream.sites import Sites

_WINDOW = struct_dtype("ms_repeat_window")

# A shallow or targeted library has breaks with no reads of any kind. Calling those from the flanks is overconfident.
_LONGEST_GAP = 1000  # bases; a longer one may well hold unique sequence

_CHANCE_BOUNDS = (0.18, 0.29, 0.42)  # between the classes of COPIES, in a multiread's chance to be from here
_EDGE_READS = 0.1  # unique reads for each multiread, from which a window is at an edge
_FRAGMENT_BASES = 256  # of a usual library
# Multireads that are this many times the usual depth come mostly from an organelle or from copies that the reference
# lacks, whatever their lists say. The usual depth counts as one read more, for the noise of shallow libraries.
_DEEPEST = 3
_DEPTH_WINDOWS = 4  # to each side, over which their depth is taken
_FLANK_ROWS = 32  # a deeper flank sets the usual depth, as at the target of a capture with many stray reads

# Both kinds of read cover about half a read's length at each edge of a copy that the sample has.
_ENTERED_BASES = 100
_DELETED_UNDER = 0.1  # of the sites there. Short reads enter less far, and a flank's read may fit a few by chance.
_SHOWS_DELETIONS, _FEWEST_EXPECTED = 3, 16  # reads at a site, and sites; with fewer, chance can leave the edges bare


@dataclass(frozen=True)
class RepeatFinder:
    bin_size: int
    longest_gap: float  # the bases with no reads at all that a repeat runs across
    usual_depth: float = math.inf  # with reads of either kind; a targeted library has none

    @classmethod
    def of(cls, chain: Chain, bin_size: int) -> Self:
        """A gap that is too long to be chance may be a deletion, so it ends a repeat."""
        coverage = Coverage.of(chain)
        if not coverage:
            return cls(bin_size, _LONGEST_GAP)
        sites = sampled_sites(chain)
        assert sites.multireads
        depth = usual_depth(sites.total.astype(np.int64) + sites.multireads.total)
        return cls(bin_size, min(coverage.longest_chance_gap, _LONGEST_GAP), depth)

    def windows(self, sites: Sites) -> Windows:
        """Each window has multireads, and takes in the break that follows it."""
        assert sites.multireads
        found = np.empty(np.count_nonzero(sites.multireads.total), _WINDOW)
        room = ffi.from_buffer("ms_repeat_window[]", found), len(found)
        found = found[: check(lib.ms_find_repeats(sites.as_struct(), self.bin_size, self.longest_gap, *room))]
        starts, ends, steps, units = (found[name].copy() for name in ("start", "end", "step", "unit_length"))
        multi, unique = found["multi"], found["unique"]

        sizes = np.digitize(found["from_here"] / multi, _CHANCE_BOUNDS).astype(np.uint8)
        usual = np.maximum(self.usual_depth, _flank_depths(sites, starts, ends, steps))
        is_too_deep = _sum_nearby(multi) > _DEEPEST * (usual + 1) * _sum_nearby(ends - starts)
        sizes[is_too_deep] = LARGEST_FAMILY
        has_unique = unique > _EDGE_READS * multi
        is_edge = has_unique | np.roll(has_unique, 1) | (sizes != np.roll(sizes, 1))
        calls = sum_over_repeat(multi, steps), sum_over_repeat(unique, steps)
        return Windows(sites, starts, ends, sizes, is_too_deep, is_edge, _near(is_edge, steps), steps, units, *calls)

    def deletions(self, windows: Windows) -> Gaps:
        """The repeats that the sample may lack, since its unique reads do not enter them. Other copies fill them."""
        if not _SHOWS_DELETIONS <= self.usual_depth < math.inf:
            return NO_GAPS
        sites, (firsts, lasts) = windows.sites, _outer_windows(windows.steps)
        repeats = np.zeros(len(firsts), GAP)
        repeats["first"], repeats["end"] = windows.starts[firsts], windows.ends[lasts]
        before, after = repeats["first"] - 1, repeats["end"]
        is_inside = (before >= 0) & (after < len(sites))
        before, after = before.clip(min=0), after.clip(max=len(sites) - 1)
        bases = (sites.position[after] - sites.position[before]) * self.bin_size
        expected = _ENTERED_BASES * (after - before) / bases.clip(min=_ENTERED_BASES)
        is_shown = is_inside & (sites.contig[before] == sites.contig[after]) & (expected >= _FEWEST_EXPECTED)
        return repeats[is_shown & (windows.sites_with_both()[firsts] < _DELETED_UNDER * expected)]


def _outer_windows(steps: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first and the last of each repeat."""
    is_first = np.isinf(steps)
    return np.flatnonzero(is_first), np.flatnonzero(np.roll(is_first, -1))


def _flank_depths(sites: Sites, starts: NDArray[np.int64], ends: NDArray[np.int64], steps: Floats) -> Floats:
    """For each window, the unique reads at a site on the deeper side of its repeat."""
    firsts, lasts = _outer_windows(steps)
    rows = np.array([starts[firsts] - _FLANK_ROWS, ends[lasts]])[..., None] + np.arange(_FLANK_ROWS)
    return np.repeat(sites.total.take(rows, mode="clip").mean(axis=-1).max(axis=0), lasts + 1 - firsts)


def _sum_nearby(values: NDArray[Any]) -> Floats:
    sums = np.cumsum(np.pad(values, (_DEPTH_WINDOWS + 1, _DEPTH_WINDOWS)), dtype=float)
    return sums[2 * _DEPTH_WINDOWS + 1 :] - sums[: len(values)]


def _near(is_edge: NDArray[np.bool_], steps: Floats) -> NDArray[np.bool_]:
    """The windows within a fragment's length of an edge of their own repeat."""
    reach = _FRAGMENT_BASES / WINDOW_BASES
    places = np.cumsum(np.minimum(steps, 2 * reach))
    edges = places[is_edge]
    return np.asarray(edges.searchsorted(places - reach) < edges.searchsorted(places + reach, "right"))
