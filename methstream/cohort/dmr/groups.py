"""The samples of each group, from the caller or a sample sheet, and the comparisons that they make."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from methstream.errors import DataError, UsageError
from methstream.io.sample_sheet import SheetRow, read_sample_sheet
from methstream.sites import Sites
from methstream.summary import sample_name
from methstream.tables.analysis import Path, TableFile, distinct_names

# A block of bins is held for each comparison and context, with a column for each sample.
MAX_GROUPS, MAX_SAMPLES = 20, 200


@dataclass(frozen=True)
class Replicate:
    """A sample's table. It is compared only with samples of the same `batch`, which may be a pair."""

    table: Iterable[Sites]
    name: str | None = None
    batch: str | None = None


Groups = Mapping[str, Sequence[Iterable[Sites] | Replicate]]


@dataclass(frozen=True)
class Comparison:
    control: str
    group: str
    samples: NDArray[np.intp]  # among all the tables
    names: list[str]
    in_b: NDArray[np.bool_]
    batches: list[str | None]

    @property
    def shared_batches(self) -> set[str | None]:
        """Those with samples of both groups. The control's samples come first."""
        controls = self.in_b.argmax()
        return set(self.batches[:controls]) & set(self.batches[controls:])


def comparisons(groups: Groups) -> tuple[list[Iterable[Sites]], list[Comparison]]:
    """All the tables, and each later group against the first."""
    if len(groups) < 2 or not all(groups.values()):
        raise UsageError("dmr needs two or more groups, each with one table or more")
    replicates = [each if isinstance(each, Replicate) else Replicate(each) for part in groups.values() for each in part]
    if len(groups) > MAX_GROUPS or len(replicates) > MAX_SAMPLES:
        raise UsageError(f"one run takes at most {MAX_GROUPS} groups and {MAX_SAMPLES} samples; choose fewer")
    tables = [each.table for each in replicates]
    paths = [table.path if isinstance(table, TableFile) else f"sample{n}" for n, table in enumerate(tables, 1)]
    file_names = distinct_names(paths, lambda path: sample_name("mstats", [path]))
    names = [each.name or name for each, name in zip(replicates, file_names, strict=True)]
    group_of = np.repeat(np.arange(len(groups)), list(map(len, groups.values())))
    control, *others = groups
    made = []
    for number, group in enumerate(others, 1):
        samples = np.flatnonzero((group_of == 0) | (group_of == number))
        in_b, batches = group_of[samples] == number, [replicates[sample].batch for sample in samples]
        comparison = Comparison(control, group, samples, [names[sample] for sample in samples], in_b, batches)
        if not comparison.shared_batches:
            raise DataError(
                f"no pair or batch has samples of both {control} and {group}, so their difference cannot be told "
                "from that of the batches; remove the column to compare them anyway"
            )
        made.append(comparison)
    return tables, made


def sheet_groups(sheet: Path, wanted: Sequence[str], read: Callable[[str], Iterable[Sites]]) -> Groups:
    """`wanted` names the control and then the groups to compare with it; all the others, if it names none."""
    rows = read_sample_sheet(sheet)
    found = list(dict.fromkeys(row.group for row in rows if row.group))
    if len(found) < 2:
        raise DataError(f"{sheet}: dmr needs a column named group, with two or more groups in it")
    if unknown := [name for name in wanted if name not in found]:
        raise UsageError(f"--groups: {sheet} has no group {unknown[0]}; choose from {', '.join(found)}")
    if len(set(wanted)) < len(wanted):
        raise UsageError("--groups names a group twice; give the control and then each other group once")
    spellings = {name.casefold(): name for name in wanted}
    for row in rows:
        if row.group not in wanted and (meant := spellings.get((row.group or "").casefold())):
            raise DataError(f"{row.where}: the group {row.group} differs from {meant} only in case; spell them alike")
    if not wanted and len(found) > 2:
        raise UsageError(f"{sheet} has the groups {', '.join(found)}; name the control with --groups")
    if len(wanted) < 2:
        wanted = list(dict.fromkeys([*wanted, *found]))
        if ungrouped := [row for row in rows if not row.group]:
            raise DataError(f"{ungrouped[0].where}: the group is empty; fill it in, or name the groups with --groups")
    rows = [row for row in rows if row.group in wanted]
    column = _batch_column(rows)
    replicates = [Replicate(read(row.path), row.sample) for row in rows]
    if column:
        replicates = [replace(each, batch=row.columns[column]) for each, row in zip(replicates, rows, strict=True)]
    return {name: [each for each, row in zip(replicates, rows, strict=True) if row.group == name] for name in wanted}


def _batch_column(rows: list[SheetRow]) -> str | None:
    """Pairs that each lie in one batch allow for the batches too."""
    filled = [column for column in ("pair", "batch") if any(row.columns.get(column) for row in rows)]
    batch_of_pair: dict[str, str] = {}
    for row in rows:
        if empty := [column for column in filled if not row.columns[column]]:
            raise DataError(f"{row.where}: the column {empty[0]} is empty; fill it in for every sample or for none")
        if len(filled) == 2:
            pair, batch = row.columns["pair"], row.columns["batch"]
            if batch_of_pair.setdefault(pair, batch) != batch:
                raise DataError(f"{row.where}: pair {pair} lies in two batches; keep only one of the two columns")
    return filled[0] if filled else None
