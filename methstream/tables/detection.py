"""Find which layouts can read the head of a table, and where its rows start."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from methstream.contexts import NO_STRAND
from methstream.core import lib
from methstream.errors import DataError
from methstream.sites import Contigs
from methstream.tables.column_mapping import placings, required_columns
from methstream.tables.faults import CUT_SHORT, describe_fault, excerpt
from methstream.tables.layouts import LAYOUTS, Layout
from methstream.tables.parser import Parsed, Parser, split_fields
from methstream.tables.text import Head

_SEPARATORS = "\t,;| "
_MAX_TITLE_LINES = 50
_MARKED_LINES = 40
_FEWEST_COLUMNS = 4
# Faults that say a line is of another layout. The others say that it is a bad row of this one.
_MISFITS = (lib.MS_TABLE_BAD_FIELD, lib.MS_TABLE_FEW_COLUMNS, lib.MS_TABLE_MANY_COLUMNS, lib.MS_TABLE_BAD_WIDTH)


@dataclass(frozen=True)
class Reading:
    """One way to read a table, and what it makes of the head."""

    parser: Parser
    sample: Parsed

    @property
    def layout(self) -> Layout:
        return self.parser.layout

    @property
    def gives_context(self) -> bool:
        # A bedMethyl does only if its rows name a motif.
        return self.layout.gives_context or self.sample.progress.unknown < len(self.sample.sites)

    @property
    def has_bins(self) -> bool:
        """Whether it is a methylome of bins: no strands, and positions on a grid."""
        sites = self.sample.sites
        on_grid = len(sites) > 2 and np.gcd.reduce(sites.position - 1) != 1
        return bool(sites.calls and on_grid and (sites.strand == NO_STRAND).all())


def find_readings(head: Head, input_format: str | None, label: str) -> tuple[int, list[Reading]]:
    """How many lines of the head come before the rows, and the readings that get furthest through the rows."""
    layouts = list(LAYOUTS)
    if input_format:
        layouts = [replace(x, needs_header=False, needs_evidence=False) for x in LAYOUTS if x.name == input_format]
    lines = head.text.split(b"\n")
    for number, line in enumerate(lines[:_MAX_TITLE_LINES]):
        titles = _titles(head, lines[:number])
        if parsers := _fitting(_candidates(layouts, lines[number:], titles)):
            # A spoiled first row must be reported, not passed over as a title.
            start = next((n for n in range(number) if _is_like_row(lines[n], line, parsers[0].separator)), number)
            if start < number:
                parsers = [replace(parser, header=b"") for parser in parsers]
            text = b"\n".join(lines[start:])
            readings = [Reading(parser, parser.parse(text, Contigs())) for parser in parsers]
            furthest = max(r.sample.progress.lines for r in readings if not r.layout.needs_evidence)
            return start, [reading for reading in readings if reading.sample.progress.lines >= furthest]
    raise DataError(f"{label}: {_why_unreadable(head, layouts, input_format)}")


def _titles(head: Head, lines: list[bytes]) -> list[bytes]:
    return head.comments + [line.strip() for line in lines]


def _candidates(layouts: list[Layout], lines: list[bytes], titles: list[bytes]) -> Iterator[list[Reading]]:
    """What each layout with the right columns makes of the first of `lines`, in groups from the likeliest."""
    if not _has_content(lines[0]) or not _count_numbers(lines[0]):
        return
    for separator in _SEPARATORS:
        row = split_fields(lines[0], separator)
        if not _FEWEST_COLUMNS <= len(row) <= lib.MS_TABLE_MAX_COLUMNS or _is_column_numbers(row):
            continue
        header, names = _header_among(titles, separator, len(row))
        rows = [split_fields(line, separator) for line in lines[:_MARKED_LINES] if _has_content(line)]
        for placed in placings(layouts, names, rows, titles):
            parsers = (Parser(layout, separator, required_columns(layout, len(row)), header) for layout in placed)
            yield [Reading(parser, parser.parse(lines[0], Contigs())) for parser in parsers]


def _fitting(groups: Iterator[list[Reading]]) -> list[Parser]:
    fitting = ([reading.parser for reading in group if reading.sample.fault not in _MISFITS] for group in groups)
    return next(filter(None, fitting), [])


def _header_among(titles: list[bytes], separator: str, columns: int) -> tuple[bytes, list[str]]:
    for title in reversed(titles):
        names = split_fields(title.lstrip(b"#"), separator)
        words = [name for name in names if re.search(r"\w", name)]
        if len(words) >= columns - 1 and (_is_column_numbers(names) or sum(map(_is_number, names)) < 2):
            return title, names
    return b"", []


def _has_content(line: bytes) -> bool:
    return line.strip(b' \t\r,;|"')[:1] not in b"#"


def _is_number(word: str) -> bool:
    return re.fullmatch(r"-?\d+([.,]\d*)?(e[-+]?\d+)?", word, re.IGNORECASE) is not None


def _is_column_numbers(fields: list[str]) -> bool:
    """The header that pandas writes for columns with no names."""
    return [field for field in fields if field] == [str(n) for n in range(sum(map(bool, fields)))]


def _is_like_row(line: bytes, row: bytes, separator: str) -> bool:
    fields, row_fields = split_fields(line, separator), split_fields(row, separator)
    if not _has_content(line) or _is_column_numbers(fields):
        return False
    # A row that lost its separators has the words of one.
    words, row_words = _words(line), _words(row)
    numbers, row_numbers = _count_numbers(line), _count_numbers(row)
    same_contig = words[:1] == row_words[:1] and (numbers > 0 or len(fields) == len(row_fields))
    return same_contig or (numbers >= max(row_numbers - 1, 2) and len(words) >= len(row_words) - 1)


def _words(line: bytes) -> list[str]:
    return re.findall(r"[^\s,;|\"']+", os.fsdecode(line))


def _count_numbers(line: bytes) -> int:
    return sum(map(_is_number, _words(line)))


def _fields_passed(reading: Reading) -> int:
    return sum(field != "-" for field in reading.layout.fields[: reading.sample.progress.column])


def _grouped_position(reading: Reading) -> str | None:
    """The position at which the reading failed, if it is written like 56,978."""
    column = reading.layout.fields.index("position")
    if reading.sample.fault != lib.MS_TABLE_BAD_FIELD or reading.sample.progress.column != column:
        return None
    field = "".join(split_fields(reading.sample.faulty_line, reading.parser.separator)[column : column + 1])
    return field if re.fullmatch(r"[1-9]\d{0,2}([,.'\s]\d{3})+", field) else None


def _why_unreadable(head: Head, layouts: list[Layout], input_format: str | None) -> str:
    lines = head.text.split(b"\n")
    filled = [number for number, line in enumerate(lines) if _has_content(line)]
    numeric = [number for number in filled if _count_numbers(lines[number]) >= 2]
    if filled and filled[-1] == len(lines) - 1 and len(filled) <= 2 and numeric in ([], filled[-1:]):
        return f"line {head.first_line + filled[-1]}: {CUT_SHORT}"
    if not numeric and len(filled) <= 1:
        return "it holds no rows; did the step that wrote it find any reads?"
    number = (numeric or filled)[0]
    place, words = f"line {head.first_line + number}", _words(lines[number])
    if len(words) == _FEWEST_COLUMNS and all(map(_is_number, words[1:])) and not input_format:
        return (
            f"{place}: four columns are a bedGraph, which has no read counts; give the coverage file or cytosine "
            "report instead, or --input-format dss if they are contig, position, total and methylated"
        )
    near = list(chain.from_iterable(_candidates(layouts, lines[number:], _titles(head, lines[:number]))))
    nearest = max(near, key=_fields_passed, default=None)
    if nearest and nearest.sample.fault and _fields_passed(nearest) >= _FEWEST_COLUMNS - 1:
        return f"{place}: {describe_fault(nearest.parser, nearest.sample)}"
    if grouped := next(filter(None, map(_grouped_position, near)), None):
        return f"{place}: the position '{excerpt(grouped)}' has a thousands separator; save the table without them"
    wanted = f"the {input_format} layout" if input_format else "any known layout"
    return (
        f"{place}: '{excerpt(lines[number])}' is not a row of {wanted}; give one sample's table, as its tool wrote it"
    )
