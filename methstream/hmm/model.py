"""A chain of sites, and what a model must provide for the fit and the decoder to run along it."""

from array import array
from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from methstream.sites import Contigs, Parts, Sites

Keys = NDArray[np.uint64]
Floats = NDArray[np.float64]


class Locus(NamedTuple):
    contig: int
    position: int
    context: int


NO_LOCUS = Locus(-1, 0, 0)


class ChainBlock(NamedTuple):
    """Consecutive sites of a chain. A cut between blocks spares the two strands of a CG or CHG."""

    sites: Sites
    before: Locus = NO_LOCUS  # the chain's site before these


class Chain:
    """Sites in order, as blocks that any thread may read any number of times. No block is empty.

    It goes through `blocks` once, and from then on gets them from `read_again`, by their number among those.
    One whose last part is empty is passed over, so only a block without sites may end so.
    """

    def __init__(self, blocks: Iterable[Parts], read_again: Callable[[int, int | None], Sites]) -> None:
        self._read_again = read_again
        self._befores = array("q", NO_LOCUS)  # a Locus after another, since a crop has over ten thousand blocks
        self.sources = array("q")  # the numbers of the blocks that have sites
        self.contigs = Contigs()
        self.site_count = 0
        self.covered_count = 0  # of the sites that have reads
        self.covered_contigs = array("i")  # the numbers of those with reads, some more than once
        for source, parts in enumerate(blocks):
            if len(last := parts[-1]):
                self.contigs = last.contigs
                self.sources.append(source)
                self._befores.extend((int(last.contig[-1]), int(last.position[-1]), int(last.context[-1])))
                self.site_count += sum(map(len, parts))
                for sites in parts:
                    self._count_covered(sites)

    def _count_covered(self, sites: Sites) -> None:
        if covered := int(np.count_nonzero(sites.total)):
            self.covered_count += covered
            firsts = sites.contig_runs()[:-1]
            self.covered_contigs.extend(sites.contig[firsts[np.maximum.reduceat(sites.total, firsts) > 0]].tolist())

    def __len__(self) -> int:
        return len(self.sources)

    def read(self, index: int, most: int | None = None) -> ChainBlock:
        """A block, or its first `most` sites."""
        before = Locus(*self._befores[len(NO_LOCUS) * index : len(NO_LOCUS) * (index + 1)])
        return ChainBlock(self._read_again(self.sources[index], most), before)


class Model(Protocol):
    """An immutable hidden Markov model. Its methods run on several threads at once.

    A key is any 64-bit number that determines a site's emission, or the transition into it. Tables are asked for only
    at the distinct keys of a block, so keys can hold exact counts and distances.
    """

    def keys(self, block: ChainBlock) -> tuple[Keys, Keys]:
        """Each site's row key and entry key. Neither may depend on a fitted parameter."""

    def log_emissions(self, row_keys: Keys) -> Floats:
        """[key, state], for 2 to 8 states."""

    def transitions(self, entry_keys: Keys) -> Floats:
        """[key, from, to]. At the start of a contig, every row is the initial distribution."""


class Adjustable(Protocol):
    """What EM can move."""

    def maximised(self, statistics: Floats) -> Self:
        """The M-step."""

    def parameters(self) -> Floats:
        """The fitted parameters as a flat array on a scale with no bounds, along which the fit may extrapolate."""

    def with_parameters(self, parameters: Floats) -> Self:
        """The inverse of `parameters`, which must give a valid model for any finite array."""


class Trainable(Model, Adjustable, Protocol):
    def statistics(self, row_keys: Keys, visits: Floats, entry_keys: Keys, moves: Floats) -> Floats:
        """From the E-step's sums at each key, a flat array of fixed size, never negative, that adds up over blocks."""


class Decoded(NamedTuple):
    """A block with its posterior over the whole chain."""

    sites: Sites
    row_keys: Keys  # distinct
    rows: NDArray[np.uint32]  # for each site, an index into row_keys
    posterior: NDArray[np.float32]  # [site, 8], with zeros in the unused states
