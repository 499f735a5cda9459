"""The levels that the regional model found among the unique reads, on the coarser grid of the repeats' model."""

from typing import NamedTuple, Self

import numpy as np

from methstream.hmm.model import Floats
from methstream.impute.multireads.levels import CLASS_OF, LEVELS, OWN_CONTEXTS
from methstream.impute.multireads.relations import nearness
from methstream.impute.regional import levels as regional_levels
from methstream.impute.regional import units
from methstream.impute.regional.model import RegionalModel

_UNSEEN_SHARE = 0.1  # of the sites in repeats, those taken to have levels that no unique reads show
_FINE_LEVELS = regional_levels.LEVELS[1:]
_NEARNESS = nearness(_FINE_LEVELS, LEVELS)[:, 1:]
_CONTEXT_OF = np.array(list(map(OWN_CONTEXTS.get, units.CONTEXT_NAMES, units.CLASS_OF)))


class UniqueLevels(NamedTuple):
    """Both are [context, level], for the levels above zero."""

    shares: Floats  # of the sites that are methylated at all
    means: Floats  # of the finer levels that each stands for

    @classmethod
    def of(cls, model: RegionalModel) -> Self:
        fine = np.zeros((len(CLASS_OF), len(_FINE_LEVELS)))
        np.add.at(fine, _CONTEXT_OF, model.weights[:, 1:] @ model.switching.shares * model.context_shares[:, None])
        fine /= fine.sum(axis=1, keepdims=True)
        shares, unseen = fine @ _NEARNESS, _UNSEEN_SHARE / len(LEVELS)
        return cls(shares, (fine * _FINE_LEVELS @ _NEARNESS + unseen * LEVELS[1:]) / (shares + unseen))
