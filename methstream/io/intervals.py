"""Intervals of a genome: from BED, GFF3 and GTF, which are told apart by their first feature, and from a region."""

import csv
import os
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby, starmap
from typing import NamedTuple, TypeVar
from urllib.parse import unquote

from methstream.errors import DataError, UsageError
from methstream.io.lines import split_lines
from methstream.io.reference import Reference
from methstream.io.source import Source, open_source
from methstream.keys import MAX_POSITION
from methstream.runtime import Runtime
from methstream.sites import Contigs, Region

Store = TypeVar("Store")

_MAX_LINE_BYTES = 1 << 22  # far beyond any feature's attributes; it bounds the memory that a wrong file takes
_MEND = "give a BED, GFF3 or GTF file"
_NOT_A_FEATURE = re.compile(r"[\s,;]*$|\s*#|(track|browser)(\s\D|$)")
_SPACED_INTERVAL = re.compile(r"\S+ +\d+ +\d+")
_START_COLUMN = re.compile(r"(chrom|tx|geno)?[_.]?(start|begin)", re.IGNORECASE)
_MEANT_AS_STRAND = re.compile(r"\W*|plus|minus|f(wd|orward)?|r(ev|everse)?|watson|crick", re.IGNORECASE)
_OTHER_MINUS = ("-1", "C")  # Ensembl's and RepeatMasker's. Without a header, they may as well be other values.
# R's V6 names nothing.
_MAY_NAME_STRAND = re.compile(r"^(str|ori|dir)|strand|orient|direction|sense|\d$", re.IGNORECASE)
_OTHER_STRANDS = {"1": "+", "+1": "+", "0": ".", "NA": "."} | dict.fromkeys(_OTHER_MINUS, "-")
GFF3_NAMES = {key: re.compile(rf"(?:^|;)\s*{key}=([^;]+)") for key in ("ID", "Name", "Parent")}
# Spreadsheets double the quotes of a GTF's attributes, and R escapes them.
GTF_NAMES = {key: re.compile(rf'(?:^|;)\s*{key} +[\\"]*([^\\";]+)') for key in ("transcript_id", "gene_id")}
_BASES = r"\d[\d,]*|\d[\d,]*(?:\.\d+)?[kKmMgG]"
_REGION = re.compile(rf"(.+):({_BASES}|(?=-\d))(?:-({_BASES})?)?")
_UNITS = {"k": 10**3, "m": 10**6, "g": 10**9}


class Interval(NamedTuple):
    contig: str
    start: int  # from 0, as in BED
    end: int
    strand: str  # as written, for those who need it to check
    name: str
    type: str  # empty for BED
    where: str  # the file and line, for messages
    attributes: str = ""  # of a GFF3 or GTF
    fields: Sequence[str] = ()  # all of a BED's line, or of a table's that starts like one
    header: Sequence[str] = ()  # their names, if the file gives them


def split_region(text: str, contigs: Contigs) -> Region:
    """CONTIG[:START[-END]], as samtools reads it. A name among `contigs` may hold colons, as may any in braces."""
    if contigs.find(text) is not None:
        return Region(text, 0, MAX_POSITION)
    found = _REGION.fullmatch(text)
    name, first, last = found.groups() if found else (text, "", "")
    start, end = _bases(first or "1"), min(_bases(last), MAX_POSITION) if last else MAX_POSITION
    if not 1 <= start <= end:
        raise UsageError(f"--region {text}: the start must be from 1 to the end")
    in_braces = name.startswith("{") and name.endswith("}") and contigs.find(name) is None
    return Region(name[1:-1] if in_braces else name, start - 1, end)


def _bases(text: str) -> int:
    digits = text.replace(",", "")
    unit = _UNITS.get(digits[-1].lower())
    return round(min(float(digits[:-1]) * unit if unit else float(digits), MAX_POSITION + 1))


def within_reference(region: Region, reference: Reference, text: str) -> Region:
    """The region that was written as `text`, up to the end of its contig."""
    name, start, end = region
    length = int(reference.lengths[reference.index_of(name, f"--region {text}")])
    if start >= length:
        raise UsageError(f"--region {text}: the start must be from 1 to the end, and {name} has {length:,} bases")
    return Region(name, start, min(end, length))


def parse_region(text: str, reference: Reference) -> tuple[int, int, int]:
    """The reference's contig, and the 0-based start and end."""
    name, start, end = within_reference(split_region(text, reference.contigs), reference, text)
    return reference.index_of(name, text), start, end


