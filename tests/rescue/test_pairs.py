"""A pair is placed as one fragment."""

import gzip

import numpy as np
import pytest

from tests.count.reads import reverse_complement

FIRST, SECOND = "AACCGTTAGA ABCDEFGHIJ", "GGGTTTACAC 0123456789"
FIRST_TURNED, SECOND_TURNED = "TCTAACGGTT JIHGFEDCBA", "GTGTAAACCC 9876543210"


def pair(first_tags, second_tags, mapqs=(0, 0), flags=(99, 147)):
    return [
        f"p {flags[0]} one 100 {mapqs[0]} 10M = 200 110 {FIRST} {first_tags}",
        f"p {flags[1]} one 200 {mapqs[1]} 10M = 100 -110 {SECOND} {second_tags}",
    ]


def texts(outcome):
    return [
        " ".join(f for f in record.to_string().split("\t") if not f.startswith("rp:")) for record in outcome.records
    ]


def test_lists_in_unrelated_orders_pair_up_and_both_mates_turn(bench, runtime):
    lines = pair(
        "MC:Z:10M MQ:i:0 YD:Z:f XA:Z:fone2,+3000,10M,0;rrDNA,-950,4M1D6M,1;fone2,+700,10M,0;",
        "MC:Z:10M MQ:i:0 YD:Z:f XA:Z:fone2,-800,10M,0;fone2,-2000,10M,0;rone2,-3100,10M,0;rrDNA,+900,1S9M,0;",
    )
    outcome = bench.run(lines, {900: 0}, runtime=runtime)
    assert outcome.places() == [(0, 100, "+"), (1, 900, "-"), (2, 700, "+")]
    assert texts(outcome) == [
        f"p 163 rDNA 900 40 1S9M = 950 61 {SECOND_TURNED} NM:i:0 MC:Z:4M1D6M MQ:i:40 YD:Z:r rn:i:3",
        f"p 83 rDNA 950 40 4M1D6M = 900 -61 {FIRST_TURNED} NM:i:1 MC:Z:1S9M MQ:i:40 YD:Z:r rn:i:3",
    ]
    assert (outcome.tally.multireads, outcome.tally.placed) == (2, 2)


def test_a_unique_mate_anchors_a_repeated_one(bench, runtime):
    lines = [
        f"p 97 one 100 60 10M rDNA 200 0 {FIRST} MC:Z:10M MQ:i:0 XA:Z:rDNA,+100,10M,3;",
        f"p 129 rDNA 200 0 10M one 100 0 {SECOND} MQ:i:60 XA:Z:one,-300,2S8M,0;one,-4000,10M,0;",
        f"other 99 one 100 60 10M = 100 10 {FIRST}",
        f"other 147 one 100 60 10M = 100 -10 {SECOND}",
    ]
    outcome = bench.run(lines, runtime=runtime, method="bam-abs")
    assert [line for line in texts(outcome) if line.startswith("p ")] == [
        f"p 99 one 100 60 10M = 300 208 {FIRST} MC:Z:2S8M MQ:i:40 XA:Z:rDNA,+100,10M,3;",
        f"p 147 one 300 40 2S8M = 100 -208 {SECOND_TURNED} NM:i:0 MQ:i:60 rn:i:1",
    ]
    assert (len(outcome.records), outcome.tally.placed, outcome.tally.unique_reads) == (4, 1, 3)


def test_an_anchor_is_no_evidence_for_its_own_fragment(bench, runtime):
    lines = [*pair("", "XA:Z:one,-300,10M,0;", mapqs=(60, 0)), f"u 0 one 100 60 10M * 0 0 {FIRST}"]
    outcome = bench.run(lines, {}, runtime=runtime)
    assert [len(each["calls"]) for each in outcome.candidates] == [110, 210]
    assert outcome.evidence == ["u"]
    assert outcome.unchanged


@pytest.mark.parametrize(("beyond", "left"), [("AGATCG", 2), ("AGTTCA", 0), ("AGA", 0)])
def test_a_pair_that_plainly_runs_into_the_adapter_is_left(bench, beyond, left):
    more, turned = len(beyond), reverse_complement(beyond)
    lines = [
        f"p 147 one {100 - more} 0 {10 + more}M = 100 -10 {turned}AACCGTTAGA * XA:Z:rDNA,-900,{more}S10M,0;",
        f"p 99 one 100 0 {10 + more}M = {100 - more} 10 AACCGTTAGA{beyond} * XA:Z:rDNA,+900,10M{more}S,0;",
    ]
    tally = bench.run(lines, {900: 0}).tally
    assert (tally.left["adapter"], tally.placed) == (left, 2 - left)
    assert bench.run(lines, method="bam-abs").tally.left["adapter"] == left


def test_so_is_one_whose_tlen_does_not_show_it(bench):
    lines = [
        "p 99 one 100 0 18M = 200 110 AACCGTTAGAAGATCGGA * NM:i:4 XA:Z:rDNA,+900,18M,0;",
        "p 147 one 200 0 10M = 100 -110 AACCGTTAGA * XA:Z:rDNA,-950,10M,0;",
    ]
    assert bench.run(lines, {900: 0}).tally.left["adapter"] == 2


