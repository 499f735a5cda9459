"""METHimpute's two ways to group trinucleotides into contexts."""

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CG, CHG, CHH, CLASS_NAMES, TRINUCLEOTIDES
from methstream.core import check, lib
from methstream.errors import DataError
from methstream.sites import CLASS_OF_CONTEXT, Sites

MAX_GROUPS: int = lib.MS_METHIMPUTE_MAX_GROUPS

# For each class, the context code that says no more than the class.
CONTEXT_OF_CLASS = np.array([TRINUCLEOTIDES.index(name) for name in ("CGN", "CHG", "CHH")], np.uint8)


class ContextGroups:
    def __init__(self, names: tuple[str, ...], name_of_context: list[str | None]) -> None:
        self.names = names
        # MAX_GROUPS where the context code does not determine the group.
        self.of_context = np.array([names.index(name) if name else MAX_GROUPS for name in name_of_context], np.uint8)
        self.examples = np.array([name_of_context.index(name) for name in names], np.uint8)  # a context code of each

    def __len__(self) -> int:
        return len(self.names)

    def of(self, sites: Sites) -> NDArray[np.uint8]:
        return np.frombuffer(sites.context.tobytes().translate(self.of_context.tobytes().ljust(256)), np.uint8)


def _one_of_six(trinucleotide: str, context_class: int) -> str | None:
    if context_class == CG:
        return "CG"
    if context_class == CHG:
        return {"CCG": "CCG", "CAG": "CWG", "CTG": "CWG"}.get(trinucleotide)
    if context_class != CHH or trinucleotide in ("CAH", "CTH", "CHA", "CHH"):
        return None
    return trinucleotide if trinucleotide in ("CAA", "CTA") else "CCA|CHY"


GROUPS = {
    "three": ContextGroups(CLASS_NAMES, [(*CLASS_NAMES, None)[code] for code in CLASS_OF_CONTEXT]),
    "six": ContextGroups(
        ("CG", "CCG", "CWG", "CAA", "CTA", "CCA|CHY"), list(map(_one_of_six, TRINUCLEOTIDES, CLASS_OF_CONTEXT))
    ),
}


def no_group() -> DataError:
    return DataError("the table does not give each site's three bases, which six contexts need; add -T FASTA")


def check_groups(code: int) -> None:
    if code == lib.MS_METHIMPUTE_NO_GROUP:
        raise no_group()
    check(code)
