"""Fit the sample, score every place along the genome, and then compare the places of each read."""

from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from methstream.core import check, ffi, lib
from methstream.rescue.bayes.coverage import Coverage, surroundings
from methstream.rescue.bayes.held_out import HeldOutReads
from methstream.rescue.bayes.molecules import MoleculeMixture
from methstream.rescue.bayes.pileup import Pileup
from methstream.rescue.bayes.places import PLACE, PlaceModel
from methstream.rescue.bayes.reads import SCORED_BYTES, SCORED_PLACE, MultireadBatch, hidden_mixedness, whole_reads
from methstream.rescue.bayes.regions import RegionTypeModel
from methstream.rescue.bayes.site_sample import sampled_sites
from methstream.rescue.bayes.tiles import TilePart, tile_parts
from methstream.rescue.bayes.unlisted import UnlistedCopies
from methstream.rescue.scorer import Scores, ScoringInput
from methstream.runtime.index_sorter import IndexSorter

_BATCH_PLACES = 1 << 14  # more than any read has
# Few multireads have only known places. From one batch, the share of unlisted copies varies so much between replicates
# that one may place half as many reads again as the other.
_SAMPLE_BATCHES = 16
_DEEPEST_FITTED = 3  # times the usual depth. Deeper families are not placed, and an organelle's would swamp the fits.
# If more of the places lie on contigs without records, the input is a region cut out of a library. The other places
# then look bare although they are not, so coverage is no evidence.
_MOST_PLACES_OUTSIDE = 0.05
_SPARE_TILES = 2  # they differ widely in cost, and no thread should wait behind a heavy one
_SPARE_BATCHES = 4  # they are sorted back several at a time
# A copy that the reference lacks may differ from the listed ones. Much beyond this, its reads would not be multireads.
_DIVERGENCE = 0.01
_LEAST_MISMATCH_RATE = 0.001  # about what errors alone give, for a sample with too few unique reads to measure it


class ScoredPart(NamedTuple):
    contig: int
    serials: NDArray[np.int64]
    places: NDArray[np.void]  # without the score of coverage
    windows: NDArray[np.void]  # to fit that to


class PlaceScorer:
    def __init__(self, inputs: ScoringInput) -> None:
        """Fit it to the unique reads."""
        held_out = inputs.runtime.start(HeldOutReads, inputs)
        sites, tied = sampled_sites(inputs)
        regions = RegionTypeModel.fitted(sites, inputs.runtime)
        self._places = PlaceModel(regions, inputs.fragment_lengths, tied=tied)
        parts = inputs.runtime.map(
            lambda part: self._places.explain(part, surroundings(part)[0]), held_out().tile_parts()
        )
        places = np.frombuffer(b"".join(part.data for part in parts), PLACE)
        molecules = MoleculeMixture.fitted(places["log_likelihoods"], places["types"])
        self._mixture = ffi.new("ms_bayes_mixture *")
        self._mixture.weights = molecules.weights.T.tolist()
        self._mixture.mixedness = molecules.mixedness(regions.cg_levels).tolist()
        self._mixture.partialness = regions.partialness.tolist()
        # Mismatches are Poisson, at the rate of the unique reads or at that and the divergence.
        mismatch_rate = max(places["mismatches"].sum() / max(places["bases"].sum(), 1), _LEAST_MISMATCH_RATE)
        self._mixture.diverged_mismatch = np.log1p(_DIVERGENCE / mismatch_rate)
        self._mixture.diverged_base = -_DIVERGENCE

    def score(self, part: TilePart) -> ScoredPart:
        around, sample = surroundings(part)
        places = self._places.explain(part, around)
        scored = np.empty(len(places), SCORED_BYTES)
        bins = ffi.from_buffer("ms_bayes_around[]", around), len(around)
        given = ffi.from_buffer("ms_bayes_place[]", places), len(places)
        check(lib.ms_bayes_weigh(self._mixture, *bins, *given, ffi.from_buffer("ms_bayes_scored[]", scored)))
        return ScoredPart(part.window.contig, places["serial"].copy(), scored, sample)


def score(inputs: ScoringInput) -> Scores:
    scorer, coverage = PlaceScorer(inputs), Coverage()
    lib.ms_trim_heap()
    in_read_order = IndexSorter(inputs.candidate_count, SCORED_BYTES, inputs.runtime)
    parts = tile_parts(inputs.candidates, Pileup(inputs.differences(), inputs.fetch), inputs.runtime)
    places_outside = 0
    with inputs.runtime.progress("scoring", inputs.candidate_count, " places") as advance:
        for part in inputs.runtime.map(scorer.score, parts, spare=_SPARE_TILES):
            in_read_order.add(part.serials, part.places)
            coverage.add(part.windows)
            if not inputs.has_records[part.contig]:
                places_outside += len(part.serials)
            advance(len(part.serials))
    lib.ms_trim_heap()
    coverage_scores = coverage.fitted_scores()
    if places_outside > _MOST_PLACES_OUTSIDE * inputs.candidate_count:
        coverage_scores[:] = 0

    def with_coverage(chunk: NDArray[np.void]) -> NDArray[np.void]:
        places = chunk.view(SCORED_PLACE)
        by_coverage = coverage_scores[places["starts"].view(np.uint16)]
        places["score"] += by_coverage
        places["blind"] += by_coverage
        return places

    # Reads are in the order of a hash of their names, so the first batches are a random sample.
    batches = whole_reads(map(with_coverage, inputs.runtime.prefetch(in_read_order)), _BATCH_PLACES)
    first, usual_starts = list(islice(batches, _SAMPLE_BATCHES)), coverage.usual_starts()
    sample = [reads.shallower_than(_DEEPEST_FITTED * usual_starts) for reads in first]
    unlisted = UnlistedCopies.fitted(sample, usual_starts)
    hidden = hidden_mixedness(np.concatenate([reads.known_mixedness() for reads in sample]))

    def log_posteriors(reads: MultireadBatch) -> NDArray[np.float32]:
        # The later steps are costly and only lower the best place, so a read that already falls short is spared them.
        scores, is_hopeful = reads.first_posteriors(inputs.min_posterior)
        is_confirmed = reads.is_confirmed(unlisted.depths.have_one_copy)
        scores[is_confirmed], is_hopeful[is_confirmed] = -np.inf, False
        if is_hopeful.any():
            hopeful = reads.subset(is_hopeful)
            scores[is_hopeful] = hopeful.log_posteriors(unlisted.chance_listed(hopeful), hidden)
        return scores.astype(np.float32)

    return inputs.runtime.map(log_posteriors, chain(iter(first), batches), spare=_SPARE_BATCHES)
