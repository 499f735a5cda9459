"""The bamrescue command."""

import argparse
import re
import sys
from collections.abc import Sequence
from dataclasses import replace

from methstream.cli import runner
from methstream.cli.options import Parser, add_common_options, chosen
from methstream.errors import UsageError
from methstream.options import declared
from methstream.rescue.options import BAM_ABS_GROUP, RescueOptions
from methstream.runtime import Runtime
from methstream.summary import Summary

_DESCRIPTION = """\
Place multi-mapped bisulfite reads: sorted BAM, SAM or CRAM in, sorted BAM out.

Each place that the aligner lists for a read, in XA or as a secondary record,
is scored against the reference and the uniquely mapped reads there. A read or
pair with a clear best place becomes one primary record there, with MAPQ from
its posterior, rp:f the posterior and rn:i the number of candidates. Its other
records are dropped. Other records pass through unchanged, but see --trust-mapq.
An --ambiguous read that is not placed gets MAPQ 0 and NH, for cgcount
--multireads."""

_EXAMPLES = """\
  bwameth.py -Mh200 --reference ref.fa R1.fq R2.fq | samtools sort -u |
    bamrescue -u -T ref.fa | cgcount --multireads -T ref.fa > counts.CX
  bamrescue -T ref.fa -o rescued.bam --write-index sorted.bam
  bamrescue -T ref.fa --method bam-abs --cutoff 0.05 -o rescued.bam sorted.bam
  bamrescue -T ref.fa --ambiguous R1.fq.gz R2.fq.gz --bismark-genome genome/ \\
    < bismark.sorted.bam > rescued.bam"""


def build_parser() -> Parser:
    parser = Parser("bamrescue", _DESCRIPTION, _EXAMPLES)
    parser.add_argument("input", metavar="FILE", nargs="?", default="-", help="alignments sorted by position [stdin]")
    group = parser.add_argument_group("output")
    group.add_argument("-u", "--uncompressed", action="store_true", help="write uncompressed BAM, for a pipe")
    group.add_argument("--no-PG", action="store_true", help="add no @PG line to the header")
    group.add_argument("--write-index", action="store_true", help="with -o FILE, also write FILE.csi")
    parser.add_options(RescueOptions)
    add_common_options(parser, "the FASTA that the reads were aligned to (required)", needs_reference=True)
    parser.add_argument(
        "--memory",
        metavar="SIZE",
        type=_size,
        default=0,
        help="keep up to SIZE of temporary data in memory, such as 500M or 40G; it changes no result [0]",
    )
    return parser


def _size(text: str) -> int:
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)([KMGT])B?|0", text.upper())
    if not found:
        raise argparse.ArgumentTypeError("give a number and K, M, G or T, such as 40G")
    return int(float(found[1]) * 1024 ** (1 + "KMGT".index(found[2]))) if found[1] else 0


def main(argv: Sequence[str]) -> int:
    return runner.run(build_parser(), _command, argv)


def _command(arguments: argparse.Namespace, runtime: Runtime) -> Summary:
    from methstream.rescue.pipeline import rescue_file

    options = chosen(RescueOptions, arguments)
    for_bam_abs = [member.name for member, declaration in declared(options) if declaration.group == BAM_ABS_GROUP]
    if options.method != "bam-abs" and any(getattr(arguments, name) is not None for name in for_bam_abs):
        raise UsageError("--cutoff, --no-prior, --snp-rate, --cg-level and --ch-level need --method bam-abs")
    if arguments.output == "-" and sys.stdout.isatty():
        raise UsageError("BAM is not for a terminal; give -o FILE, or pipe it on")
    tally = rescue_file(
        arguments.input,
        arguments.reference,
        arguments.output,
        options,
        replace(runtime, memory_bytes=arguments.memory),
        command_line=() if arguments.no_PG else arguments.command_line,
        uncompressed=arguments.uncompressed,
        write_index=arguments.write_index,
    )
    return tally.summary()
