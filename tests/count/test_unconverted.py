"""Molecules that escaped conversion are left out, and true CHH methylation stays."""

import random
from dataclasses import replace

import pytest

from methstream.count.options import CountOptions
from methstream.errors import DataError
from tests.count.oracle import cytosines, expected_mbias, expected_rows
from tests.count.reads import BOTTOM, TOP, Read, paired, random_genome, random_reads, sequenced
from tests.count.unconverted_oracle import escaped_fragments

SEQUENCE = "".join(random.Random(0).choices("ACGT", (3, 2, 2, 3), k=12_000))
SITES = cytosines(SEQUENCE)
KEEP = CountOptions(keep_unconverted=True)


def molecule(rng, name, start, retention, *, strand=None, insert=0, length=100):
    """One read, or a pair with an insert. `retention` gives the chance for a position and its context."""
    strand = strand or rng.choice((TOP, BOTTOM))
    bases = list(SEQUENCE[start : start + (insert or length)])
    for index in range(len(bases)):
        site_strand, context, _ = SITES.get(start + index, ("", "", ""))
        if site_strand == strand and rng.random() >= retention(start + index, context):
            bases[index] = "T" if strand == TOP else "A"
    left = Read("".join(bases[:length]), start, fragment=name, strand=strand)
    if not insert:
        return [left]
    right = replace(left, bases="".join(bases[-length:]), start=start + insert - length)
    return paired(left, right) if strand == TOP else paired(right, left)


def library(depth, retention, *, span=(0, 11_700), name="m", **shape):
    rng = random.Random(name)
    count = round(depth * (span[1] - span[0]) / (200 if shape.get("insert") else 100))
    return [r for n in range(count) for r in molecule(rng, f"{name}{n}", rng.randrange(*span), retention, **shape)]


def mammal(_, context):
    return 0.8 if context == "CG" else 0.005


def unconverted(*_):
    return 1


def is_dense(position):
    return position % 900 < 300


def chh_level(counted, where=lambda position: True):
    rows = [row for row in counted.rows if "G" not in row[5] and where(row[1] - 1)]
    return sum(row[3] for row in rows) / sum(row[4] for row in rows)


@pytest.mark.parametrize("sizes", [{}, {"window": 97, "reach": 1024}], ids=["default-window", "small-window"])
def test_random_reads_are_judged_as_the_oracle_says(count, runtime, sizes):
    rng = random.Random(f"{runtime.threads} {runtime.chunk_sites}")
    genome = random_genome(rng, {"chr1": 4000, "chr2": 600})
    levels = {f"f{number}": rng.choices((0.01, 0.6, 0.9, 1), (16, 1, 1, 2))[0] for number in range(300)}
    reads = [
        sequenced(rng, genome[read.contig], read, 0.02, levels[read.fragment])
        for read in random_reads(rng, genome, 300, gaps=0.2)
        if read.start < len(genome[read.contig]) - 300 > read.mate_start
    ]
    reads += [replace(read, fragment=f"{read.fragment}copy") for read in reads if read.fragment.endswith("7")]
    escaped = escaped_fragments(genome, reads)
    kept = [read for read in reads if read.fragment not in escaped]
    counted = count(genome, reads, runtime=runtime, **sizes)
    assert len(escaped) > 5
    assert counted.dropped == {"unconverted": len(reads) - len(kept)}
    assert (counted.rows, counted.mbias) == (expected_rows(genome, kept), expected_mbias(genome, kept))
    assert count(genome, reads, KEEP, **sizes).rows == expected_rows(genome, reads)


@pytest.mark.parametrize(("depth", "insert", "copies"), [(10, 250, 1), (10, 0, 1), (2, 250, 1), (6, 160, 5)])
def test_unconverted_molecules_are_left_out_and_their_share_is_given(count, depth, insert, copies):
    odd = library(0.03 * depth, unconverted, name="u", insert=insert)
    odd = [replace(read, fragment=f"{read.fragment}copy{copy}") for read in odd for copy in range(copies)]
    reads = library(depth, mammal, insert=insert) + odd
    counted = count(SEQUENCE, reads)
    assert chh_level(counted) < 0.012 < 0.025 < chh_level(count(SEQUENCE, reads, KEEP))
    assert counted.tally.summary().figures["unconverted_share"] == pytest.approx(len(odd) / len(reads), rel=0.15)


