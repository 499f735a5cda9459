"""A stream of sites as the engine's Chain, kept in the site store so that it can be read again."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from methstream.hmm.model import Chain
from methstream.runtime import Runtime
from methstream.runtime.site_store import SiteStore
from methstream.sites import Sites

# Sums are rounded block by block, so blocks must not depend on how the stream arrives.
BLOCK_SITES = 1 << 16  # its posterior takes 2 MB
_CUT_SEARCH_SITES = 1024  # real sequence has a gap of over 2 bases well within this
_DEEP = 12  # reads a site, from which a block is halved: its counts seldom repeat, so its tables are large
_DEPTH_STEP = 15  # between the sites that show a block's depth


class StoredChain(Chain):
    """A Chain of all the sites of `chunks`, which are read at once."""

    def __init__(self, chunks: Iterable[Sites], runtime: Runtime, block_sites: int = BLOCK_SITES) -> None:
        store = SiteStore(runtime)
        super().__init__(store.storing(_blocks(chunks, block_sites)), store.read)
        self.size = store.size()  # in bytes
        self.close = store.file.close


def _blocks(chunks: Iterable[Sites], most: int) -> Iterator[Sites]:
    waiting: list[Sites] = []
    held = 0
    for chunk in chunks:
        waiting.append(replace(chunk, calls=None) if chunk.calls else chunk)
        held += len(chunk)
        while held > most:
            # Only the block's own sites are copied, and the one after them that `_cut` looks at.
            last = waiting.pop()
            needed = len(last) - (held - most - 1)
            sites = Sites.join([*waiting, last[:needed]])
            is_deep = sites.total[:most:_DEPTH_STEP].sum() * _DEPTH_STEP > _DEEP * most
            cut = _cut(sites, (most + 1) // 2 if is_deep else most)
            yield sites[:cut]
            waiting, held = [sites[cut:], last[needed:]], held - cut
    if held:
        yield Sites.join(waiting)


def _cut(sites: Sites, most: int) -> int:
    """The last row up to `most` that is too far from the row before it to be its partner on the other strand."""
    for row in range(most, max(most - _CUT_SEARCH_SITES, 0), -1):
        if sites.position[row] - sites.position[row - 1] > 2 or sites.contig[row] != sites.contig[row - 1]:
            return row
    return most
