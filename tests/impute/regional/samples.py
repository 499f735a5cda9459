"""Count tables with a known truth."""

from dataclasses import replace

import numpy as np

from methstream.contexts import MINUS
from methstream.simulate import CLEAN, Design, Simulation
from methstream.sites import Sites


def simulated(profile, length=200_000, **design):
    simulation = Simulation(Design(contigs=(length,), profile=profile, repeat_share=0.2, **CLEAN | design))
    return Sites.join(list(simulation.counts())), Sites.join(list(simulation.truth())).calls.level


def cytosines(length=200_000):
    return simulated("unmethylated", length, depth=0)[0]


def sequenced(sites, levels, depth, non_conversion=0.01, seed=1):
    random = np.random.default_rng(seed)
    total = random.poisson(depth, len(sites))
    methylated = random.binomial(total, non_conversion + (1 - non_conversion) * levels)
    return replace(sites, methylated=methylated.astype(np.uint32), total=total.astype(np.uint32))


def in_regions(sites, share, length=100, *, by_strand=False, seed=2):
    """Marks runs of about `length` sites, which make up about `share` of all."""
    random = np.random.default_rng(seed)
    runs = np.cumsum(random.random((2, len(sites))) < 1 / length, axis=1)
    plus, minus = np.take_along_axis(random.random((2, runs.max() + 1)) < share, runs, axis=1)
    return np.where(sites.strand == MINUS, minus, plus) if by_strand else plus


def in_molecules(sites, levels, depth, unconverted, non_conversion=0.004, seed=1):
    """Reads of 100 bases at this depth on each strand, of which a share show C at all their sites, but for errors."""
    random = np.random.default_rng(seed)
    starts = random.integers(-100, sites.position.max(), (2, int(sites.position.max() * depth / 100)))
    failed = int(unconverted * starts.shape[1])

    def covering(starts):
        own = [np.searchsorted(np.sort(row), [sites.position, sites.position - 100], "right") for row in starts]
        up_to, before = np.where(sites.strand == MINUS, own[1], own[0])
        return up_to - before

    odd, usual = covering(starts[:, :failed]), covering(starts[:, failed:])
    methylated = random.binomial(odd, 0.997) + random.binomial(usual, non_conversion + (1 - non_conversion) * levels)
    return replace(sites, methylated=methylated.astype(np.uint32), total=(odd + usual).astype(np.uint32))
