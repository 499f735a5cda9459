"""Temporary files that share one pool of pages, so that what one has finished with is space for the next."""

import weakref
from array import array
from collections.abc import Iterator
from itertools import count
from typing import Any

from methstream.runtime.scratch import ScratchFile, as_bytes

_NO_PAGE = -1


class PagePool:
    """The first pages are in memory, and the rest in a file. Any thread may take and return them."""

    def __init__(self, file: ScratchFile, page_bytes: int, memory_bytes: int) -> None:
        self.page_bytes, self._file = page_bytes, file
        self._memory_pages = memory_bytes // page_bytes
        self._memory: dict[int, memoryview] = {}
        self._unused = count()
        self._returned: tuple[list[int], list[int]] = [], []  # in memory, and in the file

    @property
    def has_memory(self) -> bool:
        return len(self._memory) < self._memory_pages or bool(self._returned[0])

    def take(self) -> int:
        for returned in self._returned:
            try:
                return returned.pop()
            except IndexError:  # asking first would race with other threads
                continue
        page = next(self._unused)
        if page < self._memory_pages:
            self._memory[page] = memoryview(bytearray(self.page_bytes))
        return page

    def give_back(self, page: int) -> None:
        self._returned[page >= self._memory_pages].append(page)

    def write(self, page: int, offset: int, data: memoryview) -> None:
        if page < self._memory_pages:
            self._memory[page][offset : offset + len(data)] = data
        else:
            self._file.write((page - self._memory_pages) * self.page_bytes + offset, data)

    def read_into(self, page: int, offset: int, buffer: memoryview) -> None:
        if page < self._memory_pages:
            buffer[:] = self._memory[page][offset : offset + len(buffer)]
        else:
            self._file.read_into((page - self._memory_pages) * self.page_bytes + offset, buffer)


class PagedFile:
    """Bytes addressed by offset. Any thread may read what was written; one at a time may write or release."""

    def __init__(self, pool: PagePool) -> None:
        self.pool, self.size = pool, 0
        self._pages, self._released = array("i"), array("i")  # the pool's page for each of ours, and its bytes let go
        self.close = weakref.finalize(self, _give_all_back, pool, self._pages)

    def append(self, data: Any) -> None:
        self.write(self.size, data)

    def write(self, offset: int, data: Any) -> None:
        rest = as_bytes(data)
        end = offset + len(rest)
        for index, start, size in self._parts(offset, end):
            while index >= len(self._pages):
                self._pages.append(_NO_PAGE)
                self._released.append(0)
            if self._pages[index] == _NO_PAGE:
                self._pages[index] = self.pool.take()
            self.pool.write(self._pages[index], start, rest[:size])
            rest = rest[size:]
        self.size = max(self.size, end)

    def read_into(self, offset: int, buffer: Any, *, release: bool = False) -> None:
        """Fill a writable buffer or a contiguous array. With `release`, these bytes will not be read again."""
        rest = as_bytes(buffer)
        for index, start, size in self._parts(offset, offset + len(rest)):
            if (page := self._pages[index]) == _NO_PAGE:
                raise ValueError("these bytes of a temporary file were released, or never written")
            self.pool.read_into(page, start, rest[:size])
            rest = rest[size:]
            self._released[index] += size * release
            if self._released[index] == self.pool.page_bytes:
                self._pages[index] = _NO_PAGE
                self.pool.give_back(page)

    def _parts(self, start: int, end: int) -> Iterator[tuple[int, int, int]]:
        """For each page of a range: its index, and the offset and size of the part."""
        while start < end:
            index, offset = divmod(start, self.pool.page_bytes)
            size = min(self.pool.page_bytes - offset, end - start)
            yield index, offset, size
            start += size


def _give_all_back(pool: PagePool, pages: "array[int]") -> None:
    while pages:
        if (page := pages.pop()) != _NO_PAGE:
            pool.give_back(page)
