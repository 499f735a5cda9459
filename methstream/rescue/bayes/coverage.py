"""The expected depth of each place, from the other fragments that start around it.

Starts are Poisson, with a rate whose distribution is fitted to the sample. Under even coverage that distribution is
narrow and all places come out alike; in a capture or RRBS library it is wide, and a bare place is all but ruled out.
"""

import numpy as np
from numpy.typing import NDArray

from methstream.core import check, lib, pointer
from methstream.hmm.model import Floats
from methstream.rescue.bayes.pileup import BIN_BASES
from methstream.rescue.bayes.tiles import FLANK_BASES, TilePart

WINDOW_BASES = 300  # about the size of a fragment, a capture target or an RRBS span

_RATES = np.geomspace(0.01, 1e6, 128)  # starts in a window, from off target to amplicon depth in steps of 16%
_COUNTS = np.array(sorted({0, *_RATES.round()}))
_ITERATIONS = 100  # of EM; a fixed number, since each is one small matrix product
_SPACING = 16  # the fit takes every so many bins, since close windows hold the same reads
_MOST_STARTS = 60_000  # that half precision holds


class Surroundings:
    """What ms_bayes_survey finds around each bin of a window, and a sample of the starts."""

    def __init__(self, part: TilePart) -> None:
        count, reaches = part.window.bin_count, (WINDOW_BASES // BIN_BASES // 2, FLANK_BASES // BIN_BASES)
        self.starts, (self.is_anchored, is_sampled) = np.empty(count), np.empty((2, count), np.uint8)
        found = pointer(self.starts), pointer(self.is_anchored), pointer(is_sampled)
        check(lib.ms_bayes_survey(part.window.struct, pointer(part.shared), reaches, *found))
        spaced = slice(part.own_bins.start, part.own_bins.stop, _SPACING)
        self.sample = self.starts[spaced][is_sampled[spaced] > 0]


class Coverage:
    def __init__(self) -> None:
        self._windows = np.zeros(1 << 16, np.int64)  # by the bits of their starts, in half precision

    def add(self, starts: Floats) -> None:
        np.add.at(self._windows, starts.round().clip(0, _MOST_STARTS).astype(np.float16).view(np.uint16), 1)

    def fitted_scores(self) -> NDArray[np.float32]:
        """The log of the mean rate of reads, given the starts around a place as the bits of a half-precision float."""
        starts = np.nan_to_num(np.arange(len(self._windows), dtype=np.uint16).view(np.float16)).astype(np.float64)
        seen = np.flatnonzero(self._windows)
        windows, likelihoods = self._windows[seen], _poisson(starts[seen])
        weights = np.full(len(_RATES), 1 / len(_RATES))
        for _ in range(_ITERATIONS):
            expected_windows = weights * (windows / (likelihoods @ weights) @ likelihoods)
            # A pseudocount of one window keeps every rate possible.
            weights = (expected_windows + 1 / len(_RATES)) / (windows.sum() + 1)
        posteriors = _poisson(_COUNTS) * weights
        return np.interp(starts, _COUNTS, np.log(posteriors @ _RATES / posteriors.sum(axis=1))).astype(np.float32)


def _poisson(counts: Floats) -> Floats:
    """[count, rate], each row at a scale of its own."""
    logs = counts[:, None] * np.log(_RATES) - _RATES
    return np.exp(logs - logs.max(axis=1, keepdims=True))
