"""hmmimpute: a count table in, a complete methylome out."""

import argparse
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

from methstream.cli import runner
from methstream.cli.options import Parser, add_common_options, add_sheet_option, add_table_output, chosen
from methstream.contexts import CLASS_NAMES
from methstream.errors import UsageError
from methstream.impute.options import ImputeOptions
from methstream.options import context_list
from methstream.runtime import Runtime
from methstream.summary import Summary
from methstream.tables.endings import output_format, track_context
from methstream.tables.formats import INPUT_FORMATS, METHYLOME_FORMATS, SEGMENT_FORMATS, TRACK_FORMATS
from methstream.tables.track_options import TrackOptions

if TYPE_CHECKING:
    from methstream.cohort.calling.folder import Folder

_FORMATS, _DEFAULT_FORMAT = [*METHYLOME_FORMATS, *TRACK_FORMATS, *SEGMENT_FORMATS], "methimpute"

_DESCRIPTION = """\
Call the methylation status and level of every cytosine, covered or not.

Reads a count table from FILE or stdin, plain or compressed, and finds its
format from its content. Fits a hidden Markov model to it, and writes
METHimpute's 11 columns by default. The table waits in a temporary file of
under 4 bytes a cytosine, so memory does not grow with the genome.

With --cohort it calls several tables together. The other samples inform each
as far as they prove to be like it, and its own reads win."""

_EXAMPLES = """\
  cgcount --multireads -T ref.fa sorted.bam | hmmimpute -o leaf.tsv.gz
  hmmimpute -T ref.fa leaf.CGmap.gz --control chrC -o leaf.tsv.gz
  hmmimpute leaf.CX.gz -O methylstar -o leaf.txt
  hmmimpute leaf.CX.gz --fit-on Chr1 --save-model leaf.json -o leaf.CG.bw
  hmmimpute leaf.CX.gz --model leaf.json -O segments -o leaf.bed
  hmmimpute --cohort --out-dir methylomes counts/*.CX.gz
  hmmimpute --cohort --save-cohort all.cohort counts/*.CX.gz
  hmmimpute --part 2/10 --out-dir part2 all.cohort"""

_USAGE = """%(prog)s [options] [FILE]
       %(prog)s [options] --cohort --out-dir DIR FILE...
       %(prog)s [options] --part I/N --out-dir DIR FILE"""


def build_parser() -> Parser:
    parser = Parser("hmmimpute", _DESCRIPTION, _EXAMPLES, _USAGE)
    parser.add_argument("input", metavar="FILE", nargs="?", default="-", help="a sorted count table [stdin]")
    parser.add_argument("inputs", metavar="FILE", nargs="*", default=[], help="further tables, for --cohort")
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
    parser.add_options(TrackOptions)
    add = parser.group("a cohort").add_argument
    add("--cohort", action="store_true", help="call the tables together, each as a sample named after its file")
    add_sheet_option(parser.group("a cohort"), "take the cohort from a sheet with the columns sample and file")
    add("--out-dir", metavar="DIR", help="write each sample's methylome to DIR/SAMPLE.tsv.gz, or the ending of -O")
    add("--save-cohort", metavar="FILE", help="write the fitted cohort with its counts, for --part")
    add(
        "--part",
        metavar="I/N",
        type=_part,
        help="call part I of N of the genome from a saved cohort; cat joins a sample's parts",
    )
    parser.add_options(ImputeOptions)
    return parser


def _part(text: str) -> tuple[int, int]:
    part, _, parts = text.partition("/")
    if not (part.isdecimal() and parts.isdecimal() and 1 <= int(part) <= int(parts)):
        raise argparse.ArgumentTypeError(f"{text} is not I/N with I from 1 to N, such as 2/10")
    return int(part), int(parts)


def _command(arguments: argparse.Namespace, runtime: Runtime) -> Summary:
    if arguments.part:
        return _call_part(arguments, runtime)
    if arguments.cohort or arguments.samples:
        return _call_cohort(arguments, runtime)
    if arguments.inputs or arguments.out_dir or arguments.save_cohort:
        raise UsageError("several tables, --out-dir and --save-cohort need --cohort; or call one table, with -o")
    return _call_alone(arguments, runtime)


