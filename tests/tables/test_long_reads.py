"""Tables whose sites come from the reads: modkit's plain pileup, and pb-CpG-tools."""

import pytest

from methstream.tables.tally import TableTally
from tests.tables.samples import CG_ROWS, CYTOSINES, GENOME, ROWS, Row, bed, bed9, by_class, lines, random_genome, table

PLUS_CG = [row for row in CG_ROWS if row.strand == "+"]


def in_order(rows):
    return sorted(rows, key=lambda row: (list(GENOME).index(row.contig), row.position, row.strand))


def other_strand(row):
    return row._replace(strand="+-"[row.strand == "+"], m=0, n=1)


def test_rows_from_read_errors_are_skipped(read, reference, runtime):
    errors = [Row("chr1", n, "+", "CNN", 0, 1) for n, base in enumerate(GENOME["chr1"], 1) if base == "A"]
    errors += map(other_strand, ROWS[::3])
    tally = TableTally()
    assert read(table("modkit", in_order(ROWS + errors)), runtime, reference=reference, tally=tally) == ROWS
    assert (tally.rows, tally.off_reference) == (len(ROWS + errors), len(errors))


def test_without_a_reference_the_deeper_strand_is_the_site(read, runtime):
    rows = [row for row in ROWS if row.n > 1]
    found = read(table("modkit", in_order([*rows, *map(other_strand, rows)])), runtime, needs_contexts=False)
    assert found == [row._replace(bases="CNN") for row in rows]


def test_errors_that_make_a_cg_do_not_bring_in_other_contexts(read, reference):
    errors = [row._replace(m=0, n=1) for row in CYTOSINES if row.context != "CG"][::8]
    assert read(table("modkit", in_order(CG_ROWS + errors)), reference=reference) == CG_ROWS


def test_a_site_under_two_motifs_counts_once(read, runtime):
    def both(r):
        counts = f"{r.n} {100 * r.m / r.n:.2f} {r.m} {r.n - r.m} 0 0 0 0 0"
        return "\n".join(f"{bed9(r, name)} {counts}" for name in ("m,C,0", f"m,{r.context},0"))

    assert by_class(read(lines(both, ROWS), runtime)) == by_class(ROWS)


def test_a_second_sample_is_still_refused(refusal, reference, runtime):
    for n in range(20, 26):
        rows = [*ROWS[: n + 1], ROWS[n]._replace(n=99), *ROWS[n + 1 :]]
        assert f"line {n + 2}: a duplicate" in refusal(table("modkit", rows), runtime, reference=reference)


def test_a_wrong_reference_is_still_refused(refusal, reference_of):
    other = reference_of(random_genome(9, {name: len(bases) for name, bases in GENOME.items()}))
    assert "disagree with the reference" in refusal(table("modkit"), reference=other)
    renamed = reference_of({name.replace("chr1", "1"): bases for name, bases in GENOME.items()})
    assert "contig chr1 is not in" in refusal(table("modkit"), reference=renamed)


@pytest.mark.parametrize(
    "write",
    [
        lambda r: f"{bed(r)} 3.3 Total {r.n} {r.m} {r.n - r.m} {100 * r.m / r.n:.1f}",
        lambda r: f"{bed(r)} {100 * r.m / r.n:.1f} hap1 {r.n} {r.m} {r.n - r.m} 0.912 0.050",
    ],
    ids=["model", "count"],
)
def test_pb_cpg_tools(write, read, reference):
    assert by_class(read("##pileup-mode=x\n" + lines(write, PLUS_CG))) == by_class(PLUS_CG)
    variant = Row("chr1", GENOME["chr1"].index("TG") + 1, "+", "CGN", 5, 9)
    assert read(lines(write, in_order([*PLUS_CG, variant])), reference=reference) == PLUS_CG


def plain_modbam2bed(row, name="5mC"):
    coverage = row.n + row.position % 5
    level = f"{100 * row.m / row.n:.2f}" if row.n else "nan"
    score = 1000 * row.n // max(coverage, 1)
    return f"{bed(row)} {name} {score} {row.strand} {row.position - 1} {row.position} 0,0,0 {coverage} {level}"


def test_modbam2bed_s_reads_with_no_call_are_left_out(read, reference, runtime):
    rows = [row._replace(m=0, n=0) if number % 9 == 0 else row for number, row in enumerate(ROWS)]
    assert read(lines(plain_modbam2bed, rows), runtime, reference=reference) == rows


def test_modbam2bed_s_other_modifications_are_not_methylation(refusal, reference):
    assert "5-methylcytosine" in refusal(lines(lambda row: plain_modbam2bed(row, "5hmC"), ROWS), reference=reference)


def test_gembs_lists_cytosines_that_only_the_sample_has(read, reference):
    variants = [Row("chr1", n, "+", "CGN", 4, 9) for n, base in enumerate(GENOME["chr1"], 1) if base == "T"][:5]
    assert read(table("gembs", in_order(ROWS + variants)), reference=reference) == ROWS
