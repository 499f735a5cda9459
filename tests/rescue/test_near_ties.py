"""Pairs that bwa placed by one base, in a repeat with two copies."""

import re

import pytest

COPIES = {"one": 2000, "one2": 3000}  # where the repeat starts
LENGTH, SITE, READ = 400, 200, 50
ALLELES = {"one": "A", "one2": "T"}


@pytest.fixture(autouse=True)
def repeat(bench):
    bases = bench.genome["one"][2000 : 2000 + LENGTH]
    for contig, start in COPIES.items():
        copy = bases[:SITE] + ALLELES[contig] + bases[SITE + 1 :]
        bench.genome[contig] = bench.genome[contig][:start] + copy + bench.genome[contig][start + LENGTH :]
    bench.write_genome()


def converted(contig, start, keeps_cg):
    return re.sub("C(?!G)" if keeps_cg else "C", "T", contig[start : start + READ + 1])[:READ]


def pairs(bench, contig, offsets, mapqs=(18, 18), tags="YD:Z:f", keeps_cg=False):
    """Their first mates lie over the site, and have the allele of `contig`."""
    (other,) = set(COPIES) - {contig}
    for offset in offsets:
        for mate, (flag, sign) in enumerate(((99, "+"), (147, "-"))):
            own, mates = (COPIES[contig] + offset + 100 * second for second in (mate, 1 - mate))
            bases = converted(bench.genome[contig], own, keeps_cg)
            listed = f"XA:Z:f{other},{sign}{own - COPIES[contig] + COPIES[other] + 1},{READ}M,{1 - mate};"
            place = f"{contig} {own + 1} {mapqs[mate]} {READ}M = {mates + 1} {150 - 300 * mate}"
            yield f"{contig}-{offset} {flag} {place} {bases} {'I' * READ} NM:i:0 MQ:i:{mapqs[1 - mate]} {tags} {listed}"


def flanks(bench, contigs=COPIES, keeps_cg=False, spacing=20):
    """Single reads, by default about as deep as the pairs."""
    for contig in contigs:
        for start in range(0, 4900, spacing):
            if not -READ < start - COPIES[contig] < LENGTH:
                bases = converted(bench.genome[contig], start, keeps_cg)
                yield f"u{contig}-{start} 0 {contig} {start + 1} 60 {READ}M * 0 0 {bases} * YD:Z:f"


OVER_SITE = range(SITE - 40, SITE, 2)


def test_they_stay_if_the_sample_has_both_alleles(bench, runtime):
    lines = [*pairs(bench, "one", OVER_SITE), *pairs(bench, "one2", OVER_SITE), *flanks(bench)]
    outcome = bench.run(lines, runtime=runtime)
    assert outcome.unchanged and len(outcome.candidates) == 80
    assert (outcome.tally.unique_reads, outcome.tally.multireads, outcome.tally.doubted) == (len(lines), 0, 0)


@pytest.mark.parametrize("contig", COPIES)
def test_they_lose_only_their_mapq_if_no_read_has_the_other_allele(bench, runtime, contig):
    unique = [*flanks(bench)]
    outcome = bench.run([*pairs(bench, contig, OVER_SITE), *unique], runtime=runtime)
    expected = bench.parse([*pairs(bench, contig, OVER_SITE, mapqs=(0, 0)), *unique])
    assert sorted(record.to_string() for record in outcome.records) == sorted(read.to_string() for read in expected)
    assert (outcome.tally.unique_reads, outcome.tally.doubted) == (len(unique), 40)
    assert outcome.left() == {"uncertain": 40}


def test_they_stay_if_the_other_copy_lies_where_the_library_has_no_reads(bench):
    assert bench.run([*pairs(bench, "one", OVER_SITE), *flanks(bench, ["one"])]).unchanged


def test_they_stay_if_both_places_together_are_only_as_deep_as_one_copy(bench):
    assert bench.run([*pairs(bench, "one", OVER_SITE), *flanks(bench, spacing=10)]).unchanged


def test_they_do_not_if_that_copy_seems_to_be_the_other(bench):
    starts = range(COPIES["one2"], COPIES["one2"] + 120, 20)
    inside = [
        f"i{at} 0 one2 {at + 1} 60 {READ}M * 0 0 {converted(bench.genome['one2'], at, False)} * YD:Z:f" for at in starts
    ]
    assert bench.run([*pairs(bench, "one", OVER_SITE), *inside, *flanks(bench, spacing=10)]).tally.doubted == 40


def test_their_methylation_has_no_say(bench):
    """The copies differ in the G of a CG, so a methylated read suits only one."""
    for (contig, start), bases in zip(COPIES.items(), ("CG", "CA"), strict=True):
        bench.genome[contig] = (
            bench.genome[contig][: start + SITE - 1] + bases + bench.genome[contig][start + SITE + 1 :]
        )
    bench.write_genome()
    lines = [*pairs(bench, "one", OVER_SITE[::2]), *pairs(bench, "one", OVER_SITE[1::2], keeps_cg=True)]
    assert bench.run([*lines, *flanks(bench, keeps_cg=True)]).tally.doubted == 40


def test_a_doubted_pair_can_be_placed_at_the_other_copy(bench):
    outcome = bench.run([*pairs(bench, "one2", [SITE - 10])], {COPIES["one"] + SITE - 9: 0})
    assert [(record.reference_name, record.has_tag("rp")) for record in outcome.records] == [("one", True)] * 2
    assert (outcome.tally.doubted, outcome.tally.placed, outcome.tally.moved) == (2, 2, 2)


def test_they_are_no_evidence_for_each_other(bench):
    assert not bench.run([*pairs(bench, "one", OVER_SITE)]).evidence


@pytest.mark.parametrize(
    ("fields", "options"),
    [
        ({}, {"check_near_ties": False}),
        ({}, {"method": "bam-abs"}),
        ({"mapqs": (40, 40)}, {}),
        ({"mapqs": (18, 40)}, {}),
        ({"tags": "YD:Z:f rp:f:0.95"}, {}),
        ({"tags": "YD:Z:f SA:Z:rDNA,1,+,20S30M,0,0;"}, {}),
    ],
    ids=["--trust-mapq", "bam-abs", "clear", "one clear mate", "placed earlier", "chimeric"],
)
def test_other_pairs_pass_through(bench, fields, options):
    lines = [*pairs(bench, "one", OVER_SITE, **fields), *flanks(bench)]
    outcome = bench.run(lines, **options)
    assert outcome.unchanged and (outcome.tally.unique_reads, outcome.tally.multireads) == (len(lines), 0)


def test_one_beside_a_multiread_is_its_anchor(bench):
    outcome = bench.run([*pairs(bench, "one2", [SITE - 10], mapqs=(18, 0))], min_posterior=0)
    assert [record.has_tag("rp") for record in outcome.records] == [False, True] and outcome.records[0].mapq == 18
    assert (outcome.tally.unique_reads, outcome.tally.placed, outcome.tally.doubted) == (1, 1, 0)
