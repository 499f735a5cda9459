"""Each filter as a real process, meeting what goes wrong on a server."""

import os
import random
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from methstream.cli import cgcount
from methstream.io.output import write_output
from methstream.runtime import Runtime
from methstream.simulate import Design, Simulation
from methstream.tables.writer import write_table

BIN = Path(__file__).resolve().parent.parent / "bin"
TOOLS = ["bamrescue", "cgcount", "hmmimpute", "mstats"]


def simulated(folder, **settings):
    runtime = Runtime()
    simulation = Simulation(Design(**settings), runtime)
    write_output(folder / "ref.fa", simulation.fasta(), runtime)
    simulation.write_bam(folder / "reads.bam")
    write_table(folder / "counts.cx", simulation.counts(), "cx", runtime)
    return folder


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Each file is larger than a pipe holds."""
    return simulated(tmp_path_factory.mktemp("data"), contigs=(400_000,), depth=10)


@pytest.fixture
def start(data, tmp_path):
    """Start a filter whose output and temporary files go to tmp_path. Its input is piped, or else its usual file."""

    def start(tool, *arguments, **how):
        reference = ["-T", data / "ref.fa"] if tool in TOOLS[:2] else []
        source = [] if "stdin" in how else [input_of(data, tool)]
        command = [sys.executable, BIN / tool, "-q", "-@", "2", *reference, *source, *arguments]
        environment = os.environ | {"TMPDIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, **how)

    return start


def input_of(data, tool):
    return data / ("reads.bam" if tool in TOOLS[:2] else "counts.cx")


def ending(process):
    with process:
        return process.wait(timeout=120), process.stderr.read().decode().splitlines()


def heed_interrupts():
    """A suite that runs as a background job passes on an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def fed_but_waiting(start, data, tool):
    """Once most of a large input has gone into the pipe, the filter is at work."""
    process = start(tool, "-o", "out", "--report", "report.json", stdin=subprocess.PIPE, preexec_fn=heed_interrupts)
    process.stdin.write(input_of(data, tool).read_bytes()[:-15])
    process.stdin.flush()
    return process


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize(
    ("number", "expected"),
    [
        (signal.SIGINT, (130, ["interrupted"])),
        (signal.SIGTERM, (143, ["stopped by SIGTERM"])),
        (signal.SIGKILL, (-9, [])),
    ],
    ids=["SIGINT", "SIGTERM", "SIGKILL"],
)
def test_a_signal_ends_the_run_and_leaves_no_file(start, data, tmp_path, tool, number, expected):
    process = fed_but_waiting(start, data, tool)
    process.send_signal(number)
    assert ending(process) == (expected[0], [f"{tool}: {line}" for line in expected[1]])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("tool", TOOLS)
def test_a_killed_upstream_stage_is_an_error(start, data, tmp_path, tool):
    process = fed_but_waiting(start, data, tool)
    process.stdin.close()
    status, (line,) = ending(process)
    assert status == 1 and line.startswith(f"{tool}: stdin: ") and "cut short" in line
    assert not list(tmp_path.iterdir())


def test_a_failure_of_cgcount_fails_the_filter_after_it(start, data, tmp_path_factory, tmp_path):
    large = simulated(tmp_path_factory.mktemp("large"), contigs=(2_000_000,), depth=3)
    (large / "reads.bam").write_bytes((large / "reads.bam").read_bytes()[:-28])
    with (large / "reads.bam").open("rb") as cut:
        counting = start("cgcount", "-T", large / "ref.fa", stdin=cut, stdout=subprocess.PIPE)
    status, (line,) = ending(start("hmmimpute", "-o", "out", stdin=counting.stdout))
    assert (ending(counting)[0], status) == (1, 1) and "cut short" in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("tool", TOOLS)
def test_a_closed_pipe_ends_the_run_in_silence(start, tool):
    process = start(tool, stdout=subprocess.PIPE)
    process.stdout.close()
    assert ending(process) == (-signal.SIGPIPE, [])


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("tool", TOOLS)
def test_a_full_output_disk_is_an_error(start, tool):
    with open("/dev/full", "wb") as full:
        assert ending(start(tool, stdout=full)) == (1, [f"{tool}: stdout: cannot write: No space left on device"])


@pytest.mark.parametrize(
    ("tool", "limit", "output", "message"),
    [
        ("bamrescue", 300_000, "out", "--tmp-dir"),
        ("cgcount", 1000, "out", "--tmp-dir"),
        ("cgcount", 450_000, "out", "out: cannot write"),
        ("cgcount", 450_000, "out.gz", "out.gz: cannot write"),
        ("cgcount", 450_000, "out.zst", "out.zst: cannot write"),
        ("hmmimpute", 1000, "out", "--tmp-dir"),
        ("hmmimpute", 2_000_000, "out", "out: cannot write"),
        ("mstats", 10, "out", "out: cannot write"),
    ],
)
def test_a_disk_that_fills_is_named_and_nothing_is_left(start, tmp_path, tool, limit, output, message):
    process = start(tool, "-o", output, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    status, (line,) = ending(process)
    assert status == 1 and message in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("descriptor", [0, 1, 2])
def test_a_closed_stream_that_is_not_needed_does_no_harm(start, tmp_path, descriptor):
    assert ending(start("mstats", "-o", "out", preexec_fn=lambda: os.close(descriptor))) == (0, [])
    assert (tmp_path / "out").read_text().startswith("context")


def test_a_closed_stream_that_is_needed_is_an_error(start):
    status, lines = ending(start("mstats", preexec_fn=lambda: os.close(1)))
    assert (status, lines) == (1, ["mstats: stdout: cannot write: Bad file descriptor"])
    status, lines = ending(start("mstats", stdin=None, preexec_fn=lambda: os.close(0)))
    assert (status, lines) == (1, ["mstats: stdin: cannot read: Bad file descriptor"])


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/stdin to be a link")
def test_the_file_on_stdin_is_not_overwritten(start, tmp_path):
    (table := tmp_path / "table").write_text(row := "chr1\t1\t+\t1\t0\tCG\tCGA\n")
    with table.open() as source:
        status, (line,) = ending(start("mstats", "-o", "table", stdin=source))
    assert (status, table.read_text()) == (2, row) and "also reads or writes" in line


def test_a_report_does_not_mix_with_the_data(start):
    assert ending(start("cgcount", "--report", "-")) == (2, ["cgcount: only one output can go to stdout; give -o FILE"])


def test_a_cut_or_flipped_bam_never_gives_other_counts(tmp_path, capfd):
    simulated(tmp_path, contigs=(8000,), depth=6, paired=True)
    whole, rng, out = (tmp_path / "reads.bam").read_bytes(), random.Random(7), tmp_path / "out"

    def counted(content):
        (tmp_path / "in.bam").write_bytes(content)
        status = cgcount.main(["-q", "-T", str(tmp_path / "ref.fa"), "-o", str(out), str(tmp_path / "in.bam")])
        assert (status, len(capfd.readouterr().err.splitlines())) == ((0, 0) if out.exists() else (1, 1))
        rows = out.read_bytes() if status == 0 else None
        out.unlink(missing_ok=True)
        return rows

    expected = counted(whole)
    assert expected
    for _ in range(1000):
        at = rng.randrange(len(whole))
        assert counted(whole[:at]) is None
        assert counted(whole[:at] + bytes([whole[at] ^ rng.randrange(1, 256)]) + whole[at + 1 :]) in (None, expected)
