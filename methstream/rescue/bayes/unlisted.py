"""The chance that a read is from a copy that the reference lacks.

Such a copy shows in two ways: its reads may suit none of their places, and its family has more reads than the listed
copies explain. Only the second shows a copy that is just like a listed one, and only the first can be trusted in a
library with uneven coverage. So the sample tells how far the first goes with the second.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from methstream.hmm.model import Floats
from methstream.rescue.bayes.reads import ALIKE_SHARE, EVIDENCE_WEIGHT, MultireadBatch

_EXTRA_COPIES = np.array([0, 1, 2, 3, 4, 6, 8, 11, 16, 23, 32, 45, 64])
# Until the sample says more, one family in ten has extra copies, and depth is known to within a fifth.
_PRIOR_FAMILIES = np.append(0.9, 0.1 * _EXTRA_COPIES[1:] ** -2.0 / (_EXTRA_COPIES[1:] ** -2.0).sum())
_PRIOR_SPREAD = 0.2
_DEPTH_READS = 2048  # are fitted to, at most
_DEPTH_ITERATIONS = 20
_LEAST_DEPTH = -3  # in spreads; a family that the sample has lost copies of should not widen them
# One multiread in 50 suits none of its places, and so does every read that depth puts down to an extra copy.
_PRIOR_ODDS = 0.02
_PRIOR_READS = 50
_PRIOR_EXTRA_READS = 100  # about those of one family, whose extra copy may be just like a listed one
_ITERATIONS = 100  # of EM; each is two small matrix products


class ExtraCopies(NamedTuple):
    """With m of them, a family's n places have (n + m) / n times the usual depth, give or take a lognormal error."""

    usual_starts: float
    families: Floats = _PRIOR_FAMILIES  # the share of the reads whose family has each number
    spread: float = _PRIOR_SPREAD

    @classmethod
    def fitted(cls, reads: MultireadBatch, usual_starts: float) -> Self:
        model, starts = cls(usual_starts), reads.repeat_starts()
        chosen = np.flatnonzero(starts > 0)[:_DEPTH_READS]
        starts, places = starts[chosen], reads.sizes[chosen]
        for _ in range(_DEPTH_ITERATIONS):
            posteriors, errors = model._posteriors(starts, places)
            families = posteriors.sum(axis=1) + _PRIOR_READS * _PRIOR_FAMILIES
            squares = (posteriors * errors**2).sum() + _PRIOR_READS * _PRIOR_SPREAD**2
            model = cls(usual_starts, families / families.sum(), np.sqrt(squares / families.sum()))
        return model

    def per_place(self, reads: MultireadBatch) -> Floats:
        """For each read, those expected of its family, divided by its places."""
        posteriors, _ = self._posteriors(reads.repeat_starts(), reads.sizes)
        return _EXTRA_COPIES @ posteriors / reads.sizes

    def _posteriors(self, starts: Floats, places: Floats) -> tuple[Floats, Floats]:
        """[extra copies, read], and the errors in the log of depth that they imply."""
        expected = np.log1p(_EXTRA_COPIES[:, None] / places)
        depths = np.log(np.maximum(starts / self.usual_starts, np.exp(_LEAST_DEPTH * self.spread)))
        errors = np.minimum(depths, expected[-1]) - expected
        logs = -0.5 * (errors / self.spread) ** 2
        joint = self.families[:, None] * np.exp(logs - logs.max(axis=0))
        return joint / joint.sum(axis=0), errors


class UnlistedCopies(NamedTuple):
    """The odds that a read suits none of its places are `odds` + `odds_per_extra` * its extra copies per place."""

    extra: ExtraCopies
    odds: float
    odds_per_extra: float
    kinds: NDArray[np.float32]  # the share of such reads that have each unlisted origin

    @classmethod
    def fitted(cls, sample: Sequence[MultireadBatch], usual_starts: float) -> Self:
        extra, known = ExtraCopies.fitted(sample[0], usual_starts), [reads.known() for reads in sample]
        per_place = np.concatenate([*map(extra.per_place, known)], dtype=np.float32)
        origins = np.asfortranarray(np.concatenate([reads.origins() for reads in known]), np.float32)  # for speed
        listed, by_kind = origins[:, 0], origins[:, 1:]
        prior_kinds = np.full(by_kind.shape[1], 1 / by_kind.shape[1], np.float32)
        odds, odds_per_extra, kinds = _PRIOR_ODDS, 1.0, prior_kinds
        for _ in range(_ITERATIONS):
            own_odds, unlisted = odds + odds_per_extra * per_place, by_kind @ kinds
            inverse = 1 / (listed + own_odds * unlisted)
            kinds = kinds * (own_odds * inverse @ by_kind) + prior_kinds
            kinds /= kinds.sum()
            found, expected = unlisted * inverse, 1 / (1 + own_odds)
            odds = float((odds * found.sum() + _PRIOR_READS * _PRIOR_ODDS) / (expected.sum() + _PRIOR_READS))
            extra_reads = odds_per_extra * (found @ per_place) + _PRIOR_EXTRA_READS
            odds_per_extra = float(extra_reads / (expected @ per_place + _PRIOR_EXTRA_READS))
        return cls(extra, odds, odds_per_extra, kinds)

    def chance_listed(self, reads: MultireadBatch) -> Floats:
        origins, odds = reads.origins(), self.odds + self.odds_per_extra * self.extra.per_place(reads)
        listed, unlisted = origins[:, 0] ** EVIDENCE_WEIGHT, (odds * (origins[:, 1:] @ self.kinds)) ** EVIDENCE_WEIGHT
        # A read of a copy that is just like a listed one suits that place, so the others stand in for it.
        return listed / (listed + unlisted) / (1 + ALIKE_SHARE * odds)
