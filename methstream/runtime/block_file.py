"""Compressed blocks of bytes in a temporary file."""

import struct
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from methstream.core import Bytes
from methstream.runtime import Runtime
from methstream.runtime.buffers import ByteArray

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# Levels of zstd. The quick one leaves reads at three quarters, and the tight one at half in three times as long.
QUICK, TIGHT = -5, 1
_HEAD = struct.Struct("<I?")  # the bytes that follow, and whether they are compressed
Block = TypeVar("Block", bound=Bytes | ByteArray)


class PackedBlock(NamedTuple):
    data: Any
    is_compressed: bool

    def unpacked(self) -> bytes:
        return zstd.decompress(self.data) if self.is_compressed else bytes(self.data)


class BlockFile:
    """Blocks that come back as they went in. They are compressed, unless there is no level or memory holds them."""

    def __init__(self, runtime: Runtime, level: int | None = QUICK) -> None:
        self._runtime, self._file, self._level = runtime, runtime.paged_file(), level

    @property
    def size(self) -> int:
        return self._file.size

    def append(self, block: Bytes | ByteArray) -> None:
        if len(block):
            self._write(self._packed(block))

    def extend(self, blocks: Iterable[Bytes | ByteArray]) -> None:
        """The blocks are compressed on other threads, so their buffers must not be reused."""
        deque(self.appending(blocks), maxlen=0)

    def appending(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Like `extend`, and each block is passed on."""
        for block, packed in self._runtime.map(lambda block: (block, self._packed(block)), filter(len, blocks)):
            self._write(packed)
            yield block

    def __iter__(self) -> Iterator[bytes]:
        return self._runtime.map(PackedBlock.unpacked, self._read(0, self.size, release=False))

    def between(self, start: int, end: int, *, release: bool = False) -> Iterator[bytes]:
        """The blocks added between two readings of `size`, with none read ahead. With `release`, for the last time."""
        return map(PackedBlock.unpacked, self._read(start, end, release))

    def close(self) -> None:
        self._file.close()

    def _packed(self, block: Any) -> PackedBlock:
        if self._level is None or self._file.pool.has_memory:
            return PackedBlock(block, False)
        return PackedBlock(zstd.compress(block, self._level), True)

    def _write(self, block: PackedBlock) -> None:
        self._file.append(_HEAD.pack(memoryview(block.data).nbytes, block.is_compressed))
        self._file.append(block.data)

    def _read(self, start: int, end: int, release: bool) -> Iterator[PackedBlock]:
        head = bytearray(_HEAD.size)
        while start < end:
            self._file.read_into(start, head)
            length, is_compressed = _HEAD.unpack(head)
            data = np.empty(length, np.uint8)
            self._file.read_into(start + _HEAD.size, data)
            if release:
                self._file.release(start, start + _HEAD.size + length)
            start += _HEAD.size + length
            yield PackedBlock(data, is_compressed)
