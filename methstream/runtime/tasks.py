"""Worker threads whose tasks a waiting thread can take back and do itself.

A run has thousands of tasks of about a millisecond. Each future of concurrent.futures would hold the GIL for some
percent of that, and could be taken back only by making another.
"""

import threading
import weakref
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

Result = TypeVar("Result")


class Task(Generic[Result]):
    """A finished task may wait long in the queue, so it lets go of its arguments and its result."""

    def __init__(self, work: Callable[[], Result]) -> None:
        self._unclaimed = [work]  # only one thread can pop it
        self._outcome: list[Result] = []
        self._errors: list[BaseException] = []
        self._unfinished = threading.Lock()
        self._unfinished.acquire()

    def run(self) -> None:
        """Unless another thread has begun it, or it was cancelled."""
        try:
            work = self._unclaimed.pop()
        except IndexError:
            return
        try:
            self._outcome.append(work())
        except (Exception, SystemExit) as error:  # a user's generator may exit; a signal must not wait
            self._errors.append(error)
        finally:
            self._unfinished.release()

    def cancel(self) -> None:
        self._unclaimed.clear()

    @property
    def is_done(self) -> bool:
        return not self._unfinished.locked()

    def take_result(self) -> Result:
        """Wait for it. Once only."""
        with self._unfinished:
            if self._errors:
                raise self._errors.pop()
            return self._outcome.pop()


class Workers:
    """The threads end once nothing refers to this."""

    def __init__(self, count: int) -> None:
        self._queue: SimpleQueue[Task[Any] | None] = SimpleQueue()
        for _ in range(count):
            threading.Thread(target=_run_tasks, args=[self._queue], daemon=True).start()
            weakref.finalize(self, self._queue.put, None)

    def submit(self, function: Callable[..., Result], *arguments: object) -> Task[Result]:
        task = Task(partial(function, *arguments))
        self._queue.put(task)
        return task


def _run_tasks(queue: SimpleQueue[Task[Any] | None]) -> None:
    while task := queue.get():
        task.run()
        del task  # or an abandoned result would live until the next task
