"""METHimpute's baseline: a binomial test at each informative site, and a vote of its neighbours at the rest."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc, digamma

from methstream.contexts import CLASS_NAMES, METHYLATED, UNDEFINED, UNMETHYLATED
from methstream.hmm.chains import contexts_with_reads, reads_by_class
from methstream.hmm.model import Chain, Floats, Keys
from methstream.impute.joint import JointMethod
from methstream.impute.method import FitInput, Fits, Method
from methstream.impute.options import ImputeOptions
from methstream.impute.regional.method import RegionalMethod
from methstream.runtime import Runtime
from methstream.sites import Calls, Sites

# These three are those of Taudt et al. 2018.
FEWEST_READS = 3
FALSE_DISCOVERY_RATE = 0.05
NEIGHBOURHOOD = 200  # bases to either side
_LEAST_NON_CONVERSION = 1e-9  # at 0, the test would have no error to measure against
_LEAST_JOINT_CONVERSION = 0.97  # in a mammal, its Unmethylated state takes in the partly methylated CG


@dataclass(frozen=True)
class BinomialMethod(Method):
    conversion_rate: float
    reach: int  # of the vote, in bases or bins

    @classmethod
    def fit(cls, data: FitInput, options: ImputeOptions, runtime: Runtime) -> tuple[Self, Fits]:
        rate = options.conversion_rate or data.control_conversion_rate or _estimated_conversion(data, options, runtime)
        return cls(rate, NEIGHBOURHOOD // options.bin_size_to_fit), {}

    def conversion_rates(self) -> tuple[float, None]:
        return self.conversion_rate, None

    def call(self, chain: Chain, runtime: Runtime, log_likelihoods: list[float]) -> Iterator[Sites]:
        significant = _significant(chain, max(1 - self.conversion_rate, _LEAST_NON_CONVERSION), runtime)
        methylated, total = reads_by_class(chain, runtime)
        background = methylated / np.where(total, total, np.nan)

        def called(index: int) -> Sites:
            sites = chain.read(index).sites
            before = _margin(chain, range(index - 1, -1, -1), sites, 0, self.reach)
            after = _margin(chain, range(index + 1, len(chain)), sites, -1, self.reach)
            widened, skipped = Sites.join([*reversed(before), sites, *after]), sum(map(len, before))
            calls = _calls(widened, significant, background, self.reach)
            return replace(widened, calls=calls)[skipped : skipped + len(sites)]

        return runtime.map(called, range(len(chain)))


def _estimated_conversion(data: FitInput, options: ImputeOptions, runtime: Runtime) -> float:
    """That of the joint model in the first context that has reads, or if that is too low to trust, the regional's."""
    joint = JointMethod.fit(data, options, runtime)[0].model
    rate = joint.conversion or 1 - float(joint.rates[CLASS_NAMES.index(contexts_with_reads(data.chain, runtime)[0]), 0])
    if rate >= _LEAST_JOINT_CONVERSION:
        return rate
    regional = RegionalMethod.fit(data, ImputeOptions(), runtime)[0].model
    return max(rate, regional.conversion or 1 - regional.non_conversion)


def upper_tails(methylated: NDArray[Any], total: NDArray[Any], rate: float | Floats) -> Floats:
    """P(X >= methylated) for X ~ Binomial(total, rate)."""
    return np.where(methylated > 0, betainc(np.maximum(methylated, 1), total - methylated + 1, rate), 1)


def _count_keys(sites: Sites) -> Keys:
    return sites.total.astype(np.uint64) << np.uint64(32) | sites.methylated


def _significant(chain: Chain, rate: float, runtime: Runtime) -> Keys:
    """The pairs of counts that pass Benjamini and Yekutieli's procedure."""

    def histogram(index: int) -> dict[int, int]:
        sites = chain.read(index).sites
        keys, counts = np.unique(_count_keys(sites)[sites.total >= FEWEST_READS], return_counts=True)
        return dict(zip(keys.tolist(), counts.tolist(), strict=True))

    seen: Counter[int] = Counter()
    for part in runtime.map(histogram, range(len(chain))):
        seen.update(part)
    keys, counts = np.fromiter(seen, np.uint64), np.fromiter(seen.values(), np.int64)
    tails = upper_tails(keys & np.uint64(0xFFFFFFFF), keys >> np.uint64(32), rate)
    order, tests = np.argsort(tails), max(int(counts.sum()), 1)
    harmonic_number = digamma(tests + 1) + np.euler_gamma
    passing = tails[order] * tests * harmonic_number <= FALSE_DISCOVERY_RATE * np.cumsum(counts[order])
    return keys[tails <= tails[order][passing].max(initial=-1)]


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
    # Positions on one axis, with the contigs out of each other's reach.
    gaps = np.minimum(np.diff(sites.position, prepend=0), reach + 1)
    gaps[sites.contig_runs()[:-1]] = reach + 1
    positions = np.cumsum(gaps)

    # A tested site is its own only voter. The rest add the tested sites around them to their own reads.
    sums = np.array([tested, passed, sites.total, sites.methylated], np.float64)
    classes = sites.context_class
    for context_class in range(len(CLASS_NAMES)):
        voters = np.flatnonzero(tested & (classes == context_class))
        rest = np.flatnonzero(~tested & (classes == context_class))
        first = np.searchsorted(positions[voters], positions[rest] - reach)
        last = np.searchsorted(positions[voters], positions[rest] + reach, side="right")
        for column in sums:
            running = np.append(0, np.cumsum(column[voters]))
            column[rest] += running[last] - running[first]
    votes, methylated_votes, total, methylated = sums

    share = (methylated_votes / np.where(votes, votes, np.nan)).astype(np.float32)
    status = np.where(votes, np.where(share > 0.5, METHYLATED, UNMETHYLATED), UNDEFINED).astype(np.uint8)
    level = np.where(total, methylated / np.maximum(total, 1), background[classes]).astype(np.float32)
    return Calls(np.maximum(share, 1 - share), share, 1 - share, status, level)
