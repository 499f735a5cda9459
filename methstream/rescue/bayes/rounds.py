"""Score every place, let the multireads inform each other, and score again."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.core import check, ffi, lib, pointer
from methstream.hmm.model import Floats
from methstream.rescue.bayes.coverage import BIN_SITES, Rates, starts_around
from methstream.rescue.bayes.evidence import Evidence, Packet, read_rows
from methstream.rescue.bayes.reads import VERDICT, Reads, ReadScores
from methstream.rescue.bayes.regions import Regions
from methstream.rescue.scorer import Scores, ScoringInput
from methstream.runtime import Runtime
from methstream.runtime.buffers import Rechunker
from methstream.runtime.index_sorter import IndexSorter

# In a vote, only reads of the given posterior inform the others. They are picked by their methylation, so alone they
# can make two copies seem to differ. In a check every read does, from a place drawn at random, and can only lessen
# confidence. A check reads the scores before it twice, so it cannot follow another.
CHECK = None
LATER_ROUNDS = (CHECK, 0.95, 0.95, CHECK)
# The share of the evidence from other reads that counts. The model takes molecules and repeat copies to be
# independent, and votes to be right, so at face value it is too sure.
CREDIT = 0.85

_VOTES = np.dtype((np.uint8, 2))
_SHARED = np.dtype(np.float64)


def score(inputs: ScoringInput) -> Scores:
    evidence, count, runtime = Evidence.gathered(inputs), inputs.candidate_count, inputs.runtime
    regions = Regions.fitted(evidence.sample())
    reads = Reads(evidence, count, runtime)
    with runtime.progress("rounds", (1 + len(LATER_ROUNDS)) * count, " places") as advance:

        def scored(verdicts: IndexSorter | None) -> IndexSorter:
            in_read_order = IndexSorter(count, np.float32, runtime)
            for serials, values in Round(evidence, regions, verdicts, runtime).scores():
                in_read_order.add(serials, values)
                advance(len(values))
            return in_read_order

        scores: ReadScores = scored(None)
        for cutoff in LATER_ROUNDS:
            new = scored(reads.verdicts(scores, cutoff))
            scores = reads.checked(scores, new) if cutoff is CHECK else new
    return reads.pooled(scores)


class Round:
    """One scoring of all places, given the last round's verdicts in the order of the places. The first has none."""

    def __init__(self, evidence: Evidence, regions: Regions, verdicts: IndexSorter | None, runtime: Runtime) -> None:
        self._evidence, self._regions, self._verdicts, self._runtime = evidence, regions, verdicts, runtime
        # Each site's votes, and the multireads that start in each bin of sites. What is not written reads as zeros.
        self._votes, self._shared = runtime.scratch_file(), runtime.scratch_file()
        self._votes.write(evidence.site_count * _VOTES.itemsize, b"\0")
        self._shared.write(evidence.site_count // BIN_SITES * _SHARED.itemsize, np.zeros(1, _SHARED))
        self._rates = None
        # Unique reads alone are scarce in any repeat, so coverage tells nothing before multireads are shared out.
        if verdicts is not None:
            for packet, packet_verdicts in self._packets():
                self._add_verdicts(packet, packet_verdicts)
            self._rates = self._fit_rates()

    def scores(self) -> Scores:
        return self._runtime.map(lambda item: self._score(*item), self._packets())

    def _packets(self) -> Iterator[tuple[Packet, NDArray[np.void]]]:
        take = partial(np.zeros, dtype=np.uint32) if self._verdicts is None else Rechunker(self._verdicts).take
        return ((packet, take(len(packet.places)).view(VERDICT)) for packet in self._evidence.packets())

    def _add_verdicts(self, packet: Packet, verdicts: NDArray[np.void]) -> None:
        votes, trusted = read_rows(self._votes, _VOTES, packet.first_site, packet.end_site), verdicts["trusted"].copy()
        check(lib.ms_bayes_vote(_stretch(packet, trusted, votes)))
        self._votes.write(packet.first_site * _VOTES.itemsize, votes)
        shared = self._read_shared(packet.first_site, packet.end_site)
        # Sums of half-precision shares are exact, so their order does not matter.
        shared += np.bincount(_bins(packet), verdicts["share"], len(shared))
        self._shared.write(packet.first_site // BIN_SITES * _SHARED.itemsize, shared)

    def _fit_rates(self) -> Rates:
        pieces = self._evidence.pieces()
        return Rates.fitted(starts_around(self._evidence.sites(*span), self._read_shared(*span)) for span in pieces)

    def _score(self, packet: Packet, verdicts: NDArray[np.void]) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        span, trusted = (packet.first_site, packet.end_site), verdicts["trusted"].copy()
        sites, votes = self._evidence.sites(*span), read_rows(self._votes, _VOTES, *span)
        from_others = self._regions.score(_stretch(packet, trusted, votes), sites, votes)
        if self._rates:
            around = starts_around(sites, self._read_shared(*span))
            from_others += self._rates.scores(around[_bins(packet)] - verdicts["share"])
        return packet.places["serial"], packet.places["fixed"] + CREDIT * from_others

    def _read_shared(self, first_site: int, end_site: int) -> Floats:
        return read_rows(self._shared, _SHARED, first_site // BIN_SITES, -(-end_site // BIN_SITES))


def _bins(packet: Packet) -> NDArray[np.int64]:
    return (packet.places["first_site"] - packet.first_site) // BIN_SITES


def _stretch(packet: Packet, trusted: NDArray[np.uint8], votes: NDArray[np.uint8]) -> Any:
    """An `ms_bayes_stretch *`, valid while the arguments live."""
    arrays = ffi.from_buffer("ms_bayes_place[]", packet.places), pointer(trusted), pointer(packet.calls), pointer(votes)
    sizes = len(packet.places), len(packet.calls), packet.first_site, packet.end_site - packet.first_site
    return ffi.new("ms_bayes_stretch *", (*arrays, *sizes))
