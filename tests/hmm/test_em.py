import numpy as np
import pytest

from methstream.hmm import em, passes
from methstream.hmm.model import ChainBlock
from methstream.impute.methimpute import MethimputeModel
from methstream.impute.stored_chain import StoredChain
from methstream.runtime import Runtime

START = MethimputeModel.starting("three", 2, "independent", np.full((3, 3), 300.0))


def plain_em(stored):
    """The model at which Baum-Welch over the whole chain stops gaining, its log-likelihood, and the passes taken."""
    model, likelihoods = START, [-np.inf]
    while len(likelihoods) < 3 or likelihoods[-1] - likelihoods[-2] > 0.01:
        tally, likelihood = passes.expect(model, stored, Runtime())
        model, likelihoods = model.maximised(tally), [*likelihoods, likelihood]
    return model, likelihoods[-1], len(likelihoods) - 1


@pytest.mark.parametrize("sample_sites", [4096, 60_000])
def test_is_as_good_as_plain_em_in_fewer_passes(counts, sample_sites):
    stored = StoredChain([counts(60_000, depth=2)], Runtime(), 4096)
    model, likelihood, plain_passes = plain_em(stored)
    fit = em.fit(START, stored, None, 500, Runtime(), sample_sites)
    assert fit.converged
    assert passes.expect(fit.model, stored, Runtime())[1] > 1.0001 * likelihood
    np.testing.assert_allclose(fit.model.rates, model.rates, rtol=0.01)
    np.testing.assert_allclose(fit.model.rates, [[0.01, 0.85], [0.01, 0.6], [0.01, 0.3]], rtol=0.2)
    assert sum(step.sites == stored.site_count for step in fit.history) < plain_passes


def test_recovers_from_a_sample_that_has_no_reads(counts):
    sites = counts(20_000)
    unread = (np.arange(len(sites)) + 100) % 5000 < 2600
    sites.total[unread] = sites.methylated[unread] = 0
    stored = StoredChain([sites], Runtime(), 5000)
    fit = em.fit(START, stored, None, 500, Runtime(), 2048)
    assert fit.history[0].log_likelihood == pytest.approx(0, abs=1e-6)
    assert passes.expect(fit.model, stored, Runtime())[1] > plain_em(stored)[1] - 0.5


def test_the_likelihood_never_falls(counts):
    start = MethimputeModel.starting("six", 3, "constrained", np.full((6, 6), 100.0))
    fit = em.fit(start, StoredChain([counts(3000)], Runtime()), None, 40, Runtime())
    assert np.diff([step.log_likelihood for step in fit.history]).min() > -1e-6


def test_stops_at_the_tolerance_or_the_limit(counts):
    stored = StoredChain([counts(3000)], Runtime())
    loose, tight, cut = (em.fit(START, stored, *stop, Runtime()) for stop in [(50, 99), (1e-4, 99), (0, 2)])
    assert len(loose.history) < len(tight.history)
    assert (loose.converged, tight.converged, cut.converged, len(cut.history)) == (True, True, False, 3)


def test_a_fit_on_a_sample_has_not_converged_while_its_passes_still_gain(counts):
    stored = StoredChain([counts(60_000, depth=2)], Runtime(), 4096)
    fit = em.fit(START, stored, 1e-6, 1, Runtime(), 4096)
    assert fit.history[-1].log_likelihood > fit.history[-2].log_likelihood + 1
    assert not fit.converged


def test_threads_do_not_change_the_fit(counts):
    stored = StoredChain([counts(200_000)], Runtime(), 8192)
    one, three = (em.fit(START, stored, None, 4, Runtime(threads), 150_000) for threads in (1, 3))
    assert (one.history, one.model.as_json()) == (three.history, three.model.as_json())


@pytest.mark.parametrize("mean_gap", [4, 10**6], ids=["shared tables", "too many keys to share"])
def test_cached_blocks_give_the_sums_of_each_block_alone(counts, mean_gap):
    model = MethimputeModel.starting("three", 2, "independent", np.full((3, 3), 1e6))
    sites = counts(140_000, mean_gap=mean_gap)
    blocks = [ChainBlock(sites[start : start + 35_000]) for start in range(0, len(sites), 35_000)]
    alone = [np.append(*passes.expect(model, StoredChain([block.sites], Runtime()), Runtime())) for block in blocks]
    cached = em.CachedBlocks(model, blocks, Runtime()).expect(model)
    np.testing.assert_allclose(np.append(*cached), np.sum(alone, axis=0), rtol=1e-5)
