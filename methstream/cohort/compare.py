"""One methylome scored against another."""

from collections.abc import Iterable, Sequence
from itertools import repeat

import numpy as np

from methstream.errors import DataError, UsageError
from methstream.impute.agreement import Agreement
from methstream.impute.default_calls import as_methylome
from methstream.io.colours import CONTEXT_COLOURS, HATCHES, INK
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.summary import Summary
from methstream.tables.analysis import ResultTable, label_of, needing_contexts, under_same_name
from methstream.tables.join import SampleJoin
from methstream.tables.plotting import Figure, add_legend, grouped_bars, panels
from methstream.tables.results import Table, distinct, where


def compare(tables: Sequence[Iterable[Sites]], *, runtime: Runtime | None = None) -> ResultTable:
    """Score the second of two tables with the first as the truth, at the sites that both have."""
    if len(tables) != 2:
        raise UsageError(f"compare takes two tables, not {len(tables)}")
    runtime, summary, agreement = runtime or Runtime(), Summary(), Agreement()

    def called(table: Iterable[Sites]) -> Iterable[Sites]:
        methylome = as_methylome(needing_contexts(table), summary, runtime)
        return under_same_name(table, map(Sites.without_off_target_levels, methylome))

    methylomes = list(map(called, tables))
    join = SampleJoin(methylomes, posteriors=False, may_be_parts=False, runtime=runtime)
    for chunk in join:
        both = chunk.present[:, 0] & chunk.present[:, 1]
        agreement.add(chunk.sample(0)[both], chunk.sample(1)[both])
    if not join.shared:
        raise DataError(
            f"{' and '.join(map(label_of, tables))} have no site in common, on {join.contigs.spellings()}; "
            "give tables that were made with the same reference"
        )
    table = agreement.table()
    figures: dict[str, int | float | str | None] = {"sites_compared": join.shared, "f1": float(table["f1"][-1])}
    figures["f1_methylated"] = float(where(table, context="all", state="Methylated")["f1"][0])
    summary += join.summary() + Summary([f"compared the {join.shared:,} sites that both have"], figures)
    return ResultTable(table, draw_comparison, summary, runtime)


def draw_comparison(figure: Figure, table: Table) -> None:
    """A bar's colour is its context, and its hatching says what it measures."""
    from matplotlib.patches import Patch

    overall = where(table, state="all")
    contexts = overall["context"][overall["sites_a"] + overall["sites_b"] > 0].tolist() or ["all"]
    table = {name: column[np.isin(table["context"], contexts)] for name, column in table.items()}
    colours = repeat([CONTEXT_COLOURS.get(context, "white") for context in contexts])
    ticks = [context.replace("all", "All") for context in contexts]
    states = [state for state in distinct(table["state"]) if state != "all"]
    (row,) = panels(figure, 1, len(states) + 1, sharey=True)
    scores = {"Precision": "precision", "Recall": "recall", "F1": "f1"}
    for state, axes in zip(states, row, strict=False):
        rows = where(table, state=state)
        grouped_bars(axes, ticks, {name: rows[column] for name, column in scores.items()}, colours, HATCHES)
        axes.set(title=f"{state} calls", xlabel="Context")
    rows = where(table, state="all")
    scales = {"By site": "site", "By 100 bp window": "window"}
    series = {name: rows[f"{scale}_recalibrated_correlation"] for name, scale in scales.items()}
    grouped_bars(row[-1], ticks, series, colours, HATCHES[len(scores) :])
    row[-1].set(title="Recalibrated levels", xlabel="Context", ylabel="Pearson correlation")
    lowest = np.nan_to_num(list(series.values())).min(initial=0)
    row[0].set(ylabel="Score of B, with A as the truth", ylim=(lowest, 1.02))
    keys = [Patch(facecolor="white", edgecolor=INK, linewidth=0.5, hatch=hatch) for hatch in HATCHES]
    add_legend(figure, entries=dict(zip([*scores, *scales], keys, strict=False)))
