"""From a sample's calls alone to its calls in the cohort: it follows the network unless its reads disagree."""

from dataclasses import dataclass

import numpy as np

from methstream.cohort.calling.cohort import SampleBlock
from methstream.cohort.calling.levels import IS_METHYLATED, MOST_READS, normalised, rates_of
from methstream.cohort.calling.units import Singles, Units
from methstream.hmm.kernel import Steps, Tables
from methstream.hmm.model import Floats
from methstream.impute.regional.units import GAP_OF_BIN, gap_bins

# The mean lengths in bases of a stretch that follows the cohort, and of one that goes its own way.
_FOLLOWING, _APART = 200_000, 5_000
_STRAY = 0.01  # the chance that a lone site goes its own way
_MOLECULE = 100  # in bases, to either side of a site
_MOST_GAIN = 2  # in log-likelihood, that one molecule can show for or against following
# A sample's neighbouring sites share its molecules, so alone they foretell its reads better than they do its levels.
_FAVOUR = 3
_MOST_BORROWED = 5  # in reads of the sample's own: what any number of the others' can stand for
# Multireads lean to their family's level, so only a call that flatly contradicts the cohort speaks against following.
_LEAST_AGREEMENT = 0.1
_MULTIREADS_TO_A_READ = 4  # in showing that a sample goes its own way; no number of them counts as more than one
_LEAST_CHANCE = 1e-6


def _transitions() -> Floats:
    """[bin of gaps, from, to], where state 0 follows. The last bin restarts."""
    shares = np.array([_FOLLOWING, _APART]) / (_FOLLOWING + _APART)
    kept = np.append(np.exp(-GAP_OF_BIN * (1 / _FOLLOWING + 1 / _APART)), 0)[:, None, None]
    return np.asarray(kept * np.eye(2) + (1 - kept) * shares)


_TRANSITIONS = _transitions()


@dataclass(frozen=True)
class Borrowed:
    calls: Singles  # [level or chance of being methylated, site]
    variances: Floats  # of the levels, summed: alone, and in the cohort


def borrow(
    block: SampleBlock, together: Singles, calls_alone: Singles, multireads: Singles, non_conversion: float
) -> Borrowed:
    """`together` is the network's chance of each level, before the site's own reads."""
    alone = normalised(np.exp(block.evidence.alone))
    posteriors = [((1 - _STRAY) * together + _STRAY * alone) * block.likelihoods, alone * block.likelihoods]
    rates = rates_of(non_conversion)
    outputs = np.array([rates, IS_METHYLATED, rates * rates], np.float32)
    with_cohort, without = (outputs @ normalised(posterior) for posterior in posteriors)

    gains = np.log(posteriors[0].sum(axis=0) / posteriors[1].sum(axis=0))
    agreement = with_cohort[1] * calls_alone[1] + (1 - with_cohort[1]) * (1 - calls_alone[1])
    gains += (multireads > 0) * np.log(np.clip(agreement / _LEAST_AGREEMENT, _LEAST_CHANCE, 1))
    reads = block.reads + np.minimum(multireads / _MULTIREADS_TO_A_READ, 1)
    follows = block.units.spread(chance_of_following(block.units, *block.units.summed(np.stack([gains, reads]))))
    # The likelihoods leave out the reads beyond these, which would outweigh the cohort further.
    follows *= MOST_READS / np.maximum(block.reads, MOST_READS)

    # The default method knows more than these coarse levels do, of multireads, empty repeats and deep counts.
    # That is kept as far as the evidence is the sample's own.
    own_reads = block.reads + multireads + 1
    own_share = own_reads / (own_reads + np.minimum(block.others_depth, _MOST_BORROWED))
    odds = _odds(with_cohort[:2]) * (_odds(calls_alone) / _odds(without[:2])) ** own_share
    calls = calls_alone + follows * (odds / (1 + odds) - calls_alone)

    before, after = (each[2] - each[0] * each[0] for each in (without, with_cohort))
    return Borrowed(calls, np.array([before, before + follows * (after - before)]).sum(axis=1, dtype=float))


def chance_of_following(units: Units, gains: Singles, reads: Singles) -> Singles:
    """From what the cohort adds to the log-likelihood of each unit's reads."""
    gains = np.where(gains > 0, _FAVOUR * gains, gains)
    # One odd molecule shows at many sites, and must not pass for a region of the sample's own.
    terms = np.abs(gains) * np.stack([np.ones_like(reads), reads])
    size, weighed_reads = units.nearby(terms, _MOLECULE) + terms + _LEAST_CHANCE
    most = _MOST_GAIN * weighed_reads / size
    emissions = np.stack([gains * most / (most + size), np.zeros(len(units))], axis=1)
    steps = Steps(np.arange(len(units), dtype=np.uint32), gap_bins(units.gaps.astype(np.int64)).astype(np.uint32))
    return Tables(emissions, _TRANSITIONS).decode(steps)[0][:, 0]


def _odds(chance: Singles) -> Singles:
    return np.asarray((chance + _LEAST_CHANCE) / (np.maximum(1 - chance, 0) + _LEAST_CHANCE))
