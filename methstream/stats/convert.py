"""A table in another format, with its counts and calls as they are."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from methstream.contexts import CLASS_NAMES, STATUS_NAMES
from methstream.errors import DataError, UsageError
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.stats.analyses import CONVERT_FORMATS, ConvertOptions
from methstream.summary import Summary
from methstream.tables.analysis import Path, Result, label_of, refuse_path, sites_frame
from methstream.tables.endings import output_format, track_context
from methstream.tables.formats import COUNT_FORMATS, METHYLOME_FORMATS, SEGMENT_FORMATS, TRACK_FORMATS
from methstream.tables.merged_cg import with_merged_cg
from methstream.tables.plotting import Figure
from methstream.tables.segments import write_segments
from methstream.tables.track_filter import TrackFilter
from methstream.tables.writer import write_table

if TYPE_CHECKING:
    from pandas import DataFrame


def convert(
    sites: Iterable[Sites], options: ConvertOptions | None = None, *, runtime: Runtime | None = None
) -> "ConvertedSites":
    """The sites of the chosen contexts, which `write` puts in the chosen format."""
    refuse_path(sites)
    return ConvertedSites(sites, options or ConvertOptions(), runtime)


class ConvertedSites(Result):
    def __init__(self, sites: Iterable[Sites], options: ConvertOptions, runtime: Runtime | None) -> None:
        super().__init__(None, runtime)
        self._sites, self._options, self._label = sites, options, label_of(sites)
        if options.merge_cg and options.leaves_out_sites:
            raise UsageError("--merge-cg drops the calls, so --max-distance and --min-posterior have none to leave out")
        self._filter = TrackFilter(options, options.contexts or ["CG"], self._label)

    def summary(self) -> Summary:
        return self._filter.summary()

    def __iter__(self) -> Iterator[Sites]:
        return self._of_contexts(self._options.contexts)

    def write_drawing(self, path: Path, figure: "Figure | None") -> None:
        if figure is not None:
            raise UsageError("convert draws no plot")
        options = self._options
        name = output_format(path, options.output_format, CONVERT_FORMATS)
        options.check_format(name)
        chunks = self._of_contexts(track_context(options.contexts, name) if name in TRACK_FORMATS else options.contexts)
        if name in METHYLOME_FORMATS or name in SEGMENT_FORMATS:
            if options.merge_cg:
                raise UsageError(f"--merge-cg gives counts, and {name} needs calls; pipe -O cx into hmmimpute")
            chunks = self._with_calls(chunks, name)
        if name in SEGMENT_FORMATS:
            labelled = ((sites, STATUS_NAMES, sites.columns()["status"]) for sites in chunks)
            write_segments(path, labelled, name, self._runtime, write_index=options.write_index)
        else:
            write_table(path, chunks, name, self._runtime, write_index=options.write_index)

    def to_pandas(self) -> "DataFrame":
        """All the rows in memory."""
        return sites_frame(self)

    def _source(self) -> Iterator[Sites]:
        for sites in self._sites:
            if not sites.info.contexts_known and (self._options.contexts or self._options.merge_cg):
                raise DataError(f"{self._label}: it gives no contexts to choose or merge; give its reference with -T")
            yield sites

    def _of_contexts(self, contexts: tuple[str, ...]) -> Iterator[Sites]:
        chunks = self._filter(self._source())
        if self._options.merge_cg:
            chunks = with_merged_cg(chunks, self._label)
        if not contexts:
            yield from chunks
            return
        classes, found = [CLASS_NAMES.index(name) for name in contexts], False
        for sites in chunks:
            if not sites.info.contexts_known and not self._options.contexts:
                found = True
                yield sites  # a track of whatever the table lists
                continue
            kept = sites[np.isin(sites.context_class, classes)]
            is_listed = not set(contexts).isdisjoint(sites.info.contexts or CLASS_NAMES)
            if len(kept) or (sites.info.region and is_listed):  # a region may lack them by chance
                found = True
                listed = tuple(name for name in sites.info.contexts or CLASS_NAMES if name in contexts)
                merged = tuple(name for name in sites.info.merged if name in contexts)
                yield replace(kept, info=replace(sites.info, contexts=listed, merged=merged))
        if not found:
            raise DataError(f"{self._label}: it has no site of {' or '.join(contexts)}; give --context one that it has")

    def _with_calls(self, chunks: Iterable[Sites], name: str) -> Iterator[Sites]:
        for sites in chunks:
            if not sites.calls:
                raise DataError(
                    f"{self._label}: it has only counts, and {name} needs calls; call it with hmmimpute -O {name}, "
                    f"or give -O one of {', '.join([*COUNT_FORMATS, *TRACK_FORMATS])}"
                )
            yield sites