def read_intervals(
    path: str | os.PathLike[str],
    types: Sequence[str],
    runtime: Runtime,
    store: Callable[[Iterator[Interval], str], Store],
    how_to_choose: str = "keep only the lines of one of",
    defaults: Sequence[str] = ("gene",),
    see_line: Callable[[str, str], None] | None = None,
    may_be_empty: bool = False,
) -> Store:
    """What `store` makes of the file's intervals and its label.

    `types` picks lines of a GFF or GTF. With none, it gives the first of `defaults` that it has, or else its only type.
    A pipe cannot be read twice, so `store` is given the first type, and is called afresh if a better one follows.
    Where a type is missing, the error says `how_to_choose` among those found. `see_line` is shown the type and the
    attributes of every line.
    """
    with open_source(path, runtime) as source:
        rows = _rows(source, runtime)
        fields, where = next(rows, ([], ""))
        header = fields if _is_header(fields) else []
        if header:
            fields, where = next(rows, ([], ""))
        if not fields and may_be_empty:
            return store(iter([]), source.label)
        if not fields:
            raise DataError(f"{source.label}: there are no features; {_MEND}")
        _refuse_other_tables(header, fields, where)
        rows = chain([(fields, where)], rows)
        # Columns 4 and 5 of a BED can be numbers too, but then 2 and 3 are.
        if len(fields) < 8 or (_is_position(fields[1]) and _is_position(fields[2])):
            named = [column for column, name in enumerate(header[3:], 3) if name.lower() == "strand"]
            strand_column = named[0] if named and len(header) == len(fields) else None
            return store(starmap(partial(_bed_interval, header, strand_column), rows), source.label)
        intervals = _gff_intervals(rows, types, source.label, how_to_choose, defaults, see_line)
        for _, group in groupby(intervals, lambda interval: None if types else interval.type):
            stored = store(group, source.label)
        return stored


def _rows(source: Source, runtime: Runtime) -> Iterator[tuple[list[str], str]]:
    """The fields of each line that is not a comment, and where it is."""
    too_long = DataError(f"{source.label}: a line is over {_MAX_LINE_BYTES:,} bytes; {_MEND}")
    for number, raw in enumerate(split_lines(source.blocks(runtime), _MAX_LINE_BYTES, too_long), 1):
        line, where = os.fsdecode(raw.removeprefix(BOM_UTF8)), f"{source.label}: line {number}"
        if "\0" in line:
            raise DataError(f"{source.label}: this is not UTF-8 text; {_MEND}")
        try:
            if not _NOT_A_FEATURE.match(line):
                yield _fields(line), where
        except csv.Error as error:
            raise DataError(f"{where}: {error}") from error


def _gff_intervals(
    rows: Iterable[tuple[list[str], str]],
    types: Sequence[str],
    label: str,
    how_to_choose: str,
    defaults: Sequence[str],
    see_line: Callable[[str, str], None] | None,
) -> Iterator[Interval]:
    kept, counts = set(types), Counter[str]()
    for fields, where in rows:
        if fields[0].startswith(">") and counts:  # the sequences that may end a GFF3
            break
        if len(fields) < 8:
            raise DataError(f"{where}: {len(fields)} columns, where GFF3 and GTF have 9; is the file cut short?")
        kind, attributes = fields[2], fields[8] if len(fields) > 8 else ""
        if not types and kind not in counts:
            kept = {next((name for name in defaults if name == kind or name in counts), next(iter(counts), kind))}
        if see_line:
            see_line(kind, attributes)
        counts[kind] += 1
        if kind in kept or "all" in kept:
            start, end = _span(fields[3], fields[4], where)
            if start == 0:
                raise DataError(f"{where}: the start is 0, but GFF3 and GTF count from 1")
            name = _gff_name(kind, attributes)
            yield Interval(unquote(fields[0]), start - 1, end, fields[6], name, kind, where, attributes)
    has_default = len(counts) < 2 or any(name in counts for name in defaults)
    for kind in types or ([] if has_default else defaults[-1:]):
        if kind != "all" and kind not in counts:
            found = ", ".join(f"{name} ({count:,})" for name, count in counts.most_common(12))
            raise DataError(f"{label}: no feature has the type {kind}; {how_to_choose} {found}")


