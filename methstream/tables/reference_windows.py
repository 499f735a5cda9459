"""Pieces of the reference, each with the rows that lie on it, in batches for c/tables/reference.c.

A batch holds part of a chromosome or many small scaffolds, so neither costs more than its size.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from methstream.contexts import BASES
from methstream.core import ffi, pointer
from methstream.io.reference import Reference
from methstream.sites import Sites

_MARGIN = 2  # the bases that a context takes beyond its cytosine


class ReferenceWindow(NamedTuple):
    """As in C. Contigs are numbered as in the reference, and those that it lacks come after."""

    contig: int
    start: int
    end: int
    rows: int


@dataclass(frozen=True)
class WindowBatch:
    rows: Sites
    windows: list[ReferenceWindow]

    def arguments(self, reference: Reference) -> tuple[Any, ...]:
        """The rows, the windows and their bases, as the C functions take them."""
        nothing = np.full(2 * _MARGIN, BASES.index("N"), np.uint8)
        parts = [
            reference.fetch(contig, start - _MARGIN, end + _MARGIN) if end > start else nothing
            for contig, start, end, _ in self.windows
        ]
        bases = np.concatenate(parts)
        windows = ffi.from_buffer("ms_reference_window[]", np.array(self.windows, np.int64))
        return self.rows.as_struct(), windows, len(parts), pointer(bases), len(bases)


def batches(rows: Sites, windows: Iterable[ReferenceWindow], size: int) -> Iterator[WindowBatch]:
    """Group windows that account for all of `rows` into batches of about `size` bases."""
    group: list[ReferenceWindow] = []
    first = last = bases = 0
    for window in windows:
        if group and bases + window.end - window.start > size:
            yield WindowBatch(rows[first:last], group)
            group, first, bases = [], last, 0
        group.append(window)
        last += window.rows
        bases += window.end - window.start + 2 * _MARGIN
    if group:
        yield WindowBatch(rows[first:last], group)


def contig_length(reference: Reference, contig: int) -> int:
    """0 for a contig that the reference lacks."""
    return int(reference.lengths[contig]) if contig < len(reference.lengths) else 0
