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

_MARGIN = 2


class Stretch(NamedTuple):
    """As ms_stretch. A table read beside a reference numbers its contigs as the reference does, and others after."""

    contig: int
    start: int
    end: int
    rows: int


@dataclass(frozen=True)
class Batch:
    rows: Sites
    stretches: list[Stretch]

    def arguments(self, reference: Reference) -> tuple[Any, ...]:
        """The rows, the stretches and their bases, as the C functions take them."""
        nothing = np.full(2 * _MARGIN, BASES.index("N"), np.uint8)
        parts = [
            reference.fetch(contig, start - _MARGIN, end + _MARGIN) if end > start else nothing
            for contig, start, end, _ in self.stretches
        ]
        bases = np.concatenate(parts)
        stretches = ffi.from_buffer("ms_stretch[]", np.array(self.stretches, np.int64))
        return self.rows.as_struct(), stretches, len(parts), pointer(bases), len(bases)


def batches(rows: Sites, stretches: Iterable[Stretch], size: int) -> Iterator[Batch]:
    """Group stretches that account for all of `rows` into batches of about `size` bases."""
    group: list[Stretch] = []
    first = last = bases = 0
    for stretch in stretches:
        if group and bases + stretch.end - stretch.start > size:
            yield Batch(rows[first:last], group)
            group, first, bases = [], last, 0
        group.append(stretch)
        last += stretch.rows
        bases += stretch.end - stretch.start + 2 * _MARGIN
    if group:
        yield Batch(rows[first:last], group)


def contig_length(reference: Reference, contig: int) -> int:
    """0 for a contig that the reference lacks."""
    return int(reference.lengths[contig]) if contig < len(reference.lengths) else 0
