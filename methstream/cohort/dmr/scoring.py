"""Score regions of one context, for the true groups and for decoys."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.cohort.dmr.bins import COUNTS, Bins, BinStore
from methstream.cohort.dmr.calibration import Calibration, ScoreCounts
from methstream.cohort.dmr.candidates import bin_weight, find_candidates
from methstream.cohort.dmr.design import Contrast, Design, Labels, Regression
from methstream.cohort.dmr.levels import Indexes, Levels, run_sums
from methstream.cohort.dmr.noise import fit_noise
from methstream.hmm.model import Floats

_FITTED_CELLS = 1 << 20
_MAX_DECOYS = 12
_DECOY_BINS = 1 << 18  # that the decoys search between them, if that is over two genomes
_CONVERSION_DOUBT = 0.25  # the share of a correction for non-conversion that may be wrong
_BINS_IN_A_TEST = 4  # a search is worth about one independent test for each molecule's length
_OVERLAP = 32  # bins at a block's end that are searched again with the next

# Rows of `region_type`. `start` and `end` are keys, as in BED.
Regions = NDArray[Any]


def region_type(samples: int) -> np.dtype[Any]:
    integers = [(name, np.int64) for name in ("start", "end", "sites")]
    reals = [(name, np.float64) for name in ("level_a", "level_b", "difference", "score")]
    return np.dtype([*integers, *reals, ("levels", np.float32, (samples,))])


class Scorer:
    """It counts every score that it gives, so `calibration` is for after the last."""

    def __init__(self, store: BinStore, design: Design, non_conversion: Floats, min_difference: float) -> None:
        self._store, self._design = store, design
        self._non_conversion, self._min_difference = non_conversion, min_difference
        fitted_bins = _FITTED_CELLS // len(design.in_b)
        blocks = (Levels.of(bins, non_conversion) for bins in store.spread(fitted_bins))
        self.noise = fit_noise(blocks, store.spread_count(fitted_bins), design)
        self._decoys = design.decoys(_MAX_DECOYS)
        self._found, self._by_chance = ScoreCounts(), ScoreCounts()
        self._tests = self._decoy_tests = 0.0

    def search(self) -> Iterator[Regions]:
        """The candidates of each block in turn."""
        at_once = min(max(_DECOY_BINS // self._store.bin_count, 2), len(self._decoys))
        bins = self._store.read(0)[:0]
        for index in range(len(self._store)):
            bins = np.concatenate([bins, self._store.read(index)])
            levels = Levels.of(bins, self._non_conversion)
            regression = Regression(self._design, levels.departure, bin_weight(levels, self.noise))
            starts, ends = find_candidates(levels, regression.groups, self.noise)
            done = len(bins) if index + 1 == len(self._store) else _cut(starts, ends, len(bins))
            starts, ends = starts[starts < done], ends[starts < done].clip(max=done)
            counts = np.array([bins[name].T for name in COUNTS])
            yield self._scored(levels.runs(starts, ends), run_sums(counts, starts, ends))[0]
            for turn in range(index * at_once, (index + 1) * at_once):
                labels = self._decoys[turn % len(self._decoys)]
                starts, ends = find_candidates(levels, regression.decoy(labels), self.noise)
                starts, ends = starts[starts < done], ends[starts < done]
                self._score_decoy(labels, levels.runs(starts, ends), run_sums(counts, starts, ends))
            self._tests += done / _BINS_IN_A_TEST
            self._decoy_tests += at_once * done / _BINS_IN_A_TEST
            bins = bins[done:]

    def test(self, features: Bins) -> tuple[Regions, NDArray[np.bool_]]:
        """Given regions, each as one bin. Those that differ enough come back, with the mask that picks them."""
        levels = Levels.of(features, self._non_conversion)
        counts = np.array([features[name].T for name in COUNTS])
        for labels in self._decoys:
            self._score_decoy(labels, levels, counts)
        self._tests += len(features)
        self._decoy_tests += len(features) * len(self._decoys)
        return self._scored(levels, counts)

    @cached_property
    def calibration(self) -> Calibration:
        return Calibration.of(self._found, self._by_chance, self._tests, self._decoy_tests, len(self._decoys))

    def _scored(self, runs: Levels, counts: Floats) -> tuple[Regions, NDArray[np.bool_]]:
        in_b, weight, level = self._design.in_b, self.noise.region_weight(runs), self._sample_levels(counts)
        regions = np.empty(len(runs.sites), region_type(len(in_b)))
        regions["start"], regions["end"], regions["sites"] = runs.first - 1, runs.last, runs.sites
        regions["levels"] = np.where(counts[1] > 0, level, np.nan).T
        for name, members in (("level_a", ~in_b), ("level_b", in_b)):
            regions[name] = np.average(level[members], axis=0, weights=weight[members] + 1e-12)
        summed = Regression(self._design, level, weight).groups.difference
        tested = Regression(self._design, runs.departure, weight).groups
        # Where the groups' reads favour different parts of a region, its summed counts can point the wrong way.
        regions["difference"] = np.where(summed * tested.difference < 0, tested.difference, summed).round(7)
        overcorrected = (self._overcorrection(counts, members) for members in (~in_b, in_b))
        regions["score"] = self._score(tested, in_b, np.where(tested.difference > 0, *overcorrected))
        kept = abs(regions["difference"]) >= self._min_difference
        self._found.add(regions["score"][kept])
        return regions[kept], kept

    def _score_decoy(self, labels: Labels, runs: Levels, counts: Floats) -> None:
        weight = self.noise.region_weight(runs)
        scores = self._score(Regression(self._design, runs.departure, weight).decoy(labels), labels)
        if self._min_difference:
            contrast = Regression(self._design, self._sample_levels(counts), weight).decoy(labels)
            scores = scores[abs(contrast.difference) >= self._min_difference]
        self._by_chance.add(scores)

    def _score(self, contrast: Contrast, labels: Labels, overcorrection: Floats | float = 0) -> Floats:
        """`overcorrection` is the lower group's. As far as the other group's correction is smaller, it is no change."""
        corrected = abs(self._non_conversion[labels].mean() - self._non_conversion[~labels].mean())
        return self.noise.score(contrast, np.clip(overcorrection, _CONVERSION_DOUBT * corrected, corrected))

    def _overcorrection(self, counts: Floats, members: Labels) -> Floats:
        """How far below 0 the correction for non-conversion takes a group's level."""
        methylated, total = counts[:, members]
        shortfall: Floats = (self._non_conversion[members, None] * total - methylated).sum(axis=0)
        return shortfall / np.maximum(total.sum(axis=0), 1)

    def _sample_levels(self, counts: Floats) -> Floats:
        failed = self._non_conversion[:, None]
        level: Floats = ((counts[0] / np.maximum(counts[1], 1) - failed) / (1 - failed)).clip(0, 1)
        return level


def _cut(starts: Indexes, ends: Indexes, bins: int) -> int:
    """Where to stop in a block, so as to cut no candidate but one that is longer than half of it."""
    cut = max(bins - _OVERLAP, 0)
    crossing = starts[(starts < cut) & (ends > cut) & (starts > bins // 2)]
    return int(crossing.min(initial=cut))
