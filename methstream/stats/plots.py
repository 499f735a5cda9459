"""A figure for each analysis, drawn from its table."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CLASS_NAMES
from methstream.io.figures import COLOURS, MARKERS, label, line_style
from methstream.stats.overview import Overview
from methstream.stats.sums import COVERAGE_CLASSES
from methstream.tables.results import Table, distinct, where

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

COVERAGE_LABELS = {"missing": "0 reads", "uninformative": "1 or 2 reads", "informative": "3 or more reads"}
_FEWEST_FOR_A_MEAN = 20
_PANEL_INCHES = (3.3, 2.8)
_GREYS = ("#F2F2F2", "#ABABAB", "#404040")


def panels(figure: "Figure", rows: int, columns: int, **sharing: Any) -> NDArray[Any]:
    figure.set_size_inches(max(columns * _PANEL_INCHES[0], 8), rows * _PANEL_INCHES[1] + 0.5)
    return figure.subplots(rows, columns, squeeze=False, **sharing)


def add_legend(figure: "Figure", *panels: "Axes") -> None:
    """One legend above the panels, so that it hides no data."""
    entries = {name: handle for axes in panels for handle, name in zip(*axes.get_legend_handles_labels(), strict=True)}
    if entries:
        columns = int(figure.get_figwidth() / (0.7 + 0.085 * max(map(len, entries))))
        figure.legend(list(entries.values()), list(entries), loc="outside upper center", ncols=columns)


def contexts_in(table: Table, counted: str = "sites") -> list[tuple[int, str, Table]]:
    """The contexts that have data, each with its number and its rows."""
    parts = [(index, name, where(table, context=name)) for index, name in enumerate(CLASS_NAMES)]
    return [part for part in parts if np.any(part[2][counted] > 0)] or parts[:1]


def _grouped_bars(axes: "Axes", groups: list[str], series: dict[str, Any], colours: Any) -> None:
    width = 0.8 / len(series)
    for index, ((name, values), colour) in enumerate(zip(series.items(), colours, strict=False)):
        places = np.arange(len(groups)) + (index - (len(series) - 1) / 2) * width
        axes.bar(places, values, width, label=name, color=colour, edgecolor="black", linewidth=0.5)
    axes.set_xticks(range(len(groups)), groups)
    axes.grid(False, axis="x")


def draw_summary(figure: "Figure", table: Table) -> None:
    ((depth, level),) = panels(figure, 1, 2)
    contexts = table["context"].tolist()
    _grouped_bars(depth, contexts, {COVERAGE_LABELS[n]: table[f"share_{n}"] for n in COVERAGE_CLASSES}, _GREYS)
    depth.set(xlabel="Context", ylabel="Share of sites", ylim=(0, 1))
    levels = {"Raw": "level", "Recalibrated": "recalibrated_level"}
    _grouped_bars(level, contexts, {name: table[key] for name, key in levels.items() if key in table}, COLOURS)
    level.set(xlabel="Context", ylabel="Weighted methylation level")
    add_legend(figure, depth, level)


def draw_coverage(figure: "Figure", table: Table) -> None:
    ((exactly, at_least),) = panels(figure, 1, 2, sharex=True)
    everything = where(table, context="all")
    deepest = min(max(everything["depth"][everything["share_at_least"] >= 0.01].max(initial=0) + 1, 5), 10_000)
    depths = np.arange(deepest + 1)
    for index, context, rows in contexts_in(table):
        shown = rows["depth"] <= deepest
        shares = np.bincount(rows["depth"][shown], rows["share"][shown], len(depths))
        look = {"label": context, "drawstyle": "steps-mid"} | line_style(index)
        exactly.plot(depths, shares, **look)
        at_least.plot(depths, 1 - shares.cumsum() + shares, **look)
    exactly.set(xlabel="Reads at a site", ylabel="Share of sites with this depth", ylim=(0, None))
    at_least.set(xlabel="Reads at a site", ylabel="Share with at least this depth", ylim=(0, 1.02))
    exactly.locator_params(axis="x", integer=True)
    add_legend(figure, exactly)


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


def plain_log_ticks(*scales: Any) -> None:
    """matplotlib would write powers of ten in mathtext, which is off."""
    for scale in scales:
        scale.set_major_formatter("{x:g}")
        scale.set_minor_formatter("")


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
            axes.axvspan(1, 2, color=_GREYS[0], zorder=0)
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


def draw_comparison(figure: "Figure", table: Table) -> None:
    states = [state for state in distinct(table["state"]) if state != "all"]
    (row,) = panels(figure, 1, len(states) + 1, sharey=True)
    for state, axes in zip(states, row, strict=False):
        rows = where(table, state=state)
        scores = {name.capitalize(): rows[name] for name in ("precision", "recall", "f1")}
        _grouped_bars(axes, rows["context"].tolist(), scores, _GREYS)
        axes.set(title=f"{state} calls", xlabel="Context")
    rows = where(table, state="all")
    scales = {"By site": "site", "By 100 bp window": "window"}
    series = {name: rows[f"{scale}_recalibrated_correlation"] for name, scale in scales.items()}
    _grouped_bars(row[-1], rows["context"].tolist(), series, COLOURS)
    row[-1].set(title="Recalibrated levels", xlabel="Context", ylabel="Pearson correlation")
    row[0].set(ylabel="Score of B, with A as the truth", ylim=(None, 1))
    add_legend(figure, row[0], row[-1])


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


def draw_spectrum(figure: "Figure", table: Table) -> None:
    contexts, floor = contexts_in(table), table["share"][table["sites"] > 0].min(initial=0.1) / 3
    (row,) = panels(figure, 1, len(contexts), sharey=True)
    for (index, context, rows), axes in zip(contexts, row, strict=True):
        edges = np.arange(len(rows["sites"]) + 1) - 0.5
        axes.stairs(np.fmax(rows["share"], floor), edges, baseline=floor, fill=True, color=COLOURS[index])
        axes.set(title=context, xlabel="Samples in which a site is methylated", yscale="log", ylim=(floor, 1))
        axes.locator_params(axis="x", integer=True, nbins=5)
        plain_log_ticks(axes.yaxis)
    row[0].set_ylabel("Share of sites")
