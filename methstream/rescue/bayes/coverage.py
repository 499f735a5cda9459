"""The expected depth of each place, from the other fragments that start around it.

Starts are Poisson, with a rate whose distribution is fitted to the sample. Under even coverage that distribution is
narrow and all places come out alike; in a capture or RRBS library it is wide, and a bare place is all but ruled out.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from methstream.hmm.model import Floats
from methstream.rescue.bayes.evidence import Evidence, TileBatch, read_rows
from methstream.runtime import Runtime

BIN_SITES = 8  # some 20 bases, which is fine enough for a window
WINDOW_BASES = 300  # about the size of a fragment, a capture target or an RRBS span

_RATES = np.geomspace(0.01, 1e6, 128)  # starts in a window, from off target to amplicon depth in steps of 16%
_COUNTS = np.unique(np.append(0, _RATES.round()))
_ITERATIONS = 100  # of EM; a fixed number, since each is one small matrix product
# The fit takes every so many bins, since close windows hold the same reads, and none whose window is cut short.
_SPACING = 16
_ANCHOR_BINS = 100  # about the 2 kb of flank that is kept
_SHARED = np.dtype(np.float64)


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


class Coverage:
    """The starts around every place. A multiread counts equally at each of its places, whatever it looks like."""

    def __init__(self, evidence: Evidence, runtime: Runtime) -> None:
        # The multireads that start in each bin of sites. What is not written reads as zeros.
        self._shared = runtime.scratch_file()
        self._shared.write(evidence.site_count // BIN_SITES * _SHARED.itemsize, np.zeros(1, _SHARED))
        for batch in evidence.tile_batches():
            shared = self._read(batch.first_site, len(batch.sites))
            shared += np.bincount(_bins(batch), _shares(batch), len(shared))
            self._shared.write(batch.first_site // BIN_SITES * _SHARED.itemsize, shared)
        spans = evidence.sample_spans()
        self._model = CoverageModel.fitted(self._around(start, evidence.sites(start, end)) for start, end in spans)

    def scores(self, batch: TileBatch) -> Floats:
        """The log of each place's rate of reads, going by the other reads."""
        return self._model.scores(self._around(batch.first_site, batch.sites)[_bins(batch)] - _shares(batch))

    def is_anchored(self, batch: TileBatch) -> NDArray[np.bool_]:
        """For each place, whether unique reads reach into its repeat nearby, and so show more than the flank."""
        sites = batch.sites
        has_unique = np.logical_or.reduceat(
            sites["methylated"] | sites["unmethylated"], np.arange(0, len(sites), BIN_SITES)
        )
        # The bin where a multiread starts may begin in the flank, but the next one lies in the repeat.
        in_repeat = np.append(False, self._read(batch.first_site, len(sites))[:-1] > 0)
        anchors, bins = np.flatnonzero(has_unique & in_repeat), _bins(batch)
        return anchors.searchsorted(bins + _ANCHOR_BINS, "right") > anchors.searchsorted(bins - _ANCHOR_BINS)

    def _around(self, first_site: int, sites: NDArray[np.void]) -> Floats:
        return starts_around(sites, self._read(first_site, len(sites)))

    def _read(self, first_site: int, site_count: int) -> Floats:
        first_bin = first_site // BIN_SITES
        return read_rows(self._shared, _SHARED, first_bin, first_bin + math.ceil(site_count / BIN_SITES))


def _bins(batch: TileBatch) -> NDArray[np.int64]:
    return (batch.places["first_site"] - batch.first_site) // BIN_SITES


def _shares(batch: TileBatch) -> NDArray[np.float16]:
    """In half precision, whose sums are exact, so that their order does not matter."""
    places = batch.places
    return ((places["duplicate"] == 0) / (places["places"] + places["missing"].astype(np.int64))).astype(np.float16)


def _poisson(counts: Floats) -> Floats:
    """[count, rate], each row at a scale of its own."""
    logs = counts[:, None] * np.log(_RATES) - _RATES
    return np.exp(logs - logs.max(axis=1, keepdims=True))
