import itertools

import numpy as np
import pytest

from methstream.core import lib, pointer
from methstream.hmm.kernel import Steps, Tables, intern

STATES = [2, 3, 4, 5, 8]


def random_chain(seed, states, count, spread=3):
    rng = np.random.default_rng(seed)
    log_emissions = rng.normal(0, spread, (11, states))
    transitions = rng.dirichlet(np.full(states, 0.5), (5, states)) * 0.999 + 0.001 / states
    steps = Steps(rng.integers(11, size=count, dtype=np.uint32), rng.integers(5, size=count, dtype=np.uint32))
    return log_emissions, transitions, steps


def sums_by(indexes, values, size):
    sums = np.zeros((size, *values.shape[1:]))
    np.add.at(sums, indexes, values)
    return sums


@pytest.mark.parametrize(("states", "count"), [(2, 9), (3, 6), (4, 5), (6, 4), (8, 3)])
def test_equals_the_enumeration_of_every_path(states, count):
    log_emissions, transitions, steps = random_chain(1, states, count)
    before, after = np.random.default_rng(2).dirichlet(np.ones(states), 2)
    posterior, moves, likelihood = np.zeros((count, states)), np.zeros(transitions.shape), 0
    for path in map(np.array, itertools.product(range(states), repeat=count + 1)):
        taken = steps.entries, path[:-1], path[1:]
        weight = before[path[0]] * transitions[taken].prod() * np.exp(log_emissions[steps.rows, path[1:]].sum())
        likelihood += weight
        posterior[np.arange(count), path[1:]] += weight * after[path[-1]]
        np.add.at(moves, taken, weight * after[path[-1]])
    total = posterior[0].sum()

    tables = Tables(log_emissions, transitions)
    expected = tables.expect(steps, before, after)
    np.testing.assert_allclose(tables.decode(steps, before, after)[0][:, :states], posterior / total, atol=1e-6)
    np.testing.assert_allclose(expected.visits, sums_by(steps.rows, posterior / total, 11), atol=1e-5)
    np.testing.assert_allclose(expected.moves, moves / total, atol=1e-5)
    assert expected.log_likelihood == pytest.approx(np.log(likelihood), abs=1e-5)


@pytest.mark.parametrize("count", [1, 2, 7, 400, 401])
@pytest.mark.parametrize("states", STATES)
def test_equals_the_oracle(forward_backward, states, count):
    log_emissions, transitions, steps = random_chain(count, states, count, spread=30)
    posterior, moves, likelihood = forward_backward(np.exp(log_emissions[steps.rows]), transitions[steps.entries])
    tables = Tables(log_emissions, transitions)

    found, found_likelihood = tables.decode(steps, None, None)
    assert found_likelihood == pytest.approx(likelihood, abs=1e-6)
    np.testing.assert_allclose(found[:, :states], posterior, atol=1e-6)
    assert not found[:, states:].any()
    quick, quick_likelihood = tables.decode(steps, quick=True)
    np.testing.assert_allclose(quick, found, atol=2e-6)
    assert quick_likelihood == pytest.approx(likelihood, abs=1e-3)
    joint = np.multiply(*tables.messages(steps))[:, :states]
    np.testing.assert_allclose(joint / joint.sum(axis=1, keepdims=True), posterior, atol=1e-6)
    expected = tables.expect(steps)
    np.testing.assert_allclose(expected.visits, sums_by(steps.rows, posterior, 11), atol=1e-4)
    np.testing.assert_allclose(expected.moves, sums_by(steps.entries, moves, 5), atol=1e-4)
    assert expected.log_likelihood == pytest.approx(likelihood, abs=1e-3)


@pytest.mark.parametrize("states", STATES)
def test_portable_path_gives_the_same_bytes(states, on_both_paths):
    log_emissions, transitions, steps = random_chain(3, states, 40_001, spread=10)

    def results():
        tables = Tables(log_emissions, transitions)
        sums = tables.expect(steps)
        spans = [tables.span(steps, from_last=from_last).product for from_last in (False, True)]
        arrays = [tables.decode(steps)[0], *tables.messages(steps), sums.visits, sums.moves, *spans]
        arrays.append(tables.decode(steps, quick=True)[0])
        return [sums.log_likelihood, *(array.tobytes() for array in arrays)]

    portable, best = on_both_paths(results)
    assert portable == best


@pytest.mark.parametrize("states", STATES)
def test_emissions_are_scaled_as_by_the_librarys_exp(states):
    logs = -(10 ** np.random.default_rng(7).uniform(-9, 2.8, (1001, states)))
    logs[0, 0] = -np.inf
    emissions, scales = np.empty(logs.shape), np.empty(len(logs))
    assert lib.ms_hmm_scale_emissions(pointer(logs), *logs.shape, pointer(emissions), pointer(scales)) == 0
    assert (scales == logs.max(axis=1)).all()
    np.testing.assert_allclose(emissions, np.exp(logs - scales[:, None]), rtol=1e-15, atol=1e-300)


