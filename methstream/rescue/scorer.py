"""What a scorer is given, and what it gives back."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from methstream.core import check, ffi, lib, pointer
from methstream.runtime import Runtime
from methstream.runtime.buffers import Buffer, ByteArray
from methstream.runtime.index_sorter import IndexSorter


class CandidateBatch(NamedTuple):
    """Places that start in one tile of a contig, in order of position."""

    data: NDArray[np.uint8]  # ms_candidate structs, each followed by its calls
    serials: NDArray[np.int64]  # of each, or -1 if it is not to be scored
    contig: int  # as numbered in the BAM header
    start: int  # the 0-based range that holds all of their calls
    end: int


Batches = Iterator[CandidateBatch]
Span = tuple[int, int, int]  # a contig, and a 0-based range of it
Fetch = Callable[[int, int, int], NDArray[np.uint8]]  # the reference's bases in a span


def candidate_batches(blocks: Iterable[ByteArray], tile_bases: int) -> Batches:
    """Cut sorted candidates into batches, and mark those that are PCR copies of an earlier one."""
    extent, recent = ffi.new("ms_extent *"), ffi.new("uint64_t[]", lib.MS_RECENT_MOLECULES)
    for block in blocks:
        source, serials = Buffer(block), np.empty(len(block) // ffi.sizeof("ms_candidate"), np.int64)
        while source:
            start = source.struct.used
            out = pointer(serials), len(serials), extent
            count = check(lib.ms_cut_candidates(source.struct, tile_bases, recent, *out))
            yield CandidateBatch(source.passed[start:], serials[:count], extent.contig, extent.start, extent.end)
            serials = serials[count:]


class ScoringInput(NamedTuple):
    fetch: Fetch
    runtime: Runtime
    candidate_count: int  # of those to be scored
    unique_count: int  # at least as many as `unique_reads` gives
    fragment_lengths: NDArray[np.int64]  # how many unique proper pairs have each length
    has_records: NDArray[np.uint8]  # whether the input has any on each contig
    candidates: Iterable[ByteArray]  # sorted ms_candidate structs, which can be read once
    # Spans where candidates start, spread over the genome, with about this many bases in all.
    sample_spans: Callable[[int], list[Span]]
    # The counted reads with one place, in order. Each call starts again from the first.
    unique_reads: Callable[[], Iterator[ByteArray]]  # as raw BAM records
    differences: Callable[[], Iterator[ByteArray]]  # as in c/rescue/differences.h, if the method needs them
    min_posterior: float = 0  # the scores of a read that falls short of it need only show that


# A scorer yields the natural-log likelihood of every scored candidate, in order of serial and in any chunks.
# Minus infinity rules a place out.
Scores = Iterator[NDArray[np.float32]]


def in_serial_order(scored: Iterable[tuple[NDArray[np.int64], NDArray[Any]]], inputs: ScoringInput) -> Scores:
    """From serials and their scores."""
    scores = IndexSorter(inputs.candidate_count, np.float32, inputs.runtime)
    with inputs.runtime.progress("scoring", inputs.candidate_count, " places") as advance:
        for serials, values in scored:
            scores.add(serials, values)
            advance(len(serials))
    return iter(scores)


class ScoringMethod(NamedTuple):
    """A scorer, and what a read's best place needs to be chosen."""

    score: Callable[[ScoringInput], Scores]
    min_posterior: float
    min_lead: float = 0  # over the second best, as a natural log
    skips_hopeless: bool = False  # a read that cannot be placed is not scored, and its candidates have no calls
    gives_posteriors: bool = False  # in place of likelihoods; those of a read may add up to less than 1
    needs_differences: bool = False
    bins_qualities: bool = False  # which halves the candidates' calls: see ms_load_calls
    checks_near_ties: bool = False  # see MS_NEAR_TIE
