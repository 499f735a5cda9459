"""The --ambiguous reads that stay ambiguous are written, in a form that only a count of multireads takes."""

import json
import random
from collections import Counter

import pysam
import pytest

from methstream.cli import bamrescue, cgcount


def random_bases(seed, length):
    return "".join(random.Random(seed).choices("ACGT", k=length))


UNIT = random_bases(1, 160)
NEAR_COPY = UNIT[:30] + {"A": "G"}.get(UNIT[30], "A") + UNIT[31:]


@pytest.fixture(scope="module")
def genome(make_genome):
    copies = {"near": NEAR_COPY, "a": UNIT, "b": UNIT, "c": UNIT}
    return make_genome({name: random_bases(name, 50) + bases + "ATAT" for name, bases in copies.items()})


def rescue(genome, folder, source, molecule, mates):
    paths = [folder / f"R{mate}.fq" for mate in range(mates)]
    reads = molecule[:70], molecule[:-71:-1].translate(str.maketrans("ACGT", "TGCA"))
    for path, bases in zip(paths, reads, strict=False):
        path.write_text("".join(f"@r{number}\n{bases}\n+\n{'I' * 70}\n" for number in range(90)))
    output, report = folder / f"{source.name}.bam", folder / "report.json"
    arguments = [source, "-T", genome.reference, "--bismark-genome", genome.folder, "-o", output, "--report", report]
    assert bamrescue.main([*map(str, [*arguments, "--ambiguous", *paths])]) == 0
    (figures,) = json.loads(report.read_text())["data"].values()
    return output, list(pysam.AlignmentFile(output)), figures


@pytest.mark.parametrize("mates", [1, 2])
def test_a_left_read_lies_at_a_best_place_that_its_name_chooses(genome, tmp_path, mates, capfd):
    (source := tmp_path / "unique.sam").write_text(genome.header + "@PG\tID:Bismark\n")
    _, unmethylated, _ = rescue(genome, tmp_path, source, UNIT.replace("C", "T"), mates)
    methylated = UNIT.replace("CG", "cG").replace("C", "T").upper()
    output, records, _ = rescue(genome, tmp_path, source, methylated, mates)
    assert [(r.query_name, r.tid, r.pos) for r in records] == [(r.query_name, r.tid, r.pos) for r in unmethylated]
    assert Counter(record.flag for record in records) == ({0: 90} if mates == 1 else {99: 90, 147: 90})
    copies = Counter(record.reference_name for record in records)
    assert set(copies) == set("abc") and min(copies.values()) > 15 * mates
    assert {(r.mapq, r.get_tag("NH"), r.has_tag("rp"), r.get_tag("XM")) for r in records} == {(0, 3, False, "." * 70)}

    assert cgcount.main([str(output), "-T", str(genome.reference), "-o", str(table := tmp_path / "out.CX")]) == 0
    assert {tuple(line.split()[3:5]) for line in table.read_text().splitlines()} == {("0", "0")}

    capfd.readouterr()
    _, again, figures = rescue(genome, tmp_path, output, methylated, mates)
    assert again == records and figures["left_earlier"] == figures["multireads"] == 90 * mates
    assert "list no other places" not in capfd.readouterr().err
