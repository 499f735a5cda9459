"""Windows and features by samples, sample sheets, and which statuses are given."""

import random
from collections import defaultdict
from statistics import mean

import pytest

from methstream import api


@pytest.fixture
def samples(bench):
    orders = [("a", "b", "c"), ("c", "a"), ("b", "a")]
    return [bench.sites(seed, order, length=150, keep=0.8) for seed, order in enumerate(orders)]


@pytest.fixture
def tables(bench, samples):
    return [bench.counts(samples[0], "s0.CX"), *(bench.methylome(samples[n], f"s{n}.tsv") for n in (1, 2))]


def cells(bench, samples, value, contig, start, end, context):
    expected = {"contig": contig, "start": start, "end": end, "context": context}
    for number, sample in enumerate(samples):
        sites = [s for s in sample if (s.contig, s.context) == (contig, context) and start < s.position <= end]
        methylated, total = sum(s.methylated for s in sites), sum(s.total for s in sites)
        if value == "counts":
            expected |= {f"s{number}.methylated": methylated, f"s{number}.total": total}
        elif total < 2:
            expected[f"s{number}"] = None
        else:
            expected[f"s{number}"] = mean(s.level for s in sites) if number else methylated / total
    return expected


@pytest.mark.parametrize("value", ["level", "counts"])
def test_windows_by_samples(bench, runtime, samples, tables, value):
    rows = bench.use(runtime).run("matrix", "--size", 40, "--value", value, "--min-depth", 2, *tables)
    places = sorted({(s.contig, (s.position - 1) // 40 * 40, s.context) for sample in samples for s in sample})
    for row, (contig, start, context) in zip(rows, places, strict=True):
        assert row == pytest.approx(cells(bench, samples, value, contig, start, start + 40, context), abs=1e-6)


@pytest.mark.parametrize("value", ["level", "counts"])
def test_features_by_samples(bench, runtime, samples, tables, value):
    draw = random.Random(1)
    starts = [draw.randrange(150) for _ in range(40)]
    features = [(draw.choice("cbaz"), at, at + draw.randint(1, 70), f"f{n}", 0, "-") for n, at in enumerate(starts)]
    options = "--annotation", bench.lines(features, "f.bed"), "--value", value, "--min-depth", 2
    rows = bench.use(runtime).run("matrix", *options, *tables)
    places = [(feature, context) for feature in features for context in ("CG", "CHG", "CHH")]
    for row, (feature, context) in zip(rows, places, strict=True):
        expected = cells(bench, samples, value, *feature[:3], context) | {"name": feature[3], "strand": "-"}
        assert row == pytest.approx(expected, abs=1e-6)
    assert "on contigs that the table lacks" in bench.stderr
    assert bench.run("matrix", *options, "--context", "CHG", *tables) == rows[1::3]


def test_windows_span_the_chunks_of_many_samples(bench):
    sites = bench.sites(length=3000)
    rows = bench.run("matrix", "--size", 7, "--value", "counts", *[bench.counts(sites)] * 150)
    totals = defaultdict(int)
    for site in sites:
        totals[site.contig, (site.position - 1) // 7 * 7, site.context] += site.total
    assert len(rows) == len(totals)
    assert {(row["contig"], row["start"], row["context"]): [*row.values()][-1] for row in rows} == totals


def test_a_window_stops_at_the_end_of_its_contig(bench):
    table = bench.file("c\tC\t7\tCG\tCG\t0.5\t1\t2\n")
    rows = bench.run("matrix", "--size", 6, "-T", bench.file(">c\nACGTTACGAA\n"), table, table)
    assert [(row["start"], row["end"]) for row in rows] == [(0, 6), (6, 10)]


def test_a_status_needs_support(bench):
    reads = [(1, 1), (2, 2), (0, 2), (2, 3), (0, 0), (55, 100), (20, 100)]
    posteriors = [0.6, 0.89, 0.9, 1, 0.95, 0.5, 0.99]
    sites = [
        site._replace(methylated=methylated, total=total, posterior=posterior, status="Methylated")
        for site, (methylated, total), posterior in zip(bench.sites(), reads, posteriors, strict=False)
    ]
    tables = bench.counts(sites, "a.CX"), bench.methylome(sites, "b.tsv")

    def column(name, *options):
        return "".join(row[name] or "." for row in bench.run("matrix", "--value", "status", *options, *tables))

    assert (column("a"), column("b")) == (".MU...U", "..MMM.M")
    assert (column("a", "--min-posterior", 0), column("b", "--min-posterior", 0)) == ("MMUM.MU", "MMMMMMM")
    assert column("a", "--size", 1) == column("b", "--size", 1) == ".MU...U"
    assert all(row["b"] is not None for row in bench.run("matrix", *tables))


def test_a_sheet_gives_the_tables_and_their_names(bench, tables):
    sheet = bench.file("sample,file\nx,s0.CX\ny,s2.tsv\n")
    assert bench.text("matrix", "--samples", sheet) == bench.text("matrix", "--names", "x,y", tables[0], tables[2])
    assert "either tables or --samples" in bench.error("matrix", "--samples", sheet, tables[0], status=2)
    assert "either tables or --samples" in bench.error("matrix", status=2)
    assert "also reads" in bench.error("matrix", "--samples", sheet, "--spectrum", tables[0], status=2)


def test_windows_and_features_exclude_each_other(bench, tables):
    assert "not both" in bench.error("matrix", "--size", 5, "--annotation", "f.bed", *tables, status=2)


def test_a_joined_chunk_in_pandas_has_the_rows_of_the_tables(samples, tables):
    frames = [chunk.to_pandas() for chunk in api.SampleJoin(list(map(api.read_table, tables)))]
    columns = ["contig", "position", "sample", "total"]
    found = [tuple(row) for frame in frames for row in frame[columns].to_numpy()]
    assert found == sorted((s.contig, s.position, n, s.total) for n, sample in enumerate(samples) for s in sample)
    assert frames[0].groupby("sample")["level"].count().astype(bool).tolist() == [False, True, True]
