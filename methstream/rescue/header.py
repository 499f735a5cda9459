"""The header of the output."""

import os
import shlex
from collections.abc import Sequence
from itertools import count

from methstream import __version__
from methstream.errors import one_line
from methstream.io.bam_header import BamHeader


def with_program(header: BamHeader, command_line: Sequence[str]) -> BamHeader:
    """Add an @PG line that follows the last program, as samtools does."""
    programs = header.programs()
    taken = [program["ID"] for program in programs if "ID" in program]
    followed = {program.get("PP") for program in programs}
    name = identifier = command_line[0]
    suffixes = count(1)
    while identifier in taken:
        identifier = f"{name}.{next(suffixes)}"
    fields = {"ID": identifier, "PN": name}
    if chain_ends := [other for other in taken if other not in followed]:
        fields["PP"] = chain_ends[-1]
    # A tab or a line end in an argument would start a new field or line.
    fields |= {"VN": __version__, "CL": one_line(shlex.join(command_line))}
    line = "@PG" + "".join(f"\t{key}:{value}" for key, value in fields.items()) + "\n"
    ending = b"\n" if header.text and not header.text.endswith(b"\n") else b""
    return header._replace(text=header.text + ending + os.fsencode(line))
