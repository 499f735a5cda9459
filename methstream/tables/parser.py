"""The C parser, set up for one table."""

import csv
import os
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import TRINUCLEOTIDES
from methstream.core import check, ffi, lib, pointer
from methstream.sites import Contigs, Sites
from methstream.tables.formats import ROUGH_LEVELS, TableLayout


class ParsedLines(NamedTuple):
    """The rows of some lines, up to the first fault. Lines count from 0, and `sites.contig` is not yet filled."""

    parser: "TableParser"
    lines: bytes | bytearray
    sites: Sites
    runs: NDArray[np.int64]  # a row for each ms_table_run
    progress: Any  # an ms_table_progress
    fault: int

    @property
    def layout(self) -> TableLayout:
        return self.parser.layout

    @property
    def text(self) -> bytes:
        """It may be a copy."""
        return bytes(self.lines)

    def contig_names(self) -> list[str]:
        return [os.fsdecode(bytes(self.lines[start:end])) for start, end in self.runs[:, 2:].tolist()]

    def set_contigs(self, indexes: list[int]) -> None:
        """Fill `sites.contig` from an index for each run."""
        edges = pairwise([*self.runs[:, 0].tolist(), len(self.sites)])
        for index, (first, last) in zip(indexes, edges, strict=True):
            self.sites.contig[first:last] = index

    @property
    def faulty_line(self) -> bytes:
        return self.text[self.progress.line_start :].partition(b"\n")[0]

    @property
    def faulty_field(self) -> str:
        fields = split_fields(self.faulty_line, self.parser.separator)
        return fields[self.progress.column] if self.progress.column < len(fields) else ""

    @property
    def fields_read(self) -> int:
        """Before the faulty one."""
        return sum(field != "-" for field in self.layout.fields[: self.progress.column])


@dataclass(frozen=True)
class TableParser:
    layout: TableLayout  # with the columns in this table's order, and all of them
    separator: str
    first_row_columns: int
    header: bytes = b""

    @property
    def required(self) -> int:
        """The columns that every row has."""
        to_last_read = len(self.layout.columns.rstrip(" -").split())
        return to_last_read if self.layout.ragged else max(to_last_read, self.first_row_columns)

    @cached_property
    def _struct(self) -> Any:
        layout = self.layout
        values = {
            "fields": [_field_code(name) for name in layout.fields],
            "columns": len(layout.fields),
            "required": self.required,
            "separator": ord(self.separator),
            "zero_based": layout.zero_based,
            "min_width": layout.widths[0],
            "max_width": layout.widths[1],
            "upstream": layout.upstream,
            "repeats_sites": layout.repeats_sites,
            "strand": layout.strand,
            "context": TRINUCLEOTIDES.index(layout.context),
        }
        return ffi.new("ms_table_layout *", values)

    def parse(self, text: bytes | bytearray) -> ParsedLines:
        """Any thread may call this."""
        lines = text if text.endswith(b"\n") else text + b"\n"
        start, size = pointer(lines), len(lines)
        # Blank lines must not take memory, and no row is shorter than this.
        capacity = min(lib.ms_table_count_lines(start, size), size // len("c 1 0 0") + 1)
        called = "status" in self.layout.fields or "level" in self.layout.fields
        sites = Sites.empty(Contigs(), capacity, called=called, multireads=self.layout.has_multireads)
        progress = ffi.new("ms_table_progress *")
        runs = np.empty((capacity, 4), np.int64)
        out = sites.as_struct(), ffi.from_buffer("ms_table_run[]", runs), progress
        fault = lib.ms_table_parse(self._struct, start, size, pointer(self.header), len(self.header), *out)
        if fault > lib.MS_TABLE_BAD_FIELD:
            check(fault)
        rows = sites if progress.rows == capacity else sites[: progress.rows]
        return ParsedLines(self, text, rows, runs[: progress.runs].copy(), progress, fault)


def _field_code(name: str) -> int:
    is_skipped = name == "-" or name in ROUGH_LEVELS
    return int(getattr(lib, "MS_FIELD_SKIP" if is_skipped else f"MS_FIELD_{name.upper()}"))


def split_fields(line: bytes, separator: str) -> list[str]:
    """A line's fields, without padding, quotes or empty ones at the end. For headers and messages, not for rows."""
    text = os.fsdecode(line).replace("\r", "").rstrip()
    if separator == " ":
        text = text.replace("\t", " ").lstrip()
    fields = [
        field.strip().strip("'") for field in next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    ]
    while fields and not fields[-1]:
        fields.pop()
    return fields
