"""p and q from the scores of the candidates, and from those that decoy labellings reach by the same search."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from methstream.hmm.model import Floats

_STEP = 0.01
_GRID = np.arange(0, 700, _STEP)
_TAIL_START = 7  # the lowest score from which the decoys' tail is taken for exponential
_TAIL_DECOYS = 30  # above this many decoys' scores, counting them is too coarse
# Were the t-test exact and the regions fixed, the tail's scale would be 1. The prior is wider, and worth a few decoys.
_PRIOR_SCALE, _PRIOR_DECOYS = 2, 4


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
    def from_decoys(cls, found: ScoreCounts, decoys: ScoreCounts, genomes: float) -> Self:
        """The decoys searched `genomes` times as many bins as the true groups did."""
        reached = decoys.at_least() + 1
        start = max(int(_TAIL_START / _STEP), int(np.argmax(reached <= _TAIL_DECOYS)))
        excess = _GRID[start:] - _GRID[start]
        # The predictive distribution of an exponential of unknown scale: the fewer the decoys, the heavier its tail.
        total = (decoys.counts[start:] * excess).sum() + _PRIOR_SCALE * _PRIOR_DECOYS
        tail = reached[start] * (1 + excess / total) ** -(reached[start] - 1 + _PRIOR_DECOYS)
        reached[start:] = np.maximum(tail, reached[start:] - 2)
        return cls._of(found, reached / genomes)

    @classmethod
    def from_theory(cls, found: ScoreCounts, tests: float) -> Self:
        """As Benjamini and Hochberg, for this many tests."""
        return cls._of(found, tests * np.exp(-_GRID))

    @classmethod
    def _of(cls, found: ScoreCounts, expected: Floats) -> Self:
        """`expected` is the number of regions that reach each score by chance."""
        rates = expected / np.maximum(found.at_least(), 1)
        p = expected / max(expected[0], 1e-300)
        return cls(p, np.maximum(np.minimum.accumulate(rates).clip(max=1), p))

    def p_and_q(self, scores: Floats) -> tuple[Floats, Floats]:
        cells = _cells(scores)
        return self.p[cells], self.q[cells]
