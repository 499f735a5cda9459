"""merge, matrix and compare."""

import re
import resource
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from statistics import correlation, mean

import numpy as np
import pytest
from scipy.stats import beta

from methstream import api
from methstream.contexts import STATUS_NAMES

ORDERS = [("a", "b", "c", "d"), ("d", "b", "a"), ("e", "c", "a", "b"), ("b",)]


@pytest.fixture
def samples(bench):
    """They differ in their rows and in the order of their contigs."""
    return [bench.sites(seed, order, length=150, keep=0.8) for seed, order in enumerate(ORDERS)]


def by_place(samples):
    places = defaultdict(dict)
    for number, sites in enumerate(samples):
        for site in sites:
            places[site[:4]][number] = site
    return dict(sorted(places.items()))


def test_merge_adds_up_the_union(bench, runtime, samples):
    text = bench.use(runtime).text("merge", *map(bench.counts, samples[:3]), bench.methylome(samples[3]))
    expected = [
        next(iter(found.values()))._replace(
            methylated=sum(s.methylated for s in found.values()), total=sum(s.total for s in found.values())
        )
        for found in by_place(samples).values()
    ]
    # The methylome gives only the class of a context.
    assert [line[:-2] for line in text.splitlines()] == [
        line[:-2] for line in bench.counts(expected).read_text().splitlines()
    ]


def test_merge_refuses_a_sum_that_overflows(bench):
    table = bench.counts([bench.sites()[0]._replace(total=2**31)])
    assert "add up to more than 4,294,967,295 reads" in bench.error("merge", table, table)


def test_tables_of_another_reference_are_refused(bench):
    sites = bench.sites()
    shifted = [other._replace(position=site.position) for site, other in pairwise(sites[:130])]
    assert "the same reference" in bench.error("merge", bench.counts(sites), bench.counts(shifted))


def test_one_table_of_another_reference_is_named_among_many(bench):
    sites = bench.sites()[:130]
    shifted = bench.counts([other._replace(position=site.position) for site, other in pairwise(sites)])
    tables = [bench.counts(sites) for _ in range(9)]
    assert f"{shifted}: " in bench.error("merge", *tables[:4], shifted, *tables[4:])


def test_variants_that_each_table_has_at_other_sites_are_let_through(bench):
    sites = bench.sites()[:120]
    flipped = [site._replace(strand="+" if site.strand == "-" else "-") for site in sites]
    tables = [
        bench.counts(sites[:first] + flipped[first : first + 20] + sites[first + 20 :]) for first in range(0, 120, 20)
    ]
    assert len(bench.text("merge", *tables).splitlines()) == 120


def test_more_tables_than_descriptors(bench):
    tables = [bench.counts(bench.sites(seed, ["c"], length=6)) for seed in range(300)]
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, limits[1]))
    try:
        rows = bench.run("matrix", *tables)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert [len(row) for row in rows] == [304, 304]


@pytest.mark.parametrize("value", ["level", "status", "counts"])
def test_matrix_has_each_sample_s_value(bench, samples, value):
    tables = [bench.counts(samples[0], "s0.CX"), *(bench.methylome(samples[n], f"s{n}.tsv") for n in (1, 2, 3))]
    rows = bench.run("matrix", "--value", value, "--min-posterior", 0.9, *tables)
    for row, (place, found) in zip(rows, by_place(samples).items(), strict=True):
        expected = dict(zip(("contig", "position", "strand", "context"), place, strict=True))
        for number in range(4):
            site, level, status = found.get(number), None, None
            if site and number == 0 and site.total:
                level = site.methylated / site.total
                above = beta.sf(0.5, site.methylated + 0.5, site.total - site.methylated + 0.5)
                status = "M" if above >= 0.9 else "U" if above <= 0.1 else None
            elif site and number and site.posterior >= 0.9:
                level, status = site.level, site.status[0]
            if value == "counts":
                expected[f"s{number}.methylated"], expected[f"s{number}.total"] = site[4:6] if site else (0, 0)
            else:
                expected[f"s{number}"] = level if value == "level" else status
        assert len(row) == len(expected)
        bench.check(row, expected)


def test_min_samples_keeps_the_sites_with_enough_calls(bench, runtime, samples):
    rows = bench.use(runtime).run("matrix", "--min-depth", 1, "--min-samples", 3, *map(bench.methylome, samples[:3]))
    complete = [found for found in by_place(samples[:3]).values() if sum(s.total > 0 for s in found.values()) == 3]
    assert len(rows) == len(complete) > 0