def _fields(line: str) -> list[str]:
    fields = line.split("\t")
    if len(fields) < 3 or not fields[2] or _SPACED_INTERVAL.match(fields[0]):
        after_contig = re.match(r"[^\s,;]*([,;])", line)
        fields = next(csv.reader([line], delimiter=after_contig[1])) if after_contig else line.split(None, 8)
    return [field.strip(' "') for field in fields]  # R quotes its text


def _is_header(fields: list[str]) -> bool:
    if any(map(_is_position, fields[1:3])):
        return False
    if any(map(_START_COLUMN.fullmatch, fields[1:4])):
        return True
    # Column names differ from each other, which a row's missing values do not. A GFF has positions further on.
    names = fields[1:3]
    return (
        len(set(names)) == 2 and all(name[:1].isalpha() for name in names) and not any(map(_is_position, fields[3:5]))
    )


def _refuse_other_tables(header: list[str], fields: list[str], where: str) -> None:
    """Those that would pass for a BED of other intervals."""
    if _is_granges_row(fields):
        raise DataError(
            f"{where}: this is a GRanges table, whose starts count from 1; save it with rtracklayer::export"
        )
    if len(header) > 1 and header[1].lower().endswith(("start (bp)", "start_position")):
        raise DataError(f"{where}: this is a BioMart table, whose starts count from 1; {_MEND}")
    if len(fields) == len(header) + 1 > 3 and all(map(_is_position, fields[:4])):
        raise DataError(f"{where}: there is one more field than the header names; save it with row.names = FALSE")


def _is_granges_row(fields: list[str]) -> bool:
    """R's seqnames, start, end, width and strand, which would pass for a BED that is off by one."""
    if len(fields) < 5 or fields[4] not in ("+", "-", "*") or not all(map(str.isdecimal, fields[1:4])):
        return False
    start, end, width = map(int, fields[1:4])
    return width == end - start + 1


def _bed_interval(header: list[str], strand_column: int | None, fields: list[str], where: str) -> Interval:
    if len(fields) < 3:
        raise DataError(f"{where}: a feature needs a contig, a start and an end, with tabs between them")
    start, end = _span(fields[1], fields[2], where)
    if strand_column is not None and strand_column < len(fields):
        strand = _OTHER_STRANDS.get(fields[strand_column], fields[strand_column])
    elif len(fields) > 5 and _may_have_strand_in_column_6(header, fields):
        strand = fields[5]
    else:
        # Common short forms have the strand in column 4 or 5. A table of DMRs or peaks has its own columns there.
        strand = next((field for field in fields[3:5] if field in ("+", "-")), ".")
    names = (field for column, field in enumerate(fields[3:5], 3) if column != strand_column)
    name = next((field for field in names if field not in ("+", "-")), "")
    return Interval(fields[0], start, end, strand, name or ".", "", where, "", fields, header)


def _may_have_strand_in_column_6(header: list[str], fields: list[str]) -> bool:
    if fields[5] in _OTHER_MINUS:
        return len(header) != len(fields) or bool(_MAY_NAME_STRAND.search(header[5]))
    return bool(_MEANT_AS_STRAND.fullmatch(fields[5]))


def _gff_name(kind: str, attributes: str) -> str:
    for key, pattern in GTF_NAMES.items():
        if (kind != "gene" or key == "gene_id") and (found := pattern.search(attributes)):
            return found[1].strip()
    for pattern in GFF3_NAMES.values():
        if found := pattern.search(attributes):
            return unquote(found[1].strip())
    return "."


def _span(start_text: str, end_text: str, where: str) -> tuple[int, int]:
    start, end = _position(start_text, where), _position(end_text, where)
    if end < start:
        raise DataError(
            f"{where}: the end, {end}, lies before the start, {start}; give the lower first on either strand"
        )
    return start, end


def _is_position(text: str) -> bool:
    """pandas writes 100000.0 and R 1e+05, both exactly. A spreadsheet's 1.23E+07 has been rounded."""
    return text.isdecimal() or bool(re.fullmatch(r"\d+\.0|\d(\.\d+)?e\+\d\d", text))


def _position(text: str, where: str) -> int:
    if not _is_position(text):
        raise DataError(f"{where}: {text[:40]!r} is not a position; give BED, GFF3 or GTF with plain whole numbers")
    value = float(text)
    if value > MAX_POSITION or value % 1:
        raise DataError(f"{where}: {text[:40]} is not a whole number up to {MAX_POSITION:,}")
    return int(value)
