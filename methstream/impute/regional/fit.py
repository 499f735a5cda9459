"""Fit the regional model by accelerated EM, on more and more of a sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from methstream.contexts import CG, CHG
from methstream.hmm.em import Fit, Iterate, Iteration, run_em
from methstream.hmm.kernel import KeyedSteps
from methstream.hmm.model import Chain, Floats
from methstream.hmm.stop_rule import StopRule
from methstream.impute.regional.levels import MINUS_PATCH, TYPES, UNMETHYLATED_TYPE, mirror
from methstream.impute.regional.model import WEIGHTS_SHAPE, RegionalModel
from methstream.impute.regional.sample import SAMPLE_SITES, draw_sample
from methstream.impute.regional.start import TYPICAL_FLOOR, TYPICAL_LENGTH, TYPICAL_TIE, Start, as_weights, start_from
from methstream.impute.regional.switching import Switching
from methstream.impute.regional.units import CLASS_OF, RESTART_BIN
from methstream.runtime import Runtime

# The priors, as counts.
_START_SITES = 2  # drawn from the start, for each class and type
_CLASS_SITES = 50  # drawn from its class, for each context and type
_FLOOR_READS = 10
_TIE_PAIRS = 2

_STRAY_SHARE = 0.02
# With less than this at level zero, the floor is a guess.
_FEWEST_ZERO_READS, _LEAST_ZERO_SHARE = 100, 0.01

# In log-likelihood: about what types of their own gain for CHG and CHH sites that are in truth all alike.
_GAIN_BY_CHANCE = 12
# The same for a mixture of levels, where those sites in truth all lie on the floor.
_MIXTURE_GAIN_BY_CHANCE = 3

_GROWTH = 4
_TOLERANCE_FOR_A_UNIT = 3e-5
# By default a stage of the fit visits this many units at most, or half as many as the chain has sites if that is more.
_STAGE_VISITS = 4_000_000

_STATISTICS = np.dtype(
    [
        ("draws", float, WEIGHTS_SHAPE),
        ("zero_reads", float, 2),
        ("pairs", float, (len(CLASS_OF), 2, TYPES)),
        ("moves", float, (RESTART_BIN + 1, TYPES, TYPES)),
    ]
)
_SAME_CLASS = (CLASS_OF[:, None] == CLASS_OF).astype(float)
_BETWEEN_TYPES = ~np.eye(TYPES, dtype=bool)


def fit_regional(
    chain: Chain, stop: StopRule, runtime: Runtime, sample_sites: int = SAMPLE_SITES
) -> Fit[RegionalModel]:
    """Fit on a chain in which some site has reads."""
    shards = draw_sample(chain, sample_sites, runtime)
    start = start_from(shards[0])
    history: list[Iteration] = []

    def converge(candidate: _Candidate, shards: Sequence[KeyedSteps]) -> tuple[Iterate[_Candidate], bool]:
        units = sum(len(shard.steps) for shard in shards)
        tolerance, most = stop.tolerance, stop.max_iter
        if tolerance is None:
            tolerance = _TOLERANCE_FOR_A_UNIT * units
            most = min(most, max(_STAGE_VISITS, chain.site_count // 2) // units)

        def record(point: Iterate[_Candidate]) -> None:
            history.append(Iteration(units, point.log_likelihood))

        evaluate = partial(_evaluated, shards, runtime)
        point, converged = run_em(evaluate(candidate), evaluate, tolerance, most, record)
        return point, converged or most < stop.max_iter

    candidate = _Candidate(start.model, start)
    for count in _stages(len(shards)):
        point, converged = converge(candidate, shards[:count])
        candidate = point.m_step()
    if start.model.classes != (CG,):
        even = replace(candidate, has_even_ch=True).maximised(point.statistics)
        if point.log_likelihood - _evaluated(shards, runtime, even).log_likelihood < _GAIN_BY_CHANCE:
            point, converged = converge(even, shards)
            # The floor takes a step to rise to the reads that the other levels had explained.
            bare = _evaluated(shards, runtime, replace(even, has_bare_ch=True).maximised(point.statistics)).m_step()
            if point.log_likelihood - _evaluated(shards, runtime, bare).log_likelihood < _MIXTURE_GAIN_BY_CHANCE:
                point, converged = converge(bare, shards)
    return Fit(replace(_with_strays(point.model.model), floor_is_seen=_sees_floor(point)), history, converged)


def _with_strays(model: RegionalModel) -> RegionalModel:
    """Let a few sites of each type follow the background. EM makes types purer than they are, and calls too sure."""
    background = (model.weights @ model.switching.shares)[..., None]
    return replace(model, weights=(1 - _STRAY_SHARE) * model.weights + _STRAY_SHARE * background)


def _sees_floor(point: "Iterate[_Candidate]") -> bool:
    sums, candidate = point.statistics.view(_STATISTICS)[0], point.model
    zero_share = sums["draws"][:, 0].sum() / sums["draws"].sum()
    enough = sums["zero_reads"].sum() >= _FEWEST_ZERO_READS and zero_share >= _LEAST_ZERO_SHARE
    return bool(enough and candidate.model.floor < candidate.start.highest_floor)


def _stages(shard_count: int) -> list[int]:
    return [1] if shard_count == 1 else [*_stages(max(round(shard_count / _GROWTH), 1)), shard_count]


@dataclass(frozen=True)
class _Candidate:
    """A model on its way, with the prior that it is drawn to."""

    model: RegionalModel
    start: Start
    has_even_ch: bool = False  # all CHG and CHH sites share one mixture
    has_bare_ch: bool = False  # and that holds level zero alone, but for the prior

    def maximised(self, statistics: Floats) -> "_Candidate":
        sums = statistics.view(_STATISTICS)[0]
        order = mirror(self.model.has_patches)
        floor = (sums["zero_reads"][0] + _FLOOR_READS * TYPICAL_FLOOR) / (sums["zero_reads"].sum() + _FLOOR_READS)
        pairs = sums["pairs"][..., order == np.arange(TYPES)].sum(axis=2)
        tied, apart = np.transpose([pairs[context_class == CLASS_OF].sum(axis=0) for context_class in (CG, CHG)])
        ties = (tied + _TIE_PAIRS * TYPICAL_TIE) / (tied + apart + _TIE_PAIRS)

        bases, borders = self.model.switching.expected_paths(sums["moves"])
        bases = (bases + bases[order]) / 2 + TYPICAL_LENGTH
        borders = (borders + borders[np.ix_(order, order)]) / 2
        borders = ((borders + borders.T) / 2 + 1 / TYPES) * _BETWEEN_TYPES
        return self._with(self._smoothed(sums["draws"].copy()), ties, floor, bases, borders)

    def parameters(self) -> Floats:
        model, switching = self.model, self.model.switching
        odds = model.ties / (1 - model.ties)
        parts = model.weights.ravel(), odds, [model.floor], switching.shares, switching.borders[_BETWEEN_TYPES]
        return np.log(np.concatenate(parts))

    def with_parameters(self, parameters: Floats) -> "_Candidate":
        ends = np.cumsum([self.model.weights.size, 2, 1, TYPES])
        weights, odds, floor, bases, between = np.split(np.exp(parameters.clip(-28, 20)), ends)
        borders = np.zeros((TYPES, TYPES))
        borders[_BETWEEN_TYPES] = between
        return self._with(weights.reshape(WEIGHTS_SHAPE), odds / (1 + odds), floor[0], bases, (borders + borders.T) / 2)

    def _smoothed(self, draws: Floats) -> Floats:
        """Pool the draws that share a mixture, in place, and add the priors."""
        is_ch, prior = CLASS_OF != CG, _START_SITES * self.start.model.weights
        if self.has_bare_ch:
            draws[is_ch, 1:] = 0
        if self.has_even_ch:
            draws[is_ch] = draws[is_ch].sum(axis=(0, 2), keepdims=True) + prior[is_ch].mean(axis=(0, 2), keepdims=True)
        elif self.model.has_patches:
            # Or a patch could become an ordinary type, methylated on both strands.
            quiet = np.ix_(is_ch, range(draws.shape[1]), [UNMETHYLATED_TYPE, MINUS_PATCH])
            draws[quiet] = draws[quiet].sum(axis=2, keepdims=True)
        return draws + _CLASS_SITES * as_weights(np.einsum("ab,blt->alt", _SAME_CLASS, draws) + prior)

    def _with(self, draws: Floats, ties: Floats, floor: float, bases: Floats, borders: Floats) -> "_Candidate":
        switching = Switching(bases / bases.sum(), borders / bases.sum())
        floor = min(float(floor), self.start.highest_floor)
        model = replace(self.model, weights=as_weights(draws), ties=ties, floor=floor, switching=switching)
        return replace(self, model=model)


def _evaluated(shards: Sequence[KeyedSteps], runtime: Runtime, candidate: _Candidate) -> Iterate[_Candidate]:
    statistics, log_likelihoods = zip(*runtime.map(partial(_expect, candidate.model), shards), strict=True)
    return Iterate(candidate, np.sum(statistics, axis=0), sum(log_likelihoods))


def _expect(model: RegionalModel, shard: KeyedSteps) -> tuple[Floats, float]:
    sums = shard.tables(model).expect(shard.steps)
    moves = np.zeros(_STATISTICS["moves"].shape)
    moves[shard.entry_keys] = sums.moves
    return np.concatenate([*model.level_counts(shard.row_keys, sums.visits), moves], axis=None), sums.log_likelihood
