"""A saved cohort, whose genome is called in parts, and the formats of a cohort's files."""

import gc
import gzip
import lzma
import struct
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyBigWig
import pytest

from methstream import api
from methstream.cli import hmmimpute, mstats
from methstream.cohort.calling.stretches import stretches_of
from methstream.contexts import CG
from methstream.runtime import Runtime
from methstream.runtime.site_store import SiteStore
from methstream.simulate import Design, Simulation
from methstream.sites import Multireads, Sites

VERSION_1 = Path(__file__).parent / "version1"


def run(*arguments):
    return hmmimpute.main(["-q", *map(str, arguments)])


def text(path):
    return gzip.decompress(path.read_bytes())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Three blocks on two contigs. Sample a has multireads, and b has only CG, on one contig."""
    folder = tmp_path_factory.mktemp("parts")
    designs = [Design(contigs=(65_000, 30_000), depth=3, sample_number=number) for number in (1, 2)]
    a, b = (Sites.join(list(Simulation(design).counts())) for design in designs)
    in_repeat = a.position // 1500 % 4 == 0
    multireads = Multireads(a.methylated * in_repeat, a.total * in_repeat, np.float32(0.5) * in_repeat)
    a = replace(a, methylated=a.methylated * ~in_repeat, total=a.total * ~in_repeat, multireads=multireads)
    api.write_table([a], folder / "a.CX", "cx")
    api.write_table([b[(b.context_class == CG) & (b.contig == 0)]], folder / "b.CX", "cx")
    options = "--max-iter", 2, "--save-cohort", folder / "all.cohort", "--out-dir", folder / "whole"
    assert run("--cohort", *options, folder / "a.CX", folder / "b.CX") == 0
    return folder


def test_the_parts_add_up_to_the_bytes_of_one_run(folder, tmp_path):
    for part in range(1, 5):
        assert run("--part", f"{part}/4", "-@", part, "--out-dir", tmp_path / str(part), folder / "all.cohort") == 0
    for name in ("a.tsv.gz", "b.tsv.gz"):
        parts = [text(tmp_path / str(part) / name) for part in range(1, 5)]
        assert list(map(bool, parts)) == [True, True, True, False]
        assert b"".join(parts) == text(folder / "whole" / name)


def test_a_cohorts_tracks_leave_out_what_convert_does(folder, tmp_path, capsys):
    def places(path):
        return [line.split(b"\t")[:3] for line in text(path).splitlines() if not line.startswith(b"track")]

    def converted(*options):
        words = "convert", "-q", "-o", tmp_path / "a.bedGraph.gz", *options, folder / "whole" / "a.tsv.gz"
        assert mstats.main(list(map(str, words))) == 0
        return places(tmp_path / "a.bedGraph.gz")

    options = "-O", "bedgraph", "--min-posterior", 0.9, "--max-distance", 2
    assert run("--cohort", "--max-iter", 2, "--out-dir", tmp_path / "c", *options, *sorted(folder.glob("*.CX"))) == 0
    assert run("--part", "1/1", "--out-dir", tmp_path / "p", *options, folder / "all.cohort") == 0
    expected = converted(*options)
    assert 0 < len(expected) < len(converted(*options[:4])) < len(converted(*options[:2]))
    assert places(tmp_path / "c" / "a.bedGraph.gz") == places(tmp_path / "p" / "a.bedGraph.gz") == expected
    assert run("--part", "1/2", "--out-dir", tmp_path / "half", *options, folder / "all.cohort") == 2
    assert "--max-distance needs" in capsys.readouterr().err


def test_a_part_does_not_write_over_another(folder, tmp_path, capsys):
    assert run("--part", "2/3", "--out-dir", tmp_path, folder / "all.cohort") == 0
    written = text(tmp_path / "a.tsv.gz")
    assert run("--part", "3/3", "--out-dir", tmp_path, folder / "all.cohort") == 1
    assert "an empty --out-dir of its own" in capsys.readouterr().err
    assert text(tmp_path / "a.tsv.gz") == written


@pytest.mark.parametrize("blocks", [1, 3, 4, 17, 1000])
@pytest.mark.parametrize("parts", [1, 2, 7, 50])
def test_every_block_is_in_one_part_and_in_the_same_stretch(blocks, parts):
    stretches = [stretch for part in range(1, parts + 1) for stretch in stretches_of(blocks, part, parts)]
    assert stretches == stretches_of(blocks)
    assert [block for stretch in stretches for block in stretch.blocks] == list(range(blocks))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda saved: saved[:-1], "cut short or damaged"),
        (lambda saved: saved[:1000], "cut short or damaged"),
        (lambda saved: saved[:-50] + bytes([saved[-50] ^ 1]) + saved[-49:], "cut short or damaged"),
        (lambda saved: saved.replace(b'"a"', b'"c"', 1), "cut short or damaged"),
        (lambda saved: saved.replace(b"cohort 2", b"cohort 1", 1), "another release saved"),
    ],
)
def test_a_damaged_cohort_is_refused(folder, tmp_path, capsys, damage, message):
    (tmp_path / "bad").write_bytes(damage((folder / "all.cohort").read_bytes()))
    assert run("--part", "3/3", "--out-dir", tmp_path / "out", tmp_path / "bad") == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_sample_with_multireads_leaves_little_for_the_garbage_collector(folder, tmp_path):
    """It runs seldom, so such memory would add up over a cohort's samples."""
    gc.disable()
    tracemalloc.start()
    try:
        assert run("--part", "3/3", "-@", 1, "--out-dir", tmp_path, folder / "all.cohort") == 0
        held, _ = tracemalloc.get_traced_memory()
        gc.collect()
        assert held - tracemalloc.get_traced_memory()[0] < 1_000_000
    finally:
        tracemalloc.stop()
        gc.enable()