def _call_cohort(arguments: argparse.Namespace, runtime: Runtime) -> Summary:
    paths = [path for path in (arguments.input, *arguments.inputs) if path != "-"]
    only_saves = arguments.save_cohort and not arguments.out_dir and arguments.output == "-"
    folder = None if only_saves else _folder(arguments)
    if bool(paths) == bool(arguments.samples) or (paths and len(paths) <= len(arguments.inputs)):
        raise UsageError("give a cohort's tables either as files or in --samples SHEET; stdin has no sample name")
    if only_saves and (arguments.output_format or arguments.context_names or arguments.write_index):
        raise UsageError("-O, --context and --write-index shape the methylomes, so give them with --part or --out-dir")
    if only_saves:
        chosen(TrackOptions, arguments).check_format(_DEFAULT_FORMAT)
    from methstream.cohort.calling.files import CohortFiles, name_tables, write_cohort

    others = [arguments.reference, arguments.samples, arguments.report, arguments.save_cohort]
    tables = name_tables(paths, arguments.samples)
    files = CohortFiles(tables, arguments.reference, arguments.input_format, [path for path in others if path])
    return write_cohort(files, chosen(ImputeOptions, arguments), folder, arguments.save_cohort, runtime)


def _call_part(arguments: argparse.Namespace, runtime: Runtime) -> Summary:
    (part, parts), folder = arguments.part, _folder(arguments)
    if arguments.input == "-" or arguments.inputs or arguments.samples or arguments.save_cohort:
        raise UsageError("--part reads one FILE, which an earlier run wrote with --save-cohort")
    if chosen(ImputeOptions, arguments).changed() or arguments.reference or arguments.input_format:
        raise UsageError("--part fits nothing, so give -T and the options of the model to the run with --save-cohort")
    if parts > 1 and (folder.write_index or folder.format in ("bigwig", *SEGMENT_FORMATS)):
        raise UsageError("indexes, bigWigs and segments cannot be made in parts; join the parts and use mstats convert")
    if parts > 1 and folder.track.max_distance is not None:
        raise UsageError("--max-distance needs the reads of the next part too; join the parts and use mstats convert")
    from methstream.cohort.calling.files import write_part

    others = [arguments.report] if arguments.report else []
    folder = replace(folder, with_header=part == 1, holds_part=parts > 1)
    return write_part(arguments.input, part, parts, folder, others, runtime)


def _folder(arguments: argparse.Namespace) -> "Folder":
    if not arguments.out_dir or arguments.output != "-":
        raise UsageError("a cohort has a methylome for each sample, so it needs --out-dir DIR and takes no -o")
    name = arguments.output_format or _DEFAULT_FORMAT
    if arguments.segment_by and (arguments.segment_by != "status" or name not in SEGMENT_FORMATS):
        raise UsageError("a cohort has segments only by status, with -O segments; leave out --segment-by")
    from methstream.cohort.calling.folder import Folder

    return Folder(
        arguments.out_dir, name, _contexts(arguments, name), arguments.write_index, chosen(TrackOptions, arguments)
    )


def _contexts(arguments: argparse.Namespace, format_name: str) -> Sequence[str]:
    if format_name in TRACK_FORMATS:
        return track_context(arguments.context_names, format_name)
    return arguments.context_names or CLASS_NAMES


def _call_alone(arguments: argparse.Namespace, runtime: Runtime) -> Summary:
    from methstream.impute.outcome import Outcome
    from methstream.impute.output import MethylomeOutput, write_methylome
    from methstream.tables.reader import read_completed
    from methstream.tables.tally import TableTally

    name = output_format(arguments.output, arguments.output_format, _FORMATS, _DEFAULT_FORMAT)
    contexts = _contexts(arguments, name)
    track = chosen(TrackOptions, arguments)
    output = MethylomeOutput(arguments.output, name, arguments.write_index, contexts, arguments.segment_by, track)
    options, tally, outcome = chosen(ImputeOptions, arguments), TableTally(), Outcome()
    counts = read_completed(arguments.input, arguments.reference, arguments.input_format, runtime, tally)
    with closing(counts):
        written = write_methylome(
            counts, options, output, runtime, outcome, "stdin" if arguments.input == "-" else arguments.input
        )
    return tally.summary() + outcome.summary() + written


def main(argv: Sequence[str]) -> int:
    return runner.run(build_parser(), _command, argv)
