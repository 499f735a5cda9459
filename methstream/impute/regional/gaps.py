"""Stretches without reads that are too long to be chance. They are repeats or deletions, unlike the rest."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from methstream.core import check, lib, pointer
from methstream.hmm.chains import evenly_spread
from methstream.hmm.model import Chain, Floats
from methstream.sites import Sites

Rows = NDArray[np.intp]

_FRAGMENT = 400  # in bases: long for a library, which allows for uneven coverage
_CHANCE = 1e-6  # that a gap of a given length starts at a given place, below which it is not put down to chance
_SHORTEST = 150  # in bases; in any deep library, the reads' own bias leaves gaps up to about this
_LONGEST_STEP = 100  # that one row adds to a gap, since a table of CG alone says nothing of the bases between its rows
_SAMPLED_BLOCKS, _SAMPLED_SITES = 16, 8192
_EDGE_ROWS, _EDGE_BASES = 4, 10  # enough to see both strands
_DEEP_EDGE = 32  # in reads; deeper edges count alike


@dataclass(frozen=True, eq=False)
class Coverage:
    """What a sample's reads are like where nothing is amiss."""

    longest_chance_gap: float  # in bases
    edge_depths: Floats  # [reads]: how often an edge would be this deep, if the reads were cut off at any place

    @classmethod
    def of(cls, chain: Chain) -> Self | None:
        """None for a targeted library, whose gaps are by design."""
        blocks = evenly_spread(min(_SAMPLED_BLOCKS, len(chain)), len(chain))
        sites = Sites.join([chain.read(index, _SAMPLED_SITES).sites for index in blocks])
        totals, covered = sites.total, np.flatnonzero(sites.total)
        if not len(covered):
            return None
        depth = _poisson_mean(float(np.minimum(totals[covered], 4 * np.median(totals[covered])).mean()))
        covered_share = chain.covered_count / chain.site_count
        if covered_share < -math.expm1(-depth) / 3:
            return None
        depth = max(depth, covered_share)
        # No fragment of either strand covers the gap's first base, or starts within it.
        longest = max(_FRAGMENT * (-math.log(_CHANCE) / (2 * depth) - 1), _SHORTEST)
        counts = np.bincount(_edge_depth(sites, covered[::_EDGE_ROWS], 1), minlength=_DEEP_EDGE + 1) + 1
        return cls(longest, counts / counts.sum())

    def long_gaps(self, sites: Sites) -> tuple[Rows, Floats]:
        """The rows in long gaps, and for each, from 0 to 1, how little the reads around it say of it.

        Reads that thin out reach into the repeat, and show its methylation. Reads that stop at once lie outside it.
        """
        runs = np.empty((len(sites) // 2, 2), np.int64)
        lengths = int(self.longest_chance_gap), _LONGEST_STEP
        firsts, ends = runs[: check(lib.ms_long_gaps(sites.as_struct(), *lengths, pointer(runs), len(runs)))].T
        if not len(firsts):
            return np.zeros(0, np.intp), np.zeros(0)
        sizes = ends - firsts
        rows = np.arange(sizes.sum()) + np.repeat(ends - np.cumsum(sizes), sizes)
        odds = self._abrupt_odds(sites, firsts, -1) * self._abrupt_odds(sites, ends - 1, 1)
        return rows, np.repeat(np.minimum(odds, 1), sizes)

    def _abrupt_odds(self, sites: Sites, ends: Rows, direction: int) -> Floats:
        """That the reads beyond these ends of gaps are cut off. Thinning reads end one by one, or with duplicates."""
        edges = (ends + direction).clip(0, len(sites) - 1)
        depths = _edge_depth(sites, edges, direction)
        is_seen = (edges != ends) & (sites.contig[edges] == sites.contig[ends])
        return np.where(is_seen, self.edge_depths[depths] / 0.5**depths, 1)


def _edge_depth(sites: Sites, edges: Rows, direction: int) -> Rows:
    """The most reads in the few rows from each edge on."""
    rows = (edges + direction * np.arange(_EDGE_ROWS)[:, None]).clip(0, len(sites) - 1)
    is_near = np.abs(sites.position[rows] - sites.position[edges]) <= _EDGE_BASES
    return np.minimum((sites.total[rows] * is_near).max(axis=0), _DEEP_EDGE).astype(np.intp)


def _poisson_mean(covered_mean: float) -> float:
    """The mean depth of all sites, from that of the sites with reads."""
    depth = covered_mean
    for _ in range(100):
        depth = covered_mean * -math.expm1(-depth)
    return depth
