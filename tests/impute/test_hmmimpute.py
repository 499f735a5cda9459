import gzip
import json

import pysam
import pytest

from methstream.cli.hmmimpute import main
from methstream.io.output import write_output
from methstream.runtime import Runtime
from methstream.simulate import Design, Simulation
from methstream.tables.writer import write_table

HEADER = (
    "seqnames start strand context counts.methylated counts.total posteriorMax posteriorMeth posteriorUnmeth status "
    "rc.meth.lvl"
)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, runtime = tmp_path_factory.mktemp("counts"), Runtime()
    simulation = Simulation(Design(contigs=(9050, 3000), depth=4), runtime)
    write_output(folder / "ref.fa", simulation.fasta(), runtime)
    write_table(folder / "all.CX", simulation.counts(), "cx", runtime)
    write_table(folder / "covered.CGmap.gz", simulation.counts(), "cgmap", runtime)
    return folder


@pytest.fixture
def rows(data, capfd):
    def run(*arguments, table="all.CX"):
        assert main(["-q", "--max-iter", "9", str(data / table), *map(str, arguments)]) == 0
        return [line.split("\t") for line in capfd.readouterr().out.splitlines()]

    return run


def test_writes_a_row_for_each_row_and_reports(data, rows, tmp_path):
    header, *called = rows("--report", tmp_path / "report.json", "--sample", "leaf")
    given = [line.split("\t") for line in (data / "all.CX").read_text().splitlines()]
    assert header == HEADER.split()
    assert [row[:6] for row in called] == [[*row[:3], row[5], row[3], str(int(row[3]) + int(row[4]))] for row in given]
    figures = json.loads((tmp_path / "report.json").read_text())["data"]["leaf"]
    assert (figures["method"], figures["sites"]) == ("regional", len(given))
    assert figures["sites_methylated"] == sum(row[9] == "Methylated" for row in called)
    assert 0 < figures["spool_bytes"] < 4 * len(given)


def test_the_reference_completes_a_table_of_covered_sites(data, rows):
    assert rows("-T", data / "ref.fa", "--input-format", "cgmap", table="covered.CGmap.gz") == rows()


def test_other_formats_hold_the_same_calls(rows):
    called = rows("--method", "joint")[1:]
    star = rows("--method", "joint", "-O", "methylstar")[1:]
    assert [row[7:9] for row in star] == [[row[9][0], row[10]] for row in called]
    for context, options in ("CG", []), ("CHH", ["--context", "chh"]):
        wanted = [[row[0], str(int(row[1]) - 1), row[1], row[10]] for row in called if row[3] == context]
        assert rows("--method", "joint", "-O", "bedgraph", *options) == wanted
    assert rows("--method", "joint", "--context", "CG,CHG")[1:] == [row for row in called if row[3] != "CHH"]


def test_a_model_asks_for_the_bases_that_its_own_methylome_lacks(data, rows, tmp_path, capfd):
    model, methylome = tmp_path / "model.json", tmp_path / "called.tsv"
    rows("--save-model", model, "-o", methylome)
    assert main([str(methylome), "--model", str(model)]) == 1
    assert "add -T" in capfd.readouterr().err
    assert rows("--model", model, "-T", data / "ref.fa", table=methylome) == rows()


def test_methylstar_s_layout_has_three_statuses_by_default(rows, tmp_path):
    star = rows("-O", "methylstar", "--save-model", tmp_path / "model.json")
    assert {row[7] for row in star[1:]} == set("UIM")
    assert [row[8] for row in star] == [row[10] for row in rows()]
    assert rows("-O", "methylstar", "--model", tmp_path / "model.json") == star


