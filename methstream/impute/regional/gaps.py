"""Stretches without reads that are too long to be chance. They are repeats or deletions, unlike the rest."""

import math

import numpy as np
from numpy.typing import NDArray

from methstream.hmm.chains import evenly_spread
from methstream.hmm.model import Chain
from methstream.sites import Sites

_FRAGMENT = 400  # in bases: long for a library, which allows for uneven coverage
_CHANCE = 1e-6  # that a gap of a given length starts at a given place, below which it is not put down to chance
_SHORTEST = 150  # in bases; in any deep library, the reads' own bias leaves gaps up to about this
_LONGEST_STEP = 100  # that one row adds to a gap, since a table of CG alone says nothing of the bases between its rows
_SAMPLED_BLOCKS, _SAMPLED_SITES = 16, 8192


def longest_chance_gap(chain: Chain) -> float:
    """In bases, at the chain's own depth. It is infinite for a targeted library, whose gaps are by design."""
    blocks = evenly_spread(min(_SAMPLED_BLOCKS, len(chain)), len(chain))
    totals = np.concatenate([chain.read(index, _SAMPLED_SITES).sites.total for index in blocks])
    totals = totals[totals > 0]
    if not len(totals):
        return math.inf
    depth = _poisson_mean(float(np.minimum(totals, 4 * np.median(totals)).mean()))
    covered_share = chain.covered_count / chain.site_count
    if covered_share < -math.expm1(-depth) / 3:
        return math.inf
    depth = max(depth, covered_share)
    # No fragment of either strand covers the gap's first base, or starts within it.
    return max(_FRAGMENT * (-math.log(_CHANCE) / (2 * depth) - 1), _SHORTEST)


def in_long_gaps(sites: Sites, longest: float) -> NDArray[np.intp]:
    """The rows in runs without reads that span more than `longest` bases."""
    if longest == math.inf:
        return np.zeros(0, np.intp)
    is_empty = np.concatenate(([False], sites.total == 0, [False]))
    starts, ends = np.flatnonzero(is_empty[1:] != is_empty[:-1]).reshape(-1, 2).T
    # Nearly all runs are plainly short, which spares a look at their rows.
    is_wide = sites.position[ends - 1] - sites.position[starts] > longest
    may_be_long = is_wide | (sites.contig[ends - 1] != sites.contig[starts])
    starts, sizes = starts[may_be_long], (ends - starts)[may_be_long]
    empty = np.arange(sizes.sum()) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    return _in_long_runs(sites, empty, longest) if len(empty) else empty


def _in_long_runs(sites: Sites, empty: NDArray[np.intp], longest: float) -> NDArray[np.intp]:
    continues = (np.diff(empty) == 1) & (np.diff(sites.contig[empty]) == 0)
    steps = np.minimum(np.diff(sites.position[empty]), _LONGEST_STEP) * continues
    starts = np.flatnonzero(np.append(True, ~continues))
    spans = np.add.reduceat(np.append(steps, 0), starts)
    return empty[np.repeat(spans > longest, np.diff(starts, append=len(empty)))]


def _poisson_mean(covered_mean: float) -> float:
    """The mean depth of all sites, from that of the sites with reads."""
    depth = covered_mean
    for _ in range(100):
        depth = covered_mean * -math.expm1(-depth)
    return depth
