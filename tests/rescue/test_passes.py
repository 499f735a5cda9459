"""What is read again, kept or passed over changes no record."""

import gzip
import os
import random
import subprocess
import sys

import pytest

from methstream.cli.bamrescue import main
from methstream.errors import DataError
from methstream.io import bgzf
from methstream.io.alignments import open_alignments
from methstream.io.reference import Reference
from methstream.rescue.options import RescueOptions
from methstream.rescue.pipeline import rescue_file, rescue_reads, scoring_method
from methstream.rescue.scorer import candidate_batches
from methstream.rescue.tally import RescueTally
from methstream.runtime import Runtime
from tests.rescue.test_bamrescue import MULTIREAD, rescue, simulate


def test_a_file_a_pipe_and_any_memory_give_the_same_bytes(tmp_path):
    fasta, reads = simulate(tmp_path, paired=True, depth=4)
    options = ["-q", "-u", "--no-PG", "-@1", "-T", str(fasta)]
    command = [sys.executable, "-c", "from methstream.cli import bamrescue_script; bamrescue_script()", *options]
    piped = subprocess.run(command, input=reads.read_bytes(), capture_output=True, check=True).stdout
    assert b"rpf" in piped
    for memory in ("0", "300k", "1G"):
        assert main([*options, "--memory", memory, "-o", str(tmp_path / "out.bam"), str(reads)]) == 0
        assert (tmp_path / "out.bam").read_bytes() == piped


def blocks_of(data):
    while data:
        size = int.from_bytes(data[16:18], "little") + 1
        yield data[:size]
        data = data[size:]


@pytest.mark.parametrize(("payload_bytes", "level"), [(700, 1), (20_000, 6), (700, 0)])
def test_compressed_blocks_that_no_placed_read_touches_are_copied(tmp_path, payload_bytes, level):
    (fasta, reads), output = simulate(tmp_path, paired=True, depth=4), tmp_path / "out.bam"
    content = gzip.decompress(reads.read_bytes())
    pieces = (content[at : at + payload_bytes] for at in range(0, len(content), payload_bytes))
    blocks = [next(bgzf.compress([piece], level, Runtime())) for piece in pieces]
    reads.write_bytes(b"".join(blocks) + bgzf.END_OF_FILE)

    def written(runtime, **options):
        rescue_file(reads, fasta, output, RescueOptions(min_posterior=0.7), runtime, **options)
        return output.read_bytes()

    expected, found = gzip.decompress(written(Runtime(), uncompressed=True)), written(Runtime())
    assert gzip.decompress(found) == expected != content
    assert written(Runtime(2, block_bytes=3001)) == written(Runtime(memory_bytes=1 << 30)) == found
    unchanged = {block for block in blocks[2:] if gzip.decompress(block) in expected}
    copied = unchanged & {*blocks_of(found)}
    assert len(copied) >= 0.8 * len(unchanged) > 0 if level else not copied
    assert len(found) < 0.8 * len(expected)


def test_a_threshold_places_the_reads_whose_posteriors_reach_it(tmp_path):
    inputs = simulate(tmp_path, depth=6)

    def posteriors(least):
        records = rescue(*inputs, tmp_path / "out.bam", "-u", "--min-posterior", least)
        return {record.query_name: record.get_tag("rp") for record in records if record.has_tag("rp")}

    expected = {name: posterior for name, posterior in posteriors("0").items() if posterior >= 0.7}
    assert expected and posteriors("0.7") == expected


def test_memory_needs_a_unit(bench, capfd):
    assert main(["--memory", "40", "-T", str(bench.fasta)]) == 2
    assert "such as 40G" in capfd.readouterr().err


@pytest.mark.parametrize("lines", [[MULTIREAD], None], ids=["rewritten", "emptied"])
def test_an_input_that_changes_between_passes_is_refused(bench, lines):
    def change_the_input(inputs):
        bench.write(lines) if lines else os.truncate(bench.input, 0)
        for batch in candidate_batches(inputs.candidates, 1000):
            yield batch.serials, batch.serials * -20.0

    with pytest.raises(DataError, match=r"in\.bam: it changed while it was read"):
        bench.run([f"{MULTIREAD} XA:Z:one,+900,4M,0;"], scorer=change_the_input)


def test_a_unique_mate_is_found_however_far_away(bench, runtime):
    read = "ACGTTACGTA IIIIIIIIII"
    lines = [f"p 97 one2 3000 0 10M one 200 0 {read} XA:Z:one,+100,10M,0;", f"p 145 one 200 60 10M one2 3000 0 {read}"]
    for start in range(1, 900, 20):
        lines.append(f"u{start} 99 rDNA {start} 60 10M = {start + 90} 100 {read}")
        lines.append(f"u{start} 147 rDNA {start + 90} 60 10M = {start} -100 {read}")
    outcome = bench.run(lines, {100: 0}, runtime=runtime)
    assert [(r.query_name, r.pos, r.is_proper_pair) for r in outcome.records[:2]] == [("p", 99, True), ("p", 199, True)]
    assert len(outcome.records) == len(lines)


def test_a_unique_mate_is_not_taken_for_that_of_another_pair_with_its_name(bench):
    read = "ACGTTACGTA IIIIIIIIII"
    lines = [f"p 99 one 100 0 10M = 200 0 {read} XA:Z:one,+150,10M,0;", f"p 147 one 200 60 10M = 100 0 {read}"]
    lines += [f"p 99 one 180 60 10M = 300 0 {read}", f"p 147 one 300 60 10M = 180 0 {read}"]
    outcome = bench.run(lines, {150: 0})
    assert [(r.pos + 1, r.pnext + 1) for r in outcome.records] == [(150, 200), (180, 300), (200, 150), (300, 180)]


