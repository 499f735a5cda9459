"""The cytosines of a reference that none of several tables lists."""

from collections.abc import Iterator
from itertools import chain

from methstream.io.reference import Reference
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.tables.binning import is_binned
from methstream.tables.completion import completed
from methstream.tables.tally import TableTally


class UnionCompletion:
    """Completes the first table of each kind, which is enough for their union and spares thousands the genome."""

    def __init__(self, reference: Reference, runtime: Runtime, tally: TableTally) -> None:
        self._reference, self._runtime, self._tally = reference, runtime, tally
        self._done: set[object] = set()
        self._added: set[str] = set()

    def __call__(self, chunks: Iterator[Sites]) -> Iterator[Sites]:
        first = next(chunks)
        info, chunks = first.info, chain(iter([first]), chunks)
        del first
        if is_binned(info) or (info.contexts, info.merged) in self._done:
            yield from chunks
            return
        self._done.add((info.contexts, info.merged))
        yield from completed(chunks, self._reference, self._runtime, self._tally)
        self._added |= set(self._tally.added_contexts.split(", "))
        self._tally.added_contexts = ", ".join(sorted(self._added))
