"""Groups of tables on the command line: -a and -b, or a sample sheet."""

import argparse
import os
from collections.abc import Callable
from typing import Any

from methstream.cli.options import add_sheet_option
from methstream.errors import UsageError
from methstream.options import name_list

GROUP_OPERANDS = "-a A1 A2 ... -b B1 B2 ..."


def add_group_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    for flag, role in (("a", "the control's"), ("b", "the other group's")):
        text = f"{role} count tables or methylomes, one for each replicate"
        add(f"-{flag}", dest=f"group_{flag}", metavar="TABLE", nargs="+", action="extend", help=text)
    add_sheet_option(parser, "in place of -a and -b: sample, file, group, and any pair or batch")
    text = "the sheet's control, then any groups to compare with it, joined by commas [its first group; all others]"
    add("--groups", metavar="NAMES", type=name_list, default=[], help=text)


def read_groups(arguments: argparse.Namespace, read: Callable[[str], Any]) -> object:
    from methstream.cohort.dmr.groups import sheet_groups

    def checked(path: str) -> Any:
        if path != "-":
            os.stat(path)  # a slip in the last name should not show after hours
            outputs = filter(None, (arguments.output, arguments.report, arguments.plot))
            if os.path.realpath(path) in map(os.path.realpath, outputs):
                raise UsageError(f"{path}: this run also reads that file; choose another name for the output")
        return read(path)

    if arguments.samples and not (arguments.group_a or arguments.group_b):
        return sheet_groups(arguments.samples, arguments.groups, checked)
    if arguments.group_a and arguments.group_b and not (arguments.samples or arguments.groups):
        return {"a": list(map(checked, arguments.group_a)), "b": list(map(checked, arguments.group_b))}
    raise UsageError("give either both -a and -b, or --samples with any --groups")