@pytest.mark.parametrize("between", [0, 200], ids=["near", "600 kB apart"])
def test_pairs_that_share_a_name_and_a_place_fare_alike_wherever_a_batch_ends(bench, between):
    read = "ACGTTACGTA IIIIIIIIII"
    lines = [f"p 99 one 100 0 10M = 200 0 {read} XA:Z:one,+150,10M,0;", f"p 147 one 200 60 10M = 100 0 {read}"]
    lines += [f"p 99 one 100 60 10M = 200 0 {read}", f"p 147 one 200 60 10M = 100 0 {read}"]
    bench.write(lines + [f"u{n} 0 one 120 60 10M * 0 0 {read} CO:Z:{'x' * 3000}" for n in range(between)])
    # Unlike BGZF, plain gzip comes in blocks of just the size that is asked for.
    bench.input.write_bytes(gzip.compress(gzip.decompress(bench.input.read_bytes())))

    def outcome(block_bytes):
        runtime, tally = Runtime(block_bytes=block_bytes), RescueTally()
        with Reference(bench.fasta, runtime) as reference, open_alignments(bench.input, reference, runtime) as reads:
            return b"".join(rescue_reads(reads, reference, RescueOptions(min_posterior=0), runtime, tally)), tally

    assert outcome(4096 if between else 64) == outcome(1 << 20)


def reads_of_an_array(bench, copies, covered, missing):
    """Reads of a tandem array, some of them PCR copies, and as many with one place in it and one elsewhere."""
    generator = random.Random(1)
    unit = bench.genome["one"][:70]
    bench.genome["one"] = (unit * 72)[:5000]
    bench.genome["one2"] = unit + bench.genome["one2"][70:]
    bench.write_genome()
    lines = []
    for number in range(80):
        start = generator.randrange(30)
        bases = unit[start : start + 40].replace("C", "T", generator.choice([0, 40]))
        places = [f"one,+{start + 1 + 70 * copy},40M,0;" for copy in range(1, copies)]
        listed = "".join(places) + f" NH:i:{copies + missing}" if number % 2 else f"one2,+{start + 1},40M,0;"
        lines.append(f"m{number} 0 one {start + 1} 0 40M * 0 0 {bases} * YD:A:f XA:Z:{listed}")
    for contig, end in (("one2", 4900), ("rDNA", 4900), ("one", 4900 * covered)):
        for start in range(0, end, 10):  # as deep as the reads with two places, so that no copy seems missing
            bases = bench.genome[contig][start : start + 40].replace("C", "T")
            lines.append(f"{contig}{start} 0 {contig} {start + 1} 60 40M * 0 0 {bases} * YD:A:f")
    return lines


def passed_over(bench, min_posterior, skips_hopeless):
    """The output, the tally, and how many candidates the scorer had to score and was shown."""
    options, runtime, tally, counts = RescueOptions(min_posterior=min_posterior), Runtime(), RescueTally(), []
    method = scoring_method(options)

    def score(inputs):
        inputs = inputs._replace(candidates=list(inputs.candidates))
        batches = candidate_batches((block.copy() for block in inputs.candidates), 1000)
        counts.extend((inputs.candidate_count, sum(len(batch.serials) for batch in batches)))
        return method.score(inputs)

    watched = method._replace(score=score, skips_hopeless=skips_hopeless)
    with Reference(bench.fasta, runtime) as reference, open_alignments(bench.input, reference, runtime) as reads:
        return b"".join(rescue_reads(reads, reference, options, runtime, tally, method=watched)), tally, *counts


@pytest.mark.parametrize(
    ("copies", "covered", "missing", "min_posterior", "is_scored"),
    [
        (60, False, 0, 0.51, False),
        (60, False, 0, 0.5, True),
        (60, True, 0, 0.51, True),
        (40, False, 0, 0.51, True),
        (40, True, 40, 0.51, False),
    ],
)
def test_a_read_that_cannot_be_placed_is_not_scored_but_still_covers_its_places(
    bench, copies, covered, missing, min_posterior, is_scored
):
    bench.write(reads_of_an_array(bench, copies, covered, missing))
    records, tally, scored, _ = passed_over(bench, min_posterior, skips_hopeless=True)
    assert scored == 40 * 2 + 40 * copies * is_scored
    assert tally.placed or covered
    assert (records, tally) == passed_over(bench, min_posterior, skips_hopeless=False)[:2]


def test_pairings_that_start_together_are_listed_as_one_unless_they_are_scored(bench):
    lines = [line for line in reads_of_an_array(bench, 2, False, 0) if "XA:Z:one," not in line]
    for start in range(1, 30, 3):
        for flag, sign, here, there in ((99, "+", start, start + 140), (147, "-", start + 140, start)):
            bases = bench.genome["one"][here - 1 : here + 39].replace("C", "T")
            places = "".join(f"one,{sign}{here + 70 * copy},40M,0;" for copy in range(1, 60))
            lines.append(f"p{start} {flag} one {here} 0 40M = {there} 0 {bases} * YD:A:f XA:Z:{places}")
    bench.write(lines)
    records, tally, _, listed = passed_over(bench, 0.51, skips_hopeless=True)
    assert listed == 40 * 2 + 10 * 60 and tally.candidates > 10 * listed and tally.placed
    assert (records, tally) == passed_over(bench, 0.51, skips_hopeless=False)[:2]
