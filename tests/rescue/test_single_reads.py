"""Each aligner's way to list places, and the record that comes out."""

import math

import pytest

from methstream.core import lib
from methstream.errors import DataError

READ = "AACCGTTAGN ABCDEFGHIJ"
TURNED = "NCTAACGGTT JIHGFEDCBA"
PRIMARY = f"r 0 one 100 0 10M * 0 0 {READ}"


def text(record):
    """Without rp, which is compared as a number."""
    return " ".join(field for field in record.to_string().split("\t") if not field.startswith("rp:"))


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        (
            "NM:i:0 MD:Z:10 AS:i:10 XS:i:10 XA:Z:fone2,+50,10M,0;rrDNA,-900,2S8M,1; YC:Z:CT YD:Z:f RX:Z:ACG",
            "NM:i:1 YC:Z:CT YD:Z:r RX:Z:ACG",
        ),
        ("ZC:i:1 ZR:i:1 XA:Z:one2,+50,10M,0;rDNA,-900,2S8M,1 XB:Z:2,0 YD:A:f", "NM:i:1 YD:A:r"),
        ("XB:A:C XA:Z:one2,+C50,10M,0;rDNA,-G900,2S8M,1; OQ:Z:0123456789", "NM:i:1 XB:A:G OQ:Z:9876543210"),
        (
            "XB:Z:2X2y4 XC:i:1 YS:Z:W_C2T XG:Z:CT YC:i:1 XA:Z:one2,+50,10M,0;rDNA,-900,2S8M,1;",
            "NM:i:1 YS:Z:C_C2T XG:Z:GA",
        ),
        ("XA:Z:one2,+50,10M,0,60;rDNA,-900,2S8M,1,60;", "NM:i:1"),
    ],
    ids=["bwa-meth", "BISCUIT", "gemBS", "BSBolt", "untagged"],
)
def test_a_read_moves_to_the_other_strand_from_each_dialect_of_xa(bench, runtime, tags, expected):
    outcome = bench.run([f"{PRIMARY} {tags}"], {900: 0}, runtime=runtime)
    assert outcome.places() == [(0, 100, "+"), (1, 900, "-"), (2, 50, "+")]
    assert list(map(text, outcome.records)) == [f"r 16 rDNA 900 40 2S8M * 0 0 {TURNED} {expected} rn:i:3"]
    assert (outcome.tally.placed, outcome.tally.moved) == (1, 1)


@pytest.mark.parametrize(
    ("flag", "cigar", "bases", "edits", "left"),
    [
        (0, "18M", "AACCGTTAGAAGATCGGA", 4, 1),
        (16, "4S14M", "TCCGATCTAACCGTTAGA", 0, 1),
        (0, "18M", "AACCGTTAGATTGAGATC", 2, 1),
        (0, "18M", "AACCGTTAGATTGTAGAT", 2, 0),
        (0, "18M", "AACCGTTAGAAGATCGGA", 0, 0),
        (0, "18M", "AACCGTTAGAAGATCGTA", 4, 0),
        (0, "18M", "TCCGATCTAACCGTTAGA", 4, 0),
    ],
)
def test_a_read_that_ends_in_the_adapter_is_left(bench, flag, cigar, bases, edits, left):
    line = f"r {flag} one 100 0 {cigar} * 0 0 {bases} * NM:i:{edits} XA:Z:rDNA,+900,18M,{edits};"
    tally = bench.run([line], {900: 0}).tally
    assert (tally.left["adapter"], tally.placed) == (left, 1 - left)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (
            [
                f"r 0 one 100 1 10M * 0 0 {READ} NH:i:2 YZ:A:+",
                f"r 272 rDNA 900 1 2S8M * 0 0 {TURNED} NH:i:2 YZ:A:- Yf:i:3",
            ],
            "NH:i:1 YZ:A:- Yf:i:3",
        ),
        (
            [f"r 256 one 100 255 10M * 0 0 {READ} ZS:Z:++", f"r 272 rDNA 900 255 2S8M * 0 0 {TURNED} ZS:Z:-+"],
            "ZS:Z:-+",
        ),
        (
            [f"{PRIMARY} NM:i:0 YD:Z:f XS:i:9 BC:Z:AC", "r 272 rDNA 900 0 2H8M * 0 0 TAACGGTT * NM:i:2 YD:Z:r"],
            "NM:i:2 YD:Z:r BC:Z:AC",
        ),
        ([f"{PRIMARY} XG:Z:CT XR:Z:CT XM:Z:..hZ......", "r 272 rDNA 900 0 2S8M * 0 0 * *"], "XG:Z:GA XR:Z:CT"),
    ],
    ids=["HISAT-3N", "BSMAP", "bwa -a", "bare"],
)
def test_a_secondary_record_becomes_the_only_one(bench, runtime, lines, expected):
    outcome = bench.run(lines, {900: 0}, runtime=runtime)
    assert list(map(text, outcome.records)) == [f"r 16 rDNA 900 40 2S8M * 0 0 {TURNED} {expected} rn:i:2"]
    assert (outcome.tally.reads, outcome.tally.multireads) == (1, 1)


