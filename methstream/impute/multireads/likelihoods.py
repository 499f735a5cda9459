"""The chances of a site's reads under each of the regional model's types, as tables for c/impute/multireads.h."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CG, CHG, CHH, CLASS_NAMES
from methstream.core import lib
from methstream.hmm.model import Floats
from methstream.impute.regional.levels import MINUS_PATCH, PLUS_PATCH
from methstream.impute.regional.model import RegionalModel

Singles = NDArray[np.float32]

SHARES = np.linspace(0, 1, lib.MS_FAMILY_SHARES)
_LEVELS = np.array([0, 0.03, 0.07, 0.14, 0.25, 0.38, 0.52, 0.66, 0.78, 0.87, 0.94, 0.985])
_IS_METHYLATED = _LEVELS >= 0.1
_EXACT_DEPTH = 400  # reads that show a site's level more finely than _LEVELS does
_LEAST_WEIGHT = 1e-4  # of a level, so that no one site rules a type out
_LEAST_LIKELIHOOD = 1e-10  # single precision must hold a product of two
_TOTAL, _METHYLATED = np.tril_indices(lib.MS_FAMILY_DEPTH + 1)
# Broad weights of the levels in a methylated repeat, for a family that is like nothing in the unique reads.
_ANY_REPEAT = {
    CG: [1, 1, 1, 1, 1, 2, 5, 10, 20, 25, 25, 15],
    CHG: [1, 1, 1, 2, 3, 4, 4, 4, 4, 2, 1, 1],
    CHH: [20, 20, 20, 20, 15, 10, 5, 5, 2, 1, 1, 1],
}


def singles(values: NDArray[Any]) -> Singles:
    return np.ascontiguousarray(values, np.float32)


class Likelihoods:
    """The tables of ms_family_site_model, and their sums over the levels of each type."""

    def __init__(self, model: RegionalModel) -> None:
        floor = model.non_conversion
        rates = floor + (1 - floor) * _LEVELS
        weights, self.silent_type = _type_weights(model, rates)
        own, family = _binomial(rates), _binomial(floor + np.outer(SHARES, rates - floor))
        self.weights, self.own, self.family = singles(weights), singles(own), singles(family)
        self.own_by_type = np.einsum("nl,ctl->cnt", own, weights)
        self.family_by_type = np.einsum("nsl,ctl->cnst", family, weights)
        self.silent = singles(self.own_by_type[..., self.silent_type])
        sums = np.einsum("nl,cl,ol->cno", own, weights[:, self.silent_type], np.array([rates, _IS_METHYLATED]))
        self.silent_calls = singles(sums / self.silent[..., None])


def _type_weights(model: RegionalModel, rates: Floats) -> tuple[Floats, int]:
    """[class, type, level], and the least methylated type, whose levels are those of a silent copy.

    The two patches, or else the two rarest types, give way to a repeat methylated in CG alone and one in all contexts.
    """
    shown = np.arange(_EXACT_DEPTH + 1) / _EXACT_DEPTH
    nearness = np.array([np.interp(shown, rates, only) for only in np.eye(len(rates))])
    outcomes = np.array([model.read_distribution(code, _EXACT_DEPTH) for code in range(len(CLASS_NAMES))])
    weights: Floats = np.einsum("ctm,lm->ctl", outcomes, nearness) + _LEAST_WEIGHT

    means = (weights[list(model.classes)] * _LEVELS).sum(axis=(0, 2))
    shares = model.switching.shares.copy()
    if model.has_patches:
        means[[MINUS_PATCH, PLUS_PATCH]], shares[[MINUS_PATCH, PLUS_PATCH]] = np.inf, 0
    silent = int(means.argmin())
    shares[silent] = np.inf
    in_cg, in_all = np.argsort(shares, kind="stable")[:2]
    weights[:, in_cg] = weights[:, silent]
    weights[CG, in_cg] = _ANY_REPEAT[CG]
    weights[:, in_all] = list(_ANY_REPEAT.values())
    return weights / weights.sum(axis=2, keepdims=True), silent


def _binomial(rates: Floats) -> Floats:
    """[counts, ...] in proportion to the likelihood, with a greatest of 1 for each number of counts."""
    shape = (-1,) + (1,) * rates.ndim
    methylated, unmethylated = _METHYLATED.reshape(shape), (_TOTAL - _METHYLATED).reshape(shape)
    chances = rates**methylated * (1 - rates) ** unmethylated
    greatest = chances.max(axis=tuple(range(1, chances.ndim)), keepdims=True)
    scaled: Floats = np.maximum(chances / greatest, _LEAST_LIKELIHOOD)
    return scaled
