"""Several samples in one run: their names and groups, and an analysis of each in turn."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeGuard, TypeVar

from methstream.errors import DataError, UsageError
from methstream.io.sample_sheet import SheetRow, read_sample_sheet
from methstream.sites import Sites
from methstream.summary import Summary, sample_name
from methstream.tables.analysis import Path, TableFile, distinct_names, label_of, refuse_path
from methstream.tables.results import as_field

_LEAST_CONVERSION = 0.5  # as for --conversion-rate
_Options = TypeVar("_Options")


@dataclass(frozen=True)
class Sample:
    """A table among others. Without a `name`, it is named after its file. Plots pool the samples of a `group`."""

    table: Iterable[Sites]
    name: str = ""
    group: str | None = None
    conversion_rate: float | None = None  # in place of that of the options
    reports: tuple[Path, ...] = ()  # the JSON of bamrescue and cgcount, for `report`
    colour: str | None = None  # in plots, as #RRGGBB; it holds for the whole group

    def own(self, options: _Options) -> _Options:
        """The options of this sample's analysis, which have a `conversion_rate`."""
        if self.conversion_rate is None:
            return options
        shared: Any = options
        own: _Options = replace(shared, conversion_rate=self.conversion_rate)
        return own


class Membership(NamedTuple):
    group: str | None = None
    colour: str | None = None


Samples = Sequence[Sample | Iterable[Sites]] | Mapping[str, Iterable[Sites]]
Tables = Iterable[Sites] | Samples  # one table, or several
Groups = Mapping[str, Membership]  # by the samples' names, and in their order


def are_several(tables: Tables) -> TypeGuard[Samples]:
    """Whether these are samples, even one, and not the chunks of a table."""
    if isinstance(tables, Mapping):
        return True
    return isinstance(tables, Sequence) and bool(tables) and not isinstance(tables[0], Sites)


def as_samples(tables: Tables) -> list[Sample]:
    """Each with a name of its own that is fit for a table. A lone table is one sample."""
    given: list[Any] = [tables]
    if isinstance(tables, Mapping):
        given = [Sample(table, str(name)) for name, table in tables.items()]
    elif are_several(tables):
        given = list(tables)
    if not given:
        raise UsageError("give one or more tables, as read_table returns them")
    samples = [each if isinstance(each, Sample) else Sample(each) for each in given]
    for sample in samples:
        refuse_path(sample.table)
    paths = [
        label_of(sample.table) if isinstance(sample.table, TableFile) else f"sample{number}"
        for number, sample in enumerate(samples, 1)
    ]
    file_names = distinct_names(paths, lambda path: sample_name("mstats", [path]))
    named: dict[str, Sample] = {}
    for sample, file_name in zip(samples, file_names, strict=True):
        name = as_field(sample.name) or file_name
        if name in named:
            raise UsageError(f"two samples are named {name}; give each a name of its own")
        named[name] = replace(sample, name=name, colour=_hex_colour(name, sample.colour))
    _refuse_two_colours(named.values())
    return list(named.values())


def _hex_colour(name: str, colour: str | None) -> str | None:
    if not colour:
        return None
    if not (found := re.fullmatch(r"#?([0-9A-F]{6})", colour.upper())):
        raise DataError(f"sample {name}: the colour {colour[:40]!r} is not six hexadecimal digits; write it as #CC6677")
    return f"#{found[1]}"


def _refuse_two_colours(samples: Iterable[Sample]) -> None:
    colours: dict[str, str] = {}
    for sample in samples:
        if sample.group and sample.colour and colours.setdefault(sample.group, sample.colour) != sample.colour:
            raise DataError(
                f"group {sample.group} has the colours {colours[sample.group]} and {sample.colour}; give it one"
            )


def groups_of(samples: Sequence[Sample]) -> Groups:
    return {sample.name: Membership(sample.group, sample.colour) for sample in samples}


def sheet_samples(sheet: Path, read: Callable[[str], Iterable[Sites]]) -> list[Sample]:
    return [row_sample(row, read(row.path)) for row in read_sample_sheet(sheet)]


def row_sample(row: SheetRow, table: Iterable[Sites]) -> Sample:
    cells = (row.columns.get(f"{tool}_report", "") for tool in ("bamrescue", "cgcount"))
    reports = tuple(os.path.join(row.folder, os.path.expanduser(cell)) for cell in cells if cell not in ("", "NA"))
    if re.search(r"[\udc80-\udcff]", row.group or ""):  # bytes that could not be decoded
        raise DataError(f"{row.where}: the group is not UTF-8 text; save the sheet as CSV UTF-8")
    colour = _cell(row, r"plot[ _.-]?colou?r") or None
    return Sample(table, row.sample, row.group, _conversion_rate(row), reports, colour)


def _cell(row: SheetRow, column_pattern: str) -> str:
    """Empty if it has no value."""
    text = next((text for name, text in row.columns.items() if re.fullmatch(column_pattern, name)), "")
    return "" if text.upper() in ("NA", "N/A", "NAN") else text


def _conversion_rate(row: SheetRow) -> float | None:
    """A spreadsheet may write 0.995 as 99.5% or 0,995."""
    if not (text := _cell(row, r"conversion[ _.-]?rate")):
        return None
    try:
        rate = float(text.replace(",", ".").replace(" ", "").replace("%", "e-2"))
    except ValueError:
        rate = 0
    if not _LEAST_CONVERSION <= rate <= 1:
        raise DataError(
            f"{row.where}: the conversion_rate {text[:40]!r} is not from {_LEAST_CONVERSION} to 1; "
            "write it as 0.995 or 99.5%, or leave it empty"
        )
    return rate


@contextmanager
def naming_errors(sample: Sample) -> Iterator[None]:
    """An error that speaks only of "the table" must say which."""
    try:
        yield
    except DataError as error:
        if isinstance(sample.table, TableFile) and str(error).startswith(f"{label_of(sample.table)}:"):
            raise
        raise DataError(f"sample {sample.name}: {error}") from error


def summary_by_sample(summaries: Mapping[str, Summary]) -> Summary:
    """Each sample's lines after its name, and its figures as a row. What holds for all is said once."""

    def merged(texts: Mapping[str, list[str]]) -> list[str]:
        common = [text for text in next(iter(texts.values())) if all(text in own for own in texts.values())]
        return common + [f"{name}: {text}" for name, own in texts.items() for text in own if text not in common]

    return Summary(
        lines=merged({name: summary.lines for name, summary in summaries.items()}),
        warnings=merged({name: summary.warnings for name, summary in summaries.items()}),
        by_sample={name: summary.figures for name, summary in summaries.items() if summary.figures},
    )
