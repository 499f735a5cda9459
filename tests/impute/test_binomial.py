import math

import numpy as np
import pytest

from methstream.contexts import METHYLATED, UNDEFINED, UNMETHYLATED
from methstream.impute.binomial import BinomialMethod, upper_tails
from methstream.impute.imputation import impute
from methstream.impute.method import FitInput
from methstream.impute.options import ImputeOptions
from methstream.impute.stored_chain import StoredChain
from methstream.runtime import Runtime
from methstream.simulate import Design, Simulation
from methstream.sites import Sites


def tail(methylated, total, rate):
    return sum(math.comb(total, k) * rate**k * (1 - rate) ** (total - k) for k in range(methylated, total + 1))


def test_tails_equal_the_sum_of_their_terms():
    counts = [(0, 3), (1, 3), (3, 3), (2, 40), (12, 600), (90, 600)]
    wanted = [tail(*pair, 0.01) for pair in counts]
    np.testing.assert_allclose(upper_tails(*np.transpose(counts), 0.01), wanted, rtol=1e-9)


def test_a_pile_up_is_tested_at_its_full_depth():
    tails = upper_tails(np.array([990, 1100, 100_000]), np.full(3, 100_000), 0.01)
    assert tails.tolist() == [pytest.approx(0.63, abs=0.01), pytest.approx(0.00091, rel=0.05), 0]


def test_a_mammals_partly_methylated_sites_are_not_taken_for_failed_conversion():
    counts = Simulation(Design(contigs=(300_000,), profile="mammal", unconverted_share=0)).counts()
    method, _ = BinomialMethod.fit(FitInput(StoredChain(counts, Runtime()), None, "x"), ImputeOptions(), Runtime())
    assert method.conversion_rate == pytest.approx(0.995, abs=0.002)


@pytest.mark.parametrize("block_sites", [5, 1000])
def test_calls_follow_the_test_and_the_vote(counts, runtime, block_sites):
    sites = counts(600, depth=2.2, mean_gap=20)
    tested = np.flatnonzero(sites.total >= 3)
    p_values = np.array([tail(int(sites.methylated[row]), int(sites.total[row]), 0.01) for row in tested])
    ranks = np.arange(1, len(tested) + 1)
    adjusted = np.sort(p_values) * len(tested) * (1 / ranks).sum() / ranks
    passed = p_values <= np.sort(p_values)[adjusted <= 0.05].max()
    statuses, levels = [], []
    for row in range(len(sites)):
        alike = sites.context_class == sites.context_class[row]
        near = alike & (sites.contig == sites.contig[row]) & (abs(sites.position - sites.position[row]) <= 200)
        votes = passed[tested == row] if row in tested else passed[near[tested]]
        statuses.append(UNDEFINED if not len(votes) else METHYLATED if votes.mean() > 0.5 else UNMETHYLATED)
        pooled = [row] if row in tested else [row, *tested[near[tested]]]
        pooled = pooled if sites.total[pooled].any() else alike
        levels.append(sites.methylated[pooled].sum() / sites.total[pooled].sum())
    assert set(statuses) == {UNDEFINED, METHYLATED, UNMETHYLATED}

    chain = StoredChain([sites], runtime, block_sites)
    method, _ = BinomialMethod.fit(FitInput(chain, 0.99, "the table"), ImputeOptions("binomial"), runtime)
    calls = Sites.join(list(method.call(chain, runtime, []))).calls
    assert calls.status.tolist() == statuses
    np.testing.assert_allclose(calls.level, levels, atol=1e-6)
    np.testing.assert_array_equal(np.isnan(calls.posterior_max), calls.status == UNDEFINED)


def statuses_of(sites, **options):
    options = ImputeOptions("binomial", conversion_rate=0.99, **options)
    return Sites.join(list(impute([sites], options, Runtime()))).calls.status.tolist()


@pytest.mark.parametrize(("tests", "status"), [(1, METHYLATED), (2, UNMETHYLATED)])
def test_the_false_discovery_rate_allows_for_dependent_tests(counts, tests, status):
    sites = counts(tests)
    sites.total[:], sites.methylated[:] = 20, 0
    sites.methylated[0] = 2
    assert 0.05 / 2 / 1.5 < tail(2, 20, 0.01) < 0.05 / 2  # Benjamini and Hochberg would pass it among two
    assert statuses_of(sites)[0] == status


def test_bins_vote_within_200_bases(counts):
    sites = counts(3, contigs=["chr1"])
    sites.position[:], sites.context[:] = [1, 201, 301], sites.context[0]
    sites.total[:] = sites.methylated[:] = [9, 0, 0]
    assert statuses_of(sites, bin_size=100) == [METHYLATED, METHYLATED, UNDEFINED]
