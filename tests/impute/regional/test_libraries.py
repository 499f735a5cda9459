"""Libraries with the faults that real ones have."""

from dataclasses import replace

import numpy as np
import pytest

from methstream.contexts import CG, CHG, CHH, INTERMEDIATE, METHYLATED, PLUS, UNMETHYLATED
from methstream.errors import DataError
from methstream.simulate import Design, Simulation
from methstream.sites import Contigs, Sites
from tests.impute.regional.samples import in_molecules, in_regions, sequenced
from tests.impute.regional.test_fit import CLASSES, SITES, TWO_LEVELS, called

PLANT = in_regions(SITES, 0.2, 300) * TWO_LEVELS


def with_control(genome, rate):
    contigs, control = Contigs(["genome", "lambda"]), sequenced(SITES[:3000], 0, 20, rate)
    return Sites.join([replace(genome, contigs=contigs), replace(control, contig=control.contig + 1)])


def test_confident_chh_calls_are_right_despite_unconverted_molecules():
    simulation = Simulation(Design(contigs=(400_000,), depth=10, unconverted_share=0.02))
    sites, levels = Sites.join(list(simulation.counts())), Sites.join(list(simulation.truth())).calls.level
    calls, outcome = called(sites)
    confident = (sites.context_class == CHH) & (calls.posterior_meth >= 0.9)
    assert confident.sum() > 500
    assert np.mean(levels[confident] >= 0.1) >= 0.93
    failed = sites.methylated[levels == 0].sum() / sites.total[levels == 0].sum()
    assert outcome.conversion_rate == pytest.approx(1 - failed, abs=0.003)


@pytest.mark.parametrize("depth", [0.5, 10])
def test_unconverted_molecules_count_as_failures_and_set_no_level(depth):
    sites, is_ch = in_molecules(SITES, 0.8 * (CLASSES == CG), depth, 0.03), CLASSES != CG
    calls, outcome = called(sites)
    assert np.mean(calls.status[is_ch] == METHYLATED) < 0.0005
    assert np.quantile(calls.level[is_ch], 0.995) < 0.06
    assert outcome.conversion_rate == pytest.approx(0.966, abs=0.003)


def test_a_shallow_library_that_converts_poorly_keeps_its_failures_from_faint_levels():
    simulation = Simulation(Design(2, (200_000,), profile="mammal", depth=2, non_conversion=0.25))
    assert called(Sites.join(list(simulation.counts())))[1].conversion_rate == pytest.approx(0.74, abs=0.04)


def test_a_single_molecule_gives_no_confident_call():
    simulation = Simulation(Design(contigs=(1_000_000,), profile="mammal", depth=0.5))
    sites = Sites.join(list(simulation.counts()))
    assert called(sites)[0].posterior_meth[(sites.context_class != CG) & (sites.total <= 1)].max() < 0.9


@pytest.mark.parametrize("duplicate_share", [0, 0.25])
def test_duplicates_of_a_failed_conversion_give_no_confident_call(duplicate_share):
    design = Design(contigs=(400_000,), depth=4, unconverted_share=0, duplicate_share=duplicate_share)
    simulation = Simulation(design)
    sites, levels = Sites.join(list(simulation.counts())), Sites.join(list(simulation.truth())).calls.level
    calls, outcome = called(sites)
    is_chh = sites.context_class == CHH
    assert np.sum(calls.posterior_meth[is_chh & (levels == 0)] >= 0.9) <= 3
    assert np.sum(calls.status[is_chh & (levels > 0.3)] == METHYLATED) > 300
    assert (outcome.fits["all"].model.allowances.same_molecule > 0.1) == (duplicate_share > 0)


@pytest.mark.parametrize(("depth", "non_conversion"), [(3, 0.25), (30, 0.25), (100, 0.03)])
def test_poor_conversion_is_not_taken_for_duplicates(depth, non_conversion):
    outcome = called(sequenced(SITES, PLANT, depth, non_conversion))[1]
    assert outcome.fits["all"].model.allowances.same_molecule < 0.01


def test_a_patch_of_partly_converted_reads_does_not_set_the_level():
    patches = in_regions(SITES, 0.05, 30, by_strand=True, seed=7) & (PLANT == 0)
    calls = called(sequenced(SITES, PLANT + 0.2 * patches, 8, 0.002))[0]
    assert np.median(calls.level[patches]) < 0.04


@pytest.mark.parametrize("depth", [3, 5])
def test_a_lone_stretch_of_dense_chh_methylation_keeps_its_level(depth):
    dense, beside = (np.abs(SITES.position - middle) < 200 for middle in (50_000, 50_450))
    calls = called(in_molecules(SITES, np.where(dense, 0.9, PLANT * ~beside), depth, 0.02))[0]
    assert calls.level[dense & (CLASSES == CHH)].mean() == pytest.approx(0.9, abs=0.03)
    assert calls.level[beside & (CLASSES == CHH)].mean() < 0.05


