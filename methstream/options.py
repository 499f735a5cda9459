"""An option's default, range and help, declared once on a field of an options class.

The API checks its values against these declarations, and methstream.cli builds its parsers from them.
"""

import math
import os
from argparse import ArgumentTypeError
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import Field, dataclass, field, fields
from numbers import Integral, Real
from typing import Any, NamedTuple

from methstream.errors import UsageError

SAMPLE_OPERANDS = "[FILE ...]"  # one table, or samples that are each read as if alone


class Option(NamedTuple):
    help: str  # the default follows in brackets, unless the text ends in brackets of its own
    metavar: str | None = None
    group: str | None = None  # the heading in --help
    flag: str | None = None  # where it is not the field's name with dashes
    parse: Callable[[str], Any] | None = None  # where the default's type does not say how to read a word
    least: float = -math.inf
    most: float = math.inf
    choices: Sequence[Any] = ()
    nargs: str | None = None
    adds_up: bool = True  # given again, a list of one word grows; otherwise the last one holds
    once: bool = False  # refused if given again, where a user would expect the values to add up
    short: str | None = None  # a one-letter flag besides the long one

    def fault(self, value: Any) -> str | None:
        """What a value must be, if it is not."""
        if self.choices and value not in self.choices:
            return f"one of {', '.join(map(str, self.choices))}"
        is_bounded = self.least > -math.inf
        if is_bounded and not self.least <= value <= self.most:
            return f"{self.least:g} or more" if self.most == math.inf else f"from {self.least:g} to {self.most:,.15g}"
        return None


def option(default: Any, help: str, metavar: str | None = None, **details: Any) -> Any:
    """A field that is an option. A bool is a switch, and a tuple is a list."""
    return field(default=default, metadata={Option: Option(help, metavar, **details)})


def declared(options: Any) -> Iterator[tuple[Field[Any], Option]]:
    """The options of a class or an instance."""
    return ((member, member.metadata[Option]) for member in fields(options) if Option in member.metadata)


def flag(options: Any, name: str) -> str:
    """How the command line spells a field."""
    spelt = next(declaration.flag for member, declaration in declared(options) if member.name == name)
    return spelt or "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Options:
    """The base of every options class. It refuses values that the declarations rule out."""

    def __post_init__(self) -> None:
        for member, declaration in declared(self):
            given, is_list = getattr(self, member.name), isinstance(member.default, tuple)
            if given is None and member.default is None:
                continue
            if is_list and isinstance(given, str | os.PathLike):
                raise UsageError(f"{member.name} takes a tuple, such as ({given!r},)")
            if is_list and not isinstance(given, Collection):
                raise UsageError(f"{member.name} takes a tuple, not {given!r}")
            kind = declaration.parse or type(member.default)
            for value in given if is_list else [given]:
                if kind is int and not isinstance(value, Integral):
                    raise UsageError(f"{member.name} takes an int, not {value!r}")
                if (kind is float or declaration.least > -math.inf) and not isinstance(value, Real):
                    raise UsageError(f"{member.name} takes a number, not {value!r}")
                if wanted := declaration.fault(value):
                    raise UsageError(f"{flag(self, member.name)} must be {wanted}, not {value}")


class Analysis(NamedTuple):
    """A subcommand of mstats. Its function is named, not imported, so that --help stays instant."""

    function: str  # as module:name
    options: type[Options] | None
    description: str  # its first line stands in the list of subcommands
    examples: str
    drawn: str | None  # what --plot shows
    operands: str = "[FILE]"  # or SAMPLE_OPERANDS, "A B", "A B ..." or "[FILE.json]"
    streams: bool = False  # whether the function leaves the reading of its input until its result is read


def name_list(text: str) -> list[str]:
    """Names joined by commas."""
    names = [name.strip() for name in text.split(",") if name.strip()]
    if not names:
        raise ArgumentTypeError("give one or more names, joined by commas")
    return names


def context_list(text: str) -> list[str]:
    return [name.upper().replace("CPG", "CG") for name in name_list(text)]


def feature_type_option() -> Any:
    text = "the types to take from a GFF3 or GTF, joined by commas, or all [gene, or a file's only type]"
    return option((), text, "TYPES", parse=name_list, adds_up=False)
