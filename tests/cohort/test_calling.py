import gzip
import json
from dataclasses import replace

import numpy as np
import pytest

from methstream import api
from methstream.cli import hmmimpute
from methstream.cohort.calling.borrowing import chance_of_following
from methstream.cohort.calling.cohort import Cohort
from methstream.cohort.calling.kinship import find_relatives
from methstream.cohort.calling.levels import decode_block
from methstream.cohort.calling.panel_writer import store_panel
from methstream.cohort.calling.pool import Pool
from methstream.cohort.calling.stretches import stretches_of
from methstream.cohort.calling.units import units_by_class
from methstream.contexts import CG, METHYLATED, MINUS, NO_STRAND, TRINUCLEOTIDES
from methstream.simulate import Design, Simulation
from methstream.sites import Contigs, Multireads, Sites

FAILURES = 0.005
QUICK = api.ImputeOptions(max_iter=5)
LOST = slice(2000, 2100)


def cg_sites(positions):
    count = len(positions)
    zeros, context = np.zeros(count, np.uint32), np.full(count, TRINUCLEOTIDES.index("CGA"), np.uint8)
    strand = np.full(count, NO_STRAND, np.uint8)
    return Sites(Contigs(["chr1"]), np.zeros(count, np.int32), positions, strand, context, zeros, zeros)


def library(sites, levels, depth, random):
    total = random.poisson(depth, len(sites))
    methylated = random.binomial(total, FAILURES + (1 - FAILURES) * levels)
    return replace(sites, methylated=methylated.astype(np.uint32), total=total.astype(np.uint32))


def alone(sites):
    return Sites.join(list(api.impute([sites], QUICK)))


def together(samples, outcome=None):
    called = api.impute_cohort({name: [sites] for name, sites in samples.items()}, QUICK, outcome=outcome)
    return {name: Sites.join(list(chunks)) for name, chunks in called}


def error(called, levels):
    return np.mean((called.calls.level - levels) ** 2)


@pytest.fixture(scope="module")
def family():
    """Wild types, two of another line, a mutant and a stranger: their true levels, counts, calls and outcome."""
    random, sites = np.random.default_rng(1), cg_sites(np.arange(1, 6001) * 20)

    def methylome():
        regions = np.repeat(random.random(120) < 0.6, 50)
        return np.where(random.random(6000) < np.where(regions, 0.7, 0.03), 0.9, 0.0)

    wild = methylome()
    wild[LOST] = wild[100] = 0.9
    line, epiallele = np.where(np.arange(6000) % 1000 < 500, wild, methylome()), wild.copy()
    epiallele[LOST] = 0
    truth = {f"wild{number}": wild for number in range(4)}
    truth |= {"line1": line, "line2": line, "epiallele": epiallele, "mutant": wild * 0, "stranger": methylome()}
    depths = {"wild0": 1, "wild1": 20, "mutant": 1, "stranger": 1}
    samples = {name: library(sites, levels, depths.get(name, 3), random) for name, levels in truth.items()}
    samples["wild2"].methylated[100], samples["wild2"].total[100] = 0, 12
    outcome = api.CohortOutcome()
    return truth, samples, together(samples, outcome), outcome


def test_a_thin_sample_gains_from_its_relatives_and_keeps_its_counts(family):
    truth, samples, called, _ = family
    assert error(called["wild0"], truth["wild0"]) < error(alone(samples["wild0"]), truth["wild0"]) / 5
    assert error(called["line1"], truth["line1"]) < error(alone(samples["line1"]), truth["line1"]) / 2
    for name, sites in samples.items():
        assert (called[name].methylated == sites.methylated).all()
        assert (called[name].total == sites.total).all()


def test_own_reads_win(family):
    truth, samples, called, _ = family
    assert np.mean(called["mutant"].calls.status == METHYLATED) < 0.005
    assert called["epiallele"].calls.level[LOST].mean() < 0.05
    assert called["wild0"].calls.level[LOST].mean() > 0.8
    assert called["wild2"].calls.level[100] < 0.1
    assert error(called["stranger"], truth["stranger"]) < 1.03 * error(alone(samples["stranger"]), truth["stranger"])


