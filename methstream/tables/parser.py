"""The C parser, set up for one table."""

import csv
import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import TRINUCLEOTIDES
from methstream.core import check, ffi, lib, pointer
from methstream.sites import Contigs, Sites
from methstream.tables.layouts import Layout


@dataclass(frozen=True)
class Parsed:
    """The rows of some lines, up to the first fault. Lines count from 0, and `sites.contig` is not yet filled."""

    text: bytes
    sites: Sites
    runs: NDArray[np.int64]  # a row for each ms_table_run
    progress: Any  # an ms_table_progress
    fault: int
    stray_position: int  # of a row that is out of order

    def contig_names(self) -> list[str]:
        return [os.fsdecode(self.text[start:end]) for start, end in self.runs[:, 2:].tolist()]

    def set_contigs(self, indexes: list[int]) -> None:
        """Fill `sites.contig` from an index for each run."""
        if len(indexes) == 1:
            self.sites.contig[:] = indexes[0]
        else:
            self.sites.contig[:] = np.repeat(indexes, np.diff(self.runs[:, 0], append=len(self.sites)))

    @property
    def faulty_line(self) -> bytes:
        return self.text[self.progress.line_start :].partition(b"\n")[0]


@dataclass(frozen=True)
class Parser:
    layout: Layout  # with the columns in this table's order, and all of them
    separator: str
    required: int  # the columns that every row has
    header: bytes = b""

    @cached_property
    def _called(self) -> bool:
        return "status" in self.layout.fields or "level" in self.layout.fields

    @cached_property
    def _struct(self) -> Any:
        layout = self.layout
        kinds = [getattr(lib, "MS_FIELD_" + ("SKIP" if field == "-" else field.upper())) for field in layout.fields]
        min_width, max_width = layout.widths if "end" in layout.fields else (0, 0)
        values = {
            "fields": kinds,
            "columns": len(kinds),
            "required": self.required,
            "separator": ord(self.separator),
            "zero_based": layout.zero_based,
            "min_width": min_width,
            "max_width": max_width,
            "upstream": layout.upstream,
            "strand": layout.strand,
            "context": TRINUCLEOTIDES.index(layout.context),
        }
        return ffi.new("ms_table_layout *", values)

    def parse(self, text: bytes, contigs: Contigs) -> Parsed:
        """Any thread may call this."""
        lines = text if text.endswith(b"\n") else text + b"\n"
        start, size = pointer(lines), len(lines)
        # Blank lines must not claim room, and no row is shorter than this.
        room = min(lib.ms_table_count_lines(start, size), size // len("c 1 0 0") + 1)
        sites = Sites.empty(contigs, room, called=self._called)
        progress = ffi.new("ms_table_progress *")
        for run_room in (min(room, 256), room):
            runs = np.empty((run_room, 4), np.int64)
            out = sites.as_struct(), ffi.from_buffer("ms_table_run[]", runs), run_room, progress
            fault = lib.ms_table_parse(self._struct, start, size, pointer(self.header), len(self.header), *out)
            if fault != lib.MS_BUFFER_FULL:
                break
        if fault > lib.MS_TABLE_BAD_FIELD:
            check(fault)
        stray = int(sites.position[progress.rows]) if fault == lib.MS_TABLE_UNSORTED else 0
        rows = sites if progress.rows == room else sites[: progress.rows]
        return Parsed(text, rows, runs[: progress.runs], progress, fault, stray)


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
