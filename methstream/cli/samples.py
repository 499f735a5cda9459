"""One table or several samples on the command line: as files, or in a sample sheet."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from methstream.cli.options import add_sheet_option
from methstream.errors import UsageError
from methstream.options import name_list
from methstream.summary import Summary, sample_name
from methstream.tables.tally import TableTally

if TYPE_CHECKING:
    from methstream.tables.analysis import TableFile


def add_sample_operands(parser: argparse.ArgumentParser, path: Callable[[str], str]) -> None:
    add = parser.add_argument
    text = "count tables or methylomes, plain or compressed, one for each sample; one may be - [stdin]"
    add("inputs", metavar="FILE", nargs="*", type=path, default=[], help=text)
    text = (
        "take the tables from a sheet with the columns sample and file, and any group, plot_colour or conversion_rate"
    )
    add_sheet_option(parser, text)
    add("--names", metavar="NAMES", type=name_list, help="the samples' names, joined by commas [from the file names]")
    parser.set_defaults(input="-", add_inputs=_list_inputs)


def _list_inputs(arguments: argparse.Namespace) -> None:
    from methstream.io.sample_sheet import read_sample_sheet

    if arguments.samples and arguments.inputs:
        raise UsageError("give either tables or --samples SHEET")
    arguments.sheet_rows = read_sample_sheet(arguments.samples) if arguments.samples else []
    arguments.inputs = [row.path for row in arguments.sheet_rows] or arguments.inputs or ["-"]
    arguments.input, count = None, len(arguments.inputs)
    if arguments.names and not count == len(arguments.names) == len(set(arguments.names)):
        raise UsageError(f"--names needs {count} different names, one for each table")
    names = arguments.names or [row.sample for row in arguments.sheet_rows]
    if count > 1:  # the run is not to be named after its first table
        sheet = (arguments.samples or "").removesuffix(".csv")
        arguments.sample = arguments.sample or sample_name("mstats", [sheet], f"{count} samples")
    elif names:
        arguments.sample = arguments.sample or names[0]


def given_samples(
    arguments: argparse.Namespace, read: Callable[[str, TableTally], "TableFile"], lone_tally: TableTally
) -> object:
    """A lone table, or a list of samples. A sheet or a name makes samples even of one table, as scripts need."""
    from methstream.tables.samples import Sample, as_samples, row_sample

    if len(arguments.inputs) == 1 and not arguments.samples and not arguments.names:
        return read(arguments.inputs[0], lone_tally)
    tables = [read(path, TableTally()) for path in arguments.inputs]
    samples = list(map(row_sample, arguments.sheet_rows, tables)) or list(map(Sample, tables))
    if arguments.names:
        samples = [replace(sample, name=name) for sample, name in zip(samples, arguments.names, strict=True)]
    return as_samples(samples)


def with_reading(found: Summary, samples: list[Any]) -> Summary:
    """The closing summary: what was read of each sample, and then the findings."""
    read = {sample.name: sample.table.tally.summary() for sample in samples}
    lines = [f"{name}: {line}" for name, summary in read.items() for line in summary.lines]
    by_sample = {name: found.figures | found.by_sample.get(name, {}) | read[name].figures for name in read}
    warnings = [warning for summary in read.values() for warning in summary.warnings]
    return Summary(lines + found.lines, found.figures, warnings + found.warnings, by_sample)
