"""Sums in windows of a fixed size."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CLASS_NAMES
from methstream.core import lib
from methstream.keys import make_keys, run_starts, split_keys
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.stats.analyses import WindowOptions
from methstream.stats.overview import Overview
from methstream.stats.sums import Sums, measures, new_sums, sums_between
from methstream.tables.analysis import StreamedTable, tapped
from methstream.tables.plotting import Figure
from methstream.tables.results import Columns, Words, contig_words

_BATCH = 8192  # windows, whose sums take under 3 MB


def windows(
    sites: Iterable[Sites], options: WindowOptions | None = None, *, runtime: Runtime | None = None
) -> StreamedTable:
    """A row for each window and context that has sites."""
    return StreamedTable(partial(_batches, sites, (options or WindowOptions()).size), runtime)


def _batches(chunks: Iterable[Sites], size: int, figure: "Figure | None") -> Iterator[Columns]:
    overview = Overview(size)
    # The last window so far, which the next sites may continue. A key holds a window's contig and number.
    open_key, open_sums = np.empty(0, np.int64), new_sums(0)
    for sites in chunks if figure is None else tapped(chunks, overview.add):
        site_keys = make_keys(sites.contig, (sites.position - 1) // size)
        edges = np.append(run_starts(site_keys), len(sites))
        for start in range(0, len(edges) - 1, _BATCH):
            part = edges[start : start + _BATCH + 1]
            keys, sums = site_keys[part[:-1]], sums_between(sites, part)
            if keys[0] in open_key:
                sums[:1] += open_sums
            elif len(open_key):
                yield _columns(sites, size, open_key, open_sums)
            if len(keys) > 1:
                yield _columns(sites, size, keys[:-1], sums[:-1])
            open_key, open_sums = keys[-1:], sums[-1:]
    if len(open_key):
        yield _columns(sites, size, open_key, open_sums)
    if figure is not None:
        overview.draw(figure, overview.table())


def _columns(sites: Sites, size: int, keys: NDArray[np.int64], sums: Sums) -> Columns:
    """Coordinates are those of BED. `sites` is any chunk of the stream."""
    window, context = np.nonzero(sums[..., lib.MS_STATS_SITES])
    contig, number = split_keys(keys[window])
    end, lengths = (number + 1) * size, sites.contigs.lengths
    return {
        "contig": contig_words(sites.contigs, contig),
        "start": number * size,
        "end": end if lengths is None else np.minimum(end, lengths[contig]),
        "context": Words(CLASS_NAMES, context),
        **measures(sums[window, context], sites.calls is not None),
    }
