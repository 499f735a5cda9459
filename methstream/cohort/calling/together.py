"""Tables in, methylomes out: fit each sample, the pool and the networks, and then call one sample after another."""

from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import cast

from methstream.cohort.calling.cohort import Cohort
from methstream.cohort.calling.kinship import find_relatives
from methstream.cohort.calling.methylome import methylome
from methstream.cohort.calling.network import Network
from methstream.cohort.calling.outcome import CohortOutcome, SampleOutcome
from methstream.cohort.calling.panel import Panel
from methstream.cohort.calling.panel_writer import MAX_SAMPLES, store_panel
from methstream.cohort.calling.pool import Pool
from methstream.cohort.calling.stretches import stretches_of
from methstream.cohort.calling.training import fit_networks
from methstream.cohort.calling.units import CLASSES
from methstream.errors import DataError, UsageError
from methstream.impute.imputation import called_blocks
from methstream.impute.method import WHOLE_CHAIN
from methstream.impute.options import DEFAULT_METHOD, ImputeOptions
from methstream.impute.regional.model import RegionalModel
from methstream.options import flag
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.tables.analysis import TableFile, label_of

_SUITED_OPTIONS = ("tolerance", "max_iter", "fit_on", "control")

Methylomes = Generator[tuple[str, Iterator[Sites]], None, None]


@dataclass(frozen=True)
class FittedCohort:
    names: list[str]  # of the samples, in order
    cohort: Cohort
    networks: dict[int, Network]  # by class of context

    def close(self) -> None:
        self.cohort.close()

    def methylomes(self, runtime: Runtime, outcome: CohortOutcome) -> Methylomes:
        with runtime.progress("calling", len(self.names), "sample") as advance:
            for number, name in enumerate(self.names):
                of_sample = outcome.samples.setdefault(name, SampleOutcome())
                yield name, methylome(self.cohort, self.networks, number, of_sample, runtime)
                advance(1)


def impute_cohort(
    tables: Mapping[str, Iterable[Sites]], options: ImputeOptions, runtime: Runtime, outcome: CohortOutcome
) -> Methylomes:
    """Each sample's name and methylome, in the order of the names. All tables are read before the first comes out."""
    with closing(fit_cohort(tables, options, runtime, outcome)) as fitted:
        yield from fitted.methylomes(runtime, outcome)


def fit_cohort(
    tables: Mapping[str, Iterable[Sites]], options: ImputeOptions, runtime: Runtime, outcome: CohortOutcome
) -> FittedCohort:
    check_cohort(len(tables), options)
    names = sorted(tables)
    labels = [label_of(tables[name]) if isinstance(tables[name], TableFile) else name for name in names]
    outcome.samples = {name: SampleOutcome() for name in names}
    with ExitStack() as on_failure:
        panel, outcome.join = store_panel([tables[name] for name in names], runtime)
        on_failure.callback(panel.close)
        models = []
        with runtime.progress("fitting", len(names), "sample") as advance:
            for number, name in enumerate(names):
                models.append(_fit(panel, number, options, runtime, outcome.samples[name], labels[number]))
                advance(1)
        pooled_model = models[0]
        if len(names) > 1:
            pooled_model = _fit(panel, panel.pooled, options, runtime, SampleOutcome(), "the cohort")
        rates = [model.non_conversion for model in models]
        pool = Pool(panel, pooled_model, rates, stretches_of(len(panel.blocks)), runtime)
        on_failure.callback(pool.close)
        shared = [code for code in CLASSES if sum(code in model.classes for model in models) > 1]
        cohort = Cohort(pool, models, {code: find_relatives(pool, code) for code in shared})
        networks = fit_networks(cohort, runtime)
        on_failure.pop_all()
    for number, name in enumerate(names):
        outcome.samples[name].relatives = [(names[other], distance) for other, distance in cohort.nearest(number)]
        outcome.samples[name].sharing_reads = [names[other] for other in cohort.sharing_reads(number)]
    return FittedCohort(names, cohort, networks)


def check_cohort(samples: int, options: ImputeOptions) -> None:
    if not samples:
        raise UsageError("a cohort needs one or more tables")
    if samples > MAX_SAMPLES:
        raise DataError(f"{samples:,} tables are more than the {MAX_SAMPLES:,} of one cohort; call them in groups")
    for name in options.changed():
        if name not in _SUITED_OPTIONS and (name, options.method) != ("method", DEFAULT_METHOD):
            cause = "each sample of a cohort gets its own fit of the default model, by cytosine"
            raise UsageError(f"{cause}, so leave out {flag(options, name)}")


def _fit(
    panel: Panel, sample: int, options: ImputeOptions, runtime: Runtime, outcome: SampleOutcome, label: str
) -> RegionalModel:
    """The model that hmmimpute would fit to these sites alone."""

    def unique_reads() -> Iterator[Sites]:
        for block in range(len(panel.blocks)):
            if len(sites := panel.sites(sample, block)):
                outcome.reads += int(sites.total.sum())
                yield replace(sites, multireads=None)

    alone = outcome.alone
    with closing(called_blocks(unique_reads(), options, runtime, alone, label, by="status")) as blocks:
        next(blocks)
    saved = cast(RegionalModel, alone.fits[WHOLE_CHAIN].model).as_json()
    alone.fits, alone.block_log_likelihoods, alone.methylated, alone.off_target = {}, [], 0, 0
    return RegionalModel.from_json(saved)  # to the last bit as the job of a part will have it
