"""The ways in which molecules, copies and samples differ, each seen in the outputs."""

from collections import Counter, defaultdict

import numpy as np
import pysam
import pytest

from methstream.contexts import CG
from methstream.runtime import Runtime
from methstream.simulate import CLEAN, Design, Simulation, scoring
from methstream.sites import Sites

EXACT = CLEAN | {"mutation_rate": 0, "error_rate": 0, "non_conversion": 0, "over_conversion": 0}
EVERYTHING = dict.fromkeys(CLEAN, 0.5) | {"heterozygosity": 0.01, "unconverted_share": 0.1, "repeat_share": 0.7}


def simulation_of(**settings):
    return Simulation(Design(**EXACT | settings))


def families(simulation):
    copies = defaultdict(list)
    for _, start, end, name, strand in simulation.features("repeats"):
        copies[name.partition("_")[0]].append((start, end, strand, name.partition("_")[2]))
    return list(copies.values())


def top_strand(records):
    return [record for record in records if record.get_tag("YD") == "f"]


def listed_places(record):
    others = record.get_tag("XA").split(";")[:-1] if record.has_tag("XA") else ()
    places = {(record.reference_name, record.pos + 1)}
    return places | {(other.split(",")[0][1:], abs(int(other.split(",")[1]))) for other in others}


def test_an_unconverted_molecule_keeps_every_cytosine_and_is_no_part_of_the_truth(simulate):
    settings = EXACT | {"contigs": (40_000,), "repeat_share": 0, "profile": "unmethylated", "unconverted_share": 0.2}
    simulation, genome, records = simulate(**settings)
    kept = [r.query_sequence.count("C") / genome["chr1"].count("C", r.pos, r.pos + 100) for r in top_strand(records)]
    assert set(kept) == {0, 1} and np.mean(kept) == pytest.approx(0.2, abs=0.03)
    assert not scoring.true_levels(simulation).any()
    counts = Sites.join([*simulation.counts()])
    top = counts.methylated[counts.strand == counts.strand[0]]
    assert np.corrcoef(top[1:], top[:-1])[0, 1] > 0.85


@pytest.mark.parametrize(
    ("settings", "share"), [({"mixed_share": 1, "unmethylated_cells": 0.3}, 0.7), ({"allele_share": 1}, 0.5)]
)
def test_a_share_of_the_molecules_is_unmethylated_throughout(simulate, settings, share):
    genome = {"contigs": (40_000,), "repeat_share": 0.9, "silent_share": 1}
    simulation, _, records = simulate(**EXACT | genome | settings)
    plain, _, plain_records = simulate(**EXACT | genome)
    assert scoring.true_levels(simulation) == pytest.approx(share * scoring.true_levels(plain), abs=1e-6)
    pairs = [
        (ours.query_sequence, theirs.query_sequence)
        for ours, theirs in zip(top_strand(records), top_strand(plain_records), strict=True)
        if theirs.query_sequence.count("C") >= 3
    ]
    assert np.mean([ours == theirs for ours, theirs in pairs]) == pytest.approx(share, abs=0.05)
    assert np.mean(["C" not in ours for ours, _ in pairs]) == pytest.approx(1 - share, abs=0.05)


def test_heterozygous_sites_are_in_phase_with_the_methylated_allele(simulate):
    settings = {"contigs": (20_000,), "repeat_share": 0, "profile": "mammal", "depth": 80, "allele_share": 1}
    _, genome, records = simulate(**EXACT | settings | {"heterozygosity": 0.01})
    methylated = defaultdict(lambda: defaultdict(list))
    for record in top_strand(records):
        for place, base in enumerate(record.query_sequence, record.pos):
            methylated[place][base.replace("C", "T")].append("C" in record.query_sequence)
    snps = [[*alleles.values()] for alleles in methylated.values() if len(alleles) == 2]
    assert len(snps) / len(genome["chr1"]) == pytest.approx(0.0075, rel=0.25)  # conversion hides a quarter
    assert np.mean([len(one) / len(one + other) for one, other in snps]) == pytest.approx(0.5, abs=0.05)
    assert np.mean([any(one) != any(other) for one, other in snps]) > 0.75


def test_reads_of_absent_copies_lie_in_their_family_and_are_never_right(simulate, tmp_path):
    settings = {"contigs": (60_000,), "identical_share": 1, "silent_share": 0, "absent_share": 1}
    simulation, genome, records = simulate(**EXACT | settings)
    absent = [record for record in records if ":absent:" in record.query_name]
    copies = [copy for family in families(simulation) for copy in family]
    assert list(genome) == ["chr1"] and all(record.get_tag("NM") == 0 for record in absent)
    assert all(any(start <= record.pos < end for start, end, _, _ in copies) for record in absent)
    starts = sum(family[0][1] - family[0][0] - 99 for family in families(simulation))
    assert len(absent) == pytest.approx(starts / 10, rel=0.2)
    present = [record for record in records if record.mapq == 0 and ":absent:" not in record.query_name]
    ours, theirs = (np.mean([r.query_sequence.count("C") for r in top_strand(reads)]) for reads in (absent, present))
    assert ours > 2 * theirs
    with pysam.AlignmentFile(str(tmp_path / "placed.bam"), "wb", header=records[0].header) as placed:
        for record in absent:
            record.pos = int(record.query_name.split(":")[2]) - 1
            record.set_tag("rp", 1.0)
            placed.write(record)
    right = scoring.score_placements(tmp_path / "placed.bam", {record.query_name for record in absent}).right
    assert len(right) == len(absent) and not right.any()


