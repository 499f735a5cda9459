"""mstats report: feed every analysis from one pass over the table, and lay the results out."""

from collections.abc import Callable, Iterator
from typing import Any

from methstream import __version__
from methstream.cli.mstats_job import Job, read_model
from methstream.impute.decay import NeighbourCorrelation
from methstream.io.figures import require_matplotlib
from methstream.sites import Sites
from methstream.stats import findings, fitted_plots, plots
from methstream.stats.confidence import Confidence
from methstream.stats.coverage import Coverage
from methstream.stats.fitted import correlation_table
from methstream.stats.overview import Overview
from methstream.stats.page import Section, page
from methstream.stats.saturation import StretchSample, saturate
from methstream.stats.totals import Totals
from methstream.tables.results import Table

_SATURATION_SITES = 1 << 19
_FEWEST_THINNED_READS = 50
_NARROWEST_BIN = 1000


def report(job: Job) -> Iterator[bytes]:
    require_matplotlib()
    options = job.options
    model = read_model(options.model) if options.model else None
    totals, profiles = Totals(options.control), job.profiles()
    coverage, overview, neighbours = Coverage(), Overview(_NARROWEST_BIN), NeighbourCorrelation()
    confidence, sample = Confidence(options.max_error), StretchSample(_SATURATION_SITES)

    def add(sites: Sites) -> None:
        totals.add(sites)
        genome = totals.without_control(sites)
        for consume in (coverage.add, overview.add, neighbours.add, sample.add, *(p.add for p in profiles)):
            consume(genome)
        if genome.calls:
            confidence.add(genome)

    job.feed(add)
    summary, levels, certainty = job.close_totals(totals), overview.table(), confidence.table()
    sections = [
        Section("Summary", findings.of_summary(summary), summary, lambda f: plots.draw_summary(f, summary), True),
        _section("Coverage", coverage.table(), findings.of_coverage, plots.draw_coverage),
        Section("Along the genome", findings.of_overview(levels), levels, lambda f: plots.draw_overview(f, overview)),
    ]
    if profiles:
        table = job.close_profiles(profiles)
        sections.append(_section("Features", table, findings.of_profile, plots.draw_profile, options.flank))
    if certainty["sites"].any():
        advice = findings.of_confidence(certainty, options.max_error)
        sections.append(_section("Confidence", certainty, lambda _: advice, plots.draw_confidence))
    else:
        sections.append(Section("Confidence", "The table has no posteriors; a methylome from hmmimpute's HMM has."))
    decay = correlation_table(neighbours)
    sections.append(_section("Neighbour correlation", decay, findings.of_correlation, fitted_plots.draw_correlation))
    if not options.no_saturation:
        sections.append(_saturation(job, sample))
    if model:
        sections.append(_section("Model", model, findings.of_model, fitted_plots.draw_model))
    notes = [*job.tally.summary().lines, *job.summary.lines, *(f"warning: {text}" for text in job.summary.warnings)]
    yield page(f"Methylome report: {options.sample}", sections, [f"mstats (methstream) {__version__}", *notes])


def _section(title: str, table: Table, say: Callable[[Table], str], draw: Callable[..., None], *more: Any) -> Section:
    return Section(title, say(table), table, lambda figure: draw(figure, table, *more))


def _saturation(job: Job, sample: StretchSample) -> Section:
    options, chunks = job.options, sample.chunks()
    if sum(int(sites.total.sum()) for sites in chunks) * min(options.fractions) < _FEWEST_THINNED_READS:
        return Section("Saturation", "There are too few reads to thin.")
    table = saturate(chunks, options.method, options.fractions, options.seed, job.runtime)
    extent = f" This is from evenly spaced stretches with {len(sample):,} sites." if len(sample) < sample.seen else ""
    return _section("Saturation", table, lambda rows: findings.of_saturation(rows) + extent, plots.draw_saturation)
