"""mstats dmr on made-up cohorts whose differences are known."""

import json
from dataclasses import replace

import numpy as np
import pytest

from methstream import api
from methstream.contexts import TRINUCLEOTIDES
from methstream.simulate import Design, Simulation

POSITIONS = np.arange(10, 60_001, 10)
CONTEXTS = np.resize(["CG", "CHG", "CHH"], len(POSITIONS))
BASES = {"CG": "CGA", "CHG": "CAG", "CHH": "CAA"}
# Start, end, context and the change of level. The first 40 kb are methylated, and the rest not at all.
CHANGES = [(5000, 7000, "CG", -0.5), (6000, 7500, "CHH", 0.3), (21_000, 23_000, "CHG", -0.4)]
CHANGES += [(start, start + 1500, "CG", -0.5) for start in (12_000, 30_000, 35_000)]
CHANGES.sort()


def sample(seed, changes=(), depth=15, failure=0.004):
    rng = np.random.default_rng(seed)
    level = np.select([CONTEXTS == "CG", CONTEXTS == "CHG"], [0.8, 0.5], 0.1) * (POSITIONS <= 40_000)
    for start, end, context, change in changes:
        level[(start < POSITIONS) & (end >= POSITIONS) & (context == CONTEXTS)] += change
    total = rng.poisson(depth, len(POSITIONS))
    methylated = rng.binomial(total, failure + (1 - failure) * level.clip(0, 1))
    context = np.array([TRINUCLEOTIDES.index(BASES[name]) for name in CONTEXTS], np.uint8)
    contig, strand = np.zeros(len(total), np.int32), np.zeros(len(total), np.uint8)
    counts = methylated.astype(np.uint32), total.astype(np.uint32)
    return api.Sites(api.Contigs(["chr1"]), contig, POSITIONS, strand, context, *counts)


def found(a, b, **options):
    groups = {"a": [[sites] for sites in a], "b": [[sites] for sites in b]}
    return api.dmr(groups, api.DmrOptions(**options)).to_pandas()


def saved(bench, name, sites):
    api.write_table([sites], bench.folder / f"{name}.CX", "cx")
    return bench.folder / f"{name}.CX"


def assert_are_the_changes(rows, changes=CHANGES):
    assert [row["context"] for row in rows] == [change[2] for change in changes]
    for row, (start, end, _, change) in zip(rows, changes, strict=True):
        assert (row["start"], row["end"]) == pytest.approx((start, end), abs=200)
        assert row["difference"] == pytest.approx(change, abs=0.08)
        assert 0 < row["p"] <= row["q"] <= 0.05


@pytest.fixture
def groups(bench):
    a = [saved(bench, f"a{seed}", sample(seed)) for seed in range(3)]
    return ["-a", *a, "-b", *(saved(bench, f"b{seed}", sample(seed, CHANGES)) for seed in range(3, 6))]


def sheet(bench, header, rows):
    lines = [[name, saved(bench, name, sites).name, *rest] for name, sites, *rest in rows]
    return bench.lines([["sample", "file", *header.split()], *lines], "sheet.tsv")


@pytest.mark.parametrize("sizes", [(1, 1), (1, 3), (2, 2), (5, 2)])
def test_finds_the_changes_of_each_context_in_genome_order(sizes):
    table = found([sample(seed) for seed in range(sizes[0])], [sample(10 + seed, CHANGES) for seed in range(sizes[1])])
    assert_are_the_changes(table.to_dict("records"))
    assert table.difference.tolist() == pytest.approx((table.level_b - table.level_a).tolist(), abs=1e-6)


def test_bytes_depend_on_neither_the_runtime_nor_the_order_of_files(bench, groups):
    def text(paths, runtime):
        tables = [api.read_table(path, runtime=runtime) for path in paths]
        return b"".join(api.dmr({"a": tables[:3], "b": tables[3:]}, api.DmrOptions(all=True), runtime=runtime).text())

    other = text(groups[3:0:-1] + groups[:4:-1], api.Runtime(2, chunk_sites=501, block_bytes=4001))
    assert other.decode() == bench.text("dmr", "--all", *groups)


