"""The expected depth of each place, from the other fragments that start around it.

Starts are Poisson, with a rate whose distribution is fitted to the sample. Under even coverage that distribution is
narrow and all places come out alike; in a capture or RRBS library it is wide, and a bare place is all but ruled out.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from methstream.hmm.model import Floats

BIN_SITES = 8  # some 20 bases, which is fine enough for a window
WINDOW_BASES = 300  # about the size of a fragment, a capture target or an RRBS span

_RATES = np.geomspace(0.01, 1e6, 128)  # starts in a window, from off target to amplicon depth in steps of 16%
_COUNTS = np.unique(np.append(0, _RATES.round()))
_ITERATIONS = 100  # of EM; a fixed number, since each is one small matrix product
# The fit takes every so many bins, since close windows hold the same reads, and none whose window is cut short.
_SPACING = 16


def starts_around(sites: NDArray[np.void], shared: Floats) -> Floats:
    """For each bin of sites, the fragments that start in a window around it: unique ones, and the bins' `shared`."""
    edges = np.arange(0, len(sites), BIN_SITES)
    ends = np.append(0, np.add.reduceat(sites["gap"], edges, dtype=np.int64).cumsum())
    totals = np.append(0, (np.add.reduceat(sites["starts"], edges, dtype=np.int64) + shared).cumsum())
    middles = (ends[1:] + ends[:-1]) / 2
    return np.interp(middles + WINDOW_BASES / 2, ends, totals) - np.interp(middles - WINDOW_BASES / 2, ends, totals)


@dataclass(frozen=True)
class CoverageModel:
    log_means: Floats  # of the rate, given each of _COUNTS

    @classmethod
    def fitted(cls, spans: Iterable[Floats]) -> Self:
        counts = np.concatenate([span[_SPACING:-_SPACING:_SPACING] for span in spans])
        seen, windows = np.unique(counts.round(), return_counts=True)
        likelihoods, shares = _poisson(seen), np.full(len(_RATES), 1 / len(_RATES))
        for _ in range(_ITERATIONS):
            expected_windows = shares * (windows / (likelihoods @ shares) @ likelihoods)
            # A pseudocount of one window keeps every rate possible.
            shares = (expected_windows + 1 / len(_RATES)) / (len(counts) + 1)
        posteriors = _poisson(_COUNTS) * shares
        return cls(np.log(posteriors @ _RATES / posteriors.sum(axis=1)))

    def scores(self, counts: Floats) -> Floats:
        return np.interp(counts, _COUNTS, self.log_means)


def _poisson(counts: Floats) -> Floats:
    """[count, rate], each row at a scale of its own."""
    logs = counts[:, None] * np.log(_RATES) - _RATES
    return np.exp(logs - logs.max(axis=1, keepdims=True))
