"""workflow/Snakefile on two simulated samples, with the local executor."""

import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pysam
import pytest

from methstream.io.output import write_output
from methstream.runtime import Runtime
from methstream.simulate import Design, Simulation

ROOT = Path(__file__).resolve().parent.parent
PATH = os.pathsep.join([str(ROOT / "bin"), os.path.dirname(sys.executable), os.environ["PATH"]])
SAMPLES = {"line_2.b": 6, "007": 3}

pytestmark = pytest.mark.skipif(
    not all(shutil.which(tool, path=PATH) for tool in ("snakemake", "multiqc", "samtools")),
    reason="needs samtools and the workflow extra: make .venv/.extra-workflow",
)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """The sheet is as a spreadsheet saves it, in a folder whose name a shell would split and expand."""
    folder = tmp_path_factory.mktemp("cohort") / "my $data"
    folder.mkdir()
    for number, (name, depth) in enumerate(SAMPLES.items(), 1):
        design = Design(contigs=(24_000, 20_000), depth=depth, paired=True, duplicate_share=0.3, sample_number=number)
        simulation = Simulation(design, Runtime())
        simulation.write_bam(folder / f"{name}.bam")
    write_output(folder / "ref.fa", [*simulation.fasta(), b">not_in_the_bam\nACGTTCAG\n"], Runtime())
    rows = "".join(f'"{name}",{name}.bam,x,{depth} x\r\n' for name, depth in SAMPLES.items())
    sheet = f"\ufeffSample,BAM,note,Group\r\n{rows},,\r\n"
    (folder / "samples.csv").write_bytes(sheet.encode().replace(b",x", b",K\xf6ln"))
    return folder


def snakemake(cohort, folder, *options, sheet="samples.csv", **config):
    config |= {"samples": cohort / sheet, "reference": cohort / "ref.fa"}
    command = ["snakemake", *options, "-s", ROOT / "workflow" / "Snakefile", "-d", folder, "-c", "1"]
    command += ["--scheduler", "greedy", "--config", *(f"{name}={value}" for name, value in config.items())]
    environment = os.environ | {"PATH": PATH, "PYTHONPATH": str(ROOT), "TMPDIR": str(folder.parent)}
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, process_group=0)


def finish(process):
    log = process.communicate()[0].decode()
    assert process.returncode == 0, log


def tables(folder):
    """As text, since each part is compressed on its own."""
    found = {path: path.read_bytes() for path in folder.glob("results/**/*.tsv")}
    found |= {path: gzip.decompress(path.read_bytes()) for path in folder.glob("results/**/*.gz")}
    return {path.relative_to(folder): text for path, text in found.items()}


def dropped_duplicates(folder, sample):
    report = json.loads((folder / "results" / "reports" / f"{sample}.cgcount_mqc.json").read_text())
    return report["data"][sample]["dropped_duplicate"] / report["data"][sample]["records"]


