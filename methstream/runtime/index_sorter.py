"""An external sort of rows whose final positions are known."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from methstream.runtime import Runtime

_MOST_PARTS = 256  # a part's number fits in a byte, which numpy sorts in linear time
_CHUNKS_IN_MEMORY = 4  # a row is a few numbers, so they take a few megabytes
_WORD_BYTES = 4


class IndexSorter:
    """Puts rows in the order of their indexes, which are 0 to count - 1, each once.

    Each row goes straight to the part of the file that holds its range of indexes, so nothing is compared or merged.
    A part too large for memory is put in order the same way.
    """

    def __init__(self, count: int, dtype: DTypeLike, runtime: Runtime) -> None:
        """A value takes whole words of four bytes."""
        self._count, self._dtype, self._runtime, self._file = count, np.dtype(dtype), runtime, runtime.paged_file()
        # A row is the value and then its offset in the part. numpy moves words several times faster than fields.
        self._row_words = self._dtype.itemsize // _WORD_BYTES + 1
        self._rows_in_memory = _CHUNKS_IN_MEMORY * runtime.chunk_sites
        self._part_rows = max(runtime.chunk_sites, math.ceil(count / _MOST_PARTS))
        self._ends = list(range(0, count, self._part_rows))  # of what each part holds so far
        self._held: list[tuple[NDArray[np.uint8], NDArray[np.uint32]]] = []
        self._held_rows = 0

    def add(self, indexes: NDArray[np.int64], values: NDArray[Any]) -> None:
        rows, parts = np.empty((len(indexes), self._row_words), np.uint32), indexes // self._part_rows
        rows[:, :-1] = np.ascontiguousarray(values, self._dtype).view(np.uint32).reshape(-1, self._row_words - 1)
        rows[:, -1] = indexes - parts * self._part_rows
        self._held.append((parts.astype(np.uint8), rows))
        self._held_rows += len(indexes)
        if self._held_rows >= self._runtime.chunk_sites:
            self._flush()

    def __iter__(self) -> Iterator[NDArray[Any]]:
        """The values in order, in chunks. Their space is let go as they are read."""
        self._flush()
        for first in range(0, self._count, self._part_rows):
            count = min(self._part_rows, self._count - first)
            if count <= self._rows_in_memory:
                values = np.empty(count, self._dtype)
                for offsets, some in self._read(first, first + count):
                    values[offsets] = some
                yield values
                continue
            part = IndexSorter(count, self._dtype, self._runtime)
            for offsets, some in self._read(first, first + count):
                part.add(offsets, some)
            yield from part

    def _read(self, first: int, end: int) -> Iterator[tuple[NDArray[np.int64], NDArray[Any]]]:
        for start in range(first, end, self._runtime.chunk_sites):
            rows = np.empty((min(self._runtime.chunk_sites, end - start), self._row_words), np.uint32)
            self._file.read_into(start * self._row_words * _WORD_BYTES, rows, release=True)
            yield rows[:, -1].astype(np.int64), rows[:, :-1].view(self._dtype)[:, 0]

    def _flush(self) -> None:
        if not self._held:
            return
        parts, rows = map(np.concatenate, zip(*self._held, strict=True))
        self._held, self._held_rows = [], 0
        rows = rows.take(np.argsort(parts, kind="stable"), axis=0)
        for part, count in enumerate(np.bincount(parts).tolist()):
            if count:
                self._file.write(self._ends[part] * self._row_words * _WORD_BYTES, rows[:count])
                self._ends[part] += count
                rows = rows[count:]
