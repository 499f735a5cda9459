"""The bamrescue command."""

import argparse
import sys
from collections.abc import Generator, Sequence
from contextlib import closing

from methstream.aligners.libraries import LIBRARIES
from methstream.cli import runner
from methstream.cli.options import Parser, add_common_options, bounded
from methstream.errors import UsageError
from methstream.runtime import Runtime
from methstream.summary import Summary

_DESCRIPTION = """\
Place multi-mapped bisulfite reads: sorted BAM, SAM or CRAM in, sorted BAM out.

Each place that the aligner lists for a read, in XA or as a secondary record,
is scored against the reference and the uniquely mapped reads there. A read or
pair with a clear best place becomes one primary record there, with MAPQ from
its posterior, rp:f the posterior and rn:i the number of candidates. Its other
records are dropped. All other records pass through unchanged."""

_EXAMPLES = """\
  bwameth.py -Mh200 --reference ref.fa R1.fq R2.fq | samtools sort -u |
    bamrescue -u -T ref.fa | cgcount -T ref.fa > counts.CX
  bamrescue -T ref.fa -o rescued.bam --write-index sorted.bam
  bamrescue -T ref.fa --method bam-abs --cutoff 0.05 -o rescued.bam sorted.bam
  bamrescue -T ref.fa --ambiguous R1.fq.gz R2.fq.gz --bismark-genome genome/ \\
    < bismark.sorted.bam > rescued.bam"""

_BAM_ABS_OPTIONS = ("cutoff", "prior", "snp_rate", "cg_level", "ch_level")


def build_parser() -> Parser:
    parser = Parser("bamrescue", _DESCRIPTION, _EXAMPLES)
    share = bounded(float, 0, 1)
    parser.add_argument("input", metavar="FILE", nargs="?", default="-", help="alignments sorted by position [stdin]")
    parser.add_argument(
        "--method",
        choices=("bayes", "bam-abs"),
        default="bayes",
        help="bayes learns the sample's methylation; bam-abs is the method of Tran et al. 2016 [%(default)s]",
    )
    parser.add_argument(
        "--min-posterior",
        metavar="P",
        type=share,
        help="place a read if its best place is this likely; 0 places all that have candidates [0.9; 0 for bam-abs]",
    )

    group = parser.add_argument_group("output")
    group.add_argument("-u", "--uncompressed", action="store_true", help="write uncompressed BAM, for a pipe")
    group.add_argument("--no-PG", action="store_true", help="add no @PG line to the header")
    group.add_argument("--write-index", action="store_true", help="with -o FILE, also write FILE.csi")

    group = parser.add_argument_group("reads that Bismark set aside")
    group.add_argument(
        "--ambiguous",
        metavar="FASTQ",
        nargs="+",
        default=[],
        help="the file that bismark --ambiguous wrote, or both files for pairs; needs bowtie2 on PATH",
    )
    group.add_argument("--bismark-genome", metavar="DIR", help="the genome folder that Bismark aligned to")
    group.add_argument(
        "--library",
        type=str.lower,
        choices=LIBRARIES,
        help="the kind of library of those reads [from Bismark's @PG line]",
    )

    group = parser.add_argument_group("with --method bam-abs")
    group.add_argument(
        "--cutoff",
        metavar="S",
        type=bounded(float, 0),
        help="place a read if its best log10 score leads the second by S [0.2]",
    )
    group.add_argument(
        "--no-prior", dest="prior", action="store_false", default=None, help="take all bases as equally likely"
    )
    group.add_argument("--snp-rate", metavar="P", type=share, help="chance that a base is mutated [0.001]")
    group.add_argument("--cg-level", metavar="P", type=share, help="chance that a C before G is methylated [0.85]")
    group.add_argument("--ch-level", metavar="P", type=share, help="chance that any other C is methylated [0.02]")
    add_common_options(parser, "the FASTA that the reads were aligned to (required)", needs_reference=True)
    return parser


def main(argv: Sequence[str]) -> int:
    return runner.run(build_parser(), _command, argv)


def _command(options: argparse.Namespace, runtime: Runtime) -> Summary:
    from methstream.io.alignments import index_bam, open_alignments
    from methstream.io.output import DEFAULT_LEVEL, write_output
    from methstream.io.reference import Reference
    from methstream.rescue.header import with_program
    from methstream.rescue.options import RescueOptions
    from methstream.rescue.pipeline import rescue_reads
    from methstream.rescue.tally import RescueTally

    given = {name: getattr(options, name) for name in _BAM_ABS_OPTIONS if getattr(options, name) is not None}
    if given and options.method != "bam-abs":
        raise UsageError("--cutoff, --no-prior, --snp-rate, --cg-level and --ch-level need --method bam-abs")
    if options.output == "-" and sys.stdout.isatty():
        raise UsageError("BAM is not for a terminal; give -o FILE, or pipe it on")
    chosen = RescueOptions(
        method=options.method,
        min_posterior=options.min_posterior,
        ambiguous=tuple(options.ambiguous),
        bismark_genome=options.bismark_genome,
        library=options.library,
        **given,
    )
    tally = RescueTally()

    # A generator, so that the contig names and the header are freed before the index takes its memory.
    def pieces() -> Generator[bytes | memoryview, None, None]:
        with (
            Reference(options.reference, runtime) as reference,
            open_alignments(options.input, reference, runtime) as alignments,
        ):
            if not options.no_PG:
                alignments.header = with_program(alignments.header, options.command_line)
            yield from alignments.header.pieces()
            yield from rescue_reads(alignments, reference, chosen, runtime, tally)

    level, indexer = 0 if options.uncompressed else DEFAULT_LEVEL, index_bam if options.write_index else None
    with closing(pieces()) as bam:
        write_output(options.output, bam, runtime, bgzf_level=level, indexer=indexer)
    return tally.summary()
