"""The level of a site in one copy and its mean over the family, as tables for c/impute/multireads.h."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CG, CHG, CHH, TRINUCLEOTIDES
from methstream.core import lib, pointer
from methstream.hmm.model import Floats
from methstream.impute.multireads.relations import ALIKE, MEMBERS, RELATIONS, SHARES, TYPE_OF, nearness
from methstream.impute.regional.model import RegionalModel
from methstream.sites import CLASS_OF_CONTEXT

Singles = NDArray[np.float32]

LEVELS = np.array([0, 0.03, 0.07, 0.14, 0.25, 0.38, 0.52, 0.66, 0.78, 0.87, 0.94, 0.985])
_MEANS = np.array([0, 0.01, 0.03, 0.07, 0.12, 0.18, 0.25, 0.33, 0.42, 0.52, 0.61, 0.7, 0.79, 0.87, 0.94, 0.985])
# The contexts are the three classes, less these two that are often methylated unlike their class.
OWN_CONTEXTS = {"CCG": 3, "CAA": 4, "CTA": 4}
CLASS_OF = np.array([CG, CHG, CHH, CHG, CHH])

_SAME_LEVEL = 0.9  # the chance that a site has one level in copies that are alike
# Nearby sites are read from the same molecules and share more than a type, so their evidence counts for less. That of
# multireads is least sure, since a read from a high copy is high at all its sites.
_CONTEXT_WEIGHTS = np.array([1, 1, 0.5])[CLASS_OF]
_FAMILY_WEIGHT = 0.4
_OWN_HALVED_AT, _FAMILY_HALVED_AT = 20, 4  # reads at a site
# Where a copy's molecules differ, the one or two that reach into it may all be of one kind.
_OWN_READS_DISCOUNTED = 0.5
_LEAST_FACTOR = 1e-9  # single precision must hold a product of three
_TOTAL, _METHYLATED = np.tril_indices(lib.MS_FAMILY_DEPTH + 1)


def singles(values: NDArray[Any]) -> Singles:
    return np.ascontiguousarray(values, np.float32)


class Reads:
    """How a sample's reads show levels."""

    def __init__(self, model: RegionalModel) -> None:
        self._converted = (1 - model.non_conversion) * (1 - model.unconverted_share)
        self.own = _likelihoods(self.rates(LEVELS), model.allowances.same_molecule)
        self.family = _likelihoods(self.rates(_MEANS), model.allowances.same_molecule)

        contexts, partner_gaps = np.full(256, CHH, np.uint8), np.zeros(256, np.uint8)
        contexts[: len(TRINUCLEOTIDES)] = np.minimum(CLASS_OF_CONTEXT, CHH)
        for name, context in OWN_CONTEXTS.items():
            contexts[TRINUCLEOTIDES.index(name)] = context
        for context, gap, tie in zip((CG, CHG), (1, 2), model.ties, strict=True):
            partner_gaps[contexts == context] = gap if tie > 0.5 else 0
        self.reading = [pointer(contexts), pointer(partner_gaps)]  # the fields of ms_family_reading

    def rates(self, levels: Floats) -> Floats:
        """The chance that a read shows C."""
        return 1 - self._converted * (1 - levels)


