"""Slide the C counter along the genome."""

import os
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from typing import Any

from methstream.aligners.libraries import LIBRARY_CODES
from methstream.aligners.table import BISMARK, AlignerRun, aligner_runs, governing_run, refuse_other_chemistry
from methstream.contexts import CLASS_NAMES
from methstream.core import check, ffi, lib, pointer
from methstream.count.input_checks import GIVE_REFERENCE, check_input_so_far, check_whole_input
from methstream.count.layout import ContigLayout
from methstream.count.options import CountOptions
from methstream.count.tally import CountTally
from methstream.errors import DataError
from methstream.io.alignments import Alignments, open_alignments
from methstream.io.reference import Reference
from methstream.runtime import Runtime
from methstream.runtime.buffers import Buffer
from methstream.sites import Sites, StreamInfo
from methstream.summary import sample_name

_FAULTS = {
    lib.MS_COUNT_WRONG_REFERENCE: f"the reads up to here do not match the reference; {GIVE_REFERENCE}",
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


def count_file(
    path: str | os.PathLike[str],
    fasta: str | os.PathLike[str],
    options: CountOptions,
    runtime: Runtime,
    tally: CountTally | None = None,
) -> Generator[Sites, None, None]:
    with (
        Reference(fasta, runtime) as reference,
        # A multiread's NM says which of its other places tie.
        open_alignments(path, reference, runtime, with_md=options.multireads) as alignments,
    ):
        yield from count_cytosines(alignments, reference, options, runtime, tally)


def count_cytosines(
    alignments: Alignments,
    reference: Reference,
    options: CountOptions,
    runtime: Runtime,
    tally: CountTally | None = None,
    *,
    window: int = lib.MS_COUNT_WINDOW,
    reach: int = lib.MS_COUNT_REACH,
    use_index: bool = True,
) -> Iterator[Sites]:
    """The cytosines of the reference with their counts: the header's contigs in its order, then the FASTA's others."""
    tally = tally or CountTally()
    layout = ContigLayout(reference, alignments.reference_index)
    info = _stream_info(alignments, options)
    regions, batches = None, alignments.batches()
    with ExitStack() as stack:
        if options.regions or options.bed:
            from methstream.count.indexed import batches_for_regions
            from methstream.count.regions import RequestedRegions

            regions = RequestedRegions(options, layout, runtime)
            tally.input_warnings += regions.warnings
            if use_index:
                batches = stack.enter_context(batches_for_regions(alignments, regions, layout, options, runtime, tally))
        rules = _counting_rules(alignments, options, tally.wants_mbias)
        counter = _new_counter(rules, layout, tally, window=window, reach=reach)
        records, start, has_records = Buffer(), 0, True
        while start < max(layout.size, 1):
            bases = layout.bases(start - lib.MS_COUNT_FLANK, start + lib.ms_counter_span(counter) + lib.MS_COUNT_FLANK)
            check(lib.ms_counter_advance(counter, pointer(bases), len(bases)))
            if has_records:
                has_records = _count_window(counter, records, batches, alignments)
                _check_input(alignments, reference, options, runtime, tally, is_all=not has_records)
            if not regions or regions.next_from(start) < start + window:
                rows = Sites.empty(reference.contigs, window, multireads=options.multireads, info=info)
                sites = rows[: check(lib.ms_counter_rows(counter, rows.as_struct()))]
                if regions:
                    sites = sites[regions.hold(layout.places(sites))]
                tally.add_rows(sites)
                for first in range(0, len(sites), runtime.chunk_sites):
                    yield sites[first : first + runtime.chunk_sites]
                del rows, sites  # before the next window's are made
            start = lib.ms_counter_skip(counter, regions.next_from(start + window)) if regions else start + window


def _count_window(counter: Any, records: Buffer, batches: Iterator[memoryview], alignments: Alignments) -> bool:
    """Returns whether records are left for later windows."""
    status = lib.MS_OK
    while status == lib.MS_OK and records.refill(batches):
        status = lib.ms_counter_take(counter, records.struct)
    if status < 0 and status != lib.MS_NO_MEMORY:
        raise alignments.fault(records.rest.data, _FAULTS.get(status, status))
    if check(status) == lib.MS_COUNT_WINDOW_DONE:
        return True
    check(lib.ms_counter_finish(counter))
    return False


def _check_input(
    alignments: Alignments,
    reference: Reference,
    options: CountOptions,
    runtime: Runtime,
    tally: CountTally,
    *,
    is_all: bool,
) -> None:
    if not is_all:
        if not tally.index:
            check_input_so_far(tally, options, alignments.label)
        return
    try:
        check_whole_input(tally, options, alignments.label, reference.label)
    except DataError:
        if not tally.index:
            raise
        # A region may be a methylated control or a nest of misplaced reads, so the whole file decides.
        with open_alignments(alignments.label, reference, runtime, with_md=False) as whole:
            deque(count_cytosines(whole, reference, options, runtime, use_index=False), maxlen=0)


def _counting_rules(alignments: Alignments, options: CountOptions, wants_mbias: bool) -> Any:
    """An `ms_count_rules *`."""
    runs = aligner_runs(alignments.header.programs())
    refuse_other_chemistry(runs, alignments.label)
    default_mapq = governing_run(runs).aligner.unique_mapq
    kept = {
        lib.MS_DROP_UNMAPPED: options.keep_unmapped,
        lib.MS_DROP_SECONDARY: options.keep_secondary,
        lib.MS_DROP_SUPPLEMENTARY: options.keep_supplementary,
        lib.MS_DROP_DUPLICATE: options.keep_duplicates,
        lib.MS_DROP_QC_FAIL: options.keep_qc_fail,
        lib.MS_DROP_IMPROPER: options.keep_improper,
        lib.MS_DROP_RESCUED: not options.no_rescued,
        lib.MS_DROP_MULTIMAPPED: options.keep_multimapped,
    }
    rules = {
        "kept_reasons": sum(is_kept << reason for reason, is_kept in kept.items()),
        "min_mapq": default_mapq if options.min_mapq is None else options.min_mapq,
        "given_min_mapq": options.min_mapq or 0,
        "doubts_mapq": options.min_mapq is None,
        "min_base_quality": options.min_base_quality,
        "library": LIBRARY_CODES.index(options.library or _stated_library(runs)),
        "has_bismark": any(run.aligner is BISMARK for run in runs),
        "trim_5prime": [options.trim_r1_5prime, options.trim_r2_5prime],
        "trim_3prime": [options.trim_r1_3prime, options.trim_r2_3prime],
        "min_conversion": options.min_conversion,
        "max_variant_share": options.max_variant_share,
        "min_opposite_depth": options.min_opposite_depth,
        "keeps_unconverted": options.keep_unconverted,
        "counts_multireads": options.multireads,
        "wants_mbias": wants_mbias,
        "merges_cg": options.merge_cg,
        "classes": sum(1 << code for code, name in enumerate(CLASS_NAMES) if name in options.contexts),
        "min_depth": options.min_depth,
    }
    return ffi.new("ms_count_rules *", rules)


def _stated_library(runs: list[AlignerRun]) -> str | None:
    libraries = {run.library for run in runs if run.aligner.library_options}
    if libraries == {"pbat"}:
        return "pbat"
    return "non-directional" if "non-directional" in libraries else None


def _new_counter(rules: Any, layout: ContigLayout, tally: CountTally, *, window: int, reach: int) -> Any:
    fields = {
        "contig_count": len(layout.order),
        "starts": pointer(layout.starts),
        "lengths": pointer(layout.lengths),
        "labels": pointer(layout.order),
        "window": window,
        "reach": reach,
    }
    counter = lib.ms_counter_new(rules, ffi.new("ms_count_layout *", fields), tally.counts)
    if not counter:
        raise MemoryError
    return ffi.gc(counter, lib.ms_counter_free)


def _stream_info(alignments: Alignments, options: CountOptions) -> StreamInfo:
    contexts = tuple(name for name in CLASS_NAMES if name in options.contexts)
    merged = ("CG",) if options.merge_cg and "CG" in contexts else ()
    sample = None if alignments.label == "stdin" else sample_name("cgcount", [alignments.label])
    return StreamInfo(sample, contexts, merged=merged)
