"""A join keeps what its streams are, in any order, and one command's table means the same to the next."""

import random
import re
from collections import defaultdict
from itertools import permutations
from typing import NamedTuple

import pytest

from methstream.cli import hmmimpute

COUNT_FORMATS = ("cx", "cgmap", "allc", "coverage", "methylkit", "dss", "bedmethyl")
CONTEXTS = ("CG", "CHG", "CHH")


class Row(NamedTuple):
    contig: str
    position: int
    strand: str
    context: str
    bases: str
    methylated: int = 0
    total: int = 0


def genome(draw, names=("chr2", "chr10", "chr1")):
    return {name: "TT" + "".join(draw.choices("ACGT", k=1000)) + "TT" for name in names}


def fasta(bench, sequences):
    return bench.file("".join(f">{name}\n{bases}\n" for name, bases in sequences.items()))


def cytosines(sequences):
    for contig, bases in sequences.items():
        for found in re.finditer("[CG]", bases):
            at = found.start()
            strand, three = "+", bases[at : at + 3]
            if found[0] == "G":
                strand, three = "-", bases[at - 2 : at + 1][::-1].translate(str.maketrans("ACGT", "TGCA"))
            yield Row(contig, at + 1, strand, "CG" if three[1] == "G" else "CHG" if three[2] == "G" else "CHH", three)


def covered(draw, sequences, contexts=CONTEXTS):
    rows = [row for row in cytosines(sequences) if row.context in contexts and draw.random() < 0.8]
    totals = [draw.randint(1, 30) for _ in rows]
    return [
        row._replace(methylated=draw.randint(0, total), total=total) for row, total in zip(rows, totals, strict=True)
    ]


