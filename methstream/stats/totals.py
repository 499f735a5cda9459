"""The summary: genome-wide figures by context, and the conversion rate of unmethylated control contigs."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, overload

import numpy as np

from methstream.contexts import CG, CHH, CLASS_NAMES, NO_CLASS, TRINUCLEOTIDES
from methstream.core import Bytes, lib
from methstream.errors import DataError, UsageError
from methstream.impute.controls import refuse_methylated_control
from methstream.runtime import Runtime
from methstream.sites import Contigs, Sites
from methstream.stats.analyses import SummaryOptions
from methstream.stats.deep_contigs import DeepContigs
from methstream.stats.sums import COVERAGE_CLASSES, Sums, add_ranges, corrected, measures, new_sums
from methstream.stats.totals_plot import draw_summary
from methstream.summary import Summary
from methstream.tables.analysis import ResultTable, TableFile
from methstream.tables.binning import is_binned
from methstream.tables.formats import FULL_LISTINGS
from methstream.tables.plotting import Figure
from methstream.tables.results import Table, by_context, ratio, stack, to_rows
from methstream.tables.samples import Sample, Samples, Tables, are_several, as_samples
from methstream.tables.stacking import StackedTable


@dataclass(frozen=True)
class ContextSummary:
    """One row of `mstats summary`. A share of nothing is NaN, and a figure that does not apply is None."""

    sites: int
    covered: int
    reads_methylated: int
    reads_total: int
    level: float
    mean_depth: float
    share_missing: float
    share_uninformative: float
    share_informative: float
    # Of a methylome
    share_methylated: float | None = None
    share_intermediate: float | None = None
    share_undefined: float | None = None
    recalibrated_level: float | None = None
    mean_recalibrated_level: float | None = None
    confident_missing: float | None = None
    confident_uninformative: float | None = None
    confident_informative: float | None = None
    # Of the control contigs
    control_sites: int | None = None
    control_reads_methylated: int | None = None
    control_reads_total: int | None = None
    conversion_rate: float | None = None
    # Where the conversion rate is known
    corrected_level: float | None = None


class Totals:
    def __init__(self, control: Sequence[str] = (), conversion_rate: float | None = None) -> None:
        """A `conversion_rate` corrects the levels in place of that of the control."""
        self.called = self.binned = False
        self.lists_only_covered = False
        self._given_rate = conversion_rate
        self._control = list(dict.fromkeys(control))
        self._contigs = Contigs()
        self._sums = new_sums(1 + len(self._control), by_coverage=True)  # the genome, and each control
        self._unknown = np.zeros_like(self._sums)  # of a table that gives no contexts, all summed as CHH

    @property
    def sums(self) -> list[Sums]:
        return [self._sums, self._unknown]

    def add(self, sites: Sites) -> None:
        if sites.info.region and not set(self._control) <= set(sites.info.control):
            raise UsageError("a region leaves out the control contigs; give them to read_table too, as control=")
        self.called |= sites.calls is not None
        self.binned = is_binned(sites.info)
        self._contigs = sites.contigs
        self._add_to(self._sums, sites)
        if not sites.info.contexts_known:
            unknown = sites[sites.context_class == NO_CLASS]
            as_chh = np.full_like(unknown.context, TRINUCLEOTIDES.index("CHH"))
            self._add_to(self._unknown, replace(unknown, context=as_chh))

    def _add_to(self, sums: Sums, sites: Sites) -> None:
        if not self._control:
            add_ranges(sums, sites, 0, len(sites), 0)
            return
        edges = sites.contig_runs()
        add_ranges(sums, sites, edges[:-1], edges[1:], self._slots(sites.contig[edges[:-1]]))

    def note_source(self, table: Iterable[Sites]) -> None:
        """After the last chunk. Most formats have no rows for sites with no reads, and so cannot tell their share."""
        if isinstance(table, TableFile) and not table.tally.added_contexts:
            sums = self._sums + self._unknown
            has_uncovered = (sums[..., lib.MS_STATS_SITES] > sums[..., lib.MS_STATS_COVERED]).any()
            self.lists_only_covered = not has_uncovered and table.tally.layout not in FULL_LISTINGS

    def without_control(self, sites: Sites) -> Sites:
        """The rest of a chunk that has been added."""
        return sites[self._slots(sites.contig) == 0] if self._control else sites

    def summaries(self) -> dict[str, ContextSummary]:
        # Rows without a context may be a table of CG alone.
        controls = (self._sums + np.roll(self._unknown, CG - CHH, axis=1))[1:].sum(axis=2)
        for name, own in zip(self._control, controls, strict=True):
            if self._contigs.find(name) is None:
                raise DataError(
                    f"the control contig {name} is not in the table, which has {self._contigs.spellings()}; "
                    "give --control the table's spelling"
                )
            refuse_methylated_control(name, own[:, lib.MS_STATS_READS_METHYLATED], own[:, lib.MS_STATS_READS_TOTAL])
        sums = dict(by_context(self._sums.swapaxes(0, 1)))
        if (unknown := self._unknown[:, CHH]).any():
            known = {context: sums[context] for context in CLASS_NAMES if sums[context].any()}
            sums = known | {"unknown": unknown, "all": sums["all"] + unknown}
        summaries = {context: self._summary(slots[0], slots[1:].sum(axis=(0, 1))) for context, slots in sums.items()}
        for context, rate in self._rates(summaries).items():
            row = summaries[context]
            summaries[context] = replace(row, corrected_level=float(corrected(row.level, rate)))
        return summaries

    def conversion_rates(self) -> dict[str, float]:
        """The rate that corrects each context's level; none if it is not known."""
        return self._rates(self.summaries())

    def _rates(self, summaries: dict[str, ContextSummary]) -> dict[str, float]:
        if self._given_rate is not None:
            return dict.fromkeys(summaries, self._given_rate)
        # Conversion fails more often in some contexts, so each has its own rate if the control has reads there.
        measured = {name: row if row.control_reads_total else summaries["all"] for name, row in summaries.items()}
        return {name: row.conversion_rate for name, row in measured.items() if row.conversion_rate is not None}

    def table(self) -> Table:
        rows = [{"context": context} | asdict(summary) for context, summary in self.summaries().items()]
        return stack({name: value for name, value in row.items() if value is not None} for row in rows)

    def summary(self) -> Summary:
        summaries = self.summaries()
        overall, summary = summaries["all"], Summary()
        figures = summary.figures
        figures |= {"sites": overall.sites, "mean_depth": overall.mean_depth, "share_missing": overall.share_missing}
        contexts = [context for context in summaries if context != "all"]
        if "unknown" in contexts:
            summary.lines.append("the table gives no contexts; -T with the reference splits its total by context")
        if self.lists_only_covered:
            summary.lines.append("the table lists only covered sites, so depths are of those; -T counts the others too")
        for name in ("level", "share_methylated") if self.called else ("level",):
            figures |= {f"{name}_{context.lower()}": getattr(summaries[context], name) for context in contexts}
        if overall.corrected_level is not None:
            figures |= {f"corrected_level_{name.lower()}": summaries[name].corrected_level for name in contexts}
        if overall.control_reads_total:
            figures["conversion_rate"] = overall.conversion_rate
            summary.lines.append(
                f"conversion rate {overall.conversion_rate:.2%}, from {overall.control_reads_total:,} base calls "
                "on the control contigs, which the genome's totals leave out"
            )
        elif self._control:
            summary.warnings.append("the control contigs have no reads, so there is no conversion rate")
        return summary

    def _slots(self, contig: Any) -> Any:
        slots = np.zeros(len(contig), np.int64)
        for slot, index in enumerate(map(self._contigs.find, self._control), 1):
            if index is not None:
                slots[contig == index] = slot
        return slots

    def _summary(self, by_coverage: Sums, control: Sums) -> ContextSummary:
        sums = by_coverage.sum(0)
        figures: dict[str, Any] = measures(sums, self.called)
        figures["mean_depth"] = ratio(sums[lib.MS_STATS_READS_TOTAL], sums[lib.MS_STATS_SITES])
        for name, part in zip(COVERAGE_CLASSES, by_coverage, strict=True):
            figures[f"share_{name}"] = ratio(part[lib.MS_STATS_SITES], sums[lib.MS_STATS_SITES])
            if self.called:
                figures[f"confident_{name}"] = ratio(part[lib.MS_STATS_CONFIDENT], part[lib.MS_STATS_WITH_POSTERIOR])
        if self.lists_only_covered:
            figures["share_missing"] = np.float64("nan")
        if self.called:
            figures["share_intermediate"] = ratio(sums[lib.MS_STATS_INTERMEDIATE], sums[lib.MS_STATS_CALLED])
            figures["share_undefined"] = 1 - ratio(sums[lib.MS_STATS_CALLED], sums[lib.MS_STATS_SITES])
            units = sums[lib.MS_STATS_WEIGHTED_HIGH] * 2.0**lib.MS_STATS_LOW_BITS + sums[lib.MS_STATS_WEIGHTED_LOW]
            figures["recalibrated_level"] = ratio(units, sums[lib.MS_STATS_READS_WITH_LEVEL]) / lib.MS_STATS_LEVEL_UNITS
        if self._control:
            spiked = measures(control, called=False)
            figures |= {f"control_{name}": spiked[name] for name in ("sites", "reads_methylated", "reads_total")}
            figures["conversion_rate"] = 1 - spiked["level"]
        return ContextSummary(**{name: value.item() for name, value in figures.items()})


