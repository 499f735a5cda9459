"""How much like samples differ, fitted to the residuals of windows of many sizes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import betaln, stdtr

from methstream.cohort.dmr.design import Contrast, Design, Regression
from methstream.cohort.dmr.levels import Levels
from methstream.hmm.chains import evenly_spread
from methstream.hmm.model import Floats
from methstream.keys import POSITION_BITS

_WINDOW_BINS = (2, 4, 8, 16, 32)
_WINDOW_CELLS = 1 << 15  # that the fit sees
_LEAST_WINDOWS = 20
_LEAST_MINOR_READS = 5  # of the rarer kind in a window; with fewer, residuals are too coarse to measure
_MEDIAN_CHI_SQUARE = 0.455
_PRIOR_DISCORD = 1  # the fitted correlation counts as much as four pairs of sites at a level of 0.5
_GRIDS = {
    "biological": np.geomspace(1e-5, 0.1, 21),
    "correlation": np.concatenate([[0], np.geomspace(0.01, 1, 11)]),
    "level_power": np.linspace(1, 2.5, 4),
    "size_power": np.linspace(0, 1, 6),
    "prior_freedom": np.geomspace(2, 32, 9),
}


@dataclass(frozen=True)
class Noise:
    """A sample's variance at a place is that of its molecules, plus a biological part."""

    sample_scale: Floats  # how noisy each sample is beside the others
    correlation: float = 0.1  # of two calls on one molecule
    biological: float = 0.002  # the variance between replicates at one site of level 0.5
    level_power: float = 1  # how it falls towards levels of 0 and 1
    size_power: float = 0.4  # how it falls with the sites; 0 if they all move together
    prior_freedom: float = 16  # the more, the less the variance differs from place to place

    def weight(
        self, levels: Levels, sites_per_molecule: Floats | None = None, together: Any = 1, more_correlation: Any = 0
    ) -> Floats:
        """1 / variance. A place that is to be added to its neighbours counts as one of `together`."""
        if sites_per_molecule is None:
            sites_per_molecule = levels.sites_per_molecule
        molecular = 1 + (self.correlation + more_correlation) * (sites_per_molecule - 1)
        biological = self.biological * (4 * levels.spread) ** self.level_power
        biological *= together / (levels.sites * together) ** self.size_power
        return levels.precision / (self.sample_scale[:, None] * (molecular + biological * levels.precision))

    def region_weight(self, regions: Levels) -> Floats:
        """The same with any linkage that was measured in each region. A single bin shows too little of it."""
        seen, unlinked = regions.linkage
        beyond_fitted = ((1 - self.correlation) * unlinked - seen) / (unlinked + _PRIOR_DISCORD)
        return self.weight(regions, more_correlation=np.maximum(beyond_fitted, 0))

    def local_scale(self, squares: Floats, freedom: Floats) -> Floats:
        """The variance at a place as a multiple of the fitted one, from its own residuals and the prior."""
        return (self.prior_freedom + squares) / (self.prior_freedom + freedom)

    def score(self, contrast: Contrast, doubt: Any = 0) -> Floats:
        """-log of the p-value of a moderated t, for the part of the difference beyond `doubt`."""
        scale = self.local_scale(contrast.squares, contrast.freedom)
        t = np.maximum(abs(contrast.difference) - doubt, 0) * np.sqrt(contrast.information / scale)
        p = 2 * stdtr(self.prior_freedom + contrast.freedom, -t)
        score: Floats = -np.log(np.maximum(p, 1e-300))
        return score


