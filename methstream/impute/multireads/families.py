"""How a copy stands to its family, window by window and then site by site.

The multireads show a family's type and which share of its copies has that type; the others are silent. Only unique
reads can show whether this copy is among that share, so without them the prior stands, however deep the multireads.
Cases and relations are numbered as in c/impute/multireads.h.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CG, CLASS_NAMES
from methstream.core import check, ffi, lib, pointer
from methstream.hmm.model import Floats
from methstream.impute.multireads.likelihoods import SHARES, Likelihoods, Singles, singles
from methstream.impute.multireads.windows import Windows
from methstream.sites import Multireads

TYPES: int = lib.MS_FAMILY_TYPES
# Of a multiread to be from here. They part families of many copies, those of two or three, and reads that lean here.
CHANCE_BOUNDS = (0.3, 0.6)
# In bases, by those classes. A long stretch of many copies may be an array, whose edges say nothing of its inner units.
_LONGEST_RELATIONS = np.array([1000, np.inf, np.inf])
# A copy is methylated with the chance of its family's share. The ends leave room for one whose reads were all placed.
METHYLATED_BY_SHARE = np.clip(SHARES, 0.02, 0.98)

# The same few molecules are read in a window and in those around it, so a site's evidence counts for less, by class.
_EVIDENCE_WEIGHT = np.array([0.4, 0.22, 0.22])[:, None, None]
# The part of the unique reads' call in the result, if no multiread is from here. Even alike copies differ in CHH.
_UNIQUE_WEIGHT_IF_ALIKE, _UNIQUE_WEIGHT_IF_NOT = np.array([0.15, 0.15, 0.35]), 0.6


def chance_classes(windows: Windows) -> NDArray[np.intp]:
    return np.digitize(windows.chance, CHANCE_BOUNDS)


@dataclass(frozen=True, eq=False)
class Families:
    likelihoods: Likelihoods
    types: Floats  # [type]: their chances
    shares: Floats  # [class of chance, share]: their chances; last, that CG alone is alike
    site_cases: Floats  # [class, case]: their chances at one site, where the copies are alike as regions
    listed: float = 1  # where copies differ, the share of the methylated ones that the reference has
    listed_if_whole: float = 1  # the same where the multireads look like copies that are all alike
    # The mean bases between draws.
    type_length: float = 1000
    relation_length: float = 3000
    share_length: float = 3000

    def emissions(self, windows: Windows) -> Singles:
        """[window, relation, type]."""
        values = np.empty((len(windows), lib.MS_FAMILY_RELATIONS, TYPES), np.float32)
        tables = *map(pointer, self._log_tables), self.likelihoods.silent_type
        check(lib.ms_family_log_emissions([windows.as_fields()], *tables, pointer(values)))
        lib.ms_family_blur(pointer(np.exp(values, out=values)), len(values))
        return values

    def posterior(self, windows: Windows, emissions: Singles) -> Singles:
        """Laid out as the emissions."""
        posterior = np.empty_like(emissions)
        self._decode(windows, emissions, posterior)
        return posterior

    def log_likelihood(self, windows: Windows, emissions: Singles) -> float:
        """But for a term that depends on the emissions alone."""
        return float(np.log(self._decode(windows, emissions, None)).sum(dtype=float))

    def weigh(self, windows: Windows, posterior: Singles, seen: Floats | None = None) -> Multireads:
        """The calls that count as a site's own unless it is silent, with the chance that it is silent as `chance`.

        The sites that have both kinds of reads add their evidence of `site_cases` to `seen`.
        """
        tables, count = self.likelihoods, len(windows.sites)
        model = [*map(pointer, (tables.weights, tables.own, tables.silent, tables.family, singles(self.site_cases)))]
        weighed = Multireads(np.zeros(count, np.uint32), np.zeros(count, np.uint32), np.zeros(count, np.float32))
        outputs = replace(windows.sites, multireads=weighed).as_struct(), ffi.NULL if seen is None else pointer(seen)
        check(lib.ms_family_weigh([windows.as_fields()], pointer(posterior), [model], *outputs))
        return weighed

    def unique_weights(self, windows: Windows) -> Singles:
        """[window, class]: the more often the sample's copies are alike, the less a site needs its own call."""
        alike = np.tile(self.shares[:, -2:-1] * self.listed_if_whole, len(CLASS_NAMES))
        alike[:, CG] += self.shares[:, -1]
        weights = alike * _UNIQUE_WEIGHT_IF_ALIKE + (1 - alike) * _UNIQUE_WEIGHT_IF_NOT
        return singles(weights[chance_classes(windows)] * (1 - windows.chance[:, None]))

    def _decode(self, windows: Windows, emissions: Singles, posterior: Singles | None) -> Singles:
        classes = chance_classes(windows)
        relation_lengths = np.minimum(self.relation_length, _LONGEST_RELATIONS[classes])
        lengths = self.type_length, relation_lengths, self.share_length
        lasts = (singles(np.exp(-windows.gaps / length)) for length in lengths)
        arrays = emissions, singles(self.types), self._relations[classes], *lasts
        chain, scales = [len(windows), *map(pointer, arrays)], np.empty(len(windows), np.float32)
        lib.ms_family_decode([chain], ffi.NULL if posterior is None else pointer(posterior), pointer(scales))
        return scales

    @cached_property
    def _relations(self) -> Singles:
        """[class of chance, relation]."""
        methylated = METHYLATED_BY_SHARE * np.where(SHARES < 1, self.listed, self.listed_if_whole)
        by_share, in_cg_alone = self.shares[:, :-1], self.shares[:, -1:]
        halves = in_cg_alone * [1 - self.listed / 2, self.listed / 2]
        return singles(np.hstack([by_share * (1 - methylated), by_share * methylated, halves]))

    @cached_property
    def _log_tables(self) -> tuple[Singles, Singles]:
        own, family = self.likelihoods.own_by_type, self.likelihoods.family_by_type.copy()
        site_shares = self.site_cases.reshape(-1, 2, len(SHARES)).sum(axis=1)
        family[:, :, -1] = np.einsum("cnst,cs->cnt", family, site_shares)
        return singles(np.log(own) * _EVIDENCE_WEIGHT), singles(np.log(family) * _EVIDENCE_WEIGHT[..., None])
