"""The mixtures, and what follows from comparing the places of a read."""

import numpy as np
import pytest

from methstream.core import lib
from methstream.rescue.bayes.molecules import MoleculeMixture
from methstream.rescue.bayes.reads import MultireadBatch, hidden_mixedness, whole_reads
from tests.rescue.bayes.conftest import places_of


def posteriors(odds, listed=1.0, **fields):
    """`odds` are as they stand after the discount."""
    places = places_of([np.power(odds, 1 / 0.85)], **fields)
    return np.exp(MultireadBatch(places).log_posteriors(np.array([listed])))


def test_places_within_odds_of_two_share_their_mean():
    assert posteriors([100, 51, 49]) == pytest.approx(np.array([75.5, 75.5, 49]) / 200)


def test_the_best_place_has_at_most_the_chance_that_the_read_is_from_a_listed_one():
    assert posteriors([99, 1], listed=0.8) == pytest.approx([0.792, 0.208])
    assert 0.5 < posteriors([99, 1], listed=0.1)[0] < 0.501


def test_a_read_with_one_place_is_there_only_if_it_is_from_a_listed_copy():
    assert posteriors([1], listed=0.3, mixedness=100) == pytest.approx([0.3])


def test_a_unique_mate_does_not_vouch_for_a_masked_place():
    assert posteriors([1], mixedness=lib.MS_BAYES_MASKED) < 0.01


@pytest.mark.parametrize(("depth", "support", "odds"), [(0, 0, 2), (20, 0, np.exp(10)), (0, -3, 2 * np.exp(3))])
def test_a_copy_without_unique_reads_may_be_like_the_one_that_has_them(depth, support, odds):
    places = places_of([np.exp([10, support])], support=[10, support], depth=[20, depth])
    places["score"][1] -= 1  # a worse sequence counts all the same
    first, second = MultireadBatch(places).log_posteriors(np.ones(1))
    assert first - second == pytest.approx(0.85 * (np.log(odds) + 1), abs=0.01)


def test_a_place_on_the_wrong_strand_lends_no_support_to_the_copy_with_fewer_unique_reads():
    places = places_of(np.exp([[-3, -9, -160, -160]]), support=[1, -5, 21, 22], depth=[8, 4, 8, 4])
    logs, _ = MultireadBatch(places).first_posteriors(0.9)
    assert logs[0] - logs[1] == pytest.approx(0.85 * 6, abs=0.01)


def test_first_posteriors_are_those_of_the_plain_formulas():
    generator = np.random.default_rng(1)
    places = places_of(np.exp(generator.normal(0, 2, (300, 3))), depth=generator.exponential(1, 900))
    places["support"] = generator.normal(0, 1, 900) * generator.choice([0, 1, 100], 900)
    logs, is_hopeful = MultireadBatch(places).first_posteriors(0.9)
    score, support, depth = (places[name].astype(float).reshape(-1, 3) for name in ("score", "support", "depth"))
    alike = 0.5 * np.exp(-2 * depth + support.clip(max=0))
    is_allowed = score - support >= (score - support).max(axis=1, keepdims=True) - 30
    best_support = support.max(axis=1, keepdims=True, where=is_allowed, initial=-np.inf)
    odds = (np.exp(score) * (1 - alike + alike * np.exp(best_support - support))) ** 0.85
    near = 2 * odds >= odds.max(axis=1, keepdims=True)
    expected = np.where(near, odds.mean(axis=1, where=near, keepdims=True), odds) / odds.sum(axis=1, keepdims=True)
    assert np.exp(logs) == pytest.approx(expected.ravel(), rel=1e-3)
    assert is_hopeful.tolist() == (expected.max(axis=1) >= 0.9).repeat(3).tolist()


