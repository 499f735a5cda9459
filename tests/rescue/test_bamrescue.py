"""The command, on simulated and real alignments."""

import json
from collections import Counter

import pysam
import pytest

from methstream.cli.bamrescue import main
from methstream.io.alignments import open_alignments
from methstream.io.output import write_output
from methstream.io.reference import Reference
from methstream.rescue.options import RescueOptions
from methstream.rescue.pipeline import rescue_reads
from methstream.runtime import Runtime
from methstream.simulate import Design, Simulation

MULTIREAD = "r 0 one 100 0 4M * 0 0 ACGT IIII"


def simulate(folder, **settings):
    simulation = Simulation(Design(**{"contigs": (30_000, 20_000), "repeat_share": 0.6, "depth": 8} | settings))
    write_output(folder / "ref.fa", simulation.fasta(), Runtime())
    simulation.write_bam(folder / "reads.bam")
    return folder / "ref.fa", folder / "reads.bam"


def rescue(fasta, reads, output, *options):
    assert main(["-q", "-T", str(fasta), "-o", str(output), *options, str(reads)]) == 0
    return list(pysam.AlignmentFile(output))


def primaries(records):
    return [record for record in records if not record.flag & 0x900]


def check_conserved(before, after):
    def reads(records):
        return Counter((r.query_name, r.is_read2, r.get_forward_sequence()) for r in primaries(records))

    assert reads(after) == reads(before)
    places = [(record.reference_id % 2**32, record.reference_start) for record in after]
    assert places == sorted(places)
    placed = {record.query_name for record in after if record.has_tag("rp")}
    assert [r for r in after if r.query_name not in placed] == [r for r in before if r.query_name not in placed]
    ends = {(record.query_name, record.is_read2): record for record in after if record.query_name in placed}
    for (name, second), record in ends.items():
        assert not record.is_secondary
        if mate := ends.get((name, not second)):
            assert (record.next_reference_id, record.next_reference_start) == (mate.reference_id, mate.reference_start)
            assert (record.mate_is_reverse, record.template_length) == (mate.is_reverse, -mate.template_length)
            assert record.is_proper_pair or record.is_unmapped or mate.is_unmapped
    return placed


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("candidates", ["xa", "secondary"])
def test_reads_are_conserved_and_a_second_run_leaves_the_placed_alone(tmp_path, paired, candidates):
    fasta, reads = simulate(tmp_path, paired=paired, candidates=candidates)
    once = rescue(fasta, reads, tmp_path / "once.bam", "--write-index")
    assert len(check_conserved(list(pysam.AlignmentFile(reads)), once)) > 20
    assert pysam.AlignmentFile(tmp_path / "once.bam").mapped == len(once)
    twice = rescue(fasta, tmp_path / "once.bam", tmp_path / "twice.bam")
    assert {r.to_string() for r in once if r.has_tag("rp")} <= {r.to_string() for r in twice}
    assert len(primaries(twice)) == len(primaries(once))


@pytest.mark.parametrize("method", ["bayes", "bam-abs"])
def test_threads_and_chunks_change_no_byte(tmp_path, runtime, method):
    fasta, reads = simulate(tmp_path, paired=True, depth=2)

    def run(runtime):
        with Reference(fasta, runtime) as reference, open_alignments(reads, reference, runtime) as alignments:
            return b"".join(rescue_reads(alignments, reference, RescueOptions(method, min_posterior=0), runtime))

    plain = run(Runtime())
    assert b"rpf" in plain
    assert run(runtime) == plain


def test_the_program_line_is_one_line_and_chained(bench, tmp_path):
    bench.write([], "ID:bamrescue\tPN:bamrescue")
    rescue(bench.fasta, bench.input, bench.output, "--sample", "a\tb\n@CO c")
    first, added = pysam.AlignmentFile(bench.output).header.to_dict()["PG"]
    assert (added["ID"], added["PP"]) == ("bamrescue.1", "bamrescue")
    assert r"--sample 'a\tb\n@CO c'" in added["CL"]
    rescue(bench.fasta, bench.input, bench.output, "--no-PG", "-u")
    assert pysam.AlignmentFile(bench.output).header.to_dict()["PG"] == [first]
    assert b"@SQ\tSN:one" in bench.output.read_bytes()


def test_the_report_says_what_was_left_and_how_to_mend_it(bench, tmp_path, capfd):
    bases = bench.genome["one"][899:959]
    lines = [f"m 0 one 100 0 60M * 0 0 {bases} * XA:Z:one,+900,60M,0;", MULTIREAD, "x 4 * 0 0 * * 0 0 A I"]
    bench.write([*lines, "u 0 one 5 60 4M * 0 0 ACGT IIII"], "ID:bwa-meth")
    report = tmp_path / "report.json"
    assert main(["-T", str(bench.fasta), "-o", str(bench.output), "--report", str(report), str(bench.input)]) == 0
    messages = capfd.readouterr().err
    assert "1 multireads list no other places and pass through; align with bwameth.py -Mh200" in messages
    assert "mapping efficiency 25.00% -> 50.00%" in messages
    (figures,) = json.loads(report.read_text())["data"].values()
    names = ("reads", "multireads", "placed", "left", "left_no_list", "mapping_efficiency_gain")
    assert [figures[name] for name in names] == [4, 2, 1, 1, 1, 0.25]


def test_the_ambig_bam_file_is_refused_with_the_recipe(bench, capfd):
    bench.write(["r 0 one 100 1 4M * 0 0 ATGT IIII AS:i:0 XS:i:0 XG:i:0 YT:Z:UU"], "ID:Bismark")
    assert main(["-T", str(bench.fasta), "-o", str(bench.output), str(bench.input)]) == 1
    (message,) = capfd.readouterr().err.splitlines()
    assert "--ambig_bam" in message
    assert "--bismark-genome" in message
    assert not bench.output.exists()


@pytest.mark.parametrize(
    "options",
    [
        "--cutoff 0",
        "--min-posterior 2",
        "--ambiguous a.fq",
        "--bismark-genome g",
        "--ambiguous a.fq b.bam --bismark-genome g",
    ],
)
def test_options_that_cannot_work(bench, options, capfd):
    bench.write([MULTIREAD])
    assert main([str(bench.input), "-T", str(bench.fasta), "-o", str(bench.output), *options.split()]) == 2
    assert len(capfd.readouterr().err.splitlines()) == 1


def test_bam_abs_agrees_with_the_released_program_on_rice(shared, tmp_path):
    reads = shared / "rice/reads.bam"
    after = rescue(
        shared / "rice/reference.fa", reads, tmp_path / "out.bam", "-u", "--method", "bam-abs", "--cutoff", "0"
    )
    placed = [(record, record.query_name.split(":")) for record in after if record.has_tag("rp")]
    right = sum(abs(r.reference_start + 1 - int(name[2])) <= 5 and "+-"[r.is_reverse] == name[3] for r, name in placed)
    assert len(placed) / 8234 == pytest.approx(0.352, abs=0.03)
    assert right / len(placed) == pytest.approx(0.633, abs=0.03)


@pytest.mark.parametrize("options", [("--min-posterior", "0"), ("--method", "bam-abs", "--cutoff", "0")])
def test_real_pairs_from_bwa_meth_are_conserved(shared, tmp_path, options):
    reads = shared / "paired-reads/bwameth.bam"
    after = rescue(shared / "paired-reads/reference.fa", reads, tmp_path / "out.bam", "-u", *options)
    assert len(check_conserved(list(pysam.AlignmentFile(reads)), after)) > 20
