import math
from dataclasses import replace

import numpy as np
import pytest

from methstream.contexts import TRINUCLEOTIDES
from methstream.errors import DataError
from methstream.hmm import passes
from methstream.impute.groups import GROUPS
from methstream.impute.imputation import impute
from methstream.impute.methimpute import MethimputeModel
from methstream.impute.method import method_class
from methstream.impute.options import ImputeOptions
from methstream.impute.outcome import Outcome
from methstream.impute.stored_chain import StoredChain
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.tables.reader import read_table


def random_model(contexts, states, decay):
    rng, groups = np.random.default_rng(states), len(GROUPS[contexts])
    rates = np.sort(rng.uniform(0.01, 0.95, (groups, states)))
    adjacent = rng.dirichlet(np.ones(states), (groups, groups, states)) * 0.2 + 0.8 * np.eye(states)
    return MethimputeModel(contexts, "independent", rates, adjacent, decay * rng.uniform(1, 2, (groups, groups)))


def by_the_paper(model, sites):
    """Equations 2 and 3 at each site, and the term of equation 3 that remembers."""
    emissions, transitions, remembered = [], [], []
    groups = model.groups.of_context[sites.context]
    for row, (methylated, total) in enumerate(zip(sites.methylated.tolist(), sites.total.tolist(), strict=True)):
        if total > 500:
            methylated, total = round(methylated * 500 / total), 500
        rates, pair = model.rates[groups[row]], (groups[row - 1], groups[row])
        emissions.append(float(math.comb(total, methylated)) * rates**methylated * (1 - rates) ** (total - methylated))
        linked = row and sites.contig[row] == sites.contig[row - 1]
        memory = math.exp(-(sites.position[row] - sites.position[row - 1] - 1) / model.decays[pair]) if linked else 0
        remembered.append(model.adjacent[pair] * memory)
        transitions.append(remembered[-1] + (1 - memory) / model.states)
    return np.array(emissions), np.array(transitions), np.array(remembered)


def called(method, sites, runtime, block_sites):
    likelihoods = []
    stored = StoredChain([sites], runtime, block_sites)
    return Sites.join(list(method.call(stored, runtime, likelihoods))).calls, sum(likelihoods)


@pytest.mark.parametrize("block_sites", [3, 150])
@pytest.mark.parametrize(
    ("name", "contexts", "states"), [("joint", "six", 2), ("joint", "three", 3), ("separate", "six", 3)]
)
def test_calls_equal_the_paper_s_equations(counts, forward_backward, runtime, name, contexts, states, block_sites):
    sites, model = counts(200), random_model(contexts, states, 30)
    sites.methylated[40], sites.total[40] = 33_333, 100_000
    sites.position[150:] += 2**33
    groups = model.groups.of_context[sites.context]
    posterior, likelihood = np.empty((len(sites), states)), 0
    for chain in [groups == group for group in range(6)] if name == "separate" else [groups >= 0]:
        posterior[chain], _, part = forward_backward(*by_the_paper(model, sites[chain])[:2])
        likelihood += part

    calls, found_likelihood = called(method_class(name)(model), sites, runtime, block_sites)
    np.testing.assert_allclose(calls.posterior_unmeth, posterior[:, 0], atol=1e-6)
    np.testing.assert_allclose(calls.posterior_meth, posterior[:, -1], atol=1e-6)
    np.testing.assert_allclose(calls.posterior_max, posterior.max(axis=1), atol=1e-6)
    np.testing.assert_allclose(calls.level, (posterior * model.rates[groups]).sum(axis=1), atol=1e-6)
    np.testing.assert_array_equal(calls.status, posterior.argmax(axis=1) * (4 - states))
    assert found_likelihood == pytest.approx(likelihood)


def test_memory_crosses_many_blocks_with_no_reads(counts, forward_backward):
    sites = counts(12_000, contigs=["chr1"], depth=20)
    sites.total[30:-30] = sites.methylated[30:-30] = 0
    sites.methylated[:30], sites.methylated[-30:] = sites.total[:30], 0
    model = MethimputeModel.starting("three", 2, "independent", np.full((3, 3), np.inf))
    model = replace(model, adjacent=np.tile([[1 - 1e-5, 1e-5], [3e-5, 1 - 3e-5]], (3, 3, 1, 1)))
    posterior = forward_backward(*by_the_paper(model, sites)[:2])[0]
    assert 0.3 < posterior[6000, 1] < 0.7
    for block_sites in 197, 2500, 65536:
        calls, _ = called(method_class("joint")(model), sites, Runtime(2), block_sites)
        np.testing.assert_allclose(calls.posterior_meth, posterior[:, 1], atol=1e-6)


