"""The bases that a read has beyond its fragment are left out if they are an adapter's."""

import random
from dataclasses import replace

import pysam
import pytest

from methstream.count.options import CountOptions
from tests.count.oracle import expected_rows
from tests.count.reads import BOTTOM, TOP, Read, paired, random_reads, reverse_complement, sequenced, write_inputs

TRUSEQ, NEXTERA, MGI = "AGATCGGAAGAGCACACGTC", "CTGTCTCTTATACACATCTC", "AAGTCGGATCGTAGCCATGT"
GENOME = "".join(random.Random(1).choices("ACGT", k=400))
LENGTH = 40


def pair_within(rng, start, name="r"):
    """Both mates read the whole of a fragment."""
    first = Read("", start, f"{LENGTH}M", fragment=name, strand=rng.choice((TOP, BOTTOM)))
    first = replace(sequenced(rng, GENOME, first, errors=0), qualities=None, complementary=rng.random() < 0.5)
    return paired(first, first)


def read_on(pair, beyond, cigar=None):
    """The pair with these bases at each 3' end. `cigar` is that of the forward read."""
    forward = replace(pair[0], cigar=cigar or f"{LENGTH + len(beyond)}M").operations
    start, span = pair[0].start, sum(length for length, kind in forward if kind in "MD")

    def longer(read):
        operations = forward[:: -1 if read.leftward else 1]
        read = replace(read, cigar="".join(f"{length}{kind}" for length, kind in operations), template_length=LENGTH)
        if not read.leftward:
            return replace(read, bases=read.bases + beyond)
        bases = reverse_complement(beyond) + read.bases
        return replace(read, bases=bases, start=start + LENGTH - span, template_length=-LENGTH)

    one, other = map(longer, pair)
    return [replace(one, mate_start=other.start), replace(other, mate_start=one.start)]


@pytest.mark.parametrize("adapter", [TRUSEQ, NEXTERA, MGI])
@pytest.mark.parametrize("aligner", ["bwa-meth", "biscuit"])
def test_pairs_count_as_if_they_had_been_trimmed(count, window, adapter, aligner):
    rng = random.Random(2)
    pairs = [pair_within(rng, rng.randint(30, 300), f"f{number}") for number in range(40)]
    reads = [read for pair in pairs for read in read_on(pair, adapter[: rng.randint(2, 20)])]
    counted = count(GENOME, reads, aligner=aligner)
    assert counted.rows == expected_rows({"chr1": GENOME}, [read for pair in pairs for read in pair])
    assert counted.tally.summary().figures["reads_with_adapter"] == sum(len(read.bases) >= LENGTH + 4 for read in reads)


@pytest.mark.parametrize(("aligner", "stated"), [("bwa-meth", LENGTH - 8), ("bismark", 2 * LENGTH)])
def test_so_do_pairs_whose_tlen_does_not_show_the_end(count, aligner, stated):
    """The first stands for mates that lost 8 bases at their 5' ends."""
    rng = random.Random(2)
    pairs = [pair_within(rng, rng.randint(30, 300), f"f{number}") for number in range(40)]
    reads = [read for pair in pairs for read in read_on(pair, TRUSEQ[: rng.randint(5, 20)])]
    counted = count(GENOME, [replace(read, template_length=stated) for read in reads], aligner=aligner)
    assert counted.rows == expected_rows({"chr1": GENOME}, [read for pair in pairs for read in pair])


def as_bsbolt_pairs(read, has_mate_cigar):
    """Its TLEN runs from the end of one adapter to that of the other, and 0x20 follows the strand."""
    outer = (2 * len(read.bases) - LENGTH) * (-1 if read.leftward else 1)
    outer *= not has_mate_cigar  # samtools fixmate adds that, and may find the mates' ends 0 apart
    mate = {"extra_flags": 0x20 * (read.strand == BOTTOM), "extra_tags": (f"MC:Z:{read.cigar}",) * has_mate_cigar}
    return replace(read, template_length=outer, **mate)


@pytest.mark.parametrize("has_mate_cigar", [False, True])
def test_bsbolts_adapters_are_found_by_the_mate(count, has_mate_cigar):
    rng = random.Random(2)
    pairs = [pair_within(rng, rng.randint(30, 300), f"f{number}") for number in range(40)]
    reads = [read for pair in pairs for read in read_on(pair, TRUSEQ[: rng.randint(2, 20)])]
    counted = count(GENOME, [as_bsbolt_pairs(read, has_mate_cigar) for read in reads], aligner="bsbolt")
    assert counted.rows == expected_rows({"chr1": GENOME}, [read for pair in pairs for read in pair])


@pytest.mark.parametrize(
    ("beyond", "cigar"),
    [("AGATCTGAAGTGCACA", None), (TRUSEQ, "50M10S"), (TRUSEQ, "40M2I18M"), (TRUSEQ, "40M3D20M"), (TRUSEQ, "38M2D22M")],
    ids=["errors", "clipped", "insertion", "deletion", "deletion-in-fragment"],
)
def test_an_adapter_is_found_however_it_was_aligned(count, beyond, cigar):
    counted = count(GENOME, read_on(pair_within(random.Random(3), 100), beyond, cigar))
    assert counted.covered and set(counted.covered) <= set(range(99, 103 + LENGTH))
    assert counted.tally.counts.with_adapter == 2


