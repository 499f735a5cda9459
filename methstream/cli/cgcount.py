"""cgcount: sorted alignments in, a row for each cytosine out."""

import argparse
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import fields
from typing import TYPE_CHECKING

from methstream.aligners.libraries import LIBRARIES
from methstream.cli import runner
from methstream.cli.options import Parser, add_common_options, bounded, track_context
from methstream.options import context_list
from methstream.runtime import Runtime
from methstream.summary import Summary
from methstream.tables.formats import COUNT_FORMATS, TRACK_FORMATS

if TYPE_CHECKING:
    from methstream.count.options import CountOptions
    from methstream.sites import Sites

_DESCRIPTION = """\
Count methylated and unmethylated reads at every cytosine of a genome.

Reads BAM, SAM or CRAM sorted by position, from FILE or stdin; no index is
needed. Writes Bismark's cytosine report by default: contig, position, strand,
methylated reads, unmethylated reads, context and trinucleotide, for covered
and uncovered cytosines alike. Overlapping mates vote once."""

_EXAMPLES = """\
  cgcount -T ref.fa sorted.bam -o leaf.CX.gz
  samtools sort -u aln.bam | cgcount -T ref.fa | hmmimpute | mstats
  cgcount -T ref.fa sorted.bam --context CG --merge-cg -O dss -o leaf.dss.txt
  cgcount -T ref.fa sorted.bam --mbias mbias.tsv --mbias-plot mbias.png -o /dev/null
  cgcount -T ref.fa sorted.bam --trim-r2-5prime 2 --region Chr1:1-500,000"""

_KEPT_RECORDS = {
    "duplicates": "duplicates (flag 0x400), as RRBS and amplicons need",
    "improper": "paired reads that are not in a proper pair (no flag 0x2)",
    "multimapped": "reads whose NH tag is above 1",
    "qc-fail": "reads that failed quality checks (flag 0x200)",
    "secondary": "secondary records (flag 0x100)",
    "supplementary": "supplementary records (flag 0x800)",
    "unmapped": "reads flagged unmapped (0x4) that still have a place and a CIGAR",
}
_count = bounded(int, 0, 10**9)


def build_parser() -> Parser:
    parser = Parser("cgcount", _DESCRIPTION, _EXAMPLES)
    parser.add_argument("input", metavar="FILE", nargs="?", default="-", help="sorted BAM, SAM or CRAM [stdin]")
    add_common_options(parser, "the FASTA that the reads were aligned to (required)", needs_reference=True)
    _add_row_options(parser)
    _add_read_options(parser)
    _add_bias_options(parser)
    return parser


def _add_row_options(parser: Parser) -> None:
    add = parser.add_argument_group("rows").add_argument
    formats = [*COUNT_FORMATS, *TRACK_FORMATS]
    add(
        "-O",
        "--output-format",
        metavar="FORMAT",
        type=str.lower,
        choices=formats,
        default="cx",
        help=f"{', '.join(formats)}; only cx lists uncovered sites [cx]",
    )
    add("--write-index", action="store_true", help="also write a CSI index for tabix; needs -o FILE.gz")
    add(
        "--context",
        metavar="LIST",
        dest="contexts",
        type=context_list,
        action="extend",
        help="any of CG, CHG and CHH, joined by commas [all; CG for bedgraph and bigwig, which hold one]",
    )
    add(
        "--region",
        metavar="REGION",
        dest="regions",
        action="append",
        help="only sites in CONTIG or CONTIG:START-END (1-based); may be repeated [the whole genome]",
    )
    add("--bed", metavar="FILE", help="only sites in the regions of a BED file, or in a --region")
    add("--min-depth", metavar="N", type=_count, default=0, help="only sites with N reads or more [0]")
    add("--merge-cg", action="store_true", help="add up the two strands of each CG, in one row at its C")
    add(
        "--max-variant-share",
        metavar="SHARE",
        type=bounded(float, 0, 1),
        default=1.0,
        help="clear the counts of a site where more than SHARE of the other strand's reads show a C>T variant [1: off]",
    )
    add(
        "--min-opposite-depth",
        metavar="N",
        type=_count,
        default=4,
        help="reads of the other strand that it takes to call a variant [4]",
    )


def _add_read_options(parser: Parser) -> None:
    add = parser.add_argument_group("reads").add_argument
    add(
        "--min-mapq",
        metavar="N",
        type=bounded(int, 0, 255),
        help="drop reads of lower mapping quality [10; 0 for Bismark's reads and rescued reads]",
    )
    add("--min-base-quality", metavar="N", type=bounded(int, 0, 255), default=5, help="drop bases of lower quality [5]")
    for name, records in _KEPT_RECORDS.items():
        add(f"--keep-{name}", action="store_true", help=f"count {records}")
    add("--no-rescued", action="store_true", help="drop the reads that bamrescue placed")
    add(
        "--min-conversion",
        metavar="SHARE",
        type=bounded(float, 0, 1),
        default=0.0,
        help="drop a read with 3 or more unconverted CHH, if less than SHARE of its CHH are converted [0: off]",
    )
    add(
        "--library",
        metavar="KIND",
        type=str.lower,
        choices=LIBRARIES,
        help="directional, pbat or non-directional: gives the strand of reads with no strand tag [directional]",
    )


def _add_bias_options(parser: Parser) -> None:
    add = parser.add_argument_group("bias along the reads").add_argument
    add("--mbias", metavar="FILE", help="write the level at each position in the reads, as TSV")
    add("--mbias-plot", metavar="FILE", help="draw the same as FILE.png, .svg or .pdf")
    for read, name in ((1, "read 1 and single reads"), (2, "read 2")):
        for end in (5, 3):
            add(
                f"--trim-r{read}-{end}prime",
                metavar="N",
                type=_count,
                default=0,
                help=f"ignore N bases at the {end}' end of {name}, as sequenced [0]",
            )


def _count_options(arguments: argparse.Namespace) -> "CountOptions":
    from methstream.count.options import CountOptions

    if arguments.output_format in TRACK_FORMATS:
        arguments.contexts = track_context(arguments.contexts, arguments.output_format)
    given = {field.name: getattr(arguments, field.name) for field in fields(CountOptions)}
    given |= {name: tuple(value) for name, value in given.items() if isinstance(value, list)}
    return CountOptions(**{name: value for name, value in given.items() if value is not None})


def _command(arguments: argparse.Namespace, runtime: Runtime) -> Summary:
    from methstream.count.counter import count_cytosines
    from methstream.count.mbias import mbias_files
    from methstream.count.tally import CountTally
    from methstream.io.alignments import open_alignments
    from methstream.io.reference import Reference
    from methstream.tables.writer import write_table

    options = _count_options(arguments)
    tally = CountTally(mbias=bool(arguments.mbias or arguments.mbias_plot))

    def chunks() -> Generator["Sites", None, None]:
        with (
            Reference(arguments.reference, runtime) as reference,
            open_alignments(arguments.input, reference, runtime) as alignments,
        ):
            yield from count_cytosines(alignments, reference, options, runtime, tally)

    with mbias_files(tally, arguments.mbias, arguments.mbias_plot), closing(chunks()) as rows:
        write_table(arguments.output, rows, arguments.output_format, runtime, write_index=arguments.write_index)
    return Summary(tally.summary_lines(), tally.figures(), tally.warnings())


def main(argv: Sequence[str]) -> int:
    return runner.run(build_parser(), _command, argv)
