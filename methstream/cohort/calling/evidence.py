"""All that is known of a sample's sites but their own reads, as the network takes it."""

from dataclasses import dataclass

import numpy as np

from methstream.cohort.calling.kinship import Relatives
from methstream.cohort.calling.levels import IS_METHYLATED, LEVELS, Expected, log_likelihoods, normalised, softmax
from methstream.cohort.calling.pool import Pool, Pooled, moments, weigh
from methstream.cohort.calling.units import Singles, Units

# In bases, over which neighbours fade: a nucleosome, a regulatory element and a domain.
_SHORT, _MIDDLE, _LONG = 100, 600, 5000
_LEAST_CHANCE = np.float32(1e-5)  # of a level: neither the sample's neighbours nor the cohort can rule one out
_SUMMARIES = np.array([LEVELS, IS_METHYLATED, LEVELS * (1 - LEVELS)], np.float32)


@dataclass(frozen=True)
class Evidence:
    """Each is [row, site]."""

    features: Singles
    alone: Singles  # the log chance of each level, from the sample's other sites
    pooled: Singles  # the same from the cohort
    relatives: Singles  # the weighed counts of the relatives overall, and of those nearby


@dataclass(frozen=True)
class Sample:
    number: int
    non_conversion: float
    tie: float  # the chance that two strands share a level
    relatives: Relatives


def gather(
    sample: Sample, expected: Expected, counts: Singles, pooled: Pooled, pool: Pool, block: int, context_class: int
) -> tuple[Evidence, Singles]:
    """The evidence, and the others' depth around each site. `counts` are the sample's, as its table gives them."""
    units = pooled.units
    weighed = pool.weighed([sample.number, *sample.relatives.samples], block, context_class)
    others, kin = pooled.sums - moments(weighed[:, 0]), weighed[:, 1:]
    own = weigh(units.summed(expected.counts).copy(), pool.failure_odds[sample.number])
    np.maximum(others[1:], 0, out=others[1:])

    # The others' level: at the unit if they have reads there, and otherwise around it.
    around = [units.nearby(others[:2], length) for length in (_SHORT, _MIDDLE, _LONG)]
    regional = _shrunk(around[0], _shrunk(around[1], _shrunk(around[2], np.float32(0.3), 0.5), 2), 2)
    level = _shrunk(others[:2], regional, 1.5)
    variance = level * (1 - level) + np.float32(0.02)
    depth = around[0][1] / (1 + units.nearby(np.ones((1, len(units)), np.float32), _SHORT)[0]) + others[1]

    features = [_logit(level), _logit(regional), np.log1p(others[1]), np.log1p(around[0][1])]
    # How much more the others differ than their reads would by chance, here and nearby.
    excess = others[2] - others[0] * others[0] / np.maximum(others[1], 0.5)
    freedom = np.maximum(others[3] - 1, 0)
    spread = np.stack([excess - freedom * level * (1 - level), np.maximum(others[1] - 1, 0)])
    for sums in (spread, units.nearby(spread, _MIDDLE)):
        features.append(sums[0] / (sums[1] + 4))
    features += _departures(units, own, level, variance, regional)
    kin_features, kin_counts = _of_relatives(units, own, kin, sample.relatives.weights, level, variance)

    by_site = list(units.spread(np.array(features + kin_features)))
    site_level, strand = units.spread(level), np.maximum(pooled.counts - counts, 0)
    partner = units.of_partner(strand)
    by_site.append((strand[0] * partner[1] - partner[0] * strand[1]) / ((strand[1] + 2) * (partner[1] + 2)))

    # The pool's model expects its own rate of failed conversion.
    others[0] += (others[1] - others[0]) * np.float32(pool.non_conversion)
    np.clip(others[0], 0, others[1], out=others[0])
    from_cohort = softmax(pooled.log_chances + units.spread(log_likelihoods(others[:2], pool.non_conversion)))
    alone = expected.chances
    if len(units) < len(units.rows):
        reads = units.of_partner(expected.counts)
        likelihoods = softmax(log_likelihoods(reads, sample.non_conversion))
        by_site += [np.log1p(reads[1]), (reads[0] - reads[1] * site_level) / (reads[1] + 1)]
        alone, from_cohort = (_with_partner(each, likelihoods, sample.tie) for each in (alone, from_cohort))
    else:
        by_site += [np.zeros_like(site_level)] * 2
    for chances in (alone, from_cohort):
        mean, methylated, noise = _SUMMARIES @ chances
        by_site += [mean, _logit(mean), _logit(methylated), noise]
    by_site += [np.full_like(site_level, trait) for trait in sample.relatives.traits]
    logs = np.log(alone + _LEAST_CHANCE), np.log(from_cohort + _LEAST_CHANCE)
    return Evidence(np.array(by_site), *logs, units.spread(kin_counts)), units.spread(depth)


def _departures(units: Units, own: Singles, level: Singles, variance: Singles, regional: Singles) -> list[Singles]:
    """How the sample departs from the others at the units nearby."""
    residual, detail = own[0] - own[1] * level, level - regional
    terms = np.stack([residual, own[1] * variance, own[0], own[1] * level, residual * detail, own[1] * detail * detail])
    features = []
    for length in (_SHORT, _MIDDLE, _LONG):
        residuals, information, seen, foreseen, slopes, details = units.nearby(terms, length)
        features += [residuals / (information + 1), np.log((np.maximum(seen, 0) + 0.5) / (foreseen + 0.5))]
        features += [slopes / (details + 0.5), np.log1p(information)]
    return features


def _of_relatives(
    units: Units, own: Singles, kin: Singles, weights: Singles, level: Singles, variance: Singles
) -> tuple[list[Singles], Singles]:
    """How the relatives depart from the others: those nearest overall, and those most like the sample nearby."""
    residuals, information = kin[0] - kin[1] * level, kin[1] * variance
    # In log odds, for each relative.
    departures = (units.nearby(residuals, _MIDDLE) + residuals) / (units.nearby(information, _MIDDLE) + information + 2)
    own_residual, own_information = own[0] - own[1] * level, own[1] * variance
    gains = units.nearby(departures * (own_residual - departures * (own_information / 2)), _LONG)
    likeness = softmax(np.asarray((gains + np.log(weights)[:, None]) / 2))
    # Each relative is summed over the neighbours first, since their likeness rests on this unit's own reads.
    terms = kin[0], kin[1], units.nearby(residuals, _SHORT), units.nearby(information, _SHORT)
    features, counts = [], []
    for shares in (np.broadcast_to(weights[:, None] / weights.sum(), likeness.shape), likeness):
        scale = 1 / shares.max(axis=0)
        methylated, total, near, near_information = (np.einsum("ru,ru->u", term, shares) * scale for term in terms)
        features += [(methylated - total * level) / (total * variance + 0.5), near / (near_information + 1)]
        features += [np.log1p(total), np.einsum("ru,ru->u", departures, shares)]
        counts += [methylated, total]
    features.append(np.arcsinh((likeness * gains).sum(axis=0)))
    return features, np.array(counts)


def _with_partner(chances: Singles, likelihoods: Singles, tie: float) -> Singles:
    """Given the reads of the other strand, which may share the level."""
    tied = normalised(chances * likelihoods)
    return np.asarray(np.float32(tie) * tied + np.float32(1 - tie) * chances)


def _shrunk(counts: Singles, prior: Singles | np.float32, reads: float) -> Singles:
    return np.asarray(((counts[0] + reads * prior) / (counts[1] + reads)).clip(0, 1))


def _logit(chance: Singles) -> Singles:
    return np.asarray(np.log((chance + 0.002) / (1.002 - chance)))
