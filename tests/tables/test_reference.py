import math
import random
import re

import pytest

from methstream.contexts import METHYLATED, UNDEFINED
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.tables.reader import read_table
from methstream.tables.tally import TableTally
from tests.tables.samples import CG_ROWS, CYTOSINES, GENOME, ROWS, Row, cytosines, random_genome, table, with_reads

LARGE = random_genome(2, {"a": 6000, "b": 3000})
LARGE_CYTOSINES = cytosines(LARGE)
LARGE_ROWS = with_reads(LARGE_CYTOSINES)


def completion(rows, wanted):
    """The table's contigs in its order, then the others."""
    sites = {row[:2]: row for row in [*wanted, *rows]}
    order = list(dict.fromkeys(row.contig for row in [*rows, *wanted]))
    return sorted(sites.values(), key=lambda row: (order.index(row.contig), row.position))


@pytest.fixture
def large(reference_of):
    return reference_of(LARGE)


@pytest.mark.parametrize("dialect", ["cx", "cgmap", "coverage"])
def test_every_cytosine_is_added(dialect, read, reference, runtime):
    rows = [row for name in ("chrC", "chr1") for row in ROWS if row.contig == name and 40 < row.position < 400]
    tally = TableTally()
    assert read(table(dialect, rows), runtime, reference=reference, complete=True, tally=tally) == completion(
        rows, CYTOSINES
    )
    assert tally.summary().figures["cytosines_added"] == len(CYTOSINES) - len(rows)


def test_many_small_scaffolds(read, reference_of, runtime):
    genome = random_genome(3, {f"s{n}": n % 12 for n in range(300)})
    rows = with_reads(cytosines(genome), share=0.5)
    found = read(table("dss", rows), runtime, reference=reference_of(genome), complete=True)
    assert found == completion(rows, cytosines(genome))


@pytest.mark.parametrize("dialect", ["cx", "coverage"])
@pytest.mark.parametrize(
    "keep",
    [
        lambda row: row.context == "CG",
        lambda row: row.context == "CHH",
        lambda row: row.context != "CG",
        lambda row: row.context == "CG" and row.strand == "+",
        lambda row: row.context != "CG" or row.strand == "+",
    ],
    ids=["CG", "CHH", "CH", "merged CG", "all with merged CG"],
)
def test_only_the_kinds_that_the_table_has_are_added(dialect, keep, read, large):
    rows = list(filter(keep, LARGE_ROWS))
    found = read(table(dialect, rows), Runtime(2, chunk_sites=99, block_bytes=999), reference=large, complete=True)
    assert found == completion(rows, list(filter(keep, LARGE_CYTOSINES)))


@pytest.mark.parametrize("last_row", [True, False], ids=["another context", "CG alone"])
def test_the_first_rows_do_not_decide_that_it_is_cg_only(last_row, read, reference_of):
    genome = {"c": "ACGT" * 6000 + "CAGTTCAA"}
    every = cytosines(genome)
    cg = [row for row in every if row.context == "CG"]
    rows = with_reads(cg, share=0.9) + with_reads(every[-3:], share=1) * last_row
    assert len(rows) > 10_000
    found = read(table("cx", rows), Runtime(block_bytes=9999), reference=reference_of(genome), complete=True)
    assert found == completion(rows, every if last_row else cg)


def test_the_first_rows_do_not_decide_that_strands_are_merged(read, reference_of):
    genome = {"c": "ACGTCAGTCAA" * 3000}
    every = cytosines(genome)
    rows = with_reads([row for row in every if row[2:4] != ("-", "CGT") or row.position > 32_000], share=1)
    found = read(table("cx", rows), Runtime(block_bytes=9999), reference=reference_of(genome), complete=True)
    assert found == completion(rows, every)


@pytest.mark.parametrize(("count", "contexts"), [(99, {"CG", "CHG", "CHH"}), (100, {"CHH"})])
def test_a_hundred_rows_show_that_a_context_is_left_out(count, contexts, read, large):
    rows = [row for row in LARGE_ROWS if row.context == "CHH"][:count]
    assert {row.context for row in read(table("cx", rows), reference=large, complete=True)} == contexts


@pytest.mark.parametrize(
    ("dialect", "count", "strands"),
    [("cgmap", 29, {"+", "-"}), ("cgmap", 30, {"+"}), ("cx", 7, {"+", "-"}), ("cx", 8, {"+"})],
)
def test_enough_rows_show_that_strands_are_merged(dialect, count, strands, read, large):
    rows = [row for row in LARGE_ROWS if row.context == "CG" and row.strand == "+"][:count]
    assert {row.strand for row in read(table(dialect, rows), reference=large, complete=True)} == strands


@pytest.mark.parametrize("dialect", ["coverage", "cgmap"])
@pytest.mark.parametrize("share", [0.002, 0.04])
@pytest.mark.parametrize("strays", [{"CHG"}, {"CHG", "CHH"}])
def test_stray_rows_change_nothing(dialect, share, strays, read, large):
    clean = [row for row in LARGE_ROWS if row.context == "CG"]
    others = random.Random(0).sample(
        [row for row in LARGE_ROWS if row.context in strays], math.ceil(share * len(clean))
    )
    text, tally = table(dialect, sorted(clean + others)), TableTally()
    wanted = [row for row in LARGE_CYTOSINES if row.context == "CG"]
    assert read(text, reference=large, complete=True, tally=tally) == completion(clean, wanted)
    assert tally.stray == len(others)
    assert read(text, reference=large) == clean


