"""A BGZF file, read where an index points.

A virtual offset is a block's offset in the file, shifted up by 16 bits, plus an offset in the block's content.
"""

import io
import os
import threading
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice, starmap

import numpy as np

from methstream.core import Bytes
from methstream.errors import DataError
from methstream.io import bgzf
from methstream.runtime import Runtime
from methstream.runtime.scratch import ScratchFile

CONTENT_BITS = 16
_BLOCK_BYTES = 1 << CONTENT_BITS  # at most, compressed or not
_BLOCKS_PER_TASK = 8
_BLOCKS_IN_MEMORY = 16  # a megabyte, so that neighbouring windows of several threads find their shared blocks


class BgzfFile:
    """Any thread may read from it. Raises ValueError unless the file ends as BGZF does."""

    def __init__(self, file: io.FileIO, label: str) -> None:
        self._descriptor, self._label = file.fileno(), label
        self.size = os.fstat(self._descriptor).st_size
        ending = len(bgzf.END_OF_FILE)
        if os.pread(self._descriptor, ending, max(self.size - ending, 0)) != bgzf.END_OF_FILE:
            raise ValueError("there is no end-of-file block")

    def content(self, start: int, end: int) -> bytes:
        """From one virtual offset to another."""
        return b"".join(starmap(self._inflate, self._blocks(start, end)))

    def contents(self, spans: Iterable[tuple[int, int]], runtime: Runtime) -> Iterator[bytes]:
        """The same for each of many spans, in pieces, on the run's threads."""
        blocks = chain.from_iterable(starmap(self._blocks, spans))
        groups = iter(lambda: list(islice(blocks, _BLOCKS_PER_TASK)), [])
        return runtime.map(lambda group: b"".join(starmap(self._inflate, group)), groups)

    def peek(self, start: int, size: int) -> bytes:
        """The content from a virtual offset on: fewer than `size` bytes only at the end of the file."""
        found = b""
        for block in self._blocks(start, self.size << CONTENT_BITS):
            found += self._inflate(*block)[:size]
            if len(found) >= size:
                break
        return found[:size]

    def _blocks(self, start: int, end: int) -> Iterator[tuple[int, bytes, slice]]:
        """Each block's offset and bytes, and the part of its content that is wanted."""
        offset, skipped = divmod(start, _BLOCK_BYTES)
        while offset << CONTENT_BITS < end:
            data = os.pread(self._descriptor, _BLOCK_BYTES, offset)
            size = bgzf.block_size(data)
            is_whole = len(bgzf.END_OF_FILE) <= size <= len(data)
            if not is_whole or int.from_bytes(data[size - 4 : size], "little") > _BLOCK_BYTES:
                raise self._corrupt(offset)
            yield offset, data[:size], slice(skipped, end - (offset << CONTENT_BITS))
            offset, skipped = offset + size, 0

    def _inflate(self, offset: int, block: bytes, wanted: slice) -> Bytes:
        try:
            return bgzf.block_content(block)[wanted]
        except ValueError:
            raise self._corrupt(offset) from None

    def _corrupt(self, offset: int) -> DataError:
        return DataError(
            f"{self._label}: there is no sound compressed block at byte {offset}; copy the file and index it again"
        )


class IndexedText:
    """The content of a file that bgzip wrote, by way of its .gzi. Any thread may read from it.

    One pass takes no temporary space. A block that has to be inflated again is kept on disk from then on.
    """

    def __init__(self, file: io.FileIO, path: str, runtime: Runtime) -> None:
        """Raises ValueError or DataError if the index is not that of the file."""
        self._file, self._path, self._runtime = BgzfFile(file, path), path, runtime
        numbers = np.fromfile(f"{path}.gzi", "<i8")
        if not len(numbers) or len(numbers) != 1 + 2 * int(numbers[0]):
            raise ValueError("the index is not whole")
        self._offsets = np.concatenate(([0], numbers[1::2], [self._file.size]))
        self._starts = np.concatenate(([0], numbers[2::2]))  # of each block's content
        sizes = np.diff(self._offsets)
        if sizes.min() < 0 or sizes.max() > 2 * _BLOCK_BYTES or np.diff(self._starts).min(initial=0) < 0:
            raise ValueError("the blocks are not where the index says")
        self._was_inflated = np.zeros(len(self._starts), np.bool_)
        self._on_disk = np.full((len(self._starts), 2), -1)  # the offset and size of each block that is kept
        self._kept: ScratchFile | None = None
        self._lock = threading.Lock()
        self._block = lru_cache(_BLOCKS_IN_MEMORY)(self._load)

    def read(self, start: int, end: int) -> bytes:
        first, last = (self._starts.searchsorted((start, end - 1), "right") - 1).tolist()
        parts = []
        for number in range(max(first, 0), last + 1):
            origin = int(self._starts[number])
            parts.append(self._block(number)[max(start - origin, 0) : end - origin])
        return b"".join(parts)

    def _load(self, number: int) -> bytes:
        with self._lock:
            offset, size = self._on_disk[number].tolist()
        if self._kept and size >= 0:
            return self._kept.read(offset, size)
        start, end = self._offsets[number : number + 2].tolist()
        content = self._file.content(start << CONTENT_BITS, end << CONTENT_BITS)
        if number + 1 < len(self._starts) and len(content) != self._starts[number + 1] - self._starts[number]:
            raise DataError(f"{self._path}: the blocks are not as {self._path}.gzi says; remove that index")
        with self._lock:
            if self._was_inflated[number]:
                self._kept = self._kept or self._runtime.scratch_file()
                self._on_disk[number] = self._kept.append(content), len(content)
            self._was_inflated[number] = True
        return content

    def forget_reads(self) -> None:
        """Let what comes next count as the first pass."""
        self._was_inflated[:] = False
