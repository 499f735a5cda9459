"""Sums over ranges of sites, as in c/stats/sums.h, and the measures that follow from them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CLASS_NAMES
from methstream.core import check, lib, pointer
from methstream.sites import Sites
from methstream.tables.results import Table, ratio

Sums = NDArray[np.int64]  # the last axis is indexed by the constants below

SITES, COVERED, READS_METHYLATED, READS_TOTAL = range(4)
CALLED, METHYLATED, INTERMEDIATE, WITH_POSTERIOR, CONFIDENT = range(4, 9)
WITH_LEVEL, LEVEL, READS_WITH_LEVEL, WEIGHTED_LOW, WEIGHTED_HIGH = range(9, lib.MS_STATS_SUMS)

COVERAGE_CLASSES = ("missing", "uninformative", "informative")  # 0 reads, 1 or 2, and more
COVERAGE_ROWS = (*COVERAGE_CLASSES, "all")


def new_sums(slots: int, *, by_coverage: bool = False) -> Sums:
    """Zeros by slot, context class, and coverage class if asked for."""
    coverage = [len(COVERAGE_CLASSES)] if by_coverage else []
    return np.zeros((slots, len(CLASS_NAMES), *coverage, lib.MS_STATS_SUMS), np.int64)


def add_ranges(sums: Sums, sites: Sites, first: Any, last: Any, slot: Any) -> None:
    """Add the rows from first[i] up to last[i] to sums[slot[i]]."""
    ranges = [pointer(np.ascontiguousarray(a, np.int64).ravel()) for a in np.broadcast_arrays(first, last, slot)]
    classes = sums.shape[2] if sums.ndim == 4 else 1
    check(lib.ms_stats_add_ranges(sites.as_struct(), *ranges, len(ranges[0]), pointer(sums), len(sums), classes))


def sums_between(sites: Sites, edges: NDArray[Any]) -> Sums:
    """The sums of the rows from each edge up to the next."""
    sums = new_sums(len(edges) - 1)
    add_ranges(sums, sites, edges[:-1], edges[1:], np.arange(len(sums)))
    return sums


def coverage_class(total: NDArray[np.uint32]) -> NDArray[np.uint8]:
    return (total > 0).view(np.uint8) + (total > 2).view(np.uint8)


def measures(sums: Sums, called: bool) -> Table:
    """The columns that every table of levels has."""
    table: Table = {
        "sites": sums[..., SITES],
        "covered": sums[..., COVERED],
        "reads_methylated": sums[..., READS_METHYLATED],
        "reads_total": sums[..., READS_TOTAL],
        "level": ratio(sums[..., READS_METHYLATED], sums[..., READS_TOTAL]),
    }
    if called:
        table["share_methylated"] = ratio(sums[..., METHYLATED], sums[..., CALLED])
        table["mean_recalibrated_level"] = ratio(sums[..., LEVEL], sums[..., WITH_LEVEL]) / lib.MS_STATS_LEVEL_UNITS
    return table


def recalibrated_level(sums: Sums) -> NDArray[np.float64]:
    """The sites' recalibrated levels, weighted by their reads."""
    units = sums[..., WEIGHTED_HIGH] * 2.0**lib.MS_STATS_LOW_BITS + sums[..., WEIGHTED_LOW]
    return ratio(units, sums[..., READS_WITH_LEVEL]) / lib.MS_STATS_LEVEL_UNITS
