"""Chunks of sites in a temporary file, to be read again. Counts take under four bytes a site."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from methstream.core import check, lib, pointer
from methstream.runtime import Runtime
from methstream.sites import Contigs, Sites, StreamInfo


class _Stored(NamedTuple):
    offset: int
    packed_bytes: int  # of the counts; the columns of the calls follow them as they are
    rows: int
    called: bool
    contigs: Contigs
    info: StreamInfo


class SiteStore:
    """Each chunk comes back as it went in. Any thread may read."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._file = runtime, runtime.scratch_file()
        self._chunks: list[_Stored] = []
        self.close = self._file.close

    def __len__(self) -> int:
        return len(self._chunks)

    def __iter__(self) -> Iterator[Sites]:
        return map(self.read, range(len(self)))

    @property
    def size(self) -> int:
        """In bytes."""
        return self._file.size

    def storing(self, chunks: Iterable[Sites]) -> Iterator[Sites]:
        """Pass the chunks on, each once it is stored."""
        for sites, packed in self._runtime.map(_packed, chunks):
            offset = self._file.append(packed)
            for column in sites.calls.columns().values() if sites.calls else ():
                self._file.append(column)
            self._chunks.append(_Stored(offset, len(packed), len(sites), bool(sites.calls), sites.contigs, sites.info))
            yield sites

    def read(self, index: int, most: int | None = None) -> Sites:
        """A chunk, or its first `most` sites."""
        stored = self._chunks[index]
        rows = stored.rows if most is None else min(stored.rows, most)
        sites = Sites.empty(stored.contigs, rows, called=stored.called, info=stored.info)
        packed = self._file.read(stored.offset, stored.packed_bytes)
        check(lib.ms_sites_unpack(pointer(packed), len(packed), sites.as_struct()))
        offset = stored.offset + stored.packed_bytes
        for column in sites.calls.columns().values() if sites.calls else ():
            self._file.read_into(offset, column)
            offset += stored.rows * column.itemsize
        return sites


def _packed(sites: Sites) -> tuple[Sites, NDArray[np.uint8]]:
    packed = np.empty(lib.MS_PACKED_HEADER_BYTES + len(sites) * lib.MS_PACKED_SITE_BYTES, np.uint8)
    return sites, packed[: check(lib.ms_sites_pack(sites.as_struct(), pointer(packed), len(packed)))]
