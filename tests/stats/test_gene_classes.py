"""Genes joined from their parts, and their classes."""

import random
from dataclasses import replace
from math import comb

import pytest

from bench import gene_classes as simulation
from methstream import api
from tests.stats.bench import Site

# Children before their parents, two transcripts that overlap, and a gene with no CDS.
GFF3 = """\
chr1\t.\tregion\t1\t400\t.\t.\t.\t.
chr1\t.\tCDS\t11\t50\t.\t-\t0\tID=c1;Parent=a.1,a.1-Protein
chr1\t.\tgene\t1\t300\t.\t-\t.\tID=a
chr1\t.\tmRNA\t1\t300\t.\t-\t.\tID=a.1;Parent=a
chr1\t.\texon\t1\t60\t.\t-\t.\tParent=a.1
chr1\t.\tCDS\t201\t250\t.\t-\t0\tID=c1;Parent=a.1
chr2\t.\tgene\t1\t99\t.\t+\t.\tID=b
chr2\t.\tCDS\t6\t90\t.\t+\t0\tParent=b
chr1\t.\tCDS\t31\t80\t.\t-\t0\tParent=a.2
chr1\t.\tmRNA\t1\t300\t.\t-\t.\tID=a.2;Parent=a
chr1\t.\tgene\t301\t350\t.\t+\t.\tID=rna
"""
PARTS = [
    ("chr1", 10, 50, "a", "-"),
    ("chr1", 200, 250, "a", "-"),
    ("chr2", 5, 90, "b", "+"),
    ("chr1", 30, 80, "a", "-"),
]
GTF = "".join(
    f'{contig}\t.\tCDS\t{start + 1}\t{end}\t.\t{strand}\t0\ttranscript_id "t{start}"; gene_id "{name}";\n'
    for contig, start, end, name, strand in PARTS
)
BED = "".join(f"{contig}\t{start}\t{end}\t{name}\t0\t{strand}\n" for contig, start, end, name, strand in PARTS)


@pytest.mark.parametrize(
    "text, option", [(GFF3, "--classes"), (GFF3, "--by-gene"), (GTF, "--classes"), (BED, "--by-gene")]
)
def test_a_gene_is_the_union_of_its_parts(bench, text, option):
    sites = bench.sites()
    bench.use(api.Runtime(chunk_sites=20))
    rows = bench.run("regions", option, "--annotation", bench.file(text), bench.methylome(sites))
    places = [(row["contig"], row["start"], row["end"], row["name"], row["strand"]) for row in rows]
    assert places == [("chr1", 10, 250, "a", "-")] * 3 + [("chr2", 5, 90, "b", "+")] * 3
    for row in rows:
        spans = [part[:3] for part in PARTS if part[3] == row["name"]]
        inside = [s for s in sites if any(s.contig == c and start < s.position <= end for c, start, end in spans)]
        bench.check(row, bench.measures([s for s in inside if s.context == row["context"]]))


def test_joined_genes_in_a_region_and_whole_genes_on_request(bench):
    words = "regions", "--classes", "--annotation", bench.file(GFF3), bench.counts(bench.sites())
    everything = bench.run(*words)
    assert [row["sites"] for row in bench.run(*words, "--region", "chr2")] == [row["sites"] for row in everything[3:]]
    assert bench.run(*words, "--region", "chr1:1-100") == []
    assert [row["end"] for row in bench.run(*words, "--feature-type", "gene")[::3]] == [300, 99, 350]


def genes_at(bench, levels, depth=10, length=300):
    """A gene for each triple of shares of methylated CG, CHG and CHH sites, and their BED."""
    draw, sites = random.Random(1), []
    for gene, shares in enumerate(levels):
        for offset in range(length):
            reads = depth if draw.random() < shares[offset % 3] else 0
            place = "c", gene * length + offset + 1, "+-"[offset % 2], ("CG", "CHG", "CHH")[offset % 3]
            sites.append(Site(*place, reads, depth, 1, "Methylated", 1))
    return sites, bench.lines([("c", gene * length, (gene + 1) * length) for gene in range(len(levels))])


def classes_of(bench, bed, *words):
    return [row["class"] for row in bench.run("regions", "--classes", "--annotation", bed, *words)[::3]]


def test_p_and_q_are_those_of_the_binomial_test_and_benjamini_and_hochberg(bench):
    sites, bed = genes_at(bench, [(share / 20, 0.02, 0) for share in range(8)])
    sites = [s._replace(methylated=0, total=2) if s.position > 2120 else s for s in sites]
    rows = bench.run("regions", "--classes", "--annotation", bed, bench.counts(sites))[::3]
    own = [[s for s in sites[start : start + 300 : 3] if s.total > 2] for start in range(0, 2400, 300)]
    counts = [(sum(s.methylated > 0 for s in gene), len(gene)) for gene in own]
    assert [(row["sites_methylated"], row["sites_tested"]) for row in rows] == counts
    share = sum(k for k, _ in counts) / sum(n for _, n in counts)
    p = [sum(comb(n, i) * share**i * (1 - share) ** (n - i) for i in range(k, n + 1)) for k, n in counts[:-1]]
    q = [min(other * 7 / sum(x <= other for x in p) for other in p if other >= mine) for mine in p]
    assert [row["p"] for row in rows[:-1]] == pytest.approx(p, rel=1e-3)
    assert [row["q"] for row in rows[:-1]] == pytest.approx(q, rel=1e-3)
    assert (rows[-1]["p"], rows[-1]["q"], rows[-1]["class"]) == (None, None, "undetermined")


