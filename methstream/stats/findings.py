"""What each table says, in a plain sentence or two."""

from collections.abc import Iterable

import numpy as np

from methstream.contexts import CLASS_NAMES
from methstream.tables.results import Table, distinct, ratio, where


def _listed(parts: Iterable[str]) -> str:
    *rest, last = list(parts) or ["not known"]
    return f"{', '.join(rest)} and {last}" if rest else last


def _by_context(values: Iterable[float]) -> str:
    return _listed(f"{v:.1%} in {name}" for name, v in zip(CLASS_NAMES, values, strict=False) if not np.isnan(v))


def of_summary(table: Table) -> str:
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


def of_coverage(table: Table) -> str:
    rows = where(table, context="all")
    if not len(rows["depth"]):
        return "There are no sites."
    median = rows["depth"][rows["share_at_least"] >= 0.5].max()
    none, few = rows["share"][rows["depth"] == 0].sum(), rows["share"][np.isin(rows["depth"], (1, 2))].sum()
    text = f"The median depth is {median:,}; {none:.1%} of the sites have no reads, and {few:.1%} have only 1 or 2."
    return (
        text if none else f"{text} If the table lists only covered sites, give the reference with -T to count the rest."
    )


def of_overview(table: Table) -> str:
    levels = {context: where(table, context=context)["level"] for context in CLASS_NAMES}
    spans = {name: np.nanquantile(level, [0.05, 0.95]) for name, level in levels.items() if not np.isnan(level).all()}
    ranges = _listed(f"from {low:.1%} to {high:.1%} in {name}" for name, (low, high) in spans.items())
    return f"In nine bins out of ten, the level is {ranges}."


def of_confidence(table: Table, max_error: float) -> str:
    rows = where(table, by="distance", context="all")
    threshold, kept = rows["suggested_threshold"][0], rows["share_kept"][0]
    if not rows["sites"].any():
        return "No call was imputed: every site with a posterior has reads."
    if np.isnan(threshold):
        return f"At sites with no reads, no threshold brings the expected error down to {100 * max_error:g}%."
    return (
        f"At sites with no reads, keeping posteriorMax of {threshold:g} or more retains {kept:.1%} of the calls, "
        f"of which the model expects at most {100 * max_error:g}% to be wrong."
    )


def of_correlation(table: Table) -> str:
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


def of_profile(table: Table) -> str:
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


def of_saturation(table: Table) -> str:
    hmm, binomial = (where(table, method=method, context="all") for method in distinct(table["method"]))
    at = int(np.argmin(abs(hmm["fraction"] - 0.5)))
    return (
        f"With {hmm['fraction'][at]:.0%} of the reads ({hmm['mean_depth'][at]:.1f} at a site), the methylated calls "
        f"match those of the full data with an F1 of {hmm['f1_methylated'][at]:.3f} for the HMM and "
        f"{binomial['f1_methylated'][at]:.3f} for the binomial test. "
        "The flatter the curves are towards the full depth, the less more sequencing would change."
    )


def of_model(table: Table) -> str:
    converged = where(table, quantity="converged")["value"].all()
    rate = where(table, quantity="conversion_rate")["value"][0]
    conversion = "" if np.isnan(rate) else f", and puts the conversion rate at {rate:.2%}"
    return (
        f"The fit {'converged' if converged else 'had not converged when it stopped'}{conversion}. "
        "Where the black dashes meet the tops of the bars, the model explains the reads."
    )
