"""What a run may use: threads, temporary space, buffers and the terminal. None of it changes a result."""

import os
import sys
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from typing import TypeVar

from methstream.errors import UsageError
from methstream.runtime.pages import PagedFile, PagePool
from methstream.runtime.scratch import ScratchFile
from methstream.runtime.tasks import Task, Workers

Item = TypeVar("Item")
Result = TypeVar("Result")

# More threads than this only add buffers: some stage of every filter is serial.
MAX_THREADS = 16
_PAGES_PER_BLOCK = 8
_LEAST_PAGE_BYTES = 256


def default_threads() -> int:
    usable = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(usable, 4)  # the filters of a pipe share the machine


@dataclass
class Runtime:
    threads: int = 1  # in all, the calling thread included
    tmp_dir: str | None = None
    progress_label: str | None = None  # None shows no progress bar
    # Both are large enough to hide Python's cost for each call, and small enough for several to be in flight.
    chunk_sites: int = 1 << 16
    block_bytes: int = 1 << 20
    memory_bytes: int = 0  # of paged files, to keep in memory
    _pages: weakref.ref[PagePool] | None = field(default=None, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.threads < 1:
            raise UsageError("--threads counts the calling thread too, so it must be 1 or more")

    @cached_property
    def _workers(self) -> Workers:
        return Workers(min(self.threads, MAX_THREADS) - 1)

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], most_ahead: int = MAX_THREADS, spare: int = 0
    ) -> Iterator[Result]:
        """Like the built-in map, in the same order, a few items ahead on the run's threads. Maps may be chained.

        It is ahead by one item for each thread, and `spare` more.
        """
        if self.threads == 1:
            yield from map(function, items)
            return
        pending: deque[Task[Result]] = deque()
        try:
            for item in items:
                pending.append(self._workers.submit(function, item))
                if len(pending) > min(self.threads + spare, most_ahead):
                    yield _first_result(pending)
            while pending:
                yield _first_result(pending)
        finally:
            for task in pending:
                task.cancel()

    def prefetch(self, items: Iterable[Item]) -> Iterator[Item]:
        """Let a serial producer work on its next item while the caller uses the last."""
        if self.threads == 1:
            yield from items
            return
        iterator = iter(items)

        def advance() -> list[Item]:
            return list(islice(iterator, 1))

        pending = deque([self._workers.submit(advance)])
        while found := _first_result(pending):
            pending.append(self._workers.submit(advance))
            yield found.pop()

    def start(self, function: Callable[..., Result], *arguments: object) -> Callable[[], Result]:
        """Begin work on another thread, if there is one. Returns a function that waits for its result."""
        if self.threads == 1:
            result = function(*arguments)
            return lambda: result
        return partial(_first_result, deque([self._workers.submit(function, *arguments)]))

    def paged_file(self) -> PagedFile:
        """All share one pool, which lasts as long as any of them."""
        page_bytes = max(self.block_bytes // _PAGES_PER_BLOCK, _LEAST_PAGE_BYTES)
        pool = (self._pages and self._pages()) or PagePool(self.scratch_file(), page_bytes, self.memory_bytes)
        self._pages = weakref.ref(pool)
        return PagedFile(pool)

    def scratch_file(self) -> ScratchFile:
        return ScratchFile(self.tmp_dir)

    @contextmanager
    def progress(self, activity: str, total: int | None = None, unit: str = "B") -> Iterator[Callable[[int], object]]:
        """Yield a function that advances a progress bar."""
        if self.progress_label is None:
            yield lambda _: None
            return
        from tqdm import tqdm

        label = f"{self.progress_label}: {activity}"
        with tqdm(desc=label, total=total, unit=unit, unit_scale=True, leave=False, delay=1) as bar:
            yield bar.update


def _first_result(pending: deque[Task[Result]]) -> Result:
    """While the oldest task is not done, this thread does those that no worker has begun."""
    for task in pending:
        if pending[0].is_done:
            break
        task.run()
    return pending.popleft().take_result()
