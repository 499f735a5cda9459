"""The C forward-backward kernel, over numpy arrays."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from methstream.core import check, ffi, lib, pointer
from methstream.hmm.model import Floats, Keys, Model

MAX_STATES: int = lib.MS_HMM_MAX_STATES


def intern(keys: Keys) -> tuple[Keys, NDArray[np.uint32]]:
    """The distinct keys in order of appearance, and each key's index among them."""
    numbers, distinct = np.empty(len(keys), np.uint32), np.empty(len(keys), np.uint64)
    count = check(lib.ms_hmm_intern(pointer(keys), len(keys), pointer(numbers), pointer(distinct)))
    return distinct[:count].copy(), numbers


@dataclass(frozen=True, slots=True)
class Steps:
    """For each site, its row of the emission table and the entry of the transition table that leads into it."""

    rows: NDArray[np.uint32]
    entries: NDArray[np.uint32]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, sites: slice) -> "Steps":
        return Steps(self.rows[sites], self.entries[sites])


class Expectation(NamedTuple):
    visits: Floats  # [row, state]
    moves: Floats  # [entry, from, to]
    log_likelihood: float


class Span(NamedTuple):
    """How a message crosses some sites. If they `forget`, what comes out is the same whatever goes in."""

    product: Floats
    forgets: bool


class Tables:
    """A model's log emissions, [row, state], and its transitions, [entry, from, to].

    `before` is the forward message into the steps and `after` the backward message behind them; None is flat.
    """

    def __init__(self, log_emissions: Floats, transitions: Floats) -> None:
        self.states = log_emissions.shape[1]
        if transitions.shape[1:] != (self.states, self.states):
            raise ValueError("emissions and transitions differ in their number of states")
        logs = np.ascontiguousarray(log_emissions, np.float64)
        self._emissions, self._log_scales = np.empty(logs.shape), np.empty(len(logs))
        scaled = pointer(self._emissions), pointer(self._log_scales)
        check(lib.ms_hmm_scale_emissions(pointer(logs), *logs.shape, *scaled))
        self._transitions = np.ascontiguousarray(transitions, np.float64)
        sizes = len(log_emissions), len(transitions)
        self._table_fields = (self.states, *sizes, *scaled, pointer(self._transitions))  # the fields of ms_hmm_tables

    def decode(
        self, steps: Steps, before: Floats | None = None, after: Floats | None = None, *, quick: bool = False
    ) -> tuple[NDArray[np.float32], float]:
        """The posterior, [site, 8] with zeros in the unused states, and the log-likelihood.

        The `quick` one may be worked out in single precision.
        """
        task = lib.MS_HMM_QUICK_POSTERIOR if quick else lib.MS_HMM_POSTERIOR
        posterior, likelihood = np.empty((len(steps), MAX_STATES), np.float32), np.zeros(1)
        self._run(task, steps, before, after, posterior=posterior, log_likelihood=likelihood)
        return posterior, float(likelihood[0])

    def messages(self, steps: Steps) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Each site's forward message, with its emission, and backward message, without; laid out as the posterior."""
        forward, backward = np.empty((2, len(steps), MAX_STATES), np.float32)
        self._run(lib.MS_HMM_MESSAGES, steps, None, None, forward=forward, backward=backward)
        return forward, backward

    def expect(self, steps: Steps, before: Floats | None = None, after: Floats | None = None) -> Expectation:
        visits, moves = np.zeros(self._emissions.shape), np.zeros(self._transitions.shape)
        likelihood = np.zeros(1)
        self._run(lib.MS_HMM_EXPECT, steps, before, after, row_sums=visits, entry_sums=moves, log_likelihood=likelihood)
        return Expectation(visits, moves, float(likelihood[0]))

    def span(self, steps: Steps, *, from_last: bool) -> Span:
        product = np.empty((self.states, self.states))
        forgets = self._run(lib.MS_HMM_TAIL if from_last else lib.MS_HMM_HEAD, steps, None, None, product=product)
        return Span(product, bool(forgets))

    def _run(
        self, task: int, steps: Steps, before: Floats | None, after: Floats | None, **outputs: NDArray[Any]
    ) -> int:
        if len(steps.rows) != len(steps.entries):
            raise ValueError("rows and entries differ in length")
        ends = [[1.0] * self.states if message is None else message.tolist() for message in (before, after)]
        if any(len(end) != self.states for end in ends):
            raise ValueError("a message needs one value for each state")
        step_fields = len(steps), pointer(steps.rows), pointer(steps.entries)
        job = ffi.new("ms_hmm_job *", (task, self._table_fields, *step_fields, *ends))
        for name, array in outputs.items():
            setattr(job, name, pointer(array))
        return check(lib.ms_hmm_run(job))


class KeyedSteps(NamedTuple):
    """Steps with the distinct keys that they index, from which any model can make its tables."""

    row_keys: Keys
    entry_keys: Keys
    steps: Steps

    @classmethod
    def of(cls, row_keys: Keys, entry_keys: Keys) -> Self:
        """From each site's two keys."""
        row_keys, rows = intern(row_keys)
        entry_keys, entries = intern(entry_keys)
        return cls(row_keys, entry_keys, Steps(rows, entries))

    def tables(self, model: Model) -> Tables:
        return Tables(model.log_emissions(self.row_keys), model.transitions(self.entry_keys))
