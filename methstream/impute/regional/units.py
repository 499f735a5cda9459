"""The keys of c/impute/regional.h: a unit is a lone cytosine or both strands of a CG or CWG."""

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CG, CHG, CHH
from methstream.core import check, lib, pointer
from methstream.hmm.model import Chain, ChainBlock, Keys
from methstream.impute.groups import GROUPS, MAX_GROUPS

_CG_NAMES = ("CG within 8", "CG within 20", "CG within 60", "CG alone")
_CHH_NAMES = ("CAA", "CTA", "other CHH", "CAT", "CTT", "CAC", "CTC", "CCA")
CONTEXT_NAMES = (*_CG_NAMES, "CCG", "CWG", *_CHH_NAMES)
CLASS_OF = np.repeat([CG, CHG, CHH], [len(_CG_NAMES), 2, len(_CHH_NAMES)])
RESTART_BIN: int = lib.MS_REGIONAL_GAP_BINS - 1
NO_GAP = -1  # in place of a gap, where the chain restarts from the types' shares

_bins = np.arange(RESTART_BIN)
_widths = 2 ** np.maximum(_bins // 4 - 1, 0)
GAP_OF_BIN = np.where(_bins < 4, _bins, (4 + _bins % 4) * _widths + (_widths - 1) / 2)


def site_keys(block: ChainBlock) -> tuple[Keys, Keys]:
    sites, before = block.sites, block.before
    rows, entries = np.empty(len(sites), np.uint64), np.empty(len(sites), np.uint64)
    continues = len(sites) and sites.contig[0] == before.contig
    first_gap = sites.position[0] - before.position if continues else NO_GAP
    check(lib.ms_regional_keys(sites.as_struct(), first_gap, pointer(rows), pointer(entries)))
    return rows, entries


def has_trinucleotides(chain: Chain) -> bool | None:
    """Whether most CHG and CHH sites of the first block come with their three bases. None if it has no such site."""
    if not len(chain):
        return None
    sites = chain.read(0).sites
    groups = GROUPS["six"].of(sites)[sites.context_class != CG]
    return bool(np.mean(groups != MAX_GROUPS) > 0.5) if len(groups) else None


def gap_bins(gaps: NDArray[np.int64]) -> Keys:
    entries = np.empty(len(gaps), np.uint64)
    lib.ms_regional_gap_bins(pointer(gaps), len(gaps), pointer(entries))
    return entries


def covered_units(block: ChainBlock, contig_span: int) -> tuple[Keys, NDArray[np.int64], NDArray[np.uint16]]:
    """The fields of ms_regional_units, for the units that have reads."""
    rows = site_keys(block)[0]
    keys, positions, depths = np.empty_like(rows), np.empty(len(rows), np.int64), np.empty(len(rows), np.uint16)
    units = [pointer(keys), pointer(positions), pointer(depths)]
    count = lib.ms_regional_covered_units(block.sites.as_struct(), pointer(rows), contig_span, [units])
    return keys[:count].copy(), positions[:count].copy(), depths[:count].copy()


def _fields(row_keys: Keys) -> NDArray[np.uint8]:
    return row_keys.astype("<u8", copy=False).view(np.uint8).reshape(-1, 8)


def unpack(row_keys: Keys) -> tuple[NDArray[np.uint8], NDArray[np.int64], NDArray[np.int64]]:
    """Each unit's context, and its methylated reads and all reads as [unit, strand]."""
    fields = _fields(row_keys)
    methylated = fields[:, [lib.MS_REGIONAL_PLUS_METHYLATED, lib.MS_REGIONAL_MINUS_METHYLATED]]
    total = fields[:, [lib.MS_REGIONAL_PLUS_TOTAL, lib.MS_REGIONAL_MINUS_TOTAL]]
    return fields[:, lib.MS_REGIONAL_CONTEXT], methylated.astype(np.int64), total.astype(np.int64)