def test_a_read_that_stays_keeps_what_describes_its_alignment(bench):
    outcome = bench.run([f"r 1024 one 100 0 10M * 0 0 {READ} NM:i:1 MD:Z:9A0 XA:Z:one,+900,10M,0;"], {100: 0, 900: -3})
    (record,) = outcome.records
    assert text(record) == f"r 1024 one 100 13 10M * 0 0 {READ} NM:i:1 MD:Z:9A0 rn:i:2"
    assert record.get_tag("rp") == pytest.approx(1 / (1 + math.exp(-3)))
    assert outcome.tally.moved == 0
    assert all(each["duplicate"] for each in outcome.candidates)


def test_hard_clips_turn_with_the_read(bench):
    outcome = bench.run([f"r 0 one 100 0 3H10M * 0 0 {READ} XA:Z:one,-900,9M4S,0;"], {900: 0})
    assert outcome.records[0].cigarstring == "9M1S3H"


def test_the_bin_is_that_of_the_new_place(bench):
    bench.genome["one"] *= 4
    bench.write_genome()
    assert bench.run([f"{PRIMARY} XA:Z:one,+16380,10M,0;"], {16380: 0}).records[0].bin == 585


@pytest.mark.parametrize(("least", "placed"), [(None, 0), (0.7, 1), (0.75, 0), (0, 1)])
def test_the_posterior_decides(bench, least, placed):
    outcome = bench.run([f"{PRIMARY} XA:Z:one,+900,10M,0;"], {100: 0, 900: 1}, min_posterior=least)
    assert outcome.tally.placed == placed
    assert outcome.unchanged != placed


def test_ties_favour_no_copy(bench):
    lines = [f"r{number} 0 one 100 0 10M * 0 0 {READ} XA:Z:one,+900,10M,0;" for number in range(400)]
    assert 160 < bench.run(lines, {}, min_posterior=0).tally.moved < 240