def test_sure_calls_are_right(family):
    truth, _, called, _ = family
    sure = np.concatenate([called[name].calls.posterior_max >= 0.99 for name in truth])
    right = np.concatenate([(called[name].calls.status == METHYLATED) == (truth[name] > 0.1) for name in truth])
    assert sure.mean() > 0.5
    assert right[sure].mean() > 0.99


def test_the_outcome_names_relatives_and_shows_who_borrowed(family):
    found = family[3].samples
    name, distance = found["line1"].relatives[0]
    assert name == "line2"
    assert distance < 0.1 < found["line1"].relatives[1][1]
    assert found["stranger"].relatives[0][1] > 0.4
    assert found["stranger"].borrowed < 0.1
    assert found["wild0"].borrowed > 0.5


def test_a_cohort_of_one_is_called_as_alone(family):
    sites = family[1]["wild0"]
    np.testing.assert_allclose(together({"only": sites})["only"].calls.level, alone(sites).calls.level, atol=1e-6)


def test_a_copy_and_a_merger_do_not_confirm_their_own_reads(family):
    truth, samples = family[0], {name: family[1][name] for name in ("wild0", "wild1", "wild2", "line1", "line2")}
    first, second = samples["line1"], samples["line2"]
    merger = replace(first, methylated=first.methylated + second.methylated, total=first.total + second.total)
    outcome = api.CohortOutcome()
    called = together(samples | {"copy": samples["wild2"], "merger": merger}, outcome)
    sharing = {name: sample.sharing_reads for name, sample in outcome.samples.items() if sample.sharing_reads}
    assert sharing == {
        "copy": ["wild2"],
        "wild2": ["copy"],
        "merger": ["line1", "line2"],
        "line1": ["merger"],
        "line2": ["merger"],
    }
    assert sum("reads in common" in warning for warning in outcome.summary().warnings) == 5
    for name in ("wild2", "line1"):
        np.testing.assert_allclose(called[name].calls.level, alone(samples[name]).calls.level, atol=1e-6)
    assert error(called["wild0"], truth["wild0"]) < error(alone(samples["wild0"]), truth["wild0"]) / 3


def test_sums_over_neighbours_match_plain_python():
    random = np.random.default_rng(2)
    sites = cg_sites(np.cumsum(random.integers(3, 200, 40)))
    sites.contig[25:] = 1
    values = random.normal(size=(6, 40)).astype(np.float32)

    def weight(i, j):
        return (i != j and sites.contig[i] == sites.contig[j]) * np.exp(
            -abs(sites.position[i] - sites.position[j]) / 90
        )

    expected = [[sum(weight(i, j) * row[j] for j in range(40)) for i in range(40)] for row in values]
    np.testing.assert_allclose(units_by_class(sites)[CG].nearby(values, 90), expected, atol=1e-5)