class ContextSummaries(ResultTable, dict[str, ContextSummary]):
    """The summary as a table, and as a `ContextSummary` for each of CG, CHG, CHH and "all"."""

    def __init__(self, totals: Totals, left_out: Summary, as_json: bool, runtime: Runtime | None) -> None:
        super().__init__(totals.table(), draw_summary, left_out + totals.summary(), runtime)
        self.update(totals.summaries())
        self._as_json = as_json

    def text(self, figure: "Figure | None" = None) -> Iterator[Bytes]:
        table = super().text(figure)
        return _json_text(self.as_objects()) if self._as_json else table

    def as_objects(self) -> dict[Any, Any]:
        return {row.pop("context"): row for row in to_rows(self.columns)}


class SampleSummaries(StackedTable, dict[str, ContextSummaries]):
    """The summaries as one table, and by the samples' names."""

    def __init__(self, samples: Sequence[Sample], options: SummaryOptions, runtime: Runtime | None) -> None:
        def analyse(sample: Sample) -> ContextSummaries:
            self[sample.name] = _summarize(sample.table, sample.own(options), runtime)
            return self[sample.name]

        super().__init__(samples, analyse, draw_summary, runtime)
        self._as_json = options.json

    def text(self, figure: "Figure | None" = None) -> Iterator[Bytes]:
        table = super().text(figure)
        return _json_text({name: own.as_objects() for name, own in self.items()}) if self._as_json else table


