"""Which unique reads the first pass keeps as evidence, and on which strand."""

from functools import partial

import numpy as np
import pytest

from methstream.core import ffi, lib
from methstream.rescue.differences import as_candidates
from methstream.rescue.scorer import candidate_batches
from methstream.runtime import Runtime
from methstream.runtime.buffers import OutputBuffers, transform
from tests.rescue.conftest import unpack

READ = "ACGTTACGTA IIIIIIIIII"
MULTIREAD = f"m 0 one 100 0 10M * 0 0 {READ} YD:A:f XA:Z:one,+900,10M,0"


def evidence(bench, lines, runtime=None, choose=lambda inputs: inputs.differences(), **options):
    reads = []

    def look(inputs):
        for batch in candidate_batches(as_candidates(choose(inputs), inputs.fetch, inputs.runtime), 1000):
            reads.extend(unpack(batch))
        yield np.arange(inputs.candidate_count), np.zeros(inputs.candidate_count)

    bench.run(lines, runtime=runtime, scorer=look, **options)
    return reads


def kept(*arguments, **options):
    """The 1-based start and the strand of each."""
    return [(each["position"] + 1, "+-"[each["strand"]]) for each in evidence(*arguments, **options)]


@pytest.mark.parametrize(
    ("flags", "length", "tags"),
    [((147, 99), 10, ("YD:A:f", "YD:A:f")), ((131, 67), -22, ("YS:Z:W_G2A XG:Z:CT", "YS:Z:W_C2T XG:Z:CT"))],
    ids=["bwa-meth", "BSBolt"],
)
def test_an_adapter_is_no_evidence(bench, flags, length, tags):
    lines = [
        f"p {flags[0]} one 894 60 16M = 900 {-length} CGATCTACGTTACGTA {'I' * 16} {tags[0]}",
        f"p {flags[1]} one 900 60 16M = 894 {length} ACGTTACGTAAGATCG {'I' * 16} {tags[1]}",
    ]
    calls = [call for each in evidence(bench, [MULTIREAD, *lines]) for call in each["calls"]]
    assert list(map(bool, calls)) == [False] * 6 + [True] * 10 + [False] * 6


@pytest.mark.parametrize(("tags", "strands"), [("ff", ["+"]), ("rr", ["-"]), ("fr", [])])
def test_an_undecided_read_follows_a_library_that_only_later_reads_show(bench, runtime, tags, strands):
    lines = [f"u{number} 0 rDNA 50 60 10M * 0 0 {READ} YD:A:{strand}" for number, strand in enumerate(tags)]
    reads = kept(bench, [*lines, MULTIREAD, f"undecided 0 one 900 60 10M * 0 0 {READ} YD:A:u"], runtime)
    assert [strand for start, strand in reads if start == 900] == strands
    assert len(reads) == 2 + len(strands)


def test_the_reference_settles_the_strand_of_a_methylated_read(bench):
    bases = bench.genome["one"][899:929]
    changed = {"+": bases.replace("C", "T", 1), "-": bases.replace("G", "A", 1)}
    for strand, read in changed.items():
        lines = [MULTIREAD, f"u 0 one 900 60 30M * 0 0 {read} *"]
        assert kept(bench, lines, library="non-directional") == [(900, strand)]


def test_the_unique_mate_of_a_multiread_is_no_evidence_for_it(bench, runtime):
    lines = []
    for start in range(100, 4000, 100):
        quality, places = (0, f"XA:Z:one,+{start + 9},10M,0;") if start % 300 else (60, "")
        lines.append(f"p{start} 99 one {start} {quality} 10M = {start + 50} 60 {READ} YD:A:f {places}")
        lines.append(f"p{start} 147 one {start + 50} 60 10M = {start} -60 {READ} YD:A:f")
    sampler = ffi.new("ms_read_sampler *", (10, 4))

    def sampled(inputs):
        outputs = OutputBuffers(2, runtime.block_bytes)
        halves = list(transform(partial(lib.ms_sample_reads, sampler), inputs.differences(), outputs))
        return [blocks[half] for half in (0, 1) for blocks in halves]

    expected = [(start + offset, "+") for start in range(300, 4000, 300) for offset in (0, 50)]
    assert kept(bench, lines, runtime) == expected
    assert sorted(kept(bench, lines, runtime, sampled)) == [read for n, read in enumerate(expected) if n % 10 < 4]


def temporary_bytes(bench, lines):
    files = []

    class Watched(Runtime):
        def scratch_file(self):
            files.append(super().scratch_file())
            return files[-1]

    bench.run(lines, runtime=Watched(block_bytes=1 << 14))
    return sum(file.size for file in files)


def test_the_gaps_of_spliced_reads_take_little_temporary_space(bench):
    spliced = [f"u{start} 0 one {start} 60 5M2000N5M * 0 0 {READ} YD:A:f" for start in range(1, 2900)]
    assert 0 < temporary_bytes(bench, [MULTIREAD, *spliced]) < 4 * bench.input.stat().st_size


def test_the_candidates_of_a_very_deep_tile_take_little_temporary_space(bench):
    places = "".join(f"one,+{start},500M,0;" for start in range(200, 4000, 200))
    lines = [f"m{n} 0 one 1 0 500M * 0 0 {bench.genome['one'][:500]} * YD:A:f XA:Z:{places}" for n in range(300)]
    assert 0 < temporary_bytes(bench, lines) < 4 * bench.input.stat().st_size
