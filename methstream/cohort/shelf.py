"""Tables kept in one temporary file, to be read back in one common order of contigs.

Only one input is open at a time, and a reader holds a page, so a thousand tables fit in memory and in few descriptors.
"""

import struct
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import NO_STRAND, UNDEFINED
from methstream.keys import POSITION_BITS, make_keys, renumbered, split_keys
from methstream.runtime import Runtime
from methstream.sites import Contigs, Sites

# Rows travel as three int64 each, which numpy joins and gathers far faster than records. `fields` names their parts.
Rows = NDArray[np.int64]
_RECORD = np.dtype(
    [
        ("key", np.int64),
        ("methylated", np.uint32),
        ("total", np.uint32),
        ("level", np.float32),
        ("strand", np.uint8),
        ("context", np.uint8),
        ("status", np.uint8),
        ("called", np.bool_),
    ]
)
_COUNTS = ("strand", "context", "methylated", "total")
_WORDS = _RECORD.itemsize // 8
_HEADER = struct.Struct(f"<qqi{_RECORD.itemsize}s")  # the next page's offset, the first key, rows, the bytes kept
_LINK = struct.Struct("<q")
_END = -1
_TIES = 4


def fields(rows: Rows) -> NDArray[Any]:
    return rows.view(_RECORD)[:, 0]


def places(keys: NDArray[np.int64]) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """The contig and position of each record's key."""
    contig, rest = split_keys(keys)
    return contig, rest // _TIES


def as_rows(sites: Sites) -> Rows:
    rows = np.zeros((len(sites), _WORDS), np.int64)
    records = fields(rows)
    # The bins of a binned methylome have no strand, and share a position among the contexts.
    tie = np.where(sites.strand == NO_STRAND, sites.context_class, 0)
    records["key"] = make_keys(sites.contig, sites.position) + (_TIES - 1) * sites.position + tie
    for name in _COUNTS:
        records[name] = getattr(sites, name)
    records["status"] = sites.calls.status if sites.calls else UNDEFINED
    if sites.calls:
        records["level"], records["called"] = sites.calls.level, True
    return rows


def recut(pieces: Iterable[Rows], size: int) -> Iterator[Rows]:
    """The same rows, `size` at a time."""
    held: list[Rows] = []
    count = 0
    for piece in pieces:
        held.append(piece)
        count += len(piece)
        if count >= size:
            rows, whole = np.concatenate(held), count - count % size
            yield from (rows[start : start + size] for start in range(0, whole, size))
            held, count = [rows[whole:]], count - whole
    if count:
        yield np.concatenate(held)


class Shelf:
    def __init__(self, page_rows: int, runtime: Runtime) -> None:
        self.contigs = Contigs()  # in the order of first appearance
        self.page_rows = page_rows
        self._file = runtime.scratch_file()
        self._first_pages: list[int] = []

    def __len__(self) -> int:
        return len(self._first_pages)

    def adopt(self, sites: Sites) -> Sites:
        """The same sites in the common numbering. Their own list of contigs can then be let go."""
        if sites.contigs is self.contigs:
            return sites
        return replace(sites, contigs=self.contigs, contig=renumbered(sites, self.contigs.add))

    def add(self, chunks: Iterable[Sites]) -> int:
        """Store a table, and return its number.

        A stretch of pages covers contigs that follow each other in the common order. Stretches never interleave,
        so linking them in order sorts the table.
        """
        stretches = array("q")  # of each: the first contig, the first page and the last page
        last_contig = -2
        for rows in recut(map(as_rows, map(self.adopt, chunks)), self.page_rows):
            contig = rows[:, 0] >> POSITION_BITS
            steps = np.diff(contig)
            for start, end in pairwise([0, *(np.flatnonzero((steps < 0) | (steps > 1)) + 1).tolist(), len(rows)]):
                offset = self._write_page(rows[start:end])
                if contig[start] - last_contig not in (0, 1):
                    stretches.extend([int(contig[start]), offset, offset])
                stretches[-1], last_contig = offset, int(contig[end - 1])
        following = _END
        triples = np.frombuffer(stretches, np.int64).reshape(-1, 3)
        for _, first_page, last_page in triples[np.argsort(-triples[:, 0])]:
            self._file.write(int(last_page), _LINK.pack(following))
            following = int(first_page)
        self._first_pages.append(following)
        return len(self) - 1

    def pages(self, table: int) -> Iterator[Rows]:
        offset = self._first_pages[table]
        while offset != _END:
            following, first_key, count, used = _HEADER.unpack(self._file.read(offset, _HEADER.size))
            yield self._read_page(offset + _HEADER.size, first_key, count, np.frombuffer(used, np.uint8).nonzero()[0])
            offset = following

    def counts(self, table: int) -> Iterator[Sites]:
        """A table without its calls."""
        for records in map(fields, self.pages(table)):
            strand, context, methylated, total = (records[name].copy() for name in _COUNTS)
            yield Sites(self.contigs, *places(records["key"]), strand, context, methylated, total)

    def _write_page(self, rows: Rows) -> int:
        """Keys are stored as steps, and bytes that are 0 in every row are left out: about 7 of 24 remain."""
        page = rows.copy()
        page[0, 0] = 0
        page[1:, 0] -= rows[:-1, 0]
        used = np.array([np.bitwise_or.reduce(column) for column in page.T]).view(np.uint8)
        body = page.view(np.uint8).T[used.nonzero()].tobytes()
        header = _HEADER.pack(self._file.size + _HEADER.size + len(body), rows[0, 0], len(rows), used.tobytes())
        return self._file.append(header + body)

    def _read_page(self, offset: int, first_key: int, count: int, used: NDArray[np.intp]) -> Rows:
        rows = np.zeros((count, _WORDS), np.int64)
        body = np.frombuffer(self._file.read(offset, count * len(used)), np.uint8)
        rows.view(np.uint8).T[used] = body.reshape(len(used), count)
        rows[0, 0] = first_key
        rows[:, 0] = rows[:, 0].cumsum()
        return rows
