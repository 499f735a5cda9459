"""hmmimpute: a count table in, a complete methylome out."""

import argparse
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING

from methstream.cli import runner
from methstream.cli.options import Parser, add_common_options, add_table_output, chosen, track_context
from methstream.errors import UsageError
from methstream.impute.options import ImputeOptions
from methstream.options import context_list
from methstream.runtime import Runtime
from methstream.summary import Summary
from methstream.tables.formats import INPUT_FORMATS, METHYLOME_FORMATS, TRACK_FORMATS, OutputFormat

if TYPE_CHECKING:
    from methstream.sites import Sites

_DESCRIPTION = """\
Call the methylation status and level of every cytosine, covered or not.

Reads a count table from FILE or stdin, plain or compressed, and finds its
format from its content. Fits a hidden Markov model to it, and writes
METHimpute's 11 columns by default. The table waits in a temporary file of
under 4 bytes a cytosine, so memory does not grow with the genome."""

_EXAMPLES = """\
  cgcount -T ref.fa sorted.bam | hmmimpute -o leaf.tsv.gz
  hmmimpute -T ref.fa leaf.CGmap.gz --control chrC -o leaf.tsv.gz
  hmmimpute leaf.CX.gz --method joint --states 3 --update constrained -O methylstar
  hmmimpute leaf.CX.gz --fit-on Chr1 --save-model leaf.json -O bigwig -o leaf.CG.bw
  hmmimpute leaf.CX.gz --model leaf.json -O segments -o leaf.bed"""

_BED = OutputFormat("contig position end", zero_based=True)


def build_parser() -> Parser:
    parser = Parser("hmmimpute", _DESCRIPTION, _EXAMPLES)
    parser.add_argument("input", metavar="FILE", nargs="?", default="-", help="a sorted count table [stdin]")
    add_common_options(parser, "add the cytosines that the table lacks, and strands and contexts if it has none")
    group = parser.group("input and output")
    add = group.add_argument
    formats = f"{', '.join(INPUT_FORMATS)} [from the content]"
    add("--input-format", metavar="FORMAT", type=str.lower, choices=INPUT_FORMATS, help=formats)
    add_table_output(group, [*METHYLOME_FORMATS, *TRACK_FORMATS, "segments"], "methimpute")
    add(
        "--context",
        metavar="LIST",
        dest="context_names",
        type=context_list,
        action="extend",
        help="write only these of CG, CHG and CHH; the model still sees all [all; CG for bedgraph and bigwig]",
    )
    add(
        "--segment-by",
        choices=("region", "status"),
        help="what the runs of -O segments share [region type for the regional method, else status]",
    )
    parser.add_options(ImputeOptions)
    return parser


def _command(arguments: argparse.Namespace, runtime: Runtime) -> Summary:
    from methstream.contexts import CLASS_NAMES
    from methstream.hmm.chains import of_classes
    from methstream.impute.imputation import impute
    from methstream.impute.outcome import Outcome
    from methstream.io.output import write_output
    from methstream.io.reference import Reference
    from methstream.tables.reader import read_table
    from methstream.tables.tally import TableTally
    from methstream.tables.writer import ending_mid_row, tabix_index, write_table

    if arguments.output_format in TRACK_FORMATS:
        arguments.context_names = track_context(arguments.context_names, arguments.output_format)
    if arguments.segment_by and arguments.output_format != "segments":
        raise UsageError("--segment-by needs -O segments")
    options, tally, outcome = chosen(ImputeOptions, arguments), TableTally(), Outcome()
    label = "stdin" if arguments.input == "-" else arguments.input
    classes = arguments.context_names and [CLASS_NAMES.index(name) for name in arguments.context_names]

    def chunks() -> Generator["Sites", None, None]:
        with ExitStack() as stack:
            reference = stack.enter_context(Reference(arguments.reference, runtime)) if arguments.reference else None
            read = partial(read_table, reference=reference, input_format=arguments.input_format, complete=True)
            yield from read(arguments.input, runtime, tally=tally)

    with closing(chunks()) as counts:
        if arguments.output_format == "segments":
            from methstream.impute.segments import segments

            indexer = partial(tabix_index, _BED) if arguments.write_index else None
            runs = segments(counts, options, runtime, outcome, label, by=arguments.segment_by, classes=classes)
            with closing(runs):
                write_output(arguments.output, ending_mid_row(runs), runtime, indexer=indexer)
        else:
            with closing(impute(counts, options, runtime, outcome, label)) as called:
                rows = (sites[of_classes(sites, classes)] for sites in called) if classes else called
                write_table(arguments.output, rows, arguments.output_format, runtime, write_index=arguments.write_index)
    return tally.summary() + outcome.summary()


def main(argv: Sequence[str]) -> int:
    return runner.run(build_parser(), _command, argv)
