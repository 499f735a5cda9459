"""How far apart the samples are, from a fixed number of sites, and whose reads tell each the most."""

from dataclasses import dataclass

import numpy as np

from methstream.cohort.calling.pool import Pool
from methstream.cohort.calling.shared_reads import find_shared_reads
from methstream.cohort.calling.units import Indexes, Singles
from methstream.hmm.chains import evenly_spread
from methstream.hmm.model import Floats

_NEAREST = 3  # that are reported
_MOST_RELATIVES = 12  # whose reads a sample sees one by one; it sees the rest as a sum
_SAMPLED_SITES = 1 << 20  # of all contexts
_SAMPLED_CELLS = 1 << 27  # all pairs of samples are compared, so many samples get fewer sites
_FEWEST_SHARED = 20  # in units at full weight; two samples with fewer have no distance
_HALF_WEIGHT_READS = 2
_LEAST_VARIANCE = 1e-4
_CELLS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Relatives:
    """Of one sample in one context."""

    samples: Indexes
    weights: Singles  # 1 for the nearest
    traits: Singles  # what sets this sample apart, for the network
    nearest: Indexes  # by distance alone, of those whose distance is known
    nearest_distances: Singles  # the mean squared difference in level, without the noise of reads
    sharing_reads: Indexes  # those that hold its reads, or whose reads it holds


def find_relatives(pool: Pool, context_class: int) -> list[Relatives]:
    """For each sample. There are two samples or more."""
    distances, depths, levels, noises = _distances(pool, context_class)
    noise = max(float(np.average(noises, weights=depths + 1e-9)), _LEAST_VARIANCE)
    shares_reads = find_shared_reads(pool.panel, context_class)
    found = []
    for sample, row in enumerate(distances):
        others = np.delete(np.arange(len(row)), sample)
        known = others[~np.isnan(row[others])]
        # Distances below a tenth of the noise of one read are alike, for all that shallow reads can tell.
        apart = np.nan_to_num(row[others], nan=1).clip(min=0) + noise / 10
        weights = (apart.min() / apart) ** 2
        worth = weights * depths[others] / (1 + depths[others] * apart / noise)
        chosen = np.argsort(-worth, kind="stable")[:_MOST_RELATIVES]
        shares = (depths[others] + 1e-9) / (depths[others] + 1e-9).sum()
        traits = [
            np.log(apart[chosen].min() / noise),
            np.log(shares @ apart / noise),
            np.log((levels[sample] + 0.01) / (shares @ levels[others] + 0.01)),
        ]
        nearest = known[np.argsort(row[known], kind="stable")[:_NEAREST]]
        samples, weights = others[chosen], (weights[chosen] / weights[chosen].max()).astype(np.float32)
        sharing = np.flatnonzero(shares_reads[sample])
        found.append(Relatives(samples, weights, np.array(traits, np.float32), nearest, row[nearest], sharing))
    return found


def _distances(pool: Pool, context_class: int) -> tuple[Singles, Floats, Floats, Floats]:
    """[sample, sample], and each sample's mean reads at a unit, mean level, and variance of one read."""
    size, blocks = pool.panel.size, len(pool.panel.blocks)
    sampled_sites = min(_SAMPLED_SITES, _SAMPLED_CELLS // size)
    count = max(blocks * sampled_sites // pool.panel.site_count, 1)
    shared, squares, inverse_depths = np.zeros((3, size, size), np.float32)
    sums, units = np.zeros((5, size)), 0
    for block in evenly_spread(count, blocks):
        counts = pool.panel.unit_counts(range(size), block, context_class)
        step = _CELLS_AT_ONCE // size
        for start in range(0, counts.shape[2], step):
            methylated, total = counts[:, :, start : start + step].astype(np.float32)
            inverse, weight = 1 / np.maximum(total, 1), total / (total + _HALF_WEIGHT_READS)
            level = methylated * inverse
            # Two reads of one unit differ by noise alone.
            repeated = weight * (total > 1)
            noise = repeated * level * (1 - level) * total / np.maximum(total - 1, 1)
            level -= (1 - level) * pool.failure_odds[:, None]
            weighed = weight * level
            shared += weight @ weight.T
            squares += (weighed * level) @ weight.T - weighed @ weighed.T
            inverse_depths += (weight * inverse) @ weight.T
            sums += [each.sum(axis=1) for each in (np.minimum(total, 100), weighed, weight, noise, repeated)]
            units += total.shape[1]
    reads, weighed, weight, noise, repeated = sums
    # A sample with few units of two reads takes the cohort's noise.
    noises = (noise + _FEWEST_SHARED * noise.sum() / max(repeated.sum(), 1)) / (repeated + _FEWEST_SHARED)
    squares -= inverse_depths * (noises * (1 + pool.failure_odds) ** 2)[:, None].astype(np.float32)
    distances = (squares + squares.T) / np.where(shared >= _FEWEST_SHARED, shared, np.float32("nan"))
    return distances, reads / max(units, 1), (weighed / np.maximum(weight, 1)).clip(min=0), noises
