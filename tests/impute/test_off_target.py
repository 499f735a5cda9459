"""RRBS, capture and amplicons, whose targets are unlike the rest of the genome."""

import json
from dataclasses import replace

import numpy as np
import pytest

from methstream import api
from methstream.cli import hmmimpute
from methstream.contexts import CG, INTERMEDIATE, METHYLATED, UNDEFINED, UNMETHYLATED
from methstream.impute.off_target import doubt_off_target
from methstream.impute.regional.allowances import NO_ALLOWANCES
from methstream.sites import Calls, Contigs, Multireads, Sites
from methstream.stats.saturation import thinned
from tests.impute.regional.samples import sequenced
from tests.impute.regional.test_fit import CLASSES, SITES, TWO_LEVELS, called

BEYOND = np.abs(SITES.position % 10_000 - 5000) - 400  # the bases from the nearest target
ON_TARGET, FAR = BEYOND <= 0, BEYOND > 100


def captured(is_methylated=False, depth=15):
    return sequenced(SITES, is_methylated * TWO_LEVELS, depth * ON_TARGET)


@pytest.mark.parametrize("longest", [150, 700, 5000])
def test_in_long_gaps_posteriors_are_capped_by_the_distance_to_a_read_of_the_same_contig(longest):
    random, sites = np.random.default_rng(1), SITES[:3000]
    sites = replace(sites, contigs=Contigs(list("abc")), contig=np.repeat([2, 0, 1], 1000).astype(np.int32))
    is_read = (random.random(3000) < 0.005) & (sites.contig != 0)
    sites = replace(sites, total=is_read.astype(np.uint32))
    chances = random.dirichlet([0.2] * 3, 3000).astype(np.float32).T
    status = np.array([UNMETHYLATED, INTERMEDIATE, METHYLATED], np.uint8)[chances.argmax(axis=0)]
    calls = Calls(chances.max(axis=0), chances[2].copy(), chances[0].copy(), status.copy(), np.zeros(3000, np.float32))

    far = doubt_off_target(replace(sites, calls=calls), longest)

    def distance(row):
        offsets = sites.position[is_read & (sites.contig == sites.contig[row])] - sites.position[row]
        back, ahead = (min(side[side >= 0], default=np.inf) for side in (-offsets, offsets))
        return min(back, ahead, 400) if back + ahead > min(longest, 1000) else 0, back + ahead

    distances, gaps = np.array([*map(distance, range(3000))]).T
    is_beyond = (distances == 400) & (gaps > longest)
    assert 1000 < far == np.sum(is_beyond) < 2500
    assert calls.posterior_max == pytest.approx(np.minimum(chances.max(axis=0), 1 - distances / 1000), abs=1e-6)
    after = np.array([calls.posterior_unmeth, 1 - calls.posterior_unmeth - calls.posterior_meth, calls.posterior_meth])
    assert (calls.status == np.where(is_beyond, UNDEFINED, status)).all()
    assert after.min() > -1e-6
    assert after.max(axis=0) == pytest.approx(calls.posterior_max, abs=1e-6)
    assert (after.argmax(axis=0) == chances.argmax(axis=0)).all()


@pytest.mark.parametrize("states", [2, 3])
@pytest.mark.parametrize("is_methylated", [False, True])
def test_targets_that_are_all_alike_give_no_confident_call_elsewhere(is_methylated, states):
    calls, outcome = called(captured(is_methylated), states=states)
    assert calls.posterior_max[FAR].max() < 0.9
    assert np.mean(calls.posterior_max[ON_TARGET & (CLASSES == CG)] > 0.9) > 0.95
    assert outcome.summary().figures["sites_off_target"] == pytest.approx(np.sum(BEYOND >= 400), rel=0.01)
    assert np.sum(calls.status == UNDEFINED) == outcome.off_target
    assert np.isfinite(calls.level).all()
    share = np.mean(calls.status[calls.status != UNDEFINED] == METHYLATED)
    assert f"Methylated, {share:.1%} of all" in outcome.summary().lines[-1]
    assert ["far from any read" in warning for warning in outcome.warnings] == [True]


def test_the_distance_between_bins_is_in_bases():
    calls, _ = called(captured(), bin_size=100)
    assert np.mean(calls.posterior_max > 0.85) == pytest.approx(0.11, abs=0.02)


def test_a_shallow_library_of_the_whole_genome_keeps_its_confidence():
    calls, outcome = called(sequenced(SITES, 0.8 * (CLASSES == CG), 0.01 * np.ones(len(SITES))))
    assert np.mean(calls.posterior_max[CLASSES != CG] > 0.9) > 0.95
    assert not outcome.off_target


