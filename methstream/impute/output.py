"""Call a table, and write the methylome as rows or as segments."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

from methstream.contexts import CLASS_NAMES
from methstream.errors import UsageError
from methstream.hmm.chains import of_classes
from methstream.impute.imputation import called_blocks, impute
from methstream.impute.method import Labelled
from methstream.impute.options import ImputeOptions
from methstream.impute.outcome import Outcome
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.summary import Summary
from methstream.tables.formats import SEGMENT_FORMATS
from methstream.tables.track_filter import TrackFilter
from methstream.tables.track_options import TrackOptions
from methstream.tables.writer import write_table


@dataclass(frozen=True)
class MethylomeOutput:
    path: str
    format: str
    write_index: bool
    contexts: Sequence[str]
    segment_by: str | None
    track: TrackOptions = field(default_factory=TrackOptions)

    def __post_init__(self) -> None:
        self.track.check_format(self.format)
        if self.segment_by and self.format not in SEGMENT_FORMATS:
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
) -> Summary:
    """The summary is of what a track leaves out."""
    if output.format in SEGMENT_FORMATS:
        from methstream.tables.segments import write_segments

        classes = [code for code, name in enumerate(CLASS_NAMES) if name in output.contexts]
        with closing(called_blocks(counts, options, runtime, outcome, label, output.segment_by)) as blocks:
            chosen = (_labelled_of_classes(block, classes) for block in blocks)
            write_segments(output.path, chosen, output.format, runtime, write_index=output.write_index)
        return Summary()
    if output.format == "methylstar":
        options = replace(options, prefers_intermediate=True)
    track_filter = TrackFilter(output.track, output.contexts, label)
    with closing(impute(counts, options, runtime, outcome, label)) as called:
        write_table(
            output.path, track_filter.of_contexts(called), output.format, runtime, write_index=output.write_index
        )
    return track_filter.summary()


def _labelled_of_classes(block: Labelled, classes: Sequence[int]) -> Labelled:
    sites, names, labels = block
    kept = of_classes(sites, classes)
    return sites[kept], names, labels[kept]
