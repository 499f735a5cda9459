"""Find the repeats of a block from where its multireads lie."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from methstream.core import check, ffi, lib
from methstream.hmm.model import Chain, Floats
from methstream.impute.multireads.windows import LARGEST_FAMILY, WINDOW_BASES, Windows, outer_windows, sum_over_repeat
from methstream.impute.regional.gaps import Coverage, sampled_sites, usual_depth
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
_AT_EVERY_PLACE = 0.03  # a lower chance is that of BSMAP's records, whose depth grows with the listed copies


@dataclass(frozen=True)
class RepeatFinder:
    bin_size: int
    longest_gap: float  # the bases with no reads at all that a repeat runs across
    usual_depth: float = math.inf  # with reads of either kind; a targeted library has none

    @classmethod
    def of(cls, chain: Chain, bin_size: int) -> Self:
        """A gap that is too long to be chance may be a deletion, so it ends a repeat."""
        coverage = Coverage.of(chain)
        if coverage.is_targeted:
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

        chances = found["from_here"] / multi
        sizes = np.digitize(chances, _CHANCE_BOUNDS).astype(np.uint8)
        usual = np.maximum(self.usual_depth, _flank_depths(sites, starts, ends, steps))
        is_too_deep = _sum_nearby(multi) > _DEEPEST * (usual + 1) * _sum_nearby(ends - starts)
        is_too_deep &= chances > _AT_EVERY_PLACE
        sizes[is_too_deep] = LARGEST_FAMILY
        has_unique = unique > _EDGE_READS * multi
        is_edge = has_unique | np.roll(has_unique, 1) | (sizes != np.roll(sizes, 1))
        calls = sum_over_repeat(multi, steps), sum_over_repeat(unique, steps)
        return Windows(sites, starts, ends, sizes, is_too_deep, is_edge, _near(is_edge, steps), steps, units, *calls)


def _flank_depths(sites: Sites, starts: NDArray[np.int64], ends: NDArray[np.int64], steps: Floats) -> Floats:
    """For each window, the unique reads at a site on the deeper side of its repeat."""
    firsts, lasts = outer_windows(steps)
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
