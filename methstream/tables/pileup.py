"""One row for each site of a pileup, which has a row for each strand and motif that any read shows at a position."""

from collections.abc import Iterable, Iterator

import numpy as np

from methstream.sites import Sites
from methstream.tables.tally import TableTally


def one_row_a_site(chunks: Iterable[Sites], tally: TableTally) -> Iterator[Sites]:
    """Keep the row with the most reads, since the other strand's comes from errors, and then one that has a context."""
    unfinished: list[Sites] = []
    for chunk in filter(len, chunks):
        rows = Sites.join([*unfinished, chunk])
        starts = np.append(True, (np.diff(rows.position) != 0) | (np.diff(rows.contig) != 0))
        if not starts.all():
            best_first = np.lexsort((rows.context_class, ~rows.total, np.cumsum(starts)))
            rows = rows[best_first[starts]]
            tally.rows += len(starts) - len(rows)
            tally.repeats += len(starts) - len(rows)
        yield rows[:-1]
        unfinished = [rows[-1:]]
    yield from unfinished