def test_a_forgotten_name_for_the_saved_cohort_costs_no_table(folder, tmp_path, capsys):
    (tmp_path / "a.CX").write_bytes(table := (folder / "a.CX").read_bytes())
    assert run("--cohort", "--save-cohort", tmp_path / "a.CX", folder / "b.CX") == 2
    assert "would write over" in capsys.readouterr().err
    assert (tmp_path / "a.CX").read_bytes() == table


def test_a_saved_cohort_is_not_taken_for_a_table(folder, tmp_path, capsys):
    assert run("--cohort", "--out-dir", tmp_path, folder / "all.cohort") == 2
    assert "call it with --part 1/1" in capsys.readouterr().err


def test_a_saved_cohort_holds_multireads_as_format_2_does(tmp_path):
    """A change that breaks this needs a new version of the format."""
    (tmp_path / "a.CX").write_text(
        "c\t1\t+\t1\t1\tCG\tCGA\t0\t0\t0.00\nc\t5\t+\t1\t1\tCG\tCGA\t3\t1\t0.25\nc\t9\t+\t1\t1\tCG\tCGA\t1\t299\t0.50\n"
    )
    store = SiteStore(Runtime())
    list(store.storing(api.read_table(tmp_path / "a.CX")))
    marks, short, escaped = struct.pack("<Q", 0b110), bytes([4, 3, 25]), struct.pack("<BIIf", 255, 1, 300, 0.5)
    assert store.file.read(0, store.file.size).endswith(marks + short + escaped)


def test_a_saved_cohort_gives_the_calls_that_it_gave(tmp_path):
    """Never make these files anew: a change that breaks this needs a new version of the format.

    Format 2 differs from format 1 only in multireads, and this cohort has none.
    """
    saved = lzma.decompress((VERSION_1 / "three.cohort.xz").read_bytes())
    (tmp_path / "saved").write_bytes(saved.replace(b"cohort 1", b"cohort 2", 1))
    assert run("--part", "1/1", "--out-dir", tmp_path, tmp_path / "saved") == 0
    found, expected = (Sites.join(list(api.read_table(each / "thin.tsv.gz"))) for each in (tmp_path, VERSION_1))
    assert (found.position == expected.position).all() and (found.total == expected.total).all()
    assert np.abs(found.calls.level - expected.calls.level).mean() < 0.001


@pytest.mark.parametrize(
    ("name", "ending"),
    [("methylstar", ".txt"), ("bedgraph", ".bedGraph.gz"), ("bigwig", ".bw"), ("segments", ".bed.gz")],
)
def test_other_formats_hold_the_same_calls(folder, tmp_path, name, ending):
    assert run("--part", "1/1", "-O", name, "--out-dir", tmp_path, folder / "all.cohort") == 0
    called, path = Sites.join(list(api.read_table(folder / "whole" / "a.tsv.gz"))), tmp_path / f"a{ending}"
    levels = called.calls.level[called.context_class == CG]
    if name == "methylstar":
        assert (Sites.join(list(api.read_table(path))).calls.status == called.calls.status).all()
    elif name == "bedgraph":
        assert [float(row.split()[3]) for row in text(path).splitlines()] == pytest.approx(levels, abs=1e-4)
    elif name == "bigwig":
        track = pyBigWig.open(str(path))
        values = [value for contig in called.contigs.names for *_, value in track.intervals(contig)]
        assert values == pytest.approx(levels, abs=1e-4)
    else:
        changes = (np.diff(called.calls.status) != 0) | (np.diff(called.contig) != 0)
        assert len(text(path).splitlines()) == 1 + changes.sum()
