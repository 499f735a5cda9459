import copy
import os
import random
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from methstream.aligners.bismark import settings_of
from methstream.errors import DataError
from methstream.io.bam_header import BamHeader
from methstream.io.reference import Reference
from methstream.rescue.bismark.bowtie2 import StrandSearch
from methstream.rescue.bismark.records import BismarkRecordMaker
from methstream.runtime import Runtime
from methstream.sites import Contigs

BASES = "".join(random.Random(1).choices("ACGT", k=300))
READ = f"@r\n{BASES[:60]}\n+\n{'I' * 60}\n"


@pytest.fixture(scope="module")
def genome(make_genome):
    return make_genome({"a": BASES})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("chr1\t5\t+\n" * 4, "read 1: Line expected to start with '@'"),
        (READ + READ[:30], "read 2: Premature end of file"),
        (READ + READ[:-5], "read 2: Length of sequence and qualities differ"),
        (READ * 200 + READ.replace("+", "-"), "read 201: Line expected to start with '\\+'"),
        (READ.replace("II", "I\t"), "read 1: it has a quality outside"),
        (READ.replace("@r", "@" + "r" * 255), "read 1: BAM cannot hold its name"),
        (">r\nACGT\nACGT\nACGT\n", "read 1: it needs one line of bases"),
        (">r\n>s\nACGT\n", "read 1: it needs one line of bases"),
        (">r\n" + "A" * 1001, "read 1: it has over 1,000 bases"),
        (">r\nACGT\n# note\n>s\nACGT\n", "read 3: there are comment lines"),
        ("A" * 100_000, "a line is too long"),
    ],
    ids=range(11),
)
def test_a_malformed_read_is_named(genome, candidates, text, cause):
    with pytest.raises(DataError, match=f"R1: {cause}"):
        candidates(genome, text)


@pytest.mark.parametrize("counts", [(1, 2), (65, 64), (0, 1)])
def test_mates_must_be_equal_in_number(genome, candidates, counts):
    with pytest.raises(DataError, match="different numbers of reads"):
        candidates(genome, READ * counts[0], READ * counts[1])


def test_a_paired_run_needs_both_files(genome, candidates):
    with pytest.raises(DataError, match="Bismark aligned pairs"):
        candidates(genome, READ, header="@PG\tID:Bismark\tCL:bismark g -1 a.fq -2 b.fq\n")


@pytest.mark.parametrize(
    ("sequences", "cause"),
    [
        ({"b": BASES}, "it has a contig a of 300 bases"),
        ({"a": BASES[1:]}, "it has a contig a of 300 bases"),
        ({"a": BASES, "b": BASES}, "it lacks contig b"),
        ({"a": BASES[::-1]}, "its bases near a:1 are not those of"),
    ],
)
def test_an_index_of_another_genome_is_refused(genome, candidates, tmp_path, sequences, cause):
    other = copy.copy(genome)
    other.header = "".join(f"@SQ\tSN:{name}\tLN:{len(bases)}\n" for name, bases in sequences.items())
    other.reference = tmp_path / "other.fa"
    other.reference.write_text("".join(f">{name}\n{bases}\n" for name, bases in sequences.items()))
    with pytest.raises(DataError, match=f"another genome: {cause}"):
        candidates(other, READ * 2000)


def test_a_damaged_or_missing_index_is_named(genome, candidates, tmp_path):
    damaged = copy.copy(genome)
    damaged.folder = shutil.copytree(genome.folder, tmp_path / "copy")
    part = damaged.folder / "Bisulfite_Genome/GA_conversion/BS_GA.2.bt2"
    part.write_bytes(b"")
    with pytest.raises(DataError, match=r"bowtie2 failed on .*GA_conversion: \S"):
        candidates(damaged, READ * 2000)
    part.unlink()
    with pytest.raises(DataError, match=r"no whole Bowtie 2 index at .*BS_GA"):
        candidates(damaged, READ)


def test_bowtie2_must_be_there_and_must_answer_for_every_read(genome, candidates, tmp_path, monkeypatch):
    real, path = shutil.which("bowtie2"), os.environ["PATH"]
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(DataError, match="needs bowtie2"):
        candidates(genome, READ)
    (tmp_path / "bowtie2").write_text(f'#!/bin/sh\n"{real}" "$@" | sed \'$d\'\n')
    (tmp_path / "bowtie2").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{path}")
    with pytest.raises(DataError, match="do not fit the reads"):
        candidates(genome, READ * 3)


def test_a_line_of_sam_cut_anywhere_before_its_edits_is_refused(genome):
    line = b"7\t0\ta_CT_converted\t5\t255\t3M1D2M\t*\t0\t0\t*\t*\tAS:i:0\tNM:i:1"
    read = f"r\n{BASES[4:7]}{BASES[8:10]}\nIIIII".encode()
    with Reference(genome.reference, Runtime()) as reference:
        header = BamHeader(b"", reference.contigs)
        alignments = SimpleNamespace(header=header, reference_index=np.arange(len(header.contigs)))
        settings = settings_of(header, paired=False)
        maker = BismarkRecordMaker([StrandSearch(False, False)], 1, settings, None, alignments, reference)
        for size in range(len(line)):
            with pytest.raises(DataError, match="do not fit the reads"):
                maker.records(7, read, [line[:size] + b"\n"])
        assert f"MDZ3^{BASES[7]}2\0".encode() in bytes(maker.records(7, read, [line + b"\n"]))


def test_bismarks_options_are_passed_on():
    line = b'@PG\tID:Bismark\tCL:"bismark --pbat -X 900 --score-min=L,0,-0.6 -N 1 --no_dovetail g -1 a -2 b-L 3"\n'
    settings = settings_of(BamHeader(line + b"@PG\tID:Bismark-2\tCL:bismark g single.fq\n", Contigs()), paired=True)
    assert (settings.library, settings.other_kind_of_run) == ("pbat", False)
    assert " ".join(settings.bowtie2_options[3:]) == "--score-min L,0,-0.6 --maxins 900 -N 1"


@pytest.mark.parametrize(
    "options",
    [
        "-n 1 -l 18 -x 900 -i 5 -d 20 -r 3",
        "--seedmms 1 --SeedLen=18 --maxins 900 --MININS 5 --D 20 -R=3",
        "-seedm 1 --seedl 18 -X 100 --max 900 --mini 5 -D 20 -R 3 -p 2 -s 7 --se r.fq",
    ],
)
def test_bismarks_options_have_any_case_and_long_names(options):
    settings = settings_of(BamHeader(f"@PG\tID:Bismark\tCL:bismark {options} g\n".encode(), Contigs()), paired=False)
    assert " ".join(settings.bowtie2_options[5:]) == "--maxins 900 --minins 5 -N 1 -L 18 -D 20 -R 3 --dovetail"
    assert not settings.phred64