def _json_text(objects: object) -> Iterator[Bytes]:
    return iter([json.dumps(objects, indent=2).encode() + b"\n"])


_Control = Sequence[str] | SummaryOptions


@overload
def summarize(
    sites: Iterable[Sites], control: _Control = (), *, runtime: Runtime | None = None
) -> ContextSummaries: ...
@overload
def summarize(sites: Samples, control: _Control = (), *, runtime: Runtime | None = None) -> SampleSummaries: ...
def summarize(
    sites: Tables, control: _Control = (), *, runtime: Runtime | None = None
) -> ContextSummaries | SampleSummaries:
    """The figures of CG, CHG, CHH and "all". Contigs named in `control` give the conversion rate and nothing else."""
    if not isinstance(control, SummaryOptions):
        control = SummaryOptions(control=(control,) if isinstance(control, str) else tuple(control))
    samples = as_samples(sites)
    if are_several(sites):
        return SampleSummaries(samples, control, runtime)
    return _summarize(samples[0].table, control, runtime)


def _summarize(sites: Iterable[Sites], options: SummaryOptions, runtime: Runtime | None) -> ContextSummaries:
    totals = Totals(options.control, options.conversion_rate)
    deep = DeepContigs(totals.sums, options)
    for chunk in deep.watching(sites):
        totals.add(chunk)
    totals.note_source(sites)
    return ContextSummaries(totals, deep.summary(), options.json, runtime)
