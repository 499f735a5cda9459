"""Follow docs/tutorial.md in a clean copy of the tree, installation included, and check what it says will happen.

`make tutorial` runs this. It needs the network and takes minutes, so its name keeps it out of the suite.
"""

import csv
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from methstream.simulate import Design, Simulation

ROOT = Path(__file__).resolve().parent.parent
PAGE = (ROOT / "docs" / "tutorial.md").read_text()
WILD_TYPES, MUTANTS = ("wt1", "wt2", "wt3"), ("mut1", "mut2", "mut3")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Where the tutorial ran. log.txt holds all that it printed."""
    clone = tmp_path_factory.mktemp("clone")
    not_in_a_clone = shutil.ignore_patterns(".*", "build", "dist", "tutorial", "*.egg-info", "*.so", "__pycache__")
    shutil.copytree(ROOT, clone, ignore=not_in_a_clone, dirs_exist_ok=True)
    commands = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL))
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", commands],
        cwd=clone,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-5000:]
    (clone / "tutorial" / "log.txt").write_text(done.stdout)
    return clone / "tutorial"


def rows(path):
    with open(path) as file:
        return list(csv.DictReader(file, delimiter="\t"))


def figures(folder, sample, tool):
    return json.loads((folder / "reports" / f"{sample}.{tool}.json").read_text())["data"][sample]


def test_every_picture_that_it_names_is_drawn(folder):
    pictures = set(re.findall(r"(?<![\w/])\w+\.png", PAGE))
    assert pictures and all((folder / name).read_bytes().startswith(b"\x89PNG") for name in pictures)


@pytest.mark.parametrize("sample", WILD_TYPES + MUTANTS)
def test_the_reads_fare_as_it_says(folder, sample):
    rescue, count = figures(folder, sample, "bamrescue"), figures(folder, sample, "cgcount")
    assert rescue["unaligned_reads"] / rescue["reads"] == pytest.approx(0.12, abs=0.02)
    assert rescue["placed"] / rescue["multireads"] == pytest.approx(1 / 4, abs=0.08)
    assert count["dropped_duplicate"] / count["records"] == pytest.approx(0.04, abs=0.01)
    assert count["unconverted_share"] == pytest.approx(0.01, abs=0.005)


def test_cgcount_suggests_the_trimming_that_it_uses(folder):
    assert "count again with --trim-r2-5prime 3\n" in (folder / "log.txt").read_text()


def test_the_report_takes_in_each_librarys_rescue(folder):
    page = (folder / "report.html").read_text()
    for sample in WILD_TYPES + MUTANTS:
        assert sample in page and f"{figures(folder, sample, 'bamrescue')['placed']:,}" in page


def test_the_first_component_separates_the_genotypes(folder):
    is_positive = {row["sample"]: float(row["PC1"]) > 0 for row in rows(folder / "pca.tsv")}
    assert {sample for sample in is_positive if is_positive[sample]} in (set(WILD_TYPES), set(MUTANTS))


def test_the_dmrs_are_the_regions_that_the_mutant_lost(folder):
    wild_type, mutant = Simulation(Design()), Simulation(Design(mutant_loss=0.5))
    assert b"".join(wild_type.fasta()) == (folder / "ref.fa").read_bytes()
    lost = [each for kind in ("repeats", "genes") for each in {*mutant.features(kind)} - {*wild_type.features(kind)}]
    dmrs = rows(folder / "dmr.bed")

    def overlap(dmr, feature):
        contig, start, end, _, _ = feature
        return dmr["#contig"] == contig and int(dmr["start"]) < end and start < int(dmr["end"])

    true = [dmr for dmr in dmrs if dmr["name"].endswith("loss") and any(overlap(dmr, each) for each in lost)]
    found = [each for each in lost if any(overlap(dmr, each) for dmr in dmrs)]
    assert len(dmrs) == pytest.approx(165, abs=30)
    assert len(found) >= 0.85 * len(lost)
    # Most of the rest are losses at copies that the reference lacks, whose reads align to their relatives.
    assert 1 - len(true) / len(dmrs) == pytest.approx(1 / 7, abs=0.07)


def test_the_locus_has_the_dmrs_that_it_describes(folder):
    dmrs = [dmr for dmr in rows(folder / "dmr.bed") if dmr["#contig"] == "chr1"]
    features = [line.split() for name in ("genes.bed", "TEs.bed") for line in (folder / name).read_text().splitlines()]
    contexts = {}
    for contig, start, end, name, _, _ in features:
        if contig == "chr1" and 58_000 < int(start) < 76_000:
            middles = ((dmr["context"], (int(dmr["start"]) + int(dmr["end"])) / 2) for dmr in dmrs)
            contexts[name.partition("_")[0]] = {context for context, at in middles if int(start) < at < int(end)}
    assert contexts["gene34"] == set() and contexts["gene41"] == {"CG"}
    assert contexts["repeat37"] == {"CG", "CHG", "CHH"} and contexts["repeat38"]
