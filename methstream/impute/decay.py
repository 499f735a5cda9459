"""How the correlation of neighbours' levels falls with distance, and the decay lengths fitted to it."""

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from methstream.core import ffi, lib, pointer
from methstream.hmm.model import Chain, Floats
from methstream.impute.groups import GROUPS, MAX_GROUPS, check_groups
from methstream.runtime import Runtime
from methstream.sites import Sites

# Closer neighbours are often the two strands of one site, which agree for another reason.
NEAREST = 2
DISTANCES = np.arange(NEAREST, lib.MS_METHIMPUTE_DISTANCES)

_LOG_DECAYS = np.linspace(np.log(2), np.log(1e5), 1001)  # in steps of 1%
_SHAPES = np.exp(-DISTANCES / np.exp(_LOG_DECAYS)[:, None])
# Log-normal priors: on the decay that all pairs share, and on each pair's own around that.
# A free fit is wild on shallow data.
_USUAL_DECAY, _SHARED_SPREAD, _OWN_SPREAD = 100, 1.0, 0.5
_FEWEST_PAIRS = 5  # fewer give correlations near 1 or -1 by chance
_MOST_BLOCKS = 32  # up to 2 million sites, for at most 21 curves


@dataclass(frozen=True)
class DecayCurve:
    """The neighbours of two contexts, in either order, at each of DISTANCES: the number of bases between them."""

    first: str
    second: str
    pairs: Floats
    correlation: Floats  # NaN where it is not known
    amplitude: float
    decay: float  # in bases

    @property
    def fitted(self) -> Floats:
        return self.amplitude * np.exp(-DISTANCES / self.decay)


class NeighbourCorrelation:
    """Streaming sums over covered neighbours: in the chain of all sites or, if `separate`, of each context."""

    def __init__(self, contexts: str = "three", *, separate: bool = False) -> None:
        self._groups, self._separate = GROUPS[contexts], separate
        self._last = ffi.new("ms_methimpute_neighbour[]", [{"contig": -1}] * MAX_GROUPS)
        self.sums = np.zeros((MAX_GROUPS, MAX_GROUPS, lib.MS_METHIMPUTE_DISTANCES, 6))

    def add(self, sites: Sites) -> None:
        of_context, sums = pointer(self._groups.of_context), pointer(self.sums)
        check_groups(lib.ms_methimpute_correlate(sites.as_struct(), of_context, self._separate, self._last, sums))

    def curves(self) -> list[DecayCurve]:
        """A curve for every pair of contexts that can be neighbours, with data or without."""
        names = self._groups.names
        pairs = [(a, b) for a, b in combinations_with_replacement(range(len(names)), 2) if a == b or not self._separate]
        points = [self._points(*pair) for pair in pairs]
        fits = [_fits(*point) for point in points]
        shared = _best(sum(chi_square for _, chi_square in fits), np.log(_USUAL_DECAY), _SHARED_SPREAD)
        curves = []
        for (a, b), point, (amplitudes, chi_square) in zip(pairs, points, fits, strict=True):
            own = _best(chi_square, _LOG_DECAYS[shared], _OWN_SPREAD)
            curves.append(
                DecayCurve(names[a], names[b], *point, float(amplitudes[own]), float(np.exp(_LOG_DECAYS[own])))
            )
        return curves

    def _points(self, first: int, second: int) -> tuple[Floats, Floats]:
        sums = self.sums[first, second]
        if first != second:
            sums = sums + self.sums[second, first][:, [0, 2, 1, 4, 3, 5]]  # with x and y swapped
        count, x, y, xx, yy, xy = sums[NEAREST:].T
        spreads = np.array([count * xx - x * x, count * yy - y * y])
        known = (count >= _FEWEST_PAIRS) & (spreads > 1e-9 * count**2).all(axis=0)
        return count, (count * xy - x * y) / np.sqrt(np.where(known, spreads.prod(axis=0), np.nan))


def _fits(pairs: Floats, correlation: Floats) -> tuple[Floats, Floats]:
    """For each decay of the grid, the least-squares amplitude and its chi-square."""
    known = ~np.isnan(correlation)
    weights, values, shapes = pairs[known], correlation[known], _SHAPES[:, known]
    amplitudes = np.clip((shapes * weights * values).sum(1) / ((shapes**2 * weights).sum(1) + 1e-300), 0, 1)
    chi_square = ((amplitudes[:, None] * shapes - values) ** 2 * weights).sum(1)
    # A correlation of n pairs has a variance of about 1/n, or more if the points scatter more than that.
    return amplitudes, chi_square / max(chi_square.min() / max(len(values) - 2, 1), 1)


def _best(chi_square: Floats | int, log_centre: float, spread: float) -> int:
    return int(np.argmin(chi_square + ((_LOG_DECAYS - log_centre) / spread) ** 2))


def fit_decays(chain: Chain, contexts: str, runtime: Runtime, *, separate: bool) -> Floats:
    """[group, group], from evenly spread blocks."""

    def sums_of(index: int) -> Floats:
        part = NeighbourCorrelation(contexts, separate=separate)
        part.add(chain.read(index).sites)
        return part.sums

    whole = NeighbourCorrelation(contexts, separate=separate)
    for sums in runtime.map(sums_of, range(0, len(chain), math.ceil(len(chain) / _MOST_BLOCKS))):
        whole.sums += sums
    names = GROUPS[contexts].names
    decays = np.full((len(names), len(names)), np.inf)
    for curve in whole.curves():
        a, b = names.index(curve.first), names.index(curve.second)
        decays[a, b] = decays[b, a] = curve.decay
    return decays
