"""Fit layouts to one table: by the names in its header, or by place."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from methstream.core import lib
from methstream.tables.layouts import CLASS_CONTEXTS, UNKNOWN_CONTEXT, Layout

_COUNT_NAMES = {
    "methylated": r"(n|num|counts?|reads?)?(m|meth|methylated|mc|cs)(counts?|reads|bases)?",
    "unmethylated": r"(n|num|counts?|reads?)?(u|unmeth|(un|non)methylated|ts)(counts?|reads|bases)?",
    "total": r"(n|num|counts?|reads?)?(n|total|cov|coverage|depth)(counts?|reads|bases)?",
}


def placings(
    layouts: list[Layout], names: list[str], rows: list[list[str]], titles: list[bytes]
) -> Iterator[list[Layout]]:
    """Layouts with their columns placed as in these rows. A later list is for when none of an earlier one fits."""

    def refined(placed: Iterable[Layout]) -> list[Layout]:
        titled = (_with_title(_with_upstream(layout, rows), titles) for layout in placed if _has_mark(layout, rows))
        return list(filter(None, titled))

    columns = len(rows[0])
    if named := list(filter(None, (_by_header(layout, names, columns) for layout in layouts))):
        yield refined(named)
        return
    # R and pandas put the row's number first.
    for lead in (0, 1) if rows[0][0].isdigit() else (0,):
        placed = (_by_place(layout, lead, columns) for layout in layouts if not layout.needs_header)
        yield refined(_with_count_names(layout, names, columns) for layout in placed if layout)


def required_columns(layout: Layout, in_first_row: int) -> int:
    to_last_read = len(layout.columns.rstrip(" -").split())
    return to_last_read if layout.ragged else max(to_last_read, in_first_row)


def _by_header(layout: Layout, names: list[str], columns: int) -> Layout | None:
    """The layout with its columns where a header puts them, if it names them all, once each."""
    if not layout.header or not names or len(names) > lib.MS_TABLE_MAX_COLUMNS:
        return None
    found = _aligned(names, columns)
    fields = ["-"] * len(found)
    mark = 0
    for column, (field, name) in enumerate(zip(layout.fields, layout.header.split(), strict=True)):
        if found.count(_plain(name)) == 1:
            place = found.index(_plain(name))
            fields[place] = field
            mark = place if column == layout.mark[0] else mark
        elif not name.endswith("?"):
            return None
    return replace(layout, columns=" ".join(fields), mark=(mark, layout.mark[1]))


def _by_place(layout: Layout, lead: int, columns: int) -> Layout | None:
    spare = columns - lead - len(layout.fields)
    if spare not in layout.spare_columns:
        return None
    unread = max(layout.spare_columns) if spare and layout.ragged else spare
    column, pattern = layout.mark
    return replace(layout, columns="- " * lead + layout.columns + " -" * unread, mark=(column + lead, pattern))


def _has_mark(layout: Layout, rows: list[list[str]]) -> bool:
    """Most rows are enough, so that a spoiled one is reported as such."""
    column, pattern = layout.mark
    if not pattern:
        return True
    marked = [re.fullmatch(pattern, "".join(row[column : column + 1]), re.IGNORECASE) is not None for row in rows]
    return marked[0] and sum(marked) >= 0.9 * (len(marked) - 1)


def _with_upstream(layout: Layout, rows: list[list[str]]) -> Layout:
    """An allc context may start before the cytosine, which is then the first base that is a C in every row."""
    if layout.name != "allc":
        return layout
    column = layout.fields.index("bases")
    words = [row[column].upper() for row in rows if len(row) == len(rows[0]) > column]
    places = (n for n in range(5) if all(word[n : n + 1] == "C" and len(word) > n + 1 for word in words))
    return replace(layout, upstream=next(places, 0))


def _with_count_names(layout: Layout, names: list[str], columns: int) -> Layout:
    """Let a header of the user's own say which count is which, since totals are easily taken for unmethylated reads."""
    fields, found = layout.fields, _aligned(names, columns)
    places = [place for place, field in enumerate(fields) if field in _COUNT_NAMES]
    if len(places) != 2 or len(found) != columns:
        return layout
    for place in places:
        meanings = (field for field, pattern in _COUNT_NAMES.items() if re.fullmatch(pattern, found[place]))
        fields[place] = next(meanings, fields[place])
    return replace(layout, columns=" ".join(fields)) if fields.count("methylated") == 1 else layout


def _with_title(layout: Layout, titles: list[bytes]) -> Layout | None:
    """The layout as the signatures of MethylDackel and dnmtools refine it, or None if they rule it out."""
    for title in titles:
        if title.upper().startswith(b"#DNMTOOLS"):
            return layout if layout.name == "dnmtools" else None
        if track := re.search(rb"track.*bedGraph.* (CpG|CHG|CHH)( merged)? methylation levels", title, re.IGNORECASE):
            context = CLASS_CONTEXTS[track[1].lower().decode()]
            fits = layout.name in ("methyldackel", "coverage-zero") and layout.context in (UNKNOWN_CONTEXT, context)
            return replace(layout, name="methyldackel", context=context) if fits else None
    return layout


def _aligned(names: list[str], columns: int) -> list[str]:
    """R's write.table gives no name to its column of row names."""
    return [""] * (len(names) == columns - 1) + [_plain(name) for name in names]


def _plain(name: str) -> str:
    """Without case, punctuation, or the sample's name that gemBS puts first."""
    return re.sub(r".*:|[\W_]", "", name).lower()
