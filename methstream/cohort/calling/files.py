"""A cohort from files to a folder of methylomes."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from methstream.cohort.calling.outcome import CohortOutcome
from methstream.cohort.calling.together import check_cohort, impute_cohort
from methstream.contexts import CLASS_NAMES
from methstream.errors import DataError, UsageError
from methstream.hmm.chains import of_classes
from methstream.impute.options import ImputeOptions
from methstream.impute.output import MethylomeOutput
from methstream.io.sample_sheet import read_sample_sheet
from methstream.runtime import Runtime
from methstream.summary import Summary, sample_name
from methstream.tables.analysis import TableFile
from methstream.tables.reader import read_completed
from methstream.tables.tally import TableTally
from methstream.tables.writer import write_table

_ENDING = ".tsv.gz"


@dataclass(frozen=True)
class CohortFiles:
    tables: Mapping[str, str]  # each sample's path
    reference: str | None
    input_format: str | None
    other_files: Sequence[str]  # that the run reads or writes


def name_tables(paths: Sequence[str], sheet: str | None) -> dict[str, str]:
    """Each sample's path, from the sheet or else from the names of the files."""
    if sheet:
        return {row.sample: row.path for row in read_sample_sheet(sheet)}
    tables: dict[str, tuple[str, str]] = {}
    for path in paths:
        if not (name := sample_name("mstats", [path], unnamed="")):
            raise UsageError(f"{path} gives no name for its sample; name it in a sheet, with --samples")
        if name.casefold() in tables:
            other = tables[name.casefold()][1]
            raise UsageError(f"{other} and {path} would both be sample {name}; name them in a sheet, with --samples")
        tables[name.casefold()] = name, path
    return dict(tables.values())


def write_cohort(files: CohortFiles, options: ImputeOptions, output: MethylomeOutput, runtime: Runtime) -> Summary:
    """`output` names the folder."""
    check_cohort(len(files.tables), options)
    paths = {name: os.path.join(output.path, name + _ENDING) for name in files.tables}
    _check_inputs(files, paths)
    if os.path.lexists(output.path) and not os.path.isdir(output.path):
        raise DataError(f"{output.path}: this is not a folder; choose another --out-dir")
    os.makedirs(output.path, exist_ok=True)
    for path in paths.values():
        _check_writable(path)
    tables = {}
    for name, path in files.tables.items():
        tally = TableTally()
        tables[name] = TableFile(path, read_completed(path, files.reference, files.input_format, runtime, tally), tally)
    outcome = CohortOutcome()
    classes = [code for code, name in enumerate(CLASS_NAMES) if name in output.contexts]
    with closing(impute_cohort(tables, options, runtime, outcome)) as methylomes:
        for name, called in methylomes:
            rows = (
                called if len(classes) == len(CLASS_NAMES) else (sites[of_classes(sites, classes)] for sites in called)
            )
            write_table(paths[name], rows, output.format, runtime, write_index=output.write_index)
    summary = outcome.summary()
    for name in sorted(tables):
        summary.warnings += [f"{name}: {warning}" for warning in tables[name].tally.summary().warnings]
    return summary


def _check_inputs(files: CohortFiles, outputs: Mapping[str, str]) -> None:
    """Before the first table is read, since the last may be hours away."""
    samples: dict[str, str] = {}
    for name, path in files.tables.items():
        os.stat(path)
        if (other := samples.setdefault(os.path.realpath(path), name)) != name:
            raise DataError(
                f"{path} is the table of both {other} and {name}, whose reads would count twice; list it once"
            )
    for path in files.other_files:
        if os.path.realpath(path) in samples:
            raise UsageError(f"{path}: this run also reads that file as a table; choose another name")
    taken = samples.keys() | map(os.path.realpath, files.other_files)
    for path in outputs.values():
        if os.path.realpath(path) in taken:
            raise UsageError(f"{path}: this run also reads or writes that file; choose another --out-dir")


def _check_writable(path: str) -> None:
    folder = os.path.dirname(path)
    if os.path.isdir(path) or not os.access(path if os.path.exists(path) else folder, os.W_OK):
        raise DataError(f"{path}: cannot write there; choose another --out-dir")
