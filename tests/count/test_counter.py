"""The C counter against the oracle, and the rules one at a time."""

import random
from dataclasses import replace

import pytest

from methstream import api
from methstream.count.options import CountOptions
from methstream.errors import DataError
from methstream.sites import StreamInfo
from tests.count.oracle import expected_mbias, expected_rows
from tests.count.reads import BOTTOM, Read, paired, random_genome, random_reads, sequenced, write_inputs

ONE_SITE = "AACGAA"  # a plus-strand CG at position 3, and its partner at 4
METHYLATED, UNMETHYLATED = Read("AACGAA"), Read("AATGAA")

OPTION_SETS = {
    "default": CountOptions(),
    "trimmed": CountOptions(trim_r1_5prime=4, trim_r1_3prime=1, trim_r2_5prime=7, trim_r2_3prime=9, min_base_quality=0),
    "merged": CountOptions(merge_cg=True, contexts=("CG", "CHH"), min_depth=2, min_base_quality=21),
    "variants": CountOptions(merge_cg=True, max_variant_share=0.1, min_opposite_depth=2),
}


@pytest.mark.parametrize("name", OPTION_SETS)
def test_random_reads_count_as_the_oracle_says(count, window, runtime, name):
    rng = random.Random(f"{name} {runtime.threads} {runtime.chunk_sites}")
    genome = random_genome(rng, {"chr1": 400, "one": 1, "two": 2, "short": 9, "chr2": 200})
    reads, options = random_reads(rng, genome, 200), replace(OPTION_SETS[name], keep_unconverted=True)
    counted = count(genome, reads, options, runtime=runtime)
    assert counted.rows == expected_rows(genome, reads, options)
    assert counted.mbias == expected_mbias(genome, reads, options)
    assert counted.tally.counts.disputed_bases > 0
    assert (counted.tally.counts.variant_sites > 0) == (name == "variants")


def test_rows_follow_the_header_and_end_with_the_contigs_that_it_lacks(count, window):
    rng = random.Random(1)
    genome = random_genome(rng, {"absent": 50, "2": 90, "empty": 40, "1": 80, "also-absent": 30})
    reads = random_reads(rng, {name: genome[name] for name in "12"}, 20)
    ordered = {name: genome[name] for name in ("1", "empty", "2", "absent", "also-absent")}
    assert count(genome, reads, header_contigs=["1", "empty", "2"]).rows == expected_rows(ordered, reads)


def test_contexts_end_with_their_contig(count):
    rows = count({"chr1": "GCNCGNCAC", "next": "GGCG"}, [Read("GC")]).rows
    assert [(row[0], row[1], row[5]) for row in rows] == [
        *[("chr1", 4, "CGN"), ("chr1", 5, "CGN"), ("chr1", 7, "CAC")],
        *[("next", 3, "CGN"), ("next", 4, "CGC")],
    ]


def test_an_indel_does_not_change_a_context(count):
    assert count("AACAGAA", [Read("AACGAA", cigar="3M1D3M")]).rows[0] == ("chr1", 3, "+", 1, 1, "CAG")


def test_an_equals_sign_is_the_reference_base(count):
    assert count(ONE_SITE, [Read("======"), Read("======", strand=BOTTOM)]).covered == {3: (1, 1), 4: (1, 1)}


@pytest.mark.parametrize(
    ("change", "reason", "switch"),
    [
        ({"extra_flags": 0x4}, "unmapped", {"keep_unmapped": True}),
        ({"extra_flags": 0x100}, "secondary", {"keep_secondary": True}),
        ({"extra_flags": 0x800}, "supplementary", {"keep_supplementary": True}),
        ({"extra_flags": 0x400}, "duplicate", {"keep_duplicates": True}),
        ({"extra_flags": 0x200}, "qc_fail", {"keep_qc_fail": True}),
        ({"extra_flags": 0x41}, "improper_pair", {"keep_improper": True}),
        ({"extra_tags": ("NH:i:2",)}, "multimapped", {"keep_multimapped": True}),
        ({"mapq": 9}, "low_mapq", {"min_mapq": 9}),
    ],
)
def test_each_reason_to_drop_has_its_count_and_its_switch(count, change, reason, switch):
    reads = [replace(UNMETHYLATED, mapq=10), replace(METHYLATED, **change)]
    strict, lenient = count(ONE_SITE, reads), count(ONE_SITE, reads, CountOptions(**switch))
    assert (strict.covered, strict.dropped) == ({3: (0, 1)}, {reason: 1})
    assert (lenient.covered, lenient.dropped) == ({3: (1, 2)}, {})


def test_a_record_without_bases_is_dropped(count):
    assert count(ONE_SITE, [METHYLATED, Read("", cigar="6M"), Read("AACG", cigar="4S")]).dropped == {"no_bases": 2}


def test_base_quality_has_a_floor_that_a_missing_quality_passes(count):
    reads = [replace(METHYLATED, qualities=(quality,) * 6) for quality in (4, 5)] + [UNMETHYLATED]
    counted = count(ONE_SITE, reads)
    assert (counted.covered, counted.tally.counts.low_quality_bases) == ({3: (1, 2)}, 1)
    assert count(ONE_SITE, reads, CountOptions(min_base_quality=60)).covered == {3: (0, 1)}


