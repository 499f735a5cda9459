"""Baum-Welch in few passes.

The fit first converges on an evenly spread sample, held in memory. Each pass over the whole chain then measures how
the sample's sums differ from the chain's, and the fit converges again on the sample with that difference made good.
Its fixed point is that of EM on the whole chain, which takes over if a correction fails to gain.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from methstream.hmm import passes
from methstream.hmm.chains import sample
from methstream.hmm.kernel import KeyedSteps
from methstream.hmm.model import NO_LOCUS, Adjustable, Chain, ChainBlock, Floats, Model, Trainable
from methstream.runtime import Runtime

AnyModel = TypeVar("AnyModel", bound=Adjustable)
Trained = TypeVar("Trained", bound=Trainable)
Fitted = TypeVar("Fitted", covariant=True)

SAMPLE_SITES = 1 << 19  # ample for a few hundred parameters, and its keys take 8 MB
_PIECE_SITES = 1 << 16  # of the sample, for one thread: as much work as a block of the chain
# Each piece has sums for every key of its tables, so past this many each gets tables of its own.
_MOST_SHARED_KEYS = 1 << 16
# Default tolerances, for each site with reads. Steps in memory are cheap, so a chain held there goes on longer.
_TOLERANCE_IN_MEMORY = 1e-8
_TOLERANCE = 1e-5
# A correction never checks the likelihood, so it takes a set number of SQUAREM cycles, with bounded steps.
_FEWEST_CORRECTION_CYCLES = 3
_LONGEST_CORRECTION_STEP = 16
_TRUSTED_FACTOR = 8  # by which one correction may change a sum, since the sample is a poor guide to rare events
_UNSEEN_COUNT = 0.01  # holds a sum that the sample does not see at the whole chain's value


class Iteration(NamedTuple):
    sites: int  # fewer than the chain's while the fit is on a sample
    log_likelihood: float


class Fit(NamedTuple, Generic[Fitted]):
    model: Fitted
    history: Sequence[Iteration]
    converged: bool
    on_budget: bool = False  # it stopped short of converging, at its own limit of work and not at the user's


class Iterate(NamedTuple, Generic[AnyModel]):
    """A model with its E-step."""

    model: AnyModel
    statistics: Floats
    log_likelihood: float

    def m_step(self) -> AnyModel:
        return self.model.maximised(self.statistics)


class CachedBlocks:
    """Blocks whose keys are worked out once, for many E-steps."""

    def __init__(self, model: Model, blocks: Sequence[ChainBlock], runtime: Runtime) -> None:
        row_keys, entry_keys = map(np.concatenate, zip(*map(model.keys, blocks), strict=True))
        self.site_count = len(row_keys)
        self.covered_count = sum(int(np.count_nonzero(block.sites.total)) for block in blocks)
        self._runtime = runtime
        cuts, start = [0], 0
        for block in blocks:
            if block.before == NO_LOCUS and start - cuts[-1] >= _PIECE_SITES:
                cuts.append(start)
            start += len(block.sites)
        pieces = [slice(*ends) for ends in pairwise([*cuts, self.site_count])]
        shared = KeyedSteps.of(row_keys, entry_keys)
        self._parts = [(shared, pieces)]  # each has the pieces that share their tables
        if len(shared.row_keys) + len(shared.entry_keys) > _MOST_SHARED_KEYS:
            self._parts = [(KeyedSteps.of(row_keys[piece], entry_keys[piece]), [slice(None)]) for piece in pieces]

    def expect(self, model: Trainable) -> tuple[Floats, float]:
        """The E-step: the model's statistics, and the log-likelihood."""
        statistics, log_likelihoods = [], []
        for keyed, pieces in self._parts:
            sums = list(self._runtime.map(keyed.tables(model).expect, [keyed.steps[piece] for piece in pieces]))
            visits = np.sum([piece.visits for piece in sums], axis=0)
            moves = np.sum([piece.moves for piece in sums], axis=0)
            statistics.append(model.statistics(keyed.row_keys, visits, keyed.entry_keys, moves))
            log_likelihoods.append(sum(piece.log_likelihood for piece in sums))
        return np.sum(statistics, axis=0), sum(log_likelihoods)


