"""Slide the C counter along the genome."""

from collections.abc import Iterator
from dataclasses import dataclass

from methstream.contexts import CLASS_NAMES
from methstream.core import check, ffi, lib, pointer
from methstream.count.layout import ContigLayout
from methstream.count.options import CountOptions
from methstream.count.regions import RequestedRegions
from methstream.count.rules import counting_rules
from methstream.count.tally import MAX_OPPOSING_SHARE, CountTally, opposing_share
from methstream.errors import DataError
from methstream.io.alignments import Alignments
from methstream.io.reference import Reference
from methstream.runtime import Runtime
from methstream.sites import Sites, StreamInfo
from methstream.summary import sample_name

# Of the bases at cytosines, half mismatch a foreign sequence, and under 2% the right one.
_MAX_MISMATCH_SHARE = 0.2
_MIN_BASES_TO_REFUSE = 200  # fewer may be those of one or two misaligned reads
# The first reads of a genome may be odd ones, so a run is stopped early only on stronger evidence.
_EARLY_OPPOSING_SHARE, _EARLY_OPPOSING_READS = 0.2, 5000

_GIVE_REFERENCE = "give -T the FASTA that the reads were aligned to"
_FAULTS = {
    lib.MS_COUNT_WRONG_REFERENCE: f"the reads up to here do not match the reference; {_GIVE_REFERENCE}",
    lib.MS_COUNT_AMBIG_BAM: (
        "this is Bismark's --ambig_bam file, whose reads have lost their methylation; "
        "count the main BAM, after bamrescue --ambiguous if you want the multireads"
    ),
    lib.MS_COUNT_LONG_CIGAR: "its CIGAR is over the limit of 65,535 operations; filter it out",
    lib.MS_COUNT_MATES_UNKNOWN: (
        "sorting has lost which mate is read 1 in Bismark's non-directional pairs; "
        "trim both reads alike, or align with --strandID"
    ),
}


@dataclass(frozen=True)
class WindowSize:
    bases: int = 1 << 17  # its votes take 1 MiB, so they stay in the processor's cache
    reach: int = 1 << 12  # beyond its end; more than any short read spans, so that few are carried over


def count_cytosines(
    alignments: Alignments,
    reference: Reference,
    options: CountOptions,
    runtime: Runtime,
    tally: CountTally | None = None,
    *,
    window_size: WindowSize | None = None,
) -> Iterator[Sites]:
    """The cytosines of the reference with their counts: the header's contigs in its order, then the FASTA's others."""
    tally = tally or CountTally()
    layout = ContigLayout(reference, alignments.reference_index)
    window = _CountingWindow(alignments, layout, options, runtime, tally, window_size or WindowSize())
    for batch in alignments.batches():
        while batch := window.take(batch):
            if tally.counts.untagged.opposing >= _EARLY_OPPOSING_READS:
                _check_library(tally, options, alignments.label, _EARLY_OPPOSING_SHARE)
            yield from window.finish()
    _check_reference(tally, alignments.label, reference.label)
    _check_library(tally, options, alignments.label, MAX_OPPOSING_SHARE)
    _check_coverage(tally, alignments.label)
    while not window.is_past_the_end:
        yield from window.finish()


class _CountingWindow:
    def __init__(
        self,
        alignments: Alignments,
        layout: ContigLayout,
        options: CountOptions,
        runtime: Runtime,
        tally: CountTally,
        size: WindowSize,
    ) -> None:
        self._size, self._info = size, _stream_info(alignments, options)
        self._alignments, self._layout, self._tally, self._chunk_sites = alignments, layout, tally, runtime.chunk_sites
        self._regions = RequestedRegions(options, layout, runtime) if options.regions or options.bed else None
        fields = {
            "contig_count": len(layout.order),
            "starts": pointer(layout.starts),
            "lengths": pointer(layout.lengths),
            "labels": pointer(layout.order),
            "window": size.bases,
            "reach": size.reach,
        }
        rules = counting_rules(alignments, options, wants_mbias=tally.wants_mbias)
        counter = lib.ms_counter_new(rules, ffi.new("ms_count_layout *", fields), tally.counts)
        if not counter:
            raise MemoryError
        self._counter = ffi.gc(counter, lib.ms_counter_free)
        self._move_to(0)

    @property
    def is_past_the_end(self) -> bool:
        return self._start >= self._layout.size

    def take(self, records: memoryview) -> memoryview:
        """Count the records that start in this window, and return the rest."""
        used = ffi.new("int64_t *")
        status = lib.ms_counter_take(self._counter, pointer(records), len(records), used)
        if status < 0 and status != lib.MS_NO_MEMORY:
            raise self._alignments.fault(records[used[0] :], _FAULTS.get(status, status))
        check(status)
        return records[used[0] :]

    def finish(self) -> Iterator[Sites]:
        """Yield this window's rows, and move on."""
        end = self._start + self._size.bases
        if not self._regions or self._regions.touch(self._start, end):
            rows = Sites.empty(self._layout.reference.contigs, self._size.bases, info=self._info)
            sites = rows[: check(lib.ms_counter_rows(self._counter, rows.as_struct()))]
            if self._regions:
                sites = sites[self._regions.hold(self._layout.places(sites))]
            self._tally.add_rows(sites)
            for first in range(0, len(sites), self._chunk_sites):
                yield sites[first : first + self._chunk_sites]
        self._move_to(end)

    def _move_to(self, start: int) -> None:
        self._start = start
        end = start + self._size.bases + self._size.reach
        bases = self._layout.bases(start - lib.MS_COUNT_FLANK, end + lib.MS_COUNT_FLANK)
        check(lib.ms_counter_advance(self._counter, pointer(bases), len(bases)))


def _stream_info(alignments: Alignments, options: CountOptions) -> StreamInfo:
    contexts = tuple(name for name in CLASS_NAMES if name in options.contexts)
    merged = ("CG",) if options.merge_cg and "CG" in contexts else ()
    sample = None if alignments.label == "stdin" else sample_name("cgcount", [alignments.label])
    return StreamInfo(sample, contexts, merged=merged)


def _check_reference(tally: CountTally, label: str, reference_label: str) -> None:
    bases, mismatches = tally.counts.sampled_bases, tally.counts.sampled_mismatches
    if bases >= _MIN_BASES_TO_REFUSE and mismatches > _MAX_MISMATCH_SHARE * bases:
        raise DataError(
            f"{label}: the reads do not match {reference_label}: at its cytosines, {mismatches / bases:.0%} of their "
            f"bases are neither C nor T; {_GIVE_REFERENCE}"
        )


def _check_library(tally: CountTally, options: CountOptions, label: str, limit: float) -> None:
    share = opposing_share(tally.counts.untagged)
    # In a handful of reads, one stray is over the limit by itself.
    is_lone_stray = tally.counts.untagged.opposing == 1 and share < 0.5
    if share > limit and not is_lone_stray:
        assumed, reverse = ("pbat", "directional") if options.library == "pbat" else ("directional", "pbat")
        raise DataError(
            f"{label}: of the reads with no strand tag, {share:.0%} are converted on the other strand than a {assumed} "
            f"library gives; try --library {reverse if share > 0.9 else 'non-directional'}"
        )


def _check_coverage(tally: CountTally, label: str) -> None:
    if not tally.records:
        raise DataError(f"{label}: no coverage: there is a header but no read; did the step that wrote it fail?")
    if tally.dropped["unmapped"] == tally.records:
        raise DataError(f"{label}: no coverage: every read is unmapped; were they aligned to the right genome?")
