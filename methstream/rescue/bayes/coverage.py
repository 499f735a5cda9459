"""The expected depth of each place, from the other fragments that start around it.

Starts are Poisson, with a rate whose distribution is fitted to the sample. Under even coverage that distribution is
narrow and all places come out alike; in a capture or RRBS library it is wide, and a bare place is all but ruled out.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.hmm.model import Floats
from methstream.rescue.bayes.pileup import BIN_BASES
from methstream.rescue.bayes.tiles import FLANK_BASES, TilePart

WINDOW_BASES = 300  # about the size of a fragment, a capture target or an RRBS span

_RATES = np.geomspace(0.01, 1e6, 128)  # starts in a window, from off target to amplicon depth in steps of 16%
_COUNTS = np.array(sorted({0, *_RATES.round()}))
_ITERATIONS = 100  # of EM; a fixed number, since each is one small matrix product
_SPACING = 16  # the fit takes every so many bins, since close windows hold the same reads
_FLANK_BINS = FLANK_BASES // BIN_BASES
_MOST_STARTS = 60_000  # that half precision holds


class Surroundings:
    """What lies around each bin of a window."""

    def __init__(self, part: TilePart) -> None:
        window, has_multireads = part.window, part.shared > 0
        self.starts = _sums_around(window.starts + part.shared, WINDOW_BASES // BIN_BASES // 2)
        # The bin where a multiread starts may begin in the flank, but the next one lies in the repeat.
        anchors = window.reached & np.append(False, has_multireads[:-1])
        # Whether unique reads reach into the repeat nearby, and so show more than the flank.
        self.is_anchored = _sums_around(anchors, _FLANK_BINS) > 0
        # The windows to fit on are near candidates, and not cut short by the end of the pileup or of the contig.
        is_near = _sums_around(has_multireads, _FLANK_BINS - _SPACING) > 0
        is_whole = window.has_base(WINDOW_BASES // 2)
        self.sample = self.starts[part.own_bins][::_SPACING][(is_near & is_whole)[part.own_bins][::_SPACING]]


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


def _sums_around(values: NDArray[Any], reach: int) -> Floats:
    """Of each value and `reach` more to each side."""
    totals = np.concatenate((np.zeros(reach + 1), values, np.zeros(reach))).cumsum()
    return totals[2 * reach + 1 :] - totals[: -2 * reach - 1]


def _poisson(counts: Floats) -> Floats:
    """[count, rate], each row at a scale of its own."""
    logs = counts[:, None] * np.log(_RATES) - _RATES
    return np.exp(logs - logs.max(axis=1, keepdims=True))
