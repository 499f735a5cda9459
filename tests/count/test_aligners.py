"""Each aligner's way to tell the strand, the direction and the mate."""

import gzip
import random
from dataclasses import replace

import pytest

from methstream.count.options import CountOptions
from methstream.errors import DataError
from tests.count.oracle import expected_mbias, expected_rows
from tests.count.reads import ALIGNERS, BOTTOM, Read, random_genome, random_reads, sequenced, write_inputs

LIBRARIES = {"directional": 0, "pbat": 1, "non-directional": 0.5}
TRIMMED = CountOptions(trim_r1_5prime=3, trim_r1_3prime=1, trim_r2_3prime=5)
GENOME = random_genome(random.Random(0), {"chr1": 900})


def library_reads(library, **settings):
    return random_reads(random.Random(library), GENOME, 150, complementary=LIBRARIES[library], **settings)


def long_reads(library):
    """Single reads with enough conversions to show their strand."""
    rng = random.Random(library)
    reads = (Read("", start, "150M", fragment=f"r{start}", strand=rng.choice("+-")) for start in range(0, 700, 7))
    reads = (replace(read, complementary=rng.random() < LIBRARIES[library]) for read in reads)
    return [sequenced(rng, GENOME["chr1"], read, errors=0.01) for read in reads]


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("aligner", sorted(ALIGNERS.keys() - {"untagged", "bismark"}))
def test_tags_give_the_strand_and_the_read_as_sequenced(count, aligner, library):
    reads = library_reads(library)
    if aligner == "abismal 3.3":  # a stub of a read cannot show which way round it is
        reads = [read for read in reads if max(read.start, read.mate_start) < 870]
    # Its adapters are found by the mate's place, and dovetailing mates may spell an adapter's first two bases.
    options = replace(TRIMMED, keep_unconverted=aligner == "bsbolt")
    counted = count(GENOME, reads, options, aligner)
    assert counted.rows == expected_rows(GENOME, reads, options)
    assert counted.mbias == expected_mbias(GENOME, reads, options)
    assert not counted.tally.summary().warnings


@pytest.mark.parametrize(
    ("library", "command", "pairs"),
    [("directional", "", 0.7), ("pbat", "--pbat", 0.7), ("non-directional", "--non_directional", 0)],
)
def test_bismarks_header_undoes_its_swapped_flags(count, library, command, pairs):
    reads = library_reads(library, pairs=pairs)
    counted = count(GENOME, reads, TRIMMED, "bismark", program=f'ID:Bismark\tCL:"bismark {command} -1 a -2 b"')
    assert counted.rows == expected_rows(GENOME, reads, TRIMMED)
    assert counted.mbias == expected_mbias(GENOME, reads, TRIMMED)


def test_bismarks_non_directional_mates_cannot_be_trimmed_apart(count):
    reads, program = library_reads("non-directional"), "ID:Bismark\tCL:bismark --non_directional"
    alike = CountOptions(trim_r1_5prime=3, trim_r2_5prime=3)
    counted = count(GENOME, reads, alike, "bismark", program=program)
    assert counted.rows == expected_rows(GENOME, reads, alike)
    assert "M-bias mixes" in counted.tally.summary().warnings[0]
    with pytest.raises(DataError, match="trim both reads alike, or align with --strandID"):
        count(GENOME, reads, TRIMMED, "bismark", program=program)
    counted = count(GENOME, reads, TRIMMED, "bismark --strandID", program=program)
    assert counted.rows == expected_rows(GENOME, reads, TRIMMED)


@pytest.mark.parametrize("library", ["directional", "pbat"])
def test_the_library_gives_untagged_reads_their_strand(count, library):
    reads = library_reads(library)
    assert count(GENOME, reads, CountOptions(library=library), "untagged").rows == expected_rows(GENOME, reads)


def test_untagged_non_directional_reads_go_by_their_conversions(count):
    reads = long_reads("non-directional")
    unconverted = sequenced(random.Random(0), GENOME["chr1"], reads[0], errors=0, methylation=1)
    counted = count(GENOME, [*reads, unconverted], CountOptions(library="non-directional"), "untagged")
    assert (counted.rows, counted.dropped) == (expected_rows(GENOME, reads), {"unknown_strand": 1})


@pytest.mark.parametrize(
    ("library", "assumed"),
    [("pbat", None), ("non-directional", None), ("directional", "pbat"), ("non-directional", "pbat")],
)
def test_untagged_reads_that_contradict_the_library_are_refused(count, library, assumed):
    with pytest.raises(DataError, match=f"try --library {library}$"):
        count(GENOME, long_reads(library), CountOptions(library=assumed), "untagged")


def test_a_stray_complementary_read_is_dropped_and_not_taken_for_methylated(count):
    reads = long_reads("directional")[:5]
    counted = count(GENOME, [*reads, replace(reads[0], complementary=True)], aligner="untagged")
    assert (counted.rows, counted.dropped) == (expected_rows(GENOME, reads), {"other_strand": 1})


def test_tags_outrank_the_library_and_wrongly_tagged_reads_are_dropped(count):
    reads = long_reads("directional")
    assert count(GENOME, reads, CountOptions(library="pbat")).rows == expected_rows(GENOME, reads)
    counted = count(GENOME, [replace(read, strand=BOTTOM) for read in reads])
    assert counted.rows == expected_rows(GENOME, [read for read in reads if read.strand == BOTTOM])
    assert "other strand than their tags say" in counted.tally.summary().warnings[-1]


