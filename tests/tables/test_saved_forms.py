"""A table as people save it gives what the clean one does."""

import bz2
import gzip
import lzma
import os
import re
import threading

import pytest
from xopen import xopen

from methstream.io import bgzf
from methstream.runtime import Runtime
from tests.tables.samples import DIALECTS, ROWS, Row, read_path, table


def each_line(change):
    return lambda text: "".join(change(n, line.split("\t")) + "\n" for n, line in enumerate(text.splitlines()))


def quoted(fields):
    return [f'"{field}"' for field in fields]


def in_other_case(text):
    return re.sub(r"(?<=\t)(C[A-Z]+|[CGFRM]|Methylated)\b", lambda word: word[0].swapcase(), text)


FORMS = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "byte order mark": lambda text: "\ufeff" + text,
    "no last newline": lambda text: text[:-1],
    "title": lambda text: "Leaf 2, exported 2024-03-01\n\n" + text,
    "comments": lambda text: "# made by hand\n" + text.replace("\nchrC", "\n# the chloroplast\nchrC", 1) + "# end",
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n \t\n", 40) + "\n\n",
    "spaces": lambda text: text.replace("\t", " "),
    "aligned": each_line(lambda _, fields: "".join(f" {field:>9}" for field in fields)),
    "padded": lambda text: text.replace("\t", " \t "),
    "last tab": lambda text: text.replace("\n", "\t\n"),
    "commas": each_line(lambda _, fields: ",".join(f'"{f}"' if "," in f else f for f in fields)),
    "empty spreadsheet rows": each_line(lambda _, fields: ",".join(quoted(fields)) + "\n" + "," * len(fields)),
    "decimal commas": lambda text: re.sub(r"(?<=\d)\.(?=\d)", ",", text.replace("\t", ";")),
    "quotes": each_line(lambda _, fields: "\t".join(quoted(fields))),
    "other case": in_other_case,
    "reals": lambda text: re.sub(r"\t([1-9])0\t", r"\t\1e+01\t", text).replace("\t7\t", "\t7.0\t"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dialect", ["cx", "cgmap", "coverage", "methylkit", "modkit", "dnmtools", "methimpute"])
def test_form(form, dialect, read, reference):
    assert read(FORMS[form](table(dialect)), reference=reference) == ROWS


@pytest.mark.parametrize("form", FORMS)
def test_form_in_any_blocks(form, read, runtime):
    assert read(FORMS[form](table()), runtime) == ROWS


@pytest.mark.parametrize("dialect", DIALECTS)
def test_last_line_needs_no_end(dialect, read, reference):
    assert read(table(dialect)[:-1], reference=reference) == ROWS


@pytest.mark.parametrize("header", ["V1 V2 V3 V4 V5 V6 V7", "0 1 2 3 4 5 6", "#chr pos strand M U context bases"])
def test_header_of_the_users_own(header, read):
    assert read(header.replace(" ", "\t") + "\n" + table()) == ROWS


@pytest.mark.parametrize("dialect", ["cx", "coverage", "dss", "methimpute"])
@pytest.mark.parametrize(("separator", "corner"), [(" ", []), (",", [""])], ids=["write.table", "write.csv"])
def test_row_names_from_r(dialect, separator, corner, read, reference):
    rows = [line.split("\t") for line in table(dialect).splitlines()]
    header = rows.pop(0) if DIALECTS[dialect][1] else [f"V{n + 1}" for n in range(len(rows[0]))]
    lines = [quoted(corner + header)] + [[*quoted([n + 1, row[0]]), *row[1:]] for n, row in enumerate(rows)]
    assert read("".join(separator.join(line) + "\n" for line in lines), reference=reference) == ROWS


def test_a_row_of_units_does_not_hide_the_header(read, reference):
    assert read(table("dss").replace("\n", "\n\tbp\t-\t-\n", 1), reference=reference) == ROWS


def test_files_joined_with_their_headers(read, reference, runtime):
    parts = ["\ufeff" + table("methimpute", [row for row in ROWS if row.contig == name]) for name in ("chr1", "chrC")]
    assert read("".join(parts), runtime, reference=reference) == [row for row in ROWS if row.contig[:3] == "chr"]


def test_positions_as_r_writes_them_and_over_32_bits(read):
    positions = {"99999": 99_999, "1e+05": 100_000, "1.2E7": 12_000_000, "4294967297": 2**32 + 1, "1e+15": 10**15}
    text = "".join(f"007\t{position}\t+\t1\t2\tCG\tCGA\n" for position in positions)
    assert read(text) == [Row("007", position, "+", "CGA", 1, 3) for position in positions.values()]


def zstd(data, path):
    with xopen(path / "table.zst", "wb", threads=0) as file:
        file.write(data)
    return (path / "table.zst").read_bytes()


CODECS = {
    "plain": lambda data, _: data,
    "gzip": lambda data, _: gzip.compress(data[:1000]) + gzip.compress(data[1000:]),
    "bgzip": lambda data, _: b"".join(bgzf.compress([data], 1, Runtime())),
    "xz": lambda data, _: lzma.compress(data),
    "bzip2": lambda data, _: bz2.compress(data),
    "zstd": zstd,
}


@pytest.mark.parametrize("codec", CODECS)
def test_compressed_on_a_pipe(codec, tmp_path, runtime):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=pipe.write_bytes, args=[CODECS[codec](table().encode(), tmp_path)], daemon=True)
    writer.start()
    assert read_path(pipe, runtime) == ROWS
    writer.join()


def test_up_to_49_title_lines(read, refusal):
    assert read("a note\n" * 49 + table()) == ROWS
    assert "line 51: " in refusal("a note\n" * 50 + table())