@pytest.mark.parametrize(
    ("lines", "program", "missing"),
    [
        ([f"{PRIMARY} NH:i:5", "r 256 one 900 0 10M * 0 0 * *"], "", 3),
        ([f"{PRIMARY} XA:Z:one,+900,10M,0 XB:Z:2,1"], "", 2),
        ([f"{PRIMARY} XA:Z:one,+900,10M,0;gone,+5,10M,0;one,+4995,10M,0;one,+7,11M,0;"], "", 3),
        ([f"{PRIMARY} NH:i:2", "r 256 one 900 0 10M * 0 0 * *"], "ID:hisat2\tCL:hisat-3n -k 2", 2),
        ([f"{PRIMARY} NH:i:2", "r 256 one 900 0 10M * 0 0 * *"], "ID:hisat2\tCL:hisat-3n -k 20", 0),
        ([f"{PRIMARY} XA:Z:one,+C900,10M,0;"], "ID:GEM\tPN:gem-mapper\tCL:gem-mapper -M 2", 2),
        ([f"{PRIMARY} XA:Z:one,+C900,10M,5;"], "ID:GEM\tPN:gem-mapper\tCL:gem-mapper -M 2", 0),
    ],
)
def test_the_posterior_allows_for_places_that_a_list_lacks(bench, lines, program, missing):
    assert bench.run(lines, {900: 0}, program).left() == ({"cut_list": 1} if missing else {})
    assert bench.run(lines, {900: 0}, program, method="bam-abs").left() == ({"cut_list": 1} if missing else {})
    (record,) = bench.run(lines, {900: 0}, program, min_posterior=0).records
    assert record.get_tag("rp") == pytest.approx(2 / (2 + missing))


@pytest.mark.parametrize(
    ("lines", "left"),
    [
        ([f"r 0 one 100 30 10M * 0 0 {READ} XA:Z:one,+900,10M,2;"], {}),
        ([f"r 0 one 100 30 10M * 0 0 {READ}", "r 256 one 900 0 10M * 0 0 * *"], {}),
        ([f"r 256 one 900 0 10M * 0 0 {READ}", f"r 256 one 100 0 10M * 0 0 {READ}"], {}),
        ([f"{PRIMARY} XA:Z:one,+900,10M,0; rp:f:0.5"], {}),
        ([f"r 4 * 0 0 * * 0 0 {READ}"], {}),
        ([PRIMARY], {"no_list": 1}),
        ([f"{PRIMARY} XA:Z:1"], {"no_list": 1}),
        ([f"r 256 one 100 255 10M * 0 0 {READ} ZS:Z:++"], {"no_list": 1}),
        ([PRIMARY, "r 2048 one 900 0 6H4M * 0 0 TAGN GHIJ"], {"no_list": 1}),
        ([PRIMARY, "r 256 one 900 0 6H4M * 0 0 TAGN GHIJ SA:Z:fone,100,+,10M,0,0;"], {"no_list": 1}),
        ([f"{PRIMARY} SA:Z:one,700,+,6S4M,0,0; XA:Z:one,+900,10M,0;"], {"chimeric": 1}),
        ([f"r 512 one 100 0 10M * 0 0 {READ} XA:Z:one,+900,10M,0;"], {"failed_qc": 1}),
        (["r 0 one 100 0 10M * 0 0 * * XA:Z:one,+900,10M,0;"], {"no_bases": 1}),
        (["r 0 one 100 0 4M * 0 0 A==T IIII XA:Z:one,+900,4M,0;"], {"no_bases": 1}),
        ([f"{PRIMARY} XA:Z:one,+900,10M,0;"] * 2, {"name_shared": 1}),
        (
            [f"r {flag} one {at} 255 10M * 0 0 {READ} ZS:Z:++" for flag, at in ((0, 100), (256, 500), (256, 900))],
            {"name_shared": 1},
        ),
    ],
)
def test_what_cannot_be_rescued_passes_through(bench, lines, left):
    outcome = bench.run(lines, {900: 0}, min_posterior=0)
    assert outcome.unchanged
    assert outcome.left() == left


def test_read_groups_keep_reads_of_one_name_apart(bench):
    lines = [f"{PRIMARY} RG:Z:{group} XA:Z:one,+900,10M,0;" for group in "ab"]
    assert bench.run(lines, {900: 0}).tally.placed == 2


def test_a_low_mapq_from_bismark_is_no_multiread(bench):
    tally = bench.run([f"{PRIMARY} XG:Z:CT"], {}, "ID:Bismark").tally
    assert (tally.unique_reads, tally.multireads) == (1, 0)
    assert "--ambiguous" in tally.summary().warnings[0]


