"""Compressed blocks of bytes in a temporary file."""

import struct
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from methstream.core import Bytes
from methstream.runtime import Runtime
from methstream.runtime.buffers import ByteArray

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_LENGTH = struct.Struct("<I")
# Shuffled reads shrink little at any level of zstd, so the default is a quick one.
_QUICK_LEVEL = -5


class BlockFile:
    """Compressed blocks that come back as they went in, any number of times."""

    def __init__(self, runtime: Runtime, level: int = _QUICK_LEVEL) -> None:
        self._runtime, self._file = runtime, runtime.scratch_file()
        self._compress: Callable[[Any], bytes] = partial(zstd.compress, level=level)

    @property
    def size(self) -> int:
        return self._file.size

    def extend(self, blocks: Iterable[Bytes | ByteArray]) -> None:
        """The blocks are compressed on other threads, so their buffers must not be reused."""
        for packed in self._runtime.map(self._compress, filter(len, blocks)):
            self._file.append(_LENGTH.pack(len(packed)) + packed)

    def __iter__(self) -> Iterator[bytes]:
        return self._runtime.map(zstd.decompress, self._packed(0, self.size))

    def between(self, start: int, end: int) -> Iterator[bytes]:
        """The blocks added between two readings of `size`, with none read ahead."""
        return map(zstd.decompress, self._packed(start, end))

    def close(self) -> None:
        self._file.close()

    def _packed(self, start: int, end: int) -> Iterator[bytes]:
        while start < end:
            (length,) = _LENGTH.unpack(self._file.read(start, _LENGTH.size))
            yield self._file.read(start + _LENGTH.size, length)
            start += _LENGTH.size + length
