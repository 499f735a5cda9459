"""Learn from the sample how alike the copies of its repeats are."""

from dataclasses import replace
from typing import Any

import numpy as np

from methstream.contexts import CLASS_NAMES
from methstream.hmm.chains import evenly_spread
from methstream.hmm.model import Chain, Floats
from methstream.impute.multireads.families import CHANCE_BOUNDS, METHYLATED_BY_SHARE, TYPES, Families, chance_classes
from methstream.impute.multireads.likelihoods import SHARES, Likelihoods, Singles, singles
from methstream.impute.multireads.windows import Windows
from methstream.runtime import Runtime

_SAMPLE_BLOCKS, _SAMPLE_WINDOWS = 64, 8192
_LEAST_MULTIREAD_SHARE = 0.2  # of a repeat's calls; with less, it is a few stray reads in unique sequence
_ROUNDS, _EM_STEPS, _SITE_STEPS = 3, 4, 2
_LENGTHS = (150, 400, 1000, 3000, 10_000, 30_000)
_LISTED = (1, 0.85, 0.7, 0.4, 0.15, 0.02)
# These are chosen by likelihood, since EM would move them slowly.
_CHOICES = {
    "listed": _LISTED,
    "listed_if_whole": _LISTED,
    "type_length": _LENGTHS,
    "relation_length": _LENGTHS,
    "share_length": _LENGTHS,
}
_COST_OF_UNLISTED = 2  # in log-likelihood, so that a few repeats cannot suggest unlisted copies by chance

# The start, which is also a prior worth this many windows or sites.
_START_WINDOWS, _START_SITES = 50, 30
_START_SHARES = np.array([0.02, 0.11, 0.21, 0.11, 0.49, 0.06])
_START_SITE_SHARES = np.array([0.002, 0.012, 0.022, 0.012, 0.952])
_START_SITE_CASES = (np.array([1 - METHYLATED_BY_SHARE, METHYLATED_BY_SHARE]) * _START_SITE_SHARES).ravel()


def fit_families(chain: Chain, likelihoods: Likelihoods, bin_size: int, runtime: Runtime) -> Families:
    shares = np.tile(_START_SHARES, (len(CHANCE_BOUNDS) + 1, 1))
    site_cases = np.tile(_START_SITE_CASES, (len(CLASS_NAMES), 1))
    families = Families(likelihoods, np.full(TYPES, 1 / TYPES), shares, site_cases)
    windows = _sample(chain, bin_size, runtime)
    for _ in range(_ROUNDS if len(windows) else 0):
        emissions = families.emissions(windows)
        for _ in range(_EM_STEPS):
            families = _with_chances(families, windows, families.posterior(windows, emissions))
        for name in _CHOICES:
            families = _with_best(families, name, windows, emissions)
        posterior = families.posterior(windows, emissions)
        for _ in range(_SITE_STEPS):
            seen = _START_SITES * site_cases
            families.weigh(windows, posterior, seen)
            families = replace(families, site_cases=_normalised(seen))
    return families


def _with_chances(families: Families, windows: Windows, posterior: Singles) -> Families:
    types = np.einsum("wrt->t", posterior).astype(float) + _START_WINDOWS / TYPES
    in_class = singles(chance_classes(windows)[:, None] == np.arange(len(CHANCE_BOUNDS) + 1))
    relations = np.einsum("wc,wr->cr", in_class, np.einsum("wrt->wr", posterior))
    silent, methylated, in_cg_alone = np.split(relations, [len(SHARES), 2 * len(SHARES)], axis=1)
    shares = np.column_stack([silent + methylated, in_cg_alone.sum(axis=1)]) + _START_WINDOWS * _START_SHARES
    return replace(families, types=_normalised(types), shares=_normalised(shares))


def _with_best(families: Families, name: str, windows: Windows, emissions: Singles) -> Families:
    def merit(trial: Families) -> float:
        unlisted = (1 - trial.listed) + (1 - trial.listed_if_whole)
        return trial.log_likelihood(windows, emissions) - _COST_OF_UNLISTED * unlisted

    changes: list[dict[str, Any]] = [{name: value} for value in _CHOICES[name]]
    return max((replace(families, **change) for change in changes), key=merit)


def _normalised(counts: Floats) -> Floats:
    chances: Floats = counts / counts.sum(axis=-1, keepdims=True)
    return chances


def _sample(chain: Chain, bin_size: int, runtime: Runtime) -> Windows:
    """The first windows of repeats, in evenly spread blocks."""
    blocks = evenly_spread(min(_SAMPLE_BLOCKS, len(chain)), len(chain))

    def first_windows(index: int) -> Windows:
        windows = Windows.of(chain.read(index).sites, bin_size)
        in_families = np.flatnonzero(windows.multiread_shares() >= _LEAST_MULTIREAD_SHARE)
        return windows.only(in_families[: _SAMPLE_WINDOWS // len(blocks)])

    return Windows.join(list(runtime.map(first_windows, blocks)))
