"""The options that every filter shares."""

import argparse
from functools import partial
from typing import Any, NoReturn, TypeVar

from methstream import __version__
from methstream.errors import UsageError
from methstream.options import Option, Options, declared, flag
from methstream.tables.endings import INDEX_HELP

Chosen = TypeVar("Chosen", bound=Options)


class Parser(argparse.ArgumentParser):
    """The description and the examples are printed as written, and the man page is made from the same text."""

    def __init__(self, prog: str, description: str, examples: str = "", usage: str | None = None) -> None:
        super().__init__(
            prog=prog,
            usage=usage or "%(prog)s [options] [FILE]",
            description=description,
            epilog=f"examples:\n{examples}" if examples else None,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        self._groups: dict[str | None, Any] = {None: self}

    def group(self, title: str | None) -> Any:
        if title not in self._groups:
            self._groups[title] = self.add_argument_group(title)
        return self._groups[title]

    def add_options(self, options_class: type[Options]) -> None:
        """An option that is not given is None in the namespace, so that `chosen` leaves it to the class."""
        for member, declaration in declared(options_class):
            settings = _settings(member.default, declaration)
            flags = filter(None, [declaration.short, flag(options_class, member.name)])
            self.group(declaration.group).add_argument(*flags, dest=member.name, **settings)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see {self.prog} --help")


class GivenOnce(argparse.Action):
    """For an option whose second value a user would expect to add to the first."""

    def __call__(self, parser: argparse.ArgumentParser, namespace: Any, value: Any, flag: str | None = None) -> None:
        if getattr(namespace, self.dest) is not None:
            parser.error(f"{flag} can be given only once; make a run for each")
        setattr(namespace, self.dest, value)


def _settings(default: Any, declaration: Option) -> dict[str, Any]:
    """The arguments of add_argument."""
    text = declaration.help
    if isinstance(default, bool):
        return {"action": "store_const", "const": not default, "help": text}
    if not text.endswith("]") and default not in (None, ()):
        text += f" [{','.join(map(str, default)) if isinstance(default, tuple) else default}]"
    parse = declaration.parse or (type(default) if isinstance(default, int | float) else str)
    if declaration.choices and parse is str:
        parse = partial(_spelt_as_choice, declaration)
    metavar = declaration.metavar or "{" + ",".join(map(str, declaration.choices)) + "}"
    adds_up = isinstance(default, tuple) and declaration.adds_up and not declaration.nargs
    action = GivenOnce if declaration.once else "append" if adds_up else "store"
    return {"action": action, "type": parse, "metavar": metavar, "nargs": declaration.nargs, "help": text}


def _spelt_as_choice(declaration: Option, word: str) -> str:
    return next((choice for choice in declaration.choices if choice.lower() == word.lower()), word)


def chosen(options_class: type[Chosen], arguments: argparse.Namespace) -> Chosen:
    """The options of this class that the command line gave."""
    given = {}
    for member, _ in declared(options_class):
        value = getattr(arguments, member.name)
        if isinstance(value, list):  # its items may be lists, one for each time that it was given
            value = tuple(item for part in value for item in (part if isinstance(part, list) else [part]))
        if value is not None:
            given[member.name] = value
    return options_class(**given)


def add_common_options(parser: argparse.ArgumentParser, reference_help: str, *, needs_reference: bool = False) -> None:
    """Add all but the input. A filter with one input calls it `input`, with "-" as the default."""
    group = parser.add_argument_group("common options")
    group.add_argument("-T", "--reference", metavar="FASTA", required=needs_reference, help=reference_help)
    group.add_argument(
        "-o", "--output", metavar="FILE", default="-", help="write to FILE, which appears only when complete [stdout]"
    )
    group.add_argument("-@", "--threads", metavar="N", type=int, help="threads in all [the usable CPUs, at most 4]")
    group.add_argument("--tmp-dir", metavar="DIR", help="folder for temporary files [$TMPDIR]")
    group.add_argument(
        "--report", metavar="FILE", help="write the closing summary as JSON; MultiQC finds it if named *_mqc.json"
    )
    group.add_argument("--sample", metavar="NAME", help="the sample's name in reports [from the file names]")
    group.add_argument("-q", "--quiet", action="store_true", help="print only warnings and errors")
    group.add_argument("--version", action="version", version=f"{parser.prog.split()[0]} (methstream) {__version__}")


def add_sheet_option(group: Any, text: str) -> None:
    group.add_argument("--samples", metavar="SHEET", action=GivenOnce, help=text)


def add_table_output(group: Any, formats: list[str], default: str, remark: str = "") -> None:
    text = f"{', '.join(formats)}{remark} [by the ending of -o, else {default}]"
    add = group.add_argument
    add("-O", "--output-format", metavar="FORMAT", type=str.lower, choices=formats, help=text)
    add("--write-index", action="store_true", help=INDEX_HELP)