@pytest.mark.parametrize(("sites", "reads", "follows"), [(10, 1, True), (100, 3, False)])
def test_a_region_leaves_the_cohort_but_one_molecule_does_not(sites, reads, follows):
    gains = np.full(1000, 0.05, np.float32)
    gains[500 : 500 + sites] = -4
    units = units_by_class(cg_sites(np.arange(1, 1001) * 20))[CG]
    chances = chance_of_following(units, gains, np.full(1000, reads, np.float32))
    assert chances[500 + sites // 2] == pytest.approx(float(follows), abs=0.05)
    assert chances[100] > 0.99


@pytest.fixture(scope="module")
def plants():
    designs = [Design(contigs=(30_000, 12_000), depth=4, sample_number=number) for number in (1, 2, 3)]
    return [Sites.join(list(Simulation(design).counts())) for design in designs]


@pytest.mark.parametrize("hidden", [None, MINUS])
def test_no_evidence_for_a_site_rests_on_its_own_reads(plants, hidden):
    outcome, runtime = api.Outcome(), api.Runtime()
    list(api.impute([plants[0]], QUICK, outcome=outcome))
    model = outcome.fits["all"].model
    model = replace(model, allowances=model.allowances._replace(molecule_prior=0))

    def pool_with(own):
        panel, _ = store_panel([[own], [plants[1]], [plants[2]]], runtime)
        return Pool(panel, model, [FAILURES] * 3, stretches_of(len(panel.blocks)), runtime)

    relatives = {CG: find_relatives(pool_with(plants[0]), CG)}

    def evidence(own):
        cohort = Cohort(pool_with(own), [model] * 3, relatives)
        (part,) = cohort.blocks(0, model, 0, decode_block(model, cohort.panel.sites(0, 0)), hidden)
        return part.rows, np.concatenate(list(vars(part.evidence).values()))

    rows, before = evidence(plants[0])
    own = plants[0]
    site = np.flatnonzero((own.methylated[rows] >= 3) & (own.strand[rows] == MINUS))[20]
    changed = replace(own, methylated=own.methylated.copy())
    changed.methylated[rows[site]] = 0
    change = np.abs(evidence(changed)[1] - before).max(axis=0)
    assert change[site] < 0.001
    assert (change.max() < 0.001) == (hidden is not None)


@pytest.fixture
def tables(plants, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    api.write_table([plants[0]], "a.CX", "cx")
    covered = plants[1][plants[1].total > 0]
    api.write_table([covered], "b.CGmap.gz", "cgmap")
    api.write_table([plants[2][plants[2].context_class == CG]], "c.CX", "cx")
    return ["a.CX", "b.CGmap.gz", "c.CX"]


def test_tables_may_differ_and_the_bytes_depend_on_neither_order_nor_threads(tables, plants, tmp_path, capsys):
    options = ["--max-iter", "3", "--out-dir"]
    assert hmmimpute.main(["--cohort", "-@1", "--report", "report.json", *options, "one", *tables]) == 0
    assert capsys.readouterr().err.count("; nearest ") == 3
    (tmp_path / "sheet.csv").write_text("sample,table\nc,c.CX\nb,b.CGmap.gz\na,a.CX\n")
    assert hmmimpute.main(["--samples", "sheet.csv", "-@3", *options, "two"]) == 0
    for name, counts in zip("abc", [plants[0], plants[1], plants[2][plants[2].context_class == CG]], strict=True):
        assert (tmp_path / f"one/{name}.tsv.gz").read_bytes() == (tmp_path / f"two/{name}.tsv.gz").read_bytes()
        called = Sites.join(list(api.read_table(f"one/{name}.tsv.gz")))
        assert (called.position == counts.position).all()
        assert (called.total == counts.total).all()
    assert b"nan" not in gzip.decompress((tmp_path / "one/b.tsv.gz").read_bytes()).lower()
    report = json.loads((tmp_path / "report.json").read_text())["data"]
    assert report["a"]["relative_1"] in ("b", "c")
    assert 0.05 < report["c"]["borrowed"] < 1


def test_relatives_give_no_sure_call_on_dna_that_a_sample_may_lack(family):
    truth, samples, *_ = family
    on_y, is_deleted = np.arange(6000) >= 5000, np.arange(6000) // 500 == 4
    contigs = {"contigs": Contigs(["chr1", "chrY"]), "contig": on_y.astype(np.int32)}
    female = library(samples["wild0"], truth["wild0"], 3 * ~(on_y | is_deleted), np.random.default_rng(2))
    samples = {name: samples[name] for name in ("wild1", "wild2", "wild3")} | {"female": female}
    calls = together({name: replace(sites, **contigs) for name, sites in samples.items()})["female"].calls
    assert calls.posterior_max[is_deleted].max() < 0.9
    assert calls.posterior_max[on_y].max() == pytest.approx(0.6)
    assert np.median(calls.posterior_max[(female.total == 0) & ~(on_y | is_deleted)]) > 0.95


def test_multireads_inform_their_sample_and_are_kept(family):
    samples = {name: family[1][name][:3000] for name in ("line1", "line2")}
    in_repeat = np.arange(3000) // 100 % 5 == 0
    for name, sites in samples.items():
        samples[name] = replace(sites, methylated=sites.methylated * ~in_repeat, total=sites.total * ~in_repeat)
    reads = (8 * in_repeat).astype(np.uint32)
    multireads = Multireads(reads, reads, (0.5 * in_repeat).astype(np.float32))
    called = together(samples | {"line1": replace(samples["line1"], multireads=multireads)})
    assert (called["line1"].multireads.total == reads).all()
    assert called["line2"].multireads is None
    assert called["line1"].calls.level[in_repeat].mean() > called["line2"].calls.level[in_repeat].mean() + 0.1


def test_multireads_show_that_a_sample_has_lost_what_its_relatives_keep(family):
    truth, samples, *_ = family
    is_lost, random = np.zeros(6000, bool), np.random.default_rng(2)
    is_lost[LOST] = True
    thin = library(samples["wild0"], truth["epiallele"], 3 * ~is_lost, random)
    reads = (8 * is_lost).astype(np.uint32)
    thin = replace(thin, multireads=Multireads(0 * reads, reads, (0.5 * is_lost).astype(np.float32)))
    called = together({name: samples[name] for name in ("wild1", "wild2", "wild3")} | {"thin": thin})
    assert called["thin"].calls.level[LOST].mean() < 0.1 < 0.8 < called["wild3"].calls.level[LOST].mean()
    assert np.median(called["thin"].calls.posterior_unmeth[LOST]) > 0.9


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("a.CX c.CX", 2, "need --cohort"),
        ("--cohort a.CX c.CX", 2, "needs --out-dir"),
        ("--cohort --out-dir out", 2, "either as files or in --samples"),
        ("--cohort --out-dir out a.CX -", 2, "stdin has no sample name"),
        ("--cohort --out-dir out a.CX c.CX --method joint", 2, "leave out --method"),
        ("--cohort --out-dir out a.CX c.CX -O segments --segment-by region", 2, "only by status"),
        ("--cohort --out-dir out a.CX c.CX -O bigwig --write-index", 2, "leave out --write-index"),
        ("--cohort --save-cohort c.CX a.CX c.CX", 2, "also reads or writes that file"),
        ("--part 1/2 --out-dir out a.CX", 1, "a.CX: this is not a saved cohort"),
        ("--part 3/2 --out-dir out a.CX", 2, "I from 1 to N"),
        ("--part 1/2 --out-dir out a.CX --max-iter 3", 2, "--part fits nothing"),
        ("--part 1/2 --out-dir out a.CX -O bigwig", 2, "cannot be made in parts"),
        ("--cohort --out-dir out a.CX other/a.CX", 2, "would both be sample a"),
        ("--cohort --out-dir . a.CX d.tsv.gz", 2, "also reads or writes that file"),
        ("--cohort --out-dir c.CX a.CX", 1, "c.CX: this is not a folder"),
        ("--cohort --out-dir out a.CX link.CX", 1, "would count twice"),
        ("--cohort --out-dir out a.CX absent.CX", 1, "absent.CX: No such file"),
        ("--cohort --out-dir out/deeper --max-iter 1 a.CX d.tsv.gz", 1, "d.tsv.gz: no coverage"),
    ],
)
def test_what_cannot_work_is_refused_before_any_output(tables, plants, tmp_path, capsys, arguments, status, message):
    (tmp_path / "link.CX").symlink_to("a.CX")
    nothing = np.zeros_like(plants[0].total)
    api.write_table([replace(plants[0], methylated=nothing, total=nothing)], "d.tsv.gz", "cx")
    assert hmmimpute.main(arguments.split()) == status
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
