"""How a copy stands to its family, window by window.

The multireads show which share of a family's copies is high. Only unique reads can show whether this copy is among
that share, so without them the prior stands, however deep the multireads.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from methstream.core import check, ffi, lib, pointer
from methstream.hmm.model import Floats
from methstream.impute.multireads.levels import Singles, SiteModel, singles
from methstream.impute.multireads.relations import LOW_TYPES, RELATIONS, RELATIONS_BY_KIND, SHARES, TYPE_OF
from methstream.impute.multireads.windows import LARGEST_FAMILY, WINDOW_BASES, Windows

_TYPE_BASES = 600  # the mean between draws of the types
_UNITS_OF_A_COPY = 0.5  # the mean between draws in an array: from a place in a unit, its end is that far
# The chance that a step near an edge draws the family's share anew. bamrescue takes the reads of a family's odd copy
# out of the multireads there, so those left are more alike than the ones further in. A fit would put that down to the
# copy's own type.
_SHARE_CHANGE = 0.1
# Further in, a copy's own reads are a fair part of a small family's multireads. So each window there counts against a
# low copy where all of them are high, and the reverse.
_UNLIKE_ALL = 0.9


@dataclass(frozen=True, eq=False)
class Families:
    sites: SiteModel
    types: Floats  # [type]: their chances, among the low types and among the high
    kinds: Floats  # [kind of family]: their chances
    changes: Floats  # inside a repeat and at an edge: the chance that a step of one window draws the relation anew

    @property
    def relations(self) -> Floats:
        """[size, relation]: their chances."""
        return self.kinds @ RELATIONS_BY_KIND

    def decode(self, windows: Windows, changed: Singles | None = None) -> Singles:
        """The posterior [window, low or high, share, pair]. That of a new relation in each window goes to `changed`."""
        emissions = np.empty((len(windows), *RELATIONS, lib.MS_FAMILY_PAIRS), np.float32)
        tables = map(pointer, self.sites.log_tables)
        reading = self.sites.reads.reading
        check(lib.ms_family_emissions([windows.as_fields()], [reading], *tables, pointer(emissions)))
        own_reads_show = np.flatnonzero(~windows.is_near_edge & (windows.sizes != LARGEST_FAMILY))
        emissions[own_reads_show, 0, SHARES - 1] *= _UNLIKE_ALL
        emissions[own_reads_show, 1, 0] *= _UNLIKE_ALL

        pairs, pair_lasts = self.types[TYPE_OF].prod(axis=0), np.exp(-windows.steps * WINDOW_BASES / _TYPE_BASES)
        chances = map(singles, (emissions, pairs, pair_lasts, self.relations, self._moves(windows)))
        chain = [len(windows), pointer(windows.sizes), *map(pointer, chances)]
        posterior = np.empty_like(emissions)
        check(lib.ms_family_decode([chain], pointer(posterior), ffi.NULL if changed is None else pointer(changed)))
        return posterior

    def _moves(self, windows: Windows) -> Floats:
        """[window, move]: their chances."""
        same_family = (1 - self.changes[windows.is_edge.astype(np.intp)]) ** windows.steps
        # Outside arrays the rate is 0, which an infinite step must not multiply.
        bases = np.where(np.isinf(windows.steps), 0, windows.steps) * WINDOW_BASES
        same_copy = np.exp(-bases / (_UNITS_OF_A_COPY * windows.unit_lengths))
        moves = np.empty((len(windows), lib.MS_FAMILY_MOVES))
        same_share = (1 - _SHARE_CHANGE * windows.is_near_edge) ** windows.steps
        moves[:, lib.MS_KEEP_RELATION] = same_family * same_copy * same_share
        moves[:, lib.MS_KEEP_COPY] = same_family * same_copy * (1 - same_share)
        moves[:, lib.MS_KEEP_FAMILY] = same_family * (1 - same_copy)
        moves[:, lib.MS_KEEP_NOTHING] = 1 - same_family
        return moves


def by_type(values: NDArray[np.floating]) -> Floats:
    """From [..., low or high, share, pair] to the sums [..., type]."""
    is_type = TYPE_OF[..., None] == np.arange(TYPE_OF.max() + 1)
    return np.tensordot(values.sum(axis=-2), is_type.astype(float), 2)


def normalised(counts: Floats) -> Floats:
    chances: Floats = counts / counts.sum(axis=-1, keepdims=True)
    return chances


def among_low_and_high(counts: Floats) -> Floats:
    return np.concatenate([normalised(counts[:LOW_TYPES]), normalised(counts[LOW_TYPES:])])
