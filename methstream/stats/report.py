"""mstats report: feed every analysis from one pass over the table, and say in a sentence what each shows."""

from collections.abc import Iterable, Iterator

import numpy as np

from methstream import __version__
from methstream.contexts import CLASS_NAMES
from methstream.impute.decay import NeighbourCorrelation
from methstream.io.figures import require_matplotlib
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.stats.analyses import ReportOptions
from methstream.stats.confidence import PosteriorCounts, draw_confidence, threshold_advice
from methstream.stats.fitted import correlation_table, draw_correlation, draw_model, model
from methstream.stats.page import Section, page
from methstream.stats.profile import Profiles
from methstream.stats.saturation import SpacedSample, draw_saturation, saturation
from methstream.stats.totals import Totals, draw_summary
from methstream.stats.windows import Overview
from methstream.summary import Summary
from methstream.tables.analysis import Result, TableFile
from methstream.tables.depths import DepthCounts, draw_coverage
from methstream.tables.plotting import Figure
from methstream.tables.results import Table, distinct, ratio, where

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
        Section("Summary", _about_summary(overall), overall, draw_summary, sideways=True),
        Section("Coverage", _about_coverage(coverage), coverage, draw_coverage),
        Section("Along the genome", _about_overview(levels), levels, overview.draw),
    ]
    if options.annotation:
        features = profiles.result()
        summary = features.summary() + summary
        sections.append(Section("Features", _about_profile(features.columns), features.columns, features.draw))
    if certainty["sites"].any():
        advice = threshold_advice(certainty, options.max_error)
        sections.append(Section("Confidence", advice, certainty, draw_confidence))
    else:
        sections.append(Section("Confidence", "The table has no posteriors; a methylome from hmmimpute's HMM has."))
    decay = correlation_table(neighbours)
    sections.append(Section("Neighbour correlation", _about_correlation(decay), decay, draw_correlation))
    if not options.no_saturation:
        sections.append(_saturation(sample, options, runtime))
    if fitted:
        sections.append(Section("Model", _about_model(fitted), fitted, draw_model))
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
    return Section("Saturation", _about_saturation(table) + extent, table, draw_saturation)


def _listed(parts: Iterable[str]) -> str:
    *rest, last = list(parts) or ["not known"]
    return f"{', '.join(rest)} and {last}" if rest else last


def _by_context(values: Iterable[float]) -> str:
    return _listed(f"{v:.1%} in {name}" for name, v in zip(CLASS_NAMES, values, strict=False) if not np.isnan(v))


def _about_summary(table: Table) -> str:
    overall = {name: column[-1] for name, column in table.items()}
    if not overall["reads_total"]:
        return f"None of the {overall['sites']:,} cytosines has a read."
    text = (
        f"The {overall['sites']:,} cytosines have {overall['mean_depth']:.1f} reads each on average. "
        f"The share of reads that are methylated is {_by_context(table['level'])}."
    )
    if overall.get("control_reads_total"):
        text += f" The controls, which count nowhere else, give a conversion rate of {overall['conversion_rate']:.2%}."
    return text


def _about_coverage(table: Table) -> str:
    rows = where(table, context="all")
    if not len(rows["depth"]):
        return "There are no sites."
    median = rows["depth"][rows["share_at_least"] >= 0.5].max()
    none, few = rows["share"][rows["depth"] == 0].sum(), rows["share"][np.isin(rows["depth"], (1, 2))].sum()
    text = f"The median depth is {median:,}; {none:.1%} of the sites have no reads, and {few:.1%} have only 1 or 2."
    return (
        text if none else f"{text} If the table lists only covered sites, give the reference with -T to count the rest."
    )


def _about_overview(table: Table) -> str:
    levels = {context: where(table, context=context)["level"] for context in CLASS_NAMES}
    spans = {name: np.nanquantile(level, [0.05, 0.95]) for name, level in levels.items() if not np.isnan(level).all()}
    ranges = _listed(f"from {low:.1%} to {high:.1%} in {name}" for name, (low, high) in spans.items())
    return f"In nine bins out of ten, the level is {ranges}."


def _about_correlation(table: Table) -> str:
    fits = [where(table, contexts=f"{name}-{name}") for name in CLASS_NAMES]
    decays = [
        f"{fit['decay'][0]:,.0f} bp in {name}"
        for name, fit in zip(CLASS_NAMES, fits, strict=True)
        if fit["amplitude"][0] > 0
    ]
    if not decays:
        return "No correlation between neighbouring sites could be measured."
    reach = table["distance"][~np.isnan(table["correlation"])].max()
    return (
        f"By the fitted curves, the correlation of neighbours' levels falls to about a third over {_listed(decays)}. "
        "The slower it falls, the further a site can borrow from its neighbours. "
        f"The data reach {reach} bp; beyond that the curves are extrapolated, and with few pairs they lean on a prior."
    )


def _about_profile(table: Table) -> str:
    def levels(name: str, *parts: str) -> str:
        bins = [where(table, annotation=name, coverage="all", context=context) for context in CLASS_NAMES]
        sums = [
            [rows[key][np.isin(rows["part"], parts)].sum() for rows in bins]
            for key in ("reads_methylated", "reads_total")
        ]
        return _by_context(ratio(*np.array(sums)))

    return " ".join(
        f"Within {name} the level is {levels(name, 'body')}; in the flanks, {levels(name, 'upstream', 'downstream')}."
        for name in distinct(table["annotation"])
    )


def _about_saturation(table: Table) -> str:
    hmm, binomial = (where(table, method=method, context="all") for method in distinct(table["method"]))
    at = int(np.argmin(abs(hmm["fraction"] - 0.5)))
    return (
        f"With {hmm['fraction'][at]:.0%} of the reads ({hmm['mean_depth'][at]:.1f} at a site), the methylated calls "
        f"match those of the full data with an F1 of {hmm['f1_methylated'][at]:.3f} for the HMM and "
        f"{binomial['f1_methylated'][at]:.3f} for the binomial test. "
        "The flatter the curves are towards the full depth, the less more sequencing would change."
    )


def _about_model(table: Table) -> str:
    converged = where(table, quantity="converged")["value"].all()
    rate = where(table, quantity="conversion_rate")["value"][0]
    conversion = "" if np.isnan(rate) else f", and puts the conversion rate at {rate:.2%}"
    return (
        f"The fit {'converged' if converged else 'had not converged when it stopped'}{conversion}. "
        "Where the black dashes meet the tops of the bars, the model explains the reads."
    )
