"""windows, regions and profile."""

import random
from collections import defaultdict

import pytest

from methstream import api
from methstream.runtime import Runtime
from methstream.stats.overview import Overview
from methstream.tables.reader import read_table


def tangled_features(count):
    """Unsorted, nested, empty, past the end, and on a contig that the table lacks."""
    draw = random.Random(5)
    for number in range(count):
        contig, start = draw.choice(["chr1", "chr2", "10", "absent"]), draw.choice([0, draw.randrange(450)])
        yield contig, start, start + draw.choice([0, 1, 3, 40, 300]), f"f{number}", 0, draw.choice("+-.")


@pytest.mark.parametrize("size", [1, 10, 1000])
def test_windows_equal_plain_sums(bench, runtime, size):
    sites = [s._replace(position=s.position + 2**33 * (s.position > 200)) for s in bench.sites(length=250)]
    expected = defaultdict(list)
    for site in sites:
        start = (site.position - 1) // size * size
        expected[site.contig, start, start + size, site.context].append(site)
    for row in bench.use(runtime).run("windows", "--size", size, bench.methylome(sites)):
        bench.check(row, bench.measures(expected.pop((row["contig"], row["start"], row["end"], row["context"]))))
    assert not expected


def test_a_profile_leaves_out_the_control_and_is_corrected_by_it(bench, runtime):
    genome = bench.sites(contigs=["chr1"])
    control = [site._replace(contig="chrC", methylated=10, total=1000) for site in genome]
    words = "profile", "--annotation", bench.lines([("chr1", 100, 200), ("chrC", 100, 200)])
    found = bench.use(runtime).text(*words, "--control", "chrC", bench.counts(genome + control))
    assert found == bench.text(*words, "--conversion-rate", 0.99, bench.counts(genome))


def test_more_windows_than_one_batch(bench):
    sites = bench.sites(contigs=["c"], length=27_000)
    rows = bench.run("windows", "--size", 1, bench.counts(sites))
    assert [(row["end"], row["reads_total"]) for row in rows] == [(s.position, s.total) for s in sites]


def test_more_features_than_one_batch(bench):
    sites, bed = bench.sites(), list(tangled_features(9000))
    reads = defaultdict(lambda: [0] * 751)
    for site in sites:
        reads[site.contig][site.position] = site.total
    options = api.RegionOptions(annotation=(bench.lines(bed),))
    chunks = api.read_table(bench.counts(sites), runtime=Runtime(chunk_sites=50))
    found = api.regions(chunks, options).to_pandas().groupby("name", sort=False)["reads_total"].sum()
    expected = [(name, sum(reads[contig][start + 1 : end + 1])) for contig, start, end, name, *_ in bed]
    assert list(found.items()) == expected


def test_the_last_window_ends_with_its_contig(bench):
    rows = bench.run("windows", "-T", bench.file(">c\nACGTT\n"), bench.file("c\t2\t+\t1\t1\tCG\tCGT\n"))
    assert [row["end"] for row in rows] == [5]


def test_regions_equal_plain_sums_in_the_order_of_the_annotation(bench, runtime):
    sites, bed = bench.sites(), list(tangled_features(70))
    rows = bench.use(runtime).run("regions", "--annotation", bench.lines(bed), bench.methylome(sites))
    wanted = [(feature, context) for feature in bed for context in ("CG", "CHG", "CHH")]
    for row, ((contig, start, end, name, _, strand), context) in zip(rows, wanted, strict=True):
        inside = [s for s in sites if (s.contig, s.context) == (contig, context) and start < s.position <= end]
        place = {"contig": contig, "start": start, "end": end, "name": name, "strand": strand, "context": context}
        bench.check(row, place | bench.measures(inside))
    assert f"{sum(feature[0] == 'absent' for feature in bed)} of 70 features are on contigs" in bench.stderr


def bin_of(position, start, end, strand, flank, bins):
    middle = end - position + 0.5 if strand == "-" else position - start - 0.5
    for part, (first, length) in enumerate([(-flank, flank), (0, end - start), (end - start, flank)]):
        if first < middle < first + length:
            return part * bins + int((middle - first) * bins // length) + 1
    return None


@pytest.mark.parametrize("flank, bins", [(50, 4), (0, 3)])
def test_profile_equals_plain_sums(bench, runtime, flank, bins):
    sites, bed = bench.sites(), list(tangled_features(40))
    binned = defaultdict(list)
    for contig, start, end, _, _, strand in bed:
        for site in (s for s in sites if s.contig == contig):
            binned[bin_of(site.position, start, end, strand, flank, bins)].append(site)
    options = "--annotation", bench.lines(bed), "--flank", flank, "--bins", bins
    rows = bench.use(runtime).run("profile", *options, bench.methylome(sites))
    assert len(rows) == 16 * bins * (3 if flank else 1)
    for row in rows:
        own = [s for s in binned[row["bin"]] if row["context"] in (s.context, "all")]
        bench.check(row, bench.measures([s for s in own if row["coverage"] in (s.coverage, "all")]))


@pytest.mark.parametrize("subcommand", ["regions", "profile"])
def test_other_contig_names_are_an_error(bench, subcommand):
    line = bench.error(subcommand, "--annotation", bench.file("Chr1\t0\t9\n"), bench.counts(bench.sites()))
    assert "(Chr1) are not those of the table (chr2, 10, chr1)" in line


def test_the_overview_keeps_every_read_as_its_bins_widen(bench):
    sites, tables = bench.sites(length=1500), []
    for chunk_sites in (11, 1 << 16):
        overview = Overview(1, Runtime())
        for chunk in read_table(bench.counts(sites), Runtime(chunk_sites=chunk_sites)):
            overview.add(chunk)
        tables.append(overview.table()["reads_total"].tolist())
    assert tables[0] == tables[1]
    assert (sum(tables[0]), overview.width) == (sum(s.total for s in sites), 16)
