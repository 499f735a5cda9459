"""The filters as Python functions, over the same generators as the commands. docs/api.md has examples.

Streams are lazy: nothing is read, and no error is raised, until a chunk is asked for.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import nullcontext

from methstream.cohort.analyses import MatrixOptions, MergeOptions
from methstream.cohort.compare import compare
from methstream.cohort.matrix import matrix
from methstream.cohort.merge import merge
from methstream.count.counter import count_cytosines
from methstream.count.options import CountOptions
from methstream.count.tally import CountTally
from methstream.errors import DataError, UsageError
from methstream.impute import imputation
from methstream.impute.options import ImputeOptions
from methstream.impute.outcome import Outcome
from methstream.io.alignments import open_alignments
from methstream.io.reference import Reference
from methstream.rescue.options import RescueOptions
from methstream.rescue.pipeline import rescue_file
from methstream.rescue.tally import RescueTally
from methstream.runtime import Runtime
from methstream.sites import Calls, Contigs, Sites, StreamInfo
from methstream.stats.analyses import (
    ConfidenceOptions,
    CorrelationOptions,
    ProfileOptions,
    RegionOptions,
    ReportOptions,
    SaturationOptions,
    WindowOptions,
)
from methstream.stats.confidence import confidence
from methstream.stats.fitted import correlation, model
from methstream.stats.profile import profile
from methstream.stats.regions import regions
from methstream.stats.report import report
from methstream.stats.saturation import saturation
from methstream.stats.totals import ContextSummary, summarize
from methstream.stats.windows import windows
from methstream.tables import reader, writer
from methstream.tables.analysis import Path, ResultTable, StreamedTable, TableFile
from methstream.tables.depths import coverage
from methstream.tables.join import SampleJoin, SitesBySamples
from methstream.tables.tally import TableTally

__all__ = [
    "Calls",
    "ConfidenceOptions",
    "ContextSummary",
    "Contigs",
    "CorrelationOptions",
    "CountOptions",
    "CountTally",
    "DataError",
    "ImputeOptions",
    "MatrixOptions",
    "MergeOptions",
    "Outcome",
    "ProfileOptions",
    "RegionOptions",
    "ReportOptions",
    "RescueOptions",
    "RescueTally",
    "ResultTable",
    "Runtime",
    "SampleJoin",
    "SaturationOptions",
    "Sites",
    "SitesBySamples",
    "StreamInfo",
    "StreamedTable",
    "TableTally",
    "UsageError",
    "WindowOptions",
    "compare",
    "confidence",
    "correlation",
    "count",
    "coverage",
    "impute",
    "matrix",
    "merge",
    "model",
    "profile",
    "read_table",
    "regions",
    "report",
    "rescue",
    "saturation",
    "summarize",
    "windows",
    "write_table",
]


def rescue(
    alignments: Path,
    reference: Path,
    output: Path,
    options: RescueOptions | None = None,
    *,
    runtime: Runtime | None = None,
) -> RescueTally:
    """Write a sorted BAM with the multireads placed, as bamrescue --no-PG does, and say what became of them."""
    return rescue_file(alignments, reference, output, options or RescueOptions(), runtime or Runtime())


def count(
    alignments: Path,
    reference: Path,
    options: CountOptions | None = None,
    *,
    tally: CountTally | None = None,
    runtime: Runtime | None = None,
) -> Iterator[Sites]:
    """Every cytosine of the reference with its counts, as from cgcount."""
    runtime = runtime or Runtime()
    with Reference(reference, runtime) as genome, open_alignments(alignments, genome, runtime) as reads:
        yield from count_cytosines(reads, genome, options or CountOptions(), runtime, tally)


def read_table(
    path: Path,
    reference: Path | None = None,
    *,
    input_format: str | None = None,
    tally: TableTally | None = None,
    runtime: Runtime | None = None,
) -> TableFile:
    """The sites of a count table or a methylome; with a reference, also the cytosines that it lacks."""
    runtime, tally = runtime or Runtime(), tally or TableTally()

    def chunks() -> Iterator[Sites]:
        with Reference(reference, runtime) if reference else nullcontext() as genome:
            yield from reader.read_table(
                path, runtime, reference=genome, input_format=input_format, complete=True, tally=tally
            )

    return TableFile(os.fspath(path), chunks(), tally)


def impute(
    sites: Iterable[Sites],
    options: ImputeOptions | None = None,
    *,
    outcome: Outcome | None = None,
    runtime: Runtime | None = None,
) -> Iterator[Sites]:
    """The same sites with their calls, as from hmmimpute. All of the input is read before the first chunk."""
    return imputation.impute(sites, options or ImputeOptions(), runtime or Runtime(), outcome)


def write_table(
    sites: Iterable[Sites], path: Path, output_format: str, *, write_index: bool = False, runtime: Runtime | None = None
) -> None:
    """Write in a format that -O names. The suffix picks the compression, and the file appears only when complete."""
    writer.write_table(path, sites, output_format, runtime or Runtime(), write_index=write_index)
