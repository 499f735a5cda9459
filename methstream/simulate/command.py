"""The command line of the simulator."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import fields

from methstream.cli import runner
from methstream.cli.options import Parser, bounded
from methstream.errors import UsageError
from methstream.io.output import write_output
from methstream.runtime import Runtime
from methstream.simulate.design import CANDIDATE_LISTS, LIBRARIES, PROFILES, Design
from methstream.simulate.simulation import Simulation
from methstream.summary import Summary
from methstream.tables.writer import write_table

_EXAMPLES = """\
  python -m methstream.simulate --fasta ref.fa --bam reads.bam --truth truth.tsv.gz
  python -m methstream.simulate --paired --library pbat --fasta ref.fa --fastq R1.fq.gz --fastq2 R2.fq.gz
  python -m methstream.simulate --contigs 300M,9x200M --depth 1 -u --bam - | samtools view -c
"""
_OUTPUTS = {
    "fasta": "the reference",
    "repeats": "the repeat copies, as BED",
    "genes": "the genes, as BED",
    "truth": "the true level of every cytosine, in hmmimpute's layout",
    "counts": "a CX report drawn without making reads",
    "fastq": "the reads, or read 1 of each pair",
    "fastq2": "read 2 of each pair",
    "bam": "the reads, aligned and sorted",
}
_SETTINGS = {
    "seed": "the same seed and settings give the same bytes",
    "repeat_share": "share of the genome in repeat families",
    "identical_share": "share of the families whose copies are identical",
    "divergence": "mean distance between two copies in the other families",
    "mutation_rate": "share of bases at which the sample differs from the reference",
    "profile": f"the methylome: {', '.join(PROFILES)}",
    "cg_level": "CG methylation in the flat and tran profiles",
    "ch_level": "CHG and CHH methylation in the flat and tran profiles",
    "non_conversion": "chance that an unmethylated C stays C",
    "over_conversion": "chance that a methylated C becomes T",
    "depth": "sequenced bases for each base of the genome, both strands together",
    "depth_spread": "standard deviation of the logarithm of the local depth",
    "read_length": "bases in a read",
    "fragment_length": "mean bases in a pair's fragment",
    "library": ", ".join(LIBRARIES),
    "error_rate": "mean chance of a wrong base",
    "candidates": f"how the BAM lists a multiread's places: {', '.join(CANDIDATE_LISTS)}",
    "tie_margin": "places within this many mismatches of the best make a multiread",
}


def contig_lengths(text: str) -> tuple[int, ...]:
    lengths: list[int] = []
    for item in text.split(","):
        if not (match := re.fullmatch(r"(?:(\d+)x)?(\d+(?:\.\d+)?)([kMG]?)", item)):
            raise argparse.ArgumentTypeError(f"{item} is not a length such as 5000, 1.5M or 20x10k")
        lengths += [round(float(match[2]) * {"": 1, "k": 1e3, "M": 1e6, "G": 1e9}[match[3]])] * int(match[1] or 1)
    return tuple(lengths)


def build_parser() -> Parser:
    description = "Simulate a genome, its methylome and bisulfite reads, and keep the truth."
    parser = Parser("methstream.simulate", description, _EXAMPLES, "python -m %(prog)s [options]")
    outputs = parser.add_argument_group("outputs (- is stdout; .gz is compressed)")
    for name, text in _OUTPUTS.items():
        outputs.add_argument(f"--{name}", metavar="FILE", help=text)
    outputs.add_argument("-u", "--uncompressed", action="store_true", help="write uncompressed BAM, for a pipe")
    settings = parser.add_argument_group("settings")
    settings.add_argument(
        "--contigs",
        metavar="LENGTHS",
        type=contig_lengths,
        default=Design.contigs,
        help="such as 300M,9x200M [300k,200k]",
    )
    settings.add_argument("--paired", action="store_true", help="read both ends of each fragment")
    for name, text in _SETTINGS.items():
        default = getattr(Design, name)
        settings.add_argument(
            f"--{name.replace('_', '-')}",
            metavar={int: "N", float: "X", str: "NAME"}[type(default)],
            type=type(default),
            default=default,
            help=f"{text} [{default}]",
        )
    parser.add_argument("-@", "--threads", metavar="N", type=bounded(int, 1), help="[the usable CPUs, at most 4]")
    parser.set_defaults(tmp_dir=None, quiet=True, report=None, sample=None, output=None)
    return parser


def _simulate(options: argparse.Namespace, runtime: Runtime) -> Summary:
    paths = [path for name in _OUTPUTS if (path := getattr(options, name))]
    if not paths or len(set(paths)) < len(paths):
        raise UsageError("name one or more outputs, such as --fasta ref.fa, each with a file of its own")
    if options.fastq2 and not options.paired:
        raise UsageError("--fastq2 needs --paired")
    simulation = Simulation(Design(**{field.name: getattr(options, field.name) for field in fields(Design)}), runtime)
    for path, text in (
        (options.fasta, simulation.fasta()),
        (options.repeats, simulation.bed("repeats")),
        (options.genes, simulation.bed("genes")),
        (options.fastq, simulation.fastq(1)),
        (options.fastq2, simulation.fastq(2)),
    ):
        if path:
            write_output(path, text, runtime)
    if options.truth:
        write_table(options.truth, simulation.truth(), "methimpute", runtime)
    if options.counts:
        write_table(options.counts, simulation.counts(), "cx", runtime)
    if options.bam:
        simulation.write_bam(options.bam, 0 if options.uncompressed else 1)
    return Summary()


def main(argv: Sequence[str]) -> int:
    return runner.run(build_parser(), _simulate, argv)
