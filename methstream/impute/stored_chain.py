"""A stream of sites as the engine's Chain, kept in the site store so that it can be read again."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.hmm.model import Chain
from methstream.runtime import Runtime
from methstream.runtime.site_store import SiteStore
from methstream.sites import Parts, Sites

# Sums are rounded block by block, so blocks must not depend on how the stream arrives.
BLOCK_SITES = 1 << 16  # its posterior takes 2 MB
_CUT_SEARCH_SITES = 1024  # real sequence has a gap of over 2 bases well within this
_MOST_PARTS = 64  # of a block; more would cost more than the copy that joins them
_DEEP = 12  # reads a site, from which a block is halved: its counts seldom repeat, so its tables are large
_DEPTH_STEP = 15  # between the sites that show a block's depth


class StoredChain(Chain):
    """A Chain of all the sites of `chunks`, which are read at once."""

    def __init__(self, chunks: Iterable[Sites], runtime: Runtime, block_sites: int = BLOCK_SITES) -> None:
        store = SiteStore(runtime)
        super().__init__(store.storing_joined(_blocks(chunks, block_sites)), store.read)
        self.size = store.size()  # in bytes
        self.close = store.file.close


def _blocks(chunks: Iterable[Sites], most: int) -> Iterator[Parts]:
    waiting: list[Sites] = []
    held = 0
    for chunk in filter(len, chunks):
        waiting.append((replace(chunk, calls=None) if chunk.calls else chunk)[:])  # a slice has contiguous columns
        if len(waiting) > _MOST_PARTS:
            waiting = [Sites.join(waiting)]
        held += len(chunk)
        while held > most:
            is_deep = _values(waiting, "total", 0, most, _DEPTH_STEP).sum() * _DEPTH_STEP > _DEEP * most
            cut = _cut(waiting, (most + 1) // 2 if is_deep else most)
            block, waiting = _split(waiting, cut)
            held -= cut
            yield block
    if held:
        yield waiting


def _cut(parts: Parts, most: int) -> int:
    """The last row up to `most` that is too far from the row before it to be its partner on the other strand."""
    first = max(most - _CUT_SEARCH_SITES, 0)
    contigs, positions = (_values(parts, column, first, most + 1) for column in ("contig", "position"))
    for row in range(most - first, 0, -1):
        if positions[row] - positions[row - 1] > 2 or contigs[row] != contigs[row - 1]:
            return first + row
    return most


def _values(parts: Parts, column: str, start: int, stop: int, step: int = 1) -> NDArray[Any]:
    """A slice of the column that the parts would have if they were joined."""
    pieces = []
    for sites in parts:
        pieces.append(getattr(sites, column)[start if start > 0 else start % step : max(stop, 0) : step])
        start, stop = start - len(sites), stop - len(sites)
    return np.concatenate(pieces)


def _split(parts: list[Sites], row: int) -> tuple[list[Sites], list[Sites]]:
    """Before a row, and from it on. No part is empty."""
    index = 0
    while row >= len(parts[index]):
        row, index = row - len(parts[index]), index + 1
    if not row:
        return parts[:index], parts[index:]
    return [*parts[:index], parts[index][:row]], [parts[index][row:], *parts[index + 1 :]]