@pytest.mark.parametrize(("beyond", "left"), [("AGATCG", 2), ("AGTTCA", 0)])
def test_so_is_a_pair_of_bsbolt(bench, beyond, left):
    lines = [
        f"p 131 one 94 0 16M = 100 22 {reverse_complement(beyond)}AACCGTTAGA * YS:Z:W_G2A XA:Z:rDNA,+900,6S10M,0;",
        f"p 67 one 100 0 16M = 94 -22 AACCGTTAGA{beyond} * YS:Z:W_C2T XA:Z:rDNA,+900,10M6S,0;",
    ]
    tally = bench.run([f"{line} XG:Z:CT" for line in lines], {900: 0}).tally
    assert (tally.left["adapter"], tally.placed) == (left, 2 - left)


@pytest.mark.parametrize("stated", [110, 100], ids=["as SAM has it", "as HISAT-3N has it"])
def test_a_unique_pair_counts_once_at_the_length_of_its_fragment(bench, stated):
    lengths = []

    def look(inputs):
        lengths.extend(np.repeat(np.arange(len(inputs.fragment_lengths)), inputs.fragment_lengths))
        yield np.arange(inputs.candidate_count), np.zeros(inputs.candidate_count)

    unique = [f"u 99 one 500 60 10M = 600 {stated} {FIRST}", f"u 147 one 600 60 10M = 500 -{stated} {SECOND}"]
    bench.run([*pair("XA:Z:one,+900,10M,0;", "XA:Z:one,-990,10M,0;"), *unique], scorer=look)
    assert lengths == [110]


def test_overlapping_mates_make_one_run_of_calls(bench):
    lines = [
        "p 99 one 100 0 5M = 101 6 AACGT +5I5+ XA:Z:rDNA,+900,5M,0;",
        "p 147 one 101 0 5M = 100 -6 ATAAC I+5?5 XA:Z:rDNA,-910,5M,0;",
    ]
    overlapping, apart = bench.run(lines, {}).candidates
    calls = [("ACGT"[call & 3], call >> 2) if call else None for call in overlapping["calls"]]
    assert calls == [("A", 10), ("A", 40), ("C", 30), None, ("A", 20), ("C", 20)]
    assert overlapping["conflicts"] == 3
    assert (apart["first_length"], apart["gap"], apart["second_length"]) == (5, 5, 5)


def test_bsbolt_flags_both_mates_by_strand(bench):
    lines = pair(
        "YS:Z:W_C2T XG:Z:CT XA:Z:rDNA,-950,10M,0;one2,-100,10M,0;",
        "YS:Z:W_G2A XG:Z:CT XA:Z:rDNA,-900,10M,0;one2,-200,10M,0;",
        flags=(67, 131),
    )
    assert texts(bench.run(lines, {900: 0})) == [
        f"p 179 rDNA 900 40 10M = 950 60 {SECOND_TURNED} NM:i:0 YS:Z:C_G2A XG:Z:GA rn:i:2",
        f"p 115 rDNA 950 40 10M = 900 -60 {FIRST_TURNED} NM:i:0 YS:Z:C_C2T XG:Z:GA rn:i:2",
    ]


def test_gembs_lists_pair_up_in_turn(bench):
    lines = pair("XB:A:C XA:Z:one,+C110,10M,0;rDNA,+C5,10M,0;", "XB:A:C XA:Z:one,-C210,10M,0;rDNA,-C1500,10M,0;")
    found = bench.run(lines, {}).candidates
    assert [(each["position"] + 1, len(each["calls"])) for each in found] == [(100, 110), (110, 110), (5, 1505)]


def test_bsmap_pairs_have_no_primary(bench, runtime):
    lines = [
        *pair("ZS:Z:++", "ZS:Z:+-", mapqs=(255, 255), flags=(355, 403)),
        f"p 339 rDNA 2500 255 10M = 900 -1610 {FIRST_TURNED} ZS:Z:-+",
        f"p 419 rDNA 900 255 10M = 2500 1610 {SECOND_TURNED} ZS:Z:--",
    ]
    outcome = bench.run(lines, {900: 0}, runtime=runtime)
    assert texts(outcome) == [
        f"p 163 rDNA 900 40 10M = 2500 1610 {SECOND_TURNED} ZS:Z:-- rn:i:2",
        f"p 83 rDNA 2500 40 10M = 900 -1610 {FIRST_TURNED} ZS:Z:-+ rn:i:2",
    ]
    assert outcome.tally.reads == 2


def test_bsmap_secondaries_beside_a_unique_pair_of_their_name_are_left(bench):
    lines = pair("ZS:Z:++", "ZS:Z:+-", mapqs=(255, 255))
    for start in (900, 2000):
        lines.append(f"p 355 rDNA {start} 255 10M = {start + 100} 110 {FIRST} ZS:Z:++")
        lines.append(f"p 403 rDNA {start + 100} 255 10M = {start} -110 {SECOND} ZS:Z:+-")
    outcome = bench.run(lines, {900: 0})
    assert outcome.unchanged
    assert outcome.left() == {"name_shared": 2}


