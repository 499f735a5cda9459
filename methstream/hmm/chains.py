"""Parts of a chain: the sites of some contexts or contigs, and an evenly spread sample."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CLASS_NAMES
from methstream.hmm.model import NO_LOCUS, Chain, ChainBlock, Floats, Locus
from methstream.runtime import Runtime
from methstream.sites import Sites

Result = TypeVar("Result")

RUN_SITES = 2048  # of a sample: long enough that few of its sites lie near a restart


def each_block(function: Callable[[ChainBlock], Result], chain: Chain, runtime: Runtime) -> Iterator[Result]:
    return runtime.map(lambda index: function(chain.read(index)), range(len(chain)))


def of_classes(sites: Sites, classes: Sequence[int]) -> NDArray[np.intp]:
    """The rows of these classes of context."""
    return np.flatnonzero(np.isin(sites.context_class, classes))


def reads_by_class(chain: Chain, runtime: Runtime) -> Floats:
    """The methylated reads and all reads, [2, class]."""

    def sums(block: ChainBlock) -> Floats:
        sites, classes = block.sites, block.sites.context_class
        return np.array([np.bincount(classes, reads, len(CLASS_NAMES)) for reads in (sites.methylated, sites.total)])

    return sum(each_block(sums, chain, runtime), np.zeros((2, len(CLASS_NAMES))))


def contexts_with_reads(chain: Chain, runtime: Runtime) -> list[str]:
    return [name for name, total in zip(CLASS_NAMES, reads_by_class(chain, runtime)[1], strict=True) if total]


class SubChain:
    """A Chain of the sites that `keep` marks."""

    def __init__(self, whole: Chain, keep: Callable[[Sites], NDArray[np.bool_]], runtime: Runtime) -> None:
        self._whole, self._keep = whole, keep
        self.sources: list[int] = []  # for each block, the block of the whole that it is a part of
        self._befores = [NO_LOCUS]
        self.site_count = self.covered_count = 0
        for source, sites in enumerate(each_block(self._kept, whole, runtime)):
            if len(sites):
                self.sources.append(source)
                self._befores.append(Locus.of_last(sites))
                self.site_count += len(sites)
                self.covered_count += int(np.count_nonzero(sites.total))

    def __len__(self) -> int:
        return len(self.sources)

    def read(self, index: int, most: int | None = None) -> ChainBlock:
        return ChainBlock(self._kept(self._whole.read(self.sources[index]))[:most], self._befores[index])

    def _kept(self, block: ChainBlock) -> Sites:
        kept = self._keep(block.sites)
        return block.sites if kept.all() else block.sites[np.flatnonzero(kept)]


def on_contigs(chain: Chain, chosen: NDArray[np.bool_], runtime: Runtime) -> Chain:
    return chain if chosen.all() else SubChain(chain, lambda sites: chosen.take(sites.contig), runtime)


def evenly_spread(count: int, total: int) -> list[int]:
    """The middles of `count` equal parts of range(total)."""
    return [(2 * part + 1) * total // (2 * count) for part in range(count)]


def sample(chain: Chain, sites: int, runtime: Runtime, run_sites: int = RUN_SITES) -> list[ChainBlock]:
    """About `sites` sites in evenly spread runs, each of which restarts; or the chain, if it is no larger."""
    if chain.site_count <= sites:
        return list(runtime.map(chain.read, range(len(chain))))
    block_count = min(len(chain), max(sites // run_sites, 1))
    most = max(sites // block_count, run_sites)
    indexes = evenly_spread(block_count, len(chain))
    # Joining makes a copy, which lets the rest of the block go.
    return list(runtime.map(lambda index: ChainBlock(Sites.join([chain.read(index, most).sites])), indexes))