@pytest.fixture(scope="module")
def whole(cohort, tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    finish(snakemake(cohort, folder, alphabeta="true"))
    return folder


def test_the_default_run_marks_duplicates_and_calls_the_cohort(whole):
    results = whole / "results"
    with gzip.open(results / "matrix.tsv.gz", "rt") as matrix:
        assert next(matrix).split()[4:] == list(SAMPLES)
    page = (results / "multiqc.html").read_text()
    assert all(text in page for text in [*SAMPLES, "methstream bamrescue", "methstream cgcount", "methstream mstats"])
    assert 0.2 < dropped_duplicates(whole, "line_2.b") < 0.4
    assert all(sample in (results / "logs" / "population" / "cohort.log").read_text() for sample in SAMPLES)
    assert (results / "models" / "007.json").exists()
    assert (results / "dmr.tsv").read_text().startswith("contig\tstart")
    assert "3 x (1) against 6 x (1)" in (results / "logs" / "population" / "dmr.log").read_text()
    header, *rows = map(str.split, (results / "alphabeta" / "007.txt").read_text().splitlines())
    assert header[6:8] == ["posteriorMax", "status"] and {"U", "M"} <= {row[7] for row in rows} <= {"U", "I", "M"}


def test_a_run_in_parts_that_is_killed_resumes_to_the_same_result(cohort, whole, tmp_path):
    targets = ["results/matrix.tsv.gz", "results/dmr.tsv", *(f"results/summaries/{sample}.tsv" for sample in SAMPLES)]
    with snakemake(cohort, tmp_path, *targets, parts=3) as process:
        while not list(tmp_path.glob("results/logs/parts/*.log")):
            assert process.poll() is None
            time.sleep(0.02)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    assert len(tables(tmp_path)) < len(tables(whole))
    finish(snakemake(cohort, tmp_path, *targets, "--nolock", "--rerun-incomplete", parts=3))
    reports = sorted(tmp_path.glob("results/reports/parts/007.*"))
    assert [path.stat().st_size > 0 for path in reports] == [True, True, False]  # two contigs have reads
    logs = sorted(tmp_path.glob("results/logs/population/cohort.part*.log"))
    assert [" has 0 of " in path.read_text() for path in logs] == [False, False, True]  # there are two blocks
    assert tables(tmp_path) == tables(whole)


def test_a_rerun_follows_a_changed_choice_of_duplicates(cohort, tmp_path):
    targets = ["results/reports/007.bamrescue_mqc.json", "results/counts/007.CX.gz"]
    finish(snakemake(cohort, tmp_path, *targets, duplicates="as-marked"))
    assert dropped_duplicates(tmp_path, "007") == 0
    finish(snakemake(cohort, tmp_path, *targets, duplicates="mark"))
    assert dropped_duplicates(tmp_path, "007") > 0.2


def test_rrbs_keeps_duplicates_and_another_method_calls_alone(cohort, tmp_path):
    target = "results/methylomes/007.tsv.gz"
    finish(snakemake(cohort, tmp_path, target, duplicates="keep", hmmimpute="--method joint"))
    assert dropped_duplicates(tmp_path, "007") == 0
    assert json.loads((tmp_path / "results" / "models" / "007.json").read_text())["method"] == "joint"


def test_a_sample_listed_twice_is_refused(cohort, tmp_path):
    (cohort / "twice.tsv").write_text("sample\tbam\na\t007.bam\na\tCol-0.bam\n")
    process = snakemake(cohort, tmp_path, sheet="twice.tsv")
    assert b"sample a is listed twice" in process.communicate()[0] and process.returncode == 1


def marked_flags(folder, pairs):
    """Of pairs with the same ends, each given by its mates' names and its strand."""
    lines = []
    for first, second, strand in pairs:
        rest = f"ACGTACGTAC\tIIIIIIIIII\tXG:Z:{strand}\n"
        lines.append(f"{first}\t99\tc\t10\t60\t10M\t=\t15\t15\t{rest}")
        lines.append(f"{second}\t147\tc\t15\t60\t10M\t=\t10\t-15\t{rest}")
    return sorted(read.flag for read in marked(folder, lines))


def marked(folder, lines):
    command = ["bash", ROOT / "workflow" / "mark_duplicates.sh", folder / "out.bam", "1", "10"]
    subprocess.run(command, input="".join(["@SQ\tSN:c\tLN:1000\n", *lines]), text=True, check=True)
    with pysam.AlignmentFile(folder / "out.bam") as alignments:
        return list(alignments.fetch("c"))


def record(name, flag, start, length, tags, mate="*\t0"):
    return f"{name}\t{flag}\tc\t{start}\t60\t{length}M\t{mate}\t0\t{'A' * length}\t{'I' * length}\t{tags}\n"


@pytest.mark.parametrize(("flag", "strand", "starts"), [(0, "CT", (100, 105, 100)), (16, "GA", (100, 100, 105))])
def test_bismarks_trimmed_pbat_reads_are_compared_at_their_5_prime_ends(tmp_path, flag, strand, starts):
    tags = f"XR:Z:GA\tXG:Z:{strand}"
    lines = [record(*read, tags) for read in zip("abc", [flag] * 3, starts, (30, 25, 25), strict=True)]
    reads = marked(tmp_path, lines)
    assert {read.query_name: read.flag for read in reads} == {"a": flag, "b": flag + 0x400, "c": flag}
    assert not any(read.has_tag("zf") for read in reads)


def test_bsbolts_trimmed_pairs_are_compared_at_their_5_prime_ends(tmp_path):
    lines = []
    for name, start, length in [("a", 200, 30), ("b", 205, 25), ("c", 200, 25)]:
        lines.append(record(name, 67, 100, 30, "YS:Z:W_C2T\tXG:Z:CT", f"=\t{start}"))
        lines.append(record(name, 131, start, length, "YS:Z:W_G2A\tXG:Z:CT", "=\t100"))
    flags = sorted((read.query_name, read.flag) for read in marked(tmp_path, lines))
    assert flags == [("a", 67), ("a", 131), ("b", 67 + 0x400), ("b", 131 + 0x400), ("c", 67), ("c", 131)]


def test_the_two_strands_are_not_duplicates_of_each_other(tmp_path):
    flags = marked_flags(tmp_path, [("a", "a", "CT"), ("b", "b", "GA"), ("c", "c", "CT")])
    assert flags == [99, 99, 147, 147, 99 + 0x400, 147 + 0x400]


def test_mates_with_different_names_stay_a_pair(tmp_path):
    assert marked_flags(tmp_path, [("a.1", "a.2", "CT")]) == [99, 147]