def fit_noise(blocks: Iterable[Levels], block_count: int, design: Design) -> Noise:
    samples = len(design.in_b)
    noise = Noise(np.ones(samples))
    most = max(max(_WINDOW_CELLS // samples, 1000) // (block_count * len(_WINDOW_BINS)), 1)
    pairs = [_window_pairs(block, size, most) for block in blocks for size in _WINDOW_BINS]
    windows, following = (Levels.joined(list(side)) for side in zip(*pairs, strict=True))
    if len(windows.sites) < _LEAST_WINDOWS:
        return noise
    if not design.has_replicates:
        return _fit_molecules(replace(noise, biological=0), windows, following, design)
    for step in range(3):
        for name, grid in _GRIDS.items():
            noise = _best(noise, name, grid, lambda trial: _misfit(trial, windows, design))
        if step < 2:
            noise = replace(noise, sample_scale=_sample_scale(noise, windows, design))
    return noise


def _best(noise: Noise, name: str, grid: Floats, misfit: Callable[[Noise], float]) -> Noise:
    """Walk along the grid from the present value, for as long as the fit improves."""

    def at(index: int) -> Noise:
        change: dict[str, Any] = {name: float(grid[index])}
        return replace(noise, **change)

    index = int(abs(grid - getattr(noise, name)).argmin())
    least = misfit(at(index))
    for step in (1, -1):
        while 0 <= index + step < len(grid) and (trial := misfit(at(index + step))) < least:
            index, least = index + step, trial
    return at(index)


def _window_pairs(bins: Levels, size: int, most: int) -> tuple[Levels, Levels]:
    """Some windows that have enough reads of both kinds, and the window after each."""
    starts = np.arange(0, len(bins.sites) - size + 1, size)
    windows = bins.runs(starts, starts + size)
    is_ample = windows.spread * windows.weight.sum(axis=0) >= _LEAST_MINOR_READS + size / 2
    on_one_contig = windows.first[:-1] >> POSITION_BITS == windows.last[1:] >> POSITION_BITS
    usable = np.flatnonzero(is_ample[:-1] & on_one_contig)
    chosen = usable[evenly_spread(most, len(usable))]
    return windows.picked(chosen), windows.picked(chosen + 1)


def _misfit(noise: Noise, windows: Levels, design: Design) -> float:
    """-log of the restricted likelihood, with each window's own scale integrated out."""
    weight = noise.weight(windows)
    fit = Regression(design, windows.departure, weight).groups
    determinant = np.log(np.maximum(fit.information, 1e-9)) - np.log(np.where(weight > 0, weight, 1)).sum(axis=0)
    for members in design.strata:
        determinant += np.log(np.maximum(weight[members].sum(axis=0), 1e-9))
    prior, freedom = noise.prior_freedom, np.maximum(fit.freedom, 1)
    counts = np.arange(1, len(weight) + 1)
    constant = (2 * betaln(counts / 2, prior / 2) + counts * np.log(prior))[freedom.astype(np.intp) - 1]
    misfit = determinant + constant + (prior + freedom) * np.log1p(fit.squares / prior)
    return float(misfit[fit.freedom > 0].sum())


def _sample_scale(noise: Noise, windows: Levels, design: Design) -> Floats:
    weight = noise.weight(windows)
    regression = Regression(design, windows.departure, weight)
    scale = noise.local_scale(regression.groups.squares, regression.groups.freedom)
    seen = (weight * regression.residual**2 / scale).sum(axis=1)
    expected = ((1 - regression.leverage()) * (weight > 0)).sum(axis=1)
    ratio = (seen + _LEAST_WINDOWS) / (expected * seen.sum() / max(expected.sum(), 1e-9) + _LEAST_WINDOWS)
    result: Floats = noise.sample_scale * ratio
    return result


def _fit_molecules(noise: Noise, windows: Levels, following: Levels, design: Design) -> Noise:
    """With no replicates, the noise shows in how the difference changes from one window to the next."""
    for correlation in _GRIDS["correlation"]:
        noise = replace(noise, correlation=float(correlation))
        here, there = (Regression(design, side.departure, noise.weight(side)).groups for side in (windows, following))
        information = here.information * there.information / (here.information + there.information + 1e-9)
        if np.median((here.difference - there.difference) ** 2 * information) <= _MEDIAN_CHI_SQUARE:
            break
    return noise
