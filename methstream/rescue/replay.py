"""The records of the input, any number of times."""

import io
import os
from collections.abc import Callable, Iterator
from typing import Any

from methstream.core import Bytes
from methstream.errors import DataError
from methstream.io import bgzf
from methstream.io.alignments import Alignments
from methstream.runtime import Runtime
from methstream.runtime.block_file import TIGHT, BlockFile
from methstream.runtime.scratch import read_at

# A BAM inflates to about four times its size, and should leave half of the memory to what is made from it.
_MEMORY_FOR_A_COPY = 8
_SPARE_BLOCKS = 2  # inflating is most of a later pass, and goes on while the caller is busy

# Whether anything between two offsets of the records is wanted. The ranges ascend.
IsNeeded = Callable[[int, int], bool]


class Replay:
    """A BAM file is read again where it lies. Other input is copied as it passes, as is a file that memory holds."""

    def __init__(self, alignments: Alignments, runtime: Runtime) -> None:
        self._alignments, self._runtime, self._file = alignments, runtime, alignments.file
        self._version = self._version_now()
        self._is_copied = not self._version or self._version[0] * _MEMORY_FOR_A_COPY <= runtime.memory_bytes
        self._copy = BlockFile(runtime, TIGHT)

    def kept(self, batches: Iterator[Bytes]) -> Iterator[Bytes]:
        """Pass on the batches of the first reading."""
        return self._copy.appending(batches) if self._is_copied else batches

    @property
    def compressed_bytes(self) -> int:
        """Of what the first reading has passed."""
        return self._file.tell() if self._file else self._copy.size

    def batches(self) -> Iterator[Bytes]:
        return iter(self._copy) if self._is_copied else self._alignments.batches(self.blocks())

    def blocks(self, is_needed: IsNeeded | None = None) -> Iterator[Bytes]:
        """The bytes of the records, cut anywhere. Those that are not needed may be zeros."""
        if self._is_copied:
            return iter(self._copy)
        header_bytes = self._alignments.header.stored_bytes
        in_file = is_needed and (lambda start, end: is_needed(start - header_bytes, end - header_bytes))
        contents = bgzf.inflate(self._from_start(), self._alignments.label, self._runtime, in_file, _SPARE_BLOCKS)
        return (block.content for block in self._after_header(map(bgzf.Block, contents)))

    def stored_blocks(self) -> Iterator[bgzf.Block]:
        """The same, each with its compressed form if there is a file."""
        if not self._file:
            return map(bgzf.Block, self._copy)
        return self._after_header(bgzf.stored_blocks(self._from_start(), self._alignments.label, self._runtime))

    def _from_start(self) -> io.RawIOBase:
        assert self._file
        return _Reader(self._file.fileno())

    def _after_header(self, blocks: Iterator[bgzf.Block]) -> Iterator[bgzf.Block]:
        skip = self._alignments.header.stored_bytes
        try:
            for block in blocks:
                self._refuse_changed()
                if skip < len(block.content):
                    yield bgzf.Block(memoryview(block.content)[skip:]) if skip else block
                skip = max(skip - len(block.content), 0)
        except DataError:
            self._refuse_changed()
            raise
        except OSError as error:
            raise DataError(f"{self._alignments.label}: cannot read: {error.strerror}") from error

    def close(self) -> None:
        self._copy.close()

    def _version_now(self) -> tuple[int, int] | None:
        status = self._file and os.fstat(self._file.fileno())
        return (status.st_size, status.st_mtime_ns) if status else None

    def _refuse_changed(self) -> None:
        if self._version_now() != self._version:
            raise DataError(f"{self._alignments.label}: it changed while it was read; run again once nothing writes it")


class _Reader(io.RawIOBase):
    """A file from its start, with an offset of its own."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._offset = descriptor, 0

    def readinto(self, buffer: Any) -> int:
        count = read_at(self._descriptor, self._offset, memoryview(buffer))
        self._offset += count
        return count