def test_a_unique_bsmap_mate_lets_the_other_be_placed(bench):
    lines = [f"p 147 one 200 255 10M = 100 -110 {SECOND} ZS:Z:+-"]
    lines += [f"p 355 one {start} 255 10M = 200 {210 - start} {FIRST} ZS:Z:++" for start in (100, 150)]
    assert [(read.flag, read.reference_start + 1) for read in bench.run(lines, {150: 0}).records] == [
        (99, 150),
        (147, 200),
    ]


def test_hisat_writes_a_shared_mate_once(bench):
    lines = [*pair("NH:i:2", "NH:i:2", mapqs=(1, 1)), f"p 355 one 150 1 10M = 200 60 {FIRST} NH:i:2"]
    assert texts(bench.run(lines, {150: 0})) == [
        f"p 99 one 150 40 10M = 200 60 {FIRST} NH:i:1 rn:i:2",
        f"p 147 one 200 40 10M = 150 -60 {SECOND} NH:i:1 rn:i:2",
    ]


def test_an_unmapped_mate_follows(bench, runtime):
    lines = [f"p 73 one 100 0 10M = 100 0 {FIRST} XA:Z:rDNA,-900,10M,0;", f"p 133 one 100 0 * = 100 0 {SECOND}"]
    assert texts(bench.run(lines, {900: 0}, runtime=runtime)) == [
        f"p 89 rDNA 900 40 10M = 900 0 {FIRST_TURNED} NM:i:0 rn:i:2",
        f"p 165 rDNA 900 0 * = 900 0 {SECOND}",
    ]


@pytest.mark.parametrize(
    ("lines", "left"),
    [
        (pair("XA:Z:one,+900,10M,0;", "")[:1], {"mate_absent": 1}),
        (pair("XA:Z:one,+900,10M,0;", ""), {"cut_list": 2}),
        (pair("XA:Z:one,+900,10M,0;", "XA:Z:one,+950,10M,0;", flags=(65, 129)), {"mates_apart": 2}),
        (pair("XA:Z:one,+150,10M,0;", "SA:Z:one,700,+,6S4M,0,0;", mapqs=(0, 60)), {"chimeric": 1}),
        (pair("", "", mapqs=(0, 60)), {"no_list": 1}),
    ],
)
def test_pairs_that_pass_through(bench, lines, left):
    outcome = bench.run(lines, {100: 0})
    assert outcome.unchanged
    assert outcome.left() == left


def test_too_many_pairings_leave_the_pair(bench):
    lists = (
        "XA:Z:" + "".join(f"rDNA,{sign}{start + n},10M,0;" for n in range(150))
        for sign, start in (("+", 1), ("-", 200))
    )
    assert bench.run(pair(*lists), {}).left() == {"too_large": 2}


def test_realigned_reads_join_only_if_new(bench, runtime):
    def places(name):
        # On the complementary strands Bismark swaps the flags of read 1 and read 2.
        return [
            f"{name} 99 one 100 0 10M = 200 110 {FIRST} XG:Z:CT",
            f"{name} 147 one 200 0 10M = 100 -110 {SECOND} XG:Z:CT",
            f"{name} 419 rDNA 900 0 10M = 950 60 {FIRST} XG:Z:GA",
            f"{name} 339 rDNA 950 0 10M = 900 -60 {SECOND} XG:Z:GA",
        ]

    def raw(line):
        bench.write([line])
        data = gzip.decompress(bench.input.read_bytes())
        return data[data.rindex(b"one2\0") + 9 :]

    tied = [line.replace(" 900 ", " 901 ") for line in places("tied")]
    lines = [*places("new"), *places("old"), *tied, *places("twins") * 2, f"lost 4 * 0 0 * * 0 0 {FIRST}"]
    realigned = [*map(raw, lines)]
    outcome = bench.run([f"old 0 one 5 42 10M * 0 0 {FIRST} RG:Z:a"], {900: 0}, runtime=runtime, realigned=realigned)
    assert [(r.mapq, r.get_tag("NH")) for r in outcome.records if r.query_name == "tied"] == [(0, 2)] * 2
    assert [line for line in texts(outcome)[1:] if not line.startswith("tied")] == [
        f"new 163 rDNA 900 40 10M = 950 60 {FIRST} XG:Z:GA rn:i:2",
        f"new 83 rDNA 950 40 10M = 900 -60 {SECOND} XG:Z:GA rn:i:2",
    ]
    assert outcome.left() == {"uncertain": 2, "name_shared": 2, "unaligned": 1}
    assert (outcome.tally.reads, outcome.tally.repeated_reads) == (8, 2)


@pytest.mark.parametrize(("length", "places"), [(1000, 2), (1001, 1)])
def test_listed_mates_pair_within_a_thousand_bases(bench, length, places):
    lines = pair("XA:Z:one2,+101,10M,0;", f"XA:Z:one2,-{101 + length - 10},10M,0;")
    assert len(bench.run(lines, {}).candidates) == places