@pytest.mark.parametrize("states", STATES)
def test_sums_of_a_long_chain_match_its_posterior(states):
    log_emissions, transitions, steps = random_chain(4, states, 100_001)
    tables = Tables(log_emissions, transitions)
    posterior, sums = tables.decode(steps)[0][:, :states], tables.expect(steps)
    np.testing.assert_allclose(sums.visits, sums_by(steps.rows, posterior, 11), rtol=1e-4, atol=1e-2)
    np.testing.assert_allclose(sums.moves.sum(axis=1), sums_by(steps.entries, posterior, 5), rtol=1e-4)


@pytest.mark.parametrize("count", [4095, 4096, 9001, 9002, 9003])
@pytest.mark.parametrize(("states", "spread"), [(5, 3), (8, 0.1), (8, 3), (8, 100)])
def test_the_quick_posterior_of_a_long_chain_is_the_exact_one(states, spread, count):
    log_emissions, transitions, steps = random_chain(count, states, count, spread)
    transitions[:2] = np.eye(states)
    tables, ends = Tables(log_emissions, transitions), np.random.default_rng(2).dirichlet(np.ones(states), 2)
    (exact, likelihood), (quick, quick_likelihood) = (tables.decode(steps, *ends, quick=q) for q in (False, True))
    np.testing.assert_allclose(quick, exact, atol=5e-6)
    assert quick_likelihood == pytest.approx(likelihood, abs=2e-3)


def test_the_quick_posterior_drifts_little_over_a_long_stretch_without_reads():
    rates = np.random.default_rng(1).uniform(0, 1e-4, (3, 8, 8))
    transitions = rates + np.eye(8) * (1 - rates.sum(axis=2, keepdims=True))
    log_emissions = np.vstack([np.zeros(8), np.where(np.eye(8), 0, -5)])
    rows = np.repeat(np.uint32([1, 0, 8]), [20, 60_000, 20])
    tables, steps = Tables(log_emissions, transitions), Steps(rows, np.arange(len(rows), dtype=np.uint32) % 3)
    assert 0 < np.abs(tables.decode(steps, quick=True)[0] - tables.decode(steps)[0]).max() < 1e-4


@pytest.mark.parametrize("states", STATES)
@pytest.mark.parametrize("count", [200, 5000])
def test_data_that_the_model_rules_out_gives_finite_results(states, count):
    log_emissions = np.where(np.eye(states), 0, -1e5)
    steps = Steps(np.arange(count, dtype=np.uint32) % states, np.zeros(count, np.uint32))
    tables = Tables(log_emissions, np.eye(states)[None])
    for quick in (False, True):
        np.testing.assert_allclose(tables.decode(steps, quick=quick)[0][np.arange(count), steps.rows], 1, atol=1e-6)
    sums = tables.expect(steps)
    assert sums.moves.sum() == pytest.approx(count, rel=1e-4)
    assert np.isfinite(sums.log_likelihood)


@pytest.mark.parametrize("states", STATES)
@pytest.mark.parametrize(("count", "forgets"), [(0, False), (5, False), (2000, True)])
def test_spans_carry_messages_as_the_whole_product_does(states, count, forgets):
    log_emissions, transitions, steps = random_chain(5, states, count)
    product = np.eye(states)
    for row, entry in zip(steps.rows, steps.entries, strict=True):
        product = product @ transitions[entry] * np.exp(log_emissions[row])
        product /= product.max()
    tables, message = Tables(log_emissions, transitions), np.arange(1.0, states + 1)
    head, tail = tables.span(steps, from_last=False), tables.span(steps, from_last=True)
    assert head.forgets == tail.forgets == forgets
    for found, wanted in (head.product @ message, product @ message), (message @ tail.product, message @ product):
        np.testing.assert_allclose(found / found.sum(), wanted / wanted.sum(), rtol=1e-6)


@pytest.mark.parametrize(("row", "entry"), [(11, 0), (0, 5)])
def test_an_index_beyond_a_table_is_refused(row, entry):
    log_emissions, transitions, _ = random_chain(6, 2, 0)
    tables, steps = Tables(log_emissions, transitions), Steps(np.array([row], np.uint32), np.array([entry], np.uint32))
    with pytest.raises(RuntimeError):
        tables.decode(steps)
    with pytest.raises(RuntimeError):
        tables.span(steps, from_last=True)


@pytest.mark.parametrize("variety", [1, 50, 30_000])
def test_intern_numbers_keys_in_order_of_appearance(variety):
    rng = np.random.default_rng(8)
    keys = rng.choice(np.append(rng.integers(2**64, size=variety - 1, dtype=np.uint64), np.uint64(0)), 60_000)
    keys[:1000] = rng.integers(np.linspace(1, 300, 1000).astype(int))  # small keys start on a path of their own
    distinct, numbers = intern(keys)
    assert distinct.tolist() == list(dict.fromkeys(keys.tolist()))
    assert (distinct[numbers] == keys).all()
