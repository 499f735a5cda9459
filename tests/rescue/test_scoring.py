"""The candidates and their BAM-ABS scores, against plain Python on random reads."""

import math
import random
from collections import defaultdict
from itertools import groupby

import pytest

COMPLEMENT = str.maketrans("ACGTN", "TGCAN")
CIGARS = ["30M", "30M", "4S26M", "10M2D20M", "12M3I15M", "8=1X18=3S", "2S10M40N18M"]


def random_reads(genome, seed):
    """Unique reads, and multireads whose secondary records spell out the read at each place."""
    generator = random.Random(seed)
    lines, bare = [], []
    for number in range(150):
        contig, position = generator.choice(list(genome)[:2]), generator.randrange(500)
        bases = [b if generator.random() < 0.9 else generator.choice("ACGTN") for b in genome[contig][position:][:30]]
        qualities = "".join(generator.choices("!#+5?I~", k=30))
        places = generator.choice([1, 1, 2, 4])
        first_reverse = generator.random() < 0.5
        for place in range(places):
            reverse = generator.random() < 0.5 if place else first_reverse
            sequence, quality = "".join(bases), qualities
            if reverse != first_reverse:
                sequence, quality = sequence.translate(COMPLEMENT)[::-1], quality[::-1]
            flag, mapq = 16 * reverse + 256 * (place > 0), 60 * (places == 1)
            start = f"r{number} {flag} {contig} {position + 1 + 101 * place} {mapq} {generator.choice(CIGARS)} * 0 0"
            lines.append(f"{start} {sequence} {quality}")
            bare.append(f"{start} * *" if place else lines[-1])
    return lines, bare


def laid_out(record):
    return {
        position: (record.query_sequence[index], min(max(record.query_qualities[index], 2), 63))
        for index, position in record.get_aligned_pairs(matches_only=True)
        if record.query_sequence[index] != "N"
    }


def prior(reference, base, level, rate):
    def mutation(to):
        return 1 - rate if to == reference else rate / 2 if {to, reference} in ({"A", "G"}, {"C", "T"}) else rate / 4

    return {"C": mutation("C") * level, "T": mutation("T") + mutation("C") * (1 - level)}.get(base, mutation(base))


def bam_abs_score(record, pileup, genome, options):
    calls, terms = laid_out(record), []
    turn = (lambda base: base.translate(COMPLEMENT)) if record.is_reverse else str
    for position, (base, quality) in calls.items():
        others = pileup[record.reference_name, position, record.is_reverse]
        if not others:
            continue
        errors = [(other, 10 ** (-quality / 10), 10 ** (-other_quality / 10)) for other, other_quality in others]
        doubts = [(other, mine + theirs - mine * theirs) for other, mine, theirs in errors]
        agreed = sum(1 - doubt if other == base else doubt for other, doubt in doubts) / len(others)
        following = turn(calls.get(position + (-1 if record.is_reverse else 1), "N")[0])
        level = options.get("cg_level", 0.85) if following == "G" else options.get("ch_level", 0.02)
        reference = turn(genome[record.reference_name][position])
        p = prior(reference, turn(base), level, options.get("snp_rate", 0.001)) if options.get("prior", True) else 0.25
        terms.append(math.log(p * agreed / (p * agreed + (1 - p) * (1 - agreed))))
    return sum(terms) if terms else -math.inf


def place_of(record):
    return record.reference_id, record.reference_start, int(record.is_reverse)


def test_candidates_are_the_reads_laid_along_the_reference(bench, runtime):
    lines, bare = random_reads(bench.genome, 1)
    expected = []
    for record in bench.parse(lines):
        if record.mapping_quality == 0:
            calls = {position: q << 2 | "ACGT".index(base) for position, (base, q) in laid_out(record).items()}
            lengths, runs = record.get_cigar_stats()
            run = [calls.get(position, 0) for position in range(record.reference_start, record.reference_end)]
            expected.append((*place_of(record), run, lengths[4], lengths[1], lengths[2], runs[1] + runs[2]))
    found = bench.run(bare, {}, runtime=runtime).candidates
    names = ("contig", "position", "strand", "calls", "clipped", "inserted", "deleted", "indels")
    assert sorted(tuple(each[name] for name in names) for each in found) == sorted(expected)
    starts = [(each["contig"], each["position"]) for each in found]
    assert starts == sorted(starts)
    by_serial = sorted(found, key=lambda each: each["serial"])
    assert [each["serial"] for each in by_serial] == list(range(len(found)))
    reads = [[*places] for _, places in groupby(by_serial, lambda each: each["fragment"])]
    assert all(each["places"] == len(places) for places in reads for each in places)


@pytest.mark.parametrize(
    "options", [{}, {"prior": False, "cutoff": 3}, {"snp_rate": 0.02, "cg_level": 0.5, "ch_level": 0.1, "cutoff": 1}]
)
def test_bam_abs_scores_and_places_as_the_paper_says(bench, runtime, options):
    lines, bare = random_reads(bench.genome, 2)
    pileup, multireads = defaultdict(list), defaultdict(list)
    for record in bench.parse(lines):
        if record.mapping_quality == 0:
            multireads[record.query_name].append(record)
        else:
            for position, call in laid_out(record).items():
                pileup[record.reference_name, position, record.is_reverse].append(call)
    scores, expected = [], {}
    for name, records in multireads.items():
        scored = [(bam_abs_score(record, pileup, bench.genome, options), record) for record in records]
        scores += [(*place_of(record), score) for score, record in scored]
        (best, winner), (second, _), *_ = sorted(scored, key=lambda pair: -pair[0])
        if best - second >= options.get("cutoff", 0.2) * math.log(10):
            share = pytest.approx(1 / sum(math.exp(score - best) for score, _ in scored), rel=1e-4)
            expected[name] = (place_of(winner), winner.cigarstring, winner.query_sequence, winner.qual, share)

    outcome = bench.run(bare, runtime=runtime, method="bam-abs", **options)
    found = sorted((each["contig"], each["position"], each["strand"], each["score"]) for each in outcome.candidates)
    assert [each[-1] for each in found] == pytest.approx([each[-1] for each in sorted(scores)], rel=1e-5, abs=1e-9)
    assert 20 < len(expected) < len(multireads)
    assert expected == {
        record.query_name: (
            place_of(record),
            record.cigarstring,
            record.query_sequence,
            record.qual,
            record.get_tag("rp"),
        )
        for record in outcome.records
        if record.has_tag("rp")
    }
    assert len(outcome.records) == len(lines) - sum(len(multireads[name]) - 1 for name in expected)
