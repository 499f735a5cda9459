"""Lay a table's rows beside the reference: check them, and take from it the strands and contexts that they lack."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import BASES
from methstream.core import check, ffi, lib, pointer
from methstream.errors import DataError
from methstream.io.reference import Reference
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.tables.binning import is_binned
from methstream.tables.faults import excerpt
from methstream.tables.formats import TableLayout
from methstream.tables.tally import TableTally

# Up to one row in this many may disagree: tools that take contexts from reads leave a few, a wrong reference most.
_ROWS_PER_DISAGREEMENT = 1000
# If most of these first rows disagree, the rest are not read. So many outlast a spike-in such as lambda.
_TRIAL_ROWS = 100_000
# Where sites come from the reads, errors can make most rows of a deep table, but each has a read or two.
_MOST_READS_OFF_REFERENCE = 0.15
_TRIAL_READS = 100 * _TRIAL_ROWS
# A spike-in or an organelle is less than this share of a genome.
_SLIVER = 0.01
_MARGIN = 2  # the bases that a context takes beyond its cytosine


class Window(NamedTuple):
    """As in C. Contigs are numbered as in the reference, and those that it lacks come after."""

    contig: int
    start: int
    end: int
    rows: int


class WindowBatch(NamedTuple):
    """Part of a chromosome or many small scaffolds, so that neither costs more than its size."""

    rows: Sites
    windows: list[Window]

    def arguments(self, reference: Reference) -> tuple[Any, ...]:
        """The rows, the windows and their bases, as the C functions take them."""
        nothing = np.full(2 * _MARGIN, BASES.index("N"), np.uint8)
        parts = [
            reference.fetch(contig, start - _MARGIN, end + _MARGIN) if end > start else nothing
            for contig, start, end, _ in self.windows
        ]
        bases = np.concatenate(parts)
        windows = ffi.from_buffer("ms_reference_window[]", np.array(self.windows, np.int64))
        return self.rows.as_struct(), windows, len(parts), pointer(bases), len(bases)


def batches(rows: Sites, windows: Iterable[Window], size: int) -> Iterator[WindowBatch]:
    """Group windows that account for all of `rows` into batches of about `size` bases."""
    group: list[Window] = []
    first = last = bases = 0
    for window in windows:
        if group and bases + window.end - window.start > size:
            yield WindowBatch(rows[first:last], group)
            group, first, bases = [], last, 0
        group.append(window)
        last += window.rows
        bases += window.end - window.start + 2 * _MARGIN
    if group:
        yield WindowBatch(rows[first:last], group)


def windows_over(contig: int, start: int, end: int, positions: NDArray[np.int64], size: int) -> Iterator[Window]:
    """Windows of at most `size` bases. The last also takes the rows that lie past `end`."""
    while end - start > size:
        rows = int(positions.searchsorted(start + size, "right"))
        yield Window(contig, start, start + size, rows)
        start, positions = start + size, positions[rows:]
    yield Window(contig, start, end, len(positions))


def rows_by_contig(rows: Sites, reference: Reference) -> Iterator[tuple[int, int, NDArray[np.int64]]]:
    """Each contig, its length (0 if the reference lacks it) and its rows' positions."""
    for first, last in pairwise(rows.contig_runs().tolist()):
        contig = int(rows.contig[first])
        length = int(reference.lengths[contig]) if contig < len(reference.lengths) else 0
        yield contig, length, rows.position[first:last]


def check_rows(rows: Sites, layout: TableLayout, reference: Reference, runtime: Runtime) -> NDArray[np.bool_]:
    """Change the rows in place, and return which of them disagree with the reference."""
    if is_binned(rows.info):
        return _is_beyond(rows, reference)
    disagrees = np.empty(len(rows), np.uint8)
    merged_chg = layout.merged and layout.context == "CHG"
    done = 0
    for batch in batches(rows, _around_rows(rows, reference, runtime.block_bytes), runtime.block_bytes):
        check(lib.ms_table_check_rows(*batch.arguments(reference), merged_chg, pointer(disagrees[done:])))
        done += len(batch.rows)
    return disagrees.view(np.bool_)


