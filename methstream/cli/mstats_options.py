"""The options that several subcommands of mstats share."""

from collections.abc import Callable
from textwrap import dedent, indent

from methstream.cli.options import Parser, add_common_options, bounded
from methstream.options import name_list
from methstream.tables.formats import INPUT_FORMATS

TABLE_HELP = "a count table or a methylome, plain or compressed"


def new_parser(
    name: str,
    description: str,
    examples: str,
    operands: str = "[FILE]",
    prog: str = "",
    path: Callable[[str], str] = str,
) -> Parser:
    usage = f"%(prog)s [options] {operands}"
    parser = Parser(
        prog or f"mstats {name}", dedent(description).strip(), indent(dedent(examples).strip(), "  "), usage
    )
    parser.set_defaults(subcommand=name, plot=None)
    if operands == "[FILE]":
        parser.add_argument("input", metavar="FILE", nargs="?", type=path, default="-", help=f"{TABLE_HELP} [stdin]")
    return parser


def add_plot(parser: Parser, drawn: str) -> None:
    parser.add_argument("--plot", metavar="FILE", help=f"draw {drawn} in FILE: .png, .svg or .pdf [no plot]")


def with_table_options(parser: Parser, drawn: str | None) -> Parser:
    if drawn:
        add_plot(parser, drawn)
    formats = f"the tables' format: {', '.join(INPUT_FORMATS)} [found from the content]"
    parser.add_argument("--input-format", metavar="FORMAT", choices=INPUT_FORMATS, help=formats)
    add_common_options(parser, "add the cytosines that a table lacks, and its strands and contexts if it has none")
    return parser


def add_control(parser: Parser) -> None:
    parser.add_argument(
        "--control",
        metavar="CONTIGS",
        type=name_list,
        action="extend",
        default=[],
        help="unmethylated contigs, joined by commas: they give the conversion rate and count towards nothing else",
    )


def add_annotation(parser: Parser, *, several: bool, required: bool = True) -> None:
    parser.add_argument(
        "--annotation",
        metavar="FILE",
        action="append",
        default=[],
        required=required,
        help="features as BED, GFF3 or GTF, plain or compressed, in any order" + "; may be repeated" * several,
    )
    parser.add_argument(
        "--feature-type",
        metavar="TYPES",
        type=name_list,
        default=[],
        help="the types to take from a GFF3 or GTF, joined by commas, or all [gene, or a file's only type]",
    )
    if several:
        parser.add_argument(
            "--flank", metavar="BP", type=bounded(int, 0, 1e9), default=2000, help="bases on either side [%(default)s]"
        )
        parser.add_argument(
            "--bins",
            metavar="N",
            type=bounded(int, 1, 1000),
            default=20,
            help="bins in the body and in each flank [20]",
        )


def add_max_error(parser: Parser) -> None:
    parser.add_argument(
        "--max-error",
        metavar="SHARE",
        type=bounded(float, 0, 1),
        default=0.01,
        help="the expected share of wrong calls among those that the suggested threshold keeps [%(default)s]",
    )


def _fractions(text: str) -> list[float]:
    return [bounded(float, 0.001, 1)(part) for part in name_list(text)]


_fractions.__name__ = "list of numbers"


def add_thinning(parser: Parser, fractions: str) -> None:
    parser.add_argument(
        "--method", choices=("regional", "joint", "separate"), default="regional", help="the HMM to test [%(default)s]"
    )
    parser.add_argument(
        "--fractions", metavar="LIST", type=_fractions, default=fractions, help="shares of reads to keep [%(default)s]"
    )
    parser.add_argument("--seed", metavar="N", type=bounded(int, 0), default=1, help="seed of the thinning [1]")