@pytest.mark.parametrize("adapter", [TRUSEQ, NEXTERA, MGI])
@pytest.mark.parametrize("aligner", ["bwa-meth", "bismark", "bsbolt"])
def test_single_reads_count_as_if_they_had_been_trimmed(count, window, adapter, aligner):
    rng = random.Random(6)
    trimmed, reads = [], []
    for number in range(60):
        pair, beyond = pair_within(rng, rng.randint(80, 300), f"f{number}"), adapter[: rng.randint(7, 20)]
        clipped = rng.choice((0, 50)) * (len(beyond) > 12)
        whole = read_on(pair, beyond + "A" * clipped, f"{LENGTH + len(beyond)}M" + f"{clipped}S" * bool(clipped))
        for kept, read in [(trimmed, pair[0]), (reads, whole[0])]:
            kept.append(replace(read, number=0, mate_start=-1, template_length=0))
    counted = count(GENOME, reads, aligner=aligner)
    assert counted.rows == expected_rows({"chr1": GENOME}, trimmed)
    assert counted.tally.counts.with_adapter == len(reads)


@pytest.mark.parametrize("strand", [TOP, BOTTOM])
@pytest.mark.parametrize(
    ("reference", "end"),
    [("AGACCGGAAGAG", "AGATCGGAAGAG"), ("ACATCG", "AGATCG"), ("AGATCGGAGGAGAAAAAA", "AGATCGGAGGAGAATTAA")],
    ids=["converted", "a-snp", "snps-further-on"],
)
def test_a_read_keeps_an_end_where_the_genome_spells_the_adapter(count, strand, reference, end):
    turn = str if strand == TOP else reverse_complement
    counted = count(
        turn(GENOME[:40] + reference + "AA"), [Read(turn(GENOME[:40] + end), 2 * (strand == BOTTOM), strand=strand)]
    )
    assert counted.covered[45 if strand == TOP else len(end) - 2] == (1, 1)


@pytest.mark.parametrize("flags", [(), ("-f", "0x40", "--remove-flags", "0xeb")], ids=["pairs", "single"])
def test_calmd_e_hides_no_adapter(count_files, tmp_path, flags):
    rng = random.Random(2)
    pairs = [pair_within(rng, rng.randint(30, 300), f"f{number}") for number in range(40)]
    fasta, bam = write_inputs(tmp_path, {"chr1": GENOME}, [read for pair in pairs for read in read_on(pair, TRUSEQ)])
    plain, unspelt = tmp_path / "plain.bam", tmp_path / "unspelt.bam"
    plain.write_bytes(pysam.view("-b", *flags, str(bam)))
    unspelt.write_bytes(pysam.calmd("-e", "-b", str(plain), str(fasta)))
    counted = count_files(fasta, unspelt)
    assert counted.rows == count_files(fasta, plain).rows
    assert counted.tally.counts.with_adapter == (40 if flags else 80)


def test_random_ends_count_as_the_oracle_has_them(count):
    rng = random.Random(7)
    reads = []
    for read in random_reads(rng, {"chr1": GENOME}, 400, pairs=0.3):
        bases = list(reverse_complement(read.bases) if read.leftward else read.bases)
        tail = min(rng.randint(3, 50), len(bases))
        for index, base in zip(range(-tail, 0), rng.choice((TRUSEQ, NEXTERA, MGI)), strict=False):
            bases[index] = base if rng.random() < 0.95 else "T"
        bases = "".join(bases)
        reads.append(replace(read, bases=reverse_complement(bases) if read.leftward else bases))
    counted = count(GENOME, reads)
    assert counted.rows == expected_rows({"chr1": GENOME}, reads)
    assert counted.tally.counts.with_adapter > 100


def test_the_genome_beyond_a_trimmed_mate_counts(count):
    rng = random.Random(4)
    mates = (sequenced(rng, GENOME, Read("", start, "60M"), errors=0) for start in (110, 100))
    reads = [replace(read, template_length=50) for read in paired(*mates)]
    counted = count(GENOME, reads)
    assert counted.rows == expected_rows({"chr1": GENOME}, reads)
    assert not counted.tally.counts.with_adapter


def test_one_base_is_too_little_to_tell(count):
    rng = random.Random(5)
    reads = [read for number in range(40) for read in read_on(pair_within(rng, 30 + 7 * number, f"f{number}"), "C")]
    assert count(GENOME, reads).rows == expected_rows({"chr1": GENOME}, reads)


def test_keep_unconverted_counts_the_adapter(count):
    reads = read_on(pair_within(random.Random(3), 100), TRUSEQ)
    options = CountOptions(keep_unconverted=True)
    rows = count(GENOME, reads, options).rows
    assert rows == expected_rows({"chr1": GENOME}, reads, options) != count(GENOME, reads).rows


def test_real_pairs_show_as_little_chh_through_bwa_meth_as_through_bismark(shared, count_files):
    """A tenth of them run into the adapter, which Bismark seldom aligns."""

    def chh_level(aligner):
        folder, options = shared / "paired-reads", CountOptions(contexts=("CHH",), min_depth=1)
        rows = count_files(folder / "reference.fa", folder / f"{aligner}.bam", options).rows
        return sum(row[3] for row in rows) / sum(row[4] for row in rows)

    assert chh_level("bwameth") == pytest.approx(chh_level("bismark"), rel=0.05)