@dataclass(frozen=True, eq=False)
class SiteModel:
    reads: Reads
    weights: Floats  # [context, type, level]

    @cached_property
    def fields(self) -> list[Any]:
        """Those of ms_family_site_model."""
        return [*map(pointer, (self._joint, self.reads.own, self.reads.family))]

    @cached_property
    def log_tables(self) -> tuple[Singles, Singles]:
        """Those of ms_family_emissions. The multireads' is one for all copies, so it cannot favour any."""
        own = np.einsum("nl,chpl->cnhp", self.reads.own, singles(self.weights[:, TYPE_OF]))
        is_high, shares = [0] * (SHARES - 1) + [1, 0, 1], [*range(SHARES), ALIKE, ALIKE]
        means = self._joint[:, :, is_high, shares].sum(axis=-1)
        family = self.reads.family @ means.reshape(*means.shape[:2], -1, len(_MEANS)).swapaxes(-1, -2)
        np.log(family, out=family)
        family *= _FAMILY_WEIGHT * _evidence_weights(_FAMILY_HALVED_AT)[..., None]
        own_weights = _evidence_weights(_OWN_HALVED_AT) * (1 - _OWN_READS_DISCOUNTED / np.maximum(_TOTAL, 1))
        return singles(np.log(own) * own_weights[..., None, None]), family

    @cached_property
    def shallow(self) -> Singles:
        """That of ms_family_call."""
        joint = self._joint.reshape(len(MEMBERS), len(CLASS_OF), 1, -1, len(_MEANS), len(LEVELS))
        return self.reads.family[: lib.MS_FAMILY_SHALLOW_COUNTS, None, None] @ joint

    @cached_property
    def _joint(self) -> Singles:
        """[size, context, low or high, share, pair, mean, level]."""
        own = self.weights[:, TYPE_OF].swapaxes(0, 1)  # [low or high, context, pair, level]

        @cache
        def mean_of(low: int, high: int) -> Floats:
            """[context, pair, mean] over so many copies, each of which draws its own level."""
            if low + high == 1:
                return np.asarray(own[high] @ nearness(LEVELS, _MEANS))
            return np.asarray(with_copy(int(high > 0), low, high).sum(axis=-1))

        def with_copy(is_high: int, low: int, high: int) -> Floats:
            """The same together with the level of one of them, or of a copy that has no part in the mean."""
            others = low - (1 - is_high), high - is_high
            if min(others) < 0:
                return np.asarray(mean_of(low, high)[..., None] * own[is_high, :, :, None])
            means = np.tensordot(mean_of(*others), _mean_with_one_more(low + high), 1)
            return np.asarray(means * own[is_high, :, :, None])

        shape = len(MEMBERS), len(CLASS_OF), *RELATIONS, TYPE_OF.shape[1], len(_MEANS), len(LEVELS)
        joint = np.empty(shape, np.float32)
        for size, is_high, share in product(range(len(MEMBERS)), range(2), range(SHARES)):
            joint[size, :, is_high, share] = with_copy(is_high, *MEMBERS[size][share])
        for is_high, share in enumerate((0, SHARES - 1)):
            same = own[is_high, :, :, None] * nearness(LEVELS, _MEANS).T
            joint[:, :, is_high, ALIKE] = _SAME_LEVEL * same + (1 - _SAME_LEVEL) * joint[:, :, is_high, share]
        joint[joint < _LEAST_FACTOR] = 0
        mean_of.cache_clear()  # the two functions form a cycle, which would keep megabytes for each sample of a cohort
        return joint


def _evidence_weights(halved_at: int) -> Singles:
    """[context, counts]."""
    return singles(np.outer(_CONTEXT_WEIGHTS, 1 / (1 + _TOTAL / halved_at)))


@cache
def _mean_with_one_more(copies: int) -> Floats:
    """[mean of the other copies, mean of all, level of the one]."""
    return nearness(_MEANS[:, None] + (LEVELS - _MEANS[:, None]) / copies, _MEANS).swapaxes(1, 2).copy()


def _likelihoods(rates: Floats, same_molecule: float) -> Singles:
    """[counts, rate], with a greatest of 1 for each number of counts. PCR duplicates make them beta-binomial."""
    repeated = np.arange(lib.MS_FAMILY_DEPTH)[:, None] * same_molecule / (1 - same_molecule)
    of_c, of_t = (np.cumprod([np.ones_like(rates), *(chance + repeated)], axis=0) for chance in (rates, 1 - rates))
    chances = of_c[_METHYLATED] * of_t[_TOTAL - _METHYLATED]
    return singles(np.maximum(chances / chances.max(axis=1, keepdims=True), _LEAST_FACTOR))