def fit(
    model: Trained,
    chain: Chain,
    tolerance: float | None,
    max_iter: int,
    runtime: Runtime,
    sample_sites: int = SAMPLE_SITES,
) -> Fit[Trained]:
    """Fit from `model` on a chain in which some site has reads. With no tolerance, it scales with the chain."""
    held = CachedBlocks(model, sample(chain, sample_sites, runtime), runtime)
    history: list[Iteration] = []

    def on_sample(model: Trained) -> Iterate[Trained]:
        return Iterate(model, *held.expect(model))

    def on_chain(model: Trained) -> Iterate[Trained]:
        return Iterate(model, *passes.expect(model, chain, runtime))

    def record(current: Iterate[Trained], sites: int = chain.site_count) -> None:
        history.append(Iteration(sites, current.log_likelihood))

    is_held = chain.site_count <= sample_sites
    if tolerance is None:
        tolerance = (_TOLERANCE_IN_MEMORY if is_held else _TOLERANCE) * chain.covered_count
    if is_held:
        current, converged = run_em(on_sample(model), on_sample, tolerance, max_iter, record)
        return Fit(current.model, history, converged)

    sample_tolerance = _TOLERANCE * max(held.covered_count, 1)
    record_on_sample = partial(record, sites=held.site_count)
    current, _ = run_em(on_sample(model), on_sample, sample_tolerance, max_iter, record_on_sample)
    # Where EM was slow to converge on the sample, it will be again.
    cycles = max(len(history) // 3, _FEWEST_CORRECTION_CYCLES)
    # Targeted sequencing can leave the sample too few reads to predict the gain.
    can_predict = held.covered_count > sample_sites / 8
    # EM is slow to leave a probability of 0, so each kind of event is counted once more than the sample had it.
    current = on_chain(current.model.maximised(current.statistics + (current.statistics > 0)))
    for done in range(max_iter):
        model, predicted = _corrected(current, on_sample, cycles)
        if can_predict and abs(predicted) * chain.covered_count / held.covered_count < tolerance:
            record(current)
            return Fit(model, history, True)
        following = on_chain(model)
        gain = following.log_likelihood - current.log_likelihood
        if not gain >= 0:  # the sample is no longer a guide
            current, converged = run_em(current, on_chain, tolerance, max_iter - done, record)
            return Fit(current.model, history, converged)
        record(current)
        current = following
        if gain < tolerance:
            break
    record(current)
    return Fit(current.model, history, gain < tolerance)


def run_em(
    current: Iterate[AnyModel],
    evaluate: Callable[[AnyModel], Iterate[AnyModel]],
    tolerance: float,
    max_iter: int,
    record: Callable[[Iterate[AnyModel]], None],
) -> tuple[Iterate[AnyModel], bool]:
    """Cycles of an EM step, a SQUAREM step and an EM step. Also whether a cycle gained less than the tolerance."""
    record(current)
    longest_step = 2.0  # cautious at first; it then triples on success, and falls to a third on failure
    for iteration in range(max_iter):
        phase = iteration % 3
        if phase == 0:
            cycle_start = current
        if phase == 1:
            model, length = _squarem_step(cycle_start.model, current.model, current.m_step(), longest_step)
            extrapolated = evaluate(model)
            if extrapolated.log_likelihood >= current.log_likelihood:
                current, longest_step = extrapolated, max(longest_step, 3 * length)
            else:
                current, longest_step = evaluate(current.m_step()), max(length / 3, 1)
        else:
            current = evaluate(current.m_step())
        record(current)
        if phase == 2 and current.log_likelihood - cycle_start.log_likelihood < tolerance:
            return current, True
    return current, False


def _squarem_step(first: AnyModel, second: AnyModel, third: AnyModel, longest: float) -> tuple[AnyModel, float]:
    """Extrapolate along the curve of two EM steps (Varadhan and Roland 2008). Also the length of the step."""
    start, middle, end = first.parameters(), second.parameters(), third.parameters()
    step, curvature = middle - start, end - 2 * middle + start
    length = np.sqrt((step**2).sum() / ((curvature**2).sum() + 1e-300))
    length = float(np.clip(length, 1, longest))  # a length of 1 gives the third model
    return third.with_parameters(start + 2 * length * step + length**2 * curvature), length


def _corrected(
    whole: Iterate[AnyModel], on_sample: Callable[[AnyModel], Iterate[AnyModel]], cycles: int
) -> tuple[AnyModel, float]:
    """Where EM on the whole chain is heading, going by how the sample's sums change from `whole.model` on.

    Also the gain that this predicts on as many sites as the sample has, from the curvature along the way.
    """
    start = on_sample(whole.model)
    weights = whole.statistics / (start.statistics + _UNSEEN_COUNT)

    def step(model: AnyModel) -> AnyModel:
        statistics = (on_sample(model).statistics + _UNSEEN_COUNT) * weights
        return model.maximised(statistics.clip(whole.statistics / _TRUSTED_FACTOR, whole.statistics * _TRUSTED_FACTOR))

    model = whole.m_step()
    for _ in range(cycles):
        second = step(model)
        extrapolated, _ = _squarem_step(model, second, step(second), _LONGEST_CORRECTION_STEP)
        model = step(extrapolated)
    halfway = on_sample(model.with_parameters((model.parameters() + whole.model.parameters()) / 2))
    above_chord = 2 * halfway.log_likelihood - start.log_likelihood - on_sample(model).log_likelihood
    return model, 2 * above_chord
