"""mstats: a count table or a methylome in, figures out."""

import argparse
import os
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from textwrap import dedent

from methstream.cli import runner
from methstream.cli.mstats_options import (
    TABLE_HELP,
    add_annotation,
    add_control,
    add_max_error,
    add_plot,
    add_thinning,
    new_parser,
    with_table_options,
)
from methstream.cli.options import Parser, add_common_options, bounded
from methstream.options import name_list
from methstream.runtime import Runtime
from methstream.summary import Summary
from methstream.tables.formats import COUNT_FORMATS


def _table_path(text: str) -> str:
    """A subcommand that is misspelt, or follows an option, would be taken for a file."""
    if not os.path.exists(text) and text.isalpha() and (meant := get_close_matches(text, SUBCOMMANDS, 1, 0.8)):
        raise argparse.ArgumentTypeError(f"there is no file {text}; for the subcommand, start with: mstats {meant[0]}")
    return text


def _summary(prog: str = "", more: str = "") -> Parser:
    description = """
        Summarise a table by context: sites, depth, the shares with no reads, with 1 or 2 and with
        more, and the weighted level. For a methylome, also the share methylated, the recalibrated
        level, and the share of calls with a posterior of 0.9 or more in each coverage class.
    """
    examples = """
        cgcount -T ref.fa aln.bam | hmmimpute | tee methylome.tsv | mstats
        mstats summary --control chrC,lambda --json counts.CX.gz
    """
    parser = new_parser("summary", f"{dedent(description)}\n{more}", examples, prog=prog, path=_table_path)
    parser.add_argument("--json", action="store_true", help="write JSON, with an object for each context")
    add_control(parser)
    return with_table_options(parser, "the coverage classes and levels")


def _coverage() -> Parser:
    description = "Count the sites at each read depth, by context."
    return with_table_options(
        new_parser("coverage", description, "mstats coverage --plot depth.png counts.CX.gz"), "the depths"
    )


def _confidence() -> Parser:
    description = """
        Show how sure the calls are, and suggest a threshold.
        Gives the distribution of posteriorMax by coverage class, and its mean at sites with no reads
        by distance to the nearest covered site. A count table is first called as hmmimpute would.
    """
    parser = new_parser("confidence", description, "mstats confidence --plot confidence.png methylome.tsv.gz")
    add_max_error(parser)
    return with_table_options(parser, "both distributions")


def _correlation() -> Parser:
    description = """
        Show how the correlation of neighbouring sites decays.
        Gives it for each pair of contexts and each distance, with the curve that hmmimpute fits.
    """
    parser = new_parser("correlation", description, "mstats correlation --plot decay.png counts.CX.gz")
    parser.add_argument("--contexts", choices=("three", "six"), default="three", help="the contexts [%(default)s]")
    parser.add_argument(
        "--separate", action="store_true", help="pair each site with the next of its own context, not the next of any"
    )
    return with_table_options(parser, "the correlations and their curves")


def _profile() -> Parser:
    description = """
        Give the levels along features and their flanks.
        Each feature is read from its 5' end and scaled to one length. Rows are by context, coverage
        class and bin.
    """
    examples = """
        mstats profile --annotation genes.gff3 --annotation TEs.bed --plot profile.png methylome.tsv.gz
        mstats profile --annotation genes.gtf.gz --feature-type exon --flank 200 counts.CX.gz
    """
    parser = new_parser("profile", description, examples)
    add_annotation(parser, several=True)
    return with_table_options(parser, "the profiles")


def _windows() -> Parser:
    description = """
        Sum the counts in windows of one size.
        Writes a row for each window and context that has sites. Starts count from 0, as in BED.
    """
    parser = new_parser("windows", description, "mstats windows --size 100 -o windows.tsv.gz methylome.tsv.gz")
    parser.add_argument(
        "--size", metavar="N", type=bounded(int, 1, 1e12), default=100_000, help="bases in a window [%(default)s]"
    )
    return with_table_options(parser, "the levels along the genome")


def _regions() -> Parser:
    description = """
        Sum the counts over each feature of an annotation.
        Writes a row for each feature and context, in the annotation's order. Features may overlap.
        Sites of both strands count. Starts count from 0, as in BED.
    """
    parser = new_parser("regions", description, "mstats regions --annotation genes.gff3 methylome.tsv.gz > genes.tsv")
    add_annotation(parser, several=False)
    return with_table_options(parser, "the distribution of the features' levels")


def _compare() -> Parser:
    description = """
        Score one methylome against another.
        Gives precision, recall and F1 of B's calls with A as the truth, by state and context, and the
        correlation of levels by site and by 100 bp window, over the sites that both have. A count
        table is first called as hmmimpute would.
    """
    parser = new_parser("compare", description, "mstats compare deep.tsv.gz shallow.tsv.gz", "A B")
    parser.add_argument("inputs", metavar="TABLE", nargs=2, help=f"{TABLE_HELP}; one may be - for stdin")
    return with_table_options(parser, "the scores")


def _saturation() -> Parser:
    description = """
        Find out whether the library was sequenced deeply enough.
        Thins the reads, calls the sites again with the HMM and with the binomial test, and scores each
        against its own calls on the full data.
    """
    parser = new_parser(
        "saturation", description, "cgcount -T ref.fa aln.bam | mstats saturation --plot saturation.png"
    )
    add_thinning(parser, "0.9,0.8,0.7,0.6,0.5,0.4,0.3,0.2,0.1")
    return with_table_options(parser, "F1, the missing share and the levels against depth")


