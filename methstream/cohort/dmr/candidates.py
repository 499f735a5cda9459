"""Runs of bins that seem to differ, from a hidden Markov model of the difference."""

from functools import cache

import numpy as np

from methstream.cohort.dmr.design import Contrast
from methstream.cohort.dmr.levels import MOLECULE_BASES, Indexes, Levels, run_sums
from methstream.cohort.dmr.noise import Noise
from methstream.hmm.kernel import Steps, Tables
from methstream.hmm.model import Floats
from methstream.sites import run_edges

# A state is a difference in units of sqrt(level * (1 - level)), so that one ladder serves every context.
_EFFECTS = np.array([0, 0.35, 0.7, 1.3, -0.35, -0.7, -1.3])
_CHANGED_SHARE = 0.1
_REGION_BASES = 500  # over which a state lasts
_MAX_GAP = 2000  # bases with no reads, across which no region reaches
_GAP_STEP = 10
_TAIL_FREEDOM = 30  # of the t distribution that keeps one odd bin from starting or ending a region
_NEIGHBOURS = 4  # on each side, whose residuals say how variable a bin is
_TOGETHER = 2  # bins that are taken to share a biological departure
_LEAST_POSTERIOR = 0.6


def bin_weight(bins: Levels, noise: Noise) -> Floats:
    """The model takes bins for independent, so each is discounted for what it shares with its neighbours."""
    starts = np.searchsorted(bins.last, bins.first - MOLECULE_BASES // 2)
    ends = np.searchsorted(bins.first, bins.last + MOLECULE_BASES // 2, side="right")
    return noise.weight(bins, run_sums(bins.sites, starts, ends), _TOGETHER)


def find_candidates(bins: Levels, contrast: Contrast, noise: Noise) -> tuple[Indexes, Indexes]:
    """The first bin of each, and the bin after its last."""
    index = np.arange(len(bins.sites))
    around = np.maximum(index - _NEIGHBOURS, 0), np.minimum(index + _NEIGHBOURS + 1, len(index))
    scale = noise.local_scale(run_sums(contrast.squares, *around), run_sums(contrast.freedom, *around))
    misses = (contrast.difference - _EFFECTS[:, None] * np.sqrt(bins.spread)) ** 2 * (contrast.information / scale)
    log_emissions = -(_TAIL_FREEDOM + 1) / 2 * np.log1p(misses / _TAIL_FREEDOM)
    gaps = np.concatenate([[_MAX_GAP], np.minimum(bins.first[1:] - bins.first[:-1], _MAX_GAP)])
    steps = Steps(index.astype(np.uint32), (gaps // _GAP_STEP).astype(np.uint32))
    posterior, _ = Tables(log_emissions.T, _transitions()).decode(steps)
    gain, loss = (sum(posterior[:, state] for state in np.flatnonzero(side * _EFFECTS > 0)) for side in (1, -1))
    direction = np.where(gain > _LEAST_POSTERIOR, 1, np.where(loss > _LEAST_POSTERIOR, 2, 0))
    edges = run_edges(direction + 3 * np.cumsum(gaps == _MAX_GAP))
    changed = direction[edges[:-1]] > 0
    return edges[:-1][changed], edges[1:][changed]


@cache
def _transitions() -> Floats:
    """By gap. A state lasts, or is drawn afresh."""
    shares = np.where(_EFFECTS == 0, 1 - _CHANGED_SHARE, _CHANGED_SHARE / (len(_EFFECTS) - 1))
    lasts = np.exp(-(np.arange(_MAX_GAP // _GAP_STEP + 1) + 0.5) * _GAP_STEP / _REGION_BASES)[:, None, None]
    lasts[-1] = 0
    transitions: Floats = lasts * np.eye(len(_EFFECTS)) + (1 - lasts) * shares
    return transitions
