"""All that the report says of one sample, from one pass over its table."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from methstream.impute.decay import NeighbourCorrelation
from methstream.impute.imputation import impute
from methstream.impute.options import ImputeOptions
from methstream.impute.outcome import Outcome
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.stats.analyses import ReportOptions
from methstream.stats.confidence import PosteriorCounts
from methstream.stats.deep_contigs import DeepContigs
from methstream.stats.fitted import correlation_table
from methstream.stats.overview import Overview
from methstream.stats.profile import Profiles
from methstream.stats.saturation import SpacedSample, saturation
from methstream.stats.totals import Totals
from methstream.summary import Summary
from methstream.tables.analysis import needing_contexts
from methstream.tables.depths import DepthCounts
from methstream.tables.results import Table, where
from methstream.tables.samples import Sample

# Of the sites with reads, the share with a second one. Unlike the mean depth, it holds for tables of covered sites
# and for RRBS, and a deep organelle does not raise it. bench/sparse.py shows the calls failing below this.
LEAST_READ_TWICE = 0.4

_SAMPLED_SITES = 1 << 19  # few enough to be called a dozen times in seconds
_RUN_SITES = 4096  # long enough that few sites lie at a run's ends, where the HMM has no neighbours
_MIN_THINNED_READS = 50  # with fewer expected, thinning may leave nothing to call from
_MIN_READS_FOR_A_RATE = 10_000  # of which 50 escape a usual conversion


@dataclass(frozen=True)
class Findings:
    name: str
    totals: Totals
    deep_contigs: list[str]  # left out of the totals, the profile and the saturation
    summary: Summary
    overall: Table
    coverage: Table
    correlation: Table
    profile: Table | None
    confidence: Table | None
    saturation: Table | None
    sampled_sites: int | None  # of the saturation, if not all
    conversion_rate: float  # NaN if it is not known
    conversion_source: str  # "given", "control", "model" or "estimate"; an estimate corrects no level

    def figure(self, column: str, context: str = "all") -> Any:
        return where(self.overall, context=context)[column][0]

    @property
    def is_sparse(self) -> bool:
        return share_read_twice(self.coverage) < LEAST_READ_TWICE


def share_read_twice(coverage: Table) -> float:
    """Of the sites with reads."""
    rows = where(coverage, context="all")
    return float(rows["sites"][rows["depth"] > 1].sum() / max(rows["sites"][rows["depth"] > 0].sum(), 1))


def examine(
    sample: Sample, options: ReportOptions, model_rate: float, overview: Overview, profiles: Profiles, runtime: Runtime
) -> Findings:
    """The overview and the profiles serve all samples. `model_rate` is a saved model's conversion rate, or NaN."""
    given = sample.own(options).conversion_rate
    uses_model = given is None and not options.control and not np.isnan(model_rate)  # a control is better evidence
    totals = Totals(options.control, model_rate if uses_model else given)
    depths, neighbours, posteriors = DepthCounts(), NeighbourCorrelation(), PosteriorCounts(options.max_error)
    spaced = SpacedSample(_SAMPLED_SITES, _RUN_SITES)
    profiles.start_table()
    deep = DeepContigs([*totals.sums, *profiles.sums], options)
    for chunk in deep.watching(needing_contexts(sample.table)):
        totals.add(chunk)
        genome = totals.without_control(chunk)
        for accumulator in (depths, overview, neighbours, spaced, profiles):
            accumulator.add(genome)
        if genome.calls:
            posteriors.add(genome)
    totals.note_source(sample.table)

    rates, coverage, confidence = totals.conversion_rates(), depths.table(), posteriors.table()
    chunks = list(filter(len, map(deep.without, spaced.chunks())))
    reads = sum(int(sites.total.sum()) for sites in chunks)
    rate, source = rates.get("all", np.nan), "model" if uses_model else "control" if given is None else "given"
    if np.isnan(rate) and reads >= _MIN_READS_FOR_A_RATE and share_read_twice(coverage) >= LEAST_READ_TWICE:
        rate, source = _estimated_conversion(chunks, runtime), "estimate"
    features = profiles.result(rates, Summary()) if options.annotation else None
    can_be_thinned = not options.no_saturation and reads * min(options.fractions) >= _MIN_THINNED_READS
    return Findings(
        name=sample.name,
        totals=totals,
        deep_contigs=deep.names,
        summary=(features.summary() if features else Summary()) + deep.summary() + totals.summary(),
        overall=totals.table(),
        coverage=coverage,
        correlation=correlation_table(neighbours),
        profile=features.columns if features else None,
        confidence=confidence if confidence["sites"].any() else None,
        saturation=saturation(chunks, options, runtime=runtime).columns if can_be_thinned else None,
        sampled_sites=len(spaced) if len(spaced) < spaced.seen else None,
        conversion_rate=rate,
        conversion_source=source,
    )


def _estimated_conversion(chunks: list[Sites], runtime: Runtime) -> float:
    outcome = Outcome()
    for _ in impute(chunks, ImputeOptions(), runtime, outcome):
        pass
    return np.nan if outcome.conversion_rate is None else outcome.conversion_rate
