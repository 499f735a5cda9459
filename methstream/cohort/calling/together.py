"""Tables in, methylomes out: fit each sample, the pool and the networks, and then call one sample after another."""

from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import cast

import numpy as np

from methstream.cohort.calling.borrowing import borrow
from methstream.cohort.calling.cohort import Cohort, without_caches
from methstream.cohort.calling.kinship import find_relatives
from methstream.cohort.calling.network import Network
from methstream.cohort.calling.outcome import CohortOutcome, SampleOutcome
from methstream.cohort.calling.panel import MAX_SAMPLES, Panel
from methstream.cohort.calling.pool import Pool
from methstream.cohort.calling.training import fit_networks
from methstream.cohort.calling.units import CLASSES
from methstream.contexts import METHYLATED, UNMETHYLATED
from methstream.errors import DataError, UsageError
from methstream.hmm import passes
from methstream.hmm.model import Chain, Decoded, Floats
from methstream.impute.imputation import called_blocks
from methstream.impute.method import WHOLE_CHAIN
from methstream.impute.multireads.calling import using_multireads
from methstream.impute.options import DEFAULT_METHOD, ImputeOptions
from methstream.impute.outcome import Outcome
from methstream.impute.regional.method import RegionalMethod
from methstream.impute.regional.model import RegionalModel
from methstream.options import flag
from methstream.runtime import Runtime
from methstream.sites import Calls, Sites
from methstream.tables.analysis import TableFile, label_of

_SUITED_OPTIONS = ("tolerance", "max_iter", "fit_on", "control")


def impute_cohort(
    tables: Mapping[str, Iterable[Sites]], options: ImputeOptions, runtime: Runtime, outcome: CohortOutcome
) -> Generator[tuple[str, Iterator[Sites]], None, None]:
    """Each sample's name and methylome, in the order of the names. All tables are read before the first comes out."""
    check_cohort(len(tables), options)
    names = sorted(tables)
    labels = [label_of(tables[name]) if isinstance(tables[name], TableFile) else name for name in names]
    outcome.samples = {name: SampleOutcome() for name in names}
    with ExitStack() as stack:
        panel = stack.enter_context(closing(Panel([tables[name] for name in names], runtime)))
        outcome.join = panel.summary
        models = []
        with runtime.progress("fitting", len(names), "sample") as advance:
            for number, name in enumerate(names):
                alone = outcome.samples[name].alone
                models.append(_fit(panel.chain(number), options, runtime, alone, labels[number]))
                advance(1)
        pooled_model = _fit(panel.pool, options, runtime, Outcome(), "the cohort") if len(names) > 1 else models[0]
        pool = Pool(panel, pooled_model, [model.non_conversion for model in models], runtime)
        stack.callback(pool.close)
        shared = [code for code in CLASSES if sum(code in model.classes for model in models) > 1]
        cohort = Cohort(pool, models, {code: find_relatives(pool, code) for code in shared})
        networks = fit_networks(cohort, runtime)
        with runtime.progress("calling", len(names), "sample") as advance:
            for number, name in enumerate(names):
                nearest = cohort.nearest(number)
                outcome.samples[name].relatives = [(names[other], distance) for other, distance in nearest]
                outcome.samples[name].sharing_reads = [names[other] for other in cohort.sharing_reads(number)]
                yield name, _methylome(cohort, networks, number, outcome.samples[name], runtime)
                advance(1)


def check_cohort(samples: int, options: ImputeOptions) -> None:
    if not samples:
        raise UsageError("a cohort needs one or more tables")
    if samples > MAX_SAMPLES:
        raise DataError(f"{samples:,} tables are more than the {MAX_SAMPLES:,} of one cohort; call them in groups")
    for name in options.changed():
        if name not in _SUITED_OPTIONS and (name, options.method) != ("method", DEFAULT_METHOD):
            cause = "each sample of a cohort gets its own fit of the default model, by cytosine"
            raise UsageError(f"{cause}, so leave out {flag(options, name)}")


def _fit(chain: Chain, options: ImputeOptions, runtime: Runtime, outcome: Outcome, label: str) -> RegionalModel:
    """The model that hmmimpute would fit to these sites alone."""
    unique = (replace(chain.read(index).sites, multireads=None) for index in range(len(chain)))
    with closing(called_blocks(unique, options, runtime, outcome, label, by="status")) as blocks:
        next(blocks)
    model = cast(RegionalModel, outcome.fits[WHOLE_CHAIN].model)
    outcome.fits, outcome.block_log_likelihoods, outcome.methylated = {}, [], 0
    return without_caches(model)


def _methylome(
    cohort: Cohort, networks: dict[int, Network], sample: int, outcome: SampleOutcome, runtime: Runtime
) -> Iterator[Sites]:
    model, chain = cohort.model(sample), cohort.panel.chain(sample)
    method = RegionalMethod(model)
    caller = using_multireads(method, chain, outcome.alone, runtime) if chain.read(0, 1).sites.multireads else method

    def called(job: tuple[int, Sites, Decoded]) -> tuple[Sites, Floats]:
        block, sites, decoded = job
        assert sites.calls
        calls, variances = np.array([sites.calls.level, sites.calls.posterior_meth]), np.zeros(2)
        if not networks:
            return sites, variances
        for part in cohort.blocks(sample, model, block, decoded):
            if network := networks.get(part.context_class):
                alone = calls.take(part.rows, axis=1)
                borrowed = borrow(part, network.chances(part.evidence), alone, model.non_conversion)
                calls[:, part.rows] = borrowed.calls
                variances += borrowed.variances
        level, methylated = calls.clip(0, 1)
        status = np.where(methylated > 0.5, np.uint8(METHYLATED), np.uint8(UNMETHYLATED))
        surest = np.maximum(methylated, 1 - methylated)
        return replace(sites, calls=Calls(surest, methylated, 1 - methylated, status, level)), variances

    calls_alone = caller.call(chain, runtime, [])
    decodings = passes.decode(model, chain, runtime, lambda decoded: decoded, [])
    for sites, variances in runtime.map(called, zip(chain.sources, calls_alone, decodings, strict=True)):
        outcome.variance_alone += float(variances[0])
        outcome.variance += float(variances[1])
        outcome.reads += int(sites.total.sum())
        outcome.alone.methylated += int(np.count_nonzero(sites.columns()["status"] == METHYLATED))
        yield sites
