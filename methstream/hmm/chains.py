"""Parts of a chain: the sites of some contexts or contigs, and an evenly spread sample."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CLASS_NAMES
from methstream.hmm.model import Chain, ChainBlock, Floats
from methstream.runtime import Runtime
from methstream.sites import Sites

RUN_SITES = 2048  # of a sample: long enough that few of its sites lie near a restart


def of_classes(sites: Sites, classes: Sequence[int]) -> NDArray[np.intp]:
    """The rows of these classes of context."""
    return np.flatnonzero(np.isin(sites.context_class, classes))


def first_sites_of_blocks(chain: Chain, most_blocks: int, most_sites: int) -> Sites:
    """Of evenly spread blocks, for a quick look at a chain."""
    blocks = evenly_spread(most_blocks, len(chain))
    return Sites.join([chain.read(index, most_sites).sites for index in blocks])


def reads_by_class(chain: Chain, runtime: Runtime) -> Floats:
    """The methylated reads and all reads, [2, class]."""

    def sums(index: int) -> Floats:
        sites = chain.read(index).sites
        classes = sites.context_class
        return np.array([np.bincount(classes, reads, len(CLASS_NAMES)) for reads in (sites.methylated, sites.total)])

    return sum(runtime.map(sums, range(len(chain))), np.zeros((2, len(CLASS_NAMES))))


def contexts_with_reads(chain: Chain, runtime: Runtime) -> list[str]:
    return [name for name, total in zip(CLASS_NAMES, reads_by_class(chain, runtime)[1], strict=True) if total]


def sub_chain(whole: Chain, keep: Callable[[Sites], NDArray[np.bool_]], runtime: Runtime) -> Chain:
    """The sites that `keep` marks. Its `sources` are blocks of the whole."""

    def read(index: int, most: int | None = None) -> Sites:
        sites = whole.read(index).sites
        kept = keep(sites)
        return sites[:most] if kept.all() else sites[np.flatnonzero(kept)[:most]]

    return Chain(([sites] for sites in runtime.map(read, range(len(whole)))), read)


def on_contigs(chain: Chain, chosen: NDArray[np.bool_], runtime: Runtime) -> Chain:
    return chain if chosen.all() else sub_chain(chain, lambda sites: chosen.take(sites.contig), runtime)


def evenly_spread(most: int, total: int) -> list[int]:
    """The middles of `most` equal parts of range(total), or all of it."""
    count = min(most, total)
    return [(2 * part + 1) * total // (2 * count) for part in range(count)]


def sample(chain: Chain, sites: int, runtime: Runtime, run_sites: int = RUN_SITES) -> list[ChainBlock]:
    """About `sites` sites in evenly spread runs, each of which restarts; or the chain, if it is no larger."""
    if chain.site_count <= sites:
        return list(runtime.map(chain.read, range(len(chain))))
    indexes = evenly_spread(max(sites // run_sites, 1), len(chain))
    most = max(sites // len(indexes), run_sites)
    # Joining makes a copy, which lets the rest of the block go.
    return list(runtime.map(lambda index: ChainBlock(Sites.join([chain.read(index, most).sites])), indexes))
