"""mstats report: feed every analysis from one pass over the table, and lay the results out."""

from collections.abc import Iterable, Iterator

from methstream import __version__
from methstream.impute.decay import NeighbourCorrelation
from methstream.io.figures import require_matplotlib
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.stats import findings
from methstream.stats.analyses import ReportOptions
from methstream.stats.confidence import PosteriorCounts, draw_confidence
from methstream.stats.fitted import correlation_table, draw_correlation, draw_model, model
from methstream.stats.overview import Overview
from methstream.stats.page import Section, page
from methstream.stats.profile import Profiles
from methstream.stats.saturation import SpacedSample, draw_saturation, saturation
from methstream.stats.totals import Totals, draw_summary
from methstream.summary import Summary
from methstream.tables.analysis import Result, TableFile
from methstream.tables.depths import DepthCounts, draw_coverage
from methstream.tables.plotting import Figure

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
    totals, profiles = Totals(options.control), Profiles(options, runtime)
    depths, overview, neighbours = DepthCounts(), Overview(_NARROWEST_BIN), NeighbourCorrelation()
    posteriors, sample = PosteriorCounts(options.max_error), SpacedSample(_SATURATION_SITES, _RUN_SITES)
    for chunk in sites:
        totals.add(chunk)
        genome = totals.without_control(chunk)
        for accumulator in (depths, overview, neighbours, sample, profiles):
            accumulator.add(genome)
        if genome.calls:
            posteriors.add(genome)

    overall, coverage, levels, certainty = totals.table(), depths.table(), overview.table(), posteriors.table()
    summary = totals.summary()
    sections = [
        Section("Summary", findings.of_summary(overall), overall, draw_summary, sideways=True),
        Section("Coverage", findings.of_coverage(coverage), coverage, draw_coverage),
        Section("Along the genome", findings.of_overview(levels), levels, overview.draw),
    ]
    if options.annotation:
        features = profiles.result()
        summary = features.summary() + summary
        sections.append(Section("Features", findings.of_profile(features.columns), features.columns, features.draw))
    if certainty["sites"].any():
        advice = findings.of_confidence(certainty, options.max_error)
        sections.append(Section("Confidence", advice, certainty, draw_confidence))
    else:
        sections.append(Section("Confidence", "The table has no posteriors; a methylome from hmmimpute's HMM has."))
    decay = correlation_table(neighbours)
    sections.append(Section("Neighbour correlation", findings.of_correlation(decay), decay, draw_correlation))
    if not options.no_saturation:
        sections.append(_saturation(sample, options, runtime))
    if fitted:
        sections.append(Section("Model", findings.of_model(fitted), fitted, draw_model))
    notes = [f"mstats (methstream) {__version__}"]
    if isinstance(sites, TableFile):
        notes += sites.tally.summary().lines
    notes += [*summary.lines, *(f"warning: {text}" for text in summary.warnings)]
    return ReportPage(page(f"Methylome report: {options.sample}", sections, notes), summary, runtime)


def _saturation(sample: SpacedSample, options: ReportOptions, runtime: Runtime) -> Section:
    chunks = sample.chunks()
    if sum(int(sites.total.sum()) for sites in chunks) * min(options.fractions) < _MIN_THINNED_READS:
        return Section("Saturation", "There are too few reads to thin.")
    table = saturation(chunks, options, runtime=runtime).columns
    extent = f" This is from evenly spaced stretches with {len(sample):,} sites." if len(sample) < sample.seen else ""
    return Section("Saturation", findings.of_saturation(table) + extent, table, draw_saturation)