@pytest.mark.parametrize("library", LIBRARIES)
def test_biscuits_undecided_reads_follow_the_flags_where_its_other_reads_do(count, library):
    reads = long_reads(library)
    tagged = [replace(read, extra_tags=(f"YD:A:{'fr'[read.strand == BOTTOM]}",)) for read in reads]
    undecided = sequenced(random.Random(0), GENOME["chr1"], reads[-1], errors=0, methylation=1)
    undecided = replace(undecided, fragment="u", extra_tags=("YD:A:u",))
    counted = count(GENOME, [*tagged, undecided], CountOptions(keep_unconverted=True), "untagged")
    is_known = library != "non-directional"
    assert counted.rows == expected_rows(GENOME, reads + [undecided] * is_known)
    assert counted.dropped == ({} if is_known else {"unknown_strand": 1})


def test_a_missing_quality_may_be_marked_in_its_first_byte_alone(tmp_path, count_files):
    fasta, bam = write_inputs(tmp_path, {"chr1": "AACGAA"}, [Read("AACGAA")], "bs-seeker2")
    before, mark, after = gzip.decompress(bam.read_bytes()).rpartition(b"\xff" * 6)
    assert after.startswith(b"XO")
    bam.write_bytes(before + mark[:1] + bytes(5) + after)
    assert count_files(fasta, bam).covered == {3: (1, 1)}


def test_bismarks_ambig_bam_is_refused(count):
    read = Read("AATGAA", mapq=1, extra_tags=("XM:i:0", "XG:i:0", "YT:Z:UU"))
    with pytest.raises(DataError, match="--ambig_bam"):
        count("AACGAA", [read], aligner="untagged", program="ID:Bismark")


def test_hisat_3n_for_another_chemistry_is_refused(count):
    program = "ID:hisat2\tCL:hisat-3n --base-change {} -x index"
    assert count("AACGAA", [Read("AACGAA")], aligner="hisat-3n", program=program.format("C,T")).covered
    with pytest.raises(DataError, match="--base-change T,C"):
        count("AACGAA", [Read("AACGAA")], aligner="hisat-3n", program=program.format("T,C"))


def test_hisat_3n_merged_with_bismark_is_not_taken_for_the_ambig_bam(count):
    read = Read("AACGAA", extra_tags=("XG:i:0", "YT:Z:UU"))
    assert count("AACGAA", [read], aligner="hisat-3n", program="ID:Bismark\n@PG\tID:hisat2").covered == {3: (1, 1)}


@pytest.mark.parametrize("program", ["ID:Bismark\n@PG\tID:bwa-meth", "ID:bwa-meth\n@PG\tID:Bismark"])
def test_a_merge_with_bismark_does_not_let_another_aligners_multireads_count(count, program):
    assert count("AACGAA", [Read("AACGAA", mapq=0)], program=program).dropped == {"low_mapq": 1}


@pytest.mark.parametrize(("agreeing", "opposing", "is_counted"), [(18, 2, True), (17, 3, False), (10, 9, True)])
def test_the_library_is_nine_in_ten_of_twenty_tagged_reads_or_more(count, agreeing, opposing, is_counted):
    reads = [Read("AATGAA", extra_tags=(f"YD:A:{strand}",)) for strand in "f" * agreeing + "r" * opposing]
    undecided = Read("ACGAA", 1, extra_tags=("YD:A:u",))
    assert count("AACGAA", [*reads, undecided], aligner="untagged").tally.counts.counted == len(reads) + is_counted


@pytest.mark.parametrize(("bases", "dropped"), [("TAAATG", {}), ("TAAAAG", {"other_strand": 1})])
def test_four_conversions_on_the_other_strand_drop_an_untagged_read(count, bases, dropped):
    genome = "TGGGGG" if dropped else "TGGGTG"
    reads = [Read(genome + "TT", fragment=f"r{number}") for number in range(3)]
    assert count(genome + "CC", [*reads, Read(bases)], aligner="untagged").dropped == dropped


@pytest.mark.parametrize(("mistagged", "warns"), [(4, False), (7, True)])
def test_over_one_mistagged_read_in_twenty_draws_the_warning(count, mistagged, warns):
    reads = [Read("TTTTTA")] * (100 - mistagged) + [Read("TTTTTA", strand=BOTTOM)] * mistagged
    assert any("their tags say" in line for line in count("CCCCCA", reads).tally.summary().warnings) == warns


@pytest.mark.parametrize(
    ("program", "aligner", "tags", "counted"),
    [
        ("ID:Bismark\n@PG\tID:bwa-meth", "bismark", ("XM:Z:..Z...",), True),
        ("ID:bwa-meth\n@PG\tID:Bismark", "bismark", ("XM:Z:..Z...",), True),
        ("ID:bwa-meth\n@PG\tID:Bismark", "bismark", (), False),
        ("ID:bwa-meth\n@PG\tID:Bismark", "bsbolt", ("XM:Z:..Z...",), False),
        ("ID:DRAGEN", "dragen", ("XM:Z:..Z...",), False),
    ],
)
def test_each_read_of_a_merge_goes_by_its_own_aligners_mapq(count, program, aligner, tags, counted):
    reads = [Read("AACGAA", mapq=1, extra_tags=tags)]
    assert count("AACGAA", reads, aligner=aligner, program=program).dropped == ({} if counted else {"low_mapq": 1})
    assert count("AACGAA", reads, CountOptions(min_mapq=2), aligner, program=program).dropped == {"low_mapq": 1}
