"""Check a table's rows against the reference, and take from it the strands and contexts that they lack."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from methstream.core import check, lib, pointer
from methstream.errors import DataError
from methstream.io.reference import Reference
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.tables.faults import excerpt
from methstream.tables.formats import TableLayout
from methstream.tables.reference_windows import ReferenceWindow, batches, contig_length
from methstream.tables.tally import TableTally

# Up to one row in this many may disagree: tools that take contexts from reads leave a few, a wrong reference most.
_ROWS_PER_DISAGREEMENT = 1000
# If most of these first rows disagree, the rest are not read. So many outlast a spike-in such as lambda.
_TRIAL_ROWS = 100_000
_MEND = "give -T the FASTA that the reads were aligned to"


def check_rows(rows: Sites, layout: TableLayout, reference: Reference, runtime: Runtime) -> NDArray[np.bool_]:
    """Change the rows in place, and return which of them disagree with the reference."""
    disagrees = np.empty(len(rows), np.uint8)
    merged_chg = layout.merged and layout.context == "CHG"
    done = 0
    for batch in batches(rows, _around_rows(rows, reference, runtime.block_bytes), runtime.block_bytes):
        check(lib.ms_table_check_rows(*batch.arguments(reference), merged_chg, pointer(disagrees[done:])))
        done += len(batch.rows)
    return disagrees.view(np.bool_)


def _around_rows(rows: Sites, reference: Reference, size: int) -> Iterator[ReferenceWindow]:
    positions = rows.position
    for first, last in pairwise(rows.contig_runs().tolist()):
        contig = int(rows.contig[first])
        length = contig_length(reference, contig)
        while first < last:
            start, stop = int(positions[first]) - 1, last
            if start < length and positions[last - 1] > start + size:
                stop = first + int(positions[first:last].searchsorted(start + size, "right"))
            yield ReferenceWindow(contig, min(start, length), min(int(positions[stop - 1]), length), stop - first)
            first = stop


def checked_against_reference(
    chunks: Iterable[Sites], layout: TableLayout, reference: Reference, runtime: Runtime, tally: TableTally, label: str
) -> Iterator[Sites]:
    """The same chunks, filled in; or an error as soon as it is plain that too many rows disagree."""
    rows = disagreeing = on_absent_contigs = 0
    first_site = absent_contig = ""
    # No table has more rows that agree than the reference has bases.
    most_agreeing = int(reference.lengths.sum())

    def wrong_reference() -> DataError:
        if 2 * on_absent_contigs >= disagreeing:
            spellings = reference.contigs.spellings()
            return DataError(
                f"{label}: contig {absent_contig} is not in {reference.label}, which has {spellings}; {_MEND}"
            )
        return DataError(
            f"{label}: {disagreeing:,} of {rows:,} rows ({disagreeing / rows:.1%}) disagree with the reference "
            f"{reference.label} in base or context, or lie past its end, first at {first_site}; {_MEND}"
        )

    for chunk, disagrees in runtime.map(lambda chunk: (chunk, check_rows(chunk, layout, reference, runtime)), chunks):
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