def test_a_tandem_array_lists_every_unit_even_across_a_junction(simulate):
    simulation, _, records = simulate(**EXACT | {"contigs": (30_000,), "identical_share": 1, "tandem_share": 1})
    assert len(families(simulation)) > 1
    for units in families(simulation):
        start, end, period = units[0][0], units[-1][1], units[0][1] - units[0][0]
        assert [unit[:3] for unit in units] == [(at, at + period, units[0][2]) for at in range(start, end, period)]
        inside = [record for record in records if start <= record.pos <= end - 100]
        assert any((record.pos - start) % period > period - 100 for record in inside)
        for record in inside:
            expected = range(start + (record.pos - start) % period, end - 99, period)
            assert listed_places(record) == {("chr1", place + 1) for place in expected}


@pytest.mark.parametrize("error_rate", [0, 0.05])
def test_duplicates_share_their_molecule_but_not_their_errors(simulate, error_rate):
    settings = {"contigs": (200_000,), "repeat_share": 0, "profile": "flat", "ch_level": 0.5, "depth": 1}
    _, _, records = simulate(**EXACT | settings | {"duplicate_share": 0.4, "error_rate": error_rate})
    assert len({record.query_name for record in records}) == len(records) == pytest.approx(2000, rel=0.1)
    assert not any(record.is_duplicate for record in records)
    assert len({(record.pos, record.flag) for record in records}) / len(records) == pytest.approx(0.6, abs=0.04)
    distinct = len({record.query_sequence for record in records}) / len(records)
    assert distinct == pytest.approx(1 if error_rate else 0.6, abs=0.04)


@pytest.mark.parametrize(("alike_share", "least", "most"), [(1, 0, 0.05), (0, 0.25, 1)])
def test_copies_are_methylated_alike_or_independently(alike_share, least, most):
    simulation = simulation_of(contigs=(200_000,), identical_share=1, silent_share=0.5, alike_share=alike_share)
    truth = Sites.join([*simulation.truth()])
    differences = []
    for family in families(simulation):
        levels = []
        for start, end, strand, _ in family[:2]:
            inside = (truth.position > start + 2) & (truth.position <= end - 2) & (truth.context_class == CG)
            levels.append(truth.calls.level[inside][:: 1 if strand == "+" else -1])
        differences.append(np.abs(levels[0] - levels[1]).mean())
    assert least < np.mean(differences) < most


def test_samples_share_a_genome_and_differ_as_much_as_asked():
    differences = []
    for share in (0, 0.05, 0.3):
        one, other = (simulation_of(contigs=(200_000,), sample_number=n, epigenetic_difference=share) for n in (1, 2))
        assert b"".join(one.fasta()) == b"".join(other.fasta())
        reads = [set(b"".join(sample.fastq()).splitlines()[1::4]) for sample in (one, other)]
        assert len(reads[0] & reads[1]) < 0.05 * len(reads[0])
        differences.append(np.abs(scoring.true_levels(one) - scoring.true_levels(other)).mean())
    assert differences[0] == 0 < 2 * differences[1] < differences[2]


def test_a_polyploid_has_two_related_subgenomes(simulate):
    simulation, genome, records = simulate(**EXACT | {"contigs": (80_000,), "repeat_share": 0, "polyploid": True})
    first, second = (np.frombuffer(genome[name].encode(), np.uint8) for name in ("chr1", "chr2"))
    assert np.mean(first != second) == pytest.approx(0.01, rel=0.15)
    for record in records[::10]:
        converted = ("C", "T") if record.get_tag("YD") == "f" else ("G", "A")
        tied = len({bases[record.pos : record.reference_end].replace(*converted) for bases in genome.values()}) == 1
        assert len(listed_places(record)) == 1 + tied and (record.mapq == 0) == tied
    truth = Sites.join([*simulation.truth()])
    levels = np.full((2, 80_001), np.nan)
    levels[truth.contig, truth.position] = truth.calls.level
    assert 0.4 < np.corrcoef(levels[:, ~np.isnan(levels).any(axis=0)])[0, 1] < 0.95
    unique_share = np.mean([record.mapq > 0 for record in records])
    assert Sites.join([*simulation.counts()]).total.mean() == pytest.approx(5 * unique_share, rel=0.1)


@pytest.mark.parametrize("polyploid", [False, True])
@pytest.mark.parametrize("paired", [False, True])
def test_with_everything_at_once_each_read_has_one_record_whatever_the_windows(simulate, polyploid, paired):
    settings = EVERYTHING | {"contigs": (14_000, 9000), "depth": 3, "epigenetic_difference": 0.2, "seed": 2}
    simulation, _, records = simulate(polyploid=polyploid, paired=paired, **settings)
    names = [line[1:] for line in b"".join(simulation.fastq()).decode().splitlines()[::4]]
    assert Counter(record.query_name for record in records) == dict.fromkeys(names, 1 + paired)
    assert any(":absent:" in name for name in names)
    cut_up = Simulation(simulation.design, Runtime(2, chunk_sites=97, block_bytes=997))
    for output in (Simulation.fasta, Simulation.fastq, Simulation.records):
        assert b"".join(output(cut_up)) == b"".join(output(simulation))
    ours, theirs = (Sites.join([*made.counts()]) for made in (cut_up, simulation))
    assert np.array_equal(ours.methylated, theirs.methylated) and np.array_equal(ours.total, theirs.total)
    assert (ours.methylated <= ours.total).all()
