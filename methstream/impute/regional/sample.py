"""The units that the fit sees: those with reads, evenly spread over the chain, and held in memory."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from methstream.hmm.kernel import Steps, intern
from methstream.hmm.model import START, Chain, Keys
from methstream.impute.regional.units import depth_of, gap_bins, has_reads, site_keys
from methstream.runtime import Runtime

Places = NDArray[np.int64]  # contig and position in one number
Depths = NDArray[np.uint16]

SAMPLE_SITES = 1 << 20  # with reads; the model has about a thousand free parameters
SHARD_UNITS = 1 << 16
_STRETCHES = 256
_RUN_UNITS = 4096
# EM would fill a longer gap with what it already believes, and so learn slowly.
_LONGEST_GAP = 8192
# A unit that is deep, and many times deeper than the median, is of an organelle or a collapsed repeat.
_PILE_UP_DEPTH, _PILE_UP_RATIO = 100, 16
_CONTIG_SPAN = 1 << 40


@dataclass(frozen=True)
class Shard:
    """A part of the sample that is itself spread over the whole chain."""

    row_keys: Keys
    entry_keys: Keys
    steps: Steps


def draw_sample(chain: Chain, runtime: Runtime) -> list[Shard]:
    keys, places = _without_pile_ups(*_units(chain, runtime))
    shard_count = math.ceil(len(keys) / SHARD_UNITS)
    runs = [slice(start, start + _RUN_UNITS) for start in range(0, len(keys), _RUN_UNITS)]

    def shard(number: int) -> Shard:
        own_runs = runs[number::shard_count]
        gaps = np.diff(np.concatenate([places[run] for run in own_runs]), prepend=-_CONTIG_SPAN)
        gaps[gaps > _LONGEST_GAP] = START
        row_keys, rows = intern(np.concatenate([keys[run] for run in own_runs]))
        entry_keys, entries = intern(gap_bins(gaps))
        return Shard(row_keys, entry_keys, Steps(rows, entries))

    return list(runtime.map(shard, range(shard_count)))


def _without_pile_ups(keys: Keys, places: Places, depths: Depths) -> tuple[Keys, Places]:
    median = int(np.sort(depths, kind="stable")[len(depths) // 2])  # a radix sort, for 16 bits
    kept = depths <= max(_PILE_UP_RATIO * median, _PILE_UP_DEPTH)
    return (keys, places) if kept.all() else (keys[kept], places[kept])


def _units(chain: Chain, runtime: Runtime) -> tuple[Keys, Places, Depths]:
    """The units with reads in stretches that hold about SAMPLE_SITES such sites."""
    share = min(SAMPLE_SITES / chain.covered_count, 1)
    stretches = min(len(chain), max(_STRETCHES, math.ceil(share * len(chain))))
    most = None if share == 1 else math.ceil(share * chain.site_count / stretches)

    def read(stretch: int) -> tuple[Keys, Places, Depths]:
        block = chain.read((2 * stretch + 1) * len(chain) // (2 * stretches), most)
        keys = site_keys(block)[0]
        kept = np.flatnonzero(has_reads(keys))
        places = block.sites.contig[kept] * np.int64(_CONTIG_SPAN) + block.sites.position[kept]
        return keys[kept], places, depth_of(keys, block.sites.total)[kept]

    keys, places, depths = zip(*runtime.map(read, range(stretches)), strict=True)
    return np.concatenate(keys), np.concatenate(places), np.concatenate(depths)
