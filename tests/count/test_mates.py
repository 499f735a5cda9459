"""A fragment votes once at a position."""

from dataclasses import replace

import pytest

from methstream.count.options import CountOptions
from tests.count.reads import Read, paired

ONE_SITE = "AACGAA"


def showing(base, quality=30, **fields):
    return Read(f"AA{base}GAA", qualities=(quality,) * 6, **fields)


@pytest.mark.parametrize(
    ("first", "second", "vote"),
    [
        (("C", 30), ("C", 30), (1, 1)),
        (("C", 30), ("T", 29), (1, 1)),
        (("C", 30), ("T", 30), None),
        (("C", 20), ("A", 30), None),
        (("T", 30), ("A", 20), (0, 1)),
        (("T", 20), ("N", 30), (0, 1)),
        (("C", 4), ("C", 4), None),
        (("C", 4), ("T", 5), (0, 1)),
    ],
)
def test_the_better_base_wins_and_a_tie_is_no_vote(count, first, second, vote):
    for one, other in ((first, second), (second, first)):
        assert count(ONE_SITE, paired(showing(*one), showing(*other))).covered.get(3) == vote


def test_a_read_whose_mate_was_dropped_votes_alone(count):
    for mapqs in ((0, 60), (60, 0)):
        assert count(ONE_SITE, paired(*(showing("C", mapq=mapq) for mapq in mapqs))).covered == {3: (1, 1)}


def test_a_mate_stands_in_for_a_trimmed_base(count):
    reads = paired(showing("C", 40), showing("T", 20))
    assert count(ONE_SITE, reads, CountOptions(trim_r1_5prime=3)).covered == {3: (0, 1)}


def test_mates_meet_without_mate_positions(count):
    reads = [replace(read, mate_start=-1) for read in paired(showing("C"), Read("CGAA", start=2))]
    assert count(ONE_SITE, reads).covered == {3: (1, 1)}


@pytest.mark.parametrize("mark", "/.#")
def test_a_mate_number_is_no_part_of_the_name(count, mark):
    reads = [replace(read, fragment=f"run{mark}{read.number}") for read in paired(showing("C"), showing("C"))]
    assert count(ONE_SITE, reads).covered == {3: (1, 1)}


def test_fragments_numbered_1_and_2_stay_apart(count):
    first = paired(showing("C", fragment="SRR.1"), Read("AA", start=4))
    second = paired(Read("A", start=1, fragment="SRR.2"), Read("CGAA", start=2))
    assert count(ONE_SITE, first + second).covered == {3: (2, 2)}


@pytest.mark.parametrize("same_names", [False, True])
def test_abismal_mates_are_known_by_their_places_then_by_name_or_order(count, same_names):
    pairs = [paired(Read(f"AA{base}GAA", fragment=base), Read(f"{base}GAA", start=2)) for base in "CT"]
    firsts, seconds = zip(*pairs, strict=True)
    seconds = seconds[::-1] if same_names else [replace(read, fragment="unrelated") for read in seconds]
    assert count(ONE_SITE, [*firsts, *seconds], aligner="abismal").covered == {3: (1, 2)}


@pytest.mark.parametrize("name", ["r{}", "one_name"])
def test_a_deep_pile_up_has_no_cap(count, name):
    pairs = (
        paired(showing("C", fragment=name.format(number)), Read("TGAA", 2, qualities=(9,) * 4))
        for number in range(8200)
    )
    assert count(ONE_SITE, [read for pair in pairs for read in pair]).covered == {3: (8200, 8200)}


def test_mates_that_never_come_rehash_for_those_that_do(count):
    genome = ONE_SITE * 1500
    reads = []
    for start in range(0, len(genome), 6):
        pair = paired(showing("C", start=start, fragment=f"r{start}"), Read("CGAA", start + 2))
        reads += [*pair, replace(pair[0], fragment=f"alone{start}")]
    assert set(count(genome, reads).covered.values()) == {(2, 2)}
