"""Fit the regional model by accelerated EM, on more and more of a sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from methstream.contexts import CG, CHG, CHH, NO_STRAND
from methstream.hmm.em import Fit, Iterate, Iteration, run_em
from methstream.hmm.kernel import KeyedSteps
from methstream.hmm.keys_ahead import KeysAhead
from methstream.hmm.model import Chain, Floats
from methstream.hmm.momentum import run_em_with_momentum
from methstream.impute.regional.allowances import Allowances
from methstream.impute.regional.duplicates import same_molecule_chance
from methstream.impute.regional.levels import MINUS_PATCH, TYPES, UNMETHYLATED_TYPE, mirror
from methstream.impute.regional.model import STATISTICS, WEIGHTS_SHAPE, RegionalModel, non_conversion_given
from methstream.impute.regional.sample import draw_sample, pilot_share, sample_size
from methstream.impute.regional.start import (
    FEWEST_WIDE_UNITS,
    TYPICAL_LENGTH,
    TYPICAL_NON_CONVERSION,
    TYPICAL_TIE,
    USUAL_MAX_NON_CONVERSION,
    as_weights,
    start_from,
)
from methstream.impute.regional.switching import Switching
from methstream.impute.regional.units import CLASS_OF, has_trinucleotides, unpack
from methstream.runtime import Runtime

# The priors, as counts: so few that they decide only what has almost no reads.
_START_SITES = 2  # drawn from the start, for each class and type
_CLASS_SITES = 20  # drawn from its class, for each context and type
_NON_CONVERSION_READS = 10
_TIE_PAIRS = 2

_STRAY_SHARE = 0.02  # small enough to leave levels almost as they were; see _with_strays
# With less than this at level zero, the non-conversion rate is a guess.
_FEWEST_ZERO_READS, _LEAST_ZERO_SHARE = 100, 0.01

# In log-likelihood: about what types of their own gain for CHG and CHH sites that are in truth all alike.
_GAIN_BY_CHANCE = 12
_PLAIN_GAIN = 120  # on a part of the sample, and more than the rest could take back
# The same for a mixture of levels, where those sites in truth all have level zero.
_MIXTURE_GAIN_BY_CHANCE = 3

_LEAST_MOLECULE_PRIOR = 0.002  # so that a clean library still loses its rare plain ones

_GROWTH = 4  # of the sample from stage to stage, so that the earlier ones hold a third as much as the last
_TOLERANCE_FOR_A_UNIT = 3e-5  # EM creeps on from here for many steps, and gains little
# By default a stage visits this many units at most, or a share of the chain's sites if that is more, so that the fit
# takes less time than the calling. Three stages share them, since each carries on the work of the one before.
_STAGE_VISITS, _SITES_TO_A_VISIT = 3_000_000, 9
# In fewer steps than this, momentum gets further than SQUAREM. In more it would go on for long, and trade failed
# conversion for faint levels where shallow reads hardly tell them apart.
_FEW_STEPS = 20

_SAME_CLASS = (CLASS_OF[:, None] == CLASS_OF).astype(float)
_BETWEEN_TYPES = ~np.eye(TYPES, dtype=bool)


class _Stop(NamedTuple):
    converged: bool
    on_budget: bool


def fit_regional(
    chain: Chain,
    tolerance: float | None,
    max_iter: int,
    runtime: Runtime,
    sample_sites: int | None = None,
    control_conversion: float | None = None,
    ahead: KeysAhead | None = None,
) -> Fit[RegionalModel]:
    """Fit on a chain in which some site has reads."""
    allowances = Allowances()
    first_share = pilot_share(chain, allowances.molecule_prior, runtime)
    allowances = allowances._replace(molecule_prior=max(first_share, _LEAST_MOLECULE_PRIOR))
    shards, unconverted_share = draw_sample(
        chain, sample_sites or sample_size(chain), allowances.molecule_prior, runtime
    )
    known = None if control_conversion is None else non_conversion_given(control_conversion, unconverted_share)
    start, max_non_conversion = start_from(shards[0], known)
    start = replace(
        start,
        allowances=allowances,
        unconverted_share=unconverted_share,
        control_conversion=control_conversion,
        needs_trinucleotides=bool(has_trinucleotides(chain)),
    )
    history: list[Iteration] = []
    stages = _stages(len(shards))
    visits = max(_STAGE_VISITS // (1 if len(stages) < 3 else 3), chain.site_count // _SITES_TO_A_VISIT)

    def converge(estimate: _Estimate, shards: Sequence[KeyedSteps]) -> tuple[Iterate[_Estimate], _Stop]:
        units = sum(len(shard.steps) for shard in shards)
        least_gain, most = tolerance, max_iter
        if least_gain is None:
            least_gain = _TOLERANCE_FOR_A_UNIT * units
            most = min(most, round(visits / units) - 1)  # the start takes one visit

        def record(current: Iterate[_Estimate]) -> None:
            history.append(Iteration(units, current.log_likelihood))

        evaluate = partial(_evaluated, shards, runtime)
        run = run_em_with_momentum if most < _FEW_STEPS else run_em
        current, converged = run(evaluate(estimate), evaluate, least_gain, most, record)
        return current, _Stop(converged, on_budget=not converged and most < max_iter)

    first_stage = partial(converge, _Estimate(start, start.weights, max_non_conversion), shards[:1])
    current, stop = ahead.beside(first_stage, start, runtime) if ahead else first_stage()
    for count in stages[1:]:
        current, stop = converge(current.m_step(), shards[:count])
    if start.classes != (CG,):
        uniform = replace(current.model, has_uniform_ch=True).maximised(current.statistics)
        if _costs_little(uniform, current, shards, runtime):
            current, stop = converge(uniform, shards)
            # The non-conversion rate takes a step to rise to the reads that the other levels had explained.
            zero = replace(uniform, has_zero_ch=True).maximised(current.statistics)
            zero = _evaluated(shards, runtime, zero).m_step()
            if current.log_likelihood - _evaluated(shards, runtime, zero).log_likelihood < _MIXTURE_GAIN_BY_CHANCE:
                current, stop = converge(zero, shards)
    model = current.m_step().model
    # Without strands, as in bins, unconverted molecules cannot be found.
    has_strands = bool((chain.read(0).sites.strand != NO_STRAND).any())
    model = replace(
        model,
        sees_non_conversion=has_strands and _sees_non_conversion(current),
        context_shares=_context_shares(current),
    )
    if model.sees_non_conversion and CHH in model.classes:
        same_molecule = same_molecule_chance(model, _usual_depth(shards[0]))
        model = replace(model, allowances=allowances._replace(same_molecule=same_molecule))
    return Fit(_with_strays(model), history, stop.converged, stop.on_budget)


def _costs_little(
    simpler: "_Estimate", current: "Iterate[_Estimate]", shards: Sequence[KeyedSteps], runtime: Runtime
) -> bool:
    """Whether the simpler model loses no more than chance would gain. One shard settles a plain case."""
    if len(shards) > _GROWTH:
        full, simple = runtime.map(partial(_evaluated, shards[:1], runtime), (current.model, simpler))
        if full.log_likelihood - simple.log_likelihood > _PLAIN_GAIN:
            return False
    return current.log_likelihood - _evaluated(shards, runtime, simpler).log_likelihood < _GAIN_BY_CHANCE


def _with_strays(model: RegionalModel) -> RegionalModel:
    """Let a few sites of each type follow the background. EM makes types purer than they are, and calls too sure."""
    background = (model.weights @ model.switching.shares)[..., None]
    return replace(model, weights=(1 - _STRAY_SHARE) * model.weights + _STRAY_SHARE * background)


def _usual_depth(shard: KeyedSteps) -> int:
    """The median of the CHH sites with two reads or more."""
    contexts, _, totals = unpack(shard.row_keys)
    depths = (totals.sum(axis=1) * (CLASS_OF[contexts] == CHH))[shard.steps.rows]
    return int(np.median(np.append(depths[depths >= 2], 2)))


def _context_shares(current: "Iterate[_Estimate]") -> Floats:
    sites = current.statistics.view(STATISTICS)[0]["draws"].sum(axis=(1, 2)) + 1
    return np.asarray(sites / (_SAME_CLASS @ sites))


def _sees_non_conversion(current: "Iterate[_Estimate]") -> bool:
    sums, estimate = current.statistics.view(STATISTICS)[0], current.model
    zero_share = sums["draws"][:, 0].sum() / sums["draws"].sum()
    enough = sums["zero_reads"].sum() >= _FEWEST_ZERO_READS and zero_share >= _LEAST_ZERO_SHARE
    rate = estimate.model.non_conversion
    # In a few amplicons, a high and even rate may as well be methylation.
    is_ambiguous = rate > USUAL_MAX_NON_CONVERSION and sums["draws"].sum() < FEWEST_WIDE_UNITS
    # CG alone shows neither unconverted molecules nor whether the faintest islands are methylated.
    has_ch = estimate.model.classes != (CG,)
    return bool(enough and has_ch and not is_ambiguous and rate < estimate.max_non_conversion)


def _stages(shard_count: int) -> list[int]:
    if shard_count == 1:
        return [1]
    return [*_stages(max(round(shard_count / _GROWTH), 1)), shard_count]


@dataclass(frozen=True)
class _Estimate:
    """A model on its way, with the prior that it is drawn to."""

    model: RegionalModel
    prior_weights: Floats
    max_non_conversion: float
    has_uniform_ch: bool = False  # all CHG and CHH sites share one mixture
    has_zero_ch: bool = False  # and that holds level zero alone, but for the prior

    def maximised(self, statistics: Floats) -> "_Estimate":
        sums = statistics.view(STATISTICS)[0]
        order = mirror(self.model.has_patches)
        zero_reads, prior_reads = sums["zero_reads"], _NON_CONVERSION_READS
        non_conversion = (zero_reads[0] + prior_reads * TYPICAL_NON_CONVERSION) / (zero_reads.sum() + prior_reads)
        pairs = sums["pairs"][..., order == np.arange(TYPES)].sum(axis=2)
        tied, apart = np.transpose([pairs[context_class == CLASS_OF].sum(axis=0) for context_class in (CG, CHG)])
        ties = (tied + _TIE_PAIRS * TYPICAL_TIE) / (tied + apart + _TIE_PAIRS)

        bases, borders = self.model.switching.expected_paths(sums["moves"])
        bases = (bases + bases[order]) / 2 + TYPICAL_LENGTH
        borders = (borders + borders[np.ix_(order, order)]) / 2
        borders = ((borders + borders.T) / 2 + 1 / TYPES) * _BETWEEN_TYPES
        return self._with(self._smoothed(sums["draws"].copy()), ties, non_conversion, bases, borders)

    def parameters(self) -> Floats:
        model, switching = self.model, self.model.switching
        odds = model.ties / (1 - model.ties)
        parts = model.weights.ravel(), odds, [model.non_conversion], switching.shares, switching.borders[_BETWEEN_TYPES]
        return np.log(np.concatenate(parts))

    def with_parameters(self, parameters: Floats) -> "_Estimate":
        ends = np.cumsum([self.model.weights.size, 2, 1, TYPES])
        values = np.exp(parameters.clip(-28, 20))  # from about the least weight, to odds whose chance stays under 1
        weights, odds, non_conversion, bases, between = np.split(values, ends)
        borders = np.zeros((TYPES, TYPES))
        borders[_BETWEEN_TYPES] = between
        borders = (borders + borders.T) / 2
        return self._with(weights.reshape(WEIGHTS_SHAPE), odds / (1 + odds), non_conversion[0], bases, borders)

    def _smoothed(self, draws: Floats) -> Floats:
        """Pool the draws that share a mixture, in place, and add the priors."""
        is_ch, prior = CLASS_OF != CG, _START_SITES * self.prior_weights
        if self.has_zero_ch:
            draws[is_ch, 1:] = 0
        if self.has_uniform_ch:
            draws[is_ch] = draws[is_ch].sum(axis=(0, 2), keepdims=True) + prior[is_ch].mean(axis=(0, 2), keepdims=True)
        elif self.model.has_patches:
            # Or a patch could become an ordinary type, methylated on both strands.
            quiet = np.ix_(is_ch, range(draws.shape[1]), [UNMETHYLATED_TYPE, MINUS_PATCH])
            draws[quiet] = draws[quiet].sum(axis=2, keepdims=True)
        class_draws = np.einsum("ab,blt->alt", _SAME_CLASS, draws)
        return draws + _CLASS_SITES * as_weights(class_draws + prior)

    def _with(self, draws: Floats, ties: Floats, non_conversion: float, bases: Floats, borders: Floats) -> "_Estimate":
        switching = Switching(bases / bases.sum(), borders / bases.sum())
        non_conversion = min(float(non_conversion), self.max_non_conversion)
        if self.model.control_conversion is not None:
            non_conversion = self.model.non_conversion
        weights = as_weights(draws)
        model = replace(self.model, weights=weights, ties=ties, non_conversion=non_conversion, switching=switching)
        return replace(self, model=model)


def _evaluated(shards: Sequence[KeyedSteps], runtime: Runtime, estimate: _Estimate) -> Iterate[_Estimate]:
    def expect(shard: KeyedSteps) -> tuple[Floats, float]:
        sums = shard.tables(estimate.model).expect(shard.steps)
        return estimate.model.statistics(shard.row_keys, sums.visits, shard.entry_keys, sums.moves), sums.log_likelihood

    results = runtime.map(expect, shards) if len(shards) > 1 else [expect(shards[0])]
    statistics, log_likelihoods = zip(*results, strict=True)
    return Iterate(estimate, np.sum(statistics, axis=0), sum(log_likelihoods))
