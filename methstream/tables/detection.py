"""Find where the rows of a table start, and which layouts can read them."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from methstream.core import lib
from methstream.errors import DataError
from methstream.tables.faults import CUT_SHORT, describe_fault, excerpt
from methstream.tables.formats import FORMATS, LAYOUTS, UNKNOWN_CONTEXT, TableLayout
from methstream.tables.parser import ParsedLines, TableParser, split_fields
from methstream.tables.text import TableHead

_SEPARATORS = "\t,;| "  # a space is last, since it may be mere padding
_MAX_TITLE_LINES = 50  # far more than any tool writes, and few enough to refuse a file that is no table quickly
_PATTERN_ROWS = 40  # enough to meet each word for a context
_PATTERN_SHARE = 0.9  # not all, so that a spoiled row is reported as such
_FEWEST_COLUMNS = 4  # those of DSS
# Faults that say a line is of another layout. The others say that it is a bad row of this one.
_MISMATCHES = (lib.MS_TABLE_BAD_FIELD, lib.MS_TABLE_FEW_COLUMNS, lib.MS_TABLE_MANY_COLUMNS, lib.MS_TABLE_BAD_WIDTH)
_ROWS_OF_A_LAYOUT = 5  # fewer may be spoiled, or may fit another layout by chance
_THOUSANDS = r"[1-9]\d{0,2}([,.'\s]\d{3})+"
_OTHER_MEANINGS = (
    ("percent", "fraction"),
    ("methylated unmethylated", "methylated total"),
    ("methylated unmethylated", "total methylated"),
    ("methylated total", "methylated unmethylated"),
    ("percent methylated unmethylated", "fraction methylated total"),
    ("percent methylated unmethylated", "fraction total methylated"),
)
_COUNT_NAMES = {
    "methylated": r"(n|num|counts?|reads?)?(m|meth|methylated|mc|cs)(counts?|reads|bases)?",
    "unmethylated": r"(n|num|counts?|reads?)?(u|unmeth|(un|non)methylated|ts)(counts?|reads|bases)?",
    "total": r"(n|num|counts?|reads?)?(n|total|cov|coverage|depth)(counts?|reads|bases)?",
}


def detect_layouts(head: TableHead, input_format: str | None, label: str) -> tuple[int, list[ParsedLines]]:
    """The number of title lines in the head, and its rows as parsed by each of the layouts that get furthest."""
    layouts = LAYOUTS
    if input_format:
        layouts = [replace(x, needs_header=False, needs_evidence=False) for x in LAYOUTS if x.name == input_format]
    lines = head.text.split(b"\n")
    for number, line in enumerate(lines[:_MAX_TITLE_LINES]):
        for trials in _try_line(layouts, head.comments + lines[:number], lines[number:]):
            if parsers := [trial.parser for trial in trials if trial.fault not in _MISMATCHES]:
                # A spoiled first row must be reported, not passed over as a title.
                start = next((n for n in range(number) if _resembles(lines[n], line, parsers[0].separator)), number)
                if start < number:
                    parsers = [replace(parser, header=b"") for parser in parsers]
                candidates = [_read_as_levels_show(parser, b"\n".join(lines[start:])) for parser in parsers]
                furthest = max(parsed.progress.lines for parsed in candidates if not parsed.layout.needs_evidence)
                candidates = [parsed for parsed in candidates if parsed.progress.lines >= furthest]
                if not input_format and all(map(_fits_by_chance, candidates)):
                    raise DataError(f"{label}: line {head.first_line + start}: {_unknown_layout(lines[start])}")
                return start, candidates
    raise DataError(f"{label}: {_why_unreadable(head, layouts, input_format)}")


def _read_as_levels_show(parser: TableParser, text: bytes) -> ParsedLines:
    """If the level contradicts the counts, take the other meaning of these columns under which every row agrees."""
    parsed = parser.parse(text)
    if parsed.fault != lib.MS_TABLE_WRONG_LEVEL:
        return parsed
    for usual, other in _OTHER_MEANINGS:
        columns = re.sub(rf"\b{usual}\b", other, parser.layout.columns)
        if columns != parser.layout.columns and len(set(columns.split())) == len(set(parser.layout.fields)):
            reread = replace(parser, layout=replace(parser.layout, columns=columns)).parse(text)
            if reread.fault in (0, lib.MS_TABLE_UNSORTED) and len(reread.sites) >= _ROWS_OF_A_LAYOUT:
                return reread
    return parsed


def _fits_by_chance(parsed: ParsedLines) -> bool:
    """Whether it is the layout that is wrong, and not some of the rows."""
    names = parsed.contig_names()
    if parsed.layout.fields[0] == "-" and len(names) == len(parsed.sites) >= _ROWS_OF_A_LAYOUT:
        return all(map(str.isdigit, names))  # the first column is the contig, and these are positions
    if not parsed.fault or re.fullmatch(f"{_THOUSANDS}|NA", parsed.faulty_field):
        return False
    lines = [line for line in parsed.text.split(b"\n")[:_PATTERN_ROWS] if _has_content(line)]
    faults = [parsed.parser.parse(line).fault for line in lines]
    misfits = sum(fault not in (0, lib.MS_TABLE_WRONG_LEVEL) for fault in faults)
    return misfits >= _ROWS_OF_A_LAYOUT and 4 * misfits > len(lines)


def _unknown_layout(line: bytes) -> str:
    return (
        f"'{excerpt(line)}' is not a row of any known layout; give one sample's table as its tool wrote it, "
        "or rewrite it with the columns and the header 'chr pos N X' (position from 1, all reads, methylated reads)"
    )


def _try_line(layouts: list[TableLayout], titles: list[bytes], lines: list[bytes]) -> Iterator[list[ParsedLines]]:
    """The first of `lines` as parsed by each layout with the right columns, in groups from the likeliest."""
    if not _has_content(lines[0]) or not _count_numbers(lines[0]):
        return
    titles = [title.strip() for title in titles]
    layouts = _allowed_by_titles(layouts, titles)
    for separator in _SEPARATORS:
        row = split_fields(lines[0], separator)
        if not _FEWEST_COLUMNS <= len(row) <= lib.MS_TABLE_MAX_COLUMNS or _is_pandas_header(row):
            continue
        header, names = _find_header(titles, separator, len(row))
        rows = [split_fields(line, separator) for line in lines[:_PATTERN_ROWS] if _has_content(line)]
        for mapped in _column_mappings(layouts, names, rows):
            matching = [layout for layout in mapped if _matches_pattern(layout, rows)]
            # A plain CX layout would pass over these columns, and so over a fault in them.
            matching = [layout for layout in matching if layout.has_multireads] or matching
            yield [TableParser(layout, separator, len(row), header).parse(lines[0]) for layout in matching]


def _find_header(titles: list[bytes], separator: str, columns: int) -> tuple[bytes, list[str]]:
    for title in reversed(titles):
        names = split_fields(title.lstrip(b"#"), separator)
        words = [name for name in names if re.search(r"\w", name)]
        if len(words) >= columns - 1 and (_is_pandas_header(names) or sum(map(_is_number, names)) < 2):
            return title, names
    return b"", []


def _matches_pattern(layout: TableLayout, rows: list[list[str]]) -> bool:
    if not layout.pattern:
        return True
    fields, pattern = layout.pattern
    by_field = (dict(zip(layout.fields, row, strict=False)) for row in rows)
    values = (" ".join(row.get(field, "") for field in fields.split()) for row in by_field)
    matches = (bool(re.fullmatch(pattern, value, re.IGNORECASE)) for value in values)
    return next(matches) and 1 + sum(matches) >= _PATTERN_SHARE * (len(rows) - 1)


def _resembles(line: bytes, row: bytes, separator: str) -> bool:
    fields, row_fields = split_fields(line, separator), split_fields(row, separator)
    if not _has_content(line) or _is_pandas_header(fields):
        return False
    # A row that lost its separators has the words of one.
    words, row_words = _words(line), _words(row)
    numbers, row_numbers = _count_numbers(line), _count_numbers(row)
    same_contig = words[:1] == row_words[:1] and (numbers > 0 or len(fields) == len(row_fields))
    return same_contig or (numbers >= max(row_numbers - 1, 2) and len(words) >= len(row_words) - 1)


def _why_unreadable(head: TableHead, layouts: list[TableLayout], input_format: str | None) -> str:
    lines = head.text.split(b"\n")
    filled = [number for number, line in enumerate(lines) if _has_content(line)]
    numeric = [number for number in filled if _count_numbers(lines[number]) >= 2]
    if filled and filled[-1] == len(lines) - 1 and len(filled) <= 2 and numeric in ([], filled[-1:]):
        return f"line {head.first_line + filled[-1]}: {CUT_SHORT}"
    if not numeric and len(filled) <= 1:
        return "it holds no rows; did the step that wrote it find any reads?"
    number = (numeric or filled)[0]
    place, line, words = f"line {head.first_line + number}", lines[number], _words(lines[number])
    if len(words) == _FEWEST_COLUMNS and all(map(_is_number, words[1:])) and not input_format:
        return (
            f"{place}: four columns are a bedGraph, which has no read counts; give the coverage file or cytosine "
            "report instead, or --input-format dss if they are contig, position, total and methylated"
        )
    trials = chain.from_iterable(_try_line(layouts, head.comments + lines[:number], lines[number:]))
    for trial in sorted(trials, key=lambda trial: -trial.fields_read):
        has_thousands = re.fullmatch(_THOUSANDS, trial.faulty_field)
        is_near = trial.fields_read >= _FEWEST_COLUMNS - 1 and (input_format or len(numeric) < _ROWS_OF_A_LAYOUT)
        if trial.fault and (is_near or has_thousands):
            return f"{place}: {describe_fault(trial)}"
    if not input_format:
        return f"{place}: {_unknown_layout(line)}"
    return (
        f"{place}: '{excerpt(line)}' is not a row of the {input_format} layout; "
        "give one sample's table, as its tool wrote it"
    )


def _has_content(line: bytes) -> bool:
    return line.strip(b' \t\r,;|"')[:1] not in (b"", b"#")


def _is_pandas_header(fields: list[str]) -> bool:
    """pandas numbers the columns that have no names."""
    named = [field for field in fields if field]
    return named == [str(number) for number in range(len(named))]


def _words(line: bytes) -> list[str]:
    return re.findall(r"[^\s,;|\"']+", os.fsdecode(line))


def _is_number(word: str) -> bool:
    return re.fullmatch(r"-?\d+([.,]\d*)?(e[-+]?\d+)?", word, re.IGNORECASE) is not None


def _count_numbers(line: bytes) -> int:
    return sum(map(_is_number, _words(line)))


def _allowed_by_titles(layouts: list[TableLayout], titles: list[bytes]) -> list[TableLayout]:
    """If a title proves the format, only its layouts remain, with the context that the title gives."""
    for title in titles:
        for name, entry in FORMATS.items():
            if entry.title and (match := re.search(entry.title.encode(), title, re.IGNORECASE)):
                word = match.groupdict().get("context", b"").decode().upper()
                context = word.replace("CPG", "CGN") or UNKNOWN_CONTEXT
                own = [layout for layout in entry.layouts if layout.context in (UNKNOWN_CONTEXT, context)]
                return [replace(layout, name=name, context=context) for layout in own if layout in layouts]
    return layouts


def _column_mappings(
    layouts: list[TableLayout], header: list[str], rows: list[list[str]]
) -> Iterator[list[TableLayout]]:
    """Layouts with their columns placed as in the first row. A later list is for when no earlier one fits."""
    row = rows[0]
    names = [_normalised(name) for name in header]
    if len(names) == len(row) - 1:
        names.insert(0, "")  # R's write.table gives no name to its column of row names
    if named := [mapped for layout in layouts if (mapped := _by_header(layout, names))]:
        yield named
        return
    # R and pandas put the row's number first.
    is_numbered = row[0].isdigit() and 2 * len({tuple(other[:1]) for other in rows}) > len(rows)
    for leading in (0, 1) if is_numbered else (0,):
        ordered = [mapped for layout in layouts if (mapped := _by_order(layout, leading, len(row)))]
        yield [_with_named_counts(layout, names) for layout in ordered] if len(names) == len(row) else ordered


def _by_header(layout: TableLayout, names: list[str]) -> TableLayout | None:
    """The layout with its columns where a header puts them, if it names them all, once each."""
    if not layout.header or len(names) > lib.MS_TABLE_MAX_COLUMNS:
        return None
    fields = ["-"] * len(names)
    for field, name in zip(layout.fields, layout.header.split(), strict=True):
        if names.count(_normalised(name)) == 1:
            fields[names.index(_normalised(name))] = field
        elif not name.endswith("?"):
            return None
    return replace(layout, columns=" ".join(fields))


def _by_order(layout: TableLayout, leading: int, columns: int) -> TableLayout | None:
    spare = columns - leading - len(layout.fields)
    if layout.needs_header or spare not in layout.spare_columns:
        return None
    trailing = max(layout.spare_columns) if spare and layout.ragged else spare
    return replace(layout, columns="- " * leading + layout.columns + " -" * trailing)


def _with_named_counts(layout: TableLayout, names: list[str]) -> TableLayout:
    """Let a header of the user's own say which count is which, since totals are easily taken for unmethylated reads."""
    fields = layout.fields
    counts = [column for column, field in enumerate(fields) if field in _COUNT_NAMES]
    for column in counts:
        meanings = (field for field, pattern in _COUNT_NAMES.items() if re.fullmatch(pattern, names[column]))
        fields[column] = next(meanings, fields[column])
    return replace(layout, columns=" ".join(fields)) if len(counts) == 2 and fields.count("methylated") == 1 else layout


def _normalised(name: str) -> str:
    """Without case, punctuation, or the sample's name that gemBS puts first."""
    return re.sub(r".*:|[\W_]", "", name).lower()
