"""Each library's non-conversion rate, from the places that all the samples leave unmethylated."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from methstream.cohort.dmr.bins import COUNTS, WORST_NON_CONVERSION, Bins, BinStore
from methstream.cohort.dmr.levels import run_sums
from methstream.hmm.model import Floats

_SAMPLED_CELLS = 1 << 19
_NEAR, _FAR = 3, 8  # bins from here to there choose a bin; nearer ones would share its molecules
_UNMETHYLATED = 0.04  # the most that the neighbours' pooled level may be, on either side
_PART_READS = 400  # in the shallowest sample that is measured by parts
_LEAST_PARTS, _MAX_PARTS = 7, 25

# A sample's baseline is its level in the least methylated bins: so few that a mammal's CpG islands fill them.
_BASELINE_SHARE, _LEAST_BASELINE_BINS = 0.005, 40
_BASELINE_MARGIN = 0.02  # by which two may differ and yet be alike, beyond their noise
_MOST_CG_EXCESS = 1.5  # as a ratio to the other contexts, since even the faintest islands have some
_HIGHEST_BASELINE = 0.25  # that is put down to failed conversion


class NonConversion(NamedTuple):
    rates: Floats  # 0 if no context has enough unmethylated places
    is_poor: NDArray[np.bool_]

    def warnings(self, names: Sequence[str]) -> list[str]:
        return [
            f"{name}: over {WORST_NON_CONVERSION:.0%} of its calls are methylated in the least methylated regions; if "
            "that is failed conversion, some may remain uncorrected, so check it with mstats report"
            for name, is_poor in zip(names, self.is_poor.tolist(), strict=True)
            if is_poor
        ]


def non_conversion(stores: Sequence[BinStore], samples: int) -> NonConversion:
    """From a store for each context, CG first.

    Over 4% may well be methylation, unless it lifts CG no higher than the other contexts and some library has less.
    """
    by_context, errors = np.stack([_baselines(_sampled(store, samples), samples) for store in stores], axis=1)
    baseline, error = np.fmin.reduce(by_context), np.fmin.reduce(errors)
    of_best_library = np.fmin.reduce(baseline + error)
    stands_out = (baseline > WORST_NON_CONVERSION) & (baseline - error > of_best_library + _BASELINE_MARGIN)
    outside_cg = np.fmin.reduce(by_context[1:], initial=np.nan)
    is_even = by_context[0] - errors[0] <= _MOST_CG_EXCESS * outside_cg + _BASELINE_MARGIN
    is_low = baseline <= _HIGHEST_BASELINE
    failed = np.where(is_even & is_low, baseline, 0)
    rates = _cleanest_rates(stores, samples, failed if failed[stands_out].any() else None)
    return NonConversion(rates, rates >= WORST_NON_CONVERSION if rates.any() else stands_out & (is_even | is_low))


def _sampled(store: BinStore, samples: int) -> Iterator[Bins]:
    return store.spread(_SAMPLED_CELLS // samples)


def _beside(values: Floats) -> Floats:
    """[side, ..., bin]: the sums over the neighbours of each bin but the outermost."""
    inner = np.arange(_FAR, values.shape[-1] - _FAR)
    return np.array([run_sums(values, inner + first, inner + first + _FAR - _NEAR + 1) for first in (-_FAR, _NEAR)])


def _baselines(blocks: Iterator[Bins], samples: int) -> Floats:
    """[level or twice its error, sample], NaN without reads."""
    lowest = [np.zeros((2, samples))]
    for bins in blocks:
        methylated, total = (_beside(bins[name].sum(axis=1)) for name in COUNTS)
        by_level = np.argsort(((methylated + 1) / (total + 2)).max(axis=0), kind="stable")
        chosen = bins[_FAR + by_level[: max(int(_BASELINE_SHARE * len(bins)), _LEAST_BASELINE_BINS)]]
        lowest.append(np.array([chosen[name].sum(axis=0) for name in COUNTS]))
    methylated, total = np.sum(lowest, axis=0)
    reads = np.where(total > 0, total, np.nan)
    return np.array([methylated / reads, 2 * np.sqrt(methylated + 1) / reads])


def _cleanest_rates(stores: Sequence[BinStore], samples: int, baselines: Floats | None) -> Floats:
    """From the context whose unmethylated places are cleanest. `baselines` are for a poorly converted cohort."""
    least, rates = np.inf, np.zeros(samples)
    highest = np.where(baselines is not None and baselines > 0, _HIGHEST_BASELINE, WORST_NON_CONVERSION)
    for store in filter(len, stores):
        bins = np.concatenate([_unmethylated(block, baselines) for block in _sampled(store, samples)])
        methylated, reads = (bins[name].sum(axis=0) for name in COUNTS)
        is_deep = reads >= _LEAST_PARTS * _PART_READS
        if is_deep.any():
            parts = min(int(reads[is_deep].min() // _PART_READS), _MAX_PARTS, len(bins))
            found = np.zeros(samples)
            found[is_deep] = _median_rates(bins, parts, is_deep)
            # A library with too few reads for parts has them pooled, with one part's worth at the others' rate.
            pooled = (methylated + _PART_READS * np.median(found[is_deep])) / (reads + _PART_READS)
            found = np.where(is_deep, found, pooled).clip(max=highest)
            # The upper end of its error, so that a context with few reads does not win by chance.
            upper = found.mean() + 2 * np.sqrt(_UNMETHYLATED / max(reads.min(), 1))
            if upper < least:
                least, rates = upper, found
    return rates


def _unmethylated(bins: Bins, baselines: Floats | None) -> Bins:
    """Lone methylated sites would pass for failed conversion, so their bins are left out. A poor library hides them."""
    most = _UNMETHYLATED if baselines is None else baselines + _UNMETHYLATED / 2
    chosen = (_beside(bins["methylated"].sum(axis=1)) <= _beside((most * bins["total"]).sum(axis=1))).all(axis=0)
    inner = bins[_FAR:-_FAR]
    return inner[chosen if baselines is not None else chosen & (inner["has_methylated_site"] == 0)]


def _median_rates(bins: Bins, parts: int, samples: NDArray[np.bool_]) -> Floats:
    """Over the parts of the genome where a sample has reads, so that a few truly methylated places do not count."""
    edges = np.linspace(0, len(bins), parts + 1).astype(int)
    sums = [[bins[name][start:end, samples].sum(axis=0) for start, end in pairwise(edges)] for name in COUNTS]
    methylated, total = np.array(sums)
    median: Floats = np.nanmedian(methylated / np.where(total > 0, total, np.nan), axis=0)
    return median
