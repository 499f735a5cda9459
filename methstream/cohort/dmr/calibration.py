"""p and q from the scores of the candidates, and from those that decoy labellings reach by the same search."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from methstream.hmm.model import Floats

_STEP = 0.01
_GRID = np.arange(0, 700, _STEP)
_TAIL_START = 7  # the lowest score from which the decoys' tail is a fitted curve
_TAIL_DECOYS = 30  # the most scores that it is fitted to
_TAIL_POWER = 4  # replicates share an epiallele by chance far more often than an exponential tail allows
# Were the t-test exact and the regions fixed, the mean excess would be 1. The prior is wider, and worth a few decoys.
_PRIOR_EXCESS, _PRIOR_DECOYS = 4, 2
_PRIOR_WEAK = 5
_MAX_WEAK_EXCESS = 3  # beyond this they are taken for a change of the whole genome, which is no noise


def _cells(scores: Floats) -> NDArray[np.intp]:
    return np.minimum(scores / _STEP, len(_GRID) - 1).astype(np.intp)


class ScoreCounts:
    """A histogram of scores, so that memory does not grow with their number."""

    def __init__(self) -> None:
        self.counts = np.zeros(len(_GRID))

    def add(self, scores: Floats) -> None:
        np.add.at(self.counts, _cells(scores), 1)

    def at_least(self) -> Floats:
        return self.counts[::-1].cumsum()[::-1]


@dataclass(frozen=True)
class Calibration:
    p: Floats  # by cell of the grid
    q: Floats

    @classmethod
    def of(cls, found: ScoreCounts, decoys: ScoreCounts, tests: float, decoy_tests: float, labellings: int) -> Self:
        """p is the chance that a test reaches a score by the t-test or by the decoys, whichever is greater."""
        p = np.exp(-_GRID)
        if decoy_tests:
            # Labellings differ in how noisy they are, and a few decoys can all be quieter than the true one.
            margin = (1 + 1 / labellings) * _weak_excess(found, decoys, decoy_tests / tests)
            p = np.maximum(p, margin * _with_smooth_tail(decoys) / decoy_tests).clip(max=1)
        reached = np.maximum(found.at_least(), 1)
        q = np.minimum.accumulate(p * np.maximum(tests, reached) / reached)  # as Benjamini and Hochberg
        return cls(p, np.maximum(q, p).clip(max=1))

    def p_and_q(self, scores: Floats) -> tuple[Floats, Floats]:
        cells = _cells(scores)
        return self.p[cells], self.q[cells]


def _weak_excess(found: ScoreCounts, decoys: ScoreCounts, genomes: float) -> float:
    """Weak candidates are mostly noise, so if the true groups have more than a decoy, they have more noise too."""
    weak = _GRID < _TAIL_START
    ratio = (found.counts[weak].sum() + _PRIOR_WEAK) / (decoys.counts[weak].sum() / genomes + _PRIOR_WEAK)
    return float(np.clip(ratio, 1, _MAX_WEAK_EXCESS))


def _with_smooth_tail(decoys: ScoreCounts) -> Floats:
    """The decoys that reach each score, and one more. A Pareto tail goes on where they end."""
    reached = decoys.at_least() + 1
    start = max(int(_TAIL_START / _STEP), int(np.argmax(reached <= _TAIL_DECOYS)))
    excess, counts = _GRID[start:] - _GRID[start], decoys.counts[start:]
    mean_excess = ((counts * excess).sum() + _PRIOR_EXCESS * _PRIOR_DECOYS) / (counts.sum() + _PRIOR_DECOYS)
    tail = reached[start] * (1 + excess / (mean_excess * (_TAIL_POWER - 1))) ** -_TAIL_POWER
    reached[start:] = np.maximum(tail, reached[start:] - 1)
    return reached
