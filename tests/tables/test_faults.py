import gzip
import random
import subprocess
import sys

import pytest

from methstream.core import lib
from methstream.errors import DataError
from methstream.runtime import Runtime
from methstream.tables.writer import ending_mid_row
from tests.tables.samples import DIALECTS, ROWS, table


def with_field(text, line, column, value):
    rows = [row.split("\t") for row in text.splitlines()]
    rows[line - 1][column - 1 : column] = [] if value is None else [value]
    return "".join("\t".join(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("dialect", "column", "value", "cause"),
    [
        ("cx", 1, "", "contig's name"),
        ("cx", 2, "12x", "'12x', which is not a position"),
        ("cx", 2, "2.5", "not a position"),
        ("cx", 2, "0", "--input-format cx-zero"),
        ("cx", 2, "9" * 25, "limit of 1,000,000,000,000,000"),
        ("cx", 3, "?", "not a strand"),
        ("cx", 4, "-1", "not a count"),
        ("cx", 4, "NA", "not a count"),
        ("cx", 4, "", "not a count"),
        ("cx", 4, "1,000", "no thousands separator"),
        ("cx", 4, "1.000", "no thousands separator"),
        ("cx", 5, str(2**32), "limit of 4,294,967,295"),
        ("cx", 6, "GC", "not a context"),
        ("cx", 6, "\x1b[2J", "'?[2J'"),
        ("cx", 7, None, "has 7 columns"),
        ("cx", 7, "CAG\t1", "has 7 columns"),
        ("cx", 7, "C" * 70_000, "limit of 65,536 bytes"),
        ("cgmap", 7, "99", "more methylated reads"),
        ("dnmtools", 5, "1.5", "not a number from 0 to 1"),
        ("dnmtools", 5, "NA", "no level"),
        ("coverage", 3, "99999", "start and end"),
        ("methimpute", 5, "99", "more methylated reads"),
        ("methimpute", 8, "1.0001", "not a number from 0 to 1"),
        ("methimpute", 10, "Methylatee", "not a status"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_field_is_named_with_its_line(dialect, column, value, cause, refusal, reference, runtime):
    message = refusal(with_field(table(dialect), 100, column, value), runtime, reference=reference)
    assert "line 100: " in message
    assert cause in message


@pytest.mark.parametrize("dialect", ["cx", "cgmap", "dss", "methimpute"])
@pytest.mark.parametrize("value", ["x", None])
def test_a_spoiled_first_row_is_not_taken_for_a_title(dialect, value, refusal, reference):
    line = 1 + bool(DIALECTS[dialect][1])
    for column in range(2, table(dialect).partition("\n")[0].count("\t") + 2):
        assert f"line {line}: " in refusal(with_field(table(dialect), line, column, value), reference=reference)


@pytest.mark.skipif(sys.platform != "linux", reason="the command is for GNU sed")
@pytest.mark.parametrize(
    "text",
    [
        table(),
        table("cgmap"),
        "Leaf\n" + table("methylstar").replace("\t", ";"),
        table().replace("\t100\t", "\t1e+02\t"),
    ],
    ids=["cx", "cgmap", "titles", "exponents"],
)
def test_the_sort_command_mends_an_unsorted_table(text, refusal, read):
    lines = text.splitlines(keepends=True)
    titles, rows = lines[: -len(ROWS)], lines[-len(ROWS) :]
    unsorted = "".join(titles + rows[::-1])
    message = refusal(unsorted)
    assert f"line {len(titles) + 2}: the table is not sorted" in message
    command = message.partition("through: ")[2]
    mended = subprocess.run(command, shell=True, input=unsorted, text=True, capture_output=True, check=True).stdout
    assert read(mended) == sorted(read(text))


def test_disorder_is_found_at_any_line(refusal, runtime):
    lines = table().splitlines(keepends=True)
    for n in range(20, 30):
        swapped = [*lines[:n], lines[n + 1], lines[n], *lines[n + 2 :]]
        expected = f"line {n + 2}: the table is not sorted: chr1:{ROWS[n].position} comes after {ROWS[n + 1].position}"
        assert expected in refusal("".join(swapped), runtime)
        repeated = "".join(lines[: n + 1] + lines[n:])
        assert f"line {n + 2}: a duplicate: chr1:{ROWS[n].position} is listed twice" in refusal(repeated, runtime)
    message = refusal(table() + "chr1\t9999\t+\t1\t1\tCG\tCGA\n", runtime)
    assert f"line {len(ROWS) + 1}: the table is not sorted: contig chr1 comes back" in message


@pytest.mark.parametrize("dialect", ["cx", "cgmap", "allc", "coverage", "methylkit", "methimpute", "methylstar"])
def test_a_last_line_cut_anywhere_is_an_error(dialect, refusal, reference):
    text = table(dialect, [*ROWS[:20], ROWS[20]._replace(m=5, n=130)])
    for size in range(text.rindex("\n", 0, -1) + 2, len(text) - 1):
        message = refusal(text[:size], reference=reference)
        assert f"line {text.count(chr(10))}: the table is cut short" in message, text[size - 30 : size]


@pytest.mark.parametrize("dialect", ["cx", "methimpute"])
def test_what_a_failed_filter_leaves_is_an_error(dialect, refusal):
    header, first, *rest = table(dialect).encode().splitlines(keepends=True)
    pieces = list(ending_mid_row([header, first, b"".join(rest)]))
    for count in range(1, len(pieces)):
        assert "cut short" in refusal(b"".join(pieces[:count]))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\n\n# nothing\n", "no rows"),
        (table("methimpute", []), "no rows"),
        (table().encode("utf-16"), "UTF-16"),
        (table().encode("utf-16-be"), "UTF-16"),
        (gzip.compress(b"BAM\x01\x00\x00\x00\x00"), "BAM file; count its cytosines with cgcount"),
        (b"CRAM\x03\x00", "CRAM file"),
        ("@HD\tVN:1.6\n", "SAM file"),
        ("read\t0\tchr1\t5\t40\t4M\t*\t0\t0\tACGT\tIIII\n", "SAM file"),
        (">chr1\nACGT\n", "FASTA file"),
        ("@read\nACGT\n+\nIIII\n", "FASTQ file"),
        ("##fileformat=VCFv4.2\n", "VCF"),
        (b"PK\x03\x04\x14\x00", "spreadsheet"),
        (random.Random(0).randbytes(5000), "binary"),
        ("track type=bedGraph\nchr1\t4\t5\t66.6\n", "line 2: four columns are a bedGraph, which has no read counts"),
        ("Dear all,\nthe table\nis late.\n", "line 1: 'Dear all,' is not a row of any known layout"),
        ("chr1\t4\t5\t0.5\t2\t0.25\t4\n", "one sample"),
        ("chr1\t4\t+\t0.5\t2\tCG\tCGA\n", "line 1: column 4 is '0.5', which is not a count"),
        ("c\t1\t+\t0\t0\tCHH\tCNN\n", "no cytosine of known context"),
        ("x" * 200_000, "line 1: it is longer than the limit"),
        (gzip.compress(table().encode())[:-30], "cut short"),
    ],
    ids=lambda value: value[:16] if isinstance(value, str) else "",
)
def test_what_is_no_table_is_named(content, cause, refusal):
    assert cause in refusal(content)


def test_the_longest_line_is_read_in_any_blocks(read, refusal):
    row = "\t1\t+\t1\t1\tCG\tCGA"
    name = "c" * (lib.MS_TABLE_MAX_LINE - len(row))
    for runtime in (Runtime(), Runtime(block_bytes=1000)):
        for before in ("", table()):
            assert read(f"{before}{name}{row}\n", runtime)[-1].contig == name
            assert "limit" in refusal(f"{before}c{name}{row}\n", runtime)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_spoiled_bytes_give_rows_or_one_line_whatever_the_blocks(dialect, read, reference):
    rng = random.Random(dialect)
    clean = table(dialect, ROWS[:90]).encode()
    for _ in range(8):
        text = bytearray(clean)
        start = rng.randrange(rng.choice([150, len(text)]))
        text[start : start + rng.randrange(3)] = rng.choices(b'\t\n\r ,"#-.0159eCGH\x00\xff', k=rng.randrange(3))
        outcomes = []
        for runtime in (Runtime(), Runtime(block_bytes=300)):
            try:
                outcomes.append(read(bytes(text), runtime, reference=reference, complete=True))
            except DataError as error:
                assert str(error).isprintable()
                outcomes.append("refused")
        assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize("position", ["56,978", "1.056.978", "56\N{NO-BREAK SPACE}978"])
def test_a_thousands_separator_in_the_first_position_is_named(position, refusal):
    message = refusal(with_field(table("cx"), 1, 2, position).partition("\n")[0] + "\n")
    assert "line 1: " in message
    assert "thousands separator" in message


def test_a_contig_that_comes_back_after_one_that_the_reference_lacks_is_named(refusal, reference):
    text = "".join(f"{place}\t+\t5\t7\tCHH\tCAC\n" for place in ("chr1\t31", "other\t3", "chr1\t5"))
    assert "line 3: the table is not sorted: contig chr1 comes back" in refusal(text, reference=reference)


def test_a_level_cut_down_to_a_whole_percentage_is_no_sign_of_truncation(read, refusal):
    options = {"input_format": "coverage-merged"}
    assert read("c\t1\t2\t0\t0\t1\nc\t5\t6\t66\t2\t1", **options)[-1][4:] == (2, 3)
    assert "cut short" in refusal("c\t1\t2\t0\t0\t1\nc\t5\t6\t65\t2\t1", **options)


def test_it_takes_five_rows_to_show_a_fixed_number_of_decimals(read, refusal):
    def methylome(rows):
        return table("methimpute", ROWS[: rows + 1]).removesuffix("000\n")

    assert len(read(methylome(4))) == 5
    assert "cut short" in refusal(methylome(5))