def test_bismark_reads_pass_at_any_mapq_unless_one_is_asked_for(count):
    reads, header = [UNMETHYLATED, replace(METHYLATED, mapq=0)], {"aligner": "bismark", "program": "ID:Bismark"}
    assert count(ONE_SITE, reads, **header).covered == {3: (1, 2)}
    assert count(ONE_SITE, reads, CountOptions(min_mapq=10), **header).covered == {3: (0, 1)}


def test_rescued_reads_pass_the_default_mapq_and_can_be_left_out(count):
    reads = [UNMETHYLATED, replace(METHYLATED, mapq=3, extra_tags=("rp:f:0.5", "rn:i:2"))]
    counted = count(ONE_SITE, reads)
    assert (counted.covered, counted.tally.counts.rescued) == ({3: (1, 2)}, 1)
    assert count(ONE_SITE, reads, CountOptions(min_mapq=10)).dropped == {"low_mapq": 1}
    assert count(ONE_SITE, reads, CountOptions(no_rescued=True)).dropped == {"rescued": 1}


def test_unconverted_reads_are_judged_by_chh_alone(count):
    genome = "CAACAACAACAACGACGACAGCAG"
    reads = [Read(genome), Read("CAACAACAATAACGACGACAGCAG"), Read("CAACAATAATAACGACGACAGCAG")]
    assert count(genome, reads).dropped == {}
    assert count(genome, reads, CountOptions(min_conversion=0.25)).dropped == {"unconverted": 1}
    counted = count(genome, reads, CountOptions(min_conversion=1))
    assert (counted.dropped, counted.covered[7]) == ({"unconverted": 2}, (0, 1))


def test_a_variant_keeps_its_row_and_loses_its_counts(count):
    reads = [UNMETHYLATED] + [replace(UNMETHYLATED, strand=BOTTOM)] * 4
    assert count(ONE_SITE, reads).covered == {3: (0, 1), 4: (4, 4)}
    assert count(ONE_SITE, reads[:-1], CountOptions(max_variant_share=0.5)).covered == {3: (0, 1), 4: (3, 3)}
    counted = count(ONE_SITE, reads, CountOptions(max_variant_share=0.5))
    assert (len(counted.rows), counted.covered, counted.tally.counts.variant_sites) == (2, {4: (4, 4)}, 1)


def test_many_scaffolds_share_a_window(count, window):
    rng = random.Random(2)
    genome = random_genome(rng, {f"s{number}": rng.randint(1, 40) for number in range(300)})
    reads = random_reads(rng, genome, 300)
    assert count(genome, reads).rows == expected_rows(genome, reads)


@pytest.mark.parametrize("gap", ["N", "D"])
def test_mates_meet_beyond_a_gap_of_several_windows(count, gap):
    genome = ONE_SITE + "A" * 400_000 + ONE_SITE
    spliced = Read("AACGAAAACGAA", cigar=f"6M400000{gap}6M")
    reads = [*paired(spliced, replace(METHYLATED, start=400_006)), *paired(replace(spliced, fragment="s"), spliced)]
    assert count(genome, reads).covered == {3: (2, 2), 400_009: (2, 2)}


def test_reads_of_another_sequence_are_refused(count):
    rng = random.Random(3)
    genome, other = (random_genome(rng, {"chr1": 2000}) for _ in "ab")
    with pytest.raises(DataError, match=r"reads do not match .*ref.fa.* give -T"):
        count(other, random_reads(rng, genome, 30))


def test_one_foreign_contig_among_good_ones_is_refused(count):
    rng = random.Random(4)
    genome = random_genome(rng, {"chr1": 12_000, "chr2": 3000})
    reads = [
        sequenced(rng, sequence, Read("", start, "150M", contig=contig), errors=0.01)
        for contig, sequence in genome.items()
        for start in range(0, len(sequence) - 150, 7)
    ]
    with pytest.raises(DataError, match=r"read r at chr2:\d+: the reads up to here do not match"):
        count(genome | {"chr2": "A" + genome["chr2"][:-1]}, reads)


def test_a_pile_of_badly_aligned_reads_is_no_wrong_reference(count):
    genome = "CAT" * 50
    reads = [Read("TAT" * 50)] * 10 + [Read("AAT" * 49, start=3)] * 200
    assert count(genome, reads).covered[4] == (0, 10)


def test_each_chunk_says_what_the_stream_is(tmp_path):
    fasta, bam = write_inputs(tmp_path, {"chr1": "AACGACAGAA"}, [Read("AACGACAGAA")], "bwa-meth")
    bam = bam.rename(tmp_path / "leaf.sorted.bam")
    (plain,) = api.count(bam, fasta)
    assert plain.info == StreamInfo("leaf", ("CG", "CHG", "CHH"))
    (merged,) = api.count(bam, fasta, CountOptions(contexts=("CHG", "CG"), merge_cg=True))
    assert merged.info == StreamInfo("leaf", ("CG", "CHG"), merged=("CG",))
