"""A list that the aligner may have cut gives no confident place."""

import pytest

READ = "AACCGTTAGA IIIIIIIIII"


def single(name, count, tags):
    return [f"{name} {256 * bool(n)} one {100 + 300 * n} 1 10M * 0 0 {READ} NH:i:{count} {tags}" for n in range(count)]


def bsmap_pairs(name, contig, starts):
    firsts = [f"{name} 355 {contig} {at} 255 10M = {at + 50} 60 {READ} ZS:Z:++" for at in starts]
    return firsts + [f"{name} 403 {contig} {at + 50} 255 10M = {at} -60 {READ} ZS:Z:+-" for at in starts]


def placed(outcome):
    return {record.query_name for record in outcome.records if record.has_tag("rp")}


@pytest.mark.parametrize(("count", "is_cut"), [(4, False), (5, True), (7, True), (10, True)])
def test_hisats_limit_holds_for_each_strand(bench, count, is_cut):
    outcome = bench.run(single("r", count, "YZ:A:+"), {100: 0}, "ID:hisat2\tCL:hisat-3n -x index")
    assert outcome.left() == ({"cut_list": 1} if is_cut else {})


@pytest.mark.parametrize(("limit", "expected"), [(3, {"elsewhere"}), (4, {"elsewhere", "short"})])
def test_a_short_list_of_pairs_is_cut_where_other_reads_reach_the_limit(bench, runtime, limit, expected):
    lines = bsmap_pairs("short", "one", [100, 3000]) + bsmap_pairs("elsewhere", "one2", [100, 3000])
    # The mates' hits were cut at different copies, so the aligner found no pair.
    lines += [f"apart 321 one {at} 255 10M rDNA 500 0 {READ} ZS:Z:++" for at in (1000, 2000, 3000)]
    lines += [f"apart 401 rDNA {at} 255 10M one 1000 0 {READ} ZS:Z:+-" for at in (500, 1500, 2500)]
    assert placed(bench.run(lines, {100: 0}, f"ID:BSMAP\tCL:bsmap -r 2 -w {limit}", runtime)) == expected


def test_gems_search_for_pairs_stops_at_twenty(bench):
    def pair(name, contig, count):
        for flag, sign, start, mate in ((99, "+", 100, 150), (147, "-", 150, 100)):
            others = "".join(f"{contig},{sign}C{start + 200 * n},10M,0;" for n in range(1, count))
            yield f"{name} {flag} {contig} {start} 0 10M = {mate} 0 {READ} XB:A:C XA:Z:{others}"

    lines = [*pair("whole", "one", 19), *pair("cut", "one2", 20)]
    assert placed(bench.run(lines, {100: 0}, "ID:GEM\tPN:gem-mapper\tCL:gem-mapper -M all")) == {"whole"}


def test_in_a_merged_file_each_read_goes_by_its_own_run(bench):
    header = [
        "ID:bwa-meth",
        "@PG\tID:hisat2\tCL:hisat-3n -k 3",
        "@PG\tID:hisat2-1\tCL:hisat-3n -k 50",
        "@RG\tID:low\tPG:hisat2",
        "@RG\tID:high\tPG:hisat2-1",
    ]
    tags = {
        "bwa": "YD:Z:f",
        "unknown_run": "YZ:A:+",
        "low_group": "YZ:A:+ RG:Z:low",
        "high_group": "YZ:A:+ RG:Z:high",
        "low_program": "YZ:A:+ PG:Z:hisat2",
        "high_program": "YZ:A:+ PG:Z:hisat2-1",
    }
    lines = [line for name in tags for line in single(name, 4, tags[name])]
    assert placed(bench.run(lines, {100: 0}, "\n".join(header))) == {"bwa", "high_group", "high_program"}


def test_a_mate_with_no_list_keeps_a_tandem_pair_unplaced(bench):
    others = "".join(f"one,+{100 + 20 * n},10M,0;" for n in range(1, 20))
    lines = [f"p 99 one 100 0 10M = 600 510 {READ} XA:Z:{others}", f"p 147 one 600 0 10M = 100 -510 {READ}"]
    assert bench.run(lines, {100: 0}).left() == {"cut_list": 2}


@pytest.mark.parametrize(
    ("lone_hit", "is_cut"),
    [
        ("one2,+4800,10M,0", True),
        ("one2,-200,10M,2", True),
        ("one2,+4996,5M5S,2", True),
        ("one2,-4800,10M,0", False),  # faces away from the end
        ("one2,+200,10M,0", False),
        ("one2,+4600,10M,0", False),  # its mate would be on the contig
        ("one2,+4800,10M,3", False),
        ("one2,+4800,5M5S,2", False),
    ],
)
def test_a_pair_may_be_from_a_copy_that_a_contigs_end_cuts_through(bench, lone_hit, is_cut):
    lines = [
        f"unique 99 one 2000 60 10M = 2290 300 {READ}",
        f"unique 147 one 2290 60 10M = 2000 -300 {READ}",
        f"p 99 one 100 0 10M = 200 110 {READ} XA:Z:rDNA,+4800,10M,0;{lone_hit};",
        f"p 147 one 200 0 10M = 100 -110 {READ} XA:Z:rDNA,-4900,10M,0;",
    ]
    assert bench.run(lines, {100: 0}).left() == ({"cut_list": 2} if is_cut else {})


@pytest.mark.parametrize(
    ("hit", "is_cut"), [("+1,3S7M", True), ("+4994,7M3S", True), ("+4,3S7M", False), ("+4991,7M3S", False)]
)
def test_a_read_may_be_from_a_copy_whose_contig_it_overhangs(bench, hit, is_cut):
    lines = [f"r 0 one 100 0 10M * 0 0 {READ} XA:Z:one2,{hit},0;"]
    assert bench.run(lines, {100: 0}).left() == ({"cut_list": 1} if is_cut else {})
