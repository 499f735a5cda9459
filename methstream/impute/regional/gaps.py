"""Stretches without reads that are too long to be chance. They are repeats or deletions, unlike the rest."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from methstream.core import check, ffi, lib, pointer
from methstream.hmm.chains import first_sites_of_blocks
from methstream.hmm.model import Chain, Floats
from methstream.impute.regional.allowances import Allowances
from methstream.runtime.buffers import struct_dtype
from methstream.sites import Sites

Gaps = NDArray[np.void]  # of ms_gap
GAP = struct_dtype("ms_gap")
NO_GAPS = np.zeros(0, GAP)

_FRAGMENT = 400  # in bases: long for a library, which allows for uneven coverage
_CHANCE = 1e-6  # that a gap of a given length starts at a given place, below which it is not put down to chance
_SHORTEST = 150  # in bases; in any deep library, the reads' own bias leaves gaps up to about this
_LONGEST_STEP = 100  # that one row adds to a gap, since a table of CG alone says nothing of the bases between its rows
_SAMPLED_BLOCKS, _SAMPLED_SITES = 16, 8192
_THINNING = 0.5 ** np.arange(lib.MS_DEEP_EDGE + 1)  # [reads]: how often an edge is this deep where reads thin out


class Coverage(NamedTuple):
    """What a sample's reads are like where nothing is amiss."""

    longest_chance_gap: float  # in bases
    edge_depths: Floats  # [reads]: how often an edge would be this deep, if the reads were cut off at any place
    is_targeted: bool = False  # most sites lie in long gaps, by design or in a genome that is mostly repeats
    contig_has_reads: NDArray[np.bool_] | None = None  # without it, each block speaks for its contigs

    @classmethod
    def of(cls, chain: Chain) -> Self:
        if not chain.covered_count or not (sites := sampled_sites(chain)).total.any():
            return cls(_SHORTEST, _THINNING, is_targeted=True)
        covered, depth = np.flatnonzero(sites.total), usual_depth(sites.total)
        covered_share = chain.covered_count / chain.site_count
        is_targeted = covered_share < -math.expm1(-depth) / 3
        depth = max(depth, covered_share)
        # No fragment of either strand covers the gap's first base, or starts within it.
        longest = max(_FRAGMENT * (-math.log(_CHANCE) / (2 * depth) - 1), _SHORTEST)
        counts = np.bincount(_edge_depths(sites, covered[:: lib.MS_EDGE_ROWS].copy()), minlength=len(_THINNING)) + 1
        contig_has_reads = np.bincount(chain.covered_contigs, minlength=len(chain.contigs)) > 0
        return cls(longest, counts / counts.sum(), is_targeted, contig_has_reads)

    def long_gaps(self, sites: Sites) -> Gaps:
        """Reads that thin out reach into the repeat, and show its methylation. Reads that stop at once lie outside."""
        if self.is_targeted:
            return NO_GAPS
        gaps = np.empty(len(sites) // 2, GAP)
        # That the reads beyond a gap's end are cut off. Thinning reads end one by one, or with duplicates.
        abrupt_odds = self.edge_depths / _THINNING
        rules = int(self.longest_chance_gap), _LONGEST_STEP, pointer(abrupt_odds)
        gaps = gaps[: check(lib.ms_long_gaps(sites.as_struct(), *rules, *as_arguments(gaps)))].copy()
        if self.contig_has_reads is not None:
            gaps["is_contig"] &= ~self.contig_has_reads[sites.contig[gaps["first"]]]
        gaps["unseen"] *= 1 - gaps["is_contig"]  # no edge says that it is a repeat
        return gaps


def sampled_sites(chain: Chain) -> Sites:
    return first_sites_of_blocks(chain, _SAMPLED_BLOCKS, _SAMPLED_SITES)


def usual_depth(totals: NDArray[Any]) -> float:
    """The mean reads at a site, but for gaps and pile-ups. Some site must have a read."""
    covered = totals[totals > 0]
    return poisson_mean(float(np.minimum(covered, 4 * np.median(covered)).mean()))


def as_arguments(gaps: Gaps) -> tuple[Any, int]:
    return ffi.from_buffer("ms_gap[]", gaps), len(gaps)


def doubt_in_gaps(gaps: Gaps, sites: Sites, allowances: Allowances) -> None:
    """Cap the posteriors. A gap may be a deletion, and a whole contig may as well be a repeat."""
    chances = allowances.deletion_chance, allowances.repeat_chance
    check(lib.ms_doubt_in_gaps(*as_arguments(gaps), sites.as_struct(), *chances))


def doubts_by_site(gaps: Gaps, site_count: int, allowances: Allowances) -> NDArray[np.float32]:
    """The chances that `doubt_in_gaps` leaves, and 0 outside the gaps."""
    doubts = np.zeros(2 * len(gaps) + 1, np.float32)
    doubts[1::2] = np.where(gaps["is_contig"], allowances.repeat_chance, allowances.deletion_chance)
    return doubts.repeat(np.diff(np.column_stack([gaps["first"], gaps["end"]]).ravel(), prepend=0, append=site_count))


def _edge_depths(sites: Sites, edges: NDArray[np.int64]) -> NDArray[np.int64]:
    depths = np.empty(len(edges), np.int64)
    check(lib.ms_edge_depths(sites.as_struct(), pointer(edges), len(edges), pointer(depths)))
    return depths


def poisson_mean(covered_mean: float) -> float:
    """The mean depth of all sites, from that of the sites with reads."""
    depth = covered_mean
    for _ in range(100):
        depth = covered_mean * -math.expm1(-depth)
    return depth
