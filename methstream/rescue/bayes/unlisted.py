"""The chance that a read is from an unlisted copy: one that the reference lacks.

Such a copy shows in two ways: its reads may suit none of their places, and its family is deeper than the listed copies
explain. Only depth shows a copy that is just like a listed one, but libraries are uneven for other reasons too. So the
sample tells how far the two go together.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from methstream.core import lib
from methstream.hmm.model import Floats
from methstream.rescue.bayes.reads import EVIDENCE_WEIGHT, MultireadBatch

# The unlisted copies that a family may have. The first is for a family that is too shallow, as after a deletion.
_COPIES = np.array([0, 0, 1, 2, 3, 4, 6, 8, 11, 16, 23, 32, 45, 64], np.float32)
# Until the sample says more, one family in ten has some, and depth is known to within a fifth.
_PRIOR_FAMILIES = np.array([0.02, 0.88, *(0.1 * _COPIES[2:] ** -2.0 / (_COPIES[2:] ** -2.0).sum())])
_PRIOR_SPREAD = 0.2
_DEPTH_READS, _DEPTH_ITERATIONS = 2048, 20
_SHALLOWEST = 1e-3
_SURELY_SHALLOW, _UNDER_TWO_COPIES = 0.8, 1.5
# And one multiread in 50 suits none of its places, as does every read that depth puts down to an unlisted copy.
_PRIOR_ODDS = 0.02
_PRIOR_READS = 50
_PRIOR_EXCESS_READS = 100  # about those of one copy
# Where new copies are methylated like old ones, none of their reads is odd. So depth counts for this much regardless.
_LEAST_TRUST_IN_DEPTH = 0.25
_DIVERGED_SEEN = 0.5  # the share of a diverged copy's reads that their mismatches alone give away
_ITERATIONS = 100  # of EM; each is two small matrix products


class FamilyDepths(NamedTuple):
    """With m unlisted copies, a family's n places have (n + m) / n times the usual depth, with a lognormal error."""

    usual_starts: float
    families: NDArray[np.floating] = _PRIOR_FAMILIES  # the share of the reads for each of _COPIES
    spread: float = _PRIOR_SPREAD

    @classmethod
    def fitted(cls, reads: MultireadBatch, usual_starts: float) -> Self:
        model, depths = cls(usual_starts), reads.repeat_starts() / usual_starts
        chosen = np.flatnonzero(depths)[:_DEPTH_READS]
        depths, places = depths[chosen], _listed_copies(reads)[chosen]
        for _ in range(_DEPTH_ITERATIONS):
            posteriors, errors = model._posteriors(depths, places)
            families = posteriors.sum(axis=1) + _PRIOR_READS * _PRIOR_FAMILIES
            squares = (posteriors[1:] * errors**2).sum() + _PRIOR_READS * _PRIOR_SPREAD**2
            spread = math.sqrt(squares / families[1:].sum())
            model = cls(usual_starts, (families / families.sum()).astype(np.float32), spread)
        return model

    def excess(self, reads: MultireadBatch) -> Floats:
        """The expected m / n of each read."""
        places = _listed_copies(reads)
        posteriors, _ = self._posteriors(reads.repeat_starts() / self.usual_starts, places)
        excess: Floats = _COPIES @ posteriors / places
        return excess

    def have_one_copy(self, reads: MultireadBatch) -> NDArray[np.bool_]:
        """For each read, whether its places together are as deep as one copy, so that the sample lacks the others."""
        places, depths = _listed_copies(reads), reads.repeat_starts() / self.usual_starts
        is_too_shallow = self._posteriors(depths, places)[0][0] > _SURELY_SHALLOW
        return is_too_shallow & (depths > 0) & (depths * places < _UNDER_TWO_COPIES)

    def _posteriors(self, depths: NDArray[Any], places: NDArray[Any]) -> tuple[Floats, Floats]:
        """[copies, read], and for all but the first the error in the log of depth."""
        depths = depths.clip(min=_SHALLOWEST).astype(np.float32)  # for speed
        expected = np.log1p(_COPIES[1:, None] / places) + self.spread**2 / 2  # since deep families have more reads
        errors = np.minimum(np.log(depths), expected[-1]) - expected
        logs = np.maximum(-0.5 * (errors / self.spread) ** 2, lib.MS_BAYES_NEGLIGIBLE)
        too_shallow = depths * (depths < 1)  # any depth under the usual is as likely
        joint = np.vstack([too_shallow, np.exp(logs) / (self.spread * math.sqrt(2 * math.pi))])
        joint *= self.families[:, None]
        return joint / joint.sum(axis=0), errors


def _listed_copies(reads: MultireadBatch) -> NDArray[np.float32]:
    """A unique mate leaves a read one place, but its repeat has more."""
    return reads.sizes.clip(min=2).astype(np.float32)


class UnlistedCopies(NamedTuple):
    """The odds that a read suits none of its places are `odds` + `odds_per_excess` * its excess."""

    depths: FamilyDepths
    odds: float
    odds_per_excess: float
    kinds: NDArray[np.float32]  # the share of such reads that have each unlisted origin

    @classmethod
    def fitted(cls, sample: Sequence[MultireadBatch], usual_starts: float) -> Self:
        depths, known = FamilyDepths.fitted(sample[0], usual_starts), [reads.known() for reads in sample]
        excess = np.concatenate([*map(depths.excess, known)], dtype=np.float32)
        origins = np.asfortranarray(np.concatenate([reads.origins() for reads in known]), np.float32)  # for speed
        listed, by_kind = origins[:, 0], origins[:, 1:]
        prior_kinds = np.full(by_kind.shape[1], 1 / by_kind.shape[1], np.float32)
        odds, odds_per_excess, kinds = _PRIOR_ODDS, 1.0, prior_kinds
        for _ in range(_ITERATIONS):
            own_odds, unlisted = odds + odds_per_excess * excess, by_kind @ kinds
            inverse = 1 / (listed + own_odds * unlisted)
            kinds = kinds * (own_odds * inverse @ by_kind) + prior_kinds
            kinds /= kinds.sum()
            found, expected = unlisted * inverse, 1 / (1 + own_odds)
            odds = float((odds * found.sum() + _PRIOR_READS * _PRIOR_ODDS) / (expected.sum() + _PRIOR_READS))
            excess_reads = odds_per_excess * (found @ excess) + _PRIOR_EXCESS_READS
            odds_per_excess = float(excess_reads / (expected @ excess + _PRIOR_EXCESS_READS))
        return cls(depths, odds, odds_per_excess, kinds)

    def chance_listed(self, reads: MultireadBatch) -> Floats:
        origins, excess = reads.origins(), self.depths.excess(reads)
        odd = (self.odds + self.odds_per_excess * excess) * (origins[:, 1:] @ self.kinds)
        listed, unlisted = origins[:, 0] ** EVIDENCE_WEIGHT, odd**EVIDENCE_WEIGHT
        # A copy is as likely as not to be methylated like a listed one. Its reads are then not odd, unless diverged.
        hidden = 1 - _DIVERGED_SEEN * self.kinds[lib.MS_BAYES_PATTERNS :].sum()
        unseen = hidden * self.odds + max(self.odds_per_excess, _LEAST_TRUST_IN_DEPTH) * excess
        return listed / (listed + unlisted) / (1 + unseen)
