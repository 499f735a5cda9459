"""What the fitted regional model makes of methylomes whose truth is known."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from methstream.contexts import CG, CHG, CHH, METHYLATED, MINUS, PLUS
from methstream.impute.imputation import impute
from methstream.impute.options import ImputeOptions
from methstream.impute.outcome import Outcome
from methstream.impute.regional.fit import fit_regional
from methstream.impute.stored_chain import StoredChain
from methstream.runtime import Runtime
from methstream.sites import Contigs, Sites
from methstream.tables.reader import read_table
from tests.impute.regional.samples import cytosines, in_regions, sequenced, simulated

SITES = cytosines()
CLASSES = SITES.context_class
TWO_LEVELS = np.array([0.85, 0.5, 0.25])[CLASSES]


def called(sites, runtime=None, **options):
    outcome = Outcome()
    chunks = impute([sites], ImputeOptions(**options), runtime or Runtime(), outcome)
    return Sites.join(list(chunks)).calls, outcome


def fitted(sites, tolerance=None, max_iter=500):
    with closing(StoredChain([sites], Runtime())) as stored:
        return fit_regional(stored, tolerance, max_iter, Runtime())


def loss(rates, level):
    return -np.mean(rates * np.log(level) + (1 - rates) * np.log1p(-level))


def assert_sure_calls_are_right(calls, levels):
    sure = calls.posterior_max >= 0.99
    assert sure.mean() > 0.25
    assert ((calls.status == METHYLATED) == (levels >= 0.1))[sure].mean() >= 0.99


@pytest.mark.parametrize("profile", ["plant", "mammal"])
@pytest.mark.parametrize("depth", [4, 100])
def test_simulated_truth_is_recovered(profile, depth):
    sites, levels = simulated(profile, 400_000, depth=depth, non_conversion=0.01)
    calls, outcome = called(sites)
    assert_sure_calls_are_right(calls, levels)
    assert outcome.conversion_rate == pytest.approx(0.99, abs=0.002)
    paper = called(sites, method="separate")[0]
    for context_class in (CG, CHG, CHH):
        rows = sites.context_class == context_class
        rates = 0.01 + 0.99 * levels[rows]
        assert loss(rates, calls.level[rows]) < loss(rates, paper.level[rows])


@pytest.mark.parametrize("by_strand", [False, True])
def test_a_truth_of_two_levels_is_recovered(by_strand):
    levels = in_regions(SITES, 0.3, by_strand=by_strand) * TWO_LEVELS
    calls, outcome = called(sequenced(SITES, levels, 3))
    assert_sure_calls_are_right(calls, levels)
    assert np.mean((calls.status == METHYLATED) == (levels > 0)) > 0.95
    assert outcome.conversion_rate == pytest.approx(0.99, abs=0.002)


@pytest.mark.parametrize("classes", [(CG, CHG, CHH), (CG,), (CHH,)])
@pytest.mark.parametrize(("depth", "non_conversion"), [(0.5, 0.01), (10, 0), (10, 0.1), (100, 0.01)])
def test_an_unmethylated_genome_comes_out_unmethylated(classes, depth, non_conversion):
    calls, outcome = called(sequenced(SITES, 0, depth, non_conversion)[np.isin(CLASSES, classes)])
    assert np.mean(calls.status == METHYLATED) < 0.001
    assert calls.level.mean() == pytest.approx(non_conversion, abs=0.003)
    assert outcome.conversion_rate == (None if classes == (CG,) else pytest.approx(1 - non_conversion, abs=0.004))


@pytest.mark.parametrize("level", [1, 0.9])
def test_a_fully_methylated_genome_gives_no_conversion_rate(level):
    calls, outcome = called(sequenced(SITES, level, 2))
    assert (calls.status == METHYLATED).mean() > 0.999
    assert calls.level.mean() == pytest.approx(level, abs=0.01)
    assert outcome.conversion_rate is None
    assert outcome.over_conversion_rate == pytest.approx(1 - level, abs=0.03)


def test_a_cg_without_reads_takes_after_its_partner_only_if_the_strands_agree():
    sites = SITES[CLASSES == CG]
    own = np.random.default_rng(1).random(len(sites)) < 0.5
    shared = np.where(sites.strand == MINUS, np.roll(own, 1), own)
    hidden = (sites.strand == MINUS) & (sites.position % 5 == 0)
    for truth, least, most in ((shared, 0.97, 1), (own, 0.4, 0.6)):
        calls = called(sequenced(sites, 0.9 * truth, 5 * ~hidden))[0]
        assert least <= np.mean(((calls.status == METHYLATED) == truth)[hidden]) <= most
        assert_sure_calls_are_right(calls, truth)


def test_stretches_of_unconverted_reads_are_not_called_methylated():
    unconverted = 0.2 * in_regions(SITES, 0.05, 30, by_strand=True, seed=7)
    methylated = in_regions(SITES, 0.2)
    calls, outcome = called(sequenced(SITES, np.where(methylated, TWO_LEVELS, unconverted), 8, 0.002))
    assert np.mean(calls.status[(unconverted > 0) & ~methylated] == METHYLATED) < 0.25
    assert 0.5 < (1 - outcome.conversion_rate - 0.002) / unconverted.mean() < 1.2


@pytest.mark.parametrize("depth", [1, 5])
def test_ch_sites_that_are_all_unmethylated_get_their_pooled_level(depth):
    sites, is_ch = sequenced(SITES, 0.8 * (CLASSES == CG) * in_regions(SITES, 0.8), depth), CLASSES != CG
    levels = called(sites)[0].level[is_ch]
    assert levels.std() < 5e-5
    assert levels.mean() == pytest.approx(sites.methylated[is_ch].sum() / sites.total[is_ch].sum(), rel=0.02)


def test_one_plainly_methylated_ch_site_is_called_under_a_model_that_saw_none(tmp_path):
    sites, lone = sequenced(SITES, 0.8 * (CLASSES == CG), 5), np.flatnonzero(CLASSES == CHH)[100]
    called(sites, save_model=tmp_path / "model.json")
    sites.methylated[lone], sites.total[lone] = 7, 10
    calls = called(sites, model=tmp_path / "model.json")[0]
    assert calls.status[lone] == METHYLATED
    assert calls.level[lone] > 0.4


@pytest.mark.parametrize("share", [0.1, 0.9])
def test_off_target_the_level_is_the_samples_own(share):
    levels = in_regions(SITES, share) * TWO_LEVELS
    desert = np.abs(SITES.position - 100_000) < 75_000
    calls = called(sequenced(SITES, levels, 5 * ~desert))[0]
    for context_class in (CG, CHG, CHH):
        middle = (np.abs(SITES.position - 100_000) < 1000) & (context_class == CLASSES)
        background = 0.01 + 0.99 * levels[~desert & (context_class == CLASSES)].mean()
        assert calls.level[middle].mean() == pytest.approx(background, abs=0.03)


@pytest.mark.parametrize("count", [1, 2, 10, 100])
@pytest.mark.parametrize("level", [0, 1])
def test_tiny_inputs_follow_their_reads(count, level):
    calls = called(sequenced(SITES[:count], level, 20, 0))[0]
    assert ((calls.status == METHYLATED) == level).all()
    assert calls.level == pytest.approx(level, abs=0.1)


def test_a_context_without_reads_is_not_called_methylated():
    calls = called(sequenced(SITES, 0.8, 5 * (CLASSES == CG)))[0]
    assert ((calls.status == METHYLATED) == (CLASSES == CG)).mean() > 0.999
    assert (calls.level[CLASSES != CG] < 0.05).all()


def test_one_strand_alone_can_be_fitted():
    levels = in_regions(SITES, 0.3) * TWO_LEVELS
    for strand in (PLUS, MINUS):
        rows = SITES.strand == strand
        assert_sure_calls_are_right(called(sequenced(SITES, levels, 5)[rows])[0], levels[rows])


@pytest.mark.parametrize(("usual", "depth"), [(3, 100_000), (40, 5000)])
def test_a_pile_up_leaves_the_fit_as_it_was(usual, depth):
    genome = sequenced(SITES, in_regions(SITES, 0.3) * TWO_LEVELS, usual)
    odd = sequenced(SITES[:5000], 0.06, depth)
    contigs = Contigs(["odd", "genome"])
    both = Sites.join([replace(odd, contigs=contigs), replace(genome, contig=genome.contig + 1)])
    calls = called(both)[0]
    assert calls.level[len(odd) :] == pytest.approx(called(genome)[0].level, abs=1e-3)


def test_the_fit_on_a_sample_is_the_same_for_any_threads():
    sites = cytosines(500_000)
    sites = sequenced(sites, 0.8 * in_regions(sites, 0.3), 3)
    with closing(StoredChain([sites], Runtime(), 4096)) as chain:
        one, three = (fit_regional(chain, None, 6, Runtime(threads), 100_000) for threads in (1, 3))
    assert chain.covered_count > 150_000
    assert one.history[0].sites <= 65_536 < one.history[-1].sites <= 102_000
    assert (one.history, one.model.as_json()) == (three.history, three.model.as_json())
    assert one.model.conversion == pytest.approx(0.99, abs=0.002)


def gain_of_three_steps(fit):
    return fit.history[-1].log_likelihood - fit.history[-4].log_likelihood


def test_the_default_stop_is_close_to_convergence():
    sites = simulated("plant", depth=5)[0]
    quick, full = fitted(sites), fitted(sites, tolerance=1e-3, max_iter=600)
    assert len(quick.history) < len(full.history)
    assert quick.history[-1].log_likelihood == pytest.approx(full.history[-1].log_likelihood, rel=0.003)
    assert quick.converged
    assert 0 <= gain_of_three_steps(quick) < 3e-5 * quick.history[-1].sites


def test_a_fit_has_converged_only_if_it_met_the_given_tolerance():
    sites = simulated("plant", 50_000, depth=5)[0]
    met, cut = fitted(sites, tolerance=5), fitted(sites, tolerance=1e-3, max_iter=6)
    assert (met.converged, cut.converged) == (True, False)
    assert gain_of_three_steps(met) < 5 < gain_of_three_steps(cut)
    assert not fitted(sites, max_iter=2).converged


def test_a_fit_that_used_up_its_budget_says_so_without_a_warning():
    outcome = called(simulated("plant", 1_500_000, depth=30)[0])[1]
    (fit,) = outcome.fits.values()
    before, last = fit.history[-2:]
    assert before.sites == last.sites and last.log_likelihood - before.log_likelihood > 3e-5 * last.sites
    assert (outcome.converged, outcome.warnings) == (False, [])
    assert any("short of full convergence" in line for line in outcome.summary().lines)


def test_met1_has_almost_no_methylated_cg(shared):
    sites = Sites.join(list(read_table(shared / "arabidopsis/met1.CX.gz", Runtime())))
    assert np.mean(called(sites)[0].status[sites.context_class == CG] == METHYLATED) < 0.005
