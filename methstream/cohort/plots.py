"""A figure for each analysis of several samples, drawn from its table."""

from typing import TYPE_CHECKING

import numpy as np

from methstream.io.figures import COLOURS
from methstream.tables.plotting import GREYS, add_legend, contexts_in, grouped_bars, panels, plain_log_ticks
from methstream.tables.results import Table, distinct, where

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def draw_comparison(figure: "Figure", table: Table) -> None:
    states = [state for state in distinct(table["state"]) if state != "all"]
    (row,) = panels(figure, 1, len(states) + 1, sharey=True)
    for state, axes in zip(states, row, strict=False):
        rows = where(table, state=state)
        scores = {name.capitalize(): rows[name] for name in ("precision", "recall", "f1")}
        grouped_bars(axes, rows["context"].tolist(), scores, GREYS)
        axes.set(title=f"{state} calls", xlabel="Context")
    rows = where(table, state="all")
    scales = {"By site": "site", "By 100 bp window": "window"}
    series = {name: rows[f"{scale}_recalibrated_correlation"] for name, scale in scales.items()}
    grouped_bars(row[-1], rows["context"].tolist(), series, COLOURS)
    row[-1].set(title="Recalibrated levels", xlabel="Context", ylabel="Pearson correlation")
    row[0].set(ylabel="Score of B, with A as the truth", ylim=(None, 1))
    add_legend(figure, row[0], row[-1])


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
