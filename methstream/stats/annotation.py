"""Read features from BED, GFF3 and GTF. The format is found from the first feature."""

import os
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import unquote

from methstream.contexts import MINUS, NO_STRAND, PLUS
from methstream.errors import DataError
from methstream.io.source import open_source
from methstream.keys import MAX_POSITION
from methstream.runtime import Runtime
from methstream.stats.features import Feature, Features

_STRANDS = {"+": PLUS, "-": MINUS, ".": NO_STRAND, "*": NO_STRAND, "?": NO_STRAND, "": NO_STRAND}
_MAX_LINE_BYTES = 1 << 22
_NOT_A_FEATURE = re.compile(r"\s*($|#)|(track|browser)( \D|$)")
_START_COLUMN = re.compile(r"(chrom|tx|geno)?[_.]?(start|begin)", re.IGNORECASE)
_GFF3_NAMES = [re.compile(rf"(?:^|;)\s*{key}=([^;]+)") for key in ("ID", "Name", "Parent")]
# Spreadsheets double the quotes of a GTF's attributes, and R escapes them.
_GTF_NAMES = {key: re.compile(rf'(?:^|;)\s*{key} +[\\"]*([^\\";]+)') for key in ("transcript_id", "gene_id")}


def read_annotation(path: str, feature_types: Sequence[str], runtime: Runtime) -> Features:
    """`feature_types` picks lines of a GFF or GTF. With none, it gives its genes, or else its only type."""
    with open_source(path, runtime) as source:
        reader = _Reader(source.label, feature_types, runtime)
        for number, line in enumerate(_lines(source.blocks(runtime), source.label), 1):
            if line.startswith(("##FASTA", ">")) and reader.is_gff:
                break
            if not _NOT_A_FEATURE.match(line):
                try:
                    reader.add(line)
                except ValueError as error:
                    raise DataError(f"{source.label}: line {number}: {error}") from error
        return reader.finish()


def _lines(blocks: Iterable[bytes | bytearray], label: str) -> Iterator[str]:
    rest = b""
    for block in blocks:
        lines = (rest + block).splitlines(keepends=True)
        rest = lines.pop()
        if len(rest) > _MAX_LINE_BYTES or b"\0" in block:
            raise DataError(f"{label}: this is not UTF-8 text; give a BED, GFF3 or GTF file")
        yield from (os.fsdecode(line.removeprefix(BOM_UTF8)) for line in lines)
    yield os.fsdecode(rest.removeprefix(BOM_UTF8))


class _Reader:
    def __init__(self, label: str, feature_types: Sequence[str], runtime: Runtime) -> None:
        self.is_gff: bool | None = None
        self._label, self._runtime = label, runtime
        self._asked = feature_types
        self._kept = set(feature_types)
        self._types = Counter[str]()
        self._features = Features(label, runtime)

    def add(self, line: str) -> None:
        fields = line.split("\t") if "\t" in line.rstrip() else line.split(None, 8)
        fields = [field.strip(' "\r\n') for field in fields]  # R quotes its text
        if self.is_gff is None:
            if any(map(_START_COLUMN.fullmatch, fields[1:4])):
                return
            # Columns 4 and 5 of a BED can be numbers too, but then 2 and 3 are.
            self.is_gff = len(fields) >= 8 and not (fields[1].isdigit() and fields[2].isdigit())
            if _is_granges_row(fields):
                raise ValueError("this is a GRanges table, whose starts count from 1; save it with rtracklayer::export")
        if not self.is_gff:
            self._features.add(_bed_feature(fields))
        elif len(fields) < 8:
            raise ValueError(f"{len(fields)} columns, where GFF3 and GTF have 9; is the file cut short?")
        elif self._keeps(fields[2]):
            self._features.add(_gff_feature(fields))

    def _keeps(self, kind: str) -> bool:
        if not self._asked and kind not in self._types and (kind == "gene" or not self._types):
            self._kept, self._features = {kind}, Features(self._label, self._runtime)
        self._types[kind] += 1
        return kind in self._kept or "all" in self._kept

    def finish(self) -> Features:
        if self.is_gff is None:
            raise DataError(f"{self._label}: there are no features; give a BED, GFF3 or GTF file")
        wanted = self._asked or (["gene"] if len(self._types) > 1 else [])
        absent = [kind for kind in wanted if kind != "all" and kind not in self._types]
        if self.is_gff and absent:
            found = ", ".join(f"{kind} ({count:,})" for kind, count in self._types.most_common(12))
            raise DataError(
                f"{self._label}: no feature has the type {absent[0]}; give --feature-type all, or some of {found}"
            )
        self._features.finish(sorted(self._kept) if self.is_gff else [])
        return self._features


def _is_granges_row(fields: list[str]) -> bool:
    """R's seqnames, start, end, width and strand, which would pass for a BED that is off by one."""
    if len(fields) < 5 or fields[4] not in ("+", "-", "*") or not all(map(str.isdecimal, fields[1:4])):
        return False
    start, end, width = map(int, fields[1:4])
    return width == end - start + 1


def _bed_feature(fields: list[str]) -> Feature:
    if len(fields) < 3:
        raise ValueError("a feature needs a contig, a start and an end, with tabs between them")
    start, end = _span(fields[1], fields[2], first=0)
    # Common short forms have the strand in column 4 or 5, and the name in the other.
    strand = fields[5] if len(fields) > 5 else next((field for field in fields[3:] if field in ("+", "-")), ".")
    name = next((field for field in fields[3:5] if field not in ("+", "-")), "")
    return Feature(fields[0], start, end, _strand(strand, column=6), name or ".")


def _gff_feature(fields: list[str]) -> Feature:
    start, end = _span(fields[3], fields[4], first=1)
    name = _gff_name(fields[2], fields[8] if len(fields) > 8 else "")
    return Feature(unquote(fields[0]), start - 1, end, _strand(fields[6], column=7), name)


def _gff_name(kind: str, attributes: str) -> str:
    for key, pattern in _GTF_NAMES.items():
        if (kind != "gene" or key == "gene_id") and (found := pattern.search(attributes)):
            return found[1].strip()
    for pattern in _GFF3_NAMES:
        if found := pattern.search(attributes):
            return unquote(found[1].strip())
    return "."


def _span(start_text: str, end_text: str, first: int) -> tuple[int, int]:
    start, end = _coordinate(start_text), _coordinate(end_text)
    if start < first:
        raise ValueError("the start is 0, but GFF3 and GTF count from 1")
    if end < start:
        raise ValueError(f"the end, {end}, lies before the start, {start}; give the lower first on either strand")
    return start, end


def _coordinate(text: str) -> int:
    # pandas writes 100000.0 and R 1e+05, both exactly. A spreadsheet's 1.23E+07 has been rounded.
    if not (text.isdecimal() or re.fullmatch(r"\d+\.0|\d(\.\d+)?e\+\d\d", text)):
        raise ValueError(f"{text[:40]!r} is not a position; give BED, GFF3 or GTF with plain whole numbers")
    value = float(text)
    if value > MAX_POSITION or value % 1:
        raise ValueError(f"{text[:40]} is not a whole number up to {MAX_POSITION:,}")
    return int(value)


def _strand(text: str, column: int) -> int:
    if text not in _STRANDS:
        raise ValueError(f"column {column} holds {text[:40]!r}, where the strand (+, - or .) belongs")
    return _STRANDS[text]
