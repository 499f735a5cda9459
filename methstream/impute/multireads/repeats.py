"""Find the repeats of a block from where its multireads lie."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from methstream.core import check, ffi, lib
from methstream.hmm.model import Chain, Floats
from methstream.impute.multireads.windows import WINDOW_BASES, Windows, sum_over_repeat
from methstream.impute.regional.gaps import Coverage
from methstream.runtime.buffers import struct_dtype
from methstream.sites import Sites

_WINDOW = struct_dtype("ms_repeat_window")

# A shallow or targeted library has breaks with no reads of any kind. Calling those from the flanks is overconfident.
_LONGEST_GAP = 1000  # bases; a longer one may well hold unique sequence

_CHANCE_BOUNDS = (0.18, 0.29, 0.42)  # between the classes of COPIES, in a multiread's chance to be from here
_EDGE_READS = 0.1  # unique reads for each multiread, from which a window is at an edge
_FRAGMENT_BASES = 256  # of a usual library


@dataclass(frozen=True)
class RepeatFinder:
    bin_size: int
    longest_gap: float  # the bases with no reads at all that a repeat runs across

    @classmethod
    def of(cls, chain: Chain, bin_size: int) -> Self:
        """A gap that is too long to be chance may be a deletion, so it ends a repeat."""
        coverage = Coverage.of(chain)
        return cls(bin_size, min(coverage.longest_chance_gap, _LONGEST_GAP) if coverage else _LONGEST_GAP)

    def windows(self, sites: Sites) -> Windows:
        """Each window has multireads, and takes in the break that follows it."""
        assert sites.multireads
        found = np.empty(np.count_nonzero(sites.multireads.total), _WINDOW)
        room = ffi.from_buffer("ms_repeat_window[]", found), len(found)
        found = found[: check(lib.ms_find_repeats(sites.as_struct(), self.bin_size, self.longest_gap, *room))]
        starts, ends, steps, units = (found[name].copy() for name in ("start", "end", "step", "unit_length"))
        multi, unique = found["multi"], found["unique"]

        sizes = np.digitize(found["from_here"] / multi, _CHANCE_BOUNDS).astype(np.uint8)
        has_unique = unique > _EDGE_READS * multi
        is_edge = has_unique | np.roll(has_unique, 1) | (sizes != np.roll(sizes, 1))
        calls = sum_over_repeat(multi, steps), sum_over_repeat(unique, steps)
        return Windows(sites, starts, ends, sizes, is_edge, _near(is_edge, steps), steps, units, *calls)


def _near(is_edge: NDArray[np.bool_], steps: Floats) -> NDArray[np.bool_]:
    """The windows within a fragment's length of an edge of their own repeat."""
    reach = _FRAGMENT_BASES / WINDOW_BASES
    places = np.cumsum(np.minimum(steps, 2 * reach))
    edges = places[is_edge]
    return np.asarray(edges.searchsorted(places - reach) < edges.searchsorted(places + reach, "right"))