def _is_beyond(rows: Sites, reference: Reference) -> NDArray[np.bool_]:
    """Past the end of a contig, or on one that the reference lacks."""
    lengths = reference.lengths.take(rows.contig, mode="clip")
    return (rows.contig >= len(reference.lengths)) | (rows.position > lengths)


def _around_rows(rows: Sites, reference: Reference, size: int) -> Iterator[Window]:
    for contig, length, positions in rows_by_contig(rows, reference):
        start, end = min(int(positions[0]) - 1, length), min(int(positions[-1]), length)
        yield from (window for window in windows_over(contig, start, end, positions, size) if window.rows)


def checked_against_reference(
    chunks: Iterable[Sites], layout: TableLayout, reference: Reference, runtime: Runtime, tally: TableTally, label: str
) -> Iterator[Sites]:
    """The same chunks, filled in; or an error as soon as it is plain that too many rows disagree."""
    rows = disagreeing = on_absent_contigs = 0
    first_site = absent_contig = ""
    # No table has more rows that agree than the reference has bases.
    most_agreeing = int(reference.lengths.sum())
    has_rows = np.zeros(len(reference.lengths), np.bool_)

    def wrong_reference() -> DataError:
        if 2 * on_absent_contigs >= disagreeing:
            reference.index_of(absent_contig, label)  # raises the error for a contig that it lacks
        return DataError(
            f"{label}: {disagreeing:,} of {rows:,} rows ({disagreeing / rows:.1%}) disagree with the reference "
            f"{reference.label} in base or context, or lie past its end, first at {first_site}; "
            "give -T the FASTA that the reads were aligned to"
        )

    checked = runtime.map(lambda chunk: (chunk, check_rows(chunk, layout, reference, runtime)), chunks)
    if layout.sites_from_reads:
        checked = _without_sites_of_reads(checked, reference, tally, label)
    for chunk, disagrees in checked:
        contigs_with_rows = chunk.contig[chunk.contig_runs()[:-1]]
        has_rows[contigs_with_rows[contigs_with_rows < len(has_rows)]] = True
        wrong = np.flatnonzero(disagrees)
        wrong_in_trial = disagreeing + np.count_nonzero(wrong < _TRIAL_ROWS - rows) if rows < _TRIAL_ROWS else 0
        rows, disagreeing = rows + len(chunk), disagreeing + len(wrong)
        if len(wrong):
            names, contigs = chunk.contigs.names, chunk.contig[wrong]
            first_site = first_site or f"{excerpt(names[contigs[0]])}:{chunk.position[wrong[0]]}"
            absent = contigs[contigs >= len(reference.lengths)]
            on_absent_contigs += len(absent)
            if len(absent):
                absent_contig = absent_contig or excerpt(names[absent[0]])
                chunk.contigs.lengths = None
        if 2 * wrong_in_trial > _TRIAL_ROWS or disagreeing * _ROWS_PER_DISAGREEMENT > most_agreeing + disagreeing:
            raise wrong_reference()
        tally.disagreeing += len(wrong)
        yield chunk
    if disagreeing * _ROWS_PER_DISAGREEMENT > rows:
        raise wrong_reference()
    if absent_contig and reference.lengths[has_rows].sum() < _SLIVER * most_agreeing:
        reference.index_of(absent_contig, label)


def _without_sites_of_reads(
    checked: Iterable[tuple[Sites, NDArray[np.bool_]]], reference: Reference, tally: TableTally, label: str
) -> Iterator[tuple[Sites, NDArray[np.bool_]]]:
    """Skip the rows that read errors and variants put inside a contig. Those beyond the reference still disagree."""
    reads = skipped_reads = 0
    for chunk, disagrees in checked:
        skipped = disagrees & ~_is_beyond(chunk, reference)
        reads += int(chunk.total.sum())
        skipped_reads += int(chunk.total[skipped].sum())
        count = int(np.count_nonzero(skipped))
        tally.rows += count
        tally.off_reference += count
        if reads > _TRIAL_READS and 2 * skipped_reads > reads:
            break
        yield chunk[~skipped], disagrees[~skipped]
    if skipped_reads > _MOST_READS_OFF_REFERENCE * reads:
        raise DataError(
            f"{label}: {skipped_reads / reads:.1%} of its reads are in rows that disagree with the reference "
            f"{reference.label} in base or context; give -T the FASTA that the reads were aligned to"
        )
