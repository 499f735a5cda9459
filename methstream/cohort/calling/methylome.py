"""One sample's calls in a fitted cohort."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from methstream.cohort.calling.borrowing import borrow
from methstream.cohort.calling.cohort import Cohort
from methstream.cohort.calling.network import Network
from methstream.cohort.calling.outcome import SampleOutcome
from methstream.contexts import METHYLATED, UNMETHYLATED
from methstream.hmm import passes
from methstream.hmm.chains import evenly_spread
from methstream.hmm.model import Chain, Decoded, Floats
from methstream.impute.multireads.calling import using_multireads
from methstream.impute.off_target import doubt_off_target
from methstream.impute.regional.gaps import Coverage, doubts_by_site
from methstream.impute.regional.method import RegionalMethod
from methstream.runtime import Runtime
from methstream.sites import Calls, Sites

_SAMPLED_BLOCKS = 256  # from all over the genome, which show a sample's coverage and repeats to the job of any part
_MOST_BLOCKS_AHEAD = 2  # the evidence of each takes over 10 MB

_Alone = tuple[int, tuple[Sites, Decoded]]  # a block's number, its calls without the cohort, and their posterior


def methylome(
    cohort: Cohort, networks: dict[int, Network], sample: int, outcome: SampleOutcome, runtime: Runtime
) -> Iterator[Sites]:
    """In the stretches that the cohort's pool holds."""
    outcome.is_called = True
    if not cohort.pool.stretches:
        return
    model, panel = cohort.model(sample), cohort.panel
    genome = panel.chain(sample, evenly_spread(_SAMPLED_BLOCKS, len(panel.blocks)))
    coverage = Coverage.of(genome)
    method = RegionalMethod(model, coverage_of=lambda _stretch: coverage)
    # The others' reads do not lift the doubt off target, since only the targets show how like them the sample is.
    gap_on_target = method.gap_on_target(genome)

    def called(job: _Alone) -> tuple[Sites, Floats]:
        block, (sites, decoded) = job
        assert sites.calls
        calls, variances = np.array([sites.calls.level, sites.calls.posterior_meth]), np.zeros(2)
        if not networks:
            return sites, variances
        multireads = sites.multireads.total.astype(np.float32) if sites.multireads else np.zeros(len(sites), np.float32)
        for part in cohort.blocks(sample, model, block, decoded):
            if network := networks.get(part.context_class):
                alone = calls.take(part.rows, axis=1)
                chances = network.chances(part.evidence)
                borrowed = borrow(part, chances, alone, multireads[part.rows], model.non_conversion)
                calls[:, part.rows] = borrowed.calls
                variances += borrowed.variances
        level, methylated = calls.clip(0, 1)
        # The others' reads cannot show that this sample has the DNA of a long gap.
        doubts = doubts_by_site(coverage.long_gaps(sites), len(sites), model.allowances)
        own = sites.calls.posterior_meth
        methylated = methylated.clip(np.minimum(doubts, own), np.maximum(1 - doubts, own))
        status = np.where(methylated > 0.5, np.uint8(METHYLATED), np.uint8(UNMETHYLATED))
        surest = np.maximum(methylated, 1 - methylated)
        return replace(sites, calls=Calls(surest, methylated, 1 - methylated, status, level)), variances

    # The calls alone are the lesser work, and on threads each of their stages would hold blocks of its own.
    blocks_alone = _alone(cohort, sample, method, genome, outcome, replace(runtime, threads=1))
    for sites, variances in runtime.map(called, blocks_alone, _MOST_BLOCKS_AHEAD):
        if gap_on_target:
            outcome.alone.off_target += doubt_off_target(sites, gap_on_target)
        outcome.variance_alone += float(variances[0])
        outcome.variance += float(variances[1])
        outcome.alone.methylated += int(np.count_nonzero(sites.columns()["status"] == METHYLATED))
        yield sites
    outcome.alone.warn_of_off_target()


def _alone(
    cohort: Cohort, sample: int, method: RegionalMethod, genome: Chain, outcome: SampleOutcome, runtime: Runtime
) -> Iterator[_Alone]:
    has_multireads = len(genome) and genome.read(0, 1).sites.multireads
    caller = using_multireads(method, genome, outcome.alone, runtime) if has_multireads else method
    for stretch in cohort.pool.stretches:
        if len(chain := cohort.panel.chain(sample, stretch.with_margins)):
            decodings = passes.decode(method.model, chain, runtime, lambda decoded: decoded, [])
            yield from stretch.without_margins(chain, zip(caller.call(chain, runtime, []), decodings, strict=True))