def test_a_region_is_whole_across_the_blocks_and_chunks_of_a_long_table():
    position = np.arange(1, 90_001) * 20

    def table(seed, is_changed):
        changed = (position % 20_000 > 8000) & (position % 20_000 <= 12_000) & is_changed
        methylated = np.random.default_rng(seed).binomial(20, np.where(changed, 0.2, 0.8)).astype(np.uint32)
        zeros, total = np.zeros(len(position), np.uint8), np.full(len(position), 20, np.uint32)
        place = api.Contigs(["chr1"]), zeros.astype(np.int32), position, zeros, zeros + TRINUCLEOTIDES.index("CGA")
        return api.Sites(*place, methylated, total)

    regions = found([table(1, False), table(2, False)], [table(3, True), table(4, True)])
    regions = regions[regions.sites > 10]  # q allows a few small ones by chance
    assert regions.start.tolist() == pytest.approx(range(8000, 1_800_000, 20_000), abs=110)
    assert regions.sites.tolist() == pytest.approx([200] * 90, abs=12)


def test_two_pairs_show_a_strong_mutant_despite_their_own_epialleles():
    def replicate(number, loss):
        design = Design(2, (500_000,), epigenetic_difference=0.01, mutant_loss=loss, sample_number=number)
        return api.Replicate(Simulation(design).counts(), batch=str(number % 2))

    regions = api.dmr(
        {"a": [replicate(1, 0), replicate(2, 0)], "b": [replicate(3, 0.5), replicate(4, 0.5)]}
    ).to_pandas()
    assert len(regions) > 10 and (regions.difference < 0).all()


def conversion_rates(table):
    (line,) = (line for line in table.summary().lines if "conversion rates" in line)
    return [float(word.rstrip(",")) for word in line.split() if word[0].isdigit()]


def poorly_converted(table):
    return [warning.partition(":")[0] for warning in table.summary().warnings if "over 4% of its calls" in warning]


def test_poor_conversion_is_no_difference():
    poor = [sample(seed, depth=200, failure=0.03) for seed in (3, 4)]
    assert found([sample(seed, depth=200) for seed in (1, 2)], poor).empty


@pytest.mark.parametrize("depth", [0.05, 2])
def test_a_shallow_replicate_does_not_stop_the_correction_for_conversion(depth):
    poor = [sample(seed, failure=0.03) for seed in (5, 6)]
    assert found([sample(0), sample(1), sample(2, depth=depth)], poor).empty


def scattered(seed, share, failure=0.003, level=0.9, depth=30):
    """All CHH, and unmethylated but for this share of the sites."""
    sites, random = sample(seed, depth=depth), np.random.default_rng(seed)
    levels = level * (np.random.default_rng(0).random(len(sites)) < share)
    methylated = random.binomial(sites.total, failure + (1 - failure) * levels).astype(np.uint32)
    return replace(sites[2::3], methylated=methylated[2::3])


def test_the_loss_of_scattered_methylation_makes_no_gain_around_it():
    table = found([scattered(seed, 0.03) for seed in (1, 2, 3)], [scattered(seed, 0) for seed in (4, 5, 6)])
    assert set(np.sign(table.difference)) == {-1}


def test_faint_methylation_that_passes_for_failed_conversion_makes_no_gain():
    a = [scattered(seed, 0.3, level=0.06, depth=300) for seed in (1, 2, 3)]
    assert (found(a, [scattered(seed, 0, depth=300) for seed in (4, 5, 6)]).difference < 0).all()


def test_scattered_methylation_does_not_hide_poor_conversion():
    poor = [scattered(seed, 0.03, failure=0.03) for seed in (4, 5, 6)]
    table = api.dmr({"a": [[scattered(seed, 0.03)] for seed in (1, 2, 3)], "b": [[sites] for sites in poor]})
    assert table.to_pandas().empty
    assert conversion_rates(table) == pytest.approx([0.997] * 3 + [0.97] * 3, abs=0.003)


