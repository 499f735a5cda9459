"""The command line of the simulator."""

import argparse
from collections.abc import Sequence

from methstream.cli import runner
from methstream.cli.options import Parser, chosen
from methstream.errors import UsageError
from methstream.io.output import write_output
from methstream.runtime import Runtime
from methstream.simulate.design import Design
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


def build_parser() -> Parser:
    description = "Simulate a genome, its methylome and bisulfite reads, and keep the truth."
    parser = Parser("methstream.simulate", description, _EXAMPLES, "python -m %(prog)s [options]")
    outputs = parser.add_argument_group("outputs (- is stdout; .gz is compressed)")
    for name, text in _OUTPUTS.items():
        outputs.add_argument(f"--{name}", metavar="FILE", help=text)
    outputs.add_argument("-u", "--uncompressed", action="store_true", help="write uncompressed BAM, for a pipe")
    parser.add_options(Design)
    parser.add_argument("-@", "--threads", metavar="N", type=int, help="[the usable CPUs, at most 4]")
    parser.set_defaults(tmp_dir=None, quiet=True, report=None, sample=None, output=None)
    return parser


def _simulate(arguments: argparse.Namespace, runtime: Runtime) -> Summary:
    paths = [path for name in _OUTPUTS if (path := getattr(arguments, name))]
    if not paths or len(set(paths)) < len(paths):
        raise UsageError("name one or more outputs, such as --fasta ref.fa, each with a file of its own")
    if arguments.fastq2 and not arguments.paired:
        raise UsageError("--fastq2 needs --paired")
    if arguments.contigs:
        del arguments.contigs[:-1]  # as with every other setting, the last one given counts
    simulation = Simulation(chosen(Design, arguments), runtime)
    for path, text in (
        (arguments.fasta, simulation.fasta()),
        (arguments.repeats, simulation.bed("repeats")),
        (arguments.genes, simulation.bed("genes")),
        (arguments.fastq, simulation.fastq(1)),
        (arguments.fastq2, simulation.fastq(2)),
    ):
        if path:
            write_output(path, text, runtime)
    if arguments.truth:
        write_table(arguments.truth, simulation.truth(), "methimpute", runtime)
    if arguments.counts:
        write_table(arguments.counts, simulation.counts(), "cx", runtime)
    if arguments.bam:
        simulation.write_bam(arguments.bam, 0 if arguments.uncompressed else 1)
    return Summary()


def main(argv: Sequence[str]) -> int:
    return runner.run(build_parser(), _simulate, argv)
