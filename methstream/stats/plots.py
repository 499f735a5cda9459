"""A figure for each analysis, drawn from its table."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CLASS_NAMES
from methstream.io.figures import COLOURS, MARKERS, label, line_style
from methstream.stats.overview import Overview
from methstream.stats.sums import COVERAGE_CLASSES
from methstream.tables.plotting import GREYS, add_legend, contexts_in, grouped_bars, panels, plain_log_ticks
from methstream.tables.results import Table, distinct, where

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COVERAGE_LABELS = {"missing": "0 reads", "uninformative": "1 or 2 reads", "informative": "3 or more reads"}
_FEWEST_FOR_A_MEAN = 20  # the mean of fewer sites makes the line jump


def draw_summary(figure: "Figure", table: Table) -> None:
    ((depth, level),) = panels(figure, 1, 2)
    contexts = table["context"].tolist()
    grouped_bars(depth, contexts, {COVERAGE_LABELS[n]: table[f"share_{n}"] for n in COVERAGE_CLASSES}, GREYS)
    depth.set(xlabel="Context", ylabel="Share of sites", ylim=(0, 1))
    levels = {"Raw": "level", "Recalibrated": "recalibrated_level"}
    grouped_bars(level, contexts, {name: table[key] for name, key in levels.items() if key in table}, COLOURS)
    level.set(xlabel="Context", ylabel="Weighted methylation level")
    add_legend(figure, depth, level)


def draw_confidence(figure: "Figure", table: Table) -> None:
    contexts = contexts_in(table)
    grid = panels(figure, 2, len(contexts), sharey="row")
    for (_, context, rows), (spread, decay) in zip(contexts, grid.T, strict=True):
        for index, coverage in enumerate(COVERAGE_CLASSES):
            bins = where(rows, by="posterior", coverage=coverage)
            shares = np.where(bins["sites"] > 0, bins["share"], np.nan)
            look = {"label": COVERAGE_LABELS[coverage], "marker": MARKERS[index], "markersize": 2.5}
            spread.plot((bins["from"] + bins["to"]) / 2, shares, linewidth=1, **look, **line_style(index))
        spread.set(title=context, xlabel="Posterior of the call (posteriorMax)", yscale="log", ylim=(1e-5, 1.5))
        bins = where(rows, by="distance")
        means = np.where(bins["sites"] >= _FEWEST_FOR_A_MEAN, bins["mean_posterior"], np.nan)
        decay.plot(bins["from"], means, marker=MARKERS[0], **line_style(0))
        decay.set(xlabel="Bases to the nearest covered site", xscale="log", xlim=(0.8, 1200))
        spread.axvline(bins["suggested_threshold"][0], color="black", linestyle=":", label="Suggested threshold")
        plain_log_ticks(spread.yaxis, decay.xaxis)
    grid[0, 0].set_ylabel("Share of sites")
    grid[1, 0].set_ylabel("Mean posterior at 0 reads")
    add_legend(figure, grid[0, 0])


def draw_profile(figure: "Figure", table: Table, flank: int) -> None:
    """A row for each annotation. A count table has no level where there are no reads."""
    called = "mean_recalibrated_level" in table
    classes = {"all": "all sites"} | dict(reversed(COVERAGE_LABELS.items()))
    if not called:
        classes.pop("missing", None)
    names = distinct(table["annotation"])
    grid = panels(figure, len(names), len(classes), sharey="row")
    for name, row in zip(names, grid, strict=True):
        for (coverage, title), axes in zip(classes.items(), row, strict=True):
            for index, context, rows in contexts_in(where(table, annotation=name, coverage=coverage)):
                bins = np.count_nonzero(rows["part"] == "body")
                levels = rows["mean_recalibrated_level" if called else "level"]
                axes.plot((rows["bin"] - 0.5) / bins, levels, label=context, **line_style(index))
            axes.axvspan(1, 2, color=GREYS[0], zorder=0)
            axes.set_xticks(range(4), [f"-{_bases(flank)}", "5' end", "3' end", f"+{_bases(flank)}"])
            axes.set(title=f"{label(name, 20)}, {title}", xlabel="Position along the feature")
            axes.set_xlim((0, 3) if flank else (1, 2))
        row[0].set(ylabel="Recalibrated level" if called else "Methylation level", ylim=(0, None))
    add_legend(figure, *grid.flat)


def _bases(count: int) -> str:
    return f"{count / 1000:,g} kb" if count >= 1000 else f"{count} bp"


def draw_overview(figure: "Figure", overview: Overview) -> None:
    table = overview.table()
    contexts = contexts_in(table)
    figure.set_size_inches(10, 1.5 * len(contexts) + 1.2)
    grid = figure.subplots(len(contexts), 1, sharex=True, squeeze=False)[:, 0]
    named = [contig for contig in overview.longest_contigs() if contig[0] > overview.length / 50]
    for (index, context, rows), axes in zip(contexts, grid, strict=True):
        edges = np.arange(len(rows["level"]) + 1) * overview.width / 1e6
        axes.stairs(np.nan_to_num(rows["level"]), edges, fill=True, color=COLOURS[index])
        unread, height = [*np.isnan(rows["level"]), 0], axes.get_xaxis_transform()
        axes.fill_between(edges, 0, unread, step="post", color="0.88", linewidth=0, transform=height)
        axes.set(ylabel=f"{context} level", ylim=(0, None), xlim=(0, max(overview.length, 1) / 1e6))
        axes.grid(False, axis="x")
        for edge in {edge for length, start, _ in named for edge in (start, start + length)} - {0, overview.length}:
            axes.axvline(edge / 1e6, color="black", linewidth=0.6, linestyle="-")
    top = grid[0].secondary_xaxis("top")
    top.set_xticks([(start + length / 2) / 1e6 for length, start, _ in named], [label(name, 16) for *_, name in named])
    top.tick_params(length=0, labelrotation=90 if any(length < overview.length / 8 for length, *_ in named) else 0)
    grid[-1].set_xlabel(
        f"Position with the contigs end to end (Mb), in bins of {_bases(overview.width)}; grey bins have no reads"
    )


def draw_regions(figure: "Figure", counts: NDArray[np.int64]) -> None:
    """`counts` holds the features by context and by bin of level."""
    shown = [index for index, row in enumerate(counts) if row.any()] or [0]
    (row,) = panels(figure, 1, len(shown))
    for index, axes in zip(shown, row, strict=True):
        axes.stairs(counts[index], np.linspace(0, 1, counts.shape[1] + 1), fill=True, color=COLOURS[index])
        axes.set(title=CLASS_NAMES[index], xlabel="Methylation level", ylabel="Features")
        axes.locator_params(axis="y", integer=True)


def draw_saturation(figure: "Figure", table: Table) -> None:
    grid = panels(figure, 2, 3, sharex=True)
    (overall, methylated, missing), levels = grid
    methods = distinct(table["method"])
    looks = [{"marker": MARKERS[index]} | line_style(index) for index in range(3)]
    for method, name, look in zip(methods, (f"HMM ({methods[0]})", "Binomial test"), looks, strict=False):
        rows = where(table, method=method, context="all")
        overall.plot(rows["mean_depth"], rows["f1"], label=name, **look)
        methylated.plot(rows["mean_depth"], rows["f1_methylated"], **look)
        for context, axes in zip(CLASS_NAMES, levels, strict=True):
            axes.plot(rows["mean_depth"], where(table, method=method, context=context)["share_methylated"], **look)
    for context, axes in zip(CLASS_NAMES, levels, strict=True):
        level = where(table, method=methods[0], context=context)["level"]
        axes.plot(rows["mean_depth"], level, label="Weighted level of the reads", **looks[2])
        axes.set(
            xlabel="Mean reads at a site", ylabel=f"Share of {context} methylated", ylim=(0, 1.15 * axes.get_ylim()[1])
        )
    missing.plot(rows["mean_depth"], rows["share_missing"], marker=MARKERS[3], color="black")
    missing.set(ylabel="Share of sites with no reads", ylim=(0, None), xlim=(0, None))
    overall.set_ylabel("F1, all calls")
    methylated.set_ylabel("F1, methylated calls")
    add_legend(figure, overall, levels[0])
