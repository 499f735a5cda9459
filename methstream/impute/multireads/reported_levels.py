"""The level to report for each point of the repeats' grid, from the finer grid of the regional model."""

import numpy as np

from methstream.hmm.model import Floats
from methstream.impute.multireads.levels import CLASS_OF, LEVELS, OWN_CONTEXTS
from methstream.impute.multireads.relations import nearness
from methstream.impute.regional import levels as regional_levels
from methstream.impute.regional import units
from methstream.impute.regional.model import LEAST_WEIGHT, RegionalModel

_UNSEEN_SHARE = 0.1  # of the methylated sites in repeats, those taken to have levels that no unique reads show
_FINE_LEVELS = regional_levels.LEVELS[1:]
_NEARNESS = nearness(_FINE_LEVELS, LEVELS)
_CONTEXT_OF = np.array(list(map(OWN_CONTEXTS.get, units.CONTEXT_NAMES, units.CLASS_OF)))


def reported_levels(model: RegionalModel) -> Floats:
    """[context, level]: the mean of the levels near it among the unique reads' methylated sites.

    Sites that all have one level between two of the grid would otherwise scatter between those.
    """
    shares = np.full((len(CLASS_OF), len(_FINE_LEVELS)), LEAST_WEIGHT)
    np.add.at(shares, _CONTEXT_OF, model.weights[:, 1:] @ model.switching.shares * model.context_shares[:, None])
    unseen = _UNSEEN_SHARE / len(LEVELS) * shares.sum(axis=1, keepdims=True)
    levels: Floats = (shares * _FINE_LEVELS @ _NEARNESS + unseen * LEVELS) / (shares @ _NEARNESS + unseen)
    levels[:, 0] = 0
    return levels