def test_origins_are_those_of_the_plain_formulas(on_both_paths):
    generator = np.random.default_rng(2)
    places = places_of(np.exp(generator.normal(-300, 5, (300, 3))), depth=generator.exponential(1, 900))
    places["patterns"], places["diverged"] = generator.normal(0, 9, (900, 8)), generator.normal(0, 3, 900)
    origins, with_vectors = on_both_paths(MultireadBatch(places).origins)
    assert np.array_equal(origins, with_vectors)
    score, patterns, diverged, depth = (
        places[name].astype(float) for name in ("score", "patterns", "diverged", "depth")
    )
    same = np.exp(score[:, None] + patterns)
    listed = np.exp(score) + np.exp(-2 * depth) * same.mean(axis=1)
    expected = np.column_stack([listed, same, same * np.exp(diverged)[:, None]]).reshape(300, 3, -1).sum(axis=1)
    shares, expected_shares = (each / each.sum(axis=1, keepdims=True) for each in (origins, expected))
    assert shares == pytest.approx(expected_shares, rel=1e-3, abs=1e-20)


def test_only_the_mixedness_of_the_likely_places_lessens_the_lead():
    assert posteriors([1e9, 1], mixedness=[50, 0]) == pytest.approx([0.75, 0.25])
    assert posteriors([1e9, 1], mixedness=[0, 100]) == pytest.approx([1, 0], abs=1e-6)


@pytest.mark.parametrize(("odds", "best"), [(999, 0.99), (4, 0.8), (1, 0.5)])
def test_a_partly_methylated_place_keeps_only_the_lead_that_its_sequence_gives(odds, best):
    fields = {"blind": [np.log(odds) / 0.85, 0], "depth": 20}
    assert posteriors([99, 1], partialness=[100, 0], **fields)[0] == pytest.approx(best, abs=0.01)
    assert posteriors([99, 1], partialness=[0, 100], **fields)[0] == pytest.approx(0.99, abs=0.01)


@pytest.mark.parametrize(("mixedness", "depth", "expected"), [(0, 5, 0), (10, 5, 0.195), (60, 5, 1), (60, 0.5, 0)])
def test_mixed_copies_cast_doubt_on_the_rest_in_proportion(mixedness, depth, expected):
    sample = MultireadBatch(places_of(np.ones((1000, 2)), mixedness=mixedness, depth=depth))
    assert hidden_mixedness(sample.known_mixedness()) == pytest.approx(expected, abs=0.001)


@pytest.mark.parametrize(("depth", "best"), [(0, 0.75), (3, 0.875), (19, 0.975)])
def test_unique_reads_dispel_the_doubt_that_a_place_is_mixed(depth, best):
    reads = MultireadBatch(places_of([[1e12, 1]], depth=depth))
    assert np.exp(reads.log_posteriors(np.ones(1), 1)) == pytest.approx([best, 1 - best])


def test_a_minority_of_mixed_copies_keeps_reads_from_thinly_covered_places():
    is_mixed = np.random.default_rng(1).random(2000) < 0.15
    hidden = hidden_mixedness(is_mixed.astype(float))
    reads = MultireadBatch(places_of([[1e12, 1], [1e12, 1]], depth=[0.2, 0.2, 5, 5]))
    thin, _, covered, _ = np.exp(reads.log_posteriors(np.ones(2), hidden))
    assert thin < 0.9 < covered


def test_batches_hold_whole_reads_however_the_places_arrive():
    places = places_of(np.ones((20, 3)))
    for chunks in ([places], np.split(places, 60)):
        assert [len(batch.places) for batch in whole_reads(chunks, 16)] == [15] * 4


def test_the_weight_of_odd_molecules_is_fitted_for_each_type():
    types = np.eye(2)[np.arange(4000) % 2]
    log_likelihoods = np.full((4000, 10), -20.0)
    is_odd = (np.arange(4000) % 2 == 1) & (np.arange(4000) < 1200)
    log_likelihoods[np.arange(4000), np.where(is_odd, 2, 0)] = 0
    mixture = MoleculeMixture.fitted(log_likelihoods, types)
    assert mixture.weights[:, 2] == pytest.approx([0, 0.3], abs=0.002)
    # Three molecules in ten lie 0.6 from their region's level: a spread of 0.18.
    assert mixture.mixedness(np.array([0.6, 0.606])) == pytest.approx([0, (0.18 - 0.05) / 0.15], abs=0.01)
