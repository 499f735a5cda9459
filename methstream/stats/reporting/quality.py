"""What the report opens with: the few numbers that decide whether a library is good, and what is wrong with it."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from methstream.contexts import CLASS_NAMES
from methstream.stats.reporting.findings import LEAST_READ_TWICE, Findings, share_read_twice
from methstream.stats.reporting.page import KeyFigure, Notice
from methstream.stats.reporting.run_reports import RunReport
from methstream.stats.reporting.sentences import listed

_LEAST_CONVERSION = 0.98
_MOST_CHH = 0.25  # a level that whole genomes hardly reach
_LEAST_COVERED = 0.25  # a library of 0.25 reads a site covers about a fifth of them, and one of 0.5 a third
_LEAST_COUNTED = 0.5  # as for cgcount's own warning
_SOURCES = {"given": "as given", "control": "from the controls", "model": "from the model", "estimate": "estimated"}
_UNKNOWN = "unknown"

Reports = Mapping[str, RunReport]  # by tool


def key_figures(found: Findings, reports: Reports) -> dict[str, KeyFigure]:
    """By their labels."""
    rate, covered = found.conversion_rate, _share_covered(found)
    depth_note = (
        "reads a bin" if found.totals.binned else "reads a covered site" if np.isnan(covered) else "reads a site"
    )
    figures = {
        "Conversion rate": KeyFigure(
            _percent(rate, 2),
            "" if np.isnan(rate) else _SOURCES[found.conversion_source],
            rate < _LEAST_CONVERSION or _seems_unconverted(found),
        ),
        "Mean depth": KeyFigure(_depth(found.figure("mean_depth")), depth_note, found.is_sparse),
        "Sites with reads": KeyFigure(_percent(covered), is_poor=covered < _LEAST_COVERED),
        "Sites with 3+ reads": KeyFigure(_percent(np.nan if np.isnan(covered) else found.figure("share_informative"))),
    }
    for context in CLASS_NAMES:
        if found.figure("sites", context):
            figures[f"{context} methylation"] = KeyFigure(_percent(found.figure("level", context)))
    if rescue := reports.get("bamrescue"):
        if efficiency := rescue.figures.get("mapping_efficiency_after"):
            figures["Mapping efficiency"] = KeyFigure(_percent(efficiency), "after rescue")
        if multireads := rescue.figures["multireads"]:
            figures["Multireads placed"] = KeyFigure(_percent(rescue.figures["placed"] / multireads))
    if "cgcount" in reports:
        counted, counts = _share_counted(reports), reports["cgcount"].figures
        figures["Reads counted"] = KeyFigure(_percent(counted), is_poor=counted < _LEAST_COUNTED)
        figures["Marked duplicates"] = KeyFigure(_percent(counts.get("dropped_duplicate", 0) / _reads(counts)))
    return figures


def notices(samples: Sequence[Findings], reports: Mapping[str, Reports]) -> Iterator[Notice]:
    """One for each kind of fault, which names the samples that have it."""

    def named(values: Mapping[str, str]) -> str:
        if len(samples) == 1:
            return next(iter(values.values()))
        return listed(f"{value} in {name}" for name, value in values.items())

    if sparse := {own.name: _percent(share_read_twice(own.coverage), 0) for own in samples if own.is_sparse}:
        yield Notice(
            "This library is too sparse to trust" if len(samples) == 1 else f"Too sparse to trust: {listed(sparse)}",
            f"Of the sites with a read, the share with a second is only {named(sparse)}. The limit is "
            f"{LEAST_READ_TWICE:.0%}, which a library reaches between 0.5 and 1 read a site. In Arabidopsis libraries "
            "thinned to 0.25 reads a site, the methylated CHH calls matched the full library's with an F1 of 0.2, "
            "against 0.7 at 1 read; in simulated ones, CG fell from 0.9 to 0.7. Levels over the genome or large "
            "windows can still be used. For calls at single sites, sequence more or merge replicates.",
        )
    shares = {own.name: _share_covered(own) for own in samples if not own.is_sparse}
    if patchy := {name: _percent(share) for name, share in shares.items() if share < _LEAST_COVERED}:
        yield Notice(
            "Most of the genome has no reads",
            f"The share of sites with reads is {named(patchy)}. RRBS and capture give this, and so do unmarked "
            "duplicates in a sparse library. Do not trust the calls far from any read.",
        )
    if poor := {
        own.name: _percent(own.conversion_rate, 2) for own in samples if own.conversion_rate < _LEAST_CONVERSION
    }:
        yield Notice(
            "Conversion is poor",
            f"The rate is {named(poor)}, and should be {_LEAST_CONVERSION:.0%} or more. Cytosines that escape "
            "conversion look methylated, which matters most where levels are low, as in CHH.",
        )
    if failed := {own.name: _percent(own.figure("level", "CHH")) for own in samples if _seems_unconverted(own)}:
        yield Notice(
            "Conversion may have failed",
            f"CHH methylation is {named(failed)}, and no rate could be measured. Unless the table holds only "
            "transposons, most of that is cytosines that escaped conversion, and no level can be trusted.",
        )
    shares = {name: _share_counted(own) for name, own in reports.items() if "cgcount" in own}
    if few := {name: _percent(share) for name, share in shares.items() if share < _LEAST_COUNTED}:
        yield Notice("Most reads were dropped", f"cgcount counted {named(few)}. The section Reads gives the reasons.")
    if biased := [name for name, own in reports.items() if "cgcount" in own and own["cgcount"].trimming]:
        whose = "" if len(samples) == 1 else f" in {listed(biased)}"
        yield Notice(f"The reads' ends are biased{whose}", "The section M-bias gives the options that leave them out.")


def about_key_figures(samples: Sequence[Findings]) -> str:
    text = "Methylation is the share of base calls that are methylated, with no correction for conversion."
    if deep := {own.name: listed(own.deep_contigs) for own in samples if own.deep_contigs}:
        which = listed(names if len(samples) == 1 else f"{names} in {sample}" for sample, names in deep.items())
        text += f" The levels and the mean depths leave out {which}, as too deep to be part of the genome."
    if any(own.conversion_source == "estimate" for own in samples):
        text += " An estimated conversion rate is the HMM's, from the regions that it finds unmethylated."
    if any(own.conversion_source == "estimate" or np.isnan(own.conversion_rate) for own in samples):
        text += " To measure the conversion rate, name an unmethylated contig with --control."
    if any(own.totals.lists_only_covered for own in samples):
        text += " A table that lists only covered sites needs -T to count the others."
    return text


def _seems_unconverted(found: Findings) -> bool:
    """The HMM gives no rate for a library in which nothing looks unmethylated."""
    return bool(np.isnan(found.conversion_rate) and found.figure("level", "CHH") > _MOST_CHH)


def _share_covered(found: Findings) -> float:
    return float(1 - found.figure("share_missing"))


def _reads(counts: Mapping[str, float]) -> float:
    """Secondary and supplementary records are of reads that are there already."""
    return max(counts["records"] - counts.get("dropped_secondary", 0) - counts.get("dropped_supplementary", 0), 1)


def _share_counted(reports: Reports) -> float:
    counts = reports["cgcount"].figures
    return counts["counted"] / _reads(counts)


def _percent(share: float, decimals: int = 1) -> str:
    return _UNKNOWN if np.isnan(share) else f"{share:.{decimals}%}"


def _depth(reads: float) -> str:
    return _UNKNOWN if np.isnan(reads) else f"{reads:,.1f}" if reads >= 1 else f"{reads:.2g}"