def test_stray_rows_change_nothing_in_a_long_table(read, reference_of):
    genome = {"c": "ACGTCAGTCAA" * 6000}
    every = cytosines(genome)
    rows = with_reads([row for n, row in enumerate(every) if row.context == "CG" or n % 101 == 0], share=1)
    found = read(table("coverage", rows), Runtime(block_bytes=9999), reference=reference_of(genome), complete=True)
    assert found == [row for row in rows if row.context == "CG"]


@pytest.mark.parametrize("design", ["shallow", "reduced representation"])
def test_a_rare_context_is_covered_if_its_sites_are_listed_like_the_others(design, read, reference_of):
    """As in a mammal, CG is a few cytosines in a hundred, and common only in islands."""
    rng = random.Random(4)
    sea = re.sub("CG", lambda _: "CG" if rng.random() < 0.1 else "CA", "".join(rng.choices("ACGT", k=40_000)))
    genome = {"c": "".join(rng.choices("ACGT", (1, 3, 3, 1), k=600)) + sea}
    every = cytosines(genome)
    rows = with_reads(every, share=0.03) if design == "shallow" else with_reads([r for r in every if r.position < 600])
    assert read(table("coverage", rows), reference=reference_of(genome), complete=True) == completion(rows, every)


def test_a_few_rows_mean_every_context_unless_all_are_cg(read, reference):
    rows = [row for row in ROWS if row.context == "CHH"][:3]
    assert read(table("cx", rows), reference=reference, complete=True) == completion(rows, CYTOSINES)
    wanted = [row for row in CYTOSINES if row.context == "CG"]
    assert read(table("cx", CG_ROWS[:1]), reference=reference, complete=True) == completion(CG_ROWS[:1], wanted)


def test_sites_added_to_a_methylome_have_no_call(save, large):
    rows = [row for row in LARGE_ROWS if row.context == "CG"]
    sites = Sites.join(list(read_table(save(table("methimpute", rows)), Runtime(), reference=large, complete=True)))
    assert sites.calls.status.tolist() == [METHYLATED if total else UNDEFINED for total in sites.total]
    assert (sites.calls.level == 0.625).sum() == len(rows) < len(sites)


def test_the_reference_gives_a_context_that_the_table_could_not(read, reference):
    row = CG_ROWS[0]._replace(strand="+", position=GENOME["chr1"].index("CGA") + 1, bases="CGA")
    assert read(f"chr1\tC\t{row.position}\t--\t--\t{row.m / row.n:.2f}\t{row.m}\t{row.n}\n", reference=reference) == [
        row
    ]


WRONG_ROWS = {
    "past the end": Row("b", 2**33, "+", "CGA", 1, 2),
    "other contig": Row("lambda", 5, "+", "CGA", 1, 2),
    "no cytosine": Row("b", LARGE["b"].rindex("A") + 1, "+", "CGA", 1, 2),
    "other strand": Row("b", LARGE["b"].rindex("ACGT") + 2, "-", "CGT", 1, 2),
    "other context": Row("b", LARGE["b"].rindex("ACGT") + 2, "+", "CAT", 1, 2),
}


@pytest.mark.parametrize("kind", WRONG_ROWS)
def test_a_rare_disagreement_is_kept_and_counted(kind, read, refusal, large):
    rows = completion([WRONG_ROWS[kind]], LARGE_ROWS)
    tally = TableTally()
    runtime = Runtime(2, chunk_sites=99, block_bytes=999)
    found = read(table("cx", rows), runtime, reference=large, complete=True, tally=tally)
    assert found == completion(rows, LARGE_CYTOSINES)
    assert tally.disagreeing == 1
    few = completion([WRONG_ROWS[kind]], LARGE_ROWS[:998])
    assert "give -T the FASTA" in refusal(table("cx", few), runtime, reference=large)


@pytest.mark.parametrize("dialect", ["cx", "coverage", "coverage, zero"])
def test_a_wrong_reference_is_an_error(dialect, refusal, reference_of):
    other = reference_of(random_genome(9, {name: len(bases) for name, bases in GENOME.items()}))
    assert "disagree with the reference" in refusal(table(dialect), reference=other)


@pytest.mark.parametrize("dialect", ["cx", "coverage, zero"])
def test_no_contig_in_common_shows_both_spellings(dialect, refusal, reference_of):
    other = reference_of({name.upper(): bases for name, bases in GENOME.items()})
    message = refusal(table(dialect, ROWS[:9]), reference=other)
    assert "contig chr1 is not in" in message and "which has CHR1, 2, " in message


def test_a_plainly_wrong_reference_stops_the_reading(refusal, reference_of):
    # So large that these rows are under 0.1% of those that it could hold, and only the first rows can show it.
    other = reference_of({"c": "A" * 60_000_000})
    text = "".join(f"c\t{position}\t+\t1\t1\tCG\tCGA\n" for position in range(1, 55_000))
    assert "disagree" in refusal(text + "never read\n", Runtime(block_bytes=9999), reference=other, input_format="cx")


def test_a_first_contig_that_disagrees_does_not_stop_the_reading(refusal, reference_of):
    other = reference_of({"c": "A" * 3_000_000})
    text = "".join(f"c\t{position}\t+\t1\t1\tCG\tCGA\n" for position in range(1, 2001))
    assert "line 2001: " in refusal(text + "the end\n", Runtime(block_bytes=9999), reference=other, input_format="cx")


def test_a_match_on_a_spike_in_alone_shows_both_spellings(refusal, reference_of):
    other = reference_of({"1": "A" * 1_000_000, "a": LARGE["a"]})
    rows = [*(row for row in LARGE_ROWS if row.contig == "a"), Row("chr1", 5, "+", "CGA", 1, 2)]
    message = refusal(table("cx", rows), reference=other)
    assert "contig chr1 is not in" in message and "which has 1, a" in message
