"""Call a table, and write the methylome as rows or as segments."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from methstream.contexts import CLASS_NAMES
from methstream.errors import UsageError
from methstream.hmm.chains import of_classes
from methstream.impute.imputation import impute
from methstream.impute.options import ImputeOptions
from methstream.impute.outcome import Outcome
from methstream.io.output import write_output
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.tables.formats import OutputFormat
from methstream.tables.writer import ending_mid_row, tabix_index, write_table

_BED = OutputFormat("contig position end", zero_based=True)


@dataclass(frozen=True)
class MethylomeOutput:
    path: str
    format: str
    write_index: bool
    contexts: Sequence[str]
    segment_by: str | None

    def __post_init__(self) -> None:
        if self.segment_by and self.format != "segments":
            raise UsageError("--segment-by needs -O segments")
        if not set(self.contexts) <= set(CLASS_NAMES):
            raise UsageError(f"--context must be among {', '.join(CLASS_NAMES)}, not {','.join(self.contexts)}")


def write_methylome(
    counts: Iterable[Sites],
    options: ImputeOptions,
    output: MethylomeOutput,
    runtime: Runtime,
    outcome: Outcome,
    label: str,
) -> None:
    classes = [code for code, name in enumerate(CLASS_NAMES) if name in output.contexts]
    if output.format == "segments":
        from methstream.impute.segments import segments

        indexer = partial(tabix_index, _BED) if output.write_index else None
        with closing(segments(counts, options, runtime, outcome, label, by=output.segment_by, classes=classes)) as runs:
            write_output(output.path, ending_mid_row(runs), runtime, indexer=indexer)
        return
    with closing(impute(counts, options, runtime, outcome, label)) as called:
        rows = called if len(classes) == len(CLASS_NAMES) else (sites[of_classes(sites, classes)] for sites in called)
        write_table(output.path, rows, output.format, runtime, write_index=output.write_index)
