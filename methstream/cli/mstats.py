"""mstats: a count table or a methylome in, figures out."""

import argparse
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from pkgutil import resolve_name
from textwrap import dedent, indent
from typing import Any

from methstream.cli import runner
from methstream.cli.groups import GROUP_OPERANDS, add_group_options, read_groups
from methstream.cli.options import GivenOnce, Parser, add_common_options, add_sheet_option, chosen
from methstream.cli.samples import add_sample_operands, given_samples, with_reading
from methstream.cohort import analyses as cohort
from methstream.errors import UsageError
from methstream.io.plot_options import PLOT, PlotOptions
from methstream.options import SAMPLE_OPERANDS, Analysis
from methstream.runtime import Runtime
from methstream.stats import analyses as stats
from methstream.summary import Summary
from methstream.tables.endings import ends_in, refuse_other_ending
from methstream.tables.formats import INPUT_FORMATS
from methstream.tables.tally import TableTally

SUBCOMMANDS = stats.ANALYSES | cohort.ANALYSES
_DEFAULT = "summary"
_TABLE_HELP = "a count table or a methylome, plain or compressed"


def _table_path(text: str) -> str:
    """A subcommand that is misspelt, or follows an option, would be taken for a file."""
    if not os.path.exists(text) and text.isalpha() and (meant := get_close_matches(text, SUBCOMMANDS, 1, 0.8)):
        raise argparse.ArgumentTypeError(f"there is no file {text}; for the subcommand, start with: mstats {meant[0]}")
    return text


def _add_sheet_tables(arguments: argparse.Namespace) -> None:
    from methstream.io.sample_sheet import read_sample_sheet

    if bool(arguments.inputs) == bool(arguments.samples):
        raise UsageError("give either tables or --samples SHEET")
    if arguments.samples:
        rows = read_sample_sheet(arguments.samples)
        arguments.inputs = [row.path for row in rows]
        arguments.names = getattr(arguments, "names", None) or [row.sample for row in rows]


def _refusing_parser() -> Parser:
    """For a first word that is neither a subcommand nor a file, whatever follows it."""

    def refuse(word: str) -> str:
        raise argparse.ArgumentTypeError(f"there is no subcommand or file {word}; choose from {', '.join(SUBCOMMANDS)}")

    parser = Parser("mstats", "")
    parser.add_argument("SUBCOMMAND", type=lambda word: refuse(_table_path(word)))
    return parser


def subcommand_parser(name: str) -> Parser:
    analysis = SUBCOMMANDS[name]
    examples = indent(dedent(analysis.examples).strip(), "  ")
    usage = f"%(prog)s [options] {analysis.operands}"
    parser = Parser(f"mstats {name}", dedent(analysis.description).strip(), examples, usage)
    parser.set_defaults(analysis=analysis, plot=None)
    add = parser.add_argument
    if analysis.operands == "[FILE.json]":
        add("input", metavar="FILE.json", nargs="?", default="-", help="from hmmimpute --save-model [stdin]")
    elif analysis.operands == "[FILE]":
        add("input", metavar="FILE", nargs="?", default="-", help=f"{_TABLE_HELP} [stdin]")
    elif analysis.operands == SAMPLE_OPERANDS:
        add_sample_operands(parser, _table_path if name == _DEFAULT else str)
    elif analysis.operands == GROUP_OPERANDS:
        add_group_options(parser)
    else:
        count = 2 if analysis.operands == "A B" else "*"
        add("inputs", metavar="TABLE", nargs=count, help=f"{_TABLE_HELP}; one may be - for stdin")
        if count == "*":
            add_sheet_option(parser, "take the tables from a sheet with the columns sample and file")
            parser.set_defaults(add_inputs=_add_sheet_tables)
    if analysis.options:
        parser.add_options(analysis.options)
    if analysis.drawn:
        drawn = f"draw {analysis.drawn} in FILE: .png, .svg or .pdf [no plot]"
        parser.group(PLOT).add_argument("--plot", metavar="FILE", help=drawn)
        parser.add_options(PlotOptions)
    if analysis.operands == "[FILE.json]":
        add_common_options(parser, "not used, since a model needs no reference")
        return parser
    formats = f"the tables' format: {', '.join(INPUT_FORMATS)} [found from the content]"
    add("--input-format", metavar="FORMAT", choices=INPUT_FORMATS, help=formats)
    part = "only CONTIG or CONTIG:START-END, counted from 1; a tabix index is used if there is one [all]"
    add("--region", metavar="REGION", action=GivenOnce, help=part)
    add_common_options(parser, "add the cytosines that a table lacks, and its strands and contexts if it has none")
    return parser


