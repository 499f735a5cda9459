"""The site frequency spectrum of one context, from the likelihoods of its reads.

Likelihoods by site, level and count would not fit in memory, so there are two fits. The first learns how common each
level is, with a coarse spectrum. The second holds the levels fixed, and learns the whole spectrum from more sites.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from methstream.cohort.site_levels import Floats, Level
from methstream.cohort.site_likelihoods import (
    EPIALLELES,
    LOWERED_LEVELS,
    METHYLATED_LEVELS,
    RAISED_LEVEL,
    UNMETHYLATED_LEVELS,
    SiteLikelihoods,
)
from methstream.cohort.spectrum_clades import find_clades
from methstream.cohort.spectrum_shape import fit_shape
from methstream.core import check, lib, pointer
from methstream.hmm.em import Iterate, run_em

_MONOMORPHIC = (*UNMETHYLATED_LEVELS, *METHYLATED_LEVELS)
_COARSE_COUNTS, _FINE_COUNTS = 15, 401  # the most columns that each fit spreads over the polymorphic counts
_LEVEL_FIT_SITES, _LEVEL_FIT_READINGS = 20_000, 1 << 20  # with many samples, fewer sites show the levels as well
_SHAPE_FIT_CELLS = 9 << 20  # likelihoods, of 4 bytes each
_RARE_EPIALLELE = 2e-3  # a kind with a smaller share of the polymorphic sites is not worth its time in the second fit
_FIRST_TOLERANCE, _TOLERANCE = 0.1, 0.01  # in log-likelihood
_MAX_STEPS = 600
_LEAST_WEIGHT = 1e-12
_SHIFTED_CLADES = 24  # those on the longest branches, which may also differ in level alone
_PATTERN_START = 0.005  # of the polymorphic sites
# Thin reads hardly show how many epialleles are faint, so their prior follows the sites that all samples methylate.
_PRIOR_SITES_LIKE_FIXED, _PRIOR_SITES_OF_KIND = 300, 0.2

_Scaled = tuple[Floats, Floats]  # likelihoods by site and column, and the log of each site's scale


@dataclass(frozen=True)
class _Mixture:
    """The weight of a polymorphic site is the product of those of its kind and its count."""

    monomorphic: Floats  # by kind
    counts: Floats  # with `monomorphic`, these add up to 1
    kinds: Floats
    prior: Floats  # of the kinds, in sites

    def weights(self) -> Floats:
        return np.concatenate([self.monomorphic, np.outer(self.kinds, self.counts).ravel()])

    def maximised(self, statistics: Floats) -> Self:
        monomorphic, polymorphic = np.split(statistics, [len(self.monomorphic)])
        polymorphic = polymorphic.reshape(len(self.kinds), len(self.counts))
        return self._normalised(monomorphic, polymorphic.sum(axis=0), polymorphic.sum(axis=1) + self.prior)

    def parameters(self) -> Floats:
        return np.sqrt(np.concatenate([self.monomorphic, self.counts, self.kinds]))

    def with_parameters(self, parameters: Floats) -> Self:
        return self._normalised(*np.split(parameters**2, np.cumsum([len(self.monomorphic), len(self.counts)])))

    def _normalised(self, *parts: Floats) -> Self:
        monomorphic, counts, kinds = (part + _LEAST_WEIGHT for part in parts)
        whole = monomorphic.sum() + counts.sum()
        return replace(self, monomorphic=monomorphic / whole, counts=counts / whole, kinds=kinds / kinds.sum())


def fit_spectrum(methylated: NDArray[np.uint8], total: NDArray[np.uint8]) -> Floats:
    """The shares of sites with 0 to all samples methylated, from the counts of a SiteSample."""
    sites = SiteLikelihoods(methylated, total)
    coarse, fine = (_triangles(sites.samples - 1, most) for most in (_COARSE_COUNTS, _FINE_COUNTS))
    levels = _fit_levels(sites, coarse / coarse.sum(axis=0))
    clades = find_clades(methylated, total)
    patterns, widths = np.stack([clades, ~clades], axis=1).reshape(-1, sites.samples), fine.sum(axis=0)
    shifted = patterns[: 2 * _SHIFTED_CLADES]
    likelihoods = _likelihoods_under(levels, sites, fine / widths, patterns, shifted)

    # The columns before the triangles each stand for one count.
    shifts = np.repeat([0] + [sites.samples] * len(LOWERED_LEVELS), len(shifted))
    counts = [0, sites.samples, *shifts, *patterns.sum(axis=1)]
    states = np.add.reduceat(levels.monomorphic, [0, len(UNMETHYLATED_LEVELS)])
    by_count = coarse @ (levels.counts / coarse.sum(axis=0))
    by_pattern = np.full(len(counts) - len(states), by_count.sum() * _PATTERN_START)
    weights = fit_shape(likelihoods, np.concatenate([states, by_pattern, by_count @ fine]), widths)

    spectrum = np.bincount(counts, weights[: len(counts)]).astype(float)
    spectrum[1:-1] += fine @ (weights[len(counts) :] / widths)
    return spectrum


def _triangles(counts: int, most: int) -> Floats:
    """Each column is a triangle of height 1 over the counts, narrow at the ends. Up to `most` counts have one each."""
    if counts <= most:
        return np.eye(counts)
    half = np.geomspace(1, (counts + 1) / 2, (most + 1) // 2).round() - 1
    peaks = np.unique([half, counts - 1 - half])
    return np.column_stack([np.interp(np.arange(counts), peaks, heights) for heights in np.eye(len(peaks))])


def _fit_levels(sites: SiteLikelihoods, basis: Floats) -> _Mixture:
    weak_prior = np.full(len(EPIALLELES), _PRIOR_SITES_OF_KIND)
    start = _Mixture(np.zeros(len(_MONOMORPHIC)), np.zeros(basis.shape[1]), np.zeros(len(EPIALLELES)), weak_prior)
    start = start.with_parameters(np.ones_like(start.parameters()))
    count = min(sites.sites, _LEVEL_FIT_SITES, _LEVEL_FIT_READINGS // sites.samples)
    likelihoods = np.empty((count, len(start.weights())), np.float32)
    for block in sites.blocks(len(likelihoods)):
        parts = _monomorphic_parts(sites, block)
        for levels in EPIALLELES:
            by_count, log_scale = sites.polymorphic(block, levels)
            parts.append((by_count @ basis, log_scale))
        likelihoods[block] = np.hstack(_on_one_scale(parts))
    first = _fit(start, likelihoods, _FIRST_TOLERANCE)
    methylated = first.monomorphic[len(UNMETHYLATED_LEVELS) :]
    prior = weak_prior.copy()
    # Where there are hardly any such sites, as in met1, their levels are noise.
    prior[: len(methylated)] += methylated * min(_PRIOR_SITES_LIKE_FIXED / methylated.sum(), count)
    return _fit(replace(first, prior=prior), likelihoods, _TOLERANCE)


def _likelihoods_under(
    levels: _Mixture, sites: SiteLikelihoods, basis: Floats, patterns: NDArray[np.bool_], shifted: NDArray[np.bool_]
) -> NDArray[np.float32]:
    """By site and column.

    The columns are no methylated sample, and all. Then come the `shifted` patterns, raised and at each lowered level,
    and all patterns as epialleles. Last is each distribution of the basis, with any samples as the methylated ones.
    """
    common = np.flatnonzero(levels.kinds >= _RARE_EPIALLELE)
    epialleles, shares = [EPIALLELES[kind] for kind in common], levels.kinds[common]
    unmethylated_shares, methylated_shares = np.split(levels.monomorphic, [len(UNMETHYLATED_LEVELS)])
    columns = 2 + (len(LOWERED_LEVELS) + 1) * len(shifted) + len(patterns) + basis.shape[1]
    likelihoods = np.empty((min(sites.sites, _SHAPE_FIT_CELLS // columns), columns), np.float32)
    for block in sites.blocks(len(likelihoods)):
        monomorphic = _monomorphic_parts(sites, block)
        parts = [
            _mixed(monomorphic[: len(UNMETHYLATED_LEVELS)], unmethylated_shares),
            _mixed(monomorphic[len(UNMETHYLATED_LEVELS) :], methylated_shares),
            sites.patterned(block, (Level(0), RAISED_LEVEL), shifted),
        ]
        for lowered in LOWERED_LEVELS:
            parts.append(_mixed([sites.patterned(block, (lowered, high), shifted) for _, high in epialleles], shares))
        parts.append(_mixed([sites.patterned(block, kind, patterns) for kind in epialleles], shares))
        by_count, log_scale = _mixed([sites.polymorphic(block, kind) for kind in epialleles], shares)
        likelihoods[block] = np.hstack(_on_one_scale([*parts, (by_count @ basis, log_scale)]))
    return likelihoods


def _mixed(parts: list[_Scaled], shares: Floats) -> _Scaled:
    return np.average(_on_one_scale(parts), 0, shares), np.max([log_scale for _, log_scale in parts], axis=0)


def _monomorphic_parts(sites: SiteLikelihoods, block: slice) -> list[_Scaled]:
    ones = np.ones((block.stop - block.start, 1))
    return [(ones, sites.monomorphic(block, level)) for level in _MONOMORPHIC]


def _on_one_scale(parts: list[_Scaled]) -> list[Floats]:
    largest = np.max([log_scale for _, log_scale in parts], axis=0)
    # The floor keeps clear of denormal numbers, which are slow.
    return [np.maximum(values * np.exp(log_scale - largest)[:, None], 1e-30) for values, log_scale in parts]


def _fit(start: _Mixture, likelihoods: NDArray[np.float32], tolerance: float) -> _Mixture:
    def evaluate(mixture: _Mixture) -> Iterate[_Mixture]:
        weights = mixture.weights()
        expected, log_likelihood = np.empty_like(weights), np.empty(1)
        results = pointer(expected), pointer(log_likelihood)
        check(lib.ms_spectrum_expect(pointer(likelihoods), len(likelihoods), pointer(weights), len(weights), *results))
        return Iterate(mixture, expected, log_likelihood[0] + mixture.prior @ np.log(mixture.kinds))

    fitted, _ = run_em(evaluate(start), evaluate, tolerance, _MAX_STEPS, lambda _: None)
    return fitted.model
