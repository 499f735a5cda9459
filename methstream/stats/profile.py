"""Levels along features and their flanks, read from each feature's 5' end."""

import os
from collections.abc import Mapping
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import MINUS
from methstream.errors import UsageError
from methstream.io.colours import COVERAGE_COLOURS, SHADE
from methstream.io.figures import label, set_size
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.stats.analyses import ProfileOptions
from methstream.stats.deep_contigs import DeepContigs
from methstream.stats.sums import COVERAGE_CLASSES, COVERAGE_ROWS, Sums, add_ranges, measures, new_sums
from methstream.stats.totals import Totals
from methstream.summary import Summary
from methstream.tables.analysis import ResultTable, distinct_names, file_stem, needing_contexts
from methstream.tables.annotation import read_annotation
from methstream.tables.features import Nearby
from methstream.tables.plotting import Axes, Figure, contexts_in, in_bases, level_axis, panels
from methstream.tables.results import Table, by_context, distinct, stack, where, with_total
from methstream.tables.sample_axis import lift_zero
from methstream.tables.samples import Groups, Sample, Tables, are_several, as_samples
from methstream.tables.stacking import StackedTable, split_samples

PARTS = ("upstream", "body", "downstream")
_RECALIBRATED = "mean_recalibrated_level"
_EDGES_AT_ONCE = 1 << 18  # keeps each array of bin edges at 2 MB


def profile(sites: Tables, options: ProfileOptions, *, runtime: Runtime | None = None) -> ResultTable:
    """The levels along the features of each annotation, and along their flanks."""
    if not options.annotation:
        raise UsageError("profile needs one or more --annotation")
    samples, profiles = as_samples(sites), Profiles(options, runtime or Runtime())

    def analyse(sample: Sample) -> ResultTable:
        profiles.start_table()
        totals = Totals(options.control, sample.own(options).conversion_rate)
        deep = DeepContigs(profiles.sums, options)
        for chunk in deep.watching(needing_contexts(sample.table)):
            if options.control:  # a given rate needs no sums
                totals.add(chunk)
            if len(genome := totals.without_control(chunk)):
                profiles.add(genome)
        return profiles.result(totals.conversion_rates(), deep.summary())

    if are_several(sites):
        return StackedTable(samples, analyse, profiles.draw, runtime)
    return analyse(samples[0])


