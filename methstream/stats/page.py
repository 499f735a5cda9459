"""One HTML page that needs no other file. All text is escaped here, and each figure is an image of its own."""

import base64
from collections.abc import Callable, Iterable
from html import escape
from typing import Any, NamedTuple

from methstream.io.figures import render, styled_figure
from methstream.tables.results import Table, Value, to_rows

_MOST_ROWS = 1000  # keeps the page small; the subcommands give whole tables
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff; max-width: 62rem; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #ccc }
a, summary { color: #005a8d; cursor: pointer }
nav a { margin-right: 1rem; white-space: nowrap }
img { display: block; max-width: 100%; margin: auto }
.table { overflow: auto; max-height: 40rem }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { padding: 0.1rem 0.7rem; text-align: right; border-bottom: 1px solid #e4e4e4 }
th:first-child, td:first-child { text-align: left }
thead th { position: sticky; top: 0; background: #f2f2f2 }
footer { margin-top: 3rem; font-size: 14px; color: #555 }
"""


class Section(NamedTuple):
    title: str
    sentence: str
    table: Table | None = None
    draw: Callable[[Any, Table], None] | None = None  # takes a figure and the table
    sideways: bool = False  # a table of few rows and many columns, shown in full


def page(title: str, sections: list[Section], notes: Iterable[str]) -> bytes:
    links = (f'<a href="#s{number}">{escape(section.title)}</a>' for number, section in enumerate(sections))
    lines = [
        '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n<link rel="icon" href="data:,">',
        f"<title>{escape(title)}</title>\n<style>{_STYLE}</style>\n<h1>{escape(title)}</h1>",
        f"<nav>{' '.join(links)}</nav>",
        *(_section(number, section) for number, section in enumerate(sections)),
        f"<footer>{'<br>'.join(map(escape, notes))}</footer>\n</html>\n",
    ]
    return "\n".join(lines).encode(errors="replace")


def _section(number: int, section: Section) -> str:
    parts = [f'<h2 id="s{number}">{escape(section.title)}</h2>']
    if section.table and section.draw:
        with styled_figure() as figure:
            section.draw(figure, section.table)
            image = base64.b64encode(render(figure, "svg")).decode()
        parts.append(f'<img alt="Plot: {escape(section.title)}" src="data:image/svg+xml;base64,{image}">')
    parts.append(f"<p>{escape(section.sentence)}</p>")
    if section.table:
        count = len(next(iter(section.table.values())))
        rows = to_rows({name: column[:_MOST_ROWS] for name, column in section.table.items()})
        cells: list[Iterable[Value]] = [section.table, *(row.values() for row in rows)]
        if section.sideways:
            parts.append(_table(list(zip(*cells, strict=True))))
        else:
            extent = f"{count:,} rows" if count == len(rows) else f"the first {len(rows):,} of {count:,} rows"
            parts.append(f"<details><summary>Table: {extent}</summary>{_table(cells)}</details>")
    return "\n".join(parts)


def _table(rows: list[Iterable[Value]]) -> str:
    head = "".join(f"<th>{_cell(name)}</th>" for name in rows[0])
    body = "\n".join("<tr>" + "".join(f"<td>{_cell(value)}" for value in row) for row in rows[1:])
    return f'<div class="table"><table><thead><tr>{head}</thead>\n{body}</table></div>'


def _cell(value: Value) -> str:
    if value is None:
        return "NA"
    return escape(value) if isinstance(value, str) else f"{value:,.4f}" if isinstance(value, float) else f"{value:,}"
