"""What a model must provide for the fit and the decoder to run it."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from methstream.sites import Sites

Keys = NDArray[np.uint64]
Floats = NDArray[np.float64]

NO_GAP = -1  # in place of a gap, where the chain restarts from the initial distribution


class Locus(NamedTuple):
    contig: int
    position: int
    context: int

    @staticmethod
    def of_last(sites: Sites) -> "Locus":
        return Locus(int(sites.contig[-1]), int(sites.position[-1]), int(sites.context[-1]))


NO_LOCUS = Locus(-1, 0, 0)


@dataclass(frozen=True, slots=True)
class ChainBlock:
    """Consecutive sites of a chain. A cut between blocks spares the two strands of a CG or CHG."""

    sites: Sites
    before: Locus = NO_LOCUS  # the chain's site before these

    def gaps(self) -> NDArray[np.int64]:
        """Each site's position less that of the site before it, or NO_GAP for the first of a contig."""
        gaps = np.diff(self.sites.position, prepend=self.before.position)
        gaps[np.diff(self.sites.contig, prepend=self.before.contig) != 0] = NO_GAP
        return gaps


class Chain(Protocol):
    """Sites in order, as blocks that any thread may read any number of times. No block is empty."""

    site_count: int
    covered_count: int  # of the sites that have reads

    def __len__(self) -> int:
        """The number of blocks."""

    def read(self, index: int, most: int | None = None) -> ChainBlock:
        """A block, or its first `most` sites."""


@dataclass(frozen=True, slots=True)
class ExpectedCounts:
    """The E-step sums of some sites, for each distinct key among them."""

    row_keys: Keys
    visits: Floats  # [key, state]
    entry_keys: Keys
    moves: Floats  # [key, from, to]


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
    def statistics(self, counts: ExpectedCounts) -> Floats:
        """Sufficient statistics: a flat array of fixed size, never negative, that adds up over blocks."""


@dataclass(frozen=True, slots=True)
class Decoded:
    """A block with its posterior over the whole chain."""

    sites: Sites
    row_keys: Keys  # distinct
    rows: NDArray[np.uint32]  # for each site, an index into row_keys
    posterior: NDArray[np.float32]  # [site, 8], with zeros in the unused states