def test_each_class_from_the_reads_alone(bench):
    sites, bed = genes_at(bench, [(0, 0, 0), (0.15, 0, 0), (0.7, 0, 0), (0.9, 0.6, 0.2), (0, 0.5, 0)])
    expected = ["unmethylated", "intermediate", "gbM", "teM", "teM"]
    assert classes_of(bench, bed, bench.counts(sites), bench.methylome(sites)) == expected * 2
    assert classes_of(bench, bed, "--background", "0.01,0.9,0.9", bench.counts(sites))[1:4] == ["gbM"] * 3
    assert set(classes_of(bench, bed, "--min-sites", 101, bench.counts(sites))) == {"undetermined"}
    only_cg = classes_of(bench, bed, bench.counts([s for s in sites if s.context == "CG"]))
    assert only_cg[2:4] == ["undetermined"] * 2
    assert "gbM cannot be told from teM" in bench.stderr


def test_a_gene_that_is_mostly_unread_can_be_methylated_but_not_unmethylated(bench):
    sites, bed = genes_at(bench, [(0, 0, 0), (0.7, 0, 0), (0.9, 0.6, 0.2)])
    for read_bases, first in ((120, "undetermined"), (180, "unmethylated")):
        captured = [s if (s.position - 1) % 300 < read_bases else s._replace(methylated=0, total=0) for s in sites]
        assert classes_of(bench, bed, bench.counts(captured)) == [first, "gbM", "teM"]


def test_the_background_is_held_within_limits(bench):
    sites, bed = genes_at(bench, [(0, 0, 0)] * 30 + [(0.06, 0, 0)])
    assert "gbM" not in classes_of(bench, bed, bench.counts(sites))
    sites, bed = genes_at(bench, [(0.9, 0.6, 0.2)] * 5)
    assert set(classes_of(bench, bed, bench.counts(sites))) == {"teM"}


def test_failed_conversion_is_not_methylation(bench):
    sites, bed = genes_at(bench, [(0, 0, 0)] * 3, depth=20)
    piled = [s._replace(methylated=3 * (s.position <= 45)) for s in sites]
    assert set(classes_of(bench, bed, bench.counts(piled))) == {"unmethylated"}
    poor = bench.counts([s._replace(methylated=5 * (s.position % 5 < 2)) for s in sites])
    assert set(classes_of(bench, bed, poor)) == {"teM"}
    assert set(classes_of(bench, bed, "--conversion-rate", 0.9, poor)) == {"unmethylated"}


@pytest.mark.parametrize("failed", [0.08, 0.15])
def test_a_poor_library_has_its_own_conversion_rate(bench, failed):
    sites, bed = genes_at(bench, [(0, 0, 0)] * 30 + [(0.8, 0, 0), (0.9, 0.7, 0.3)] * 5, depth=20)
    draw = random.Random(2)
    poor = [s._replace(methylated=s.methylated or sum(draw.random() < failed for _ in range(20))) for s in sites]
    assert classes_of(bench, bed, bench.counts(poor)) == ["unmethylated"] * 30 + ["gbM", "teM"] * 5


@pytest.mark.parametrize(("levels", "unmethylated"), [((0.12, 0.12, 0.12), 10), ((0.2, 0.15, 0.12), 1)])
def test_faint_methylation_of_most_features_is_not_poor_conversion(bench, levels, unmethylated):
    sites, bed = genes_at(bench, [(0, 0, 0)] * unmethylated + [levels] * 40, depth=100)
    counts = bench.counts(sites)
    assert classes_of(bench, bed, counts) == classes_of(bench, bed, "--conversion-rate", 1, counts)
    assert classes_of(bench, bed, counts).count("unmethylated") == unmethylated


@pytest.mark.parametrize("name", ["Usual", "2% of molecules unconverted", "No methylated CG, as in met1"])
def test_simulated_genes_at_10x(name):
    truth, found = simulation.classes(replace(simulation.SCENARIOS[name], genes=300), seed=2)
    assert (truth == found).mean() >= 0.95


def test_met1_has_no_gene_body_methylation(bench, shared):
    bed = bench.lines([("Chr3", start, start + 2000) for start in range(0, 1_000_000, 2000)])
    found = classes_of(bench, bed, *(shared / "arabidopsis" / f"{name}.CX.gz" for name in ("wt", "met1")))
    assert found[:500].count("gbM") > 80
    assert found[500:].count("gbM") == 0 < found[500:].count("teM")


def test_what_cannot_be_classed_or_joined_is_refused(bench):
    words = "regions", "--annotation", bench.file("chr1\t0\t99\n")
    table = bench.counts(bench.sites())
    assert "line 1: it names no gene" in bench.error(*words, "--by-gene", table)
    assert "three shares" in bench.error(*words, "--classes", "--background", "0.2", table, status=2)
    assert "need --classes" in bench.error(*words, "--min-sites", 20, table, status=2)
    binned = api.impute(api.read_table(table), api.ImputeOptions(method="binomial", conversion_rate=0.99, bin_size=50))
    with pytest.raises(api.DataError, match="rows are bins"):
        api.regions(binned, api.RegionOptions(annotation=(words[2],), classes=True)).to_pandas()
