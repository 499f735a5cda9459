"""What the streams of a join must have in common, and an order of their contigs. Neither depends on their own order."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from methstream.contexts import CG, CHG, CLASS_NAMES, PLUS
from methstream.errors import DataError
from methstream.runtime import Runtime
from methstream.sites import Contigs, Sites, StreamInfo
from methstream.tables.binning import is_binned
from methstream.tables.contig_names import ContigRows, Rows, refuse_other_spelling

_NAMES_TO_RANK_BY = 8  # kept in memory for each table; a digest stands for the rest
_MOST_LACKING = 0.1  # of the genome's rows; more than a Y chromosome, organelles or uncovered scaffolds hold


class _Member(NamedTuple):
    rank: tuple[Any, ...]  # the table with the most contigs comes first, and their names break a tie
    offset: int  # of its rows by contig, which wait on disk since there may be thousands of tables
    size: int
    label: str


class CohortCheck:
    def __init__(self, runtime: Runtime) -> None:
        self.infos: list[StreamInfo] = []
        self.labels: list[str] = []
        self.warnings: list[str] = []
        self._members: list[_Member] = []
        self._file = runtime.scratch_file()
        # For each kind of row, the first table that has it.
        self._widths: dict[str, str] = {}
        self._merged: dict[int, str] = {}
        self._stranded: dict[int, str] = {}

    def watching(self, chunks: Iterable[Sites], label: str) -> Iterator[Sites]:
        """Pass a stream on, and at its end refuse it if its rows are not of the others' kind."""
        contigs, info = ContigRows(), StreamInfo()
        off_plus: set[int] = set()  # the contexts with reads in a row that may be at a G
        for sites in chunks:
            contigs.add(sites)
            info = sites.info
            for context in {CG, CHG} - off_plus:
                if np.any((sites.context_class == context) & (sites.strand != PLUS) & (sites.total > 0)):
                    off_plus.add(context)
            yield sites
        self.infos.append(info)
        self.labels.append(label)
        rows = contigs.by_name()
        if not any(rows.values()):
            return
        self._check_width(info, label)
        if not is_binned(info):
            self._check_strands(info, off_plus, label)
        text = json.dumps(rows).encode()
        first_names = _in_natural_order("\t".join(islice(rows, _NAMES_TO_RANK_BY)))
        rank = -len(rows), first_names, hashlib.sha256(json.dumps(list(rows)).encode()).digest()
        self._members.append(_Member(rank, self._file.append(text), len(text), label))

    def contig_order(self, *, may_be_parts: bool) -> list[str]:
        """The contigs of the table that has the most, and then those that each other table adds."""
        order: Rows = {}
        members = sorted(self._members)
        for member in members:
            rows = self._rows_of(member)
            if not order:
                leading = rows
            refuse_other_spelling((members[0].label, member.label), leading, rows, may_be_parts=may_be_parts)
            order |= {name: max(count, order.get(name, 0)) for name, count in rows.items()}
        for member in [] if may_be_parts else members:
            self._warn_if_partial(member, order)
        return list(order)

    def _rows_of(self, member: _Member) -> Rows:
        rows: Rows = json.loads(self._file.read(member.offset, member.size))
        return rows

    def _warn_if_partial(self, member: _Member, whole: Rows) -> None:
        rows = self._rows_of(member)
        lacking = {name: count for name, count in whole.items() if count and not rows.get(name)}
        if sum(lacking.values()) > _MOST_LACKING * sum(whole.values()):
            self.warnings.append(
                f"{member.label} has no rows on {Contigs(lacking).spellings()}, unlike others; is it the whole table?"
            )

    def _check_width(self, info: StreamInfo, label: str) -> None:
        if is_binned(info) and info.bin_width == 1:
            kind = "bins"
        else:
            kind = f"bins of {info.bin_width:,} bases" if is_binned(info) else "cytosines"
        for other, other_label in self._widths.items():
            if not (kind.startswith(other) or other.startswith(kind)):
                raise DataError(
                    f"{other_label} holds {other} and {label} holds {kind}; "
                    "give tables from hmmimpute with the same --bin-size"
                )
        self._widths.setdefault(kind, label)

    def _check_strands(self, info: StreamInfo, off_plus: set[int], label: str) -> None:
        for context in (CG, CHG):
            name = CLASS_NAMES[context]
            if name in info.merged:
                self._merged.setdefault(context, label)
            elif context in off_plus:
                self._stranded.setdefault(context, label)
            if context in self._merged and context in self._stranded:
                mend = "sum them there too, with mstats convert --merge-cg" if context == CG else "extract both alike"
                raise DataError(
                    f"{self._merged[context]} sums the two strands of each {name}, "
                    f"but {self._stranded[context]} keeps them apart; {mend}"
                )


def _in_natural_order(names: str) -> str:
    """Sorts chr2 before chr10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(12), names)
