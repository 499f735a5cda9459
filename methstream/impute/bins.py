"""Windows in place of cytosines. The models see a bin as one site for each context, at the bin's number."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CLASS_NAMES, NO_STRAND
from methstream.errors import DataError
from methstream.impute.groups import CONTEXT_OF_CLASS
from methstream.sites import Multireads, Sites


def binned(chunks: Iterable[Sites], size: int) -> Iterator[Sites]:
    """A row for each bin and context that has sites."""
    unfinished: list[Sites] = []
    for sites in filter(len, chunks):
        if size % (width := sites.info.bin_width):
            raise DataError(f"the table has bins of {width:,} bases; choose a --bin-size that is a multiple of that")
        numbered = replace(sites, position=(sites.position - 1) // size + 1, calls=None)
        bins = _summed(Sites.join([*unfinished, numbered]))
        in_last = np.count_nonzero((bins.position == bins.position[-1]) & (bins.contig == bins.contig[-1]))
        yield bins[:-in_last]
        unfinished = [bins[-in_last:]]
    yield from unfinished


def at_first_base(bins: Sites, size: int) -> Sites:
    if size == 1:
        return bins
    # A bin sums both strands, and has none of its own.
    info = replace(bins.info, bin_width=size, merged=bins.info.contexts or CLASS_NAMES, strands_known=False)
    return replace(bins, position=(bins.position - 1) * size + 1, info=info)


def _summed(sites: Sites) -> Sites:
    starts = np.append(True, (np.diff(sites.position) != 0) | (np.diff(sites.contig) != 0))
    cells = (np.cumsum(starts) - 1) * len(CLASS_NAMES) + sites.context_class
    used = np.flatnonzero(np.bincount(cells))

    def by_bin(reads: NDArray[Any]) -> NDArray[Any]:
        sums = np.bincount(cells, reads)[used]
        if sums.max() > (most := np.iinfo(np.uint32).max):
            raise DataError(f"a bin holds more than the limit of {most:,} reads; choose a smaller --bin-size")
        return sums

    bins, classes = np.divmod(used, len(CLASS_NAMES))
    firsts = np.flatnonzero(starts)[bins]
    place = sites.contig[firsts], sites.position[firsts], np.full(len(used), NO_STRAND, np.uint8)
    reads = by_bin(sites.methylated).astype(np.uint32), by_bin(sites.total).astype(np.uint32)
    if multi := sites.multireads:
        multi = Multireads.of_sums(by_bin(multi.methylated), by_bin(multi.total), by_bin(multi.total * multi.chance))
    return Sites(sites.contigs, *place, CONTEXT_OF_CLASS[classes], *reads, info=sites.info, multireads=multi)
