"""Chunks of sites in a temporary file, to be read again. Counts take under four bytes a site."""

import struct
from array import array
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from methstream.core import Bytes, check, ffi, lib, pointer
from methstream.runtime import Runtime
from methstream.runtime.scratch import ScratchFile, as_bytes
from methstream.sites import Contigs, Parts, Sites, StreamInfo, in_chunks_of

# A page is this header, the packed counts, the columns of the calls as they are, and then any packed multireads.
# The header holds the next page's offset, the bytes of both packed blocks, the rows, and whether there are calls.
_PAGE_HEADER = struct.Struct("<qiii?")
_NEXT_PAGE = struct.Struct("<q")
_NO_PAGE = -1


class Stored(NamedTuple):
    """Where a chunk lies, or the first page of a linked stream, and what its bytes do not hold."""

    offset: int
    called: bool
    contigs: Contigs
    info: StreamInfo
    has_multireads: bool

    @staticmethod
    def at(offset: int, sites: Sites) -> "Stored":
        return Stored(offset, bool(sites.calls), sites.contigs, sites.info, bool(sites.multireads))


class SiteStore:
    """Each chunk comes back as it went in, with NaN for the `unkept` columns of its calls. Any thread may read."""

    def __init__(self, runtime: Runtime, unkept: Collection[str] = (), file: ScratchFile | None = None) -> None:
        self._runtime, self.file = runtime, file or runtime.scratch_file()
        self._unkept = unkept
        self._chunks: list[Stored] = []

    def __len__(self) -> int:
        return len(self._chunks)

    def __iter__(self) -> Iterator[Sites]:
        return map(self.read, range(len(self)))

    def size(self) -> int:
        """The bytes that the sites take, without the headers of their pages."""
        return self.file.size - len(self) * _PAGE_HEADER.size

    def storing(self, chunks: Iterable[Sites]) -> Iterator[Sites]:
        """Pass the chunks on, each once it is stored."""
        return (sites for (sites,) in self.storing_joined([sites] for sites in chunks))

    def storing_joined(self, chunks: Iterable[Parts]) -> Iterator[Parts]:
        """The same for chunks that are given in parts."""
        for parts, counts, multireads in self._runtime.map(_packed, chunks):
            self._chunks.append(Stored.at(self._write_page(parts, counts, multireads), parts[0]))
            yield parts

    def read(self, index: int, most: int | None = None) -> Sites:
        """A chunk, or its first `most` sites."""
        return self._read_page(self._chunks[index], self._chunks[index].offset, most)

    def add_linked(self, chunks: Iterable[Sites], page_rows: int) -> Stored:
        """Store a stream whose pages point to each other, so memory holds no index. `pages` sorts it by contig number.

        A run of pages covers contigs whose numbers follow each other. Runs never interleave, so linking them in
        order sorts the stream.
        """
        runs = array("q")  # of each: the first contig, the first page and the last page
        page, last_contig = Sites.empty(Contigs(), 0), None
        for sites in in_chunks_of(chunks, page_rows):
            for page in _cut_at_contig_jumps(sites):
                offset, first_contig = self._write_page(*_packed([page])), int(page.contig[0])
                if last_contig not in (first_contig, first_contig - 1):
                    runs.extend([first_contig, offset, offset])
                runs[-1], last_contig = offset, int(page.contig[-1])
        following = _NO_PAGE
        triples = np.frombuffer(runs, np.int64).reshape(-1, 3)
        for _, first_page, last_page in triples[np.argsort(-triples[:, 0])]:
            self.file.write(int(last_page), _NEXT_PAGE.pack(following))
            following = int(first_page)
        return Stored.at(following, page)

    def pages(self, stream: Stored) -> Iterator[Sites]:
        offset = stream.offset
        while offset != _NO_PAGE:
            (following,) = _NEXT_PAGE.unpack(self.file.read(offset, _NEXT_PAGE.size))
            yield self._read_page(stream, offset)  # kept in no variable, since thousands of streams wait here
            offset = following

    def _write_page(self, parts: Parts, packed: bytes, multireads: bytes) -> int:
        calls = chain.from_iterable(zip(*map(self._kept_calls, parts), strict=True))
        body: list[Bytes] = [packed, *map(as_bytes, calls), multireads]
        following = self.file.size + _PAGE_HEADER.size + sum(map(len, body))
        header = _PAGE_HEADER.pack(following, len(packed), len(multireads), sum(map(len, parts)), bool(parts[0].calls))
        return self.file.append(b"".join([header, *body]))

    def _read_page(self, stored: Stored, offset: int, most: int | None = None) -> Sites:
        _, packed_bytes, multiread_bytes, rows, called = _PAGE_HEADER.unpack(self.file.read(offset, _PAGE_HEADER.size))
        count = rows if most is None else min(rows, most)
        sites = Sites.empty(stored.contigs, count, called=called, multireads=multiread_bytes > 0, info=stored.info)
        packed, columns = self.file.read(offset + _PAGE_HEADER.size, packed_bytes), sites.as_struct()
        check(lib.ms_sites_unpack(pointer(packed), len(packed), columns))
        offset += _PAGE_HEADER.size + packed_bytes
        for column in self._kept_calls(sites):
            self.file.read_into(offset, column)
            offset += rows * column.itemsize
        for name in self._unkept if sites.calls else ():
            getattr(sites.calls, name).fill(np.nan)
        if multiread_bytes:
            packed = self.file.read(offset, multiread_bytes)
            check(lib.ms_multireads_unpack(pointer(packed), len(packed), columns))
        return sites

    def _kept_calls(self, sites: Sites) -> list[NDArray[Any]]:
        columns = sites.calls.columns() if sites.calls else {}
        return [column for name, column in columns.items() if name not in self._unkept]


def _cut_at_contig_jumps(sites: Sites) -> list[Sites]:
    if sites.contig[0] == sites.contig[-1]:
        return [sites]
    steps = np.diff(sites.contig)
    jumps = np.flatnonzero((steps < 0) | (steps > 1)) + 1
    return [sites[start:end] for start, end in pairwise([0, *jumps.tolist(), len(sites)])]


def _packed(parts: Parts) -> tuple[Parts, bytes, bytes]:
    """With their packed counts and multireads."""
    if len({sites.multireads is None for sites in parts}) > 1:
        raise ValueError("some chunks of the stream have multireads, and others have none")
    structs = ffi.new("ms_sites[]", [sites.as_struct()[0] for sites in parts])

    def packed_by(pack: Callable[..., int]) -> bytes:
        packed = np.empty(lib.MS_PACKED_HEADER_BYTES + sum(map(len, parts)) * lib.MS_PACKED_SITE_BYTES, np.uint8)
        # A copy lets go of the room for the worst case, which is ten times as large.
        return packed[: check(pack(structs, len(parts), pointer(packed), len(packed)))].tobytes()

    return parts, packed_by(lib.ms_sites_pack), packed_by(lib.ms_multireads_pack) if parts[0].multireads else b""
