"""The filters as Python functions, over the same generators as the commands. docs/guide/api.md has examples.

Streams are lazy: nothing is read, and no error is raised, until a chunk is asked for. A name that is imported as itself
is part of the API.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence

from methstream.cohort.analyses import MatrixOptions as MatrixOptions
from methstream.cohort.analyses import MergeOptions as MergeOptions
from methstream.cohort.analyses import PcaOptions as PcaOptions
from methstream.cohort.calling import together
from methstream.cohort.calling.outcome import CohortOutcome as CohortOutcome
from methstream.cohort.compare import compare as compare
from methstream.cohort.dmr.groups import Replicate as Replicate
from methstream.cohort.dmr.options import DmrOptions as DmrOptions
from methstream.cohort.dmr.table import dmr as dmr
from methstream.cohort.matrix import matrix as matrix
from methstream.cohort.merge import merge as merge
from methstream.cohort.pca.table import pca as pca
from methstream.count.counter import count_file
from methstream.count.options import CountOptions as CountOptions
from methstream.count.tally import CountTally as CountTally
from methstream.count.trimming import suggest_trimming as suggest_trimming
from methstream.errors import DataError as DataError
from methstream.errors import UsageError as UsageError
from methstream.impute import imputation
from methstream.impute.options import ImputeOptions as ImputeOptions
from methstream.impute.outcome import Outcome as Outcome
from methstream.io.plot_options import PlotOptions as PlotOptions
from methstream.rescue.options import RescueOptions as RescueOptions
from methstream.rescue.pipeline import rescue_file
from methstream.rescue.tally import RescueTally as RescueTally
from methstream.runtime import Runtime as Runtime
from methstream.sites import Calls as Calls
from methstream.sites import Contigs as Contigs
from methstream.sites import Multireads as Multireads
from methstream.sites import Sites as Sites
from methstream.sites import StreamInfo as StreamInfo
from methstream.stats.analyses import ConfidenceOptions as ConfidenceOptions
from methstream.stats.analyses import ConvertOptions as ConvertOptions
from methstream.stats.analyses import CorrelationOptions as CorrelationOptions
from methstream.stats.analyses import LocusOptions as LocusOptions
from methstream.stats.analyses import ProfileOptions as ProfileOptions
from methstream.stats.analyses import RegionOptions as RegionOptions
from methstream.stats.analyses import ReportOptions as ReportOptions
from methstream.stats.analyses import SaturationOptions as SaturationOptions
from methstream.stats.analyses import SummaryOptions as SummaryOptions
from methstream.stats.analyses import WindowOptions as WindowOptions
from methstream.stats.confidence import confidence as confidence
from methstream.stats.convert import convert as convert
from methstream.stats.fitted import correlation as correlation
from methstream.stats.fitted import model as model
from methstream.stats.locus.table import locus as locus
from methstream.stats.profile import profile as profile
from methstream.stats.regions import regions as regions
from methstream.stats.report import report as report
from methstream.stats.saturation import saturation as saturation
from methstream.stats.totals import ContextSummary as ContextSummary
from methstream.stats.totals import summarize as summarize
from methstream.stats.windows import windows as windows
from methstream.tables import reader, writer
from methstream.tables.analysis import Path, SiteStream, TableFile, needing_contexts, refuse_path
from methstream.tables.analysis import ResultTable as ResultTable
from methstream.tables.analysis import StreamedTable as StreamedTable
from methstream.tables.depths import coverage as coverage
from methstream.tables.join import SampleJoin as SampleJoin
from methstream.tables.join import SitesBySamples as SitesBySamples
from methstream.tables.samples import Sample as Sample
from methstream.tables.samples import sheet_samples
from methstream.tables.tally import TableTally as TableTally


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
) -> SiteStream:
    """Every cytosine of the reference with its counts, as from cgcount."""
    return SiteStream(count_file(alignments, reference, options or CountOptions(), runtime or Runtime(), tally))


def read_table(
    path: Path,
    reference: Path | None = None,
    *,
    input_format: str | None = None,
    region: str | None = None,
    control: Sequence[str] = (),
    tally: TableTally | None = None,
    runtime: Runtime | None = None,
) -> TableFile:
    """The sites of a count table or a methylome; with a reference, also the cytosines that it lacks.

    A `region` such as "Chr3:510,000-530,000" leaves only its sites, and those of the `control` contigs.
    """
    tally, control = tally or TableTally(), (control,) if isinstance(control, str) else control
    settings = input_format, runtime or Runtime(), tally
    chunks = reader.read_completed(path, reference, *settings, needs_contexts=False, region=region, control=control)
    return TableFile(os.fspath(path), chunks, tally, region)


def read_samples(
    sheet: Path,
    reference: Path | None = None,
    *,
    input_format: str | None = None,
    region: str | None = None,
    control: Sequence[str] = (),
    runtime: Runtime | None = None,
) -> list[Sample]:
    """The tables that a sample sheet lists, with their names and groups, as --samples takes them."""

    def read(path: Path) -> TableFile:
        return read_table(path, reference, input_format=input_format, region=region, control=control, runtime=runtime)

    return sheet_samples(sheet, read)


def impute(
    sites: Iterable[Sites],
    options: ImputeOptions | None = None,
    *,
    outcome: Outcome | None = None,
    runtime: Runtime | None = None,
) -> SiteStream:
    """The same sites with their calls, as from hmmimpute. All of the input is read before the first chunk."""
    return SiteStream(
        imputation.impute(needing_contexts(sites), options or ImputeOptions(), runtime or Runtime(), outcome)
    )


def impute_cohort(
    tables: Mapping[str, Iterable[Sites]],
    options: ImputeOptions | None = None,
    *,
    outcome: CohortOutcome | None = None,
    runtime: Runtime | None = None,
) -> Iterator[tuple[str, SiteStream]]:
    """Each sample's name and methylome, as from hmmimpute --cohort. Read each methylome before asking for the next."""
    settings = options or ImputeOptions(), runtime or Runtime(), outcome or CohortOutcome()
    return ((name, SiteStream(called)) for name, called in together.impute_cohort(tables, *settings))


def write_table(
    sites: Iterable[Sites], path: Path, output_format: str, *, write_index: bool = False, runtime: Runtime | None = None
) -> None:
    """Write in a format that -O names. The suffix picks the compression, and the file appears only when complete."""
    refuse_path(sites)
    writer.write_table(path, sites, output_format, runtime or Runtime(), write_index=write_index)
