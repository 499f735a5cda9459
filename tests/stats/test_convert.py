"""mstats convert, and the formats that the names of outputs stand for."""

import gzip
import shutil
import subprocess
from itertools import groupby

import pysam
import pytest

from methstream import api
from methstream.cli import cgcount, hmmimpute, mstats

ENDINGS = {"x.CGmap": "cgmap", "x.cov": "coverage", "x.bismark.cov.gz": "coverage", "x.allc": "allc", "x.CX": "cx"}


def content(path):
    return (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode()


def run(command, *arguments):
    return command.main(["-q", *map(str, arguments)])


@pytest.mark.parametrize("subcommand", ["convert", "merge"])
@pytest.mark.parametrize("name", ENDINGS)
def test_the_ending_picks_the_format_unless_one_is_given(bench, subcommand, name):
    table, path = bench.counts(bench.sites()), bench.folder / name
    bench.text(subcommand, "-o", path, table)
    assert content(path) == bench.text(subcommand, "-O", ENDINGS[name], table)
    bench.text(subcommand, "-O", "dss", "-o", path, table)
    assert content(path).startswith("chr\tpos\tN\tX\n")


def test_the_endings_of_the_filters(bench, capfd):
    reference = bench.file(">c\nTTACGTTCAG\n")
    reads = bench.file("@SQ\tSN:c\tLN:10\nr\t0\tc\t1\t60\t10M\t*\t0\t0\tTTACGTTTAG\tIIIIIIIIII\n")
    counting, calling = ["-T", reference, reads], ["--method", "joint", "--max-iter", 2, bench.counts(bench.sites())]
    cases = [(cgcount, counting, *case) for case in (("bedGraph", "bedgraph"), ("bed", "bedmethyl"), ("txt", "cx"))]
    cases += [(hmmimpute, calling, *case) for case in (("bg", "bedgraph"), ("bed", "segments"), ("tsv", "methimpute"))]
    for command, arguments, ending, name in cases:
        assert run(command, *arguments, "-o", bench.folder / f"x.CX.{ending}") == 0
        assert run(command, *arguments, "-O", name) == 0
        assert content(bench.folder / f"x.CX.{ending}") == capfd.readouterr().out != ""
    for name in ("x.CGmap.gz", "x.bam", "x.bw.gz"):
        assert run(hmmimpute, *calling, "-o", bench.folder / name) == 2
        assert name in capfd.readouterr().err and not (bench.folder / name).exists()
    stream = api.count(reads, reference)
    assert sum(map(len, stream)) == 4
    with pytest.raises(api.UsageError, match="read once"):
        list(stream)


@pytest.mark.parametrize("name, message", [("x.bed", "bedmethyl or segments"), ("x.tsv", "give -O"), ("x.csv", ".csv")])
def test_convert_needs_to_know_the_format(bench, name, message):
    with pytest.raises(api.UsageError, match=message):
        api.convert(api.read_table(bench.counts(bench.sites()))).write(bench.folder / name)


def test_a_methylome_keeps_its_calls(bench, runtime):
    sites = bench.sites()
    table, chg = bench.methylome(sites), [s for s in sites if s.context == "CHG"]
    rows = bench.use(runtime).run("convert", "-O", "methimpute", "--context", "chg", table)
    assert [(r["start"], r["status"], r["rc.meth.lvl"]) for r in rows] == [(s.position, s.status, s.level) for s in chg]
    track = [line.split("\t") for line in bench.text("convert", "-O", "bedgraph", table).splitlines()]
    assert [(int(r[2]), float(r[3])) for r in track] == [(s.position, s.level) for s in sites if s.context == "CG"]
    assert bench.text("convert", "-O", "dss", table) == bench.text("convert", "-O", "dss", bench.counts(sites))


def test_segments_by_status(bench, runtime):
    sites = bench.sites()
    table, expected = bench.methylome(sites), []
    for (contig, status), group in groupby((s for s in sites if s.context == "CG"), lambda s: (s.contig, s.status)):
        run = list(group)
        level = sum(s.level for s in run) / len(run)
        place = [contig, run[0].position - 1, run[-1].position, status, round(1000 * level), "."]
        expected.append(list(map(str, [*place, len(run), sum(s.methylated for s in run), sum(s.total for s in run)])))
    for name, columns in (("segments", 6), ("segment-counts", 9)):
        lines = bench.use(runtime).text("convert", "-O", name, "--context", "CG", table).splitlines()
        assert [line.split("\t")[:9] for line in lines] == [row[:columns] for row in expected]


def test_rtracklayer_imports_the_segments(bench):
    if not shutil.which("Rscript"):
        pytest.skip("needs R with rtracklayer")
    bed = bench.file(bench.text("convert", "-O", "segments", bench.methylome(bench.sites())), "x.bed")
    script = 'if (!requireNamespace("rtracklayer")) q(status = 77); cat(rtracklayer::import(commandArgs(TRUE))$name)'
    done = subprocess.run(["Rscript", "-e", script, bed], capture_output=True, text=True, check=False)
    if done.returncode == 77:
        pytest.skip("needs R with rtracklayer")
    assert done.stdout.split() == [line.split("\t")[3] for line in bed.read_text().splitlines()], done.stderr


def test_what_a_table_cannot_fill_is_refused(bench):
    table = bench.counts([s for s in bench.sites() if s.context == "CHH"])
    for name in ("segments", "methylstar"):
        assert "it has only counts" in bench.error("convert", "-O", name, table)
    assert "no site of CG" in bench.error("convert", "-O", "bedgraph", table)


@pytest.mark.parametrize("name", ["allc", "segments"])
def test_the_index_is_a_tbi_where_it_can_be_and_the_other_kind_goes(bench, name):
    path, site = bench.folder / "x.gz", bench.sites()[0]._replace(methylated=1, total=3)
    for position, kind in ((2**29, "tbi"), (2**29 + 1, "csi"), (5, "tbi")):
        table = bench.methylome([site._replace(position=position)])
        bench.text("convert", "-O", name, "--write-index", "-o", path, table)
        (index,) = bench.folder.glob("x.gz.*")
        assert (index.suffix, gzip.decompress(index.read_bytes())[:3]) == (f".{kind}", kind.upper().encode())
        with pysam.TabixFile(str(path), index=str(index)) as indexed:
            assert len(list(indexed.fetch(site.contig, position - 1, position))) == 1


def test_a_table_with_no_contexts_fills_the_formats_that_name_none(bench):
    table = bench.file("c\t5\t5\t25\t1\t3\n")
    assert bench.text("convert", "-O", "dss", table).endswith("c\t5\t4\t1\n")
    assert bench.text("convert", "-O", "bedgraph", table) == "c\t4\t5\t0.250000\n"
    for options in (["-O", "cx"], ["-O", "dss", "--context", "CG"], ["-O", "dss", "--merge-cg"]):
        assert "give its reference with -T" in bench.error("convert", *options, table)


def test_a_format_may_be_named_before_a_text_ending(bench):
    counts, output = bench.counts(bench.sites()), bench.folder / "leaf.allc.tsv"
    bench.text("merge", counts, "-o", output)
    assert output.read_text() == bench.text("convert", "-O", "allc", counts)


def test_a_summary_named_json_is_json(bench):
    counts, output = bench.counts(bench.sites()), bench.folder / "leaf.json"
    bench.text("summary", counts, "-o", output)
    assert output.read_text() == bench.text("summary", "--json", counts)


@pytest.mark.parametrize(
    "command, name", [("windows", "x.bw"), ("windows", "x.bedGraph.gz"), ("matrix", "x.csv"), ("report", "x.pdf")]
)
def test_an_analysis_is_not_written_under_another_format_s_name(bench, capfd, command, name):
    assert mstats.main([command, str(bench.counts(bench.sites())), "-o", str(bench.folder / name)]) == 2
    assert "does not write" in capfd.readouterr().err
