"""Each library's non-conversion rate, from the places that all the samples leave unmethylated."""

from collections.abc import Iterable

import numpy as np

from methstream.cohort.dmr.bins import Bins, BinStore
from methstream.hmm.model import Floats

_COUNTS = ("methylated", "total")
_SAMPLED_BINS = 1 << 17
_NEAR, _FAR = 3, 8  # bins from here to there choose a bin; nearer ones would share its molecules
_UNMETHYLATED = 0.04  # the most that the neighbours' pooled level may be, on either side
_LEAST_READS = 1000  # in each sample


def non_conversion(stores: Iterable[BinStore], samples: int) -> Floats:
    """From the context whose unmethylated places are cleanest; 0 if no context has enough of them."""
    rates = []
    for store in stores:
        methylated, total = sum(map(_unmethylated_counts, store.spread(_SAMPLED_BINS)), np.zeros((2, samples)))
        if total.min() >= _LEAST_READS:
            rates.append((np.sort(methylated / total).sum() + 2 * _error(methylated, total), methylated / total))
    return min(rates, key=lambda rate: rate[0])[1] if rates else np.zeros(samples)


def _error(methylated: Floats, total: Floats) -> float:
    """So that a context with few reads does not win by chance."""
    return float(np.sort(np.sqrt(methylated + 1) / total).sum())


def _unmethylated_counts(bins: Bins) -> Floats:
    inner = np.arange(_FAR, len(bins) - _FAR)
    methylated, total = (np.cumulative_sum(bins[name].sum(axis=1), include_initial=True) for name in _COUNTS)
    chosen = np.ones(len(inner), bool)
    for start, end in ((inner - _FAR, inner - _NEAR + 1), (inner + _NEAR, inner + _FAR + 1)):
        chosen &= methylated[end] - methylated[start] <= _UNMETHYLATED * (total[end] - total[start])
    picked = bins[inner[chosen]]
    # A bin that is plainly methylated amid unmethylated ones says nothing of conversion.
    picked = picked[picked["methylated"].sum(axis=1) <= 0.25 * picked["total"].sum(axis=1)]
    return np.array([picked[name].sum(axis=0) for name in _COUNTS])
