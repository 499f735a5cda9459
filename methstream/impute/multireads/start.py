"""A first model of the repeats, scaled to the sample. It is also the fit's prior."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CLASS_NAMES
from methstream.hmm.model import Floats
from methstream.impute.multireads.families import Families, among_low_and_high, normalised
from methstream.impute.multireads.levels import CLASS_OF, LEVELS, Reads, SiteModel
from methstream.impute.multireads.relations import ALIKE_AND_LOW
from methstream.impute.regional import levels as regional_levels
from methstream.impute.regional.model import RegionalModel
from methstream.sites import Sites

# For CG, CHG and CHH: the share of sites that are methylated at all, and their median level.
_TYPES = (
    ((0.02, 0.6), (0.01, 0.2), (0.01, 0.08)),  # low: unmethylated
    ((0.3, 0.7), (0.15, 0.3), (0.1, 0.1)),  # low: patchy
    ((0.95, 0.45), (0.8, 0.25), (0.3, 0.06)),  # low: in some cells or on one allele
    ((0.97, 0.9), (0.03, 0.2), (0.02, 0.05)),  # high: in CG alone
    ((0.95, 0.6), (0.8, 0.35), (0.35, 0.07)),  # high: three densities in every context
    ((0.97, 0.9), (0.9, 0.6), (0.7, 0.15)),
    ((0.99, 0.93), (0.97, 0.75), (0.85, 0.25)),
)
# Copies that are all half methylated should be taken for high, unless the sample has higher ones too.
_TYPE_ODDS = np.array([1, 1, 0.3, 1, 1, 1, 1])
_SPREAD = 1.1  # of the logits of methylated sites
# The start holds in full for a class if unique reads show this share of its sites methylated.
_SURELY_PRESENT, _LEAST_PRESENCE = 0.02, 0.02
_KINDS = np.array([0.04, 0.1, 0.2, 0.1, 0.06, 0.19, 0.29, 0.02])
_CHANGES = np.array([0.003, 0.03])
# The types above suit a sample whose methylated sites in repeats have at least these levels.
_USUAL_LEVELS = np.array([0.75, 0.5, 0.2])
_LEAST_MEDIAN = 0.02
_PRIOR_METHYLATED_SITES = 5  # in repeats, that are taken to be like the genome's


def start_from(regional: RegionalModel, repeats: Sequence[Sites]) -> Families:
    """A mutant or a mammal starts with little of the methylation that its unique reads lack.

    Where only some cells are methylated, all levels start lower. Or the methylated copies would pass for low ones.
    """
    in_genome = regional.class_weights @ regional.switching.shares
    by_class = np.clip(in_genome @ regional_levels.IS_METHYLATED / _SURELY_PRESENT, _LEAST_PRESENCE, 1)
    presence = by_class[list(regional.classes)].max(initial=_LEAST_PRESENCE)
    strengths = np.minimum(_methylated_levels(in_genome, repeats) / _USUAL_LEVELS, 1)
    sites = SiteModel(Reads(regional), _weights(np.minimum(by_class / presence, 1), strengths))
    types, kinds = presence * _TYPE_ODDS, presence * _KINDS
    types[0] = 1
    kinds[ALIKE_AND_LOW] += 1 - presence
    return Families(sites, among_low_and_high(types), kinds, _CHANGES)


def _methylated_levels(in_genome: Floats, repeats: Sequence[Sites]) -> Floats:
    """[class]: the chance that a read shows C, given that two others of its site do.

    Failed conversion seldom gives two. Unique reads show only the copies' edges, and multireads only the mean of a
    family, so the higher of them holds.
    """
    prior = np.array([in_genome @ regional_levels.LEVELS**power for power in (2, 3)])
    own, family = np.array([_PRIOR_METHYLATED_SITES * prior / prior[0]] * 2)
    for sites in repeats:
        assert sites.multireads
        own += _moments(sites.context_class, sites.methylated, sites.total * (sites.multireads.total > 0))
        family += _moments(sites.context_class, sites.multireads.methylated, sites.multireads.total)
    return np.maximum(own[1] / own[0], family[1] / family[0])


def _moments(classes: NDArray[np.uint8], methylated: NDArray[np.uint32], total: NDArray[np.uint32]) -> Floats:
    """[square or cube, class]: unbiased sums of the sites' levels."""
    rows = np.flatnonzero((methylated >= 2) & (total >= 3) & (classes < len(CLASS_NAMES)))
    drawn = np.arange(3)[:, None]
    powers = np.cumprod((methylated[rows] - drawn) / (total[rows] - drawn), axis=0)
    return np.array([np.bincount(classes[rows], values, len(CLASS_NAMES)) for values in powers[1:]], float)


def _weights(presence: Floats, strengths: Floats) -> Floats:
    """[context, type, level], from the part of the usual methylated sites and of their level that each class has."""
    methylated, medians = np.array(_TYPES).T[:, CLASS_OF, :, None]
    methylated = methylated * presence[CLASS_OF, None, None]
    medians = np.maximum(medians * strengths[CLASS_OF, None, None], _LEAST_MEDIAN)
    logits = _logit(LEVELS[1:])
    bell = np.exp(-0.5 * ((logits - _logit(medians)) / _SPREAD) ** 2) * np.gradient(logits)
    return np.concatenate([1 - methylated, methylated * normalised(bell)], axis=-1)


def _logit(levels: Floats) -> Floats:
    return np.log(levels / (1 - levels))
