"""Baum-Welch in few passes.

The fit first converges on an evenly spread sample, held in memory. Each pass over the whole chain then measures how
the sample's sums differ from the chain's, and the fit converges again on the sample with that difference made good.
Its fixed point is that of EM on the whole chain, which takes over if a correction fails to gain.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from methstream.hmm import passes
from methstream.hmm.chains import sample
from methstream.hmm.kernel import Steps, Tables, intern
from methstream.hmm.model import NOWHERE, Adjustable, Block, Chain, Counts, Floats, Keys, Model, Trainable
from methstream.impute.options import StopRule
from methstream.runtime import Runtime

AnyModel = TypeVar("AnyModel", bound=Adjustable)
Trained = TypeVar("Trained", bound=Trainable)
Fitted = TypeVar("Fitted", covariant=True)

SAMPLE_SITES = 1 << 19
_PIECE_SITES = 1 << 16  # of the sample, for one thread
# Each piece has sums for every key of its tables, so past this many each gets tables of its own.
_MOST_SHARED_KEYS = 1 << 16
# Default tolerances, for each site with reads. Steps in memory are cheap, so a chain held there goes on longer.
_TOLERANCE_IN_MEMORY = 1e-8
_TOLERANCE = 1e-5
_FEWEST_LEAPS = 3
_CORRECTION_REACH = 16
_TRUSTED_FACTOR = 8  # by which one correction may change a sum
_UNSEEN_COUNT = 0.01  # holds a sum that the sample does not see at the whole chain's value


class Iteration(NamedTuple):
    sites: int  # fewer than the chain's while the fit is on a sample
    log_likelihood: float


@dataclass(frozen=True)
class Fit(Generic[Fitted]):
    model: Fitted
    history: Sequence[Iteration]
    converged: bool

    @property
    def log_likelihood(self) -> float:
        return self.history[-1].log_likelihood


@dataclass(frozen=True)
class Point(Generic[AnyModel]):
    """A model with its E-step."""

    model: AnyModel
    tally: Floats
    log_likelihood: float

    def stepped(self) -> AnyModel:
        return self.model.maximised(self.tally)


class InMemory:
    """Blocks whose keys are worked out once, for many E-steps."""

    def __init__(self, model: Model, blocks: Sequence[Block], runtime: Runtime) -> None:
        row_keys, entry_keys = (np.concatenate(column) for column in zip(*map(model.keys, blocks), strict=True))
        self.site_count = len(row_keys)
        self.covered_count = sum(int(np.count_nonzero(block.sites.total)) for block in blocks)
        cuts, start = [0], 0
        for block in blocks:
            if block.before == NOWHERE and start - cuts[-1] >= _PIECE_SITES:
                cuts.append(start)
            start += len(block.sites)
        self._parts = [_Part.of(row_keys, entry_keys, cuts[1:])]
        if len(self._parts[0].row_keys) + len(self._parts[0].entry_keys) > _MOST_SHARED_KEYS:
            self._parts = list(map(_Part.of, np.split(row_keys, cuts[1:]), np.split(entry_keys, cuts[1:])))
        self._runtime = runtime

    def expect(self, model: Trainable) -> tuple[Floats, float]:
        tallies, log_likelihoods = zip(*(part.expect(model, self._runtime) for part in self._parts), strict=True)
        return np.sum(tallies, axis=0), sum(log_likelihoods)


@dataclass(frozen=True)
class _Part:
    """Pieces of a chain that share their tables."""

    row_keys: Keys
    entry_keys: Keys
    pieces: list[Steps]

    @classmethod
    def of(cls, row_keys: Keys, entry_keys: Keys, cuts: Sequence[int] = ()) -> "_Part":
        (row_keys, rows), (entry_keys, entries) = intern(row_keys), intern(entry_keys)
        return cls(row_keys, entry_keys, list(map(Steps, np.split(rows, cuts), np.split(entries, cuts))))

    def expect(self, model: Trainable, runtime: Runtime) -> tuple[Floats, float]:
        tables = Tables(model.log_emissions(self.row_keys), model.transitions(self.entry_keys))
        sums = list(runtime.map(tables.expect, self.pieces))
        visits, moves = np.sum([one.visits for one in sums], axis=0), np.sum([one.moves for one in sums], axis=0)
        tally = model.tally(Counts(self.row_keys, visits, self.entry_keys, moves))
        return tally, sum(one.log_likelihood for one in sums)


def fit(
    model: Trained, chain: Chain, stop: StopRule, runtime: Runtime, sample_sites: int = SAMPLE_SITES
) -> Fit[Trained]:
    """Fit from `model` on a chain in which some site has reads."""
    held = InMemory(model, sample(chain, sample_sites, runtime), runtime)
    history: list[Iteration] = []

    def on_sample(model: Trained) -> Point[Trained]:
        return Point(model, *held.expect(model))

    def on_chain(model: Trained) -> Point[Trained]:
        return Point(model, *passes.expect(model, chain, runtime))

    def record(point: Point[Trained], sites: int = chain.site_count) -> None:
        history.append(Iteration(sites, point.log_likelihood))

    is_held = chain.site_count <= sample_sites
    default = (_TOLERANCE_IN_MEMORY if is_held else _TOLERANCE) * chain.covered_count
    tolerance = default if stop.tolerance is None else stop.tolerance
    if is_held:
        point, converged = climb(on_sample(model), on_sample, tolerance, stop.max_iter, record)
        return Fit(point.model, history, converged)

    warm = _TOLERANCE * max(held.covered_count, 1)
    point, _ = climb(on_sample(model), on_sample, warm, stop.max_iter, partial(record, sites=held.site_count))
    # Where EM was slow to converge on the sample, it will be again.
    leaps = max(len(history) // 3, _FEWEST_LEAPS)
    # Targeted sequencing can leave the sample too few reads to promise anything.
    can_promise = held.covered_count > sample_sites / 8
    # EM is slow to leave a probability of 0, so each kind of event is counted once more than the sample had it.
    point = on_chain(point.model.maximised(point.tally + (point.tally > 0)))
    for done in range(stop.max_iter):
        model, promised = _corrected(point, on_sample, leaps)
        if can_promise and abs(promised) * chain.covered_count / held.covered_count < tolerance:
            record(point)
            return Fit(model, history, True)
        following = on_chain(model)
        gain = following.log_likelihood - point.log_likelihood
        if not gain >= 0:  # the sample is no longer a guide
            point, converged = climb(point, on_chain, tolerance, stop.max_iter - done, record)
            return Fit(point.model, history, converged)
        record(point)
        point = following
        if gain < tolerance:
            break
    record(point)
    return Fit(point.model, history, gain < tolerance)


def climb(
    point: Point[AnyModel],
    evaluate: Callable[[AnyModel], Point[AnyModel]],
    tolerance: float,
    max_iter: int,
    record: Callable[[Point[AnyModel]], None],
) -> tuple[Point[AnyModel], bool]:
    """EM steps and leaps in turn, until a step and the leap after it together gain less than the tolerance."""
    record(point)
    earlier, reach = point, 2.0
    for iteration in range(max_iter):
        if iteration % 3 == 1:
            model, length = _leap(earlier.model, point.model, point.stepped(), reach)
            leapt = evaluate(model)
            kept = leapt.log_likelihood >= point.log_likelihood
            reach = max(reach, 3 * length) if kept else max(length / 3, 1)
            point = leapt if kept else evaluate(point.stepped())
        else:
            earlier, point = point if iteration % 3 == 0 else earlier, evaluate(point.stepped())
        record(point)
        if iteration % 3 == 2 and point.log_likelihood - earlier.log_likelihood < tolerance:
            return point, True
    return point, False


def _leap(first: AnyModel, second: AnyModel, third: AnyModel, reach: float) -> tuple[AnyModel, float]:
    """SQUAREM (Varadhan and Roland 2008): go on along the curve of two EM steps, for a length of at most `reach`."""
    start, middle, end = first.parameters(), second.parameters(), third.parameters()
    step, bend = middle - start, end - 2 * middle + start
    length = float(np.clip(np.sqrt((step**2).sum() / ((bend**2).sum() + 1e-300)), 1, reach))
    return third.with_parameters(start + 2 * length * step + length**2 * bend), length


def _corrected(
    whole: Point[AnyModel], on_sample: Callable[[AnyModel], Point[AnyModel]], leaps: int
) -> tuple[AnyModel, float]:
    """Where EM on the whole chain is heading, going by how the sample's sums change from `whole.model` on.

    Also the gain that this promises on as many sites as the sample has, from the curvature along the way.
    """
    start = on_sample(whole.model)
    weights = whole.tally / (start.tally + _UNSEEN_COUNT)

    def step(model: AnyModel) -> AnyModel:
        tally = (on_sample(model).tally + _UNSEEN_COUNT) * weights
        return model.maximised(tally.clip(whole.tally / _TRUSTED_FACTOR, whole.tally * _TRUSTED_FACTOR))

    model = whole.stepped()
    for _ in range(leaps):
        second = step(model)
        model = step(_leap(model, second, step(second), _CORRECTION_REACH)[0])
    halfway = on_sample(model.with_parameters((model.parameters() + whole.model.parameters()) / 2))
    return model, 2 * (2 * halfway.log_likelihood - start.log_likelihood - on_sample(model).log_likelihood)
