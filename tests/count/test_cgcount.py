"""The command: its outputs, its messages and its exit status."""

import gzip
import json
import random
from collections import Counter
from dataclasses import replace

import pysam
import pytest

from methstream.cli.cgcount import build_parser, main
from methstream.cli.options import chosen
from methstream.count.options import CountOptions
from methstream.tables.formats import COUNT_FORMATS
from tests.count.oracle import expected_mbias, expected_rows
from tests.count.reads import BOTTOM, Read, random_genome, random_reads, write_inputs

GENOME = random_genome(random.Random(0), {"chr1": 600, "chr2": 200})
READS = random_reads(random.Random(1), GENOME, 60)
ROWS = expected_rows(GENOME, READS)


@pytest.fixture
def cgcount(tmp_path, capfd):
    """Run on the given reads, and return the status, the rows and the messages."""

    def run(*arguments, genome=GENOME, reads=READS, damage=None):
        fasta, bam = write_inputs(tmp_path, genome, reads)
        if damage:
            bam.write_bytes(damage(gzip.decompress(bam.read_bytes())))
        status = main(["-T", str(fasta), str(bam), *map(str, arguments)])
        out, err = capfd.readouterr()
        return status, [line.split("\t") for line in out.splitlines()], err.splitlines()

    return run


def test_the_default_output_is_a_cytosine_report(cgcount):
    reads = [Read("ACGTTAG"), Read("ATGTTAG"), Read("ACATCAG", strand=BOTTOM)]
    status, rows, _ = cgcount("-q", genome={"chr1": "ACGTCAGAA"}, reads=reads)
    assert status == 0
    assert [" ".join(row) for row in rows] == [
        "chr1 2 + 1 1 CG CGT",
        "chr1 3 - 0 1 CG CGT",
        "chr1 5 + 0 2 CHG CAG",
        "chr1 7 - 1 0 CHG CTG",
    ]


def test_the_librarys_defaults_are_the_commands():
    assert chosen(CountOptions, build_parser().parse_args(["-T", "ref.fa"])) == CountOptions()


@pytest.mark.parametrize("mode", ["w", "wc"], ids=["sam", "cram"])
def test_sam_and_cram_count_as_bam_does(tmp_path, count_files, mode):
    genome = {"chr1": GENOME["chr1"].replace("R", "A")}
    reads = [read for read in random_reads(random.Random(2), genome, 60, gaps=0) if read.start < 560]
    fasta, bam = write_inputs(tmp_path, genome, reads)
    other = tmp_path / "reads.other"
    with (
        pysam.AlignmentFile(bam) as source,
        pysam.AlignmentFile(other, mode, template=source, reference_filename=str(fasta)) as sink,
    ):
        for record in source:
            sink.write(record)
    assert count_files(fasta, other).rows == expected_rows(genome, reads)


@pytest.mark.parametrize("name", sorted(COUNT_FORMATS.keys() - {"cx"}))
def test_other_formats_list_covered_sites_and_can_be_indexed(cgcount, tmp_path, name):
    output = tmp_path / "counts.gz"
    assert cgcount("-O", name.upper(), "-o", output, "--write-index")[0] == 0
    with pysam.TabixFile(str(output), index=f"{output}.tbi") as table:
        assert len(list(table.fetch("chr2"))) == sum(row[0] == "chr2" and row[4] > 0 for row in ROWS)


def test_multireads_take_three_more_columns_which_only_cx_has(cgcount):
    reads = [Read("AATGAA"), Read("AACGAA", mapq=0, extra_tags=("NH:i:4",))]
    _, rows, messages = cgcount("--multireads", "--min-depth=1", genome={"chr1": "AACGAA"}, reads=reads)
    assert [" ".join(row) for row in rows] == ["chr1 3 + 0 1 CG CGA 1 0 0.25"]
    assert "cgcount: counted 1 of the dropped records as multireads, in their own columns" in messages
    status, _, messages = cgcount("--multireads", "-O", "dss")
    assert (status, messages) == (2, ["cgcount: the dss format has no columns for --multireads; give -O cx"])


def test_a_track_holds_one_context(cgcount):
    _, rows, _ = cgcount("-O", "bedgraph")
    assert [int(row[2]) for row in rows] == [row[1] for row in ROWS if row[5].startswith("CG") and row[4]]
    status, _, messages = cgcount("-O", "bedgraph", "--context", "CpG,chh")
    assert (status, messages) == (2, ["cgcount: a bedgraph holds one context; give --context CG, CHG or CHH"])