def test_chance_gaps_of_a_shallow_library_keep_their_confidence_in_a_genome_of_repeats():
    is_unique, is_read = SITES.position % 50_000 < 9700, SITES.position % 800 < 100
    calls, outcome = called(sequenced(SITES, 0.8 * (CLASSES == CG), 1.0 * is_unique * is_read))
    assert np.mean(calls.posterior_max[is_unique & (CLASSES != CG)] > 0.9) > 0.9
    assert outcome.off_target == pytest.approx(np.sum(~is_unique), rel=0.05)


def test_a_skimmed_genome_with_duplicates_keeps_nearly_all_its_statuses():
    random = np.random.default_rng(1)
    depths = random.random(SITES.position.max() // 100 + 1) < 0.07
    total = (depths[SITES.position // 100] * np.where(SITES.position // 100 % 6, 1, 2)).astype(np.uint32)
    calls, outcome = called(replace(SITES, methylated=total * (CLASSES == CG), total=total))
    assert np.mean(calls.posterior_max <= np.float32(0.6)) > 0.3
    assert outcome.off_target < 0.1 * len(SITES)


def test_multireads_count_as_reads():
    in_repeat = np.abs(SITES.position - 100_000) < 2000
    family, chance = sequenced(SITES, 0, 15 * in_repeat), 0.5 * in_repeat.astype(np.float32)
    multireads = Multireads(family.methylated, family.total, chance * (family.total > 0))
    calls, _ = called(replace(captured(), multireads=multireads))
    assert np.mean(calls.posterior_max[in_repeat] > 0.9) > 0.95
    assert calls.posterior_max[FAR & (SITES.position < 90_000)].max() < 0.9


def test_a_model_without_allowances_as_of_format_1_keeps_its_calls(tmp_path):
    path = tmp_path / "model.json"
    called(captured(), save_model=path)
    saved = json.loads(path.read_text())
    del saved["checksum"]
    saved["parameters"]["allowances"] = NO_ALLOWANCES.as_json()
    path.write_text(json.dumps(saved))
    assert called(captured(), model=path)[0].posterior_max[FAR].min() > 0.9


def test_whole_genomes_in_its_cohort_give_it_no_confidence_off_target():
    """The mutant is like the others on its targets."""
    wild = (SITES.position // 2000 % 5 == 4) * TWO_LEVELS
    tables = {"mutant": [captured()], "wild1": [sequenced(SITES, wild, 9, seed=2)]}
    tables["wild2"] = [sequenced(SITES, wild, 9, seed=3)]
    outcome = api.CohortOutcome()
    methylomes = api.impute_cohort(tables, api.ImputeOptions(max_iter=5), outcome=outcome)
    posteriors = {name: Sites.join([*chunks]).calls.posterior_max for name, chunks in methylomes}
    assert posteriors["mutant"][FAR].max() < 0.9 < np.median(posteriors["mutant"][ON_TARGET])
    counts = {name: figures["sites_off_target"] for name, figures in outcome.summary().by_sample.items()}
    assert counts == pytest.approx({"mutant": np.sum(BEYOND >= 400), "wild1": 0, "wild2": 0}, rel=0.01)


def test_a_matrix_gives_no_level_to_a_window_that_is_wholly_off_target(tmp_path):
    api.write_table(api.impute([captured(is_methylated=True)]), tmp_path / "a.tsv", "methimpute")
    table = api.matrix([api.read_table(tmp_path / "a.tsv")], api.MatrixOptions(size=2000)).to_pandas()
    assert (np.isnan(table["a"]) == (table["start"] % 10_000 != 4000))[table["end"] < SITES.position.max()].all()


def test_a_matrix_keeps_the_level_of_a_window_whose_few_reads_give_no_call(tmp_path):
    methylome = api.impute([sequenced(SITES, 0.5, 0.05)], api.ImputeOptions(method="binomial", conversion_rate=0.99))
    api.write_table(methylome, tmp_path / "a.tsv", "methimpute")
    table = api.matrix([api.read_table(tmp_path / "a.tsv")], api.MatrixOptions(size=10_000)).to_pandas()
    assert table["a"].notna().all()


@pytest.fixture(scope="module")
def methylome():
    return Sites.join([*api.impute([captured(is_methylated=True)])])


@pytest.mark.parametrize("layout", ["methimpute", "methylstar"])
def test_means_are_of_the_targets_and_their_flanks(methylome, layout, tmp_path):
    api.write_table([methylome], tmp_path / "a.tsv", layout)
    calls = methylome[methylome.calls.status != UNDEFINED].calls
    overall = api.summarize(api.read_table(tmp_path / "a.tsv"))["all"]
    assert overall.share_undefined == pytest.approx(np.mean(BEYOND >= 400), abs=0.01)
    assert overall.mean_recalibrated_level == pytest.approx(calls.level.mean(dtype=float), abs=1e-6)
    table = api.windows(api.read_table(tmp_path / "a.tsv"), api.WindowOptions(size=2000)).to_pandas()
    for column in ("share_methylated", "mean_recalibrated_level"):
        assert (table[column].notna() == (table["start"] % 10_000 == 4000)).all()


def test_confidence_is_that_of_the_calls(methylome):
    table = api.confidence([methylome]).to_pandas().query("by == 'posterior' and context == coverage == 'all'")
    is_called = methylome.calls.status != UNDEFINED
    assert table["sites"].sum() == is_called.sum()
    confident = methylome.calls.posterior_max[is_called & (methylome.total == 0)] >= np.float32(0.9)
    assert api.summarize([methylome])["all"].confident_missing == pytest.approx(confident.mean())


def test_a_matrix_of_sites_has_no_level_off_target(methylome):
    table = api.matrix([[methylome]], api.MatrixOptions(names=("a",))).to_pandas()
    assert table["position"][table["a"].notna()].tolist() == methylome.position[~methylome.is_off_target].tolist()


def test_levels_off_target_are_not_compared(methylome):
    is_off_target = methylome.calls.status == UNDEFINED
    other = replace(methylome.calls, level=np.where(is_off_target, np.float32(1), methylome.calls.level))
    table = api.compare([[methylome], [replace(methylome, calls=other)]]).to_pandas()
    assert table["site_recalibrated_correlation"].tolist() == pytest.approx([1] * len(table))


def test_thinned_levels_are_compared_on_target_only(methylome):
    table = api.saturation([captured(is_methylated=True)], api.SaturationOptions(fractions=(0.5,))).to_pandas()
    thin = Sites.join([*api.impute(thinned([captured(is_methylated=True)], 0.5, api.SaturationOptions().seed))])
    both = (methylome.calls.status != UNDEFINED) & (thin.calls.status != UNDEFINED) & (CLASSES == CG)
    row = table.query("method == 'regional' and fraction == 0.5 and context == 'CG'")
    expected = np.corrcoef(methylome.calls.level[both], thin.calls.level[both])[0, 1]
    assert row["site_recalibrated_correlation"].item() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("options", [[], ["--min-posterior", "0.1"]])
def test_a_track_stops_off_target(methylome, options, tmp_path, capfd):
    api.write_table([captured(is_methylated=True)], tmp_path / "a.CX", "cx")
    assert not hmmimpute.main([str(tmp_path / "a.CX"), "-o", str(tmp_path / "a.bedGraph"), *options])
    expected = methylome.position[(methylome.calls.status != UNDEFINED) & (CLASSES == CG)]
    assert np.loadtxt(tmp_path / "a.bedGraph", usecols=2).tolist() == expected.tolist()
    assert (f"left 0 of {len(expected):,} sites" in capfd.readouterr().err) == bool(options)


@pytest.mark.parametrize("by", ["region", "status"])
def test_segments_off_target_have_neither_a_type_nor_a_level(by, tmp_path):
    api.write_table([captured(is_methylated=True)], tmp_path / "a.CX", "cx")
    path = tmp_path / "a.tsv"
    assert not hmmimpute.main([str(tmp_path / "a.CX"), "-O", "segment-counts", "--segment-by", by, "-o", str(path)])
    rows = [line.split("\t") for line in path.read_text().splitlines()]
    assert all((row[3] == "Undefined") == (row[9] == "NA") == (int(row[2]) - int(row[1]) > 2000) for row in rows)
    assert sum(int(row[6]) for row in rows if row[9] == "NA") == pytest.approx(np.sum(BEYOND >= 400), rel=0.01)


def test_the_binomial_methods_undefined_sites_keep_their_levels():
    options = api.ImputeOptions(method="binomial", conversion_rate=0.99)
    methylome = Sites.join([*api.impute([captured(is_methylated=True)], options)])
    overall = api.summarize([methylome])["all"]
    assert overall.share_undefined > 0.8
    assert overall.mean_recalibrated_level == pytest.approx(methylome.calls.level.mean(dtype=float), abs=1e-6)
    assert np.isfinite(methylome.without_off_target_levels().calls.level).all()
