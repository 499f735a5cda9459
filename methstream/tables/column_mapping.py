"""Map the columns of one table onto the known layouts: by the names in its header, or by their order."""

import re
from collections.abc import Iterator
from dataclasses import replace

from methstream.core import lib
from methstream.tables.formats import FORMATS, UNKNOWN_CONTEXT, TableLayout

_COUNT_NAMES = {
    "methylated": r"(n|num|counts?|reads?)?(m|meth|methylated|mc|cs)(counts?|reads|bases)?",
    "unmethylated": r"(n|num|counts?|reads?)?(u|unmeth|(un|non)methylated|ts)(counts?|reads|bases)?",
    "total": r"(n|num|counts?|reads?)?(n|total|cov|coverage|depth)(counts?|reads|bases)?",
}


def allowed_by_titles(layouts: list[TableLayout], titles: list[bytes]) -> list[TableLayout]:
    """If a title proves the format, only its layouts remain, with the context that the title gives."""
    for title in titles:
        for name, entry in FORMATS.items():
            if entry.title and (match := re.search(entry.title.encode(), title, re.IGNORECASE)):
                word = match.groupdict().get("context", b"").decode().upper()
                context = word.replace("CPG", "CGN") or UNKNOWN_CONTEXT
                own = [layout for layout in entry.layouts if layout.context in (UNKNOWN_CONTEXT, context)]
                return [replace(layout, name=name, context=context) for layout in own if layout in layouts]
    return layouts


def column_mappings(layouts: list[TableLayout], header: list[str], row: list[str]) -> Iterator[list[TableLayout]]:
    """Layouts with their columns placed as in this row. A later list is for when none of an earlier one fits."""
    names = [_normalised(name) for name in header]
    if len(names) == len(row) - 1:
        names.insert(0, "")  # R's write.table gives no name to its column of row names
    if named := [mapped for layout in layouts if (mapped := _by_header(layout, names))]:
        yield named
        return
    # R and pandas put the row's number first.
    for leading in (0, 1) if row[0].isdigit() else (0,):
        ordered = [mapped for layout in layouts if (mapped := _by_order(layout, leading, len(row)))]
        yield [_with_named_counts(layout, names) for layout in ordered] if len(names) == len(row) else ordered


def _by_header(layout: TableLayout, names: list[str]) -> TableLayout | None:
    """The layout with its columns where a header puts them, if it names them all, once each."""
    if not layout.header or len(names) > lib.MS_TABLE_MAX_COLUMNS:
        return None
    fields = ["-"] * len(names)
    for field, name in zip(layout.fields, layout.header.split(), strict=True):
        if names.count(_normalised(name)) == 1:
            fields[names.index(_normalised(name))] = field
        elif not name.endswith("?"):
            return None
    return replace(layout, columns=" ".join(fields))


def _by_order(layout: TableLayout, leading: int, columns: int) -> TableLayout | None:
    spare = columns - leading - len(layout.fields)
    if layout.needs_header or spare not in layout.spare_columns:
        return None
    trailing = max(layout.spare_columns) if spare and layout.ragged else spare
    return replace(layout, columns="- " * leading + layout.columns + " -" * trailing)


def _with_named_counts(layout: TableLayout, names: list[str]) -> TableLayout:
    """Let a header of the user's own say which count is which, since totals are easily taken for unmethylated reads."""
    fields = layout.fields
    counts = [column for column, field in enumerate(fields) if field in _COUNT_NAMES]
    for column in counts:
        meanings = (field for field, pattern in _COUNT_NAMES.items() if re.fullmatch(pattern, names[column]))
        fields[column] = next(meanings, fields[column])
    return replace(layout, columns=" ".join(fields)) if len(counts) == 2 and fields.count("methylated") == 1 else layout


def _normalised(name: str) -> str:
    """Without case, punctuation, or the sample's name that gemBS puts first."""
    return re.sub(r".*:|[\W_]", "", name).lower()