@pytest.mark.parametrize("failures", [(0.004, 0.004, 0.1, 0.1), (0.06, 0.06, 0.12, 0.12), (0.004, 0.004, 0.004, 0.22)])
def test_very_poor_conversion_is_corrected_for_and_named(failures):
    tables = [[sample(seed, CHANGES * (seed > 1), depth=40, failure=rate)] for seed, rate in enumerate(failures)]
    table = api.dmr({"a": tables[:2], "b": tables[2:]})
    assert_are_the_changes(table.to_pandas().to_dict("records"))
    assert conversion_rates(table) == pytest.approx(1 - np.array(failures), abs=0.005)
    assert poorly_converted(table) == [f"sample{number}" for number, rate in enumerate(failures, 1) if rate > 0.04]


@pytest.mark.parametrize(("rows", "failure"), [(slice(None, None, 3), 0.2), (slice(None), 0.5)], ids=["CG", "failed"])
def test_conversion_that_cannot_be_corrected_for_gets_a_warning(rows, failure):
    table = api.dmr({"a": [[sample(1)[rows]], [sample(2)[rows]]], "b": [[sample(4, failure=failure)[rows]]]})
    table.to_pandas()
    assert poorly_converted(table) == ["sample3"]


def test_a_loss_of_chh_all_over_a_methylated_locus_is_not_put_down_to_conversion():
    a, b = ([sample(seed, [(0, 40_000, "CHH", change)])[:4000] for seed in (1, 2)] for change in (0.1, -0.05))
    regions = found(a, b)
    assert set(regions.context) == {"CHH"}
    assert np.average(regions.difference, weights=regions.sites) == pytest.approx(-0.15, abs=0.02)


def test_a_replicate_that_lacks_a_contig_is_named_and_keeps_its_conversion_rate():
    def on_two_contigs(sites):
        return replace(sites, contigs=api.Contigs(["chr1", "chr2"]), contig=(POSITIONS > 46_000).astype(np.int32))

    tables = [on_two_contigs(sample(seed, depth=40, failure=0.02)) for seed in range(4)]
    table = api.dmr({"a": [[tables[0]], [tables[1]]], "b": [[tables[2]], [tables[3][:4600]]]})
    assert table.to_pandas().empty
    assert conversion_rates(table) == pytest.approx([0.98] * 4, abs=0.004)
    assert [warning[:30] for warning in table.summary().warnings] == ["table 4 has no rows on chr2, u"]


def test_a_replicate_must_be_a_sample_of_its_own():
    with pytest.raises(api.DataError, match="sample1 and sample3 have the same counts"):
        found([sample(0), sample(1)], [sample(0), sample(2, CHANGES)])
    with pytest.raises(api.DataError, match="sample2 has no reads"):
        found([sample(0), sample(1, depth=0)], [sample(2, CHANGES)])
    assert found([sample(0)], [sample(0)]).empty


def test_the_summary_speaks_only_of_what_was_compared():
    a = [api.Replicate([sample(seed)], f"a{seed}", pair) for seed, pair in enumerate("xyz")]
    b = [api.Replicate([sample(5 + seed, CHANGES)], f"b{seed}", pair) for seed, pair in enumerate("xy")]
    table = api.dmr({"a": a, "b": b}, api.DmrOptions(context=("CG",)))
    table.to_pandas()
    summary = table.summary()
    assert "within 2 pairs" in " ".join(summary.lines)
    assert summary.lines[-1].endswith("gains and losses in b: CG 0 and 4")
    assert "takes no difference from a2," in summary.warnings[0]


def test_uneven_coverage_does_not_turn_a_gain_into_a_loss():
    inside, is_high = (POSITIONS > 10_000) & (POSITIONS <= 12_000), POSITIONS // 200 % 2 == 0

    def uneven(seed, depths, gain):
        sites, rng = sample(seed), np.random.default_rng(100 + seed)
        total = np.where(inside, rng.poisson(np.where(is_high, *depths)), sites.total)
        methylated = np.where(inside, rng.binomial(total, np.where(is_high, 0.7, 0.1) + gain), sites.methylated)
        return replace(sites, methylated=methylated.astype(np.uint32), total=total.astype(np.uint32))

    a, b = [uneven(seed, (32, 8), 0) for seed in range(3)], [uneven(seed, (8, 32), 0.25) for seed in range(5, 8)]
    table = found(a, b, context=("CG",))
    assert len(table) == 1
    assert table.difference[0] > 0


