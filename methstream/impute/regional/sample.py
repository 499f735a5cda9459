"""The units that the fit sees: those with reads, evenly spread over the chain, and held in memory."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from methstream.hmm.chains import evenly_spread
from methstream.hmm.kernel import KeyedSteps
from methstream.hmm.model import Chain, Floats, Keys
from methstream.impute.regional.unconverted import chh_calls, unconverted_share, without_unconverted
from methstream.impute.regional.units import NO_GAP, covered_units, gap_bins
from methstream.runtime import Runtime
from methstream.sites import Sites

Positions = NDArray[np.int64]  # contig and position in one number
Depths = NDArray[np.uint16]

# With reads. The model has about a thousand free parameters, and its levels gain little from the second half.
_FEWEST_SAMPLE_SITES, _MOST_SAMPLE_SITES = 1 << 19, 1 << 20
_SITES_TO_A_SAMPLED_ONE = 16
_SHARD_UNITS = 1 << 16  # for one thread, and all that the first stage of the fit sees
_FEWEST_RUNS = 256  # so that no one part of the genome stands for all
_JOINED_SITES = 1 << 15  # shorter runs are joined, or threads would mostly wait for each other
_PILOT_SITES, _PILOT_RUNS = 1 << 18, 16
_STRETCH_BITS = 14  # stretches of 16 kb go to a shard whole: long enough that few units follow a restart
_GOLDEN_STEP = np.uint64(0x9E3779B97F4A7C15)  # of 2**64; any range of its multiples is evenly spread
# EM would fill a longer gap with what it already believes, and so learn slowly.
_LONGEST_GAP = 8192
# A unit that is deep, and many times deeper than the median, is of an organelle or a collapsed repeat.
_PILE_UP_DEPTH, _PILE_UP_RATIO = 100, 16
_CONTIG_SPAN = 1 << 40  # longer than any contig


class _Units(NamedTuple):
    keys: Keys
    positions: Positions
    depths: Depths
    windows: Floats  # their CHH calls


class Sample(NamedTuple):
    shards: list[KeyedSteps]  # each is itself spread over the whole chain
    unconverted_share: float  # of calls, those in the molecules that were left out


def sample_size(chain: Chain) -> int:
    return min(max(chain.site_count // _SITES_TO_A_SAMPLED_ONE, _FEWEST_SAMPLE_SITES), _MOST_SAMPLE_SITES)


def draw_sample(chain: Chain, sample_sites: int, molecule_prior: float, runtime: Runtime) -> Sample:
    keys, positions, windows = _without_pile_ups(_units(chain, sample_sites, molecule_prior, runtime))

    def shard(runs: list[slice]) -> KeyedSteps:
        gaps = np.diff(np.concatenate([positions[run] for run in runs]), prepend=-_CONTIG_SPAN)
        gaps[gaps > _LONGEST_GAP] = NO_GAP
        return KeyedSteps.of(np.concatenate([keys[run] for run in runs]), gap_bins(gaps))

    positions -= chain.read(0, 1).sites.position[0] - 1  # so that a shift of the whole table changes no call
    return Sample(list(runtime.map(shard, _dealt(positions))), unconverted_share(windows))


def _dealt(positions: Positions) -> list[list[slice]]:
    """The runs of units in each shard.

    The first shard decides which optimum the fit reaches. So stretches are ranked by their place alone, and it holds
    the same ones in a replicate or with a few more reads.
    """
    stretches = positions >> _STRETCH_BITS
    starts = np.flatnonzero(np.append(True, stretches[1:] != stretches[:-1]))
    ends = np.append(starts[1:], len(positions))
    contigs, numbers = np.divmod(stretches[starts], _CONTIG_SPAN >> _STRETCH_BITS)
    numbers += np.unique(contigs, return_inverse=True)[1]  # or the starts of all contigs would go together
    ranked = np.argsort(numbers.astype(np.uint64) * _GOLDEN_STEP, kind="stable")
    sizes = (ends - starts)[ranked]
    shard_of = (np.cumsum(sizes) - sizes) * math.ceil(len(positions) / _SHARD_UNITS) // len(positions)
    shards = np.split(ranked, np.flatnonzero(np.diff(shard_of)) + 1)
    return [[slice(starts[index], ends[index]) for index in np.sort(shard)] for shard in shards]


def pilot_share(chain: Chain, molecule_prior: float, runtime: Runtime) -> float:
    """A first measure of the share of unconverted molecules, on a few runs."""
    blocks = evenly_spread(_PILOT_RUNS, len(chain))

    def windows(index: int) -> Floats:
        run = chain.read(index, _PILOT_SITES // len(blocks))
        return chh_calls(run.sites, without_unconverted(run, molecule_prior).sites)

    return unconverted_share(np.concatenate(list(runtime.map(windows, blocks))))


def _without_pile_ups(runs: list[_Units]) -> tuple[Keys, Positions, Floats]:
    """The runs joined. This is the program's peak of memory, so nothing is copied twice."""
    by_depth = np.zeros(np.iinfo(np.uint16).max + 1, np.int64)
    for run in runs:
        counts = np.bincount(run.depths)
        by_depth[: len(counts)] += counts
    median = int(np.searchsorted(by_depth.cumsum(), by_depth.sum() // 2, side="right"))
    deepest = min(max(_PILE_UP_RATIO * median, _PILE_UP_DEPTH), len(by_depth) - 1)
    for index, run in enumerate(runs):
        if not (kept := run.depths <= deepest).all():
            runs[index] = run._replace(keys=run.keys[kept], positions=run.positions[kept])
    keys, positions, _, windows = zip(*runs, strict=True)
    return np.concatenate(keys), np.concatenate(positions), np.concatenate(windows)


def _units(chain: Chain, sample_sites: int, molecule_prior: float, runtime: Runtime) -> list[_Units]:
    """The units with reads in runs that hold about `sample_sites` such sites."""
    share = min(sample_sites / chain.covered_count, 1)
    runs = min(len(chain), max(_FEWEST_RUNS, math.ceil(share * len(chain))))
    most = None if share == 1 else math.ceil(share * chain.site_count / runs)

    def read(indexes: list[int]) -> _Units:
        whole, *others = (chain.read(index, most) for index in indexes)
        if others:
            whole = whole._replace(sites=Sites.join([run.sites for run in (whole, *others)]))
        block = without_unconverted(whole, molecule_prior)
        if not block.sites.total.any():  # the fit needs some reads
            block = whole
        return _Units(*covered_units(block, _CONTIG_SPAN), chh_calls(whole.sites, block.sites))

    blocks, together = evenly_spread(runs, len(chain)), max(_JOINED_SITES // most, 1) if most else 1
    return list(runtime.map(read, (blocks[first : first + together] for first in range(0, runs, together))))