def build_parser() -> Parser:
    """mstats without a subcommand."""
    purposes = {name: analysis.description.strip().splitlines()[0] for name, analysis in SUBCOMMANDS.items()}
    purposes[_DEFAULT] = "As above. This is what runs when no subcommand is named."
    listing = "\n".join(f"  {name:<12} {purpose}" for name, purpose in purposes.items())
    parser = subcommand_parser(_DEFAULT)
    parser.prog, parser.usage = "mstats", "%(prog)s [SUBCOMMAND] [options] [FILE ...]"
    parser.description = f"{parser.description}\n\nsubcommands (each has its own --help):\n{listing}"
    return parser


def command(arguments: argparse.Namespace, runtime: Runtime) -> Summary:
    from methstream.io.figures import plot_file, plot_warnings
    from methstream.io.output import write_output

    analysis: Analysis = arguments.analysis
    options: list[Any] = [chosen(analysis.options, arguments)] if analysis.options else []
    if options and isinstance(options[0], stats.ReportOptions):
        options = [replace(options[0], sample=arguments.sample)]
    own_ending = ".html" if analysis is SUBCOMMANDS["report"] else ".tsv"
    if analysis is SUBCOMMANDS["summary"] and (options[0].json or ends_in(arguments.output, ".json")):
        options, own_ending = [replace(options[0], json=True)], ".json"
    if not hasattr(analysis.options, "output_format"):
        refuse_other_ending(arguments.output, own_ending)
    tally, operands, result = TableTally(), None, None

    def analyse() -> Any:
        nonlocal operands
        operands = _operands(arguments, runtime, tally)
        return resolve_name(analysis.function)(operands, *options, runtime=runtime)

    def text() -> Iterator[Any]:
        """A generator, so that the output is opened before the input is read."""
        nonlocal result
        result = analyse()
        yield from result.text(figure)

    with plot_file(arguments.plot, chosen(PlotOptions, arguments) if analysis.drawn else None) as figure:
        if analysis.streams:
            result = analyse()
            result.write_drawing(arguments.output, figure)
        else:
            write_output(arguments.output, text(), runtime)
    assert result is not None
    found = result.summary() + Summary(warnings=plot_warnings(figure))
    if analysis.operands == SAMPLE_OPERANDS and isinstance(operands, list):
        return with_reading(found, operands)
    read = tally.summary() if tally.rows else Summary()
    # The lines follow the order of the work, and the report's columns start with the findings.
    return Summary(read.lines + found.lines, found.figures | read.figures, read.warnings + found.warnings)


def _operands(arguments: argparse.Namespace, runtime: Runtime, tally: TableTally) -> object:
    """What the analysis takes first: a model's path, a table, or a list of tables or of samples."""
    from methstream.cohort.completion import UnionCompletion
    from methstream.io.reference import Reference
    from methstream.tables.analysis import TableFile
    from methstream.tables.reader import read_table

    operands = arguments.analysis.operands
    if operands == "[FILE.json]":
        return arguments.input
    paths = [arguments.input] if operands == "[FILE]" else getattr(arguments, "inputs", [])
    for path in paths:
        if path != "-" and len(paths) > 1:
            os.stat(path)  # a slip in the last of a thousand names should not show after hours
    reference = Reference(arguments.reference, runtime) if arguments.reference else None
    read = partial(read_table, runtime=runtime, reference=reference, input_format=arguments.input_format, tally=tally)
    read = partial(read, needs_contexts=arguments.analysis not in (SUBCOMMANDS["summary"], SUBCOMMANDS["convert"]))
    control = [name for names in getattr(arguments, "control", None) or [] for name in names]
    read = partial(read, region=arguments.region, control=control)
    if operands == GROUP_OPERANDS:
        return read_groups(arguments, lambda path: TableFile(path, read(path), tally))
    if operands == SAMPLE_OPERANDS:

        def read_sample(path: str, own: TableTally) -> TableFile:
            # pca takes only the sites that have reads.
            chunks = read(path, complete=arguments.analysis is not SUBCOMMANDS["pca"], tally=own)
            return TableFile(path, chunks, own, arguments.region)

        return given_samples(arguments, read_sample, tally)
    if reference and operands == "A B ...":
        complete = UnionCompletion(reference, runtime, tally)
        return [TableFile(path, complete(read(path)), tally) for path in paths]
    tables = [TableFile(path, read(path, complete=True), tally) for path in paths]
    return tables[0] if operands == "[FILE]" else tables


def main(argv: Sequence[str]) -> int:
    if argv and argv[0] in SUBCOMMANDS:
        return runner.run(subcommand_parser(argv[0]), command, argv[1:])
    if len(argv) > 1 and re.fullmatch(r"[A-Za-z][A-Za-z_-]*", argv[0]) and not os.path.exists(argv[0]):
        return runner.run(_refusing_parser(), command, argv[:1])
    return runner.run(build_parser(), command, argv)