def test_matrix_names(bench, samples):
    table = bench.counts(samples[0], "=a\tb.CX")
    assert list(bench.run("matrix", "--context", "CHG", table)[0].items())[3:][0] == ("context", "CHG")
    assert list(bench.run("matrix", table)[0])[4:] == ["'=a b"]
    assert len(bench.run("matrix", table, table)[0]) == 6
    assert "needs 2 different names" in bench.error("matrix", "--names", "x,x", table, table, status=2)


def test_compare_equals_plain_scores(bench, runtime):
    samples = [bench.sites(seed, order, keep=0.9) for seed, order in enumerate(ORDERS[:2])]
    rows = bench.use(runtime).run("compare", *map(bench.methylome, samples))
    shared = [(found[0], found[1]) for found in by_place(samples).values() if len(found) == 2]
    assert len(rows) == 16
    for row in rows:
        pairs = [pair for pair in shared if row["context"] in (pair[0].context, "all")]
        true, called = (sum(row["state"] in (pair[side].status, "all") for pair in pairs) for side in (0, 1))
        right = sum(a.status == b.status and row["state"] in (a.status, "all") for a, b in pairs)
        expected = {"precision": right / called, "recall": right / true, "f1": 2 * right / (true + called)}
        windows = defaultdict(list)
        for pair in pairs:
            windows[pair[0].contig, (pair[0].position - 1) // 100].append(pair)
        for scale, groups in {"site": [[pair] for pair in pairs], "window": windows.values()}.items():
            sides = [list(zip(*group, strict=True)) for group in groups]
            raw = [[bench.measures(sites)["level"] for sites in both] for both in sides]
            recalibrated = [[mean(s.level for s in sites) for sites in both] for both in sides]
            expected[f"{scale}_correlation"] = correlation(*zip(*(r for r in raw if None not in r), strict=True))
            expected[f"{scale}_recalibrated_correlation"] = correlation(*zip(*recalibrated, strict=True))
        bench.check(row, expected)


def test_compare_needs_shared_sites(bench):
    tables = [bench.methylome(bench.sites(contigs=[name])) for name in ("chr1", "Chr1")]
    assert re.search("Chr1 where .* has chr1, and they share none", bench.error("compare", *tables))
    halves = bench.sites(contigs=["chr1"])[:50], bench.sites(contigs=["chr1"])[50:]
    assert "no site in common" in bench.error("compare", *map(bench.methylome, halves))


@pytest.mark.parametrize("max_cells", [1, 24, 1 << 18])
@pytest.mark.parametrize("posteriors", [False, True])
def test_the_join_has_every_cell_in_bounded_chunks(bench, samples, max_cells, posteriors):
    paths = [bench.counts(samples[0]), *map(bench.methylome, samples[1:])]
    join = api.SampleJoin(list(map(api.read_table, paths)), posteriors=posteriors, max_cells=max_cells)
    first_pass = sum(map(len, join))
    rows = [(chunk, row) for chunk in join for row in range(len(chunk))]
    assert first_pass == len(rows) == join.sites
    for (chunk, row), (place, found) in zip(rows, by_place(samples).items(), strict=True):
        assert chunk.total.shape == (len(chunk), 4) and chunk.total.size <= max(max_cells, 4)
        assert (chunk.contigs.names[chunk.contig[row]], chunk.position[row]) == place[:2]
        assert chunk.is_methylome.tolist() == [False, True, True, True]
        for number in range(4):
            site, cell, calls = found.get(number), (row, number), chunk.calls
            assert chunk.present[cell] == bool(site)
            assert (chunk.methylated[cell], chunk.total[cell]) == (site[4:6] if site else (0, 0))
            expected = ("Undefined", np.nan, np.nan)
            if site and number:
                expected = (site.status, site.level, site.posterior if posteriors else np.nan)
            got = STATUS_NAMES[calls.status[cell]], calls.level[cell], calls.posterior_max[cell]
            assert got == pytest.approx(expected, abs=1e-6, nan_ok=True)


def test_a_join_refuses_no_tables_and_too_many():
    with pytest.raises(api.UsageError):
        api.SampleJoin([])
    api.SampleJoin([[]] * 10_000)
    with pytest.raises(api.DataError, match="10,001 tables"):
        api.SampleJoin([[]] * 10_001)


@pytest.mark.parametrize("shared, flipped, refused", [(100, 25, False), (100, 26, True), (9, 9, False), (10, 10, True)])
def test_where_conflicts_stop_the_run(bench, shared, flipped, refused):
    sites = bench.sites()[:shared]
    other = [s._replace(strand="+" if s.strand == "-" else "-") for s in sites[:flipped]] + sites[flipped:]
    if refused:
        assert "the same reference" in bench.error("merge", bench.counts(sites), bench.counts(other))
    else:
        bench.text("merge", bench.counts(sites), bench.counts(other))
        assert f"{flipped} rows differ" in bench.stderr


def test_merge_says_what_holds_of_the_sum(bench):
    (sites,) = api.read_table(bench.counts(bench.sites()))
    infos = api.StreamInfo("a", ("CG",), 100, ("CG",)), api.StreamInfo("b", ("CG", "CHG"), 100, ("CG", "CHG"), False)
    (merged,) = api.merge([[replace(sites, info=info)] for info in infos])
    assert merged.info == api.StreamInfo(None, ("CG", "CHG"), 100, ("CG", "CHG"), False)


@pytest.mark.parametrize("value", ["level", "status", "counts"])
def test_the_matrix_in_pandas_is_the_printed_one(bench, samples, value):
    paths = [bench.counts(samples[0], "contig.CX"), bench.methylome(samples[1], "b.tsv")]
    result = api.matrix(list(map(api.read_table, paths)), api.MatrixOptions(value=value))
    bench.check_frame(result.to_pandas(), bench.text("matrix", "--value", value, *paths))


def test_a_contig_that_comes_late_goes_between_its_neighbours(bench):
    tables = [bench.counts(bench.sites(contigs=order, length=30)) for order in ("abc", "acb")]
    rows = bench.run("matrix", *tables)
    assert [row["contig"] for row in rows] == list("a" * 10 + "b" * 10 + "c" * 10)


def test_merge_keeps_the_most_exact_strand_and_context(bench):
    site = bench.sites()[0]._replace(strand="-", context="CG")
    exact, vague = bench.counts([site]), bench.methylome([site._replace(strand="*")])
    for tables in ([exact, vague], [vague, exact]):
        fields = bench.text("merge", *tables).split()
        assert (fields[2], fields[6]) == ("-", "CGA")
        assert "differ" not in bench.stderr


@pytest.mark.parametrize("level", [0.3, 0.123457, 0.987653])
def test_compare_of_two_states_and_a_constant_level(bench, level):
    sites = [s._replace(status="Methylated", level=level) for s in bench.sites(length=2000)]
    rows = bench.run("compare", bench.methylome(sites), bench.methylome(sites))
    assert {row["state"] for row in rows} == {"Unmethylated", "Methylated", "all"}
    assert {row["site_recalibrated_correlation"] for row in rows} == {None}
    assert {row["window_recalibrated_correlation"] for row in rows} == {None}


def test_a_reference_completes_the_tables(bench):
    reference = bench.file(">c\nACGTTACGAA\n")
    tables = [bench.file(f"c\tC\t{position}\tCG\tCG\t0.5\t1\t2\n") for position in (2, 7)]
    assert [row["position"] for row in bench.run("matrix", "-T", reference, *tables)] == [2, 3, 7, 8]
    bench.text("compare", "-T", reference, *tables)
    assert "compared the 4 sites" in bench.stderr


@pytest.mark.parametrize("names", [("chr1A", "chr1B"), ("1", "Mt", "Pt"), ("A01", "D01"), ("chrI", "chrIV", "chrM")])
def test_tables_of_single_chromosomes_merge(bench, names):
    parts = [bench.sites(contigs=[name], length=60) for name in names]
    assert len(bench.text("merge", *map(bench.counts, parts)).splitlines()) == sum(map(len, parts))


def test_a_merged_chg_is_not_added_to_the_cg_beside_it(bench):
    title = 'track type="bedGraph" description="s {} merged methylation levels"\n'
    cg = bench.file(title.format("CpG") + "c\t2\t4\t100\t5\t0\n")
    chg = bench.file(title.format("CHG") + "c\t2\t5\t0\t0\t5\n")
    assert "give the reference with -T" in bench.error("merge", cg, chg)
    text = bench.text("merge", "-T", bench.file(">c\nAACGGAA\n"), cg, chg)
    assert text == "c\t3\t+\t5\t0\tCG\tCGG\nc\t5\t-\t0\t5\tCHG\tCCG\n"


def test_empty_streams_merge_to_nothing():
    frame = api.merge([[], []]).to_pandas()
    assert (len(frame), "position" in frame) == (0, True)