def test_only_counted_unique_reads_are_evidence(bench):
    flags = {"good": 0, "duplicate": 1024, "failed": 512, "piece": 2048, "improper": 65}
    lines = [f"{name} {flag} one 200 60 10M * 0 0 {READ}" for name, flag in flags.items()]
    lines += [f"rescued 0 one 200 40 10M * 0 0 {READ} rp:f:1", f"{PRIMARY} XA:Z:one,+900,10M,0;"]
    assert bench.run(lines, {}).evidence == ["good"]


@pytest.mark.parametrize(
    ("strands", "expected"), [("ff", ["+", "-"]), ("rr", ["-", "+"]), ("fr", ["+", "-", "-", "+"])]
)
def test_an_unknown_strand_follows_the_library(bench, strands, expected):
    lines = [f"u{strand}{n} 0 one 50 60 10M * 0 0 {READ} YD:A:{strand}" for n, strand in enumerate(strands)]
    outcome = bench.run([*lines, f"{PRIMARY} YD:A:u XA:Z:one,-900,10M,0"], {})
    assert [strand for *_, strand in outcome.places()] == expected


@pytest.mark.parametrize(
    "entry",
    ["one,900,10M,0", "one,+,10M,0", "one,+0,10M,0", "one,+9,10Q,0", "one,+9,,0", "one,+9,10M", "one,+9,M,0", ","],
)
def test_a_malformed_list_names_the_read(bench, entry):
    with pytest.raises(DataError, match="read r at one:100: its XA tag"):
        bench.run([f"{PRIMARY} XA:Z:{entry}"], {})


@pytest.mark.parametrize("in_xa", [True, False])
def test_the_limit_on_places(bench, in_xa):
    def lines(count):
        places = [(name, position) for name in bench.genome for position in range(101, 4000)][: count - 1]
        if in_xa:
            return [f"{PRIMARY} XA:Z:" + "".join(f"{name},+{position},10M,0;" for name, position in places)]
        return [PRIMARY, *(f"r 256 {name} {position} 0 10M * 0 0 * *" for name, position in places)]

    assert bench.run(lines(lib.MS_MAX_PLACES), method="bam-abs").tally.candidates == lib.MS_MAX_PLACES
    with pytest.raises(DataError, match=r"read r at .*limit for one read of 10,000 places"):
        bench.run(lines(lib.MS_MAX_PLACES + 1), {})


def test_unmarked_copies_of_a_molecule_are_no_evidence_for_each_other(bench, runtime):
    reads = ["0 100 ACGTTACGTA", "0 100 ACGTTACGTA", "0 100 ACGTTACGTG", "0 100 ATGTTACGTA", "0 101 ACGTTACGTA"]
    reads += ["0 200 ACGTTACGTA", "1024 200 ACGTTACGTA"]
    lines = [
        f"r{number} {flag} one {start} 0 10M * 0 0 {bases} * XA:Z:rDNA,+{start},10M,0;"
        for number, (flag, start, bases) in enumerate(map(str.split, reads))
    ]
    candidates = bench.run(lines, {}, runtime=runtime).candidates
    informing = [(each["position"] + 1, each["serial"] // 2) for each in candidates if not each["duplicate"]]
    assert [start for start, _ in informing] == [100, 100, 101, 200] * 2
    assert informing[:4] == informing[4:]


@pytest.mark.parametrize(("edits", "missing"), [(2, 2), (3, 0)])
def test_a_full_list_lacks_no_rival_once_its_edits_have_risen_by_three(bench, edits, missing):
    line = f"{PRIMARY} NM:i:0 XB:A:C XA:Z:one,+C900,10M,{edits};"
    outcome = bench.run([line], {}, "ID:GEM\tPN:gem-mapper\tCL:gem-mapper -M 2")
    assert outcome.candidates[0]["missing"] == missing
