"""What to tell the user about a line that cannot be read."""

import os
import re
import shlex

from methstream.core import lib
from methstream.tables.parser import ParsedLines, TableParser, split_fields
from methstream.tables.text import LONG_LINE

CUT_SHORT = "the table is cut short inside this line; did the step that wrote it fail, or the disk fill up?"

_WHOLE = "a whole number with no thousands separator"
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
    "status": "a status such as Methylated",
} | dict.fromkeys(
    ("methylated", "unmethylated", "minus_methylated", "minus_unmethylated", "total"), f"a count of reads: {_WHOLE}"
)


def excerpt(line: bytes | str) -> str:
    """The start of the user's text, safe for a message of one line."""
    text = os.fsdecode(line).strip().replace("\t", " ")
    return "".join(letter if letter.isprintable() else "?" for letter in text[:100]) + "..." * (len(text) > 100)


def describe_fault(parsed: ParsedLines) -> str:
    """For any fault but the order of rows."""
    if parsed.fault == lib.MS_TABLE_LONG_LINE:
        return LONG_LINE
    parser, layout, column = parsed.parser, parsed.layout, parsed.progress.column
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


def describe_disorder(contig: str, position: int, previous: int | None, sort_command: str) -> str:
    """`previous` is the position of the row before, or None if the contig comes back after another."""
    contig = excerpt(contig)
    if position == previous:
        return f"a duplicate: {contig}:{position} is listed twice; give one sample, with one row for each cytosine"
    cause = f"contig {contig} comes back" if previous is None else f"{contig}:{position} comes after {previous}"
    return f"the table is not sorted: {cause}; pipe its text through: {sort_command}"


def sort_command(parser: TableParser, title_lines: int, text: bytes) -> str:
    """A shell command that sorts a table of which `text` is part, and leaves its title lines on top."""
    fields = parser.layout.fields
    name, place = fields.index("contig") + 1, fields.index("position") + 1
    separator = "" if parser.separator.isspace() else f" -t{shlex.quote(parser.separator)}"
    number = "g" if re.search(rb"\de\+\d", text, re.IGNORECASE) else "n"
    command = f"LC_ALL=C sort{separator} -k{name},{name} -k{place},{place}{number}"
    return f"(sed -u {title_lines}q; {command})" if title_lines else command
