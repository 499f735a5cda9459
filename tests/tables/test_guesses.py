"""A guess at the meaning of columns is checked against the rows."""

import pytest

from tests.tables.samples import CG_ROWS, ROWS, bed, bed9, lines, table
from tests.tables.test_faults import with_field


def coverage(r, scale, first, second):
    return f"{r.contig} {r.position} {r.position} {scale * r.m / r.n:.2f} {first} {second}"


OTHER_MEANINGS = {
    "percent, M, N": lambda r: coverage(r, 100, r.m, r.n),
    "percent, N, M": lambda r: coverage(r, 100, r.n, r.m),
    "fraction, M, U": lambda r: coverage(r, 1, r.m, r.n - r.m),
    "fraction, M, N": lambda r: coverage(r, 1, r.m, r.n),
    "bedMethyl of fractions": lambda r: f"{bed9(r, '.')} {r.n} {r.m / r.n:.2f}",
    "methylKit of fractions": lambda r: f"x {r.contig} {r.position} {r.strand} {r.n} {r.m / r.n:.2f} 0",
}


@pytest.mark.parametrize("meaning", OTHER_MEANINGS)
def test_the_level_settles_what_the_columns_mean(meaning, read, reference, runtime):
    assert read(lines(OTHER_MEANINGS[meaning], ROWS), runtime, reference=reference) == ROWS


def test_a_level_that_fits_no_reading_is_refused(refusal, reference):
    text = lines(lambda r: coverage(r, 100, r.n - r.m, r.m), ROWS)
    assert "contradicts the counts" in refusal(text, reference=reference)


@pytest.mark.parametrize(("dialect", "column"), [("coverage", 4), ("cgmap", 6), ("atcgmap", 16), ("modkit", 11)])
def test_one_contradiction_is_named_with_its_line(dialect, column, refusal, reference, runtime):
    line = next(number for number, row in enumerate(ROWS, 1) if number > 99 and row.m > row.n / 2)
    message = refusal(with_field(table(dialect), line, column, "0.25"), runtime, reference=reference)
    assert f"line {line}: the level, 0.25 as a" in message
    assert "contradicts the counts" in message


def test_small_percentages_of_deep_sites_are_not_taken_for_fractions(read, reference):
    rows = [row._replace(m=row.m // 2, n=2000) for row in CG_ROWS]
    assert read(lines(lambda r: f"{bed9(r, '.')} {r.n} {100 * r.m / r.n:.2f}", rows), reference=reference) == rows


UNKNOWN_LAYOUTS = {
    "two samples": lambda r: f"{bed(r)} 0.500 2 0.250 4",
    "a word among the counts": lambda r: f"{bed(r)} 50.0 leaf {r.n}",
    "numbered contigs, and a column too many": lambda r: f"1 {r.position} {r.position} {r.position} 50 1 1",
    "an interval before the strand": lambda r: f"{bed(r)} {r.strand} {r.n} {r.m} 0",
    "shallow counts where a level may be": lambda r: f"{bed(r)} {r.m % 3} 2",
    "a column of scores": lambda r: f"{r.contig} {r.position} {r.strand} CAG {r.n * 9} {r.m + 1}",
}


@pytest.mark.parametrize("layout", UNKNOWN_LAYOUTS)
def test_an_unknown_layout_is_called_unknown(layout, refusal):
    assert "any known layout" in refusal(lines(UNKNOWN_LAYOUTS[layout], ROWS))


def test_getdata_without_its_header_is_not_taken_for_methylkits_other_layout(read, reference):
    assert read(table("methylkit, getData").partition("\n")[2], reference=reference) == ROWS


def test_thousands_separators_in_most_rows_are_named(refusal):
    rows = [row._replace(position=f"{995 + n:,}") for n, row in enumerate(ROWS[:40])]
    assert "line 6: column 2 is '1,000'" in refusal(table("cx", rows))


SWAPPED_COUNTS = {
    "methratio": lambda r: f"{r.contig} {r.position} {r.strand} {r.context} 0.950 20.00 1 20 NA NA 0.0 1.0",
    "modbam2bed": lambda r: f"{bed9(r, '5mC')} 20 95.00 19 1 0",
    "gembs": lambda r: f"{bed(r)} C C GQ=20 0.950 1 19 20 20",
}


@pytest.mark.parametrize("layout", SWAPPED_COUNTS)
def test_a_level_with_another_denominator_must_still_follow_its_counts(layout, refusal, reference):
    text = table(layout, []) + lines(SWAPPED_COUNTS[layout], ROWS)
    assert "contradicts the counts, 1" in refusal(text, reference=reference)