def test_the_report_accounts_for_every_record_and_call(cgcount, tmp_path):
    report = tmp_path / "report.json"
    reads = [*READS, replace(READS[0], extra_flags=0x400)]
    _, rows, messages = cgcount("--report", report, "--sample", "leaf", reads=reads)
    figures = json.loads(report.read_text())["data"]["leaf"]
    assert (figures["records"], figures["counted"], figures["dropped_duplicate"]) == (len(reads), len(READS), 1)
    assert figures["reads_total"] == sum(int(row[3]) + int(row[4]) for row in rows)
    assert "cgcount: dropped 1 duplicate (--keep-duplicates)" in messages


def test_dropping_most_reads_draws_a_warning_even_when_quiet(cgcount):
    status, _, messages = cgcount("-q", reads=READS[:5] + [replace(read, mapq=0) for read in READS[5:]])
    assert status == 0
    assert len(messages) == 1 and "warning: most of the" in messages[0] and "--min-mapq" in messages[0]


def test_many_secondary_records_draw_no_warning(cgcount):
    others = [replace(read, extra_flags=0x100) for read in READS]
    assert cgcount("-q", reads=READS + 2 * others)[::2] == (0, [])


def test_dropping_every_read_still_gives_every_row(cgcount):
    status, rows, messages = cgcount("-q", reads=[replace(READS[0], mapq=0)])
    assert (status, [row[3:5] for row in rows]) == (0, [["0", "0"]] * len(ROWS))
    assert "1 with low MAPQ (--min-mapq)" in messages[0]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"reads": []}, "no coverage: there is a header but no read"),
        ({"reads": [replace(READS[0], extra_flags=4)]}, "no coverage: every read is unmapped"),
        ({"genome": {name: sequence[::-1] for name, sequence in GENOME.items()}}, "the reads do not match"),
        ({"damage": lambda bam: bam[:-9]}, "cut short"),
        ({"damage": lambda bam: bam[:-5] + b"YD?f\0"}, "its tags cannot be read"),
        ({"reads": [Read("ACGT", extra_tags=("CG:B:I,64",))]}, "its CIGAR is over the limit"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(cgcount, tmp_path, inputs, message):
    outputs = ("-o", tmp_path / "counts.txt", "--mbias", tmp_path / "mbias.tsv")
    for arguments in (outputs, ()):
        status, rows, messages = cgcount(*arguments, **inputs)
        assert (status, rows, len(messages)) == (1, [], 1)
        assert message in messages[0]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["reads.bam", "ref.fa"]


def test_arbitrary_record_bytes_give_counts_or_one_line(cgcount, tmp_path, window):
    rng = random.Random(3)

    def damage(bam):
        damaged = bytearray(bam)
        for _ in range(3):
            damaged[rng.randrange(len(bam) // 4, len(bam))] = rng.choice((0, 255, rng.randrange(256)))
        return damaged

    everything = [
        "--multireads",
        "--keep-unmapped",
        "--min-conversion=0.5",
        "--max-variant-share=0.5",
        "--mbias",
        tmp_path / "m",
    ]
    statuses = Counter()
    for _ in range(40):
        status, _, messages = cgcount("-@1", *everything, reads=READS[:12], damage=damage)
        assert status == 0 or (status, len(messages)) == (1, 1)
        statuses[status] += 1
    assert statuses[0] and statuses[1]


def test_the_mbias_table_and_plot(cgcount, tmp_path):
    table, plot = tmp_path / "mbias.tsv", tmp_path / "mbias.svg"
    assert cgcount("--mbias", table, "--mbias-plot", plot, "--trim-r2-5prime", 2)[0] == 0
    header, *rows = (line.split("\t") for line in table.read_text().splitlines())
    assert header == ["read", "context", "position", "reads_methylated", "reads_total", "level"]
    calls = Counter()
    for read, context, position, methylated, total, level in rows:
        cell = (int(read) - 1, ("CG", "CHG", "CHH").index(context), int(position) - 1)
        calls[*cell, 0], calls[*cell, 1] = int(methylated), int(total) - int(methylated)
        assert float(level) == pytest.approx(int(methylated) / int(total), abs=1e-6)
    assert calls == expected_mbias(GENOME, READS, CountOptions(trim_r2_5prime=2))
    assert "Read 2" in plot.read_text()
