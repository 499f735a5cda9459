"""--multireads: the reads that stay ambiguous, in columns of their own."""

import random
from dataclasses import replace

import pytest

from methstream.count.options import CountOptions
from tests.count.oracle import expected_rows, fragment_votes
from tests.count.reads import TOP, Read, paired, random_genome, random_reads, sequenced
from tests.count.test_unconverted import SEQUENCE, library, mammal, unconverted

MULTIREADS = CountOptions(multireads=True)
ONE_SITE = "AACGAA"
AMBIGUOUS = Read(ONE_SITE, mapq=0)


def listed(*edits, position=9000):
    return ("NM:i:1", "XA:Z:" + "".join(f"chr9,+{position},6M,{number};" for number in edits))


def at_the_site(counted):
    """The usual methylated and total, the same of multireads, and their chance."""
    row = counted.rows[0]
    return (*row[3:5], *row[6:8], round(row[8], 2))


@pytest.mark.parametrize(
    "rules",
    [{}, {"merge_cg": True, "trim_r1_5prime": 3, "trim_r2_3prime": 5, "min_base_quality": 21}],
    ids=["default", "merged-and-trimmed"],
)
def test_random_multireads_count_as_the_oracle_says(count, window, rules):
    rng, options = random.Random(0), CountOptions(keep_unconverted=True, **rules)
    genome = random_genome(rng, {"chr1": 500, "chr2": 200})
    places = {f"f{number}": rng.choice((1, 2, 4)) for number in range(150)}
    reads = [replace(read, extra_tags=(f"NH:i:{places[read.fragment]}",)) for read in random_reads(rng, genome, 150)]
    unique, twos, fours = (
        expected_rows(genome, [read for read in reads if places[read.fragment] == n], options) for n in (1, 2, 4)
    )
    rows = count(genome, reads, replace(options, multireads=True)).rows
    assert [row[:6] for row in rows] == unique
    for row, two, four in zip(rows, twos, fours, strict=True):
        total = two[4] + four[4]
        assert row[6:] == (two[3] + four[3], total, pytest.approx((two[4] / 2 + four[4] / 4) / max(total, 1)))


@pytest.mark.parametrize("sizes", [{}, {"window": 97, "reach": 1024}], ids=["default-window", "small-window"])
def test_the_usual_columns_do_not_move_and_a_mixed_pair_votes_once(count, sizes):
    rng = random.Random(1)
    genome = random_genome(rng, {"chr1": 3000})
    reads = [
        replace(sequenced(rng, genome["chr1"], read, 0, read.fragment.endswith("3")), mapq=rng.choice((0, 60)))
        for read in random_reads(rng, genome, 400)
    ]
    options = CountOptions(min_depth=1, max_variant_share=0.3)
    plain, extended = count(genome, reads, options), count(genome, reads, replace(options, multireads=True), **sizes)
    assert plain.dropped["unconverted"]
    assert ([row[:6] for row in extended.rows], extended.dropped) == (plain.rows, plain.dropped)
    assert extended.mbias == plain.mbias

    votes = fragment_votes(reads, CountOptions())
    for _, position, strand, _, total, _, _, multi_total, _ in count(
        genome, reads, replace(MULTIREADS, keep_unconverted=True), **sizes
    ).rows:
        bases = "CT" if strand == TOP else "GA"
        assert total + multi_total == sum(votes["chr1", position - 1, strand, base] for base in bases)


@pytest.mark.parametrize(
    ("mapq", "tags", "chance"),
    [
        (0, listed(1), 0.5),
        (0, listed(0, 1, 1, 2, 5), 0.25),
        (0, ("NM:i:0", "XA:Z:chr2,-C77,6M,0;chr3,+G5,1S5M,0"), 0.33),
        (0, listed(3), 0.8),
        (9, listed(3), 0.87),
        (1, ("NH:i:10",), 0.1),
        (60, ("NH:i:4",), 0.25),
        (0, ("XB:Z:40,9",), 0.02),
        (0, (), 0.05),
        (0, ("XA:Z:chr2,",), 0.8),
    ],
)
def test_the_chance_follows_from_the_places_that_tie(count, mapq, tags, chance):
    counted = count(ONE_SITE, [Read(ONE_SITE, mapq=mapq, extra_tags=tags)], MULTIREADS, "gembs")
    assert at_the_site(counted) == (0, 0, 1, 1, chance)


@pytest.mark.parametrize("flag", [0x4, 0x100, 0x200, 0x400, 0x800, 0x41])
def test_the_other_filters_hold(count, flag):
    reads = [AMBIGUOUS, replace(AMBIGUOUS, extra_flags=flag)]
    assert at_the_site(count(ONE_SITE, reads, MULTIREADS))[:4] == (0, 0, 1, 1)


def test_a_read_that_bamrescue_left_on_the_bismark_route(count):
    reads = [replace(AMBIGUOUS, extra_tags=("NH:i:2",)), Read("AATGAA", mapq=0)]
    assert at_the_site(count(ONE_SITE, reads, MULTIREADS, "bismark", program="ID:Bismark")) == (0, 1, 1, 1, 0.5)


@pytest.mark.parametrize(("tags", "reads"), [((), 0.2), (("NH:i:20",), 1)])
def test_records_with_no_primary_add_up_to_one_read_at_most(count, tags, reads):
    records = [Read(ONE_SITE, 6 * copy, mapq=255, extra_flags=0x100, extra_tags=tags) for copy in range(20)]
    duplicate = replace(records[0], extra_flags=0x500)
    rows = count(ONE_SITE * 20, [*records, duplicate], MULTIREADS, "bsmap").rows
    assert sum(row[7] * row[8] for row in rows) == pytest.approx(reads, abs=0.01)


@pytest.mark.parametrize(
    ("mate", "position", "chance"),
    [({}, 9000, 0.9), ({}, 300, 0.33), ({"mapq": 0, "extra_tags": listed(1)}, 9000, 0.5)],
    ids=["anchored", "anchored-in-a-tandem-array", "mate-has-fewer-places"],
)
def test_a_mate_narrows_the_places(count, mate, position, chance):
    ambiguous = replace(AMBIGUOUS, extra_tags=listed(1, 1, position=position))
    reads = paired(ambiguous, Read("AAAAAA", 20, **mate))
    assert at_the_site(count(ONE_SITE + "A" * 30, reads, MULTIREADS, "gembs")) == (0, 0, 1, 1, chance)


def test_unconverted_multireads_are_left_out(count):
    sound, odd = library(10, mammal, span=(0, 3000)), library(0.2, unconverted, span=(0, 3000), name="u")
    rows = count(SEQUENCE, [replace(read, mapq=0) for read in sound + odd], MULTIREADS).rows
    assert [row[6:8] for row in rows] == [row[3:5] for row in expected_rows({"chr1": SEQUENCE}, sound)]