@pytest.mark.parametrize("depth", [1, 3, 15])
def test_dense_chh_methylation_stays_up_to_its_edges(count, depth):
    reads = library(depth, lambda position, _: 0.9 if is_dense(position) else 0.005, insert=220)
    counted = count(SEQUENCE, reads)
    assert chh_level(counted, is_dense) > 0.87
    assert counted.tally.unconverted_share < (0.1 if depth < 10 else 0.002)


@pytest.mark.parametrize("length", [32, 57, 151])
def test_portable_path_gives_the_same_counts(count, on_both_paths, length):
    reads = library(3, mammal, length=length) + library(0.2, unconverted, name="u", length=length)
    portable, usual = on_both_paths(lambda: count(SEQUENCE, reads))
    assert portable.dropped["unconverted"] > 0
    assert (portable.rows, portable.mbias, portable.dropped) == (usual.rows, usual.mbias, usual.dropped)


def test_dense_methylation_of_one_strand_stays(count):
    reads = library(8, lambda position, _: 0.95 * is_dense(position), strand=TOP)
    assert count(SEQUENCE, reads + library(20, mammal, strand=BOTTOM, name="b")).tally.unconverted_share < 0.01


def test_poor_conversion_of_every_molecule_drops_none(count):
    assert count(SEQUENCE, library(10, lambda *_: 0.25)).tally.unconverted_share < 0.003


@pytest.mark.parametrize(("depth", "warns"), [(1.2, False), (5, True)])
def test_a_library_with_very_many_unconverted_molecules_draws_a_warning(count, depth, warns):
    warnings = count(SEQUENCE, library(30, mammal) + library(depth, unconverted, name="u")).tally.summary().warnings
    assert ["escaped conversion" in warning for warning in warnings] == [True] * warns


def test_a_molecule_that_escaped_in_part_goes_with_its_converted_mate(count):
    reads = library(10, mammal, span=(800, 1800))
    odd = molecule(random.Random(0), "odd", 1000, lambda position, _: position > 1540, insert=600)
    counted = count(SEQUENCE, reads + odd)
    assert (counted.rows, counted.dropped) == (expected_rows({"chr1": SEQUENCE}, reads), {"unconverted": 2})


@pytest.mark.parametrize(("usual", "dropped"), [(mammal, {"unconverted": 200}), (lambda *_: 0.9, {})])
def test_an_amplicon_deeper_than_the_reads_that_are_held(count, usual, dropped):
    rng = random.Random(1)
    kinds = [molecule(rng, "a", 500, usual, strand=TOP)[0] for _ in range(50)]
    reads = rng.choices(kinds, k=9800) + molecule(rng, "u", 500, unconverted, strand=TOP) * 200
    rng.shuffle(reads)
    counted = count(SEQUENCE[:700], [replace(read, fragment=f"a{number}") for number, read in enumerate(reads)])
    assert counted.dropped == dropped


def by_context(cg, chh):
    return lambda _, context: cg if context == "CG" else chh


@pytest.mark.parametrize("aligner", ["untagged", "bismark"])
@pytest.mark.parametrize(
    ("retention", "tags", "route"),
    [
        (by_context(0.2, 0.995), (), "as in TAPS or 5-base"),
        (by_context(0.6, 0.9), (), "as in TAPS or 5-base"),
        (by_context(0.97, 0.97), ("MM:Z:C+m?,0;", "ML:B:C,250"), "MM and ML tags; run modkit pileup"),
        (unconverted, (), "untreated"),
    ],
    ids=["taps", "taps-of-a-plant", "long-reads", "untreated"],
)
def test_another_chemistry_is_refused(count, aligner, retention, tags, route):
    reads = [replace(read, extra_tags=tags) for read in library(10, retention)]
    with pytest.raises(DataError, match=f"another chemistry.*{route}"):
        count(SEQUENCE, reads, KEEP, aligner)


@pytest.mark.parametrize(
    "retention",
    [by_context(0.95, 0.9), by_context(1, 0.005), by_context(0.8, 0.5), by_context(0.02, 0.3)],
    ids=["dense-plant", "methylated-control", "poor-conversion", "without-cg-methylation"],
)
def test_odd_bisulfite_libraries_are_counted_even_with_mm_tags(count, retention):
    reads = [replace(read, extra_tags=("MM:Z:C+m?,0;",)) for read in library(10, retention)]
    assert count(SEQUENCE, reads).tally.counts.counted > 0.99 * len(reads)
