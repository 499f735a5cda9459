"""On the weight of one of two known normal distributions, which overlap so much that EM is slow."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pytest

from methstream.hmm.em import Iterate
from methstream.hmm.momentum import run_em_with_momentum

VALUES = np.random.default_rng(1).normal(np.repeat([0, 0.4], [1400, 600]))
DENSITIES = np.exp(-((VALUES - [[0], [0.4]]) ** 2) / 2)
GRID = np.linspace(0.001, 0.999, 999)
BEST = GRID[np.log(np.column_stack([1 - GRID, GRID]) @ DENSITIES).sum(axis=1).argmax()]


class Mixture(NamedTuple):
    weight: float

    def maximised(self, statistics):
        return Mixture(statistics[0] / len(VALUES))

    def parameters(self):
        return np.log([self.weight / (1 - self.weight)])

    def with_parameters(self, parameters):
        return Mixture(1 / (1 + np.exp(-parameters[0])))


def evaluate(model):
    parts = np.array([[1 - model.weight], [model.weight]]) * DENSITIES
    return Iterate(model, np.array([(parts[1] / parts.sum(axis=0)).sum()]), np.log(parts.sum(axis=0)).sum())


def fitted(tolerance, max_iter, evaluate=evaluate):
    steps = []
    last, converged = run_em_with_momentum(evaluate(Mixture(0.9)), evaluate, tolerance, max_iter, steps.append)
    assert last is steps[-1]
    return steps, converged


def test_it_reaches_the_maximum_long_before_plain_em_does():
    steps, converged = fitted(1e-4, 200)
    assert converged and steps[-1].model.weight == pytest.approx(BEST, abs=0.003)
    plain = steps[0]
    for _ in range(2 * len(steps)):
        plain = evaluate(plain.m_step())
    assert plain.model.weight > BEST + 0.01


def test_a_step_that_overshoots_is_not_taken():
    tried = []
    steps, _ = fitted(1e-9, 200, lambda model: tried.append(model) or evaluate(model))
    assert len(tried) > len(steps)
    assert all(after.log_likelihood >= before.log_likelihood - 1e-9 for before, after in pairwise(steps))


@pytest.mark.parametrize("max_iter", [0, 1, 5])
def test_it_stops_unconverged_at_the_limit(max_iter):
    steps, converged = fitted(1e-4, max_iter)
    assert (len(steps), converged) == (max_iter + 1, False)
