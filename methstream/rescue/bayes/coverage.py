"""The expected depth of each place, from the other fragments that start around it.

Starts are Poisson, with a rate whose distribution is fitted to the sample. Under even coverage that distribution is
narrow and all places come out alike; in a capture or RRBS library it is wide, and a bare place is all but ruled out.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.core import check, ffi, lib, pointer
from methstream.hmm.model import Floats
from methstream.rescue.bayes.pileup import BIN_BASES
from methstream.rescue.bayes.tiles import FLANK_BASES, TilePart
from methstream.runtime.buffers import struct_dtype

AROUND = struct_dtype("ms_bayes_around")
WINDOW_BASES = 300  # about the size of a fragment, a capture target or an RRBS span

_RATES = np.geomspace(0.01, 1e6, 128)  # starts in a window, from off target to amplicon depth in steps of 16%
_COUNTS = np.array(sorted({0, *_RATES.round()}))
_ITERATIONS = 100  # of EM; a fixed number, since each is one small matrix product
_SPACING = 16  # the fit takes every so many bins, since close windows hold the same reads
_MOST_STARTS = 60_000  # that half precision holds
_USUAL_WITHIN = 4  # times that of the median read; beyond lie organelles, and what a targeted library did not aim at
# Starts in a window, about 10x. A tile that is mostly deeper counts as this deep, or an organelle could outweigh the
# genome. One with a capture target is mostly bare, and counts in full.
_DEEPEST_TILE = 30


def surroundings(part: TilePart) -> tuple[NDArray[Any], NDArray[Any]]:
    """What lies around each bin of the window, and a sample of that."""
    around = np.empty(part.window.bin_count, AROUND)
    reaches = WINDOW_BASES // BIN_BASES // 2, FLANK_BASES // BIN_BASES
    found = ffi.from_buffer("ms_bayes_around[]", around)
    check(lib.ms_bayes_survey(part.window.struct, pointer(part.shared), reaches, found))
    spaced = around[part.own_bins.start : part.own_bins.stop : _SPACING]
    return around, spaced[spaced["is_sampled"] > 0]


class Coverage:
    def __init__(self) -> None:
        self._starts = np.nan_to_num(np.arange(1 << 16, dtype=np.uint16).view(np.float16)).astype(np.float64)  # by bits
        self._windows = np.zeros((2, len(self._starts)), np.int64)  # [is_unique, starts in half precision]
        self._unique_reads = np.zeros(len(self._starts))

    def add(self, sample: NDArray[Any]) -> None:
        """The windows of one tile."""
        bits = sample["starts"].round().clip(0, _MOST_STARTS).astype(np.float16).view(np.uint16)
        np.add.at(self._windows, (sample["is_unique"], bits), 1)
        unique = bits[sample["is_unique"] > 0]
        starts = self._starts[unique]
        if len(starts):
            middle = np.sort(starts)[len(starts) // 2]
            np.add.at(self._unique_reads, unique, starts * _DEEPEST_TILE / max(middle, _DEEPEST_TILE))

    def usual_starts(self) -> float:
        """The mean in a window outside repeats, or more than any has if no read lies there."""
        seen = np.flatnonzero(self._unique_reads)
        if not len(seen):
            return _MOST_STARTS
        starts, windows, reads = self._starts[seen], self._windows[1, seen], self._unique_reads[seen].cumsum()
        median = starts[reads.searchsorted(reads[-1] / 2)]
        return float(np.average(starts, weights=windows * (abs(np.log(starts / median)) <= np.log(_USUAL_WITHIN))))

    def fitted_scores(self) -> NDArray[np.float32]:
        """The log of the mean rate of reads, given the starts around a place as the bits of a half-precision float."""
        seen = np.flatnonzero(self._windows.any(axis=0))
        windows, likelihoods = self._windows[:, seen].sum(axis=0), _poisson(self._starts[seen])
        weights = np.full(len(_RATES), 1 / len(_RATES))
        for _ in range(_ITERATIONS):
            expected_windows = weights * (windows / (likelihoods @ weights) @ likelihoods)
            # A pseudocount of one window keeps every rate possible.
            weights = (expected_windows + 1 / len(_RATES)) / (windows.sum() + 1)
        posteriors = _poisson(_COUNTS) * weights
        scores = np.log(posteriors @ _RATES / posteriors.sum(axis=1))
        return np.interp(self._starts, _COUNTS, scores).astype(np.float32)


def _poisson(counts: Floats) -> Floats:
    """[count, rate], each row at a scale of its own."""
    logs = counts[:, None] * np.log(_RATES) - _RATES
    return np.exp(logs - logs.max(axis=1, keepdims=True))