def write(bench, rows, layout="cx"):
    def fields(r):
        counts = r.methylated, r.total - r.methylated
        return {
            "cx": [*r[:3], *counts, r.context, r.bases],
            "allc": [*r[:3], r.bases, r.methylated, r.total, 1],
            "coverage": [*r[:2], r.position, 100 * r.methylated / r.total, *counts],
            "bedgraph": [r.contig, r.position - 1, r.position, 100 * r.methylated // r.total, *counts],
            "methylome": [*r[:4], r.methylated, r.total, 0.9, 0.9, 0.1, "Methylated", 0.5],
        }[layout]

    title = f'track type="bedGraph" description="s {rows[0].context.replace("CG", "CpG")} methylation levels"'
    return bench.lines([[title]] * (layout == "bedgraph") + [fields(row) for row in rows])


def counts_in(cx):
    rows = [line.split("\t") for line in cx.splitlines()]
    counts = {(row[0], int(row[1]), row[5]): (int(row[3]), int(row[3]) + int(row[4])) for row in rows}
    assert len(counts) == len(rows)
    return counts


def summed(rows):
    counts = defaultdict(lambda: (0, 0))
    for row in rows:
        methylated, total = counts[key := (row.contig, row.position, row.context)]
        counts[key] = methylated + row.methylated, total + row.total
    return counts


def called(bench, table, *options):
    path = bench.file("")
    assert (
        hmmimpute.main(
            list(map(str, ["-q", "--method", "binomial", "--conversion-rate", 0.99, *options, "-o", path, table]))
        )
        == 0
    )
    return path


@pytest.mark.parametrize("seed", range(8))
def test_any_order_of_a_cohort_gives_the_same_rows(bench, seed):
    draw, with_reference = random.Random(seed), seed % 2
    sequences = genome(draw)
    samples, tables = [], []
    for _ in range(3):
        layout = draw.choice(["cx", "allc", "bedgraph", "methylome"] + ["coverage"] * with_reference)
        contexts = draw.sample(CONTEXTS, 1 if layout == "bedgraph" else draw.randint(1, 3))
        own = {name: sequences[name] for name in draw.sample(list(sequences), draw.randint(2, 3))}
        samples.append(covered(draw, own, contexts))
        tables.append(write(bench, samples[-1], layout))
    options = ["-T", fasta(bench, sequences)] * with_reference
    rows = [row for sample in samples for row in sample]
    contexts = {row.context for row in rows}
    rows += [row for row in cytosines(sequences) if with_reference and row.context in contexts]
    merged, matrix = bench.text("merge", *options, *tables), bench.run("matrix", "--value", "counts", *options, *tables)
    assert counts_in(merged) == summed(rows)
    strands = {(row.contig, str(row.position)): row.strand for row in rows}
    for contig, position, strand, *_ in map(str.split, merged.splitlines()):
        assert strand == strands[contig, position] or (strand == "*" and not with_reference)
    for table, sample in zip(tables, samples, strict=True):
        cells = {
            (r["contig"], r["position"], r["context"]): (r[f"{table.name}.methylated"], r[f"{table.name}.total"])
            for r in matrix
        }
        assert {key: cell for key, cell in cells.items() if cell[1]} == summed(sample)
    for order in list(permutations(tables))[1:]:
        assert bench.text("merge", *options, *order) == merged
        assert bench.run("matrix", "--value", "counts", *options, *order) == matrix


@pytest.mark.parametrize("kind", ["stranded", "strandless", "merged", "bins"])
@pytest.mark.parametrize("seed", range(2))
def test_every_table_that_is_written_is_read_back_with_its_meaning(bench, seed, kind):
    draw = random.Random(seed)
    sequences = genome(draw)
    reference = fasta(bench, sequences)
    rows = covered(draw, sequences, ["CG"] if kind == "strandless" or seed else CONTEXTS)
    table, formats = write(bench, rows, "bedgraph" if kind == "strandless" else "cx"), COUNT_FORMATS
    if kind == "strandless":
        formats = ("cx", "coverage", "methylkit", "dss", "bedmethyl")
    elif kind == "merged":
        table = bench.file(bench.text("convert", "-O", "cx", "--merge-cg", table))
        rows = [row._replace(position=row.position - (row[2:4] == ("-", "CG"))) for row in rows]
    elif kind == "bins":
        table, formats = called(bench, table, "--bin-size", 50), ("cx",)
        rows = [row._replace(position=(row.position - 1) // 50 * 50 + 1) for row in rows]
    original = bench.text("merge", "-T", reference, table)
    assert {key: cell for key, cell in counts_in(original).items() if cell[1]} == summed(rows)
    written = [bench.file(bench.text("merge", "-O", name, table)) for name in formats]
    written += [called(bench, written[0], "-O", name) for name in ("methimpute", "methylstar")]
    written += [bench.file(bench.text("convert", "-O", "cx", path)) for path in written[-2:]]
    for path in written:
        assert bench.text("merge", "-T", reference, path) == original, path.read_text()[:200]
    for name in set(COUNT_FORMATS) - set(formats):
        assert re.search("needs strands|are bins", bench.error("merge", "-O", name, table))


def test_merged_strands_do_not_meet_separate_ones(bench, runtime):
    draw = random.Random(1)
    rows = covered(draw, genome(draw), ["CG"])
    stranded = write(bench, rows)
    merged = bench.file(bench.use(runtime).text("convert", "-O", "cx", "--merge-cg", stranded))
    at_the_c = [row._replace(position=row.position - (row.strand == "-")) for row in rows]
    assert counts_in(bench.text("merge", merged, merged)) == summed(2 * at_the_c)
    for subcommand in ("merge", "matrix"):
        for tables in [*permutations([merged, stranded]), (merged, write(bench, rows, "bedgraph"))]:
            assert f"{merged} sums the two strands of each CG" in bench.error(subcommand, *tables)
    assert "sums the two strands" in bench.error("compare", called(bench, merged), called(bench, stranded))


def test_bins_stay_bins(bench):
    draw = random.Random(2)
    rows = covered(draw, genome(draw), ["CHH"])
    sites = write(bench, rows)
    bins, wider = (called(bench, sites, "--bin-size", size) for size in (50, 100))
    for subcommand in ("merge", "matrix", "compare"):
        assert "holds bins of 50 bases" in bench.error(subcommand, bins, wider)
        assert "holds cytosines" in bench.error(subcommand, called(bench, sites), bins)
    assert bench.run("compare", bins, bins)[-1]["f1"] == 1

    def reads(start, end):
        return sum(row.total for row in rows if row.contig == "chr1" and start < row.position <= end)

    annotation = bench.file("chr1\t60\t70\nchr1\t50\t100\nchr1\t49\t101\nchr1\t70\t70\n")
    for table, factor in ((bins, 1), (bench.file(bench.text("merge", bins, bins)), 2)):
        found = [row["reads_total"] / factor for row in bench.run("regions", "--annotation", annotation, table)[2::3]]
        assert found == [reads(50, 100), reads(50, 100), reads(0, 150), 0]
    profile = bench.run("profile", "--annotation", bench.file("chr1\t60\t110\t-\n"), "--flank", 0, "--bins", 5, bins)
    found = [row["reads_total"] for row in profile if (row["context"], row["coverage"]) == ("all", "all")]
    assert found == [reads(100, 150)] + 4 * [reads(50, 100)]
    windows = [[row["reads_total"] for row in bench.run("windows", "--size", 100, table)] for table in (bins, sites)]
    assert windows[0] == windows[1]
    assert "such as 100" in bench.error("windows", "--size", 75, bins)


@pytest.mark.parametrize("names", [["1", "2"], ["NC_003070.9", "NC_003071.7"], ["chr01", "chr02"]])
def test_a_spike_in_alone_is_no_match(bench, names):
    ours, theirs = (bench.methylome(bench.sites(contigs=[*own, "lambda"])) for own in (["chr1", "chr2"], names))
    annotation = bench.lines([name, 0, 99] for name in [*names, "lambda"])
    commands = [[subcommand, ours, theirs] for subcommand in ("merge", "matrix", "compare")]
    for command in commands + [[subcommand, "--annotation", annotation, ours] for subcommand in ("regions", "profile")]:
        message = bench.error(*command)
        assert "chr1, chr2" in message and ", ".join(names) in message and "only lambda" in message


def test_parts_of_one_genome_are_fine(bench):
    parts = [bench.counts(bench.sites(contigs=[name])) for name in ("chr10", "chrX", "chr2")]
    assert list(dict.fromkeys(row["contig"] for row in bench.run("matrix", *parts))) == ["chr2", "chr10", "chrX"]
    annotation = bench.lines([f"chr{number}", 0, 99] for number in range(1, 23))
    assert any(row["sites"] for row in bench.run("regions", "--annotation", annotation, parts[0]))
