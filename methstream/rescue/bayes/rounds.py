"""Score every place, let the multireads inform each other, and score again."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.core import check, ffi, lib, pointer
from methstream.hmm.model import Floats
from methstream.rescue.bayes.coverage import BIN_SITES, CoverageModel, starts_around
from methstream.rescue.bayes.evidence import Evidence, TileBatch, read_rows
from methstream.rescue.bayes.reads import CONTRIBUTION, Multireads, ReadScores
from methstream.rescue.bayes.regions import RegionTypeModel
from methstream.rescue.scorer import Scores, ScoringInput
from methstream.runtime import Runtime
from methstream.runtime.buffers import Rechunker
from methstream.runtime.index_sorter import IndexSorter

# In a vote, only reads of the given posterior inform the others. They are picked by their methylation, so alone they
# can make two copies seem to differ. In a check every read does, from a place drawn at random, and can only lessen
# confidence. A check reads the scores before it twice, so it cannot follow another.
CHECK = None
# A vote at a lower posterior places more reads, but long identical copies then drift apart.
LATER_ROUNDS = (CHECK, 0.95, 0.95, CHECK)
# The share of the evidence from other reads that counts. The model takes molecules and repeat copies to be
# independent, and votes to be right, so at face value it is too sure.
# docs/rescue-model.md says how it was chosen.
EVIDENCE_WEIGHT = 0.85

_VOTES = np.dtype((np.uint8, 2))
_SHARED = np.dtype(np.float64)


def score(
    inputs: ScoringInput, later_rounds: Sequence[float | None] = LATER_ROUNDS, with_coverage: bool = True
) -> Scores:
    evidence, count, runtime = Evidence.gathered(inputs), inputs.candidate_count, inputs.runtime
    regions = RegionTypeModel.fitted(evidence.sample())
    reads = Multireads(evidence, count, runtime)
    with runtime.progress("rounds", (1 + len(later_rounds)) * count, " places") as advance:

        def scored(contributions: IndexSorter | None) -> IndexSorter:
            in_read_order = IndexSorter(count, np.float32, runtime)
            for serials, values in ScoringRound(evidence, regions, contributions, runtime).scores(with_coverage):
                in_read_order.add(serials, values)
                advance(len(values))
            return in_read_order

        scores: ReadScores = scored(None)
        for cutoff in later_rounds:
            new = scored(reads.contributions(scores, cutoff))
            scores = reads.checked(scores, new) if cutoff is CHECK else new
    return reads.pooled(scores)


class ScoringRound:
    """One scoring of all places, given the last round's contributions along the chain. The first has none."""

    def __init__(
        self, evidence: Evidence, regions: RegionTypeModel, contributions: IndexSorter | None, runtime: Runtime
    ) -> None:
        self._evidence, self._regions, self._contributions, self._runtime = evidence, regions, contributions, runtime
        # Each site's votes, and the multireads that start in each bin of sites. What is not written reads as zeros.
        self._votes, self._shared = runtime.scratch_file(), runtime.scratch_file()
        self._votes.write(evidence.site_count * _VOTES.itemsize, b"\0")
        self._shared.write(evidence.site_count // BIN_SITES * _SHARED.itemsize, np.zeros(1, _SHARED))
        self._coverage: CoverageModel | None = None
        if contributions is not None:
            for batch, contributed in self._tile_batches():
                self._add_contributions(batch, contributed)

    def scores(self, with_coverage: bool) -> Scores:
        # Unique reads alone are scarce in any repeat, so coverage tells nothing before multireads are shared out.
        if with_coverage and self._contributions is not None:
            self._coverage = self._fit_coverage()
        return self._runtime.map(lambda item: self._score(*item), self._tile_batches())

    def _tile_batches(self) -> Iterator[tuple[TileBatch, NDArray[np.void]]]:
        take = (
            partial(np.zeros, dtype=np.uint32) if self._contributions is None else Rechunker(self._contributions).take
        )
        return ((batch, take(len(batch.places)).view(CONTRIBUTION)) for batch in self._evidence.tile_batches())

    def _add_contributions(self, batch: TileBatch, contributions: NDArray[np.void]) -> None:
        votes, voting = read_rows(self._votes, _VOTES, batch.first_site, batch.end_site), contributions["voting"].copy()
        check(lib.ms_bayes_vote(_tile_struct(batch, voting, votes)))
        self._votes.write(batch.first_site * _VOTES.itemsize, votes)
        shared = self._read_shared(batch.first_site, batch.end_site)
        # Sums of half-precision shares are exact, so their order does not matter.
        shared += np.bincount(_bins(batch), contributions["share"], len(shared))
        self._shared.write(batch.first_site // BIN_SITES * _SHARED.itemsize, shared)

    def _fit_coverage(self) -> CoverageModel:
        spans = self._evidence.sample_spans()
        return CoverageModel.fitted(
            starts_around(self._evidence.sites(*span), self._read_shared(*span)) for span in spans
        )

    def _score(
        self, batch: TileBatch, contributions: NDArray[np.void]
    ) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        span, voting = (batch.first_site, batch.end_site), contributions["voting"].copy()
        sites, votes = self._evidence.sites(*span), read_rows(self._votes, _VOTES, *span)
        from_others = self._regions.score(_tile_struct(batch, voting, votes), sites, votes)
        if self._coverage:
            around = starts_around(sites, self._read_shared(*span))
            from_others += self._coverage.scores(around[_bins(batch)] - contributions["share"])
        return batch.places["serial"], batch.places["fixed"] + EVIDENCE_WEIGHT * from_others

    def _read_shared(self, first_site: int, end_site: int) -> Floats:
        return read_rows(self._shared, _SHARED, first_site // BIN_SITES, math.ceil(end_site / BIN_SITES))


def _bins(batch: TileBatch) -> NDArray[np.int64]:
    return (batch.places["first_site"] - batch.first_site) // BIN_SITES


def _tile_struct(batch: TileBatch, voting: NDArray[np.uint8], votes: NDArray[np.uint8]) -> Any:
    """An `ms_bayes_tile *`, valid while the arguments live."""
    arrays = ffi.from_buffer("ms_bayes_place[]", batch.places), pointer(voting), pointer(batch.calls), pointer(votes)
    sizes = len(batch.places), len(batch.calls), batch.first_site, batch.end_site - batch.first_site
    return ffi.new("ms_bayes_tile *", (*arrays, *sizes))