def _merge() -> Parser:
    description = """
        Add up the counts of replicates.
        Writes a count table with every site that any table has. The tables may differ in format, in
        their rows and in the order of their contigs.
    """
    parser = new_parser(
        "merge", description, "mstats merge rep1.CX.gz rep2.CX.gz | hmmimpute -o both.tsv.gz", "A B ..."
    )
    parser.add_argument("inputs", metavar="TABLE", nargs="+", help=f"{TABLE_HELP}; one may be - for stdin")
    formats = f"{', '.join(COUNT_FORMATS)} [cx]"
    parser.add_argument("-O", "--output-format", metavar="FORMAT", choices=COUNT_FORMATS, default="cx", help=formats)
    parser.add_argument("--write-index", action="store_true", help="also write a CSI index of -o FILE.gz")
    return with_table_options(parser, "the depths of the sum")


def _matrix() -> Parser:
    description = """
        Tabulate sites by samples, and give their frequency spectrum.
        Writes a row for each site that any table has and a column for each table. The spectrum counts
        the sites that have a call in every sample by the number of samples in which they are methylated.
    """
    examples = """
        mstats matrix --context CG --spectrum spectrum.tsv -o levels.tsv.gz lines/*.tsv.gz
        mstats matrix --value status --min-posterior 0.99 --names parent,child p.tsv.gz c.tsv.gz
    """
    parser = new_parser("matrix", description, examples, "A B ...")
    add, share, count = parser.add_argument, bounded(float, 0, 1), bounded(int, 0, 1e9)
    add("inputs", metavar="TABLE", nargs="+", help=f"{TABLE_HELP}; one may be - for stdin")
    values = "level (recalibrated, in a methylome), status (U, I or M) or counts (two columns a sample) [level]"
    add("--value", metavar="VALUE", choices=("level", "status", "counts"), default="level", help=values)
    add("--names", metavar="NAMES", type=name_list, help="the samples' names, joined by commas [from the file names]")
    add("--context", choices=("CG", "CHG", "CHH"), help="keep one context [all]")
    add("--min-depth", metavar="N", type=count, default=0, help="with fewer reads, level and status are NA [0]")
    add("--min-posterior", metavar="P", type=share, default=0, help="likewise for a methylome's less sure calls [0]")
    add(
        "--min-level",
        metavar="L",
        type=share,
        default=0.5,
        help="the level at which counts are called methylated [0.5]",
    )
    add("--min-samples", metavar="N", type=count, default=0, help="leave out sites with a call in fewer samples [0]")
    add("--spectrum", metavar="FILE", help="write the methylation site frequency spectrum to FILE")
    return with_table_options(parser, "the spectrum")


def _model() -> Parser:
    description = """
        Show a saved model: its convergence, emissions and transitions.
        The emissions stand beside the reads that the model was fitted to.
    """
    examples = """
        hmmimpute --save-model model.json -o methylome.tsv.gz counts.CX.gz
        mstats model --plot model.png model.json
    """
    parser = new_parser("model", description, examples, "[FILE.json]")
    parser.add_argument(
        "input", metavar="FILE.json", nargs="?", default="-", help="from hmmimpute --save-model [stdin]"
    )
    add_plot(parser, "all three")
    add_common_options(parser, "not used, since a model needs no reference")
    return parser


def _report() -> Parser:
    description = """
        Write one HTML page with the tables and plots of a sample.
        Reads the table once. The page needs no other file and no network. Its saturation analysis runs
        on evenly spaced stretches of the genome.
    """
    examples = """
        mstats report --annotation genes.gff3 --control chrC -o report.html methylome.tsv.gz
        cgcount -T ref.fa aln.bam | hmmimpute | mstats report --sample leaf > leaf.html
    """
    parser = new_parser("report", description, examples)
    add_control(parser)
    add_annotation(parser, several=True, required=False)
    add_max_error(parser)
    parser.add_argument("--model", metavar="FILE", help="also show this model, from hmmimpute --save-model")
    parser.add_argument("--no-saturation", action="store_true", help="leave out the saturation analysis")
    add_thinning(parser, "0.9,0.7,0.5,0.3,0.1")
    return with_table_options(parser, None)


SUBCOMMANDS: dict[str, Callable[[], Parser]] = {
    "summary": _summary,
    "coverage": _coverage,
    "confidence": _confidence,
    "correlation": _correlation,
    "profile": _profile,
    "windows": _windows,
    "regions": _regions,
    "compare": _compare,
    "saturation": _saturation,
    "merge": _merge,
    "matrix": _matrix,
    "model": _model,
    "report": _report,
}


def build_parser() -> Parser:
    """mstats without a subcommand, which is `mstats summary`."""
    purposes = {name: (build().description or "").splitlines()[0] for name, build in SUBCOMMANDS.items()}
    purposes["summary"] = "As above. This is what runs when no subcommand is named."
    listing = "".join(f"  {name:<12} {purpose}\n" for name, purpose in purposes.items())
    parser = _summary("mstats", f"subcommands (each has its own --help):\n{listing}")
    parser.usage = "%(prog)s [SUBCOMMAND] [options] [FILE]"
    return parser


def command(options: argparse.Namespace, runtime: Runtime) -> Summary:
    from methstream.cli.mstats_commands import run_subcommand

    return run_subcommand(options, runtime)


def main(argv: Sequence[str]) -> int:
    if argv and argv[0] in SUBCOMMANDS:
        return runner.run(SUBCOMMANDS[argv[0]](), command, argv[1:])
    return runner.run(build_parser(), command, argv)
