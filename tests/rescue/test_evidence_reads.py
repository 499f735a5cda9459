"""Rescue takes the reads and the header as counting does."""

import pytest

from methstream.errors import DataError

READ = "ACGTTACGTA IIIIIIIIII"
MULTIREAD = f"m 0 one 100 0 10M * 0 0 {READ} YD:A:f XA:Z:one,+900,10M,0"


@pytest.mark.parametrize(
    ("strands", "flag", "is_evidence"),
    [("ff", 0, True), ("ff", 16, False), ("rr", 0, False), ("rr", 16, True), ("fr", 0, False), ("fr", 16, False)],
)
def test_an_untagged_unique_read_informs_the_strand_that_the_library_gives(bench, strands, flag, is_evidence):
    lines = [f"u{number} 0 rDNA 50 60 10M * 0 0 {READ} YD:A:{strand}" for number, strand in enumerate(strands)]
    lines += [MULTIREAD, f"undecided {flag} one 900 60 10M * 0 0 {READ} YD:A:u"]
    assert bench.run(lines, method="bam-abs").tally.placed == is_evidence


def test_a_read_whose_bases_depend_on_the_reference_is_no_evidence(bench):
    lines = [
        MULTIREAD,
        f"forward 0 one 200 255 10M * 0 0 {READ} CV:A:T",
        f"reverse 16 one 200 255 10M * 0 0 {READ} CV:A:T",
    ]
    lines.append("calmd 0 one 200 60 10M * 0 0 ====T===== *")
    assert bench.run(lines, {}).evidence == ["forward"]


def test_the_ambig_bam_is_refused_wherever_bismarks_line_stands(bench):
    with pytest.raises(DataError, match="--ambig_bam"):
        bench.run([f"r 0 one 100 1 10M * 0 0 {READ} XG:i:0 YT:Z:UU"], program="ID:bwa-meth\n@PG\tID:Bismark")


@pytest.mark.parametrize("program", ["ID:Bismark\n@PG\tID:bwa-meth", "ID:bwa-meth\n@PG\tID:Bismark"])
def test_a_merge_with_bismark_does_not_hide_another_aligners_multireads(bench, program):
    assert bench.run([MULTIREAD], {900: 0}, program).tally.placed == 1


def test_another_chemistry_is_refused(bench):
    with pytest.raises(DataError, match="--base-change T,C"):
        bench.run([MULTIREAD], program="ID:hisat2\tCL:hisat-3n --base-change T,C -x index")


@pytest.mark.parametrize(("program", "evidence"), [("ID:bwa-meth\n@PG\tID:Bismark", ["b"]), ("ID:bwa-meth", [])])
def test_bismarks_read_of_low_mapq_stays_unique_in_a_merge(bench, program, evidence):
    lines = [MULTIREAD, f"b 0 one 900 1 10M * 0 0 {READ} XM:Z:.Z....Z... XR:Z:CT XG:Z:CT"]
    outcome = bench.run(lines, {900: 0}, program)
    assert (outcome.evidence, outcome.tally.unique_reads, outcome.tally.placed) == (evidence, len(evidence), 1)


def test_an_equals_sign_is_found_at_any_base_of_a_long_read(bench):
    bases = bench.genome["one"][199:236].replace("C", "T")
    lines = [f"at{at} 0 one 200 60 37M * 0 0 {bases[:at]}={bases[at + 1 :]} * YD:A:f" for at in range(37)]
    lines.append(f"spelt 0 one 200 60 37M * 0 0 {bases} * YD:A:f")
    lines.append(f"m 0 one 900 0 37M * 0 0 {bases} * YD:A:f XA:Z:one2,+900,37M,0;")
    assert bench.run(lines, {}).evidence == ["spelt"]
