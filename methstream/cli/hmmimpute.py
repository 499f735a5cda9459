"""hmmimpute: a count table in, a complete methylome out."""

import argparse
from collections.abc import Sequence
from contextlib import closing

from methstream.cli import runner
from methstream.cli.options import Parser, add_common_options, add_table_output, chosen
from methstream.contexts import CLASS_NAMES
from methstream.impute.options import ImputeOptions
from methstream.options import context_list
from methstream.runtime import Runtime
from methstream.summary import Summary
from methstream.tables.endings import output_format, track_context
from methstream.tables.formats import INPUT_FORMATS, METHYLOME_FORMATS, SEGMENT_FORMATS, TRACK_FORMATS

_FORMATS, _DEFAULT_FORMAT = [*METHYLOME_FORMATS, *TRACK_FORMATS, *SEGMENT_FORMATS], "methimpute"

_DESCRIPTION = """\
Call the methylation status and level of every cytosine, covered or not.

Reads a count table from FILE or stdin, plain or compressed, and finds its
format from its content. Fits a hidden Markov model to it, and writes
METHimpute's 11 columns by default. The table waits in a temporary file of
under 4 bytes a cytosine, so memory does not grow with the genome."""

_EXAMPLES = """\
  cgcount --multireads -T ref.fa sorted.bam | hmmimpute -o leaf.tsv.gz
  hmmimpute -T ref.fa leaf.CGmap.gz --control chrC -o leaf.tsv.gz
  hmmimpute leaf.CX.gz -O methylstar -o leaf.txt
  hmmimpute leaf.CX.gz --fit-on Chr1 --save-model leaf.json -o leaf.CG.bw
  hmmimpute leaf.CX.gz --model leaf.json -O segments -o leaf.bed"""


def build_parser() -> Parser:
    parser = Parser("hmmimpute", _DESCRIPTION, _EXAMPLES)
    parser.add_argument("input", metavar="FILE", nargs="?", default="-", help="a sorted count table [stdin]")
    add_common_options(parser, "add the cytosines that the table lacks, and strands and contexts if it has none")
    group = parser.group("input and output")
    add = group.add_argument
    formats = f"{', '.join(INPUT_FORMATS)} [from the content]"
    add("--input-format", metavar="FORMAT", type=str.lower, choices=INPUT_FORMATS, help=formats)
    add_table_output(group, _FORMATS, _DEFAULT_FORMAT)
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
    from methstream.impute.outcome import Outcome
    from methstream.impute.output import MethylomeOutput, write_methylome
    from methstream.tables.reader import read_completed
    from methstream.tables.tally import TableTally

    contexts = arguments.context_names or CLASS_NAMES
    name = output_format(arguments.output, arguments.output_format, _FORMATS, _DEFAULT_FORMAT)
    if name in TRACK_FORMATS:
        contexts = track_context(arguments.context_names, name)
    output = MethylomeOutput(arguments.output, name, arguments.write_index, contexts, arguments.segment_by)
    options, tally, outcome = chosen(ImputeOptions, arguments), TableTally(), Outcome()
    counts = read_completed(arguments.input, arguments.reference, arguments.input_format, runtime, tally)
    with closing(counts):
        write_methylome(
            counts, options, output, runtime, outcome, "stdin" if arguments.input == "-" else arguments.input
        )
    return tally.summary() + outcome.summary()


def main(argv: Sequence[str]) -> int:
    return runner.run(build_parser(), _command, argv)