def test_the_report_has_a_row_for_each_group_whose_name_stays_text():
    table = api.dmr({"a": [[sample(0)]], "<b>": [[sample(1, CHANGES)]], "c": [[sample(2)]]})
    table.to_pandas()
    report = table.summary().as_json("mstats", "all")
    assert "<" not in report
    assert {group: row["cg_losses"] for group, row in json.loads(report)["data"].items()} == {"&lt;b&gt;": 4, "c": 0}


def test_one_odd_replicate_is_no_difference():
    assert found([sample(1), sample(2), sample(3)], [sample(4), sample(5), sample(6, CHANGES)]).empty


def test_molecules_and_epialleles_are_no_difference():
    designs = [Design(contigs=(200_000,), sample_number=number, epigenetic_difference=0.05) for number in range(1, 7)]
    tables = [Simulation(design).counts() for design in designs]
    every = api.dmr({"a": tables[:3], "b": tables[3:]}, api.DmrOptions(all=True)).to_pandas()
    assert len(every) > 10 and every.q.min() > 0.05


def test_a_change_of_the_whole_genome_is_found():
    loss = [(0, 40_000, "CG", -0.3)]
    table = found([sample(1), sample(2)], [sample(3, loss), sample(4, loss)])
    assert set(table.context) == {"CG"} and (table.end - table.start).sum() > 38_000


def test_nothing_is_called_where_a_group_has_no_reads():
    b = [sample(seed, CHANGES) for seed in (3, 4)]
    table = found([sample(1), sample(2)], [sites[(POSITIONS < 20_000) | (POSITIONS > 24_000)] for sites in b])
    assert_are_the_changes(table.to_dict("records"), [change for change in CHANGES if change[2] != "CHG"])


def test_options_choose_the_rows(bench, groups):
    assert_are_the_changes(bench.run("dmr", "--context", "chh", *groups), [CHANGES[1]])
    large = [change for change in CHANGES if change[2] == "CG"]
    assert_are_the_changes(bench.run("dmr", "--min-difference", 0.45, *groups), large)
    assert bench.text("dmr", "--max-q", 0, *groups).split() == [
        *["contig", "start", "end", "context", "sites", "level_a", "level_b", "difference", "p", "q"]
    ]
    assert len(bench.run("dmr", "--max-q", 0, "--all", *groups)) >= len(CHANGES)


def test_one_against_one_says_what_it_cannot_tell(bench, groups):
    bench.text("dmr", "-a", groups[1], "-b", groups[-1])
    assert "these two samples only" in bench.stderr


@pytest.mark.parametrize("column", ["pair", "batch"])
def test_pairs_and_batches_are_allowed_for(bench, column):
    """Each one's own level hides the changes from a comparison of the groups as wholes."""
    changes, rows = [(start, start + 1500, "CG", -0.15) for start in range(2000, 38_000, 6000)], []
    for number in range(4):
        own = [(*change[:3], -0.2 * number) for change in changes]
        rows += [(f"a{number}", sample(number, own, 60), "a", number)]
        rows += [(f"b{number}", sample(9 + number, own + changes, 60), "b", number)]
    assert_are_the_changes(bench.run("dmr", "--samples", sheet(bench, f"group {column}", rows)), changes)
    assert not bench.run("dmr", "--samples", sheet(bench, "group other", rows))


def test_each_group_is_compared_with_the_named_control(bench):
    kinds = {"heat": CHANGES, "mock": [], "cold": CHANGES[:2]}
    names = [name for name in kinds for _ in range(3)]
    path = sheet(bench, "group", [(f"s{n}", sample(n, kinds[name]), name) for n, name in enumerate(names)])
    rows = bench.run("dmr", "--samples", path, "--groups", "mock")
    for name in ("heat", "cold"):
        assert_are_the_changes([row for row in rows if row["group"] == name], kinds[name])
    assert "name the control with --groups" in bench.error("dmr", "--samples", path, status=2)
    assert "has no group wet" in bench.error("dmr", "--samples", path, "--groups", "mock,wet", status=2)


