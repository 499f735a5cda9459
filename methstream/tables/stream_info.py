"""What a table's layout and first rows tell of the whole."""

import numpy as np

from methstream.contexts import CLASS_NAMES, NO_STRAND, class_of
from methstream.sites import Sites, StreamInfo
from methstream.summary import sample_name
from methstream.tables.coordinates import CONVINCING_ROWS
from methstream.tables.formats import UNKNOWN_CONTEXT
from methstream.tables.parser import ParsedLines


def describe_stream(path: str, first_rows: ParsedLines, *, has_reference: bool) -> StreamInfo:
    layout, sites = first_rows.layout, first_rows.sites
    contexts = None if layout.context == UNKNOWN_CONTEXT else (CLASS_NAMES[class_of(layout.context)],)
    merged = (contexts or ("CG",)) if layout.merged else ()
    return StreamInfo(
        sample=sample_name("mstats", [path]),
        contexts=contexts,
        bin_width=_bin_width(sites),
        merged=CLASS_NAMES if has_bins(sites) else merged,
        strands_known=has_reference or NO_STRAND not in sites.strand,
    )


def gives_context(first_rows: ParsedLines) -> bool:
    layout = first_rows.layout
    if layout.context != UNKNOWN_CONTEXT or {"context", "bases", "forward_bases"} & set(layout.fields):
        return True
    # A bedMethyl does only if its rows name a motif.
    return bool(first_rows.progress.unknown < len(first_rows.sites))


def has_bins(sites: Sites) -> bool:
    """Whether these are the first rows of a binned methylome: no strands, and positions on a grid."""
    on_grid = len(sites) > 2 and np.gcd.reduce(sites.position - 1) != 1
    return bool(sites.calls and on_grid and (sites.strand == NO_STRAND).all())


def _bin_width(sites: Sites) -> int:
    """No column gives it, and a few bins may lie on a coarser grid by chance. Then it is left at 1."""
    starts = np.unique(sites.position) - 1
    return int(np.gcd.reduce(starts)) if has_bins(sites) and len(starts) >= CONVINCING_ROWS else 1
