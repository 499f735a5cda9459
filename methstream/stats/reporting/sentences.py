"""What each section of the report shows of a sample, in a sentence or two."""

from collections.abc import Iterable

import numpy as np

from methstream.contexts import CLASS_NAMES
from methstream.stats.reporting.findings import Findings
from methstream.stats.totals import Totals
from methstream.tables.plotting import in_bases
from methstream.tables.results import Table, distinct, ratio, where

_FEWEST_PAIRS = 400  # of sites, whose correlation is then good to about 0.1


def listed(parts: Iterable[str]) -> str:
    *rest, last = list(parts) or ["not known"]
    return f"{', '.join(rest)} and {last}" if rest else last


def _by_context(values: Iterable[float]) -> str:
    return listed(f"{v:.1%} in {name}" for name, v in zip(CLASS_NAMES, values, strict=False) if not np.isnan(v))


def _rows_are(totals: Totals) -> str:
    if totals.binned:
        return "rows of bins"
    return "covered sites" if totals.lists_only_covered else "sites"


def about_summary(found: Findings) -> str:
    table, totals = found.overall, found.totals
    overall = {name: column[-1] for name, column in table.items()}
    rows = f"{overall['sites']:,} {_rows_are(totals)}"
    if not overall["reads_total"]:
        return f"None of the {rows} has a read."
    text = (
        f"The {rows} have a mean depth of {overall['mean_depth']:.1f}. The weighted level, which is the share of "
        f"base calls that are methylated, is {_by_context(table['level'])}."
    )
    if overall.get("control_reads_total"):
        text += f" The controls, which count nowhere else, give a conversion rate of {overall['conversion_rate']:.2%}."
    if not np.isnan(overall.get("corrected_level", np.nan)):
        rate = f"conversion rate of {totals.conversion_rates()['all']:.2%}"
        sources = {"control": "the controls' rate in each context", "model": f"the model's {rate}"}
        source = sources.get(found.conversion_source, f"the given {rate}")
        return f"{text} Corrected for {source}, the level is {_by_context(table['corrected_level'])}."
    return f"{text} These levels include the cytosines that escaped conversion."


def about_coverage(found: Findings) -> str:
    rows, totals = where(found.coverage, context="all"), found.totals
    if not len(rows["depth"]):
        return "There are no sites."
    median = rows["depth"][rows["share_at_least"] >= 0.5].max()
    none, few = rows["share"][rows["depth"] == 0].sum(), rows["share"][np.isin(rows["depth"], (1, 2))].sum()
    text = f"Among the {_rows_are(totals)}, the median depth is {median:,}, and {few:.1%} have only 1 or 2 reads."
    if none:
        return f"{text} Another {none:.1%} have none."
    return f"{text} The table lists no site without reads; give the reference with -T to count any such sites."


def about_overview(table: Table, width: int) -> str:
    levels = {context: where(table, context=context)["level"] for context in CLASS_NAMES}
    spans = {name: np.nanquantile(level, [0.05, 0.95]) for name, level in levels.items() if not np.isnan(level).all()}
    ranges = listed(f"from {low:.1%} to {high:.1%} in {name}" for name, (low, high) in spans.items())
    return f"In nine out of ten covered bins of {in_bases(width)}, the raw level is {ranges}."


def about_correlation(found: Findings) -> str:
    """What was measured. Adjacent cytosines lie too close together to show how far a correlation reaches."""
    means = []
    for name in CLASS_NAMES:
        rows = where(found.correlation, contexts=f"{name}-{name}")
        pairs = rows["pairs"] * ~np.isnan(rows["correlation"])
        if pairs.sum() >= _FEWEST_PAIRS:
            means.append(f"{np.average(np.nan_to_num(rows['correlation']), weights=pairs):z.2f} in {name}")
    if not means:
        return "No correlation between neighbouring sites could be measured."
    reach = found.correlation["distance"][~np.isnan(found.correlation["correlation"])].max()
    return f"The raw levels of adjacent cytosines correlate at {listed(means)}. The data reach {reach} bp."


def about_profile(found: Findings) -> str:
    table = found.profile or {}

    def levels(name: str, *parts: str) -> str:
        bins = [where(table, annotation=name, coverage="all", context=context) for context in CLASS_NAMES]
        sums = [
            [rows[key][np.isin(rows["part"], parts)].sum() for rows in bins]
            for key in ("reads_methylated", "reads_total")
        ]
        return _by_context(ratio(*np.array(sums)))

    return " ".join(
        f"Within {name} the raw level is {levels(name, 'body')}; "
        f"in the flanks, {levels(name, 'upstream', 'downstream')}."
        for name in distinct(table["annotation"])
    )


def about_saturation(found: Findings) -> str:
    if not (table := found.saturation):
        return "There are too few reads to thin."
    extent = f" This is from evenly spaced stretches with {found.sampled_sites:,} sites." if found.sampled_sites else ""
    hmm, binomial = (where(table, method=method, context="all") for method in distinct(table["method"]))
    at = int(np.argmin(abs(hmm["fraction"] - 0.5)))
    return (
        f"With {hmm['fraction'][at]:.0%} of the reads (a mean depth of {hmm['mean_depth'][at]:.1f}), the methylated "
        f"calls match those of the full data with an F1 of {hmm['f1_methylated'][at]:.3f} for the HMM and "
        f"{binomial['f1_methylated'][at]:.3f} for the binomial test.{extent}"
    )


def about_model(table: Table) -> str:
    converged = where(table, quantity="converged")["value"].all()
    rate = where(table, quantity="conversion_rate")["value"][0]
    conversion = "" if np.isnan(rate) else f", and puts the conversion rate at {rate:.2%}"
    return (
        f"The fit {'converged' if converged else 'had not converged when it stopped'}{conversion}. "
        "Where the black dashes meet the tops of the bars, the model explains the reads."
    )
