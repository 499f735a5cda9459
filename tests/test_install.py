"""What the release rests on. The wheels themselves are tested where they are built, by tools/check_install.py."""

import os
import re
import sys
import tomllib
from pathlib import Path

import pysam

from methstream import __version__
from methstream.cli import bamrescue, cgcount, hmmimpute
from methstream.simulate.command import main as simulate

ROOT = Path(__file__).resolve().parents[1]
RECIPE = ROOT / "conda" / "methstream" / "meta.yaml"


def test_the_conda_recipe_has_this_version_with_its_dependencies_and_commands():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = {line.partition("#")[0].strip(" -") for line in RECIPE.read_text().splitlines()}
    needed = {f'version: "{__version__}"', *(f"{name} = {script}" for name, script in project["scripts"].items())}
    for dependency in project["dependencies"]:
        name, bound = re.match(r"([\w.-]+)([^;]*)", dependency).groups()
        needed.add(f"{name} {bound}")
    assert needed <= lines


def test_the_ways_taken_on_macos_give_the_same_bytes(tmp_path, monkeypatch):
    """There, a file cannot be nameless and then named, nor be opened afresh through /dev/fd."""
    monkeypatch.chdir(tmp_path)
    simulate(["--contigs", "8k", "--depth", "5", "--fasta", "ref.fa", "--bam", "reads.bam"])
    for platform in (sys.platform, "darwin"):
        monkeypatch.setattr(sys, "platform", platform)
        assert bamrescue.main(["-T", "ref.fa", "reads.bam", "-o", "placed.bam"]) == 0
        pysam.view("-C", "-T", "ref.fa", "-o", "reads.cram", "placed.bam", catch_stdout=False)
        os.unlink("ref.fa.fai")
        assert cgcount.main(["--multireads", "-T", "ref.fa", "reads.cram", "--tmp-dir", ".", "-o", "counts.cx"]) == 0
        assert hmmimpute.main(["counts.cx", "--max-iter", "3", "-o", f"{platform}.tsv"]) == 0
    assert Path("darwin.tsv").read_bytes() == Path(f"{os.uname().sysname.lower()}.tsv").read_bytes()
    assert not [name for name in os.listdir() if name.startswith((".", "tmp"))]
