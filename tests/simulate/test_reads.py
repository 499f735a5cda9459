from collections import Counter, defaultdict

import numpy as np
import pysam
import pytest

from methstream.errors import UsageError
from methstream.runtime import Runtime
from methstream.simulate import CLEAN, Design, Simulation

COMPLEMENT = str.maketrans("ACGT", "TGCA")
EXACT = CLEAN | {"mutation_rate": 0, "error_rate": 0, "non_conversion": 0, "over_conversion": 0}


def three_letters(bases, strand):
    return bases.replace("C", "T") if strand == "f" else bases.replace("G", "A")


def fastq_entries(simulation, mate):
    lines = b"".join(simulation.fastq(mate)).decode().splitlines()
    return [(name[1:], bases, quality) for name, bases, quality in zip(*(lines[i::4] for i in (0, 1, 3)), strict=True)]


@pytest.mark.parametrize("candidates", ["xa", "secondary"])
def test_bytes_do_not_depend_on_threads_or_windows(runtime, candidates):
    design = Design(contigs=(5000, 30, 1, 4000), repeat_share=0.7, depth=3, paired=True, candidates=candidates)
    ours, plain = Simulation(design, runtime), Simulation(design)
    for output in (Simulation.fasta, Simulation.fastq, Simulation.records):
        assert b"".join(output(ours)) == b"".join(output(plain)) != b""
    for column in ("contig", "position", "methylated", "total"):
        ours_column, plain_column = ([getattr(c, column) for c in made.counts()] for made in (ours, plain))
        assert np.array_equal(np.concatenate(ours_column), np.concatenate(plain_column))


def test_seeds_differ():
    first, second = (b"".join(Simulation(Design(seed, (500,))).fasta()) for seed in (1, 2))
    assert first != second


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("candidates", ["xa", "secondary"])
def test_bam_holds_the_fastq_reads_once_each_in_order(simulate, tmp_path, paired, candidates):
    settings = {"contigs": (9000, 50, 6000, 6000), "repeat_share": 0.7, "depth": 5, "read_length": 75}
    simulation, _, records = simulate(paired=paired, candidates=candidates, library="non-directional", **settings)
    pysam.index(str(tmp_path / "reads.bam"))
    assert any(record.is_secondary for record in records) == (candidates == "secondary")
    for mate in range(1, 2 + paired):
        primaries = [
            (r.query_name, r.get_forward_sequence(), pysam.qualities_to_qualitystring(r.get_forward_qualities()))
            for r in records
            if not r.is_secondary and r.is_read2 == (mate == 2)
        ]
        assert sorted(primaries) == sorted(fastq_entries(simulation, mate))
        assert len({name for name, _, _ in primaries}) == len(primaries) > 300


@pytest.mark.parametrize(
    ("library", "kinds"), [("directional", {"CT"}), ("pbat", {"GA"}), ("non-directional", {"CT", "GA"})]
)
def test_a_read_is_the_converted_reference_at_the_place_in_its_name(simulate, library, kinds):
    simulation, genome, _ = simulate(contigs=(3000, 2000), profile="unmethylated", library=library, **EXACT)
    seen = set()
    for name, bases, _ in fastq_entries(simulation, 1):
        _, contig, position, strand = name.split(":")
        original = genome[contig][int(position) - 1 :][: len(bases)]
        original = original if strand == "+" else original[::-1].translate(COMPLEMENT)
        seen.add({original.replace("C", "T"): "CT", original.replace("G", "A"): "GA"}[bases])
    assert seen == kinds


def test_candidates_are_those_of_a_search_of_the_whole_genome(simulate):
    _, genome, records = simulate(contigs=(12000, 9000), repeat_share=0.8, depth=3, seed=3, **EXACT)
    converted = {(name, strand): three_letters(bases, strand) for name, bases in genome.items() for strand in "fr"}
    unlisted, inverted = 0, 0
    for record in records:
        read = record.get_forward_sequence().replace("C", "T")
        wanted = {"f": read, "r": read[::-1].translate(COMPLEMENT)}
        found = set()
        for (name, strand), bases in converted.items():
            position = -1
            while (position := bases.find(wanted[strand], position + 1)) >= 0:
                found.add(f"{strand}{name},{'+-'[strand == 'r']}{position + 1},100M,0")
        own = f"{record.get_tag('YD')}{record.reference_name},{'+-'[record.is_reverse]}{record.pos + 1},100M,0"
        listed = {own, *(record.get_tag("XA").split(";")[:-1] if record.has_tag("XA") else ())}
        assert listed <= found
        assert (record.mapping_quality == 0) == (len(listed) > 1)
        unlisted += listed != found  # a read that overhangs its repeat can match the next bases by chance
        inverted += len({place[0] for place in listed}) == 2
    assert unlisted < 0.01 * len(records) < inverted


def test_the_primary_is_a_fair_pick_and_near_ties_are_listed(simulate):
    settings = {"contigs": (60_000,), "repeat_share": 0.7, "candidates": "secondary", "tie_margin": 2}
    _, genome, records = simulate(error_rate=0.01, **settings)
    places = defaultdict(list)
    for record in records:
        strand, reference = record.get_tag("YD"), genome["chr1"][record.reference_start : record.reference_end]
        pairs = zip(three_letters(record.query_sequence, strand), three_letters(reference, strand), strict=True)
        assert record.get_tag("NM") == sum(a != b for a, b in pairs)
        places[record.query_name].append(record)
    gaps, at_home = Counter(), []
    for name, group in places.items():
        (primary,) = (record for record in group if not record.is_secondary)
        edits = sorted(record.get_tag("NM") for record in group)
        assert primary.get_tag("NM") == edits[0] and primary.get_tag("NH") == len(group)
        gaps[edits[-1] - edits[0]] += 1
        if len(edits) == 2 and edits[0] == edits[1]:
            at_home.append(primary.pos + 1 == int(name.split(":")[2]))
    assert set(gaps) == {0, 1, 2}
    assert len(at_home) > 500 and np.mean(at_home) == pytest.approx(0.5, abs=0.06)


