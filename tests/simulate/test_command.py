import gzip
import re
from dataclasses import replace

import numpy as np
import pysam
import pytest

from methstream.simulate import demo
from methstream.simulate.command import main
from methstream.simulate.scoring import Placements, multiread_names, score_placements


def test_every_output_is_written(tmp_path):
    names = ("fasta", "repeats", "genes", "truth", "counts", "fastq", "fastq2", "bam")
    paths = {name: tmp_path / (name + ".gz" * (name == "fastq")) for name in names}
    assert main(["--contigs", "2x15k,0.01M", "--paired", *(f"--{name}={path}" for name, path in paths.items())]) == 0
    with pysam.AlignmentFile(str(paths["bam"])) as bam, pysam.FastaFile(str(paths["fasta"])) as fasta:
        assert list(bam.lengths) == fasta.lengths == [15_000, 15_000, 10_000]
        lines = 2 * sum(1 for _ in bam)
    assert gzip.decompress(paths["fastq"].read_bytes()).count(b"\n") == paths["fastq2"].read_text().count("\n") == lines
    assert paths["truth"].read_text().count("\n") == paths["counts"].read_text().count("\n") + 1
    for name in ("repeats", "genes"):
        assert re.fullmatch(rf"(chr\d\t\d+\t\d+\t{name[:-1]}\d+_\w+\t0\t[+-]\n)+", paths[name].read_text())


@pytest.mark.parametrize(
    "bad", ["--contigs=3G", "--contigs=big", "--depth=-1", "--depth=nan", "--profile=fish", "--fastq2=-", "--bam={out}"]
)
def test_bad_settings_get_one_line(tmp_path, capsys, bad):
    out = tmp_path / "ref.fa"
    assert main([f"--fasta={out}", bad.format(out=out)]) == 2
    assert capsys.readouterr().err.count("\n") == 1 and not out.exists()


def test_placements_are_scored_by_their_posteriors():
    placements = Placements(8, np.array([0.95, 0.95, 0.55, 0.55]), np.array([True, True, True, False]))
    assert placements.placed_and_right() == (0.5, 0.75) and placements.placed_and_right(0.9) == (0.25, 1)
    assert placements.yield_at(0.9) == 0.25 and placements.yield_at(0.7) == 0.5
    assert placements.calibration_error() == pytest.approx(0.05)


def test_a_placement_is_right_only_at_the_place_in_its_name(tmp_path):
    rows = [("1:a:10:+", "a", 15, "\trp:f:1"), ("2:a:10:+", "a", 16, "\trp:f:0.5"), ("3:a:10:+", "b", 10, "\trp:f:0")]
    lines = [f"{name}\t0\t{contig}\t{at}\t0\t1M\t*\t0\t0\tA\tI{tag}\n" for name, contig, at, tag in rows]
    lines += [f"{mapq}:a:9:+\t0\tb\t60\t{mapq}\t1M\t*\t0\t0\tA\tI\n" for mapq in (9, 10)]
    (sam := tmp_path / "reads.sam").write_text("@SQ\tSN:a\tLN:99\n@SQ\tSN:b\tLN:99\n" + "".join(lines))
    placements = score_placements(sam, multiread_names(sam))
    assert placements.multireads == 4
    assert (placements.posterior.tolist(), placements.right.tolist()) == ([1, 0.5, 0], [True, False, False])


def test_the_demo_comes_closer_to_the_truth_than_raw_counts(tmp_path, capsys):
    demo.demonstrate(replace(demo.DESIGN, contigs=(100_000,)), tmp_path)
    text = capsys.readouterr().out
    assert float(re.search(r"([\d.]+)% of them rightly", text)[1]) > 85
    errors = re.findall(r"^  C[GH]+ +[\d.]+ +[\d.]+ +([\d.]+) +([\d.]+)", text, re.MULTILINE)
    assert len(errors) == 3 and all(float(ours) < float(raw) for raw, ours in errors)


def test_the_last_contigs_option_counts(tmp_path):
    assert main(["--contigs", "1k,1k", "--contigs", "2k", "--fasta", str(tmp_path / "ref.fa")]) == 0
    assert (tmp_path / "ref.fa").read_text().count(">") == 1
