"""Write man/*.1 from the filters' own parsers, so that the pages say what --help says."""

import argparse
import importlib
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from methstream import __version__

MAN = Path(__file__).resolve().parent.parent / "man"
DATE = "2026-12-31"
PURPOSES = {
    "bamrescue": "place multi-mapped bisulfite reads",
    "cgcount": "count methylated and unmethylated reads at every cytosine",
    "hmmimpute": "call and impute a complete methylome",
    "mstats": "analyse a count table or a methylome",
}
STATUSES = {
    "0": "Success.",
    "1": "Bad data, or a failed read or write. No output file is left.",
    "2": "Bad options.",
    "130, 143": "Stopped by SIGINT or SIGTERM.",
    "141": "The reader of the output closed its pipe. Nothing is printed.",
}


def escaped(line: str) -> str:
    line = line.rstrip().replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq").replace("^", r"\(ha")
    return r"\&" + line if line.startswith(".") else line


def as_written(text: str) -> list[str]:
    return [".nf", *(escaped(line) or r"\&" for line in text.strip("\n").splitlines()), ".fi"]


def filled(text: str) -> list[str]:
    return [escaped(line) for line in re.findall(r"\S.{0,58}(?=\s|$)|\S+", " ".join(text.split()))]


def paragraphs(text: str) -> Iterator[str]:
    for number, paragraph in enumerate(text.strip("\n").split("\n\n")):
        yield from [".PP"] * bool(number)
        yield from as_written(paragraph) if re.search(r"^ ", paragraph, re.MULTILINE) else filled(paragraph)


def options(parser: argparse.ArgumentParser, left_out: frozenset[str] = frozenset()) -> Iterator[str]:
    for action in (action for group in parser._action_groups for action in group._group_actions):
        value = action.metavar or ("{" + ",".join(map(str, action.choices)) + "}" if action.choices else action.dest)
        words = [rf"\fB{escaped(', '.join(action.option_strings))}\fR"] * bool(action.option_strings)
        if action.nargs != 0:
            words.append(rf"\fI{escaped(value if isinstance(value, str) else ' '.join(value))}\fR")
        if action.help != argparse.SUPPRESS and action.help not in left_out:
            yield from (".TP", " ".join(words), *filled(action.help % vars(action)))


def examples(parser: argparse.ArgumentParser) -> list[str]:
    return as_written(parser.epilog.removeprefix("examples:")) if parser.epilog else []


def synopsis(parser: argparse.ArgumentParser) -> list[str]:
    return as_written("\n".join(line.strip() for line in (parser.usage % {"prog": parser.prog}).splitlines()))


def page(tool: str) -> str:
    module = importlib.import_module(f"methstream.cli.{tool}")
    parser = module.build_parser()
    lines = [f'.TH {tool.upper()} 1 {DATE} "methstream {__version__}" "methstream manual"']
    lines += [".SH NAME", rf"{tool} \- {escaped(PURPOSES[tool])}", ".SH SYNOPSIS", *synopsis(parser)]
    lines += [".SH DESCRIPTION", *paragraphs(parser.description), ".SH OPTIONS", *options(parser)]
    subcommands = [module.subcommand_parser(name) for name in getattr(module, "SUBCOMMANDS", ())]
    if subcommands:
        uses = Counter(action.help for each in subcommands for action in each._actions if action.option_strings)
        common = frozenset(text for text, count in uses.items() if count > len(subcommands) / 2)
        lines += [".SH SUBCOMMANDS", *filled("The options above that most subcommands share are not listed again.")]
    for each in subcommands:
        lines += [f".SS {each.prog}", *synopsis(each), ".PP", *paragraphs(each.description), *options(each, common)]
        lines += [".PP", *examples(each)] if each.epilog else []
    lines += [".SH EXIT STATUS", *(line for code, text in STATUSES.items() for line in (".TP", f".B {code}", text))]
    others = [f".BR {other} (1)," for other in PURPOSES if other != tool]
    lines += [".SH EXAMPLES", *examples(parser), ".SH SEE ALSO", *others, ".BR samtools (1)"]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    for name in PURPOSES:
        (MAN / f"{name}.1").write_text(page(name))
