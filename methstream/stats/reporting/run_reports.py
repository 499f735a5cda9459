"""The JSON that bamrescue and cgcount write with --report, matched to the samples of a page."""

import html
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from methstream.errors import DataError
from methstream.io.source import open_source
from methstream.runtime import Runtime
from methstream.summary import some_names
from methstream.tables.analysis import Path
from methstream.tables.mbias import EndCalls, mbias_from_json
from methstream.tables.results import as_field
from methstream.tables.samples import Sample

# What every version's report of each tool has.
_TOOLS = {"bamrescue": ("reads", "multireads", "placed"), "cgcount": ("records", "counted")}
_MOST_BYTES = 1 << 20  # ten times a report with the M-bias of long reads
_MEND = "give the file that bamrescue or cgcount wrote with --report"


class _OtherFileError(DataError):
    """Not a report of either tool, as opposed to a damaged one."""


@dataclass(frozen=True)
class RunReport:
    path: str
    tool: str
    sample: str
    figures: dict[str, float]
    trimming: str | None  # cgcount's suggestion, which may be empty; None without M-bias
    mbias: EndCalls | None


def read_run_report(path: str, runtime: Runtime) -> RunReport:
    content = bytearray()
    with open_source(path, runtime) as source:
        for block in source.blocks(runtime):
            content += block
            if len(content) > _MOST_BYTES:
                raise _OtherFileError(f"{path}: this is too large for a JSON report; {_MEND}")
    try:
        report = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise _OtherFileError(f"{path}: this is not JSON, or is cut short; {_MEND}") from error
    name = str(report.get("id", "")) if isinstance(report, dict) else ""
    tool = name.removeprefix("methstream_")
    if tool == name:
        raise _OtherFileError(f"{path}: this JSON is not a report of methstream's; {_MEND}")
    if tool not in _TOOLS:
        raise _OtherFileError(f"{path}: this is a report of {tool[:20]}; {_MEND}")
    try:
        ((sample, row),) = report["data"].items()
        figures = {key: value for key, value in row.items() if type(value) in (int, float) and abs(value) < 2**63}
        trimming = html.unescape(row["suggested_trimming"]) if "suggested_trimming" in row else None
        mbias = mbias_from_json(report["mbias"]) if report.get("mbias") else None
        if not set(_TOOLS[tool]) <= set(figures):
            raise KeyError
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        raise DataError(f"{path}: this report of {tool} has been altered; {_MEND}") from error
    return RunReport(path, tool, as_field(html.unescape(sample)), figures, trimming, mbias)


class RunReports:
    """`by_sample` holds each sample's reports by tool."""

    def __init__(self, samples: Sequence[Sample], paths: Sequence[Path], runtime: Runtime) -> None:
        """A sample's own reports are its whatever their name, and so are the files given for a lone sample."""
        self.by_sample: dict[str, dict[str, RunReport]] = {sample.name: {} for sample in samples}
        self.warnings: list[str] = []
        self._runtime = runtime
        for sample in samples:
            for own in sample.reports:
                self._add(sample.name, read_run_report(os.fspath(own), runtime))
        for path in (os.fspath(given) for given in paths):
            for report in self._in_folder(path) if os.path.isdir(path) else [read_run_report(path, runtime)]:
                self._add(self._owner(report), report)
        for tool in _TOOLS:
            lacking = [name for name, reports in self.by_sample.items() if tool not in reports]
            if 0 < len(lacking) < len(samples):
                self.warnings.append(f"there is no report of {tool} for {some_names(lacking)}")

    def _in_folder(self, folder: str) -> Iterator[RunReport]:
        """Those of this page's samples."""
        found = False
        for name in sorted(name for name in os.listdir(folder) if name.lower().endswith(".json")):
            try:
                report = read_run_report(os.path.join(folder, name), self._runtime)
            except _OtherFileError:
                continue
            if report.sample in self.by_sample:
                found = True
                yield report
        if not found:
            raise DataError(
                f"{folder}: no .json file there is a report of bamrescue or cgcount on "
                f"{some_names(list(self.by_sample))}; give those tools the same names with --sample"
            )

    def _owner(self, report: RunReport) -> str:
        names = list(self.by_sample)
        if report.sample in names:
            return report.sample
        if len(names) > 1:
            raise DataError(
                f"{report.path}: this report is of {report.sample}, and the samples are {some_names(names)}; give "
                f"{report.tool} the name with --sample, or list the file in a sheet's column {report.tool}_report"
            )
        self.warnings.append(f"{report.path} is of a sample named {report.sample}, and is shown as that of {names[0]}")
        return names[0]

    def _add(self, sample: str, report: RunReport) -> None:
        held = self.by_sample[sample].setdefault(report.tool, report)
        if os.path.realpath(held.path) != os.path.realpath(report.path):
            raise DataError(f"{report.path}: {held.path} is already {report.tool}'s report on {sample}; give only one")