def test_mates_point_at_each_other_and_agree_where_they_overlap(simulate):
    _, _, records = simulate(contigs=(20_000,), paired=True, fragment_length=180, error_rate=0)
    mates, overlaps = defaultdict(list), 0
    for record in records:
        mates[record.query_name].append(record)
    for pair in mates.values():
        left, right = sorted(pair, key=lambda record: record.is_reverse)
        assert (left.flag, right.flag) in ((99, 147), (163, 83))
        assert (left.mpos, right.mpos) == (right.pos, left.pos)
        assert left.tlen == -right.tlen == right.reference_end - left.pos
        shared = left.query_sequence[right.pos - left.pos :]
        assert right.query_sequence.startswith(shared)
        overlaps += bool(shared)
    assert 0.5 < overlaps / len(mates) < 0.9


@pytest.mark.parametrize("rate", [0.003, 0.03])
def test_errors_follow_the_qualities(simulate, rate):
    settings = {"contigs": (40_000,), "repeat_share": 0, "profile": "flat", "cg_level": 1, "ch_level": 1}
    _, genome, records = simulate(**settings | EXACT | {"error_rate": rate})
    read = np.frombuffer("".join(r.query_sequence for r in records).encode(), np.uint8)
    reference = np.frombuffer("".join(genome["chr1"][r.pos : r.reference_end] for r in records).encode(), np.uint8)
    chance = 10 ** (np.concatenate([r.query_qualities for r in records]) / -10)
    assert np.mean(read != reference) == pytest.approx(rate, rel=0.1)
    for part in (chance < 2 * rate, chance >= 2 * rate):
        assert np.mean(read[part] != reference[part]) == pytest.approx(chance[part].mean(), rel=0.15)


@pytest.mark.parametrize("mutated", ["mutation_rate", "reference_mutation_rate"])
def test_transitions_are_twice_each_transversion(simulate, mutated):
    settings = {"contigs": (60_000,), "repeat_share": 0, "profile": "flat", "cg_level": 1, "ch_level": 1, "depth": 1}
    _, genome, records = simulate(**settings | EXACT | {mutated: 0.05})
    bases = {r.pos + i: base for r in records for i, base in enumerate(r.query_sequence)}
    changes = Counter("ACGT".index(base) ^ "ACGT".index(genome["chr1"][place]) for place, base in bases.items())
    assert [changes[kind] / len(bases) for kind in (2, 1, 3)] == pytest.approx([0.025, 0.0125, 0.0125], rel=0.15)


def test_a_pile_up_grows_the_buffers():
    simulation = Simulation(Design(contigs=(300,), depth=20_000, read_length=20), Runtime(block_bytes=1000))
    assert b"".join(simulation.fastq()).count(b"\n+\n") == pytest.approx(280_000, rel=0.6)
    long_headers = Simulation(Design(contigs=(1,) * 30_000))
    assert b"".join(long_headers.fasta()).count(b">") == 30_000


def test_fragment_lengths_spread_by_a_fifth_of_their_mean(simulate):
    _, _, records = simulate(contigs=(40_000,), paired=True, fragment_length=300)
    lengths = [record.template_length for record in records if record.template_length > 0]
    assert (np.mean(lengths), np.std(lengths)) == pytest.approx((300, 60), abs=5)


def test_the_reads_of_a_short_pair_cover_the_same_bases_and_then_the_adapters(simulate):
    settings = {"contigs": (6000,), "paired": True, "fragment_length": 100, "profile": "unmethylated"} | EXACT
    _, genome, _ = simulate(**settings)
    simulation = Simulation(Design(adapters=True, **settings))
    inserts = []
    for (name, first, _), (_, second, _) in zip(*(fastq_entries(simulation, mate) for mate in (1, 2)), strict=True):
        assert len(first) == len(second) == 100
        if (insert := first.find("AGATCGGAAGAGCAC")) >= 0:  # converted reads hold no C, so this is no chance match
            _, contig, position, strand = name.split(":")
            forward, reverse = (first, second) if strand == "+" else (second, first)
            fragment = genome[contig][int(position) - 1 :][:insert]
            assert forward[:insert] == three_letters(fragment, "f" if strand == "+" else "r")
            assert reverse[:insert] == forward[:insert].translate(COMPLEMENT)[::-1]
            assert second[insert:].startswith("AGATCGGAAGAGCGT")
            inserts.append(insert)
    assert len(inserts) > 40 and min(inserts) < 60


def test_trimmed_outputs_refuse_adapters():
    simulation = Simulation(Design(paired=True, adapters=True))
    for output in (simulation.records, simulation.counts):
        with pytest.raises(UsageError, match="--adapters is for --fastq"):
            output()


def test_end_repair_unmethylates_the_start_of_read_2():
    methylated = {"profile": "flat", "cg_level": 1, "ch_level": 1}
    simulation = Simulation(Design(contigs=(6000,), paired=True, end_repair=3, **methylated, **EXACT))
    first, second = ([bases for _, bases, _ in fastq_entries(simulation, mate)] for mate in (1, 2))
    assert [any(bases[cycle] == "G" for bases in second) for cycle in range(5)] == [False, False, False, True, True]
    assert any(bases[0] == "C" for bases in first)