class Profiles:
    """A profile for each annotation. Each flank and the body are cut into the same number of bins."""

    def __init__(self, options: ProfileOptions, runtime: Runtime) -> None:
        paths = [os.fspath(path) for path in options.annotation]
        self._names = distinct_names(paths, file_stem)
        self._features = [read_annotation(path, options.feature_type, runtime) for path in paths]
        self._flank, self._bins, self._types = options.flank, options.bins, options.feature_type
        self._runtime = runtime
        self.draw = partial(draw_profile, flank=options.flank, by_coverage=options.by_coverage)
        self.start_table()

    def start_table(self) -> None:
        """Begin again for another sample, with the annotations as they were read."""
        self.sums = [new_sums(len(PARTS) * self._bins, by_coverage=True) for _ in self._features]
        self._called = False
        for features in self._features:
            features.start_table()

    def add(self, sites: Sites) -> None:
        self._called |= sites.calls is not None
        for features, sums in zip(self._features, self.sums, strict=True):
            for near in features.near(sites, self._flank):
                self._add_features(near, sums)

    def result(self, conversion_rates: Mapping[str, float], left_out: Summary) -> ResultTable:
        summary = sum((features.summary(self._types) for features in self._features), left_out)
        table = stack(map(partial(self._table, conversion_rates), self._names, self.sums))
        return ResultTable(table, self.draw, summary, self._runtime)

    def _add_features(self, near: Nearby, sums: Sums) -> None:
        step = max(_EDGES_AT_ONCE // len(sums), 1)
        for records in np.split(near.records, range(step, len(near.records), step)):
            start, end = records["start"][:, None], records["end"][:, None]
            offsets = self._offsets(end - start)
            edges = np.where(records["strand"][:, None] == MINUS, end - offsets, start + offsets)
            first, last = near.rows_between(edges)
            add_ranges(sums, near.sites, first, last, np.arange(len(sums)))

    def _offsets(self, length: NDArray[np.int64]) -> NDArray[np.int64]:
        """The edges of the bins, in bases from the 5' end. A base belongs to the bin that holds its middle."""
        steps = np.arange(self._bins + 1)
        flank, body = ((2 * steps * size + self._bins - 1) // (2 * self._bins) for size in (self._flank, length))
        upstream = np.broadcast_to(flank[:-1] - self._flank, (len(length), self._bins))
        return np.hstack([upstream, body[:, :-1], length + flank])

    def _table(self, conversion_rates: Mapping[str, float], name: str, by_bin: Sums) -> Table:
        part, step = np.divmod(np.arange(len(by_bin)), self._bins)
        middle = (step + 0.5) / self._bins
        position = np.choose(part, [(middle - 1) * self._flank, middle, middle * self._flank])
        shown = (part == 1) | (self._flank > 0)
        return stack(
            {
                "annotation": name,
                "context": context,
                "coverage": coverage,
                "part": np.array(PARTS)[part[shown]],
                "bin": np.flatnonzero(shown) + 1,
                "position": position[shown],
                **measures(sums[shown], self._called, conversion_rates.get(context)),
            }
            for context, by_coverage in by_context(np.moveaxis(by_bin, 0, 2))
            for coverage, sums in zip(COVERAGE_ROWS, with_total(by_coverage), strict=True)
        )


def draw_profile(
    figure: Figure, table: Table, groups: Groups | None = None, *, flank: int, by_coverage: bool = False
) -> None:
    """A column for each context and a row for each annotation. Several samples have a row for each coverage class too.

    Sites with no reads have only a recalibrated level, so that is what compares the classes of methylomes.
    """
    styles, tables = split_samples(table, groups)
    is_recalibrated = by_coverage and all(np.isfinite(own.get(_RECALIBRATED, np.nan)).any() for own in tables)
    column = _RECALIBRATED if is_recalibrated else "level"
    classes = [name for name in reversed(COVERAGE_CLASSES) if by_coverage and (is_recalibrated or name != "missing")]
    names, contexts = distinct(table["annotation"]), [context for _, context, _ in contexts_in(table)]
    rows = list(product(names, ["all", *(classes if len(tables) > 1 else [])]))
    shown = where(tables[0], annotation=names[0], context=contexts[0], coverage="all")
    places = (shown["bin"] - 0.5) / np.count_nonzero(shown["part"] == "body")

    def levels(name: str, context: str, coverage: str) -> NDArray[np.float64]:
        return where(table, annotation=name, context=context, coverage=coverage)[column].reshape(len(tables), -1)

    grid = panels(figure, len(rows), len(contexts))
    if len(contexts) == 1:
        set_size(figure, 5, figure.get_figheight())
    for context, panels_of_context in zip(contexts, grid.T, strict=True):
        drawn = {key: levels(key[0], context, key[1]) for key in product(names, ["all", *classes])}
        for (name, coverage), axes in zip(rows, panels_of_context, strict=True):
            for own in classes if len(tables) == 1 else []:
                look: dict[str, Any] = {"color": COVERAGE_COLOURS[own], "linewidth": 1.1}
                axes.plot(places, drawn[name, own][0], label=COVERAGE_CLASSES[own], **look)
            styles.draw_lines(axes, places, drawn[name, coverage], context)
            if by_coverage and len(tables) == 1:
                axes.lines[-1].set_label(f"All {context} sites")
            _feature_axis(axes, flank)
            level_axis(axes, context, list(drawn.values()))
            lift_zero(axes)
            axes.set_title(label(name, 20) + (f", {COVERAGE_CLASSES[coverage]}" if coverage != "all" else ""))
            if is_recalibrated:
                axes.set_ylabel(f"Recalibrated {context} level")
    styles.add_legend(figure, *grid.flat)


def _feature_axis(axes: Axes, flank: int) -> None:
    axes.axvspan(1, 2, color=SHADE, linewidth=0, zorder=0)
    ticks = [f"\N{MINUS SIGN}{in_bases(flank)}", "5\N{PRIME} end", "3\N{PRIME} end", f"+{in_bases(flank)}"]
    axes.set_xticks(range(4), ticks)
    axes.set_xlim((0, 3) if flank else (1, 2))
    axes.grid(False, axis="x")