def test_an_em_step_equals_equations_5_and_6(counts, forward_backward, runtime):
    sites, model = counts(400), random_model("three", 3, 10)
    emissions, transitions, remembered = by_the_paper(model, sites)
    posterior, moves, likelihood = forward_backward(emissions, transitions)
    tally, found_likelihood = passes.expect(model, StoredChain([sites], runtime, 33), runtime)
    stepped, groups = model.maximised(tally), sites.context_class

    assert found_likelihood == pytest.approx(likelihood)
    for group in range(3):
        own = groups == group
        rates = sites.methylated[own] @ posterior[own] / (sites.total[own] @ posterior[own])
        np.testing.assert_allclose(stepped.rates[group], rates, rtol=1e-5)
        for last in range(3):
            sums = (moves * remembered / transitions)[own & (np.roll(groups, 1) == last)].sum(axis=0)
            np.testing.assert_allclose(stepped.adjacent[last, group], sums / sums.sum(axis=1)[:, None], rtol=1e-5)


def test_the_constrained_update_is_the_best_with_the_middle_rate_tied():
    model = MethimputeModel.starting("three", 3, "constrained", np.ones((3, 3)))
    reads = np.array([[5.0, 900], [60, 90], [400, 70]])
    tally = np.concatenate([np.tile(reads, (3, 1, 1)), model.adjacent], axis=None)
    low, high = np.meshgrid(np.linspace(0.001, 0.02, 191), np.linspace(0.7, 0.95, 2501))
    fits = sum(m * np.log(p) + u * np.log1p(-p) for (m, u), p in zip(reads, (low, (low + high) / 2, high), strict=True))
    best = low.flat[fits.argmax()], high.flat[fits.argmax()]
    np.testing.assert_allclose(model.maximised(tally).rates[0], [best[0], np.mean(best), best[1]], atol=1e-4)


def test_six_contexts_are_the_paper_s():
    six = GROUPS["six"]
    found = {name: six.names[group] for name, group in zip(TRINUCLEOTIDES, six.of_context, strict=True) if group < 6}
    assert [found[name] for name in ("CGN", "CCG", "CAG", "CTG", "CAA", "CTA")] == [
        "CG",
        "CCG",
        "CWG",
        "CWG",
        "CAA",
        "CTA",
    ]
    assert {found[name] for name in ("CCA", "CAC", "CAT", "CCC", "CCT", "CTC", "CTT", "CCH")} == {"CCA|CHY"}


@pytest.mark.parametrize("method", ["joint", "separate"])
@pytest.mark.parametrize("decay", [None, 100])
def test_six_contexts_refuse_a_site_whose_bases_are_unknown(counts, method, decay):
    sites = counts(100)
    sites.context[50] = TRINUCLEOTIDES.index("CAH")
    with pytest.raises(DataError, match="add -T"):
        list(impute([sites], ImputeOptions(method, contexts="six", decay=decay), Runtime()))


@pytest.mark.parametrize(
    ("name", "options", "chains", "likelihood", "rates"),
    [
        ("joint-three", ImputeOptions("joint", decay=100), 1, -52408.30, (0.01113, 0.8593)),
        ("joint-six", ImputeOptions("joint", "six", decay=100), 1, -52274.56, (0.01113, 0.8593)),
        ("separate-three", ImputeOptions("separate", decay=math.inf), 3, -50331.63, (0.01125, 0.8575)),
        ("joint-3state", ImputeOptions("joint", "three", 3, "constrained", 100), 1, -50218.06, (0.008741, 0.8904)),
    ],
)
def test_agrees_with_methimpute(shared, name, options, chains, likelihood, rates):
    runtime, outcome = Runtime(), Outcome()
    table = read_table(shared / "arabidopsis/col0.thin35.CX.gz", runtime)
    calls = Sites.join(list(impute(table, options, runtime, outcome))).calls
    theirs = np.loadtxt(shared / f"arabidopsis/expected/{name}.tsv.gz", "f4,U1,f4", skiprows=1)
    same = (np.array(list("UIM"))[calls.status] == theirs["f1"]) & (abs(calls.level - theirs["f2"]) <= 0.005)
    assert same.mean() >= 0.999
    # METHimpute also fits the state of each chain's first site.
    assert outcome.log_likelihood == pytest.approx(likelihood - chains * math.log(options.states), abs=1)
    assert (1 - outcome.conversion_rate, 1 - outcome.over_conversion_rate) == pytest.approx(rates, rel=1e-3)