def test_a_group_in_another_case_is_not_left_out_unseen(bench):
    path = sheet(bench, "group", [(f"s{n}", sample(n)[:10], name) for n, name in enumerate(["wt", "WT", "mut"])])
    assert "line 3: the group WT differs from wt" in bench.error("dmr", "--samples", path, "--groups", "wt,mut")


@pytest.mark.parametrize("words", ["dmr --annotation", "dmr --nearest", "dmr --samples", "matrix --context"])
def test_a_second_value_does_not_replace_the_first(bench, words):
    command, flag = words.split()
    assert f"{flag} can be given only once" in bench.error(command, flag, "CG", flag, "CHG", status=2)


def test_features_are_tested_on_exactly_their_sites(bench, groups):
    features = [("chr1", 30_005, 31_333, "lost"), ("chr1", 100, 4000, "same"), ("chr1", 70_000, 71_000, "empty")]
    bed = bench.lines(features, "genes.bed")
    (row,) = bench.run("dmr", "--annotation", bed, *groups)
    assert (row["name"], row["start"], row["end"], row["context"]) == ("lost", 30_005, 31_333, "CG")
    rows = bench.run("dmr", "--annotation", bed, "--all", *groups)
    expected = [
        (name, context, np.sum((start < POSITIONS) & (end >= POSITIONS) & (context == CONTEXTS)))
        for _, start, end, name in features[:2]
        for context in BASES
    ]
    assert [(row["name"], row["context"], row["sites"]) for row in rows] == expected


def test_the_nearest_feature(bench, groups):
    features = [("chr2", 5000, 7000, "far"), ("chr1", 100, 12_500, "long"), ("chr1", 200, 300, "inner")]
    features += [("chr1", 24_000, 25_000, "after"), ("chr1", 33_900, 34_000, "between")]
    rows = bench.run("dmr", "--nearest", bench.lines(features, "genes.bed"), *groups)
    for row in rows:
        gaps = [(max(start - row["end"] + 1, row["start"] - end + 1, 0), name) for _, start, end, name in features[1:]]
        assert (row["distance"], row["nearest"]) == min(gaps)
    assert {row["nearest"] for row in rows} == {"long", "after", "between"}
    assert "rename them" in bench.error("dmr", "--nearest", bench.lines([("X", 1, 9, "g")], "x.bed"), *groups)


def test_bed_and_plot(bench, groups):
    bench.text("dmr", *groups, "-o", bench.folder / "out.bed", "--plot", bench.folder / "plot.svg")
    header, *rows = (line.split("\t") for line in (bench.folder / "out.bed").read_text().splitlines())
    assert header[:7] == ["#contig", "start", "end", "name", "score", "strand", "context"]
    assert [row[3] for row in rows[:2]] == ["CG_loss", "CHH_gain"]
    assert all(13 <= int(row[4]) <= 1000 for row in rows)
    assert all(word in (bench.folder / "plot.svg").read_text() for word in ("CHH gain", "The surest regions", "b5"))


def test_bad_designs_are_refused(bench, groups):
    assert "both -a and -b" in bench.error("dmr", *groups[:4], status=2)
    assert "have the same counts" in bench.error("dmr", *groups, groups[-1])
    apart = saved(bench, "left", sample(1)[:100]), saved(bench, "right", sample(2)[100:])
    assert "has reads in both" in bench.error("dmr", "-a", apart[0], "-b", apart[1])
    for batches, message in (("xy", "no pair or batch has samples of both"), (["x", ""], "line 3: the column batch")):
        rows = [(group, sample(1), group, batch) for group, batch in zip("ab", batches, strict=True)]
        assert message in bench.error("dmr", "--samples", sheet(bench, "group batch", rows))


@pytest.mark.parametrize("sites", [1, 3, 40])
def test_a_few_sites_are_enough_to_run(sites):
    assert found([sample(1)[:sites], sample(2)[:sites]], [sample(3)[:sites], sample(4)[:sites]]).empty


def test_met1_loses_cg_methylation_everywhere(shared):
    table = api.dmr({name: [api.read_table(shared / f"arabidopsis/{name}.CX.gz")] for name in ("wt", "met1")})
    regions = table.to_pandas().query("context == 'CG'")
    assert regions.sites.sum() > 5000 and (regions.difference < 0).all()