def test_tracks_of_bins_span_them_up_to_the_contig_s_end(data, rows, tmp_path):
    options = ["-T", data / "ref.fa", "--bin-size", 100, "--context", "CHH"]
    track = [row for row in rows(*options, "-O", "bedgraph") if row[0] == "chr1"]
    spans = [(start, min(start + 100, 9050)) for start in range(0, 9050, 100)]
    assert [(int(row[1]), int(row[2])) for row in track] == spans
    pybigtools = pytest.importorskip("pybigtools")
    rows(*options, "-O", "bigwig", "-o", tmp_path / "bins.bw")
    found = list(pybigtools.open(str(tmp_path / "bins.bw")).records("chr1"))
    assert found == [(*span, pytest.approx(float(row[3]), abs=1e-6)) for span, row in zip(spans, track, strict=True)]


def test_segments_of_the_default_method_are_region_types(rows, tmp_path):
    regions = rows("-O", "segment-counts", "--save-model", tmp_path / "model.json")
    assert {row[3] for row in regions} <= set(json.loads((tmp_path / "model.json").read_text())["states"])
    assert sum(int(row[6]) for row in regions) == len(rows()) - 1
    assert {row[3] for row in rows("-O", "segments", "--segment-by", "status")} == {"Methylated", "Unmethylated"}


@pytest.mark.parametrize("name", ["methimpute", "bedgraph", "segments"])
def test_an_index_finds_a_contig(rows, tmp_path, name):
    path = tmp_path / "out.gz"
    rows("--method", "joint", "-O", name, "-o", path, "--write-index")
    wanted = [line for line in gzip.decompress(path.read_bytes()).decode().splitlines() if line.startswith("chr2\t")]
    with pysam.TabixFile(str(path), index=f"{path}.tbi") as indexed:
        assert list(indexed.fetch("chr2")) == wanted != []


@pytest.mark.parametrize(
    ("text", "options", "status", "message"),
    [
        ("c\t5\t+\t0\t0\tCG\tCGA\n", [], 1, "in.CX: no coverage"),
        ("c\t5\t+\t1\t0\tCG\tCGA\nc\t2\t+\t1\t0\tCG\tCGA\n", [], 1, "line 2"),
        ("c\t5\t+\t1\t0\tCG\tCGA\n", ["--control", "chrC"], 1, "no contig is named chrC"),
        ("c\t5\t+\t1\t0\tCG\tCGA\n", ["--method", "joint", "-O", "segments", "--segment-by", "region"], 2, "regional"),
        ("not read", ["--model", "absent.json"], 1, "absent.json: No such file"),
        ("not read", ["-o", "absent/out.tsv"], 1, "absent/out.tsv: cannot write"),
        ("not read", ["--save-model", "absent/model.json"], 1, "absent/model.json: cannot write"),
        ("not read", ["--tmp-dir", "absent"], 1, "--tmp-dir"),
        ("not read", ["--decay", "3"], 2, "--decay needs --method joint or separate"),
        ("not read", ["--method", "joint", "--decay", "far"], 2, "not fit, inf or a number"),
        ("not read", ["-O", "bigwig", "--context", "CG,CHH"], 2, "holds one context"),
    ],
)
def test_a_failure_is_one_line_and_leaves_no_file(tmp_path, monkeypatch, capfd, text, options, status, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.CX").write_text(text)
    assert main(["in.CX", "-o", "out.tsv", "--save-model", "model.json", *options]) == status
    (line,) = capfd.readouterr().err.splitlines()
    assert message in line
    assert [path.name for path in tmp_path.iterdir()] == ["in.CX"]


def test_the_tutorial_of_methimpute_gives_a_complete_methylome(shared, tmp_path, capfd):
    folder = shared / "arabidopsis"
    arguments = ["-T", folder / "reference.fa.gz", folder / "shallow.CGmap.gz", "-o", tmp_path / "out.tsv"]
    assert main(list(map(str, arguments))) == 0
    text = (tmp_path / "out.tsv").read_text()
    assert text.count("\n") - 1 >= 199_977
    assert "NA" not in text
    assert "3 rows disagree" in capfd.readouterr().err
