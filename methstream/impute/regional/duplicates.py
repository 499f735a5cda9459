"""Reads that repeat a molecule. They scatter the level that a library shows around the true one, however deep it is."""

import numpy as np

from methstream.contexts import CHH
from methstream.hmm.model import Floats
from methstream.impute.regional.allowances import MOST_SAME_MOLECULE
from methstream.impute.regional.levels import LEVELS, TYPES, mirror
from methstream.impute.regional.model import RegionalModel

_RAREST_TYPE = 0.02  # of the genome; a rarer type has too few failures to count
_MOST_HIDDEN_FAILURES = 0.01  # that the fit can take for levels; more than this is methylation
_MOST_COPIES = 4  # a site with more C than this is seldom a failure
_MOST_FAILURES = 0.3  # expected at a site; with more, chance repeats would swamp the copies, so fewer reads are taken
_CHANCES = np.geomspace(1e-4, MOST_SAME_MOLECULE, 50)
_FINE_READS = 2000  # their counts are finer than the grid of levels
_STEPS = 50  # of EM; more would chase noise in the weights


def same_molecule_chance(model: RegionalModel, depth: int) -> float:
    """That two reads of a site are of one molecule, in a library with about `depth` reads at a site.

    Where there is no methylation, a molecule that fails to convert shows its C once for each of its reads.
    """
    depth = max(min(depth, int(_MOST_FAILURES / model.non_conversion)), 2)
    seen = model.read_distribution(CHH, depth)[_quietest_type(model), : _MOST_COPIES + 1]
    counts = np.arange(1, len(seen) - 1)  # of C, each of which is compared with the next
    ways = (depth - counts) / (counts + 1)
    by_chance = seen[1] * np.cumprod(ways * seen[1] / (depth * seen[0]))
    repeats = (seen[2:] - by_chance) @ counts / seen[1]
    # The same in beta-binomials of a low mean.
    molecules = 1 / _CHANCES[:, None] - 1
    expected = np.cumprod(ways * counts / (molecules + depth - counts - 1), axis=1) @ counts
    return float(np.interp(repeats, expected, _CHANCES, left=0))


def true_level_chances(model: RegionalModel, same_molecule: float) -> Floats:
    """[context, level, type, true level]: what lies behind each level that the library shows."""
    failures = model.non_conversion + min(model.mean_levels[CHH, _quietest_type(model)], _MOST_HIDDEN_FAILURES)
    shown = _shown_levels(model.non_conversion, failures, same_molecule)
    seen = model.weights.transpose(0, 2, 1)
    weights = seen.copy()
    for _ in range(_STEPS):
        weights *= (seen / (weights @ shown)) @ shown.T
    joint = weights[:, None] * shown.T[:, None]
    return np.asarray(joint / joint.sum(axis=3, keepdims=True))


def _quietest_type(model: RegionalModel) -> int:
    is_eligible = (model.switching.shares > _RAREST_TYPE) & (mirror(model.has_patches) == np.arange(TYPES))
    return int(np.argmin(model.mean_levels[CHH] + ~is_eligible))


def _shown_levels(non_conversion: float, failures: float, same_molecule: float) -> Floats:
    """[true level, shown level], from a beta-binomial."""
    rates = (failures + (1 - failures) * LEVELS)[:, None]
    molecules, reads = 1 / same_molecule - 1, np.arange(_FINE_READS)
    more_c = (_FINE_READS - reads) * (rates * molecules + reads)
    fewer_c = (reads + 1) * ((1 - rates) * molecules + _FINE_READS - reads - 1)
    logs = np.cumsum(np.pad(np.log(more_c / fewer_c), ((0, 0), (1, 0))), axis=1)
    by_count = np.exp(logs - logs.max(axis=1, keepdims=True))
    borders = non_conversion + (1 - non_conversion) * (LEVELS[1:] + LEVELS[:-1]) / 2
    shown = np.add.reduceat(by_count, np.append(0, np.ceil(borders * _FINE_READS).astype(int)), axis=1) + 1e-30
    return np.asarray(shown / shown.sum(axis=1, keepdims=True))
