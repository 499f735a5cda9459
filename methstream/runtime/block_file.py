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
_JOINED_SHARE = 0.25  # of Runtime.block_bytes, at which a joined block is large enough
_HEAD = struct.Struct("<I?")  # the bytes that follow, and whether they are compressed
Block = TypeVar("Block", bound=Bytes | ByteArray)


class PackedBlock(NamedTuple):
    data: Any
    is_compressed: bool

    def unpacked(self) -> bytes:
        return zstd.ZstdDecompressor().decompress(self.data) if self.is_compressed else bytes(self.data)


class BlockFile:
    """Blocks that come back as they went in. They are compressed, unless there is no level or memory holds them."""

    def __init__(self, runtime: Runtime, level: int | None = QUICK) -> None:
        self._runtime, self._file = runtime, runtime.paged_file()
        self.level = level  # it may change from block to block

    @property
    def size(self) -> int:
        return self._file.size

    def append(self, *blocks: Bytes | ByteArray) -> None:
        self._file.append(self._packed(*filter(len, blocks)))

    def extend(self, blocks: Iterable[Bytes | ByteArray]) -> None:
        """The blocks are compressed on other threads, so their buffers must not be reused."""
        deque(self.appending(blocks), maxlen=0)

    def extend_joined(self, blocks: Iterable[ByteArray]) -> None:
        """Like `extend`, but small blocks are put together, since each costs Python as much as a large one."""
        self.extend(_joined(blocks, _JOINED_SHARE * self._runtime.block_bytes))

    def appending(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Like `extend`, and each block is passed on."""
        for block, packed in self._runtime.map(lambda block: (block, self._packed(block)), filter(len, blocks)):
            self._file.append(packed)
            yield block

    def __iter__(self) -> Iterator[bytes]:
        return self._runtime.map(PackedBlock.unpacked, self._read(0, self.size, release=False))

    def between(self, start: int, end: int, *, release: bool = False) -> Iterator[bytes]:
        """The blocks added between two readings of `size`, with none read ahead. With `release`, for the last time."""
        return map(PackedBlock.unpacked, self._read(start, end, release))

    def close(self) -> None:
        self._file.close()

    def _packed(self, *blocks: Any) -> bytes:
        level = self.level
        compressor = None if level is None or self._file.pool.has_memory else zstd.ZstdCompressor(level)
        parts = []
        for block in blocks:
            data = compressor.compress(block, compressor.FLUSH_FRAME) if compressor else block
            parts += [_HEAD.pack(memoryview(data).nbytes, bool(compressor)), data]
        return b"".join(parts)

    def _read(self, start: int, end: int, release: bool) -> Iterator[PackedBlock]:
        """Each block is read together with the head of the next."""
        length, is_compressed = 0, False
        while start < end:
            data = np.empty(min(length + _HEAD.size, end - start), np.uint8).data
            self._file.read_into(start, data, release=release)
            start += len(data)
            # The block leaves by way of a list, so that a reader who waits for the next does not hold its bytes.
            blocks = [PackedBlock(data[:length], is_compressed)] if length else []
            if len(data) > length:
                length, is_compressed = _HEAD.unpack_from(data, length)
            del data
            while blocks:
                yield blocks.pop()


def _joined(blocks: Iterable[ByteArray], least_bytes: float) -> Iterator[bytearray]:
    held = bytearray()
    for block in blocks:
        held += block.data
        if len(held) >= least_bytes:
            yield held
            held = bytearray()
    yield held
