"""The paper's baseline: a binomial test at each informative site, and a vote of its neighbours at the rest."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CLASS_NAMES, METHYLATED, UNDEFINED, UNMETHYLATED
from methstream.hmm.chains import each_block, reads_by_class
from methstream.hmm.model import Chain, ChainBlock, Floats, Keys
from methstream.runtime import Runtime
from methstream.sites import Calls, Sites

FEWEST_READS = 3
FALSE_DISCOVERY_RATE = 0.05
NEIGHBOURHOOD = 200  # bases to either side


def binomial_calls(chain: Chain, non_conversion: float, reach: int, runtime: Runtime) -> Iterator[Sites]:
    significant = _significant(chain, non_conversion, runtime)
    methylated, total = reads_by_class(chain, runtime)
    background = methylated / np.where(total, total, np.nan)

    def called(index: int) -> Sites:
        sites = chain.read(index).sites
        before = _margin(chain, range(index - 1, -1, -1), sites, 0, reach)
        after = _margin(chain, range(index + 1, len(chain)), sites, -1, reach)
        widened, skipped = Sites.join([*reversed(before), sites, *after]), sum(map(len, before))
        calls = _calls(widened, significant, background, reach)
        return replace(widened, calls=calls)[skipped : skipped + len(sites)]

    return runtime.map(called, range(len(chain)))


def upper_tails(methylated: NDArray[Any], total: NDArray[Any], rate: float) -> Floats:
    """P(X >= methylated) for X ~ Binomial(total, rate). At or below the mean it is over a half, and is given as 1."""
    tails, above = np.ones(len(total)), methylated > total * rate
    count, total = methylated[above].astype(np.float64), total[above].astype(np.float64)
    log_factorial = np.vectorize(lambda value: math.lgamma(value + 1), [np.float64])
    ways = log_factorial(total) - log_factorial(count) - log_factorial(total - count)
    term = np.exp(ways + count * math.log(rate) + (total - count) * math.log1p(-rate))
    sums, rising = term.copy(), np.arange(len(term))
    while len(rising := rising[term[rising] > 1e-15 * sums[rising]]):
        term[rising] *= (total[rising] - count[rising]) / (count[rising] + 1) * rate / (1 - rate)
        count[rising] += 1
        sums[rising] += term[rising]
    tails[above] = sums
    return tails


def _count_keys(sites: Sites) -> Keys:
    return sites.total.astype(np.uint64) << np.uint64(32) | sites.methylated


def _significant(chain: Chain, rate: float, runtime: Runtime) -> Keys:
    """The pairs of counts that pass Benjamini and Yekutieli's procedure."""

    def histogram(block: ChainBlock) -> dict[int, int]:
        keys, counts = np.unique(_count_keys(block.sites)[block.sites.total >= FEWEST_READS], return_counts=True)
        return dict(zip(keys.tolist(), counts.tolist(), strict=True))

    seen: Counter[int] = Counter()
    for part in each_block(histogram, chain, runtime):
        seen.update(part)
    keys, counts = np.fromiter(seen, np.uint64), np.fromiter(seen.values(), np.int64)
    tails = upper_tails(keys & np.uint64(0xFFFFFFFF), keys >> np.uint64(32), rate)
    order, tests = np.argsort(tails), max(int(counts.sum()), 1)
    passing = tails[order] * tests * _harmonic(tests) <= FALSE_DISCOVERY_RATE * np.cumsum(counts[order])
    return keys[tails <= tails[order][passing].max(initial=-1)]


def _harmonic(count: int) -> float:
    """Summed for the first terms, and integrated for the rest."""
    exact = min(count, 10_000)
    return float((1 / np.arange(1, exact + 1)).sum()) + math.log((count + 0.5) / (exact + 0.5))


def _margin(chain: Chain, indexes: range, sites: Sites, edge: int, reach: int) -> list[Sites]:
    """The sites within reach of sites[edge], from these blocks in turn."""
    parts = []
    for index in indexes:
        other = chain.read(index).sites
        near = (other.contig == sites.contig[edge]) & (abs(other.position - sites.position[edge]) <= reach)
        parts.append(other[np.flatnonzero(near)])
        if not near.all():
            break
    return parts


def _calls(sites: Sites, significant: Keys, background: Floats, reach: int) -> Calls:
    tested = sites.total >= FEWEST_READS
    passed = np.zeros(len(sites), np.bool_)
    candidates = np.flatnonzero(tested & (sites.methylated > 0))
    passed[candidates] = np.isin(_count_keys(sites)[candidates], significant)
    # Places along one line, with the contigs out of each other's reach.
    gaps = ChainBlock(sites).gaps()
    places = np.cumsum(np.where((gaps < 0) | (gaps > reach), reach + 1, gaps))

    # A tested site is its own only voter. The rest add the tested sites around them to their own reads.
    sums = np.array([tested, passed, sites.total, sites.methylated], np.float64)
    classes = sites.context_class
    for context_class in range(len(CLASS_NAMES)):
        voters, rest = (np.flatnonzero(which & (classes == context_class)) for which in (tested, ~tested))
        first, last = (np.searchsorted(places[voters], places[rest] + end) for end in (-reach, reach + 1))
        for column in sums:
            running = np.append(0, np.cumsum(column[voters]))
            column[rest] += running[last] - running[first]
    votes, ayes, total, methylated = sums

    share = (ayes / np.where(votes, votes, np.nan)).astype(np.float32)
    status = np.where(votes, np.where(share > 0.5, METHYLATED, UNMETHYLATED), UNDEFINED).astype(np.uint8)
    level = np.where(total, methylated / np.maximum(total, 1), background[classes]).astype(np.float32)
    return Calls(np.maximum(share, 1 - share), share, 1 - share, status, level)
