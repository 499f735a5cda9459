"""How the region type changes along the genome: a Markov process in continuous distance, alike in both directions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from methstream.hmm.model import Floats
from methstream.impute.regional.units import GAP_OF_BIN, RESTART_BIN

_LEAST_TRANSITION = 1e-9  # as in c/hmm/shapes.h


@dataclass(frozen=True, eq=False)
class Switching:
    shares: Floats  # [type], of the genome
    borders: Floats  # [from, to]: how often for each base the one type follows the other; symmetric, zero diagonal

    def is_valid(self) -> bool:
        shares, borders = self.shares, self.borders
        all_meet = (np.sign(borders) == 1 - np.eye(len(shares))).all()
        in_range = (shares > 1e-15).all() and (borders <= 1).all() and all_meet
        return bool(in_range and np.isclose(shares.sum(), 1) and np.allclose(borders, borders.T, atol=0))

    @cached_property
    def transitions(self) -> Floats:
        """[gap bin, from, to]."""
        _, right, left, decays = self._spectrum
        restart = np.tile(self.shares, (len(left), 1))
        return np.concatenate([(right * decays[:, None, :]) @ left, [restart]])

    def expected_paths(self, moves: Floats) -> tuple[Floats, Floats]:
        """From moves[gap bin, from, to], the bases spent in each type and the borders crossed inside those gaps.

        The integrals over a gap have a closed form in the eigenbasis of the rate matrix.
        """
        speeds, right, left, decays = self._spectrum
        used = np.flatnonzero(moves[1:RESTART_BIN].any(axis=(1, 2))) + 1
        gaps, decays = GAP_OF_BIN[used, None, None], decays[used]
        apart = np.maximum(np.abs(speeds[:, None] - speeds), 1e-30)
        integrals = np.maximum(decays[:, :, None], decays[:, None, :]) * -np.expm1(-apart * gaps) / apart
        ends = moves[used] / np.maximum(self.transitions[used], _LEAST_TRANSITION)
        in_eigenbasis = (right.T @ ends @ left.T * integrals).sum(axis=0)
        occupancy = np.maximum(left.T @ in_eigenbasis @ right.T, 0)
        return occupancy.diagonal(), occupancy * self.borders / self.shares[:, None]

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The rate matrix as right @ diag(speeds) @ left, and exp(speed * gap) for each gap bin."""
        roots = np.sqrt(self.shares)
        speeds, vectors = np.linalg.eigh((self.borders - np.diag(self.borders.sum(axis=1))) / np.outer(roots, roots))
        speeds = np.append(np.minimum(speeds[:-1], 0), 0)
        return speeds, vectors / roots[:, None], vectors.T * roots, np.exp(np.outer(GAP_OF_BIN, speeds))
