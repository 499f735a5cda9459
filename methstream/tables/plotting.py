"""The panels, legends and bars from which the plots of result tables are made."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CLASS_NAMES
from methstream.tables.results import Table, where

if TYPE_CHECKING:
    import matplotlib.axes
    import matplotlib.figure

# For annotations: matplotlib is optional, and slow to import.
Axes: TypeAlias = "matplotlib.axes.Axes"
Figure: TypeAlias = "matplotlib.figure.Figure"

_PANEL_INCHES = (3.3, 2.8)  # three across fill the width of the report
GREYS = ("#F2F2F2", "#ABABAB", "#404040")


def panels(figure: Figure, rows: int, columns: int, **sharing: Any) -> NDArray[Any]:
    figure.set_size_inches(max(columns * _PANEL_INCHES[0], 8), rows * _PANEL_INCHES[1] + 0.5)
    return figure.subplots(rows, columns, squeeze=False, **sharing)


def add_legend(figure: Figure, *panels: Axes) -> None:
    """One legend above the panels, so that it hides no data."""
    entries = {name: handle for axes in panels for handle, name in zip(*axes.get_legend_handles_labels(), strict=True)}
    if entries:
        columns = int(figure.get_figwidth() / (0.7 + 0.085 * max(map(len, entries))))
        figure.legend(list(entries.values()), list(entries), loc="outside upper center", ncols=columns)


def contexts_in(table: Table) -> list[tuple[int, str, Table]]:
    """The contexts that have data, each with its number and its rows."""
    parts = [(index, name, where(table, context=name)) for index, name in enumerate(CLASS_NAMES)]
    return [part for part in parts if np.any(part[2]["sites"] > 0)] or parts[:1]


def grouped_bars(axes: Axes, groups: list[str], series: dict[str, Any], colours: Any) -> None:
    width = 0.8 / len(series)
    for index, ((name, values), colour) in enumerate(zip(series.items(), colours, strict=False)):
        places = np.arange(len(groups)) + (index - (len(series) - 1) / 2) * width
        axes.bar(places, values, width, label=name, color=colour, edgecolor="black", linewidth=0.5)
    axes.set_xticks(range(len(groups)), groups)
    axes.grid(False, axis="x")


def plain_log_ticks(*scales: Any) -> None:
    """matplotlib would write powers of ten in mathtext, which is off."""
    for scale in scales:
        scale.set_major_formatter("{x:g}")
        scale.set_minor_formatter("")


def in_bases(count: int) -> str:
    return f"{count / 1000:,g} kb" if count >= 1000 else f"{count} bp"
