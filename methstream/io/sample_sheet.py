"""A sample sheet: a row for each sample, with its name, its file and any further columns."""

import csv
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from methstream.errors import DataError
from methstream.io.source import open_source
from methstream.runtime import Runtime

FILE_COLUMNS = ("file", "table", "path", "bam")  # of several, the first is taken
SAMPLE_NAME = r"\w[\w.+-]*"  # safe as a file name, and in a shell
_MAX_NAME_BYTES = 200  # leaves room for endings within a file system's 255
_MAX_SHEET_BYTES = 1 << 24
_SEPARATORS = "\t,;"
_COMMENT = re.compile(r"#(?![0-9A-Fa-f]{6}[\t,;])")  # a row may start with its plot_colour


@dataclass(frozen=True)
class SheetRow:
    sample: str
    path: str  # from the working directory; the file is not opened
    group: str | None
    columns: Mapping[str, str]  # all but the sample and its file, by their names in lower case
    where: str  # the sheet and line, for messages
    folder: str = ""  # from which the sheet's paths lead


def name_fault(name: str) -> str | None:
    """Why a sample cannot have this name, which becomes a file's."""
    if not re.fullmatch(SAMPLE_NAME, name):
        return "must start with a letter, a digit or _, and hold only those and . + -"
    if len(os.fsencode(name)) > _MAX_NAME_BYTES:
        return f"is over {_MAX_NAME_BYTES} bytes long"
    return None


def read_sample_sheet(path: str | os.PathLike[str], file_columns: tuple[str, ...] = FILE_COLUMNS) -> list[SheetRow]:
    """The rows in the sheet's order. The files are those of the first of `file_columns` that the header has."""
    label, lines = _read_lines(path)
    header_line, separator, header = _find_header(lines, file_columns, label)
    file_column = next(name for name in file_columns if name in header)
    is_piped = label == "stdin" or not os.path.isfile(path)
    folder = "" if is_piped else os.path.dirname(path)
    rows: dict[str, SheetRow] = {}
    for where, fields in _records(lines, header_line, separator, label):
        if any(fields[len(header) :]):
            raise DataError(f"{where}: there are more fields than the header names; quote any that holds {separator!r}")
        columns = dict(zip(header, fields + [""] * len(header), strict=False))
        sample, file = columns.pop("sample"), columns.pop(file_column)
        columns.pop("", None)
        if not sample or not file:
            raise DataError(f"{where}: the column {file_column if sample else 'sample'} is empty; fill it in")
        if fault := name_fault(sample):
            raise DataError(f"{where}: the sample name '{sample}' {fault}; rename it")
        # Some file systems do not tell upper from lower case.
        if earlier := rows.get(sample.casefold()):
            raise DataError(f"{where}: sample {earlier.sample} is listed twice; merge its files, or rename one")
        file = os.path.join(folder, os.path.expanduser(file))
        rows[sample.casefold()] = SheetRow(sample, file, columns.get("group") or None, columns, where, folder)
    if not rows:
        raise DataError(f"{label}: there is no sample under the header; add a row for each")
    return list(rows.values())


def _read_lines(path: str | os.PathLike[str]) -> tuple[str, list[str]]:
    runtime, content = Runtime(), bytearray()
    with open_source(path, runtime) as source:
        for block in source.blocks(runtime):
            content += block
            if len(content) > _MAX_SHEET_BYTES:
                raise DataError(f"{source.label}: over {_MAX_SHEET_BYTES:,} bytes is too large for a sample sheet")
    if b"\0" in content:
        raise DataError(f"{source.label}: this is not UTF-8 text; save the sheet as CSV UTF-8")
    # Columns that nothing reads may be in any encoding.
    return source.label, [line.decode("utf-8-sig", "surrogateescape") for line in content.splitlines(keepends=True)]


def _find_header(lines: list[str], file_columns: tuple[str, ...], label: str) -> tuple[int, str, list[str]]:
    """Its line number, its separator and its names. Titles and comments may stand above it."""
    for number, line in enumerate(lines, 1):
        for separator in _SEPARATORS:
            names = [name.strip().strip('"').strip().lower() for name in line.lstrip("#").split(separator)]
            if "sample" in names and set(names) & set(file_columns):
                _, fields = next(_records([line.lstrip("#")], 0, separator, label))
                header = [name.lower() for name in fields]
                if repeated := [name for name in header if name and header.count(name) > 1]:
                    raise DataError(f"{label}: line {number}: two columns are named {repeated[0]}; rename one")
                if "sample" in header and set(header) & set(file_columns):
                    return number, separator, header
    raise DataError(
        f"{label}: no line names the columns sample and {' or '.join(file_columns)}; "
        "start the sheet with such a header, separated by tabs or commas"
    )


def _records(lines: list[str], skipped: int, separator: str, label: str) -> Iterator[tuple[str, list[str]]]:
    """Where each row is, and its fields. Empty rows and comments are left out."""
    uncommented = ("\n" if _COMMENT.match(line) else line for line in lines[skipped:])
    reader = csv.reader(uncommented, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for record in reader:
            fields = [field.strip() for field in record]
            if any(fields):
                yield f"{label}: line {skipped + reader.line_num}", fields
    except csv.Error as error:
        raise DataError(f"{label}: line {skipped + reader.line_num}: {error}; check the quotes") from error