@pytest.mark.parametrize("classes", [(CG, CHG, CHH), (CG,)])
@pytest.mark.parametrize("control", [(), ("lambda",)])
def test_poor_conversion_is_not_taken_for_methylation(classes, control):
    sites = with_control(sequenced(SITES, PLANT, 5, 0.25), 0.25)
    rows = np.isin(sites.context_class, classes)
    calls, outcome = called(sites[rows], control=control)
    is_methylated = np.append(PLANT > 0, np.zeros(3000, bool))[rows]
    assert np.mean((calls.status == METHYLATED) == is_methylated) > 0.97
    assert outcome.conversion_rate == (pytest.approx(0.75, abs=0.006) if control or CHH in classes else None)


def test_a_control_sets_the_rate_of_a_fit_and_of_a_saved_model(tmp_path):
    sites = with_control(sequenced(SITES[:500], 0, 50, 0.2), 0.2)
    sites = sites[sites.context_class == CG]
    assert (called(sites, fit_on=("genome",))[0].status == METHYLATED).mean() > 0.9
    assert (called(sites, control=("lambda",))[0].status == METHYLATED).mean() < 0.01
    called(sequenced(SITES, PLANT, 5), save_model=tmp_path / "model.json")
    poor = with_control(sequenced(SITES, PLANT, 5, 0.2), 0.2)
    calls, outcome = called(poor, model=tmp_path / "model.json", control=("lambda",))
    assert outcome.conversion_rate == pytest.approx(0.8, abs=0.006)
    assert np.mean((calls.status[: len(SITES)] == METHYLATED) == (PLANT > 0)) > 0.97


def test_a_methylated_control_is_refused():
    with pytest.raises(DataError, match="so they are methylated"):
        called(with_control(sequenced(SITES[:500], 0, 5), 0.8), control=("lambda",))


@pytest.mark.parametrize("classes", [(CG, CHG, CHH), (CG,)])
def test_a_uniform_amplicon_gives_no_conversion_rate(classes):
    sites = sequenced(SITES[:200], 0.12, 2000)
    assert called(sites[np.isin(sites.context_class, classes)])[1].conversion_rate is None


def test_bins_give_no_conversion_rate_since_they_hide_unconverted_molecules():
    assert called(in_molecules(SITES, PLANT, 5, 0.02), bin_size=20)[1].conversion_rate is None


def test_deep_sites_keep_their_own_level():
    sites = SITES[(CLASSES == CG) & (SITES.strand == PLUS)][:200]
    levels = np.linspace(0, 1, 200)
    sites = sequenced(sites, levels, 2000, 0.005)
    calls = called(sites)[0]
    assert calls.level == pytest.approx(sites.methylated / sites.total, abs=0.002)
    assert ((calls.status == METHYLATED) == (levels > 0.1))[abs(levels - 0.1) > 0.03].all()


@pytest.mark.parametrize(
    ("share", "depth", "length", "is_chance"),
    [(0.02, 10, 400, False), (0.98, 10, 400, False), (0.02, 0.3, 400, True), (0.02, 0.3, 20_000, False)],
)
def test_only_a_gap_too_long_for_the_depth_loses_its_confidence(share, depth, length, is_chance):
    gap = np.abs(SITES.position - 100_000) < length / 2
    around = np.abs(SITES.position - 100_000) < length / 2 + 1000
    levels = np.where(around, share > 0.5, in_regions(SITES, share, 300)) * TWO_LEVELS
    calls = called(sequenced(SITES, levels, depth * ~gap))[0]
    assert (calls.posterior_max[gap & (CLASSES == CHG)].max() > 0.86) == is_chance


@pytest.mark.parametrize("is_methylated", [False, True])
def test_a_repeat_is_like_the_reads_that_reach_into_it(is_methylated):
    inside = 600 - np.abs(SITES.position % 10_000 - 5000)  # in bases
    levels = np.where(inside > 0, is_methylated * TWO_LEVELS, PLANT)
    calls = called(sequenced(SITES, levels, 8 * np.clip(1 - inside / 400, 0, 1) ** 2))[0]
    rows = (inside > 0) & (CLASSES == CG)
    assert calls.level[rows].mean() == pytest.approx(levels[rows].mean(), abs=0.08)


def test_a_gap_gets_no_methylation_that_the_sample_lacks():
    gap = np.abs(SITES.position - 100_000) < 2000
    sites = in_molecules(SITES, 0 * PLANT, 10, 0.02)
    calls = called(replace(sites, methylated=sites.methylated * ~gap, total=sites.total * ~gap))[0]
    assert calls.level[gap].max() < 0.05
    assert calls.posterior_meth[gap].max() < 0.1


def test_one_methylated_allele_is_intermediate():
    alleles = np.random.default_rng(1).choice(3, SITES.position.max() // 500 + 1, p=[0.6, 0.1, 0.3])
    alleles = alleles[SITES.position // 500]
    calls = called(sequenced(SITES, 0.45 * alleles * (CLASSES == CG), 15), states=3)[0]
    sure = (CLASSES == CG) & (calls.posterior_max >= 0.99)
    for count, status in enumerate((UNMETHYLATED, INTERMEDIATE, METHYLATED)):
        rows = (CLASSES == CG) & (alleles == count)
        assert np.mean(calls.status[rows] == status) > 0.95
        assert sure[rows].mean() > 0.3
        assert np.mean(calls.status[rows & sure] == status) > 0.99
