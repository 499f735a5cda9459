"""An external sort of rows whose final positions are known."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from methstream.runtime import Runtime

_MOST_PARTS = 256  # a part's number fits in a byte, which numpy sorts in linear time


class IndexSorter:
    """Puts rows in the order of their indexes, which are 0 to count - 1, each once.

    Each row goes straight to the part of the file that holds its range of indexes, so nothing is compared or merged.
    A part too large for memory is put in order the same way.
    """

    def __init__(self, count: int, dtype: DTypeLike, runtime: Runtime) -> None:
        self._count, self._dtype, self._runtime, self._file = count, dtype, runtime, runtime.paged_file()
        self._row = np.dtype([("offset", np.uint32), ("value", dtype)])
        self._rows_in_memory = runtime.chunk_sites  # a row is a few numbers, so they take a few megabytes
        self._part_rows = max(self._rows_in_memory, math.ceil(count / _MOST_PARTS))
        self._ends = np.arange(0, count, self._part_rows)  # of what each part holds so far
        self._held: list[tuple[NDArray[np.int64], NDArray[Any]]] = []
        self._held_rows = 0

    def add(self, indexes: NDArray[np.int64], values: NDArray[Any]) -> None:
        self._held.append((indexes.copy(), values.copy()))
        self._held_rows += len(indexes)
        if 2 * self._held_rows >= self._rows_in_memory:
            self._flush()

    def __iter__(self) -> Iterator[NDArray[Any]]:
        """The values in order, in chunks. Their space is let go as they are read."""
        self._flush()
        for first in range(0, self._count, self._part_rows):
            end = min(first + self._part_rows, self._count)
            if end - first <= self._rows_in_memory:
                rows = self._read(first, end)
                values = np.empty_like(rows["value"])
                values[rows["offset"]] = rows["value"]
                yield values
                continue
            part = IndexSorter(end - first, self._dtype, self._runtime)
            for start in range(first, end, self._rows_in_memory):
                rows = self._read(start, min(start + self._rows_in_memory, end))
                part.add(rows["offset"].astype(np.int64), rows["value"])
            yield from part

    def _read(self, first: int, end: int) -> NDArray[np.void]:
        rows = np.empty(end - first, self._row)
        self._file.read_into(first * self._row.itemsize, rows.view(np.uint8), release=True)
        return rows

    def _flush(self) -> None:
        if not self._held:
            return
        indexes, values = map(np.concatenate, zip(*self._held, strict=True))
        self._held, self._held_rows = [], 0
        parts = (indexes // self._part_rows).astype(np.uint8)
        order = np.argsort(parts, kind="stable")
        rows = np.empty(len(order), self._row)
        rows["offset"], rows["value"] = indexes[order] % self._part_rows, values[order]
        counts = np.bincount(parts)
        for part in np.flatnonzero(counts):
            self._file.write(int(self._ends[part]) * self._row.itemsize, rows[: counts[part]].view(np.uint8))
            self._ends[part] += counts[part]
            rows = rows[counts[part] :]
