"""A hidden Markov model of region types, reduced to what predicts the next read at a site from its counts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from methstream.core import lib
from methstream.hmm.kernel import Steps, Tables, intern
from methstream.hmm.model import Floats
from methstream.rescue.bayes.molecules import PATTERNS
from methstream.runtime import Runtime

# The levels that a site may have. The ends are about those that failed conversion and over-conversion leave.
LEVELS = np.array([0.004, 0.03, 0.15, 0.35, 0.55, 0.75, 0.9, 0.98])

# Where the fit starts: the typical level in CG, CHG and CHH of each type. Half of them suit animals too.
_FIRST_LEVELS = np.array(
    [
        [0.02, 0.10, 0.50, 0.90, 0.90, 0.90, 0.90, 0.90],
        [0.02, 0.02, 0.02, 0.02, 0.30, 0.60, 0.70, 0.80],
        [0.02, 0.02, 0.02, 0.02, 0.03, 0.05, 0.15, 0.40],
    ]
).repeat([1, 2, 2], axis=0)
_FIRST_LENGTH = 1000.0  # the order of a gene or a transposon
# Pseudocounts keep a type alive where the sample lacks it: this many sites at every level, and one region.
_PRIOR_SITES = 0.05
_ITERATIONS = 16  # of plain EM; a fixed number bounds the time, and the model need only predict the next read
_PIECE_SITES = 1 << 16  # an E-step holds the messages of this many sites, which take 2 MB
# No site speaks against a type by more than this, so one deep odd site, such as a variant, cannot end a region.
_LEAST_EMISSION = 1e-4
_PARTIAL_LEVELS = (0.5, 0.65)  # of a type's methylated CG sites
_FAINT_LEVELS = (0.05, 0.15)  # of all its CG sites; below these, failed conversion could give them

_DEPTHS = np.arange(lib.MS_BAYES_MAX_DEPTH + 1)[:, None]
_GAPS = np.arange(lib.MS_BAYES_RESTART + 1)[:, None]
# [methylated and unmethylated reads, level]
_BINOMIAL = ((LEVELS**_DEPTHS)[:, None] * (1 - LEVELS) ** _DEPTHS).reshape(-1, len(LEVELS))


@dataclass(frozen=True)
class RegionTypeModel:
    """A type lasts over d bases with chance exp(-d / length), and is otherwise drawn anew from `jump`."""

    mixtures: Floats  # [context, level, type]
    lengths: Floats
    jump: Floats

    @classmethod
    def fitted(cls, sites: Steps, runtime: Runtime) -> Self:
        mixtures = np.exp(-8 * np.abs(_FIRST_LEVELS[:, None] - LEVELS[:, None]))
        lengths = np.full(lib.MS_BAYES_STATES, _FIRST_LENGTH)
        model = cls(mixtures / mixtures.sum(axis=1, keepdims=True), lengths, lengths / lengths.sum())
        # A sample has few of the possible counts, and each iteration makes tables for those alone.
        rows, numbers = intern(sites.rows.astype(np.uint64))
        steps = Steps(numbers, sites.entries)
        pieces = [steps[first : first + _PIECE_SITES] for first in range(0, len(steps), _PIECE_SITES)]
        for _ in range(_ITERATIONS):
            likelihoods = model._likelihoods.reshape(-1, lib.MS_BAYES_STATES)[rows]
            sums = list(runtime.map(Tables(np.log(_as_emissions(likelihoods)), model._transitions).expect, pieces))
            shares = np.zeros(model._likelihoods.shape)
            shares.reshape(-1, lib.MS_BAYES_STATES)[rows] = sum(one.visits for one in sums) / likelihoods
            model = model._maximised(shares, sum(one.moves for one in sums))
        return model

    @property
    def cg_levels(self) -> Floats:
        return LEVELS @ self.mixtures[lib.MS_BAYES_CG]

    @property
    def partialness(self) -> Floats:
        """For each type: 0 if its CG sites are nearly all or nothing, up to 1 if they are partly methylated."""
        of_methylated = LEVELS**2 @ self.mixtures[lib.MS_BAYES_CG] / self.cg_levels
        return np.interp(of_methylated, _PARTIAL_LEVELS, (1, 0)) * np.interp(self.cg_levels, _FAINT_LEVELS, (0, 1))

    def scoring_tables(self) -> dict[str, Floats]:
        """The fields of ms_bayes_model and of its records."""
        levels = (_BINOMIAL * LEVELS) @ self.mixtures / self._likelihoods
        misread = np.array([lib.ms_bayes_misread(quality) for quality in range(lib.MS_BAYES_CALLS // 2)])
        if_unmethylated = np.column_stack([np.ones_like(misread), misread]).ravel()
        if_methylated = np.column_stack([misread, np.ones_like(misread)]).ravel()
        offset, slope = if_unmethylated[:, None], (if_methylated - if_unmethylated)[:, None]
        return {
            "emission": _as_emissions(self._likelihoods.reshape(-1, lib.MS_BAYES_STATES)),
            "level": levels.reshape(-1, lib.MS_BAYES_STATES),
            "stay": self._stay,
            "leave": 1 - self._stay,
            "jump": self.jump,
            "shares": self.jump * self.lengths / (self.jump @ self.lengths),
            "offset": offset,
            "slope": slope,
            "unseen": offset + slope * levels[:, :1],
            "pattern": np.log(offset + slope * PATTERNS.T[:, None]),
        }

    @cached_property
    def _likelihoods(self) -> Floats:
        """[context, counts, type]"""
        return _BINOMIAL @ self.mixtures

    @cached_property
    def _stay(self) -> Floats:
        return np.exp(-_GAPS / self.lengths) * (_GAPS < lib.MS_BAYES_RESTART)

    @cached_property
    def _jumps(self) -> Floats:
        """[gap, from, to]"""
        return (1 - self._stay)[:, :, None] * self.jump

    @cached_property
    def _transitions(self) -> Floats:
        return self._jumps + self._stay[:, :, None] * np.eye(lib.MS_BAYES_STATES)

    def _maximised(self, shares: Floats, moves: Any) -> Self:
        """`shares` are the visits to each of the likelihoods, divided by it."""
        # The first row has no reads: it says nothing of levels, and would only slow the fit.
        mixtures = self.mixtures * (_BINOMIAL[1:].T @ shares[:, 1:]) + _PRIOR_SITES
        moves = moves[:-1]
        jumps = np.divide(moves * self._jumps[:-1], self._transitions[:-1], np.zeros_like(moves), where=moves > 0)
        bases = (moves.sum(axis=2) * _GAPS[:-1]).sum(axis=0)
        lengths = (bases + _FIRST_LENGTH) / (jumps.sum(axis=(0, 2)) + 1)
        arrivals = jumps.sum(axis=(0, 1)) + 1
        return type(self)(mixtures / mixtures.sum(axis=1, keepdims=True), lengths, arrivals / arrivals.sum())


def _as_emissions(likelihoods: Floats) -> Floats:
    return np.maximum(likelihoods / likelihoods.max(axis=1, keepdims=True), _LEAST_EMISSION)
