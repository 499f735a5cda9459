"""What is wrong with a line that cannot be read or was cut short, and what to tell the user."""

import os
import re
import shlex

from methstream.core import lib
from methstream.tables.parser import ParsedLines, TableParser, split_fields
from methstream.tables.text import LONG_LINE

CUT_SHORT = "the table is cut short inside this line; did the step that wrote it fail, or the disk fill up?"

_WHOLE = "a whole number with no thousands separator"
_COUNTS = "methylated unmethylated minus_methylated minus_unmethylated total multi_methylated multi_unmethylated"
_EXPECTED = {
    "contig": "a contig's name",
    "position": f"a position: {_WHOLE}",
    "end": f"a position: {_WHOLE}",
    "strand": "a strand",
    "base": "a base",
    "context": "a context such as CG, CHG or CHH",
    "bases": "a context such as CAG",
    "forward_bases": "five bases",
    "dinucleotide": "a dinucleotide",
    "modification": "a modification's code",
    "percent": "a percentage",
    "called_per_mille": "a score from 0 to 1000",
    "status": "a status such as Methylated",
} | dict.fromkeys(_COUNTS.split(), f"a count of reads: {_WHOLE}")

# So many rows with the same number of decimals were written with a fixed number.
_ROWS_OF_FIXED_WIDTH = 5
_MOST_ROWS = 60  # a varying number shows long before this, and each row is split in Python


def excerpt(line: bytes | str) -> str:
    """The start of the user's text, safe for a message of one line."""
    text = os.fsdecode(line).strip().replace("\t", " ")
    return "".join(letter if letter.isprintable() else "?" for letter in text[:100]) + "..." * (len(text) > 100)


def describe_fault(parsed: ParsedLines) -> str:
    """For any fault but the order of rows."""
    if parsed.fault == lib.MS_TABLE_LONG_LINE:
        return LONG_LINE
    parser, layout, column = parsed.parser, parsed.layout, parsed.progress.column
    if parsed.fault == lib.MS_TABLE_WRONG_LEVEL:
        return describe_contradiction(parser, parsed.faulty_line)
    if parsed.fault == lib.MS_TABLE_BAD_FIELD:
        expected = _EXPECTED.get(layout.fields[column], "a number from 0 to 1")
        cause = f"column {column + 1} is '{excerpt(parsed.faulty_field)}', which is not {expected}"
        if parsed.faulty_line.count(b'"') % 2:
            cause = "a quote is not closed on its line"
    elif parsed.fault in (lib.MS_TABLE_FEW_COLUMNS, lib.MS_TABLE_MANY_COLUMNS):
        fields = split_fields(parsed.faulty_line, parser.separator)
        cause = f"the table has {parser.required} columns, but '{excerpt(parsed.faulty_line)}' has {len(fields)}"
    elif parsed.fault == lib.MS_TABLE_BAD_POSITION:
        cause = f"the position is not from 1 to the limit of {lib.MS_TABLE_MAX_POSITION:,}"
        if layout.zero_based_format:
            return f"{cause}; if positions count from 0, give --input-format {layout.zero_based_format}"
    else:
        cause = {
            lib.MS_TABLE_BAD_WIDTH: "the start and end do not span one site as the rows before do",
            lib.MS_TABLE_OVER_TOTAL: "there are more methylated reads than reads in all",
            lib.MS_TABLE_HUGE_COUNT: f"the site has more reads than the limit of {2**32 - 1:,}",
            lib.MS_TABLE_NO_LEVEL: "the site has reads but no level",
        }[parsed.fault]
    return f"{cause} (read as {layout.name}); mend or remove the line"


def describe_contradiction(parser: TableParser, line: bytes) -> str:
    names = [name.removeprefix("rough_") for name in parser.layout.fields]
    columns = list(zip(names, split_fields(line, parser.separator), strict=False))
    level = next(f"{excerpt(text)} as a {name}" for name, text in columns if name in ("percent", "fraction"))
    counts = [f"{excerpt(text)} {name.replace('_', ' ')}" for name, text in columns if name in _COUNTS.split()]
    return (
        f"the level, {level}, contradicts the counts, {' and '.join(counts)} (read as {parser.layout.name}); "
        "give the table as its tool wrote it"
    )


def describe_disorder(parsed: ParsedLines, title_lines: int, contig: str, position: int, previous: int | None) -> str:
    """`previous` is the position of the row before, or None if the contig comes back after another."""
    contig = excerpt(contig)
    if position == previous:
        return f"a duplicate: {contig}:{position} is listed twice; give one sample, with one row for each cytosine"
    cause = f"contig {contig} comes back" if previous is None else f"{contig}:{position} comes after {previous}"
    name, place = parsed.layout.fields.index("contig") + 1, parsed.layout.fields.index("position") + 1
    separator = "" if parsed.parser.separator.isspace() else f" -t{shlex.quote(parsed.parser.separator)}"
    number = "g" if re.search(rb"\de\+\d", parsed.text, re.IGNORECASE) else "n"
    command = f"LC_ALL=C sort{separator} -k{name},{name} -k{place},{place}{number}"
    if title_lines:
        command = f"(sed -u {title_lines}q; {command})"
    return f"the table is not sorted: {cause}; pipe its text through: {command}"


def fixed_decimals(head: ParsedLines) -> int:
    """How many decimals the last field has in every one of the first rows; 0 if that varies."""
    whole_lines = head.text.split(b"\n")[:-1]
    lasts = ["".join(split_fields(line, head.parser.separator)[-1:]) for line in whole_lines[:_MOST_ROWS]]
    decimals = {_decimals(last) for last in lasts if last[:1].isdigit()}
    return decimals.pop() if len(decimals) == 1 and len(lasts) >= _ROWS_OF_FIXED_WIDTH else 0


def is_truncated(last: ParsedLines, decimals: int) -> bool:
    """Whether a last line with no line end lacks more than that. `decimals` comes from `fixed_decimals`."""
    if last.fault in (lib.MS_TABLE_LONG_LINE, lib.MS_TABLE_MANY_COLUMNS, lib.MS_TABLE_UNSORTED):
        return False
    fields = split_fields(last.text, last.parser.separator)
    if last.fault:
        return last.fault != lib.MS_TABLE_BAD_FIELD or bool(last.progress.column >= len(fields) - 1)
    if not len(last.sites) or last.text.endswith(b"\r") or len(fields) > len(last.layout.fields):
        return False
    if len(fields) < last.parser.required:
        return True
    kind, text = last.layout.fields[len(fields) - 1], fields[-1]
    if kind == "bases":
        return len(text) < last.layout.upstream + 3 and text.upper() not in ("NA", "--")
    return text[0].isdigit() and _decimals(text) < decimals


def _decimals(number: str) -> int:
    return len(number.replace(",", ".").partition(".")[2])
