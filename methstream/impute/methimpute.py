"""METHimpute's model (Taudt et al. 2018): binomial emissions, and transitions that fade to chance with distance."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CG, METHYLATED, STATUS_NAMES, UNMETHYLATED
from methstream.core import check, ffi, lib, pointer
from methstream.hmm.model import ChainBlock, Decoded, Floats, Keys
from methstream.impute.groups import GROUPS, ContextGroups, check_groups
from methstream.impute.options import UPDATES
from methstream.sites import Calls

_LEAST = 1e-9  # of any probability, as in the kernel; EM could never leave 0
_LOG_FACTORIALS = np.array([math.lgamma(count + 1) for count in range(lib.MS_METHIMPUTE_MAX_READS + 1)])
_STARTING_RATES = (0.01, 0.9)  # far apart, so that the states keep their order
_TIED_ROUNDS = 10  # of the constrained M-step, which has no closed form; the next M-step goes on from there
_FORGOTTEN_AFTER = 21  # decay lengths, by when memory is below _LEAST


@dataclass(frozen=True, eq=False)
class MethimputeModel:
    contexts: str
    update: str
    rates: Floats  # [group, state]: the chance that a read is methylated
    adjacent: Floats  # [group, next group, state, next state]: the transitions between adjacent sites
    decays: Floats  # [group, next group], in bases

    @classmethod
    def starting(cls, contexts: str, states: int, update: str, decays: Floats) -> Self:
        groups = len(GROUPS[contexts])
        sticky = np.where(np.eye(states), 0.9, 0.1 / (states - 1))
        rates = np.tile(np.linspace(*_STARTING_RATES, states), (groups, 1))
        return cls(contexts, update, rates, np.tile(sticky, (groups, groups, 1, 1)), decays)

    @property
    def groups(self) -> ContextGroups:
        return GROUPS[self.contexts]

    @property
    def states(self) -> int:
        return self.rates.shape[1]

    @property
    def state_names(self) -> tuple[str, ...]:
        return STATUS_NAMES[:3] if self.states == 3 else (STATUS_NAMES[UNMETHYLATED], STATUS_NAMES[METHYLATED])

    @property
    def conversion(self) -> float | None:
        return self._unmethylated_share(0)

    @property
    def over_conversion(self) -> float | None:
        """An upper bound, since methylated sites are not so in every cell."""
        return self._unmethylated_share(-1)

    def keys(self, block: ChainBlock) -> tuple[Keys, Keys]:
        row_keys, entry_keys = np.empty((2, len(block.sites)), np.uint64)
        contig, position, context = block.before
        of_context = self.groups.of_context
        before = ffi.new("ms_methimpute_neighbour *", (contig, position, of_context[context]))
        # Distances that give the same matrix share a key, or a sparse table would have an entry for each site.
        farthest = np.where(np.isinf(self.decays), 0, np.ceil(_FORGOTTEN_AFTER * self.decays.clip(max=1e15)))
        groups = pointer(of_context), len(self.groups), pointer(farthest.astype(np.uint64))
        keys = pointer(row_keys), pointer(entry_keys)
        check_groups(lib.ms_methimpute_keys(block.sites.as_struct(), *groups, before, *keys))
        return row_keys, entry_keys

    def log_emissions(self, row_keys: Keys) -> Floats:
        return self._log_binomial(*_unpack_rows(row_keys))

    def read_distribution(self, group: int, total: int) -> Floats:
        methylated = np.arange(total + 1)
        return np.exp(self._log_binomial(np.full(total + 1, group), methylated, total - methylated)).T

    def transitions(self, entry_keys: Keys) -> Floats:
        _, memory, chance = self._transition_terms(entry_keys)
        return (memory + chance).T.reshape(-1, self.states, self.states)

    def statistics(self, row_keys: Keys, visits: Floats, entry_keys: Keys, moves: Floats) -> Floats:
        """The expected reads of each state, and the expected moves that are due to memory and not to chance."""
        group, methylated, unmethylated = _unpack_rows(row_keys)
        reads = (in_state * part for in_state in visits.T for part in (methylated, unmethylated))
        pair, memory, chance = self._transition_terms(entry_keys)
        remembered = moves.reshape(-1, self.states**2).T * (memory / (memory + chance))
        sums = _sums_by(group, len(self.groups), reads), _sums_by(pair, self.decays.size, remembered)
        return np.concatenate(sums, axis=None)

    def maximised(self, statistics: Floats) -> Self:
        """What the data do not touch keeps its value."""
        reads = statistics[: 2 * self.rates.size].reshape(*self.rates.shape, 2)
        moves = statistics[2 * self.rates.size :].reshape(self.adjacent.shape)
        chances = np.stack([self.rates, 1 - self.rates], axis=-1)
        if self.update == "independent":
            return self._with(_shares(reads, chances)[..., 0], _shares(moves, self.adjacent))
        # An intermediate read is as if drawn from either outer state by the toss of a coin, which EM can solve.
        outer = chances[:, ::2]
        for _ in range(_TIED_ROUNDS):
            from_middle = reads[:, 1:2] * outer / outer.sum(axis=1, keepdims=True)
            outer = _shares(reads[:, ::2] + from_middle, outer)
        return self._with(outer[:, [0, 0, 1], 0], _shares(moves, self.adjacent))  # which sets the middle rate

    def parameters(self) -> Floats:
        """Square roots, on which scale a probability that is heading for 0 has little way left to go."""
        return np.sqrt(np.concatenate([self.rates, 1 - self.rates, self.adjacent], axis=None))

    def with_parameters(self, parameters: Floats) -> Self:
        rates, complements, adjacent = np.split(parameters**2 + _LEAST**2, [self.rates.size, 2 * self.rates.size])
        return self._with(
            (rates / (rates + complements)).reshape(self.rates.shape), adjacent.reshape(self.adjacent.shape)
        )

    def calls(self, decoded: Decoded) -> Calls:
        called = replace(decoded.sites, calls=Calls.empty(len(decoded.sites)))
        rates = self.rates[_unpack_rows(decoded.row_keys)[0]].astype(np.float32)
        sites = pointer(decoded.posterior), pointer(decoded.rows)
        check(lib.ms_methimpute_calls(*sites, pointer(rates), len(rates), self.states, called.as_struct()))
        assert called.calls
        return called.calls

    def as_json(self) -> dict[str, Any]:
        return {
            "contexts": self.contexts,
            "context_names": self.groups.names,
            "update": self.update,
            "rates": self.rates.tolist(),
            "adjacent": self.adjacent.tolist(),
            "decays": [[decay if decay < math.inf else "inf" for decay in row] for row in self.decays.tolist()],
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        arrays = (np.array(saved[name], np.float64) for name in ("rates", "adjacent", "decays"))
        model = cls(saved["contexts"], saved["update"], *arrays)
        groups, rates, adjacent = len(model.groups), model.rates, model.adjacent
        if model.update not in UPDATES or (model.update == "constrained" and rates.shape[1:] != (3,)):
            raise ValueError("the update does not suit the states")
        if rates.shape not in ((groups, 2), (groups, 3)) or not ((rates > 0) & (rates < 1)).all():
            raise ValueError("the rates are not probabilities for each context and state")
        if adjacent.shape != (groups, groups, model.states, model.states):
            raise ValueError("the transitions do not match the contexts and states")
        if not ((adjacent > 0).all() and np.allclose(adjacent.sum(axis=-1), 1)):
            raise ValueError("the transitions are not probabilities that sum to 1")
        if model.decays.shape != (groups, groups) or not (model.decays > 0).all():
            raise ValueError("the decays are not lengths for each pair of contexts")
        return model

    def _unmethylated_share(self, state: int) -> float | None:
        """In CG, unless the fit saw no read there."""
        rate = float(self.rates[CG, state])
        return None if math.isclose(rate, _STARTING_RATES[state]) else 1 - rate

    def _log_binomial(self, group: NDArray[Any], methylated: NDArray[Any], unmethylated: NDArray[Any]) -> Floats:
        ways = _LOG_FACTORIALS[methylated + unmethylated] - _LOG_FACTORIALS[methylated] - _LOG_FACTORIALS[unmethylated]
        hits, misses = np.log([self.rates.T, 1 - self.rates.T]).take(group, axis=2)
        return (ways + methylated * hits + unmethylated * misses).T

    def _transition_terms(self, entry_keys: Keys) -> tuple[NDArray[np.int64], Floats, Floats]:
        """Each entry's pair of groups, and the two terms of its matrix, [cell, entry]: memory and chance."""
        keys = entry_keys.view(np.int64)
        pair = np.maximum(keys >> lib.MS_METHIMPUTE_PAIR_SHIFT, 0)
        distance = keys & ((1 << lib.MS_METHIMPUTE_PAIR_SHIFT) - 1)
        memory = np.exp(distance / -self.decays.take(pair)) * (keys >= 0)
        adjacent = self.adjacent.reshape(self.decays.size, -1).T.take(pair, axis=1)
        return pair, memory * adjacent, (1 - memory) / self.states

    def _with(self, rates: Floats, adjacent: Floats) -> Self:
        rates, adjacent = rates.clip(_LEAST, 1 - _LEAST), np.maximum(adjacent, _LEAST)
        if self.update == "constrained":
            rates[:, 1] = (rates[:, 0] + rates[:, 2]) / 2
        return replace(self, rates=rates, adjacent=adjacent / adjacent.sum(axis=-1, keepdims=True))


def _unpack_rows(row_keys: Keys) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
    """Each key's group, methylated reads and unmethylated reads."""
    keys = row_keys.view(np.int64)
    methylated = keys >> 16 & 0xFFFF
    return keys >> 32, methylated, (keys & 0xFFFF) - methylated


def _sums_by(indexes: NDArray[Any], count: int, columns: Iterable[Floats]) -> Floats:
    """[index, column]."""
    return np.array([np.bincount(indexes, column, count) for column in columns], np.float64).T


def _shares(counts: Floats, fallback: Floats) -> Floats:
    counts = counts + _LEAST * fallback
    return counts / counts.sum(axis=-1, keepdims=True)
