"""mstats report: feed every analysis from one pass over the table, and lay the results out."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from methstream import __version__
from methstream.impute.decay import NeighbourCorrelation
from methstream.io.figures import require_matplotlib
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.stats import findings, fitted_plots, plots
from methstream.stats.analyses import ReportOptions
from methstream.stats.confidence import PosteriorCounts
from methstream.stats.fitted import correlation_table, model
from methstream.stats.overview import Overview
from methstream.stats.page import Section, page
from methstream.stats.profile import feature_profiles, profile_result
from methstream.stats.saturation import SpacedSample, saturation
from methstream.stats.totals import Totals
from methstream.summary import Summary
from methstream.tables.analysis import Result, TableFile
from methstream.tables.depths import DepthCounts, draw_coverage
from methstream.tables.results import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SATURATION_SITES = 1 << 19  # few enough to be called a dozen times in seconds
_RUN_SITES = 4096  # long enough that few sites lie at a run's ends, where the HMM has no neighbours
_MIN_THINNED_READS = 50  # with fewer expected, thinning may leave nothing to call from
_NARROWEST_BIN = 1000  # bases; in narrower bins the levels are mostly noise


class ReportPage(Result):
    def __init__(self, html: bytes, summary: Summary, runtime: Runtime) -> None:
        super().__init__(summary, runtime)
        self.html = html

    def text(self, figure: "Figure | None" = None) -> Iterator[bytes]:
        yield self.html


def report(
    sites: Iterable[Sites], options: ReportOptions | None = None, *, runtime: Runtime | None = None
) -> ReportPage:
    """One HTML page with the tables and plots of a sample."""
    require_matplotlib()
    options, runtime = options or ReportOptions(), runtime or Runtime()
    fitted = model(options.model).columns if options.model else None
    totals, profiles = Totals(options.control), feature_profiles(options, runtime)
    depths, overview, neighbours = DepthCounts(), Overview(_NARROWEST_BIN), NeighbourCorrelation()
    posteriors, sample = PosteriorCounts(options.max_error), SpacedSample(_SATURATION_SITES, _RUN_SITES)
    for chunk in sites:
        totals.add(chunk)
        genome = totals.without_control(chunk)
        for add in (depths.add, overview.add, neighbours.add, sample.add, *(each.add for each in profiles)):
            add(genome)
        if genome.calls:
            posteriors.add(genome)

    overall, levels, certainty = totals.table(), overview.table(), posteriors.table()
    summary = totals.summary()
    sections = [
        Section("Summary", findings.of_summary(overall), overall, lambda f: plots.draw_summary(f, overall), True),
        _section("Coverage", depths.table(), findings.of_coverage, draw_coverage),
        Section("Along the genome", findings.of_overview(levels), levels, lambda f: plots.draw_overview(f, overview)),
    ]
    if profiles:
        features = profile_result(profiles, options, runtime)
        summary = features.summary() + summary
        sections.append(_section("Features", features.columns, findings.of_profile, plots.draw_profile, options.flank))
    if certainty["sites"].any():
        advice = findings.of_confidence(certainty, options.max_error)
        sections.append(_section("Confidence", certainty, lambda _: advice, plots.draw_confidence))
    else:
        sections.append(Section("Confidence", "The table has no posteriors; a methylome from hmmimpute's HMM has."))
    decay = correlation_table(neighbours)
    sections.append(_section("Neighbour correlation", decay, findings.of_correlation, fitted_plots.draw_correlation))
    if not options.no_saturation:
        sections.append(_saturation(sample, options, runtime))
    if fitted:
        sections.append(_section("Model", fitted, findings.of_model, fitted_plots.draw_model))
    notes = [f"mstats (methstream) {__version__}"]
    if isinstance(sites, TableFile):
        notes += sites.tally.summary().lines
    notes += [*summary.lines, *(f"warning: {text}" for text in summary.warnings)]
    return ReportPage(page(f"Methylome report: {options.sample}", sections, notes), summary, runtime)


def _section(title: str, table: Table, say: Callable[[Table], str], draw: Callable[..., None], *more: Any) -> Section:
    return Section(title, say(table), table, lambda figure: draw(figure, table, *more))


def _saturation(sample: SpacedSample, options: ReportOptions, runtime: Runtime) -> Section:
    chunks = sample.chunks()
    if sum(int(sites.total.sum()) for sites in chunks) * min(options.fractions) < _MIN_THINNED_READS:
        return Section("Saturation", "There are too few reads to thin.")
    table = saturation(chunks, options, runtime=runtime).columns
    extent = f" This is from evenly spaced stretches with {len(sample):,} sites." if len(sample) < sample.seen else ""
    return _section("Saturation", table, lambda rows: findings.of_saturation(rows) + extent, plots.draw_saturation)
